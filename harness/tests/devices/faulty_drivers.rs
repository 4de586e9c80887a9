//! Drivers that die, exit, hang and lose their device, behind the real loader. `faulty_driver.c` plays them all.

use std::fs;
use std::process::Command;

use crate::support::Need::*;
use crate::support::{Zediff, lacks, repository, store_seven, virtual_gpu_library};

/// Runs kernels of these names in order, as `NAME.toml`.
fn on_faulty_driver(kernels: &[&str]) -> Option<Zediff> {
    shrinking_on_faulty_driver(kernels).map(|zediff| zediff.args(["--no-shrink"]))
}

fn shrinking_on_faulty_driver(kernels: &[&str]) -> Option<Zediff> {
    if lacks(&[CCompiler, Loader, Igc]) {
        return None;
    }
    let (zediff, virtual_gpu) = (
        Zediff::new().args(["--device=level-zero", "--jobs=1", "--json=-"]),
        virtual_gpu_library(),
    );
    let driver = zediff.folder.path().join("libfaulty.so");
    let mut cc = Command::new("cc");
    cc.args([
        "-shared",
        "-fPIC",
        "-Wall",
        "-Werror",
        &format!("-DVIRTUAL_GPU={virtual_gpu:?}"),
    ]);
    cc.arg(repository("harness/tests/devices/faulty_driver.c"))
        .arg("-Wl,--no-as-needed")
        .arg(&virtual_gpu);
    assert!(cc.arg("-o").arg(&driver).status().unwrap().success());
    Some(kernels.iter().fold(zediff.driver(&driver), |zediff, name| {
        zediff.case(&format!("{name}.toml"), &store_seven(name))
    }))
}

#[test]
fn a_driver_that_dies_or_exits_has_crashed_and_the_next_case_runs() {
    let kernels = [
        "dies_building",
        "dies_running",
        "exits_building",
        "loses_device",
        "works",
    ];
    let Some(results) = on_faulty_driver(&kernels).map(|mut zediff| zediff.run()) else {
        return;
    };
    results.expect(
        "dies_building.toml",
        "crashed",
        "while building the module, the driver died (signal: 6 (SIGABRT)",
    );
    results.expect(
        "dies_running.toml",
        "crashed",
        "while running the kernel, the driver died",
    );
    results.expect(
        "exits_building.toml",
        "crashed",
        "ended its process (exit status: 0)\ngiving up",
    );
    results.expect(
        "loses_device.toml",
        "crashed",
        "ZE_RESULT_ERROR_DEVICE_LOST",
    );
    assert!(
        results.expect("works.toml", "pass", "")["device"]
            .as_str()
            .unwrap()
            .contains("its real driver")
    );
    assert_eq!(results.status, 1);
}

#[test]
fn a_driver_that_hangs_has_hung_and_the_next_case_runs() {
    // Only the build that never ends gets a short timeout, so a slow machine changes nothing.
    let Some(zediff) = on_faulty_driver(&["hangs_building"]) else {
        return;
    };
    zediff.args(["--timeout", "1"]).run().expect(
        "hangs_building.toml",
        "hung",
        "still building the module after 1s",
    );

    let results = on_faulty_driver(&["times_out", "works"]).unwrap().run();
    results.expect(
        "times_out.toml",
        "hung",
        "zeCommandQueueSynchronize returned ZE_RESULT_NOT_READY",
    );
    results.expect("works.toml", "pass", "");
}

#[test]
fn a_driver_that_ignores_the_timeout_of_a_wait_is_stopped() {
    let Some(zediff) = on_faulty_driver(&["hangs_running"]) else {
        return;
    };
    zediff.args(["--timeout", "2"]).run().expect(
        "hangs_running.toml",
        "hung",
        "the driver was still",
    );
}

#[test]
fn a_crash_that_does_not_recur_is_only_noted() {
    let Some(results) = on_faulty_driver(&["dies_once"]).map(|mut zediff| zediff.run()) else {
        return;
    };
    assert_eq!(
        results.expect("dies_once.toml", "pass", "")["reproduced"]["failed"],
        1
    );
}

#[test]
fn cases_are_not_run_once_the_canary_fails() {
    let Some(results) =
        on_faulty_driver(&["wedges_device", "works"]).map(|mut zediff| zediff.run())
    else {
        return;
    };
    results.expect(
        "wedges_device.toml",
        "crashed",
        "after that, the device has stopped working",
    );
    results.expect("works.toml", "not-run", "fails on a trivial kernel");
}

#[test]
fn a_store_beside_a_buffer_is_a_divergence() {
    let Some(results) = on_faulty_driver(&["overruns"]).map(|mut zediff| zediff.run()) else {
        return;
    };
    results.expect(
        "overruns.toml",
        "diverged",
        "changed 2 byte(s) past the end of `out`, from byte 4",
    );
}

#[test]
fn a_driver_is_blamed_only_for_refusing_what_it_promised() {
    let Some(zediff) = on_faulty_driver(&["is_killed", "is_refused", "runs_out_of_memory"]) else {
        return;
    };
    let with_capability = |name| {
        store_seven("is_refused").replace(
            "OpMemoryModel",
            &format!("OpCapability {name}\nOpMemoryModel"),
        )
    };
    let results = zediff
        .case(
            "options.toml",
            &(store_seven("works") + "build_options = '-unknown'"),
        )
        .case("doubles.toml", &with_capability("Float64"))
        .case("longs.toml", &with_capability("Int64"))
        .run();
    results.expect(
        "is_refused.toml",
        "build-failed",
        "ZE_RESULT_ERROR_MODULE_BUILD_FAILURE",
    );
    results.expect(
        "longs.toml",
        "build-failed",
        "ZE_RESULT_ERROR_MODULE_BUILD_FAILURE",
    );
    results.expect(
        "doubles.toml",
        "unsupported",
        "which the device does not offer",
    );
    results.expect(
        "options.toml",
        "unsupported",
        "builds nothing with the options `-unknown`",
    );
    results.expect("is_killed.toml", "unsupported", "stopped from outside");
    results.expect(
        "runs_out_of_memory.toml",
        "unsupported",
        "ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY",
    );
}

#[test]
fn a_flaky_fault_is_counted_and_shrunk_all_the_same() {
    let Some(zediff) = shrinking_on_faulty_driver(&[]) else {
        return;
    };
    let case = store_seven("is_flaky").replace("len = 1,", "len = 50,");
    // The driver's `rand` starts alike in every run, and fails one of the first few launches.
    let mut zediff = (0..8).fold(zediff, |zediff, number| {
        zediff.case(&format!("{number}.toml"), &case)
    });
    let results = zediff.run();
    let result = results
        .all
        .iter()
        .find(|result| result["verdict"] == "diverged")
        .unwrap();
    let [runs, failed] = ["runs", "failed"].map(|key| result["reproduced"][key].as_u64().unwrap());
    assert!(runs == 40 && (5..25).contains(&failed), "{result:#}");
    let report = zediff
        .folder
        .path()
        .join(result["report"].as_str().unwrap());
    assert!(
        fs::read_to_string(report.join("case.toml"))
            .unwrap()
            .contains("len = 1\n")
    );
    let issue = fs::read_to_string(report.join("issue.md")).unwrap();
    assert!(
        ["**real**", "DRI Devices", "Boot Parameters", "of 40 runs"]
            .iter()
            .all(|part| issue.contains(part)),
        "{issue}"
    );
}

#[test]
fn refusals_crashes_and_hangs_are_reduced_and_reproduced() {
    let kernels = ["is_refused", "dies_running", "times_out", "overruns"];
    let Some(mut zediff) =
        shrinking_on_faulty_driver(&kernels).map(|zediff| zediff.args(["--shrink-hangs"]))
    else {
        return;
    };
    for result in zediff.run().all {
        assert!(
            result["minimized"]["instructions"].as_u64().unwrap() <= 6,
            "{result:#}"
        );
        let report = zediff
            .folder
            .path()
            .join(result["report"].as_str().unwrap());
        let mut cc = Command::new("cc");
        cc.args([
            "-Wall",
            "-Wextra",
            "-Werror",
            "repro.c",
            "-o",
            "repro",
            "-lze_loader",
        ])
        .current_dir(&report);
        assert!(cc.status().unwrap().success());
        let mut repro = Command::new(report.join("repro"));
        repro
            .env(
                "ZE_ENABLE_ALT_DRIVERS",
                zediff.folder.path().join("libfaulty.so"),
            )
            .env("ZEDIFF_CACHE", &report);
        assert_eq!(repro.output().unwrap().status.code(), Some(1), "{result:#}");
    }
}

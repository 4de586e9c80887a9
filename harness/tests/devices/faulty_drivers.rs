//! Drivers that die, exit, hang or lose their device, behind the real loader. `faulty_driver.c`
//! imitates them all, and the name of a kernel tells it what to do.

use std::fs;
use std::process::Command;

use crate::support::Need::*;
use crate::support::{Zediff, assert_contains, build_driver, lacks, store_seven};

const DRIVER: &str = "libfaulty.so";

fn lacks_tools() -> bool {
    lacks(&[CCompiler, Loader, Igc])
}

/// Prepares to run kernels with these names in order, each as `NAME.toml`, with no shrinking.
fn on_faulty_driver(kernels: &[&str]) -> Zediff {
    shrinking_on_faulty_driver(kernels).arg("--no-shrink")
}

/// Builds the faulty driver, and prepares to run and shrink kernels with these names on it.
fn shrinking_on_faulty_driver(kernels: &[&str]) -> Zediff {
    let zediff = Zediff::new().args(["--device=level-zero", "--jobs=1", "--json=-"]);
    let driver = zediff.path(DRIVER);
    build_driver("harness/tests/devices/faulty_driver.c", &[], &driver);

    zediff.with_driver(&driver).kernels(kernels)
}

#[test]
fn a_driver_that_dies_or_exits_has_crashed_and_the_next_case_runs() {
    if lacks_tools() {
        return;
    }
    let kernels = [
        "dies_building",
        "dies_running",
        "exits_building",
        "loses_device",
        "works",
    ];
    let results = on_faulty_driver(&kernels).run();

    results.assert_verdict(
        "dies_building.toml",
        "crashed",
        "while building the module, the driver died (signal: 6 (SIGABRT)",
    );
    results.assert_verdict(
        "dies_running.toml",
        "crashed",
        "while running the kernel, the driver died",
    );
    results.assert_verdict(
        "exits_building.toml",
        "crashed",
        "ended its process (exit status: 0)\ngiving up",
    );
    results.assert_verdict(
        "loses_device.toml",
        "crashed",
        "ZE_RESULT_ERROR_DEVICE_LOST",
    );
    let works = results.assert_verdict("works.toml", "pass", "");
    assert_contains(works["device"].as_str().unwrap(), "its real driver");
    assert_eq!(results.status, 1);
}

#[test]
fn a_driver_that_hangs_has_hung_and_the_next_case_runs() {
    if lacks_tools() {
        return;
    }
    // Only the build that never ends gets a short timeout, so a slow machine changes nothing.
    let mut zediff = on_faulty_driver(&["hangs_building"]).args(["--timeout", "1"]);
    zediff.run().assert_verdict(
        "hangs_building.toml",
        "hung",
        "still building the module after 1s",
    );

    let results = on_faulty_driver(&["times_out", "works"]).run();
    results.assert_verdict(
        "times_out.toml",
        "hung",
        "zeCommandQueueSynchronize returned ZE_RESULT_NOT_READY",
    );
    results.assert_verdict("works.toml", "pass", "");
}

#[test]
fn a_driver_that_ignores_the_timeout_of_a_wait_is_stopped() {
    if lacks_tools() {
        return;
    }
    let mut zediff = on_faulty_driver(&["hangs_running"]).args(["--timeout", "2"]);
    let results = zediff.run();
    results.assert_verdict("hangs_running.toml", "hung", "the driver was still");
}

#[test]
fn a_crash_that_does_not_recur_is_only_noted() {
    if lacks_tools() {
        return;
    }
    let results = on_faulty_driver(&["dies_once"]).run();
    let result = results.assert_verdict("dies_once.toml", "pass", "");
    assert_eq!(result["reproduced"]["failed"], 1);
}

#[test]
fn cases_are_not_run_once_the_canary_fails() {
    if lacks_tools() {
        return;
    }
    let results = on_faulty_driver(&["wedges_device", "works"]).run();
    results.assert_verdict(
        "wedges_device.toml",
        "crashed",
        "after that, the device has stopped working",
    );
    results.assert_verdict("works.toml", "not-run", "fails on a trivial kernel");
}

#[test]
fn a_store_beside_a_buffer_is_a_divergence() {
    if lacks_tools() {
        return;
    }
    let results = on_faulty_driver(&["overruns"]).run();
    results.assert_verdict(
        "overruns.toml",
        "diverged",
        "changed 2 byte(s) past the end of `out`, from byte 4",
    );
}

#[test]
fn a_driver_is_blamed_only_for_refusing_what_it_promised() {
    if lacks_tools() {
        return;
    }
    let with_unknown_option = store_seven("works") + "build_options = '-unknown'";
    let with_hint = |kernel| {
        let extension = "OpExtension \"SPV_KHR_expect_assume\"\nOpMemoryModel";
        store_seven(kernel).replace("OpMemoryModel", extension)
    };
    let results = on_faulty_driver(&["is_killed", "is_refused", "runs_out_of_memory"])
        .case("options.toml", &with_unknown_option)
        .case("dies_of_hint.toml", &with_hint("works"))
        .case("dies_anyway.toml", &with_hint("dies_building"))
        .run();

    results.assert_verdict(
        "is_refused.toml",
        "build-failed",
        "ZE_RESULT_ERROR_MODULE_BUILD_FAILURE",
    );
    results.assert_verdict("dies_anyway.toml", "crashed", "SIGABRT");
    for words in [
        "did not promise the extension SPV_KHR_expect_assume",
        "SIGABRT",
    ] {
        results.assert_verdict("dies_of_hint.toml", "unsupported", words);
    }
    results.assert_verdict(
        "options.toml",
        "unsupported",
        "builds nothing with the options `-unknown`",
    );
    results.assert_verdict("is_killed.toml", "unsupported", "stopped from outside");
    results.assert_verdict(
        "runs_out_of_memory.toml",
        "unsupported",
        "ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY",
    );
}

#[test]
fn a_flaky_bug_is_counted_and_shrunk_all_the_same() {
    if lacks_tools() {
        return;
    }
    // The driver's `rand` starts alike in every run, and fails one of the first few launches.
    let case = store_seven("is_flaky").replace("len = 1,", "len = 50,");
    let mut zediff = shrinking_on_faulty_driver(&[]);
    for number in 0..8 {
        zediff = zediff.case(&format!("{number}.toml"), &case);
    }
    let results = zediff.run();

    let result = results
        .all
        .iter()
        .find(|result| result["verdict"] == "diverged")
        .unwrap();
    assert_eq!(result["reproduced"]["runs"], 40, "{result:#}");
    let failed = result["reproduced"]["failed"].as_u64().unwrap();
    assert!((5..25).contains(&failed), "{result:#}");

    let report = zediff.report_folder(result);
    let shrunk_case = fs::read_to_string(report.join("case.toml")).unwrap();
    assert_contains(&shrunk_case, "len = 1\n");
    let issue = fs::read_to_string(report.join("issue.md")).unwrap();
    for part in ["**real**", "DRI Devices", "Boot Parameters", "of 40 runs"] {
        assert_contains(&issue, part);
    }
}

#[test]
fn refusals_crashes_and_hangs_are_reduced_and_reproduced() {
    if lacks_tools() {
        return;
    }
    let kernels = ["is_refused", "dies_running", "times_out", "overruns"];
    let mut zediff = shrinking_on_faulty_driver(&kernels).arg("--shrink-hangs");
    for result in zediff.run().all {
        let instructions = result["minimized"]["instructions"].as_u64().unwrap();
        assert!(instructions <= 6, "{result:#}");

        let report = zediff.report_folder(&result);
        let build = Command::new("cc")
            .args(["-Wall", "-Wextra", "-Werror"])
            .args(["repro.c", "-o", "repro", "-lze_loader"])
            .current_dir(&report)
            .status();
        assert!(build.unwrap().success());

        let repro = Command::new(report.join("repro"))
            .env("ZE_ENABLE_ALT_DRIVERS", zediff.path(DRIVER))
            .env("ZEDIFF_CACHE", &report)
            .output();
        assert_eq!(repro.unwrap().status.code(), Some(1), "{result:#}");
    }
}

#[test]
fn a_device_that_is_lost_during_a_long_launch_may_have_met_the_watchdog() {
    if lacks_tools() || lacks(&[FrontEnd]) {
        return;
    }
    let long = "launch = { groups = 16, group_size = 256 }
        buffers.out = { type = 'u32', len = 'items' }
        [kernel]
        args = ['out']
        opencl = '''
        kernel void meets_watchdog(global uint *out) {
            uint x = get_global_id(0);
            for (int i = 0; i < 2000; i++) x = x * x + i;
            out[get_global_id(0)] = x;
        }'''";
    let results = on_faulty_driver(&["loses_device"])
        .case("long.toml", long)
        .run();
    results.assert_verdict("long.toml", "inconclusive", "i915.enable_hangcheck=0");
    results.assert_verdict("loses_device.toml", "crashed", "the launch had run for");
}

#[test]
fn a_campaign_builds_on_several_cores_and_launches_on_one() {
    if lacks_tools() {
        return;
    }
    let zediff = Zediff::new()
        .args(["fuzz", "--seed=1", "--count=4", "--inputs=1"])
        .args(["--device=level-zero", "--jobs=2", "--json=-", "--from"]);
    let driver = zediff.path(DRIVER);
    build_driver("harness/tests/devices/faulty_driver.c", &[], &driver);
    let built_together = zediff.path("built_together");
    let launched_together = zediff.path("launched_together");
    let mut zediff = zediff
        .with_driver(&driver)
        .env("BUILDING", &built_together)
        .env("LAUNCHING", &launched_together)
        .kernels(&["watches"]);

    let results = zediff.run();
    assert_eq!(results.status, 0, "{results:?}");
    assert!(built_together.exists());
    assert!(!launched_together.exists());
}

//! Three real OpenCL runtimes on this machine's processor.

use std::fs;
use std::process::Command;

use serde_json::json;
use tempfile::TempDir;

use crate::support::Need::*;
use crate::support::Runtime::{self, *};
use crate::support::{Zediff, lacks, own_cases, repository};

fn on(runtime: Runtime, device: &str) -> Zediff {
    Zediff::on(device).env("OCL_ICD_VENDORS", runtime.vendors())
}

#[test]
fn every_form_of_launch_and_argument_arrives_as_spirv_and_as_c() {
    let cases = [
        "argument_forms",
        "barriers",
        "floats",
        "launch_shape",
        "private_memory",
        "spec_constants",
    ];
    for (runtime, device, is_c) in [
        (IntelCpu, "opencl", false),
        (IntelCpu, "opencl-c", true),
        (NewPocl, "opencl:portable", false),
        (DebianPocl, "opencl", true),
    ] {
        if lacks(&[OpenCl(runtime), FrontEnd]) {
            continue;
        }
        for result in on(runtime, device)
            .args(cases.map(|name| own_cases().join(format!("{name}.toml"))))
            .run()
            .all
        {
            let lacks_version = result["message"]
                .as_str()
                .is_some_and(|why| why.contains("needs OpenCL C 2.0"));
            assert!(
                result["verdict"] == "pass" || matches!(runtime, DebianPocl) && lacks_version,
                "{result:#}"
            );
            assert_eq!(
                result["device"].as_str().unwrap().contains("as OpenCL C"),
                is_c,
                "{result:#}"
            );
        }
    }
}

#[test]
fn each_stack_passes_where_the_runtime_takes_it() {
    if lacks(&[OpenCl(IntelCpu), OpenCl(NewPocl), FrontEnd, NewLlvm]) {
        return;
    }
    assert_eq!(
        on(NewPocl, "opencl")
            .args([repository("cases/stacks")])
            .run()
            .status,
        0
    );
    let results = on(IntelCpu, "opencl")
        .args([repository("cases/stacks")])
        .run();
    ["chipstar.toml", "oneapi_jl.toml", "sycl.toml"]
        .iter()
        .for_each(|case| _ = results.expect(case, "pass", ""));
    results.expect("triton.toml", "unsupported", "SPV_INTEL_kernel_attributes");
}

#[test]
fn a_device_that_is_not_there_lists_those_that_are() {
    if !lacks(&[OpenCl(DebianPocl)]) {
        let results = on(DebianPocl, "opencl:nvidia")
            .args([repository("cases/early_exit.toml")])
            .run();
        results.expect("early_exit.toml", "unsupported", "choose from opencl:0");
    }
}

/// Intel's compiler for GPUs is at fault here, so the test does not depend on what conda-forge ships.
#[test]
fn a_second_device_settles_who_is_wrong() {
    if lacks(&[OpenCl(DebianPocl), Igc, FrontEnd]) {
        return;
    }
    let mut zediff = on(DebianPocl, "virtual")
        .args(["--device=opencl"])
        .args([repository("cases/igc/rotate_negated.toml")]);
    let result = &zediff.run().all[0];
    assert_eq!(
        json!([
            result["agreement"][0][0],
            result["agreement"][0].as_array().unwrap().len()
        ]),
        json!(["reference", 2])
    );
    let issue = fs::read_to_string(
        zediff
            .folder
            .path()
            .join("reports/rotate_negated.1/issue.md"),
    )
    .unwrap();
    assert!(
        issue.contains("with the reference: opencl:0") && issue.contains("rotate("),
        "{issue}"
    );
}

#[test]
fn a_fault_is_reduced_and_its_program_shows_it_only_on_that_runtime() {
    if lacks(&[
        OpenCl(IntelCpu),
        OpenCl(NewPocl),
        OpenClHeaders,
        CCompiler,
        FrontEnd,
    ]) {
        return;
    }
    for device in ["opencl", "opencl-c"] {
        let zediff = Zediff::new()
            .env("OCL_ICD_VENDORS", IntelCpu.vendors())
            .args(["--json=-", "--device", device]);
        let mut zediff = zediff.args([repository("cases/opencl/mad_sat_long.toml")]);
        let results = zediff.run();
        let minimized = &results.expect("mad_sat_long.toml", "diverged", "")["minimized"];
        assert!(minimized["instructions"].as_u64().unwrap() < 15);
        let report = zediff.folder.path().join("reports/mad_sat_long");
        let mut cc = Command::new("cc");
        cc.args([
            "-std=c99", "-Wall", "-Wextra", "-Werror", "repro.c", "-o", "repro", "-lOpenCL",
        ])
        .current_dir(&report);
        assert!(cc.status().unwrap().success());
        let status = |runtime: Runtime| {
            let mut repro = Command::new(report.join("repro"));
            repro
                .current_dir(&report)
                .env("OCL_ICD_VENDORS", runtime.vendors())
                .env("POCL_KERNEL_CACHE", "0")
                .output()
                .unwrap()
                .status
                .code()
        };
        assert_eq!([IntelCpu, NewPocl].map(status), [Some(1), Some(0)]);
    }
}

/// PoCL 7.1 writes a graph into the current folder as it aborts, and keeps files in the home folder.
#[test]
fn a_runtime_leaves_no_file_in_the_users_folders() {
    if lacks(&[OpenCl(NewPocl), FrontEnd]) {
        return;
    }
    let (home, temporary) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let zediff = on(NewPocl, "opencl")
        .env("HOME", home.path())
        .env("TMPDIR", temporary.path());
    let mut zediff = zediff.args([repository("cases/opencl/crash_barrier_in_switch.toml")]);
    zediff.run().expect(
        ".toml",
        "crashed",
        "Could not find a dominating alternative variable",
    );
    let files = |folder: &TempDir| {
        Vec::from_iter(
            fs::read_dir(folder)
                .unwrap()
                .map(|file| file.unwrap().file_name()),
        )
    };
    assert_eq!(
        [files(&zediff.folder), files(&home), files(&temporary)],
        [vec!["reports"], vec![], vec![]]
    );
}

#[test]
fn an_import_excuses_a_failed_build_only_if_the_log_names_it() {
    if lacks(&[OpenCl(NewPocl)]) {
        return;
    }
    // PoCL fails to build this for a reason of its own.
    let case = fs::read_to_string(repository("cases/opencl/add_carry_unlinked.toml")).unwrap();
    let declaration =
        "%plain = OpTypeFunction %void\n%import = OpFunction %void None %plain\nOpFunctionEnd\n";
    let edits = [
        (
            "OpCapability Kernel",
            "OpCapability Kernel\nOpCapability Linkage".to_owned(),
        ),
        (
            "%i64 = OpTypeInt",
            "OpDecorate %import LinkageAttributes \"unsupplied\" Import\n%i64 = OpTypeInt"
                .to_owned(),
        ),
        ("%1 = OpFunction", format!("{declaration}%1 = OpFunction")),
    ];
    let case = edits
        .iter()
        .fold(case, |text, (old, new)| text.replacen(old, new, 1));
    on(NewPocl, "opencl")
        .case("imports.toml", &case)
        .run()
        .expect("imports.toml", "build-failed", "");
}

//! Three real OpenCL runtimes on this machine's processor.

use std::ffi::OsString;
use std::fs;
use std::path::Path;
use std::process::Command;

use crate::support::Need::*;
use crate::support::Runtime::{self, *};
use crate::support::{Zediff, assert_contains, conformance_cases, lacks, repository, shipped_case};

/// Runs zediff on a device, with this as the only OpenCL runtime.
pub fn on(runtime: Runtime, device: &str) -> Zediff {
    Zediff::on(device).env("OCL_ICD_VENDORS", runtime.icd_vendors())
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
    for (runtime, device, gets_opencl_c) in [
        (IntelCpu, "opencl", false),
        (IntelCpu, "opencl-c", true),
        (NewPocl, "opencl:portable", false),
        (DebianPocl, "opencl", true),
    ] {
        if lacks(&[OpenCl(runtime), FrontEnd]) {
            continue;
        }
        let paths = cases.map(|name| conformance_cases().join(format!("{name}.toml")));
        let results = on(runtime, device).args(paths).run();
        for result in results.all {
            let message = result["message"].as_str().unwrap_or("");
            let is_too_old =
                matches!(runtime, DebianPocl) && message.contains("needs OpenCL C 2.0");
            assert!(result["verdict"] == "pass" || is_too_old, "{result:#}");

            let description = result["device"].as_str().unwrap();
            assert_eq!(
                description.contains("as OpenCL C"),
                gets_opencl_c,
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
    let stacks = repository("cases/stacks");
    let on_pocl = on(NewPocl, "opencl").arg(&stacks).run();
    assert_eq!(on_pocl.status, 0);

    let on_intel = on(IntelCpu, "opencl").arg(&stacks).run();
    for case in ["chipstar.toml", "oneapi_jl.toml", "sycl.toml"] {
        on_intel.assert_verdict(case, "pass", "");
    }
    on_intel.assert_verdict("triton.toml", "unsupported", "SPV_INTEL_kernel_attributes");
}

#[test]
fn a_device_that_is_not_there_lists_those_that_are() {
    if lacks(&[OpenCl(DebianPocl)]) {
        return;
    }
    let results = on(DebianPocl, "opencl:nvidia")
        .arg(shipped_case("early_exit"))
        .run();
    results.assert_verdict("early_exit.toml", "unsupported", "choose from opencl:0");
}

/// The bug here is in Intel's compiler for GPUs, so the test does not depend on what conda-forge
/// ships.
#[test]
fn a_second_device_settles_who_is_wrong() {
    if lacks(&[OpenCl(DebianPocl), Igc, FrontEnd]) {
        return;
    }
    let mut zediff = on(DebianPocl, "virtual")
        .arg("--device=opencl")
        .arg(shipped_case("igc/rotate_negated"));
    let result = &zediff.run().all[0];
    let agreeing = result["agreement"][0].as_array().unwrap();
    assert_eq!(agreeing[0], "reference");
    assert_eq!(agreeing.len(), 2);

    let issue = fs::read_to_string(zediff.path("reports/rotate_negated.1/issue.md")).unwrap();
    assert_contains(&issue, "with the reference: opencl:0");
    assert_contains(&issue, "rotate(");
}

/// Runs the program that was built in a report's folder, and returns its exit status.
pub fn run_repro(report: &Path, runtime: Runtime) -> Option<i32> {
    let output = Command::new(report.join("repro"))
        .current_dir(report)
        .env("OCL_ICD_VENDORS", runtime.icd_vendors())
        .env("POCL_KERNEL_CACHE", "0")
        .output();
    output.unwrap().status.code()
}

#[test]
fn a_bug_is_reduced_and_its_program_shows_it_only_on_that_runtime() {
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
        let mut zediff = Zediff::new()
            .env("OCL_ICD_VENDORS", IntelCpu.icd_vendors())
            .args(["--json=-", "--device", device])
            .arg(shipped_case("opencl/mad_sat_long"));
        let results = zediff.run();
        let result = results.assert_verdict("mad_sat_long.toml", "diverged", "");
        assert!(result["minimized"]["instructions"].as_u64().unwrap() < 15);

        let report = zediff.path("reports/mad_sat_long");
        build_repro(&report);
        assert_eq!(run_repro(&report, IntelCpu), Some(1));
        assert_eq!(run_repro(&report, NewPocl), Some(0));
    }
}

fn file_names(folder: &Path) -> Vec<OsString> {
    let files = fs::read_dir(folder).unwrap();
    files.map(|file| file.unwrap().file_name()).collect()
}

/// PoCL 7.1 writes a graph into the current folder as it aborts, and keeps files in the home
/// folder.
#[test]
fn a_runtime_leaves_no_file_in_the_users_folders() {
    if lacks(&[OpenCl(NewPocl), FrontEnd]) {
        return;
    }
    let home = tempfile::tempdir().unwrap();
    let temporary = tempfile::tempdir().unwrap();
    let mut zediff = on(NewPocl, "opencl")
        .env("HOME", home.path())
        .env("TMPDIR", temporary.path())
        .arg(shipped_case("opencl/crash_barrier_in_switch"));
    let message = "Could not find a dominating alternative variable";
    zediff.run().assert_verdict(".toml", "crashed", message);

    assert_eq!(file_names(zediff.folder()), ["reports"]);
    for folder in [home, temporary] {
        assert_eq!(file_names(folder.path()), Vec::<OsString>::new());
    }
}

#[test]
fn an_import_excuses_a_failed_build_only_if_the_log_names_it() {
    if lacks(&[OpenCl(NewPocl)]) {
        return;
    }
    // PoCL fails to build this case for a reason of its own. The edits add an unrelated import.
    let capability = "OpCapability Linkage";
    let decoration = "OpDecorate %import LinkageAttributes \"unsupplied\" Import";
    let declaration =
        "%plain = OpTypeFunction %void\n%import = OpFunction %void None %plain\nOpFunctionEnd";
    let case = fs::read_to_string(shipped_case("opencl/add_carry_unlinked"))
        .unwrap()
        .replacen(
            "OpCapability Kernel",
            &format!("OpCapability Kernel\n{capability}"),
            1,
        )
        .replacen(
            "%i64 = OpTypeInt",
            &format!("{decoration}\n%i64 = OpTypeInt"),
            1,
        )
        .replacen(
            "%1 = OpFunction",
            &format!("{declaration}\n%1 = OpFunction"),
            1,
        );

    let results = on(NewPocl, "opencl").case("imports.toml", &case).run();
    results.assert_verdict("imports.toml", "build-failed", "");
}

/// Compiles the program in a report's folder.
pub fn build_repro(report: &Path) {
    let build = Command::new("cc")
        .args(["-std=c99", "-Wall", "-Wextra", "-Werror"])
        .args(["repro.c", "-o", "repro", "-lOpenCL"])
        .current_dir(report)
        .status();
    assert!(build.unwrap().success());
}

#[test]
fn the_program_exits_with_2_where_it_cannot_show_the_bug_that_was_found() {
    let runtimes = [IntelCpu, NewPocl, DebianPocl].map(OpenCl);
    if lacks(&runtimes) || lacks(&[OpenClHeaders, CCompiler, FrontEnd]) {
        return;
    }
    // The first element meets a bug of Intel's runtime, and the second depends on its sub-groups.
    let sized = "launch = { groups = 1, group_size = 96 }
        buffers.out = { type = 'i64', len = 2 }
        [kernel]
        args = ['out', { i64 = -9223372036854775808 }, { i64 = 2 }, { i64 = 9223372036854775807 }]
        compile_options = '-cl-std=CL2.0 -Xclang -cl-ext=+all'
        opencl = '''
        kernel void k(global long *out, long a, long b, long c) {
            if (get_global_id(0) != 0) return;
            out[0] = mad_sat(a, b, c);
            out[1] = get_max_sub_group_size();
        }'''";
    let mut zediff = on(IntelCpu, "opencl")
        .case("sized.toml", sized)
        .arg(shipped_case("opencl/crash_borrow_after_loop"))
        .arg(shipped_case("opencl/extended_product_unlinked"));
    let results = zediff.run();

    for (case, verdict, on_new_pocl) in [
        ("sized.toml", "diverged", 2),
        // PoCL does not crash on this, but fails to build it.
        ("crash_borrow_after_loop.toml", "crashed", 2),
        ("extended_product_unlinked.toml", "build-failed", 1),
    ] {
        let report = zediff.report_folder(results.assert_verdict(case, verdict, ""));
        build_repro(&report);
        assert_eq!(run_repro(&report, IntelCpu), Some(1), "{case}");
        assert_eq!(run_repro(&report, NewPocl), Some(on_new_pocl), "{case}");
        assert_eq!(run_repro(&report, DebianPocl), Some(2), "{case}");
    }
}

#[test]
fn a_real_compiler_keeps_the_meaning_of_the_printed_c() {
    if lacks(&[OpenCl(DebianPocl), FrontEnd]) {
        return;
    }
    let cases = [
        "library_aliasing",
        "by_value_padding",
        "three_lanes",
        "index_wraps",
    ];
    let paths = cases.map(|name| repository(&format!("harness/src/opencl_c/cases/{name}.toml")));
    let results = on(DebianPocl, "opencl").args(paths).run();
    for name in cases {
        results.assert_verdict(&format!("{name}.toml"), "pass", "");
    }
}

/// PoCL's compiler installs its own handler for the signal with which it aborts.
#[test]
fn the_program_sees_a_crash_whatever_the_runtime_does_with_signals() {
    if lacks(&[OpenCl(NewPocl), OpenClHeaders, CCompiler, FrontEnd]) {
        return;
    }
    let mut zediff = on(NewPocl, "opencl").arg(shipped_case("opencl/crash_barrier_in_switch"));
    let results = zediff.run();
    let report = zediff.report_folder(results.assert_verdict(".toml", "crashed", ""));
    build_repro(&report);
    assert_eq!(run_repro(&report, NewPocl), Some(1));
}

//! Images on the OpenCL runtimes, and on a Level Zero driver that runs its kernels through one.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

use crate::opencl::{build_repro, on, run_repro};
use crate::support::Need::{self, *};
use crate::support::Runtime::*;
use crate::support::{
    Results, Zediff, assert_contains, build_driver, lacks, new_loader, repository,
};

pub const FOR_LEVEL_ZERO: [Need; 6] = [
    CCompiler,
    NewLoader,
    Igc,
    FrontEnd,
    OpenClHeaders,
    OpenCl(IntelCpu),
];

/// The last column of `out` comes from outside `in`, so it shows what the sampler does there.
const SHIFT: &str = r#"
    launch = { groups = [2, 2], group_size = [8, 4] }
    buffers.out = { type = "u8", len = "4 * items" }
    buffers.in = { type = "f32", len = "2 * items", random = { seed = 1, min = 0.1, max = 1 } }

    [kernel]
    args = [
        { image = "out", size = ["items_x", "items_y"], channels = "rgba", normalized = true },
        { image = "in", size = [16, 8], channels = "rg" },
        { sampler = { address = "ADDRESS" } },
    ]
    opencl = """
    kernel void shift(write_only image2d_t out, read_only image2d_t in, sampler_t sampler) {
        int2 at = (int2)(get_global_id(0), get_global_id(1));
        write_imagef(out, at, read_imagef(in, sampler, at + (int2)(1, 0)));
    }
    """
"#;

/// Builds `programs/image_driver.c` in this folder, and returns the environment that selects it.
pub fn image_driver_in(folder: &Path) -> [(&'static str, PathBuf); 3] {
    let driver = folder.join("image_driver.so");
    build_driver(
        "harness/tests/devices/programs/image_driver.c",
        &["-lOpenCL"],
        &driver,
    );
    [
        ("ZE_ENABLE_ALT_DRIVERS", driver),
        ("OCL_ICD_VENDORS", IntelCpu.icd_vendors()),
        // The runtime needs the newer C++ library that comes with this loader.
        ("LD_LIBRARY_PATH", new_loader().unwrap()),
    ]
}

fn with_image_driver(mut zediff: Zediff) -> Zediff {
    for (name, value) in image_driver_in(zediff.folder()) {
        zediff = zediff.env(name, value);
    }
    zediff.with_validation()
}

/// Runs some cases of the sweep, and asserts that each passes unless the device lacks its format.
fn assert_sweep_passes(zediff: Zediff, seed: u32) {
    const CASES: usize = 24;

    let written = Command::new(repository("scripts/image_sweep.py"))
        .arg(zediff.path("sweep"))
        .args([format!("--seed={seed}"), format!("--sample={CASES}")])
        .status();
    assert!(written.unwrap().success());

    let Results { all, .. } = zediff.arg("sweep").run();
    let (passed, others): (Vec<_>, Vec<_>) = all.iter().partition(|it| it["verdict"] == "pass");
    for result in others {
        assert_contains(
            result["message"].as_str().unwrap(),
            "does not offer the format",
        );
    }
    assert!(passed.len() >= CASES * 3 / 4, "{all:#?}");
}

#[test]
fn formats_and_samplers_agree_with_intels_runtime_as_spirv_and_as_c() {
    if !lacks(&[OpenCl(IntelCpu), FrontEnd, Python]) {
        assert_sweep_passes(on(IntelCpu, "opencl"), 1);
        assert_sweep_passes(on(IntelCpu, "opencl-c"), 2);
    }
}

#[test]
fn formats_and_samplers_arrive_through_level_zero() {
    if !lacks(&FOR_LEVEL_ZERO) && !lacks(&[Python]) {
        assert_sweep_passes(with_image_driver(Zediff::on("level-zero")), 3);
    }
}

/// Asserts that a finding on [`SHIFT`] has shrunk to one pixel, and that its report has the images.
fn assert_reduced(report: &Path, result: &Value) {
    assert_contains(result["message"].as_str().unwrap(), "of pixel (15, 0)");
    let case = fs::read_to_string(report.join("case.toml")).unwrap();
    assert_contains(&case, "size = [1, 1]");

    let picture = fs::read_to_string(report.join("images.svg")).unwrap();
    for words in [
        "8 of 128 pixels wrong",
        ">expected<",
        ">actual<",
        ">difference<",
    ] {
        assert_contains(&picture, words);
    }
}

#[test]
fn a_wrong_border_is_reduced_and_its_program_shows_it_only_on_that_runtime() {
    let runtimes = [OpenCl(IntelCpu), OpenCl(NewPocl)];
    if lacks(&runtimes) || lacks(&[OpenClHeaders, CCompiler, FrontEnd]) {
        return;
    }
    let mut zediff = Zediff::new()
        .args(["--device=opencl", "--json=-"])
        .env("OCL_ICD_VENDORS", NewPocl.icd_vendors())
        .case("shift.toml", &SHIFT.replace("ADDRESS", "clamp"));
    let results = zediff.run();
    let result = results.assert_verdict("shift.toml", "diverged", "alpha");
    let report = zediff.report_folder(result);
    assert_reduced(&report, result);

    build_repro(&report);
    assert_eq!(run_repro(&report, NewPocl), Some(1));
    assert_eq!(run_repro(&report, IntelCpu), Some(0));
}

#[test]
fn a_wrong_sampler_on_level_zero_is_reduced_and_its_program_shows_it() {
    const FAULT: &str = "DRIVER_SWAPS_CLAMPING";

    if lacks(&FOR_LEVEL_ZERO) {
        return;
    }
    // The case as it is given has a written image, which the reduced one may have lost.
    for shrinks in [true, false] {
        let mut zediff = with_image_driver(Zediff::new())
            .args(["--device=level-zero", "--json=-"])
            .args((!shrinks).then_some("--no-shrink"))
            .env(FAULT, "1")
            .case("shift.toml", &SHIFT.replace("ADDRESS", "clamp-to-edge"));
        let results = zediff.run();
        let result = results.assert_verdict("shift.toml", "diverged", "red");
        let report = zediff.report_folder(result);
        if shrinks {
            assert_reduced(&report, result);
        }

        let build = Command::new("cc")
            .args(["-std=c99", "-Wall", "-Wextra", "-Werror"])
            .args(["repro.c", "-o", "repro", "-lze_loader"])
            .current_dir(&report)
            .status();
        assert!(build.unwrap().success());
        let mut repro = Command::new(report.join("repro"));
        repro.current_dir(&report).envs(image_driver_in(&report));
        repro.env("ZEDIFF_CACHE", report.join("cache"));
        assert_eq!(repro.output().unwrap().status.code(), Some(0));
        assert_eq!(
            repro.env(FAULT, "1").output().unwrap().status.code(),
            Some(1)
        );
    }
}

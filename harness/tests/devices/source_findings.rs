//! Findings that need the driver's own front end, or an `allow`.

use std::fs;

use crate::opencl::{build_repro, run_repro};
use crate::support::Need::*;
use crate::support::Runtime::*;
use crate::support::{Zediff, assert_contains, lacks, repository};

const NEEDS_A_HEADER: &str = r#"
launch = { groups = 2, group_size = 4 }
buffers.out = { type = 'i32', len = 'items' }
buffers.other = { type = 'i32', len = 'items' }
[kernel]
args = ['out', 'other', { i32 = 3 }]
front_end = 'driver'
build_options = '-I headers -DFLOOR=5'
opencl = '''
#include "raised.h"
int unrelated(int x)
{
    return x * 7;
}
kernel void k(global int *out, global int *other, int a) {
    other[get_global_id(0)] = unrelated(a);
    if (a > 0) {
        out[get_global_id(0)] = RAISED(sizeof(long) * a);
    }
}'''"#;

/// This front end takes a `long` for an `int`.
const FAULTY_OCLOC: &str = r#"#!/bin/sh
    [ -f kernel.cl ] && sed -i 's/sizeof(long)/sizeof(int)/' kernel.cl
    PATH=${PATH#*:} exec ocloc "$@""#;

fn shrinking_on_virtual() -> Zediff {
    Zediff::new().args(["--device=virtual", "--json=-"])
}

#[test]
fn a_bug_in_the_drivers_front_end_is_reduced_by_lines() {
    if lacks(&[FrontEnd, Igc, CCompiler, OpenClHeaders, OpenCl(DebianPocl)]) {
        return;
    }
    let mut zediff = shrinking_on_virtual()
        .with_wrapper("ocloc", FAULTY_OCLOC)
        .file("headers/raised.h", "#define RAISED(x) (x + FLOOR)")
        .case("driver.toml", NEEDS_A_HEADER)
        .case("clang.toml", &NEEDS_A_HEADER.replace("'driver'", "'clang'"));
    let results = zediff.run();
    results.assert_verdict("clang.toml", "pass", "");
    let result = results.assert_verdict("driver.toml", "diverged", "8 of 8 elements of `out`");

    let report = zediff.report_folder(result);
    let kernel = fs::read_to_string(report.join("kernel.cl")).unwrap();
    assert_contains(&kernel, "sizeof(long) * a + 5");
    assert_eq!(kernel.lines().count(), 3, "{kernel}");
    let case = fs::read_to_string(report.join("case.toml")).unwrap();
    assert_contains(&case, "front_end = \"driver\"");

    build_repro(&report);
    assert_eq!(run_repro(&report, DebianPocl), Some(0));
}

#[test]
fn a_bug_that_a_module_shows_too_is_reduced_as_spirv() {
    if lacks(&[FrontEnd, Igc]) {
        return;
    }
    let case = repository("harness/tests/devices/sources/driver_real_bug.toml");
    let mut zediff = shrinking_on_virtual().arg(case);
    let result = &zediff.run().all[0];
    assert_eq!(result["signature"], "diverged:negate+rotate");
    assert!(zediff.report_folder(result).join("kernel.spvasm").exists());
}

#[test]
fn a_device_with_no_front_end_cannot_take_the_source() {
    let results = Zediff::on("replay").case("case.toml", NEEDS_A_HEADER).run();
    results.assert_verdict("case.toml", "unsupported", "takes no OpenCL C");
}

#[test]
fn a_bug_beside_an_allowed_race_becomes_a_further_result() {
    if lacks(&[FrontEnd, Igc]) {
        return;
    }
    let racy = "launch = { groups = 2, group_size = 4 }
        buffers.out = { type = 'u32', len = 'items' }
        buffers.last = { type = 'u32', len = 1 }
        [kernel]
        args = ['out', 'last', { u32 = 336 }, { u32 = 3 }]
        opencl = '''
        kernel void k(global uint *out, global uint *last, uint a, uint n) {
            last[0] = get_global_id(0);
            out[get_global_id(0)] = rotate(a, -n);
        }'''";
    let mut zediff = shrinking_on_virtual()
        .arg("--allow=race")
        .case("bug.toml", racy)
        .case("only_race.toml", &racy.replace("-n", "n"));
    let results = zediff.run();
    assert_eq!((results.all.len(), results.status), (3, 1), "{results:#?}");
    results.assert_verdict("bug.toml", "inconclusive", "has undefined behaviour");
    results.assert_verdict("only_race.toml", "inconclusive", "the device differs");

    let further =
        results.assert_verdict("reports/bug/case.toml", "diverged", "the device is wrong");
    assert_eq!(further["found_in"], "bug.toml");
    let alone = Zediff::on("virtual")
        .arg(zediff.path("reports/bug/case.toml"))
        .run();
    alone.assert_verdict("case.toml", "diverged", "");
}

#[test]
fn a_driver_may_fuse_across_statements_unless_the_source_forbids_it() {
    if lacks(&[FrontEnd, NewLlvm, Igc]) {
        return;
    }
    let fusing_ocloc = r#"#!/bin/sh
        [ -f kernel.cl ] && sed -i 's/product - 1/fma(a, b, -1)/' kernel.cl
        PATH=${PATH#*:} exec ocloc "$@""#;
    let case = |pragma: &str| {
        format!(
            "launch = {{ groups = 1, group_size = 1 }}
            buffers.out = {{ type = 'f32', len = 1 }}
            [kernel]
            args = ['out', {{ f32 = 0.1 }}, {{ f32 = 10 }}]
            front_end = 'driver'
            opencl = '''
            {pragma}
            kernel void k(global float *out, float a, float b) {{
                float product = a * b;
                out[0] = product - 1;
            }}'''"
        )
    };
    let results = Zediff::on("virtual")
        .with_wrapper("ocloc", fusing_ocloc)
        .case("free.toml", &case(""))
        .case("by_llc.toml", &(case("") + "\ntranslator = 'llc'"))
        .case("forbidden.toml", &case("#pragma OPENCL FP_CONTRACT OFF"))
        .run();
    results.assert_verdict("free.toml", "pass", "");
    results.assert_verdict("by_llc.toml", "pass", "");
    results.assert_verdict("forbidden.toml", "diverged", "");
}

#[test]
fn a_refusal_of_plain_source_is_reduced_although_its_log_names_a_temporary_file() {
    if lacks(&[FrontEnd, OpenCl(DebianPocl)]) {
        return;
    }
    // PoCL's own header has taken this name.
    let case = "launch = { groups = 1, group_size = 1 }
        [kernel]
        front_end = 'driver'
        opencl = '''
        int unrelated(void) { return 1; }
        typedef int dev_image_t;
        kernel void k(void) {}'''";
    let mut zediff = Zediff::new()
        .env("OCL_ICD_VENDORS", DebianPocl.icd_vendors())
        .args(["--device=opencl", "--json=-"])
        .case("case.toml", case);
    let results = zediff.run();
    let result = results.assert_verdict("case.toml", "build-failed", "typedef redefinition");
    assert_eq!(result["reproduced"]["failed"], 5);
    let kernel = fs::read_to_string(zediff.report_folder(result).join("kernel.cl")).unwrap();
    assert!(!kernel.contains("unrelated"), "{kernel}");
}

#[test]
fn a_source_that_a_driver_would_cut_short_is_refused() {
    if lacks(&[Igc]) {
        return;
    }
    let case = "launch = { groups = 1, group_size = 1 }
        kernel = { file = 'k.cl', front_end = 'driver' }";
    let results = Zediff::on("virtual")
        .file("k.cl", "// A comment.\0\nkernel void k(void) {}")
        .case("case.toml", case)
        .run();
    results.assert_verdict(
        "case.toml",
        "invalid-kernel",
        "k.cl:1: the source has a NUL",
    );
}

//! The installed IGC, and the emulator on what it makes.

use std::os::unix::fs::PermissionsExt;
use std::{env, fs};

use crate::support::Need::*;
use crate::support::{Zediff, lacks, own_cases, store_seven};

#[test]
fn every_case_passes() {
    if !lacks(&[Igc, FrontEnd]) {
        Zediff::on("virtual").args([own_cases()]).run().expect_passes_on("virtual: an emulated Tiger Lake");
    }
}

#[test]
fn a_modules_variables_start_afresh_in_each_case() {
    if lacks(&[Igc, FrontEnd]) {
        return;
    }
    let case = fs::read_to_string(own_cases().join("program_data.toml")).unwrap();
    let results = Zediff::on("virtual").case("first.toml", &case).case("second.toml", &case).run();
    results.expect("second.toml", "pass", "");
}

#[test]
fn what_a_tiger_lake_lacks_is_unsupported() {
    if lacks(&[Igc, FrontEnd]) {
        return;
    }
    let case = |body: &str, group_size: &str| {
        format!(
            "kernel = {{ opencl = 'kernel void k(global float *x) {{ {body} }}', args = ['x'] }}
             launch = {{ groups = 1, group_size = {group_size} }}
             buffers.x = {{ type = 'f32', len = 'items' }}"
        )
    };
    let results = Zediff::on("virtual")
        .case("doubles.toml", &case("x[0] = x[0] * 0.1 + 0.3;", "1"))
        .case("wide.toml", &case("x[get_global_id(0)] = 1;", "513"))
        .case("dimensions.toml", &case("x[0] = get_work_dim();", "[1, 1]"))
        .run();
    results.expect("doubles.toml", "unsupported", "the kernel needs f64");
    results.expect("wide.toml", "unsupported", "513 work-items in a group, and the device allows 512");
    results.expect("dimensions.toml", "unsupported", "reads WorkDim");
}

#[test]
fn a_surface_that_the_hardware_may_not_take_is_no_finding() {
    if lacks(&[Igc, FrontEnd]) {
        return;
    }
    let case = |offset| {
        format!(
            "launch = {{ groups = 1, group_size = 1 }}
             buffers.x = {{ type = 'u8', len = 8 }}
             kernel.opencl = 'kernel void k(global uchar *x) {{ x[1] = 1; }}'
             kernel.args = [{{ buffer = 'x', offset = {offset} }}]"
        )
    };
    let results = Zediff::on("virtual").case("odd.toml", &case(3)).case("even.toml", &case(4)).run();
    results.expect("odd.toml", "unsupported", "a surface that does not start on a dword");
    results.expect("even.toml", "pass", "");
}

#[test]
fn the_way_that_the_compiler_ends_decides_the_verdict() {
    if lacks(&[Igc]) {
        return;
    }
    let ocloc = r#"#!/bin/sh
        grep -qs dies module.spv && kill -SEGV $$
        grep -qs refuses module.spv && { echo 'error: no'; exit 245; }
        grep -qs starves module.spv && exit 250
        PATH=${PATH#*:} exec ocloc "$@""#;
    let zediff = Zediff::on("virtual").file("ocloc", ocloc);
    let folder = zediff.folder.path().to_owned();
    fs::set_permissions(folder.join("ocloc"), fs::Permissions::from_mode(0o755)).unwrap();
    let zediff = zediff.env("PATH", format!("{}:{}", folder.display(), env::var("PATH").unwrap()));
    let names = ["dies", "refuses", "starves", "works"];
    let results =
        names.iter().fold(zediff, |zediff, name| zediff.case(&format!("{name}.toml"), &store_seven(name))).run();
    results.expect("dies.toml", "crashed", "Intel's compiler died (signal: 11");
    results.expect("refuses.toml", "build-failed", "error: no");
    results.expect("starves.toml", "unsupported", "ocloc was stopped or could not work");
    results.expect("works.toml", "pass", "");
}

#[test]
fn a_prefix_without_a_compiler_does_not_fall_back_on_the_systems() {
    if !lacks(&[Igc]) {
        let results = Zediff::on("virtual@.").case("case.toml", &store_seven("store")).run();
        results.expect("case.toml", "unsupported", "no libigc below");
    }
}

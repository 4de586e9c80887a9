//! The virtual GPUs after Tiger Lake, with a newer IGC, and the instructions that only they have.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use crate::support::Need::*;
use crate::support::{
    Demand, Zediff, assert_contains, conformance_cases, lacks, new_igc, repository, shipped_case,
    store_seven,
};

fn cases() -> PathBuf {
    repository("harness/tests/devices/later_gpus")
}

fn device(target: &str) -> String {
    format!("virtual:{target}@{}", new_igc().display())
}

/// Returns a conformance case, with these options for the driver.
fn with_build_options(name: &str, options: &str) -> String {
    let case = fs::read_to_string(conformance_cases().join(name)).unwrap();
    assert_contains(&case, "[kernel]\n");
    case.replace(
        "[kernel]\n",
        &format!("[kernel]\nbuild_options = '{options}'\n"),
    )
}

#[test]
fn the_reference_knows_what_matrices_and_blocks_leave_undefined() {
    if lacks(&[FrontEnd]) {
        return;
    }
    let zediff = Zediff::new().args(["check", "--json", "-"]);
    Demand::assert_all(&Demand::read_all(&cases(), "check"), zediff);
}

#[test]
fn each_gpu_runs_what_it_has_the_features_for() {
    if lacks(&[NewIgc, FrontEnd]) {
        return;
    }
    for target in ["dg2", "mtl", "arl-h", "pvc", "bmg", "ptl"] {
        let demands = Demand::read_all(&cases(), target);
        Demand::assert_all(&demands, Zediff::on(&device(target)));
    }
}

#[test]
fn the_conformance_cases_pass_with_each_size_of_register() {
    if lacks(&[NewIgc, FrontEnd]) {
        return;
    }
    for target in ["dg2", "ptl"] {
        let mut demands = Vec::new();
        for file in fs::read_dir(conformance_cases()).unwrap() {
            let case = file.unwrap().path();
            if target == "dg2" || !case.ends_with("sub_groups_8.toml") {
                demands.push(Demand::to_pass(case));
            }
        }
        Demand::assert_all(&demands, Zediff::on(&device(target)));
    }
}

#[test]
fn a_kernel_may_have_the_large_register_file() {
    if lacks(&[NewIgc, FrontEnd]) {
        return;
    }
    let case = with_build_options("spills.toml", "-cl-intel-256-GRF-per-thread");
    for target in ["dg2", "bmg"] {
        let results = Zediff::on(&device(target)).case("large.toml", &case).run();
        results.assert_verdict("large.toml", "pass", "");
    }
}

#[test]
fn each_gpu_has_its_own_limits() {
    if lacks(&[NewIgc, FrontEnd]) {
        return;
    }
    let case = |local_bytes: u32, group_size: u32| {
        format!(
            "kernel.opencl = 'kernel void k(global int *x, local int *y) {{ x[get_global_id(0)] = 1; }}'
             kernel.args = ['x', {{ local = 'u8', len = {local_bytes} }}]
             launch = {{ groups = 1, group_size = {group_size} }}
             buffers.x = {{ type = 'i32', len = 'items' }}"
        )
    };
    for (target, verdict) in [("dg2", "unsupported"), ("pvc", "pass")] {
        let results = Zediff::on(&device(target))
            .case("items.toml", &case(4, 1024))
            .case("more_items.toml", &case(4, 1025))
            .case("local.toml", &case(100_000, 1))
            .run();
        let result = results.assert_verdict("items.toml", "pass", "");
        assert_eq!(result["device_id"], format!("virtual:{target}"));
        results.assert_verdict("more_items.toml", "unsupported", "the device allows 1024");
        results.assert_verdict("local.toml", verdict, "");
    }
}

#[test]
fn a_finding_replays_on_its_own_gpu_with_nothing_installed() {
    if lacks(&[NewIgc, FrontEnd]) {
        return;
    }
    // Without its `[[known]]` entries, the case gets a report.
    let case = fs::read_to_string(shipped_case("igc/rotate_long_by_negation")).unwrap();
    let (case, _) = case.split_once("[[known]]").unwrap();
    let mut zediff = Zediff::on(&device("bmg")).case("rotate.toml", case);
    let results = zediff.run();
    let report = zediff.report_folder(results.assert_verdict("rotate.toml", "diverged", ""));
    assert_contains(
        &fs::read_to_string(report.join("machine-code.rec")).unwrap(),
        "target = \"bmg\"",
    );

    let results = Zediff::on("replay")
        .env("PATH", "")
        .arg(report.join("case.toml"))
        .run();
    let result = results.assert_verdict("case.toml", "diverged", "");
    assert_eq!(result["device_id"], "replay");
    assert_contains(result["device"].as_str().unwrap(), "an emulated Battlemage");
}

#[test]
fn a_wrong_product_of_matrices_shrinks_and_its_reproducer_shows_it() {
    if lacks(&[Igc, FrontEnd, CCompiler, Loader]) {
        return;
    }
    // This compiler takes the unsigned bytes of B for signed ones.
    let ocloc = r#"#!/bin/sh
        [ -f module.spv ] && sed -i 's/u8_matrix_mad_k32iDv8_j/i8_matrix_mad_k32iDv8_i/g' module.spv
        PATH=${PATH#*:} exec ocloc "$@""#;
    let with_faulty_compiler = || {
        let zediff = Zediff::new().with_wrapper("ocloc", ocloc);
        zediff.env("ZEDIFF_CACHE", "")
    };
    let options = ["--device", "virtual:dg2", "--json", "-"];

    let mut zediff = with_faulty_compiler()
        .args(options)
        .arg(cases().join("opencl_c_eight_columns.toml"));
    let results = zediff.run();
    let result = results.assert_verdict("opencl_c_eight_columns.toml", "diverged", "");
    assert_eq!(result["minimized"]["group_size"][0], 8);
    assert!(result["minimized"]["instructions"].as_u64().unwrap() < 20);

    let report = zediff.report_folder(result);
    let mut cc = Command::new("cc");
    cc.args(["repro.c", "-o", "repro", "-lze_loader"])
        .current_dir(&report);
    assert!(cc.status().unwrap().success());
    let run_reproducer = |zediff: Zediff| {
        let zediff = zediff.args(["run", "--no-shrink"]).args(options).arg("--");
        zediff.arg(report.join("repro")).run()
    };
    run_reproducer(with_faulty_compiler()).assert_verdict("k#1", "diverged", "");
    run_reproducer(Zediff::new()).assert_verdict("k#1", "pass", "");
}

#[test]
fn a_compiler_that_is_older_than_the_gpu_names_the_remedy() {
    if lacks(&[IntelDriver]) {
        return;
    }
    let results = Zediff::on("virtual:bmg")
        .case("case.toml", &store_seven("store"))
        .run();
    results.assert_verdict(
        "case.toml",
        "unsupported",
        "does not compile for Battlemage",
    );
    results.assert_verdict("case.toml", "unsupported", "`zediff unpack-igc DIR`");
}

#[test]
fn a_disassembler_that_dies_or_is_too_old_accuses_nobody() {
    if lacks(&[NewIgc, CCompiler]) {
        return;
    }
    for (create, disassemble, words) in [
        ("return 8;", "return 0;", "too old for Battlemage"),
        (
            "return 0;",
            "*text = \"\"; return size ? *(volatile int *)0 : 0;",
            "the disassembler failed",
        ),
    ] {
        let source = format!(
            "int iga_context_create() {{ {create} }}
             int iga_context_disassemble(void *a, void *b, void *c, unsigned size, void *d, void *e,
                                         const char **text) {{ {disassemble} }}"
        );
        let zediff = Zediff::on("virtual:bmg@igc").file("iga.c", source);
        let script = r#"cp --archive --link "$0" igc || cp --archive "$0/." igc
            library=$(find igc -name libiga64.so.2) && rm "$library" && cc -shared -fPIC iga.c -o "$library""#;
        let mut shell = Command::new("sh");
        shell
            .args(["-c", script])
            .arg(new_igc())
            .current_dir(zediff.folder());
        assert!(shell.status().unwrap().success());

        let results = zediff.case("case.toml", &store_seven("store")).run();
        results.assert_verdict("case.toml", "unsupported", words);
    }
}

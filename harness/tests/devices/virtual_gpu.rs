//! The installed IGC, and the emulator on the machine code that it makes.

use std::fs;

use walkdir::WalkDir;

use crate::support::Need::*;
use crate::support::{
    Zediff, assert_contains, conformance_cases, lacks, repository, shipped_case, store_seven,
};

#[test]
fn every_case_passes() {
    if lacks(&[Igc, FrontEnd]) {
        return;
    }
    Zediff::on("virtual")
        .arg(conformance_cases())
        .run()
        .assert_conformance_on("virtual: an emulated Tiger Lake");
}

#[test]
fn a_modules_variables_start_afresh_in_each_case() {
    if lacks(&[Igc, FrontEnd]) {
        return;
    }
    let case = fs::read_to_string(conformance_cases().join("program_data.toml")).unwrap();
    let results = Zediff::on("virtual")
        .case("first.toml", &case)
        .case("second.toml", &case)
        .run();
    results.assert_verdict("second.toml", "pass", "");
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
        .case("doubles.toml", &case("x[0] = (double)x[0] * 0.1;", "1"))
        .case("wide.toml", &case("x[get_global_id(0)] = 1;", "513"))
        .case("dimensions.toml", &case("x[0] = get_work_dim();", "[1, 1]"))
        .run();
    results.assert_verdict("doubles.toml", "unsupported", "the source needs f64");
    results.assert_verdict(
        "wide.toml",
        "unsupported",
        "513 work-items in a group, and the device allows 512",
    );
    results.assert_verdict("dimensions.toml", "unsupported", "reads WorkDim");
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
    let results = Zediff::on("virtual")
        .case("odd.toml", &case(3))
        .case("even.toml", &case(4))
        .run();
    results.assert_verdict(
        "odd.toml",
        "unsupported",
        "a surface that does not start on a dword",
    );
    results.assert_verdict("even.toml", "pass", "");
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
        grep -qs is_killed_once module.spv && mkdir killed && kill -TERM $$
        PATH=${PATH#*:} exec ocloc "$@""#;
    let results = Zediff::on("virtual")
        .with_wrapper("ocloc", ocloc)
        .kernels(&["dies", "refuses", "starves", "is_killed_once", "works"])
        .run();

    results.assert_verdict("dies.toml", "crashed", "Intel's compiler died (signal: 11");
    results.assert_verdict("refuses.toml", "build-failed", "error: no");
    results.assert_verdict("starves.toml", "unsupported", "ocloc could not work");
    results.assert_verdict("is_killed_once.toml", "pass", "");
    results.assert_verdict("works.toml", "pass", "");
}

#[test]
fn a_prefix_without_a_compiler_does_not_fall_back_on_the_systems() {
    if lacks(&[Igc]) {
        return;
    }
    let results = Zediff::on("virtual@.")
        .case("case.toml", &store_seven("store"))
        .run();
    results.assert_verdict("case.toml", "unsupported", "no libigc below");
}

#[test]
fn every_case_passes_without_the_optimiser() {
    if lacks(&[Igc, FrontEnd]) {
        return;
    }
    let mut zediff = Zediff::on("virtual");
    for file in fs::read_dir(conformance_cases()).unwrap() {
        let file = file.unwrap();
        // This one meets the bug in IGC that `cases/igc/required_sub_group_size.toml` records.
        if file.file_name() == "sub_groups_32.toml" {
            continue;
        }
        let case = fs::read_to_string(file.path()).unwrap();
        if case.contains("build_options") {
            continue;
        }
        assert_contains(&case, "[kernel]\n");
        let unoptimized = case.replace(
            "[kernel]\n",
            "[kernel]\nbuild_options = '-cl-opt-disable'\n",
        );
        zediff = zediff.case(file.file_name().to_str().unwrap(), &unoptimized);
    }
    let results = zediff.run();
    assert_eq!(results.status, 0, "{results:#?}");
}

#[test]
fn cores_share_a_large_launch() {
    if lacks(&[Igc, FrontEnd]) {
        return;
    }
    let results = Zediff::new()
        .args(["--device", "virtual", "--jobs", "3", "--json", "-"])
        .arg(conformance_cases().join("spills.toml"))
        .run();
    results.assert_verdict("spills.toml", "pass", "");
}

#[test]
fn machine_code_is_cached_and_a_damaged_entry_is_not_used() {
    if lacks(&[Igc]) {
        return;
    }
    // The wrapper adds one byte to a file for each compilation of the case.
    let ocloc = "#!/bin/sh\n\
                 grep -qs counted module.spv && echo >> \"$CALLS\"\n\
                 PATH=${PATH#*:} exec ocloc \"$@\"";
    let zediff = Zediff::on("virtual")
        .with_wrapper("ocloc", ocloc)
        .case("case.toml", &store_seven("counted"));
    let folder = zediff.folder().to_owned();
    let mut zediff = zediff.env("CALLS", folder.join("calls"));
    let mut run_and_count_compilations = || {
        zediff.run().assert_verdict("case.toml", "pass", "");
        fs::read(folder.join("calls")).unwrap().len()
    };

    assert_eq!(run_and_count_compilations(), 1);
    assert_eq!(run_and_count_compilations(), 1);

    for entry in WalkDir::new(folder.join("cache")).into_iter().flatten() {
        if entry.path().is_file() {
            let mut bytes = fs::read(entry.path()).unwrap();
            *bytes.last_mut().unwrap() ^= 1;
            fs::write(entry.path(), bytes).unwrap();
        }
    }
    assert_eq!(run_and_count_compilations(), 2);

    let with_other_options = store_seven("counted") + "build_options = '-cl-opt-disable'";
    fs::write(folder.join("case.toml"), with_other_options).unwrap();
    assert_eq!(run_and_count_compilations(), 3);
}

#[test]
fn a_finding_replays_from_its_report_with_nothing_installed() {
    if lacks(&[Igc, FrontEnd]) {
        return;
    }
    let mut first_run = Zediff::on("virtual").arg(shipped_case("igc/negate_char_widened"));
    let message = "a rule of the hardware that is only inferred";
    first_run.run().assert_verdict(".toml", "diverged", message);

    let reported_case = first_run.path("reports/negate_char_widened/case.toml");
    let results = Zediff::on("replay")
        .env("PATH", "")
        .arg(reported_case)
        .run();
    results.assert_verdict("case.toml", "diverged", "`narrow`");
}

#[test]
fn the_report_names_the_inferred_rule_that_the_shrunk_case_rests_on() {
    if lacks(&[Igc, FrontEnd]) {
        return;
    }
    let mut zediff = Zediff::new()
        .args(["--device", "virtual", "--shrink-time", "1", "--json", "-"])
        .arg(shipped_case("igc/negate_char_widened"));
    zediff.run().assert_verdict(".toml", "diverged", "");

    let report = fs::read_to_string(zediff.path("reports/negate_char_widened/report.txt")).unwrap();
    let (_, shrunk_case) = report.split_once("  shrunk ").unwrap();
    assert_contains(shrunk_case, "a rule of the hardware that is only inferred");
}

#[test]
fn a_newer_compilers_bug_replays_from_its_recording() {
    let case = repository("harness/tests/devices/rotate_negated_2.40.toml");
    let results = Zediff::on("replay").arg(case).run();
    let result = results.assert_verdict(".toml", "diverged", "");
    assert_contains(result["recording"].as_str().unwrap(), "IGC 2.40");
}

#[test]
fn a_compiler_alone_finds_what_needs_no_run_and_passes_nothing() {
    if lacks(&[Igc, FrontEnd]) {
        return;
    }
    let doubles =
        "kernel = { opencl = 'kernel void k(global double *x) { *x *= 0.1; }', args = ['x'] }
        launch = { groups = 1, group_size = 1 }
        buffers.x = { type = 'f64', len = 1 }";
    let shipped = [
        "igc/crash_vector_select",
        "igc/rotate_negated",
        "struct_parameter",
    ];

    let results = Zediff::on("compile:dg2")
        .args(shipped.map(shipped_case))
        .case("doubles.toml", doubles)
        .run();
    results.assert_verdict("crash_vector_select.toml", "crashed", "died");
    results.assert_verdict("rotate_negated.toml", "built", "");
    results.assert_verdict("struct_parameter.toml", "kernel-missing", "");
    results.assert_verdict("doubles.toml", "unsupported", "needs f64");

    let results = Zediff::on("compile:skl")
        .case("doubles.toml", doubles)
        .run();
    results.assert_verdict("doubles.toml", "built", "");

    let results = Zediff::on("compile:z80")
        .case("doubles.toml", doubles)
        .run();
    results.assert_verdict("doubles.toml", "unsupported", "does not compile for `z80`");
}

#[test]
fn several_devices_give_a_table_of_cases_by_compiler() {
    if lacks(&[Igc]) {
        return;
    }
    let output = Zediff::new()
        .args(["--device", "virtual"])
        .args(["--device", "replay"])
        .args(["--device", "compile:dg2"])
        .args(["--no-shrink", "cases"])
        .file("cases/seven.toml", store_seven("k"))
        .stdout();
    insta::assert_snapshot!(output[output.find("3 results").unwrap()..]);
}

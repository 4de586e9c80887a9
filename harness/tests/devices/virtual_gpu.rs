//! The installed IGC, and the emulator on what it makes.

use std::os::unix::fs::PermissionsExt;
use std::{env, fs};

use crate::support::Need::*;
use crate::support::{Zediff, lacks, own_cases, repository, store_seven};

#[test]
fn every_case_passes() {
    if !lacks(&[Igc, FrontEnd]) {
        Zediff::on("virtual")
            .args([own_cases()])
            .run()
            .expect_passes_on("virtual: an emulated Tiger Lake");
    }
}

#[test]
fn a_modules_variables_start_afresh_in_each_case() {
    if lacks(&[Igc, FrontEnd]) {
        return;
    }
    let case = fs::read_to_string(own_cases().join("program_data.toml")).unwrap();
    let results = Zediff::on("virtual")
        .case("first.toml", &case)
        .case("second.toml", &case)
        .run();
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
    results.expect(
        "wide.toml",
        "unsupported",
        "513 work-items in a group, and the device allows 512",
    );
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
    let results = Zediff::on("virtual")
        .case("odd.toml", &case(3))
        .case("even.toml", &case(4))
        .run();
    results.expect(
        "odd.toml",
        "unsupported",
        "a surface that does not start on a dword",
    );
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
        grep -qs is_killed_once module.spv && mkdir killed && kill -TERM $$
        PATH=${PATH#*:} exec ocloc "$@""#;
    let zediff = Zediff::on("virtual").file("ocloc", ocloc);
    let folder = zediff.folder.path().to_owned();
    fs::set_permissions(folder.join("ocloc"), fs::Permissions::from_mode(0o755)).unwrap();
    let zediff = zediff.env(
        "PATH",
        format!("{}:{}", folder.display(), env::var("PATH").unwrap()),
    );
    let names = ["dies", "refuses", "starves", "is_killed_once", "works"];
    let results = names
        .iter()
        .fold(zediff, |zediff, name| {
            zediff.case(&format!("{name}.toml"), &store_seven(name))
        })
        .run();
    results.expect("dies.toml", "crashed", "Intel's compiler died (signal: 11");
    results.expect("refuses.toml", "build-failed", "error: no");
    results.expect("starves.toml", "unsupported", "ocloc could not work");
    results.expect("is_killed_once.toml", "pass", "");
    results.expect("works.toml", "pass", "");
}

#[test]
fn a_prefix_without_a_compiler_does_not_fall_back_on_the_systems() {
    if !lacks(&[Igc]) {
        let results = Zediff::on("virtual@.")
            .case("case.toml", &store_seven("store"))
            .run();
        results.expect("case.toml", "unsupported", "no libigc below");
    }
}

#[test]
fn every_case_passes_without_the_optimiser() {
    if lacks(&[Igc, FrontEnd]) {
        return;
    }
    // That one meets a fault of IGC, which `cases/igc/required_sub_group_size.toml` holds.
    let paths = fs::read_dir(own_cases())
        .unwrap()
        .map(|file| file.unwrap().path());
    let texts = paths
        .filter(|path| !path.ends_with("sub_groups_32.toml"))
        .map(|path| fs::read_to_string(path).unwrap());
    let changed = texts
        .filter(|text| !text.contains("build_options"))
        .map(|text| {
            assert!(text.contains("[kernel]\n"));
            text.replace(
                "[kernel]\n",
                "[kernel]\nbuild_options = '-cl-opt-disable'\n",
            )
        });
    let mut zediff = changed
        .enumerate()
        .fold(Zediff::on("virtual"), |zediff, (n, text)| {
            zediff.case(&format!("{n}.toml"), &text)
        });
    let results = zediff.run();
    assert_eq!(results.status, 0, "{results:#?}");
}

#[test]
fn cores_share_a_large_launch() {
    if !lacks(&[Igc, FrontEnd]) {
        let zediff = Zediff::new().args(["--device", "virtual", "--jobs", "3", "--json", "-"]);
        zediff
            .args([own_cases().join("spills.toml")])
            .run()
            .expect("spills.toml", "pass", "");
    }
}

#[test]
fn machine_code_is_cached_and_a_damaged_entry_is_not_used() {
    if lacks(&[Igc]) {
        return;
    }
    let ocloc = "#!/bin/sh\ngrep -qs counted module.spv && echo >> \"$CALLS\"\nPATH=${PATH#*:} exec ocloc \"$@\"";
    let zediff = Zediff::on("virtual")
        .file("ocloc", ocloc)
        .case("case.toml", &store_seven("counted"));
    let folder = zediff.folder.path().to_owned();
    fs::set_permissions(folder.join("ocloc"), fs::Permissions::from_mode(0o755)).unwrap();
    let path = format!("{}:{}", folder.display(), env::var("PATH").unwrap());
    let mut zediff = zediff.env("PATH", path).env("CALLS", folder.join("calls"));
    let mut compilations = || {
        zediff.run().expect("case.toml", "pass", "");
        fs::read(folder.join("calls")).unwrap().len()
    };
    assert_eq!([compilations(), compilations()], [1, 1]);
    for entry in walkdir::WalkDir::new(folder.join("cache"))
        .into_iter()
        .flatten()
        .filter(|entry| entry.path().is_file())
    {
        let mut bytes = fs::read(entry.path()).unwrap();
        *bytes.last_mut().unwrap() ^= 1;
        fs::write(entry.path(), bytes).unwrap();
    }
    assert_eq!(compilations(), 2);
    fs::write(
        folder.join("case.toml"),
        store_seven("counted") + "build_options = '-cl-opt-disable'",
    )
    .unwrap();
    assert_eq!(compilations(), 3);
}

#[test]
fn a_finding_replays_from_its_report_with_nothing_installed() {
    if lacks(&[Igc, FrontEnd]) {
        return;
    }
    let mut found = Zediff::on("virtual").args([repository("cases/igc/negate_char_widened.toml")]);
    found.run().expect(
        ".toml",
        "diverged",
        "a rule of the hardware that is only inferred",
    );
    let case = found
        .folder
        .path()
        .join("reports/negate_char_widened/case.toml");
    Zediff::on("replay")
        .env("PATH", "")
        .args([case])
        .run()
        .expect("case.toml", "diverged", "`narrow`");
}

#[test]
fn a_newer_compilers_fault_replays_from_its_recording() {
    let results = Zediff::on("replay")
        .args([repository("harness/tests/devices/rotate_negated_2.40.toml")])
        .run();
    assert!(
        results.expect(".toml", "diverged", "")["recording"]
            .as_str()
            .unwrap()
            .contains("IGC 2.40")
    );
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
    let zediff = Zediff::on("compile:dg2")
        .args(shipped.map(|name| repository(&format!("cases/{name}.toml"))));
    let results = zediff.case("doubles.toml", doubles).run();
    results.expect("crash_vector_select.toml", "crashed", "died");
    results.expect("rotate_negated.toml", "built", "");
    results.expect("struct_parameter.toml", "kernel-missing", "");
    results.expect("doubles.toml", "unsupported", "needs f64");
    Zediff::on("compile:skl")
        .case("doubles.toml", doubles)
        .run()
        .expect("doubles.toml", "built", "");
    Zediff::on("compile:z80")
        .case("doubles.toml", doubles)
        .run()
        .expect("doubles.toml", "unsupported", "does not compile for `z80`");
}

#[test]
fn several_devices_give_a_table_of_cases_by_compiler() {
    if !lacks(&[Igc]) {
        let devices = ["virtual", "replay", "compile:dg2"]
            .into_iter()
            .flat_map(|device| ["--device", device]);
        let mut zediff = Zediff::new().args(devices).args(["--no-shrink", "cases"]);
        fs::create_dir(zediff.folder.path().join("cases")).unwrap();
        zediff = zediff.file("cases/seven.toml", store_seven("k"));
        let output = zediff.stdout();
        insta::assert_snapshot!(output[output.find("3 results").unwrap()..]);
    }
}

//! Programs that use OpenCL.

use super::ProgramFolder;
use crate::support::Need::*;
use crate::support::Runtime::{self, *};
use crate::support::{assert_contains, lacks};

pub const BANDS: &str = "pass pass pass pass undefined pass pass pass";

pub fn building(name: &str, runtime: Runtime) -> Option<ProgramFolder> {
    if lacks(&[OpenCl(runtime), OpenClHeaders, FrontEnd, Assembler]) {
        return None;
    }
    let folder = ProgramFolder::building(name, "-lOpenCL -pthread");
    Some(folder.env("OCL_ICD_VENDORS", runtime.icd_vendors()))
}

pub fn forms(runtime: Runtime) -> Option<ProgramFolder> {
    building("opencl_forms", runtime)
}

#[test]
fn an_overrun_of_a_sub_buffer_is_found_on_every_runtime_and_stands_alone() {
    for runtime in [IntelCpu, NewPocl, DebianPocl] {
        let Some(folder) = building("bands", runtime) else {
            continue;
        };
        let run = folder.run_both_ways("--save saved", "./bands");
        assert_eq!(run.stdout, "sum 335052 clipped 580 ok\n");
        let fault = run.assert(BANDS, 2).assert_verdict(
            "brighten#5",
            "undefined",
            "work-item 256 (group 256, local id 0) reads 4 bytes at byte offset 1024 of the buffer \
             `arg1_sub_buffer`, which has 1024 bytes",
        );
        assert_contains(fault["message"].as_str().unwrap(), "source.cl:5");
        assert_eq!(run.each("/launch/number"), "1 2 3 4 5 6 7 8");
        assert_eq!(
            run.program.to_string(),
            r#"{"checked":8,"launches":8,"saved":8,"status":0}"#
        );

        let report = fault["report"].as_str().unwrap();
        folder
            .zediff(&format!("check {report}/case.toml"))
            .assert("undefined", 2);
        for command in [
            "check saved",
            "saved --device opencl",
            "saved --device recorded",
        ] {
            folder.zediff(command).assert(BANDS, 2);
        }
    }
}

#[test]
fn every_form_of_program_memory_and_launch_passes() {
    let on_any = [
        ("shapes", 3),
        ("host_memory", 2),
        ("svm", 4),
        ("il", 1),
        ("own_binary", 1),
        ("user_event", 2),
        ("threads", 100),
        ("forks", 2),
        ("mistakes", 1),
    ];
    for (runtime, further) in [(IntelCpu, &[("usm", 1)][..]), (NewPocl, &[])] {
        let Some(folder) = forms(runtime) else {
            continue;
        };
        for (form, launches) in on_any.iter().chain(further) {
            let passes = vec!["pass"; *launches].join(" ");
            let options = format!("--save {form}");
            let run = folder.run_both_ways(&options, &format!("./opencl_forms {form}"));
            run.assert(&passes, 0);
            assert_eq!(run.program["launches"], *launches, "{form}");
            folder
                .zediff(&format!("{form} --device recorded"))
                .assert(&passes, 0);
        }
    }
}

#[test]
fn linked_sources_keep_their_own_macros_and_the_headers_that_they_were_built_with() {
    let Some(folder) = forms(IntelCpu) else {
        return;
    };
    folder.write("include/on_disk.h", "#define DISK 9\n");
    folder
        .zediff("run --save saved -- ./opencl_forms linked")
        .assert("pass", 0);
    folder.zediff("saved --device recorded").assert("pass", 0);
}

#[test]
fn the_launches_of_child_processes_are_counted_together() {
    let Some(folder) = forms(NewPocl) else {
        return;
    };
    let run = folder.zediff("run -- sh -c './opencl_forms forks & ./opencl_forms forks; wait'");
    run.assert("pass pass pass pass", 0);
    assert_eq!(run.each("/launch/number"), "1 2 3 4");
}

#[test]
fn what_a_case_cannot_hold_is_unsupported_and_the_program_goes_on() {
    let Some(folder) = forms(IntelCpu) else {
        return;
    };
    let run = folder.run_both_ways("", "./opencl_forms beyond_a_case");
    let results = run.assert("unsupported unsupported pass unsupported unsupported", 3);
    results.assert_verdict("add_from#1", "unsupported", "overlaps another");
    results.assert_verdict("through_integer#1", "unsupported", "zediff has no copy");
    results.assert_verdict("count#2", "unsupported", "program-scope variable");
    results.assert_verdict("k#1", "unsupported", "groups are of unequal size");
    assert_eq!(run.program["checked"], 1);

    folder.shell("./opencl_forms own_binary");
    let run = folder.run_both_ways("", "./opencl_forms foreign_binary");
    run.assert("unsupported", 3)
        .assert_verdict("add#1", "unsupported", "native binary");
}

#[test]
fn a_program_that_dies_loses_no_result() {
    let Some(folder) = forms(NewPocl) else {
        return;
    };
    let run = folder.zediff("run -- ./opencl_forms segfault");
    run.assert("pass undefined", 2).assert_verdict(
        "add#1",
        "undefined",
        "the program's process ended during this launch",
    );
    assert_eq!(run.program["status"], 139);

    let run = folder.zediff("run -- ./opencl_forms is_killed");
    run.assert("pass", 2);
    assert_eq!(run.program["status"], 137);
}

#[test]
fn the_program_ends_with_zediff_or_goes_on_without_it() {
    let Some(folder) = forms(NewPocl) else {
        return;
    };
    let run = folder.zediff("run -- ./opencl_forms sleeps");
    assert_eq!(run.program["status"], 143, "{}", run.stderr);
    assert_contains(&run.stderr, "the run did not finish");

    // The output ends only when the program has ended too.
    let folder = folder.env("TMPDIR", ".");
    assert_eq!(
        folder.zediff("run -- ./opencl_forms kills_zediff").stdout,
        "done\n"
    );
}

#[test]
fn an_opencl_program_gets_its_results_from_the_virtual_gpu_alone() {
    let Some(folder) = building("bands", NewPocl).filter(|_| !lacks(&[Igc])) else {
        return;
    };
    let run = folder.run_both_ways("--device virtual", "./bands");
    run.assert(BANDS, 2);
    assert_eq!(run.each("/device_id"), ["virtual"; 8].join(" "));

    let run = folder
        .zediff("run --launch 1 --device compile:dg2 --device opencl --device virtual -- ./bands");
    run.assert("pass built pass", 0);
    assert_eq!(run.each("/device_id"), "opencl:0 compile:dg2 virtual");
}

#[test]
fn an_opencl_program_is_shown_the_limits_of_the_virtual_gpu() {
    for runtime in [IntelCpu, NewPocl] {
        let Some(folder) = forms(runtime).filter(|_| !lacks(&[Igc])) else {
            continue;
        };
        let run = folder.zediff("run --device virtual -- ./opencl_forms largest");
        run.assert("pass pass", 0);
        assert_eq!(
            run.stdout,
            "groups of 512 and 512, local memory fits: 1, doubles: 0 0\ndone\n"
        );
        let run = folder.run_both_ways("", "./opencl_forms largest");
        assert_contains(&run.stdout, "doubles: 1 1");
    }
}

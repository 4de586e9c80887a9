//! The driver that a program gets under `--device virtual`, below the loaders' validation layers.
//! `whole_driver.c` checks what its calls return, and fails if that is wrong.

use std::path::Path;

use super::level_zero::{building, with_each_loader};
use super::{ProgramFolder, Run};
use crate::support::Need::*;
use crate::support::{assert_contains, lacks, new_igc, new_loader};

impl ProgramFolder {
    #[track_caller]
    fn on_virtual(&self, options: &str, part: &str) -> Run {
        let run = self.zediff(&format!(
            "run --device virtual {options} -- ./whole_driver {part}"
        ));
        assert_eq!(run.program["status"], 0, "{part}: {}", run.stderr);
        run
    }
}

#[test]
fn a_program_that_keeps_the_specification_passes_with_no_warning() {
    for folder in with_each_loader("whole_driver") {
        folder.compile_caller_and_callee();
        folder.shell(
            "ocloc compile -file constant.spv -spirv_input -device tgllp --format zebin \
             -output zebin -output_no_suffix && mv zebin* ahead_of_time.bin",
        );
        for (part, launches) in [
            ("properties", 1),
            ("transfers", 1),
            ("order", 1),
            ("counters", 2),
            ("indirect", 2),
            ("native", 2),
            ("unlinked", 1),
            ("threads", 40),
        ] {
            let run = folder.on_virtual("", part);
            run.assert(&vec!["pass"; launches].join(" "), 0);
            assert_eq!(run.program["launches"], launches);
            assert!(run.program["warnings"].is_null(), "{}", run.stderr);
        }
    }
}

#[test]
fn modules_are_linked_in_both_ways() {
    let Some(folder) = building("level_zero_forms") else {
        return;
    };
    folder.compile_caller_and_callee();
    folder
        .zediff("run --device virtual -- ./level_zero_forms linked")
        .assert("pass undefined", 2);
}

#[test]
fn each_module_has_variables_of_its_own_that_the_host_can_reach() {
    let Some(folder) = building("whole_driver") else {
        return;
    };
    folder.compile_as("variables", "CL2.0");
    let run = folder.on_virtual("", "variables");
    run.assert("pass pass unsupported", 3);
}

#[test]
fn what_intels_driver_lets_pass_runs_with_one_warning_of_each_kind() {
    let Some(folder) = building("whole_driver") else {
        return;
    };
    let run = folder.on_virtual("", "tolerated");
    run.assert("pass pass pass pass", 0);
    assert_eq!(run.program["warnings"].as_array().unwrap().len(), 5);
    for warning in [
        "before every argument is set (first in argument 2 of add)",
        "is not that of its parameter (first in argument 2 of add)",
        "past the end of an allocation (first in zeCommandListAppendMemoryFill)",
        "not a power of two",
        "memory that is not resident (first in through_table)",
    ] {
        assert_contains(&run.stderr, warning);
    }
}

#[test]
fn a_kernel_that_leaves_its_buffer_reaches_no_other_memory() {
    let Some(folder) = building("whole_driver") else {
        return;
    };
    let run = folder.on_virtual("", "stray");
    run.assert("undefined unsupported", 2);
    folder.on_virtual("", "long_overrun").assert("undefined", 2);
}

#[test]
fn a_disguised_address_leads_to_its_memory_but_is_not_said_to_be_checked() {
    let Some(folder) = building("whole_driver") else {
        return;
    };
    folder.on_virtual("", "disguised").assert("unsupported", 3);
}

#[test]
fn a_launch_that_did_not_run_is_never_green() {
    let Some(folder) = building("whole_driver") else {
        return;
    };
    let run = folder.on_virtual("", "never_runs");
    run.assert("pass unsupported unsupported", 3)
        .assert_verdict("reverse#1", "unsupported", "work-group memory");
    assert_contains(
        &run.stderr,
        "3 launches, 1 checked, 0 skipped, 2 not modelled",
    );

    // A launch that the emulator cannot run counts even if it is not selected.
    let run = folder.on_virtual("--launch 1", "never_runs");
    run.assert("pass unsupported", 3);
    assert_contains(
        &run.stderr,
        "3 launches, 1 checked, 1 skipped, 1 not modelled",
    );
}

#[test]
fn a_program_that_launches_nothing_fails_and_is_told_what_may_be_missing() {
    let Some(folder) = building("level_zero_forms") else {
        return;
    };
    let run = folder.zediff("run --device virtual -- true");
    run.assert("", 3);
    assert_contains(&run.stderr, "never listed the devices of Level Zero");

    let with_loader = |loader: &Path| {
        let run = folder.zediff(&format!(
            "run --device virtual -- env LD_LIBRARY_PATH={loader:?} ./level_zero_forms"
        ));
        run.assert("", 3);
        assert_contains(&run.stderr, "launched no kernel");
        run.stderr.contains("too old for SYCL")
    };
    assert!(with_loader(Path::new("/usr/lib")));
    assert!(!with_loader(&new_loader().unwrap()));
}

#[test]
fn an_endless_kernel_is_stopped_by_the_timeout_and_by_a_signal() {
    let Some(folder) = building("level_zero_forms") else {
        return;
    };
    let source = "kernel void spin(global volatile int *p) { while (p[0] == 0) ; }";
    folder.write("spin.cl", source);
    folder.compile_as("spin", "CL1.2");
    folder.shell("mv spin.spv spin");
    let run = folder.zediff("run --device virtual --timeout 6 -- ./level_zero_forms spin");
    run.assert("unsupported", 2).assert_verdict(
        "spin#1",
        "unsupported",
        "the emulator had not finished",
    );

    // If the launch went on, the second signal would kill zediff.
    let output = folder.output(
        "timeout --preserve-status --kill-after 100 3 \
         \"$ZEDIFF\" run --device virtual --timeout 1000 -- ./level_zero_forms spin",
    );
    assert_contains(
        &String::from_utf8_lossy(&output.stderr),
        "the run did not finish",
    );
}

#[test]
fn no_function_of_the_api_crashes_and_an_absent_one_says_so() {
    for folder in with_each_loader("whole_driver") {
        for is_validated in [0, 1] {
            // The functions that are left out take no handle first, or would destroy it.
            folder.shell(
                "nm -D --defined-only $(ldd whole_driver | grep -o '/[^ ]*libze_loader[^ ]*') \
                 | grep -Eo ' ze[st]?[A-Z].*' | grep -Ev 'Destroy|ProcAddrTable|DriverGet$|Init|Link' \
                 > names",
            );
            let run = folder.zediff(&format!(
                "run --device virtual -- env ZE_ENABLE_VALIDATION_LAYER={is_validated} \
                 ./whole_driver every_function < names"
            ));
            run.assert("pass", 0);
            assert!(run.stdout.lines().count() > 200, "{}", run.stdout);
        }
    }
}

#[test]
fn a_discrete_gpu_has_its_own_identity_and_keeps_its_memory_from_the_host() {
    let Some(folder) = building("whole_driver").filter(|_| !lacks(&[NewIgc])) else {
        return;
    };
    let folder = folder.env("LD_LIBRARY_PATH", new_loader().unwrap());
    let on_battlemage = |part: &str| {
        let device = format!("virtual:bmg@{}", new_igc().display());
        folder.zediff(&format!("run --device {device:?} -- ./whole_driver {part}"))
    };
    let run = on_battlemage("properties");
    run.assert("pass", 0);
    assert_eq!(run.stdout, "0xe20b 0x5004000\n");
    for part in ["transfers", "order"] {
        on_battlemage(part).assert("pass", 0);
    }

    const KILLED_BY_SIGSEGV: i32 = 139;
    let run = on_battlemage("reads_device_memory");
    assert_eq!(run.program["status"], KILLED_BY_SIGSEGV);
    folder.on_virtual("", "reads_device_memory");
}

#[test]
fn a_failed_assert_ends_the_program_and_has_a_result_even_if_it_is_not_selected() {
    let Some(folder) = building("level_zero_forms").filter(|_| !lacks(&[NewIgc])) else {
        return;
    };
    folder.compile_as("asserts", "CL2.0");
    folder.shell("mv asserts.spv asserts");
    let device = format!("virtual:bmg@{}", new_igc().display());
    let run = folder.zediff(&format!(
        "run --device {device:?} --skip asserts -- ./level_zero_forms asserts"
    ));
    run.assert("undefined", 2);
    const KILLED_BY_SIGABRT: i32 = 134;
    assert_eq!(run.program["status"], KILLED_BY_SIGABRT);
    assert_contains(&run.stderr, "[31,0,0] Assertion `data[i] < 31` failed");
}

#[test]
fn a_crash_of_the_compiler_is_a_failed_build_with_a_log_and_a_reduced_report() {
    let Some(folder) = building("whole_driver") else {
        return;
    };
    folder.shell("spirv-as --target-env spv1.0 built_in_cast.spvasm -o crashes.spv");
    let run = folder.on_virtual("", "failed_build");
    assert_contains(&run.stdout, "IGC: Internal Compiler Error");
    let result =
        run.assert("pass crashed", 1)
            .assert_verdict("build#1", "crashed", "compiler died");
    assert!(result["minimized"]["instructions"].as_u64().unwrap() < 9);
}

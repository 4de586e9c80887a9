//! Shrinking the kernels of real bugs in Intel's compiler.

use std::io::{self, BufRead, BufReader};
use std::process::Stdio;
use std::thread;
use std::time::Duration;

use serde_json::{Value, json};
use walkdir::WalkDir;

use crate::support::processes::send_signal;
use crate::support::{
    FRONT_ENDS, IGC, Scratch, assert_contains, assert_result, lacks, report_folder,
};

/// Shrinks a shipped case, and returns its result. Asserts that the shrunk kernel is valid, that it
/// passes on the reference, and that it still fails in the same way on the device.
fn shrink_and_verify(scratch: &Scratch, name: &str) -> Value {
    // The time is enough for the slowest machine.
    let case = format!("cases/{name}.toml");
    let result = scratch.result(&[&case, "--device=virtual", "--shrink-time=900"]);
    let report = report_folder(&result);
    scratch.run_tool("spirv-val", &[&format!("{report}/kernel.spv")]);

    let shrunk = scratch.path(report).join("case.toml");
    let shrunk = shrunk.to_str().unwrap();
    let on_reference = Scratch::without_tools().result(&["check", shrunk]);
    assert_result(&on_reference, "pass", &[]);

    let on_device = scratch.result(&[shrunk, "--device=virtual", "--no-shrink"]);
    assert_eq!(on_device["verdict"], result["verdict"]);
    assert_eq!(on_device["signature"], result["signature"]);
    result
}

fn lacks_tools() -> bool {
    lacks(&FRONT_ENDS) || lacks(&IGC) || lacks(&["spirv-val"])
}

#[test]
fn a_bug_has_the_same_signature_in_a_large_kernel_as_in_a_small_one() {
    if lacks_tools() {
        return;
    }
    let scratch = Scratch::new();
    let small = shrink_and_verify(&scratch, "igc/rotate_negated");
    let large = shrink_and_verify(&scratch, "igc/rotate_negated_buried");
    assert_eq!(small["signature"], "diverged:negate+rotate");
    assert_eq!(large["signature"], "diverged:negate+rotate");

    let minimized = &large["minimized"];
    assert!(minimized["instructions"].as_u64().unwrap() <= 15);
    assert_eq!(minimized["groups"], json!([1, 1, 1]));
    assert_eq!(minimized["group_size"], json!([1, 1, 1]));
    assert_eq!(large["unoptimized"], "diverged");
}

#[test]
fn every_kind_of_finding_reduces() {
    if lacks_tools() {
        return;
    }
    let scratch = Scratch::new();
    for (name, verdict, max_instructions, unoptimized_verdict) in [
        ("igc/crash_vector_select", "crashed", 10, "crashed"),
        ("struct_parameter", "kernel-missing", 10, "kernel-missing"),
        ("igc/vector_funnel_shift", "diverged", 15, "pass"),
        ("igc/struct_return_alignment", "diverged", 25, "pass"),
    ] {
        let result = shrink_and_verify(&scratch, name);
        assert_eq!(result["verdict"], verdict, "{name}");
        assert_eq!(result["unoptimized"], unoptimized_verdict, "{name}");
        let instructions = result["minimized"]["instructions"].as_u64().unwrap();
        assert!(instructions <= max_instructions, "{result:#}");
    }
}

#[test]
fn a_bug_that_is_buried_in_loops_and_calls_comes_back_in_its_small_form() {
    if lacks_tools() {
        return;
    }
    let scratch = Scratch::new();
    let without = Vec::from_iter(include_str!("../faulty_operations.txt").lines()).join(",");
    for name in ["rotate_negated", "mul24_sign", "crash_add_carry"] {
        let case = format!("cases/igc/{name}.toml");
        let buried = scratch.run(&["bury", &case, "--without", &without]).stdout;
        assert!(buried.matches(" = Op").count() > 500, "{buried}");
        scratch.write("buried.toml", buried);

        let shrink = |case| scratch.result(&[case, "--device=virtual", "--shrink-time=900"]);
        let (small, large) = (shrink(&case), shrink("buried.toml"));
        assert_eq!(large["cause"], small["cause"], "{name}");
        let size = |result: &Value| result["minimized"]["instructions"].as_u64().unwrap();
        assert!(size(&large) <= size(&small) + 3, "{large:#}");
    }
}

fn count_cached_files(scratch: &Scratch) -> usize {
    let entries = WalkDir::new(scratch.path("cache")).into_iter().flatten();
    entries.filter(|entry| entry.path().is_file()).count()
}

#[test]
fn ctrl_c_leaves_the_best_so_far_and_says_what_did_not_run() {
    if lacks_tools() {
        return;
    }
    let scratch = Scratch::new();
    let mut command = scratch.command(&[
        "cases/early_exit.toml",
        "cases/igc/rotate_negated_buried.toml",
        "cases/address_as_i64.toml",
    ]);
    command.args(["--device=virtual", "--jobs=1", "--json=summary.json"]);
    let mut zediff = command.stdout(Stdio::piped()).spawn().unwrap();
    let mut output = BufReader::new(zediff.stdout.take().unwrap());

    // Wait for the first case's result, and then until the cache shows that the canary, the first
    // two cases and a shrunk candidate have been compiled.
    output.read_line(&mut String::new()).unwrap();
    while count_cached_files(&scratch) < 6 {
        thread::sleep(Duration::from_millis(5));
    }
    send_signal(zediff.id() as i32, libc::SIGINT);
    io::copy(&mut output, &mut io::sink()).unwrap();
    assert_eq!(zediff.wait().unwrap().code(), Some(3));

    let results = scratch.read_results("summary.json");
    assert_result(&results[2], "not-run", &["interrupted"]);
    let report_text = scratch.read("reports/rotate_negated_buried/report.txt");
    assert_contains(&report_text, "Ctrl-C");

    let best_so_far = "reports/rotate_negated_buried/case.toml";
    let result = scratch.result(&[best_so_far, "--device=virtual", "--no-shrink"]);
    assert_result(&result, "diverged", &[]);
}

//! A lack of memory or disk makes one case `unsupported`, and is never blamed on a compiler or on a
//! kernel.

use walkdir::WalkDir;

use crate::support::{FRONT_ENDS, IDLE, IGC, Scratch, assert_result, lacks};

/// A case that goes through every tool. A wrapper of a tool knows it by the name of its kernel.
const OPENCL_CASE: &str =
    "launch = { groups = 1, group_size = 1 }\nkernel.opencl = 'kernel void starves() {}'";

#[test]
fn a_case_that_exhausts_memory_does_not_end_the_suite() {
    let scratch = Scratch::without_tools();
    scratch.write("suite/a.toml", IDLE);
    // Reading so many instructions takes far more memory than the limit below.
    let long_body = "OpNop\n".repeat(8_000_000) + "OpReturn\n";
    scratch.write("suite/b.toml", IDLE.replace("OpReturn\n", &long_body));
    let large_buffer = "[buffers.b]\ntype = 'u32'\nlen = 67108864";
    scratch.write("suite/c.toml", format!("{IDLE}{large_buffer}"));
    scratch.write("suite/d.toml", IDLE);

    scratch
        .shell("ulimit -v 500000; zediff check suite --jobs=2 --json=summary.json")
        .assert_exit(3, &["4 results"]);
    let results = scratch.read_results("summary.json");
    assert_result(&results[0], "pass", &[]);
    assert_result(
        &results[1],
        "unsupported",
        &["not enough memory", "ulimit -v"],
    );
    assert_result(&results[2], "unsupported", &["MiB of memory"]);
    assert_result(&results[3], "pass", &[]);
    assert!(!scratch.read("summary.json").contains("internal_error"));
}

#[test]
fn a_tool_that_runs_out_of_memory_is_not_a_finding() {
    if lacks(&FRONT_ENDS) || lacks(&IGC) {
        return;
    }
    // Each is a limit on memory, and a way for a tool to fail under it.
    let failures = [
        ("unlimited", "echo 'IGC: Out Of Memory' >&2; exit 245"),
        (
            "unlimited",
            "echo \"terminate called after throwing an instance of 'std::bad_alloc'\" >&2; \
             kill -ABRT $$",
        ),
        ("500000", "kill -ABRT $$"),
    ];
    for (tool, condition) in [
        ("llvm-spirv-15", "true"),
        ("ocloc", "grep -qs starves module.spv"),
    ] {
        for (limit, failure) in failures {
            let mut scratch = Scratch::new();
            scratch.intercept_tool(tool, &format!("{condition} && {{ {failure}; }}"));
            scratch.write("case.toml", OPENCL_CASE);
            let run = scratch.shell(&format!(
                "ulimit -v {limit}; zediff case.toml --device=virtual --jobs=1"
            ));
            run.assert_exit(3, &["unsupported", "not enough memory"]);
            assert!(!scratch.path("reports").exists());
        }
    }
}

#[test]
fn a_crash_far_below_the_memory_limit_counts_and_names_the_limit() {
    if lacks(&FRONT_ENDS) || lacks(&IGC) {
        return;
    }
    let mut scratch = Scratch::new();
    scratch.intercept_tool("ocloc", "grep -qs starves module.spv && kill -SEGV $$");
    scratch.write("case.toml", OPENCL_CASE);
    let run = scratch.shell("ulimit -v 16000000; zediff case.toml --device=virtual --no-shrink");
    run.assert_exit(1, &["crashed", "`ulimit -v` caps a process at 15625 MiB"]);
}

#[test]
fn a_temporary_folder_that_cannot_be_used_is_named() {
    if lacks(&FRONT_ENDS) || lacks(&IGC) {
        return;
    }
    let scratch = Scratch::new();
    scratch.write("idle.toml", IDLE);
    let check = "zediff check cases/igc/rotate_negated_buried.toml idle.toml";
    for (prefix, cause) in [
        ("TMPDIR=absent", "absent: it does not exist"),
        ("ulimit -f 2;", "ulimit -f"),
    ] {
        let run = scratch.shell(&format!("{prefix} {check}"));
        run.assert_exit(3, &["temporary folder", cause, "1 pass, 1 unsupported"]);
    }
    let run = scratch.shell("TMPDIR=absent zediff idle.toml --device=virtual");
    run.assert_exit(3, &["temporary folder absent"]);
    assert!(!run.stdout.contains("apt install"), "{}", run.stdout);
}

#[test]
fn when_no_file_can_grow_the_results_are_printed_and_the_summary_stays_whole() {
    let scratch = Scratch::without_tools();
    scratch.write_idle_suite(300);
    let run = scratch.shell("ulimit -f 8; zediff check suite --json summary.json");
    run.assert_exit(2, &["300 results: 300 pass", "cannot write summary.json"]);
    assert_eq!(scratch.read_json("summary.json")["unfinished"], true);
}

#[test]
fn a_report_that_exceeds_the_file_size_limit_is_mentioned_and_leaves_no_partial_file() {
    let scratch = Scratch::without_tools();
    scratch.write_diverging_case("copy.toml");
    scratch
        .shell("ulimit -f 4; zediff copy.toml --device=replay")
        .assert_exit(1, &["diverged", "cannot write the report"]);

    for entry in WalkDir::new(scratch.path("reports")) {
        let entry = entry.unwrap();
        let name = entry.file_name().to_str().unwrap();
        assert!(!name.starts_with(".tmp"), "{name}");
    }
}

#[test]
fn output_that_cannot_be_written_is_an_error_unless_its_reader_has_gone() {
    let scratch = Scratch::without_tools();
    scratch.write("idle.toml", IDLE);
    for line in [
        "new cases/kernels/early_exit.spvasm",
        "schema",
        "completions bash",
        "--help",
        "check idle.toml",
    ] {
        scratch
            .shell(&format!("zediff {line} > /dev/full"))
            .assert_exit(2, &["cannot write to standard output"]);
        scratch
            .shell(&format!("set -o pipefail; zediff {line} | true"))
            .assert_exit(0, &[]);
    }
}

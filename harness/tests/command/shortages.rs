//! A lack of memory or disk is `unsupported` for one case, and is never put down to a compiler or a kernel.

use crate::support::{FRONT_ENDS, IDLE, IGC, Scratch, assert_result, lacks};

const NEEDS_CLANG: &str =
    "launch = { groups = 1, group_size = 1 }\nkernel.opencl = 'kernel void starves() {}'";

#[test]
fn a_case_that_exhausts_memory_does_not_end_the_suite() {
    let scratch = Scratch::bare();
    scratch.write("suite/a.toml", IDLE);
    // Reading so many instructions takes far more than the cap.
    scratch.write(
        "suite/b.toml",
        IDLE.replace("OpReturn\n", &("OpNop\n".repeat(8_000_000) + "OpReturn\n")),
    );
    scratch.write(
        "suite/c.toml",
        format!("{IDLE}[buffers.b]\ntype = 'u32'\nlen = 67108864"),
    );
    scratch.write("suite/d.toml", IDLE);
    scratch
        .shell("ulimit -v 500000; zediff check suite --jobs=2 --json=summary.json")
        .expect(3, &["4 results"]);
    let results = &scratch.summary("summary.json")["results"];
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
fn a_tool_that_runs_out_of_memory_is_not_accused() {
    if lacks(&FRONT_ENDS) || lacks(&IGC) {
        return;
    }
    let endings = [
        ("unlimited", "echo 'IGC: Out Of Memory' >&2; exit 245"),
        (
            "unlimited",
            "echo \"terminate called after throwing an instance of 'std::bad_alloc'\" >&2; kill -ABRT $$",
        ),
        ("500000", "kill -ABRT $$"),
    ];
    for (tool, is_on_case) in [
        ("llvm-spirv-15", "true"),
        ("ocloc", "grep -qs starves module.spv"),
    ] {
        for (cap, ending) in endings {
            let mut scratch = Scratch::new();
            scratch.intercept(tool, &format!("{is_on_case} && {{ {ending}; }}"));
            scratch.write("case.toml", NEEDS_CLANG);
            let run = scratch.shell(&format!(
                "ulimit -v {cap}; zediff case.toml --device=virtual --jobs=1"
            ));
            run.expect(3, &["unsupported", "not enough memory"]);
            assert!(!scratch.path("reports").exists());
        }
    }
}

#[test]
fn a_death_far_below_the_cap_counts_and_names_the_cap() {
    if lacks(&FRONT_ENDS) || lacks(&IGC) {
        return;
    }
    let mut scratch = Scratch::new();
    scratch.intercept("ocloc", "grep -qs starves module.spv && kill -SEGV $$");
    scratch.write("case.toml", NEEDS_CLANG);
    let run = scratch.shell("ulimit -v 16000000; zediff case.toml --device=virtual --no-shrink");
    run.expect(1, &["crashed", "`ulimit -v` caps a process at 15625 MiB"]);
}

#[test]
fn a_temporary_folder_that_cannot_be_used_is_named() {
    if lacks(&FRONT_ENDS) || lacks(&IGC) {
        return;
    }
    let scratch = Scratch::new();
    scratch.write("idle.toml", IDLE);
    let check = "zediff check cases/igc/rotate_negated_buried.toml idle.toml";
    for (line, cause) in [
        ("TMPDIR=absent", "absent: it does not exist"),
        ("ulimit -f 2;", "ulimit -f"),
    ] {
        let run = scratch.shell(&format!("{line} {check}"));
        run.expect(3, &["temporary folder", cause, "1 pass, 1 unsupported"]);
    }
    let run = scratch.shell("TMPDIR=absent zediff idle.toml --device=virtual");
    run.expect(3, &["temporary folder absent"]);
    assert!(!run.stdout.contains("apt install"), "{}", run.stdout);
}

#[test]
fn when_no_file_can_grow_the_results_are_printed_and_the_summary_stays_whole() {
    let scratch = Scratch::bare();
    (0..300).for_each(|number| scratch.write(format!("suite/{number}.toml"), IDLE));
    let run = scratch.shell("ulimit -f 8; zediff check suite --json summary.json");
    run.expect(2, &["300 results: 300 pass", "cannot write summary.json"]);
    assert_eq!(scratch.summary("summary.json")["unfinished"], true);
}

#[test]
fn a_report_that_passes_the_limit_on_files_is_told_of_and_leaves_no_draft() {
    let scratch = Scratch::bare();
    scratch.replayed("copy.toml", 10);
    scratch
        .shell("ulimit -f 4; zediff copy.toml --device=replay")
        .expect(1, &["diverged", "cannot write the report"]);
    for entry in walkdir::WalkDir::new(scratch.path("reports")) {
        assert!(
            !entry
                .unwrap()
                .file_name()
                .to_str()
                .unwrap()
                .starts_with(".tmp")
        );
    }
}

#[test]
fn output_that_cannot_be_written_is_an_error_unless_its_reader_has_gone() {
    let scratch = Scratch::bare();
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
            .expect(2, &["cannot write to standard output"]);
        scratch
            .shell(&format!("set -o pipefail; zediff {line} | true"))
            .expect(0, &[]);
    }
}

//! Each fault in a case is told with its file, its line and a remedy.

use crate::support::{IDLE, Run, Scratch, assert_result};

#[test]
fn slips_in_a_case() {
    let scratch = Scratch::bare();
    let messages = [
        ("group_size = 10", "groupsize = 10"),
        ("group_size = 10", ""),
        ("groups = 10", "groups = 0"),
        ("groups = 10", "groups = 10 10"),
        ("[\"dest\"", "[\"dets\""),
        ("{ i64 = 1 }, ", ""),
        ("{ i64 = 1 }", "{ i32 = 1 }"),
        ("{ i64 = 1 }", "1"),
        ("\"items\" }", "\"item\" }"),
        ("fill = 1", "fill = 1.5"),
        ("fill = 1", "fill = 1\ndata = [1]"),
        ("expect = 1", "expect = [1, 1]"),
        ("expect = 1", "expect = 2"),
        ("early_exit.spvasm", "late_exit.spvasm"),
        ("\"diverged\"", "\"diverges\""),
    ]
    .map(|edit| {
        let run = scratch.run(&["check", scratch.edit_early_exit(&[edit])]);
        assert_eq!(run.status, 2, "{}", run.stdout);
        run.stdout
    });
    insta::assert_snapshot!(messages.concat());
}

#[test]
fn a_fault_in_embedded_assembly_has_the_line_of_the_case() {
    let result = Scratch::bare().check(IDLE.replace("OpReturn", "OpRetrun"));
    assert_result(&result, "invalid-kernel", &["case.toml:11: ", "OpRetrun"]);
}

#[test]
fn what_pasting_does_to_a_case_is_named() {
    let scratch = Scratch::bare();
    assert_result(
        &scratch.check(IDLE.replace("groups =", "groups\u{a0}=")),
        "invalid-case",
        &["U+00A0"],
    );
    assert_result(
        &scratch.check(format!("description = “idle”\n{IDLE}")),
        "invalid-case",
        &["U+201C"],
    );
    assert_result(
        &scratch.check(format!("```toml\n{IDLE}```")),
        "invalid-case",
        &["Markdown fence"],
    );
}

#[test]
fn what_is_past_a_limit_is_refused() {
    let scratch = Scratch::bare();
    let long_buffer = format!("{IDLE}[buffers.b]\ntype = 'i64'\nlen = '1000000000 * 1000000000'");
    assert_result(&scratch.check(long_buffer), "unsupported", &["1 GiB"]);
    let many = ["a", "b", "c", "d", "e"]
        .map(|name| format!("[buffers.{name}]\ntype = 'i8'\nlen = 1000000000\n"));
    assert_result(
        &scratch.check(IDLE.to_owned() + &many.concat()),
        "unsupported",
        &["4 GiB"],
    );
    assert_result(
        &scratch.check(IDLE.replace("groups = 2", "groups = [65536, 65536]")),
        "unsupported",
        &["limit"],
    );
    let deep = IDLE.replace(
        "[kernel]",
        &format!("[kernel]\nargs = {}", "[{ struct = ".repeat(100_000)),
    );
    assert_result(&scratch.check(deep), "invalid-case", &["recurs"]);
    assert_result(
        &scratch.result(&["check", "/dev/zero"]),
        "unsupported",
        &["64 MiB"],
    );
}

#[test]
fn buffers_that_do_not_fit_in_memory_cost_only_their_own_case() {
    let scratch = Scratch::bare();
    scratch.write(
        "suite/large.toml",
        format!("{IDLE}[buffers.b]\ntype = 'i8'\nlen = 1000000000"),
    );
    scratch.write("suite/small.toml", IDLE);
    let mut capped = std::process::Command::new("sh");
    capped.args([
        "-c",
        "ulimit -v 1048576; exec \"$0\" check suite --jobs 1",
        env!("CARGO_BIN_EXE_zediff"),
    ]);
    let run = Run::of(capped.current_dir(scratch.path("")));
    assert_eq!(run.status, 3, "{}", run.stderr);
    assert!(
        ["MiB of memory", "1 pass"]
            .iter()
            .all(|words| run.stdout.contains(words)),
        "{}",
        run.stdout
    );
}

#[test]
fn what_is_no_case_gets_a_result_that_says_so() {
    let scratch = Scratch::bare();
    assert_result(
        &scratch.result(&["absent.toml"]),
        "invalid-case",
        &["cannot read absent.toml"],
    );
    assert_result(
        &scratch.result(&["cases/kernels/early_exit.spvasm"]),
        "invalid-case",
        &["this is a kernel"],
    );
    assert_result(&scratch.check(""), "invalid-case", &["`kernel` is missing"]);
    assert_result(
        &scratch.check([0xff, 0, 0xfe, 3]),
        "invalid-case",
        &["not valid TOML"],
    );
}

#[test]
fn names_stay_text_on_the_terminal_and_in_a_report() {
    let scratch = Scratch::bare();
    let name = r#""../'''\u001b[2J\n""#;
    let case = scratch.edit_early_exit(&[
        ("\"dest\"", name),
        ("buffers.dest", &format!("buffers.{name}")),
    ]);
    let run = Run::of(
        scratch
            .command(&[case])
            .env_remove("NO_COLOR")
            .env("CLICOLOR_FORCE", "1"),
    );
    assert!(
        run.stdout.contains("[2J") && !run.stdout.contains("\x1b[2J"),
        "{}",
        run.stdout
    );
    assert_eq!(
        scratch.result(&["reports/edited/case.toml"])["mismatches"][0]["buffer"],
        "../'''\x1b[2J\n"
    );
}

//! Each error in a case is shown with its file, its line and a remedy.

use std::process::Command;

use crate::support::{IDLE, Run, Scratch, assert_contains, assert_result};

#[test]
fn slips_in_a_case() {
    let scratch = Scratch::without_tools();
    let mistakes = [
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
    ];

    let mut messages = Vec::new();
    for mistake in mistakes {
        let run = scratch.run(&["check", scratch.edit_early_exit(&[mistake])]);
        run.assert_exit(2, &[]);
        messages.push(run.stdout);
    }
    insta::assert_snapshot!(messages.concat());
}

#[test]
fn an_error_in_embedded_assembly_has_the_line_of_the_case() {
    let result = Scratch::without_tools().check(IDLE.replace("OpReturn", "OpRetrun"));
    assert_result(&result, "invalid-kernel", &["case.toml:11: ", "OpRetrun"]);
}

#[test]
fn characters_that_come_from_pasting_are_named() {
    let scratch = Scratch::without_tools();
    let result = scratch.check(IDLE.replace("groups =", "groups\u{a0}="));
    assert_result(&result, "invalid-case", &["U+00A0"]);

    let result = scratch.check(format!("description = “idle”\n{IDLE}"));
    assert_result(&result, "invalid-case", &["U+201C"]);

    let result = scratch.check(format!("```toml\n{IDLE}```"));
    assert_result(&result, "invalid-case", &["Markdown fence"]);
}

#[test]
fn a_case_that_exceeds_a_limit_is_refused() {
    let scratch = Scratch::without_tools();
    let long_buffer = format!("{IDLE}[buffers.b]\ntype = 'i64'\nlen = '1000000000 * 1000000000'");
    assert_result(&scratch.check(long_buffer), "unsupported", &["1 GiB"]);

    let mut many_buffers = IDLE.to_owned();
    for name in ["a", "b", "c", "d", "e"] {
        many_buffers += &format!("[buffers.{name}]\ntype = 'i8'\nlen = 1000000000\n");
    }
    assert_result(&scratch.check(many_buffers), "unsupported", &["4 GiB"]);

    let many_groups = IDLE.replace("groups = 2", "groups = [65536, 65536]");
    assert_result(&scratch.check(many_groups), "unsupported", &["limit"]);

    let nested_structs = "[{ struct = ".repeat(100_000);
    let deep_nesting = IDLE.replace("[kernel]", &format!("[kernel]\nargs = {nested_structs}"));
    assert_result(&scratch.check(deep_nesting), "invalid-case", &["recurs"]);

    let endless_file = scratch.result(&["check", "/dev/zero"]);
    assert_result(&endless_file, "unsupported", &["64 MiB"]);
}

#[test]
fn buffers_that_do_not_fit_in_memory_cost_only_their_own_case() {
    let scratch = Scratch::without_tools();
    let large = format!("{IDLE}[buffers.b]\ntype = 'i8'\nlen = 1000000000");
    scratch.write("suite/large.toml", large);
    scratch.write("suite/small.toml", IDLE);

    let script = "ulimit -v 1048576; exec \"$0\" check suite --jobs 1";
    let mut shell = Command::new("sh");
    shell.args(["-c", script, env!("CARGO_BIN_EXE_zediff")]);
    let run = Run::of(shell.current_dir(scratch.path("")));
    run.assert_exit(3, &[]);
    assert_contains(&run.stdout, "MiB of memory");
    assert_contains(&run.stdout, "1 pass");
}

#[test]
fn a_file_that_is_not_a_case_gets_a_result_that_says_so() {
    let scratch = Scratch::without_tools();
    let result = scratch.result(&["absent.toml"]);
    assert_result(&result, "invalid-case", &["cannot read absent.toml"]);

    let result = scratch.result(&["cases/kernels/early_exit.spvasm"]);
    assert_result(&result, "invalid-case", &["this is a kernel"]);

    assert_result(&scratch.check(""), "invalid-case", &["`kernel` is missing"]);
    let result = scratch.check([0xff, 0, 0xfe, 3]);
    assert_result(&result, "invalid-case", &["not valid TOML"]);
}

#[test]
fn names_stay_text_on_the_terminal_and_in_a_report() {
    let scratch = Scratch::without_tools();
    // The name holds the control sequence that clears a terminal.
    let name = r#""../'''\u001b[2J\n""#;
    let case = scratch.edit_early_exit(&[
        ("\"dest\"", name),
        ("buffers.dest", &format!("buffers.{name}")),
    ]);

    let mut command = scratch.command(&[case]);
    let run = Run::of(command.env_remove("NO_COLOR").env("CLICOLOR_FORCE", "1"));
    assert_contains(&run.stdout, "[2J");
    assert!(!run.stdout.contains("\x1b[2J"), "{}", run.stdout);

    let rerun = scratch.result(&["reports/edited/case.toml"]);
    assert_eq!(rerun["mismatches"][0]["buffer"], "../'''\x1b[2J\n");
}

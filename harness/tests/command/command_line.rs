//! Options, folders of cases, and exit statuses.

use std::process::Command;

use crate::support::{IDLE, Run, Scratch, assert_contains, assert_result, lacks, repository};

#[test]
fn a_finding_wins_over_a_users_error_and_that_over_a_missing_device() {
    let scratch = Scratch::without_tools();
    let known_finding = "cases/early_exit.toml";
    let known_error = "cases/address_as_i32.toml";
    let finding = scratch.edit_early_exit(&[("device = \"replay\"", "device = \"another\"")]);
    let error = "absent.toml";
    let needs_device = "idle.toml";
    scratch.write(needs_device, IDLE);

    let status = |cases: &[&str]| scratch.run(cases).status;
    assert_eq!(status(&[known_finding, known_error]), 0);
    assert_eq!(status(&[known_finding, needs_device]), 3);
    assert_eq!(status(&[error, needs_device]), 2);
    assert_eq!(status(&[error, finding, needs_device]), 1);
}

#[test]
fn with_no_device_a_case_is_checked_and_does_not_pass() {
    let scratch = Scratch::without_tools();
    let result = scratch.result(&["cases/address_as_i64.toml"]);
    let devices = ["level-zero: ", "virtual: ", "replay: "];
    assert_result(&result, "unsupported", &devices);

    let result = scratch.result(&["cases/address_as_i64.toml", "--device", "virtual"]);
    assert_result(&result, "unsupported", &["ocloc"]);

    let result = scratch.result(&["cases/address_of_one_byte.toml", "--device", "virtual"]);
    assert_result(&result, "undefined", &[]);
}

#[test]
fn each_device_gives_a_result() {
    let args = [
        "cases/early_exit.toml",
        "--device",
        "replay",
        "--device",
        "virtual",
        "--out",
        "elsewhere",
    ];
    let results = Scratch::without_tools().results(&args);
    assert_eq!(results.status, 3);
    assert_eq!(results.all[0]["device_id"], "replay");
    assert_eq!(results.all[0]["verdict"], "diverged");
    assert_eq!(results.all[0]["report"], "elsewhere/early_exit.1");
    assert_eq!(results.all[1]["device_id"], "virtual");
    assert_eq!(results.all[1]["verdict"], "unsupported");
}

#[test]
fn a_folder_gives_the_same_results_on_any_number_of_cores() {
    let scratch = Scratch::without_tools();
    let on_one_core = scratch.results(&["cases", "--jobs", "1"]);
    assert_eq!(on_one_core.all[0]["case"], "cases/address_as_i32.toml");
    assert_eq!(on_one_core, scratch.results(&["cases", "--jobs", "4"]));
}

#[test]
fn a_known_finding_is_shrunk_only_when_it_is_named() {
    let scratch = Scratch::without_tools();
    let is_shrunk = |args: &[&str]| {
        let results = scratch.results(args).all;
        results
            .iter()
            .any(|result| result.get("minimized").is_some())
    };
    assert!(!is_shrunk(&["cases"]));
    assert!(!is_shrunk(&["cases/early_exit.toml", "--no-shrink"]));
    assert!(is_shrunk(&["cases", "cases/early_exit.toml"]));
}

#[test]
fn a_folder_with_no_cases_is_not_green() {
    let run = Scratch::without_tools().run(&["cases/kernels"]);
    assert_eq!(run.status, 2);
    assert_contains(&run.stderr, "there are no cases in cases/kernels");
}

#[test]
fn a_report_that_cannot_be_written_does_not_cost_the_result() {
    let scratch = Scratch::without_tools();
    scratch.write("reports", "a file");
    let run = scratch.run(&["cases/early_exit.toml", "--json", "new/summary.json"]);
    assert_eq!(run.status, 2);
    assert_contains(&run.stdout, "give --out another folder");
    assert_contains(&scratch.read("new/summary.json"), "\"diverged\"");

    // A summary that cannot be written is noticed before any case runs.
    let run = scratch.run(&["cases/early_exit.toml", "--json", "reports/summary.json"]);
    assert_eq!(run.status, 2);
    assert_eq!(run.stdout, "");
}

#[test]
fn colour_follows_the_terminal_and_no_color() {
    let scratch = Scratch::without_tools();
    let is_coloured = |variables: &[(&str, &str)]| {
        let mut command = scratch.command(&["check", "cases/early_exit.toml"]);
        command
            .env_remove("NO_COLOR")
            .envs(variables.iter().copied());
        Run::of(&mut command).stdout.contains('\x1b')
    };
    assert!(!is_coloured(&[]));
    assert!(is_coloured(&[("CLICOLOR_FORCE", "1")]));
    assert!(!is_coloured(&[("CLICOLOR_FORCE", "1"), ("NO_COLOR", "1")]));
}

#[test]
fn check_traces_a_work_item_and_obeys_the_step_limit() {
    let scratch = Scratch::without_tools();
    let run = scratch.run(&["check", "cases/early_exit.toml", "--trace", "17"]);
    let shows_position = |line: &str| line.contains("%position =") && line.ends_with("18");
    assert!(run.stdout.lines().any(shows_position), "{}", run.stdout);

    let outside = scratch.result(&["check", "cases/early_exit.toml", "--trace", "100"]);
    assert_result(&outside, "invalid-case", &["no work-item"]);

    let endless = IDLE.replace(
        "OpReturn",
        "OpBranch %again\n%again = OpLabel\nOpBranch %again",
    );
    scratch.write("endless.toml", endless);
    let result = scratch.result(&["check", "endless.toml", "--step-limit", "1000"]);
    assert_result(&result, "unsupported", &["--step-limit"]);
}

#[test]
fn devices_gives_reasons_and_remedies() {
    let run = Scratch::without_tools().run(&["devices"]);
    for part in [
        "available    replay",
        "unavailable  virtual",
        "unavailable  level-zero",
        "remedy",
    ] {
        assert_contains(&run.stdout, part);
    }
    assert_eq!(run.status, 0);
}

#[test]
fn bad_arguments_are_refused() {
    let scratch = Scratch::without_tools();
    for (args, status, mention) in [
        ("cases --device cuda", 2, "level-zero[:INDEX_OR_NAME]"),
        ("cases --timeout 0", 2, "more than 0"),
        ("check cases --trace 1,2,3,4", 2, "one to three"),
        ("cases --shard 0/3", 2, "K from 1 to N"),
        (
            "cases --baseline cases/early_exit.toml",
            2,
            "is not a summary",
        ),
        ("cases --json - --junit -", 2, "two outputs"),
        ("merge absent.json", 2, "cannot read absent.json"),
    ] {
        let run = scratch.run_line(args);
        assert_eq!(run.status, status, "{args}: {}", run.stderr);
        assert_contains(&run.stderr, mention);
    }
}

#[test]
fn help() {
    insta::assert_snapshot!(Scratch::without_tools().run(&["--help"]).stdout);
}

#[test]
fn large_launches_meet_their_expectations_on_any_number_of_threads() {
    let cases = repository().join("harness/benches/peers/cases");
    for (name, jobs) in [
        ("saxpy", "3"),
        ("matmul", "2"),
        ("histogram", "5"),
        ("reduce", "2"),
        ("hash64", "7"),
    ] {
        let case = cases.join(format!("{name}.toml"));
        let args = ["check", case.to_str().unwrap(), "--jobs", jobs];
        assert_result(&Scratch::without_tools().result(&args), "pass", &[]);
    }
}

#[test]
fn bash_completes_commands_and_options() {
    if lacks(&["bash"]) {
        return;
    }
    let scratch = Scratch::without_tools();
    scratch.write("script", scratch.run(&["completions", "bash"]).stdout);
    let complete = |word: &str| {
        let script = "source ./script; COMP_WORDS=(zediff \"$0\"); COMP_CWORD=1; \
                      _zediff zediff \"$0\" zediff; echo ${COMPREPLY[*]}";
        let mut bash = Command::new("bash");
        bash.args(["-c", script, word])
            .current_dir(scratch.path(""));
        Run::of(&mut bash).stdout
    };

    assert_eq!(complete("me"), "merge\n");
    assert_eq!(complete("--base"), "--baseline\n");
    // The hidden `worker` command is not offered.
    assert_eq!(complete("wor"), "\n");
}

#[test]
fn a_run_of_a_folder_says_only_once_why_its_device_is_missing() {
    let run = Scratch::without_tools().run_line("cases --device virtual");
    let remedies = run.stdout.matches("apt install intel-opencl-icd").count();
    assert_eq!(remedies, 1, "{}", run.stdout);
}

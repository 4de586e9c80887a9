//! Options, folders and exit statuses.

use std::process::Command;

use serde_json::json;

use crate::support::{IDLE, Run, Scratch, assert_result, lacks};

#[test]
fn a_finding_wins_over_a_fault_and_a_fault_over_a_lack() {
    let scratch = Scratch::bare();
    let finding = scratch.edit_early_exit(&[("device = \"replay\"", "device = \"another\"")]);
    scratch.write("lack.toml", IDLE);
    let status = |cases: &[&str]| scratch.run(cases).status;
    assert_eq!(
        status(&["cases/early_exit.toml", "cases/address_as_i32.toml"]),
        0
    );
    assert_eq!(status(&["cases/early_exit.toml", "lack.toml"]), 3);
    assert_eq!(status(&["absent.toml", "lack.toml"]), 2);
    assert_eq!(status(&["absent.toml", finding, "lack.toml"]), 1);
}

#[test]
fn with_no_device_a_case_is_checked_and_does_not_pass() {
    let scratch = Scratch::bare();
    let result = scratch.result(&["cases/address_as_i64.toml"]);
    assert_result(
        &result,
        "unsupported",
        &["level-zero: ", "virtual: ", "replay: "],
    );
    assert_result(
        &scratch.result(&["cases/address_as_i64.toml", "--device", "virtual"]),
        "unsupported",
        &["ocloc"],
    );
    assert_result(
        &scratch.result(&["cases/address_of_one_byte.toml", "--device", "virtual"]),
        "undefined",
        &[],
    );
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
    let (status, results) = Scratch::bare().results(&args);
    assert_eq!(
        json!([status, results[0]["verdict"], results[1]["verdict"]]),
        json!([3, "diverged", "unsupported"])
    );
    assert_eq!(
        json!([results[0]["device_id"], results[1]["device_id"]]),
        json!(["replay", "virtual"])
    );
    assert_eq!(results[0]["report"], "elsewhere/early_exit.1");
}

#[test]
fn a_folder_gives_the_same_results_on_any_number_of_cores() {
    let scratch = Scratch::bare();
    let alone = scratch.results(&["cases", "--jobs", "1"]);
    assert_eq!(alone.1[0]["case"], "cases/address_as_i32.toml");
    assert_eq!(alone, scratch.results(&["cases", "--jobs", "4"]));
}

#[test]
fn a_known_finding_is_shrunk_only_when_it_is_named() {
    let scratch = Scratch::bare();
    let is_shrunk = |args: &[&str]| {
        scratch
            .results(args)
            .1
            .iter()
            .any(|result| result.get("minimized").is_some())
    };
    assert!(!is_shrunk(&["cases"]));
    assert!(!is_shrunk(&["cases/early_exit.toml", "--no-shrink"]));
    assert!(is_shrunk(&["cases", "cases/early_exit.toml"]));
}

#[test]
fn a_folder_with_no_cases_is_not_green() {
    let run = Scratch::bare().run(&["cases/kernels"]);
    assert_eq!(run.status, 2);
    assert!(
        run.stderr.contains("there are no cases in cases/kernels"),
        "{}",
        run.stderr
    );
}

#[test]
fn a_report_that_cannot_be_written_does_not_cost_the_result() {
    let scratch = Scratch::bare();
    scratch.write("reports", "a file");
    let run = scratch.run(&["cases/early_exit.toml", "--json", "new/summary.json"]);
    assert_eq!(run.status, 2);
    assert!(
        run.stdout.contains("give --out another folder"),
        "{}",
        run.stdout
    );
    assert!(scratch.read("new/summary.json").contains("\"diverged\""));
    let run = scratch.run(&["cases/early_exit.toml", "--json", "reports/summary.json"]);
    assert_eq!((run.status, run.stdout.as_str()), (2, ""));
}

#[test]
fn colour_follows_the_terminal_and_no_color() {
    let scratch = Scratch::bare();
    let is_coloured = |variables: &[(&str, &str)]| {
        let mut command = scratch.command(&["check", "cases/early_exit.toml"]);
        Run::of(
            command
                .env_remove("NO_COLOR")
                .envs(variables.iter().copied()),
        )
        .stdout
        .contains('\x1b')
    };
    assert!(!is_coloured(&[]));
    assert!(is_coloured(&[("CLICOLOR_FORCE", "1")]));
    assert!(!is_coloured(&[("CLICOLOR_FORCE", "1"), ("NO_COLOR", "1")]));
}

#[test]
fn check_traces_a_work_item_and_obeys_the_step_limit() {
    let scratch = Scratch::bare();
    let stdout = scratch
        .run(&["check", "cases/early_exit.toml", "--trace", "17"])
        .stdout;
    assert!(
        stdout
            .lines()
            .any(|line| line.contains("%position =") && line.ends_with("18")),
        "{stdout}"
    );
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
    let run = Scratch::bare().run(&["devices"]);
    for part in [
        "available    replay",
        "unavailable  virtual",
        "unavailable  level-zero",
        "remedy",
    ] {
        assert!(run.stdout.contains(part), "no `{part}` in {}", run.stdout);
    }
    assert_eq!(run.status, 0);
}

#[test]
fn bad_arguments() {
    let scratch = Scratch::bare();
    for (args, status, mention) in [
        ("cases --device cuda", 2, "level-zero[:INDEX_OR_NAME]"),
        ("cases --timeout 0", 2, "more than 0"),
        ("check cases --trace 1,2,3,4", 2, "one to three"),
        ("cases --shard 0/3", 2, "K from 1 to N"),
        ("cases --baseline cases/early_exit.toml", 2, "is no summary"),
        ("cases --json - --junit -", 2, "two outputs"),
        ("merge absent.json", 2, "cannot read absent.json"),
    ] {
        let run = scratch.run(&args.split(' ').collect::<Vec<_>>());
        assert!(
            run.status == status && run.stderr.contains(mention),
            "{args}: {} {}",
            run.status,
            run.stderr
        );
    }
}

#[test]
fn help() {
    insta::assert_snapshot!(Scratch::bare().run(&["--help"]).stdout);
}

#[test]
fn large_launches_meet_their_expectations_on_any_number_of_threads() {
    let cases = crate::support::repository().join("harness/benches/peers/cases");
    for (name, jobs) in [
        ("saxpy", "3"),
        ("matmul", "2"),
        ("histogram", "5"),
        ("reduce", "2"),
        ("hash64", "7"),
    ] {
        let case = cases.join(format!("{name}.toml"));
        assert_eq!(
            Scratch::bare().result(&["check", case.to_str().unwrap(), "--jobs", jobs])["verdict"],
            "pass"
        );
    }
}

#[test]
fn bash_completes_commands_and_options() {
    if lacks(&["bash"]) {
        return;
    }
    let scratch = Scratch::bare();
    scratch.write("script", scratch.run(&["completions", "bash"]).stdout);
    let complete = |word: &str| {
        let ask = "source ./script; COMP_WORDS=(zediff \"$0\"); COMP_CWORD=1; _zediff zediff \"$0\" zediff; echo ${COMPREPLY[*]}";
        Run::of(
            Command::new("bash")
                .args(["-c", ask, word])
                .current_dir(scratch.path("")),
        )
        .stdout
    };
    assert_eq!(
        ["me", "--base", "wor"].map(complete),
        ["merge\n", "--baseline\n", "\n"]
    );
}

#[test]
fn a_folder_is_told_once_why_its_device_is_missing() {
    let run = Scratch::bare().line("cases --device virtual");
    assert_eq!(
        run.stdout.matches("apt install intel-opencl-icd").count(),
        1,
        "{}",
        run.stdout
    );
}

//! No output replaces an input or another case's report, and no output is taken for an input.

use std::os::unix::fs::symlink;
use std::{fs, thread};

use crate::support::{IDLE, Scratch, assert_contains, report_folder};

#[test]
fn an_option_that_swallows_the_first_case_is_refused() {
    let scratch = Scratch::without_tools();
    scratch.write("a.toml", IDLE);
    scratch.write("b.toml", IDLE);
    for option in ["--json", "--junit", "--html", "--markdown"] {
        let run = scratch.shell(&format!("zediff check {option} *.toml"));
        let message = format!("{option} would replace a.toml, which is a case");
        run.assert_exit(2, &[&message]);
        assert_eq!(scratch.read("a.toml"), IDLE);
    }
    scratch
        .shell("zediff check --out *.toml")
        .assert_exit(2, &["--out names a.toml, which is a case"]);
}

#[test]
fn no_input_is_replaced_under_any_name_and_nothing_is_written() {
    let scratch = Scratch::without_tools();
    scratch.write(
        "case.toml",
        format!("{IDLE}[buffers.b]\ntype = 'u8'\nfile = 'elements'"),
    );
    scratch.write("elements", [1, 2, 3]);
    scratch.write("other.case", IDLE);
    scratch.write("machine-code", "a recording");
    symlink("cases/kernels/early_exit.spvasm", scratch.path("link.json")).unwrap();
    fs::hard_link(scratch.path("case.toml"), scratch.path("twin.json")).unwrap();
    scratch
        .run_line("check case.toml --json=baseline.json")
        .assert_exit(0, &[]);

    let inputs = [
        ("link.json", "a kernel"),
        ("twin.json", "a case of this run"),
        ("other.case", "a case"),
        ("cases/../elements", "read by case.toml"),
        ("machine-code", "the recording to replay"),
        ("baseline.json", "the baseline"),
    ];
    for (file, role) in inputs {
        let before = scratch.read(file);
        let run = scratch.run_line(&format!(
            "case.toml --device=replay:machine-code --baseline=baseline.json --json=new.json \
             --junit {file}"
        ));
        run.assert_exit(2, &[role]);
        assert_eq!(scratch.read(file), before);
        assert!(!scratch.path("new.json").exists());
    }
    scratch
        .run_line("check case.toml --json=out --junit=./cases/../out")
        .assert_exit(2, &["two outputs"]);
    scratch
        .run_line("fuzz --known=other.case --json=other.case")
        .assert_exit(2, &["a case of this run"]);
}

#[test]
fn a_merge_replaces_none_of_its_shards() {
    let scratch = Scratch::without_tools();
    scratch.write("suite/a.toml", IDLE);
    scratch.write("suite/b.toml", IDLE);
    for shard in [1, 2] {
        let line = format!("check suite --shard={shard}/2 --json=shard-{shard}.json");
        scratch.run_line(&line).assert_exit(0, &[]);
    }

    scratch
        .shell("zediff merge --json shard-*.json")
        .assert_exit(2, &["shard-1.json, which is the summary of a shard"]);
    scratch
        .shell("zediff merge shard-*.json --html shard-2.json")
        .assert_exit(2, &["one of the summaries"]);
    for _ in 0..2 {
        scratch
            .shell("zediff merge shard-*.json --json all.json")
            .assert_exit(0, &["2 pass"]);
    }
}

#[test]
fn a_report_goes_beside_a_folder_that_holds_the_users_files() {
    let scratch = Scratch::without_tools();
    scratch.write_diverging_case("copy.toml");
    scratch.write("copy/kernel.spvasm", "the user's");
    let result = scratch.result(&["copy.toml", "--out=.", "--no-shrink"]);
    assert!(report_folder(&result).starts_with("./copy-"), "{result:#}");
    assert_eq!(scratch.read("copy/kernel.spvasm"), "the user's");
}

#[test]
fn a_report_whose_case_is_in_the_run_stays() {
    let scratch = Scratch::without_tools();
    scratch.write_diverging_case("copy.toml");
    scratch
        .run_line("copy.toml --no-shrink")
        .assert_exit(1, &[]);
    let before = scratch.read("reports/copy/case.toml");
    scratch
        .run_line("copy.toml reports/copy/case.toml")
        .assert_exit(1, &["2 diverged"]);
    assert_eq!(scratch.read("reports/copy/case.toml"), before);
}

#[test]
fn the_cases_of_a_folder_include_neither_its_own_reports_nor_hidden_files() {
    for out in ["reports", ".", "deep/down"] {
        let scratch = Scratch::without_tools();
        scratch.write_diverging_case("suite/copy.toml");
        scratch.write("suite/.rustfmt.toml", "max_width = 100");
        scratch.write("suite/.cargo/config.toml", "[build]");
        symlink("nowhere", scratch.path("suite/.#copy.toml")).unwrap();
        for _ in 0..3 {
            let results = scratch.results(&["suite", "--no-shrink", &format!("--out=suite/{out}")]);
            assert_eq!(results.status, 1, "{results:#?}");
            assert_eq!(results.all.len(), 1, "{results:#?}");
        }
    }
}

#[test]
fn a_report_is_a_case_where_it_is_named_or_the_user_has_put_it() {
    let scratch = Scratch::without_tools();
    scratch.write_diverging_case("suite/copy.toml");
    scratch
        .run_line("suite --no-shrink --out=suite/earlier")
        .assert_exit(1, &[]);
    scratch
        .run_line("check suite")
        .assert_exit(0, &["suite/earlier holds only reports and is left out"]);
    scratch
        .run_line("check suite/earlier --out=suite/earlier")
        .assert_exit(0, &["2 pass"]);
    scratch
        .run_line("check suite/earlier/copy --out=suite/earlier")
        .assert_exit(0, &["2 pass"]);

    fs::rename(
        scratch.path("suite/earlier/copy"),
        scratch.path("suite/regression"),
    )
    .unwrap();
    scratch.run_line("check suite").assert_exit(0, &["3 pass"]);
}

#[test]
fn two_runs_at_once_keep_separate_reports_for_cases_of_one_name() {
    let scratch = &Scratch::without_tools();
    let cases = ["a/copy.toml", "b/copy.toml"];
    for case in cases {
        scratch.write_diverging_case(case);
    }

    let report_of = |case| report_folder(&scratch.result(&[case])).to_owned();
    let reports = thread::scope(|scope| {
        let threads = cases.map(|case| scope.spawn(move || report_of(case)));
        threads.map(|thread| thread.join().unwrap())
    });

    for (case, report) in cases.into_iter().zip(reports) {
        assert_contains(&scratch.read(format!("{report}/report.txt")), case);
        assert_eq!(report_of(case), report);
    }
}

//! No output replaces an input, and no output is taken for one.

use std::fs;
use std::os::unix::fs::symlink;

use crate::support::{IDLE, Scratch};

#[test]
fn an_option_that_swallows_the_first_case_is_refused() {
    let scratch = Scratch::bare();
    scratch.write("a.toml", IDLE);
    scratch.write("b.toml", IDLE);
    for option in ["--json", "--junit", "--html", "--markdown"] {
        let run = scratch.shell(&format!("zediff check {option} *.toml"));
        run.expect(
            2,
            &[&format!("{option} would replace a.toml, which is a case")],
        );
        assert_eq!(scratch.read("a.toml"), IDLE);
    }
    scratch
        .shell("zediff check --out *.toml")
        .expect(2, &["--out names a.toml, which is a case"]);
}

#[test]
fn no_input_is_replaced_under_any_name_and_nothing_is_written() {
    let scratch = Scratch::bare();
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
        .line("check case.toml --json=baseline.json")
        .expect(0, &[]);
    let inputs = [
        ("link.json", "a kernel"),
        ("twin.json", "a case of this run"),
        ("other.case", "a case"),
        ("cases/../elements", "read by case.toml"),
        ("machine-code", "the recording to replay"),
        ("baseline.json", "the baseline"),
    ];
    for (file, what) in inputs {
        let before = scratch.read(file);
        let line = "case.toml --device=replay:machine-code --baseline=baseline.json --json=new.json --junit";
        scratch.line(&format!("{line} {file}")).expect(2, &[what]);
        assert_eq!(scratch.read(file), before);
        assert!(!scratch.path("new.json").exists());
    }
    scratch
        .line("check case.toml --json=out --junit=./cases/../out")
        .expect(2, &["two outputs"]);
    scratch
        .line("fuzz --known=other.case --json=other.case")
        .expect(2, &["a case of this run"]);
}

#[test]
fn a_merge_replaces_none_of_its_shards() {
    let scratch = Scratch::bare();
    scratch.write("suite/a.toml", IDLE);
    scratch.write("suite/b.toml", IDLE);
    for part in [1, 2] {
        scratch
            .line(&format!(
                "check suite --shard={part}/2 --json=shard-{part}.json"
            ))
            .expect(0, &[]);
    }
    scratch
        .shell("zediff merge --json shard-*.json")
        .expect(2, &["shard-1.json, which is the summary of a shard"]);
    scratch
        .shell("zediff merge shard-*.json --html shard-2.json")
        .expect(2, &["one of the summaries"]);
    for _ in 0..2 {
        scratch
            .shell("zediff merge shard-*.json --json all.json")
            .expect(0, &["2 pass"]);
    }
}

#[test]
fn a_report_goes_beside_a_folder_that_holds_the_users_files() {
    let scratch = Scratch::bare();
    scratch.replayed("copy.toml", 10);
    scratch.write("copy/kernel.spvasm", "the user's");
    let result = scratch.result(&["copy.toml", "--out=.", "--no-shrink"]);
    assert!(
        result["report"].as_str().unwrap().starts_with("./copy-"),
        "{result:#}"
    );
    assert_eq!(scratch.read("copy/kernel.spvasm"), "the user's");
}

#[test]
fn a_report_whose_case_is_in_the_run_stays() {
    let scratch = Scratch::bare();
    scratch.replayed("copy.toml", 10);
    scratch.line("copy.toml --no-shrink").expect(1, &[]);
    let before = scratch.read("reports/copy/case.toml");
    scratch
        .line("copy.toml reports/copy/case.toml")
        .expect(1, &["2 diverged"]);
    assert_eq!(scratch.read("reports/copy/case.toml"), before);
}

#[test]
fn a_folder_stands_neither_for_its_own_reports_nor_for_hidden_files() {
    for out in ["reports", ".", "deep/down"] {
        let scratch = Scratch::bare();
        scratch.replayed("suite/copy.toml", 10);
        scratch.write("suite/.rustfmt.toml", "max_width = 100");
        scratch.write("suite/.cargo/config.toml", "[build]");
        symlink("nowhere", scratch.path("suite/.#copy.toml")).unwrap();
        for _ in 0..3 {
            let (status, results) =
                scratch.results(&["suite", "--no-shrink", &format!("--out=suite/{out}")]);
            assert_eq!((status, results.len()), (1, 1), "{results:#?}");
        }
    }
}

#[test]
fn a_report_is_a_case_where_it_is_named_or_the_user_has_put_it() {
    let scratch = Scratch::bare();
    scratch.replayed("suite/copy.toml", 10);
    scratch
        .line("suite --no-shrink --out=suite/earlier")
        .expect(1, &[]);
    scratch
        .line("check suite")
        .expect(0, &["suite/earlier holds only reports and is left out"]);
    scratch
        .line("check suite/earlier --out=suite/earlier")
        .expect(0, &["2 pass"]);
    scratch
        .line("check suite/earlier/copy --out=suite/earlier")
        .expect(0, &["2 pass"]);
    fs::rename(
        scratch.path("suite/earlier/copy"),
        scratch.path("suite/regression"),
    )
    .unwrap();
    scratch.line("check suite").expect(0, &["3 pass"]);
}

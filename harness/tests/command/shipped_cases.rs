//! What zediff says about each public bug report in `cases/`.

use std::fs;

use crate::support::{
    FRONT_ENDS, IGC, NEW_LLVM, Scratch, assert_contains, assert_result, lacks, repository,
};

/// Asserts what `zediff check` says about the shipped case with this name.
#[track_caller]
fn assert_checked(scratch: &Scratch, name: &str, verdict: &str, mentions: &[&str]) {
    let result = scratch.result(&["check", &format!("cases/{name}.toml")]);
    assert_result(&result, verdict, mentions);
}

#[test]
fn an_address_passed_as_an_integer() {
    let scratch = Scratch::without_tools();
    assert_checked(&scratch, "address_as_i64", "pass", &[]);
    assert_checked(
        &scratch,
        "address_as_i32",
        "invalid-case",
        &["would be cut"],
    );
    assert_checked(
        &scratch,
        "address_without_entry",
        "invalid-case",
        &["`by_pointer`, `by_i64`, `by_i32`"],
    );
    assert_checked(&scratch, "address_of_one_byte", "undefined", &["`out`"]);
    assert_checked(
        &scratch,
        "address_wrong_expectation",
        "unexpected",
        &["`expect`"],
    );
}

#[test]
fn an_array_passed_by_value() {
    for name in ["array_parameter", "array_behind_byval"] {
        assert_checked(
            &Scratch::without_tools(),
            name,
            "invalid-kernel",
            &["array", "vector", "buffer", "struct"],
        );
    }
}

#[test]
fn hand_built_llvm_ir() {
    if lacks(&FRONT_ENDS) {
        return;
    }
    let scratch = Scratch::new();
    let mentions = [
        "_Z13get_global_idj",
        "addrspace(1)",
        "ZE_RESULT_ERROR_INVALID_MODULE_UNLINKED",
    ];
    assert_checked(&scratch, "hand_built_copy", "invalid-kernel", &mentions);
    assert_checked(&scratch, "hand_built_copy_mended", "pass", &[]);
    assert_checked(
        &scratch,
        "private_to_global",
        "invalid-kernel",
        &["addrspacecast i32* %slot"],
    );
}

#[test]
fn the_whole_folder_holds_nothing_new() {
    if lacks(&FRONT_ENDS) || lacks(&NEW_LLVM) || lacks(&IGC) {
        return;
    }
    let run = Scratch::new().run(&["cases", "--device", "virtual"]);
    assert_eq!(run.status, 0, "{}", run.stdout);
    insta::assert_snapshot!(run.stdout[..run.stdout.rfind("  device").unwrap()]);
}

#[test]
fn a_known_refusal_holds_when_no_device_is_named() {
    if lacks(&IGC) {
        return;
    }
    let run = Scratch::new().run(&["cases/igc/crash_vector_rotate.toml"]);
    assert_eq!(run.status, 0, "{}", run.stdout);
    let headline = "unsupported      cases/igc/crash_vector_rotate.toml (known)";
    assert!(run.stdout.starts_with(headline), "{}", run.stdout);
}

#[test]
fn the_list_of_bugs_has_every_case_and_counts_its_causes() {
    let page = fs::read_to_string(repository().join("docs/faults.md")).unwrap();
    let mut unlisted = Vec::new();
    let mut distinct = 0;
    let mut in_library = 0;
    let mut in_newer_igc = 0;
    for folder in ["igc", "opencl"] {
        for file in fs::read_dir(repository().join("cases").join(folder)).unwrap() {
            let path = file.unwrap().path();
            let name = path.file_stem().unwrap().display().to_string();
            let start = format!("| `{name}` | ");
            // The caveats come before the lists.
            let Some(row) = page.lines().rfind(|line| line.starts_with(&start)) else {
                unlisted.push(name);
                continue;
            };
            let (_, columns) = row.split_at(start.len());
            let [_, seen_on, cause] = Vec::from_iter(columns.split(" | "))[..] else {
                panic!("{row}");
            };
            if cause == "compiler |" || cause == "library |" {
                distinct += 1;
                in_library += usize::from(cause == "library |");
                in_newer_igc += usize::from(folder == "igc" && seen_on.contains("IGC 2"));
            }
        }
    }

    unlisted.sort();
    assert_eq!(
        unlisted,
        ["control_store_after_barrier", "rotate_negated_buried"]
    );
    let sentence = format!(
        "hold {distinct} distinct causes. Of these, {in_newer_igc} are in `cases/igc` and seen on \
         IGC 2, and {in_library} are in a library."
    );
    assert_contains(&page.replace('\n', " "), &sentence);
}

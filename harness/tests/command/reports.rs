//! The files of a report.

use std::fs;

use pulldown_cmark::{Event, Options, Parser, Tag};

use crate::support::{FRONT_ENDS, IGC, Scratch, lacks, on_any_machine};

#[test]
fn the_issue_is_ready_to_paste() {
    let scratch = Scratch::bare();
    scratch.run(&["cases/early_exit.toml"]);
    insta::assert_snapshot!(on_any_machine(&scratch.read("reports/early_exit/issue.md")));
}

#[test]
fn the_picture_of_a_million_work_items_is_small() {
    let scratch = Scratch::bare();
    let case = scratch.edit_early_exit(&[
        ("groups = 10", "groups = 4096"),
        ("group_size = 10", "group_size = 256"),
    ]);
    scratch.run(&[case, "--no-shrink"]);
    let picture = scratch.read("reports/edited/diff.svg");
    roxmltree::Document::parse(&picture).unwrap();
    assert!(
        picture.len() < 300_000 && picture.contains("A cell is the worst of 64 groups by 4 ids")
    );
}

#[test]
fn names_stay_text_and_inside_the_output_folder() {
    let scratch = Scratch::bare();
    let name = r#""../d\"e`s```t*/ <b>|\n# x\\""#;
    let case = scratch.edit_early_exit(&[
        ("\"dest\"", name),
        ("buffers.dest", &format!("buffers.{name}")),
    ]);
    let text = scratch
        .read(case)
        .replace("description = \"", "description = \"```\\n# x <b>");
    let case = "cases/..`\n*<b>\".toml";
    scratch.write(case, text);
    let report = scratch.result(&[case, "--out", "deep/out"])["report"]
        .as_str()
        .unwrap()
        .to_owned();
    assert_eq!(report, "deep/out/______b__");
    assert_eq!(fs::read_dir(scratch.path("deep")).unwrap().count(), 1);

    let issue = scratch.read(format!("{report}/issue.md"));
    let events: Vec<_> = Parser::new_ext(&issue, Options::ENABLE_TABLES).collect();
    let count = |is_it: &dyn Fn(&Event) -> bool| events.iter().filter(|event| is_it(event)).count();
    assert_eq!(
        count(
            &|event| matches!(event, Event::Html(html) | Event::InlineHtml(html) if html.contains("<b>"))
        ),
        0
    );
    assert_eq!(
        count(
            &|event| matches!(event, Event::Start(Tag::Heading { level, .. }) if *level as u8 == 1)
        ),
        1
    );
    assert_eq!(
        count(&|event| matches!(event, Event::Code(code) if code.ends_with("# x\\[17]"))),
        1
    );
    assert_eq!(
        scratch.result(&[&format!("{report}/case.toml")])["verdict"],
        "diverged"
    );
}

#[test]
fn a_report_names_no_home_folder_and_no_user() {
    let scratch = Scratch::bare();
    let case = scratch.path("home/quill/cases/early_exit.toml");
    fs::create_dir_all(scratch.path("home/quill")).unwrap();
    fs::rename(scratch.path("cases"), case.parent().unwrap()).unwrap();
    let mut command = scratch.command(&[case.to_str().unwrap()]);
    assert!(
        command
            .env("HOME", scratch.path("home/quill"))
            .env("USER", "quill")
            .output()
            .unwrap()
            .status
            .success()
    );
    for name in scratch.read("reports/early_exit/.files").lines() {
        let bytes = fs::read(scratch.path("reports/early_exit").join(name)).unwrap();
        assert!(!String::from_utf8_lossy(&bytes).contains("quill"), "{name}");
    }
}

#[test]
fn a_new_report_removes_what_the_last_one_wrote_and_nothing_else() {
    let scratch = Scratch::bare();
    let data = "iota = { start = 1, step = 1 }";
    scratch.run(&[
        scratch.edit_early_exit(&[
            ("groups = 10", "groups = 100"),
            ("fill = 1", data),
            ("expect = 1", ""),
        ]),
        "--no-shrink",
    ]);
    assert!(scratch.path("reports/edited/input-1.bin").exists());
    scratch.write("reports/edited/notes.txt", "mine");
    scratch.run(&[scratch.edit_early_exit(&[])]);
    assert!(
        !scratch.path("reports/edited/input-1.bin").exists()
            && scratch.path("reports/edited/notes.txt").exists()
    );
}

#[test]
fn no_file_of_a_report_has_the_folders_of_its_debug_information() {
    if lacks(&FRONT_ENDS) || lacks(&IGC) {
        return;
    }
    let scratch = Scratch::new();
    scratch.write(
        "alice/turn.h",
        "static uint turn(uint x, uint n) { return rotate(x, -n); }",
    );
    scratch.write(
        "alice/k.cl",
        "#include <turn.h>\nkernel void k(global uint *a) { a[0] = turn(a[0], a[1]); }",
    );
    let clang =
        "clang-15 -g -O2 -target spir64 -emit-llvm -Xclang -no-opaque-pointers -I$PWD $PWD/k.cl";
    scratch
        .shell(&format!(
            "cd alice; {clang} -c; {clang} -S; llvm-spirv-15 k.bc"
        ))
        .expect(0, &[]);
    let include = format!(
        "\ncompile_options = '-g -I{}'",
        scratch.path("alice").display()
    );
    for (extension, options) in [("cl", &*include), ("ll", ""), ("bc", ""), ("spv", "")] {
        let case = "launch = { groups = 1, group_size = 1 }\nbuffers.a = { type = 'u32', len = 2, fill = 1 }";
        scratch.write(
            format!("{extension}.toml"),
            format!("{case}\n[kernel]\nargs = ['a']\nfile = 'alice/k.{extension}'{options}"),
        );
        scratch
            .line(&format!("{extension}.toml --device=virtual --no-shrink"))
            .expect(1, &["diverged"]);
        // The second pattern is the name in a recording's hexadecimal.
        scratch
            .shell(&format!(
                "grep -rl -e alice -e 616c696365 reports/{extension}"
            ))
            .expect(1, &[]);
        scratch
            .line(&format!(
                "reports/{extension}/case.toml --device=replay --no-shrink"
            ))
            .expect(1, &["diverged"]);
    }
}

#[test]
fn the_issue_of_a_dropped_kernel_says_what_its_commands_show() {
    if lacks(&IGC) || lacks(&["readelf"]) {
        return;
    }
    let scratch = Scratch::new();
    scratch
        .line("cases/struct_parameter.toml --device=virtual")
        .expect(0, &["kernel-missing"]);
    let issue = scratch.read("reports/struct_parameter/issue.md");
    assert!(
        issue.contains(
            "# The build succeeds and drops a kernel with pointer and struct parameters\n"
        ),
        "{issue}"
    );
    assert!(
        issue.contains("should have the kernel's code as `.text.add_pair`"),
        "{issue}"
    );

    let commands = issue
        .split("```sh\n")
        .nth(1)
        .unwrap()
        .split("```")
        .next()
        .unwrap();
    let run = scratch.shell(&format!("set -e; cd reports/struct_parameter\n{commands}"));
    run.expect(0, &["Build succeeded.", "Section Headers"]);
    assert!(!run.stdout.contains(".text."), "{}", run.stdout);
    // A kernel that is built does get such a section.
    scratch
        .line("cases/early_exit.toml --device=replay --no-shrink")
        .expect(0, &[]);
    scratch
        .shell(&format!("set -e; cd reports/early_exit\n{commands}"))
        .expect(0, &[".text."]);
}

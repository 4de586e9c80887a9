//! The files of a report.

use std::fs;

use pulldown_cmark::{Event, HeadingLevel, Options, Parser, Tag};

use crate::support::{
    FRONT_ENDS, IGC, Run, Scratch, assert_contains, assert_result, lacks, report_folder,
    without_distribution,
};

#[test]
fn the_issue_is_ready_to_paste() {
    let scratch = Scratch::without_tools();
    scratch.run(&["cases/early_exit.toml"]);
    let issue = scratch.read("reports/early_exit/issue.md");
    insta::assert_snapshot!(without_distribution(&issue));
}

#[test]
fn the_picture_of_a_million_work_items_is_small() {
    let scratch = Scratch::without_tools();
    let case = scratch.edit_early_exit(&[
        ("groups = 10", "groups = 4096"),
        ("group_size = 10", "group_size = 256"),
    ]);
    scratch.run(&[case, "--no-shrink"]);

    let picture = scratch.read("reports/edited/diff.svg");
    roxmltree::Document::parse(&picture).unwrap();
    assert!(picture.len() < 300_000);
    assert_contains(
        &picture,
        "A cell shows the worst result of 64 groups by 4 ids",
    );
}

#[test]
fn names_stay_text_and_inside_the_output_folder() {
    // The buffer's name, the description and the file's name all hold Markdown, HTML or a path.
    let scratch = Scratch::without_tools();
    let name = r#""../d\"e`s```t*/ <b>|\n# x\\""#;
    let edited = scratch.edit_early_exit(&[
        ("\"dest\"", name),
        ("buffers.dest", &format!("buffers.{name}")),
    ]);
    let text = scratch
        .read(edited)
        .replace("description = \"", "description = \"```\\n# x <b>");
    let case = "cases/..`\n*<b>\".toml";
    scratch.write(case, text);

    let result = scratch.result(&[case, "--out", "deep/out"]);
    let report = report_folder(&result);
    assert_eq!(report, "deep/out/______b__");
    assert_eq!(fs::read_dir(scratch.path("deep")).unwrap().count(), 1);

    let issue = scratch.read(format!("{report}/issue.md"));
    let mut titles = 0;
    let mut quoted_elements = 0;
    for event in Parser::new_ext(&issue, Options::ENABLE_TABLES) {
        match event {
            Event::Html(html) | Event::InlineHtml(html) => assert!(!html.contains("<b>"), "{html}"),
            Event::Start(Tag::Heading {
                level: HeadingLevel::H1,
                ..
            }) => titles += 1,
            Event::Code(code) if code.ends_with("# x\\[17]") => quoted_elements += 1,
            _ => {}
        }
    }
    assert_eq!(titles, 1);
    assert_eq!(quoted_elements, 1);

    let rerun = scratch.result(&[&format!("{report}/case.toml")]);
    assert_result(&rerun, "diverged", &[]);
}

#[test]
fn a_report_names_no_home_folder_and_no_user() {
    let scratch = Scratch::without_tools();
    let home = scratch.path("home/quill");
    fs::create_dir_all(&home).unwrap();
    fs::rename(scratch.path("cases"), home.join("cases")).unwrap();

    let case = home.join("cases/early_exit.toml");
    let mut command = scratch.command(&[case.to_str().unwrap()]);
    command.env("HOME", &home).env("USER", "quill");
    Run::of(&mut command).assert_exit(0, &[]);

    for name in scratch.read("reports/early_exit/.files").lines() {
        let bytes = fs::read(scratch.path("reports/early_exit").join(name)).unwrap();
        assert!(!String::from_utf8_lossy(&bytes).contains("quill"), "{name}");
    }
}

#[test]
fn a_new_report_removes_what_the_last_one_wrote_and_nothing_else() {
    let scratch = Scratch::without_tools();
    let with_long_input = scratch.edit_early_exit(&[
        ("groups = 10", "groups = 100"),
        ("fill = 1", "iota = { start = 1, step = 1 }"),
        ("expect = 1", ""),
    ]);
    scratch.run(&[with_long_input, "--no-shrink"]);
    assert!(scratch.path("reports/edited/input-1.bin").exists());

    scratch.write("reports/edited/notes.txt", "mine");
    scratch.run(&[scratch.edit_early_exit(&[])]);
    assert!(!scratch.path("reports/edited/input-1.bin").exists());
    assert!(scratch.path("reports/edited/notes.txt").exists());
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
    let compile = format!("cd alice; {clang} -c; {clang} -S; llvm-spirv-15 k.bc");
    scratch.shell(&compile).assert_exit(0, &[]);

    let folder = scratch.path("alice");
    let cl_options = format!("\ncompile_options = '-g -I{}'", folder.display());
    for (extension, options) in [("cl", &*cl_options), ("ll", ""), ("bc", ""), ("spv", "")] {
        let case = format!(
            "launch = {{ groups = 1, group_size = 1 }}\n\
             buffers.a = {{ type = 'u32', len = 2, fill = 1 }}\n\
             [kernel]\n\
             args = ['a']\n\
             file = 'alice/k.{extension}'{options}"
        );
        scratch.write(format!("{extension}.toml"), case);
        let run = scratch.run_line(&format!("{extension}.toml --device=virtual --no-shrink"));
        run.assert_exit(1, &["diverged"]);

        // The second pattern is "alice" in a recording's hexadecimal. With no match, grep gives 1.
        let report = format!("reports/{extension}");
        let grep = scratch.shell(&format!("grep -rl -e alice -e 616c696365 {report}"));
        grep.assert_exit(1, &[]);

        let replay = scratch.run_line(&format!("{report}/case.toml --device=replay --no-shrink"));
        replay.assert_exit(1, &["diverged"]);
    }
}

#[test]
fn the_issue_of_a_dropped_kernel_says_what_its_commands_show() {
    if lacks(&IGC) || lacks(&["readelf"]) {
        return;
    }
    let scratch = Scratch::new();
    let run = scratch.run_line("cases/struct_parameter.toml --device=virtual");
    run.assert_exit(0, &["kernel-missing"]);
    let issue = scratch.read("reports/struct_parameter/issue.md");
    let title = "# The build succeeds and drops a kernel with pointer and struct parameters\n";
    assert_contains(&issue, title);
    assert_contains(&issue, "should have the kernel's code as `.text.add_pair`");

    let (_, from_commands) = issue.split_once("```sh\n").unwrap();
    let (commands, _) = from_commands.split_once("```").unwrap();
    let run = scratch.shell(&format!("set -e; cd reports/struct_parameter\n{commands}"));
    run.assert_exit(0, &["Build succeeded.", "Section Headers"]);
    assert!(!run.stdout.contains(".text."), "{}", run.stdout);

    // A kernel that is built does get such a section.
    let run = scratch.run_line("cases/early_exit.toml --device=replay --no-shrink");
    run.assert_exit(0, &[]);
    let run = scratch.shell(&format!("set -e; cd reports/early_exit\n{commands}"));
    run.assert_exit(0, &[".text."]);
}

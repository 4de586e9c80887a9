//! The manual's examples run, and its links lead somewhere.

use std::fs;
use std::path::PathBuf;

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag};
use walkdir::WalkDir;

use crate::support::{FRONT_ENDS, IGC, NEW_LLVM, Scratch, assert_result, lacks, repository};

/// Lists the README and every page under `docs/`.
fn pages() -> Vec<PathBuf> {
    let mut pages = Vec::new();
    for entry in WalkDir::new(repository().join("docs"))
        .into_iter()
        .flatten()
    {
        if entry.path().is_file() {
            pages.push(entry.into_path());
        }
    }
    pages.push(repository().join("README.md"));
    pages
}

/// Returns the text of each fenced block in this language.
fn code_blocks(page: &str, language: &str) -> Vec<String> {
    let events: Vec<Event> = Parser::new(page).collect();
    let mut blocks = Vec::new();
    for pair in events.windows(2) {
        if let Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(info))) = &pair[0]
            && let Event::Text(text) = &pair[1]
            && &**info == language
        {
            blocks.push(text.to_string());
        }
    }
    blocks
}

/// A `toml` block is a whole case. A `console` block has commands after `$`, each followed by some
/// of the lines that it prints.
#[test]
fn every_example_runs() {
    if lacks(&FRONT_ENDS) || lacks(&NEW_LLVM) || lacks(&IGC) {
        return;
    }
    let mut commands_run = 0;
    for path in pages() {
        let page = fs::read_to_string(&path).unwrap();
        let scratch = Scratch::new();
        for case in code_blocks(&page, "toml") {
            assert_result(&scratch.check(case), "pass", &[]);
        }

        let session = format!("\n{}", code_blocks(&page, "console").concat());
        for step in session.split("\n$ ").skip(1) {
            let (command, shown) = step.split_once('\n').unwrap_or((step, ""));
            let run = scratch.shell(command);
            let is_as_shown = shown.lines().all(|line| run.stdout.contains(line.trim()));
            assert!(
                run.status <= 1 && is_as_shown,
                "{}: {command}\n{}{}",
                path.display(),
                run.stdout,
                run.stderr
            );
            commands_run += 1;
        }
    }
    assert!(commands_run > 5);
}

#[test]
fn every_link_to_a_file_leads_to_one() {
    for path in pages() {
        let page = fs::read_to_string(&path).unwrap();
        for event in Parser::new(&page) {
            let url = match event {
                Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => dest_url,
                _ => continue,
            };
            if url.contains("://") {
                continue;
            }
            let target = path.with_file_name(url.split('#').next().unwrap());
            assert!(target.exists(), "{}: {url}", path.display());
        }
    }
}

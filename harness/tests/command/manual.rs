//! The manual's examples run, and its links lead somewhere.

use std::fs;
use std::path::PathBuf;

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag};

use crate::support::{FRONT_ENDS, IGC, NEW_LLVM, Scratch, assert_result, lacks, repository};

fn pages() -> Vec<(PathBuf, String)> {
    let docs = walkdir::WalkDir::new(repository().join("docs"))
        .into_iter()
        .flatten()
        .map(|entry| entry.into_path());
    let paths = docs
        .filter(|path| path.is_file())
        .chain([repository().join("README.md")]);
    paths
        .map(|path| (path.clone(), fs::read_to_string(path).unwrap()))
        .collect()
}

fn blocks(page: &str, language: &str) -> Vec<String> {
    let events: Vec<_> = Parser::new(page).collect();
    let texts = events.windows(2).filter_map(|pair| match pair {
        [
            Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(info))),
            Event::Text(text),
        ] if &**info == language => Some(text.to_string()),
        _ => None,
    });
    texts.collect()
}

/// A `toml` block is a whole case. A `console` block is commands after `$`, each with some of the lines that it prints.
#[test]
fn every_example_runs() {
    if lacks(&FRONT_ENDS) || lacks(&NEW_LLVM) || lacks(&IGC) {
        return;
    }
    let mut examples = 0;
    for (path, page) in pages() {
        let scratch = Scratch::new();
        blocks(&page, "toml")
            .iter()
            .for_each(|case| assert_result(&scratch.check(case), "pass", &[]));
        for step in format!("\n{}", blocks(&page, "console").concat())
            .split("\n$ ")
            .skip(1)
        {
            let (line, expected) = step.split_once('\n').unwrap_or((step, ""));
            let run = scratch.shell(line);
            let is_as_shown = expected
                .lines()
                .all(|line| run.stdout.contains(line.trim()));
            assert!(
                run.status <= 1 && is_as_shown,
                "{}: {line}\n{}{}",
                path.display(),
                run.stdout,
                run.stderr
            );
            examples += 1;
        }
    }
    assert!(examples > 5);
}

#[test]
fn every_link_to_a_file_leads_to_one() {
    for (path, page) in pages() {
        for event in Parser::new(&page) {
            let (Event::Start(Tag::Link { dest_url, .. })
            | Event::Start(Tag::Image { dest_url, .. })) = event
            else {
                continue;
            };
            let target = path.with_file_name(dest_url.split('#').next().unwrap());
            assert!(
                dest_url.contains("://") || target.exists(),
                "{}: {dest_url}",
                path.display()
            );
        }
    }
}

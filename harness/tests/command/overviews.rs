//! JUnit, Markdown and the page, as their real readers see them.

use std::process::Command;

use crate::nightly::{before_the_second_night, first_night};
use crate::support::{Run, Scratch, lacks};

const HOSTILE: &str = "suite/z <img src=x> & `\"|\u{1}é.toml";

fn second_night() -> Scratch {
    let scratch = before_the_second_night(first_night);
    scratch.write(HOSTILE, "'</pre>]]><b>' = 1");
    scratch.line(
        "suite --device replay --baseline one.json --junit a.xml --html a.html --markdown a.md",
    );
    scratch
}

#[test]
fn a_junit_parser_counts_what_the_file_says() {
    if lacks(&["junitparser"]) {
        return;
    }
    let scratch = second_night();
    let recount = Command::new("junitparser")
        .args(["merge", "a.xml", "b.xml"])
        .current_dir(scratch.path(""))
        .status();
    assert!(recount.unwrap().success());
    for text in ["a.xml", "b.xml"].map(|name| scratch.read(name)) {
        let document = roxmltree::Document::parse(&text).unwrap();
        let totals = ["tests", "failures", "errors", "skipped"]
            .map(|key| document.root_element().attribute(key).unwrap());
        assert_eq!(totals, ["6", "1", "2", "1"]);
        assert!(
            document
                .descendants()
                .any(|node| node.attribute("name") == Some(&HOSTILE.replace('\u{1}', "\u{fffd}")))
        );
    }
}

#[test]
fn the_markdown_keeps_names_as_text() {
    let text = second_night().read("a.md");
    let mut events = pulldown_cmark::Parser::new_ext(&text, pulldown_cmark::Options::ENABLE_TABLES);
    assert!(!events.any(|event| matches!(
        event,
        pulldown_cmark::Event::InlineHtml(_) | pulldown_cmark::Event::Html(_)
    )));
    insta::assert_snapshot!(text);
}

/// Appended to the page: it clicks each filter, and leaves what is then to be seen as the title.
const VISITOR: &str =
    "<script>onload = () => document.title = ['all', 'trouble', 'new', 'fixed', 'lost', 'known'].map(kind => {
    document.getElementById('only-' + kind).click();
    const rows = [...document.querySelectorAll('#cases tbody tr')].filter(row => row.checkVisibility());
    return rows.map(row => row.cells[0].textContent['suite/'.length]).join('');
}) + ' pictures ' + [...document.images].map(image => image.naturalWidth > 0)</script>";

#[test]
fn the_page_filters_and_shows_its_pictures_in_a_browser() {
    if lacks(&["chromium"]) {
        return;
    }
    let scratch = second_night();
    let page = scratch.read("a.html").replace(
        "default-src 'none';",
        "default-src 'none'; script-src 'unsafe-inline';",
    );
    scratch.write("elsewhere/page.html", page + VISITOR);
    let mut browser = Command::new("chromium");
    browser.args([
        "--headless",
        "--no-sandbox",
        "--disable-gpu",
        "--disable-background-networking",
        "--dump-dom",
    ]);
    browser.arg(format!(
        "--user-data-dir={}",
        scratch.path("profile").display()
    ));
    let run = Run::of(browser.arg(format!(
        "file://{}",
        scratch.path("elsewhere/page.html").display()
    )));
    assert!(
        run.stdout
            .contains("<title>bmswzx,bszx,bz,m,x,s pictures true</title>"),
        "{}{}",
        run.stdout,
        run.stderr
    );
}

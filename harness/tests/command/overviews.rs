//! The JUnit, Markdown and HTML overviews of a run, as real parsers and a browser see them.

use std::process::Command;

use pulldown_cmark::{Event, Options, Parser};

use crate::nightly::before_the_second_night;
use crate::support::{Run, Scratch, lacks};

/// The path of a case that needs escaping in every format.
const AWKWARD_PATH: &str = "suite/z <img src=x> & `\"|\u{1}é.toml";

/// Runs a night that has every kind of result, and writes `a.xml`, `a.html` and `a.md`.
fn second_night() -> Scratch {
    let scratch = before_the_second_night();
    scratch.write(AWKWARD_PATH, "'</pre>]]><b>' = 1");
    scratch.run_line(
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
    // The parser counts the tests afresh as it writes them to `b.xml`.
    scratch.run_tool("junitparser", &["merge", "a.xml", "b.xml"]);

    let awkward_name = AWKWARD_PATH.replace('\u{1}', "\u{fffd}");
    for file in ["a.xml", "b.xml"] {
        let text = scratch.read(file);
        let document = roxmltree::Document::parse(&text).unwrap();
        let root = document.root_element();
        assert_eq!(root.attribute("tests"), Some("6"));
        assert_eq!(root.attribute("failures"), Some("1"));
        assert_eq!(root.attribute("errors"), Some("2"));
        assert_eq!(root.attribute("skipped"), Some("1"));

        let mut nodes = document.descendants();
        assert!(nodes.any(|node| node.attribute("name") == Some(&awkward_name)));
    }
}

#[test]
fn the_markdown_keeps_names_as_text() {
    let text = second_night().read("a.md");
    for event in Parser::new_ext(&text, Options::ENABLE_TABLES) {
        let is_html = matches!(event, Event::InlineHtml(_) | Event::Html(_));
        assert!(!is_html, "{event:?}");
    }
    insta::assert_snapshot!(text);
}

/// A script to append to the page. It clicks each filter, and notes the first letter of each case
/// that is then visible. It puts those letters in the title, with whether each picture has loaded.
const PROBE_SCRIPT: &str = "<script>
onload = () => {
    const visibleCases = ['all', 'trouble', 'new', 'fixed', 'lost', 'known'].map(filter => {
        document.getElementById('only-' + filter).click();
        const rows = [...document.querySelectorAll('#cases tbody tr')];
        const visible = rows.filter(row => row.checkVisibility());
        return visible.map(row => row.cells[0].textContent['suite/'.length]).join('');
    });
    const loaded = [...document.images].map(image => image.naturalWidth > 0);
    document.title = visibleCases + ' pictures ' + loaded;
};
</script>";

#[test]
fn the_page_filters_and_shows_its_pictures_in_a_browser() {
    if lacks(&["chromium"]) {
        return;
    }
    let scratch = second_night();
    // The page's own policy forbids scripts.
    let page = scratch.read("a.html").replace(
        "default-src 'none';",
        "default-src 'none'; script-src 'unsafe-inline';",
    );
    let page_path = scratch.path("elsewhere/page.html");
    scratch.write(&page_path, page + PROBE_SCRIPT);

    let profile = scratch.path("profile");
    let mut browser = Command::new("chromium");
    browser
        .args(["--headless", "--no-sandbox", "--disable-gpu"])
        .args(["--disable-background-networking", "--dump-dom"])
        .arg(format!("--user-data-dir={}", profile.display()))
        .arg(format!("file://{}", page_path.display()));
    let run = Run::of(&mut browser);

    let title = "<title>bmswzx,bszx,bz,m,x,s pictures true</title>";
    assert!(run.stdout.contains(title), "{}{}", run.stdout, run.stderr);
}

//! The results as JUnit XML, with a suite for each device. Only a `pass` or a `built` is a test that passed.

use std::collections::HashMap;
use std::io::{self, Write};

use quick_xml::Writer;
use quick_xml::events::{BytesDecl, BytesText, Event};

use crate::results::Item;
use crate::results::{Change, ResultSpool, RunTotals, SummaryEntry};
use crate::text;
use crate::verdict::{Status, Verdict};

type Xml<'a> = Writer<&'a mut dyn Write>;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Outcome {
    Passed,
    Failure,
    Error,
    Skipped,
}

impl Outcome {
    fn of(entry: &SummaryEntry) -> Self {
        match entry.status() {
            _ if entry.internal_error => Self::Error,
            Status::Finding => Self::Failure,
            Status::UserError => Self::Error,
            Status::Incomplete
                if entry.change == Some(Change::Lost) || entry.verdict == Verdict::NotRun =>
            {
                Self::Error
            }
            _ if entry.verdict.status() == Status::Clean => Self::Passed,
            _ => Self::Skipped,
        }
    }
}

pub fn write(sink: &mut dyn Write, spool: &ResultSpool, totals: &RunTotals) -> io::Result<()> {
    // A gap must turn the reader's light red too.
    let gaps = || {
        totals
            .gaps
            .iter()
            .map(|gap| SummaryEntry::not_run(gap.as_ref(), None, gap))
    };
    let mut counts = HashMap::<_, usize>::new();
    let outcomes = spool
        .entries()
        .map(|entry| (totals.column_of(&entry), Outcome::of(&entry)));
    outcomes
        .chain(gaps().map(|_| (None, Outcome::Error)))
        .for_each(|key| *counts.entry(key).or_default() += 1);
    let counts = |wanted: Option<Option<usize>>| {
        let kinds = [
            ("tests", None),
            ("failures", Some(Outcome::Failure)),
            ("errors", Some(Outcome::Error)),
            ("skipped", Some(Outcome::Skipped)),
        ];
        kinds.map(|(name, kind)| {
            let fitting = counts.iter().filter(|((suite, outcome), _)| {
                wanted.is_none_or(|wanted| wanted == *suite)
                    && kind.is_none_or(|kind| kind == *outcome)
            });
            (
                name,
                fitting.map(|(_, count)| count).sum::<usize>().to_string(),
            )
        })
    };

    let mut xml = Writer::new_with_indent(sink, ' ', 2);
    xml.write_event(Event::Decl(BytesDecl::new("1.0", Some("UTF-8"), None)))?;
    group(&mut xml, ("testsuites", "zediff"), &counts(None), |xml| {
        for (index, device) in totals.devices.iter().enumerate() {
            let name = device.id.as_deref().unwrap_or("reference");
            group(
                xml,
                ("testsuite", device.description.as_deref().unwrap_or(name)),
                &counts(Some(Some(index))),
                |xml| {
                    let mut own = spool
                        .entries()
                        .filter(|entry| totals.column_of(entry) == Some(index));
                    own.try_for_each(|entry| test_case(xml, name, &entry))
                },
            )?;
        }
        if totals.gaps.is_empty() {
            return Ok(());
        }
        group(xml, ("testsuite", "run"), &counts(Some(None)), |xml| {
            gaps().try_for_each(|gap| test_case(xml, "run", &gap))
        })
    })?;
    writeln!(xml.into_inner())
}

fn group(
    xml: &mut Xml,
    (tag, name): (&str, &str),
    totals: &[(&str, String)],
    inside: impl FnOnce(&mut Xml) -> io::Result<()>,
) -> io::Result<()> {
    let element = xml
        .create_element(tag)
        .with_attribute(("name", &*text(name)));
    element
        .with_attributes(totals.iter().map(|(key, count)| (*key, count.as_str())))
        .write_inner_content(inside)
        .map(drop)
}

fn test_case(xml: &mut Xml, device: &str, entry: &SummaryEntry) -> io::Result<()> {
    let element = xml.create_element("testcase");
    let element =
        element.with_attributes([("classname", &*text(device)), ("name", &text(&entry.case))]);
    let tag = match Outcome::of(entry) {
        Outcome::Passed => return element.write_empty().map(drop),
        Outcome::Failure => "failure",
        Outcome::Error => "error",
        Outcome::Skipped => "skipped",
    };
    let report = entry
        .report
        .iter()
        .map(|report| format!("report: {report}"));
    let details = text(&text::joined(
        entry.message.iter().cloned().chain(report),
        "\n",
    ));
    let inside = |xml: &mut Xml| {
        let element = xml
            .create_element(tag)
            .with_attribute(("message", Item::of(entry).description.as_str()));
        let element =
            element.with_attributes((tag != "skipped").then_some(("type", entry.verdict.name())));
        element
            .write_text_content(BytesText::new(&details))
            .map(drop)
    };
    element.write_inner_content(inside).map(drop)
}

/// XML has no way to write most control characters, or these two.
fn text(text: &str) -> String {
    text::printable(text).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}

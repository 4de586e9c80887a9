//! Writes the results as JUnit XML, with a test suite for each device. Only a `pass` or a `built`
//! counts as a test that passed.

use std::collections::HashMap;
use std::io::{self, Write};
use std::path::Path;

use quick_xml::Writer;
use quick_xml::events::{BytesDecl, BytesText, Event};

use crate::results::{Change, Item, ResultSpool, RunTotals, SummaryEntry};
use crate::text;
use crate::verdict::{Status, Verdict};

/// The name of the suite that holds what is missing from the run as a whole.
const GAPS_SUITE: &str = "run";

type Xml<'a> = Writer<&'a mut dyn Write>;

/// The four ways in which a JUnit test can end.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Outcome {
    Passed,
    Failure,
    Error,
    Skipped,
}

impl Outcome {
    fn of(entry: &SummaryEntry) -> Self {
        if entry.internal_error {
            return Self::Error;
        }
        let should_have_run =
            entry.change == Some(Change::Lost) || entry.verdict == Verdict::NotRun;
        match entry.status() {
            Status::Finding => Self::Failure,
            Status::UserError => Self::Error,
            Status::Incomplete if should_have_run => Self::Error,
            _ if entry.verdict.status() == Status::Clean => Self::Passed,
            _ => Self::Skipped,
        }
    }
}

/// The numbers of tests in a suite, or in all of them.
#[derive(Clone, Copy, Default)]
struct Counts {
    tests: usize,
    failures: usize,
    errors: usize,
    skipped: usize,
}

impl Counts {
    fn add(&mut self, outcome: Outcome) {
        self.tests += 1;
        match outcome {
            Outcome::Passed => {}
            Outcome::Failure => self.failures += 1,
            Outcome::Error => self.errors += 1,
            Outcome::Skipped => self.skipped += 1,
        }
    }
}

/// The counts of a whole run. They are attributes of opening tags, so they are worked out first.
#[derive(Default)]
struct RunCounts {
    all: Counts,
    /// The key is the index of a device, or `None` for the suite of gaps.
    by_suite: HashMap<Option<usize>, Counts>,
}

impl RunCounts {
    fn of(spool: &ResultSpool, totals: &RunTotals) -> Self {
        let mut counts = Self::default();
        for entry in spool.entries() {
            counts.add(totals.column_of(&entry), Outcome::of(&entry));
        }
        for _ in totals.errors() {
            counts.add(None, Outcome::Error);
        }
        counts
    }

    fn add(&mut self, suite: Option<usize>, outcome: Outcome) {
        self.all.add(outcome);
        self.by_suite.entry(suite).or_default().add(outcome);
    }

    fn of_suite(&self, suite: Option<usize>) -> Counts {
        self.by_suite.get(&suite).copied().unwrap_or_default()
    }
}

pub fn write(sink: &mut dyn Write, spool: &ResultSpool, totals: &RunTotals) -> io::Result<()> {
    let counts = RunCounts::of(spool, totals);
    let mut xml = Writer::new_with_indent(sink, ' ', 2);
    xml.write_event(Event::Decl(BytesDecl::new("1.0", Some("UTF-8"), None)))?;
    write_group(&mut xml, "testsuites", "zediff", counts.all, |xml| {
        for column in 0..totals.devices.len() {
            write_device_suite(xml, spool, totals, column, counts.of_suite(Some(column)))?;
        }
        let errors = totals.errors();
        if !errors.is_empty() {
            write_gaps_suite(xml, &errors, counts.of_suite(None))?;
        }
        Ok(())
    })?;
    writeln!(xml.into_inner())
}

/// Writes the results on the device whose index in `totals.devices` is `column`.
fn write_device_suite(
    xml: &mut Xml,
    spool: &ResultSpool,
    totals: &RunTotals,
    column: usize,
    counts: Counts,
) -> io::Result<()> {
    let device = &totals.devices[column];
    let class_name = device.name.as_deref().unwrap_or("reference");
    let suite_name = device.description.as_deref().unwrap_or(class_name);
    write_group(xml, "testsuite", suite_name, counts, |xml| {
        for entry in spool.entries() {
            if totals.column_of(&entry) == Some(column) {
                write_test_case(xml, class_name, &entry)?;
            }
        }
        Ok(())
    })
}

/// Writes an error for each thing that is wrong with the run as a whole, so that a CI system does
/// not show it as a success.
fn write_gaps_suite(xml: &mut Xml, gaps: &[String], counts: Counts) -> io::Result<()> {
    write_group(xml, "testsuite", GAPS_SUITE, counts, |xml| {
        for gap in gaps {
            let entry = SummaryEntry::not_run(Path::new(gap), None, gap);
            write_test_case(xml, GAPS_SUITE, &entry)?;
        }
        Ok(())
    })
}

/// Writes a `testsuites` or `testsuite` element.
fn write_group(
    xml: &mut Xml,
    tag: &str,
    name: &str,
    counts: Counts,
    write_children: impl FnOnce(&mut Xml) -> io::Result<()>,
) -> io::Result<()> {
    xml.create_element(tag)
        .with_attribute(("name", xml_safe(name).as_str()))
        .with_attribute(("tests", counts.tests.to_string().as_str()))
        .with_attribute(("failures", counts.failures.to_string().as_str()))
        .with_attribute(("errors", counts.errors.to_string().as_str()))
        .with_attribute(("skipped", counts.skipped.to_string().as_str()))
        .write_inner_content(write_children)?;
    Ok(())
}

fn write_test_case(xml: &mut Xml, class_name: &str, entry: &SummaryEntry) -> io::Result<()> {
    let test_case = xml
        .create_element("testcase")
        .with_attribute(("classname", xml_safe(class_name).as_str()))
        .with_attribute(("name", xml_safe(&entry.case).as_str()));

    let outcome = Outcome::of(entry);
    let tag = match outcome {
        Outcome::Passed => {
            test_case.write_empty()?;
            return Ok(());
        }
        Outcome::Failure => "failure",
        Outcome::Error => "error",
        Outcome::Skipped => "skipped",
    };
    test_case.write_inner_content(|xml| {
        let mut element = xml
            .create_element(tag)
            .with_attribute(("message", Item::of(entry).description.as_str()));
        if outcome != Outcome::Skipped {
            element = element.with_attribute(("type", entry.verdict.name()));
        }
        element.write_text_content(BytesText::new(&details(entry)))?;
        Ok(())
    })?;
    Ok(())
}

/// Says why a test did not pass, and where its report is.
fn details(entry: &SummaryEntry) -> String {
    let mut lines = Vec::from_iter(entry.title.clone());
    if let Some(message) = &entry.message {
        lines.push(message.clone());
    }
    if let Some(report) = &entry.report {
        lines.push(format!("report: {report}"));
    }
    xml_safe(&lines.join("\n"))
}

/// Replaces the characters that XML cannot hold: most control characters, U+FFFE and U+FFFF.
fn xml_safe(text: &str) -> String {
    text::printable(text).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}

//! Formats the result of one case on one device.

use super::page::{BOLD, DIM, Page, VERDICT_WIDTH, painted, verdict_style};
use super::{finding, messages, mismatch};
use crate::diagnostic::Diagnostic;
use crate::oracle::DecidedBy;
use crate::report::{describe, title_once_triaged};
use crate::results::{CASE_FILE, CaseResult, Finding, Reproduced};
use crate::text;
use crate::verdict::{Status, Verdict};

/// Formats a result as one line, followed by its details if it needs them. `program` is the command
/// by which the user calls zediff.
pub fn result(result: &CaseResult, program: &str) -> String {
    let mut page = Page::with_headline(&headline(result));
    if !result.needs_details() && result.assessment.evidence.trace.is_empty() {
        return page.into_text();
    }

    write_details(&mut page, result, result.finding.as_ref());
    match (&result.report, &result.finding) {
        (Some(Ok(report)), Some(finding)) => {
            page.gap();
            page.field("report", report.display());
            let case_file = report.join(CASE_FILE).display().to_string();
            finding::write_rerun_commands(&mut page, finding, program, &case_file);
        }
        (Some(Ok(report)), None) => page.field("report", report.display()),
        (Some(Err(diagnostic)), _) => write_diagnostic(&mut page, diagnostic),
        (None, _) => {}
    }
    page.gap();
    page.into_text()
}

/// Formats a finding without colours, for the `report.txt` in its folder.
pub fn report_text(result: &CaseResult, finding: &Finding) -> String {
    let mut page = Page::with_headline(&headline(result));
    write_details(&mut page, result, Some(finding));
    page.gap();
    finding::write_rerun_commands(&mut page, finding, "zediff", CASE_FILE);
    anstream::adapter::strip_str(&page.into_text()).to_string()
}

/// Returns the verdict, the path of the case and, in brackets, whatever qualifies the verdict.
fn headline(result: &CaseResult) -> String {
    let verdict = result.assessment.verdict;
    let is_known = result.known.is_some();
    let is_as_before = result.matches_baseline && verdict.status() != Status::Clean;

    let mut tags = Vec::new();
    if let Some(launch) = &result.in_program.launch {
        tags.push(format!("launch {}", launch.number));
    }
    match (&result.device, result.assessment.decided_by) {
        (_, DecidedBy::Case) if verdict == Verdict::Pass => tags.push("reference only".to_owned()),
        (Some(device), DecidedBy::Device(_) | DecidedBy::Declined) => {
            let compiler = device.compiler().filter(|_| result.shares_device_id);
            let name = match compiler {
                Some(compiler) => format!("{} with {compiler}", device.id),
                None => device.id.clone(),
            };
            tags.push(format!("{name}, {}", describe::device_kind(device)));
        }
        _ => {}
    }
    if is_known {
        tags.push("known".to_owned());
    }
    if is_as_before {
        tags.push("as before".to_owned());
    }
    if result.reproduced().is_some_and(Reproduced::is_flaky) {
        tags.push("flaky".to_owned());
    }

    let style = verdict_style(verdict, is_known || is_as_before);
    let path = result.path.display().to_string().replace('\n', "\\n");
    let mut parts = vec![
        painted(style, format!("{verdict:VERDICT_WIDTH$}")),
        painted(BOLD, path),
    ];
    if !tags.is_empty() {
        parts.push(painted(DIM, format!("({})", tags.join("; "))));
    }
    parts.join(" ")
}

/// Adds the evidence for the verdict, and then what triage learnt about the finding.
fn write_details(page: &mut Page, result: &CaseResult, finding: Option<&Finding>) {
    let assessment = &result.assessment;
    let evidence = &assessment.evidence;

    if let Some(title) = finding.and_then(|finding| title_once_triaged(result, finding)) {
        page.line(&painted(BOLD, title));
        page.gap();
    }
    write_context(page, result);
    page.listing("trace", evidence.trace.iter().map(String::as_str));
    if let Some(outcome) = &evidence.reference {
        page.listing("printed on the reference", outcome.printed().lines());
    }
    if let Some(printed) = &evidence.printed {
        page.listing("printed on the device", printed.lines());
    }

    if !assessment.diagnostics.is_empty() {
        page.gap();
    }
    for diagnostic in &assessment.diagnostics {
        write_diagnostic(page, diagnostic);
    }

    // With no device involved, it is the reference that differs from the case's `expect`.
    let actual_heading = match assessment.decided_by {
        DecidedBy::Case => "reference",
        _ => "actual",
    };
    for mismatch in &assessment.mismatches {
        mismatch::write_table(page, mismatch, actual_heading);
    }

    if assessment.verdict.status() == Status::Finding
        && let Some(agreement) = &result.agreement
    {
        page.gap();
        page.field("agreement", agreement);
    }
    if let Some(finding) = finding {
        finding::write_details(page, finding, assessment.verdict);
    }
}

/// Adds the fields that say which case ran and on what device, and any warnings.
fn write_context(page: &mut Page, result: &CaseResult) {
    if let Some(description) = &result.description {
        page.field("case", description.trim());
    }
    if let Some(original) = &result.found_in {
        page.field("found in", original.display());
    }
    if let Some(known) = &result.known
        && let Some(link) = &known.link
    {
        page.field("known", link);
    }
    if let Some(verdict) = result.gone {
        let message = format!("`{verdict}` is [[known]] for this case, and no longer happens here");
        page.field("gone", message);
    }
    if result.assessment.decided_by != DecidedBy::Case {
        write_device(page, result);
    }
    for warning in result.assessment.evidence.all_warnings() {
        page.field("warning", warning);
    }
}

fn write_device(page: &mut Page, result: &CaseResult) {
    if let Some(device) = &result.device {
        page.field("device", &device.description);
    }
    if result.is_compiled_by_driver {
        page.field(
            "front end",
            "the driver's own, which gets the source as it is",
        );
    }
    if let Some(recording) = &result.assessment.evidence.recording {
        page.field("recording", recording.origin());
    }
    if result.has_unplayed_recording {
        let hint = "the case also has recorded machine code, which `--device replay` runs";
        page.field("recording", hint);
    }
    for reason in &result.skipped_devices {
        page.field("skipped", &reason.message);
    }
}

fn write_diagnostic(page: &mut Page, diagnostic: &Diagnostic) {
    let text = if diagnostic.span.is_some() {
        messages::error(diagnostic)
    } else {
        text::printable(&diagnostic.to_string())
    };
    for line in text.lines() {
        page.line(line);
    }
}

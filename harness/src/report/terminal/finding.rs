//! Formats what triage learnt about a finding: the wrong work-items, the shrunk case, and the
//! commands that run it again.

use super::page::{DIM, Page, RED, painted};
use super::{map, mismatch};
use crate::case::{Case, Language};
use crate::oracle::WorkItemMap;
use crate::report::culprit;
use crate::results::{Finding, InstructionCounts, Minimized, Reproduced};
use crate::signature::Bug;
use crate::text;
use crate::verdict::Verdict;

/// A shrunk case or kernel that is longer than this is left to the report, and not shown.
const MAX_LISTED_LINES: usize = 40;

pub fn write_details(page: &mut Page, finding: &Finding, verdict: Verdict) {
    if let Some(map) = &finding.map {
        write_pattern(page, map);
    }

    page.gap();
    if let Some(minimized) = &finding.minimized {
        let shrinking = describe_shrinking(&finding.case, minimized, verdict);
        page.field("shrunk", shrinking);
    }
    if let Some(reproduced) = finding.reproduced {
        page.field("repeats", describe_reruns(reproduced));
    }
    if let Some(effect) = finding.describe_unoptimized(verdict) {
        page.field("optimiser", effect);
    }
    match &finding.bug {
        Some(bug) => write_bug(page, bug),
        None if matches!(verdict, Verdict::Inconclusive | Verdict::Undefined) => {}
        None => page.field(
            "shrunk",
            "not yet; this report was written before shrinking began",
        ),
    }

    write_culprit(page, finding);

    if let Some(minimized) = &finding.minimized {
        write_shrunk_case(page, &finding.case, minimized);
    }
}

fn write_bug(page: &mut Page, bug: &Bug) {
    page.field("signature", &bug.signature);
    if let Some(cause) = &bug.cause {
        page.field("cause", cause);
    }
}

fn write_culprit(page: &mut Page, finding: &Finding) {
    for (index, (label, text)) in culprit::fields(finding).into_iter().enumerate() {
        if index == 0 {
            page.gap();
        }
        page.field(label, text);
    }
    if let Some(machine_code) = culprit::machine_code(finding) {
        page.gap();
        for line in machine_code.lines() {
            let style = if line.starts_with('>') { RED } else { DIM };
            page.nested_line(&painted(style, line));
        }
    }
}

/// Adds the commands that run the finding's case, which is saved in `case_file`.
pub fn write_rerun_commands(page: &mut Page, finding: &Finding, program: &str, case_file: &str) {
    let command = |first_words: &[&str]| {
        let options = finding.arguments.iter().map(String::as_str);
        text::shell_line(first_words.iter().copied().chain(options))
    };

    let rerun = match &finding.device {
        Some(device) => command(&[program, case_file, "--device", device]),
        None => command(&[program, "check", case_file]),
    };
    page.field("rerun", rerun);

    if finding.case.kernel.recording.is_some() && finding.device.as_deref() != Some("replay") {
        let replay = command(&[program, case_file, "--device", "replay"]);
        page.field("replay", replay);
    }
}

/// Shows which work-items went wrong, in words and as a picture.
fn write_pattern(page: &mut Page, map: &WorkItemMap) {
    page.gap();
    page.field("pattern", map.pattern());
    page.gap();
    let red_mark = painted(RED, map::WRONG_MARK);
    for line in map::draw(map) {
        page.nested_line(&line.replace(map::WRONG_MARK, &red_mark));
    }
}

fn describe_shrinking(case: &Case, minimized: &Minimized, verdict: Verdict) -> String {
    let InstructionCounts { before, after } = minimized.instructions;
    let launch = text::launch(&case.launch);
    let size = if verdict == Verdict::FrontendCrashed {
        // The front end made no SPIR-V, so it is the source that was shrunk.
        text::counted(after, "line")
    } else if before == after {
        launch
    } else {
        format!("{after} of {before} instructions and {launch}")
    };

    let candidates = text::counted(minimized.candidates, "candidate");
    let mut description = format!("to {size}, in {candidates}");
    if minimized.was_cut_short {
        description += ", until --shrink-time or Ctrl-C ended it";
    }
    description
}

fn describe_reruns(reproduced: Reproduced) -> String {
    let Reproduced { runs, failed } = reproduced;
    let mut description = format!("it failed in {failed} of {runs} more runs");
    if reproduced.is_flaky() {
        description += ": the failure is flaky";
    }
    description
}

/// Shows the wrong values of the shrunk case and, if they are short, the case and its kernel.
fn write_shrunk_case(page: &mut Page, case: &Case, minimized: &Minimized) {
    // The shrunk kernel has other machine code than the original, and may rest on other rules.
    for caveat in &minimized.assessment.evidence.caveats {
        page.field("caveat", caveat);
    }
    for mismatch in &minimized.assessment.mismatches {
        mismatch::write_table(page, mismatch, "actual");
    }

    if let Ok(outline) = case.outline()
        && outline.lines().count() <= MAX_LISTED_LINES
    {
        page.gap();
        for line in outline.lines() {
            page.nested_line(&text::printable(line));
        }
    }

    let InstructionCounts { before, after } = minimized.instructions;
    let code = &case.kernel.code;
    let size = |text: &str| match code.language {
        Language::OpenClC => text.lines().count(),
        _ => after,
    };
    if let Ok(source) = code.text.read(&code.span)
        && after < before
        && size(&source.text) < MAX_LISTED_LINES
    {
        // The declarations before the first function would only bury the instructions.
        let first_function = source
            .text
            .lines()
            .position(|line| line.contains("= OpFunction "))
            .unwrap_or(0);
        page.gap();
        for line in source.text.lines().skip(first_function) {
            page.nested_line(&text::printable(line));
        }
    }
}

//! Results as text for people. It is always coloured, and whoever prints it strips what is not wanted.

mod closing;
mod page;

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};
pub use closing::{campaign, closing};

use self::page::{BOLD, DIM, GREEN, Page, RED, VERDICT_WIDTH, YELLOW, painted, style_of};
use super::picture;
use crate::device::{DeviceInfo, DeviceKind, DeviceSpec, Unavailable};
use crate::diagnostic::Diagnostic;
use crate::element::ElementType;
use crate::oracle::{DecidedBy, Mismatch};
use crate::results::{CaseResult, Finding, Reproduced};
use crate::text;
use crate::verdict::{Status, Verdict};

/// The minimal case is shown, and not only named, if it has no more lines than this.
const MAX_CASE_LINES: usize = 40;

/// One result: a line, or all there is to say. `program` is how the user calls zediff.
pub fn result(result: &CaseResult, program: &str) -> String {
    let mut page = Page::default();
    page.headline(result);
    if !result.needs_details() && result.assessment.evidence.trace.is_empty() {
        return page.0;
    }
    page.details(result, result.finding.as_ref());
    match (&result.report, &result.finding) {
        (Some(Ok(report)), Some(finding)) => {
            page.gap();
            page.field("report", report.display());
            page.rerun(
                program,
                &report.join(crate::results::CASE_FILE).display().to_string(),
                finding,
            );
        }
        (Some(Ok(report)), None) => page.field("report", report.display()),
        (Some(Err(diagnostic)), _) => page.diagnostic(diagnostic),
        _ => {}
    }
    page.gap();
    page.0
}

/// A finding in plain text, for its report's folder.
pub fn story(result: &CaseResult, finding: &Finding) -> String {
    let mut page = Page::default();
    page.headline(result);
    page.details(result, Some(finding));
    page.gap();
    page.rerun("zediff", crate::results::CASE_FILE, finding);
    anstream::adapter::strip_str(&page.0).to_string()
}

/// A line that belongs to no case.
pub fn note(kind: &str, text: &str) -> String {
    format!("{}: {}\n", painted(YELLOW, kind), text::printable(text))
}

/// One entry of `zediff devices`.
pub fn device(spec: &DeviceSpec, found: &Result<DeviceInfo, Unavailable>) -> String {
    let mut page = Page::default();
    match found {
        Ok(info) => {
            page.0 = format!(
                "{}  {} ({})\n",
                painted(GREEN, "available  "),
                painted(BOLD, &info.id),
                kind(info)
            );
            page.field("device", &info.description);
        }
        Err(why) => {
            page.0 = format!(
                "{}  {}\n",
                painted(YELLOW, "unavailable"),
                painted(BOLD, spec)
            );
            page.field("reason", &why.reason);
            page.field("remedy", &why.remedy);
        }
    }
    page.0
}

/// A fault, with its line of source if it has a place.
pub fn error(diagnostic: &Diagnostic) -> String {
    let message = text::printable(&diagnostic.message);
    let remedy = diagnostic.remedy.as_deref().map(text::printable);
    let mut group = Group::with_title(Level::ERROR.secondary_title(message));
    if let Some(span) = &diagnostic.span {
        let (line, range) = span.in_first_line();
        let snippet = Snippet::source(line)
            .line_start(span.line())
            .path(text::printable(&span.source.name));
        group = group.element(snippet.annotation(AnnotationKind::Primary.span(range)));
    }
    Renderer::styled().render(&[group.elements(remedy.map(|remedy| Level::HELP.message(remedy)))])
        + "\n"
}

impl Page {
    fn headline(&mut self, result: &CaseResult) {
        let (verdict, is_known) = (result.assessment.verdict, result.known.is_some());
        let by = match (&result.device, result.assessment.decided_by) {
            (_, DecidedBy::Case) if verdict == Verdict::Pass => Some("reference only".to_owned()),
            (Some(device), DecidedBy::Device(_) | DecidedBy::Declined) => {
                Some(format!("{}, {}", device.id, kind(device)))
            }
            _ => None,
        };
        let matches_baseline = result.matches_baseline && verdict.status() != Status::Clean;
        let is_flaky = result.reproduced().is_some_and(Reproduced::is_flaky);
        let marks = [
            ("known", is_known),
            ("as before", matches_baseline),
            ("flaky", is_flaky),
        ]
        .into_iter();
        let marks = marks.filter_map(|(mark, applies)| applies.then_some(mark));
        let tags = text::joined(by.as_deref().into_iter().chain(marks), "; ");
        self.0 += &painted(
            style_of(verdict, is_known || matches_baseline),
            format!("{verdict:VERDICT_WIDTH$}"),
        );
        self.0 += &format!(
            " {}",
            painted(BOLD, result.path.display().to_string().replace('\n', "\\n"))
        );
        self.0 += &if tags.is_empty() {
            "\n".to_owned()
        } else {
            format!(" {}\n", painted(DIM, format!("({tags})")))
        };
    }

    fn details(&mut self, result: &CaseResult, finding: Option<&Finding>) {
        self.circumstances(result);
        let assessment = &result.assessment;
        self.listing(
            "trace",
            assessment.evidence.trace.iter().map(String::as_str),
        );
        self.listing(
            "printed on the reference",
            assessment
                .evidence
                .reference
                .iter()
                .flat_map(|run| run.printed().lines()),
        );
        if !assessment.diagnostics.is_empty() {
            self.gap();
        }
        assessment
            .diagnostics
            .iter()
            .for_each(|diagnostic| self.diagnostic(diagnostic));
        let found_by = if assessment.decided_by == DecidedBy::Case {
            "reference"
        } else {
            "actual"
        };
        assessment
            .mismatches
            .iter()
            .for_each(|mismatch| self.table(mismatch, found_by));

        if let Some(agreement) = result
            .agreement
            .as_ref()
            .filter(|_| assessment.verdict.status() == Status::Finding)
        {
            self.gap();
            self.field("agreement", agreement);
        }
        let Some(finding) = finding else { return };
        if let Some(map) = &finding.map {
            self.gap();
            self.field("pattern", map.pattern());
            self.gap();
            let wrong = painted(RED, picture::WRONG);
            picture::draw(map)
                .iter()
                .for_each(|line| self.line(2, &line.replace(picture::WRONG, &wrong)));
        }
        self.minimal_case(finding, assessment.verdict);
    }

    /// What ran, and on what.
    fn circumstances(&mut self, result: &CaseResult) {
        let evidence = &result.assessment.evidence;
        result
            .description
            .iter()
            .for_each(|description| self.field("case", description.trim()));
        result
            .known
            .iter()
            .flat_map(|known| &known.link)
            .for_each(|link| self.field("known", link));
        if let Some(verdict) = result.gone {
            self.field(
                "gone",
                format!("`{verdict}` is [[known]] for this case, and no longer happens here"),
            );
        }
        if result.assessment.decided_by != DecidedBy::Case {
            result
                .device
                .iter()
                .for_each(|device| self.field("device", &device.description));
            evidence
                .recording
                .iter()
                .for_each(|recording| self.field("recording", recording.origin()));
            if result.has_unplayed_recording {
                self.field(
                    "recording",
                    "the case also has recorded machine code, which `--device replay` runs",
                );
            }
            result
                .skipped_devices
                .iter()
                .for_each(|why| self.field("skipped", &why.message));
        }
        evidence
            .all_warnings()
            .into_iter()
            .for_each(|warning| self.field("warning", warning));
    }

    fn minimal_case(&mut self, finding: &Finding, verdict: Verdict) {
        self.gap();
        if let Some(minimized) = &finding.minimized {
            let tries = text::counted(minimized.candidates, "candidate");
            let ending = if minimized.was_cut_short {
                ", until --shrink-time or Ctrl-C ended it"
            } else {
                ""
            };
            let (launch, [before, after]) = (
                text::launch(&finding.case.launch),
                [minimized.instructions.before, minimized.instructions.after],
            );
            let size = match verdict {
                Verdict::FrontendCrashed => text::counted(after, "line"),
                _ if before == after => launch,
                _ => format!("{after} of {before} instructions and {launch}"),
            };
            self.field("shrunk", format!("to {size}, in {tries}{ending}"));
        }
        if let Some(Reproduced { runs, failed }) = finding.reproduced {
            let flaky = if failed < runs {
                ": the fault is flaky"
            } else {
                ""
            };
            self.field(
                "repeats",
                format!("it failed in {failed} of {runs} more runs{flaky}"),
            );
        }
        finding
            .describe_unoptimized(verdict)
            .iter()
            .for_each(|effect| self.field("optimiser", effect));
        match &finding.signature {
            Some(signature) => self.field("signature", signature),
            None => self.field("shrunk", "not yet: this was written before shrinking began"),
        }
        let Some(minimized) = &finding.minimized else {
            return;
        };
        minimized
            .assessment
            .mismatches
            .iter()
            .for_each(|mismatch| self.table(mismatch, "actual"));
        if let Ok(outline) = finding.case.outline()
            && outline.lines().count() <= MAX_CASE_LINES
        {
            self.gap();
            outline
                .lines()
                .for_each(|line| self.line(2, &text::printable(line)));
        }
        if let Ok(code) = finding
            .case
            .kernel
            .code
            .text
            .read(&finding.case.kernel.code.span)
            && minimized.instructions.after < minimized.instructions.before.min(MAX_CASE_LINES)
        {
            let start = code
                .text
                .lines()
                .position(|line| line.contains("= OpFunction "))
                .unwrap_or(0);
            self.gap();
            code.text
                .lines()
                .skip(start)
                .for_each(|line| self.line(2, &text::printable(line)));
        }
    }

    fn rerun(&mut self, program: &str, case: &str, finding: &Finding) {
        let line = |start: &[&str]| {
            let arguments = finding.arguments.iter().map(String::as_str);
            text::shell_line(start.iter().copied().chain(arguments))
        };
        match &finding.device {
            Some(device) => self.field("rerun", line(&[program, case, "--device", device])),
            None => self.field("rerun", line(&[program, "check", case])),
        }
        if finding.case.kernel.recording.is_some() && finding.device.as_deref() != Some("replay") {
            self.field("replay", line(&[program, case, "--device", "replay"]));
        }
    }

    fn diagnostic(&mut self, diagnostic: &Diagnostic) {
        let text = if diagnostic.span.is_some() {
            error(diagnostic)
        } else {
            text::printable(&diagnostic.to_string())
        };
        text.lines().for_each(|line| self.line(1, line));
    }

    /// The first few elements that differ: what was expected, and under `heading` what was found.
    fn table(&mut self, mismatch: &Mismatch, heading: &str) {
        let ty = mismatch.ty;
        let has_ranges = mismatch
            .samples
            .iter()
            .any(|sample| sample.allowed.is_some());
        let mut rows = vec![
            [
                "element",
                "expected",
                heading,
                if has_ranges { "allowed" } else { "" },
            ]
            .map(String::from),
        ];
        rows.extend(mismatch.samples.iter().map(|sample| {
            let range = sample
                .allowed
                .map(|(least, most)| [least, most].map(|bound| ty.show(ty.round(bound))));
            let element = format!("{}[{}]", text::printable(&mismatch.name), sample.index);
            [
                element,
                value(ty, sample.expected),
                value(ty, sample.actual),
                text::joined(range.iter().flatten(), " to "),
            ]
        }));
        let [a, b, c] = [0, 1, 2].map(|column| {
            rows.iter()
                .map(|row| row[column].chars().count())
                .fold(0, usize::max)
        });
        self.gap();
        for [element, expected, actual, allowed] in &rows {
            self.line(
                2,
                &format!("{element:a$}  {expected:>b$}  {actual:>c$}  {allowed}"),
            );
        }
        if mismatch.indices.len() > mismatch.samples.len() {
            self.line(
                2,
                &format!(
                    "and {} more",
                    mismatch.indices.len() - mismatch.samples.len()
                ),
            );
        }
    }
}

/// Faults in large integers are often plain to see in their bits.
pub(super) fn value(ty: ElementType, bits: u64) -> String {
    let shown = ty.show(bits);
    if ty.is_float() || ty.integer(bits).abs() < 1 << 16 {
        return shown;
    }
    format!("{shown} (0x{bits:0digits$x})", digits = 2 * ty.size())
}

pub(super) fn kind(device: &DeviceInfo) -> &'static str {
    match device.kind {
        DeviceKind::Real => "a real driver",
        DeviceKind::Emulated => "emulated",
        DeviceKind::Compiler => "a compiler alone; nothing runs",
        DeviceKind::Replayed => "recorded machine code on an emulator",
    }
}

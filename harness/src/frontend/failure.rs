//! The verdict on a tool that failed: an error in the kernel or the case, a limit of the tool, or a
//! bug in it. Exit statuses do not tell these apart, so the tool's log is read.

use std::fmt::Display;
use std::path::Path;
use std::sync::{Arc, LazyLock};

use regex_lite::Regex;
use zediff_host::memory;
use zediff_reference::{ReadError, ReadErrorKind, Violation};

use super::release;
use super::tool::{Ending, Failure, Tool};
use crate::case::{Code, Text};
use crate::diagnostic::{Diagnostic, Rejection};
use crate::source::{SourceFile, Span};
use crate::text::pattern;
use crate::verdict::Verdict;

/// How the translator's log begins when the input is valid, but is more than it can translate.
const TRANSLATOR_LIMITS: [&str; 6] = [
    "InvalidBitWidth",
    "RequiresExtension",
    "RequiresVersion",
    "Unimplemented",
    "InvalidFunctionCall",
    "Unsupported",
];
const MAX_LOG_LINES: usize = 12;

/// Why some tools made no module.
pub struct Refusal {
    pub rejection: Rejection,
    /// Where other tools, or other IR, might do better. It is `None` if nothing would.
    pub stage: Option<Stage>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stage {
    /// A tool is missing, or too old for the input.
    Reading,
    Translating,
}

impl Stage {
    pub fn refusal(self, rejection: Rejection) -> Refusal {
        Refusal {
            rejection,
            stage: Some(self),
        }
    }
}

impl From<Rejection> for Refusal {
    fn from(rejection: Rejection) -> Self {
        Self {
            rejection,
            stage: None,
        }
    }
}

pub fn of_translator(code: &Code, tool: &Tool, failure: &Failure) -> Refusal {
    let rejection = reject(code, tool, failure);
    if failure.was_prevented() || rejection.verdict == Verdict::InvalidCase {
        rejection.into()
    } else if failure.log.contains("Producer: ") {
        Stage::Reading.refusal(rejection)
    } else {
        Stage::Translating.refusal(rejection)
    }
}

/// Explains why an assembler failed on IR that zediff has rewritten, which is no fault of the user.
pub fn of_rewrite(assembler: &Tool, failure: &Failure) -> Refusal {
    let message = format!(
        "{} could not read the IR as zediff rewrote it:{}",
        assembler.name(),
        excerpt(&failure.log)
    );
    Diagnostic::new(message)
        .with_verdict(Verdict::Unsupported)
        .into()
}

/// Gives the verdict on a failed run of `tool` on `code`. The first rule that matches decides.
pub fn reject(code: &Code, tool: &Tool, failure: &Failure) -> Rejection {
    let name = tool.name();
    if let Some(shortage) = &failure.shortage {
        let message = format!("{name} could not finish: {shortage}");
        return Diagnostic::new(message).with_verdict(Verdict::Unsupported);
    }

    let log = &failure.log;
    let input = describe_input(code);
    let refusal = Diagnostic::new(format!("{name} refused {input}:{}", excerpt(log)));
    match &failure.ending {
        Ending::Prevented(reason) => {
            Diagnostic::new(format!("{name} {reason}")).with_verdict(Verdict::Unsupported)
        }
        // This is how LLVM's back end says that it may not use an extension.
        _ if log.contains("requires the following SPIR-V extension")
            || log.contains("Unable to meet SPIR-V requirements") =>
        {
            refusal
                .remedy("allow it, as in `translator_options = \"--spirv-ext=+NAME\"`")
                .with_verdict(Verdict::Unsupported)
        }
        Ending::Died(status) => crash(code, tool, failure, status),
        _ if log.contains("Unknown command line argument") || log.contains("for the --") => {
            refusal.remedy("correct `translator_options`").into()
        }
        // Clang's driver survives its compiler, and says so.
        Ending::Refused(status) if log.contains("PLEASE submit a bug report") => {
            crash(code, tool, failure, &format!("exit status: {status}"))
        }
        _ if TRANSLATOR_LIMITS.iter().any(|limit| log.starts_with(limit)) => {
            refusal.with_verdict(Verdict::Unsupported)
        }
        _ if log.contains("Producer: ") => refusal
            .remedy(release::remedy_for_bitcode(log, tool))
            .with_verdict(Verdict::Unsupported),
        // Clang puts its name before an error in its command line, but not one in the source.
        _ if log.starts_with("clang") || log.starts_with("error: ") => refusal
            .remedy("correct `compile_options` or `build_options`")
            .into(),
        _ if log.contains("addrspacecast") => {
            let remedy = "SPIR-V casts only to and from the generic address space: keep the \
                          pointer in its own";
            refusal.remedy(remedy).with_verdict(Verdict::InvalidKernel)
        }
        _ if log.starts_with("InvalidTargetTriple") => refusal
            .remedy("add `target triple = \"spir64-unknown-unknown\"`")
            .with_verdict(Verdict::InvalidKernel),
        _ if log.starts_with("InvalidInstruction") => refusal.with_verdict(Verdict::Unsupported),
        _ => refusal.with_verdict(Verdict::InvalidKernel),
    }
}

fn crash(code: &Code, tool: &Tool, failure: &Failure, status: &dyn Display) -> Rejection {
    let mut message = format!(
        "{} died ({status}) on {}:{}\nThe command was: {}",
        tool.name(),
        describe_input(code),
        excerpt(&failure.log),
        failure.command
    );
    memory::add_note_on_limit(&mut message);
    Diagnostic::new(message).with_verdict(Verdict::FrontendCrashed)
}

/// Rejects a module of the user's that the reference cannot read.
pub fn unreadable_module(error: ReadError, span: &Span) -> Rejection {
    let verdict = match error.kind {
        ReadErrorKind::Malformed => Verdict::InvalidKernel,
        _ => Verdict::Unsupported,
    };
    Diagnostic::at(span, error.message).with_verdict(verdict)
}

/// Rejects a module from a translator that the reference cannot read. If the module is malformed,
/// that is a bug in the translator.
pub fn unreadable_output(code: &Code, translator: &Tool, error: ReadError) -> Rejection {
    if !matches!(error.kind, ReadErrorKind::Malformed) {
        return Diagnostic::new(error).with_verdict(Verdict::Unsupported);
    }
    let name = translator.name();
    let input = describe_input(code);
    let message = format!("{name} made a meaningless module from {input}: {error}");
    Diagnostic::new(message).with_verdict(Verdict::FrontendCrashed)
}

/// Rejects a module from a translator that breaks a rule which no source can have asked it to break.
pub fn invalid_output(code: &Code, translator: &str, violation: &Violation) -> Rejection {
    let input = describe_input(code);
    let message = format!(
        "{translator} made an invalid module, working on {input}: {}",
        violation.message
    );
    Diagnostic::new(message).with_verdict(Verdict::FrontendCrashed)
}

/// Returns the errors that a tool found in the user's text or its headers, if that is why it failed.
/// The tool ran in `folder`.
pub fn errors_in_source(
    failure: &Failure,
    source: &Arc<SourceFile>,
    folder: &Path,
) -> Option<Rejection> {
    let lines = failure.log.lines();
    let diagnostics: Vec<_> = lines
        .filter_map(|line| parse_error(line, source, folder))
        .collect();
    if diagnostics.is_empty() || !matches!(failure.ending, Ending::Refused(_)) {
        return None;
    }
    Some(Rejection {
        verdict: Verdict::InvalidKernel,
        diagnostics,
    })
}

/// Reads an error such as `<stdin>:3:14: error: expected ';'`, and finds it in the user's file.
fn parse_error(log_line: &str, source: &Arc<SourceFile>, folder: &Path) -> Option<Diagnostic> {
    static ERROR: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"^(.*?):(\d+):(\d+): (?:fatal )?error: (.*)"));

    let found = ERROR.captures(log_line)?;
    let (file, message) = (&found[1], &found[4]);
    let (line, column) = (found[2].parse().ok()?, found[3].parse().ok()?);
    let span = if file.ends_with("<stdin>") {
        source.at_line(line, column)
    } else if let Ok(header) = SourceFile::read(&folder.join(file)) {
        header.at_line(line, column)
    } else {
        // A `#line` directive may name any file.
        return Some(Diagnostic::new(format!("{file}:{line}: {message}")));
    };
    Some(Diagnostic {
        remedy: span.remedy_for_pasting("the kernel"),
        ..Diagnostic::at(&span, message)
    })
}

fn describe_input(code: &Code) -> String {
    match &code.text {
        Text::File(path) => path.display().to_string(),
        Text::Inline(source) => format!("the kernel in {}", source.name),
    }
}

/// Returns the start of a log, up to any stack trace. Each line is indented after a newline.
fn excerpt(log: &str) -> String {
    log.lines()
        .filter(|line| !line.trim().is_empty())
        .take_while(|line| !line.starts_with("PLEASE submit") && !line.starts_with("Stack dump"))
        .take(MAX_LOG_LINES)
        .map(|line| format!("\n  {}", line.trim()))
        .collect()
}

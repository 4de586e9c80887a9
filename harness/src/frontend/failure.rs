//! The verdict on a tool that failed: an error in the kernel or the case, a limit of the tool, or a
//! bug in it. Exit statuses do not tell these apart, so the tool's log is read.

use std::fmt::Display;
use std::sync::Arc;

use zediff_host::memory;
use zediff_reference::{ReadError, ReadErrorKind};

use super::release;
use super::tool::{Ending, Failure, Tool};
use crate::case::{Code, Language, Text};
use crate::diagnostic::{Diagnostic, Rejection};
use crate::source::{SourceFile, Span};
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
            suggest_no_optimiser(code, refusal).with_verdict(Verdict::Unsupported)
        }
        _ if log.contains("Producer: ") => refusal
            .remedy(release::remedy_for_bitcode(log, tool))
            .with_verdict(Verdict::Unsupported),
        // Clang puts its name before an error in its command line, but not one in the source.
        _ if log.starts_with("clang") || log.starts_with("error: invalid value") => {
            refusal.remedy("correct `compile_options`").into()
        }
        _ if log.contains("addrspacecast") => {
            let remedy = "SPIR-V casts only to and from the generic address space: keep the \
                          pointer in its own";
            refusal.remedy(remedy).with_verdict(Verdict::InvalidKernel)
        }
        _ if log.starts_with("InvalidTargetTriple") => refusal
            .remedy("add `target triple = \"spir64-unknown-unknown\"`")
            .with_verdict(Verdict::InvalidKernel),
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
    suggest_no_optimiser(code, Diagnostic::new(message)).with_verdict(Verdict::FrontendCrashed)
}

fn suggest_no_optimiser(code: &Code, diagnostic: Diagnostic) -> Diagnostic {
    if code.language != Language::OpenClC {
        return diagnostic;
    }
    diagnostic.remedy("the optimiser often causes this; try `compile_options = \"-O0\"`")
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

/// Returns the errors that a tool found in the user's text, if that is why it failed.
pub fn errors_in_source(failure: &Failure, source: &Arc<SourceFile>) -> Option<Rejection> {
    let lines = failure.log.lines();
    let diagnostics: Vec<_> = lines.filter_map(|line| parse_error(line, source)).collect();
    if diagnostics.is_empty() || !matches!(failure.ending, Ending::Refused(_)) {
        return None;
    }
    Some(Rejection {
        verdict: Verdict::InvalidKernel,
        diagnostics,
    })
}

/// Reads an error such as `<stdin>:3:14: error: expected ';'`, and finds it in the user's file.
fn parse_error(log_line: &str, source: &Arc<SourceFile>) -> Option<Diagnostic> {
    let (_, rest) = log_line.split_once("<stdin>:")?;
    let (position, message) = rest.split_once("error: ")?;
    let mut numbers = position.split(':');
    let line = numbers.next()?.parse().ok()?;
    let column = numbers.next()?.parse().ok()?;

    let span = source.at_line(line, column);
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

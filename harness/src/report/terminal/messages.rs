//! Formats what is not the result of a case: errors, notes and the list of devices.

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};

use super::page::{BOLD, GREEN, Page, YELLOW, painted};
use crate::device::{DeviceInfo, DeviceSpec, Unavailable};
use crate::diagnostic::Diagnostic;
use crate::report::describe;
use crate::text;

/// Formats a diagnostic as a compiler would, with its line of source if it has one.
pub fn error(diagnostic: &Diagnostic) -> String {
    let message = text::printable(&diagnostic.message);
    let mut group = Group::with_title(Level::ERROR.secondary_title(message));
    if let Some(span) = &diagnostic.span {
        let (line, range) = span.in_first_line();
        let snippet = Snippet::source(line)
            .line_start(span.line())
            .path(text::printable(&span.source.name))
            .annotation(AnnotationKind::Primary.span(range));
        group = group.element(snippet);
    }
    if let Some(remedy) = &diagnostic.remedy {
        group = group.element(Level::HELP.message(text::printable(remedy)));
    }
    Renderer::styled().render(&[group]) + "\n"
}

/// Formats a line that belongs to no case. `label` is a word such as "note" or "warning".
pub fn note(label: &str, text: &str) -> String {
    format!("{}: {}\n", painted(YELLOW, label), text::printable(text))
}

/// Formats one entry of `zediff devices`.
pub fn device(spec: &DeviceSpec, opened: &Result<DeviceInfo, Unavailable>) -> String {
    match opened {
        Ok(info) => {
            let mut page = Page::with_headline(&format!(
                "{}  {} ({})",
                painted(GREEN, "available  "),
                painted(BOLD, &info.id),
                describe::device_kind(info)
            ));
            page.field("device", &info.description);
            page.into_text()
        }
        Err(unavailable) => {
            let mut page = Page::with_headline(&format!(
                "{}  {}",
                painted(YELLOW, "unavailable"),
                painted(BOLD, spec)
            ));
            page.field("reason", &unavailable.reason);
            page.field("remedy", &unavailable.remedy);
            page.into_text()
        }
    }
}

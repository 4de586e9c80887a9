//! Lays out text as indented lines and labelled fields, and colours it.

use std::fmt::Display;

use anstyle::{AnsiColor, Style};

use crate::text;
use crate::verdict::{Status, Verdict};

pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const RED: Style = AnsiColor::Red.on_default().bold();
pub const GREEN: Style = AnsiColor::Green.on_default().bold();
pub const YELLOW: Style = AnsiColor::Yellow.on_default().bold();
const CYAN: Style = AnsiColor::Cyan.on_default().bold();

/// The length of the longest verdict.
pub const VERDICT_WIDTH: usize = "frontend-crashed".len();
/// The length of the longest label of a field.
const LABEL_WIDTH: usize = "workaround".len();

/// A block of text, which is usually a headline with indented lines below it.
#[derive(Default)]
pub struct Page {
    text: String,
}

impl Page {
    pub fn with_headline(headline: &str) -> Self {
        Self {
            text: format!("{headline}\n"),
        }
    }

    pub fn into_text(self) -> String {
        self.text
    }

    /// Adds a line that is indented once.
    pub fn line(&mut self, text: &str) {
        self.indented_line("  ", text);
    }

    /// Adds a line of a table, a picture or a listing, which is indented twice.
    pub fn nested_line(&mut self, text: &str) {
        self.indented_line("    ", text);
    }

    fn indented_line(&mut self, indent: &str, text: &str) {
        self.text += format!("{indent}{text}").trim_end();
        self.text.push('\n');
    }

    /// Adds an empty line, unless there already is one or the page has only its headline.
    pub fn gap(&mut self) {
        let has_body = self.text.lines().nth(1).is_some();
        if has_body && !self.text.ends_with("\n\n") {
            self.text.push('\n');
        }
    }

    /// Adds a label with a value beside it. The value may have several lines.
    pub fn field(&mut self, label: &str, value: impl Display) {
        let value = text::printable(&value.to_string());
        for (index, line) in value.lines().enumerate() {
            let label = if index == 0 { label } else { "" };
            let label = painted(CYAN, format!("{label:LABEL_WIDTH$}"));
            self.line(&format!("{label} {line}"));
        }
    }

    /// Adds a title with lines below it. If there are no lines, the title is left out too.
    pub fn listing<'a>(&mut self, title: &str, lines: impl Iterator<Item = &'a str>) {
        for (index, line) in lines.enumerate() {
            if index == 0 {
                self.gap();
                self.line(&painted(CYAN, title));
            }
            self.nested_line(&text::printable(line));
        }
    }
}

/// Chooses the colour of a verdict. It is excused if the case or the baseline already records it.
pub fn verdict_style(verdict: Verdict, is_excused: bool) -> Style {
    match verdict.status() {
        Status::Clean => GREEN,
        _ if is_excused => CYAN,
        Status::Finding => RED,
        Status::UserError | Status::Incomplete => YELLOW,
    }
}

/// Colours text, after removing any control characters of its own.
pub fn painted(style: Style, text: impl Display) -> String {
    format!("{style}{}{style:#}", text::printable(&text.to_string()))
}

/// Colours text, and adds spaces until it takes up `width` columns.
pub fn padded(style: Style, text: &str, width: usize) -> String {
    let spaces = width.saturating_sub(text.chars().count());
    painted(style, text) + &" ".repeat(spaces)
}

/// Returns the number of characters in the longest of the texts.
pub fn max_width<'a>(texts: impl Iterator<Item = &'a str>) -> usize {
    texts.map(|text| text.chars().count()).max().unwrap_or(0)
}

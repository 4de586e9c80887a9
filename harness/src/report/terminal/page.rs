//! Lines, labels and colours.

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

pub const VERDICT_WIDTH: usize = "frontend-crashed".len();
const LABEL_WIDTH: usize = "recording".len();

#[derive(Default)]
pub struct Page(pub String);

impl Page {
    pub fn listing<'a>(&mut self, title: &str, lines: impl Iterator<Item = &'a str>) {
        for (index, line) in lines.enumerate() {
            if index == 0 {
                self.gap();
                self.line(1, &painted(CYAN, title));
            }
            self.line(2, &text::printable(line));
        }
    }

    pub fn field(&mut self, label: &str, text: impl Display) {
        for (index, line) in text::printable(&text.to_string()).lines().enumerate() {
            let label = if index == 0 { label } else { "" };
            self.line(
                1,
                &format!("{}  {line}", painted(CYAN, format!("{label:LABEL_WIDTH$}"))),
            );
        }
    }

    pub fn line(&mut self, depth: usize, text: &str) {
        self.0 += format!("{}{text}", "  ".repeat(depth)).trim_end();
        self.0.push('\n');
    }

    /// One empty line, unless nothing but the headline comes before it.
    pub fn gap(&mut self) {
        if !self.0.ends_with("\n\n") && self.0.lines().nth(1).is_some() {
            self.0.push('\n');
        }
    }
}

pub fn style_of(verdict: Verdict, is_known: bool) -> Style {
    match verdict.status() {
        Status::Clean => GREEN,
        _ if is_known => CYAN,
        Status::Finding => RED,
        Status::UserError | Status::Incomplete => YELLOW,
    }
}

pub fn painted(style: Style, text: impl Display) -> String {
    format!("{style}{}{style:#}", text::printable(&text.to_string()))
}

pub fn padded(style: Style, text: &str, width: usize) -> String {
    painted(style, text) + &" ".repeat(width.saturating_sub(text.chars().count()))
}

//! The machine code that IGC dumps, in which each line ends in the `$N` of its vISA instruction.

use std::ops::Range;

/// How many instructions are shown on each side of the wrong ones.
const NEIGHBOURS: usize = 3;
const MAX_LINES: usize = 24;

/// A few machine instructions.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Excerpt {
    /// Each instruction, and whether it is one of the wrong ones. At least one is.
    lines: Vec<(String, bool)>,
}

/// One machine instruction.
pub struct Line {
    /// The instruction without its comment and its options for the scheduler.
    pub text: String,
    pub number: Option<u32>,
}

impl Line {
    /// Whether a disassembler's text has the same first words, up to the destination.
    pub fn is_written_as(&self, text: &str) -> bool {
        const WORDS: usize = 3;
        text.split_whitespace()
            .take(WORDS)
            .eq(self.text.split(' ').take(WORDS))
    }
}

pub fn instructions(assembly: &str) -> Vec<Line> {
    let mut lines = Vec::new();
    for line in assembly.lines() {
        let (code, comment) = line.split_once("//").unwrap_or((line, ""));
        let code = code.split('{').next().unwrap_or_default();
        let text = Vec::from_iter(code.split_whitespace()).join(" ");
        if !text.is_empty() && !text.ends_with(':') {
            let number = comment.rsplit_once('$').map(|(_, digits)| digits);
            let number = number.and_then(|it| it.split(|c: char| !c.is_ascii_digit()).next());
            lines.push(Line {
                text,
                number: number.and_then(|digits| digits.parse().ok()),
            });
        }
    }
    lines
}

impl Excerpt {
    /// Returns `None` if no machine instruction has one of these numbers.
    pub(super) fn of(assembly: &str, numbers: Range<u32>) -> Option<Self> {
        let mut lines = Vec::new();
        for Line { text, number } in instructions(assembly) {
            // A `sync` only waits.
            if !text.contains("sync.") {
                lines.push((text, number.is_some_and(|it| numbers.contains(&it))));
            }
        }
        let first = lines.iter().position(|(_, is_wrong)| *is_wrong)?;
        lines.drain(..first.saturating_sub(NEIGHBOURS));
        lines.truncate(MAX_LINES);
        let last = lines.iter().rposition(|(_, is_wrong)| *is_wrong)?;
        lines.truncate(last + 1 + NEIGHBOURS);
        Some(Self { lines })
    }

    /// Returns the instructions, with `>` before each wrong one.
    pub fn marked_lines(&self) -> Vec<String> {
        let marked = |(text, is_wrong): &(String, bool)| {
            format!("{} {text}", if *is_wrong { '>' } else { ' ' })
        };
        self.lines.iter().map(marked).collect()
    }

    /// Returns the first of the wrong instructions.
    pub fn first_wrong(&self) -> &str {
        let mut wrong = self.lines.iter().filter(|(_, is_wrong)| *is_wrong);
        wrong.next().map_or("", |(text, _)| text)
    }
}

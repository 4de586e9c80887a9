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

/// Whether an instruction is a `mov` whose source has no modifier.
fn is_plain_move(text: &str) -> bool {
    let source = text.rsplit(' ').next().unwrap_or_default();
    text.split(' ').any(|word| word == "mov")
        && !source.starts_with("-r")
        && !source.contains("(abs)")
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
        // The finalizer puts an operand into a register of the right type under the same number.
        let computes = |(text, is_wrong): &(String, bool)| *is_wrong && !is_plain_move(text);
        let start = lines.iter().position(computes).unwrap_or(0);
        for (_, is_wrong) in &mut lines[..start] {
            *is_wrong = false;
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

#[cfg(test)]
mod tests {
    use super::*;

    const ASSEMBLY: &str = "\
L0:
(W) mov (1|M0)   r3.7<1>:w  0x1:w                                  // $2
(W) sync.nop     null       {Compacted,$0.dst}                     // $2
    rol (16|M0)  r5.0<1>:ud r3.7<0;1,0>:ud r3.2<0;1,0>:d {@1}      // $2
(W) mov (1|M0)   r6.0<1>:d  -r5.0<0;1,0>:w                         // $3
    add (16|M0)  r7.0<1>:d  r6.0<0;1,0>:d  1:w                     // $3
";

    #[test]
    fn a_move_that_prepares_an_operand_is_not_the_wrong_instruction() {
        let excerpt = Excerpt::of(ASSEMBLY, 2..3).unwrap();
        assert_eq!(
            excerpt.marked_lines()[..2],
            [
                "  (W) mov (1|M0) r3.7<1>:w 0x1:w",
                "> rol (16|M0) r5.0<1>:ud r3.7<0;1,0>:ud r3.2<0;1,0>:d"
            ]
        );
    }

    #[test]
    fn a_move_with_a_modifier_may_be_the_wrong_instruction() {
        let excerpt = Excerpt::of(ASSEMBLY, 3..4).unwrap();
        assert_eq!(
            excerpt.first_wrong(),
            "(W) mov (1|M0) r6.0<1>:d -r5.0<0;1,0>:w"
        );
        assert_eq!(Excerpt::of(ASSEMBLY, 4..5), None);
    }
}

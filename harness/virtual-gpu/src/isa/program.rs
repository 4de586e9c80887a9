//! Decodes a kernel's whole listing into a [`Program`].

use std::collections::HashMap;

use super::alu::Alu;
use super::branch::{Branch, Labels};
use super::channels::Channels;
use super::dpas::Dpas;
use super::error::{DecodeError, DecodeResult, unmodelled};
use super::line::Line;
use super::register_file::Hardware;
use super::send::Send;

/// The machine code of one kernel.
#[derive(Debug)]
pub struct Program {
    pub hardware: Hardware,
    pub instructions: Vec<Instruction>,
    /// The assembly text of each instruction, for diagnostics.
    pub texts: Vec<String>,
}

#[derive(Debug)]
pub struct Instruction {
    pub channels: Channels,
    pub action: Action,
}

/// What an instruction does.
#[derive(Debug)]
pub enum Action {
    Alu(Alu),
    Dpas(Box<Dpas>),
    Send(Send),
    Branch(Branch),
    /// `sync.bar`.
    AwaitBarrier,
    /// `nop`, padding, and the forms of `sync` that wait for the scoreboard.
    Nop,
    /// An instruction that needs the named feature, which the emulator lacks.
    Unmodelled(String),
}

/// Why a text is not a kernel's machine code.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ListingError {
    /// A line is neither a label nor an instruction.
    #[error("line {line} of the machine code, `{text}`: {reason}")]
    Malformed {
        /// The line's number, counted from 1.
        line: usize,
        /// The line's text.
        text: String,
        /// What is wrong with the line.
        reason: String,
    },
    /// The code is cut short.
    #[error("the machine code has no instruction that ends a thread")]
    NoEnd,
}

impl Program {
    pub fn parse(listing: &str, hardware: Hardware) -> Result<Self, ListingError> {
        // A branch may name a later label, so all labels are collected before anything is decoded.
        let mut labels: Labels = HashMap::new();
        let mut texts = Vec::new();
        let mut line_numbers = Vec::new();
        for (index, line) in listing.lines().enumerate() {
            let code = without_comment(line).trim();
            if let Some(label) = code.strip_suffix(':') {
                labels.insert(label, texts.len());
            } else if !code.is_empty() {
                texts.push(normalize_spaces(code));
                line_numbers.push(index + 1);
            }
        }

        let mut instructions = Vec::new();
        for (index, text) in texts.iter().enumerate() {
            let instruction = match Instruction::decode(text, index, &labels, hardware) {
                Ok(instruction) => instruction,
                Err(DecodeError::Unmodelled(feature)) => Instruction {
                    channels: Channels::default(),
                    action: Action::Unmodelled(feature),
                },
                Err(DecodeError::Malformed(reason)) => {
                    return Err(ListingError::Malformed {
                        line: line_numbers[index],
                        text: text.clone(),
                        reason,
                    });
                }
            };
            instructions.push(instruction);
        }

        let program = Self {
            hardware,
            instructions,
            texts,
        };
        if !program.sends().any(|send| send.ends_thread) {
            return Err(ListingError::NoEnd);
        }
        Ok(program)
    }

    /// Whether any message may be an atomic on memory that work-groups share. A message whose
    /// descriptor is in a register may be anything.
    pub fn may_have_global_atomics(&self) -> bool {
        self.sends().any(|send| {
            send.message
                .is_none_or(|message| message.is_global_atomic())
        })
    }

    fn sends(&self) -> impl Iterator<Item = &Send> {
        self.instructions
            .iter()
            .filter_map(|instruction| match &instruction.action {
                Action::Send(send) => Some(send),
                _ => None,
            })
    }
}

impl Instruction {
    /// Decodes the instruction at `index` in its program.
    fn decode(text: &str, index: usize, labels: &Labels, hardware: Hardware) -> DecodeResult<Self> {
        let line = Line::parse(text, hardware)?;
        let (opcode, function) = line.mnemonic.split_once('.').unwrap_or((line.mnemonic, ""));
        let action = match (opcode, function) {
            ("nop", "") | ("sync", "nop" | "allrd" | "allwr") => Action::Nop,
            ("sync", "bar") => match line.operands[..] {
                [] | ["null" | "0x0"] => Action::AwaitBarrier,
                _ => return Err(unmodelled("named barriers")),
            },
            ("dpas", _) => Action::Dpas(Box::new(Dpas::decode(&line, function)?)),
            ("send" | "sendc", _) => Action::Send(Send::decode(&line, function)?),
            ("if" | "else" | "endif" | "while" | "break" | "cont", "")
            | ("join" | "jmpi" | "call" | "ret", "")
            | ("goto", "" | "b") => Action::Branch(Branch::decode(opcode, &line, index, labels)?),
            _ => Alu::decode(&line)?.map_or(Action::Nop, Action::Alu),
        };
        Ok(Self {
            channels: line.channels,
            action,
        })
    }
}

fn without_comment(line: &str) -> &str {
    match line.split_once("//") {
        Some((code, _comment)) => code,
        None => line,
    }
}

/// Leaves one space between words, and none after a comma.
fn normalize_spaces(code: &str) -> String {
    let words: Vec<_> = code.split_whitespace().collect();
    words.join(" ").replace(", ", ",")
}

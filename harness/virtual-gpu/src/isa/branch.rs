//! Decodes flow-control instructions.
//!
//! A branch names up to two labels. JIP is where the thread goes when no channel is left active,
//! and UIP is where the channels that leave will resume.

use std::collections::HashMap;

use super::error::{DecodeResult, malformed, unmodelled};
use super::line::Line;
use super::operand::parse_whole_register;
use super::register_file::{Hardware, RegisterFile};

/// The index of the instruction that follows each label.
pub type Labels<'a> = HashMap<&'a str, usize>;

/// A flow-control instruction. Every target is the index of an instruction.
#[derive(Clone, Copy, Debug)]
pub enum Branch {
    /// `if`: the channels that fail the predicate wait at `jip`.
    If { jip: usize },
    /// `else`, `break`, `cont` and a forward `goto`: the channels that take it wait at `resume`.
    Leave { jip: usize, resume: usize },
    /// `endif` and `join`.
    Join { jip: usize },
    /// `while` and a backward `goto`: the channels that take it go round again, and the rest wait
    /// at the next instruction.
    Loop { head: usize },
    /// `jmpi`: the whole thread jumps.
    Jump { target: usize },
    /// `call`: `link` is the offset of the register that receives the return address.
    Call { link: usize, target: usize },
    /// `ret`: `link` is the offset of the register that holds the return address.
    Return { link: usize },
}

impl Branch {
    /// Decodes the branch at `index` in its program.
    pub(super) fn decode(
        opcode: &str,
        line: &Line,
        index: usize,
        labels: &Labels,
    ) -> DecodeResult<Self> {
        let operands = &line.operands[..];
        let resolve = |label: &str| match labels.get(label) {
            Some(&target) => Ok(target),
            None if label.starts_with('L') => Err(malformed(format!("there is no label {label}"))),
            None => Err(unmodelled(format!("{opcode} to a computed address"))),
        };
        Ok(match (opcode, operands) {
            ("if", [jip, _]) => Self::If { jip: resolve(jip)? },
            ("goto", [_, uip]) if resolve(uip)? <= index => Self::Loop {
                head: resolve(uip)?,
            },
            ("else" | "cont" | "goto", [jip, uip]) => Self::Leave {
                jip: resolve(jip)?,
                resume: resolve(uip)?,
            },
            // UIP names the loop's `while`, and the channels resume after it.
            ("break", [jip, uip]) => Self::Leave {
                jip: resolve(jip)?,
                resume: resolve(uip)? + 1,
            },
            ("endif" | "join", [jip]) => Self::Join { jip: resolve(jip)? },
            ("while", [jip]) => Self::Loop {
                head: resolve(jip)?,
            },
            ("jmpi", [label]) => Self::Jump {
                target: resolve(label)?,
            },
            ("call", [register, label]) => Self::Call {
                link: parse_link_register(register, line.hardware)?,
                target: resolve(label)?,
            },
            ("ret", [register]) => Self::Return {
                link: parse_link_register(register, line.hardware)?,
            },
            _ => {
                return Err(malformed(format!(
                    "{opcode} does not take {} operand(s)",
                    operands.len()
                )));
            }
        })
    }
}

fn parse_link_register(text: &str, hardware: Hardware) -> DecodeResult<usize> {
    parse_whole_register(text, RegisterFile::GENERAL, hardware)?
        .ok_or_else(|| malformed("the link is null"))
}

//! SPIR-V as a list of instructions: its binary and text forms, and an index by id.
//!
//! rspirv supplies the grammar and the representation. Its own reader panics on truncated input and
//! refuses forms that clang emits, so both forms are read here, by one walk over the grammar:
//!
//! ```text
//! bytes ─► binary ─────────────────────────┐
//!                                          ├─► operands ─► Code ─► Index
//! text ──► lex ─► statements ─► assemble ──┘
//! ```

mod assemble;
mod binary;
mod disassemble;
mod enumerants;
mod grammar;
mod index;
mod lex;
mod names;
mod number;
mod operands;
mod statements;
mod version;

use std::ops::Range;
use std::sync::OnceLock;

pub(crate) use index::{Block, Decorations, EntryPoint, Function, Index, IndexedModule};
pub(crate) use rspirv::dr::{Instruction, Operand};
use rustc_hash::FxHashMap;

pub(crate) type Id = u32;

/// The specification's universal limit on the bound of ids.
const MAX_BOUND: u32 = 0x3F_FFFF;

/// The newest version that can be read is SPIR-V 1.6.
const MAX_MINOR_VERSION: u8 = 6;

/// The position of an instruction in its module.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Site(pub u32);

/// A module that follows the grammar. Nothing else has been checked.
#[derive(Debug)]
pub(crate) struct Code {
    /// The major and the minor version.
    pub version: (u8, u8),
    pub instructions: Vec<Instruction>,
    /// The binary form, little-endian.
    pub binary: Vec<u8>,
    /// For a module read from text, each instruction's bytes in that text.
    spans: Vec<Range<usize>>,
    /// The name of each id, which is set by the assembler or else generated on first use.
    names: OnceLock<FxHashMap<Id, String>>,
}

impl Code {
    pub fn at(&self, site: Site) -> &Instruction {
        &self.instructions[site.0 as usize]
    }

    /// Returns an instruction's bytes in the assembly text, if the module was read from text.
    pub fn span(&self, site: Site) -> Option<Range<usize>> {
        self.spans.get(site.0 as usize).cloned()
    }

    /// Returns every instruction, with its site.
    pub fn sites(&self) -> impl Iterator<Item = (Site, &Instruction)> {
        (0..).map(Site).zip(&self.instructions)
    }
}

/// Accessors for operands by position. Each gives `None` if the operand is absent or of another
/// kind.
pub(crate) trait Operands {
    fn id(&self, position: usize) -> Option<Id>;
    fn literal(&self, position: usize) -> Option<u64>;
    fn text(&self, position: usize) -> Option<&str>;
    /// Returns all the operands that are ids.
    fn ids(&self) -> impl Iterator<Item = Id>;
}

impl Operands for [Operand] {
    fn id(&self, position: usize) -> Option<Id> {
        self.get(position)?.id_ref_any()
    }

    fn literal(&self, position: usize) -> Option<u64> {
        match *self.get(position)? {
            Operand::LiteralBit32(word) | Operand::LiteralExtInstInteger(word) => Some(word.into()),
            Operand::LiteralBit64(bits) => Some(bits),
            _ => None,
        }
    }

    fn text(&self, position: usize) -> Option<&str> {
        match self.get(position)? {
            Operand::LiteralString(text) => Some(text),
            _ => None,
        }
    }

    fn ids(&self) -> impl Iterator<Item = Id> {
        self.iter().filter_map(Operand::id_ref_any)
    }
}

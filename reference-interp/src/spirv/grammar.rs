//! Looks instructions up in rspirv's grammar, by opcode or by name.

use std::sync::LazyLock;

use rspirv::grammar::{self, ExtInstOp, INSTRUCTION_TABLE, InstructionTable, OperandKind};
use rustc_hash::FxHashMap;

use super::enumerants::normalized_name;

/// The grammar's entry for one opcode.
pub(super) type Class = &'static grammar::Instruction<'static>;

/// The grammar of an extended instruction set, such as OpenCL.std.
pub(super) type ExtendedSet = &'static InstructionTable<ExtInstOp>;

pub(super) fn class_of(opcode: u32) -> Option<Class> {
    static BY_OPCODE: LazyLock<FxHashMap<u32, Class>> = LazyLock::new(|| {
        INSTRUCTION_TABLE
            .iter()
            .map(|class| (class.opcode as u32, class))
            .collect()
    });
    BY_OPCODE.get(&opcode).copied()
}

/// Returns the instruction with this name, which lacks the leading `Op`. A name with a vendor's
/// suffix also finds an instruction whose suffix has since changed.
pub(super) fn class_named(name: &str) -> Option<Class> {
    static BY_NAME: LazyLock<FxHashMap<&str, Class>> = LazyLock::new(|| {
        INSTRUCTION_TABLE
            .iter()
            .map(|class| (class.opname, class))
            .collect()
    });
    static BY_NORMALIZED_NAME: LazyLock<FxHashMap<String, Class>> = LazyLock::new(|| {
        INSTRUCTION_TABLE
            .iter()
            .map(|class| (normalized_name(class.opname), class))
            .collect()
    });

    if let Some(&class) = BY_NAME.get(name) {
        return Some(class);
    }
    let has_vendor_suffix = name.ends_with(|last: char| last.is_ascii_uppercase());
    if !has_vendor_suffix {
        return None;
    }
    BY_NORMALIZED_NAME.get(&normalized_name(name)).copied()
}

/// Whether an instruction has a result type, or a result id. They are its first two operands.
pub(super) fn has_operand(class: Class, kind: OperandKind) -> bool {
    class
        .operands
        .iter()
        .take(2)
        .any(|operand| operand.kind == kind)
}

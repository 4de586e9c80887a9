//! Chooses the SPIR-V version of a module that is read from assembly. The major version is always
//! 1, so the numbers here are minor versions.

use std::ops::RangeInclusive;

use rspirv::dr::{Instruction, Operand};
use rspirv::spirv::{Capability, Decoration, Op};

use super::{MAX_MINOR_VERSION, Operands};

/// The numbers of the capabilities from GroupNonUniform to GroupNonUniformQuad.
const NON_UNIFORM_CAPABILITIES: RangeInclusive<u32> =
    Capability::GroupNonUniform as u32..=Capability::GroupNonUniformQuad as u32;

/// Returns the version that the text states, or else the oldest that has what the module uses.
/// Drivers refuse, or die on, versions newer than they know.
pub(super) fn minor_version(text: &str, instructions: &[Instruction]) -> u8 {
    match stated_version(text) {
        Some(minor) if minor <= MAX_MINOR_VERSION => minor,
        _ => oldest_version(instructions),
    }
}

/// Returns the version in the comment with which the output of `spirv-dis` starts.
fn stated_version(text: &str) -> Option<u8> {
    text.split(['\n', '\r']).find_map(|line| {
        let (_, comment) = line.split_once(';')?;
        comment.trim().strip_prefix("Version: 1.")?.parse().ok()
    })
}

fn oldest_version(instructions: &[Instruction]) -> u8 {
    let declares = |extension| {
        instructions.iter().any(|instruction| {
            instruction.class.opcode == Op::Extension
                && instruction.operands.text(0) == Some(extension)
        })
    };
    // An extension makes its feature available in every version.
    let has_wrap_extension = declares("SPV_KHR_no_integer_wrap_decoration");
    let has_dot_extension = declares("SPV_KHR_integer_dot_product");

    let version_of_operand = |operand: &Operand| match *operand {
        Operand::Capability(
            Capability::SubgroupDispatch | Capability::NamedBarrier | Capability::PipeStorage,
        ) => 1,
        Operand::Capability(capability)
            if NON_UNIFORM_CAPABILITIES.contains(&(capability as u32)) =>
        {
            3
        }
        Operand::Capability(Capability::DotProduct) if !has_dot_extension => 6,
        Operand::Decoration(Decoration::MaxByteOffset) => 1,
        Operand::Decoration(Decoration::NoSignedWrap | Decoration::NoUnsignedWrap)
            if !has_wrap_extension =>
        {
            4
        }
        _ => 0,
    };
    let version_of_instruction = |instruction: &Instruction| match instruction.class.opcode {
        Op::SizeOf | Op::ModuleProcessed => 1,
        Op::ExecutionModeId | Op::DecorateId => 2,
        Op::CopyLogical | Op::PtrEqual | Op::PtrNotEqual | Op::PtrDiff => 4,
        _ => instruction
            .operands
            .iter()
            .map(version_of_operand)
            .max()
            .unwrap_or(0),
    };
    instructions
        .iter()
        .map(version_of_instruction)
        .max()
        .unwrap_or(0)
}

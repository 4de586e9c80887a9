//! A module's interface to a driver: what it imports, its variables, and its specialization
//! constants.
//!
//! These functions read the binary in place instead of building an [`Ir`](super::Ir). They run for
//! every build, where a full parse of a large module would show, and a driver must see the ids that
//! the user wrote, which `Ir::to_binary` renumbers.

use std::collections::{HashMap, HashSet};

use rspirv::spirv::{Decoration, LinkageType, MAGIC_NUMBER, Op, StorageClass};

const HEADER_WORDS: usize = 5;
/// The first word of an instruction has the opcode in these bits, and the word count above them.
const OPCODE_MASK: u32 = 0xFFFF;
const WORD_COUNT_SHIFT: u32 = 16;

/// What a module asks of the driver that builds it.
#[derive(Debug, Default)]
pub struct Interface {
    /// The linkage names of the functions that the module imports.
    pub imported_functions: Vec<String>,
    /// Whether the module has variables that keep their values from one launch to the next.
    pub has_global_variables: bool,
}

impl Interface {
    /// Returns `None` unless the bytes are a little-endian header and whole instructions.
    pub fn of(spirv: &[u8]) -> Option<Self> {
        let mut interface = Self::default();
        let mut functions = HashSet::new();
        let mut imports = Vec::new();

        let mut words = to_words(spirv)?;
        for instruction in split(&mut words)? {
            match (instruction.op(), &*instruction.operands) {
                (Some(Op::Variable), &[_, _, storage_class, ..]) => {
                    interface.has_global_variables |=
                        storage_class == StorageClass::CrossWorkgroup as u32;
                }
                (Some(Op::Function), &[_, id, ..]) => {
                    functions.insert(id);
                }
                (Some(Op::Decorate), &[target, decoration, ref name @ .., linkage])
                    if decoration == Decoration::LinkageAttributes as u32
                        && linkage == LinkageType::Import as u32 =>
                {
                    imports.push((target, literal_string(name)));
                }
                _ => {}
            }
        }

        // Variables are imported too, such as the built-ins.
        for (target, name) in imports {
            if functions.contains(&target) {
                interface.imported_functions.push(name);
            }
        }
        Some(interface)
    }
}

/// Makes the given bits the defaults of specialization constants, by SpecId, and changes nothing
/// else. Returns `None` unless the bytes are a little-endian header and whole instructions.
pub fn specialize(spirv: &[u8], constants: &[(u32, u64)]) -> Option<Vec<u8>> {
    let mut words = to_words(spirv)?;
    let instructions = split(&mut words)?;

    let mut spec_ids = HashMap::new();
    let mut type_widths = HashMap::new();
    for instruction in &instructions {
        match (instruction.op(), &*instruction.operands) {
            (Some(Op::Decorate), &[target, decoration, spec_id])
                if decoration == Decoration::SpecId as u32 =>
            {
                spec_ids.insert(target, spec_id);
            }
            (Some(Op::TypeInt | Op::TypeFloat), &[id, width, ..]) => {
                type_widths.insert(id, width);
            }
            _ => {}
        }
    }

    for mut instruction in instructions {
        if let Some(Op::SpecConstant | Op::SpecConstantTrue | Op::SpecConstantFalse) =
            instruction.op()
            && let [ty, id, ..] = *instruction.operands
            && let Some(spec_id) = spec_ids.get(&id)
            && let Some(&(_, bits)) = constants.iter().find(|(given, _)| given == spec_id)
        {
            // A Boolean has no width, and is given as one byte.
            let width = type_widths.get(&ty).copied().unwrap_or(u8::BITS);
            let bytes = (width / 8).clamp(1, 8);
            instruction.set_default(bits & (u64::MAX >> (u64::BITS - 8 * bytes)));
        }
    }
    Some(words.into_iter().flat_map(u32::to_le_bytes).collect())
}

/// One instruction, as it lies in the words of a binary.
struct Encoded<'a> {
    first_word: &'a mut u32,
    /// The result's type and id come first, if the instruction has them.
    operands: &'a mut [u32],
}

impl Encoded<'_> {
    fn op(&self) -> Option<Op> {
        Op::from_u32(*self.first_word & OPCODE_MASK)
    }

    /// Sets the value of a specialization constant, which for a Boolean is in the opcode.
    fn set_default(&mut self, bits: u64) {
        let literal = &mut self.operands[2..];
        for (word, half) in literal.iter_mut().zip([bits, bits >> 32]) {
            *word = half as u32;
        }
        if self.op() != Some(Op::SpecConstant) {
            let op = if bits == 0 {
                Op::SpecConstantFalse
            } else {
                Op::SpecConstantTrue
            };
            *self.first_word = (*self.first_word & !OPCODE_MASK) | op as u32;
        }
    }
}

fn to_words(spirv: &[u8]) -> Option<Vec<u32>> {
    let (words, []) = spirv.as_chunks() else {
        return None;
    };
    Some(words.iter().copied().map(u32::from_le_bytes).collect())
}

/// Checks the header, and splits what follows it into instructions.
fn split(words: &mut [u32]) -> Option<Vec<Encoded<'_>>> {
    let (header, mut rest) = words.split_at_mut_checked(HEADER_WORDS)?;
    if header[0] != MAGIC_NUMBER {
        return None;
    }

    let mut instructions = Vec::new();
    while let [first_word, following @ ..] = rest {
        let operand_count = (*first_word >> WORD_COUNT_SHIFT).checked_sub(1)?;
        let (operands, next) = following.split_at_mut_checked(operand_count as usize)?;
        instructions.push(Encoded {
            first_word,
            operands,
        });
        rest = next;
    }
    Some(instructions)
}

fn literal_string(words: &[u32]) -> String {
    let bytes = words.iter().flat_map(|word| word.to_le_bytes());
    let bytes: Vec<u8> = bytes.take_while(|&byte| byte != 0).collect();
    String::from_utf8_lossy(&bytes).into_owned()
}

#[cfg(test)]
mod tests {
    use zediff_reference::Module;

    use super::*;

    fn module(flag: &str, narrow: u64, wide: u64) -> Vec<u8> {
        let text = format!(
            r#"
            OpCapability Addresses
            OpCapability Kernel
            OpCapability Linkage
            OpCapability Int16
            OpCapability Int64
            OpMemoryModel Physical64 OpenCL
            OpDecorate %flag SpecId 1
            OpDecorate %narrow SpecId 2
            OpDecorate %wide SpecId 3
            OpDecorate %helper LinkageAttributes "helper" Import
            OpDecorate %counter LinkageAttributes "counter" Import
            %void = OpTypeVoid
            %bool = OpTypeBool
            %u16 = OpTypeInt 16 0
            %u64 = OpTypeInt 64 0
            %pointer = OpTypePointer CrossWorkgroup %u64
            %signature = OpTypeFunction %void
            %flag = OpSpecConstant{flag} %bool
            %narrow = OpSpecConstant %u16 {narrow}
            %wide = OpSpecConstant %u64 {wide}
            %counter = OpVariable %pointer CrossWorkgroup
            %helper = OpFunction %void None %signature
            OpFunctionEnd
            "#
        );
        Module::from_assembly(&text).unwrap().binary().to_vec()
    }

    #[test]
    fn an_interface_has_imported_functions_and_global_variables() {
        let interface = Interface::of(&module("True", 0, 0)).unwrap();
        assert_eq!(interface.imported_functions, ["helper"]);
        assert!(interface.has_global_variables);
    }

    #[test]
    fn specializing_changes_only_the_defaults() {
        let original = module("False", 5, 6);
        assert_eq!(specialize(&original, &[]).unwrap(), original);

        let constants = [(1, 1), (2, 0x1_0007), (3, 1 << 40), (4, 9)];
        let specialized = specialize(&original, &constants).unwrap();
        assert_eq!(specialized, module("True", 7, 1 << 40));
    }

    #[test]
    fn a_truncated_binary_is_refused() {
        let whole = module("True", 0, 0);
        // The last two cut through a word, and through the `OpFunction`.
        for length in [0, 16, whole.len() - 1, whole.len() - 8] {
            assert!(Interface::of(&whole[..length]).is_none());
            assert!(specialize(&whole[..length], &[]).is_none());
        }
    }
}

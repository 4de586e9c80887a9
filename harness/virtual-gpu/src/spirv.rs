//! Inspects and specializes a SPIR-V binary, without compiling or validating it.

use std::collections::{HashMap, HashSet};

use rspirv::grammar::{INSTRUCTION_TABLE, OperandKind, OperandQuantifier};
use rspirv::spirv::{Capability, Decoration, LinkageType, MAGIC_NUMBER, Op, StorageClass};

const HEADER_WORDS: usize = 5;
/// An instruction's first word has the word count in its high half, and the opcode in its low half.
const WORD_COUNT_SHIFT: u32 = 16;

/// The instructions that hold only debug information.
const DEBUG_OPS: [Op; 9] = [
    Op::Source,
    Op::SourceContinued,
    Op::SourceExtension,
    Op::Name,
    Op::MemberName,
    Op::String,
    Op::Line,
    Op::NoLine,
    Op::ModuleProcessed,
];

/// A module, cut into instructions.
#[derive(Clone, Debug)]
pub struct Binary {
    header: Vec<u32>,
    instructions: Vec<Instruction>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
struct Instruction {
    opcode: u16,
    /// Every word after the first, including the result type and the result id.
    operands: Vec<u32>,
}

impl Instruction {
    fn is(&self, op: Op) -> bool {
        u32::from(self.opcode) == op as u32
    }

    /// Replaces each id as `new_ids` says, and gives the next number to an id that is not yet
    /// there.
    fn renumbered(&self, new_ids: &mut HashMap<u32, u32>) -> Option<Self> {
        use OperandKind::*;

        let grammar = INSTRUCTION_TABLE.lookup_opcode(self.opcode.into())?;
        let mut renumbered = self.clone();
        let mut rest = &mut renumbered.operands[..];
        for operand in grammar.operands {
            let word_count = if operand.kind == LiteralString {
                // A string ends with the first word whose last byte is zero.
                rest.iter().take_while(|&&word| word >> 24 != 0).count() + 1
            } else if operand.quantifier == OperandQuantifier::ZeroOrMore {
                rest.len()
            } else {
                1
            };
            let (words, after) = rest.split_at_mut(word_count.min(rest.len()));
            rest = after;

            match operand.kind {
                IdResultType | IdResult | IdRef | IdScope | IdMemorySemantics | PairIdRefIdRef => {
                    for id in words {
                        let next_id = new_ids.len() as u32;
                        *id = *new_ids.entry(*id).or_insert(next_id);
                    }
                }
                PairLiteralIntegerIdRef
                | PairIdRefLiteralInteger
                | LiteralSpecConstantOpInteger => return None,
                _ => {}
            }
        }
        Some(renumbered)
    }
}

impl Binary {
    /// Returns `None` unless the bytes are a little-endian header and whole instructions.
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        let (words, []) = bytes.as_chunks() else {
            return None;
        };
        let words: Vec<u32> = words.iter().map(|&word| u32::from_le_bytes(word)).collect();
        let (header, mut rest) = words.split_at_checked(HEADER_WORDS)?;
        if header[0] != MAGIC_NUMBER {
            return None;
        }

        let mut instructions = Vec::new();
        while let Some((&first_word, after_first)) = rest.split_first() {
            let word_count = (first_word >> WORD_COUNT_SHIFT) as usize;
            let (operands, after_operands) =
                after_first.split_at_checked(word_count.checked_sub(1)?)?;
            instructions.push(Instruction {
                opcode: first_word as u16,
                operands: operands.to_vec(),
            });
            rest = after_operands;
        }
        Some(Self {
            header: header.to_vec(),
            instructions,
        })
    }

    /// Encodes the module as a binary again.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut words = self.header.clone();
        for Instruction { opcode, operands } in &self.instructions {
            let word_count = operands.len() as u32 + 1;
            words.push((word_count << WORD_COUNT_SHIFT) | u32::from(*opcode));
            words.extend_from_slice(operands);
        }
        little_endian_bytes(&words)
    }

    /// The operands of each instruction that has this opcode.
    fn operands_of(&self, op: Op) -> impl Iterator<Item = &[u32]> {
        self.instructions
            .iter()
            .filter(move |instruction| instruction.is(op))
            .map(|instruction| &instruction.operands[..])
    }

    /// Whether the module declares the capability.
    pub fn declares(&self, capability: Capability) -> bool {
        self.operands_of(Op::Capability)
            .any(|operands| operands == [capability as u32])
    }

    /// Whether the module has variables that keep their values from one launch to the next.
    pub fn has_global_variables(&self) -> bool {
        self.operands_of(Op::Variable)
            .any(|operands| match *operands {
                [_ty, _id, storage_class, ..] => {
                    storage_class == StorageClass::CrossWorkgroup as u32
                }
                _ => false,
            })
    }

    /// How many kernels the module has.
    pub fn entry_point_count(&self) -> usize {
        self.operands_of(Op::EntryPoint).count()
    }

    /// Whether the module imports any function.
    pub fn imports_functions(&self) -> bool {
        !self.imported_functions().is_empty()
    }

    /// The names of the functions that the module imports.
    pub fn imported_functions(&self) -> Vec<String> {
        let mut functions = HashSet::new();
        for operands in self.operands_of(Op::Function) {
            if let [_ty, id, ..] = operands {
                functions.insert(id);
            }
        }

        let mut names = Vec::new();
        for operands in self.operands_of(Op::Decorate) {
            if let [target, decoration, name @ .., linkage] = operands
                && *decoration == Decoration::LinkageAttributes as u32
                && *linkage == LinkageType::Import as u32
                && functions.contains(target)
            {
                names.push(decode_string(name));
            }
        }
        names
    }

    /// Maps the result id of each specialization constant to its SpecId.
    fn spec_ids(&self) -> HashMap<u32, u32> {
        let mut spec_ids = HashMap::new();
        for operands in self.operands_of(Op::Decorate) {
            if let [target, decoration, spec_id] = *operands
                && decoration == Decoration::SpecId as u32
            {
                spec_ids.insert(target, spec_id);
            }
        }
        spec_ids
    }

    /// Maps the id of each integer or float type to its width in bits.
    fn type_widths(&self) -> HashMap<u32, u32> {
        let mut widths = HashMap::new();
        for op in [Op::TypeInt, Op::TypeFloat] {
            for operands in self.operands_of(op) {
                if let [id, width, ..] = *operands {
                    widths.insert(id, width);
                }
            }
        }
        widths
    }

    /// Changes the defaults of specialization constants. Each pair is a SpecId and its new bits.
    pub fn specialize_with(&mut self, constants: &[(u32, u64)]) {
        self.specialize(|spec_id, _size| {
            let (_, bits) = constants.iter().find(|(id, _)| *id == spec_id)?;
            Some(*bits)
        });
    }

    /// Changes the defaults of specialization constants. `value` takes a constant's SpecId and its
    /// size in bytes, from 1 to 8. It returns the new bits, or `None` to keep the default.
    pub fn specialize(&mut self, value: impl Fn(u32, usize) -> Option<u64>) {
        let spec_ids = self.spec_ids();
        let widths = self.type_widths();
        for instruction in &mut self.instructions {
            let is_boolean =
                instruction.is(Op::SpecConstantTrue) || instruction.is(Op::SpecConstantFalse);
            if !is_boolean && !instruction.is(Op::SpecConstant) {
                continue;
            }
            let [ty, id, literal @ ..] = &mut instruction.operands[..] else {
                continue;
            };

            let size = match widths.get(ty) {
                Some(&width) => (width as usize / 8).clamp(1, 8),
                // A Boolean has no width, and its value is given as one byte.
                None => 1,
            };
            let Some(bits) = spec_ids.get(id).and_then(|&spec_id| value(spec_id, size)) else {
                continue;
            };
            let bits = bits & (u64::MAX >> (64 - 8 * size));

            for (word, new_word) in literal.iter_mut().zip([bits as u32, (bits >> 32) as u32]) {
                *word = new_word;
            }
            if is_boolean {
                let op = match bits {
                    0 => Op::SpecConstantFalse,
                    _ => Op::SpecConstantTrue,
                };
                instruction.opcode = op as u16;
            }
        }
    }

    /// Whether the two modules differ at most in their headers, their debug information and the
    /// numbering of their ids.
    pub fn is_same_program(&self, other: &Self) -> bool {
        if self.without_debug_info().eq(other.without_debug_info()) {
            return true;
        }
        let renumbered = self.renumbered();
        renumbered.is_some() && renumbered == other.renumbered()
    }

    fn without_debug_info(&self) -> impl Iterator<Item = &Instruction> {
        self.instructions
            .iter()
            .filter(|instruction| !DEBUG_OPS.iter().any(|&op| instruction.is(op)))
    }

    /// Returns the instructions without debug information, and with ids numbered in the order in
    /// which they first appear. Returns `None` if the grammar alone does not tell which words are
    /// ids.
    fn renumbered(&self) -> Option<Vec<Instruction>> {
        let mut new_ids = HashMap::new();
        let mut instructions = Vec::new();
        for instruction in self.without_debug_info() {
            instructions.push(instruction.renumbered(&mut new_ids)?);
        }
        Some(instructions)
    }
}

fn little_endian_bytes(words: &[u32]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

/// Decodes a literal string, which ends at its first zero byte.
fn decode_string(words: &[u32]) -> String {
    let bytes = little_endian_bytes(words);
    let length = bytes.iter().take_while(|&&byte| byte != 0).count();
    String::from_utf8_lossy(&bytes[..length]).into_owned()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use rspirv::binary::Assemble;
    use rspirv::dr::{Builder, Operand};

    use super::*;

    /// Builds a module that has a 64-bit constant with SpecId 1, and a Boolean one with SpecId 2.
    fn constants(unused_ids: u32, wide: u64, truth: bool) -> Binary {
        let mut builder = Builder::new();
        for _ in 0..unused_ids {
            builder.id();
        }
        let long = builder.type_int(64, 0);
        let bool = builder.type_bool();
        let wide = builder.spec_constant_bit64(long, wide);
        let truth = if truth {
            builder.spec_constant_true(bool)
        } else {
            builder.spec_constant_false(bool)
        };
        builder.name(wide, format!("after{unused_ids}"));
        builder.decorate(wide, Decoration::SpecId, [Operand::LiteralBit32(1)]);
        builder.decorate(truth, Decoration::SpecId, [Operand::LiteralBit32(2)]);
        Binary::parse(&little_endian_bytes(&builder.module().assemble())).unwrap()
    }

    #[test]
    fn ids_and_names_do_not_make_another_program_but_literals_do() {
        assert!(constants(0, 3, true).is_same_program(&constants(1, 3, true)));
        // The literal changes from 3 to 4, just as the id 3 does.
        assert!(!constants(0, 3, true).is_same_program(&constants(1, 4, true)));
        assert!(!constants(0, 3, true).is_same_program(&constants(0, 3, false)));
    }

    #[test]
    fn specializing_replaces_the_defaults() {
        let mut module = constants(0, 3, true);
        module.specialize(|spec_id, bytes| {
            Some(if (spec_id, bytes) == (1, 8) {
                5 << 32 | 6
            } else {
                0x100
            })
        });
        assert_eq!(
            module.to_bytes(),
            constants(0, 5 << 32 | 6, false).to_bytes()
        );
    }

    proptest! {
        #![proptest_config(crate::testing::deterministic_config())]

        #[test]
        fn a_damaged_module_is_refused_or_round_trips(
            position: prop::sample::Index,
            byte: u8,
            cut in 0..9_usize,
        ) {
            let mut bytes = constants(0, 3, true).to_bytes();
            *position.get_mut(&mut bytes) = byte;
            bytes.truncate(bytes.len() - cut);
            if let Some(mut module) = Binary::parse(&bytes) {
                prop_assert_eq!(module.to_bytes(), bytes);
                module.specialize(|_, _| Some(1));
                module.renumbered();
            }
        }
    }
}

//! What a driver needs to know of a SPIR-V binary without compiling it.

use std::collections::{HashMap, HashSet};

use rspirv::grammar::{INSTRUCTION_TABLE, OperandKind, OperandQuantifier};
use rspirv::spirv::{Capability, Decoration, LinkageType, MAGIC_NUMBER, Op, StorageClass};

const HEADER_WORDS: usize = 5;

/// A module, cut into instructions.
#[derive(Clone, Debug)]
pub struct Binary {
    header: Vec<u32>,
    instructions: Vec<Instruction>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
struct Instruction {
    opcode: u16,
    operands: Vec<u32>,
}

impl Instruction {
    fn is(&self, op: Op) -> bool {
        u32::from(self.opcode) == op as u32
    }
}

impl Binary {
    /// `None` unless the bytes are a little-endian header and whole instructions.
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        let (words, []) = bytes.as_chunks() else {
            return None;
        };
        let words: Vec<u32> = words.iter().map(|&word| u32::from_le_bytes(word)).collect();
        let (header, mut rest) = words
            .split_at_checked(HEADER_WORDS)
            .filter(|_| words[0] == MAGIC_NUMBER)?;
        let mut instructions = Vec::new();
        while let [first, behind @ ..] = rest {
            let (operands, behind) =
                behind.split_at_checked((first >> 16).checked_sub(1)? as usize)?;
            instructions.push(Instruction {
                opcode: *first as u16,
                operands: operands.to_vec(),
            });
            rest = behind;
        }
        Some(Self {
            header: header.to_vec(),
            instructions,
        })
    }

    /// The binary again.
    pub fn to_bytes(&self) -> Vec<u8> {
        let body = self
            .instructions
            .iter()
            .flat_map(|Instruction { opcode, operands }| {
                [(operands.len() as u32 + 1) << 16 | u32::from(*opcode)]
                    .into_iter()
                    .chain(operands.iter().copied())
            });
        self.header
            .iter()
            .copied()
            .chain(body)
            .flat_map(u32::to_le_bytes)
            .collect()
    }

    fn operands_of(&self, op: Op) -> impl Iterator<Item = &[u32]> {
        self.instructions
            .iter()
            .filter(move |instruction| instruction.is(op))
            .map(|found| &found.operands[..])
    }

    /// Whether it declares the capability.
    pub fn declares(&self, capability: Capability) -> bool {
        self.operands_of(Op::Capability)
            .any(|operands| operands == [capability as u32])
    }

    /// Whether it has variables that keep their values from one launch to the next.
    pub fn has_global_variables(&self) -> bool {
        self.operands_of(Op::Variable)
            .any(|operands| operands.get(2) == Some(&(StorageClass::CrossWorkgroup as u32)))
    }

    /// How many kernels it has.
    pub fn entry_point_count(&self) -> usize {
        self.operands_of(Op::EntryPoint).count()
    }

    /// The names of the functions that it imports.
    pub fn imported_functions(&self) -> Vec<String> {
        let functions: HashSet<&u32> = self
            .operands_of(Op::Function)
            .filter_map(|operands| operands.get(1))
            .collect();
        let mut names = Vec::new();
        for operands in self.operands_of(Op::Decorate) {
            if let [target, decoration, name @ .., linkage] = operands
                && *decoration == Decoration::LinkageAttributes as u32
                && *linkage == LinkageType::Import as u32
                && functions.contains(target)
            {
                let bytes = name
                    .iter()
                    .flat_map(|word| word.to_le_bytes())
                    .take_while(|&byte| byte != 0);
                names.push(String::from_utf8_lossy(&bytes.collect::<Vec<_>>()).into_owned());
            }
        }
        names
    }

    /// The SpecId of each specialization constant, by its id.
    fn spec_ids(&self) -> HashMap<u32, u32> {
        let spec_id = |operands: &[u32]| match *operands {
            [target, decoration, spec_id] if decoration == Decoration::SpecId as u32 => {
                Some((target, spec_id))
            }
            _ => None,
        };
        self.operands_of(Op::Decorate).filter_map(spec_id).collect()
    }

    /// Makes the given values the defaults of specialization constants. `value` takes a SpecId and a size in bytes.
    pub fn specialize_with(&mut self, constants: &[(u32, u64)]) {
        self.specialize(|wanted, _| {
            constants
                .iter()
                .find(|(id, _)| *id == wanted)
                .map(|(_, bits)| *bits)
        });
    }

    /// The same, where `value` has each SpecId and the size of its constant.
    pub fn specialize(&mut self, value: impl Fn(u32, usize) -> Option<u64>) {
        let spec_ids = self.spec_ids();
        let numeric = self
            .operands_of(Op::TypeInt)
            .chain(self.operands_of(Op::TypeFloat));
        let widths: HashMap<u32, u32> = numeric
            .filter_map(|words| Some((*words.first()?, *words.get(1)?)))
            .collect();
        for instruction in &mut self.instructions {
            let is_boolean =
                instruction.is(Op::SpecConstantTrue) || instruction.is(Op::SpecConstantFalse);
            if !is_boolean && !instruction.is(Op::SpecConstant) {
                continue;
            }
            let [ty, id, literal @ ..] = &mut instruction.operands[..] else {
                continue;
            };
            let bytes = widths
                .get(ty)
                .map_or(1, |&bits| (bits as usize / 8).clamp(1, 8));
            let Some(bits) = spec_ids.get(id).and_then(|&spec_id| value(spec_id, bytes)) else {
                continue;
            };
            let bits = bits & u64::MAX >> (64 - 8 * bytes);
            literal
                .iter_mut()
                .zip([bits, bits >> 32])
                .for_each(|(word, half)| *word = half as u32);
            if is_boolean {
                instruction.opcode = if bits != 0 {
                    Op::SpecConstantTrue
                } else {
                    Op::SpecConstantFalse
                } as u16;
            }
        }
    }

    /// Whether the two differ at most in their headers, their debug names and the numbers of their ids.
    pub fn is_same_program(&self, other: &Self) -> bool {
        self.meaningful().eq(other.meaningful())
            || self
                .renumbered()
                .is_some_and(|own| other.renumbered() == Some(own))
    }

    fn meaningful(&self) -> impl Iterator<Item = &Instruction> {
        use Op::*;
        let debug = [
            Source,
            SourceContinued,
            SourceExtension,
            Name,
            MemberName,
            String,
            Line,
            NoLine,
            ModuleProcessed,
        ];
        self.instructions
            .iter()
            .filter(move |instruction| !debug.iter().any(|&op| instruction.is(op)))
    }

    /// With ids numbered as they first appear. `None` where the grammar alone does not tell which words are ids.
    fn renumbered(&self) -> Option<Vec<Instruction>> {
        let mut numbers = HashMap::new();
        let mut instructions: Vec<_> = self.meaningful().cloned().collect();
        for instruction in &mut instructions {
            let mut words = instruction.operands.iter_mut();
            for operand in INSTRUCTION_TABLE
                .lookup_opcode(instruction.opcode.into())?
                .operands
            {
                use OperandKind::*;
                let count = if operand.quantifier == OperandQuantifier::ZeroOrMore {
                    usize::MAX
                } else {
                    1
                };
                match operand.kind {
                    IdResultType | IdResult | IdRef | IdScope | IdMemorySemantics
                    | PairIdRefIdRef => {
                        for id in words.by_ref().take(count) {
                            let next = numbers.len() as u32;
                            *id = *numbers.entry(*id).or_insert(next);
                        }
                    }
                    LiteralString => _ = words.find(|word| **word >> 24 == 0),
                    PairLiteralIntegerIdRef
                    | PairIdRefLiteralInteger
                    | LiteralSpecConstantOpInteger => return None,
                    _ => words.by_ref().take(count).for_each(drop),
                }
            }
        }
        Some(instructions)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use rspirv::binary::Assemble;
    use rspirv::dr::{Builder, Operand};

    use super::*;

    /// A 64-bit constant with SpecId 1, and a Boolean one with SpecId 2.
    fn constants(unused_ids: u32, wide: u64, truth: bool) -> Binary {
        let mut builder = Builder::new();
        (0..unused_ids).for_each(|_| _ = builder.id());
        let (long, bool) = (builder.type_int(64, 0), builder.type_bool());
        let wide = builder.spec_constant_bit64(long, wide);
        let truth = if truth {
            builder.spec_constant_true(bool)
        } else {
            builder.spec_constant_false(bool)
        };
        builder.name(wide, format!("after{unused_ids}"));
        builder.decorate(wide, Decoration::SpecId, [Operand::LiteralBit32(1)]);
        builder.decorate(truth, Decoration::SpecId, [Operand::LiteralBit32(2)]);
        Binary::parse(
            &builder
                .module()
                .assemble()
                .into_iter()
                .flat_map(u32::to_le_bytes)
                .collect::<Vec<_>>(),
        )
        .unwrap()
    }

    #[test]
    fn ids_and_names_do_not_make_another_program_but_literals_do() {
        assert!(constants(0, 3, true).is_same_program(&constants(1, 3, true)));
        // 4 is also what the id 3 becomes.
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
        #![proptest_config(crate::testing::quick())]

        #[test]
        fn a_damaged_module_is_refused_or_survives_whole(place: prop::sample::Index, byte: u8, cut in 0..9_usize) {
            let mut bytes = constants(0, 3, true).to_bytes();
            *place.get_mut(&mut bytes) = byte;
            bytes.truncate(bytes.len() - cut);
            if let Some(mut module) = Binary::parse(&bytes) {
                prop_assert_eq!(module.to_bytes(), bytes);
                module.specialize(|_, _| Some(1));
                module.renumbered();
            }
        }
    }
}

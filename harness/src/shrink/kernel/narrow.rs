//! Fewer lanes for all the vectors of one length.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use rspirv::spirv::StorageClass;

use super::draft::Draft;
use crate::case::Arg;
use crate::ir::{Id, Instruction, InstructionExt, Op, Operand, Types};

impl Draft {
    pub fn narrow(&mut self, len: u32, kept: Range<u32>) {
        let types = Types::of(&self.ir);
        let is_built_in = |ty: Id| {
            self.ir
                .globals
                .iter()
                .any(|found| types.pointer(found.id()) == Some((StorageClass::Input, ty)))
        };
        let is_chosen = |found: &&Instruction| {
            found.op() == Op::TypeVector
                && found.literal_at(1) == u64::from(len)
                && !is_built_in(found.id())
        };
        let vectors: HashMap<Id, Id> = self
            .ir
            .globals
            .iter()
            .filter(is_chosen)
            .map(|vector| (vector.id(), vector.id_at(0)))
            .collect();
        let narrowed: HashSet<Id> = self
            .ir
            .instructions()
            .filter(|found| vectors.contains_key(&found.ty()))
            .map(InstructionExt::id)
            .collect();
        let touches = |found: &&Instruction| {
            narrowed.contains(&found.id()) || found.ids().any(|id| narrowed.contains(&id))
        };
        if self
            .ir
            .instructions()
            .filter(touches)
            .any(|found| self.needs_its_length(found))
        {
            return;
        }

        let (is_scalar, lanes) = (kept.len() == 1, kept.start as usize..kept.end as usize);
        let lane = |old: u64| (old as u32).clamp(kept.start, kept.end - 1) - kept.start;
        let mut replacements = if is_scalar {
            vectors.clone()
        } else {
            HashMap::new()
        };
        let code = self
            .ir
            .functions
            .iter_mut()
            .flat_map(|function| function.instructions_mut());
        for instruction in self.ir.globals.iter_mut().chain(code) {
            let (id, is_narrowed) = (instruction.id(), narrowed.contains(&instruction.id()));
            let same_as = match instruction.op() {
                Op::TypeVector if vectors.contains_key(&id) => {
                    instruction.operands[1] = (kept.len() as u32).into();
                    None
                }
                Op::ConstantComposite | Op::CompositeConstruct
                    if is_narrowed && instruction.operands.len() == len as usize =>
                {
                    instruction.operands = instruction.operands[lanes.clone()].to_vec();
                    Some(instruction.id_at(0))
                }
                Op::CompositeExtract if narrowed.contains(&instruction.id_at(0)) => {
                    instruction.operands[1] = lane(instruction.literal_at(1)).into();
                    Some(instruction.id_at(0))
                }
                Op::CompositeInsert if is_narrowed => {
                    let is_kept = kept.contains(&(instruction.literal_at(2) as u32));
                    replacements.extend((!is_kept).then(|| (id, instruction.id_at(1))));
                    instruction.operands[2] = lane(instruction.literal_at(2)).into();
                    is_kept.then(|| instruction.id_at(0))
                }
                Op::VectorShuffle if is_narrowed => {
                    let pick = |at: usize| {
                        (
                            instruction.literal_at(2 + at) / u64::from(len) % 2,
                            instruction.literal_at(2 + at) % u64::from(len),
                        )
                    };
                    let picks: Vec<_> = lanes.clone().map(pick).collect();
                    instruction.operands.truncate(2);
                    instruction
                        .operands
                        .extend(picks.iter().map(|&(side, old)| {
                            Operand::from(side as u32 * kept.len() as u32 + lane(old))
                        }));
                    Some(instruction.id_at(picks[0].0 as usize))
                }
                // The alignment that it states is that of the wider vector.
                op @ (Op::Load | Op::Store) => {
                    instruction
                        .operands
                        .truncate(if op == Op::Load { 1 } else { 2 });
                    None
                }
                _ => None,
            };
            replacements.extend(same_as.filter(|_| is_scalar).map(|other| (id, other)));
        }
        self.remove_definitions(&replacements);
        self.ir
            .globals
            .retain(|global| !replacements.contains_key(&global.id()));
        self.ir.substitute(&replacements);
        for arg in self.case.leaf_args_mut() {
            if let Arg::Numbers { lanes: given, .. } = arg
                && given.len() == len as usize
            {
                *given = given[lanes.clone()].to_vec();
            }
        }
    }

    fn needs_its_length(&self, instruction: &Instruction) -> bool {
        use Op::*;
        let name = self
            .ir
            .library_call(instruction)
            .map(|function| format!("{function:?}"))
            .unwrap_or_default();
        matches!(
            instruction.op(),
            Dot | VectorTimesScalar | Any | All | VectorExtractDynamic | VectorInsertDynamic
        ) || ["vload", "vstore", "shuffle", "cross"]
            .iter()
            .any(|start| name.starts_with(start))
    }
}

//! What a campaign keeps out of its kernels, so as not to find the same bugs again.

use std::collections::{BTreeSet, HashMap};

use serde::{Deserialize, Serialize};

use super::builder::Builder;
use crate::ir::{Id, Instruction, InstructionExt, Op, Types};
use crate::signature::{self, Operation, Signature, Trigger};

/// How many loads, extractions and the like may stand between the operations of a trigger.
const STEPS_THAT_MOVE_DATA: usize = 1;

/// The bugs that a kernel must not show.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Avoid {
    /// A kernel lacks one of the operations of each of these, wherever it would stand.
    pub signatures: Vec<Signature>,
    /// A kernel may have the operations of each of these, but not so that they feed one another.
    pub triggers: Vec<Trigger>,
}

impl Avoid {
    /// Bans the operations with these names, as signatures spell them.
    pub fn operations<'a>(names: impl IntoIterator<Item = &'a str>) -> Self {
        let lone = |name: &str| Trigger::from(name.to_owned());
        Self {
            signatures: Vec::new(),
            triggers: names.into_iter().map(lone).collect(),
        }
    }

    /// Returns the operations that are a trigger by themselves, in every type.
    pub(super) fn lone_operations(&self) -> impl Iterator<Item = &Operation> {
        let is_lone = |trigger: &&Trigger| trigger.operations.len() == 1 && trigger.bits.is_none();
        let lone = self.triggers.iter().filter(is_lone);
        lone.flat_map(|trigger| &trigger.operations)
    }
}

/// The instructions that a kernel has so far.
struct Code<'a> {
    builder: &'a Builder,
    types: Types<'a>,
    definitions: HashMap<Id, &'a Instruction>,
}

impl Builder {
    /// Whether some of this new code would show a known bug.
    pub(super) fn must_avoid(&self, new_code: &[&Instruction]) -> bool {
        self.has_banned_operation(new_code) || self.completes_trigger(new_code)
    }

    fn has_banned_operation(&self, code: &[&Instruction]) -> bool {
        if self.mix.banned.is_empty() {
            return false;
        }
        let is_zero = |id| {
            self.ir
                .globals_with(Op::Constant)
                .any(|constant| constant.id() == Some(id) && constant.literal_at(0) == 0)
        };
        let operations = code
            .iter()
            .filter_map(|instruction| signature::operation(&self.ir, instruction, is_zero))
            .collect();
        signature::with_idioms(operations)
            .iter()
            .any(|operation| self.is_banned(operation))
    }

    fn completes_trigger(&self, new_code: &[&Instruction]) -> bool {
        if self.mix.triggers.is_empty() {
            return false;
        }
        let in_blocks = self.body.blocks.iter().flat_map(|block| &block.body);
        let mut instructions = Vec::from_iter(in_blocks);
        if !self.is_first_version() {
            instructions.extend(&self.body.variables);
            instructions.extend(new_code);
        }
        let definitions = instructions
            .into_iter()
            .filter_map(|it| Some((it.id()?, it)));
        let code = Code {
            builder: self,
            types: Types::of(&self.ir),
            definitions: definitions.collect(),
        };
        new_code.iter().any(|last| code.ends_some_trigger(last))
    }
}

impl<'a> Code<'a> {
    /// Whether `last` is one of a trigger's operations, and the others lead to it.
    fn ends_some_trigger(&self, last: &'a Instruction) -> bool {
        let Some(operation) = self.operation(last) else {
            return false;
        };
        let triggers = self.builder.mix.triggers.iter();
        triggers
            .filter(|trigger| trigger.operations.contains(&operation))
            .any(|trigger| self.has_trigger(trigger, last))
    }

    fn has_trigger(&self, trigger: &Trigger, last: &'a Instruction) -> bool {
        let mut depth = trigger.operations.len();
        if depth > 1 && !self.builder.is_first_version() {
            depth += STEPS_THAT_MOVE_DATA;
        }
        let mut operations = BTreeSet::new();
        let mut has_width = trigger.bits.is_none();
        for instruction in self.with_sources(last, depth) {
            let Some(operation) = self.operation(instruction) else {
                continue;
            };
            let bits = self
                .types
                .result_shape(instruction)
                .map(|it| it.scalar.bits());
            has_width |= operation == trigger.operations[0] && bits == trigger.bits;
            operations.insert(operation);
        }
        let operations = signature::with_idioms(operations);
        has_width && trigger.operations.iter().all(|it| operations.contains(it))
    }

    /// Returns an instruction, and those that lead to it in fewer than `depth` steps.
    fn with_sources(&self, last: &'a Instruction, depth: usize) -> Vec<&'a Instruction> {
        let mut found = vec![last];
        let mut start = 0;
        for _ in 1..depth {
            let operands: BTreeSet<Id> = found[start..].iter().flat_map(|it| it.ids()).collect();
            start = found.len();
            found.extend(operands.iter().filter_map(|id| self.definitions.get(id)));
        }
        found
    }

    fn operation(&self, instruction: &Instruction) -> Option<Operation> {
        Operation::in_module(&self.builder.ir, &self.types, instruction)
    }
}

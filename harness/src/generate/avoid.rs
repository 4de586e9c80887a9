//! What a campaign keeps out of its kernels, so as not to find the same bugs again.

use std::collections::{BTreeSet, HashMap};

use serde::{Deserialize, Serialize};

use super::builder::Builder;
use crate::ir::{Id, Instruction, InstructionExt, Types};
use crate::signature::{self, Operation, Signature, Trigger};

/// The bugs that a kernel must not show.
#[derive(Clone, Default, Serialize, Deserialize)]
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
    /// Whether some of this new code completes a trigger.
    pub(super) fn completes_trigger(&self, new_code: &[Instruction]) -> bool {
        if self.mix.triggers.is_empty() {
            return false;
        }
        let instructions = self.body.blocks.iter().flat_map(|block| &block.body);
        let code = Code {
            builder: self,
            types: Types::of(&self.ir),
            definitions: instructions.filter_map(|it| Some((it.id()?, it))).collect(),
        };
        let completes = |last| {
            self.mix
                .triggers
                .iter()
                .any(|it| code.has_trigger(it, last))
        };
        new_code.iter().any(completes)
    }
}

impl<'a> Code<'a> {
    /// Whether `last` is one of a trigger's operations, and the others lead to it.
    fn has_trigger(&self, trigger: &Trigger, last: &'a Instruction) -> bool {
        if self
            .operation(last)
            .is_none_or(|it| !trigger.operations.contains(&it))
        {
            return false;
        }
        let mut operations = BTreeSet::new();
        let mut has_width = trigger.bits.is_none();
        for instruction in self.with_sources(last, trigger.operations.len()) {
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

//! Works out which private variables each slot may point into. Unoptimised code keeps all its
//! values, and its pointers too, in such variables.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashMap;

use super::data_flow;
use crate::program::{Access, Contents, Op, Program, Slot};
use crate::signature::AddressSpace;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Target {
    /// The private variable at this address.
    Variable(u64),
    /// Any memory that is not private.
    Shared,
}

/// Something that may hold a pointer.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Holder {
    Slot(Slot),
    Variable(u64),
}

pub struct PrivateMemory {
    targets: FxHashMap<Holder, BTreeSet<Target>>,
    has_grown: bool,
}

impl PrivateMemory {
    pub fn of(program: &Program) -> Self {
        let mut memory = Self {
            targets: FxHashMap::default(),
            has_grown: true,
        };
        let variables = program.variables.iter();
        let by_address: BTreeMap<_, _> = variables.map(|found| (found.address, found)).collect();
        for &(slot, bits) in &program.constants {
            if let Some((&address, variable)) = by_address.range(..=bits).next_back()
                && bits - address <= variable.size
            {
                let target = match variable.space {
                    AddressSpace::Private => Target::Variable(address),
                    _ => Target::Shared,
                };
                memory.add(Holder::Slot(slot), [target]);
            }
        }

        while memory.has_grown {
            memory.has_grown = false;
            for function in &program.functions {
                for copy in data_flow::copies_in(program, function) {
                    memory.copy(Holder::Slot(copy.to), Holder::Slot(copy.from));
                }
                for step in function.blocks.iter().flat_map(|block| &block.steps) {
                    memory.follow_access(&step.op);
                }
            }
        }
        memory
    }

    /// Returns the addresses of the private variables that a pointer may lead into.
    pub fn variables_behind(&self, pointer: Slot) -> impl Iterator<Item = u64> + use<> {
        let targets = self.targets_of(Holder::Slot(pointer)).into_iter();
        targets.filter_map(|target| match target {
            Target::Variable(address) => Some(address),
            Target::Shared => None,
        })
    }

    /// Whether an access can reach only private variables, and they are known.
    pub fn is_private(&self, access: &Access) -> bool {
        let targets = self.targets_of(Holder::Slot(access.address));
        let is_known = self.variables_behind(access.address).next().is_some();
        match access.space {
            Some(AddressSpace::Private) => is_known,
            Some(AddressSpace::Generic) | None => is_known && !targets.contains(&Target::Shared),
            Some(_) => false,
        }
    }

    fn follow_access(&mut self, op: &Op) {
        match op {
            Op::Load { to, access } => {
                for variable in self.variables_behind(access.address) {
                    self.copy(Holder::Slot(*to), Holder::Variable(variable));
                }
                let may_be_shared = access.space != Some(AddressSpace::Private);
                if access.contents == Contents::Pointer && may_be_shared {
                    self.add(Holder::Slot(*to), [Target::Shared]);
                }
            }
            Op::Store { value, access, .. } => {
                for variable in self.variables_behind(access.address) {
                    self.copy(Holder::Variable(variable), Holder::Slot(*value));
                }
            }
            Op::CopyMemory(copy) => {
                for target in self.variables_behind(copy.target.address) {
                    for source in self.variables_behind(copy.source.address) {
                        self.copy(Holder::Variable(target), Holder::Variable(source));
                    }
                }
            }
            _ => {}
        }
    }

    fn targets_of(&self, holder: Holder) -> BTreeSet<Target> {
        self.targets.get(&holder).cloned().unwrap_or_default()
    }

    fn copy(&mut self, to: Holder, from: Holder) {
        self.add(to, self.targets_of(from));
    }

    fn add(&mut self, holder: Holder, targets: impl IntoIterator<Item = Target>) {
        for target in targets {
            self.has_grown |= self.targets.entry(holder).or_default().insert(target);
        }
    }
}

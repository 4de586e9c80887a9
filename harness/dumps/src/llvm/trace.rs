//! What one work-item computed, and what each value was computed from.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ops::Range;
use std::rc::Rc;

use super::instruction::{Instruction, Op};
use super::value::Value;

/// One execution of an instruction.
pub struct Event {
    pub instruction: Rc<Instruction>,
    pub function: Rc<str>,
    /// The result, or for a store the stored value.
    pub value: Value,
    pub operands: Vec<Value>,
    /// The indices of the events that made its operands, or stored what it loads.
    pub inputs: Vec<usize>,
    /// The function of IGC's library that it is part of, by the name that SPIR-V has for it.
    pub built_in: Option<Rc<str>>,
}

#[derive(Default)]
pub struct Trace {
    pub events: Vec<Event>,
    /// The event that last stored to each byte.
    stores: HashMap<u64, usize>,
}

impl Trace {
    /// Later events are not recorded, which bounds the memory that a long run takes.
    const MAX_EVENTS: usize = 200_000;

    pub(super) fn push(&mut self, event: Event) -> Option<usize> {
        let index = self.events.len();
        if index >= Self::MAX_EVENTS {
            return None;
        }
        self.events.push(event);
        Some(index)
    }

    pub(super) fn note_store(&mut self, bytes: Range<u64>, event: usize) {
        self.stores.extend(bytes.map(|address| (address, event)));
    }

    pub fn stores_to(&self, bytes: Range<u64>) -> Vec<usize> {
        let events = bytes.filter_map(|address| self.stores.get(&address).copied());
        BTreeSet::from_iter(events).into_iter().collect()
    }

    /// Returns the indices of the events that the final contents of these bytes come from. If the
    /// work-item never stored to them, any event may be the reason, so it returns them all.
    pub fn slice(&self, bytes: Range<u64>) -> BTreeSet<usize> {
        let stores = self.stores_to(bytes);
        if stores.is_empty() {
            return (0..self.events.len()).collect();
        }
        self.leading_to(stores)
    }

    /// Returns the events that decide which way the work-item goes, and so which stores it makes.
    pub fn slice_of_branches(&self) -> BTreeSet<usize> {
        let is_jump = |&index: &usize| matches!(self.events[index].instruction.op, Op::Jump(_));
        self.leading_to((0..self.events.len()).filter(is_jump).collect())
    }

    fn leading_to(&self, mut pending: Vec<usize>) -> BTreeSet<usize> {
        let mut reached = BTreeSet::new();
        while let Some(index) = pending.pop() {
            if reached.insert(index) {
                pending.extend(&self.events[index].inputs);
            }
        }
        reached
    }

    /// Follows poison back from these bytes, or from the last event, to the event that made it.
    pub fn source_of_poison(&self, bytes: Range<u64>) -> Option<&Event> {
        let is_poison = |index: &&usize| self.events[**index].value.has_poison();
        let stores = self.stores_to(bytes);
        let last = self.events.len().checked_sub(1)?;
        let mut event = &self.events[*stores.iter().find(is_poison).unwrap_or(&last)];
        while let Some(&input) = event.inputs.iter().find(is_poison) {
            event = &self.events[input];
        }
        event.value.has_poison().then_some(event)
    }

    /// Returns every scalar that the work-item computed or used.
    pub fn scalars(&self) -> HashSet<u128> {
        let mut scalars = HashSet::new();
        for event in &self.events {
            for value in event.operands.iter().chain([&event.value]) {
                scalars.extend(value.scalars().into_iter().flatten());
            }
        }
        scalars
    }
}

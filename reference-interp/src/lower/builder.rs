//! Hands out slots and collects steps, folding what is constant.

use rustc_hash::FxHashMap;

use crate::float::{FloatFlags, FloatOp, Format};
use crate::integer::{IntOp, all_ones};
use crate::program::{BuiltIn, Op, Program, Pure, Slot, Step, Trap, UndefReason, Undefined};
use crate::spirv::Site;

#[derive(Default)]
pub(super) struct Builder {
    pub program: Program,
    /// Of the block being lowered.
    pub steps: Vec<Step>,
    /// Of the instruction being lowered.
    pub site: Site,
    /// Floats and addresses are folded only in specialization constants: elsewhere the device has a say in them.
    pub folds_all: bool,
    constants: FxHashMap<u64, Slot>,
    values: FxHashMap<Slot, u64>,
    built_ins: FxHashMap<BuiltIn, Slot>,
}

impl Builder {
    pub fn slot(&mut self) -> Slot {
        self.program.slots += 1;
        Slot(self.program.slots - 1)
    }

    pub fn slots(&mut self, count: usize) -> Vec<Slot> {
        (0..count).map(|_| self.slot()).collect()
    }

    pub fn push(&mut self, op: Op) {
        self.steps.push(Step {
            op,
            site: self.site,
        });
    }

    /// Pushes the step that `make` builds around a new slot.
    pub fn define(&mut self, make: impl FnOnce(Slot) -> Op) -> Slot {
        let to = self.slot();
        self.push(make(to));
        to
    }

    pub fn constant(&mut self, value: u64) -> Slot {
        if let Some(&slot) = self.constants.get(&value) {
            return slot;
        }
        let slot = self.slot();
        self.constants.insert(value, slot);
        self.values.insert(slot, value);
        self.program.constants.push((slot, value));
        slot
    }

    pub fn known(&self, slot: Slot) -> Option<u64> {
        self.values.get(&slot).copied()
    }

    pub fn undefined(&mut self, bits: u32, site: Site) -> Slot {
        let slot = self.slot();
        self.program.undefined.push(Undefined {
            slot,
            bits: all_ones(bits),
            site,
        });
        slot
    }

    pub fn built_in(&mut self, built_in: BuiltIn) -> Slot {
        if let Some(&slot) = self.built_ins.get(&built_in) {
            return slot;
        }
        let slot = self.slot();
        self.built_ins.insert(built_in, slot);
        self.program.built_ins.push((slot, built_in));
        slot
    }

    pub fn pure(&mut self, op: Pure, from: &[Slot]) -> Slot {
        self.program.effects.observes_addresses |= matches!(op, Pure::Int(IntOp::ToInteger, _));
        let folds = self.folds_all || matches!(op, Pure::Int(op, _) if op != IntOp::ToInteger);
        match from
            .iter()
            .map(|&slot| self.known(slot))
            .collect::<Option<Vec<_>>>()
        {
            Some(values) if folds => self.constant(op.scalar(&values)),
            _ => self.define(|to| Op::Pure {
                op,
                to,
                from: from.into(),
            }),
        }
    }

    pub fn int(&mut self, op: IntOp, bits: u32, from: &[Slot]) -> Slot {
        self.pure(Pure::Int(op, bits), from)
    }

    /// With a constant second operand.
    pub fn with(&mut self, op: IntOp, bits: u32, first: Slot, second: u64) -> Slot {
        let second = self.constant(second & all_ones(bits));
        self.int(op, bits, &[first, second])
    }

    pub fn float(&mut self, op: FloatOp, format: Format, from: &[Slot]) -> Slot {
        self.pure(Pure::Float(op, format, FloatFlags::default()), from)
    }

    pub fn select(&mut self, bits: u32, condition: Slot, then: Slot, otherwise: Slot) -> Slot {
        match self.known(condition) {
            Some(0) => otherwise,
            Some(_) => then,
            None => self.int(IntOp::Select, bits, &[condition, then, otherwise]),
        }
    }

    pub fn not(&mut self, condition: Slot) -> Slot {
        self.with(IntOp::Xor, 1, condition, 1)
    }

    pub fn either(&mut self, a: Slot, b: Slot) -> Slot {
        self.int(IntOp::Or, 1, &[a, b])
    }

    pub fn both(&mut self, a: Slot, b: Slot) -> Slot {
        if self.known(a) == Some(0) || self.known(b) == Some(0) {
            self.constant(0)
        } else {
            self.int(IntOp::And, 1, &[a, b])
        }
    }

    /// Whether the unsigned `value` is `limit` or more.
    pub fn at_least(&mut self, value: Slot, limit: u64) -> Slot {
        let limit = self.constant(limit);
        self.int(IntOp::ULe, 64, &[limit, value])
    }

    pub fn resize(&mut self, value: Slot, from: u32, to: u32, signed: bool) -> Slot {
        if to < from {
            self.int(IntOp::Truncate(to), from, &[value])
        } else if to > from && signed {
            self.int(IntOp::SignExtend(to), from, &[value])
        } else {
            value
        }
    }

    pub fn trap(&mut self, when: Slot, trap: Trap) {
        if self.known(when) != Some(0) {
            self.push(Op::Trap { when, trap });
        }
    }

    pub fn make_undefined(&mut self, value: Slot, bits: u32, when: Slot, why: UndefReason) -> Slot {
        match self.known(when) {
            Some(0) => value,
            _ => self.define(|to| Op::MakeUndefined {
                to,
                value,
                when,
                bits: all_ones(bits),
                why,
            }),
        }
    }
}

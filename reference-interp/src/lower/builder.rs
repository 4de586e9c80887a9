//! Allocates slots and emits the steps of the register program, folding constants on the way.

use rustc_hash::FxHashMap;

use crate::float::{FloatFlags, FloatOp, Format};
use crate::integer::{IntOp, all_ones};
use crate::program::{
    Access, BuiltIn, Contents, Op, Program, Pure, Slot, Step, Trap, UndefReason, Undefined,
};
use crate::signature::AddressSpace;
use crate::spirv::Site;

/// The width of a slot. Every value is zero-extended to it, so an unsigned operation of this width
/// takes operands of any width.
pub(super) const SLOT_BITS: u32 = 64;

/// The width of an operation on bools.
pub(super) const BOOL_BITS: u32 = 1;

/// How an operation interprets an integer. In a kernel, the types do not say.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Signedness {
    Signed,
    Unsigned,
}

/// The program under construction.
#[derive(Default)]
pub(super) struct Builder {
    pub program: Program,
    /// The steps of the block being lowered.
    pub steps: Vec<Step>,
    /// The instruction being lowered, to which new steps are attributed.
    pub site: Site,
    /// Whether an OpSpecConstantOp is being evaluated. Only then are operations on floats and
    /// addresses folded, because elsewhere their results depend on the device.
    pub in_spec_constant: bool,
    slot_of_constant: FxHashMap<u64, Slot>,
    constant_in_slot: FxHashMap<Slot, u64>,
    built_ins: FxHashMap<BuiltIn, Slot>,
}

impl Builder {
    pub fn new_slot(&mut self) -> Slot {
        let slot = Slot(self.program.slots);
        self.program.slots += 1;
        slot
    }

    pub fn new_slots(&mut self, count: usize) -> Vec<Slot> {
        (0..count).map(|_| self.new_slot()).collect()
    }

    /// Appends a step to the current block.
    pub fn push(&mut self, op: Op) {
        self.steps.push(Step::new(op, self.site));
    }

    /// Allocates a slot, appends the step that `make_op` builds to fill it, and returns the slot.
    pub fn define(&mut self, make_op: impl FnOnce(Slot) -> Op) -> Slot {
        let to = self.new_slot();
        self.push(make_op(to));
        to
    }

    /// Returns the slot that holds `value` in every lane.
    pub fn constant(&mut self, value: u64) -> Slot {
        if let Some(&slot) = self.slot_of_constant.get(&value) {
            return slot;
        }
        let slot = self.new_slot();
        self.slot_of_constant.insert(value, slot);
        self.constant_in_slot.insert(slot, value);
        self.program.constants.push((slot, value));
        slot
    }

    /// Returns the value in `slot`, if it is a constant.
    pub fn as_constant(&self, slot: Slot) -> Option<u64> {
        self.constant_in_slot.get(&slot).copied()
    }

    /// Returns a new undefined value, which diagnoses trace back to `site`.
    pub fn undefined(&mut self, bits: u32, site: Site) -> Slot {
        let slot = self.new_slot();
        self.program.undefined.push(Undefined {
            slot,
            bits: all_ones(bits),
            site,
        });
        slot
    }

    /// Returns the slot that holds a built-in.
    pub fn built_in(&mut self, built_in: BuiltIn) -> Slot {
        if let Some(&slot) = self.built_ins.get(&built_in) {
            return slot;
        }
        let slot = self.new_slot();
        self.built_ins.insert(built_in, slot);
        self.program.built_ins.push((slot, built_in));
        slot
    }

    /// Emits a pure operation, or folds it if its operands are constants.
    pub fn pure(&mut self, op: Pure, operands: &[Slot]) -> Slot {
        let exposes_address = matches!(op, Pure::Int(IntOp::ToInteger, _));
        self.program.effects.finds_pointers |= matches!(op, Pure::Int(IntOp::ToPointer, _));

        let depends_on_device = exposes_address || matches!(op, Pure::Float(..));
        let may_fold = self.in_spec_constant || !depends_on_device;
        let constants: Option<Vec<_>> = operands
            .iter()
            .map(|&slot| self.as_constant(slot))
            .collect();
        match constants {
            Some(values) if may_fold => self.constant(op.scalar(&values)),
            _ => self.define(|to| Op::Pure {
                op,
                to,
                from: operands.into(),
            }),
        }
    }

    /// Emits an integer operation on operands that are `bits` wide.
    pub fn int(&mut self, op: IntOp, bits: u32, operands: &[Slot]) -> Slot {
        self.pure(Pure::Int(op, bits), operands)
    }

    /// Emits an integer operation whose second operand is an immediate, truncated to `bits`.
    pub fn int_imm(&mut self, op: IntOp, bits: u32, first: Slot, second: u64) -> Slot {
        let second = self.constant(second & all_ones(bits));
        self.int(op, bits, &[first, second])
    }

    /// Emits a float operation with no fast-math flags.
    pub fn float(&mut self, op: FloatOp, format: Format, operands: &[Slot]) -> Slot {
        self.pure(Pure::Float(op, format, FloatFlags::default()), operands)
    }

    /// Emits `if condition { then } else { otherwise }`.
    pub fn select(&mut self, bits: u32, condition: Slot, then: Slot, otherwise: Slot) -> Slot {
        match self.as_constant(condition) {
            Some(0) => otherwise,
            Some(_) => then,
            None => self.int(IntOp::Select, bits, &[condition, then, otherwise]),
        }
    }

    /// Emits the negation of a bool.
    pub fn not(&mut self, condition: Slot) -> Slot {
        self.int_imm(IntOp::Xor, BOOL_BITS, condition, 1)
    }

    /// Emits the disjunction of two bools.
    pub fn or(&mut self, a: Slot, b: Slot) -> Slot {
        self.int(IntOp::Or, BOOL_BITS, &[a, b])
    }

    /// Emits the conjunction of two bools.
    pub fn and(&mut self, a: Slot, b: Slot) -> Slot {
        if self.as_constant(a) == Some(0) || self.as_constant(b) == Some(0) {
            self.constant(0)
        } else {
            self.int(IntOp::And, BOOL_BITS, &[a, b])
        }
    }

    /// Emits a test of whether the unsigned `value` is `limit` or more.
    pub fn at_least(&mut self, value: Slot, limit: u64) -> Slot {
        let limit = self.constant(limit);
        self.int(IntOp::ULe, SLOT_BITS, &[limit, value])
    }

    /// Truncates or extends an integer from one width to another.
    pub fn resize(&mut self, value: Slot, from: u32, to: u32, signedness: Signedness) -> Slot {
        if to < from {
            self.int(IntOp::Truncate(to), from, &[value])
        } else if to > from && signedness == Signedness::Signed {
            self.int(IntOp::SignExtend(to), from, &[value])
        } else {
            // Slots are zero-extended already.
            value
        }
    }

    /// Emits a load of one scalar.
    pub fn load(&mut self, access: Access) -> Slot {
        let effects = &mut self.program.effects;
        effects.reads_constant_memory |= access.space == Some(AddressSpace::Constant);
        effects.finds_pointers |=
            access.contents == Contents::Pointer && access.space != Some(AddressSpace::Private);
        self.define(|to| Op::Load { to, access })
    }

    /// Emits a store of one scalar that cannot be padding.
    pub fn store(&mut self, access: Access, value: Slot) {
        self.push(Op::Store {
            value,
            access,
            is_fourth_component: false,
        });
    }

    /// Reports undefined behaviour in the lanes where `when` is true.
    pub fn trap(&mut self, when: Slot, trap: Trap) {
        if self.as_constant(when) != Some(0) {
            self.push(Op::Trap { when, trap });
        }
    }

    /// Returns a copy of `value` that is implementation-defined in the lanes where `when` is true.
    pub fn make_open(&mut self, value: Slot, bits: u32, when: Slot) -> Slot {
        if self.as_constant(when) == Some(0) {
            return value;
        }
        self.define(|to| Op::MakeOpen {
            to,
            value,
            when,
            bits: all_ones(bits),
        })
    }

    /// Returns a copy of `value` that is undefined in the lanes where `when` is true.
    pub fn make_undefined(&mut self, value: Slot, bits: u32, when: Slot, why: UndefReason) -> Slot {
        if self.as_constant(when) == Some(0) {
            return value;
        }
        self.define(|to| Op::MakeUndefined {
            to,
            value,
            when,
            bits: all_ones(bits),
            why,
        })
    }
}

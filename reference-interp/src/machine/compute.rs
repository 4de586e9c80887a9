//! Steps that compute a value from others, and the tests that go with them.

use smallvec::SmallVec;

use super::halt::Use;
use super::hazards::HazardKind;
use super::mask::Active;
use super::{InterpResult, Machine, Registers, UndefinedBehaviour};
use crate::float::{FloatOp, Format};
use crate::integer::IntOp;
use crate::program::{Pure, Slot, SlotCopy, Trap, UndefReason};
use crate::uncertainty::{Openness, Uncertainty};

impl Machine<'_, '_> {
    #[inline(always)]
    pub(super) fn compute(&mut self, op: Pure, to: Slot, from: &[Slot], active: &Active) {
        let registers = &mut self.registers;
        if from.iter().all(|&slot| registers.uniform(slot).is_some()) {
            let value = compute_lane(registers, op, from, 0);
            registers.set_uniform(to, value);
        } else {
            self.compute_rows(op, to, from, active);
        }

        let adds_uncertainty = self.is_interval_run()
            && matches!(
                op,
                Pure::Float(..) | Pure::Int(IntOp::ToInteger | IntOp::Reinterpret, _)
            );
        if adds_uncertainty || from.iter().any(|&slot| self.registers.is_uncertain(slot)) {
            self.propagate_uncertainty(op, to, from, active);
        }
    }

    /// Computes the active lanes, and the others in their spans.
    #[inline(always)]
    fn compute_rows(&mut self, op: Pure, to: Slot, from: &[Slot], active: &Active) {
        let simd = self.task.simd;
        let registers = &mut self.registers;
        for &slot in from {
            registers.broadcast(slot);
        }

        let mut out = registers.take_values(to);
        // An operation with fewer than three operands is given its last one again.
        let row = |position: usize| registers.values(from[position.min(from.len() - 1)]);
        let (a, b, c) = (row(0), row(1), row(2));
        for span in active.spans() {
            let rows = [&a[span.clone()], &b[span.clone()], &c[span.clone()]];
            let results = &mut out[span];
            match op {
                Pure::Int(op, bits) => op.apply(bits, results, rows),
                Pure::Float(op, format, _) if op.apply(format, results, rows) => {}
                Pure::Float(op, format, _) if op.apply_rarer(format, simd, results, rows) => {}
                Pure::Float(op, format, _) => {
                    // This does the lanes of all the spans.
                    compute_lanes(registers, op, format, from, active, &mut out);
                    break;
                }
            }
        }
        registers.put_values(to, out);
    }

    /// Whether `condition` is certainly false in every active lane.
    #[inline(never)]
    fn is_certainly_false(&self, condition: Slot, active: &Active) -> bool {
        if self.registers.is_uncertain(condition) {
            return false;
        }
        if let Some(value) = self.registers.uniform(condition) {
            return value == 0;
        }

        // This loop is quick, but it also sees the inactive lanes between the active ones.
        let values = self.registers.values(condition);
        let any_bits = self.task.simd.run(
            #[inline(always)]
            || {
                let mut any_bits = 0;
                for span in active.spans() {
                    for value in &values[span] {
                        any_bits |= value;
                    }
                }
                any_bits
            },
        );
        any_bits == 0 || active.lanes().all(|lane| values[lane] == 0)
    }

    #[inline(never)]
    pub(super) fn trap(&mut self, when: Slot, trap: Trap, active: &Active) -> InterpResult {
        if self.is_certainly_false(when, active) {
            return Ok(());
        }
        if self.is_interval_run() {
            self.note_possible_trap(when, trap, active);
            return Ok(());
        }

        for lane in active.lanes() {
            let condition = self.registers.tracked(when, lane);
            let behaviour = match condition.uncertainty.origin() {
                Some(origin) if trap == Trap::DivisionByZero => {
                    UndefinedBehaviour::UndefinedUse(Use::Divisor, origin)
                }
                // The result is undefined already, which matters only if it is used.
                Some(_) => continue,
                None if condition.bits != 0 => UndefinedBehaviour::Trap(trap),
                None => continue,
            };
            return Err(self.undefined(lane, behaviour));
        }
        Ok(())
    }

    fn note_possible_trap(&mut self, when: Slot, trap: Trap, active: &Active) {
        // An overflow gives an open result, whose uses have hazards of their own.
        if matches!(trap, Trap::SignedWrap | Trap::UnsignedWrap) {
            return;
        }

        let kind = HazardKind::Trap(trap);
        for lane in active.lanes() {
            let condition = self.registers.tracked(when, lane);
            if condition.is_certain() {
                if condition.bits != 0 {
                    self.note_hazard_of_path(kind, lane);
                }
            } else if condition.uncertainty.origin().is_none() {
                self.note_hazard(kind, lane, condition.uncertainty.openness());
            }
        }
    }

    /// Copies a slot. The interval run makes `bits` of the copy open where `when` may be true.
    #[inline(never)]
    pub(super) fn make_open(&mut self, copy: SlotCopy, when: Slot, bits: u64, active: &Active) {
        self.registers.overwrite(copy.to, copy.from, active);
        if !self.is_interval_run() || self.is_certainly_false(when, active) {
            return;
        }

        let open = Uncertainty::open(bits, Openness::ImplementationDefined);
        for lane in active.lanes() {
            let condition = self.registers.tracked(when, lane);
            if !condition.is_certain() || condition.bits != 0 {
                self.registers.set_uncertainty(copy.to, lane, open);
            }
        }
    }

    /// Copies a slot, and makes `bits` of the copy undefined in the lanes where `when` is true.
    #[inline(never)]
    pub(super) fn make_undefined(
        &mut self,
        copy: SlotCopy,
        when: Slot,
        bits: u64,
        reason: UndefReason,
        active: &Active,
    ) {
        self.registers.overwrite(copy.to, copy.from, active);
        if self.is_certainly_false(when, active) {
            return;
        }

        for lane in active.lanes() {
            let condition = self.registers.tracked(when, lane);
            let uncertainty = if !condition.is_certain() {
                Uncertainty::from_operands(bits, [condition.uncertainty])
            } else if condition.bits != 0 {
                Uncertainty::undefined(bits, self.site, reason)
            } else {
                continue;
            };
            self.registers.set_uncertainty(copy.to, lane, uncertainty);
        }
    }
}

/// Computes the active lanes one by one. The operands must have been broadcast.
#[inline(never)]
fn compute_lanes(
    registers: &Registers,
    op: FloatOp,
    format: Format,
    from: &[Slot],
    active: &Active,
    out: &mut [u64],
) {
    let rows = SmallVec::<[&[u64]; 8]>::from_iter(from.iter().map(|&slot| registers.values(slot)));
    if let Some(function) = op.library_call(format) {
        let operands = rows[0];
        for lane in active.lanes() {
            out[lane] = function(operands[lane]);
        }
        return;
    }

    let mut operands = SmallVec::<[u64; 8]>::from_elem(0, rows.len());
    for lane in active.lanes() {
        for (operand, row) in operands.iter_mut().zip(&rows) {
            *operand = row[lane];
        }
        out[lane] = op.scalar(format, &operands);
    }
}

#[inline(never)]
fn compute_lane(registers: &Registers, op: Pure, from: &[Slot], lane: usize) -> u64 {
    if let [a, ref rest @ ..] = *from
        && let Pure::Int(op, bits) = op
    {
        let operand = |position: usize| registers.get(*rest.get(position).unwrap_or(&a), lane);
        return op.scalar(bits, [registers.get(a, lane), operand(0), operand(1)]);
    }
    let mut operands = SmallVec::<[u64; 4]>::new();
    for &slot in from {
        operands.push(registers.get(slot, lane));
    }
    op.scalar(&operands)
}

//! Works out the intervals of all active lanes at once, by the [`FastPath`]. The lanes that it
//! leaves unknown then take the general method.

use std::mem;

use super::Machine;
use super::mask::Active;
use crate::float::{Ends, FastPath, FloatOp, Format, IntervalRow};
use crate::integer::IntOp;
use crate::program::{Pure, Slot};
use crate::uncertainty::Uncertainty;

impl Machine<'_, '_> {
    /// Sets the uncertainty of `to` if the operation has a fast path, and returns whether it has.
    pub(super) fn try_propagate_intervals(
        &mut self,
        op: Pure,
        to: Slot,
        from: &[Slot],
        active: &Active,
    ) -> bool {
        if !self.is_interval_run() {
            return false;
        }
        let general = |machine: &Self, lane| machine.lane_uncertainty(op, from, lane);
        match op {
            Pure::Float(FloatOp::FromInt(_), ..) => !self.registers.is_uncertain(from[0]),
            Pure::Float(op, format, flags) => {
                let Some(path) = FastPath::new(op, format, flags, &self.task.options.float_rules)
                else {
                    return false;
                };
                let mut row = self.registers.take_intervals(to);
                self.with_intervals(from, format, active, &mut |machine, operands| {
                    path.apply(machine.task.simd, &mut row, active.span.clone(), operands);
                });
                match op.result_format(format) {
                    Some(format) => self.finish_intervals(to, format, row, active, &general),
                    None => self.finish_discrete(to, row, active, &general),
                }
                true
            }
            Pure::Int(IntOp::Select, _) => {
                let Some((format, row)) = self.select_intervals(to, from, active) else {
                    return false;
                };
                self.finish_intervals(to, format, row, active, &general);
                true
            }
            Pure::Int(..) => false,
        }
    }

    /// Calls `work` with the intervals of up to three slots. The last one stands for those missing.
    fn with_intervals(
        &mut self,
        slots: &[Slot],
        format: Format,
        active: &Active,
        work: &mut dyn FnMut(&Self, [&IntervalRow; 3]),
    ) {
        let mut scratch = mem::take(&mut self.scratch_intervals);
        let own_row = |slot| match self.registers.intervals(slot) {
            Some((own, row)) if own == format => Some(row),
            _ => None,
        };
        for (&slot, row) in slots.iter().zip(&mut scratch) {
            if own_row(slot).is_none() {
                self.registers
                    .write_intervals(slot, format, active.span.clone(), row);
            }
        }
        let row = |position: usize| {
            let position = position.min(slots.len() - 1);
            own_row(slots[position]).unwrap_or(&scratch[position])
        };
        work(self, [row(0), row(1), row(2)]);
        self.scratch_intervals = scratch;
    }

    /// Gives `None` unless the condition is certain, and chooses between intervals.
    fn select_intervals(
        &mut self,
        to: Slot,
        from: &[Slot],
        active: &Active,
    ) -> Option<(Format, Box<IntervalRow>)> {
        let (&condition, choices) = from.split_first()?;
        let (format, _) = choices
            .iter()
            .find_map(|&slot| self.registers.intervals(slot))?;
        if self.registers.is_uncertain(condition) {
            return None;
        }

        self.registers.broadcast(condition);
        let mut row = self.registers.take_intervals(to);
        self.with_intervals(
            choices,
            format,
            active,
            &mut |machine, [then, otherwise, _]| {
                machine.task.simd.run(
                    #[inline(always)]
                    || {
                        let span = active.span.clone();
                        let conditions = &machine.registers.values(condition)[span.clone()];
                        let (then, otherwise) =
                            (then.lanes(span.clone()), otherwise.lanes(span.clone()));
                        row.fill(
                            span,
                            #[inline(always)]
                            |lane| {
                                Ends::select(
                                    conditions[lane] != 0,
                                    then.get(lane),
                                    otherwise.get(lane),
                                )
                            },
                        );
                    },
                );
            },
        );
        Some((format, row))
    }

    /// Gives a slot these intervals, and asks `general` about each active lane that is unknown.
    pub(super) fn finish_intervals(
        &mut self,
        to: Slot,
        format: Format,
        row: Box<IntervalRow>,
        active: &Active,
        general: &dyn Fn(&Self, usize) -> Uncertainty,
    ) {
        let (unknown, is_uncertain) = self.survey(&row, active);
        self.registers.put_intervals(to, format, row);

        let mut has_uncertain_lane = false;
        for &lane in &unknown {
            let uncertainty = general(self, lane);
            has_uncertain_lane |= !uncertainty.is_none();
            self.registers.set_uncertainty(to, lane, uncertainty);
        }
        if !is_uncertain && !has_uncertain_lane {
            self.registers.make_certain(to);
        }
    }

    /// Does as [`Self::finish_intervals`] for a bool or an integer, whose known lanes are certain.
    fn finish_discrete(
        &mut self,
        to: Slot,
        row: Box<IntervalRow>,
        active: &Active,
        general: &dyn Fn(&Self, usize) -> Uncertainty,
    ) {
        let (unknown, _) = self.survey(&row, active);
        self.registers.put_intervals(to, Format::F64, row);
        self.registers.make_certain(to);
        for lane in unknown {
            self.registers
                .set_uncertainty(to, lane, general(self, lane));
        }
    }

    /// Lists the active lanes that are unknown, and says whether any other may be uncertain.
    fn survey(&self, row: &IntervalRow, active: &Active) -> (Vec<usize>, bool) {
        let (has_any, is_uncertain) = self.task.simd.run(
            #[inline(always)]
            || row.has_unknown_or_uncertain(active.span.clone()),
        );
        let mut lanes = Vec::new();
        if has_any {
            lanes.extend(active.lanes().filter(|&lane| row.get(lane).is_unknown()));
        }
        (lanes, is_uncertain)
    }

    /// Whether [`Self::as_variable`] may widen any active lane of a slot.
    pub(super) fn may_change_as_variable(
        &mut self,
        slot: Slot,
        format: Format,
        active: &Active,
    ) -> bool {
        if !format.is_native() {
            return true;
        }
        let rules = self.task.options.float_rules;
        let least_normal = format.least_normal();
        let may_change = |ends: Ends| {
            let is_clear_of_zero = (ends.low >= least_normal) | (ends.high <= -least_normal);
            let is_kept_zero = (ends.low == 0.0) & (ends.high == 0.0) & !rules.any_zero;
            !is_clear_of_zero & !is_kept_zero
        };
        let mut found = false;
        self.with_intervals(&[slot], format, active, &mut |machine, [row, ..]| {
            found = machine.task.simd.run(
                #[inline(always)]
                || row.any(active.span.clone(), may_change),
            );
        });
        found
    }
}

//! Reductions, scans and shuffles, in which the lanes of a group or sub-group exchange values.

use std::ops::Range;

use super::Machine;
use super::mask::Active;
use super::propagation::float_interval;
use crate::float::{AnyOrder, FloatBounds, Format};
use crate::integer::all_ones;
use crate::program::{Pure, ScanKind, Scope, Slot, SlotCopy, UndefReason};
use crate::signature::AddressSpace;
use crate::uncertainty::{Cause, Openness, Tracked, Uncertainty};

impl Machine<'_, '_> {
    /// Why it is open which of these lanes take part, if any of them is forked.
    pub(super) fn participation_openness(&self, mut lanes: Range<usize>) -> Option<Openness> {
        if !self.forked.any() {
            return None;
        }
        lanes.find_map(|lane| self.forked.openness(lane))
    }

    /// Reduces or scans `slots.from` into `slots.to`, within each group or sub-group.
    #[inline(never)]
    pub(super) fn reduce(
        &mut self,
        slots: SlotCopy,
        scope: Scope,
        op: Pure,
        identity: u64,
        kind: ScanKind,
        active: &Active,
    ) {
        self.registers.clear(slots.to);
        for group in self.geometry.partition(active.span.clone(), scope) {
            let cluster_size = match kind {
                ScanKind::Cluster(size) => size,
                _ => group.len(),
            };
            for start in group.clone().step_by(cluster_size) {
                let cluster = start..group.end.min(start + cluster_size);
                let lanes = cluster.filter(|&lane| active.mask.contains(lane));
                self.reduce_cluster(slots, op, identity, kind, lanes);
            }

            if let Some(openness) = self.participation_openness(group.clone()) {
                let open = Uncertainty::open(all_ones(op.result_bits()), openness);
                for lane in group {
                    self.registers.set_uncertainty(slots.to, lane, open);
                }
            }
        }
    }

    fn reduce_cluster(
        &mut self,
        slots: SlotCopy,
        op: Pure,
        identity: u64,
        kind: ScanKind,
        lanes: impl Iterator<Item = usize> + Clone,
    ) {
        let mut any_order = match op {
            Pure::Float(op, format, _) if self.is_interval_run() => AnyOrder::new(op, format),
            _ => None,
        };

        // `in_order` is combined from the first lane to the last, and `total` in any order.
        let mut in_order = None;
        let mut total = None;
        for lane in lanes.clone() {
            let own = self.value_for_peers(slots.from, lane);
            let mut inclusive = match in_order {
                Some(before) => self.combine(op, before, own),
                None => own,
            };
            in_order = Some(inclusive);
            if let (Some(any_order), Pure::Float(_, format, _)) = (&mut any_order, op) {
                inclusive.uncertainty = self.reorder(any_order, format, own, inclusive);
            }

            let result = match kind {
                ScanKind::Exclusive => total.unwrap_or(Tracked::certain(identity)),
                _ => inclusive,
            };
            self.registers.set(slots.to, lane, result);
            total = Some(inclusive);
        }

        if let (Some(total), ScanKind::Reduce | ScanKind::Cluster(_)) = (total, kind) {
            for lane in lanes {
                self.registers.set(slots.to, lane, total);
            }
        }
    }

    /// Adds a term, and returns the uncertainty of all terms so far, combined in any order.
    fn reorder(
        &self,
        any_order: &mut AnyOrder,
        format: Format,
        term: Tracked,
        in_order: Tracked,
    ) -> Uncertainty {
        let (Some(term), Some(interval)) = (
            float_interval(format, term),
            float_interval(format, in_order),
        ) else {
            return in_order.uncertainty;
        };

        any_order.add(term);
        let bits = all_ones(format.bits());
        match any_order.bounds(interval, &self.task.options.float_rules) {
            FloatBounds::Exact => in_order.uncertainty,
            FloatBounds::Within(interval) => Uncertainty {
                bits,
                cause: Cause::Float(format, interval),
            },
            FloatBounds::Open => Uncertainty::open(bits, Openness::UndecidedFloat),
        }
    }

    /// A lane's value as the other lanes see it. Its private addresses mean nothing to them.
    fn value_for_peers(&self, slot: Slot, lane: usize) -> Tracked {
        let mut value = self.registers.tracked(slot, lane);
        if !value.is_certain()
            && value.uncertainty.cause == Cause::Address
            && self.memory.is_foreign_in(value.bits, AddressSpace::Local)
        {
            value.uncertainty.cause = Cause::Open(Openness::Address);
        }
        value
    }

    /// Gives each lane the value of `slots.from` in the lane of its group that `source` names.
    /// `bits` is the mask of the value's bits.
    #[inline(never)]
    pub(super) fn shuffle(
        &mut self,
        slots: SlotCopy,
        source: Slot,
        scope: Scope,
        bits: u64,
        active: &Active,
    ) {
        let undefined = Uncertainty::undefined(bits, self.site, UndefReason::InactiveLane);
        self.registers.clear(slots.to);
        for group in self.geometry.partition(active.span.clone(), scope) {
            let participation = self.participation_openness(group.clone());
            for lane in group.clone().filter(|&lane| active.mask.contains(lane)) {
                let index = self.registers.tracked(source, lane);
                let source_lane = group.start.wrapping_add(index.bits as usize);
                let is_readable =
                    index.bits < group.len() as u64 && active.mask.contains(source_lane);
                let mut value = if is_readable {
                    self.value_for_peers(slots.from, source_lane)
                } else {
                    Tracked::new(0, undefined)
                };

                if !index.is_certain() {
                    value.uncertainty = Uncertainty::from_operands(bits, [index.uncertainty]);
                } else if let Some(openness) = participation {
                    value.uncertainty = Uncertainty::open(bits, openness);
                }
                self.registers.set(slots.to, lane, value);
            }
        }
    }
}

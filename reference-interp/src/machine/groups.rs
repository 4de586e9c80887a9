//! Steps in which the lanes of a group or sub-group work together.

use std::ops::Range;

use super::doubt::{Held, Uncertainty};
use super::mask::Active;
use super::{Fault, Machine, Step};
use crate::integer::all_ones;
use crate::outcome::Openness;
use crate::program::{Pure, ScanKind, Scope, Slot, SlotCopy, UndefReason};

impl Machine<'_, '_> {
    pub(super) fn converge(&mut self, scope: Scope, active: &Active) -> Step {
        if self.is_interval_run() || active.count == self.geometry.lanes() {
            return Ok(());
        }
        for lanes in self.geometry.partition(active.span.clone(), scope) {
            if (1..lanes.len()).contains(&active.mask.count_within(lanes.clone())) {
                let first = |present| {
                    lanes
                        .clone()
                        .find(|&lane| active.mask.contains(lane) == present)
                        .unwrap_or(lanes.start)
                };
                return self.fail(
                    first(true),
                    Fault::Divergent {
                        scope,
                        absent: self.geometry.item(first(false)),
                    },
                );
            }
        }
        Ok(())
    }

    /// Why it is open which of these lanes take part, if it is.
    fn haunted(&self, lanes: Range<usize>) -> Option<Openness> {
        lanes
            .take_while(|_| self.ghosts.any())
            .find_map(|lane| self.ghosts.why(lane))
    }

    pub(super) fn reduce(
        &mut self,
        copy: SlotCopy,
        scope: Scope,
        combine: Pure,
        identity: u64,
        over: ScanKind,
        active: &Active,
    ) {
        self.registers.clear(copy.to);
        for group in self.geometry.partition(active.span.clone(), scope) {
            let size = if let ScanKind::Cluster(size) = over {
                size
            } else {
                group.len()
            };
            for start in group.clone().step_by(size) {
                let lanes = || {
                    (start..group.end.min(start + size)).filter(|&lane| active.mask.contains(lane))
                };
                let mut total: Option<Held> = None;
                for lane in lanes() {
                    let (before, own) = (total, self.registers.held(copy.from, lane));
                    total = Some(before.map_or(own, |before| self.combine(combine, before, own)));
                    let result = if over == ScanKind::Exclusive {
                        before
                    } else {
                        total
                    };
                    self.registers.set(
                        copy.to,
                        lane,
                        result.unwrap_or((identity, Uncertainty::NONE)),
                    );
                }
                if let (Some(total), ScanKind::Reduce | ScanKind::Cluster(_)) = (total, over) {
                    lanes().for_each(|lane| self.registers.set(copy.to, lane, total));
                }
            }
            if let Some(why) = self.haunted(group.clone()) {
                group.for_each(|lane| {
                    self.registers.set_doubt(
                        copy.to,
                        lane,
                        Uncertainty::open(all_ones(combine.result_bits()), why),
                    )
                });
            }
        }
    }

    pub(super) fn shuffle(
        &mut self,
        copy: SlotCopy,
        source: Slot,
        scope: Scope,
        bits: u64,
        active: &Active,
    ) {
        self.registers.clear(copy.to);
        for group in self.geometry.partition(active.span.clone(), scope) {
            let haunted = self.haunted(group.clone());
            for lane in group.clone().filter(|&lane| active.mask.contains(lane)) {
                let (index, doubt) = self.registers.held(source, lane);
                let from = (index < group.len() as u64)
                    .then(|| group.start + index as usize)
                    .filter(|&from| active.mask.contains(from));
                let mut held = from.map_or(
                    (
                        0,
                        Uncertainty::undefined(bits, self.site, UndefReason::InactiveLane),
                    ),
                    |from| self.registers.held(copy.from, from),
                );
                if !doubt.is_none() {
                    held.1 = Uncertainty::from_operands(bits, [&doubt]);
                } else if let Some(why) = haunted {
                    held.1 = Uncertainty::open(bits, why);
                }
                self.registers.set(copy.to, lane, held);
            }
        }
    }
}

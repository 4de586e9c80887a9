//! Barriers and fences.
//!
//! Lanes run in lock step, so a barrier makes nobody wait. It checks that its whole group is
//! present, and tells the race detection what it puts in order.

use std::ops::Range;

use super::hazards::HazardKind;
use super::mask::Active;
use super::{InterpResult, Machine, UndefinedBehaviour};
use crate::program::{Scope, Semantics, Slot};
use crate::race::Region;

/// A fence's operands, and one of the regions that they may name.
#[derive(Clone, Copy)]
struct Fence {
    scope: Slot,
    semantics: Slot,
    region: Region,
}

#[derive(Clone, Copy)]
enum FenceHalf {
    Acquire,
    Release,
}

impl Machine<'_, '_> {
    /// Checks that each group or sub-group is either wholly active or not at all.
    #[inline(never)]
    pub(super) fn require_convergence(&mut self, scope: Scope, active: &Active) -> InterpResult {
        if self.is_interval_run() {
            self.note_possible_divergence(scope, active);
            return Ok(());
        }
        if active.count == self.geometry.lane_count() {
            return Ok(());
        }

        for lanes in self.geometry.partition(active.span.clone(), scope) {
            let active_count = active.mask.count_within(lanes.clone());
            if active_count == 0 || active_count == lanes.len() {
                continue;
            }
            let is_active = |lane: &usize| active.mask.contains(*lane);
            let present = lanes.clone().find(is_active);
            let absent = lanes.clone().find(|lane| !is_active(lane));
            let behaviour = UndefinedBehaviour::Divergence {
                scope,
                absent_item: self.geometry.item(absent.unwrap_or(lanes.start)),
            };
            return Err(self.undefined(present.unwrap_or(lanes.start), behaviour));
        }
        Ok(())
    }

    /// Notes the hazard that forked lanes may not all come this way.
    fn note_possible_divergence(&mut self, scope: Scope, active: &Active) {
        if !self.forked.any() {
            return;
        }

        let forked = self.forked.among(&active.mask);
        for lanes in self.geometry.partition(active.span.clone(), scope) {
            let Some(lane) = lanes.clone().find(|&lane| forked.contains(lane)) else {
                continue;
            };
            let kind = if forked.count_within(lanes.clone()) == lanes.len() {
                HazardKind::GuardedDivergence
            } else {
                HazardKind::Divergence
            };
            self.note_hazard_of_path(kind, lane);
        }
    }

    /// Orders the memory that the semantics name. With an execution scope, this is a barrier.
    #[inline(never)]
    pub(super) fn fence(
        &mut self,
        execution_scope: Option<Scope>,
        scope: Slot,
        semantics: Slot,
        active: &Active,
    ) {
        self.fence_own_pixels(semantics, active);
        for &region in Region::in_use(&self.task.program.effects) {
            let fence = Fence {
                scope,
                semantics,
                region,
            };
            self.synchronise_with_atomics(fence, FenceHalf::Acquire, active);
            if let Some(execution_scope) = execution_scope {
                self.barrier(fence, execution_scope, active);
            }
            self.synchronise_with_atomics(fence, FenceHalf::Release, active);
        }
    }

    /// The fence's memory scope in this lane, or `None` if the fence does not name the region.
    fn fence_scope(&self, fence: Fence, lane: usize) -> Option<Scope> {
        let region_bit = match fence.region {
            Region::Local => Semantics::LOCAL,
            Region::Global => Semantics::GLOBAL,
            Region::Image => Semantics::IMAGE,
        };
        if self.registers.get(fence.semantics, lane) & region_bit == 0 {
            return None;
        }
        Some(Scope::from_word(self.registers.get(fence.scope, lane)))
    }

    /// Shows half of a fence to the race detector. A fence that names no order has both halves.
    fn synchronise_with_atomics(&mut self, fence: Fence, half: FenceHalf, active: &Active) {
        if self.race_detector.is_none() || !self.task.program.effects.synchronises {
            return;
        }

        for lane in active.lanes() {
            let (Some(scope), Some(detector)) =
                (self.fence_scope(fence, lane), &mut self.race_detector)
            else {
                continue;
            };
            let order = &mut detector.happens_before;
            let semantics = Semantics(self.registers.get(fence.semantics, lane));
            match half {
                FenceHalf::Acquire if semantics.acquires() || !semantics.releases() => {
                    order.acquire_fence(lane, fence.region, scope);
                }
                FenceHalf::Release if semantics.releases() || !semantics.acquires() => {
                    order.release_fence(lane, fence.region, scope);
                }
                FenceHalf::Acquire | FenceHalf::Release => {}
            }
        }
    }

    /// Executes a barrier for each active group or sub-group. Its first lane gives the operands.
    fn barrier(&mut self, fence: Fence, execution_scope: Scope, active: &Active) {
        let span = active.span.clone();
        if execution_scope == Scope::Group
            && self.fence_scope(fence, span.start).is_none()
            && let Some(detector) = &mut self.race_detector
        {
            detector.pass_barrier_without_fence(fence.region, self.site);
        }
        // The common case is that all groups of the batch pass the same barrier.
        if execution_scope == Scope::Group
            && self.race_detector.is_none()
            && active.count == self.geometry.lane_count()
            && self.registers.uniform(fence.scope).is_some()
            && self.registers.uniform(fence.semantics).is_some()
        {
            if let Some(memory_scope) = self.fence_scope(fence, 0) {
                self.order_lanes(span, fence.region, execution_scope.min(memory_scope));
            }
            return;
        }
        for lanes in self.geometry.partition(span, execution_scope) {
            if let Some(memory_scope) = self.fence_scope(fence, lanes.start)
                && active.mask.contains(lanes.start)
            {
                self.order_lanes(lanes, fence.region, execution_scope.min(memory_scope));
            }
        }
    }

    /// Orders earlier accesses before later ones, among those of `lanes` that share `scope`.
    fn order_lanes(&mut self, lanes: Range<usize>, region: Region, scope: Scope) {
        if scope == Scope::Group && region == Region::Local {
            // Deferred accesses still matter to any group that does not pass this barrier.
            if lanes.len() == self.geometry.lane_count() {
                self.deferred_accesses.clear();
            } else {
                self.filter_deferred(&|_| true);
            }
        }
        if scope == Scope::Group {
            self.task.simd.run(
                #[inline(always)]
                || self.lane_tags.pass_barrier(region, lanes.clone()),
            );
        }
        if let Some(detector) = &mut self.race_detector
            && scope > Scope::Item
        {
            for lanes in self.geometry.partition(lanes, scope) {
                detector.happens_before.barrier(lanes, region);
            }
        }
    }
}

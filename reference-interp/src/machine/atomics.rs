//! Atomics, fences and barriers. Lanes take their turns in order.

use super::access::{Spot, covers_all};
use super::contention::{Change, Visit};
use super::doubt::{Held, Uncertainty};
use super::mask::Active;
use super::memory::{read, with_size, write};
use super::{Fault, Machine, Step};
use crate::integer::{IntOp, all_ones};
use crate::outcome::Openness;
use crate::program::{Atomic, AtomicKind, Pure, Scope, Semantics, Slot};
use crate::race::{Region, Touch};
use crate::signature::AddressSpace;

impl Machine<'_, '_> {
    fn ordering(&self, scope: Slot, semantics: Slot, lane: usize) -> (Scope, Semantics) {
        (
            Scope::from_word(self.registers.get(scope, lane)),
            Semantics(self.registers.get(semantics, lane)),
        )
    }

    fn atomic_ordering(&self, atomic: &Atomic, lane: usize) -> (Scope, Semantics) {
        match self.ordering(atomic.scope, atomic.semantics, lane) {
            // This is how translators write OpenCL 1.2's atomics, which hold across the device.
            (Scope::Group, semantics) if !semantics.acquires() && !semantics.releases() => {
                (Scope::Device, semantics)
            }
            ordering => ordering,
        }
    }

    pub(super) fn atomic(&mut self, atomic: &Atomic, active: &Active) -> Step {
        if self.update_all(atomic, active)? {
            return Ok(());
        }
        let access = &atomic.access;
        self.registers.clear(atomic.to);
        for lane in active.lanes() {
            let old = match self.resolve(
                access,
                0,
                access.size.into(),
                atomic.kind != AtomicKind::Load,
                lane,
            )? {
                Some(spot) => self.atomic_for_lane(atomic, spot, lane)?,
                None => (
                    0,
                    Uncertainty::open(all_ones(8 * access.size), self.why_lost(access, lane)),
                ),
            };
            self.registers.set(atomic.to, lane, old);
        }
        Ok(())
    }

    /// The common case: an integer update with nothing in doubt. Returns false, having done nothing, for the rest.
    fn update_all(&mut self, atomic: &Atomic, active: &Active) -> Step<bool> {
        let AtomicKind::Update(Pure::Int(op, bits)) = atomic.kind else {
            return Ok(false);
        };
        let needs_care = self.watch.is_some()
            || self.ghosts.any()
            || self.is_interval_run() && self.task.program.effects.order_is_observable;
        if needs_care
            || self.registers.is_doubted(atomic.value)
            || !self.registers.is_alike(atomic.scope)
            || !self.registers.is_alike(atomic.semantics)
        {
            return Ok(false);
        }
        let Some(located) = self.locate(&atomic.access, true, active) else {
            return Ok(false);
        };
        let (size, allocation) = (
            atomic.access.size as usize,
            &self.memory.allocations[located.allocation],
        );
        let mut doubted = 0;
        if !allocation.shadow.is_unused() {
            with_size!(size, active.each(|lane| doubted |= read(&allocation.shadow.bits, self.offsets[lane], size)));
        }
        if doubted != 0
            || allocation.space == AddressSpace::Private
            || !covers_all(
                self.atomic_ordering(atomic, 0).0,
                Region::of(allocation.space),
            )
        {
            return Ok(false);
        }
        self.screen_all(located, size, Touch::AtomicWrite, active)?;
        self.registers.spread(atomic.value);
        let mut old = self.registers.take(atomic.to);
        let (bytes, values) = (
            &mut self.memory.allocations[located.allocation].bytes.to_mut()[..],
            self.registers.values(atomic.value),
        );
        with_size!(
            size,
            active.each(|lane| {
                old[lane] = read(bytes, self.offsets[lane], size);
                let new = if op == IntOp::Add {
                    old[lane].wrapping_add(values[lane])
                } else {
                    op.scalar(bits, [old[lane], values[lane], 0])
                };
                write(bytes, self.offsets[lane], size, new);
            })
        );
        self.registers.put(atomic.to, old);
        Ok(true)
    }

    /// Returns the old value.
    fn atomic_for_lane(&mut self, atomic: &Atomic, spot: Spot, lane: usize) -> Step<Held> {
        let space = self.memory.allocations[spot.allocation].space;
        if space == AddressSpace::Private && !self.is_interval_run() {
            return self.fail(lane, Fault::PrivateAtomic);
        }
        let bits = 8 * atomic.access.size;
        let (mut old, value) = (
            self.fetch(spot, atomic.access.pointer),
            self.registers.held(atomic.value, lane),
        );
        let (mut new, change) = match atomic.kind {
            AtomicKind::Load => (None, Change::None),
            AtomicKind::Exchange => (
                Some(value),
                if value.1.is_none() {
                    Change::Sets(value.0)
                } else {
                    Change::DependsOnOrder
                },
            ),
            AtomicKind::Update(op) => (
                Some(self.combine(op, old, value)),
                if matches!(op, Pure::Int(..)) {
                    Change::Commuting(op)
                } else {
                    Change::DependsOnOrder
                },
            ),
            AtomicKind::CompareExchange { expected } => {
                let (equal, doubt) = self.combine(
                    Pure::Int(IntOp::Eq, bits),
                    old,
                    self.registers.held(expected, lane),
                );
                let unsure = (
                    if equal != 0 { value.0 } else { old.0 },
                    Uncertainty::from_operands(all_ones(bits), [&doubt]),
                );
                (
                    if doubt.is_none() {
                        (equal != 0).then_some(value)
                    } else {
                        Some(unsure)
                    },
                    Change::DependsOnOrder,
                )
            }
        };

        let region = Region::of(space);
        let item = self.geometry.item(lane);
        let visit = Visit {
            address: spot.address,
            group: item / self.geometry.group_size as u64,
            epoch: self.tags.epoch(region, lane),
            item,
            is_local: region == Region::Local,
        };
        let contention = self
            .contention
            .as_mut()
            .filter(|_| self.task.program.effects.order_is_observable);
        let contenders =
            contention.map_or(Change::None, |contention| contention.visit(visit, change));
        if contenders != Change::None {
            old.1 = Uncertainty::open(all_ones(bits), Openness::AtomicOrder);
        }
        if contenders == Change::DependsOnOrder && atomic.kind != AtomicKind::Load {
            new = Some((new.unwrap_or(old).0, old.1));
        }
        new.into_iter()
            .for_each(|new| self.put(spot, atomic.access.pointer, lane, new));

        let (scope, semantics) = self.atomic_ordering(atomic, lane);
        let reach = if region == Region::Local {
            scope.min(Scope::Group)
        } else {
            scope
        };
        if let Some(watch) = self.watch.as_mut() {
            watch
                .order
                .atomic_read(lane, spot.address, reach, semantics.acquires());
        }
        self.screen_one(
            spot,
            if new.is_some() {
                Touch::AtomicWrite
            } else {
                Touch::AtomicRead
            },
            scope,
            lane,
        )?;
        if let Some(watch) = self.watch.as_mut().filter(|_| new.is_some()) {
            watch
                .order
                .atomic_write(lane, spot.address, reach, semantics.releases());
        }
        Ok(old)
    }

    /// A fence orders the memory that its semantics name, and one that names no order is taken to give both.
    pub(super) fn fence(
        &mut self,
        meeting: Option<Scope>,
        scope: Slot,
        semantics: Slot,
        active: &Active,
    ) {
        for (region, bit) in [
            (Region::Local, Semantics::LOCAL),
            (Region::Global, Semantics::GLOBAL),
        ] {
            let named = |this: &Self, lane| {
                Some(this.ordering(scope, semantics, lane))
                    .filter(|(_, semantics)| semantics.0 & bit != 0)
            };
            let synchronises = self.watch.is_some() && self.task.program.effects.synchronises;
            for lane in active.lanes().take_while(|_| synchronises) {
                if let (Some((scope, semantics)), Some(watch)) =
                    (named(self, lane), &mut self.watch)
                    && (semantics.acquires() || !semantics.releases())
                {
                    watch.order.acquire_fence(lane, region, scope);
                }
            }
            for lanes in meeting
                .into_iter()
                .flat_map(|meeting| self.geometry.partition(active.span.clone(), meeting))
                .collect::<smallvec::SmallVec<[_; 4]>>()
            {
                let Some((reach, _)) =
                    named(self, lanes.start).filter(|_| active.mask.contains(lanes.start))
                else {
                    continue;
                };
                let reach = meeting.map_or(reach, |meeting| meeting.min(reach));
                if reach == Scope::Group {
                    self.tags.pass_barrier(region, lanes.clone());
                }
                if let Some(watch) = self.watch.as_mut().filter(|_| reach > Scope::Item) {
                    self.geometry
                        .partition(lanes, reach)
                        .for_each(|lanes| watch.order.barrier(lanes, region));
                }
            }
            for lane in active.lanes().take_while(|_| synchronises) {
                if let (Some((scope, semantics)), Some(watch)) =
                    (named(self, lane), &mut self.watch)
                    && (semantics.releases() || !semantics.acquires())
                {
                    watch.order.release_fence(lane, region, scope);
                }
            }
        }
    }
}

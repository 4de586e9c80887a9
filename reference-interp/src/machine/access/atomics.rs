//! Atomic instructions, which the lanes execute in ascending order.

use super::{BatchLocation, Extent, Location, with_constant_size};
use crate::integer::{IntOp, all_ones, read_le, signed, write_le};
use crate::machine::contention::{AtomicAccess, Count, Effect};
use crate::machine::{Active, InterpResult, Machine, UndefinedBehaviour};
use crate::program::{Atomic, AtomicKind, Pure, Scope, Semantics, Slot};
use crate::race::{AccessKind, Region};
use crate::signature::AddressSpace;
use crate::uncertainty::{Bounds, Openness, Tracked, Uncertainty};

/// What one lane's atomic does to its variable.
struct Update {
    /// The value to write, if any.
    new: Option<Tracked>,
    effect: Effect,
}

impl Machine<'_, '_> {
    #[inline(never)]
    pub(in crate::machine) fn atomic(&mut self, atomic: &Atomic, active: &Active) -> InterpResult {
        if self.try_update_batch(atomic, active)? {
            return Ok(());
        }

        let access = &atomic.access;
        let extent = Extent {
            offset: 0,
            size: access.size.into(),
        };
        let kind = match atomic.kind {
            AtomicKind::Load => AccessKind::AtomicRead,
            _ => AccessKind::AtomicWrite,
        };
        self.registers.clear(atomic.to);
        for lane in active.lanes() {
            let old = match self.locate_lane(access, extent, kind, lane)? {
                Some(location) => self.atomic_for_lane(atomic, location, lane)?,
                None => self.load_from_unknown_place(access, lane),
            };
            self.registers.set(atomic.to, lane, old);
        }
        Ok(())
    }

    fn atomic_semantics(&self, atomic: &Atomic, lane: usize) -> Semantics {
        Semantics(self.registers.get(atomic.semantics, lane))
    }

    fn atomic_scope(&self, atomic: &Atomic, lane: usize) -> Scope {
        let semantics = self.atomic_semantics(atomic, lane);
        let is_relaxed = !semantics.acquires() && !semantics.releases();
        match Scope::from_word(self.registers.get(atomic.scope, lane)) {
            // This is how translators write OpenCL 1.2's atomics, which hold across the device.
            Scope::Group if is_relaxed => Scope::Device,
            scope => scope,
        }
    }

    /// Executes the common case, an integer update with nothing uncertain, for all lanes at once.
    /// Returns false, having done nothing, for any other.
    fn try_update_batch(&mut self, atomic: &Atomic, active: &Active) -> InterpResult<bool> {
        let AtomicKind::Update(Pure::Int(op, bits)) = atomic.kind else {
            return Ok(false);
        };
        let Some(location) = self.locate_batch_update(atomic, active) else {
            return Ok(false);
        };
        let size = atomic.access.size as usize;
        self.record_batch_access(&location, AccessKind::AtomicWrite, active)?;

        self.registers.broadcast(atomic.value);
        let mut results = self.registers.take_values(atomic.to);
        let bytes = &mut self.memory.allocations[location.allocation].bytes.to_mut()[..];
        let values = self.registers.values(atomic.value);
        let offsets = &self.offsets[..];
        let old_values = &mut results[..];
        with_constant_size!(size, {
            active.for_each(
                #[inline(always)]
                |lane| {
                    let variable = &mut bytes[offsets[lane]..][..size];
                    let old = read_le(variable, 0, size);
                    let new = match op {
                        IntOp::Add => old.wrapping_add(values[lane]),
                        _ => op.scalar(bits, [old, values[lane], 0]),
                    };
                    write_le(variable, 0, size, new);
                    old_values[lane] = old;
                },
            );
        });
        self.registers.put_values(atomic.to, results);
        Ok(true)
    }

    /// Locates an update, unless something about it needs a look at each lane.
    fn locate_batch_update(&mut self, atomic: &Atomic, active: &Active) -> Option<BatchLocation> {
        let tracks_order = self.race_detector.is_some()
            || (self.is_interval_run() && self.task.program.effects.order_is_observable);
        if tracks_order
            || self.forked.any()
            || self.registers.is_uncertain(atomic.value)
            || !self.registers.is_wholly_uniform(atomic.scope)
            || !self.registers.is_wholly_uniform(atomic.semantics)
        {
            return None;
        }

        let location = self.locate_batch(&atomic.access, AccessKind::AtomicWrite, active)?;
        let allocation = &self.memory.allocations[location.allocation];
        if allocation.space == AddressSpace::Private
            || self.atomic_scope(atomic, 0) < Region::of(allocation.space).sharing_scope()
        {
            return None;
        }

        if self.has_uncertain_bytes(&location, active) {
            return None;
        }
        Some(location)
    }

    /// Returns the variable's old value.
    fn atomic_for_lane(
        &mut self,
        atomic: &Atomic,
        location: Location,
        lane: usize,
    ) -> InterpResult<Tracked> {
        let space = self.memory.allocations[location.allocation].space;
        if space == AddressSpace::Private && !self.is_interval_run() {
            return Err(self.undefined(lane, UndefinedBehaviour::PrivateAtomic));
        }
        let region = Region::of(space);
        self.check_optimistic_read(location.address, lane)?;

        let mut old = self.read(location, &atomic.access);
        let Update { mut new, effect } = self.evaluate_atomic(atomic, old, lane);

        // Where other work-items contend, the old value depends on the order, and so may the new.
        let contending = self.record_contention(location.address, region, effect, lane);
        let is_contended = contending != Effect::None;
        let bounds = self.record_count(atomic, location.address, old, is_contended, lane);
        let width = 8 * atomic.access.size;
        let open = Uncertainty::open(all_ones(width), Openness::AtomicOrder);
        if is_contended {
            old.uncertainty = open;
        }
        if let Some(bounds) = bounds {
            old.uncertainty = old.uncertainty_within(bounds, width);
        }
        if contending == Effect::DependsOnOrder && atomic.kind != AtomicKind::Load {
            new = Some(Tracked::new(new.unwrap_or(old).bits, open));
        }

        let mut kind = AccessKind::AtomicRead;
        if let Some(new) = new {
            self.write(location, &atomic.access, lane, new);
            kind = AccessKind::AtomicWrite;
        }
        self.record_atomic(atomic, location, region, kind, lane)?;
        Ok(old)
    }

    fn evaluate_atomic(&self, atomic: &Atomic, old: Tracked, lane: usize) -> Update {
        let value = self.registers.tracked(atomic.value, lane);
        let new = match atomic.kind {
            AtomicKind::Load => None,
            AtomicKind::Exchange => Some(value),
            AtomicKind::Update(op) => Some(self.combine(op, old, value)),
            AtomicKind::CompareExchange { expected } => {
                self.compare_exchange(atomic, expected, old, lane)
            }
        };
        let effect = match atomic.kind {
            AtomicKind::Load => Effect::None,
            AtomicKind::Exchange if value.is_certain() => Effect::Sets(value.bits),
            AtomicKind::Update(op @ Pure::Int(..)) => Effect::Commuting(op),
            _ => Effect::DependsOnOrder,
        };
        Update { new, effect }
    }

    /// The value that a compare-exchange writes, or `None` if the comparison certainly fails.
    fn compare_exchange(
        &self,
        atomic: &Atomic,
        expected: Slot,
        old: Tracked,
        lane: usize,
    ) -> Option<Tracked> {
        let width = 8 * atomic.access.size;
        let value = self.registers.tracked(atomic.value, lane);
        let expected = self.registers.tracked(expected, lane);
        let comparison = self.combine(Pure::Int(IntOp::Eq, width), old, expected);
        let is_equal = comparison.bits != 0;
        if comparison.is_certain() {
            return is_equal.then_some(value);
        }
        Some(Tracked {
            bits: if is_equal { value.bits } else { old.bits },
            uncertainty: Uncertainty::from_operands(all_ones(width), [comparison.uncertainty]),
        })
    }

    /// Returns the effect of the atomics that contend with this one. Only the interval run of a
    /// kernel that can observe their order looks for any.
    fn record_contention(
        &mut self,
        address: u64,
        region: Region,
        effect: Effect,
        lane: usize,
    ) -> Effect {
        let Some(contention) = &mut self.contention else {
            return Effect::None;
        };
        if !self.task.program.effects.order_is_observable {
            return Effect::None;
        }

        let item = self.geometry.item(lane);
        let access = AtomicAccess {
            address,
            region,
            group: item / self.geometry.group_size as u64,
            epoch: self.lane_tags.epoch(region, lane),
            item,
        };
        contention.record(access, effect)
    }

    /// Returns bounds on the old value of a contended atomic, if its variable is a counter.
    fn record_count(
        &mut self,
        atomic: &Atomic,
        address: u64,
        old: Tracked,
        is_contended: bool,
        lane: usize,
    ) -> Option<Bounds> {
        if !self.task.program.effects.order_is_observable {
            return None;
        }
        let contention = self.contention.as_mut()?;

        // The operand of a load is zero.
        let amount = self.registers.tracked(atomic.value, lane);
        let adds = matches!(
            atomic.kind,
            AtomicKind::Load | AtomicKind::Update(Pure::Int(IntOp::Add, _))
        );
        let is_count =
            adds && old.is_certain() && amount.is_certain() && !self.forked.contains(lane);

        let width = 8 * atomic.access.size;
        let count = is_count.then(|| Count {
            old: signed(old.bits, width),
            amount: signed(amount.bits, width),
            width,
        });
        contention.record_count(address, count, is_contended)
    }

    /// Shows an atomic to the race detection. It acquires before its access, and releases after.
    fn record_atomic(
        &mut self,
        atomic: &Atomic,
        location: Location,
        region: Region,
        kind: AccessKind,
        lane: usize,
    ) -> InterpResult {
        let scope = self.atomic_scope(atomic, lane);
        let semantics = self.atomic_semantics(atomic, lane);
        let ordering_scope = scope.min(region.sharing_scope());

        if let Some(detector) = &mut self.race_detector {
            let order = &mut detector.happens_before;
            order.atomic_read(lane, location.address, ordering_scope, semantics.acquires());
        }
        self.record_lane_access(location, kind, scope, lane)?;
        if let Some(detector) = &mut self.race_detector
            && kind.writes()
        {
            let order = &mut detector.happens_before;
            order.atomic_write(lane, location.address, ordering_scope, semantics.releases());
        }
        Ok(())
    }
}

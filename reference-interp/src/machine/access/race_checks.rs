//! Shows accesses to the two stages of race detection, and records who writes each byte.

use std::ops::Range;

use super::{BatchLocation, Location, Pattern};
use crate::machine::{Active, Halt, InterpResult, Machine, UndefinedBehaviour};
use crate::program::{Access, Scope};
use crate::race::{AccessKind, Agent, ByteAccess, OptimisticRead};
use crate::signature::AddressSpace;

impl Machine<'_, '_> {
    /// Returns whether the allocation's race filter must record an access, and enables the filter
    /// at the first write.
    #[inline(always)]
    fn enter_race_filter(&mut self, allocation: usize, kind: AccessKind) -> InterpResult<bool> {
        let ignores_races = self.is_interval_run() || self.task.ignores_races;
        let allocation = &mut self.memory.allocations[allocation];
        if ignores_races || allocation.space == AddressSpace::Private {
            return Ok(false);
        }

        let filter = &mut allocation.race_filter;
        if !filter.is_enabled && kind.writes() && filter.was_accessed {
            let address = allocation.address;
            return Err(Box::new(Halt::NeedsRaceFilter { address }));
        }
        filter.is_enabled |= kind.writes();
        filter.was_accessed = true;
        Ok(filter.is_enabled)
    }

    /// Shows the accesses of all active lanes to the race filter. No byte of the allocation is
    /// watched, so the race detector need not see them.
    #[inline(never)]
    pub(super) fn record_batch_access(
        &mut self,
        location: &BatchLocation,
        kind: AccessKind,
        active: &Active,
    ) -> InterpResult {
        if self.enter_race_filter(location.allocation, kind)?
            && !self.try_defer(location, kind, active)
        {
            self.filter_batch(location, kind, active, None);
        }
        if kind.writes() && self.task.options.record_writers {
            for lane in active.lanes() {
                let offset = self.offsets[lane];
                self.record_writer(location.allocation, offset..offset + location.size, lane);
            }
        }
        Ok(())
    }

    /// Returns whether the current access has been deferred, and so need not be filtered now.
    #[inline(always)]
    fn try_defer(&mut self, location: &BatchLocation, kind: AccessKind, active: &Active) -> bool {
        let can_be_deferred = self.note_local_access(location.allocation, kind);
        let deferred = &mut self.deferred_accesses;
        can_be_deferred && deferred.try_add(location, kind, active, &self.offsets)
    }

    /// This must come before the filter sees an access. If the access is to local memory and may
    /// race, the filter is shown the deferred ones first. Returns whether it could be deferred too.
    #[inline(always)]
    fn note_local_access(&mut self, allocation: usize, kind: AccessKind) -> bool {
        if self.memory.allocations[allocation].space != AddressSpace::Local {
            return false;
        }
        let may_race = self.deferred_accesses.note_kind(allocation, kind);
        if may_race {
            self.filter_deferred(&|other| other == allocation);
        }
        !may_race
    }

    /// Shows the filter the deferred accesses to the allocations that `is_due` chooses.
    #[inline(never)]
    pub(in crate::machine) fn filter_deferred(&mut self, is_due: &dyn Fn(usize) -> bool) {
        while let Some(access) = self.deferred_accesses.take(is_due) {
            let offsets = Some(&access.offsets[..]);
            self.filter_batch(&access.location, access.kind, &access.active, offsets);
            self.deferred_accesses.recycle(access);
        }
    }

    /// The offsets are those of the current access, unless others are given.
    #[inline(never)]
    fn filter_batch(
        &mut self,
        location: &BatchLocation,
        kind: AccessKind,
        active: &Active,
        offsets: Option<&[usize]>,
    ) {
        let size = location.size;
        let allocation = &mut self.memory.allocations[location.allocation];
        let region = allocation.region();
        let filter = &mut allocation.race_filter;
        filter.fit_granule(location.offset_bits, allocation.bytes.len());

        let offsets = offsets.unwrap_or(&self.offsets);
        let mut suspects = Vec::new();
        self.task.simd.run(
            #[inline(always)]
            || {
                let mut recorder = filter.recorder(&self.lane_tags, region, size, kind);
                let Some(runs) = &location.runs else {
                    return active.for_each(
                        #[inline(always)]
                        |lane| {
                            if recorder.record(offsets[lane], lane) {
                                suspects.push(offsets[lane]);
                            }
                        },
                    );
                };
                runs.for_each(
                    active,
                    #[inline(always)]
                    |lanes| {
                        let offset = offsets[lanes.start];
                        match runs.pattern {
                            Pattern::Consecutive => {
                                recorder.record_run(offset, lanes, &mut suspects)
                            }
                            Pattern::Same => recorder.record_same(offset, lanes, &mut suspects),
                        }
                    },
                );
            },
        );

        for offset in suspects {
            filter.add_suspects(offset..offset + size, allocation.size);
        }
    }

    /// Shows one lane's access to both stages. A write must have been made already. `scope` is that
    /// of an atomic, or `Scope::Item` for a plain access.
    #[inline(never)]
    pub(super) fn record_lane_access(
        &mut self,
        location: Location,
        kind: AccessKind,
        scope: Scope,
        lane: usize,
    ) -> InterpResult {
        if !self.begin_recording(location, kind, lane)? {
            return Ok(());
        }
        self.filter_lane(location, kind, scope, lane);
        let is_this_load = |read: &OptimisticRead| read.site == self.site;
        if self.optimistic_reads.iter().any(is_this_load) {
            return self.detect_race(
                location,
                AccessKind::AtomicRead,
                Agent::OptimisticRead,
                lane,
            );
        }
        self.detect_race(location, kind, Agent::Item(scope), lane)
    }

    /// Remembers where each lane reads, if the current load is an optimistic read.
    #[cold]
    pub(super) fn note_optimistic_read(&mut self, access: &Access, active: &Active) {
        let reads = &self.optimistic_reads;
        let Some(index) = reads.iter().position(|read| read.site == self.site) else {
            return;
        };
        for lane in active.lanes() {
            let pointer = self.registers.get(access.address, lane);
            let address = pointer.wrapping_add(access.offset.into());
            for &exchange in &reads[index].exchanges {
                self.awaited_exchanges
                    .insert((exchange, lane), (index, address));
            }
        }
    }

    /// Reports the race of an optimistic read after all, if its value has led to an atomic on
    /// another place.
    pub(super) fn check_optimistic_read(&mut self, address: u64, lane: usize) -> InterpResult {
        if self.awaited_exchanges.is_empty() {
            return Ok(());
        }
        match self.awaited_exchanges.remove(&(self.site, lane)) {
            Some((index, read_address)) if read_address != address => {
                let race = self.optimistic_reads[index].race;
                Err(self.undefined(lane, UndefinedBehaviour::DataRace(race)))
            }
            _ => Ok(()),
        }
    }

    /// Does as [`Self::record_lane_access`] for an access that any work-item of the lane's group
    /// may make, and that is over before any of them goes on to the same bytes.
    pub(super) fn record_group_access(
        &mut self,
        location: Location,
        kind: AccessKind,
        lane: usize,
    ) -> InterpResult {
        if self.geometry.group_size == 1 {
            return self.record_lane_access(location, kind, Scope::Item, lane);
        }
        if !self.begin_recording(location, kind, lane)? {
            return Ok(());
        }
        self.note_local_access(location.allocation, kind);

        let allocation = &mut self.memory.allocations[location.allocation];
        let region = allocation.region();
        let filter = &mut allocation.race_filter;
        filter.fit_granule(location.offset | location.size, allocation.bytes.len());
        let mut recorder = filter.recorder(&self.lane_tags, region, location.size, kind);
        if recorder.record_for_group(location.offset, lane) {
            filter.add_suspects(location.bytes(), allocation.size);
        }
        self.detect_race(location, kind, Agent::Group, lane)
    }

    /// Does what comes before the race filter, and returns whether that must see the access.
    #[inline(always)]
    fn begin_recording(
        &mut self,
        location: Location,
        kind: AccessKind,
        lane: usize,
    ) -> InterpResult<bool> {
        self.require_no_pending_copy(location, kind, lane)?;
        if kind.writes() && self.task.options.record_writers {
            self.record_writer(location.allocation, location.bytes(), lane);
        }
        self.enter_race_filter(location.allocation, kind)
    }

    fn filter_lane(&mut self, location: Location, kind: AccessKind, scope: Scope, lane: usize) {
        let region = self.memory.allocations[location.allocation].region();
        // The filter knows nothing of scopes, so it takes an atomic of a narrow one as plain.
        let kind = if scope >= region.sharing_scope() {
            kind
        } else {
            kind.non_atomic()
        };
        self.note_local_access(location.allocation, kind);

        let allocation = &mut self.memory.allocations[location.allocation];
        let filter = &mut allocation.race_filter;
        filter.fit_granule(location.offset | location.size, allocation.bytes.len());
        let mut recorder = filter.recorder(&self.lane_tags, region, location.size, kind);
        if recorder.record(location.offset, lane) {
            filter.add_suspects(location.bytes(), allocation.size);
        }
    }

    /// Shows the watched bytes of an access to the race detector, if there is one.
    fn detect_race(
        &mut self,
        location: Location,
        kind: AccessKind,
        agent: Agent,
        lane: usize,
    ) -> InterpResult {
        let Some(detector) = &mut self.race_detector else {
            return Ok(());
        };
        let allocation = &self.memory.allocations[location.allocation];
        let region = allocation.region();

        for (address, offset) in (location.address..).zip(location.bytes()) {
            if !allocation.watches(offset) {
                continue;
            }
            let access = ByteAccess {
                item: self.geometry.item(lane),
                site: self.site,
                kind,
                agent,
                value: allocation.bytes[offset],
            };
            if let Err(mut race) = detector.record(address, region, lane, access) {
                race.address = location.address;
                return Err(self.undefined(lane, UndefinedBehaviour::DataRace(race)));
            }
        }
        Ok(())
    }

    #[inline(never)]
    fn record_writer(&mut self, allocation: usize, bytes: Range<usize>, lane: usize) {
        let allocation = &mut self.memory.allocations[allocation];
        if !allocation.is_buffer() {
            return;
        }
        if allocation.writers.is_empty() {
            allocation.writers = vec![0; allocation.size];
        }
        allocation.writers[bytes].fill(self.geometry.item(lane) as u32 + 1);
    }
}

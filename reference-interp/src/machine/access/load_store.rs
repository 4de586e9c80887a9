//! Loads and stores of scalars.

use super::{BatchLocation, Extent, Location, Scalars};
use crate::integer::{all_ones, read_le, write_le};
use crate::machine::{Active, InterpResult, Machine};
use crate::program::{Access, Contents, Scope, Slot, UndefReason};
use crate::race::AccessKind;
use crate::signature::AddressSpace;
use crate::uncertainty::{Cause, Openness, Tracked, Uncertainty, Writer};

/// The longest string that printf or an assert reads.
const MAX_STRING_LENGTH: u64 = 1 << 16;

impl Machine<'_, '_> {
    #[inline(never)]
    pub(in crate::machine) fn load(
        &mut self,
        to: Slot,
        access: &Access,
        active: &Active,
    ) -> InterpResult {
        if !self.optimistic_reads.is_empty() {
            self.note_optimistic_read(access, active);
        }
        if self.task.options.finds_type_punning {
            self.note_type(access, AccessKind::Read, active);
        }
        self.load_values(to, access, active)?;
        if self.registers.is_uncertain(to) && !self.is_interval_run() {
            self.note_unwritten_reads(to, active);
        }
        Ok(())
    }

    #[inline(never)]
    fn note_unwritten_reads(&mut self, loaded: Slot, active: &Active) {
        if self.oddities.reads_unwritten_memory {
            return;
        }
        for lane in active.lanes() {
            let uncertainty = self.registers.uncertainty(loaded, lane);
            if let (1.., Cause::Undefined(origin)) = (uncertainty.bits, uncertainty.cause) {
                self.oddities.reads_unwritten_memory |= origin.reason == UndefReason::NeverWritten;
            }
        }
    }

    #[inline(always)]
    fn load_values(&mut self, to: Slot, access: &Access, active: &Active) -> InterpResult {
        if self.try_load_uniform(to, access, active)? {
            return Ok(());
        }
        let Some(location) = self.locate_batch(access, AccessKind::Read, active) else {
            return self.load_by_lane(to, access, active);
        };
        self.record_batch_access(&location, AccessKind::Read, active)?;

        let bytes = &self.memory.allocations[location.allocation].bytes;
        let mut out = self.registers.take_values(to);
        self.scalars(&location, active).gather(bytes, &mut out);
        self.registers.put_values(to, out);

        if self.has_uncertain_bytes(&location, active)
            && !self.try_load_intervals(to, access, &location, active)
        {
            self.load_uncertainties(to, access, &location, active);
        }
        Ok(())
    }

    #[inline(always)]
    pub(super) fn scalars<'s>(
        &'s self,
        location: &'s BatchLocation,
        active: &'s Active,
    ) -> Scalars<'s> {
        Scalars {
            location,
            offsets: &self.offsets,
            active,
            simd: self.task.simd,
        }
    }

    /// Whether any byte that the active lanes access is uncertain.
    #[inline(always)]
    pub(super) fn has_uncertain_bytes(&self, location: &BatchLocation, active: &Active) -> bool {
        let shadow = &self.memory.allocations[location.allocation].shadow;
        !shadow.is_unused() && self.scalars(location, active).any_nonzero(&shadow.bits)
    }

    #[inline(never)]
    fn load_uncertainties(
        &mut self,
        to: Slot,
        access: &Access,
        batch: &BatchLocation,
        active: &Active,
    ) {
        for lane in active.lanes() {
            let value = self.read(self.location_in_batch(batch, access, lane), access);
            self.registers.set_uncertainty(to, lane, value.uncertainty);
        }
    }

    /// Loads once if all lanes read one place, and returns whether they do.
    #[inline(always)]
    fn try_load_uniform(
        &mut self,
        to: Slot,
        access: &Access,
        active: &Active,
    ) -> InterpResult<bool> {
        if !self.registers.is_wholly_uniform(access.address)
            || access.space == Some(AddressSpace::Private)
            || self.race_detector.is_some()
            || self.alias_checker.is_some()
        {
            return Ok(false);
        }

        let first = active.span.start;
        let last = active.span.end - 1;
        let extent = Extent::of(access);
        let Some(location) = self.locate_lane(access, extent, AccessKind::Read, first)? else {
            return Ok(false);
        };
        if self.instance(location.allocation, first) != self.instance(location.allocation, last) {
            return Ok(false);
        }

        // The first and the last lane stand for all in the race filter.
        self.record_lane_access(location, AccessKind::Read, Scope::Item, first)?;
        self.record_lane_access(location, AccessKind::Read, Scope::Item, last)?;
        let value = self.read(location, access);
        self.registers.set_uniform(to, value.bits);
        self.registers
            .set_uniform_uncertainty(to, value.uncertainty);
        Ok(true)
    }

    #[inline(never)]
    fn load_by_lane(&mut self, to: Slot, access: &Access, active: &Active) -> InterpResult {
        let extent = Extent::of(access);
        self.registers.clear(to);
        for lane in active.lanes() {
            let value = match self.locate_lane(access, extent, AccessKind::Read, lane)? {
                Some(location) => {
                    self.record_lane_access(location, AccessKind::Read, Scope::Item, lane)?;
                    self.read(location, access)
                }
                None => self.load_from_unknown_place(access, lane),
            };
            self.registers.set(to, lane, value);
        }
        Ok(())
    }

    /// Reads a string that ends with a zero byte, without a check for races.
    pub(in crate::machine) fn load_string(
        &mut self,
        address: Slot,
        lane: usize,
    ) -> InterpResult<String> {
        let access = Access {
            address,
            offset: 0,
            size: 1,
            alignment: 1,
            space: None,
            contents: Contents::Bits,
        };
        let mut bytes = Vec::new();
        for offset in 0..MAX_STRING_LENGTH {
            let extent = Extent { offset, size: 1 };
            let Some(location) = self.locate_lane(&access, extent, AccessKind::Read, lane)? else {
                break;
            };
            match self.read(location, &access).bits as u8 {
                0 => break,
                byte => bytes.push(byte),
            }
        }
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }

    /// Reads one scalar, with its uncertainty.
    pub(super) fn read(&self, location: Location, access: &Access) -> Tracked {
        self.read_contents(location, access.contents)
    }

    #[inline(never)]
    pub(super) fn read_contents(&self, location: Location, contents: Contents) -> Tracked {
        let Location {
            offset,
            size,
            address,
            ..
        } = location;
        let allocation = &self.memory.allocations[location.allocation];
        let mut uncertainty = match self.location_openness(location) {
            Some(openness) => Uncertainty::open(all_ones(8 * size as u32), openness),
            None => allocation.shadow.read(offset, size, self.site, address),
        };
        // An address's bits are open only to a kernel that takes them as an integer.
        if contents == Contents::Pointer && matches!(uncertainty.cause, Cause::Address) {
            uncertainty = Uncertainty::NONE;
        }
        Tracked::new(read_le(&allocation.bytes, offset, size), uncertainty)
    }

    #[inline(never)]
    pub(in crate::machine) fn store(
        &mut self,
        value: Slot,
        access: &Access,
        is_fourth_component: bool,
        active: &Active,
    ) -> InterpResult {
        if self.task.options.finds_type_punning {
            self.note_type(access, AccessKind::Write, active);
        }
        let is_uncertain = self.registers.is_uncertain(value);
        let needs_each_lane = (is_uncertain && (is_fourth_component || !self.is_interval_run()))
            || (self.is_interval_run() && self.may_store_another_value(value, access, active))
            || self.forked.any();
        let location = match self.locate_batch(access, AccessKind::Write, active) {
            Some(location) if !needs_each_lane => location,
            _ => return self.store_by_lane(value, access, is_fourth_component, active),
        };
        self.record_batch_access(&location, AccessKind::Write, active)?;

        self.registers.broadcast(value);
        let scalars = Scalars {
            location: &location,
            offsets: &self.offsets,
            active,
            simd: self.task.simd,
        };
        let allocation = &mut self.memory.allocations[location.allocation];
        scalars.scatter(allocation.bytes.to_mut(), self.registers.values(value));
        if !is_uncertain {
            if !allocation.shadow.is_unused() {
                scalars.clear(&mut allocation.shadow.bits);
            }
        } else if !self.try_store_intervals(value, &location, active) {
            self.store_uncertainties(value, &location, active);
        }
        Ok(())
    }

    /// Whether, in the interval run, memory may end up more open than the value that is stored.
    #[inline(never)]
    fn may_store_another_value(&mut self, value: Slot, access: &Access, active: &Active) -> bool {
        let is_address = |lane| {
            let uncertainty = self.registers.uncertainty(value, lane);
            !uncertainty.is_none() && uncertainty.cause == Cause::Address
        };
        match access.contents {
            Contents::Pointer => true,
            Contents::Float(format) => {
                self.task.options.float_rules.changes_variables(format)
                    && self.may_change_as_variable(value, format, active)
            }
            Contents::Bits => self.registers.is_uncertain(value) && active.lanes().any(is_address),
        }
    }

    #[inline(never)]
    fn store_uncertainties(&mut self, value: Slot, location: &BatchLocation, active: &Active) {
        let first_writer = self.writer(0);
        let shadow = self.memory.allocations[location.allocation].shadow_mut();
        for lane in active.lanes() {
            let writer = Writer {
                item: first_writer.item + lane as u64,
                ..first_writer
            };
            let value = self.registers.tracked(value, lane);
            shadow.write(self.offsets[lane], location.size, value, writer);
        }
    }

    #[inline(never)]
    fn store_by_lane(
        &mut self,
        value: Slot,
        access: &Access,
        is_fourth_component: bool,
        active: &Active,
    ) -> InterpResult {
        let extent = Extent::of(access);
        for lane in active.lanes() {
            let Some(location) = self.locate_lane(access, extent, AccessKind::Write, lane)? else {
                continue;
            };

            // Front ends store a 3-vector as a 4-vector whose last component is OpUndef.
            let mut value = self.registers.tracked(value, lane);
            if is_fourth_component
                && let Some(origin) = value.uncertainty.origin()
                && origin.reason == UndefReason::Undef
            {
                value.uncertainty.cause = Cause::Padding(origin);
            }
            self.write(location, access, lane, value);
            self.record_lane_access(location, AccessKind::Write, Scope::Item, lane)?;
        }
        Ok(())
    }

    /// Writes one scalar, with its uncertainty.
    pub(super) fn write(
        &mut self,
        location: Location,
        access: &Access,
        lane: usize,
        value: Tracked,
    ) {
        self.write_contents(location, access.contents, lane, value);
    }

    pub(super) fn write_contents(
        &mut self,
        location: Location,
        contents: Contents,
        lane: usize,
        mut value: Tracked,
    ) {
        let Location { offset, size, .. } = location;
        if let Contents::Float(format) = contents
            && self.is_interval_run()
            && self.task.options.float_rules.changes_variables(format)
        {
            value = self.as_variable(format, value);
        }

        if let Some(openness) = self.location_openness(location) {
            value.uncertainty = Uncertainty::open(u64::MAX, openness);
        } else if self.forked.contains(lane) {
            value.uncertainty.bits &= all_ones(8 * size as u32);
            let update = self.weak_update(lane, self.read_contents(location, contents), value);
            if update.has_grown {
                self.forked.record_memory_change();
            }
            value = update.value;
        }

        // The bytes of a pointer are the device's choice, but for those that alignment fixes.
        let is_pointer = contents == Contents::Pointer;
        if is_pointer && self.is_interval_run() && value.is_certain() && value.bits != 0 {
            value.uncertainty = Uncertainty {
                bits: !(self.memory.guaranteed_alignment(value.bits) - 1),
                cause: Cause::Address,
            };
        }

        // All instances of an allocation have one address here, but not on a device.
        let space = self.memory.allocations[location.allocation].space;
        if !value.is_certain()
            && value.uncertainty.cause == Cause::Address
            && self.memory.is_foreign_in(value.bits, space)
        {
            value.uncertainty.cause = Cause::Open(Openness::Address);
        }

        let writer = self.writer(lane);
        let allocation = &mut self.memory.allocations[location.allocation];
        write_le(allocation.bytes.to_mut(), offset, size, value.bits);
        if !value.is_certain() || !allocation.shadow.is_unused() {
            let shadow = allocation.shadow_mut();
            shadow.write(offset, size, value, writer);
        }
    }

    /// Identifies a store that this lane makes now.
    pub(super) fn writer(&self, lane: usize) -> Writer {
        Writer {
            call_index: self.task.call_index,
            site: self.site,
            item: self.geometry.item(lane),
        }
    }
}

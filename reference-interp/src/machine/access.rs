//! Loads and stores. Every way to touch memory goes through the checks here.

use std::ops::Range;

use super::doubt::{Cause, Held, Uncertainty};
use super::fault::{BadAccess, Use};
use super::mask::{Active, Mask};
use super::memory::{Allocation, Role, read, with_size, write};
use super::shadow::Writer;
use super::{Fault, Halt, Machine, Places, Step};
use crate::integer::all_ones;
use crate::outcome::Openness;
use crate::program::{Access, Scope, Slot, UndefReason};
use crate::race::{Region, Side, Touch};
use crate::signature::AddressSpace;

/// Lanes whose accesses are sound, and all lie in one allocation. Their offsets are in `Machine::offsets`.
#[derive(Clone, Copy)]
pub(super) struct Located {
    pub allocation: usize,
    /// All offsets and the size, or'ed together.
    pub spread: usize,
}

/// One lane's sound access.
#[derive(Clone, Copy)]
pub(super) struct Spot {
    pub allocation: usize,
    /// Among the bytes of all instances.
    pub offset: usize,
    pub size: usize,
    pub address: u64,
}

impl Spot {
    pub fn bytes(&self) -> Range<usize> {
        self.offset..self.offset + self.size
    }
}

impl Machine<'_, '_> {
    pub(super) fn instance(&self, allocation: &Allocation, lane: usize) -> usize {
        match allocation.space {
            AddressSpace::Private => lane,
            AddressSpace::Local => self.group_of[lane],
            _ => 0,
        }
    }

    /// The common case, checked for all lanes at once.
    #[inline(always)]
    pub(super) fn locate(
        &mut self,
        access: &Access,
        writes: bool,
        active: &Active,
    ) -> Option<Located> {
        if self.registers.is_doubted(access.address) {
            return None;
        }
        let index = self
            .memory
            .nearest(self.registers.get(access.address, active.span.start))?;
        let allocation = &self.memory.allocations[index];
        let last = (allocation.size as u64)
            .checked_sub(u64::from(access.offset) + u64::from(access.size))?;
        let is_dead = allocation
            .dead
            .as_ref()
            .is_some_and(|dead| dead.meets(&active.mask));
        let needs_care = !allocation.screen.watched.is_empty() || !allocation.opened.is_empty();
        if !allocation.admits(access.space)
            || writes && !allocation.writable
            || is_dead
            || needs_care
        {
            return None;
        }
        self.registers.spread(access.address);
        let span = active.span.clone();
        let (addresses, offsets) = (
            &self.registers.values(access.address)[span.clone()],
            &mut self.offsets[span.clone()],
        );
        let (base, extra) = (allocation.address, access.offset as usize);
        // An offset past `last` sets the top bit of one of the two terms.
        let (mut all, mut beyond) = (0, 0);
        let mut check = |address: u64| {
            let offset = address.wrapping_sub(base);
            (all, beyond) = (all | offset, beyond | last.wrapping_sub(offset));
            (offset as usize).wrapping_add(extra)
        };
        match active.is_dense() {
            true => {
                for (offset, &address) in offsets.iter_mut().zip(addresses) {
                    *offset = check(address);
                }
            }
            false => {
                active.each(|lane| offsets[lane - span.start] = check(addresses[lane - span.start]))
            }
        }
        if (all | beyond) >> 63 != 0 || (all | base) & (access.alignment - 1) != 0 {
            return None;
        }
        let mut spread = all as usize | extra | access.size as usize;
        let (size, space) = (allocation.size, allocation.space);
        if allocation.share.is_some() {
            let (mut least, mut most) = (usize::MAX, 0);
            active.each(|lane| {
                (least, most) = (
                    least.min(offsets[lane - span.start]),
                    most.max(offsets[lane - span.start]),
                )
            });
            self.memory.allocations[index].bring_in(least..most + access.size as usize, writes);
        }
        match space {
            AddressSpace::Private => offsets
                .iter_mut()
                .zip(span)
                .for_each(|(offset, lane)| *offset = offset.wrapping_add(lane * size)),
            AddressSpace::Local if self.task.groups_per_batch > 1 => {
                offsets
                    .iter_mut()
                    .zip(&self.group_of[span])
                    .for_each(|(offset, group)| *offset = offset.wrapping_add(group * size));
                spread |= size;
            }
            _ => {}
        }
        Some(Located {
            allocation: index,
            spread,
        })
    }

    /// Checks one lane's access of `size` bytes, `skip` bytes past its pointer. In the interval run, one that is open or
    /// unsound gives `None`.
    pub(super) fn resolve(
        &mut self,
        access: &Access,
        skip: u64,
        size: u64,
        writes: bool,
        lane: usize,
    ) -> Step<Option<Spot>> {
        let (pointer, doubt) = self.registers.held(access.address, lane);
        let address = pointer.wrapping_add(skip) & all_ones(self.task.program.pointer_bits);
        let found = self
            .memory
            .nearest(pointer)
            .ok_or(BadAccess::OutOfBounds)
            .and_then(|index| {
                let allocation = &self.memory.allocations[index];
                let offset = address.wrapping_sub(allocation.address);
                match access.space {
                    _ if offset
                        .checked_add(size)
                        .is_none_or(|end| end > allocation.size as u64) =>
                    {
                        Err(BadAccess::OutOfBounds)
                    }
                    Some(space) if !allocation.admits(access.space) => {
                        Err(BadAccess::WrongSpace(space))
                    }
                    _ if pointer & (access.alignment - 1) != 0 => {
                        Err(BadAccess::Misaligned(access.alignment))
                    }
                    _ if writes && !allocation.writable => Err(BadAccess::ReadOnly),
                    _ if !self.is_interval_run()
                        && allocation
                            .dead
                            .as_ref()
                            .is_some_and(|dead| dead.contains(lane)) =>
                    {
                        Err(BadAccess::Dead)
                    }
                    _ => Ok(Spot {
                        allocation: index,
                        offset: self.instance(allocation, lane) * allocation.size + offset as usize,
                        size: size as usize,
                        address,
                    }),
                }
            });
        match (found, doubt.origin()) {
            (Ok(spot), _) if doubt.is_none() => {
                self.memory.allocations[spot.allocation].bring_in(spot.bytes(), writes);
                Ok(Some(spot))
            }
            _ if self.is_interval_run() => {
                if writes && !self.open_nearby(access, skip, size, lane) {
                    self.open_targets(access, lane);
                }
                Ok(None)
            }
            (Err(why), None) => self.fail(
                lane,
                Fault::Access {
                    address,
                    size,
                    writes,
                    why,
                },
            ),
            (_, origin) => origin.map_or(Ok(None), |origin| {
                self.fail(lane, Fault::Use(Use::Address, origin))
            }),
        }
    }

    /// Why a lane's access in the interval run has no known place.
    pub(super) fn why_lost(&self, access: &Access, lane: usize) -> Openness {
        let doubt = self.registers.doubt(access.address, lane);
        self.ghosts
            .why(lane)
            .filter(|_| doubt.is_none())
            .unwrap_or(doubt.openness())
    }

    /// Opens the few bytes that a store through this pointer can reach. Returns false if they are not few.
    fn open_nearby(&mut self, access: &Access, skip: u64, size: u64, lane: usize) -> bool {
        const FEW: u64 = 1 << 10;
        let (pointer, doubt) = self.registers.held(access.address, lane);
        let (Cause::Within(why), Some(index), 1..FEW) =
            (doubt.cause, self.memory.nearest(pointer), doubt.bits)
        else {
            return false;
        };
        let instance = self.instance(&self.memory.allocations[index], lane);
        let allocation = &mut self.memory.allocations[index];
        let last = (pointer | doubt.bits) & !(access.alignment - 1);
        let [from, to] = [pointer & !doubt.bits, last.saturating_add(size)].map(|address| {
            let offset = address
                .saturating_add(skip)
                .saturating_sub(allocation.address);
            instance * allocation.size + offset.min(allocation.size as u64) as usize
        });
        self.ghosts.openings += u64::from(allocation.shadow_mut().open(from..to.max(from), why));
        true
    }

    /// Opens all that a store through this pointer may have changed.
    pub(super) fn open_targets(&mut self, access: &Access, lane: usize) {
        let (pointer, doubt) = self.registers.held(access.address, lane);
        let targets = match self.memory.nearest(pointer) {
            nearest if doubt.is_none() || matches!(doubt.cause, Cause::Within(_)) => {
                nearest.map_or(0..0, |index| index..index + 1)
            }
            _ => 0..self.memory.allocations.len(),
        };
        let why = self.why_lost(access, lane);
        for index in targets {
            let instance = self.instance(&self.memory.allocations[index], lane);
            let allocation = &mut self.memory.allocations[index];
            if allocation.writable && allocation.admits(access.space) {
                self.ghosts.openings += u64::from(allocation.open(instance, why));
            }
        }
    }

    /// Whether accesses to the allocation must be screened for races.
    #[inline(always)]
    fn needs_screen(&mut self, index: usize, touch: Touch) -> Step<bool> {
        let explores = self.is_interval_run();
        let allocation = &mut self.memory.allocations[index];
        let screen = &mut allocation.screen;
        if explores || allocation.space == AddressSpace::Private {
            return Ok(false);
        }
        if !screen.is_on && touch.writes() && screen.was_read {
            return Err(Box::new(Halt::Unscreened(allocation.address)));
        }
        screen.is_on |= touch.writes();
        screen.was_read = true;
        Ok(screen.is_on)
    }

    /// Shows the accesses of located lanes to the race screen.
    #[inline(always)]
    pub(super) fn screen_all(
        &mut self,
        located: Located,
        size: usize,
        touch: Touch,
        active: &Active,
    ) -> Step {
        if self.needs_screen(located.allocation, touch)? {
            let allocation = &mut self.memory.allocations[located.allocation];
            let (region, instance) = (Region::of(allocation.space), allocation.size);
            allocation
                .screen
                .fit(located.spread, allocation.bytes.len());
            let mut suspects = Vec::new();
            let (mut recorder, offsets) = (
                allocation.screen.recorder(&self.tags, region, size, touch),
                &self.offsets[..],
            );
            active.each(
                #[inline(always)]
                |lane| {
                    if recorder.record(offsets[lane], lane) {
                        suspects.push(offsets[lane])
                    }
                },
            );
            suspects
                .into_iter()
                .for_each(|offset| allocation.screen.suspect(offset..offset + size, instance));
        }
        if touch.writes() && self.task.options.record_writers {
            active.each(|lane| {
                self.record_writer(
                    located.allocation,
                    self.offsets[lane]..self.offsets[lane] + size,
                    lane,
                )
            });
        }
        Ok(())
    }

    fn record_writer(&mut self, index: usize, bytes: Range<usize>, lane: usize) {
        let allocation = &mut self.memory.allocations[index];
        if matches!(allocation.role, Role::Buffer(_)) {
            if allocation.writers.is_empty() {
                allocation.writers = vec![0; allocation.size];
            }
            allocation.writers[bytes].fill(self.geometry.item(lane) as u32 + 1);
        }
    }

    /// Shows one lane's access to both stages of the race detector. A write must have been made already.
    pub(super) fn screen_one(
        &mut self,
        spot: Spot,
        touch: Touch,
        scope: Scope,
        lane: usize,
    ) -> Step {
        if touch.writes() && self.task.options.record_writers {
            self.record_writer(spot.allocation, spot.bytes(), lane);
        }
        if !self.needs_screen(spot.allocation, touch)? {
            return Ok(());
        }
        let allocation = &mut self.memory.allocations[spot.allocation];
        let region = Region::of(allocation.space);
        allocation
            .screen
            .fit(spot.offset | spot.size, allocation.bytes.len());
        let screened = if covers_all(scope, region) {
            touch
        } else {
            touch.plain()
        };
        if allocation
            .screen
            .recorder(&self.tags, region, spot.size, screened)
            .record(spot.offset, lane)
        {
            allocation.screen.suspect(spot.bytes(), allocation.size);
        }
        let Some(watch) = &mut self.watch else {
            return Ok(());
        };
        for (address, offset) in (spot.address..)
            .zip(spot.bytes())
            .filter(|(_, offset)| allocation.screen.watched.contains(offset % allocation.size))
        {
            let later = Side {
                item: self.geometry.item(lane),
                site: self.site,
                touch,
                scope,
                value: allocation.bytes[offset],
            };
            if let Err(earlier) = watch.record(address, region, lane, later) {
                return Err(Box::new(Halt::Undefined {
                    site: self.site,
                    item: later.item,
                    fault: Fault::Race {
                        address: address.min(spot.address),
                        earlier,
                        later,
                    },
                }));
            }
        }
        Ok(())
    }

    pub(super) fn writer(&self, lane: usize) -> Writer {
        Writer {
            call: self.task.call,
            site: self.site,
            item: self.geometry.item(lane),
        }
    }

    /// In the interval run: why any of these bytes may hold something else than the reference has put there.
    pub(super) fn unsettled(&self, spot: Spot) -> Option<Openness> {
        let allocation = &self.memory.allocations[spot.allocation];
        // Accesses that only atomics put in order may come in another order on the device.
        let is_ordered_by_atomics = self.is_interval_run()
            && spot
                .bytes()
                .any(|offset| allocation.screen.watched.contains(offset % allocation.size));
        allocation
            .openness(spot.offset)
            .or(is_ordered_by_atomics.then_some(Openness::AtomicOrder))
    }

    pub(super) fn fetch(&self, spot: Spot, is_pointer: bool) -> Held {
        let allocation = &self.memory.allocations[spot.allocation];
        let doubt = match (
            self.unsettled(spot),
            allocation
                .shadow
                .read(spot.offset, spot.size, self.site, spot.address),
        ) {
            (Some(why), _) => Uncertainty::open(all_ones(8 * spot.size as u32), why),
            (
                _,
                Uncertainty {
                    cause: Cause::Address,
                    ..
                },
            ) if is_pointer => Uncertainty::NONE,
            (_, doubt) => doubt,
        };
        (read(&allocation.bytes, spot.offset, spot.size), doubt)
    }

    pub(super) fn put(&mut self, spot: Spot, is_pointer: bool, lane: usize, mut held: Held) {
        if let Some(why) = self.unsettled(spot) {
            held.1 = Uncertainty::open(u64::MAX, why);
        } else if self.ghosts.why(lane).is_some() {
            let is_news;
            held.1.bits &= all_ones(8 * spot.size as u32);
            (held, is_news) = self.weaken(lane, self.fetch(spot, is_pointer), held);
            self.ghosts.openings += u64::from(is_news);
        }
        if is_pointer && self.is_interval_run() && held.1.is_none() && held.0 != 0 {
            held.1 = Uncertainty {
                bits: !(self.memory.alignment(held.0) - 1),
                cause: Cause::Address,
            };
        }
        let by = self.writer(lane);
        let allocation = &mut self.memory.allocations[spot.allocation];
        write(allocation.bytes.to_mut(), spot.offset, spot.size, held.0);
        if !held.1.is_none() || !allocation.shadow.is_unused() {
            allocation
                .shadow_mut()
                .write(spot.offset, spot.size, held.1, by);
        }
    }

    #[inline(always)]
    pub(super) fn load(&mut self, to: Slot, access: &Access, active: &Active) -> Step {
        let size = access.size as usize;
        if self.load_uniform(to, access, active)? {
            return Ok(());
        }
        let Some(located) = self.locate(access, false, active) else {
            return self.load_by_lane(to, access, active);
        };
        self.screen_all(located, size, Touch::Read, active)?;
        let allocation = &self.memory.allocations[located.allocation];
        let (bytes, bits, offsets) = (
            &allocation.bytes[..],
            &allocation.shadow.bits[..],
            &self.offsets[..],
        );
        let mut out = self.registers.take(to);
        let mut doubted = 0;
        with_size!(size, {
            active.each(|lane| out[lane] = read(bytes, offsets[lane], size));
            if !bits.is_empty() {
                active.each(|lane| doubted |= read(bits, offsets[lane], size));
            }
        });
        self.registers.put(to, out);
        if doubted != 0 {
            active.each(|lane| {
                let (_, doubt) = self.fetch(self.spot(located, access, lane), access.pointer);
                self.registers.set_doubt(to, lane, doubt);
            });
        }
        Ok(())
    }

    pub(super) fn spot(&self, located: Located, access: &Access, lane: usize) -> Spot {
        let address = self.registers.get(access.address, lane) + u64::from(access.offset);
        Spot {
            allocation: located.allocation,
            offset: self.offsets[lane],
            size: access.size as usize,
            address,
        }
    }

    /// Loads once where all lanes read one place. The first and the last lane stand for all in the race screen.
    #[inline(always)]
    fn load_uniform(&mut self, to: Slot, access: &Access, active: &Active) -> Step<bool> {
        if !self.registers.is_alike(access.address)
            || access.space == Some(AddressSpace::Private)
            || self.watch.is_some()
        {
            return Ok(false);
        }
        let (first, last) = (active.span.start, active.span.end - 1);
        let Some(spot) = self.resolve(
            access,
            access.offset.into(),
            access.size.into(),
            false,
            first,
        )?
        else {
            return Ok(false);
        };
        let allocation = &self.memory.allocations[spot.allocation];
        if self.instance(allocation, first) != self.instance(allocation, last) {
            return Ok(false);
        }
        self.screen_one(spot, Touch::Read, Scope::Item, first)?;
        self.screen_one(spot, Touch::Read, Scope::Item, last)?;
        let (value, doubt) = self.fetch(spot, access.pointer);
        self.registers.set_uniform(to, value);
        self.registers.set_uniform_doubt(to, doubt);
        Ok(true)
    }

    fn load_by_lane(&mut self, to: Slot, access: &Access, active: &Active) -> Step {
        self.registers.clear(to);
        for lane in active.lanes() {
            let held = match self.resolve(
                access,
                access.offset.into(),
                access.size.into(),
                false,
                lane,
            )? {
                Some(spot) => self
                    .screen_one(spot, Touch::Read, Scope::Item, lane)
                    .map(|()| self.fetch(spot, access.pointer))?,
                None => (
                    0,
                    Uncertainty::open(all_ones(8 * access.size), self.why_lost(access, lane)),
                ),
            };
            self.registers.set(to, lane, held);
        }
        Ok(())
    }

    #[inline(always)]
    pub(super) fn store(
        &mut self,
        value: Slot,
        access: &Access,
        fourth_lane: bool,
        active: &Active,
    ) -> Step {
        let size = access.size as usize;
        let is_doubted = self.registers.is_doubted(value);
        let is_plain = !(is_doubted && (fourth_lane || !self.is_interval_run())
            || self.ghosts.any()
            || access.pointer && self.is_interval_run());
        let Some(located) = self.locate(access, true, active).filter(|_| is_plain) else {
            return self.store_by_lane(value, access, fourth_lane, active);
        };
        self.screen_all(located, size, Touch::Write, active)?;
        self.registers.spread(value);
        let allocation = &mut self.memory.allocations[located.allocation];
        let (bytes, bits) = (
            &mut allocation.bytes.to_mut()[..],
            &mut allocation.shadow.bits[..],
        );
        let (values, offsets) = (self.registers.values(value), &self.offsets[..]);
        with_size!(size, {
            active.each(|lane| write(bytes, offsets[lane], size, values[lane]));
            if !bits.is_empty() {
                active.each(|lane| write(bits, offsets[lane], size, 0));
            }
        });
        if is_doubted {
            self.store_doubts(value, located, size, active);
        }
        Ok(())
    }

    #[inline(never)]
    fn store_doubts(&mut self, value: Slot, located: Located, size: usize, active: &Active) {
        let first = self.writer(0);
        let shadow = self.memory.allocations[located.allocation].shadow_mut();
        with_size!(
            size,
            active.each(|lane| {
                let by = Writer {
                    item: first.item + lane as u64,
                    ..first
                };
                shadow.write(
                    self.offsets[lane],
                    size,
                    self.registers.doubt(value, lane),
                    by,
                );
            })
        );
    }

    fn store_by_lane(
        &mut self,
        value: Slot,
        access: &Access,
        fourth_lane: bool,
        active: &Active,
    ) -> Step {
        for lane in active.lanes() {
            let Some(spot) =
                self.resolve(access, access.offset.into(), access.size.into(), true, lane)?
            else {
                continue;
            };
            let mut held = self.registers.held(value, lane);
            if let Some(origin) = held
                .1
                .origin()
                .filter(|origin| fourth_lane && origin.why == UndefReason::Undef)
            {
                held.1.cause = Cause::Padding(origin);
            }
            self.put(spot, access.pointer, lane, held);
            self.screen_one(spot, Touch::Write, Scope::Item, lane)?;
        }
        Ok(())
    }

    pub(super) fn is_in(&mut self, to: Slot, address: Slot, space: AddressSpace, active: &Active) {
        self.registers.clear(to);
        for lane in active.lanes() {
            let (pointer, doubt) = self.registers.held(address, lane);
            let is_in = self
                .memory
                .nearest(pointer)
                .is_some_and(|index| self.memory.allocations[index].admits(Some(space)));
            let doubt = if matches!(doubt.cause, Cause::Within(_)) {
                Uncertainty::NONE
            } else {
                Uncertainty::from_operands(1, [&doubt])
            };
            self.registers.set(to, lane, (is_in.into(), doubt));
        }
    }

    /// OpLifetimeStart and OpLifetimeStop. Compilers apply them to whole variables; on a part they are ignored.
    pub(super) fn lifetime(&mut self, address: Slot, starts: bool, active: &Active) {
        let Some(address) = self
            .registers
            .uniform(address)
            .filter(|_| !self.ghosts.any())
        else {
            return;
        };
        if starts {
            self.start_lifetime(address, active)
        } else {
            self.end_lifetime(address, &active.mask)
        }
    }

    fn private_variable(&self, address: u64) -> Option<usize> {
        self.memory
            .at(address)
            .filter(|&index| self.memory.allocations[index].space == AddressSpace::Private)
    }

    pub(super) fn start_lifetime(&mut self, address: u64, active: &Active) {
        let Some(index) = self.private_variable(address) else {
            return;
        };
        let variable = &mut self.memory.allocations[index];
        variable
            .dead
            .iter_mut()
            .for_each(|dead| dead.subtract(&active.mask));
        match active.is_dense() {
            true => variable.forget(active.span.clone()),
            false => active.each(|lane| variable.forget(lane..lane + 1)),
        }
    }

    pub(super) fn end_lifetime(&mut self, address: u64, lanes: &Mask) {
        if let Some(index) = self.private_variable(address) {
            self.memory.allocations[index]
                .dead
                .get_or_insert_with(|| Mask::empty(self.width))
                .add(lanes);
        }
    }
}

/// Whether an atomic of this scope is atomic towards every work-item that can reach the region.
pub(super) fn covers_all(scope: Scope, region: Region) -> bool {
    scope
        >= if region == Region::Local {
            Scope::Group
        } else {
            Scope::Device
        }
}

//! Allocations. All three kinds are ordinary memory of the program's process.

use super::super::api::*;
use super::{State, place, state};
use crate::in_program::Handle;
use crate::in_program::capture::allocations::{Allocation, Allocations};
use crate::in_program::capture::foreign;
use crate::in_program::capture::snapshot::{Memory, Place};
use crate::mapping::anonymous::Mapping;
use crate::protocol::{MemoryKind, Unchecked};

/// Room after each allocation keeps its end from being the start of another.
const GAP: usize = 64;

/// # Safety
/// `to` is null, or valid.
unsafe fn allocate(
    context: Handle,
    kind: MemoryKind,
    size: usize,
    alignment: usize,
    to: *mut Pointer,
) -> Result<(), Status> {
    // SAFETY: the caller promises this.
    let to = unsafe { place(to) }?;
    let mut state = state();
    state.get(context)?;
    if alignment != 0 && !alignment.is_power_of_two() {
        return Err(ZE_RESULT_ERROR_UNSUPPORTED_ALIGNMENT);
    }
    if size == 0 {
        return Err(ZE_RESULT_ERROR_UNSUPPORTED_SIZE);
    }
    // Unlike the heap, a mapping lies above all the addresses that the emulator uses itself.
    let mapping = Mapping::new(size.saturating_add(alignment).saturating_add(GAP));
    let mapping = mapping.map_err(|_| ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY)?;
    let start = mapping.start.next_multiple_of(alignment.max(1));

    state.mappings.insert(start as u64, mapping);
    state.allocations.insert(Allocation {
        start: start as u64,
        size: size as u64,
        kind,
        context,
    });
    *to = start as Pointer;
    Ok(())
}

entry_points! {
    fn zeMemAllocShared(
        context: Handle,
        _device_desc: Pointer,
        _host_desc: Pointer,
        size: usize,
        alignment: usize,
        _device: Handle,
        to: *mut Pointer,
    ) {
        // SAFETY: the pointer is the program's.
        unsafe { allocate(context, MemoryKind::Shared, size, alignment, to) }
    }

    fn zeMemAllocDevice(
        context: Handle,
        _desc: Pointer,
        size: usize,
        alignment: usize,
        _device: Handle,
        to: *mut Pointer,
    ) {
        // SAFETY: the pointer is the program's.
        unsafe { allocate(context, MemoryKind::Device, size, alignment, to) }
    }

    fn zeMemAllocHost(
        context: Handle,
        _desc: Pointer,
        size: usize,
        alignment: usize,
        to: *mut Pointer,
    ) {
        // SAFETY: the pointer is the program's.
        unsafe { allocate(context, MemoryKind::Host, size, alignment, to) }
    }

    fn zeMemFree(_context: Handle, start: Pointer) {
        let mut state = state();
        state.allocations.remove(start as u64).ok_or(ZE_RESULT_ERROR_INVALID_ARGUMENT)?;
        state.mappings.remove(&(start as u64));
        Ok(())
    }

    fn zeContextMakeMemoryResident(context: Handle, _device: Handle, _at: Pointer, _size: usize) {
        // Every allocation that a launch can reach is resident.
        state().get(context).map(drop)
    }
}

/// The allocations of one context, which cannot be freed while this exists.
pub(super) struct OfContext<'a> {
    allocations: &'a Allocations,
    context: Handle,
}

impl State {
    pub(super) fn memory_of(&self, context: Handle) -> OfContext<'_> {
        OfContext {
            allocations: &self.allocations,
            context,
        }
    }
}

impl Memory for OfContext<'_> {
    fn pointed_at(&self, bytes: &[u8], stride: usize) -> Vec<Allocation> {
        self.allocations.pointed_at(self.context, bytes, stride)
    }

    fn read(&self, places: &[Place]) -> Result<Vec<Vec<u8>>, Unchecked> {
        // SAFETY: each place is a live allocation.
        let read = |it: &Place| unsafe { foreign::array(it.start as *const u8, it.size as usize) };
        Ok(places.iter().map(|place| read(place).to_vec()).collect())
    }
}

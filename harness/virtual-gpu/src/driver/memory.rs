//! Allocations, and which of them a kernel may reach.

use std::ffi::c_void;
use std::ptr;

use zediff_level_zero::sys::*;
use zediff_level_zero::{Code, MemoryKind};

use super::validate::{ZeResult, require};
use crate::memory::{AddressSpace, Block, Mapping, Surface, layout};
use crate::properties::MAX_ALLOCATION_BYTES;

/// The least alignment of any allocation.
const CACHE_LINE_BYTES: usize = 64;
/// The greatest alignment, and the least gap between device allocations.
const PAGE_BYTES: usize = 64 << 10;

/// Every allocation, sorted by address.
#[derive(Default)]
pub struct Heap(Vec<Allocation>);

struct Allocation {
    address: u64,
    context: ze_context_handle_t,
    kind: MemoryKind,
    block: Block,
    /// How many bytes of the block come before the allocation's aligned start.
    padding: usize,
    size: usize,
    /// Whether `zeContextMakeMemoryResident` was called on the allocation.
    made_resident: bool,
}

impl Allocation {
    fn surface(&self) -> Surface<'_> {
        self.block
            .surface()
            .slice(self.padding as u64, self.size as u64)
    }

    /// The flag of `zeKernelSetIndirectAccess` that makes this allocation resident.
    fn indirect_access_flag(&self) -> u32 {
        match self.kind {
            MemoryKind::Device => ZE_KERNEL_INDIRECT_ACCESS_FLAG_DEVICE,
            MemoryKind::Shared => ZE_KERNEL_INDIRECT_ACCESS_FLAG_SHARED,
            MemoryKind::Host => ZE_KERNEL_INDIRECT_ACCESS_FLAG_HOST,
        }
    }
}

impl Heap {
    /// Returns the pointer that the caller sees. The host cannot follow it for device memory.
    pub fn allocate(
        &mut self,
        context: ze_context_handle_t,
        kind: MemoryKind,
        size: usize,
        alignment: usize,
    ) -> ZeResult<*mut c_void> {
        let is_size_supported = (1..=MAX_ALLOCATION_BYTES).contains(&size);
        require(is_size_supported, Code::ERROR_UNSUPPORTED_SIZE)?;
        let is_alignment_supported =
            alignment == 0 || (alignment.is_power_of_two() && alignment <= PAGE_BYTES);
        require(is_alignment_supported, Code::ERROR_UNSUPPORTED_ALIGNMENT)?;

        let alignment = alignment.max(CACHE_LINE_BYTES);
        let block = Block::new(size + alignment).ok_or(Code::ERROR_OUT_OF_HOST_MEMORY)?;
        let block_start = block.host_pointer().expose_provenance();
        let aligned_start = block_start.next_multiple_of(alignment);
        let address = match kind {
            MemoryKind::Device => self.next_device_address(),
            MemoryKind::Shared | MemoryKind::Host => aligned_start as u64,
        };

        let allocation = Allocation {
            address,
            context,
            kind,
            block,
            padding: aligned_start - block_start,
            size,
            made_resident: false,
        };
        self.0.insert(self.count_up_to(address), allocation);
        Ok(ptr::with_exposed_provenance_mut(address as usize))
    }

    fn next_device_address(&self) -> u64 {
        for allocation in self.0.iter().rev() {
            if allocation.kind == MemoryKind::Device {
                let span = (allocation.size + PAGE_BYTES).next_multiple_of(PAGE_BYTES);
                return allocation.address + span as u64;
            }
        }
        layout::DEVICE
    }

    pub fn free(&mut self, context: ze_context_handle_t, address: u64) -> ZeResult {
        let index = self.find(context, address, 0)?;
        require(
            self.0[index].address == address,
            Code::ERROR_INVALID_ARGUMENT,
        )?;
        self.0.remove(index);
        Ok(())
    }

    /// Checks that one of the context's allocations holds all of these bytes.
    pub fn check_range(&self, context: ze_context_handle_t, address: u64, size: usize) -> ZeResult {
        self.find(context, address, size).map(drop)
    }

    /// How many allocations start at or below `address`.
    fn count_up_to(&self, address: u64) -> usize {
        self.0
            .partition_point(|allocation| allocation.address <= address)
    }

    /// Returns the index of the context's allocation that holds all of these bytes.
    fn find(&self, context: ze_context_handle_t, address: u64, size: usize) -> ZeResult<usize> {
        let count = self.count_up_to(address);
        if let Some(allocation) = self.0[..count].last()
            && allocation.context == context
            && (address - allocation.address).saturating_add(size as u64) <= allocation.size as u64
        {
            Ok(count - 1)
        } else {
            Err(Code::ERROR_INVALID_ARGUMENT)
        }
    }

    pub fn make_resident(
        &mut self,
        context: ze_context_handle_t,
        address: u64,
        size: usize,
    ) -> ZeResult {
        let index = self.find(context, address, size)?;
        self.0[index].made_resident = true;
        Ok(())
    }

    /// Copies between allocations, or between one and the host's ordinary memory.
    pub fn copy(&self, context: ze_context_handle_t, to: u64, from: u64, size: usize) -> ZeResult {
        let destination = self.host_pointer(context, to, size)?;
        let source = self.host_pointer(context, from, size)?;
        let are_disjoint = to.abs_diff(from) >= size as u64;
        require(are_disjoint, Code::ERROR_OVERLAPPING_REGIONS)?;
        // SAFETY: the ranges are disjoint, and no kernel is running. Each lies in a block, whose
        // dwords may change behind a shared reference, or in memory that the caller answers for.
        unsafe { destination.copy_from_nonoverlapping(source, size) };
        Ok(())
    }

    /// Returns where the host keeps these bytes, which must lie in one allocation or in none.
    fn host_pointer(
        &self,
        context: ze_context_handle_t,
        address: u64,
        size: usize,
    ) -> ZeResult<*mut u8> {
        if self.is_ordinary_memory(address) {
            return Ok(ptr::with_exposed_provenance_mut(address as usize));
        }
        let allocation = &self.0[self.find(context, address, size)?];
        let offset = allocation.padding + (address - allocation.address) as usize;
        Ok(allocation.block.host_pointer().wrapping_add(offset))
    }

    fn is_ordinary_memory(&self, address: u64) -> bool {
        let previous = self.0[..self.count_up_to(address)].last();
        let is_allocated = previous.is_some_and(|it| address - it.address < it.size as u64);
        address != 0 && !is_allocated && !(layout::DEVICE..2 * layout::DEVICE).contains(&address)
    }

    /// Maps the context's allocations for a kernel that has these pointer arguments and these
    /// flags of indirect access.
    pub fn address_space(
        &self,
        context: ze_context_handle_t,
        pointer_arguments: &[u64],
        indirect_access: u32,
    ) -> AddressSpace<'_> {
        let mut space = AddressSpace::default();
        for allocation in &self.0 {
            if allocation.context != context {
                continue;
            }
            let address = allocation.address;
            let range = address..address + allocation.size as u64;
            let is_argument = pointer_arguments
                .iter()
                .any(|pointer| range.contains(pointer));
            let is_indirect = indirect_access & allocation.indirect_access_flag() != 0;
            space.map(Mapping {
                address,
                surface: allocation.surface(),
                resident: is_argument || is_indirect || allocation.made_resident,
            });
        }
        space
    }
}

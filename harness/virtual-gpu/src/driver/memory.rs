//! Allocations, and which of them a kernel may reach.

use std::collections::BTreeMap;

use zediff_level_zero::sys::*;
use zediff_level_zero::{Code, MemoryKind};

use super::device::MAX_ALLOCATION;
use super::{Status, require};
use crate::memory::{AddressSpace, Block, Mapping, Surface, layout};

/// The least alignment of any allocation.
const CACHE_LINE: usize = 64;
/// The greatest alignment, and the least gap between device allocations.
const PAGE: usize = 64 << 10;

/// Every allocation, by its address.
#[derive(Default)]
pub struct Heap(BTreeMap<u64, Allocation>);

struct Allocation {
    context: ze_context_handle_t,
    kind: MemoryKind,
    block: Block,
    /// The bytes of the block before the allocation's aligned start.
    padding: usize,
    size: usize,
    made_resident: bool,
}

impl Allocation {
    fn surface(&self) -> Surface<'_> {
        self.block
            .whole()
            .part(self.padding as u64, self.size as u64)
    }
}

impl Heap {
    pub fn allocate(
        &mut self,
        context: ze_context_handle_t,
        kind: MemoryKind,
        size: usize,
        alignment: usize,
    ) -> Status<u64> {
        require(
            (1..=MAX_ALLOCATION).contains(&size),
            Code::ERROR_UNSUPPORTED_SIZE,
        )?;
        require(
            alignment == 0 || alignment.is_power_of_two() && alignment <= PAGE,
            Code::ERROR_UNSUPPORTED_ALIGNMENT,
        )?;
        let alignment = alignment.max(CACHE_LINE);
        let block = Block::new(size + alignment).ok_or(Code::ERROR_OUT_OF_HOST_MEMORY)?;
        let start = block.host_pointer().expose_provenance();
        let padding = start.next_multiple_of(alignment) - start;
        let address = match kind {
            MemoryKind::Device => {
                let last = self.0.iter().rfind(|(_, other)| other.kind == kind);
                last.map_or(layout::DEVICE, |(address, last)| {
                    address + (last.size + PAGE).next_multiple_of(PAGE) as u64
                })
            }
            MemoryKind::Shared | MemoryKind::Host => (start + padding) as u64,
        };
        self.0.insert(
            address,
            Allocation {
                context,
                kind,
                block,
                padding,
                size,
                made_resident: false,
            },
        );
        Ok(address)
    }

    pub fn free(&mut self, context: ze_context_handle_t, address: u64) -> Status {
        require(
            self.0
                .get(&address)
                .is_some_and(|found| found.context == context),
            Code::ERROR_INVALID_ARGUMENT,
        )?;
        self.0.remove(&address);
        Ok(())
    }

    /// The start of the context's allocation that holds all of these bytes.
    pub fn start_of(&self, context: ze_context_handle_t, address: u64, size: usize) -> Status<u64> {
        let holds = |(start, found): &(&u64, &Allocation)| {
            found.context == context
                && (address - **start).saturating_add(size as u64) <= found.size as u64
        };
        self.0
            .range(..=address)
            .next_back()
            .filter(holds)
            .map(|(start, _)| *start)
            .ok_or(Code::ERROR_INVALID_ARGUMENT)
    }

    pub fn make_resident(
        &mut self,
        context: ze_context_handle_t,
        address: u64,
        size: usize,
    ) -> Status {
        let start = self.start_of(context, address, size)?;
        self.0
            .entry(start)
            .and_modify(|allocation| allocation.made_resident = true);
        Ok(())
    }

    /// Copies between allocations. Memory that the driver did not allocate is refused.
    pub fn copy(&self, context: ze_context_handle_t, to: u64, from: u64, size: usize) -> Status {
        let pointer = |address| {
            let start = self.start_of(context, address, size)?;
            let allocation = &self.0[&start];
            Ok(allocation
                .block
                .host_pointer()
                .wrapping_add(allocation.padding + (address - start) as usize))
        };
        let (target, source) = (pointer(to)?, pointer(from)?);
        require(
            to.abs_diff(from) >= size as u64,
            Code::ERROR_OVERLAPPING_REGIONS,
        )?;
        // SAFETY: each range lies in a block, whose words may change behind a shared reference, and no kernel runs.
        unsafe { target.copy_from_nonoverlapping(source, size) };
        Ok(())
    }

    /// The context's memory, as a kernel sees it that has these pointer arguments and these flags of indirect access.
    pub fn address_space(
        &self,
        context: ze_context_handle_t,
        pointers: &[u64],
        indirect: u32,
    ) -> AddressSpace<'_> {
        let mut space = AddressSpace::default();
        for (&address, allocation) in self
            .0
            .iter()
            .filter(|(_, allocation)| allocation.context == context)
        {
            let flag = match allocation.kind {
                MemoryKind::Device => ZE_KERNEL_INDIRECT_ACCESS_FLAG_DEVICE,
                MemoryKind::Shared => ZE_KERNEL_INDIRECT_ACCESS_FLAG_SHARED,
                MemoryKind::Host => ZE_KERNEL_INDIRECT_ACCESS_FLAG_HOST,
            };
            let is_argument = pointers
                .iter()
                .any(|pointer| (address..address + allocation.size as u64).contains(pointer));
            let resident = is_argument || allocation.made_resident || indirect & flag != 0;
            space.map(Mapping {
                address,
                surface: allocation.surface(),
                resident,
            });
        }
        space
    }
}

//! The memory that a thread can reach, and loads and stores in the part that one message addresses.

use super::thread::ExecutionError;
use crate::isa::Space;
use crate::memory::{AddressSpace, Surface};

/// The bits of an extended descriptor that hold the offset of a surface's state.
const SURFACE_STATE_MASK: u32 = !0x3F;

/// All the memory that a work-group can reach.
#[derive(Clone, Debug, Default)]
pub struct MemorySpaces<'a> {
    pub flat: AddressSpace<'a>,
    pub shared_local: Surface<'a>,
    /// The bits of an address that count in shared local memory.
    pub slm_address_mask: u64,
    /// The bound surfaces, each with its binding table index.
    pub binding_table: Vec<(u8, Surface<'a>)>,
    /// The bindless surfaces, each with its handle.
    pub bindless: Vec<(u32, Surface<'a>)>,
}

/// One thread's scratch space.
#[derive(Clone, Copy, Debug, Default)]
pub struct Scratch<'a> {
    /// What r0.5 holds. Older messages take it as a flat address.
    pub base: u32,
    /// A kernel may keep its spills apart from its private variables, in a second slot.
    pub slots: [Surface<'a>; 2],
}

impl<'a> Scratch<'a> {
    /// Code makes the first slot's handle by shifting r0.5 right by four bits, and the second
    /// slot's state follows the first (`initScratchSurfaceOffset` in IGC's finalizer).
    fn slot(&self, handle: u32) -> Option<Surface<'a>> {
        let index = (handle >> 6).wrapping_sub(self.base >> 10);
        self.slots.get(index as usize).copied()
    }
}

impl<'a> MemorySpaces<'a> {
    pub(super) fn port(
        &'a self,
        space: Space,
        extended_descriptor: u32,
        scratch: &Scratch<'a>,
    ) -> Result<Port<'a>, ExecutionError> {
        let handle = extended_descriptor & SURFACE_STATE_MASK;
        let surface = match space {
            Space::Flat => return Ok(Port::flat(&self.flat)),
            Space::SharedLocal => {
                return Ok(Port::bounded(self.shared_local, self.slm_address_mask));
            }
            Space::Bound(index) => find(&self.binding_table, index),
            Space::Bindless => find(&self.bindless, handle),
            Space::Scratch => scratch.slot(handle),
        };
        match (surface, space) {
            (Some(surface), _) => Ok(Port::bounded(surface, u32::MAX.into())),
            (None, Space::Bound(index)) => Err(ExecutionError::Unmodelled(format!(
                "the surface {index}, which no argument is bound to"
            ))),
            (None, _) => Err(ExecutionError::Unmodelled(format!(
                "a surface with the handle {handle:#x}, which the driver did not give out"
            ))),
        }
    }
}

fn find<'a, K: PartialEq>(surfaces: &[(K, Surface<'a>)], key: K) -> Option<Surface<'a>> {
    let entry = surfaces.iter().find(|(other, _)| *other == key);
    entry.map(|&(_, surface)| surface)
}

/// One message's way to memory.
pub struct Port<'a> {
    /// `None` if the message addresses one surface.
    flat: Option<&'a AddressSpace<'a>>,
    /// The surface that is addressed. In flat memory, it is the allocation of the last access,
    /// which is nearly always that of the next one too.
    surface: Surface<'a>,
    /// The address of the surface's first byte.
    start: u64,
    /// The bits of an address that count.
    address_mask: u64,
    /// The address of the first store outside every allocation.
    pub unmapped_store: Option<u64>,
}

impl<'a> Port<'a> {
    fn flat(memory: &'a AddressSpace<'a>) -> Self {
        Self {
            flat: Some(memory),
            ..Self::bounded(Surface::default(), u64::MAX)
        }
    }

    fn bounded(surface: Surface<'a>, address_mask: u64) -> Self {
        Self {
            flat: None,
            surface,
            start: 0,
            address_mask,
            unmapped_store: None,
        }
    }

    pub fn is_flat(&self) -> bool {
        self.flat.is_some()
    }

    /// Returns the offset of an address into `self.surface`, which in flat memory is first made the
    /// allocation that holds it. Outside every allocation, that is an empty surface.
    #[inline]
    fn resolve(&mut self, address: u64) -> Result<u64, ExecutionError> {
        let offset = address.wrapping_sub(self.start) & self.address_mask;
        match self.flat {
            Some(memory) if offset >= self.surface.size() => self.find_allocation(memory, address),
            _ => Ok(offset),
        }
    }

    #[inline(never)]
    fn find_allocation(
        &mut self,
        memory: &AddressSpace<'a>,
        address: u64,
    ) -> Result<u64, ExecutionError> {
        let (surface, offset) = match memory.find(address) {
            Some((mapping, offset)) if mapping.resident => (mapping.surface, offset),
            Some(_) => return Err(ExecutionError::NotResident(address)),
            None => {
                memory.note_miss(address);
                (Surface::default(), 0)
            }
        };
        self.surface = surface;
        self.start = address - offset;
        Ok(offset)
    }

    /// Loads up to four bytes. A load outside every allocation is not reported, because IGC merges
    /// loads into blocks that run past the end of a buffer.
    #[inline]
    pub fn load(&mut self, address: u64, bytes: usize) -> Result<u32, ExecutionError> {
        let offset = self.resolve(address)?;
        Ok(self.surface.load(offset, bytes))
    }

    /// Stores up to four bytes.
    #[inline]
    pub fn store(&mut self, address: u64, bytes: usize, value: u32) -> Result<(), ExecutionError> {
        let offset = self.resolve(address)?;
        let was_in_bounds = self.surface.store(offset, bytes, value);
        if !was_in_bounds && self.is_flat() {
            self.unmapped_store.get_or_insert(address);
        }
        Ok(())
    }

    /// Loads up to eight bytes.
    pub fn load_element(&mut self, address: u64, bytes: usize) -> Result<u64, ExecutionError> {
        let mut value = u64::from(self.load(address, bytes.min(4))?);
        if bytes == 8 {
            value |= u64::from(self.load(address.wrapping_add(4), 4)?) << 32;
        }
        Ok(value)
    }

    /// Stores up to eight bytes.
    pub fn store_element(
        &mut self,
        address: u64,
        bytes: usize,
        value: u64,
    ) -> Result<(), ExecutionError> {
        self.store(address, bytes.min(4), value as u32)?;
        if bytes == 8 {
            self.store(address.wrapping_add(4), 4, (value >> 32) as u32)?;
        }
        Ok(())
    }
}

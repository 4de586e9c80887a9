//! The part of Level Zero's API that the library knows: its `types`, its `functions`, and the
//! tables through which a loader finds those.

mod functions;
mod types;

pub(super) use functions::*;
pub(super) use types::*;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Table {
    Global,
    Driver,
    Device,
    Context,
    CommandQueue,
    CommandList,
    CommandListExp,
    EventPool,
    Event,
    EventExp,
    Fence,
    Image,
    Sampler,
    Mem,
    Module,
    ModuleBuildLog,
    Kernel,
    KernelExp,
}

/// A table that a loader has asked to have filled.
pub(crate) struct Entries {
    table: Table,
    minor_version: u32,
    start: *mut Pointer,
}

impl Entries {
    /// # Safety
    /// `start` is that table, as this version of the API lays it out, and outlives the result.
    pub(crate) unsafe fn new(table: Table, version: u32, start: *mut Pointer) -> Entries {
        Entries {
            table,
            minor_version: version & 0xffff,
            start,
        }
    }

    fn get(&self, table: Table, index: usize, since: u32) -> Option<Pointer> {
        let has_slot = table == self.table && since <= self.minor_version;
        // SAFETY: the table has this slot from that version on.
        has_slot.then(|| unsafe { self.start.add(index).read() })
    }

    fn set(&self, table: Table, index: usize, since: u32, function: Pointer) {
        if self.get(table, index, since).is_some() {
            // SAFETY: the table has this slot.
            unsafe { self.start.add(index).write(function) };
        }
    }
}

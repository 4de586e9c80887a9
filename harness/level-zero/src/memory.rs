//! Allocations.

use std::ffi::c_void;

use crate::driver::query;
use crate::{Context, Result};

/// Who owns an allocation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MemoryKind {
    /// The device. The host reaches it only through copies.
    Device,
    /// Both; it migrates.
    Shared,
    /// The host.
    Host,
}

/// Memory that a device can reach.
#[derive(Debug)]
pub struct Allocation {
    context: Context,
    kind: MemoryKind,
    pub(crate) pointer: *mut c_void,
    size: usize,
}

impl Context {
    /// Allocates `size` bytes. Where the host can see them, they are zeros.
    pub fn allocate(&self, kind: MemoryKind, size: usize, alignment: usize) -> Result<Allocation> {
        let (api, (context, device)) = (self.api(), self.handles());
        let (on_device, on_host) = (Some(&Default::default()), Some(&Default::default()));
        // SAFETY: the handles are valid.
        let pointer = query(|out| unsafe {
            match kind {
                MemoryKind::Device => {
                    api.zeMemAllocDevice(context, on_device, size, alignment, device, out)
                }
                MemoryKind::Shared => {
                    api.zeMemAllocShared(context, on_device, on_host, size, alignment, device, out)
                }
                MemoryKind::Host => api.zeMemAllocHost(context, on_host, size, alignment, out),
            }
        })?;
        if kind != MemoryKind::Device {
            // SAFETY: the driver has just given the host these bytes.
            unsafe { pointer.cast::<u8>().write_bytes(0, size) };
        }
        Ok(Allocation {
            context: self.clone(),
            kind,
            pointer,
            size,
        })
    }
}

impl Allocation {
    /// Its address, as kernels see it.
    pub fn address(&self) -> u64 {
        self.pointer.addr() as u64
    }

    /// Its size in bytes.
    pub fn size(&self) -> usize {
        self.size
    }

    /// Keeps it within the device's reach, for kernels that get its address other than as a pointer argument.
    pub fn make_resident(&self) -> Result<()> {
        let (context, device) = self.context.handles();
        // SAFETY: the handles are valid, and the range is an allocation of this context.
        unsafe {
            self.context
                .api()
                .zeContextMakeMemoryResident(context, device, self.pointer, self.size)
        }
    }

    /// Its contents. There are none if the host cannot reach them, or if the device may still be writing them.
    pub fn host_bytes(&mut self) -> &mut [u8] {
        if self.kind == MemoryKind::Device || self.context.is_busy() {
            return &mut [];
        }
        // SAFETY: the bytes are the host's and initialised, the device is idle, and `self` is borrowed exclusively.
        unsafe { std::slice::from_raw_parts_mut(self.pointer.cast(), self.size) }
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        // SAFETY: the pointer came from this context, and is freed once.
        self.context
            .release(|api| unsafe { api.zeMemFree(self.context.handles().0, self.pointer) });
    }
}

//! Allocates device, shared and host memory.

use std::ffi::c_void;

use crate::driver::query;
use crate::sys::{ze_device_mem_alloc_desc_t, ze_host_mem_alloc_desc_t};
use crate::{Context, Result};

/// Who owns an allocation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MemoryKind {
    /// The device owns the memory, and the host reaches it only through copies.
    Device,
    /// The memory migrates between the device and the host.
    Shared,
    /// The host owns the memory.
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
        let api = self.api();
        let context = self.handle();
        let device = self.device_handle();
        let device_desc = Some(&ze_device_mem_alloc_desc_t::default());
        let host_desc = Some(&ze_host_mem_alloc_desc_t::default());

        // SAFETY: the handles are valid.
        let pointer = query(|out| unsafe {
            match kind {
                MemoryKind::Device => {
                    api.zeMemAllocDevice(context, device_desc, size, alignment, device, out)
                }
                MemoryKind::Shared => api.zeMemAllocShared(
                    context,
                    device_desc,
                    host_desc,
                    size,
                    alignment,
                    device,
                    out,
                ),
                MemoryKind::Host => api.zeMemAllocHost(context, host_desc, size, alignment, out),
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
    /// The allocation's address, as kernels see it.
    pub fn address(&self) -> u64 {
        self.pointer.addr() as u64
    }

    /// The allocation's size in bytes.
    pub fn size(&self) -> usize {
        self.size
    }

    /// Keeps the allocation within the device's reach, for kernels that get its address other than
    /// as a pointer argument.
    pub fn make_resident(&self) -> Result<()> {
        let api = self.context.api();
        let context = self.context.handle();
        let device = self.context.device_handle();
        // SAFETY: the handles are valid, and the range is an allocation of this context.
        unsafe { api.zeContextMakeMemoryResident(context, device, self.pointer, self.size) }
    }

    /// The allocation's contents. The slice is empty if the host cannot reach them, or if the
    /// device may still be writing them.
    pub fn host_bytes(&mut self) -> &mut [u8] {
        if self.kind == MemoryKind::Device || self.context.is_busy() {
            return &mut [];
        }
        // SAFETY: the bytes are the host's and initialised, the device is idle, and `self` is
        // borrowed exclusively.
        unsafe { std::slice::from_raw_parts_mut(self.pointer.cast(), self.size) }
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        // SAFETY: the pointer came from this context, and is freed once.
        self.context
            .release(|api| unsafe { api.zeMemFree(self.context.handle(), self.pointer) });
    }
}

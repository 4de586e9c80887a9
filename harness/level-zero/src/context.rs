//! A context on one device, with the queue and the command list through which all its work goes.

use std::cell::Cell;
use std::ptr::null_mut;
use std::rc::Rc;
use std::time::Duration;

use crate::driver::query;
use crate::sys::*;
use crate::{Allocation, Code, Device, Error, Kernel, Result};

const NO_EVENT: ze_event_handle_t = ze_event_handle_t(0);

/// Owns memory and modules, and runs one submission at a time. Clones share all of it.
#[derive(Clone, Debug)]
pub struct Context(Rc<Handles>);

#[derive(Debug)]
struct Handles {
    device: Device,
    context: ze_context_handle_t,
    queue: ze_command_queue_handle_t,
    list: ze_command_list_handle_t,
    /// A submission was not seen to end, so the device may still be using any of the context's objects.
    busy: Cell<bool>,
}

impl Context {
    /// Creates a context, and a queue in the device's first group that can run kernels.
    pub fn new(device: Device) -> Result<Self> {
        let driver = device.driver();
        let api = driver.api;
        let computes = |group: &ze_command_queue_group_properties_t| {
            group.flags & ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE != 0
        };
        let no_group = Error {
            function: "zeCommandQueueCreate",
            code: Code::ERROR_UNSUPPORTED_FEATURE,
        };
        let ordinal = device
            .queue_groups()?
            .iter()
            .position(computes)
            .ok_or(no_group)? as u32;
        let queue_desc = ze_command_queue_desc_t {
            ordinal,
            mode: ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS,
            ..Default::default()
        };
        let list_desc = ze_command_list_desc_t {
            commandQueueGroupOrdinal: ordinal,
            ..Default::default()
        };

        // SAFETY: the driver's handle is valid.
        let context = query(|out| unsafe {
            api.zeContextCreate(driver.handle, Some(&Default::default()), out)
        })?;
        let mut handles = Handles {
            device,
            context,
            queue: Default::default(),
            list: Default::default(),
            busy: Cell::new(false),
        };
        // SAFETY: the context was just made by the device's driver.
        unsafe {
            api.zeCommandQueueCreate(
                context,
                device.handle,
                Some(&queue_desc),
                Some(&mut handles.queue),
            )?;
            api.zeCommandListCreate(
                context,
                device.handle,
                Some(&list_desc),
                Some(&mut handles.list),
            )?;
        }
        Ok(Self(Rc::new(handles)))
    }

    /// Copies each second allocation into the first, as far as both reach, and waits.
    pub fn copy<'a>(
        &self,
        pairs: impl IntoIterator<Item = (&'a mut Allocation, &'a Allocation)>,
        timeout: Duration,
    ) -> Result<()> {
        self.submit(timeout, |api, list| {
            pairs.into_iter().try_for_each(|(to, from)| {
                let size = to.size().min(from.size());
                // SAFETY: both allocations hold `size` bytes, are distinct, and are borrowed until the wait is over.
                unsafe {
                    api.zeCommandListAppendMemoryCopy(
                        list,
                        to.pointer,
                        from.pointer,
                        size,
                        NO_EVENT,
                        0,
                        null_mut(),
                    )
                }
            })
        })
    }

    /// Runs a kernel and waits. If the time runs out, the error's code is [`Code::NOT_READY`].
    ///
    /// # Safety
    /// The kernel must belong to this context. Every allocation that it reaches must be alive, with its bytes not
    /// borrowed by the host.
    pub unsafe fn launch(
        &self,
        kernel: &Kernel,
        [x, y, z]: [u32; 3],
        timeout: Duration,
    ) -> Result<()> {
        let groups = ze_group_count_t {
            groupCountX: x,
            groupCountY: y,
            groupCountZ: z,
        };
        // SAFETY: the list is open, and the kernel is borrowed until the wait is over.
        self.submit(timeout, |api, list| unsafe {
            api.zeCommandListAppendLaunchKernel(
                list,
                kernel.handle,
                Some(&groups),
                NO_EVENT,
                0,
                null_mut(),
            )
        })
    }

    /// Whether a submission was not seen to end. Such a context takes no more work.
    pub fn is_busy(&self) -> bool {
        self.0.busy.get()
    }

    fn submit(
        &self,
        timeout: Duration,
        append: impl FnOnce(&Api, ze_command_list_handle_t) -> Result<()>,
    ) -> Result<()> {
        let (
            api,
            Handles {
                queue, list, busy, ..
            },
        ) = (self.api(), &*self.0);
        if busy.get() {
            return Err(Error {
                function: "zeCommandListReset",
                code: Code::ERROR_HANDLE_OBJECT_IN_USE,
            });
        }
        // SAFETY: the list is valid, and the device has finished with it.
        unsafe { api.zeCommandListReset(*list)? };
        append(api, *list)?;
        // SAFETY: the list and the queue are valid and belong to one group.
        unsafe {
            api.zeCommandListAppendBarrier(*list, NO_EVENT, 0, null_mut())?;
            api.zeCommandListClose(*list)?;
            api.zeCommandQueueExecuteCommandLists(
                *queue,
                1,
                [*list].as_mut_ptr(),
                Default::default(),
            )?;
            busy.set(true);
            api.zeCommandQueueSynchronize(
                *queue,
                timeout.as_nanos().try_into().unwrap_or(u64::MAX),
            )?;
        }
        busy.set(false);
        Ok(())
    }

    pub(crate) fn api(&self) -> &'static Api {
        self.0.device.driver().api
    }

    pub(crate) fn handles(&self) -> (ze_context_handle_t, ze_device_handle_t) {
        (self.0.context, self.0.device.handle)
    }

    /// Destroys one of the context's objects, unless the device may be using it. A destructor has no use for an error.
    pub(crate) fn release(&self, destroy: impl FnOnce(&Api) -> Result<()>) {
        if !self.is_busy() {
            let _ = destroy(self.api());
        }
    }
}

impl Drop for Handles {
    fn drop(&mut self) {
        let api = self.device.driver().api;
        if self.busy.get() {
            return;
        }
        // SAFETY: the device is idle, and every other object of the context held a reference to this one.
        unsafe {
            if self.list != Default::default() {
                let _ = api.zeCommandListDestroy(self.list);
            }
            if self.queue != Default::default() {
                let _ = api.zeCommandQueueDestroy(self.queue);
            }
            let _ = api.zeContextDestroy(self.context);
        }
    }
}

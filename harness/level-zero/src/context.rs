//! A context on one device, with the queue and the command list through which all its work goes.

use std::cell::Cell;
use std::ptr::null_mut;
use std::rc::Rc;
use std::time::Duration;

use crate::driver::query;
use crate::sys::*;
use crate::{Allocation, Code, Device, Error, Kernel, Result};

pub(crate) const NO_EVENT: ze_event_handle_t = ze_event_handle_t(0);
const NO_FENCE: ze_fence_handle_t = ze_fence_handle_t(0);

/// Owns memory and modules, and runs one submission at a time. Clones refer to the same context.
#[derive(Clone, Debug)]
pub struct Context(Rc<Handles>);

#[derive(Debug)]
struct Handles {
    device: Device,
    context: ze_context_handle_t,
    queue: ze_command_queue_handle_t,
    list: ze_command_list_handle_t,
    /// A submission was not seen to end, so the device may still be using any of the context's
    /// objects.
    busy: Cell<bool>,
}

impl Context {
    /// Creates a context, and a queue in the device's first group that can run kernels.
    pub fn new(device: Device) -> Result<Self> {
        let driver = device.driver();
        let api = driver.api;
        let ordinal = compute_queue_group(device)?;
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
        // If a later step fails, dropping `handles` destroys what has been created so far.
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

    /// For each `(destination, source)` pair, copies as many bytes as the smaller allocation has.
    /// It then waits for the copies to finish.
    pub fn copy<'a>(
        &self,
        pairs: impl IntoIterator<Item = (&'a mut Allocation, &'a Allocation)>,
        timeout: Duration,
    ) -> Result<()> {
        self.submit(timeout, |api, list| {
            for (to, from) in pairs {
                let size = to.size().min(from.size());
                // SAFETY: both allocations hold `size` bytes, are distinct, and are borrowed until
                // the wait is over.
                unsafe {
                    api.zeCommandListAppendMemoryCopy(
                        list,
                        to.pointer,
                        from.pointer,
                        size,
                        NO_EVENT,
                        0,
                        null_mut(),
                    )?;
                }
            }
            Ok(())
        })
    }

    /// Runs a kernel and waits. If the time runs out, the error's code is [`Code::NOT_READY`].
    ///
    /// # Safety
    /// The kernel must belong to this context. Every allocation that it reaches must be alive, with
    /// its bytes not borrowed by the host.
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

    /// The device that the context is on.
    pub fn device(&self) -> Device {
        self.0.device
    }

    /// Whether a submission was not seen to end. Such a context takes no more work.
    pub fn is_busy(&self) -> bool {
        self.0.busy.get()
    }

    /// Refills the command list through `append`, executes it, and waits for it.
    pub(crate) fn submit(
        &self,
        timeout: Duration,
        append: impl FnOnce(&Api, ze_command_list_handle_t) -> Result<()>,
    ) -> Result<()> {
        let api = self.api();
        let Handles { queue, list, .. } = *self.0;
        if self.is_busy() {
            return Err(Error {
                function: "zeCommandListReset",
                code: Code::ERROR_HANDLE_OBJECT_IN_USE,
            });
        }

        // SAFETY: the list is valid, and the device has finished with it.
        unsafe { api.zeCommandListReset(list)? };
        append(api, list)?;
        // SAFETY: the list and the queue are valid and belong to one group.
        unsafe {
            api.zeCommandListAppendBarrier(list, NO_EVENT, 0, null_mut())?;
            api.zeCommandListClose(list)?;
            api.zeCommandQueueExecuteCommandLists(queue, 1, [list].as_mut_ptr(), NO_FENCE)?;
        }

        // If the wait fails, the context stays busy for good.
        self.0.busy.set(true);
        let nanoseconds = timeout.as_nanos().try_into().unwrap_or(u64::MAX);
        // SAFETY: the queue is valid.
        unsafe { api.zeCommandQueueSynchronize(queue, nanoseconds)? };
        self.0.busy.set(false);
        Ok(())
    }

    pub(crate) fn api(&self) -> &'static Api {
        self.0.device.driver().api
    }

    pub(crate) fn handle(&self) -> ze_context_handle_t {
        self.0.context
    }

    pub(crate) fn device_handle(&self) -> ze_device_handle_t {
        self.0.device.handle
    }

    /// Destroys one of the context's objects, unless the device may be using it. Errors are
    /// ignored, because only destructors call this.
    pub(crate) fn release(&self, destroy: impl FnOnce(&Api) -> Result<()>) {
        if !self.is_busy() {
            let _ = destroy(self.api());
        }
    }
}

/// Returns the ordinal of the device's first group of queues that can run kernels.
fn compute_queue_group(device: Device) -> Result<u32> {
    for (ordinal, group) in device.queue_groups()?.iter().enumerate() {
        if group.flags & ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE != 0 {
            return Ok(ordinal as u32);
        }
    }
    Err(Error {
        function: "zeCommandQueueCreate",
        code: Code::ERROR_UNSUPPORTED_FEATURE,
    })
}

impl Drop for Handles {
    fn drop(&mut self) {
        let api = self.device.driver().api;
        if self.busy.get() {
            return;
        }
        // SAFETY: the device is idle, and every other object of the context held a reference to
        // this one.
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

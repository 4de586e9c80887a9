//! Copies an OpenCL launch.
//!
//! The layer waits for the work before the launch, reads its memory, lets it run, waits for it and
//! reads the memory again. Where a wait might never end, the launch is [`deferred`] instead.

use std::sync::atomic::Ordering::Relaxed;

use super::api::{self, *};
use super::deferred;
use super::events::{self, Event, Progress};
use super::geometry::{Range, Site};
use super::reader::Reader;
use super::{devices, kernels, memory, query, queues, samplers};
use crate::in_program::Handle;
use crate::in_program::capture::run::{Counted, Origin, Run};
use crate::in_program::capture::snapshot::{self, Memory, Reach};
use crate::in_program::capture::{foreign, wait};
use crate::protocol::{Api, End, Inputs, Unchecked};

pub(super) fn intercept(table: &mut [Pointer]) {
    api::clEnqueueNDRangeKernel::replace(table, enqueue_range);
    api::clEnqueueTask::replace(table, enqueue_task);
}

/// Whether `table` already leads to this layer.
pub(super) fn is_intercepted(table: &[Pointer; SLOTS]) -> bool {
    let mut own = *table;
    intercept(&mut own);
    own == *table
}

/// The program's call.
struct Call<'a> {
    queue: Handle,
    kernel: Handle,
    range: Range<'a>,
    count: u32,
    waits: *const Handle,
    event: *mut Handle,
    /// Passes the call on, with the given wait list and place for the event.
    enqueue: &'a dyn Fn(u32, *const Handle, *mut Handle) -> Status,
}

unsafe extern "C" fn enqueue_range(
    queue: Handle,
    kernel: Handle,
    dimensions: u32,
    offset: *const usize,
    global: *const usize,
    group: *const usize,
    count: u32,
    waits: *const Handle,
    event: *mut Handle,
) -> Status {
    // SAFETY: the arguments are the program's, and each array has an entry for each dimension.
    unsafe {
        let enqueue = &|count, waits, event| {
            clEnqueueNDRangeKernel(
                queue, kernel, dimensions, offset, global, group, count, waits, event,
            )
        };
        if !(1..=3).contains(&dimensions) {
            return enqueue(count, waits, event);
        }
        let range = Range {
            dimensions,
            offset: foreign::array(offset, dimensions as usize),
            global: foreign::array(global, dimensions as usize),
            group: foreign::array(group, dimensions as usize),
        };
        Call {
            queue,
            kernel,
            range,
            count,
            waits,
            event,
            enqueue,
        }
        .launch()
    }
}

unsafe extern "C" fn enqueue_task(
    queue: Handle,
    kernel: Handle,
    count: u32,
    waits: *const Handle,
    event: *mut Handle,
) -> Status {
    // SAFETY: the arguments are the program's.
    let enqueue =
        &|count, waits, event| unsafe { clEnqueueTask(queue, kernel, count, waits, event) };
    let range = Range {
        dimensions: 1,
        offset: &[],
        global: &[1],
        group: &[1],
    };
    Call {
        queue,
        kernel,
        range,
        count,
        waits,
        event,
        enqueue,
    }
    .launch()
}

impl Call<'_> {
    fn pass_on(&self) -> Status {
        (self.enqueue)(self.count, self.waits, self.event)
    }

    fn wait_list(&self) -> &[Handle] {
        // SAFETY: the program gives `count` events, or a null pointer.
        unsafe { foreign::array(self.waits, self.count as usize) }
    }

    fn hand_over(&self, event: impl FnOnce() -> Handle) {
        if !self.event.is_null() {
            // SAFETY: the program gives a place for the event.
            unsafe { self.event.write(event()) };
        }
    }

    fn launch(&self) -> Status {
        let Some((run, kernel)) = Run::current().zip(kernels::identity(self.kernel)) else {
            return self.pass_on();
        };
        // The driver must see a wait list whose count and pointer disagree, and refuse it.
        if self.waits.is_null() != (self.count == 0) {
            return self.pass_on();
        }
        let counted = run.count(Api::OpenCl, kernel.name);
        let site = counted.is_selected().then(|| self.site(run)).flatten();
        let Some((site, reader)) = site else {
            let status = self.pass_on();
            if status != CL_SUCCESS {
                counted.take_back();
                return status;
            }
            for executable in kernel.executables.iter() {
                executable.has_run.store(true, Relaxed);
            }
            return status;
        };

        let executable = kernel
            .executables
            .iter()
            .find(|it| it.device == site.device.id);
        counted.announce(Origin {
            device: site.device.id,
            build: executable.map(|it| it.build),
            has_fresh_variables: executable.is_some_and(|it| !it.has_run.swap(true, Relaxed)),
        });
        let mut arguments = kernels::arguments(self.kernel);
        let mut reach = Reach::default();
        reach.find_objects(&mut arguments, memory::find, samplers::find);
        let inputs = Inputs {
            geometry: site.geometry(self.range),
            arguments,
            regions: Vec::new(),
        };
        self.capture(counted, &reader, inputs, reach)
    }

    fn site(&self, run: &Run) -> Option<(Site, Reader)> {
        let device_handle = query::value(clGetCommandQueueInfo, self.queue, CL_QUEUE_DEVICE)?;
        let device = devices::find(run, device_handle)?;
        let reader = Reader {
            queue: self.queue,
            context: query::value(clGetCommandQueueInfo, self.queue, CL_QUEUE_CONTEXT)?,
            platform: device.platform,
            timeout: run.timeout(),
        };
        let site = Site {
            kernel: self.kernel,
            queue: self.queue,
            device_handle,
            device,
        };
        Some((site, reader))
    }

    fn capture(
        &self,
        counted: Counted,
        reader: &Reader,
        inputs: Inputs,
        mut reach: Reach,
    ) -> Status {
        let may_wait = !events::may_block();
        let alone = may_wait
            .then(|| wait::exclude_others(reader.timeout))
            .flatten();
        let is_idle = alone.is_some() && self.wait_for_earlier_work(reader);
        reach.follow_arguments(&inputs.arguments, reader);
        let outcome = if is_idle {
            self.capture_now(counted, reader, inputs, reach)
        } else {
            self.capture_later(counted, reader, inputs, reach)
        };
        outcome.unwrap_or_else(|reason| {
            let status = self.pass_on();
            counted.end(match status {
                CL_SUCCESS => End::Unchecked(reason),
                _ => End::Refused,
            });
            status
        })
    }

    /// Whether all that could change the launch's memory has ended in time.
    fn wait_for_earlier_work(&self, reader: &Reader) -> bool {
        let mut markers = queues::mark_others(reader.context, self.queue);
        let Ok(own) = Event::marker(self.queue, &[]) else {
            return false;
        };
        markers.push(own);
        if self.count > 0 {
            let Ok(awaited) = Event::marker(self.queue, self.wait_list()) else {
                return false;
            };
            markers.push(awaited);
        }
        reader.flush();
        for marker in markers {
            if marker.wait(reader.timeout) == Progress::Pending {
                events::note_overdue(marker);
                return false;
            }
        }
        true
    }

    /// An error means that the kernel has not been enqueued.
    fn capture_now(
        &self,
        counted: Counted,
        reader: &Reader,
        mut inputs: Inputs,
        mut reach: Reach,
    ) -> Result<Status, Unchecked> {
        let contents = reach.read_all(reader)?;
        inputs.regions = reach.regions(contents);
        // zediff must have the inputs first, because the kernel may kill the process.
        let before = counted.start(inputs);
        let kernel = match Event::of(|event| (self.enqueue)(self.count, self.waits, event)) {
            Ok(kernel) => kernel,
            Err(status) => {
                counted.end(End::Refused);
                return Ok(status);
            }
        };
        self.hand_over(|| kernel.share());
        reader.flush();
        counted.end(match kernel.wait(reader.timeout) {
            Progress::Complete => match reader.read(&reach.places) {
                Ok(after) => End::Finished(snapshot::changes(&before, after)),
                Err(reason) => End::Unchecked(reason),
            },
            Progress::Failed(status) => End::Failed(status.into()),
            Progress::Pending => {
                events::note_overdue(kernel);
                End::TimedOut
            }
        });
        Ok(CL_SUCCESS)
    }

    /// An error means that the kernel has not been enqueued.
    fn capture_later(
        &self,
        counted: Counted,
        reader: &Reader,
        inputs: Inputs,
        reach: Reach,
    ) -> Result<Status, Unchecked> {
        reach.check_size()?;
        let before = reader.start(&reach.places, self.wait_list())?;
        let mut waits = self.wait_list().to_vec();
        waits.extend(before.events());
        let (count, waits) = events::wait_list(&waits);
        match Event::of(|event| (self.enqueue)(count, waits, event)) {
            Ok(kernel) => {
                let launch = deferred::Launch {
                    counted,
                    inputs,
                    reach,
                    before,
                };
                let completion = deferred::follow(launch, kernel, reader);
                self.hand_over(|| completion.share());
                Ok(CL_SUCCESS)
            }
            Err(status) => {
                counted.end(End::Refused);
                Ok(status)
            }
        }
    }
}

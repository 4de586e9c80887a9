//! Copies a Level Zero launch.
//!
//! The wrapper waits for the work before the launch, reads its memory, lets it run, waits for it and
//! reads the memory again.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use super::api::*;
use super::kernels::Kernel;
use super::waiter::{Site, Stream};
use super::{driver, events, images};
use crate::in_program::capture::run::{Counted, Origin, Run};
use crate::in_program::capture::snapshot::{self, Memory, Reach};
use crate::in_program::capture::wait;
use crate::in_program::{Handle, lock};
use crate::protocol::{Api, End, Geometry, Inputs, Region, Unchecked};

/// How long later launches wait, once one wait has taken the whole timeout.
const SHORT_TIMEOUT: Duration = Duration::from_millis(10);

/// The streams that have had work since the wrapper last waited for them, with their contexts.
static BUSY: Mutex<BTreeMap<Stream, Handle>> = Mutex::new(BTreeMap::new());
static IS_OVERDUE: AtomicBool = AtomicBool::new(false);

/// A launch as it was appended to a list.
#[derive(Clone)]
pub(super) struct Launch {
    pub(super) kernel: Kernel,
    pub(super) groups: Groups,
}

/// The number of groups in x, y and z.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Groups {
    Given([u32; 3]),
    /// The device reads them from this address.
    At(u64),
    Unknown,
}

pub(super) fn note_work(context: Handle, stream: Stream) {
    lock(&BUSY).insert(stream, context);
}

/// Forgets a stream that is about to be destroyed, once nobody is waiting for it.
pub(super) fn forget(stream: Stream) {
    if lock(&BUSY).contains_key(&stream) {
        let _alone = Run::current().and_then(|run| wait::exclude_others(run.timeout()));
        lock(&BUSY).remove(&stream);
    }
}

/// One run of a launch, which has its number. It ends in `capture` or `end_without_copy`.
pub(super) struct NumberedLaunch<'a> {
    launch: &'a Launch,
    site: Site,
    counted: Counted,
    is_announced: bool,
}

impl<'a> NumberedLaunch<'a> {
    pub(super) fn count(run: &'static Run, site: Site, launch: &'a Launch) -> NumberedLaunch<'a> {
        let counted = run.count(Api::LevelZero, launch.kernel.name);
        let module = launch.kernel.module.as_ref();
        let has_fresh_variables = module.is_some_and(|it| !it.is_used.swap(true, Relaxed));
        let device = counted
            .is_selected()
            .then(|| driver::find_device(run, site.device))
            .flatten();
        if let Some(device) = device {
            counted.announce(Origin {
                device,
                build: module.map(|it| it.build),
                has_fresh_variables,
            });
        }
        NumberedLaunch {
            launch,
            site,
            counted,
            is_announced: device.is_some(),
        }
    }

    pub(super) fn is_selected(&self) -> bool {
        self.is_announced
    }

    /// Ends a launch that has been given to the driver without being copied.
    pub(super) fn end_without_copy(&self, status: Status, reason: Unchecked) {
        match (self.is_announced, status) {
            (true, ZE_RESULT_SUCCESS) => self.counted.end(End::Unchecked(reason)),
            (true, _) => self.counted.end(End::Refused),
            (false, ZE_RESULT_SUCCESS) => {}
            (false, _) => self.counted.take_back(),
        }
    }

    /// `submit` gives the launch, and nothing else, to the driver.
    pub(super) fn capture(&self, stream: Stream, submit: impl FnOnce() -> Status) -> Status {
        let timeout = self.counted.run.timeout();
        let alone = wait::exclude_others(timeout);
        let mut reach = Reach::default();
        let started = match alone {
            Some(_) => self.start(stream, &mut reach),
            None => Err(Unchecked::Blocked),
        };
        let before = match started {
            Ok(before) => before,
            Err(reason) => {
                drop(alone);
                let status = submit();
                self.end_without_copy(status, reason);
                return status;
            }
        };

        let status = submit();
        let waited = check(status).and_then(|()| self.site.wait_for(stream, timeout));
        IS_OVERDUE.store(waited == Err(ZE_RESULT_NOT_READY), Relaxed);
        self.counted.end(match waited {
            Ok(()) => match self.site.read(&reach.places) {
                Ok(after) => End::Finished(snapshot::changes(&before, after)),
                Err(reason) => End::Unchecked(reason),
            },
            Err(ZE_RESULT_NOT_READY) => End::TimedOut,
            Err(lost @ ZE_RESULT_ERROR_DEVICE_LOST) => End::Failed(lost.into()),
            Err(_) if status != ZE_RESULT_SUCCESS => End::Refused,
            Err(other) => End::Unchecked(Unchecked::CopyFailed(other.into())),
        });
        status
    }

    /// Sends zediff what the launch starts from, since the kernel may kill the process.
    fn start(&self, stream: Stream, reach: &mut Reach) -> Result<Vec<Region>, Unchecked> {
        self.wait_for_earlier_work(stream)?;
        let kernel = &self.launch.kernel;
        let groups = self.groups()?;
        let mut arguments = kernel.arguments.clone();
        reach.find_objects(&mut arguments, images::find_image, images::find_sampler);
        reach.follow_arguments(&arguments, &self.site);
        let contents = reach.read_all(&self.site)?;
        Ok(self.counted.start(Inputs {
            geometry: Geometry::of_level_zero(
                groups,
                kernel.group_size,
                kernel.offset,
                kernel.sub_group_size,
            ),
            arguments,
            regions: reach.regions(contents),
        }))
    }

    fn wait_for_earlier_work(&self, own: Stream) -> Result<(), Unchecked> {
        if events::is_waiting_for_host() {
            return Err(Unchecked::WaitsForHost);
        }
        let mut timeout = self.counted.run.timeout();
        if IS_OVERDUE.load(Relaxed) {
            timeout = SHORT_TIMEOUT;
        }
        let mut waited = self.site.wait_for(own, timeout);

        let mut others = lock(&BUSY).clone();
        others.retain(|&stream, context| stream != own && *context == self.site.context);
        for stream in others.into_keys() {
            if waited.is_err() {
                // The other streams stay busy, so that the next launch waits for them.
                break;
            }
            lock(&BUSY).remove(&stream);
            if stream.synchronize(timeout) == ZE_RESULT_NOT_READY {
                note_work(self.site.context, stream);
                waited = Err(ZE_RESULT_NOT_READY);
            }
        }
        IS_OVERDUE.store(waited == Err(ZE_RESULT_NOT_READY), Relaxed);
        waited.map_err(|status| match status {
            ZE_RESULT_NOT_READY => Unchecked::Blocked,
            other => Unchecked::CopyFailed(other.into()),
        })
    }

    fn groups(&self) -> Result<[u32; 3], Unchecked> {
        match self.launch.groups {
            Groups::Given(groups) => Ok(groups),
            Groups::Unknown | Groups::At(0) => Err(Unchecked::Inseparable),
            Groups::At(address) => {
                let mut bytes = [[0; size_of::<u32>()]; 3];
                // SAFETY: the program says that the three numbers are there.
                unsafe { self.site.copy(bytes.as_flattened_mut(), address) }
                    .map_err(|status| Unchecked::CopyFailed(status.into()))?;
                Ok(bytes.map(u32::from_le_bytes))
            }
        }
    }
}

//! Copies an OpenCL launch without waiting for it.
//!
//! A launch can depend on a user event that the program sets only after the call has returned. So
//! the reads are enqueued on both sides of the kernel, and a callback sends them. The program is
//! given a marker after the last read in place of the kernel's event, so that nothing that waits
//! for the kernel can change its memory too early.
//!
//! Only the memory that the arguments point at is copied, since no contents are known in time.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, Once};
use std::time::Duration;

use super::api::*;
use super::events::{self, Event, Progress};
use super::reader::{Copies, Reader};
use crate::in_program::capture::run::Counted;
use crate::in_program::capture::snapshot::{self, Reach};
use crate::in_program::capture::system;
use crate::in_program::{Handle, lock};
use crate::protocol::{End, Inputs, Unchecked};

/// A launch whose first reads have been enqueued.
pub(super) struct Launch {
    pub(super) counted: Counted,
    pub(super) inputs: Inputs,
    pub(super) reach: Reach,
    pub(super) before: Copies,
}

struct Pending {
    launch: Launch,
    after: Copies,
    kernel: Arc<Event>,
    marker: Arc<Event>,
}

/// What the program should wait for.
pub(super) struct Completion {
    kernel: Arc<Event>,
    marker: Option<Arc<Event>>,
}

impl Completion {
    /// A new reference, for the program to release.
    pub(super) fn share(self) -> Handle {
        match self.marker {
            Some(marker) => events::substitute(&marker, self.kernel),
            None => self.kernel.share(),
        }
    }
}

/// The launches that have not been sent, by their numbers.
static PENDING: Mutex<BTreeMap<u64, Pending>> = Mutex::new(BTreeMap::new());
/// Held while a launch is sent, so that the process does not end halfway through.
static SENDING: Mutex<()> = Mutex::new(());

/// Enqueues the reads after `kernel`, and has the launch sent when they are done.
pub(super) fn follow(launch: Launch, kernel: Event, reader: &Reader) -> Completion {
    let kernel = Arc::new(kernel);
    let (after, marker) = match read_after(&kernel, &launch.reach, reader) {
        Ok((after, marker)) => (after, Arc::new(marker)),
        Err(reason) => {
            launch.counted.end(End::Unchecked(reason));
            return Completion {
                kernel,
                marker: None,
            };
        }
    };
    let number = launch.counted.position.number;
    let pending = Pending {
        launch,
        after,
        kernel: kernel.clone(),
        marker: marker.clone(),
    };
    lock(&PENDING).insert(number, pending);
    static AT_EXIT: Once = Once::new();
    AT_EXIT.call_once(|| _ = system::atexit(send_ended));
    // SAFETY: the marker is live, and the callback reads its data as a number.
    unsafe {
        clSetEventCallback(
            marker.handle(),
            CL_COMPLETE,
            Some(send_one),
            number as Pointer,
        )
    };
    Completion {
        kernel,
        marker: Some(marker),
    }
}

fn read_after(
    kernel: &Event,
    reach: &Reach,
    reader: &Reader,
) -> Result<(Copies, Event), Unchecked> {
    let mut waits = vec![kernel.handle()];
    let after = reader.start(&reach.places, &waits)?;
    waits.extend(after.events());
    let marker = Event::marker(reader.queue, &waits);
    Ok((
        after,
        marker.map_err(|status| Unchecked::CopyFailed(status.into()))?,
    ))
}

extern "C" fn send_one(_marker: Handle, _status: Status, number: Pointer) {
    let _sending = lock(&SENDING);
    let pending = lock(&PENDING).remove(&(number as u64));
    if let Some(pending) = pending {
        pending.send();
    }
}

/// A driver can let the program's wait return before it runs the callbacks.
extern "C" fn send_ended() {
    let _sending = lock(&SENDING);
    let all = std::mem::take(&mut *lock(&PENDING));
    for pending in all.into_values() {
        if pending.marker.progress() == Progress::Pending {
            // Releasing an event that can never complete blocks some drivers.
            std::mem::forget(pending);
        } else {
            pending.send();
        }
    }
}

impl Pending {
    fn send(self) {
        let Launch {
            counted,
            mut inputs,
            reach,
            before,
        } = self.launch;
        let contents = match before.take(Duration::ZERO) {
            Ok(contents) => contents,
            Err(reason) => return counted.end(End::Unchecked(reason)),
        };
        inputs.regions = reach.regions(contents);
        let before = counted.start(inputs);
        counted.end(
            match (self.kernel.progress(), self.after.take(Duration::ZERO)) {
                (Progress::Failed(status), _) => End::Failed(status.into()),
                (_, Ok(after)) => End::Finished(snapshot::changes(&before, after)),
                (_, Err(reason)) => End::Unchecked(reason),
            },
        );
    }
}

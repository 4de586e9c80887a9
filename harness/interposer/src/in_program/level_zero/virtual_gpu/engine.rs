//! Runs the commands that are submitted.
//!
//! Each queue keeps its order, and goes past a wait only when the event is signalled. The device
//! does one command at a time, on the thread whose call has made it ready. So a program's results
//! do not depend on timing, and the driver needs no thread of its own.

use std::sync::{Arc, LazyLock, Mutex};

use super::event::{Event, timestamp};
use super::heap::{self, Allocation, Span};
use super::launch::Launch;
use super::transfer::Transfer;
use super::{ZeResult, require};
use crate::in_program::level_zero::api::*;
use crate::in_program::{Handle, lock};
use crate::schedule::{self, Flag, Schedule};

static SCHEDULE: LazyLock<Mutex<Schedule<Task>>> = LazyLock::new(Mutex::default);
/// Held by the thread that runs commands.
static RUNNING: Mutex<()> = Mutex::new(());

/// An entry of a list. A barrier has no work, since every command is over before the next starts.
#[derive(Clone, Default)]
pub(super) struct Command {
    pub(super) waits: Vec<Arc<Event>>,
    pub(super) work: Vec<Work>,
    pub(super) signal: Option<Arc<Event>>,
}

#[derive(Clone)]
pub(super) enum Work {
    Transfer(Transfer),
    Launch(Box<Launch>),
    Reset(Arc<Event>),
    /// Writes the device's clock.
    WriteTimestamp(Span),
    /// Writes the times of an event.
    WriteTimes(Arc<Event>, Span),
    Free(Arc<Allocation>),
}

/// The work of one command, and the event that is to know how long it took.
struct Task {
    work: Vec<Work>,
    signal: Option<Arc<Event>>,
}

/// Adds commands to the stream with this handle, and does all that is ready.
pub(super) fn submit(stream: Handle, commands: Vec<Command>, fence: Option<Flag>) -> ZeResult {
    let mut scheduled = Vec::new();
    for mut command in commands {
        for work in &mut command.work {
            if let Work::Launch(launch) = work {
                launch.note_submission();
            }
        }
        let waits = command.waits.iter().map(|event| event.flag()).collect();
        let flag = command.signal.as_ref().map(|event| event.flag_for_signal());
        let task = Task {
            work: command.work,
            signal: command.signal,
        };
        scheduled.extend(schedule::with_events(Some(task), flag, waits));
    }
    scheduled.extend(fence.map(schedule::Command::Signal));
    lock(&SCHEDULE).submit(stream.0, scheduled);
    run_ready_work()
}

/// Returns the first error. The rest is done and signalled all the same, so every wait ends.
pub(super) fn run_ready_work() -> ZeResult {
    let _running = lock(&RUNNING);
    let mut result = Ok(());
    loop {
        let Some(task) = lock(&SCHEDULE).next_work() else {
            return result;
        };
        let start = timestamp();
        for work in task.work {
            result = result.and(work.run());
        }
        if let Some(event) = task.signal {
            event.note_times(start);
        }
    }
}

/// Frees an allocation once all that has been submitted has run, which may be at once.
pub(super) fn free_after_submitted_work(allocation: Arc<Allocation>) -> ZeResult {
    let task = Task {
        work: vec![Work::Free(allocation)],
        signal: None,
    };
    let mut schedule = lock(&SCHEDULE);
    let ends = schedule.ends_of_all();
    // No queue or list has the null handle.
    schedule.submit(
        Handle::NULL.0,
        schedule::with_events(Some(task), None, ends),
    );
    drop(schedule);
    run_ready_work()
}

/// Waits for what has been submitted to a stream.
pub(super) fn synchronize(stream: Handle, nanoseconds: u64) -> ZeResult {
    let end = lock(&SCHEDULE).end_of(stream.0);
    wait(&end, nanoseconds)
}

pub(super) fn wait(flag: &Flag, nanoseconds: u64) -> ZeResult {
    require(flag.wait(nanoseconds), ZE_RESULT_NOT_READY)
}

impl Work {
    fn run(self) -> ZeResult {
        match self {
            Work::Transfer(transfer) => transfer.run(),
            Work::Launch(launch) => launch.run()?,
            Work::Free(allocation) => heap::free(allocation.start)?,
            Work::Reset(event) => event.flag().set(false),
            // SAFETY: the span has room for this type.
            Work::WriteTimestamp(to) => unsafe {
                to.pointer().cast::<u64>().write_unaligned(timestamp());
            },
            // SAFETY: the span has room for this type.
            Work::WriteTimes(event, to) => unsafe {
                let to = to.pointer().cast::<ze_kernel_timestamp_result_t>();
                to.write_unaligned(event.times());
            },
        }
        Ok(())
    }
}

//! Bugs in zediff itself.
//!
//! A panic in any thread or worker unwinds to the case that it belongs to, and becomes that case's
//! result. It does not travel as a verdict, because shrinking and the choice of a device pass over
//! verdicts that they have no use for.

use std::backtrace::{Backtrace, BacktraceStatus};
use std::collections::BTreeMap;
use std::panic::{self, AssertUnwindSafe};
use std::sync::LazyLock;
use std::{any::Any, env};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::diagnostic::Diagnostic;

/// The source location of each panic so far, by its message. A panic that crosses from one thread
/// to another carries only the message.
static LOCATIONS: Mutex<BTreeMap<String, String>> = Mutex::new(BTreeMap::new());

/// What went wrong, and where in zediff's source.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct InternalError(pub String);

impl InternalError {
    /// Ends the work on the current case.
    pub fn raise(self) -> ! {
        panic::resume_unwind(Box::new(self))
    }

    pub fn to_diagnostic(&self) -> Diagnostic {
        Diagnostic::new(format!(
            "internal error, which is a bug in zediff and says nothing against the device: {}",
            self.0
        ))
        .remedy("please report it, with the case")
    }
}

/// Does the work, and returns any panic in it as an error.
pub fn catch<T>(work: impl FnOnce() -> T) -> Result<T, InternalError> {
    panic::catch_unwind(AssertUnwindSafe(work)).map_err(|payload| {
        match payload.downcast::<InternalError>() {
            Ok(raised) => *raised,
            Err(payload) => {
                let message = message_of(&*payload);
                let location = LOCATIONS.lock().get(message).cloned().unwrap_or_default();
                InternalError(format!("panicked with \"{message}\"{location}"))
            }
        }
    })
}

/// From here on a panic prints nothing, and [`catch`] can say where it happened.
pub fn record_panics() {
    panic::set_hook(Box::new(|panic| {
        let mut details = panic
            .location()
            .map(|location| format!(" at {location}"))
            .unwrap_or_default();
        let backtrace = Backtrace::capture();
        if backtrace.status() == BacktraceStatus::Captured {
            details += &format!("\n{backtrace}");
        }
        LOCATIONS
            .lock()
            .insert(message_of(panic.payload()).to_owned(), details);
    }));
}

fn message_of(payload: &(dyn Any + Send)) -> &str {
    let formatted = payload.downcast_ref::<String>().map(String::as_str);
    formatted
        .or(payload.downcast_ref::<&str>().copied())
        .unwrap_or_default()
}

/// A place at which tests can make a debug build panic, by naming it in `ZEDIFF_FAILPOINT`.
#[derive(Clone, Copy, Debug)]
pub enum Failpoint {
    WorkerStart,
    WorkerJob,
    Reference,
    Candidate,
    CandidateThread,
    /// Outside the work on any one case.
    Outputs,
}

impl Failpoint {
    pub fn panic_if_chosen(self) {
        static CHOSEN: LazyLock<Option<String>> =
            LazyLock::new(|| env::var("ZEDIFF_FAILPOINT").ok());
        if cfg!(debug_assertions)
            && CHOSEN
                .as_ref()
                .is_some_and(|chosen| *chosen == format!("{self:?}"))
        {
            panic!("failpoint {self:?}");
        }
    }
}

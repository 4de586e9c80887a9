//! Ending long work early, because of a signal or a deadline.
//!
//! Ctrl-C, SIGTERM and SIGHUP ask the whole run to stop and keep what it knows. A deadline applies
//! to one piece of work on one thread. Whatever can take long (the reference, a front end, a
//! worker, shrinking) asks [`must_stop`] as it goes.

use std::cell::Cell;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};
use std::{io, mem, ptr, thread};

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM, SIGXFSZ};
use signal_hook::iterator::SignalsInfo;
use signal_hook::iterator::exfiltrator::WithRawSiginfo;
use signal_hook::low_level::emulate_default_handler;

/// How long after a signal the work that a report needs may go on.
const TIME_FOR_REPORTS: Duration = Duration::from_secs(2);
/// How long after a signal the results are written, whatever is still under way.
const TIME_TO_STOP: Duration = Duration::from_secs(3);
/// Programs such as `timeout` send one signal twice. A SIGINT that comes this much later is a
/// person's.
const MIN_HUMAN_PAUSE: Duration = Duration::from_millis(500);

/// When the run was first asked to stop.
static ASKED_AT: OnceLock<Instant> = OnceLock::new();

thread_local!(static CURRENT: Cell<Limit> = const { Cell::new(Limit::NONE) });

/// When a piece of work must stop.
#[derive(Clone, Copy)]
pub struct Limit {
    deadline: Option<Instant>,
    /// How long it may go on after a signal.
    grace: Duration,
}

impl Limit {
    /// Only a signal stops the work.
    pub const NONE: Self = Self {
        deadline: None,
        grace: Duration::ZERO,
    };

    /// Returns this thread's limit, which it can hand on to the threads that help it.
    pub fn current() -> Self {
        CURRENT.get()
    }

    pub fn is_reached(self) -> bool {
        let is_grace_over = ASKED_AT
            .get()
            .is_some_and(|asked| asked.elapsed() >= self.grace);
        is_grace_over
            || self
                .deadline
                .is_some_and(|deadline| Instant::now() >= deadline)
    }

    /// Does the work under this limit.
    pub fn apply<T>(self, work: impl FnOnce() -> T) -> T {
        struct Restore(Limit);
        impl Drop for Restore {
            fn drop(&mut self) {
                CURRENT.set(self.0);
            }
        }
        let _restore = Restore(CURRENT.replace(self));
        work()
    }
}

/// Whether this thread's work must stop.
pub fn must_stop() -> bool {
    Limit::current().is_reached()
}

/// Does work that must also stop at the deadline.
pub fn until<T>(deadline: Instant, work: impl FnOnce() -> T) -> T {
    let outer = Limit::current();
    let earliest = outer.deadline.map_or(deadline, |other| other.min(deadline));
    Limit {
        deadline: Some(earliest),
        ..outer
    }
    .apply(work)
}

/// Does work that a report needs, and that may therefore go on for a moment after a signal.
pub fn with_grace<T>(work: impl FnOnce() -> T) -> T {
    Limit {
        deadline: None,
        grace: TIME_FOR_REPORTS,
    }
    .apply(work)
}

/// Asks the run to stop, as a signal does.
pub fn ask() {
    ASKED_AT.get_or_init(Instant::now);
}

/// Whether the run has been asked to stop.
pub fn is_asked() -> bool {
    ASKED_AT.get().is_some()
}

/// Whether work that has not stopped yet can be waited for no longer.
pub fn is_overdue() -> bool {
    ASKED_AT
        .get()
        .is_some_and(|asked| asked.elapsed() >= TIME_TO_STOP)
}

/// From here on a signal asks the run to stop, and only a person's second Ctrl-C ends the process
/// at once.
pub fn listen() -> io::Result<()> {
    let mut signals = SignalsInfo::<WithRawSiginfo>::new([SIGINT, SIGTERM])?;
    if !is_under_nohup() {
        signals.add_signal(SIGHUP)?;
    }
    thread::Builder::new().spawn(move || {
        for signal in &mut signals {
            let is_from_keyboard = signal.si_code == libc::SI_KERNEL;
            if let Some(first) = ASKED_AT.get()
                && signal.si_signo == SIGINT
                && (is_from_keyboard || first.elapsed() >= MIN_HUMAN_PAUSE)
            {
                let _ = emulate_default_handler(SIGINT);
            }
            ask();
        }
    })?;
    Ok(())
}

/// Keeps the signals that ask a run to stop from ending this process. Unlike `SIG_IGN`, its
/// children do not inherit this.
pub fn ignore_signals() -> io::Result<()> {
    for signal in [SIGINT, SIGTERM, SIGHUP] {
        signal_hook::flag::register(signal, Arc::default())?;
    }
    Ok(())
}

/// Makes a write past `ulimit -f` an error, where it would end the process.
pub fn survive_file_size_limit() -> io::Result<()> {
    signal_hook::flag::register(SIGXFSZ, Arc::default()).map(drop)
}

fn is_under_nohup() -> bool {
    // SAFETY: all zeros are a valid `sigaction`, and with no new action the call only fills in the
    // current one.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        libc::sigaction(SIGHUP, ptr::null(), &mut action) == 0
            && action.sa_sigaction == libc::SIG_IGN
    }
}

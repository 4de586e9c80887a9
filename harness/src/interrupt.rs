//! Ctrl-C and SIGTERM. The first ends the work early and keeps what is done; a second ends the process.

use std::cell::Cell;
use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;

static ASKED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

thread_local!(static IS_DEAF: Cell<bool> = const { Cell::new(false) });

pub fn listen() -> io::Result<()> {
    [SIGINT, SIGTERM].into_iter().try_for_each(|signal| {
        flag::register_conditional_default(signal, Arc::clone(&ASKED))?;
        flag::register(signal, Arc::clone(&ASKED)).map(drop)
    })
}

pub fn is_asked() -> bool {
    ASKED.load(Ordering::Relaxed) && !IS_DEAF.get()
}

/// Does a short piece of work, without which what is done could not be kept.
pub fn regardless<T>(work: impl FnOnce() -> T) -> T {
    let before = IS_DEAF.replace(true);
    let result = work();
    IS_DEAF.set(before);
    result
}

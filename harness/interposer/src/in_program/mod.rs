//! The code that runs inside the user's program.
//!
//! It must leave the program's behaviour as it was. So every call is passed on with the program's
//! own arguments, every wait has a limit, and once zediff is gone nothing more is copied.

mod capture;
#[cfg(test)]
mod headers;
mod level_zero;
mod opencl;

use std::sync::{Mutex, MutexGuard, PoisonError};

/// An object of a driver, such as a queue or a kernel.
///
/// A handle is only ever used while it is as valid as the program's own call needs it to be, or
/// while the library holds a reference to it.
#[repr(transparent)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
struct Handle(usize);

impl Handle {
    const NULL: Handle = Handle(0);

    fn is_null(self) -> bool {
        self == Handle::NULL
    }
}

/// Locks `mutex`. A panic aborts the process here, so no mutex is ever poisoned.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

//! Starting the threads that work on cases.

use std::thread;

/// A main thread has this much stack, so with it a case behaves alike on any thread.
const STACK_BYTES: usize = 8 << 20;

pub fn builder() -> thread::Builder {
    thread::Builder::new().stack_size(STACK_BYTES)
}

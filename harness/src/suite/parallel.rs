//! Work on many threads, with the results delivered on the calling one.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc;
use std::{iter, thread};

use crate::threads;

/// A thread takes up to this many items in a row, because neighbours often share a module, which it
/// then builds only once.
const MAX_CHUNK: usize = 64;
/// Chunks get smaller towards the end, so that the threads finish together.
const CHUNKS_PER_THREAD: usize = 16;

/// Calls `work` on each item and its index, and `deliver` with the results in the items' order.
pub fn in_parallel<T: Sync, R: Send>(
    items: &[T],
    threads: usize,
    work: impl Fn(usize, &T) -> R + Sync,
    mut deliver: impl FnMut(R),
) {
    let chunks = Chunks {
        next_start: AtomicUsize::new(0),
        items: items.len(),
        threads: threads.max(1),
    };
    let results = || {
        let indices = iter::from_fn(|| chunks.take()).flatten();
        indices.map(|index| (index, work(index, &items[index])))
    };

    let mut waiting = HashMap::new();
    let mut next_index = 0;
    drain_on_threads(threads, results, |(index, result)| {
        waiting.insert(index, result);
        while let Some(result) = waiting.remove(&next_index) {
            deliver(result);
            next_index += 1;
        }
    });
}

/// Calls `work` until it returns `None`, and `deliver` with each result as it comes.
pub fn until_done<R: Send>(
    threads: usize,
    work: impl Fn() -> Option<R> + Sync,
    deliver: impl FnMut(R),
) {
    drain_on_threads(threads, || iter::from_fn(&work), deliver);
}

/// Has each thread run through an iterator of its own. The iterators must share one supply of work.
fn drain_on_threads<I: Iterator<Item: Send>>(
    threads: usize,
    make_iterator: impl Fn() -> I + Sync,
    mut deliver: impl FnMut(I::Item),
) {
    let (sender, receiver) = mpsc::channel();
    let make_iterator = &make_iterator;
    thread::scope(|scope| {
        for sender in vec![sender; threads] {
            let worker = move || {
                for result in make_iterator() {
                    if sender.send(result).is_err() {
                        break;
                    }
                }
            };
            // If the system refuses a thread, the others do its share.
            let _ = threads::builder().spawn_scoped(scope, worker);
        }
        for result in receiver {
            deliver(result);
        }
        // Work is left only if the system refused every thread.
        for result in make_iterator() {
            deliver(result);
        }
    });
}

/// Hands out the indices of the items, a range at a time.
struct Chunks {
    next_start: AtomicUsize,
    items: usize,
    threads: usize,
}

impl Chunks {
    fn take(&self) -> Option<Range<usize>> {
        let advance = |start| Some(self.starting_at(start)?.end);
        let start = self
            .next_start
            .fetch_update(Relaxed, Relaxed, advance)
            .ok()?;
        self.starting_at(start)
    }

    fn starting_at(&self, start: usize) -> Option<Range<usize>> {
        if start >= self.items {
            return None;
        }
        let len = (self.items - start) / (self.threads * CHUNKS_PER_THREAD);
        Some(start..start + len.clamp(1, MAX_CHUNK))
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Barrier;

    use super::*;

    #[test]
    fn results_keep_their_order_when_the_first_item_finishes_late() {
        let first_and_last = Barrier::new(2);
        let work = |_, &item: &u32| {
            if item == 0 || item == 9 {
                first_and_last.wait();
            }
            item * 2
        };
        let mut results = Vec::new();
        in_parallel(&Vec::from_iter(0..10), 2, work, |result| {
            results.push(result)
        });
        assert_eq!(results, [0, 2, 4, 6, 8, 10, 12, 14, 16, 18]);
    }

    #[test]
    fn with_no_threads_the_caller_does_the_work() {
        let mut results = Vec::new();
        in_parallel(
            &[1, 2],
            0,
            |_, item| item + 1,
            |result| results.push(result),
        );
        assert_eq!(results, [2, 3]);
    }
}

//! Work on many threads, with results in the order of the items.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc;
use std::thread;

use crate::threads;

/// A thread takes up to this many items in a row, since neighbours often share a module that it then builds once.
const MAX_STINT: usize = 64;

/// Calls `deliver` on this thread with each result, as soon as all earlier ones are delivered.
pub fn in_parallel<T: Sync, R: Send>(
    items: &[T],
    threads: usize,
    work: impl Fn(usize, &T) -> R + Sync,
    mut deliver: impl FnMut(R),
) {
    let next = AtomicUsize::new(0);
    let stint_from = |start: usize| {
        start..start + ((items.len() - start) / (threads.max(1) * 16)).clamp(1, MAX_STINT)
    };
    let take = || {
        next.fetch_update(Relaxed, Relaxed, |start| {
            (start < items.len()).then(|| stint_from(start).end)
        })
        .ok()
    };
    let results = || {
        std::iter::from_fn(take)
            .flat_map(stint_from)
            .map(|index| (index, work(index, &items[index])))
    };
    let (sender, finished) = mpsc::channel();
    thread::scope(|scope| {
        for sender in vec![sender; threads] {
            let worker = move || results().try_for_each(|result| sender.send(result).ok());
            // If the system refuses a thread, the others do its share, or failing them this one.
            let _ = threads::builder().spawn_scoped(scope, worker);
        }
        let (mut waiting, mut due) = (BTreeMap::new(), 0);
        for (index, result) in finished.into_iter().chain(results()) {
            waiting.insert(index, result);
            while let Some(result) = waiting.remove(&due) {
                deliver(result);
                due += 1;
            }
        }
    });
}

/// Calls `work` on many threads until it has no more, and `deliver` on this one with each result as it comes.
pub fn until_done<R: Send>(
    threads: usize,
    work: impl Fn() -> Option<R> + Sync,
    deliver: impl FnMut(R),
) {
    let (sender, finished) = mpsc::channel();
    thread::scope(|scope| {
        for sender in vec![sender; threads] {
            let work = &work;
            let worker =
                move || std::iter::from_fn(work).try_for_each(|result| sender.send(result).ok());
            let _ = threads::builder().spawn_scoped(scope, worker);
        }
        finished
            .into_iter()
            .chain(std::iter::from_fn(&work))
            .for_each(deliver);
    });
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

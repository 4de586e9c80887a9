//! A cache of programs, so that cases which share a kernel file share its module.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

use super::program::{Program, Slot};
use crate::case::Code;
use crate::diagnostic::Rejection;
use crate::source::Spanned;

/// Cases run in the order of their paths, so those of one module are close together, and a few
/// entries are enough.
const CAPACITY: usize = 32;

/// The programs that were used most recently.
#[derive(Default)]
pub struct Programs {
    /// The latest comes first.
    entries: Mutex<VecDeque<Entry>>,
}

struct Entry {
    code: Code,
    slot: Slot<Arc<Program>>,
}

impl Programs {
    pub fn load(&self, code: &Spanned<Code>, timeout: Duration) -> Result<Arc<Program>, Rejection> {
        let slot = self.slot(code);
        let result = slot.get_or_init(|| Program::load(code, timeout).map(Arc::new));
        if result.is_err() {
            // The diagnostics may point into the case that asked first, so the next case must get
            // its own.
            let mut entries = self.entries.lock();
            entries.retain(|entry| !Arc::ptr_eq(&entry.slot, &slot));
        }
        result.clone()
    }

    /// Finds or adds the entry for this code, and moves it to the front.
    fn slot(&self, code: &Spanned<Code>) -> Slot<Arc<Program>> {
        let mut entries = self.entries.lock();
        let position = entries.iter().position(|entry| entry.code == code.value);
        let entry = match position.and_then(|index| entries.remove(index)) {
            Some(entry) => {
                tracing::trace!(case = %code.span.source.name, "found a module in the cache");
                entry
            }
            None => Entry {
                code: code.value.clone(),
                slot: Slot::default(),
            },
        };

        let slot = Arc::clone(&entry.slot);
        entries.truncate(CAPACITY - 1);
        entries.push_front(entry);
        slot
    }
}

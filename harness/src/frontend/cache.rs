//! Cases that share a kernel file share its module.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

use super::{Program, Shared};
use crate::case::Code;
use crate::diagnostic::Rejection;
use crate::source::Spanned;

/// Cases run in the order of their paths, so those of one module are close together, and a few entries are enough.
const CAPACITY: usize = 32;

/// The programs that were used last, the latest first.
#[derive(Default)]
pub struct Programs {
    recent: Mutex<VecDeque<(Code, Shared<Arc<Program>>)>>,
}

impl Programs {
    pub fn load(&self, code: &Spanned<Code>, timeout: Duration) -> Result<Arc<Program>, Rejection> {
        let slot = self.slot(code);
        match slot.get_or_init(|| Program::load(code, timeout).map(Arc::new)) {
            Ok(program) => Ok(Arc::clone(program)),
            Err(rejection) => {
                // Its faults may point into the case that asked first, so the next case gets its own.
                self.recent
                    .lock()
                    .retain(|(_, other)| !Arc::ptr_eq(other, &slot));
                Err(rejection.clone())
            }
        }
    }

    fn slot(&self, code: &Code) -> Shared<Arc<Program>> {
        let mut recent = self.recent.lock();
        let known = recent
            .iter()
            .position(|(known, _)| known == code)
            .and_then(|index| recent.remove(index));
        let (code, slot) = known.unwrap_or_else(|| (code.clone(), Shared::default()));
        recent.truncate(CAPACITY - 1);
        recent.push_front((code, Arc::clone(&slot)));
        slot
    }
}

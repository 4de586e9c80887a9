//! A cache of programs, so that cases which share a kernel file share its module.

use std::sync::Arc;
use std::time::Duration;

use super::program::{Program, Slot};
use crate::case::Code;
use crate::diagnostic::Rejection;
use crate::recent::Recent;
use crate::source::Spanned;
use crate::verdict::Verdict;

/// Cases run in the order of their paths, so those of one module are close together, and a few
/// entries are enough. So they are for a campaign, unless it has many threads.
const FOR_CASES: usize = 128;
/// A running program may go round all its modules.
const FOR_LAUNCHES: usize = 512;

/// The programs that were used most recently.
pub struct Programs {
    of_cases: Recent<Code, Slot<Arc<Program>>>,
    /// The programs whose code comes from no case file.
    of_launches: Recent<Code, Slot<Arc<Program>>>,
}

impl Default for Programs {
    fn default() -> Self {
        Self {
            of_cases: Recent::new(FOR_CASES),
            of_launches: Recent::new(FOR_LAUNCHES),
        }
    }
}

impl Programs {
    pub fn load(&self, code: &Spanned<Code>, timeout: Duration) -> Result<Arc<Program>, Rejection> {
        let cache = if code.is_captured {
            &self.of_launches
        } else {
            &self.of_cases
        };
        let slot = cache.get_or_insert(&code.value, Slot::default());
        if slot.get().is_some() {
            tracing::trace!(case = %code.span.source.name, "found a module in the cache");
        }
        let result = slot.get_or_init(|| {
            tracing::debug!(language = ?code.language, "reading a module");
            Program::load(code, timeout).map(Arc::new)
        });

        // The diagnostics may point into the case that asked first, so the next case must get its
        // own. A launch has no case file, and its source need not be refused a thousand times.
        if let Err(rejection) = result {
            let is_final = matches!(
                rejection.verdict,
                Verdict::InvalidKernel | Verdict::InvalidCase | Verdict::FrontendCrashed
            );
            if !(code.is_captured && is_final) {
                cache.remove(&code.value);
            }
        }
        result.clone()
    }
}

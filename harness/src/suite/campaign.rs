//! A run on generated kernels, which learns what it has found and looks for something else.

use std::collections::BTreeMap;
use std::time::Instant;

use parking_lot::Mutex;

use super::{CasePath, Origin, Task};
use crate::interrupt;
use crate::results::Bucket;
use crate::signature::Signature;

const MAX_WEIGHT: usize = 6;

pub struct Campaign {
    seed: u64,
    pub deadline: Option<Instant>,
    causes: Mutex<BTreeMap<Signature, Bucket>>,
}

impl Campaign {
    pub fn new(seed: u64) -> Self {
        Self {
            seed,
            deadline: None,
            causes: Mutex::default(),
        }
    }

    pub fn know(&self, signature: &Signature) {
        self.causes.lock().insert(
            signature.clone(),
            Bucket {
                is_known: true,
                ..Bucket::default()
            },
        );
    }

    /// By signature.
    pub fn causes(&self) -> BTreeMap<Signature, Bucket> {
        self.causes.lock().clone()
    }

    pub fn is_over(&self) -> bool {
        interrupt::is_asked()
            || self
                .deadline
                .is_some_and(|deadline| Instant::now() >= deadline)
    }

    /// Kernel `number`, as far as it is known what to avoid.
    pub fn task(&self, number: u64) -> Task {
        let mut avoid = Vec::new();
        for (signature, cause) in self.causes() {
            // A fault that comes again despite the lack of one of its operations loses more of them.
            avoid.extend(vec![signature; cause.findings.clamp(1, MAX_WEIGHT)]);
        }
        let name = self.name(number);
        Task {
            member: CasePath {
                path: name.clone().into(),
                is_named: false,
                report_name: name,
            },
            origin: Origin::Generated {
                seed: self.seed,
                number,
                avoid,
            },
        }
    }

    pub fn name(&self, number: u64) -> String {
        format!("fuzz-{}-{number}", self.seed)
    }

    /// Counts a finding. Only the first with each signature is news, and gets a report.
    pub fn count(&self, signature: &Signature) -> bool {
        let mut causes = self.causes.lock();
        let cause = causes.entry(signature.clone()).or_default();
        cause.findings += 1;
        cause.findings == 1 && !cause.is_known
    }

    pub fn is_known(&self, signature: &Signature) -> bool {
        self.causes
            .lock()
            .get(signature)
            .is_some_and(|cause| cause.is_known)
    }

    pub fn set_report(&self, signature: &Signature, report: &str) {
        self.causes
            .lock()
            .entry(signature.clone())
            .or_default()
            .report = Some(report.into());
    }
}

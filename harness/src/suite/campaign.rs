//! A fuzzing campaign: a run on generated kernels that steers away from the bugs it has found.

use std::collections::BTreeMap;
use std::time::Instant;

use parking_lot::Mutex;

use super::{CasePath, Origin, Task};
use crate::interrupt;
use crate::results::Bucket;
use crate::signature::Signature;

/// The most operations that one signature can ban from a generated kernel.
const MAX_WEIGHT: usize = 6;

/// The state that the threads of a campaign share.
pub struct Campaign {
    pub seed: u64,
    pub deadline: Option<Instant>,
    buckets: Mutex<BTreeMap<Signature, Bucket>>,
}

impl Campaign {
    pub fn new(seed: u64) -> Self {
        Self {
            seed,
            deadline: None,
            buckets: Mutex::default(),
        }
    }

    /// Records a signature that was known before the campaign, so that it gets no report.
    pub fn add_known(&self, signature: &Signature) {
        self.buckets.lock().insert(
            signature.clone(),
            Bucket {
                is_known: true,
                ..Bucket::default()
            },
        );
    }

    /// Returns the findings so far, by signature.
    pub fn buckets(&self) -> BTreeMap<Signature, Bucket> {
        self.buckets.lock().clone()
    }

    pub fn is_over(&self) -> bool {
        interrupt::is_asked()
            || self
                .deadline
                .is_some_and(|deadline| Instant::now() >= deadline)
    }

    /// Makes the task for kernel `number`, which avoids the signatures that are known so far.
    pub fn task(&self, number: u64) -> Task {
        let mut avoid = Vec::new();
        for (signature, bucket) in self.buckets() {
            // Each mention bans one of the signature's operations. A bug that keeps coming in spite
            // of that gets more mentions.
            avoid.extend(vec![signature; bucket.findings.clamp(1, MAX_WEIGHT)]);
        }
        let name = self.name(number);
        Task {
            case: CasePath {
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

    /// Counts a finding, and returns whether it is the first with an unknown signature.
    pub fn add_finding(&self, signature: &Signature) -> bool {
        let mut buckets = self.buckets.lock();
        let bucket = buckets.entry(signature.clone()).or_default();
        bucket.findings += 1;
        bucket.findings == 1 && !bucket.is_known
    }

    pub fn is_known(&self, signature: &Signature) -> bool {
        self.buckets
            .lock()
            .get(signature)
            .is_some_and(|bucket| bucket.is_known)
    }

    pub fn set_report(&self, signature: &Signature, report: &str) {
        self.buckets
            .lock()
            .entry(signature.clone())
            .or_default()
            .report = Some(report.into());
    }
}

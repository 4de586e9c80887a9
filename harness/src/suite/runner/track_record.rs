//! Which operations have been in kernels that failed.
//!
//! A kernel that fails in a shared module is compiled twice, and one that the compiler dies on
//! splits the module. So a kernel that is likely to fail is better run alone at once.

use std::collections::{BTreeMap, BTreeSet};

use parking_lot::Mutex;

use crate::signature::Operation;

/// Sharing a module no longer pays once a kernel fails this many times as often as it passes.
const FAILURES_PER_PASS: u64 = 2;

#[derive(Default)]
pub struct TrackRecord(Mutex<BTreeMap<Operation, Tally>>);

/// The numbers of kernels with one operation.
#[derive(Default)]
struct Tally {
    passed: u64,
    failed: u64,
}

impl Tally {
    fn is_bad(&self) -> bool {
        self.failed > FAILURES_PER_PASS * self.passed
    }
}

impl TrackRecord {
    pub fn add(&self, operations: &BTreeSet<Operation>, has_failed: bool) {
        let mut tallies = self.0.lock();
        for operation in operations {
            let tally = tallies.entry(operation.clone()).or_default();
            if has_failed {
                tally.failed += 1;
            } else {
                tally.passed += 1;
            }
        }
    }

    pub fn is_likely_to_fail(&self, operations: &BTreeSet<Operation>) -> bool {
        let tallies = self.0.lock();
        let mut known = operations
            .iter()
            .filter_map(|operation| tallies.get(operation));
        known.any(Tally::is_bad)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_operation_is_suspect_until_it_has_passed_often_enough() {
        let [sum, rotation] = ["iadd", "rotate"].map(|it| BTreeSet::from([Operation::new(it)]));
        let record = TrackRecord::default();
        record.add(&sum, false);
        record.add(&(&sum | &rotation), true);
        assert!(!record.is_likely_to_fail(&sum));
        assert!(record.is_likely_to_fail(&rotation));

        record.add(&rotation, false);
        assert!(!record.is_likely_to_fail(&rotation));
    }
}

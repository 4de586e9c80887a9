//! What a campaign has produced, wasted and found.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Bucket;
use crate::signature::Cause;

/// The counts of one campaign, or of several together.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct CampaignCounts {
    pub kernels: u64,
    /// The instructions of all kernels together.
    pub instructions: u64,
    /// The sets of inputs and launches that were tried.
    pub launches: u64,
    /// For each production, property or mutation, the number of kernels that had it.
    pub produced: BTreeMap<String, u64>,
    pub wasted: Waste,
    pub causes: BTreeMap<Cause, Bucket>,
}

/// Work that could show no new bug.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Waste {
    /// The results in which a device could not run the kernel.
    pub unsupported: u64,
    pub inconclusive: u64,
    /// The mutants that the reference did not pass.
    pub dropped_mutants: u64,
    /// The productions that were taken back, because they would have shown a known bug.
    pub taken_back: u64,
}

impl CampaignCounts {
    /// Adds all but the causes, which come from the results.
    pub fn add(&mut self, other: &Self) {
        self.kernels += other.kernels;
        self.instructions += other.instructions;
        self.launches += other.launches;
        for (name, count) in &other.produced {
            *self.produced.entry(name.clone()).or_default() += count;
        }
        self.wasted.unsupported += other.wasted.unsupported;
        self.wasted.inconclusive += other.wasted.inconclusive;
        self.wasted.dropped_mutants += other.wasted.dropped_mutants;
        self.wasted.taken_back += other.wasted.taken_back;
    }

    /// Counts the findings whose cause was known already.
    pub fn repeated_findings(&self) -> u64 {
        let repeats = |bucket: &Bucket| {
            bucket
                .findings
                .saturating_sub(usize::from(!bucket.is_known))
        };
        self.causes.values().map(repeats).sum::<usize>() as u64
    }
}

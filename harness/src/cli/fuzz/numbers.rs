//! The numbers of a campaign's kernels.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use crate::cli::args::Fuzz;
use crate::suite::Shard;

const DEFAULT_COUNT: u64 = 100;

/// Hands out the numbers of one shard's kernels. The shards take the numbers in turns.
pub struct KernelNumbers {
    shard: Shard,
    /// The number of kernels in all shards together, unless only `--time` ends the campaign.
    count: Option<u64>,
    taken: AtomicU64,
}

impl KernelNumbers {
    pub fn new(fuzz: &Fuzz, shard: Shard) -> Self {
        let is_timed = fuzz.time.is_some() && fuzz.emit.is_none();
        let count = match fuzz.count {
            None if !is_timed => Some(DEFAULT_COUNT),
            given => given,
        };
        Self {
            shard,
            count,
            taken: AtomicU64::new(0),
        }
    }

    pub fn count_in_shard(&self) -> Option<u64> {
        Some(self.count?.div_ceil(self.shard.of))
    }

    /// Returns how many numbers are still to be handed out, if there is a limit.
    pub fn left(&self) -> Option<u64> {
        Some(
            self.count_in_shard()?
                .saturating_sub(self.taken.load(Relaxed)),
        )
    }

    pub fn take(&self) -> Option<u64> {
        let turn = self.taken.fetch_add(1, Relaxed);
        let number = turn
            .checked_mul(self.shard.of)?
            .checked_add(self.shard.part - 1)?;
        match self.count {
            Some(count) if number >= count => None,
            _ => Some(number),
        }
    }
}

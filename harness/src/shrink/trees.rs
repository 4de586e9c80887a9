//! Value trees that are rooted at what the user wrote, and not at a random draw.

use std::ops::Range;

use proptest::num::u64::BinarySearch;
use proptest::strategy::ValueTree;

/// Numbers from `floor` up to a root. Small ones are cheap to run and often enough, so it climbs from the floor in
/// doubling steps until one is kept, and bisects below that.
pub struct Smaller {
    /// Nothing below this is worth trying.
    floor: u64,
    root: u64,
    phase: Phase,
}

enum Phase {
    Root,
    Climbing { step: u64 },
    Bisecting(BinarySearch),
}

impl Smaller {
    pub fn new(floor: u64, root: u64) -> Self {
        Self {
            floor,
            root,
            phase: Phase::Root,
        }
    }

    fn bisect_below(&mut self, ceiling: u64) -> bool {
        let mut search = BinarySearch::new(ceiling.saturating_sub(self.floor));
        let moved = search.simplify();
        self.phase = Phase::Bisecting(search);
        moved
    }
}

impl ValueTree for Smaller {
    type Value = u64;

    fn current(&self) -> u64 {
        match &self.phase {
            Phase::Root => self.root,
            Phase::Climbing { step } => self.floor + step - 1,
            Phase::Bisecting(search) => self.floor + search.current(),
        }
    }

    fn simplify(&mut self) -> bool {
        match &mut self.phase {
            Phase::Root => {
                self.phase = Phase::Climbing { step: 1 };
                self.floor < self.root
            }
            Phase::Climbing { .. } => self.bisect_below(self.current()),
            Phase::Bisecting(search) => search.simplify(),
        }
    }

    fn complicate(&mut self) -> bool {
        match &mut self.phase {
            Phase::Root => false,
            Phase::Climbing { step } => {
                self.floor += *step;
                *step = step.saturating_mul(2);
                *step <= self.root - self.floor || self.bisect_below(self.root)
            }
            Phase::Bisecting(search) => search.complicate(),
        }
    }
}

/// Stretches of a list to clear: the whole of it, and then the halves of any stretch that had to stay.
pub struct Stretches {
    current: Range<usize>,
    pending: Vec<Range<usize>>,
}

impl Stretches {
    pub fn new(len: usize) -> Self {
        Self {
            current: 0..0,
            pending: Vec::from_iter(Some(0..len)),
        }
    }
}

impl ValueTree for Stretches {
    type Value = Range<usize>;

    fn current(&self) -> Range<usize> {
        self.current.clone()
    }

    fn simplify(&mut self) -> bool {
        self.pending.pop().map(|next| self.current = next).is_some()
    }

    fn complicate(&mut self) -> bool {
        let Range { start, end } = self.current;
        if end - start > 1 {
            let middle = start.midpoint(end);
            self.pending.extend([start..middle, middle..end]);
        }
        self.simplify()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn walk<T: ValueTree>(mut tree: T, mut keep: impl FnMut(T::Value) -> bool) {
        let mut moved = tree.simplify();
        while moved {
            moved = if keep(tree.current()) {
                tree.simplify()
            } else {
                tree.complicate()
            };
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn a_threshold_is_found_exactly(numbers in prop::array::uniform3((any::<u64>(), 0..64_u32))) {
            let mut numbers = numbers.map(|(number, shift)| number >> shift);
            numbers.sort_unstable();
            let [floor, threshold, root] = numbers;
            let mut best = root;
            walk(Smaller::new(floor, root), |value| {
                assert!((floor..=root).contains(&value));
                best = if value >= threshold { value } else { best };
                value >= threshold
            });
            prop_assert_eq!(best, threshold);
        }

        #[test]
        fn all_is_cleared_but_what_is_needed(needed in prop::collection::vec(any::<bool>(), 1..40)) {
            let mut left = vec![true; needed.len()];
            walk(Stretches::new(needed.len()), |stretch| {
                let can_go = !needed[stretch.clone()].contains(&true);
                if can_go {
                    left[stretch].fill(false);
                }
                can_go
            });
            prop_assert_eq!(left, needed);
        }
    }
}

//! proptest value trees whose root is what the user wrote, and not a random draw.
//!
//! A tree's user calls `simplify` after a value is accepted and `complicate` after one is rejected.
//! Both return whether there is another value to try.

use std::ops::Range;

use proptest::num::u64::BinarySearch;
use proptest::strategy::ValueTree;

/// Searches for the least acceptable number between a floor and a root.
///
/// Small numbers are cheap to run and often enough. So the search climbs from the floor in doubling
/// steps until a number is accepted, and then bisects below that.
pub struct NumberTree {
    /// Nothing below this is worth trying.
    floor: u64,
    root: u64,
    state: State,
}

enum State {
    Root,
    Climbing { step: u64 },
    Bisecting(BinarySearch),
}

impl NumberTree {
    pub fn new(floor: u64, root: u64) -> Self {
        Self {
            floor,
            root,
            state: State::Root,
        }
    }

    fn bisect_below(&mut self, ceiling: u64) -> bool {
        let mut search = BinarySearch::new(ceiling.saturating_sub(self.floor));
        let has_next = search.simplify();
        self.state = State::Bisecting(search);
        has_next
    }
}

impl ValueTree for NumberTree {
    type Value = u64;

    fn current(&self) -> u64 {
        match &self.state {
            State::Root => self.root,
            State::Climbing { step } => self.floor + step - 1,
            State::Bisecting(search) => self.floor + search.current(),
        }
    }

    fn simplify(&mut self) -> bool {
        match &mut self.state {
            State::Root => {
                self.state = State::Climbing { step: 1 };
                self.floor < self.root
            }
            State::Climbing { .. } => self.bisect_below(self.current()),
            State::Bisecting(search) => search.simplify(),
        }
    }

    fn complicate(&mut self) -> bool {
        match &mut self.state {
            State::Root => false,
            State::Climbing { step } => {
                self.floor += *step;
                *step = step.saturating_mul(2);
                if *step <= self.root - self.floor {
                    true
                } else {
                    self.bisect_below(self.root)
                }
            }
            State::Bisecting(search) => search.complicate(),
        }
    }
}

/// Proposes ranges of a list to clear: first all of it, then the halves of each rejected range.
pub struct RangeTree {
    current: Range<usize>,
    pending: Vec<Range<usize>>,
}

impl RangeTree {
    pub fn new(len: usize) -> Self {
        let whole = 0..len;
        Self {
            current: 0..0,
            pending: vec![whole],
        }
    }
}

impl ValueTree for RangeTree {
    type Value = Range<usize>;

    fn current(&self) -> Range<usize> {
        self.current.clone()
    }

    fn simplify(&mut self) -> bool {
        let Some(next) = self.pending.pop() else {
            return false;
        };
        self.current = next;
        true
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
    use proptest::test_runner::RngSeed;

    use super::*;

    fn walk<T: ValueTree>(mut tree: T, mut keep: impl FnMut(T::Value) -> bool) {
        let mut has_next = tree.simplify();
        while has_next {
            has_next = if keep(tree.current()) {
                tree.simplify()
            } else {
                tree.complicate()
            };
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn a_threshold_is_found_exactly(
            numbers in prop::array::uniform3((any::<u64>(), 0..64_u32)),
        ) {
            let mut numbers = numbers.map(|(number, shift)| number >> shift);
            numbers.sort_unstable();
            let [floor, threshold, root] = numbers;
            let mut best = root;
            walk(NumberTree::new(floor, root), |value| {
                assert!((floor..=root).contains(&value));
                let is_accepted = value >= threshold;
                if is_accepted {
                    best = value;
                }
                is_accepted
            });
            prop_assert_eq!(best, threshold);
        }

        #[test]
        fn all_is_cleared_but_what_is_needed(
            needed in prop::collection::vec(any::<bool>(), 1..40),
        ) {
            let mut left = vec![true; needed.len()];
            walk(RangeTree::new(needed.len()), |range| {
                let can_go = !needed[range.clone()].contains(&true);
                if can_go {
                    left[range].fill(false);
                }
                can_go
            });
            prop_assert_eq!(left, needed);
        }
    }
}

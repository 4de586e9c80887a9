//! Control dependence: which blocks run, or run again, because of the way that a branch takes.

use std::collections::VecDeque;

use crate::program::{Exit, Function};

/// Returns the blocks between a branch and its immediate post-dominator.
pub fn controlled_by(function: &Function, branch: usize) -> Vec<usize> {
    // Every post-dominator lies on every way to a return, so any one way has them all in order.
    let everything = Search::from(function, branch, None);
    for candidate in everything.way_to_return() {
        let before = Search::from(function, branch, Some(candidate));
        if before.first_return.is_none() {
            return before.reached();
        }
    }
    everything.reached()
}

/// A breadth-first search from the successors of one block.
struct Search {
    start: usize,
    /// For each block that was reached, the block before it.
    parents: Vec<Option<usize>>,
    first_return: Option<usize>,
}

impl Search {
    fn from(function: &Function, start: usize, avoided: Option<usize>) -> Self {
        let mut search = Self {
            start,
            parents: vec![None; function.blocks.len()],
            first_return: None,
        };
        let mut pending = VecDeque::from([start]);
        while let Some(block) = pending.pop_front() {
            let exit = &function.blocks[block].exit;
            if matches!(exit, Exit::Return(_)) {
                search.first_return.get_or_insert(block);
            }
            for edge in exit.edges() {
                let target = edge.target.0;
                if Some(target) != avoided && search.parents[target].is_none() {
                    search.parents[target] = Some(block);
                    pending.push_back(target);
                }
            }
        }
        search
    }

    fn reached(&self) -> Vec<usize> {
        let blocks = 0..self.parents.len();
        blocks
            .filter(|&block| self.parents[block].is_some())
            .collect()
    }

    /// Returns the blocks after the start on a shortest way to a return, if there is one.
    fn way_to_return(&self) -> Vec<usize> {
        let mut way = Vec::new();
        let mut next = self.first_return;
        while let Some(block) = next.filter(|&block| block != self.start) {
            way.push(block);
            next = self.parents[block];
        }
        way.reverse();
        way
    }
}

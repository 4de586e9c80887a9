//! The order of a function's blocks, its loops and its dominators.
//!
//! The order is a hierarchical topological one (Bourdoncle, 1993): strongly connected components in topological order,
//! each ordered in the same way once the edges back to its heads are taken out. It needs no structured control flow.

use std::ops::Range;

use petgraph::algo::dominators::simple_fast;
use petgraph::algo::kosaraju_scc;
use petgraph::graph::{DiGraph, NodeIndex};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Lowered, Stop};
use crate::program::BlockId;

const MAX_LOOP_DEPTH: usize = 256;

/// Blocks are numbered as they stand in the module.
#[derive(Clone, Copy, Debug)]
pub(super) enum Place {
    Block(usize),
    Latch { head: usize },
}

#[derive(Debug, Default)]
pub(super) struct Flow {
    /// Only blocks that can be reached.
    pub order: Vec<Place>,
    pub position: Vec<Option<BlockId>>,
    pub latch: Vec<Option<BlockId>>,
    pub predecessors: Vec<Vec<usize>>,
    /// Some block stands in the module before one that dominates it.
    pub misordered: bool,
    /// By position: the positions of the innermost loop around the block.
    innermost: Vec<Option<Range<usize>>>,
    /// By block: its span in a walk of the dominator tree.
    subtree: Vec<Range<usize>>,
    irreducible: bool,
}

impl Flow {
    pub fn new(successors: &[Vec<usize>]) -> Lowered<Self> {
        let count = successors.len();
        let all: Vec<_> = (0..count).collect();
        let dominators = simple_fast(
            &graph(&all, successors, &FxHashSet::default()),
            NodeIndex::new(0),
        );
        let parent = |block| {
            dominators
                .immediate_dominator(NodeIndex::new(block))
                .map(NodeIndex::index)
        };
        let reached: Vec<_> = all
            .iter()
            .copied()
            .filter(|&block| block == 0 || parent(block).is_some())
            .collect();

        let mut flow = Self {
            position: vec![None; count],
            latch: vec![None; count],
            predecessors: vec![Vec::new(); count],
            misordered: reached
                .iter()
                .any(|&block| parent(block).is_some_and(|parent| parent > block)),
            subtree: vec![0..0; count],
            ..Self::default()
        };
        for &block in &reached {
            successors[block]
                .iter()
                .for_each(|&next| flow.predecessors[next].push(block));
        }
        flow.arrange(&reached, successors, &FxHashSet::default(), 0)?;

        // A block follows its dominators in the order, so sizes can be summed backward and spans handed out forward.
        let mut by_position = reached;
        by_position.sort_by_key(|&block| flow.position[block]);
        let mut sizes = vec![1; count];
        for &block in by_position.iter().rev() {
            parent(block)
                .into_iter()
                .for_each(|parent| sizes[parent] += sizes[block]);
        }
        let mut next_free = vec![0; count];
        for &block in &by_position {
            let start = parent(block).map_or(0, |parent| next_free[parent]);
            parent(block)
                .into_iter()
                .for_each(|parent| next_free[parent] += sizes[block]);
            (flow.subtree[block], next_free[block]) = (start..start + sizes[block], start + 1);
        }
        Ok(flow)
    }

    /// Appends `blocks`, ignoring edges to `heads`.
    fn arrange(
        &mut self,
        blocks: &[usize],
        successors: &[Vec<usize>],
        heads: &FxHashSet<usize>,
        depth: usize,
    ) -> Lowered<()> {
        if depth > MAX_LOOP_DEPTH {
            return Err(Stop::Unsupported(format!(
                "loops nested more than {MAX_LOOP_DEPTH} deep"
            )));
        }
        for component in kosaraju_scc(&graph(blocks, successors, heads))
            .into_iter()
            .rev()
        {
            let mut members: Vec<_> = component.iter().map(|node| blocks[node.index()]).collect();
            if let [only] = members[..]
                && (heads.contains(&only) || !successors[only].contains(&only))
            {
                self.position[only] = Some(self.push(Place::Block(only)));
                continue;
            }
            members.sort_unstable();
            let is_entered = |&block: &usize| {
                self.predecessors[block]
                    .iter()
                    .any(|from| members.binary_search(from).is_err())
            };
            let inner_heads: Vec<_> = members.iter().copied().filter(is_entered).collect();
            self.irreducible |= inner_heads.len() > 1;
            let start = self.order.len();
            self.arrange(
                &members,
                successors,
                &inner_heads.iter().copied().collect(),
                depth + 1,
            )?;
            for head in inner_heads {
                self.latch[head] = Some(self.push(Place::Latch { head }));
            }
            let end = self.order.len();
            self.innermost[start..]
                .iter_mut()
                .for_each(|extent| *extent = extent.take().or(Some(start..end)));
        }
        Ok(())
    }

    fn push(&mut self, place: Place) -> BlockId {
        self.order.push(place);
        self.innermost.push(None);
        BlockId(self.order.len() - 1)
    }

    pub fn dominates(&self, above: usize, below: usize) -> bool {
        self.subtree[above].contains(&self.subtree[below].start)
    }

    /// Whether `block` lies in the loop that `head` is a head of.
    pub fn loop_holds(&self, head: usize, block: BlockId) -> bool {
        self.latch[head]
            .and_then(|latch| self.innermost[latch.0].as_ref())
            .is_some_and(|extent| extent.contains(&block.0))
    }

    /// Whether the block `definition` can run again, for other lanes, before a lane gets from it to `user`.
    pub fn is_overwritten(&self, definition: BlockId, user: BlockId) -> bool {
        let around = &self.innermost[definition.0];
        around.as_ref().is_some_and(|extent| {
            !extent.contains(&user.0) || self.irreducible && definition != user
        })
    }
}

fn graph(blocks: &[usize], successors: &[Vec<usize>], heads: &FxHashSet<usize>) -> DiGraph<(), ()> {
    let mut graph = DiGraph::new();
    let nodes: FxHashMap<_, _> = blocks
        .iter()
        .map(|&block| (block, graph.add_node(())))
        .collect();
    for block in blocks {
        for next in successors[*block]
            .iter()
            .filter(|next| !heads.contains(next))
        {
            nodes
                .get(next)
                .map(|&next| graph.add_edge(nodes[block], next, ()));
        }
    }
    graph
}

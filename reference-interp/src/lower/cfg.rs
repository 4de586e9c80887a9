//! Analyses a function's control-flow graph: the order of its blocks, its loops and its dominators.
//!
//! The order is a hierarchical topological one (Bourdoncle, 1993): strongly connected components in
//! topological order, each ordered in the same way once the edges back to its headers are removed.
//! It needs no structured control flow. After each loop comes a synthetic latch for each header,
//! through which every back edge to that header passes.
//!
//! Blocks are identified in two ways. A block's *number*, a `usize`, is its index among the
//! function's blocks in the module. Its *position*, a [`BlockId`], is its index in the order.

use std::ops::Range;

use petgraph::algo::dominators::simple_fast;
use petgraph::algo::kosaraju_scc;
use petgraph::graph::{DiGraph, NodeIndex};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{LowerResult, unsupported};
use crate::program::BlockId;

const MAX_LOOP_DEPTH: usize = 256;

/// The number of a function's first block.
pub(super) const ENTRY_BLOCK: usize = 0;

/// One block of the lowered function.
#[derive(Clone, Copy, Debug)]
pub(super) enum Node {
    /// The module's block with this number.
    Block(usize),
    /// The synthetic block that jumps back to the loop header with this number.
    Latch { header: usize },
}

#[derive(Debug, Default)]
pub(super) struct Cfg {
    /// The reachable blocks and the latches, by position.
    pub order: Vec<Node>,
    /// For each block number, the block's position if it is reachable.
    positions: Vec<Option<BlockId>>,
    /// For each block number, the position of the block's latch if it is a loop header.
    latches: Vec<Option<BlockId>>,
    predecessors: Vec<Vec<usize>>,
    /// Whether some block stands in the module before one that dominates it.
    pub is_misordered: bool,
    /// For each position, the positions of the innermost loop around it.
    innermost_loops: Vec<Option<Range<usize>>>,
    /// For each block number, the range that its subtree takes in a preorder walk of the dominator
    /// tree.
    dominator_ranges: Vec<Range<usize>>,
    /// Whether some loop has more than one header.
    pub is_irreducible: bool,
}

impl Cfg {
    /// Analyses the graph in which block `i` can branch to each of `successors[i]`.
    pub fn new(successors: &[Vec<usize>]) -> LowerResult<Self> {
        let count = successors.len();
        let dominators = immediate_dominators(successors);
        let reachable: Vec<_> = (0..count)
            .filter(|&block| block == ENTRY_BLOCK || dominators[block].is_some())
            .collect();
        let precedes_dominator =
            |&block: &usize| dominators[block].is_some_and(|dominator| dominator > block);

        let mut cfg = Self {
            positions: vec![None; count],
            latches: vec![None; count],
            predecessors: vec![Vec::new(); count],
            is_misordered: reachable.iter().any(precedes_dominator),
            dominator_ranges: vec![0..0; count],
            ..Self::default()
        };
        for &block in &reachable {
            for &successor in &successors[block] {
                cfg.predecessors[successor].push(block);
            }
        }
        cfg.order_blocks(&reachable, successors, &FxHashSet::default(), 0)?;
        cfg.number_dominator_tree(reachable, &dominators);
        Ok(cfg)
    }

    /// Appends `blocks` to the order, ignoring the edges to `headers`.
    fn order_blocks(
        &mut self,
        blocks: &[usize],
        successors: &[Vec<usize>],
        headers: &FxHashSet<usize>,
        depth: usize,
    ) -> LowerResult<()> {
        if depth > MAX_LOOP_DEPTH {
            return Err(unsupported(format!(
                "loops nested more than {MAX_LOOP_DEPTH} deep"
            )));
        }
        // The components come in reverse topological order.
        let components = kosaraju_scc(&subgraph(blocks, successors, headers));
        for component in components.into_iter().rev() {
            let members: Vec<_> = component.iter().map(|node| blocks[node.index()]).collect();
            let loops_to_itself =
                |block| !headers.contains(&block) && successors[block].contains(&block);
            match members[..] {
                [block] if !loops_to_itself(block) => {
                    self.positions[block] = Some(self.push(Node::Block(block)));
                }
                _ => self.order_loop(members, successors, depth)?,
            }
        }
        Ok(())
    }

    /// Appends the blocks of one loop to the order, and then its latches.
    fn order_loop(
        &mut self,
        mut members: Vec<usize>,
        successors: &[Vec<usize>],
        depth: usize,
    ) -> LowerResult<()> {
        members.sort_unstable();
        let is_outside = |block: &usize| members.binary_search(block).is_err();
        let is_header = |&block: &usize| self.predecessors[block].iter().any(is_outside);
        let headers: Vec<_> = members.iter().copied().filter(is_header).collect();
        self.is_irreducible |= headers.len() > 1;

        let start = self.order.len();
        let header_set = headers.iter().copied().collect();
        self.order_blocks(&members, successors, &header_set, depth + 1)?;
        for header in headers {
            self.latches[header] = Some(self.push(Node::Latch { header }));
        }

        // The blocks of inner loops have their extents already.
        let end = self.order.len();
        for extent in &mut self.innermost_loops[start..] {
            extent.get_or_insert(start..end);
        }
        Ok(())
    }

    fn push(&mut self, node: Node) -> BlockId {
        self.order.push(node);
        self.innermost_loops.push(None);
        BlockId(self.order.len() - 1)
    }

    /// Fills in `dominator_ranges`. A block follows its dominators in the order, so the sizes of
    /// subtrees can be summed in a backward pass, and their ranges assigned in a forward one.
    fn number_dominator_tree(&mut self, mut blocks: Vec<usize>, dominators: &[Option<usize>]) {
        blocks.sort_by_key(|&block| self.positions[block]);

        let mut sizes = vec![1; dominators.len()];
        for &block in blocks.iter().rev() {
            if let Some(parent) = dominators[block] {
                sizes[parent] += sizes[block];
            }
        }

        let mut next_child_start = vec![0; dominators.len()];
        for &block in &blocks {
            let mut start = 0;
            if let Some(parent) = dominators[block] {
                start = next_child_start[parent];
                next_child_start[parent] += sizes[block];
            }
            self.dominator_ranges[block] = start..start + sizes[block];
            next_child_start[block] = start + 1;
        }
    }

    /// Returns a block's position. An unreachable block has none, and gets the entry block's.
    pub fn position(&self, block: usize) -> BlockId {
        self.positions[block].unwrap_or(BlockId(0))
    }

    pub fn is_loop_header(&self, block: usize) -> bool {
        self.latches[block].is_some()
    }

    pub fn dominates(&self, dominator: usize, block: usize) -> bool {
        self.dominator_ranges[dominator].contains(&self.dominator_ranges[block].start)
    }

    /// Returns the latch that the edge between two blocks passes through, if it is a back edge.
    pub fn latch_of_edge(&self, from: usize, to: usize) -> Option<BlockId> {
        let latch = self.latches[to]?;
        let extent = self.innermost_loops[latch.0].as_ref()?;
        extent.contains(&self.position(from).0).then_some(latch)
    }

    /// Whether the block `definition` can run again, for other lanes, before a lane gets from it to
    /// the block `user`.
    pub fn may_rerun_before(&self, definition: BlockId, user: BlockId) -> bool {
        let Some(extent) = &self.innermost_loops[definition.0] else {
            return false;
        };
        let is_used_after_loop = !extent.contains(&user.0);
        is_used_after_loop || (self.is_irreducible && definition != user)
    }
}

/// Returns each block's immediate dominator. The entry block and unreachable blocks have none.
fn immediate_dominators(successors: &[Vec<usize>]) -> Vec<Option<usize>> {
    let blocks: Vec<_> = (0..successors.len()).collect();
    let graph = subgraph(&blocks, successors, &FxHashSet::default());
    let dominators = simple_fast(&graph, NodeIndex::new(ENTRY_BLOCK));
    graph
        .node_indices()
        .map(|node| dominators.immediate_dominator(node).map(NodeIndex::index))
        .collect()
}

/// Builds the graph of `blocks`, without the edges to `headers`. Node `i` stands for `blocks[i]`.
fn subgraph(
    blocks: &[usize],
    successors: &[Vec<usize>],
    headers: &FxHashSet<usize>,
) -> DiGraph<(), ()> {
    let mut graph = DiGraph::new();
    let mut nodes = FxHashMap::default();
    for &block in blocks {
        nodes.insert(block, graph.add_node(()));
    }
    for block in blocks {
        for successor in &successors[*block] {
            if !headers.contains(successor)
                && let Some(&target) = nodes.get(successor)
            {
                graph.add_edge(nodes[block], target, ());
            }
        }
    }
    graph
}

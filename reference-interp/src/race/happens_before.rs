//! The happens-before relation, as a graph of the barriers, releases and acquires so far.
//!
//! Each work-item stands at one node for each region. An access happens before that work-item's
//! next one if some node reachable from there was made after the access, and covers the work-item
//! that made it. Nodes are numbered as they are made, so their numbers serve as the clock, and a
//! search never goes further back than the access. Work-groups run in turn here, so lanes are those
//! of one group.

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::Region;
use crate::program::Scope;

type NodeId = usize;
/// The number of nodes that had been made at some moment.
pub(super) type Time = usize;
/// A node for each [`Region`].
type RegionNodes = [NodeId; Region::COUNT];

/// The node before which nothing happens.
const ROOT: NodeId = 0;
const NO_ITEMS: Range<u64> = 0..0;
/// The scopes at which work-items synchronise. A *level* is an index into this array.
const LEVELS: [Scope; 3] = [Scope::SubGroup, Scope::Group, Scope::Device];

#[derive(Default)]
struct Node {
    /// Whatever these work-items did before this node was made happens before the node.
    items: Range<u64>,
    parents: SmallVec<[NodeId; 2]>,
}

#[derive(Clone, Default)]
struct LaneState {
    /// The nodes at which the lane stands.
    current: RegionNodes,
    /// For each level, what the lane's last release fence left for later atomic writes to publish.
    released: [RegionNodes; LEVELS.len()],
    /// For each level, what the lane's atomic reads have seen, for a later acquire fence to take.
    observed: [RegionNodes; LEVELS.len()],
}

/// An atomic variable, as one sub-group, one work-group or the whole device sees it.
#[derive(PartialEq, Eq, Hash)]
struct ScopedAtomic {
    address: u64,
    scope: Scope,
    first_item: u64,
}

pub(crate) struct HappensBefore {
    nodes: Vec<Node>,
    lanes: Vec<LaneState>,
    /// The work-item in lane 0.
    first_item: u64,
    /// What releases have published through each atomic variable.
    published: FxHashMap<ScopedAtomic, RegionNodes>,
    group_size: u64,
    sub_group_size: u64,
}

impl HappensBefore {
    pub(super) fn new(group_size: usize, sub_group_size: usize) -> Self {
        Self {
            nodes: vec![Node::default()],
            lanes: Vec::new(),
            first_item: 0,
            published: FxHashMap::default(),
            group_size: group_size as u64,
            sub_group_size: sub_group_size as u64,
        }
    }

    pub(super) fn start_group(&mut self, group: u64) {
        self.first_item = group * self.group_size;
        self.lanes.clear();
        self.lanes
            .resize(self.group_size as usize, LaneState::default());
    }

    pub(super) fn now(&self) -> Time {
        self.nodes.len()
    }

    fn item(&self, lane: usize) -> u64 {
        self.first_item + lane as u64
    }

    /// The first work-item of the sub-group, group or device that `item` is in.
    pub(super) fn first_item_in_scope(&self, item: u64, scope: Scope) -> u64 {
        let local = item % self.group_size;
        match scope {
            Scope::Item => item,
            Scope::SubGroup => item - local % self.sub_group_size,
            Scope::Group => item - local,
            Scope::Device => 0,
        }
    }

    /// The work-items of the group that `item` is in.
    pub(super) fn group_of(&self, item: u64) -> Range<u64> {
        let first = self.first_item_in_scope(item, Scope::Group);
        first..first + self.group_size
    }

    pub(super) fn lanes(&self) -> Range<usize> {
        0..self.lanes.len()
    }

    /// Whether what any of `items` had done at `time` happens before what `lane` does now.
    pub(super) fn precedes(
        &self,
        items: &Range<u64>,
        time: Time,
        lane: usize,
        region: Region,
    ) -> bool {
        let start = self.lanes[lane].current[region as usize];
        if items.contains(&self.item(lane)) {
            return true;
        }
        if start < time {
            return false;
        }

        let mut pending = vec![start];
        let mut visited = FxHashSet::default();
        while let Some(id) = pending.pop() {
            let node = &self.nodes[id];
            if node.items.start < items.end && items.start < node.items.end {
                return true;
            }
            for &parent in &node.parents {
                if parent >= time && visited.insert(parent) {
                    pending.push(parent);
                }
            }
        }
        false
    }

    /// Adds a node, unless an existing one says the same.
    fn add_node(&mut self, items: Range<u64>, parents: &[NodeId]) -> NodeId {
        let mut distinct = SmallVec::new();
        for &parent in parents {
            if parent != ROOT && distinct.last() != Some(&parent) {
                distinct.push(parent);
            }
        }
        if items.is_empty() && distinct.len() <= 1 {
            return distinct.first().copied().unwrap_or(ROOT);
        }

        self.nodes.push(Node {
            items,
            parents: distinct,
        });
        self.nodes.len() - 1
    }

    /// Nodes that come after both `a` and `b`.
    fn join(&mut self, a: RegionNodes, b: RegionNodes) -> RegionNodes {
        Region::ALL.map(|region| {
            let parents = [a[region as usize], b[region as usize]];
            self.add_node(NO_ITEMS, &parents)
        })
    }

    /// A node that comes after all that a lane has done or acquired.
    fn release(&mut self, lane: usize, region: Region) -> NodeId {
        let item = self.item(lane);
        let current = self.lanes[lane].current[region as usize];
        self.add_node(item..item + 1, &[current])
    }

    pub fn barrier(&mut self, lanes: Range<usize>, region: Region) {
        let items = self.item(lanes.start)..self.item(lanes.end);
        let parents: Vec<_> = self.lanes[lanes.clone()]
            .iter()
            .map(|state| state.current[region as usize])
            .collect();
        let node = self.add_node(items, &parents);
        for state in &mut self.lanes[lanes] {
            state.current[region as usize] = node;
        }
    }

    pub fn release_fence(&mut self, lane: usize, region: Region, scope: Scope) {
        let node = self.release(lane, region);
        for level in levels_within(scope) {
            self.lanes[lane].released[level][region as usize] = node;
        }
    }

    pub fn acquire_fence(&mut self, lane: usize, region: Region, scope: Scope) {
        let state = &self.lanes[lane];
        let mut parents = [ROOT; LEVELS.len() + 1];
        for level in levels_within(scope) {
            parents[level] = state.observed[level][region as usize];
        }
        parents[LEVELS.len()] = state.current[region as usize];
        self.lanes[lane].current[region as usize] = self.add_node(NO_ITEMS, &parents);
    }

    pub fn atomic_read(&mut self, lane: usize, address: u64, scope: Scope, acquires: bool) {
        for level in levels_within(scope) {
            let atomic = self.scoped_atomic(lane, address, level);
            let published = self.published_through(&atomic);
            let observed = self.lanes[lane].observed[level];
            self.lanes[lane].observed[level] = self.join(observed, published);
            if acquires {
                self.lanes[lane].current = self.join(self.lanes[lane].current, published);
            }
        }
    }

    /// Release sequences are never taken to end, which can hide a race but not make one up.
    pub fn atomic_write(&mut self, lane: usize, address: u64, scope: Scope, releases: bool) {
        let released_now = if releases {
            Some(Region::ALL.map(|region| self.release(lane, region)))
        } else {
            None
        };
        for level in levels_within(scope) {
            let released = released_now.unwrap_or(self.lanes[lane].released[level]);
            if released != [ROOT; Region::COUNT] {
                let atomic = self.scoped_atomic(lane, address, level);
                let joined = self.join(self.published_through(&atomic), released);
                self.published.insert(atomic, joined);
            }
        }
    }

    fn published_through(&self, atomic: &ScopedAtomic) -> RegionNodes {
        self.published
            .get(atomic)
            .copied()
            .unwrap_or([ROOT; Region::COUNT])
    }

    fn scoped_atomic(&self, lane: usize, address: u64, level: usize) -> ScopedAtomic {
        let scope = LEVELS[level];
        ScopedAtomic {
            address,
            scope,
            first_item: self.first_item_in_scope(self.item(lane), scope),
        }
    }
}

/// The levels that are no wider than `scope`.
fn levels_within(scope: Scope) -> impl Iterator<Item = usize> {
    (0..LEVELS.len()).filter(move |&level| LEVELS[level] <= scope)
}

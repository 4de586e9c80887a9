//! Happens-before, as a graph of the barriers, releases and acquires so far.
//!
//! Each work-item stands at one node, for each region. An access happens before that work-item's next one if a node
//! reachable from there, and made after the access, speaks for the work-item that made it. Nodes are numbered as they are
//! made, so their numbers serve as the clock, and a search never goes further back than the access. Work-groups run in
//! turn here, so lanes are those of one group.

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::Region;
use crate::program::Scope;

/// 0 is the node that knows nothing.
type NodeId = usize;
/// A node for each region.
type Knowledge = [NodeId; 2];

const LEVELS: [Scope; 3] = [Scope::SubGroup, Scope::Group, Scope::Device];

#[derive(Default)]
struct Node {
    /// Whatever these work-items did before this node happens before it.
    items: Range<u64>,
    parents: SmallVec<[NodeId; 2]>,
}

/// Each array has an entry for each of the `LEVELS`.
#[derive(Clone, Default)]
struct Lane {
    knows: Knowledge,
    /// What its last release fence left for later atomic writes to publish.
    fenced: [Knowledge; 3],
    /// What its atomic reads have seen, for a later acquire fence to take.
    seen: [Knowledge; 3],
}

/// The place of an atomic, and the number of its work-item's sub-group, group or device.
type Channel = (u64, Scope, u64);

pub(crate) struct Order {
    nodes: Vec<Node>,
    lanes: Vec<Lane>,
    first_item: u64,
    channels: FxHashMap<Channel, Knowledge>,
    group_size: u64,
    sub_group_size: u64,
}

impl Order {
    pub fn new(group_size: usize, sub_group_size: usize) -> Self {
        let (group_size, sub_group_size) = (group_size as u64, sub_group_size as u64);
        Self {
            nodes: vec![Node::default()],
            lanes: Vec::new(),
            first_item: 0,
            channels: FxHashMap::default(),
            group_size,
            sub_group_size,
        }
    }

    pub fn start_group(&mut self, group: u64) {
        self.first_item = group * self.group_size;
        self.lanes.clear();
        self.lanes.resize(self.group_size as usize, Lane::default());
    }

    pub fn now(&self) -> usize {
        self.nodes.len()
    }

    /// The first work-item of the sub-group, group or device that `item` is in.
    pub fn unit(&self, item: u64, scope: Scope) -> u64 {
        let local = item % self.group_size;
        match scope {
            Scope::Item => item,
            Scope::SubGroup => item - local % self.sub_group_size,
            Scope::Group => item - local,
            Scope::Device => 0,
        }
    }

    /// Whether what `item` did at `time` happens before what `lane` does now.
    pub fn precedes(&self, item: u64, time: usize, lane: usize, region: Region) -> bool {
        let start = self.lanes[lane].knows[region as usize];
        if item == self.first_item + lane as u64 || start < time {
            return item == self.first_item + lane as u64;
        }
        let (mut pending, mut visited) = (vec![start], FxHashSet::default());
        while let Some(id) = pending.pop() {
            if self.nodes[id].items.contains(&item) {
                return true;
            }
            pending.extend(
                self.nodes[id]
                    .parents
                    .iter()
                    .filter(|&&parent| parent >= time && visited.insert(parent)),
            );
        }
        false
    }

    fn node(&mut self, items: Range<u64>, parents: impl IntoIterator<Item = NodeId>) -> NodeId {
        let mut parents: SmallVec<_> = parents.into_iter().filter(|&parent| parent != 0).collect();
        parents.dedup();
        if items.is_empty() && parents.len() <= 1 {
            return parents.first().copied().unwrap_or(0);
        }
        self.nodes.push(Node { items, parents });
        self.nodes.len() - 1
    }

    fn join(&mut self, a: Knowledge, b: Knowledge) -> Knowledge {
        [0, 1].map(|region| self.node(0..0, [a[region], b[region]]))
    }

    /// What a lane knows, and all that it has done.
    fn release(&mut self, lane: usize, region: Region) -> NodeId {
        let item = self.first_item + lane as u64;
        self.node(item..item + 1, [self.lanes[lane].knows[region as usize]])
    }

    pub fn barrier(&mut self, lanes: Range<usize>, region: Region) {
        let known: Vec<_> = self.lanes[lanes.clone()]
            .iter()
            .map(|lane| lane.knows[region as usize])
            .collect();
        let node = self.node(
            self.first_item + lanes.start as u64..self.first_item + lanes.end as u64,
            known,
        );
        self.lanes[lanes]
            .iter_mut()
            .for_each(|lane| lane.knows[region as usize] = node);
    }

    pub fn release_fence(&mut self, lane: usize, region: Region, scope: Scope) {
        let node = self.release(lane, region);
        levels(scope).for_each(|level| self.lanes[lane].fenced[level][region as usize] = node);
    }

    pub fn acquire_fence(&mut self, lane: usize, region: Region, scope: Scope) {
        let Lane { knows, seen, .. } = self.lanes[lane].clone();
        let parents = levels(scope)
            .map(|level| seen[level][region as usize])
            .chain([knows[region as usize]]);
        self.lanes[lane].knows[region as usize] = self.node(0..0, parents);
    }

    pub fn atomic_read(&mut self, lane: usize, place: u64, scope: Scope, acquires: bool) {
        for level in levels(scope) {
            let published = self
                .channels
                .get(&self.channel(lane, place, level))
                .copied()
                .unwrap_or_default();
            self.lanes[lane].seen[level] = self.join(self.lanes[lane].seen[level], published);
            if acquires {
                self.lanes[lane].knows = self.join(self.lanes[lane].knows, published);
            }
        }
    }

    /// Release sequences are never taken to end, which can hide a race but not make one up.
    pub fn atomic_write(&mut self, lane: usize, place: u64, scope: Scope, releases: bool) {
        let own = releases.then(|| Region::BOTH.map(|region| self.release(lane, region)));
        for level in levels(scope) {
            let (channel, news) = (
                self.channel(lane, place, level),
                own.unwrap_or(self.lanes[lane].fenced[level]),
            );
            if news != Knowledge::default() {
                let joined = self.join(
                    self.channels.get(&channel).copied().unwrap_or_default(),
                    news,
                );
                self.channels.insert(channel, joined);
            }
        }
    }

    fn channel(&self, lane: usize, place: u64, level: usize) -> Channel {
        (
            place,
            LEVELS[level],
            self.unit(self.first_item + lane as u64, LEVELS[level]),
        )
    }
}

fn levels(scope: Scope) -> impl Iterator<Item = usize> {
    (0..LEVELS.len()).filter(move |&level| LEVELS[level] <= scope)
}

//! Finds the atomics that a device may execute in another order.
//!
//! The first work-item to reach a variable cannot know that others will, so the interval run is
//! repeated until it learns of no more contention.

use rustc_hash::FxHashMap;

use crate::program::Pure;
use crate::race::Region;
use crate::uncertainty::Bounds;

/// Where and when an atomic is executed.
#[derive(Clone, Copy)]
pub(super) struct AtomicAccess {
    pub address: u64,
    pub region: Region,
    pub group: u64,
    /// Barriers separate the epochs of one group.
    pub epoch: u64,
    pub item: u64,
}

/// What a set of atomics does to its variable.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Effect {
    None,
    /// They all apply this integer operation, which commutes with itself.
    Commuting(Pure),
    /// They all store this value.
    Sets(u64),
    DependsOnOrder,
}

impl Effect {
    fn union(self, other: Self) -> Self {
        match (self, other) {
            (Self::None, only) | (only, Self::None) => only,
            _ if self == other => self,
            _ => Self::DependsOnOrder,
        }
    }
}

/// The atomics on one variable, made by *agents* that are either work-groups or work-items.
#[derive(Clone, Copy, PartialEq)]
struct Summary {
    first_agent: u64,
    has_several_agents: bool,
    effect: Effect,
}

impl Summary {
    fn new(first_agent: u64) -> Self {
        Self {
            first_agent,
            has_several_agents: false,
            effect: Effect::None,
        }
    }

    /// Adds an atomic. Returns whether that shows contention that was not known.
    fn add(&mut self, agent: u64, effect: Effect) -> bool {
        let before = *self;
        self.has_several_agents |= agent != self.first_agent;
        self.effect = self.effect.union(effect);
        self.has_several_agents && *self != before
    }

    fn contending_effect(&self) -> Effect {
        if self.has_several_agents {
            self.effect
        } else {
            Effect::None
        }
    }
}

/// An atomic that adds a certain amount to a certain value, both signed. A load adds zero.
#[derive(Clone, Copy)]
pub(super) struct Count {
    pub old: i64,
    pub amount: i64,
    pub width: u32,
}

/// A variable that atomics only add to. If all amounts have one sign, it passes between the same
/// two ends in every order.
#[derive(Clone, Copy, PartialEq)]
struct Counter {
    values: Bounds,
    amounts: Bounds,
}

impl Counter {
    fn new(count: Count) -> Option<Self> {
        let old = i128::from(count.old);
        let amount = i128::from(count.amount);
        let values = Bounds::new(old.min(old + amount), old.max(old + amount));
        let amounts = Bounds::new(amount, amount);
        values.fits(count.width).then_some(Self { values, amounts })
    }

    fn union(self, other: Self) -> Option<Self> {
        let values = self.values.union(other.values);
        let amounts = self.amounts.union(other.amounts);
        (amounts.low >= 0 || amounts.high <= 0).then_some(Self { values, amounts })
    }
}

/// What is known of the values of one variable.
#[derive(Clone, Copy)]
struct CounterState {
    /// This is `None` if the variable is not a counter.
    counter: Option<Counter>,
    /// Some atomic has been given bounds from `counter`.
    was_used: bool,
}

/// One variable, during one epoch of one group.
#[derive(PartialEq, Eq, Hash)]
struct EpochKey {
    address: u64,
    group: u64,
    epoch: u64,
}

#[derive(Default)]
pub(crate) struct Contention {
    /// The contention among work-groups, by address.
    across_groups: FxHashMap<u64, Summary>,
    /// The contention among the work-items of a group.
    within_groups: FxHashMap<EpochKey, Summary>,
    /// The bounds of each variable, by address.
    counters: FxHashMap<u64, CounterState>,
    /// This pass has learnt of contention that it had not taken into account.
    pub has_grown: bool,
    /// Every atomic counts as contended, since passes kept finding more.
    pub assumes_worst: bool,
}

impl Contention {
    /// Records what an atomic does to the value of its variable. If the atomic is contended and the
    /// variable is a counter, this returns bounds on the old value in any order.
    pub(super) fn record_count(
        &mut self,
        address: u64,
        count: Option<Count>,
        is_contended: bool,
    ) -> Option<Bounds> {
        if self.assumes_worst {
            return None;
        }

        let own = count.and_then(Counter::new);
        let state = self.counters.entry(address).or_insert(CounterState {
            counter: own,
            was_used: false,
        });
        let counter = state.counter.zip(own).and_then(|(all, own)| all.union(own));
        self.has_grown |= state.was_used && counter != state.counter;
        state.counter = counter;
        if !is_contended {
            return None;
        }

        // The atomic's own amount is still to be added.
        let Bounds { low, high } = counter?.values;
        let amount = i128::from(count?.amount);
        state.was_used = true;
        Some(Bounds::new(low - amount.min(0), high - amount.max(0)))
    }

    /// Records an atomic. Returns the effect of those that contend with it, as far as is known.
    pub(super) fn record(&mut self, access: AtomicAccess, effect: Effect) -> Effect {
        if self.assumes_worst {
            return Effect::DependsOnOrder;
        }

        if access.region == Region::Global {
            let entry = self.across_groups.entry(access.address);
            let summary = entry.or_insert(Summary::new(access.group));
            self.has_grown |= summary.add(access.group, effect);
            // Contention among groups says it all, and stopping here saves an entry for each group.
            if summary.contending_effect() != Effect::None {
                return summary.effect;
            }
        }

        let entry = self.within_groups.entry(EpochKey {
            address: access.address,
            group: access.group,
            epoch: access.epoch,
        });
        let summary = entry.or_insert(Summary::new(access.item));
        self.has_grown |= summary.add(access.item, effect);
        summary.contending_effect()
    }
}

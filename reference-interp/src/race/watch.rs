//! The second stage: a short history for each suspect byte.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{Order, Region, Touch};
use crate::program::Scope;
use crate::spirv::Site;

/// How many unordered accesses of one kind a byte remembers: the first and the last ones. Forgetting those between
/// can hide a race only where atomics order exactly these and not the rest.
const KEPT: usize = 8;

/// One access to one byte.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Side {
    pub item: u64,
    pub site: Site,
    pub touch: Touch,
    /// For an atomic, the work-items towards which it is atomic.
    pub scope: Scope,
    /// For a plain write.
    pub value: u8,
}

/// Accesses, each with its time.
type History = SmallVec<[(Side, usize); 2]>;

pub(crate) struct Watch {
    pub order: Order,
    /// By region and address.
    histories: [FxHashMap<u64, History>; 2],
    /// The first two unordered writes of one value, with their address.
    pub same_value: Option<(u64, Side, Side)>,
}

impl Watch {
    pub fn new(order: Order) -> Self {
        Self {
            order,
            histories: Default::default(),
            same_value: None,
        }
    }

    pub fn start_group(&mut self, group: u64) {
        self.order.start_group(group);
        self.histories[Region::Local as usize].clear();
    }

    /// Records an access. Fails with the earlier one that it races with.
    pub fn record(
        &mut self,
        address: u64,
        region: Region,
        lane: usize,
        side: Side,
    ) -> Result<(), Side> {
        let order = &self.order;
        let history = self.histories[region as usize].entry(address).or_default();
        for (earlier, time) in history
            .iter()
            .filter(|(earlier, _)| earlier.touch.writes() || side.touch.writes())
        {
            let scope = earlier.scope.min(side.scope);
            let both_atomic = earlier.touch.is_atomic()
                && side.touch.is_atomic()
                && order.unit(earlier.item, scope) == order.unit(side.item, scope);
            if both_atomic || order.precedes(earlier.item, *time, lane, region) {
                continue;
            }
            if (earlier.touch, side.touch, earlier.value)
                != (Touch::Write, Touch::Write, side.value)
            {
                return Err(*earlier);
            }
            self.same_value.get_or_insert((address, *earlier, side));
        }
        history.retain(|(earlier, time)| {
            earlier.touch != side.touch || !order.precedes(earlier.item, *time, lane, region)
        });
        let alike: SmallVec<[usize; KEPT]> = (0..history.len())
            .filter(|&at| history[at].0.touch == side.touch)
            .collect();
        if alike.len() >= KEPT {
            history.remove(alike[KEPT / 2]);
        }
        history.push((side, order.now()));
        Ok(())
    }
}

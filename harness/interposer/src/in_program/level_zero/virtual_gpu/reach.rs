//! The memory that is copied for a launch.
//!
//! That is whatever looks like an address in the arguments, and then in the memory that those lead
//! to. A kernel that computes an address from something else misses its memory at first, and is run
//! again with all that is resident.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::ZeResult;
use super::heap::{self, Allocation};
use super::kernel::Settings;
use crate::protocol::virtual_gpu::Change;
use crate::protocol::{Argument, Region};

#[derive(Default)]
pub(super) struct Reach {
    allocations: Vec<Arc<Allocation>>,
    /// A copy of each allocation.
    pub(super) regions: Vec<Region>,
    ids: BTreeSet<u64>,
    /// The ids of the allocations that are resident for this kernel alone.
    named: BTreeSet<u64>,
    indirect_access: u32,
}

impl Reach {
    pub(super) fn of_arguments(settings: &Settings) -> ZeResult<Reach> {
        let mut reach = Reach {
            indirect_access: settings.indirect_access,
            ..Reach::default()
        };
        for argument in &settings.arguments {
            if let Argument::Bytes(bytes) = argument {
                // A packed struct can hold an address at any offset.
                let allocations = heap::pointed_at(bytes, 1);
                if bytes.len() == size_of::<u64>() {
                    reach.add_resident(allocations)?;
                } else {
                    reach.add(allocations)?;
                }
            }
        }
        Ok(reach)
    }

    pub(super) fn add_resident(&mut self, allocations: Vec<Arc<Allocation>>) -> ZeResult {
        self.named.extend(allocations.iter().map(|it| it.id));
        self.add(allocations)
    }

    /// Adds these allocations, and all that their contents lead to.
    fn add(&mut self, mut waiting: Vec<Arc<Allocation>>) -> ZeResult {
        while let Some(allocation) = waiting.pop() {
            if self.ids.insert(allocation.id) {
                let region = allocation.read()?;
                waiting.extend(heap::pointed_at(&region.bytes, size_of::<u64>()));
                self.allocations.push(allocation);
                self.regions.push(region);
            }
        }
        Ok(())
    }

    /// Adds all resident memory, if the kernel has used an address in some that it was not given.
    /// Nothing is added if its first such store lies outside resident memory: that is a bug in the
    /// kernel, which could then damage the other allocations.
    pub(super) fn add_missed(&mut self, addresses: &[u64], first_store: Option<u64>) -> ZeResult {
        let is_resident = |it: &Arc<Allocation>| it.is_resident(self.indirect_access);
        let is_in_resident = |&address: &u64| heap::find(address).as_ref().is_some_and(is_resident);
        if addresses.iter().any(is_in_resident) && first_store.iter().all(is_in_resident) {
            let mut all = heap::all();
            all.retain(is_resident);
            self.add(all)?;
        }
        Ok(())
    }

    /// The addresses of the allocations that the kernel may not use, by the specification.
    pub(super) fn non_resident(&self) -> Vec<u64> {
        let allocations = self.allocations.iter();
        let others = allocations.filter(|it| !self.named.contains(&it.id));
        let absent = others.filter(|it| !it.is_resident(self.indirect_access));
        absent.map(|it| it.start).collect()
    }

    /// `changes` has an entry for each region.
    pub(super) fn write_back(&self, changes: &[Vec<Change>]) {
        let copies = self.allocations.iter().zip(&self.regions);
        for ((allocation, before), of_region) in copies.zip(changes) {
            for change in of_region {
                allocation.write_change(&before.bytes, change);
            }
        }
    }
}

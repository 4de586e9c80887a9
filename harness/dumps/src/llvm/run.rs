//! Runs the work-groups of each launch, one after another.
//!
//! Each work-item runs until it ends, reaches a barrier or needs its sub-group. A sub-group's
//! exchange happens once none of its work-items can run, and a barrier opens once none is left.

use std::rc::Rc;

use super::module::Module;
use super::storage::Variables;
use super::trace::Trace;
use super::work_item::{Status, WorkItem};
use super::{Rules, address_space};
use crate::build::Build;
use crate::memory::{self, Memory};
use crate::stop::{Fuel, OrUnmodelled, Result, unmodelled};
use crate::workload::{Launch, Position, Workload};
use crate::ze_info::Kernel;

/// What the work-items of one launch share.
pub struct Run<'a, 'm> {
    pub launch: &'a Launch,
    pub kernel: &'a Kernel,
    pub variables: &'a mut Variables<'m>,
    pub memory: &'a mut Memory,
    pub fuel: &'a mut Fuel,
}

/// Runs the first module, and traces the work-item of the last launch with this global id. Any
/// further module supplies the functions that the first only declares.
pub fn run<'a>(
    modules: &'a [&'a Module<'a>],
    build: &Build,
    workload: &Workload,
    rules: Rules,
    traced: [u32; 3],
) -> (Result<Memory>, Trace) {
    let mut memory = Memory::new(&workload.buffers, &build.constants, rules.junk);
    let mut fuel = Fuel::new(workload.step_limit, workload.must_stop);
    let mut variables = Variables::new(modules, rules);
    let mut trace = Trace::default();

    let mut run_all = || {
        for launch in &workload.launches {
            let kernel = build.ze_info.kernel(&launch.entry)?;
            let end_of_arguments = launch.local_offset(usize::MAX, kernel.execution_env.slm_size);
            variables.next_local = variables.next_local.max(end_of_arguments);
            let mut run = Run {
                launch,
                kernel,
                variables: &mut variables,
                memory: &mut memory,
                fuel: &mut fuel,
            };
            for group in launch.group_ids() {
                run.run_group(group, launch.position_of(traced), &mut trace)?;
            }
        }
        Ok(())
    };
    (run_all().map(|()| memory), trace)
}

impl Run<'_, '_> {
    pub(super) fn simd_size(&self) -> u32 {
        self.kernel.execution_env.simd_size
    }

    pub(super) fn thread_of(&self, item: Position) -> u32 {
        item.index / self.simd_size()
    }

    /// Returns the address in the run's memory that a work-item's pointer stands for.
    pub(super) fn resolve(&self, space: u32, pointer: u64, item: Position) -> Result<u64> {
        Ok(match space {
            address_space::GENERIC => {
                let (space, pointer) = address_space::untagged(pointer);
                return self.resolve(space, pointer, item);
            }
            address_space::LOCAL => memory::local_address(pointer),
            address_space::PRIVATE if u32::try_from(pointer).is_ok() => {
                memory::scratch_address(self.thread_of(item), pointer)
            }
            address_space::PRIVATE | address_space::GLOBAL | address_space::CONSTANT => pointer,
            address_space::FIRST_SURFACE.. => {
                let index = space - address_space::FIRST_SURFACE;
                memory::surface_address(self.kernel.surface(index.into(), self.launch)?, pointer)
            }
            _ => return unmodelled(format_args!("address space {space}")),
        })
    }

    fn run_group(&mut self, group: [u32; 3], traced: Position, trace: &mut Trace) -> Result<()> {
        let entry = &self.launch.entry;
        let kernel = self.variables.function(entry)?;
        let kernel = kernel.or_unmodelled("a dump that lacks the kernel")?;

        let mut items = Vec::new();
        for index in 0..self.launch.items_per_group() {
            let position = Position { group, index };
            let parameters = self.parameters(&kernel, position)?;
            let mut item = WorkItem::new(position, entry, kernel.clone(), parameters);
            if position == traced {
                item.trace = Some(Trace::default());
            }
            items.push(item);
        }

        let result = self.run_items(&mut items);
        if let Some(found) = items.into_iter().find_map(|item| item.trace) {
            *trace = found;
        }
        self.memory.end_group();
        result
    }

    fn run_items(&mut self, items: &mut [WorkItem]) -> Result<()> {
        while items
            .iter()
            .any(|item| !matches!(item.status, Status::Done))
        {
            for sub_group in items.chunks_mut(self.simd_size() as usize) {
                self.run_sub_group(sub_group)?;
            }
            for item in items.iter_mut() {
                if let Status::AtBarrier = item.status {
                    item.status = Status::Running;
                }
            }
        }
        Ok(())
    }

    /// Runs the work-items until each has ended or is at a barrier.
    fn run_sub_group(&mut self, items: &mut [WorkItem]) -> Result<()> {
        loop {
            let mut lanes = vec![None; self.simd_size() as usize];
            let mut meeting = None;
            for (item, lane) in items.iter_mut().zip(&mut lanes) {
                item.run(self)?;
                if let Status::Exchanging(exchange, call, arguments) = &item.status {
                    // Where divergent work-items meet again is up to the code generator.
                    let (_, first_call) = meeting.get_or_insert((*exchange, call.clone()));
                    if !Rc::ptr_eq(first_call, call) {
                        return unmodelled("sub-group operations in divergent branches");
                    }
                    *lane = Some(arguments.clone());
                }
            }
            let Some((exchange, call)) = meeting else {
                return Ok(());
            };
            for (lane, item) in items.iter_mut().enumerate() {
                if let Some(arguments) = &lanes[lane] {
                    let result = exchange.result(&call, lane, &lanes, self.variables.rules)?;
                    item.finish_exchange(&call, arguments.clone(), result);
                }
            }
        }
    }
}

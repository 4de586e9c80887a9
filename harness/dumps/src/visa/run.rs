//! Runs the work-groups of each launch, one after another. The threads of a group take turns from
//! barrier to barrier.

use super::Rules;
use super::payload::Payload;
use super::program::Program;
use super::thread::Thread;
use crate::build::Build;
use crate::llvm::{self, Module, Variables};
use crate::memory::Memory;
use crate::stop::{Fuel, Result};
use crate::workload::{Launch, Position, Workload};
use crate::ze_info::Kernel;

/// What the instructions of the traced work-item have done.
#[derive(Default)]
pub struct Accesses {
    /// The sources of arithmetic.
    pub reads: Vec<Access>,
    pub writes: Vec<Access>,
}

/// A value that an instruction read or wrote for the traced work-item, or for its whole thread.
#[derive(Clone, Copy)]
pub struct Access {
    /// The instruction's number.
    pub instruction: u32,
    /// A number for the variable, or `None` for a read and for a store to memory.
    pub variable: Option<usize>,
    pub bits: u128,
    pub width: u32,
}

/// What the threads of one launch share.
pub struct Run<'a, 'm> {
    pub program: &'a Program,
    pub launch: &'a Launch,
    pub kernel: &'a Kernel,
    pub rules: Rules,
    pub memory: &'a mut Memory,
    pub symbols: &'a mut Variables<'m>,
    pub fuel: &'a mut Fuel,
}

/// Runs each launch with the program at the same index, and traces the work-item of the last one
/// with this global id. `module` is the IR that the programs were made from.
pub fn run(
    programs: &[Program],
    module: &Module,
    build: &Build,
    workload: &Workload,
    rules: Rules,
    traced: [u32; 3],
) -> (Result<Memory>, Accesses) {
    let mut memory = Memory::new(&workload.buffers, &build.constants, rules.junk);
    let mut fuel = Fuel::new(workload.step_limit, workload.must_stop);
    let modules = [module];
    let rules_of_ir = llvm::Rules {
        makes_poison: false,
        junk: rules.junk,
    };
    let mut symbols = Variables::new(&modules, rules_of_ir);
    let mut accesses = Accesses::default();

    let mut run_all = || {
        for (launch, program) in workload.launches.iter().zip(programs) {
            let mut run = Run {
                program,
                launch,
                kernel: build.ze_info.kernel(&launch.entry)?,
                rules,
                memory: &mut memory,
                symbols: &mut symbols,
                fuel: &mut fuel,
            };
            for group in launch.group_ids() {
                run.run_group(group, launch.position_of(traced), &mut accesses)?;
            }
        }
        Ok(())
    };
    (run_all().map(|()| memory), accesses)
}

impl Run<'_, '_> {
    fn run_group(
        &mut self,
        group: [u32; 3],
        traced: Position,
        accesses: &mut Accesses,
    ) -> Result<()> {
        let payload = Payload {
            launch: self.launch,
            kernel: self.kernel,
            register_bytes: self.program.register_bytes,
        };
        let mut threads = Vec::new();
        for (index, items) in (0..).zip(self.launch.threads(self.kernel.execution_env.simd_size)) {
            let bytes = payload.bytes(group, index, items.clone())?;
            let mut thread = Thread::new(self, index, items.len(), &bytes)?;
            if traced.group == group && items.contains(&traced.index) {
                thread.traced_channel = Some((traced.index - items.start) as usize);
            }
            threads.push(thread);
        }

        let mut result = Ok(());
        while result.is_ok() && threads.iter().any(|thread| !thread.is_done) {
            result = threads
                .iter_mut()
                .try_for_each(|thread| thread.run_to_barrier(self));
        }
        if let Some(thread) = threads.into_iter().find(|it| it.traced_channel.is_some()) {
            *accesses = thread.accesses;
        }
        self.memory.end_group();
        result
    }
}

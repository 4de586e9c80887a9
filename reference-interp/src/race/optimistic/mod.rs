//! Recognises the plain read with which a compare-and-exchange loop guesses a variable's value.
//!
//! OpenCL 1.2 has no atomic load, so its loops begin with a read that races with the atomics of
//! others. That is harmless if the value only leads to a compare-and-exchange of the same place,
//! which fails on a wrong guess, or to giving that up.
//!
//! The value is followed through the whole program, whatever the order of its steps: through slots,
//! private variables, calls and the branches that it decides. That can only err by finding too many
//! uses, and so by reporting a race. The machine checks that the place is the same.

mod control;
mod data_flow;
mod private_memory;

use rustc_hash::FxHashSet;

use self::private_memory::PrivateMemory;
use super::{AccessKind, Race};
use crate::program::{
    Access, Atomic, AtomicKind, Block, Exit, Function, Op, Program, Slot, SlotCopy, Step,
};
use crate::spirv::Site;

/// A load whose value leads to nothing but compare-and-exchanges.
#[derive(Clone)]
pub(crate) struct OptimisticRead {
    pub site: Site,
    pub exchanges: Vec<Site>,
    /// The first race that the load had.
    pub race: Race,
}

impl OptimisticRead {
    /// Finds such a load in a race between a plain read and an atomic write.
    pub fn in_race(program: &Program, race: Race) -> Option<Self> {
        let site = match (race.earlier.kind, race.later.kind) {
            (AccessKind::Read, AccessKind::AtomicWrite) => race.earlier.site,
            (AccessKind::AtomicWrite, AccessKind::Read) => race.later.site,
            _ => return None,
        };
        if !program.effects.has_compare_exchange {
            return None;
        }

        let mut taint = Taint::new(program, site);
        loop {
            let size = taint.size();
            taint.spread().ok()?;
            if taint.size() == size {
                break;
            }
        }
        let exchanges = Vec::from_iter(taint.exchanges);
        (!exchanges.is_empty()).then_some(Self {
            site,
            exchanges,
            race,
        })
    }
}

/// The value has some other effect.
struct Escapes;

fn escapes_if(condition: bool) -> Result<(), Escapes> {
    if condition { Err(Escapes) } else { Ok(()) }
}

/// All that depends on the value of one load.
struct Taint<'a> {
    program: &'a Program,
    load: Site,
    memory: PrivateMemory,
    slots: FxHashSet<Slot>,
    /// The private variables that may hold the value, by address.
    variables: FxHashSet<u64>,
    /// The blocks that run or not, depending on the value, by the indices of function and block.
    controlled: FxHashSet<(usize, usize)>,
    /// The blocks whose branch the value decides.
    branches: FxHashSet<(usize, usize)>,
    /// The private variables that a controlled block writes. Outside such blocks, their contents
    /// tell which way the value led.
    conditional_variables: FxHashSet<u64>,
    exchanges: FxHashSet<Site>,
    /// The results of atomics, which are sound whenever they were fetched.
    fetched: FxHashSet<Slot>,
}

impl<'a> Taint<'a> {
    fn new(program: &'a Program, load: Site) -> Self {
        Self {
            program,
            load,
            memory: PrivateMemory::of(program),
            slots: FxHashSet::default(),
            variables: FxHashSet::default(),
            controlled: FxHashSet::default(),
            branches: FxHashSet::default(),
            conditional_variables: FxHashSet::default(),
            exchanges: FxHashSet::default(),
            fetched: FxHashSet::default(),
        }
    }

    fn size(&self) -> usize {
        self.slots.len()
            + self.variables.len()
            + self.branches.len()
            + self.controlled.len()
            + self.conditional_variables.len()
    }

    fn has(&self, slot: Slot) -> bool {
        self.slots.contains(&slot)
    }

    /// Goes once over the program.
    fn spread(&mut self) -> Result<(), Escapes> {
        let program = self.program;
        for (number, function) in program.functions.iter().enumerate() {
            for (index, block) in function.blocks.iter().enumerate() {
                let is_controlled = self.controlled.contains(&(number, index));
                for step in &block.steps {
                    self.spread_through_step(step, is_controlled)?;
                }
                self.spread_through_exit(number, index, block);
            }
            self.spread_to_joins(number, function);
            for copy in data_flow::copies_in(program, function) {
                if self.has(copy.from) {
                    self.slots.insert(copy.to);
                }
            }
        }
        Ok(())
    }

    fn spread_through_step(&mut self, step: &Step, is_controlled: bool) -> Result<(), Escapes> {
        match &step.op {
            &Op::SaveLiveOut(SlotCopy { to, from })
                if is_controlled && !self.fetched.contains(&from) =>
            {
                self.slots.insert(to);
            }
            Op::Load { to, access } => {
                let reads_taint = self.reads_taint(access, is_controlled)?;
                if reads_taint || step.site == self.load {
                    self.slots.insert(*to);
                }
            }
            Op::Store { value, access, .. } => {
                self.write(access, self.has(*value), is_controlled)?;
            }
            Op::CopyMemory(copy) => {
                escapes_if(step.site == self.load || self.has(copy.bytes))?;
                let is_tainted = self.reads_taint(&copy.source, is_controlled)?;
                self.write(&copy.target, is_tainted, is_controlled)?;
            }
            Op::Atomic(atomic) => self.spread_through_atomic(atomic, step.site, is_controlled)?,
            Op::Call { function, .. } if is_controlled => {
                let blocks = 0..self.program.functions[function.0].blocks.len();
                self.controlled
                    .extend(blocks.map(|block| (function.0, block)));
            }
            Op::Print { arguments, .. } => {
                let mut scalars = arguments.iter().flat_map(|argument| &argument.0);
                escapes_if(is_controlled || scalars.any(|&(slot, _)| self.has(slot)))?;
            }
            Op::Reduce { value, .. } => escapes_if(is_controlled || self.has(*value))?,
            Op::Shuffle { value, source, .. } => {
                escapes_if(is_controlled || self.has(*value) || self.has(*source))?;
            }
            Op::MatrixProduct(product) => {
                let operands = [&product.a.slots, &product.b.slots, &product.c];
                let mut slots = operands.into_iter().flatten();
                escapes_if(is_controlled || slots.any(|&slot| self.has(slot)))?;
            }
            Op::ReadImage(read) => escapes_if(read.place().any(|slot| self.has(slot)))?,
            Op::WriteImage(write) => {
                let mut operands = write.place().chain(write.components.iter().copied());
                escapes_if(is_controlled || operands.any(|slot| self.has(slot)))?;
            }
            Op::QueryImage { image, .. } => escapes_if(self.has(*image))?,
            Op::AsyncCopy(copy) => {
                let addresses = [copy.source.address, copy.target.address];
                let shape = [copy.count, copy.source_stride, copy.target_stride];
                let mut operands = addresses.into_iter().chain(shape);
                escapes_if(is_controlled || operands.any(|slot| self.has(slot)))?;
            }
            Op::RequireConvergence(_) | Op::AssertFailed { .. } => escapes_if(is_controlled)?,
            // The other steps have no effect, or only compute a slot from others.
            _ => {}
        }
        Ok(())
    }

    fn reads_taint(&self, access: &Access, is_controlled: bool) -> Result<bool, Escapes> {
        escapes_if(self.has(access.address))?;
        let mut variables = self.memory.variables_behind(access.address);
        Ok(variables.any(|variable| {
            self.variables.contains(&variable)
                || (!is_controlled && self.conditional_variables.contains(&variable))
        }))
    }

    fn write(
        &mut self,
        access: &Access,
        is_tainted: bool,
        is_controlled: bool,
    ) -> Result<(), Escapes> {
        escapes_if(self.has(access.address))?;
        escapes_if((is_tainted || is_controlled) && !self.memory.is_private(access))?;
        for variable in self.memory.variables_behind(access.address) {
            if is_tainted {
                self.variables.insert(variable);
            }
            if is_controlled {
                self.conditional_variables.insert(variable);
            }
        }
        Ok(())
    }

    fn spread_through_atomic(
        &mut self,
        atomic: &Atomic,
        site: Site,
        is_controlled: bool,
    ) -> Result<(), Escapes> {
        escapes_if(self.has(atomic.access.address))?;
        self.fetched.insert(atomic.to);
        let depends = is_controlled || self.has(atomic.value);
        match atomic.kind {
            AtomicKind::CompareExchange { expected } => {
                if depends || self.has(expected) {
                    self.exchanges.insert(site);
                }
                Ok(())
            }
            AtomicKind::Load => Ok(()),
            AtomicKind::Exchange | AtomicKind::Update(_) => escapes_if(depends),
        }
    }

    fn spread_through_exit(&mut self, function: usize, index: usize, block: &Block) {
        let (Exit::Branch {
            condition: choice, ..
        }
        | Exit::Switch {
            selector: choice, ..
        }) = block.exit
        else {
            return;
        };
        if self.has(choice) && self.branches.insert((function, index)) {
            let blocks = control::controlled_by(&self.program.functions[function], index);
            self.controlled
                .extend(blocks.into_iter().map(|block| (function, block)));
        }
    }

    /// Taints each phi and each result that gets different values on the ways that the value
    /// chooses between.
    fn spread_to_joins(&mut self, number: usize, function: &Function) {
        let mut arriving = Vec::new();
        for (index, block) in function.blocks.iter().enumerate() {
            let key = (number, index);
            if !self.controlled.contains(&key) && !self.branches.contains(&key) {
                continue;
            }
            if let Exit::Return(values) = &block.exit {
                arriving.extend(data_flow::pairwise(&function.results, values));
            }
            for edge in block.exit.edges() {
                if !self.controlled.contains(&(number, edge.target.0)) {
                    arriving.extend(&edge.copies);
                }
            }
        }

        arriving.sort_unstable_by_key(|copy| copy.to.0);
        for pair in arriving.windows(2) {
            if pair[0].to == pair[1].to && pair[0].from != pair[1].from {
                self.slots.insert(pair[0].to);
            }
        }
    }
}

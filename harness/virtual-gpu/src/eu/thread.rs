//! A hardware thread's state, and the loop that fetches and runs its instructions.

use super::branch::ControlFlow;
use super::inferred::InferredRule;
use super::mask::low_bits;
use super::math_macro::MacroRegisters;
use super::registers::Registers;
use super::spaces::{MemorySpaces, Scratch};
use super::systolic;
use crate::isa::{Action, Channels, PredicateControl, Program, RegisterFile};

/// Why a thread cannot go on.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ExecutionError {
    #[error("the emulator does not model {0}")]
    Unmodelled(String),
    #[error("the kernel reached {0:#x}, in an allocation that is not resident")]
    NotResident(u64),
}

/// What a run shows besides the contents of memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Observations {
    /// The first store outside every allocation.
    pub unmapped_store: Option<UnmappedStore>,
    /// For each [`InferredRule`], the index of the first instruction whose result rests on it.
    first_uses: [Option<usize>; InferredRule::ALL.len()],
}

impl Observations {
    pub(super) fn note(&mut self, rule: InferredRule, instruction: usize) {
        self.first_uses[rule as usize].get_or_insert(instruction);
    }

    /// The index of the first instruction whose result rests on `rule`.
    pub fn first_use(&self, rule: InferredRule) -> Option<usize> {
        self.first_uses[rule as usize]
    }

    /// Adds what a later part of the same launch has shown.
    pub fn extend(&mut self, later: &Self) {
        self.unmapped_store = self.unmapped_store.or(later.unmapped_store);
        for (first, later) in self.first_uses.iter_mut().zip(later.first_uses) {
            *first = first.or(later);
        }
    }
}

/// A store outside every allocation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct UnmappedStore {
    pub address: u64,
    /// The index of the instruction that made the store.
    pub instruction: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Running,
    AtBarrier,
    Ended,
}

pub struct Thread<'a> {
    program: &'a Program,
    pub(super) registers: Registers,
    pub(super) macro_registers: MacroRegisters,
    pub(super) flow: ControlFlow,
    pub(super) scratch: Scratch<'a>,
    /// Room to gather a message's payload, whose registers the response may overwrite.
    pub(super) payload: Vec<u32>,
    /// The index of the instruction that is running, or that ran last.
    pub current: usize,
    pub status: Status,
    /// How many instructions have run since the thread was started.
    pub steps: u64,
}

impl<'a> Thread<'a> {
    /// Creates a thread that has ended, and that can be started any number of times.
    pub fn new(program: &'a Program, scratch: Scratch<'a>) -> Self {
        Self {
            program,
            registers: Registers::new(program.hardware),
            macro_registers: MacroRegisters::default(),
            scratch,
            flow: ControlFlow::new(program.instructions.len()),
            payload: Vec::new(),
            current: 0,
            status: Status::Ended,
            steps: 0,
        }
    }

    /// Starts afresh, with `header` in r0, `payload` from r1, and the first `channels` enabled.
    pub fn start(&mut self, header: [u32; 8], payload: &[u8], channels: u32) {
        let dispatch_mask = low_bits(channels);
        self.registers.reset(header, payload, dispatch_mask);
        self.macro_registers.reset();
        self.flow.reset(dispatch_mask);
        self.status = Status::Running;
        self.steps = 0;
    }

    /// Runs to a barrier or to the end, but for no more than `budget` instructions.
    pub fn run(
        &mut self,
        budget: u64,
        spaces: &MemorySpaces,
        observations: &mut Observations,
    ) -> Result<(), ExecutionError> {
        let last_step = self.steps + budget;
        while self.status == Status::Running && self.steps < last_step {
            self.steps += 1;
            let Some(instruction) = self.program.instructions.get(self.flow.next) else {
                return Err(ExecutionError::Unmodelled(
                    "running past the last instruction".to_owned(),
                ));
            };
            self.current = self.flow.advance();
            self.registers
                .set_dword(RegisterFile::CHANNEL_ENABLE.start, self.flow.active);

            let channels = instruction.channels;
            match &instruction.action {
                Action::Alu(alu) => self.compute(alu, channels, observations),
                Action::Dpas(dpas) => {
                    if let Some(rule) = systolic::execute(&mut self.registers, dpas) {
                        observations.note(rule, self.current);
                    }
                }
                Action::Send(send) => self.send(send, channels, spaces, observations)?,
                Action::Branch(branch) => self.branch(*branch, channels)?,
                Action::AwaitBarrier => self.status = Status::AtBarrier,
                Action::Nop => {}
                Action::Unmodelled(feature) => {
                    return Err(ExecutionError::Unmodelled(feature.clone()));
                }
            }
        }
        Ok(())
    }

    /// The instruction's channels that the execution mask lets through. In this mask and in the two
    /// below, bit 0 is the instruction's first channel.
    #[inline]
    pub(super) fn execution_mask(&self, channels: Channels) -> u32 {
        let active = if channels.no_mask {
            u32::MAX
        } else {
            self.flow.active >> channels.offset
        };
        active & low_bits(channels.exec_size)
    }

    /// The channels whose predicate holds.
    #[inline]
    pub(super) fn predicate_mask(&self, channels: Channels) -> u32 {
        let Some(predicate) = channels.predicate else {
            return u32::MAX;
        };
        let flags = self.registers.dword(predicate.flag_offset);
        let holds = match predicate.control {
            PredicateControl::Sequential => flags,
            PredicateControl::Any(group_size) => groups_with_any_bit(flags, group_size),
            PredicateControl::All(group_size) => !groups_with_any_bit(!flags, group_size),
        };
        let holds = if predicate.inverted { !holds } else { holds };
        holds >> channels.offset
    }

    /// The channels that pass both the execution mask and the predicate.
    #[inline]
    pub(super) fn enabled_mask(&self, channels: Channels) -> u32 {
        self.execution_mask(channels) & self.predicate_mask(channels)
    }
}

/// Splits `flags` into groups of `group_size` bits, and fills each group that has any bit set.
fn groups_with_any_bit(flags: u32, group_size: u32) -> u32 {
    let mut result = 0;
    for start in (0..u32::BITS).step_by(group_size as usize) {
        let group = low_bits(group_size) << start;
        if flags & group != 0 {
            result |= group;
        }
    }
    result
}

//! An execution unit: one hardware thread, running one instruction at a time over up to 32 channels.
//!
//! Every instruction completes at once, so neither timing nor the scoreboard is modelled. Each reads all of its
//! channels before it writes any.

mod branch;
mod compute;
mod dataport;
mod float;
mod integer;
mod registers;
#[cfg(test)]
mod tests;

pub use dataport::Spaces;

use self::branch::Flow;
use self::registers::Registers;
use crate::isa::{Action, Channels, File, Program, Reduction};

/// Why a thread cannot go on.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Fault {
    #[error("the emulator does not model {0}")]
    Unmodelled(String),
    #[error("the kernel reached {0:#x}, in an allocation that is not resident")]
    NotResident(u64),
}

/// What a run shows besides the contents of memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Observations {
    /// The address of the first store outside every allocation, and the index of its instruction.
    pub unmapped_store: Option<(u64, usize)>,
    /// The first instruction that negated a byte or a word with a result beyond its type. What the hardware does then
    /// is only inferred.
    pub narrow_negation: Option<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Running,
    AtBarrier,
    Ended,
}

pub struct Thread<'a> {
    program: &'a Program,
    registers: Registers,
    flow: Flow,
    /// Room to gather a message's payload, whose registers the reply may overwrite.
    payload: Vec<u32>,
    /// The index of the instruction that is running, or that ran last.
    current: usize,
    pub status: Status,
    /// Instructions since the start.
    pub steps: u64,
}

impl<'a> Thread<'a> {
    /// A thread that has ended, and can be started any number of times.
    pub fn new(program: &'a Program) -> Self {
        Self {
            program,
            registers: Registers::new(),
            flow: Flow::new(program.instructions.len()),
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
        self.flow.reset(dispatch_mask);
        (self.status, self.steps) = (Status::Running, 0);
    }

    /// The index of the instruction that ran last.
    pub fn position(&self) -> usize {
        self.current
    }

    /// Runs to a barrier or to the end, but for no more than `budget` instructions.
    pub fn run(
        &mut self,
        budget: u64,
        spaces: &Spaces,
        seen: &mut Observations,
    ) -> Result<(), Fault> {
        let last_step = self.steps + budget;
        while self.status == Status::Running && self.steps < last_step {
            self.steps += 1;
            let Some(instruction) = self.program.instructions.get(self.flow.next) else {
                return Err(Fault::Unmodelled(
                    "running past the last instruction".to_owned(),
                ));
            };
            self.current = self.flow.advance();
            self.registers
                .set_dword(File::CHANNEL_ENABLE.start, self.flow.active);
            let channels = instruction.channels;
            match &instruction.action {
                Action::Compute(alu) => self.compute(alu, channels, seen),
                Action::Send(send) => self.send(send, channels, spaces, seen)?,
                Action::Branch(branch) => self.branch(*branch, channels)?,
                Action::AwaitBarrier => self.status = Status::AtBarrier,
                Action::Nothing => {}
                Action::Unmodelled(what) => return Err(Fault::Unmodelled(what.clone())),
            }
        }
        Ok(())
    }

    /// The instruction's channels that the execution mask lets through. Here and below, bit 0 is its first channel.
    #[inline]
    fn unmasked(&self, channels: Channels) -> u32 {
        low_bits(channels.count)
            & if channels.ignores_mask {
                u32::MAX
            } else {
                self.flow.active >> channels.first
            }
    }

    /// The channels whose predicate holds.
    #[inline]
    fn predicated(&self, channels: Channels) -> u32 {
        let Some(predicate) = channels.predicate else {
            return u32::MAX;
        };
        let flags = (self.registers.flags() >> predicate.flag) as u32;
        let reduced = |width: u32, holds: fn(u32, u32) -> bool| {
            let groups = (0..u32::BITS)
                .step_by(width as usize)
                .map(|start| low_bits(width) << start);
            groups.filter(|&group| holds(flags & group, group)).sum()
        };
        let holds = match predicate.reduction {
            Reduction::None => flags,
            Reduction::Any(width) => reduced(width, |set, _| set != 0),
            Reduction::All(width) => reduced(width, |set, group| set == group),
        };
        (if predicate.inverted { !holds } else { holds }) >> channels.first
    }

    #[inline]
    fn enabled(&self, channels: Channels) -> u32 {
        self.unmasked(channels) & self.predicated(channels)
    }
}

/// A mask of 1 to 32 ones.
#[inline]
fn low_bits(count: u32) -> u32 {
    u32::MAX >> (u32::BITS - count)
}

/// The places of a mask's ones, from the lowest.
#[inline]
fn ones(mut mask: u32) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lowest = (mask != 0).then_some(mask.trailing_zeros() as usize);
        mask &= mask.wrapping_sub(1);
        lowest
    })
}

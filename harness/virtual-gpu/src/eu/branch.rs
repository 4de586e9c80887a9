//! Divergent control flow.
//!
//! A thread has one instruction pointer. Each channel is either active, or parked at the
//! instruction where it will resume. A branch parks the channels that go elsewhere, and they become
//! active again when the thread reaches their instruction.

use super::mask::is_set;
use super::thread::{ExecutionError, Thread};
use crate::isa::{Branch, Channels};

/// Subroutines do not recurse, so only damaged code comes near this depth.
const MAX_CALL_DEPTH: usize = 1024;

pub struct ControlFlow {
    /// The index of the next instruction.
    pub next: usize,
    /// The execution mask.
    pub active: u32,
    /// For each instruction, the channels that resume there.
    parked_at: Vec<u32>,
    /// The union of all the masks in `parked_at`.
    parked: u32,
    /// For each open call, the channels that have not returned.
    call_masks: Vec<u32>,
}

impl ControlFlow {
    pub fn new(instruction_count: usize) -> Self {
        Self {
            next: 0,
            active: 0,
            parked_at: vec![0; instruction_count],
            parked: 0,
            call_masks: Vec::new(),
        }
    }

    pub fn reset(&mut self, active: u32) {
        if self.parked != 0 {
            self.parked_at.fill(0);
        }
        self.call_masks.clear();
        self.next = 0;
        self.active = active;
        self.parked = 0;
    }

    /// Moves to the next instruction, which must exist, resumes the channels that are parked there,
    /// and returns its index.
    #[inline]
    pub fn advance(&mut self) -> usize {
        let index = self.next;
        if self.parked != 0 {
            let resumed = std::mem::take(&mut self.parked_at[index]);
            self.active |= resumed;
            self.parked &= !resumed;
        }
        self.next += 1;
        index
    }

    fn park(&mut self, channels: u32, resume: usize) {
        self.active &= !channels;
        self.parked |= channels;
        if let Some(parked) = self.parked_at.get_mut(resume) {
            *parked |= channels;
        }
    }

    /// Jumps if no channel would run the next instruction. The jump is not only an optimisation:
    /// the NoMask instructions on the way would otherwise run.
    fn jump_if_idle(&mut self, target: usize) {
        let resuming = self.parked_at.get(self.next).copied().unwrap_or(0);
        if self.active == 0 && resuming == 0 {
            self.next = target;
        }
    }

    /// Takes `channels` to `target`, and parks the others at the instruction after the branch.
    fn jump_with(&mut self, channels: u32, target: usize) {
        self.park(self.active & !channels, self.next);
        self.next = target;
    }
}

impl Thread<'_> {
    pub(super) fn branch(
        &mut self,
        branch: Branch,
        channels: Channels,
    ) -> Result<(), ExecutionError> {
        let first_channel_holds = is_set(self.predicate_mask(channels), 0);
        let passing = match channels.exec_size {
            // A scalar branch makes one decision for the whole thread.
            1 if first_channel_holds => u32::MAX,
            1 => 0,
            _ => self.enabled_mask(channels) << channels.offset,
        };
        let flow = &mut self.flow;
        let taken = flow.active & passing;

        match branch {
            Branch::If { jip } => {
                flow.park(flow.active & !taken, jip);
                flow.jump_if_idle(jip);
            }
            Branch::Leave { jip, resume } => {
                flow.park(taken, resume);
                flow.jump_if_idle(jip);
            }
            Branch::Join { jip } => flow.jump_if_idle(jip),
            Branch::Jump { target } if first_channel_holds => flow.next = target,
            Branch::Loop { head } if taken != 0 => flow.jump_with(taken, head),
            Branch::Call { link, target } if taken != 0 => {
                if flow.call_masks.len() == MAX_CALL_DEPTH {
                    return Err(ExecutionError::Unmodelled(format!(
                        "calls nested more than {MAX_CALL_DEPTH} deep"
                    )));
                }
                flow.call_masks.push(taken);
                self.registers.set_dword(link, flow.next as u32);
                flow.jump_with(taken, target);
            }
            Branch::Jump { .. } | Branch::Loop { .. } | Branch::Call { .. } => {}
            Branch::Return { link } => {
                let return_address = self.registers.dword(link) as usize;
                let Some(call_mask) = flow.call_masks.pop() else {
                    return Err(ExecutionError::Unmodelled(
                        "a return with no call".to_owned(),
                    ));
                };
                flow.park(taken, return_address);
                match call_mask & !taken {
                    0 => flow.next = return_address,
                    still_inside => flow.call_masks.push(still_inside),
                }
            }
        }
        Ok(())
    }
}

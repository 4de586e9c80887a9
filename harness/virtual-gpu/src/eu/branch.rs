//! Control flow. Each channel is either active, or parked at the instruction where it will resume.

use super::{Fault, Thread};
use crate::isa::{Branch, Channels};

/// Subroutines do not recurse, so only damaged code comes near this.
const MAX_CALL_DEPTH: usize = 1024;

pub struct Flow {
    /// The index of the next instruction.
    pub next: usize,
    /// The execution mask.
    pub active: u32,
    /// By instruction, the channels that resume there.
    waiting: Vec<u32>,
    /// All the channels in `waiting`.
    parked: u32,
    /// For each open call, the channels that have not returned.
    calls: Vec<u32>,
}

impl Flow {
    pub fn new(instructions: usize) -> Self {
        Self {
            next: 0,
            active: 0,
            waiting: vec![0; instructions],
            parked: 0,
            calls: Vec::new(),
        }
    }

    pub fn reset(&mut self, active: u32) {
        if self.parked != 0 {
            self.waiting.fill(0);
        }
        self.calls.clear();
        (self.next, self.active, self.parked) = (0, active, 0);
    }

    /// Moves on to the next instruction, which must exist, wakes the channels that wait there, and returns its index.
    #[inline]
    pub fn advance(&mut self) -> usize {
        let index = self.next;
        if self.parked != 0 {
            let resumed = std::mem::take(&mut self.waiting[index]);
            self.active |= resumed;
            self.parked &= !resumed;
        }
        self.next += 1;
        index
    }

    fn park(&mut self, channels: u32, resume: usize) {
        self.active &= !channels;
        self.parked |= channels;
        if let Some(waiting) = self.waiting.get_mut(resume) {
            *waiting |= channels;
        }
    }

    /// With no channel left, the thread must jump: `(W)` instructions on the way would otherwise run.
    fn skip_if_idle(&mut self, target: usize) {
        if self.active == 0
            && self
                .waiting
                .get(self.next)
                .is_none_or(|&waiting| waiting == 0)
        {
            self.next = target;
        }
    }

    /// Takes the chosen channels to `target`, and leaves the rest behind the branch.
    fn take(&mut self, chosen: u32, target: usize) {
        self.park(self.active & !chosen, self.next);
        self.next = target;
    }
}

impl Thread<'_> {
    pub(super) fn branch(&mut self, branch: Branch, channels: Channels) -> Result<(), Fault> {
        let first_holds = self.predicated(channels) & 1 == 1;
        let chosen = self.flow.active
            & match channels.count {
                // One decision for the whole thread.
                1 if first_holds => u32::MAX,
                1 => 0,
                _ => self.enabled(channels) << channels.first,
            };
        let flow = &mut self.flow;
        match branch {
            Branch::If { otherwise } => {
                flow.park(flow.active & !chosen, otherwise);
                flow.skip_if_idle(otherwise);
            }
            Branch::Leave { skip, resume } => {
                flow.park(chosen, resume);
                flow.skip_if_idle(skip);
            }
            Branch::Join { skip } => flow.skip_if_idle(skip),
            Branch::Jump { target } if first_holds => flow.next = target,
            Branch::Loop { head } if chosen != 0 => flow.take(chosen, head),
            Branch::Call { link, target } if chosen != 0 => {
                if flow.calls.len() == MAX_CALL_DEPTH {
                    return Err(Fault::Unmodelled(format!(
                        "calls nested more than {MAX_CALL_DEPTH} deep"
                    )));
                }
                flow.calls.push(chosen);
                self.registers.set_dword(link, flow.next as u32);
                flow.take(chosen, target);
            }
            Branch::Jump { .. } | Branch::Loop { .. } | Branch::Call { .. } => {}
            Branch::Return { link } => {
                let back = self.registers.dword(link) as usize;
                let inside = flow
                    .calls
                    .pop()
                    .ok_or_else(|| Fault::Unmodelled("a return with no call".to_owned()))?;
                flow.park(chosen, back);
                match inside & !chosen {
                    0 => flow.next = back,
                    inside => flow.calls.push(inside),
                }
            }
        }
        Ok(())
    }
}

//! One hardware thread, and its control flow.
//!
//! A channel that branches forward waits at its target, and joins the others when they get there.

use std::collections::BTreeMap;
use std::mem;

use super::operand::{Operand, Type};
use super::program::{Instruction, Quantifier, predefined};
use super::registers::Registers;
use super::run::{Access, Accesses, Run};
use crate::integer::all_ones;
use crate::stop::{OrUnmodelled, Result, unmodelled};

/// Later accesses are not recorded, which bounds the memory that a long run takes.
const MAX_ACCESSES: usize = 1 << 20;

pub struct Thread {
    /// The index within the work-group.
    pub index: u32,
    pub registers: Registers,
    next: usize,
    active: u32,
    /// The channels that wait at each instruction.
    waiting: BTreeMap<usize, u32>,
    callers: Vec<Caller>,
    pub is_done: bool,
    pub traced_channel: Option<usize>,
    pub accesses: Accesses,
}

/// The state to which a function returns.
struct Caller {
    next: usize,
    active: u32,
    waiting: BTreeMap<usize, u32>,
}

impl Instruction {
    pub(super) fn operand(&self, index: usize) -> Result<&Operand> {
        let operand = self.words.get(index).and_then(|(_, it)| it.as_ref());
        operand.or_unmodelled(format_args!("`{}`", self.text))
    }

    pub(super) fn word(&self, index: usize) -> &str {
        self.words.get(index).map_or("", |(word, _)| word)
    }

    pub(super) fn suffix(&self, index: usize) -> &str {
        self.suffixes.get(index).map_or("", String::as_str)
    }

    pub(super) fn unmodelled<T>(&self) -> Result<T> {
        unmodelled(format_args!("`{}`", self.text))
    }
}

impl Thread {
    pub fn new(run: &Run, index: u32, channels: usize, payload: &[u8]) -> Result<Self> {
        let mut registers = Registers::new(run.program.size(), run.rules.junk);
        registers.write_bytes(predefined("%r0"), &payload[..run.program.register_bytes])?;
        registers.write(predefined("%cr0"), Type::DWORD.size(), 0)?;
        registers.write(predefined("%hw_id"), Type::DWORD.size(), index.into())?;
        // Newer code computes that id itself: from its slot in the EU, the EU, and the subslice.
        let slot_and_eu = (index % 8) | ((index / 8) << 4);
        registers.write(predefined("%sr0"), Type::DWORD.size(), slot_and_eu.into())?;
        registers.write(predefined("%msg0"), Type::DWORD.size(), 0)?;
        for input in &run.program.inputs {
            let mut bytes = payload.get(input.payload_offset..).unwrap_or(&[]).to_vec();
            bytes.resize(input.size, 0);
            registers.write_bytes(input.start, &bytes)?;
        }
        Ok(Self {
            index,
            registers,
            next: 0,
            active: all_ones(channels as u32) as u32,
            waiting: BTreeMap::new(),
            callers: Vec::new(),
            is_done: false,
            traced_channel: None,
            accesses: Accesses::default(),
        })
    }

    pub fn run_to_barrier(&mut self, run: &mut Run) -> Result<()> {
        while !self.is_done {
            run.fuel.take_step()?;
            self.active |= self.waiting.remove(&self.next).unwrap_or(0);
            let instruction = run.program.code.get(self.next);
            let instruction = instruction.or_unmodelled("code with no end")?;
            self.next += 1;

            let target = || {
                let target = run.program.labels.get(instruction.word(0)).copied();
                target.or_unmodelled(format_args!("`{}`", instruction.text))
            };
            match instruction.opcode.as_str() {
                "barrier" => break,
                "fence_global" | "fence_local" | "fence_sw" | "lsc_fence" | "lifetime" | "LOC"
                | "FILE" => {}
                "goto" | "jmp" => self.goto(self.branching_channels(instruction)?, target()?),
                "call" | "fcall" => self.call(self.branching_channels(instruction)?, target()?),
                "ret" | "fret" => {
                    self.active &= !self.branching_channels(instruction)?;
                    self.resume_if_idle();
                }
                _ if instruction.is_message() => self.send(instruction, run)?,
                _ => self.compute(instruction, run)?,
            }
        }
        Ok(())
    }

    /// Returns the channels of the instruction, counted from 0, that the execution mask enables.
    pub(super) fn unmasked_channels(&self, instruction: &Instruction) -> Vec<usize> {
        let channels = instruction.channels;
        let is_enabled = |channel: &usize| self.active >> (channels.first + channel) & 1 == 1;
        (0..channels.count)
            .filter(|channel| channels.ignores_mask || is_enabled(channel))
            .collect()
    }

    /// Returns a bit for each channel of the instruction, which says whether its predicate holds.
    pub(super) fn predicate_bits(&self, instruction: &Instruction) -> Result<u32> {
        let all = all_ones(instruction.channels.count as u32) as u32;
        let Some(predicate) = &instruction.predicate else {
            return Ok(all);
        };
        let bits = self.registers.dword(predicate.variable)? >> instruction.channels.first & all;
        let bits = match predicate.combination {
            Some(Quantifier::Any) if bits != 0 => all,
            Some(Quantifier::All) if bits != all => 0,
            _ => bits,
        };
        Ok(if predicate.is_inverted {
            !bits & all
        } else {
            bits
        })
    }

    pub(super) fn enabled_channels(&self, instruction: &Instruction) -> Result<Vec<usize>> {
        let bits = self.predicate_bits(instruction)?;
        let mut channels = self.unmasked_channels(instruction);
        channels.retain(|channel| bits >> channel & 1 == 1);
        Ok(channels)
    }

    /// A branch with one channel is taken by all the active ones or by none.
    fn branching_channels(&self, instruction: &Instruction) -> Result<u32> {
        let bits = self.predicate_bits(instruction)?;
        Ok(match instruction.channels.count {
            1 => self.active * bits,
            _ => self.active & bits << instruction.channels.first,
        })
    }

    fn goto(&mut self, channels: u32, target: usize) {
        if target >= self.next {
            self.wait_at(target, channels);
            self.resume_if_idle();
        } else if channels != 0 {
            self.wait_at(self.next, self.active & !channels);
            self.next = target;
        }
    }

    fn wait_at(&mut self, target: usize, channels: u32) {
        if channels != 0 {
            self.active &= !channels;
            *self.waiting.entry(target).or_default() |= channels;
        }
    }

    fn call(&mut self, channels: u32, target: usize) {
        if channels != 0 {
            self.callers.push(Caller {
                next: mem::replace(&mut self.next, target),
                active: mem::replace(&mut self.active, channels),
                waiting: mem::take(&mut self.waiting),
            });
        }
    }

    /// With no active channel, goes on with the first that wait, or else leaves the function.
    fn resume_if_idle(&mut self) {
        if self.active != 0 {
            return;
        }
        if let Some((&target, _)) = self.waiting.first_key_value() {
            self.next = target;
        } else if let Some(caller) = self.callers.pop() {
            self.next = caller.next;
            self.active = caller.active;
            self.waiting = caller.waiting;
        } else {
            self.is_done = true;
        }
    }

    /// Returns the instruction's number, if this channel of it works for the traced work-item.
    pub(super) fn traced_number(&self, instruction: &Instruction, channel: usize) -> Option<u32> {
        let traced = self.traced_channel?;
        let channels = instruction.channels;
        let is_own = channels.first + channel == traced
            || (channels.ignores_mask && channels.first <= traced);
        let only_addresses = ["movs", "addr_add"].contains(&instruction.opcode.as_str());
        instruction
            .number
            .filter(|_| is_own && !only_addresses && self.active >> traced & 1 == 1)
    }

    pub(super) fn note_write(
        &mut self,
        instruction: &Instruction,
        channel: usize,
        variable: Option<usize>,
        value: (u128, u32),
    ) {
        let number = self.traced_number(instruction, channel);
        note(&mut self.accesses.writes, number, variable, value);
    }

    pub(super) fn note_read(
        &mut self,
        instruction: &Instruction,
        channel: usize,
        value: (u128, u32),
    ) {
        let number = self.traced_number(instruction, channel);
        note(&mut self.accesses.reads, number, None, value);
    }
}

fn note(
    accesses: &mut Vec<Access>,
    number: Option<u32>,
    variable: Option<usize>,
    (bits, width): (u128, u32),
) {
    if let Some(instruction) = number
        && accesses.len() < MAX_ACCESSES
    {
        accesses.push(Access {
            instruction,
            variable,
            bits,
            width,
        });
    }
}

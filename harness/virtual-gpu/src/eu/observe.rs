//! Runs one instruction, and notes the elements that it reads and writes for one channel.

use super::spaces::MemorySpaces;
use super::thread::{ExecutionError, Observations, Thread};
use crate::isa::{Action, Location, Program, Type, Value};
use crate::trace::Step;

impl Thread<'_> {
    /// Returns `None` unless the instruction is arithmetic for this channel or for the whole
    /// thread.
    pub fn run_observed(
        &mut self,
        program: &Program,
        channel: u32,
        spaces: &MemorySpaces,
        observations: &mut Observations,
    ) -> Result<Option<Step>, ExecutionError> {
        let before = self.registers.bytes().to_vec();
        self.run(1, spaces, observations)?;
        let instruction = &program.instructions[self.current];
        let Action::Alu(alu) = &instruction.action else {
            return Ok(None);
        };

        let channels = instruction.channels;
        let enabled = if alu.predicate_selects() {
            self.execution_mask(channels)
        } else {
            self.enabled_mask(channels)
        };
        let mut step = Step {
            index: self.current,
            text: program.texts[self.current].clone(),
            sources: Vec::new(),
            results: Vec::new(),
        };
        for own in (0..channels.exec_size).filter(|own| enabled >> own & 1 == 1) {
            if !channels.no_mask && channels.offset + own != channel {
                continue;
            }
            for source in &alu.sources {
                if let Value::Register(location) = &source.value {
                    step.sources
                        .extend(element(&before, location, source.ty, own));
                }
            }
            if let Some(location) = &alu.destination.location {
                step.results.extend(element(
                    self.registers.bytes(),
                    location,
                    alu.destination.ty,
                    own,
                ));
            }
        }
        Ok(Some(step).filter(|step| !step.results.is_empty()))
    }
}

fn element(registers: &[u8], location: &Location, ty: Type, channel: u32) -> Option<(u64, u32)> {
    let offset = match location {
        Location::Scalar(offset) => *offset,
        Location::Packed(offset) => offset + channel as usize * ty.bytes(),
        Location::Strided(offsets) => offsets[channel as usize].into(),
        Location::Indirect(_) => return None,
    };
    let mut bytes = [0; size_of::<u64>()];
    bytes[..ty.bytes()].copy_from_slice(registers.get(offset..offset + ty.bytes())?);
    Some((u64::from_le_bytes(bytes), ty.bits()))
}

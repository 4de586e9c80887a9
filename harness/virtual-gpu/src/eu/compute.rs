//! Hands an ALU instruction to the arithmetic that its [`Path`] names.
//!
//! The steps that the common instructions take are generic over the number of channels, so that
//! each is a loop of fixed length over an array. SIMD2 and SIMD4 are rare, so they run as SIMD8 with
//! the other channels disabled.

use super::thread::{Observations, Thread};
use super::{narrow, wide, wrapping};
use crate::isa::{Alu, Channels, Operation, Path};

impl Thread<'_> {
    #[inline]
    pub(super) fn compute(
        &mut self,
        alu: &Alu,
        channels: Channels,
        observations: &mut Observations,
    ) {
        let predicate = self.predicate_mask(channels);
        let mut enabled = self.execution_mask(channels);
        if !alu.predicate_selects() {
            enabled &= predicate;
        }
        if enabled == 0 {
            return;
        }

        let registers = &mut self.registers;
        let rule = match (alu.path, alu.operation) {
            (Path::WrappingDwords, _) => {
                let execute = match channels.exec_size {
                    1 => wrapping::execute::<u32, 1>,
                    2..=8 => wrapping::execute::<u32, 8>,
                    16 => wrapping::execute::<u32, 16>,
                    _ => wrapping::execute::<u32, 32>,
                };
                return execute(registers, alu, enabled);
            }
            (Path::WrappingQwords, _) => {
                let execute = match channels.exec_size {
                    1 => wrapping::execute::<u64, 1>,
                    2..=8 => wrapping::execute::<u64, 8>,
                    16 => wrapping::execute::<u64, 16>,
                    _ => wrapping::execute::<u64, 32>,
                };
                return execute(registers, alu, enabled);
            }
            (Path::Narrow, _) => {
                let execute = match channels.exec_size {
                    1 => narrow::execute::<1>,
                    2..=8 => narrow::execute::<8>,
                    16 => narrow::execute::<16>,
                    _ => narrow::execute::<32>,
                };
                execute(registers, alu, channels.offset, enabled, predicate)
            }
            (Path::Wide, Operation::Macro(op)) => self.run_macro_step(op, alu, channels, enabled),
            (Path::Wide, _) => wide::execute(registers, alu, channels, enabled, predicate),
        };
        if let Some(rule) = rule {
            observations.note(rule, self.current);
        }
    }
}

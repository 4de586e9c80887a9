//! Tests that run short listings, each of which checks one rule of the hardware.

mod later_gpus;
mod tiger_lake;

use super::registers::Registers;
use super::*;
use crate::isa::{Hardware, Program};
use crate::platform::GpuTarget;

const END: &str = "(W) send.gtwy (8|M0) null r127 null 0x0 0x02000010 {EOT}";

struct Run {
    registers: Registers,
    observations: Observations,
}

impl Run {
    fn dwords<const N: usize>(&self, register: usize) -> [u32; N] {
        let start = register * self.registers.hardware.register_bytes();
        std::array::from_fn(|index| self.registers.dword(start + 4 * index))
    }
}

fn hardware(target: GpuTarget) -> Hardware {
    Hardware::new(target.platform(), 128)
}

/// Runs a thread with this many channels enabled, and with `inputs` in the registers from r1.
fn try_run_on(
    target: GpuTarget,
    listing: &str,
    inputs: &[u32],
    channels: u32,
    spaces: &MemorySpaces,
) -> Result<Run, ExecutionError> {
    let program = Program::parse(&format!("{listing}\n{END}"), hardware(target)).unwrap();
    let payload: Vec<u8> = inputs
        .iter()
        .flat_map(|input| input.to_le_bytes())
        .collect();
    let mut thread = Thread::new(&program, Scratch::default());
    let mut observations = Observations::default();
    thread.start([0; 8], &payload, channels);
    thread.run(1000, spaces, &mut observations)?;
    assert_eq!(thread.status, Status::Ended);
    Ok(Run {
        registers: thread.registers,
        observations,
    })
}

//! Devices: whatever builds a module and runs it, to be compared with the reference.

mod info;
mod job;
mod spec;

pub use info::{Capabilities, DeviceInfo, Nature, Unavailable};
pub use job::{Attempt, DeviceBuffer, DeviceCall, DeviceOutcome, Execution, Job, Memory, Stage, StrayWrite};
pub use spec::{Choice, DeviceSpec, SpecError};

/// Something that runs jobs, one at a time, and outlives the death of its driver.
pub trait Device: Send {
    /// What it is.
    fn info(&self) -> &DeviceInfo;

    /// Builds the job's module, unless it is the last one built, and runs its calls.
    fn run(&mut self, job: &Job) -> Attempt;
}

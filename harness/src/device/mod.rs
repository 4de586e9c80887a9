//! Devices: whatever builds a module and runs it, to be compared with the reference.
//!
//! Drivers crash, hang and call `exit`, so each lives in a worker process, which is this same binary:
//!
//! ```text
//! Supervisor ─► Process ═══ socket ═══► worker_main ─► Backend ─► driver
//! ```
//!
//! A back end only reports what its driver did. The supervisor decides what that counts for.

mod backend;
mod canary;
mod compile;
mod environment;
mod guard;
mod igc;
mod info;
mod job;
mod level_zero;
mod limits;
mod opencl;
mod process;
mod protocol;
mod recording;
mod spec;
mod supervisor;
mod worker;
mod workers;

pub use info::{Api, Capabilities, DeviceInfo, DeviceKind, Unavailable, Vendor};
pub use job::{
    Attempt, BuildArtifacts, DeviceBuffer, DeviceCall, DeviceOutcome, Execution, Job, Stage,
    StrayWrite, needs_address,
};
pub use recording::{Provenance, RecordedSource, Recording};
pub use spec::{Choice, DeviceSpec};
pub use worker::worker_main;
pub use workers::Workers;

/// Something that runs jobs, one at a time, and outlives the death of its driver.
pub trait Device: Send {
    /// What it is.
    fn info(&self) -> &DeviceInfo;

    /// Builds the job's module, unless it is the last one built, and runs its calls.
    fn run(&mut self, job: &Job) -> Attempt;

    /// Those of the last job's build, if that job went no further.
    fn artifacts(&mut self) -> Option<BuildArtifacts> {
        None
    }
}

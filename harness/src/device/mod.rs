//! Devices: whatever builds a module and runs it, to be compared with the reference.
//!
//! Drivers crash, hang and call `exit`, so each lives in a worker process, which is this same
//! binary:
//!
//! ```text
//! Supervisor ─► Process ═══ socket ═══► worker_main ─► Backend ─► driver
//! ```
//!
//! A back end only reports what its driver did. The supervisor makes sure that the driver did it,
//! and the oracle decides whether that counts against the driver.
//!
//! # Files
//!
//! Shared by both processes:
//!
//! - `spec`: a device as `--device` names it. `of_program` is one that a running program uses.
//! - `info`: what an open device is. `capabilities` has what it offers.
//! - `job`: what a device is asked to do, and how that can end.
//! - `protocol`: the messages on the socket.
//! - `canary`: a trivial kernel, for testing a device or a compiler.
//!
//! In the supervising process:
//!
//! - `workers`: opens devices and lists them. `environment` has a worker's variables.
//! - `supervisor`: the one [`Device`], which replaces dead workers and retries crashes.
//! - `process`: talks to one worker process, and explains its death.
//! - `changed_jobs`: gives a device another module or less time than the oracle asks for.
//! - `shared_module`: runs a kernel from a module that several have been copied into.
//! - `probe`: asks a driver's front end for its macros.
//! - `limits`: checks a job against a device's capabilities.
//! - `recording`: checks that recorded machine code was made from a case's kernel.
//!
//! In the worker process, which must never log, since whatever it prints is taken for the driver's:
//!
//! - `worker`: the main loop, which opens one back end.
//! - `backend`: the trait that the back ends `level_zero`, `opencl` and `compile` implement.
//! - `image_codes`: the numbers by which each API names images and samplers.
//! - `guard`: guard bytes around buffers.
//! - `stdout`: catches what a kernel prints.
//! - `build_log`: the wording of failed builds.
//! - `igc`: what the devices that use Intel's compiler have in common.
//!
//! # Adding a device
//!
//! `docs/development.md` has the steps. Only a device that is unlike all the others needs more:
//!
//! - A new [`DeviceKind`]: check the methods of [`DeviceInfo`], which the rest of the harness asks
//!   how to treat a device, and give the kind its words in `report::describe` and `report::issue`.
//! - A new [`Api`]: add an arm to `worker::count_devices`, a table to `promise`, and a C program
//!   to `report::repro`.
//! - A new [`Vendor`]: name its bug tracker in `report::issue::tracker`.

mod backend;
mod build_log;
mod canary;
mod capabilities;
mod changed_jobs;
mod compile;
mod environment;
mod guard;
pub mod igc;
pub mod image_codes;
mod info;
mod job;
mod level_zero;
mod limits;
mod of_program;
mod opencl;
mod probe;
mod process;
mod protocol;
mod recording;
mod shared_module;
mod spec;
mod stdout;
mod supervisor;
mod worker;
mod workers;

pub use capabilities::{
    Capabilities, EmbeddedProfile, FloatAtomic, FloatAtomicFlags, ImageSupport, OpenClFeatures,
};
pub use changed_jobs::WithChangedJobs;
pub use info::{Api, DeviceInfo, DeviceKind, Unavailable, Vendor};
pub use job::{
    Attempt, BuildArtifacts, DeviceBuffer, DeviceCall, DeviceOutcome, Execution, Job, Stage,
    StrayWrite, needs_address,
};
pub use of_program::{Identity, ProgramDevice};
pub use probe::MacroProbe;
pub use recording::{Provenance, RecordedSource, Recording, RecordingError};
pub use shared_module::{InSharedModule, can_share_module};
pub use spec::{Choice, DeviceSpec, virtual_id};
pub use supervisor::INERT_DRIVER;
pub use worker::worker_main;
pub use workers::{Variables, Workers};

/// Something that runs jobs, one at a time, and outlives the death of its driver.
pub trait Device: Send {
    fn info(&self) -> &DeviceInfo;

    /// Builds the job's module, unless it is the last one built, and runs its calls.
    fn run(&mut self, job: &Job) -> Attempt;

    /// Returns the artifacts of the last job's build, if that job only built.
    fn artifacts(&mut self) -> Option<BuildArtifacts> {
        None
    }

    /// Returns what the driver printed during the last job, if it was [reopened](Workers::reopen).
    fn output(&self) -> String {
        String::new()
    }
}

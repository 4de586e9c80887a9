//! The Level Zero back end. Real hardware, the virtual GPU and replay all go through this code.
//!
//! `discover` opens a device, `build` turns a job's module into kernels, and `launch` runs them,
//! with the `images` that they take.

mod build;
mod discover;
mod images;
mod launch;
mod watchdog;

pub use discover::{count_devices, open_replay, open_system, open_virtual};
use zediff_level_zero::{Code, Context, Error, Kernel};
use zediff_virtual_gpu::extension::{Extension, Limits, Notes};

use self::build::Built;
use super::backend::{Announce, Backend};
use super::{BuildArtifacts, DeviceInfo, DeviceOutcome, Job, Stage, StrayWrite};

/// The emulator calls a launch hung once it has run this many machine instructions for each that
/// the reference needed, plus the two allowances below. One instruction of SPIR-V can be a whole
/// routine for each of 16 lanes.
const INSTRUCTIONS_PER_STEP: u64 = 5_000;
const INSTRUCTIONS_PER_ITEM: u64 = 1_000;
const INSTRUCTIONS_PER_LAUNCH: u64 = 20_000_000;
/// A launch with no more steps than this is over before a second core has started on it.
const MAX_SINGLE_CORE_STEPS: u64 = 200_000;

pub struct LevelZero {
    info: DeviceInfo,
    context: Context,
    /// The virtual GPU's extension to the API, which no other driver has.
    extension: Option<Extension>,
    last_build: Option<Built>,
}

/// Why a job ends early.
enum JobError {
    /// A call to the driver failed at this stage.
    Api(Stage, Error),
    Outcome(DeviceOutcome),
}

impl JobError {
    fn unsupported(message: impl ToString) -> Self {
        Self::Outcome(DeviceOutcome::Unsupported(message.to_string()))
    }

    /// Only a lost device and a wait that timed out count against the driver. Any other error code
    /// may be a limit of the device, or a mistake of zediff's.
    fn into_outcome(self) -> DeviceOutcome {
        let (during, error) = match self {
            Self::Api(during, error) => (during, error),
            Self::Outcome(outcome) => return outcome,
        };
        match error.code {
            _ if watchdog::is_lost_device(&error) => DeviceOutcome::Crashed {
                during,
                message: error.to_string(),
            },
            Code::NOT_READY => DeviceOutcome::Hung {
                during,
                message: format!("the device did not finish in time: {error}"),
            },
            _ => DeviceOutcome::Unsupported(error.to_string()),
        }
    }
}

impl Backend for LevelZero {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn run(&mut self, job: &Job, announce: Announce) -> DeviceOutcome {
        let result = self.build_and_launch(job, announce);
        let outcome = result.unwrap_or_else(JobError::into_outcome);
        match self.extension.map(Extension::take_notes) {
            None => outcome,
            Some(Ok(notes)) => add_emulator_notes(outcome, notes),
            Some(Err(error)) => DeviceOutcome::Unsupported(error.to_string()),
        }
    }

    fn needs_restart(&self) -> bool {
        self.context.is_busy()
    }

    fn artifacts(&self) -> Option<BuildArtifacts> {
        self.last_build.as_ref().map(Built::artifacts)
    }
}

impl LevelZero {
    fn build_and_launch(
        &mut self,
        job: &Job,
        announce: Announce,
    ) -> Result<DeviceOutcome, JobError> {
        if let Some(extension) = self.extension {
            let limits = emulator_limits(job);
            extension
                .set_limits(limits)
                .map_err(JobError::unsupported)?;
            extension
                .set_build_time(job.build_timeout)
                .map_err(JobError::unsupported)?;
        }

        announce(Stage::Build, job.build_timeout);
        let mut kernels = self.create_kernels(job)?;
        let sub_group_size = match kernels.last() {
            Some(kernel) => sub_group_size(kernel)?,
            None => None,
        };
        if job.stage == Stage::Build {
            return Ok(DeviceOutcome::Built { sub_group_size });
        }

        // The next job must find the module's variables with their initial values.
        self.last_build.take_if(|built| built.has_global_variables);
        let mut execution = launch::run(&self.context, job, &mut kernels, announce)?;
        execution.sub_group_size = sub_group_size;
        Ok(DeviceOutcome::Ran(Box::new(execution)))
    }
}

/// Returns the size that the compiler chose for a kernel, if the driver tells.
fn sub_group_size(kernel: &Kernel) -> Result<Option<u32>, JobError> {
    match kernel.properties() {
        Ok(properties) if properties.maxSubgroupSize == 0 => Ok(None),
        Ok(properties) => Ok(Some(properties.maxSubgroupSize)),
        Err(error) => Err(JobError::Api(Stage::Build, error)),
    }
}

/// Adds what the virtual GPU saw, and Level Zero has no way to report.
fn add_emulator_notes(mut outcome: DeviceOutcome, notes: Notes) -> DeviceOutcome {
    if let Some(mishap) = notes.mishap {
        return mishap.into();
    }
    if let DeviceOutcome::Ran(execution) = &mut outcome {
        for (address, instruction) in notes.unmapped_stores {
            execution.stray_writes.push(StrayWrite::Unmapped {
                address,
                instruction,
            });
        }
        execution.caveats.extend(notes.caveats);
    }
    outcome
}

fn emulator_limits(job: &Job) -> Limits {
    let cores = match job.reference_steps {
        Some(steps) if steps > MAX_SINGLE_CORE_STEPS => job.cores as u64,
        _ => 1,
    };
    Limits {
        time: job.timeout,
        instructions: instruction_limit(job),
        cores,
    }
}

fn instruction_limit(job: &Job) -> u64 {
    let Some(steps) = job.reference_steps else {
        return u64::MAX;
    };
    let items = job.calls.iter().map(|call| call.launch.items());
    let most_items = items.max().unwrap_or(0);
    INSTRUCTIONS_PER_LAUNCH
        .saturating_add(steps.saturating_mul(INSTRUCTIONS_PER_STEP))
        .saturating_add(most_items.saturating_mul(INSTRUCTIONS_PER_ITEM))
}

//! The Level Zero back end. Real hardware, the virtual GPU and replay all go through this same code.

mod build;
mod discover;
mod launch;

pub use discover::{count, open_replay, open_system, open_virtual};
use zediff_level_zero::{Code, Context, Error};
use zediff_virtual_gpu::extension::{Extension, Limits, Notes};

use self::build::Built;
use super::backend::{Announce, Backend};
use super::{BuildArtifacts, DeviceInfo, DeviceOutcome, Job, Stage, StrayWrite};

/// The emulator calls a launch hung once it has run this many machine instructions for each that the reference
/// needed, plus the two allowances below. One instruction of SPIR-V can be a whole routine for each of 16 lanes.
const INSTRUCTIONS_PER_STEP: u64 = 5_000;
const INSTRUCTIONS_PER_ITEM: u64 = 1_000;
const INSTRUCTIONS_PER_LAUNCH: u64 = 20_000_000;
/// A shorter launch is over before a second core has started on it.
const STEPS_WORTH_SHARING: u64 = 200_000;

pub struct LevelZero {
    info: DeviceInfo,
    context: Context,
    /// Only the virtual GPU has it.
    extension: Option<Extension>,
    built: Option<Built>,
}

/// Why a job ends early.
enum Stop {
    Call(Stage, Error),
    Outcome(DeviceOutcome),
}

impl Stop {
    fn unsupported(message: impl ToString) -> Self {
        Self::Outcome(DeviceOutcome::Unsupported(message.to_string()))
    }
}

impl Backend for LevelZero {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn run(&mut self, job: &Job, announce: Announce) -> DeviceOutcome {
        let result = self.build_and_launch(job, announce);
        let Notes {
            mishap,
            unmapped_stores,
            caveats,
        } = match self.extension.map(Extension::take_notes).transpose() {
            Ok(notes) => notes.unwrap_or_default(),
            Err(mismatch) => return DeviceOutcome::Unsupported(mismatch.to_string()),
        };
        match (mishap, result) {
            (Some(mishap), _) => mishap.into(),
            (None, Ok(DeviceOutcome::Ran(mut execution))) => {
                let strays = unmapped_stores.into_iter().map(|(address, instruction)| {
                    StrayWrite::Unmapped {
                        address,
                        instruction,
                    }
                });
                execution.stray_writes.extend(strays);
                execution.caveats.extend(caveats);
                DeviceOutcome::Ran(execution)
            }
            (None, Ok(outcome) | Err(Stop::Outcome(outcome))) => outcome,
            (None, Err(Stop::Call(during, error))) => outcome_of_error(during, error),
        }
    }

    fn is_spent(&self) -> bool {
        self.context.is_busy()
    }

    fn artifacts(&self) -> Option<BuildArtifacts> {
        self.built.as_ref().map(Built::artifacts)
    }
}

impl LevelZero {
    fn build_and_launch(&mut self, job: &Job, announce: Announce) -> Result<DeviceOutcome, Stop> {
        if let Some(extension) = self.extension {
            let cores = if job.reference_steps > Some(STEPS_WORTH_SHARING) {
                job.cores as u64
            } else {
                1
            };
            let limits = Limits {
                build_time: job.build_timeout,
                time: job.timeout,
                instructions: instruction_limit(job),
                cores,
            };
            extension.set_limits(limits).map_err(Stop::unsupported)?;
        }
        announce(Stage::Build, job.build_timeout);
        let mut kernels = self.kernels(job)?;
        let properties = kernels.last().map(|kernel| kernel.properties()).transpose();
        let properties = properties.map_err(|error| Stop::Call(Stage::Build, error))?;
        let sub_group_size = properties
            .map(|found| found.maxSubgroupSize)
            .filter(|&size| size != 0);
        if job.stage == Stage::Build {
            return Ok(DeviceOutcome::Built { sub_group_size });
        }
        // The next job must find the module's variables as they start.
        self.built.take_if(|built| built.keeps_state);
        launch::run(&self.context, job, &mut kernels, sub_group_size, announce)
            .map(DeviceOutcome::Ran)
    }
}

fn instruction_limit(job: &Job) -> u64 {
    let Some(steps) = job.reference_steps else {
        return u64::MAX;
    };
    let items = job
        .calls
        .iter()
        .map(|call| call.launch.items())
        .max()
        .unwrap_or(0);
    let shares = [
        steps.saturating_mul(INSTRUCTIONS_PER_STEP),
        items.saturating_mul(INSTRUCTIONS_PER_ITEM),
    ];
    shares
        .into_iter()
        .fold(INSTRUCTIONS_PER_LAUNCH, u64::saturating_add)
}

/// Only a lost device and a wait that ran out are the driver's fault. Any other code may be a limit, or our mistake.
fn outcome_of_error(during: Stage, error: Error) -> DeviceOutcome {
    match error.code {
        Code::ERROR_DEVICE_LOST | Code::ERROR_DEVICE_REQUIRES_RESET => DeviceOutcome::Crashed {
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

//! Telling a device that crashed from one that Linux reset because a launch was long.

use std::time::Duration;

use zediff_level_zero::{Code, Error};

use crate::device::{DeviceOutcome, Stage};

/// The i915 driver tests a busy GPU at this interval, and resets one that does not respond.
const HEARTBEAT: Duration = Duration::from_millis(2500);
/// A launch for which the reference needed fewer steps than this cannot take that long on any GPU.
const MIN_STEPS_OF_LONG_LAUNCH: u64 = 1_000_000;

const ADVICE: &str = "Linux's i915 watchdog also resets a GPU whose kernel is merely long; the \
                      boot parameter i915.enable_hangcheck=0 turns it off";

pub fn is_lost_device(error: &Error) -> bool {
    matches!(
        error.code,
        Code::ERROR_DEVICE_LOST | Code::ERROR_DEVICE_REQUIRES_RESET
    )
}

/// Returns the outcome of a launch that lost the device after this long.
pub fn outcome_of_lost_device(
    error: &Error,
    duration: Duration,
    reference_steps: Option<u64>,
) -> DeviceOutcome {
    // The duration has a line of its own, because the first line must be the same in every run.
    let message = format!("{error}\nthe launch had run for {duration:.1?}. {ADVICE}");
    let may_be_long = reference_steps.is_none_or(|steps| steps >= MIN_STEPS_OF_LONG_LAUNCH);
    if duration >= HEARTBEAT && may_be_long {
        return DeviceOutcome::OutOfTime(message);
    }
    DeviceOutcome::Crashed {
        during: Stage::Run,
        message,
    }
}

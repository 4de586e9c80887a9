//! The verdict on a launch that was captured in a running program.
//!
//! Such a case is raw, and its bytes can have more than one *reading*: a number may look like an
//! address, and the runtime may have chosen the size of a group. Each reading is an ordinary case,
//! and takes the ordinary way to its verdict. The launch is `undefined` only if every reading is,
//! and a device fails only on a reading that it was really given.
//!
//! `pointers` finds what may be an address, `typing` gives the bytes their `types`, and `groups` lists
//! the sizes of group. `observed` stands in for the device that ran the launch. `limits` recognises
//! what a case cannot hold.

mod groups;
mod limits;
mod observed;
mod pointers;
mod types;
mod typing;

pub use self::observed::recorded_device;

use zediff_reference::Kernel;

use self::observed::Observed;
use super::{Assessment, Judged, Oracle};
use crate::case::{Case, Recorded};
use crate::device::{Device, DeviceInfo};
use crate::diagnostic::{Diagnostic, Rejection};
use crate::source::unplaced;
use crate::verdict::Verdict;

/// Which reading of a launch is looked for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Goal {
    /// One without undefined behaviour.
    Defined,
    /// One that explains what the program's device computed.
    Matching,
}

impl Oracle {
    /// Judges what a device computed in the program. `driver` is that device in a worker, which is
    /// asked what the program could not tell. A failure here has not been seen twice, and must not
    /// be reported as it is.
    pub fn judge_observed(
        &self,
        case: &Case,
        recorded: &Recorded,
        info: &DeviceInfo,
        mut driver: Option<&mut dyn Device>,
    ) -> Judged {
        let adapted = match &mut driver {
            Some(driver) => self.with_macros_of(case, *driver).map(|with| with.case),
            None => Ok(self.with_derived_macros(case, info)),
        };
        let case = match adapted {
            Ok(case) => case,
            Err(assessment) => return Judged::early(case, *assessment),
        };

        let mut device = Observed::new(info, recorded, driver);
        let evaluate = &mut |case: &Case| self.evaluate(case, &mut device);
        let mut judged = self.judge_readings(case, Goal::Matching, evaluate);
        observed::add_notes(&mut judged.assessment, recorded);
        judged
    }

    /// Makes an ordinary case that builds the module of a raw one. Its arguments are all zero. A
    /// driver may refuse a module for any of its kernels, so every one must be valid.
    pub fn case_for_build(&self, raw: &Case) -> Result<Case, Rejection> {
        let program = self.program(raw)?;
        let mut case = raw.clone();
        typing::retype_constants(&mut case.kernel, &program.module);
        let constants = case.kernel.bind_spec_constants(&program.module)?;
        let entry_points = program.module.entry_points().into_iter();
        let kernels = Rejection::gather(entry_points.map(|name| program.kernel(name, &constants)))?;
        let entry = raw.kernel.entry.as_ref();
        let is_wanted = |kernel: &&Kernel| entry.is_none_or(|it| it.value == kernel.name());
        let (Some(kernel), Some(recorded)) = (kernels.iter().find(is_wanted), &raw.recorded) else {
            return Err(Diagnostic::new("the module has no entry point").into());
        };

        case.kernel.entry = Some(unplaced(kernel.name().to_owned()));
        if let Some(required) = kernel.needs().group_size {
            case.launch.value.group_size = required;
            case.launch.value.dimensions = 3;
        }
        case.args.value.clear();
        for parameter in kernel.parameters() {
            let argument = typing::least_argument(&parameter.ty, &mut case.buffers);
            case.args.value.push(unplaced(argument));
        }
        Ok(typing::readings(&case, recorded, kernel.parameters())?.remove(0))
    }

    /// Judges the readings of a raw case until one meets the goal. Any other case has one reading,
    /// which is the case itself.
    pub(super) fn judge_readings(
        &self,
        case: Case,
        goal: Goal,
        assess: &mut dyn FnMut(&Case) -> Assessment,
    ) -> Judged {
        let Some(recorded) = case.recorded.clone() else {
            return self.judge_with(case, assess);
        };
        let mut judged = self
            .find_reading(&case, &recorded, goal, assess)
            .unwrap_or_else(|rejection| Judged::early(&case, rejection.into()));
        limits::excuse_front_end(&case, &mut judged.assessment);
        judged
    }

    fn find_reading(
        &self,
        raw: &Case,
        recorded: &Recorded,
        goal: Goal,
        assess: &mut dyn FnMut(&Case) -> Assessment,
    ) -> Result<Judged, Rejection> {
        let program = self.program(raw)?;
        let mut raw = raw.clone();
        typing::retype_constants(&mut raw.kernel, &program.module);
        let entry = raw.kernel.entry_point(&program.module)?;
        let kernel = program.kernel(entry, &raw.kernel.bind_spec_constants(&program.module)?)?;
        limits::check_variables(kernel.needs(), recorded)?;

        let launches = groups::launches(&raw.launch, recorded, kernel.needs());
        let mut best: Option<Judged> = None;
        for mut case in typing::readings(&raw, recorded, kernel.parameters())? {
            for &launch in &launches {
                case.launch.value = launch;
                let mut judged = self.judge_with(case.clone(), assess);
                limits::excuse_missing_memory(&raw, recorded, &mut judged.assessment);
                if is_final(&judged.assessment, goal) {
                    return Ok(judged);
                }
                // Only the program's own device may have had another size of group.
                let settles_groups = goal == Goal::Defined && !is_undefined(&judged);
                // Any reading that is defined says more than one that is not.
                if best
                    .as_ref()
                    .is_none_or(|best| is_undefined(best) && !is_undefined(&judged))
                {
                    best = Some(judged);
                }
                if settles_groups {
                    break;
                }
            }
        }
        Ok(best.expect("every launch has a reading"))
    }
}

fn is_undefined(judged: &Judged) -> bool {
    judged.assessment.verdict == Verdict::Undefined
}

/// Whether no other reading need be tried.
fn is_final(assessment: &Assessment, goal: Goal) -> bool {
    match assessment.verdict {
        Verdict::Undefined | Verdict::Inconclusive => false,
        // Another reading may take a number for the address that this one lacked.
        Verdict::Unsupported => assessment.evidence.invalid_access.is_none(),
        Verdict::Diverged => goal == Goal::Defined,
        _ => true,
    }
}

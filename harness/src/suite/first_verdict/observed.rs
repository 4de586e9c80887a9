//! The verdict on what a device computed in a program, and not for zediff.

use std::{mem, slice};

use super::{Evaluator, Offer};
use crate::case::{Case, Ending};
use crate::device::{Api, Choice, Device, DeviceInfo, DeviceSpec};
use crate::diagnostic::Diagnostic;
use crate::oracle::{Judged, recorded_device, unconfirmed};
use crate::suite::device_pool::ChosenDevice;
use crate::text;
use crate::verdict::Verdict;

impl Evaluator<'_> {
    /// Judges what the program's own device computed. A failure counts only if the case shows it
    /// again in a worker, since the program may have written that memory itself.
    pub(super) fn offer_observed(&self, case: &Case, spec: &DeviceSpec) -> Offer {
        let Some(recorded) = &case.recorded else {
            return self.offer(case, slice::from_ref(spec));
        };
        let mut handle = match self.devices.take(spec) {
            Ok(handle) => handle,
            Err(unavailable) => {
                let mut offer = self.offer_recorded(case);
                let note = format!(
                    "zediff cannot open the device itself: {}",
                    unavailable.reason
                );
                offer.assessment.evidence.notes.push(note);
                return offer;
            }
        };
        let info = handle.info().clone();
        let Judged { case, assessment } =
            self.oracle
                .judge_observed(case, recorded, &info, Some(&mut handle));
        let device = Some(ChosenDevice {
            spec: spec.clone(),
            handle,
        });
        if assessment.failure().is_none() {
            return Offer::new(case, device, assessment);
        }

        drop(device);
        let mut again = self.offer(&case, slice::from_ref(spec));
        let is_virtual = matches!(spec, DeviceSpec::Virtual { .. });
        let why = match again.assessment.verdict {
            Verdict::Pass => "the case passes when it runs alone",
            // The emulator cannot run this kernel, which is also why the program's launch failed.
            Verdict::Unsupported if is_virtual && recorded.ending != Ending::Finished => {
                return again;
            }
            Verdict::Unsupported if again.assessment.evidence.unpromised.is_empty() => {
                "the case cannot be run alone"
            }
            _ => return again,
        };
        let reason = Diagnostic::new(format!(
            "this does not count as `{}`, because {why}; the program itself may be the cause, as \
             by writing that memory from another thread",
            assessment.verdict
        ));
        let of_rerun = mem::replace(&mut again.assessment, unconfirmed(assessment, reason));
        again.assessment.diagnostics.extend(of_rerun.diagnostics);
        again
    }

    /// Judges what a device computed in a program, with no way to run the case again.
    pub(super) fn offer_recorded(&self, case: &Case) -> Offer {
        let found = case.recorded.as_ref().ok_or_else(|| {
            Diagnostic::new("the case has no [recorded] results")
                .remedy("`zediff run --save` writes cases that have them")
                .with_verdict(Verdict::Unsupported)
        });
        let (recorded, info) = match found.and_then(|it| Ok((it, recorded_device(it)?))) {
            Ok(found) => found,
            Err(rejection) => return Offer::new(case.clone(), None, rejection.into()),
        };
        let Judged {
            case,
            mut assessment,
        } = self.oracle.judge_observed(case, recorded, &info, None);
        if assessment.failure().is_some() {
            let reason = seen_only_once(assessment.verdict, &case, &info);
            assessment = unconfirmed(assessment, reason);
        }
        Offer {
            recorded_device: Some(info),
            ..Offer::new(case, None, assessment)
        }
    }
}

/// Explains why a recorded failure does not count, and how to make it count.
fn seen_only_once(verdict: Verdict, case: &Case, device: &DeviceInfo) -> Diagnostic {
    let reason = Diagnostic::new(format!(
        "this does not count as `{verdict}`, because it has been seen only once, and the program \
         itself may be the cause"
    ));
    let Some(span) = case.kernel.code.span.in_file() else {
        return reason.remedy("to settle it, `--save` the launch, and run that case on the device");
    };
    let by_name = Choice::Name(device.name.clone());
    let spec = match device.api {
        Api::LevelZero => DeviceSpec::LevelZero(by_name),
        Api::OpenCl | Api::OpenClC => DeviceSpec::OpenCl(by_name),
    };
    let command = text::shell_line(["zediff", &span.source.name, "--device", &spec.to_string()]);
    reason.remedy(format!(
        "to settle it, run this where the device is: {command}"
    ))
}

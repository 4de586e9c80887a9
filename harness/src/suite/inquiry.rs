//! What is done with a finding once it is shrunk: finding its culprit, its cause, a workaround, and
//! which other installs of the compiler have it.

use std::time::{Duration, Instant};

use super::device_pool::ChosenDevice;
use super::triage::{Triage, resets_gpu};
use crate::culprit::{self, Culprit, Stage, Subject};
use crate::device::{Device, DeviceSpec, Variables};
use crate::interrupt;
use crate::oracle::{Assessment, DecidedBy};
use crate::results::{CompilerCheck, Finding, WorkaroundSearch};
use crate::signature::{Cause, Signature};
use crate::text;
use crate::verdict::{Status, Verdict};

/// The time for each of these steps, beyond that for shrinking.
const TIME_FOR_STEP: Duration = Duration::from_secs(30);

fn in_time<T>(work: impl FnOnce() -> T) -> T {
    interrupt::until(Instant::now() + TIME_FOR_STEP, work)
}

impl Triage<'_> {
    pub(super) fn find_culprit(&self, finding: &Finding, device: &ChosenDevice) -> Option<Culprit> {
        (self.show_activity)("looking for the culprit");
        let info = device.handle.info();
        let subject = Subject {
            oracle: self.oracle,
            case: &finding.case,
            assessment: &finding.minimized.as_ref()?.assessment,
            reproducer: finding.reproducer.as_ref()?,
            device: info,
            reopen: &|variables| self.devices.reopen(&device.spec, info, variables),
        };
        let started = Instant::now();
        let culprit = in_time(|| match culprit::find_culprit(&subject)? {
            Culprit::NotPlaced { .. } if interrupt::must_stop() => Some(Culprit::NotPlaced {
                reason: "the search ran out of time, or was interrupted".to_owned(),
            }),
            culprit => Some(culprit),
        })?;
        tracing::debug!(stage = %culprit.stage(), elapsed = ?started.elapsed(), "placed");
        Some(culprit)
    }

    /// Does the runs that only a finding with a report is worth. `others` are the run's devices.
    pub fn complete(
        &self,
        finding: &mut Finding,
        device: &mut ChosenDevice,
        others: &[DeviceSpec],
    ) {
        let Some(minimized) = &finding.minimized else {
            return;
        };
        if !matches!(minimized.assessment.decided_by, DecidedBy::Device(_)) {
            return;
        }
        finding.compilers =
            in_time(|| self.compare_installs(finding, &minimized.assessment, device, others));

        let info = device.handle.info().clone();
        let can_run = info.compiles_and_runs() && !info.capabilities.executes_nothing;
        if !can_run || resets_gpu(minimized.assessment.verdict, &info) {
            return;
        }
        (self.show_activity)("looking for a workaround");
        let reopen = |variables: &Variables| self.devices.reopen(&device.spec, &info, variables);
        let stage = finding.culprit.as_ref().map(Culprit::stage);
        let (case, handle) = (&finding.original, &mut device.handle);
        finding.workaround =
            in_time(
                || match culprit::find_workaround(self.oracle, case, stage, handle, &reopen) {
                    Some(workaround) => WorkaroundSearch::Found(workaround),
                    None if interrupt::must_stop() => WorkaroundSearch::Unfinished,
                    None => WorkaroundSearch::NoneFound,
                },
            );
    }

    /// Runs the shrunk case with each other install of IGC that is given for the device's target.
    fn compare_installs(
        &self,
        finding: &Finding,
        failure: &Assessment,
        device: &ChosenDevice,
        others: &[DeviceSpec],
    ) -> Vec<CompilerCheck> {
        let mut checks = Vec::new();
        for spec in others
            .iter()
            .filter(|it| it.without_path() == device.spec.without_path())
        {
            let (compiler, verdict, is_alike) = if *spec == device.spec {
                (device.handle.info().compiler(), failure.verdict, true)
            } else if let Ok(mut other) = self.devices.take(spec) {
                let assessment = self.oracle.evaluate(&finding.case, &mut other);
                (
                    other.info().compiler(),
                    assessment.verdict,
                    assessment.fails_like(failure),
                )
            } else {
                continue;
            };
            let is_right = verdict == Verdict::Pass
                || (verdict.status() == Status::Clean && failure.verdict != Verdict::Diverged);
            checks.extend(compiler.map(|compiler| CompilerCheck {
                compiler,
                verdict,
                has_fault: (is_alike || is_right).then_some(is_alike),
            }));
        }
        if checks.len() < 2 {
            checks.clear();
        }
        checks
    }
}

/// Names a cause after its culprit and the guilty operation. The operations that the shrunk kernel
/// needs, which its signature lists, stand in for whatever is not known.
pub fn cause(culprit: Option<&Culprit>, signature: &Signature, failure: &Assessment) -> Cause {
    let needed = text::joined(signature.operations(), "+");
    let Some(culprit) = culprit.filter(|it| it.stage() != Stage::NotPlaced) else {
        return Cause::new([signature]);
    };

    let mut parts = Vec::new();
    let has_died = matches!(failure.verdict, Verdict::Crashed | Verdict::Hung);
    if failure.verdict != Verdict::Diverged {
        parts.push(failure.verdict.to_string());
    }
    let stage = culprit.stage();
    parts.push(stage.to_string());
    // The reader and the library have the same faults under other names of their passes.
    if !matches!(stage, Stage::Reader | Stage::Library) {
        parts.extend(culprit.pass().map(str::to_owned));
    }
    match culprit.operation_of_cause() {
        Some(operation) => parts.push(operation),
        None if stage == Stage::SimdWidth => {}
        // One of the optimiser's many passes is a narrow enough place for a crash.
        None if has_died && stage == Stage::Optimizer => {}
        None => parts.push(needed),
    }
    Cause::new(parts)
}

//! What happens to a finding between its verdict and its report.

use std::time::Duration;

use super::devices::Handle;
use crate::case::{Case, Text};
use crate::device::{Device, DeviceSpec, Nature};
use crate::report::{Finding, Minimized, Reproduced};
use crate::shrink::{self, Progress};
use crate::source::{Placed, Source};
use crate::verdict::{Ground, Judge, Ruling, Verdict};
use crate::words;

/// How often the case of a `diverged` report is run, to tell a steady fault from a flaky one.
const RERUNS: usize = 5;

#[derive(Clone, Copy)]
pub struct Shrinking {
    /// For one finding.
    pub budget: Duration,
    /// Whether to shrink hangs on real hardware, where each try resets the GPU.
    pub real_hangs: bool,
}

pub struct FollowUp<'a> {
    pub judge: &'a Judge,
    pub shrinking: Option<Shrinking>,
    pub show_activity: &'a dyn Fn(&str),
}

impl FollowUp<'_> {
    pub fn study(&self, mut case: Case, ruling: &Ruling, device: Option<&mut (DeviceSpec, Handle)>) -> Finding {
        if ruling.remarks.recording.is_none() {
            case.kernel.recording = None;
        }
        let map = self.judge.map(&case, ruling);
        let mut finding = Finding { case, map, source: None, device: None, minimized: None, reproduced: None };
        let (Some((spec, device)), Ground::Device(_)) = (device, ruling.ground) else { return finding };
        finding.device = Some(match spec {
            // An id has no install path in it.
            DeviceSpec::Virtual { igc: Some(_) } | DeviceSpec::Compile { .. } => spec.to_string(),
            _ => device.info().id.clone(),
        });

        let Ok(program) = self.judge.program(&finding.case) else { return finding };
        // A report is best with no need of a front end. But a recording is tied to its kernel's source, and text
        // may number the ids anew, so it takes a run to know that the fault is still there: too dear for a hang.
        if finding.case.kernel.recording.is_none() && !program.is_assembled && ruling.verdict != Verdict::Hung {
            let as_text = finding.case.clone().with_assembly(program.module.to_assembly());
            if self.judge.rule(&as_text, device).verdict == ruling.verdict {
                finding.source = program.source.clone().map(|source| (finding.case.kernel.code.language, source));
                finding.case = as_text;
            }
        }

        let resets_gpu = ruling.verdict == Verdict::Hung && device.info().nature == Nature::Real;
        if let Some(shrinking) = self.shrinking.filter(|shrinking| shrinking.real_hangs || !resets_gpu) {
            self.minimize(&mut finding, ruling, shrinking, program.module.instruction_count(), device);
        }
        if let Some(recording) = self.judge.record(&finding.case, device) {
            let (text, place) = (Source::new("recording", recording.text()), finding.case.kernel.code.place.clone());
            finding.case.kernel.recording = Some(Placed { value: Text::Inline(text), place });
        }
        finding
    }

    fn minimize(
        &self,
        finding: &mut Finding,
        ruling: &Ruling,
        shrinking: Shrinking,
        instructions: usize,
        device: &mut Handle,
    ) {
        let mut oracle = |candidate: &Case, Progress { pass, best }: Progress| {
            (self.show_activity)(&format!("shrinking the {pass}, now {}", words::launch(&best.launch)));
            self.judge.rule(candidate, device)
        };
        if let Some(shrunk) = shrink::shrink(&finding.case, ruling, shrinking.budget, &mut oracle) {
            finding.case = shrunk.case;
            finding.minimized = Some(Minimized {
                instructions,
                ruling: shrunk.ruling,
                candidates: shrunk.candidates,
                ran_out_of_time: shrunk.ran_out_of_time,
            });
        }
        if ruling.verdict == Verdict::Diverged {
            (self.show_activity)("running it again");
            let failed = (0..RERUNS).filter(|_| self.judge.rule(&finding.case, device).fails_like(ruling)).count();
            finding.reproduced = Some(Reproduced { runs: RERUNS, failed });
        }
    }
}

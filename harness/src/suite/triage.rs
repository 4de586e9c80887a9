//! What happens to a finding between its verdict and its report.

use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::devices::{Devices, Handle};
use crate::case::{Case, Language, Text};
use crate::device::{Device, DeviceSpec, Stage};
use crate::frontend::Program;
use crate::oracle::{Assessment, DecidedBy, Oracle};
use crate::results::{Finding, InstructionCounts, Minimized, Reproduced};
use crate::shrink::{self, ShrinkContext, Shrunk};
use crate::source::{SourceFile, Spanned};
use crate::verdict::{Status, Verdict};
use crate::{interrupt, ir, text};

/// How often a case is run again to tell a steady fault from a flaky one, and how often to learn a flaky one's rate.
const RERUNS: [usize; 2] = [5, 40];
/// The chance that a candidate which has a flaky fault is taken for one without.
const MISS_RATE: f64 = 0.02;
const STEADINESS_BUDGET: Duration = Duration::from_secs(20);
/// Beyond the budget for shrinking, for the last runs of the smallest case.
const TIME_TO_CONFIRM: Duration = Duration::from_secs(10);
const UNOPTIMIZED: &str = "-cl-opt-disable";

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Shrinking {
    /// For one finding.
    pub budget: Duration,
    /// Whether to shrink hangs on real hardware, where each try resets the GPU.
    pub real_hangs: bool,
}

pub struct Triage<'a> {
    pub oracle: &'a Oracle,
    pub devices: &'a Devices,
    pub shrinking: Option<Shrinking>,
    pub show_activity: &'a dyn Fn(&str),
}

impl Triage<'_> {
    /// What is known of a finding before any more runs.
    pub fn outline(
        &self,
        mut case: Case,
        assessment: &Assessment,
        device: Option<&(DeviceSpec, Handle)>,
    ) -> Finding {
        if assessment.evidence.recording.is_none() {
            case.kernel.recording = None;
        }
        let mut finding = Finding::new(case, self.oracle.settings().as_arguments());
        if let (Some((spec, device)), DecidedBy::Device(_)) = (device, assessment.decided_by) {
            finding.device = Some(match spec {
                // An id has no install path in it.
                DeviceSpec::Virtual { igc: Some(_) } | DeviceSpec::Compile { .. } => {
                    spec.to_string()
                }
                _ => device.info().id.clone(),
            });
        }
        finding
    }

    pub fn study(
        &self,
        case: Case,
        assessment: &Assessment,
        device: Option<&mut (DeviceSpec, Handle)>,
    ) -> Finding {
        let mut finding = self.outline(case, assessment, device.as_deref());
        let case = finding.case.clone();
        finding.map = interrupt::with_grace(|| self.oracle.work_item_map(&case, assessment));
        match (device, assessment.decided_by) {
            (Some((spec, device)), DecidedBy::Device(_)) => {
                self.study_device(&mut finding, assessment, spec, device)
            }
            _ => {
                (self.show_activity)("reducing the front end's input");
                let shrunk = self.shrinking.and_then(|it| {
                    shrink::shrink_source(&case, assessment, self.oracle, it.budget)
                });
                self.adopt(&mut finding, shrunk);
            }
        }
        let module = finding
            .reproducer
            .as_ref()
            .map(|reproducer| &reproducer.program.module);
        let settled = finding.minimized.as_ref().filter(|minimized| {
            !minimized.was_cut_short && assessment.verdict == Verdict::Diverged
        });
        let observe =
            |minimized: &Minimized| self.oracle.run_traced(&finding.case, &minimized.assessment);
        let observed = interrupt::with_grace(|| settled.and_then(observe));
        finding.signature = Some(shrink::signature(
            finding.assessment(assessment),
            module,
            observed.as_ref(),
        ));
        finding
    }

    fn study_device(
        &self,
        finding: &mut Finding,
        assessment: &Assessment,
        spec: &DeviceSpec,
        device: &mut Handle,
    ) {
        let Ok(program) = interrupt::with_grace(|| self.oracle.program(&finding.case)) else {
            return;
        };
        if !program.is_assembled {
            self.shed_front_end(finding, assessment, &program, device);
        }
        shed_debug_paths(finding, &program);

        let resets_gpu = assessment.verdict == Verdict::Hung && device.info().is_real();
        if let Some(shrinking) = self
            .shrinking
            .filter(|shrinking| shrinking.real_hangs || !resets_gpu)
        {
            interrupt::until(Instant::now() + shrinking.budget + TIME_TO_CONFIRM, || {
                self.minimize(finding, assessment, shrinking.budget, spec, device);
                finding.unoptimized = self.without_optimiser(&finding.case, device);
            });
        }

        let is_built = assessment.decided_by == DecidedBy::Device(Stage::Run)
            || assessment.verdict == Verdict::KernelMissing;
        if let Some((artifacts, recording)) = is_built
            .then(|| self.oracle.artifacts(&finding.case, device))
            .flatten()
        {
            finding.artifacts = artifacts;
            finding.case.kernel.recording = recording.map(|recording| Spanned {
                value: Text::Inline(SourceFile::new("recording", recording.text())),
                span: finding.case.kernel.code.span.clone(),
            });
        }
        finding.reproducer = interrupt::with_grace(|| {
            self.oracle
                .reproducer(&finding.case, finding.assessment(assessment), device.info())
        });
    }

    /// The verdict with the driver's optimiser off, if that can be had.
    fn without_optimiser(&self, case: &Case, device: &mut Handle) -> Option<Verdict> {
        let options = &case.kernel.build_options;
        if device.info().replays() || options.contains("opt-disable") {
            return None;
        }
        let mut unoptimized = case.clone();
        unoptimized.kernel.build_options = format!("{options} {UNOPTIMIZED}").trim().to_owned();
        let verdict = self.oracle.evaluate(&unoptimized, device).verdict;
        matches!(verdict.status(), Status::Clean | Status::Finding).then_some(verdict)
    }

    /// A report is best with no need of a front end. But a recording is tied to its kernel's source, and text may
    /// number the ids anew, so it takes a run to know that the fault is still there: too dear for a hang.
    fn shed_front_end(
        &self,
        finding: &mut Finding,
        assessment: &Assessment,
        program: &Program,
        device: &mut Handle,
    ) {
        let as_text = finding
            .case
            .clone()
            .with_assembly(program.module.to_assembly());
        let code = &finding.original.kernel.code;
        finding.source = program.source.clone().map(|source| (code.language, source));
        let options = code.compile_options.iter().map(String::as_str);
        let mut texts = program
            .source
            .iter()
            .map(|source| source.text.as_str())
            .chain(options);
        if code.language == Language::OpenClC && texts.any(|text| text.contains("include"))
            || !code.link.is_empty()
        {
            finding.original = as_text.clone();
        }
        let can_try =
            finding.case.kernel.recording.is_none() && assessment.verdict != Verdict::Hung;
        if can_try && self.oracle.evaluate(&as_text, device).verdict == assessment.verdict {
            finding.case = as_text;
        }
    }

    fn minimize(
        &self,
        finding: &mut Finding,
        assessment: &Assessment,
        budget: Duration,
        spec: &DeviceSpec,
        device: &mut Handle,
    ) {
        let started = Instant::now();
        let first = self.rerun(&finding.case, assessment, budget, device);
        let rate = (first.failed + 1) as f64 / (first.runs + 1) as f64;
        let repeats = (MISS_RATE.ln() / (1.0 - rate).ln()).ceil().max(1.0) as usize;

        // Replaying builds nothing, and real hardware takes one launch at a time.
        let can_share = device.info().runs_in_parallel();
        let others = (1..self.oracle.settings().threads).filter(|_| can_share);
        let mut others: Vec<_> = others.map_while(|_| self.devices.take(spec).ok()).collect();
        let devices = [&mut *device]
            .into_iter()
            .chain(&mut others)
            .map(|it| it as &mut dyn Device)
            .collect();
        let show = |pass: &str, best: &Case| {
            let size = self.instructions(best);
            (self.show_activity)(&format!(
                "shrinking the {pass}, now {size} instructions and {}",
                text::launch(&best.launch)
            ));
        };
        let time_left = budget.saturating_sub(started.elapsed());
        let means = ShrinkContext {
            oracle: self.oracle,
            devices,
            budget: time_left,
            repeats,
            show: &show,
        };
        let shrunk = shrink::shrink(&finding.case, assessment, means);
        finding.reproduced = match &shrunk {
            Some(shrunk) => Some(self.rerun(&shrunk.case, assessment, budget, device))
                .filter(|count| count.runs > 0),
            None => Some(Reproduced {
                runs: first.runs + 1,
                failed: first.failed + 1,
            }),
        };
        self.adopt(finding, shrunk);
    }

    /// How often a divergence that is not to be shrunk comes again. An emulator does the same every time.
    pub fn steadiness(
        &self,
        case: &Case,
        assessment: &Assessment,
        device: &mut Handle,
    ) -> Option<Reproduced> {
        (assessment.verdict == Verdict::Diverged && device.info().is_real()).then(|| {
            let Reproduced { runs, failed } =
                self.rerun(case, assessment, STEADINESS_BUDGET, device);
            Reproduced {
                runs: runs + 1,
                failed: failed + 1,
            }
        })
    }

    /// At least once, and then for at most a quarter of the budget. A run that is cut short does not count.
    fn rerun(
        &self,
        case: &Case,
        assessment: &Assessment,
        budget: Duration,
        device: &mut Handle,
    ) -> Reproduced {
        (self.show_activity)("running it again");
        let (deadline, mut count) = (
            Instant::now() + budget / 4,
            Reproduced { runs: 0, failed: 0 },
        );
        while !interrupt::must_stop() {
            let again = self.oracle.evaluate(case, device);
            if again.verdict.status() == Status::Incomplete {
                break;
            }
            count.runs += 1;
            count.failed += usize::from(again.fails_like(assessment));
            if count.runs >= RERUNS[usize::from(count.failed < count.runs)]
                || Instant::now() >= deadline
            {
                break;
            }
        }
        count
    }

    fn adopt(&self, finding: &mut Finding, shrunk: Option<Shrunk>) {
        let Some(Shrunk {
            case,
            assessment,
            candidates,
            was_cut_short,
        }) = shrunk
        else {
            return;
        };
        let instructions =
            [&finding.case, &case].map(|case| interrupt::with_grace(|| self.instructions(case)));
        finding.minimized = Some(Minimized {
            instructions: InstructionCounts {
                before: instructions[0],
                after: instructions[1],
            },
            assessment,
            candidates,
            was_cut_short,
        });
        finding.case = case;
    }

    /// Where there is no module, lines of text.
    fn instructions(&self, case: &Case) -> usize {
        let code = &case.kernel.code;
        let lines = |_| {
            code.text
                .read(&code.span)
                .map_or(0, |source| source.text.lines().count())
        };
        self.oracle
            .program(case)
            .map_or_else(lines, |program| program.module.instruction_count())
    }
}

/// Debug information names folders, and so users and projects. Only strings change, which no code depends on.
fn shed_debug_paths(finding: &mut Finding, program: &Program) {
    if let Some((Language::LlvmAssembly, source)) = &mut finding.source {
        *source = SourceFile::new(&source.name, ir::llvm_without_debug_paths(&source.text));
    }
    let Some(module) = ir::without_debug_paths(&program.module) else {
        return;
    };
    // A recording holds the module that it was made from, with its paths, and fits no other.
    if finding.case.kernel.recording.is_none() {
        finding.case = finding.case.clone().with_assembly(module.to_assembly());
        finding.original = finding.case.clone();
    }
}

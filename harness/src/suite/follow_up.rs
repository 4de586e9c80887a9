//! What happens to a finding between its verdict and its report.

use std::time::{Duration, Instant};

use super::devices::{Devices, Handle};
use crate::case::{Case, Language, Text};
use crate::device::{Device, DeviceSpec, Nature, Stage};
use crate::frontend::Program;
use crate::report::{Finding, Minimized, Reproduced};
use crate::shrink::{self, Means, Shrunk};
use crate::source::{Placed, Source};
use crate::verdict::{Ground, Judge, Ruling, Status, Verdict};
use crate::{interrupt, words};

/// How often a case is run again to tell a steady fault from a flaky one, and how often to learn a flaky one's rate.
const RERUNS: [usize; 2] = [5, 40];
/// The chance that a candidate which has a flaky fault is taken for one without.
const MISS_RATE: f64 = 0.02;
const STEADINESS_BUDGET: Duration = Duration::from_secs(20);
const UNOPTIMIZED: &str = "-cl-opt-disable";

#[derive(Clone, Copy)]
pub struct Shrinking {
    /// For one finding.
    pub budget: Duration,
    /// Whether to shrink hangs on real hardware, where each try resets the GPU.
    pub real_hangs: bool,
}

pub struct FollowUp<'a> {
    pub judge: &'a Judge,
    pub devices: &'a Devices,
    pub shrinking: Option<Shrinking>,
    pub show_activity: &'a dyn Fn(&str),
}

impl FollowUp<'_> {
    pub fn study(&self, mut case: Case, ruling: &Ruling, device: Option<&mut (DeviceSpec, Handle)>) -> Finding {
        if ruling.remarks.recording.is_none() {
            case.kernel.recording = None;
        }
        let mut finding = Finding::new(case.clone(), self.judge.map(&case, ruling));
        match (device, ruling.ground) {
            (Some((spec, device)), Ground::Device(_)) => self.study_device(&mut finding, ruling, spec, device),
            _ => {
                (self.show_activity)("reducing the front end's input");
                let shrunk = self.shrinking.and_then(|it| shrink::shrink_source(&case, ruling, self.judge, it.budget));
                self.adopt(&mut finding, shrunk);
            }
        }
        let module = finding.exhibit.as_ref().map(|exhibit| &exhibit.program.module);
        let settled = finding
            .minimized
            .as_ref()
            .filter(|minimized| !minimized.was_cut_short && ruling.verdict == Verdict::Diverged);
        let observed = settled.and_then(|minimized| self.judge.observe(&finding.case, &minimized.ruling));
        finding.signature = shrink::signature(finding.ruling(ruling), module, observed.as_ref());
        finding
    }

    fn study_device(&self, finding: &mut Finding, ruling: &Ruling, spec: &DeviceSpec, device: &mut Handle) {
        finding.device = Some(match spec {
            // An id has no install path in it.
            DeviceSpec::Virtual { igc: Some(_) } | DeviceSpec::Compile { .. } => spec.to_string(),
            _ => device.info().id.clone(),
        });
        let Ok(program) = self.judge.program(&finding.case) else { return };
        if !program.is_assembled {
            self.shed_front_end(finding, ruling, &program, device);
        }

        let nature = device.info().nature;
        let resets_gpu = ruling.verdict == Verdict::Hung && nature == Nature::Real;
        if let Some(shrinking) = self.shrinking.filter(|shrinking| shrinking.real_hangs || !resets_gpu) {
            self.minimize(finding, ruling, shrinking.budget, spec, device);
            let mut unoptimized = finding.case.clone();
            let options = &mut unoptimized.kernel.build_options;
            if nature != Nature::Replayed && !options.contains("opt-disable") {
                *options = format!("{options} {UNOPTIMIZED}").trim().to_owned();
                let verdict = Some(self.judge.rule(&unoptimized, device).verdict);
                finding.unoptimized = verdict.filter(|it| matches!(it.status(), Status::Clean | Status::Finding));
            }
        }

        let is_built = ruling.ground == Ground::Device(Stage::Run) || ruling.verdict == Verdict::KernelMissing;
        if let Some((products, recording)) = is_built.then(|| self.judge.products(&finding.case, device)).flatten() {
            finding.products = products;
            finding.case.kernel.recording = recording.map(|recording| Placed {
                value: Text::Inline(Source::new("recording", recording.text())),
                place: finding.case.kernel.code.place.clone(),
            });
        }
        finding.exhibit = self.judge.exhibit(&finding.case, finding.ruling(ruling), device.info());
    }

    /// A report is best with no need of a front end. But a recording is tied to its kernel's source, and text may
    /// number the ids anew, so it takes a run to know that the fault is still there: too dear for a hang.
    fn shed_front_end(&self, finding: &mut Finding, ruling: &Ruling, program: &Program, device: &mut Handle) {
        let as_text = finding.case.clone().with_assembly(program.module.to_assembly());
        let code = &finding.original.kernel.code;
        finding.source = program.source.clone().map(|source| (code.language, source));
        let options = code.compile_options.iter().map(String::as_str);
        let mut texts = program.source.iter().map(|source| source.text.as_str()).chain(options);
        if code.language == Language::OpenClC && texts.any(|text| text.contains("include")) || !code.link.is_empty() {
            finding.original = as_text.clone();
        }
        let can_try = finding.case.kernel.recording.is_none() && ruling.verdict != Verdict::Hung;
        if can_try && self.judge.rule(&as_text, device).verdict == ruling.verdict {
            finding.case = as_text;
        }
    }

    fn minimize(
        &self,
        finding: &mut Finding,
        ruling: &Ruling,
        budget: Duration,
        spec: &DeviceSpec,
        device: &mut Handle,
    ) {
        let first = self.rerun(&finding.case, ruling, budget, device);
        let rate = (first.failed + 1) as f64 / (first.runs + 1) as f64;
        let repeats = (MISS_RATE.ln() / (1.0 - rate).ln()).ceil().max(1.0) as usize;

        // Replaying builds nothing, and real hardware takes one launch at a time.
        let can_share = matches!(device.info().nature, Nature::Emulated | Nature::Compiler);
        let others = (1..self.judge.settings().threads).filter(|_| can_share);
        let mut others: Vec<_> = others.map_while(|_| self.devices.take(spec).ok()).collect();
        let devices = [&mut *device].into_iter().chain(&mut others).map(|it| it as &mut dyn Device).collect();
        let show = |pass: &str, best: &Case| {
            let size = self.instructions(best);
            (self.show_activity)(&format!(
                "shrinking the {pass}, now {size} instructions and {}",
                words::launch(&best.launch)
            ));
        };
        let shrunk =
            shrink::shrink(&finding.case, ruling, Means { judge: self.judge, devices, budget, repeats, show: &show });
        finding.reproduced = Some(match &shrunk {
            Some(shrunk) => self.rerun(&shrunk.case, ruling, budget, device),
            None => Reproduced { runs: first.runs + 1, failed: first.failed + 1 },
        });
        self.adopt(finding, shrunk);
    }

    /// How often a divergence that is not to be shrunk comes again. An emulator does the same every time.
    pub fn steadiness(&self, case: &Case, ruling: &Ruling, device: &mut Handle) -> Option<Reproduced> {
        (ruling.verdict == Verdict::Diverged && device.info().nature == Nature::Real).then(|| {
            let Reproduced { runs, failed } = self.rerun(case, ruling, STEADINESS_BUDGET, device);
            Reproduced { runs: runs + 1, failed: failed + 1 }
        })
    }

    /// At least once, and then for at most a quarter of the budget.
    fn rerun(&self, case: &Case, ruling: &Ruling, budget: Duration, device: &mut Handle) -> Reproduced {
        (self.show_activity)("running it again");
        let (deadline, mut count) = (Instant::now() + budget / 4, Reproduced { runs: 0, failed: 0 });
        loop {
            count.runs += 1;
            count.failed += usize::from(self.judge.rule(case, device).fails_like(ruling));
            if count.runs >= RERUNS[usize::from(count.failed < count.runs)]
                || Instant::now() >= deadline
                || interrupt::is_asked()
            {
                return count;
            }
        }
    }

    fn adopt(&self, finding: &mut Finding, shrunk: Option<Shrunk>) {
        let Some(Shrunk { case, ruling, candidates, was_cut_short }) = shrunk else { return };
        let instructions = [&finding.case, &case].map(|case| self.instructions(case));
        finding.minimized = Some(Minimized { instructions, ruling, candidates, was_cut_short });
        finding.case = case;
    }

    /// Where there is no module, lines of text.
    fn instructions(&self, case: &Case) -> usize {
        let code = &case.kernel.code;
        let lines = |_| code.text.read(&code.place).map_or(0, |source| source.text.lines().count());
        self.judge.program(case).map_or_else(lines, |program| program.module.instruction_count())
    }
}

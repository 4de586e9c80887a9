//! What happens to a finding between its verdict and its report: it is run again, shrunk, tried
//! without the optimiser, and given its signature and its cause.

use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::device_pool::{ChosenDevice, DeviceHandle, DevicePool};
use super::inquiry;
use super::stand_alone::StandAlone;
use crate::case::{Case, Text};
use crate::device::{Device, DeviceInfo, DeviceSpec, Stage, Variables};
use crate::oracle::{Assessment, DecidedBy, Oracle};
use crate::results::{Finding, InstructionCounts, Minimized, Reproduced};
use crate::shrink::{self, ShrinkContext, Shrunk};
use crate::signature::{Bug, Signature};
use crate::source::SourceFile;
use crate::verdict::{Status, Verdict};
use crate::{interrupt, text};

/// How often a case is run again to tell a steady failure from a flaky one.
const RERUNS: usize = 5;
/// How often a flaky case is run again to learn its rate of failure.
const FLAKY_RERUNS: usize = 40;
/// The accepted chance that a candidate which still has a flaky bug passes all of its tries.
const MISS_RATE: f64 = 0.02;
/// The budget of a finding that is not shrunk. As with any budget, reruns take a quarter of it.
const UNSHRUNK_BUDGET: Duration = Duration::from_secs(20);
/// The time beyond the budget for shrinking that the last runs of the smallest case may take.
const TIME_TO_CONFIRM: Duration = Duration::from_secs(10);

/// The user's options for shrinking.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Shrinking {
    /// The time allowed for one finding.
    pub budget: Duration,
    /// Whether to shrink hangs on real hardware, where each try resets the GPU.
    pub real_hangs: bool,
}

/// Whether each try at shrinking a failure with this verdict would reset a real GPU.
pub fn resets_gpu(verdict: Verdict, device: &DeviceInfo) -> bool {
    verdict == Verdict::Hung && device.is_real()
}

/// Gathers the evidence for findings.
pub struct Triage<'a> {
    pub oracle: &'a Oracle,
    pub devices: &'a DevicePool,
    pub shrinking: Option<Shrinking>,
    pub show_activity: &'a dyn Fn(&str),
}

impl Triage<'_> {
    /// Returns what is known of a finding before any more runs.
    pub fn unshrunk_finding(
        &self,
        mut case: Case,
        assessment: &Assessment,
        device: Option<&ChosenDevice>,
    ) -> Finding {
        if assessment.evidence.recording.is_none() {
            case.kernel.recording = None;
        }
        let mut finding = Finding::new(case, self.oracle.settings().as_arguments());
        if let (Some(device), DecidedBy::Device(_)) = (device, assessment.decided_by) {
            finding.device = Some(match &device.spec {
                // A device's id leaves out the install path, which these need to be run again.
                DeviceSpec::Virtual { igc: Some(_), .. } | DeviceSpec::Compile { .. } => {
                    device.spec.to_string()
                }
                _ => device.handle.info().id.clone(),
            });
        }
        finding
    }

    /// Does all the further runs of a finding, and returns what its report needs. `assessment` is
    /// of `substitute`, if there is one, and `case` is then only kept for the record.
    pub fn investigate(
        &self,
        case: Case,
        substitute: Option<Case>,
        assessment: &Assessment,
        device: Option<&mut ChosenDevice>,
    ) -> Finding {
        let mut finding = self.unshrunk_finding(case, assessment, device.as_deref());
        let failing_case = substitute.as_ref().unwrap_or(&finding.case);
        if failing_case.launch.value == finding.case.launch.value {
            finding.map =
                interrupt::with_grace(|| self.oracle.work_item_map(failing_case, assessment));
        }
        match (device, assessment.decided_by) {
            (Some(device), DecidedBy::Device(_)) => {
                self.investigate_device(&mut finding, substitute, assessment, device)
            }
            _ => self.investigate_front_end(&mut finding, assessment),
        }
        let (signature, needed) = self.signatures(&finding, assessment);
        tracing::debug!(%signature, "triaged");
        let failure = finding.assessment(assessment);
        let is_shrunk = finding.minimized.is_some();
        let cause = is_shrunk.then(|| inquiry::cause(finding.culprit.as_ref(), &needed, failure));
        let module = finding.reproducer.as_ref().map(|it| &it.program.module);
        let trigger = module
            .filter(|_| is_shrunk)
            .and_then(|it| shrink::trigger(failure, it));
        finding.bug = Some(Bug {
            signature,
            cause,
            trigger,
        });
        finding
    }

    /// Counts how often a divergence that will not be shrunk comes again. Only a real device can be
    /// flaky.
    pub fn check_for_flakiness(
        &self,
        case: &Case,
        assessment: &Assessment,
        device: &mut DeviceHandle,
    ) -> Option<Reproduced> {
        if assessment.verdict != Verdict::Diverged || !device.info().is_real() {
            return None;
        }
        let reruns = self.rerun(case, assessment, UNSHRUNK_BUDGET, device);
        Some(with_first_failure(reruns))
    }

    fn investigate_front_end(&self, finding: &mut Finding, assessment: &Assessment) {
        (self.show_activity)("reducing the front end's input");
        if let Some(shrinking) = self.shrinking
            && let Some(shrunk) =
                shrink::shrink_source(&finding.case, assessment, self.oracle, shrinking.budget)
        {
            self.adopt(finding, shrunk);
        }
    }

    fn investigate_device(
        &self,
        finding: &mut Finding,
        substitute: Option<Case>,
        assessment: &Assessment,
        device: &mut ChosenDevice,
    ) {
        let stand_alone = StandAlone {
            oracle: self.oracle,
            failure: assessment,
        };
        if stand_alone
            .prepare(finding, substitute, &mut device.handle)
            .is_none()
        {
            return;
        }

        if let Some(shrinking) = self.shrinking
            && (shrinking.real_hangs || !resets_gpu(assessment.verdict, device.handle.info()))
        {
            if assessment.is_hung_build() {
                self.minimize_build_hang(finding, assessment, shrinking.budget, device);
            } else {
                let deadline = Instant::now() + shrinking.budget + TIME_TO_CONFIRM;
                interrupt::until(deadline, || {
                    self.minimize(finding, assessment, shrinking.budget, device);
                    finding.unoptimized =
                        self.verdict_without_optimiser(&finding.case, &mut device.handle);
                });
            }
        }

        let was_built = assessment.decided_by == DecidedBy::Device(Stage::Run)
            || assessment.verdict == Verdict::KernelMissing;
        if was_built
            && let Some((artifacts, recording)) =
                self.oracle.artifacts(&finding.case, &mut device.handle)
        {
            finding.artifacts = artifacts;
            let kernel = &mut finding.case.kernel;
            kernel.recording = recording.map(|recording| {
                let file = SourceFile::new("recording", recording.text());
                kernel.code.span.of(Text::Inline(file))
            });
        }
        finding.reproducer = interrupt::with_grace(|| {
            let assessment = finding.assessment(assessment);
            self.oracle
                .reproducer(&finding.case, assessment, device.handle.info())
        });
        finding.culprit = self.find_culprit(finding, device);
    }

    /// Returns a finding's signature, and the one that its cause is made from. The second takes the
    /// kernel's values into account even if shrinking was cut short, as it often is on a slow
    /// driver.
    fn signatures(&self, finding: &Finding, original: &Assessment) -> (Signature, Signature) {
        let mut traced_run = None;
        if let Some(minimized) = &finding.minimized
            && original.verdict == Verdict::Diverged
        {
            traced_run = interrupt::with_grace(|| {
                self.oracle.run_traced(&finding.case, &minimized.assessment)
            });
        }
        let module = finding
            .reproducer
            .as_ref()
            .map(|reproducer| &reproducer.program.module);
        let signature = |run| shrink::signature(finding.assessment(original), module, run);

        let with_values = signature(traced_run.as_ref());
        if finding
            .minimized
            .as_ref()
            .is_some_and(|it| it.was_cut_short)
        {
            (signature(None), with_values)
        } else {
            (with_values.clone(), with_values)
        }
    }

    /// Returns the verdict with the driver's optimiser off, if the device can give one.
    fn verdict_without_optimiser(&self, case: &Case, device: &mut DeviceHandle) -> Option<Verdict> {
        let options = &case.kernel.build_options;
        if device.info().replays() || options.contains("opt-disable") {
            return None;
        }
        let unoptimized = case.without_driver_optimiser();
        let assessment = self.oracle.evaluate(&unoptimized, device);
        match assessment.verdict.status() {
            _ if !assessment.evidence.unpromised.is_empty() => None,
            Status::Clean | Status::Finding => Some(assessment.verdict),
            Status::Incomplete | Status::UserError => None,
        }
    }

    fn minimize(
        &self,
        finding: &mut Finding,
        assessment: &Assessment,
        budget: Duration,
        device: &mut ChosenDevice,
    ) {
        let started = Instant::now();
        let reruns = self.rerun(&finding.case, assessment, budget, &mut device.handle);
        let of_original = with_first_failure(reruns);

        let budget_left = budget.saturating_sub(started.elapsed());
        let repeats = tries_per_candidate(of_original);
        let Some(shrunk) = self.shrink(&finding.case, assessment, budget_left, repeats, device)
        else {
            finding.reproduced = Some(of_original);
            return;
        };
        let of_shrunk = self.rerun(&shrunk.case, assessment, budget, &mut device.handle);
        if of_shrunk.runs > 0 {
            finding.reproduced = Some(of_shrunk);
        }
        self.adopt(finding, shrunk);
    }

    /// Each run of a build that hangs would take the whole timeout. So candidates count as hanging
    /// much sooner, and the smallest is kept only if it then outlasts the timeout too.
    fn minimize_build_hang(
        &self,
        finding: &mut Finding,
        assessment: &Assessment,
        budget: Duration,
        device: &mut ChosenDevice,
    ) {
        let Some(mut shrunk) = self.shrink(&finding.case, assessment, budget, 1, device) else {
            return;
        };
        (self.show_activity)("waiting for the smallest case to hang");
        let no_variables = Variables::new();
        let Some(mut once) = self
            .devices
            .reopen(&device.spec, device.handle.info(), &no_variables)
        else {
            return;
        };
        shrunk.assessment = self.oracle.evaluate(&shrunk.case, once.as_mut());
        if shrunk.assessment.fails_like(assessment) {
            finding.reproduced = Some(Reproduced { runs: 1, failed: 1 });
            self.adopt(finding, shrunk);
        }
    }

    fn shrink(
        &self,
        case: &Case,
        assessment: &Assessment,
        budget: Duration,
        repeats: usize,
        device: &mut ChosenDevice,
    ) -> Option<Shrunk> {
        let mut more_handles = self.more_handles(device);
        let mut devices: Vec<&mut dyn Device> = vec![&mut device.handle];
        for handle in &mut more_handles {
            devices.push(handle);
        }
        let show_progress = |pass: &str, best: &Case| {
            let size = self.instruction_count(best);
            let launch = text::launch(&best.launch);
            (self.show_activity)(&format!(
                "shrinking the {pass}, now {size} instructions and {launch}"
            ));
        };
        let context = ShrinkContext {
            oracle: self.oracle,
            devices,
            budget,
            repeats,
            on_progress: &show_progress,
            is_enough: &|_| false,
        };
        shrink::shrink(case, assessment, context)
    }

    /// Opens one more device of the same kind for each further thread, where that is faster.
    fn more_handles(&self, device: &ChosenDevice) -> Vec<DeviceHandle> {
        if !device.handle.info().runs_in_parallel() {
            return Vec::new();
        }
        (1..self.oracle.settings().threads)
            .map_while(|_| self.devices.take(&device.spec).ok())
            .collect()
    }

    /// Runs the case again: at least once, and then for at most a quarter of the budget. A run that
    /// is cut short does not count.
    fn rerun(
        &self,
        case: &Case,
        assessment: &Assessment,
        budget: Duration,
        device: &mut DeviceHandle,
    ) -> Reproduced {
        (self.show_activity)("running it again");
        let deadline = Instant::now() + budget / 4;
        let mut count = Reproduced { runs: 0, failed: 0 };
        while !interrupt::must_stop() {
            let again = self.oracle.evaluate(case, device);
            if again.verdict.status() == Status::Incomplete {
                break;
            }
            count.runs += 1;
            if again.fails_like(assessment) {
                count.failed += 1;
            }
            let enough = if count.is_flaky() {
                FLAKY_RERUNS
            } else {
                RERUNS
            };
            if count.runs >= enough || Instant::now() >= deadline {
                break;
            }
        }
        tracing::debug!(runs = count.runs, failed = count.failed, "ran again");
        count
    }

    /// Makes the shrunk case the finding's own.
    fn adopt(&self, finding: &mut Finding, shrunk: Shrunk) {
        let instructions = interrupt::with_grace(|| InstructionCounts {
            before: self.instruction_count(&finding.case),
            after: self.instruction_count(&shrunk.case),
        });
        tracing::debug!(
            before = instructions.before,
            after = instructions.after,
            candidates = shrunk.candidates,
            "shrunk"
        );
        finding.minimized = Some(Minimized {
            assessment: shrunk.assessment,
            instructions,
            candidates: shrunk.candidates,
            was_cut_short: shrunk.was_cut_short,
        });
        finding.case = shrunk.case;
    }

    /// Counts the kernel's instructions, or its lines of text if the front end makes no module.
    fn instruction_count(&self, case: &Case) -> usize {
        if let Ok(program) = self.oracle.program(case) {
            return program.module.instruction_count();
        }
        let code = &case.kernel.code;
        match code.text.read(&code.span) {
            Ok(source) => source.text.lines().count(),
            Err(_) => 0,
        }
    }
}

/// Adds the run that made the finding to a count of reruns.
fn with_first_failure(reruns: Reproduced) -> Reproduced {
    Reproduced {
        runs: reruns.runs + 1,
        failed: reruns.failed + 1,
    }
}

/// Returns how often a candidate must pass before the chance that it hides the bug is at most
/// [`MISS_RATE`].
fn tries_per_candidate(reproduced: Reproduced) -> usize {
    let failure_rate = reproduced.failed as f64 / reproduced.runs as f64;
    let tries = MISS_RATE.ln() / (1.0 - failure_rate).ln();
    tries.ceil().max(1.0) as usize
}

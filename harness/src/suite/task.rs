//! One case of a run, as it is handed out and as it comes back.

use std::ffi::OsString;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_with::json::JsonString;
use serde_with::{As, FromInto};

use super::{LaunchTask, Plan, Recipe, Target};
use crate::diagnostic::Diagnostic;
use crate::generate::Ingredients;
use crate::internal_error::InternalError;
use crate::oracle::{Assessment, DecidedBy};
use crate::report::{self, terminal};
use crate::results::{CaseResult, SummaryEntry};
use crate::signature::Bug;
use crate::verdict::Verdict;

/// Where a case is read from, and where its report goes.
#[derive(Clone, Serialize, Deserialize)]
pub struct CasePath {
    #[serde(with = "As::<FromInto<OsString>>")]
    pub path: PathBuf,
    /// The user named this file, and not a folder above it.
    pub is_named: bool,
    /// The name of its report's folder. No two cases of a run share one.
    pub report_name: String,
}

/// One case to run on every target.
#[derive(Clone, Serialize, Deserialize)]
pub struct Task {
    pub case: CasePath,
    pub origin: Origin,
}

/// Where a task's case comes from.
#[derive(Clone, Serialize, Deserialize)]
pub enum Origin {
    File,
    /// A file that a campaign runs to learn its cause. Its `[[known]]` is ignored, and it gets
    /// no report.
    KnownBug,
    Fuzz(Box<FuzzTask>),
    /// A launch of a running program, which brings its own targets.
    Launch(Box<LaunchTask>),
}

/// One kernel of a campaign.
#[derive(Clone, Serialize, Deserialize)]
pub struct FuzzTask {
    pub recipe: Recipe,
    pub number: u64,
    /// The numbers of all the kernels in its module, if it does not have one to itself.
    pub among: Vec<u64>,
}

impl FuzzTask {
    pub fn to_task(&self) -> Task {
        Task {
            case: self.recipe.path(self.number),
            origin: Origin::Fuzz(Box::new(self.clone())),
        }
    }
}

impl Task {
    pub fn launch(&self) -> Option<&LaunchTask> {
        match &self.origin {
            Origin::Launch(launch) => Some(launch),
            _ => None,
        }
    }

    pub fn targets<'a>(&'a self, plan: &'a Plan) -> &'a [Target] {
        self.launch()
            .map_or(&plan.targets, |launch| &launch.targets)
    }
}

/// One result, without the buffers and modules behind it.
#[derive(Clone, Serialize, Deserialize)]
pub struct ResultRecord {
    #[serde(with = "As::<JsonString>")]
    pub entry: SummaryEntry,
    /// The result as the terminal shows it.
    pub text: String,
    /// The device cannot run the case.
    pub is_declined: bool,
    /// See [`CaseResult::is_routine`].
    pub is_routine: bool,
    /// The result is a finding whose shrinking and report are still to come.
    pub is_preliminary: bool,
    /// The result of a smaller case that fails without needing this one's `allow`. Its text is part
    /// of `text`.
    #[serde(with = "As::<Option<JsonString>>")]
    pub further: Option<SummaryEntry>,
    /// What a campaign counts of the kernel. Only a kernel's first result has this.
    pub kernel: Option<CountedKernel>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct CountedKernel {
    pub ingredients: Ingredients,
    /// How many of its cases were tried.
    pub launches: u64,
}

/// Whoever waits for the results of a task.
pub trait Observer {
    /// Takes a line that says what the task is doing now.
    fn show_activity(&self, _activity: &str) {}

    /// Returns, for each result, whether the baseline has its verdict too.
    fn match_baseline(&self, records: &[ResultRecord]) -> Vec<bool> {
        vec![false; records.len()]
    }

    /// Takes the results so far, which replace any that it was given before.
    fn update(&self, _records: &[ResultRecord]) {}

    /// Does as [`Self::update`], and returns only once the results are on disk.
    fn save(&self, _records: &[ResultRecord]) {}

    /// Whether the finding on the target with this index is to have a report.
    fn wants_report(&self, _target: usize, _bug: &Bug) -> bool {
        true
    }
}

/// The observer of work whose progress nobody follows.
pub struct Unobserved;

impl Observer for Unobserved {}

impl ResultRecord {
    /// `program` is the name by which the user calls zediff.
    pub fn of(result: &CaseResult, program: &str) -> Self {
        let mut entry = SummaryEntry::of(result);
        entry.title = result
            .finding
            .as_ref()
            .and_then(|it| report::title_once_triaged(result, it));
        Self {
            entry,
            text: terminal::result(result, program),
            is_declined: result.assessment.decided_by == DecidedBy::Declined,
            is_routine: result.is_routine(),
            is_preliminary: false,
            further: None,
            kernel: None,
        }
    }

    pub fn count_kernel(&mut self, ingredients: Ingredients, launches: u64) {
        self.kernel = Some(CountedKernel {
            ingredients,
            launches,
        });
    }

    /// Adds the result of the smaller case that shrinking made from this one.
    pub fn followed_by(mut self, further: Self) -> Self {
        self.text += &further.text;
        self.entry.refer_to(&further.entry);
        self.further = Some(further.entry);
        self
    }

    /// Makes the result of a case whose process failed before it had a verdict.
    pub fn without_device(case: &CasePath, target: &Target, assessment: Assessment) -> Self {
        let mut result = CaseResult::new(&case.path, case.is_named, assessment);
        result.wanted_device = target.device_id();
        // With no report there is no command to print, so the program's name is not needed.
        Self::of(&result, "")
    }

    /// Returns what a finding becomes when zediff itself fails during its triage.
    pub fn after_internal_error(
        &self,
        case: &CasePath,
        target: &Target,
        error: &InternalError,
    ) -> Self {
        let earlier = &self.entry;
        let message = earlier.message.as_deref().unwrap_or_default();
        let verdict = Diagnostic::new(format!(
            "before that, the verdict was `{}`: {message}",
            earlier.verdict
        ))
        .remedy("run it with --no-shrink to try for a report");
        let mut assessment = Assessment::of_internal_error(error.to_diagnostic());
        assessment.diagnostics.push(verdict);
        let Self { entry, text, .. } = Self::without_device(case, target, assessment);

        let mut record = Self {
            text,
            is_preliminary: false,
            ..self.clone()
        };
        record.entry.verdict = Verdict::Unsupported;
        record.entry.internal_error = true;
        record.entry.known = false;
        record.entry.message = entry.message;
        record
    }

    /// Copies what a summary holds of these results.
    pub fn entries(records: &[Self]) -> Vec<SummaryEntry> {
        records.iter().map(|record| record.entry.clone()).collect()
    }

    /// Adds the error that kept the case from being saved.
    pub fn add_save_error(&mut self, error: &Diagnostic) {
        self.text += &terminal::error(error);
        self.is_routine = false;
        self.entry.report_failed = true;
        self.entry.warnings.push(error.to_string());
    }

    /// Returns what a finding becomes when something other than a bug in zediff ends its triage.
    pub fn unshrunk(mut self, reason: &str) -> Self {
        let warning = format!("this finding was not shrunk: {reason}");
        self.text += &terminal::note("warning", &warning);
        self.entry.warnings.push(warning);
        Self {
            is_preliminary: false,
            ..self
        }
    }
}

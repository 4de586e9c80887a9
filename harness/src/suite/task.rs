//! One case of a run, as it is handed out and as it comes back.

use std::ffi::OsString;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_with::json::JsonString;
use serde_with::{As, FromInto};

use super::Target;
use crate::diagnostic::Diagnostic;
use crate::internal_error::InternalError;
use crate::oracle::{Assessment, DecidedBy};
use crate::report::terminal;
use crate::results::{CaseResult, SummaryEntry};
use crate::signature::Signature;
use crate::verdict::Verdict;

/// One case of a run.
#[derive(Clone, Serialize, Deserialize)]
pub struct CasePath {
    #[serde(with = "As::<FromInto<OsString>>")]
    pub path: PathBuf,
    /// The user named this file, and not a folder above it.
    pub is_named: bool,
    /// Of its report's folder. No two members share one.
    pub report_name: String,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Task {
    pub member: CasePath,
    pub origin: Origin,
}

/// Where a task's case comes from.
#[derive(Clone, Serialize, Deserialize)]
pub enum Origin {
    File,
    /// A file that a campaign runs to learn its signature. Its `[[known]]` is ignored, and it gets no report.
    KnownFault,
    /// The arguments of [`generate`](crate::generate::generate).
    Generated {
        seed: u64,
        number: u64,
        avoid: Vec<Signature>,
    },
}

/// One result, without the buffers and modules behind it.
#[derive(Clone, Serialize, Deserialize)]
pub struct ResultRecord {
    #[serde(with = "As::<JsonString>")]
    pub entry: SummaryEntry,
    /// For the terminal.
    pub text: String,
    /// The device cannot run the case.
    pub is_declined: bool,
    /// See [`CaseResult::is_routine`].
    pub is_routine: bool,
    /// It is a finding whose shrinking and report are still to come.
    pub is_preliminary: bool,
}

/// Whoever waits for the results of a task.
pub trait Observer {
    fn show_activity(&self, _activity: &str) {}

    /// For each result, whether the baseline has its verdict too.
    fn match_baseline(&self, records: &[ResultRecord]) -> Vec<bool> {
        vec![false; records.len()]
    }

    /// Takes the results of the first targets, while there is more to do.
    fn keep(&self, _records: &[ResultRecord]) {}

    /// As [`Self::keep`], before shrinking starts. It returns once the results are on disk.
    fn save(&self, _records: &[ResultRecord]) {}

    /// Whether the finding on the target with this index is to have a report.
    fn is_news(&self, _target: usize, _signature: &Signature) -> bool {
        true
    }
}

impl ResultRecord {
    /// `program` is how the user calls zediff.
    pub fn of(result: &CaseResult, program: &str) -> Self {
        Self {
            entry: SummaryEntry::of(result),
            text: terminal::result(result, program),
            is_declined: result.assessment.decided_by == DecidedBy::Declined,
            is_routine: result.is_routine(),
            is_preliminary: false,
        }
    }

    /// The result of a case that did not get a verdict in the ordinary way.
    pub fn without_device(member: &CasePath, target: &Target, assessment: Assessment) -> Self {
        let result = CaseResult::new(&member.path, member.is_named, assessment);
        // With no report there is no command to print.
        Self::of(
            &CaseResult {
                wanted_device: target.device_id(),
                ..result
            },
            "",
        )
    }

    /// What a finding becomes when zediff fails while it follows it up.
    pub fn after_internal_error(
        &self,
        member: &CasePath,
        target: &Target,
        error: &InternalError,
    ) -> Self {
        let earlier = &self.entry;
        let message = earlier.message.as_deref().unwrap_or_default();
        let verdict = Diagnostic::new(format!(
            "before that, the verdict was `{}`: {message}",
            earlier.verdict
        ))
        .remedy("--no-shrink may give its report");
        let mut assessment = Assessment::of_internal_error(error.to_diagnostic());
        assessment.diagnostics.push(verdict);
        let Self { entry, text, .. } = Self::without_device(member, target, assessment);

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

    /// What a finding becomes when something else ends its follow-up.
    pub fn unshrunk(mut self, why: &str) -> Self {
        let warning = format!("this finding was not shrunk: {why}");
        self.text += &terminal::note("warning", &warning);
        self.entry.warnings.push(warning);
        Self {
            is_preliminary: false,
            ..self
        }
    }
}

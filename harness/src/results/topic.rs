//! The headings under which an overview lists the results that need attention.

use serde::Serialize;

use super::{Change, Reproduced, SummaryEntry};
use crate::verdict::Status;

/// A reason to list a result. One result can come under several topics.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Topic {
    /// A failure that neither a `[[known]]` nor the baseline has.
    New,
    /// A bug in zediff.
    Error,
    /// A result that the baseline has, and that this run could not get.
    Lost,
    /// A failure of the baseline that now passes.
    Fixed,
    /// A failure that did not come in every run.
    Flaky,
    /// A failure that a `[[known]]` declares, and that no longer happens.
    Gone,
    /// A failure that a `[[known]]` or the baseline has too.
    Known,
}

/// Why a verdict other than `pass` does not affect the exit status.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Excuse {
    None,
    /// The case declares the verdict in a `[[known]]`.
    Known,
    /// The baseline has the same verdict.
    AsBefore,
}

/// One line under a topic.
#[derive(Serialize)]
pub struct Item {
    pub case: String,
    /// The device's id, and its compiler if another device of the run has that id too.
    pub device: Option<String>,
    /// The index of the device among those of the run.
    #[serde(skip)]
    pub column: usize,
    /// The sentence that describes a finding.
    pub title: Option<String>,
    /// The name of a finding's group.
    pub group: Option<String>,
    /// The verdict, and why it is listed. None of this text comes from the user.
    pub description: String,
    pub report: Option<String>,
}

impl Topic {
    pub fn name(self) -> &'static str {
        match self {
            Self::New => "new",
            Self::Error => "error",
            Self::Lost => "lost",
            Self::Fixed => "fixed",
            Self::Flaky => "flaky",
            Self::Gone => "gone",
            Self::Known => "known",
        }
    }

    /// Returns the topics under which a result is listed.
    pub fn all_of(entry: &SummaryEntry) -> impl Iterator<Item = Self> + use<> {
        let is_failure = entry.verdict.status() > Status::Incomplete && !entry.is_skipped;
        let is_new = match entry.change {
            Some(change) => change == Change::New,
            None => !entry.known,
        };
        // A campaign meets one bug many times, and reports only the first.
        let is_repeat =
            entry.generated.is_some() && entry.signature.is_some() && entry.report.is_none();
        let topics = [
            (Self::New, is_failure && is_new && !is_repeat),
            (Self::Error, entry.internal_error),
            (Self::Lost, entry.change == Some(Change::Lost)),
            (Self::Fixed, entry.change == Some(Change::Fixed)),
            (Self::Flaky, entry.flaky),
            (Self::Gone, entry.gone.is_some()),
            (Self::Known, is_failure && Excuse::of(entry) != Excuse::None),
        ];
        // One launch stands for all those of its kernel that have its verdict.
        let is_listed = entry.in_program.same_as.is_none();
        topics
            .into_iter()
            .filter(move |&(_, applies)| applies && is_listed)
            .map(|(topic, _)| topic)
    }
}

impl Excuse {
    pub fn of(entry: &SummaryEntry) -> Self {
        if entry.internal_error {
            Self::None
        } else if entry.known {
            Self::Known
        } else if entry.change == Some(Change::Same) && entry.status() != entry.verdict.status() {
            Self::AsBefore
        } else {
            Self::None
        }
    }

    /// Returns the words that follow an excused verdict.
    pub fn suffix(self) -> &'static str {
        match self {
            Self::None => "",
            Self::Known => " (known)",
            Self::AsBefore => " (as before)",
        }
    }
}

impl Item {
    pub fn of(entry: &SummaryEntry) -> Self {
        let mut parts = vec![format!("{}{}", entry.verdict, Excuse::of(entry).suffix())];
        if let Some(launch) = &entry.in_program.launch {
            parts.push(format!("first in launch {}", launch.number));
        }
        if entry.internal_error {
            parts.push("because of an internal error in zediff".to_owned());
        }
        if let Some(was) = entry.was {
            parts.push(format!("was {was}"));
        }
        if let Some(gone) = entry.gone {
            parts.push(format!("no longer {gone}, as its [[known]] says"));
        }
        if entry.flaky
            && let Some(Reproduced { runs, failed }) = entry.reproduced
        {
            parts.push(format!("failed in {failed} of {runs} runs"));
        }
        Self {
            case: entry.case.clone(),
            device: entry.device_id.clone(),
            column: 0,
            title: entry.title.clone(),
            group: entry.group(),
            description: parts.join(", "),
            report: entry.report.clone(),
        }
    }
}

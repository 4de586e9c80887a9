//! The evidence for one finding: its shrunk case, and what further runs showed about it.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::case::{Case, Language};
use crate::culprit::{Culprit, Workaround};
use crate::device::BuildArtifacts;
use crate::oracle::{Assessment, Reproducer, WorkItemMap};
use crate::signature::Bug;
use crate::source::SourceFile;
use crate::verdict::{Status, Verdict};

/// The evidence that is gathered against a device or its toolchain.
pub struct Finding {
    /// The smallest failing case that was found, which is the one that the report holds.
    pub case: Case,
    /// The case as given, but as SPIR-V if its source needs headers or linked files.
    pub original: Case,
    /// The source that the kernel was compiled from, where `case` holds SPIR-V in its place.
    pub source: Option<(Language, Arc<SourceFile>)>,
    /// The value of `--device` that runs it again, if a device had a part in it.
    pub device: Option<String>,
    /// The other command-line options that decide its verdict.
    pub arguments: Vec<String>,
    /// The work-items that went wrong in the case as given.
    pub map: Option<WorkItemMap>,
    pub minimized: Option<Minimized>,
    pub reproduced: Option<Reproduced>,
    /// The verdict on `case` with the driver's optimiser off, if that could be tried.
    pub unoptimized: Option<Verdict>,
    /// Its signature and its cause, which are not known until shrinking has ended.
    pub bug: Option<Bug>,
    pub culprit: Option<Culprit>,
    pub workaround: WorkaroundSearch,
    /// What each install of the compiler does with `case`, if several were given for its target.
    pub compilers: Vec<CompilerCheck>,
    /// What `repro.c` needs to run `case`, if a device had a part in it.
    pub reproducer: Option<Reproducer>,
    pub artifacts: BuildArtifacts,
}

/// How the search for a workaround went.
pub enum WorkaroundSearch {
    NotTried,
    Unfinished,
    NoneFound,
    Found(Workaround),
}

/// The result of a shrunk case with one install of the compiler.
#[derive(Clone, Serialize, Deserialize)]
pub struct CompilerCheck {
    /// The compiler's name and version.
    pub compiler: String,
    pub verdict: Verdict,
    /// This is `None` if the case fails in another way, or cannot run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub has_fault: Option<bool>,
}

/// How shrinking went.
pub struct Minimized {
    /// The assessment of the shrunk case.
    pub assessment: Assessment,
    pub instructions: InstructionCounts,
    /// The number of smaller cases that were tried.
    pub candidates: usize,
    /// The time ran out, or the user interrupted.
    pub was_cut_short: bool,
}

/// The size of the kernel before and after shrinking.
#[derive(Clone, Copy)]
pub struct InstructionCounts {
    pub before: usize,
    pub after: usize,
}

/// How often a case was run, and how many of those runs failed in the same way.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Reproduced {
    pub runs: usize,
    pub failed: usize,
}

impl Finding {
    pub fn new(case: Case, arguments: Vec<String>) -> Self {
        Self {
            original: case.clone(),
            case,
            source: None,
            device: None,
            arguments,
            map: None,
            minimized: None,
            reproduced: None,
            unoptimized: None,
            bug: None,
            culprit: None,
            workaround: WorkaroundSearch::NotTried,
            compilers: Vec::new(),
            reproducer: None,
            artifacts: BuildArtifacts::default(),
        }
    }

    /// Returns the assessment of `case`, which is `original` unless the case was shrunk.
    pub fn assessment<'a>(&'a self, original: &'a Assessment) -> &'a Assessment {
        self.minimized
            .as_ref()
            .map_or(original, |minimized| &minimized.assessment)
    }

    /// Describes what turning the optimiser off does to a finding with this verdict.
    pub fn describe_unoptimized(&self, verdict: Verdict) -> Option<String> {
        let unoptimized = self.unoptimized?;
        Some(if unoptimized == verdict {
            "the failure remains with -cl-opt-disable".to_owned()
        } else if unoptimized.status() == Status::Clean {
            "the failure goes away with -cl-opt-disable".to_owned()
        } else {
            format!("with -cl-opt-disable the verdict is {unoptimized} instead")
        })
    }
}

impl Reproduced {
    pub fn is_flaky(self) -> bool {
        self.failed < self.runs
    }
}

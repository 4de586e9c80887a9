//! From the dumps of a build that fails to the stage and the pass at fault.
//!
//! `symptom` says whether the run of a dump is right, and `runs` runs each dump. `wrong_result`
//! chooses the stage, and then `passes`, `code_generation` or `finalizer` finds the guilty
//! operation.
//! `failed_build` deals with the builds that give no kernel to run.

mod code_generation;
mod failed_build;
mod finalizer;
mod machine_code;
mod passes;
mod runs;
mod symptom;
mod wrong_result;

use std::io;

use serde::{Deserialize, Serialize};

pub use self::failed_build::{place_crash, place_missing_code};
pub use self::finalizer::{MachineStep, Mistranslated};
pub use self::machine_code::Excerpt;
pub use self::symptom::{Fault, Observed, Symptom, Verdict, WrongElement};
pub use self::wrong_result::{judge_every_dump, place_wrong_result};
use crate::dumps::Snapshot;
use crate::llvm::Event;
use crate::stop::Stop;

/// A part of IGC.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Stage {
    /// The translation of SPIR-V to LLVM IR.
    Reader,
    /// The built-in functions.
    Library,
    /// The passes on LLVM IR.
    Optimizer,
    /// EmitPass, with its pattern matching.
    CodeGeneration,
    /// The translation of vISA to machine code.
    Finalizer,
}

/// Where a fault lies.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Placement {
    /// The part of IGC.
    pub stage: Stage,
    /// IGC's own name for the pass, if the dumps tell.
    pub pass: Option<String>,
    /// The guilty operation of the IR, or the guilty built-in.
    pub operation: Option<String>,
    /// How it goes wrong, where more is known than that it does.
    pub mechanism: Option<Mechanism>,
    /// The guilty instruction of the IR or of vISA.
    pub instruction: Option<String>,
    /// Where that is in the IR, or the call that leads to it.
    pub site: Option<Site>,
    /// What leads to the pass of the finalizer, which takes one more build.
    pub mistranslated: Option<Mistranslated>,
    /// The wrong machine instructions, among their neighbours.
    pub machine_code: Option<Excerpt>,
    /// The code that the pass was given.
    pub before: Option<String>,
    /// The code that the pass left.
    pub after: Option<String>,
    /// The verdict on the code after each pass that changed it.
    pub verdicts: Vec<(String, Verdict)>,
}

/// An instruction in one dump of the IR.
#[derive(Clone, Debug)]
pub struct Site {
    /// The pass that left the dump.
    pub(crate) pass: String,
    pub(crate) function: String,
    pub(crate) text: String,
}

/// How an operation goes wrong.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Mechanism {
    /// It gives poison, which this later pass exploits.
    Poison {
        /// The first pass after which the result is wrong on hardware too.
        exploited_by: String,
    },
    /// A negation or an absolute value has become a source modifier, which does not wrap.
    UnwrappedModifier {
        /// The vISA instruction that has the modifier.
        opcode: String,
        /// Whether that reads the source as signed, so that only the least number goes wrong.
        is_signed: bool,
    },
    /// Another operation of the IR has been folded into its instruction.
    Folded {
        /// The folded operation's name in the IR, unless it is a negation.
        operand: Option<String>,
        /// The vISA instruction.
        opcode: String,
    },
    /// It is an operation on vectors, of which only some components are computed.
    PartOfVector,
    /// The pass has written it, and it converts a vector to a scalar.
    InvalidCast,
    /// It gets no code at all.
    Omitted,
    /// It is a function that nothing defines.
    Undefined,
}

/// Why the dumps do not show where a fault lies.
#[derive(Clone, Debug)]
pub struct NotPlaced(pub String);

impl Placement {
    fn new(stage: Stage, pass: Option<&str>) -> Self {
        Self {
            stage,
            pass: pass.map(str::to_owned),
            operation: None,
            mechanism: None,
            instruction: None,
            site: None,
            mistranslated: None,
            machine_code: None,
            before: None,
            after: None,
            verdicts: Vec::new(),
        }
    }

    /// `snapshot` is the dump in whose run the event happened.
    fn blame(&mut self, event: &Event, snapshot: &Snapshot) {
        let instruction = &event.instruction;
        self.operation = Some(instruction.operation.clone());
        self.instruction = Some(instruction.text.clone());
        self.site = Some(Site::of(event, snapshot));
    }
}

impl Site {
    fn of(event: &Event, snapshot: &Snapshot) -> Self {
        Self {
            pass: snapshot.pass.clone(),
            function: event.function.to_string(),
            text: event.instruction.text.clone(),
        }
    }
}

fn not_placed<T>(reason: impl ToString) -> Result<T, NotPlaced> {
    Err(NotPlaced(reason.to_string()))
}

impl From<io::Error> for NotPlaced {
    fn from(error: io::Error) -> Self {
        Self(format!("the dumps cannot be read: {error}"))
    }
}

impl From<Stop> for NotPlaced {
    fn from(stop: Stop) -> Self {
        Self(match stop {
            Stop::Unmodelled(what) => format!("zediff does not model {what}"),
            Stop::Undefined | Stop::Endless => "the dumps do not run".to_owned(),
        })
    }
}

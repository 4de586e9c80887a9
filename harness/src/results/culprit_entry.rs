//! The `culprit` of a result in the JSON summary.

use serde::{Deserialize, Serialize};
use zediff_dumps::Excerpt;

use super::{Finding, WorkaroundSearch};
use crate::culprit::{Culprit, Origin, Stage, Workaround};

#[derive(Clone, Serialize, Deserialize)]
pub struct CulpritEntry {
    stage: Stage,
    #[serde(skip_serializing_if = "Option::is_none")]
    pass: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    operation: Option<String>,
    /// The first wrong machine instruction.
    #[serde(skip_serializing_if = "Option::is_none")]
    instruction: Option<String>,
    /// The wrong machine instructions among their neighbours, with `>` before each wrong one.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    machine_code: Vec<String>,
    /// The guilty instruction of the IR or of vISA.
    #[serde(skip_serializing_if = "Option::is_none")]
    ir: Option<String>,
    /// The instruction of the shrunk kernel that it comes from.
    #[serde(skip_serializing_if = "Option::is_none")]
    spirv: Option<String>,
    /// The line of that instruction in the report's assembly, or else its line in the source.
    #[serde(skip_serializing_if = "Option::is_none")]
    line: Option<usize>,
    /// Why the fault is not placed.
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    workaround: Option<Workaround>,
}

impl CulpritEntry {
    pub fn workaround(&self) -> Option<&Workaround> {
        self.workaround.as_ref()
    }

    pub fn of(finding: &Finding) -> Option<Self> {
        let culprit = finding.culprit.as_ref()?;
        let placement = culprit.placement();
        let machine_code = placement.and_then(|it| it.machine_code.as_ref());
        let (spirv, line) = match culprit.origin() {
            Some(Origin::Instruction { text, line, .. }) => (Some(text.clone()), Some(*line)),
            Some(Origin::SourceLine(line)) => (None, Some(*line as usize)),
            None => (None, None),
        };
        Some(Self {
            stage: culprit.stage(),
            pass: culprit.pass().map(str::to_owned),
            operation: placement.and_then(|it| it.operation.clone()),
            instruction: machine_code.map(|it| it.first_wrong().to_owned()),
            machine_code: machine_code.map(Excerpt::marked_lines).unwrap_or_default(),
            ir: placement.and_then(|it| it.instruction.clone()),
            spirv,
            line,
            reason: match culprit {
                Culprit::NotPlaced { reason } => Some(reason.clone()),
                _ => None,
            },
            workaround: match &finding.workaround {
                WorkaroundSearch::Found(workaround) => Some(workaround.clone()),
                _ => None,
            },
        })
    }
}

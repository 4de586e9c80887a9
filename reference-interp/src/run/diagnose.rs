//! Turns the machine's reason for halting into a [`Diagnosis`], and its trace into text.

use super::Run;
use crate::machine::{Halt, Memory, Messages, Transcript};
use crate::outcome::{Diagnosis, DiagnosisKind};

impl Run<'_> {
    pub(super) fn messages<'m>(&'m self, call_index: usize, memory: &'m Memory) -> Messages<'m> {
        let call = &self.calls[call_index];
        Messages {
            code: call.kernel.code(),
            launch: &call.launch,
            parameters: call.kernel.parameters(),
            arguments: call.arguments,
            memory,
        }
    }

    pub(super) fn diagnose(&self, call_index: usize, memory: &Memory, halt: Halt) -> Diagnosis {
        let messages = self.messages(call_index, memory);
        let mut diagnosis = match halt {
            Halt::Undefined {
                site,
                item,
                behaviour,
            } => Diagnosis {
                remedy: behaviour.remedy(),
                rests_on_promise: behaviour.rests_on_promise(),
                rule: behaviour.allowable_rule(),
                invalid_access: behaviour.invalid_address().map(|address| {
                    let distance = memory.place(address).map(|place| place.distance());
                    (address, distance)
                }),
                ..Diagnosis::undefined(messages.undefined_behaviour(site, item, &behaviour))
            },
            Halt::StepLimit { site, item } => Diagnosis::new(
                DiagnosisKind::StepLimit,
                messages.step_limit(site, item, self.options.step_limit),
            ),
            Halt::Cancelled => {
                Diagnosis::new(DiagnosisKind::Cancelled, "the run was cancelled".into())
            }
            // A request for the race filter restarts the run, so it never gets this far.
            Halt::CallDepth | Halt::NeedsRaceFilter { .. } => Diagnosis::unsupported(
                "the reference does not support calls nested more than 256 deep".into(),
            ),
        };

        if self.calls.len() > 1 {
            diagnosis.message += &format!(
                " (in launch {} of {}, `{}`)",
                call_index + 1,
                self.calls.len(),
                self.calls[call_index].kernel.name()
            );
        }
        diagnosis
    }

    /// One line for each instruction that the traced work-item executed.
    pub(super) fn format_trace(&self, transcript: &Transcript) -> Vec<String> {
        let Some(call) = self.calls.last() else {
            return Vec::new();
        };
        if transcript.trace.is_empty() {
            return Vec::new();
        }

        let disassemble = call.kernel.code().instruction_formatter();
        let mut lines = Vec::new();
        for entry in &transcript.trace {
            let instruction = disassemble(entry.site);
            lines.push(match &entry.value {
                Some(value) => format!("{instruction}  ; {value}"),
                None => instruction,
            });
        }
        if transcript.trace_is_cut {
            let length = transcript.trace.len();
            lines.push(format!("; the trace is cut after {length} instructions"));
        }
        lines
    }
}

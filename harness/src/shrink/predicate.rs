//! The interestingness test: whether a candidate still shows the original bug.

use std::time::Duration;
use std::{panic, thread};

use crate::case::Case;
use crate::device::{Device, Stage, WithChangedJobs};
use crate::internal_error::Failpoint;
use crate::interrupt::Limit;
use crate::ir::{Instruction, InstructionExt, Op};
use crate::oracle::{Assessment, DecidedBy, Oracle};
use crate::threads;

/// A sound build takes well under these times, even on a busy machine.
const MIN_TIME_TO_HANG: Duration = Duration::from_millis(700);
const TIME_PER_INSTRUCTION: Duration = Duration::from_millis(3);

/// What a candidate must do to count as showing the original bug.
pub struct Predicate<'a> {
    oracle: &'a Oracle,
    original: &'a Assessment,
    /// The names of the buffers that the device got right in the original. A mismatch in one of
    /// them is another bug.
    correct_buffers: Vec<String>,
    /// How many times a candidate is run before it is rejected.
    repeats: usize,
}

impl<'a> Predicate<'a> {
    pub fn new(oracle: &'a Oracle, case: &Case, original: &'a Assessment, repeats: usize) -> Self {
        let mismatches = &original.mismatches;
        let correct_buffers = case
            .buffers
            .iter()
            .map(|buffer| buffer.name.clone())
            .filter(|name| mismatches.iter().all(|mismatch| mismatch.name != *name))
            .collect();
        Self {
            oracle,
            original,
            correct_buffers,
            repeats,
        }
    }

    /// Runs a candidate once, and returns its assessment whatever that is.
    pub fn evaluate(&self, candidate: &Case, device: &mut dyn Device) -> Assessment {
        let mut device = WithChangedJobs {
            device,
            spirv: None,
            build_timeout: self.time_to_hang(candidate),
        };
        self.oracle
            .evaluate_candidate(candidate, &mut device, self.original)
    }

    /// If the original's build hangs, returns the time after which a candidate's build counts as
    /// hung too.
    fn time_to_hang(&self, candidate: &Case) -> Option<Duration> {
        if !self.original.is_hung_build() {
            return None;
        }
        let instructions = self
            .oracle
            .program(candidate)
            .ok()?
            .module
            .instruction_count();
        Some(MIN_TIME_TO_HANG + TIME_PER_INSTRUCTION * instructions as u32)
    }

    /// Returns the assessment of the first run in which the candidate fails as the original does.
    pub fn test(&self, candidate: &Case, device: &mut dyn Device) -> Option<Assessment> {
        for _ in 0..self.repeats {
            let assessment = self.evaluate(candidate, device);
            if assessment.fails_like(self.original)
                && self.is_in_same_buffer(&assessment)
                && self.is_as_clean(&assessment)
            {
                return Some(assessment);
            }
        }
        None
    }

    /// Tests each candidate on a device of its own: the first on this thread, and each of the
    /// others on a new thread.
    pub fn test_in_parallel(
        &self,
        candidates: &[&Case],
        devices: &mut [&mut dyn Device],
    ) -> Vec<Option<Assessment>> {
        let limit = Limit::current();
        let mut pairs = candidates.iter().zip(devices);
        let Some((first, first_device)) = pairs.next() else {
            return Vec::new();
        };

        thread::scope(|scope| {
            let mut spawned = Vec::new();
            for (candidate, device) in pairs {
                spawned.push(threads::builder().spawn_scoped(scope, move || {
                    Failpoint::CandidateThread.panic_if_chosen();
                    limit.apply(|| self.test(candidate, *device))
                }));
            }

            Failpoint::Candidate.panic_if_chosen();
            let mut assessments = vec![self.test(first, *first_device)];
            for thread in spawned {
                assessments.push(match thread {
                    Ok(thread) => thread
                        .join()
                        .unwrap_or_else(|payload| panic::resume_unwind(payload)),
                    // A thread that the system refuses costs only its candidate.
                    Err(_) => None,
                });
            }
            assessments
        })
    }

    /// Whether a candidate for a failed launch shifts by too much, or converts a float that is out
    /// of range, where the best case does not. The reference allows that if the undefined value is
    /// masked away, but a compiler may take it for poison, and the bug would then be another one.
    pub fn adds_undefined_value(
        &self,
        candidate: &Case,
        best: &Case,
        of_best: &Assessment,
    ) -> bool {
        let has_one = |case| computes_undefined_value(self.oracle, case, of_best) == Some(true);
        self.original.decided_by == DecidedBy::Device(Stage::Run)
            && has_one(candidate)
            && !has_one(best)
    }

    /// A build fails whatever a run would do, so only a failed launch has to stay clean.
    fn is_as_clean(&self, assessment: &Assessment) -> bool {
        self.original.decided_by != DecidedBy::Device(Stage::Run)
            || assessment.evidence.is_as_clean_as(&self.original.evidence)
    }

    /// Whether some mismatch lies outside the buffers that were right in the original.
    fn is_in_same_buffer(&self, assessment: &Assessment) -> bool {
        self.original.mismatches.is_empty()
            || assessment
                .mismatches
                .iter()
                .any(|mismatch| !self.correct_buffers.contains(&mismatch.name))
    }
}

/// Returns `None` if the reference cannot run the case.
fn computes_undefined_value(oracle: &Oracle, case: &Case, failure: &Assessment) -> Option<bool> {
    let program = oracle.program(case).ok()?;
    let instructions = program.module.instructions();
    let has_limits = |instruction: &Instruction| {
        matches!(
            instruction.op(),
            Op::ShiftLeftLogical
                | Op::ShiftRightLogical
                | Op::ShiftRightArithmetic
                | Op::ConvertFToS
                | Op::ConvertFToU
        )
    };
    if !instructions.iter().any(has_limits) {
        return Some(false);
    }
    let run = oracle.run_traced(case, failure)?;
    let mut observations = run.observations().iter();
    Some(observations.any(|(index, lanes)| lanes.is_none() && has_limits(&instructions[*index])))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{case, oracle};
    use crate::verdict::Verdict;

    /// The kernel stores `-1 | (-1 >> count)`, which is -1 whatever the shift gives.
    fn masked_shift(count: u32) -> Case {
        case(format!(
            "launch = {{ groups = 1, group_size = 1 }}
            buffers.out = {{ type = 'i32', len = 1 }}
            kernel.args = ['out']
            kernel.spirv = '''
            OpCapability Addresses
            OpCapability Kernel
            OpMemoryModel Physical64 OpenCL
            OpEntryPoint Kernel %kernel \"k\"
            %void = OpTypeVoid
            %int = OpTypeInt 32 0
            %ones = OpConstant %int 4294967295
            %count = OpConstant %int {count}
            %pointer = OpTypePointer CrossWorkgroup %int
            %type = OpTypeFunction %void %pointer
            %kernel = OpFunction %void None %type
            %out = OpFunctionParameter %pointer
            %block = OpLabel
            %shifted = OpShiftRightLogical %int %ones %count
            %masked = OpBitwiseOr %int %ones %shifted
            OpStore %out %masked
            OpReturn
            OpFunctionEnd'''"
        ))
    }

    #[test]
    fn a_shift_by_too_much_counts_even_if_its_result_is_masked_away() {
        let oracle = oracle();
        for (count, is_undefined) in [(31, false), (32, true)] {
            let case = masked_shift(count);
            let assessment = oracle.check(&case);
            assert_eq!(assessment.verdict, Verdict::Pass);
            let found = computes_undefined_value(&oracle, &case, &assessment);
            assert_eq!(found, Some(is_undefined));
        }
    }
}

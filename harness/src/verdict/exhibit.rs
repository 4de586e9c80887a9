//! A failing case with nothing symbolic left in it, and a test of its outputs that needs no reference.

use std::sync::Arc;
use std::time::Duration;

use zediff_reference::{Allowed, Argument, Judgement, Launch, Options, Outcome};

use super::trial::{Bound, Trial};
use super::{Ground, Mismatch, Ruling, Settings};
use crate::device::Stage;
use crate::frontend::Program;

/// Of a longer buffer, only the first few wrong elements are checked.
const MAX_CHECKED_WHOLE: usize = 32;

pub struct Exhibit {
    pub program: Arc<Program>,
    pub spec_constants: Vec<(u32, u64)>,
    pub calls: Vec<(String, Launch, Vec<Argument>)>,
    pub inputs: Vec<Arc<Vec<u8>>>,
    pub checks: Vec<Check>,
    /// For the build if that failed, and otherwise for all the launches.
    pub timeout: Duration,
}

/// What one element may be.
pub struct Check {
    pub buffer: usize,
    pub index: usize,
    /// The bits of the least and of the greatest value. `None` if it must be a NaN.
    pub range: Option<(u64, u64)>,
    pub may_be_nan: bool,
}

impl Exhibit {
    /// `None` if the reference is stopped before it has worked out the checks.
    pub(super) fn new(
        trial: Trial,
        ruling: &Ruling,
        options: &Options,
        settings: &Settings,
    ) -> Option<Self> {
        let timeout = match ruling.ground {
            Ground::Device(Stage::Build) => trial.build_timeout(settings),
            _ => settings
                .timeout
                .saturating_mul(trial.bound.calls.len() as u32),
        };
        let mut all_checks = Vec::new();
        if let Some(outcome) = ruling
            .remarks
            .reference
            .as_ref()
            .filter(|_| !ruling.mismatches.is_empty())
        {
            let allowed = trial.allowed(options).ok()?;
            for mismatch in &ruling.mismatches {
                all_checks.extend(checks(&trial, outcome, &allowed, mismatch));
            }
        }
        let Trial {
            bound:
                Bound {
                    program,
                    spec_constants,
                    calls,
                    ..
                },
            inputs,
        } = trial;
        let calls = calls
            .into_iter()
            .map(|call| (call.kernel.name().to_owned(), call.launch, call.arguments))
            .collect();
        Some(Self {
            program,
            spec_constants,
            calls,
            inputs,
            checks: all_checks,
            timeout,
        })
    }
}

fn checks(trial: &Trial, outcome: &Outcome, allowed: &Allowed, mismatch: &Mismatch) -> Vec<Check> {
    let (buffer, ty, size) = (mismatch.buffer, mismatch.ty, mismatch.ty.size());
    let given = &trial.bound.case.buffers[buffer];
    let check = |index: usize| {
        let expected = ty.get(trial.output(outcome, buffer), index);
        let judged = |bits: u64| allowed.judge(buffer, index * size, &bits.to_le_bytes()[..size]);
        let is_wrong = |bits| {
            !given.accepts(expected, bits) && matches!(judged(bits), Judgement::Wrong { .. })
        };
        let is_padded = (0..size).any(|byte| outcome.is_padding(buffer, index * size + byte));
        (!given.skips(index) && !is_padded).then_some(())?;
        if !ty.is_float() {
            let is_settled = (0..ty.bits()).all(|bit| is_wrong(expected ^ 1 << bit));
            return is_settled.then_some(Check {
                buffer,
                index,
                range: Some((expected, expected)),
                may_be_nan: false,
            });
        }
        let [least, greatest, nan] =
            [f64::NEG_INFINITY, f64::INFINITY, f64::NAN].map(|value| ty.round(value));
        let member = match [least, greatest].map(judged) {
            _ if !ty.same(expected, nan) => Some(expected),
            [Judgement::Wrong { range }, _] | [_, Judgement::Wrong { range }] => {
                range.map(|(low, _)| ty.round(low))
            }
            _ => return None,
        };
        // What is allowed has no gaps, so each end is found by bisection.
        let end = |member: u64, limit: u64| {
            let (mut inside, mut outside) = (ty.rank(member), ty.rank(limit));
            while is_wrong(limit) && inside.abs_diff(outside) > 1 {
                let middle = inside.midpoint(outside);
                *(if is_wrong(ty.at_rank(middle)) {
                    &mut outside
                } else {
                    &mut inside
                }) = middle;
            }
            if is_wrong(limit) {
                ty.at_rank(inside)
            } else {
                limit
            }
        };
        let range = member.map(|member| (end(member, least), end(member, greatest)));
        Some(Check {
            buffer,
            index,
            range,
            may_be_nan: !is_wrong(nan),
        })
    };
    match mismatch.len {
        len @ ..=MAX_CHECKED_WHOLE => (0..len).filter_map(check).collect(),
        _ => mismatch
            .samples
            .iter()
            .filter_map(|sample| check(sample.index))
            .collect(),
    }
}

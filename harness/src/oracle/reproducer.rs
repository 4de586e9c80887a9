//! A failing case in concrete values, with checks on its outputs that need no reference.
//! A report's `repro.c` is printed from this.

use std::sync::Arc;
use std::time::Duration;

use zediff_reference::{
    Allowed, Argument, FloatRules, Judgement, Launch, Options, Outcome, StoredAddress,
};

use super::addresses::AddressSlots;
use super::prepared::PreparedCase;
use super::{Assessment, DecidedBy, Mismatch, Settings};
use crate::case::Buffer;
use crate::device::{DeviceInfo, Stage};
use crate::frontend::Program;
use crate::promise::NeededFeatures;

/// A buffer of up to this many elements is checked whole. Of a longer one, only the first few wrong
/// elements are checked.
const MAX_CHECKED_WHOLE: usize = 32;

pub struct Reproducer {
    pub program: Arc<Program>,
    /// The OpenCL C that the driver compiled, if it did not get the module.
    pub source: Option<String>,
    pub build_options: String,
    pub spec_constants: Vec<(u32, u64)>,
    pub calls: Vec<ReproducerCall>,
    /// The initial contents of each buffer.
    pub inputs: Vec<Arc<Vec<u8>>>,
    /// The addresses that the buffers hold at the start.
    pub stored_addresses: Vec<StoredAddress>,
    pub checks: Vec<Check>,
    /// The addresses that the buffers must hold at the end.
    pub address_checks: Vec<StoredAddress>,
    /// All that each work-item must print, if the text is what went wrong.
    pub printed: Option<Vec<String>>,
    /// The time allowed for the build if that is what failed, and otherwise for all the launches.
    pub timeout: Duration,
    pub assumptions: Assumptions,
}

/// What the finding takes for granted. On a device that differs, a failure proves nothing.
pub struct Assumptions {
    /// The size that the device chose, if the expected values depend on it.
    pub sub_group_size: Option<u32>,
    /// Whether the checks hold only on a device that keeps 16-bit denormals.
    pub f16_denormals: bool,
    pub f32_denormals: bool,
    pub embedded_profile: bool,
    pub features: NeededFeatures,
}

/// One launch of a kernel.
pub struct ReproducerCall {
    pub entry: String,
    pub launch: Launch,
    pub arguments: Vec<Argument>,
}

/// The values that one element may have.
#[derive(PartialEq)]
pub struct Check {
    pub buffer: usize,
    pub index: usize,
    /// The bits of the least and of the greatest value, or `None` if it must be a NaN.
    pub range: Option<(u64, u64)>,
    pub may_be_nan: bool,
}

impl Reproducer {
    /// Returns `None` if the reference is stopped before it has worked out the checks.
    pub(super) fn new(
        prepared: PreparedCase,
        assessment: &Assessment,
        options: &Options,
        settings: &Settings,
        device: &DeviceInfo,
    ) -> Option<Self> {
        let timeout = if assessment.decided_by == DecidedBy::Device(Stage::Build) {
            prepared.build_timeout(settings)
        } else {
            let launches = prepared.bound.calls.len() as u32;
            settings.timeout.saturating_mul(launches)
        };

        let checks = all_checks(&prepared, assessment, options)?;
        let changes_checks = |change: fn(&mut FloatRules)| {
            let mut changed = options.clone();
            change(&mut changed.float_rules);
            all_checks(&prepared, assessment, &changed).is_none_or(|other| other != checks)
        };
        let features = NeededFeatures::of(&prepared.bound.program.module, device);
        let assumptions = Assumptions {
            sub_group_size: assessment.evidence.sub_group_size,
            f16_denormals: features.f16 && changes_checks(|rules| rules.flushes_f16 = true),
            f32_denormals: changes_checks(|rules| rules.flushes_f32 = true),
            embedded_profile: options.float_rules.embedded_profile,
            features,
        };

        let address_checks = address_checks(&prepared, assessment, options)?;
        let outcome = assessment.evidence.reference.as_ref();
        let printed = outcome.filter(|_| assessment.is_misprint).map(|outcome| {
            let work_items = outcome.printout().by_work_item();
            work_items.iter().map(|calls| calls.concat()).collect()
        });
        let source = prepared.bound.source_for_driver().map(String::from);
        let build_options = match source {
            // The folders are the user's own, and a report is public.
            Some(_) => prepared.bound.case.kernel.options_for_source(false),
            None => prepared.bound.build_options,
        };

        let calls = prepared.bound.calls.into_iter().map(|call| ReproducerCall {
            entry: call.kernel.name().to_owned(),
            launch: call.launch,
            arguments: call.arguments,
        });
        Some(Self {
            program: prepared.bound.program,
            source,
            build_options,
            spec_constants: prepared.bound.spec_constants,
            calls: calls.collect(),
            inputs: prepared.inputs,
            stored_addresses: prepared.bound.stored_addresses,
            checks,
            address_checks,
            printed,
            timeout,
            assumptions,
        })
    }
}

/// Makes the checks for all the buffers that differ.
fn all_checks(
    prepared: &PreparedCase,
    assessment: &Assessment,
    options: &Options,
) -> Option<Vec<Check>> {
    let mut checks = Vec::new();
    if let Some(outcome) = &assessment.evidence.reference
        && !assessment.mismatches.is_empty()
    {
        let allowed = prepared.allowed(options).ok()?;
        for mismatch in &assessment.mismatches {
            checks.extend(checks_for(prepared, outcome, &allowed, mismatch));
        }
    }
    Some(checks)
}

/// Lists the addresses among the first few wrong elements.
fn address_checks(
    prepared: &PreparedCase,
    assessment: &Assessment,
    options: &Options,
) -> Option<Vec<StoredAddress>> {
    let mut checks = Vec::new();
    if let Some(outcome) = &assessment.evidence.reference {
        for mismatch in &assessment.mismatches {
            let slots = AddressSlots::of(outcome, mismatch.buffer);
            for sample in &mismatch.samples {
                checks.extend(slots.overlapping(mismatch.bytes_of(sample.index)));
            }
        }
    }
    checks.dedup();
    if !checks.is_empty() {
        let allowed = prepared.allowed(options).ok()?;
        checks.retain(|check| allowed.holds_address(check.at));
    }
    Some(checks)
}

/// Makes the checks for one buffer that differs.
fn checks_for(
    prepared: &PreparedCase,
    outcome: &Outcome,
    allowed: &Allowed,
    mismatch: &Mismatch,
) -> Vec<Check> {
    let indices: Vec<usize> = if mismatch.len <= MAX_CHECKED_WHOLE {
        (0..mismatch.len).collect()
    } else {
        mismatch.samples.iter().map(|sample| sample.index).collect()
    };
    let buffer = &prepared.bound.case.buffers[mismatch.buffer];
    let output = prepared.output(outcome, mismatch.buffer);
    let size = buffer.ty.size();

    let mut checks = Vec::new();
    for index in indices {
        let has_padding =
            (0..size).any(|byte| outcome.is_padding(mismatch.buffer, index * size + byte));
        if buffer.skips(index) || has_padding {
            continue;
        }
        let element = Element {
            allowed,
            buffer,
            buffer_index: mismatch.buffer,
            index,
            expected: buffer.ty.get(output, index),
        };
        let check = if buffer.ty.is_float() {
            element.float_check()
        } else {
            element.integer_check()
        };
        if let Some(check) = check {
            checks.push(check);
        }
    }
    checks
}

/// One element of an output, whose allowed values are found by trying them.
struct Element<'a> {
    allowed: &'a Allowed,
    buffer: &'a Buffer,
    buffer_index: usize,
    index: usize,
    /// The bits of the reference's result.
    expected: u64,
}

impl Element<'_> {
    /// An integer is checked only if the specification settles every one of its bits, or gives it a
    /// range.
    fn integer_check(&self) -> Option<Check> {
        let ty = self.buffer.ty;
        let neighbours = (0..ty.bits()).map(|bit| self.expected ^ (1 << bit));
        let range = neighbours.clone().find_map(|bits| match self.judge(bits) {
            Judgement::Wrong { range } => range,
            _ => None,
        });
        let range = match range {
            Some((low, high)) => (ty.wrap(low as i128), ty.wrap(high as i128)),
            None if neighbours.clone().all(|bits| self.is_wrong(bits)) => {
                (self.expected, self.expected)
            }
            None => return None,
        };
        Some(Check {
            buffer: self.buffer_index,
            index: self.index,
            range: Some(range),
            may_be_nan: false,
        })
    }

    fn float_check(&self) -> Option<Check> {
        let ty = self.buffer.ty;
        let least = ty.round(f64::NEG_INFINITY);
        let greatest = ty.round(f64::INFINITY);
        let nan = ty.round(f64::NAN);

        let some_allowed_number = if ty.same(self.expected, nan) {
            // The reference names the allowed numbers, if there are any, when it rejects a value.
            match [self.judge(least), self.judge(greatest)] {
                [Judgement::Wrong { range }, _] | [_, Judgement::Wrong { range }] => {
                    range.map(|(low, _)| ty.round(low))
                }
                _ => return None,
            }
        } else {
            Some(self.expected)
        };
        let range = some_allowed_number.map(|start| {
            (
                self.last_allowed(start, least),
                self.last_allowed(start, greatest),
            )
        });
        Some(Check {
            buffer: self.buffer_index,
            index: self.index,
            range,
            may_be_nan: !self.is_wrong(nan),
        })
    }

    /// Finds the last allowed float on the way from the allowed `start` to `limit`. The allowed
    /// floats have no gaps between them, so bisection finds it.
    fn last_allowed(&self, start: u64, limit: u64) -> u64 {
        if !self.is_wrong(limit) {
            return limit;
        }
        let ty = self.buffer.ty;
        let mut inside = ty.rank(start);
        let mut outside = ty.rank(limit);
        while inside.abs_diff(outside) > 1 {
            let middle = inside.midpoint(outside);
            if self.is_wrong(ty.at_rank(middle)) {
                outside = middle;
            } else {
                inside = middle;
            }
        }
        ty.at_rank(inside)
    }

    /// Whether neither the case's tolerance nor the specification allows these bits.
    fn is_wrong(&self, bits: u64) -> bool {
        !self.buffer.accepts(self.expected, bits)
            && matches!(self.judge(bits), Judgement::Wrong { .. })
    }

    fn judge(&self, bits: u64) -> Judgement {
        let size = self.buffer.ty.size();
        self.allowed.judge(
            self.buffer_index,
            self.index * size,
            &bits.to_le_bytes()[..size],
        )
    }
}

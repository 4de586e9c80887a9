//! Describes a shrunk finding in the terms in which IGC's dumps are run and judged.

use zediff_dumps::{
    Fault, MachineStep, NotPlaced, Observed, Symptom, Workload, WrongElement, buffer_address,
};
use zediff_reference::{Address, Argument, Outcome, StoredAddress};
use zediff_virtual_gpu::{Recording, trace};

use super::{Subject, not_placed};
use crate::case::Arg;
use crate::element::ElementType;
use crate::interrupt;
use crate::ir::Ir;
use crate::oracle::{Assessment, Check, Reproducer, ReproducerCall};
use crate::verdict::Verdict;

/// A dump may take this many steps for each of the reference's, since a built-in is one step there.
const STEP_FACTOR: u64 = 2_000;
const MAX_STEPS: u64 = 20_000_000;
/// Each of up to a hundred runs copies the buffers.
const MAX_BUFFER_BYTES: usize = 16 << 20;

pub fn workload(reproducer: &Reproducer, assessment: &Assessment) -> Result<Workload, NotPlaced> {
    if reproducer.inputs.iter().map(|it| it.len()).sum::<usize>() > MAX_BUFFER_BYTES {
        return not_placed("the shrunk case has too much data for the dumps to be run on it");
    }
    let mut buffers = Vec::from_iter(reproducer.inputs.iter().map(|bytes| bytes.to_vec()));
    for stored in &reproducer.stored_addresses {
        write_address(
            &mut buffers[stored.at.buffer],
            stored.at.offset as usize,
            stored.target,
        );
    }

    let reference = assessment.evidence.reference.as_ref();
    let steps = reference.map_or(0, Outcome::steps).max(1);
    Ok(Workload {
        launches: reproducer.calls.iter().map(launch).collect(),
        buffers,
        step_limit: steps.saturating_mul(STEP_FACTOR).min(MAX_STEPS),
        must_stop: interrupt::must_stop,
    })
}

fn address_of(place: Address) -> u64 {
    buffer_address(place.buffer) + place.offset
}

fn write_address(bytes: &mut [u8], offset: usize, target: Address) {
    bytes[offset..][..StoredAddress::SIZE].copy_from_slice(&address_of(target).to_le_bytes());
}

fn launch(call: &ReproducerCall) -> zediff_dumps::Launch {
    let argument = |argument: &Argument| match argument {
        Argument::Pointer(place) => zediff_dumps::Argument::Pointer(address_of(*place)),
        Argument::Local { bytes } => zediff_dumps::Argument::Local(*bytes),
        Argument::Value { bytes, addresses } => {
            let mut bytes = bytes.clone();
            for &(offset, target) in addresses {
                write_address(&mut bytes, offset, target);
            }
            zediff_dumps::Argument::Value(bytes)
        }
        // The interpreters of dumps have no images, so an image or a sampler becomes null too.
        _ => zediff_dumps::Argument::Pointer(0),
    };
    zediff_dumps::Launch {
        entry: call.entry.clone(),
        groups: call.launch.groups,
        group_size: call.launch.group_size,
        offset: call.launch.offset.map(|offset| offset as u32),
        dimensions: call.launch.dimensions,
        arguments: call.arguments.iter().map(argument).collect(),
    }
}

pub fn symptom<'a>(
    subject: &Subject<'a>,
    run_machine_code: &'a dyn Fn() -> Option<Vec<MachineStep>>,
) -> Result<Symptom<'a>, NotPlaced> {
    let assessment = subject.assessment;
    let elements = wrong_elements(subject);
    let fault = match assessment.verdict {
        Verdict::Hung => Fault::Endless,
        Verdict::Diverged if assessment.is_stray_write() => Fault::StrayStore,
        Verdict::Diverged if !elements.is_empty() => Fault::Values(elements),
        _ => return not_placed("the dumps are judged only by the numbers that they store"),
    };
    Ok(Symptom {
        fault,
        work_item: wrong_work_item(subject),
        run_machine_code,
        observed: observed(subject),
    })
}

fn wrong_work_item(subject: &Subject) -> [u32; 3] {
    let work_item = subject
        .oracle
        .first_wrong_work_item(subject.case, subject.assessment);
    work_item
        .unwrap_or(subject.case.launch.offset)
        .map(|id| id as u32)
}

/// Runs a recording on the emulator, with the buffers at the addresses that the dumps have for
/// them.
pub fn trace_recording(
    subject: &Subject,
    workload: &Workload,
    recording: &[u8],
) -> Option<Vec<MachineStep>> {
    let recording = Recording::parse(str::from_utf8(recording).ok()?).ok()?;
    let [launch] = &workload.launches[..] else {
        return None;
    };
    let argument = |argument: &zediff_dumps::Argument| match argument {
        zediff_dumps::Argument::Pointer(address) => {
            trace::Argument::Bytes(address.to_le_bytes().to_vec())
        }
        zediff_dumps::Argument::Value(bytes) => trace::Argument::Bytes(bytes.clone()),
        zediff_dumps::Argument::Local(size) => trace::Argument::Local(*size as u32),
    };
    let buffers = workload.buffers.iter().enumerate();
    let request = trace::Request {
        entry: &launch.entry,
        groups: launch.groups,
        group_size: launch.group_size,
        offset: launch.offset,
        arguments: launch.arguments.iter().map(argument).collect(),
        buffers: buffers
            .map(|(index, bytes)| (buffer_address(index), &bytes[..]))
            .collect(),
        work_item: wrong_work_item(subject),
    };
    let step = |step: trace::Step| MachineStep {
        index: step.index,
        text: step.text,
        sources: step.sources,
        results: step.results,
    };
    Some(
        trace::trace(&recording, &request)?
            .into_iter()
            .map(step)
            .collect(),
    )
}

fn wrong_elements<'a>(subject: &Subject<'a>) -> Vec<WrongElement<'a>> {
    let mut elements = Vec::new();
    for mismatch in &subject.assessment.mismatches {
        let ty = mismatch.ty;
        for sample in &mismatch.samples {
            let mut checks = subject.reproducer.checks.iter();
            let Some(check) =
                checks.find(|it| (it.buffer, it.index) == (mismatch.buffer, sample.index))
            else {
                continue;
            };
            let start = buffer_address(mismatch.buffer) + (sample.index * ty.size()) as u64;
            elements.push(WrongElement {
                bytes: start..start + ty.size() as u64,
                is_allowed: Box::new(move |bits| is_allowed(check, ty, bits)),
                is_actual: Box::new(move |bits| is_alike(ty, bits, sample.actual)),
            });
        }
    }
    elements
}

fn is_allowed(check: &Check, ty: ElementType, bits: u64) -> bool {
    match check.range {
        _ if ty.is_float() && ty.float(bits).is_nan() => check.may_be_nan,
        Some((low, high)) if ty.is_float() => {
            (ty.rank(low)..=ty.rank(high)).contains(&ty.rank(bits))
        }
        Some((exact, _)) => bits == exact,
        None => false,
    }
}

/// A device may fuse or approximate where the dumps do not, so floats need only be near each other.
fn is_alike(ty: ElementType, a: u64, b: u64) -> bool {
    const MAX_ULPS: u64 = 16;
    ty.same(a, b) || (ty.is_float() && ty.ulps_between(a, b) <= MAX_ULPS)
}

/// Lists the values that the reference saw, and the kernel's arguments.
fn observed(subject: &Subject) -> Observed {
    let mut observed = Observed::new();
    let case = subject.case;
    for arg in case.args.iter() {
        if let Arg::Numbers { ty, lanes } = &arg.value {
            let bits = lanes
                .iter()
                .filter_map(|lane| lane.bits(*ty, &case.launch, &arg.span).ok());
            observed
                .entry("FunctionParameter".to_owned())
                .or_default()
                .extend(bits);
        }
    }
    let Some(outcome) = subject.oracle.run_traced(case, subject.assessment) else {
        return observed;
    };
    let module = &subject.reproducer.program.module;
    let ir = Ir::of(module);
    for (index, lanes) in outcome.observations() {
        let instruction = &module.instructions()[*index];
        let name = ir
            .library_call_name(instruction)
            .unwrap_or(instruction.class.opname.to_owned());
        observed
            .entry(name)
            .or_default()
            .extend(lanes.iter().flatten());
    }
    observed
}

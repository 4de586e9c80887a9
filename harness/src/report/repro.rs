//! `repro.c`: a host program that shows a finding to someone who has no zediff.

use minijinja::{Value, context};
use zediff_reference::{Address, Argument};

use super::folder::Files;
use super::{issue, recipe, template};
use crate::device::{Api, Stage, needs_address};
use crate::element::{ElementType, NumberKind};
use crate::ir::specialize;
use crate::memory_kind::MemoryKind;
use crate::opencl_c::Rendering;
use crate::oracle::{DecidedBy, Reproducer};
use crate::results::{CaseResult, Finding};
use crate::text;
use crate::verdict::Verdict;

/// Longer contents and larger modules are read from files.
const MAX_LISTED_ELEMENTS: usize = 256;
const MAX_LISTED_WORDS: usize = 1024;
/// A larger buffer that has a recipe is computed by the program.
const MAX_STORED_BYTES: usize = 64 << 10;
const MAX_ALARM_SECONDS: f64 = 86_400.0;
const LINE_WIDTH: usize = 110;

/// Adds the program, and any file that it reads.
pub fn write(
    result: &CaseResult,
    finding: &Finding,
    reproducer: &Reproducer,
    as_c: Option<&Rendering>,
    files: &mut Files,
) -> Result<(), minijinja::Error> {
    let (assessment, case) = (finding.assessment(&result.assessment), &finding.case);
    let api = result
        .device
        .as_ref()
        .map_or(Api::LevelZero, |device| device.api);
    let as_c = as_c.filter(|_| api == Api::OpenClC);
    let has_guards = assessment.verdict == Verdict::Diverged && assessment.mismatches.is_empty();
    // A kernel that fails to build may be undefined to run.
    let launches = assessment.decided_by == DecidedBy::Device(Stage::Run);
    let mut buffers = Vec::new();
    for (index, (buffer, bytes)) in case
        .buffers
        .iter()
        .zip(&reproducer.inputs)
        .enumerate()
        .filter(|_| launches)
    {
        let (ty, len) = (buffer.ty, bytes.len() / buffer.ty.size());
        let is_uniform = bytes[ty.size()..] == bytes[..bytes.len() - ty.size()];
        let listed = if is_uniform { 1 } else { len };
        let is_listed = listed <= MAX_LISTED_ELEMENTS;
        let recipe = recipe::of(buffer).filter(|_| !is_listed && bytes.len() > MAX_STORED_BYTES);
        let file = (!is_listed && recipe.is_none()).then(|| format!("input-{index}.bin"));
        file.iter().for_each(|name| files.share(name, bytes));
        buffers.push(context! {
            index, len,
            name => buffer.name.as_str(),
            size => ty.size(),
            kind => match ty.kind() { NumberKind::Signed => "SIGNED", NumberKind::Unsigned => "UNSIGNED", NumberKind::Float => "FLOAT" },
            infinity => if ty.is_float() { number(ty.round(f64::INFINITY)) } else { number(0) },
            memory => match buffer.memory { MemoryKind::Device => "DEVICE", MemoryKind::Shared => "SHARED", MemoryKind::Host => "HOST" },
            values => is_listed.then(|| filled((0..listed).map(|index| number(ty.get(bytes, index))))),
            file, recipe,
        });
    }
    let calls = reproducer.calls.iter().map(|call| {
 let (entry, launch, arguments) = (&call.entry, &call.launch, &call.arguments);
        let has_address =
            |argument: &Argument| matches!(argument, Argument::Value { addresses, .. } if !addresses.is_empty());
        context! {
            entry => as_c.and_then(|rendering| rendering.kernels.get(entry)).unwrap_or(entry).as_str(),
            dimensions => launch.dimensions,
            groups => launch.groups.to_vec(),
            group_size => launch.group_size.to_vec(),
            offset => (launch.offset != [0; 3]).then(|| launch.offset.to_vec()),
            arguments => arguments.iter().map(argument).collect::<Vec<_>>(),
            is_indirect => reproducer.calls.len() > 1 || arguments.iter().any(has_address),
        }
    });
    let checks = reproducer.checks.iter().map(|check| {
        let ty = case.buffers[check.buffer].ty;
        // An empty range is one whose ends are the wrong way round.
        let (low, high) = check.range.unwrap_or((1, 0));
        let range = check
            .range
            .map(|_| if low == high { ty.show(low) } else { format!("{} to {}", ty.show(low), ty.show(high)) });
        context! {
            buffer => check.buffer, index => check.index, low => number(low), high => number(high),
            may_be_nan => u8::from(check.may_be_nan),
            text => text::joined(range.into_iter().chain(check.may_be_nan.then(|| "NaN".to_owned())), " or "),
        }
    });
    let mut binary = reproducer.program.module.binary().to_vec();
    // As the OpenCL back end does.
    if api == Api::OpenCl
        && !reproducer.spec_constants.is_empty()
        && let Some(specialized) = specialize(&binary, &reproducer.spec_constants)
    {
        binary = specialized;
        files.add("kernel.spv", &binary[..]);
    }
    let module = (as_c.is_none() && binary.len() / 4 <= MAX_LISTED_WORDS).then(|| {
        filled(
            (0..binary.len() / 4)
                .map(|index| format!("0x{:08x}", ElementType::U32.get(&binary, index))),
        )
    });
    // On a slow machine, an alarm would come before any other fault.
    let seconds = (assessment.verdict == Verdict::Hung).then(|| {
        reproducer
            .timeout
            .as_secs_f64()
            .ceil()
            .min(MAX_ALARM_SECONDS) as u64
    });
    let context = context! {
        buffers, launches, module, has_guards,
        api_file => if api == Api::LevelZero { "level_zero.c" } else { "opencl.c" },
        code_file => if as_c.is_some() { "kernel.cl" } else { "kernel.spv" },
        device => result.device.as_ref().map_or("", |device| &device.name),
        uses_addresses => has_guards || reproducer.calls.len() > 1 || reproducer.calls.iter().flat_map(|call| &call.arguments).any(needs_address),
        title => issue::title(result, finding),
        options => format!("{} {}", as_c.map_or("", Rendering::standard), case.kernel.build_options).trim(),
        constants => reproducer.spec_constants.iter().map(|&(id, bits)| context! { id, bits => number(bits) }).collect::<Vec<_>>(),
        calls => calls.collect::<Vec<_>>(),
        checks => checks.collect::<Vec<_>>(),
        has_floats => reproducer.checks.iter().any(|check| case.buffers[check.buffer].ty.is_float()),
        is_fatal => matches!(assessment.verdict, Verdict::Crashed | Verdict::Hung),
        seconds,
    };
    files.add("repro.c", template::render("repro.c", context)?);
    Ok(())
}

fn argument(argument: &Argument) -> Value {
    let address = |&Address { buffer, offset }: &Address| {
        format!(
            "address({buffer}){}",
            if offset == 0 {
                String::new()
            } else {
                format!(" + {offset}")
            }
        )
    };
    match argument {
        Argument::Pointer(place) => {
            context! { form => "pointer", address => address(place), buffer => place.buffer }
        }
        Argument::Local { bytes } => context! { form => "local", size => *bytes },
        Argument::Value { bytes, addresses } => context! {
            form => "value",
            bytes => filled(bytes.iter().map(|&byte| number(byte.into()))),
            addresses => addresses.iter().map(|(at, place)| context! { at => *at, address => address(place) }).collect::<Vec<_>>(),
        },
        _ => context! { form => "null" },
    }
}

fn number(bits: u64) -> String {
    if bits < 10 {
        bits.to_string()
    } else {
        format!("{bits:#x}")
    }
}

/// The inside of an initializer.
fn filled(items: impl Iterator<Item = String>) -> String {
    let lines = text::filled(items, LINE_WIDTH);
    if lines.len() == 1 {
        lines.concat()
    } else {
        format!("\n    {}\n", lines.join(",\n    "))
    }
}

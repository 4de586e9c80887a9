//! Makes `repro.c`, a host program that shows a finding to someone who has no zediff.
//!
//! The C is in the templates. This module turns the buffers, launches and checks into C literals,
//! and decides which data is listed in the program and which is read from a file beside it.

use std::sync::Arc;

use minijinja::{ErrorKind, Value, context};
use zediff_reference::{Address, Argument, StoredAddress};

use super::files::Files;
use super::{recipe, repro_images, template, title};
use crate::case::{Buffer, Case};
use crate::device::{Api, Stage, needs_address};
use crate::element::{ElementType, NumberKind};
use crate::ir::specialize;
use crate::memory_kind::MemoryKind;
use crate::opencl_c::{Rendering, without_source_options};
use crate::oracle::{DecidedBy, Reproducer};
use crate::results::{CaseResult, Finding};
use crate::text;
use crate::verdict::Verdict;

/// The program does not list the elements of a longer buffer, unless they are all the same.
const MAX_LISTED_ELEMENTS: usize = 256;
/// The program reads a larger module from its file.
const MAX_LISTED_WORDS: usize = 1024;
/// The program computes a larger buffer, if it has a recipe, instead of reading it from a file.
const MAX_STORED_BYTES: usize = 64 << 10;
const MAX_ALARM_SECONDS: f64 = 86_400.0;
const LINE_WIDTH: usize = 110;

/// Adds the program, and any file that it reads. `opencl_c` is the kernel printed as OpenCL C.
pub fn add_files(
    files: &mut Files,
    result: &CaseResult,
    finding: &Finding,
    reproducer: &Reproducer,
    opencl_c: Option<&Rendering>,
) -> Result<(), minijinja::Error> {
    let case = &finding.case;
    let assessment = finding.assessment(&result.assessment);
    let device = result.device.as_ref();
    let api = match reproducer.source {
        Some(_) => Api::OpenClC,
        None => device.map_or(Api::LevelZero, |device| device.api),
    };
    // The program builds the kernel from the same form that the device got.
    let opencl_c = if api == Api::OpenClC { opencl_c } else { None };

    // A kernel that fails to build is not launched, since it may have undefined behaviour.
    let has_launches = assessment.decided_by == DecidedBy::Device(Stage::Run);
    let mut buffers = Vec::new();
    if has_launches {
        for (index, (buffer, bytes)) in case.buffers.iter().zip(&reproducer.inputs).enumerate() {
            buffers.push(add_buffer(files, index, buffer, bytes));
        }
    }

    let mut binary = reproducer.program.module.binary().to_vec();
    // The OpenCL back end writes the specialisation constants into the module, so do the same.
    if api == Api::OpenCl
        && !reproducer.spec_constants.is_empty()
        && let Some(specialized) = specialize(&binary, &reproducer.spec_constants)
    {
        binary = specialized;
        files.add("kernel.spv", &binary[..]);
    }
    let (code_file, module_words) = if opencl_c.is_some() || reproducer.source.is_some() {
        ("kernel.cl", None)
    } else {
        ("kernel.spv", list_module(&binary))
    };
    let mut options = reproducer.build_options.clone();
    if let Some(rendering) = opencl_c {
        options = format!(
            "{} {}",
            rendering.standard(),
            without_source_options(&options)
        );
    }

    let has_guards = assessment.is_stray_write();
    // A range of signed integers may reach from below zero to above it.
    let has_signed_ranges = reproducer.checks.iter().any(|check| {
        case.buffers[check.buffer].ty.kind() == NumberKind::Signed
            && check.range.is_some_and(|(low, high)| low != high)
    });
    let has_floats = reproducer
        .checks
        .iter()
        .any(|check| case.buffers[check.buffer].ty.is_float());
    let mut arguments = reproducer.calls.iter().flat_map(|call| &call.arguments);
    let uses_addresses = has_guards
        || reproducer.calls.len() > 1
        || arguments.any(needs_address)
        || !reproducer.stored_addresses.is_empty()
        || !reproducer.address_checks.is_empty();

    let context = context! {
        buffers,
        code_file,
        module_words,
        has_launches,
        has_guards,
        has_floats,
        has_signed_ranges,
        uses_addresses,
        title => title::title(result, finding),
        api_file => if api == Api::LevelZero { "level_zero.c" } else { "opencl.c" },
        device => device.map_or("", |device| &device.name),
        options => options.trim(),
        constants => spec_constants(reproducer),
        calls => calls(reproducer, opencl_c, has_launches.then_some(api))?,
        stored_addresses => address_table(&reproducer.stored_addresses),
        address_checks => address_table(&reproducer.address_checks),
        is_misprint => reproducer.printed.is_some(),
        printed => reproducer.printed.clone().unwrap_or_default(),
        is_from_source => reproducer.source.is_some(),
        checks => checks(reproducer, case),
        verdict => assessment.verdict.name(),
        needs => needs(reproducer, api),
        alarm_seconds => alarm_seconds(reproducer, assessment.verdict),
    };
    files.add("repro.c", template::render("repro.c", context)?);
    Ok(())
}

/// Describes a buffer to the template. Its initial contents are given as a list of values, as a
/// recipe, or as a file, which is then added to the report.
fn add_buffer(files: &mut Files, index: usize, buffer: &Buffer, bytes: &Arc<Vec<u8>>) -> Value {
    let ty = buffer.ty;
    let len = bytes.len() / ty.size();
    // The program repeats the listed values to fill the buffer, so a uniform one needs only one.
    let is_uniform = bytes[ty.size()..] == bytes[..bytes.len() - ty.size()];
    let listed_len = if is_uniform { 1 } else { len };

    let mut values = None;
    let mut recipe = None;
    let mut file = None;
    if listed_len <= MAX_LISTED_ELEMENTS {
        let elements = (0..listed_len).map(|element| literal(ty.get(bytes, element)));
        values = Some(initializer_list(elements));
    } else if bytes.len() > MAX_STORED_BYTES
        && let Some(found) = recipe::for_buffer(buffer)
    {
        recipe = Some(found);
    } else {
        let name = format!("input-{index}.bin");
        files.add_shared(&name, bytes);
        file = Some(name);
    }

    let (kind, infinity_bits) = match ty.kind() {
        NumberKind::Signed => ("SIGNED", 0),
        NumberKind::Unsigned => ("UNSIGNED", 0),
        NumberKind::Float => ("FLOAT", ty.round(f64::INFINITY)),
    };
    let memory = match buffer.memory {
        MemoryKind::Device => "DEVICE",
        MemoryKind::Shared => "SHARED",
        MemoryKind::Host => "HOST",
    };
    context! {
        index,
        len,
        kind,
        memory,
        values,
        recipe,
        file,
        name => buffer.name.as_str(),
        size => ty.size(),
        infinity => literal(infinity_bits),
    }
}

/// Lists the words of a SPIR-V module, unless there are too many.
fn list_module(binary: &[u8]) -> Option<String> {
    let len = binary.len() / size_of::<u32>();
    if len > MAX_LISTED_WORDS {
        return None;
    }
    let words = (0..len).map(|index| format!("0x{:08x}", ElementType::U32.get(binary, index)));
    Some(initializer_list(words))
}

/// Describes what the program must find of its device before a failure counts.
fn needs(reproducer: &Reproducer, api: Api) -> Value {
    let assumptions = &reproducer.assumptions;
    let features = &assumptions.features;
    let mut extensions = Vec::new();
    let mut spirv_version = None;
    // The printed C asks for its extensions itself, and does not build without them.
    if api != Api::OpenClC {
        extensions.clone_from(&features.opencl_extensions);
        let (major, minor) = features.spirv_version;
        spirv_version = Some(context! { major, minor });
    }
    context! {
        extensions,
        profile => if assumptions.embedded_profile { "EMBEDDED_PROFILE" } else { "FULL_PROFILE" },
        spirv_version,
        f16 => features.f16 && api != Api::OpenClC,
        f64 => features.f64,
        int64_atomics => features.int64_atomics && api != Api::OpenClC,
        f16_denormals => assumptions.f16_denormals,
        f32_denormals => assumptions.f32_denormals,
        sub_group_size => assumptions.sub_group_size,
        images => reproducer.calls.iter().flat_map(|call| &call.arguments).any(|argument| {
            matches!(argument, Argument::Image(_) | Argument::Sampler(_))
        }),
    }
}

fn spec_constants(reproducer: &Reproducer) -> Vec<Value> {
    reproducer
        .spec_constants
        .iter()
        .map(|&(id, bits)| context! { id, bits => literal(bits) })
        .collect()
}

/// `launched_with` is `None` if the kernels are only built, so that their arguments do not matter.
fn calls(
    reproducer: &Reproducer,
    opencl_c: Option<&Rendering>,
    launched_with: Option<Api>,
) -> Result<Vec<Value>, minijinja::Error> {
    let cannot_pass = || {
        let message = "repro.c cannot pass one of the kernel's arguments";
        minijinja::Error::new(ErrorKind::InvalidOperation, message)
    };
    let mut calls = Vec::new();
    for call in &reproducer.calls {
        // A kernel may have another name in OpenCL C.
        let entry = opencl_c
            .and_then(|rendering| rendering.kernels.get(&call.entry))
            .unwrap_or(&call.entry);
        let launch = &call.launch;
        let offset = match launch.offset {
            [0, 0, 0] => None,
            offset => Some(offset.to_vec()),
        };
        // A kernel can reach a buffer through an address that is inside a struct argument or a
        // buffer, or that an earlier launch stored.
        let is_indirect = reproducer.calls.len() > 1
            || !reproducer.stored_addresses.is_empty()
            || call.arguments.iter().any(holds_address);

        let mut images = Vec::new();
        let mut arguments = Vec::new();
        if let Some(api) = launched_with {
            images = repro_images::images(&call.arguments, api).ok_or_else(cannot_pass)?;
            for argument in &call.arguments {
                arguments.push(argument_context(argument, api).ok_or_else(cannot_pass)?);
            }
        }

        calls.push(context! {
            images,
            arguments,
            offset,
            is_indirect,
            entry => entry.as_str(),
            dimensions => launch.dimensions,
            groups => launch.groups.to_vec(),
            group_size => launch.group_size.to_vec(),
        });
    }
    Ok(calls)
}

fn holds_address(argument: &Argument) -> bool {
    matches!(argument, Argument::Value { addresses, .. } if !addresses.is_empty())
}

fn argument_context(argument: &Argument, api: Api) -> Option<Value> {
    Some(match argument {
        Argument::Pointer(address) => context! {
            form => "pointer",
            address => address_expression(address),
            buffer => address.buffer,
        },
        Argument::Local { bytes } => context! { form => "local", size => *bytes },
        Argument::Value { bytes, addresses } => {
            let bytes = initializer_list(bytes.iter().map(|&byte| literal(byte.into())));
            let addresses: Vec<Value> = addresses
                .iter()
                .map(|(offset, address)| {
                    context! { offset => *offset, address => address_expression(address) }
                })
                .collect();
            context! { form => "value", bytes, addresses }
        }
        Argument::Null => context! { form => "null" },
        Argument::Image(image) => context! { form => "image", buffer => image.buffer },
        Argument::Sampler(sampler) => repro_images::sampler(sampler, api)?,
        _ => return None,
    })
}

/// Writes an address in C, with the template's `address` macro.
fn address_expression(&Address { buffer, offset }: &Address) -> String {
    if offset == 0 {
        format!("address({buffer})")
    } else {
        format!("address({buffer}) + {offset}")
    }
}

/// Writes the rows of a table of addresses, or nothing if there are none.
fn address_table(addresses: &[StoredAddress]) -> String {
    let rows = addresses.iter().map(|StoredAddress { at, target, .. }| {
        format!(
            "{{{}, {}, {}, {}}}",
            at.buffer, at.offset, target.buffer, target.offset
        )
    });
    initializer_list(rows)
}

fn checks(reproducer: &Reproducer, case: &Case) -> Vec<Value> {
    /// No number lies in a range whose ends are the wrong way round.
    const EMPTY_RANGE: (u64, u64) = (1, 0);

    let mut checks = Vec::new();
    for check in &reproducer.checks {
        let ty = case.buffers[check.buffer].ty;
        let mut allowed = Vec::new();
        match check.range {
            Some((low, high)) if low == high => allowed.push(ty.show(low)),
            Some((low, high)) => allowed.push(format!("{} to {}", ty.show(low), ty.show(high))),
            None => {}
        }
        if check.may_be_nan {
            allowed.push("NaN".to_owned());
        }

        let (low, high) = check.range.unwrap_or(EMPTY_RANGE);
        checks.push(context! {
            buffer => check.buffer,
            index => check.index,
            low => literal(low),
            high => literal(high),
            may_be_nan => check.may_be_nan,
            expected => allowed.join(" or "),
        });
    }
    checks
}

/// Returns the time after which the program reports a hang. Only a hang gets an alarm, because on a
/// slow machine it could go off before any other bug shows.
fn alarm_seconds(reproducer: &Reproducer, verdict: Verdict) -> Option<u64> {
    if verdict != Verdict::Hung {
        return None;
    }
    let seconds = reproducer.timeout.as_secs_f64().ceil();
    Some(seconds.min(MAX_ALARM_SECONDS) as u64)
}

/// Writes bits as a C literal, in hexadecimal unless one decimal digit is enough.
fn literal(bits: u64) -> String {
    if bits < 10 {
        bits.to_string()
    } else {
        format!("{bits:#x}")
    }
}

/// Lays out what goes between the braces of a C initialiser.
fn initializer_list(items: impl Iterator<Item = String>) -> String {
    let lines = text::filled(items, LINE_WIDTH);
    if lines.len() == 1 {
        lines.concat()
    } else {
        format!("\n    {}\n", lines.join(",\n    "))
    }
}

//! Makes `issue.md`, which describes a finding in the fields that its issue tracker asks for.
//!
//! The wording is in the template. This module collects the facts, and scrubs private names from
//! them. `tracker` chooses where to file the issue, and `grounds` adds
//! what the expected values rest on.

mod grounds;
mod tracker;

use minijinja::{Value, context};

use self::tracker::Tracker;
use super::files::Files;
use super::scrubber::Scrubber;
use super::{culprit, describe, machine, template, title};
use crate::case::Case;
use crate::culprit::Culprit;
use crate::device::{Api, DeviceInfo, DeviceKind, Stage};
use crate::oracle::{Assessment, DecidedBy};
use crate::results::{CaseResult, Finding, Reproduced};
use crate::text;
use crate::verdict::Verdict;

/// Longer code is only attached, because GitHub takes 65,536 characters for a whole issue.
const MAX_LISTING_BYTES: usize = 16_000;
const MAX_DUMP_BYTES: usize = 6_000;

/// `opencl_c` is the kernel printed as OpenCL C, and `attachments` are the report's other files.
pub fn render(
    result: &CaseResult,
    finding: &Finding,
    opencl_c: Option<&str>,
    attachments: &Files,
    scrubber: &Scrubber,
) -> Result<String, minijinja::Error> {
    let case = &finding.case;
    let assessment = finding.assessment(&result.assessment);
    let device = match assessment.decided_by {
        DecidedBy::Case => None,
        _ => result.device.as_ref(),
    };
    let tracker = Tracker::for_finding(result, finding);
    let timeout = finding
        .reproducer
        .as_ref()
        .map(|reproducer| reproducer.timeout);
    let recording = result.assessment.evidence.recording.as_ref();
    let agreement = result.agreement.as_ref().map(ToString::to_string);
    let signature = finding.bug.as_ref().map(|bug| bug.signature.to_string());
    let cause = finding.bug.as_ref().and_then(|bug| bug.cause.as_ref());
    let scrub = |text: &str| scrubber.scrub_prose(text);

    let context = context! {
        tracker => tracker.address,
        tracker_reason => tracker.reason,
        title => title::title(result, finding),
        description => result.description.as_deref().map(scrub),
        verdict => assessment.verdict.name(),
        signature => signature.unwrap_or_default(),
        cause => cause.map(ToString::to_string),

        // What happened.
        was_run => assessment.decided_by == DecidedBy::Device(Stage::Run),
        diagnostics => scrub(&describe::messages(&assessment.diagnostics)),
        is_misprint => assessment.is_misprint,
        is_from_source => case.is_compiled_by_driver(),
        differences => differences(assessment, scrubber),
        grounds => grounds(finding, assessment),
        pattern => describe_pattern(finding),
        optimiser => finding.describe_unoptimized(assessment.verdict),
        agreement => agreement.as_deref().map(scrub),
        rate => finding.reproduced.map(reproduction_rate),
        culprit => culprit_context(finding, scrubber),

        // How to reproduce it.
        launch => text::launch(&case.launch),
        ocloc => device.and_then(|device| ocloc_commands(device, case, assessment, scrubber)),
        sections => code_sections(finding),
        timeout_seconds => timeout.map(|timeout| timeout.as_secs_f64().ceil() as u64),
        language => case.kernel.code.language.extension(),
        kernel => kernel_listing(finding, scrubber),
        opencl_c => opencl_c.and_then(|code| listing(code, scrubber)),
        outline => case.outline().ok().and_then(|outline| listing(&outline, scrubber)),
        files => attachments.names().map(String::from).collect::<Vec<_>>(),

        // Where it happened.
        device => device.map(|device| device_context(device, scrubber)),
        hardware => device.and_then(|device| hardware_context(device, scrubber)),
        recording => recording.map(|recording| scrub(recording.origin())),
        distribution => machine::distribution(),
    };
    template::render("issue.md", context)
}

/// Describes the culprit and the workaround, and lists the code around the culprit.
fn culprit_context(finding: &Finding, scrubber: &Scrubber) -> Value {
    let mut fields = Vec::new();
    for (label, text) in culprit::fields(finding) {
        fields.push(format!("{label}: {}", text.replace('\n', "; ")));
    }
    let mut listings = Vec::new();
    if let Some(placement) = finding.culprit.as_ref().and_then(Culprit::placement) {
        let codes = [&placement.before, &placement.after];
        for (name, code) in culprit::file_names(placement.stage).into_iter().zip(codes) {
            let is_short = |code: &&String| code.len() <= MAX_DUMP_BYTES;
            if let Some(code) = code.as_ref().filter(is_short) {
                listings.push(context! { name, code => scrubber.scrub_paths(code) });
            }
        }
    }
    context! {
        facts => scrubber.scrub_paths(&fields.join("\n")),
        machine_code => culprit::machine_code(finding),
        listings,
    }
}

/// Makes a row of the table for each differing element whose values were kept.
fn differences(assessment: &Assessment, scrubber: &Scrubber) -> Vec<Value> {
    let mut rows = Vec::new();
    for mismatch in &assessment.mismatches {
        let ty = mismatch.ty;
        for sample in &mismatch.samples {
            let element = scrubber.scrub_paths(&mismatch.name_element(sample.index));
            let mut expected = describe::value(ty, sample.expected);
            if let Some(range) = sample.allowed {
                expected += &format!(" ({} is allowed)", describe::range(ty, range));
            }
            let actual = describe::value(ty, sample.actual);
            rows.push(context! { element, expected, actual });
        }
    }
    rows
}

fn grounds(finding: &Finding, assessment: &Assessment) -> Vec<&'static str> {
    match &finding.reproducer {
        Some(reproducer) if !assessment.mismatches.is_empty() => {
            grounds::grounds(&reproducer.program.module)
        }
        _ => Vec::new(),
    }
}

/// Says which work-items went wrong before the case was shrunk.
fn describe_pattern(finding: &Finding) -> Option<String> {
    let map = finding.map.as_ref()?;
    Some(format!(
        "In the original launch of {}, the fault falls on {}.",
        text::launch(&finding.original.launch),
        map.pattern()
    ))
}

/// Says how often the case failed, beginning with the matching choice in compute-runtime's form.
fn reproduction_rate(Reproduced { runs, failed }: Reproduced) -> String {
    let choice = match 100 * failed / runs {
        100.. => "100%",
        75.. => "75-99%",
        50.. => "50-74%",
        26.. => "26-49%",
        _ => "0-25%",
    };
    let runs = text::counted(runs, "run");
    format!("{choice}: it failed in {failed} of {runs}")
}

/// Returns the commands that show a failed build without a GPU. There are some only if zediff
/// called the compiler itself, and not through a real driver.
fn ocloc_commands(
    device: &DeviceInfo,
    case: &Case,
    assessment: &Assessment,
    scrubber: &Scrubber,
) -> Option<String> {
    if device.is_real() || assessment.decided_by != DecidedBy::Device(Stage::Build) {
        return None;
    }
    let target = match device.emulated {
        Some(target) => target.name(),
        None => &device.name,
    };

    let mut words = vec!["ocloc", "compile", "-file"];
    let options = if case.is_compiled_by_driver() {
        words.push("kernel.cl");
        case.kernel.options_for_source(false)
    } else {
        words.extend(["kernel.spv", "-spirv_input"]);
        case.kernel.options_for_module()
    };
    words.extend(["-device", target]);
    if !options.is_empty() {
        words.extend(["-options", &options]);
    }
    let commands = if assessment.verdict == Verdict::KernelMissing {
        // The build claims to succeed, so only its output shows that the kernel is missing.
        words.extend(["--format", "zebin", "-output", "built", "-output_no_suffix"]);
        let build = text::shell_line(words);
        format!("{build}\nreadelf --wide --sections built")
    } else {
        text::shell_line(words)
    };
    Some(scrubber.scrub_paths(&commands))
}

/// Names the ELF sections in which a build should put the machine code of the kernels.
fn code_sections(finding: &Finding) -> Vec<String> {
    let Some(reproducer) = &finding.reproducer else {
        return Vec::new();
    };
    let calls = reproducer.calls.iter();
    calls.map(|call| format!(".text.{}", call.entry)).collect()
}

/// Lists the code that the device got or, if no device was involved, the front end's input.
fn kernel_listing(finding: &Finding, scrubber: &Scrubber) -> Option<String> {
    if let Some(reproducer) = &finding.reproducer
        && reproducer.source.is_none()
    {
        return listing(&reproducer.program.module.to_assembly(), scrubber);
    }
    let code = &finding.case.kernel.code;
    let source = code.text.read(&code.span).ok()?;
    listing(&source.text, scrubber)
}

/// Prepares code to be shown in the issue, unless it is too long.
fn listing(code: &str, scrubber: &Scrubber) -> Option<String> {
    let code = scrubber.scrub_paths(code);
    if code.len() > MAX_LISTING_BYTES {
        return None;
    }
    Some(code)
}

fn device_context(device: &DeviceInfo, scrubber: &Scrubber) -> Value {
    let kind = match device.kind {
        DeviceKind::Real => "real",
        DeviceKind::Emulated => "emulated",
        DeviceKind::Replayed => "replayed",
        DeviceKind::Compiler => "compiler",
        DeviceKind::Recorded => "recorded",
    };
    context! {
        kind,
        name => device.name.as_str(),
        description => scrubber.scrub_prose(&device.description),
        processor => device.is_cpu().then(machine::processor),
        uses_level_zero => device.api == Api::LevelZero,
        takes_opencl_c => device.api == Api::OpenClC,
    }
}

/// Describes this machine's GPUs and their driver, if the device is a real GPU.
fn hardware_context(device: &DeviceInfo, scrubber: &Scrubber) -> Option<Value> {
    if !device.is_real() || device.is_cpu() {
        return None;
    }
    Some(context! {
        dri => scrubber.scrub_prose(&machine::dri_devices()),
        pci => scrubber.scrub_prose(&machine::pci_devices()),
        kernel => scrubber.scrub_prose(&machine::linux_kernel()),
        packages => scrubber.scrub_prose(&machine::driver_packages()),
    })
}

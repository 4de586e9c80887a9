//! `issue.md`: a finding in the words and the fields that its tracker asks for.

use minijinja::{Value, context};

use super::machine::{self, Scrubber};
use super::{template, terminal};
use crate::device::{Stage, Vendor};
use crate::ir::Ir;
use crate::oracle::{Assessment, DecidedBy};
use crate::results::{CaseResult, Finding, Reproduced};
use crate::signature::{self, Operation};
use crate::text;
use crate::verdict::{Status, Verdict};

/// GitHub takes 65,536 characters in all.
const MAX_LISTING_BYTES: usize = 16_000;
const MAX_TITLE_OPERATIONS: usize = 5;

/// Where a finding belongs, and why.
fn tracker(result: &CaseResult, finding: &Finding) -> (&'static str, &'static str) {
    const IGC: &str = "https://github.com/intel/intel-graphics-compiler/issues";
    let assessment = &result.assessment;
    let says = |text| {
        assessment
            .diagnostics
            .iter()
            .any(|diagnostic| diagnostic.message.contains(text))
    };
    let Some(device) = result
        .device
        .as_ref()
        .filter(|_| assessment.decided_by != DecidedBy::Case)
    else {
        return match assessment
            .diagnostics
            .iter()
            .any(|diagnostic| diagnostic.message.starts_with("llvm-spirv"))
        {
            true => (
                "https://github.com/KhronosGroup/SPIRV-LLVM-Translator/issues",
                "the translator fails on valid IR",
            ),
            false => (
                "https://github.com/llvm/llvm-project/issues",
                "one of LLVM's own tools fails",
            ),
        };
    };
    let is_cured = finding
        .unoptimized
        .is_some_and(|verdict| verdict.status() == Status::Clean);
    match device.vendor {
        Vendor::IntelCpu => (
            "https://github.com/intel/llvm/issues",
            "Intel's runtime for processors is kept there",
        ),
        Vendor::Pocl => ("https://github.com/pocl/pocl/issues", "the runtime is PoCL"),
        Vendor::Nvidia => (
            "https://developer.nvidia.com/nvidia_bug/add",
            "the driver is NVIDIA's",
        ),
        Vendor::Other => (
            "the tracker of the driver's maker",
            "the driver is none that zediff knows",
        ),
        Vendor::IntelGpu if !device.is_real() => {
            (IGC, "the compiler alone shows it, with no driver involved")
        }
        Vendor::IntelGpu if is_cured => (IGC, "turning the optimiser off cures it"),
        Vendor::IntelGpu if assessment.verdict == Verdict::BuildFailed || says("libigc") => {
            (IGC, "the compiler fails")
        }
        Vendor::IntelGpu => (
            "https://github.com/intel/compute-runtime/issues (the form for Linux GPU drivers)",
            "nothing shows that the compiler alone is at fault",
        ),
    }
}

/// It holds none of the user's text.
pub fn title(result: &CaseResult, finding: &Finding) -> String {
    let assessment = finding.assessment(&result.assessment);
    let diagnostic = match (
        assessment.verdict,
        assessment.decided_by == DecidedBy::Device(Stage::Build),
    ) {
        (Verdict::Diverged, _) if assessment.mismatches.is_empty() => "Store outside the buffers",
        (Verdict::Diverged, _) => "Wrong result",
        (Verdict::BuildFailed, _) => "Valid SPIR-V is refused",
        (Verdict::KernelMissing, _) => "The build succeeds and drops",
        (Verdict::Crashed, true) => "The compiler crashes",
        (Verdict::Hung, true) => "The compiler hangs",
        (Verdict::Crashed, _) => "Crash at run time",
        (Verdict::Hung, _) => "The kernel never ends",
        _ => return "Crash on valid input while making SPIR-V".to_owned(),
    };
    let operations = finding
        .reproducer
        .as_ref()
        .map(|reproducer| signature::operations(&Ir::of(&reproducer.program.module)));
    let cause = operations.filter(|found| (1..=MAX_TITLE_OPERATIONS).contains(&found.len()));
    let place = finding
        .map
        .as_ref()
        .filter(|_| finding.case.launch.items() > 1)
        .map(|map| format!(" in {}", map.pattern()));
    let cause = cause.filter(|_| place.is_none()).map(in_words);
    let place = place.unwrap_or_default();
    match (assessment.verdict, cause) {
        (Verdict::KernelMissing, Some(cause)) => format!("{diagnostic} a kernel with {cause}"),
        (Verdict::KernelMissing, None) => format!("{diagnostic}{place} the kernel"),
        (_, Some(cause)) => format!("{diagnostic} for a kernel with {cause}"),
        (_, None) => format!("{diagnostic}{place}"),
    }
}

/// `pointer-parameter` and `struct-parameter` become "pointer and struct parameters".
fn in_words(operations: impl IntoIterator<Item = Operation>) -> String {
    let (mut phrases, mut parameters) = (Vec::new(), Vec::new());
    for operation in operations {
        let operation = operation.to_string();
        match operation.strip_suffix("-parameter") {
            Some(kind) => parameters.push(kind.to_owned()),
            None => phrases.push(operation),
        }
    }
    match &parameters[..] {
        [] => {}
        [kind] => phrases.push(format!("a {kind} parameter")),
        kinds => phrases.push(format!("{} parameters", kinds.join(" and "))),
    }
    phrases.join(", ")
}

/// The commands that show a failed build with no GPU.
fn ocloc_commands(target: &str, build_options: &str, verdict: Verdict) -> String {
    let mut command = vec![
        "ocloc",
        "compile",
        "-file",
        "kernel.spv",
        "-spirv_input",
        "-device",
        target,
    ];
    if !build_options.is_empty() {
        command.extend(["-options", build_options]);
    }
    if verdict != Verdict::KernelMissing {
        return text::shell_line(command);
    }
    command.extend(["--format", "zebin", "-output", "built", "-output_no_suffix"]);
    format!(
        "{}\nreadelf --wide --sections built",
        text::shell_line(command)
    )
}

/// `files` are the names of the report's others.
pub fn write(
    result: &CaseResult,
    finding: &Finding,
    as_c: Option<&str>,
    files: &[String],
    scrub: &Scrubber,
) -> Result<String, minijinja::Error> {
    let (assessment, case) = (finding.assessment(&result.assessment), &finding.case);
    let (tracker, reason) = tracker(result, finding);
    let listed =
        |text: &str| Some(scrub.paths(text)).filter(|text| text.len() <= MAX_LISTING_BYTES);
    let kernel = match &finding.reproducer {
        Some(reproducer) => listed(&reproducer.program.module.to_assembly()),
        None => case
            .kernel
            .code
            .text
            .read(&case.kernel.code.span)
            .ok()
            .and_then(|source| listed(&source.text)),
    };
    let device = result
        .device
        .as_ref()
        .filter(|_| assessment.decided_by != DecidedBy::Case);
    let hardware = device
        .filter(|device| {
            device.is_real() && !matches!(device.vendor, Vendor::IntelCpu | Vendor::Pocl)
        })
        .map(|_| {
            let [dri, pci, kernel, packages] = [
                machine::dri_devices,
                machine::pci_devices,
                machine::kernel,
                machine::packages,
            ]
            .map(|ask| scrub.prose(&ask()));
            context! { dri, pci, kernel, packages }
        });
    let ocloc = device
        .filter(|device| {
            !device.is_real() && assessment.decided_by == DecidedBy::Device(Stage::Build)
        })
        .map(|device| {
            let target = if device.only_compiles() {
                &device.name
            } else {
                "tgllp"
            };
            scrub.paths(&ocloc_commands(
                target,
                &case.kernel.build_options,
                assessment.verdict,
            ))
        });
    let recording = result
        .assessment
        .evidence
        .recording
        .as_ref()
        .map(|recording| scrub.prose(recording.origin()));
    let calls = finding
        .reproducer
        .iter()
        .flat_map(|reproducer| &reproducer.calls);
    let sections: Vec<_> = calls.map(|call| format!(".text.{}", call.entry)).collect();
    template::render(
        "issue.md",
        context! {
            tracker, reason, kernel, hardware, ocloc, recording, sections,
            files => files.to_vec(),
            seconds => finding.reproducer.as_ref().map(|reproducer| reproducer.timeout.as_secs_f64().ceil() as u64),
            as_c => as_c.and_then(listed),
            agreement => result.agreement.as_ref().map(|agreement| scrub.prose(&agreement.to_string())),
            title => title(result, finding),
            verdict => assessment.verdict.name(),
            language => case.kernel.code.language.extension(),
            description => result.description.as_deref().map(|text| scrub.prose(text)),
            faults => scrub.prose(&text::joined(assessment.diagnostics.iter().map(|diagnostic| &diagnostic.message), "\n")),
            rows => rows(assessment, scrub),
            launch => text::launch(&case.launch),
            outline => case.outline().ok().and_then(|outline| listed(&outline)),
            original => finding.map.as_ref().map(|map| format!("In the original launch of {}, the fault falls on {}.", text::launch(&finding.original.launch), map.pattern())),
            optimiser => finding.describe_unoptimized(assessment.verdict),
            rate => finding.reproduced.map(rate),
            was_run => assessment.decided_by == DecidedBy::Device(Stage::Run),
            signature => finding.signature.as_ref().map(ToString::to_string).unwrap_or_default(),
            distribution => machine::distribution(),
            device => device.map(|device| context! {
                name => device.name.as_str(),
                api => format!("{:?}", device.api),
                description => scrub.prose(&device.description),
                nature => format!("{:?}", device.kind).to_lowercase(),
            }),
        },
    )
}

fn rows(assessment: &Assessment, scrub: &Scrubber) -> Vec<Value> {
    let rows = assessment.mismatches.iter().flat_map(|mismatch| {
        let ty = mismatch.ty;
        mismatch.samples.iter().map(move |sample| {
            let range = sample
                .allowed
                .map(|(low, high)| [low, high].map(|bound| ty.show(ty.round(bound))));
            let range = range
                .map(|[low, high]| format!(" ({low} to {high} is allowed)"))
                .unwrap_or_default();
            context! {
                element => scrub.paths(&format!("{}[{}]", mismatch.name, sample.index)),
                expected => terminal::value(ty, sample.expected) + &range,
                actual => terminal::value(ty, sample.actual),
            }
        })
    });
    rows.collect()
}

/// With the choice in compute-runtime's menu.
fn rate(Reproduced { runs, failed }: Reproduced) -> String {
    let band = match 100 * failed / runs {
        100.. => "100%",
        75.. => "75-99%",
        50.. => "50-74%",
        26.. => "26-49%",
        _ => "0-25%",
    };
    format!(
        "{band}: it failed in {failed} of {}",
        text::counted(runs, "run")
    )
}

//! `issue.md`: a finding in the words and the fields that its tracker asks for.

use minijinja::{Value, context};

use super::machine::{self, Scrubber};
use super::{CaseResult, Finding, Reproduced, template, terminal};
use crate::device::{Maker, Nature, Stage};
use crate::ir::Ir;
use crate::verdict::{Ground, Ruling, Status, Verdict};
use crate::{shrink, words};

/// GitHub takes 65,536 characters in all.
const MAX_LISTING_BYTES: usize = 16_000;
const MAX_TITLE_OPERATIONS: usize = 5;

/// Where a finding belongs, and why.
fn tracker(result: &CaseResult, finding: &Finding) -> (&'static str, &'static str) {
    const IGC: &str = "https://github.com/intel/intel-graphics-compiler/issues";
    let ruling = &result.ruling;
    let says = |text| {
        ruling
            .faults
            .iter()
            .any(|fault| fault.message.contains(text))
    };
    let Some(device) = result
        .device
        .as_ref()
        .filter(|_| ruling.ground != Ground::Case)
    else {
        return match ruling
            .faults
            .iter()
            .any(|fault| fault.message.starts_with("llvm-spirv"))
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
    match device.maker {
        Maker::IntelCpu => (
            "https://github.com/intel/llvm/issues",
            "Intel's runtime for processors is kept there",
        ),
        Maker::Pocl => ("https://github.com/pocl/pocl/issues", "the runtime is PoCL"),
        Maker::Nvidia => (
            "https://developer.nvidia.com/nvidia_bug/add",
            "the driver is NVIDIA's",
        ),
        Maker::Other => (
            "the tracker of the driver's maker",
            "the driver is none that zediff knows",
        ),
        Maker::IntelGpu if device.nature != Nature::Real => {
            (IGC, "the compiler alone shows it, with no driver involved")
        }
        Maker::IntelGpu if is_cured => (IGC, "turning the optimiser off cures it"),
        Maker::IntelGpu if ruling.verdict == Verdict::BuildFailed || says("libigc") => {
            (IGC, "the compiler fails")
        }
        Maker::IntelGpu => (
            "https://github.com/intel/compute-runtime/issues (the form for Linux GPU drivers)",
            "nothing shows that the compiler alone is at fault",
        ),
    }
}

/// It holds none of the user's text.
pub fn title(result: &CaseResult, finding: &Finding) -> String {
    let ruling = finding.ruling(&result.ruling);
    let fault = match (
        ruling.verdict,
        ruling.ground == Ground::Device(Stage::Build),
    ) {
        (Verdict::Diverged, _) if ruling.mismatches.is_empty() => "Store outside the buffers",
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
        .exhibit
        .as_ref()
        .map(|exhibit| shrink::operations(&Ir::of(&exhibit.program.module)));
    let cause = operations.filter(|found| (1..=MAX_TITLE_OPERATIONS).contains(&found.len()));
    let place = finding
        .map
        .as_ref()
        .filter(|_| finding.case.launch.items() > 1)
        .map(|map| format!(" in {}", map.pattern()));
    let cause = cause.filter(|_| place.is_none()).map(in_words);
    let place = place.unwrap_or_default();
    match (ruling.verdict, cause) {
        (Verdict::KernelMissing, Some(cause)) => format!("{fault} a kernel with {cause}"),
        (Verdict::KernelMissing, None) => format!("{fault}{place} the kernel"),
        (_, Some(cause)) => format!("{fault} for a kernel with {cause}"),
        (_, None) => format!("{fault}{place}"),
    }
}

/// `pointer-parameter` and `struct-parameter` become "pointer and struct parameters".
fn in_words(operations: impl IntoIterator<Item = String>) -> String {
    let (mut phrases, mut parameters) = (Vec::new(), Vec::new());
    for operation in operations {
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
        return words::shell_line(command);
    }
    command.extend(["--format", "zebin", "-output", "built", "-output_no_suffix"]);
    format!(
        "{}\nreadelf --wide --sections built",
        words::shell_line(command)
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
    let (ruling, case) = (finding.ruling(&result.ruling), &finding.case);
    let (tracker, reason) = tracker(result, finding);
    let listed =
        |text: &str| Some(scrub.paths(text)).filter(|text| text.len() <= MAX_LISTING_BYTES);
    let kernel = match &finding.exhibit {
        Some(exhibit) => listed(&exhibit.program.module.to_assembly()),
        None => case
            .kernel
            .code
            .text
            .read(&case.kernel.code.place)
            .ok()
            .and_then(|source| listed(&source.text)),
    };
    let device = result
        .device
        .as_ref()
        .filter(|_| ruling.ground != Ground::Case);
    let hardware = device
        .filter(|device| {
            device.nature == Nature::Real && !matches!(device.maker, Maker::IntelCpu | Maker::Pocl)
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
            device.nature != Nature::Real && ruling.ground == Ground::Device(Stage::Build)
        })
        .map(|device| {
            let target = if device.nature == Nature::Compiler {
                &device.name
            } else {
                "tgllp"
            };
            scrub.paths(&ocloc_commands(
                target,
                &case.kernel.build_options,
                ruling.verdict,
            ))
        });
    let recording = result
        .ruling
        .remarks
        .recording
        .as_ref()
        .map(|recording| scrub.prose(recording.origin()));
    let calls = finding.exhibit.iter().flat_map(|exhibit| &exhibit.calls);
    let sections: Vec<_> = calls.map(|(entry, ..)| format!(".text.{entry}")).collect();
    template::render(
        "issue.md",
        context! {
            tracker, reason, kernel, hardware, ocloc, recording, sections,
            files => files.to_vec(),
            seconds => finding.exhibit.as_ref().map(|exhibit| exhibit.timeout.as_secs_f64().ceil() as u64),
            as_c => as_c.and_then(listed),
            agreement => result.agreement.as_ref().map(|agreement| scrub.prose(&agreement.to_string())),
            title => title(result, finding),
            verdict => ruling.verdict.name(),
            language => case.kernel.code.language.extension(),
            description => result.description.as_deref().map(|text| scrub.prose(text)),
            faults => scrub.prose(&words::joined(ruling.faults.iter().map(|fault| &fault.message), "\n")),
            rows => rows(ruling, scrub),
            launch => words::launch(&case.launch),
            outline => case.outline().ok().and_then(|outline| listed(&outline)),
            original => finding.map.as_ref().map(|map| format!("In the original launch of {}, the fault falls on {}.", words::launch(&finding.original.launch), map.pattern())),
            optimiser => finding.without_optimiser(ruling.verdict),
            rate => finding.reproduced.map(rate),
            was_run => ruling.ground == Ground::Device(Stage::Run),
            signature => finding.signature.as_str(),
            distribution => machine::distribution(),
            device => device.map(|device| context! {
                name => device.name.as_str(),
                api => format!("{:?}", device.api),
                description => scrub.prose(&device.description),
                nature => format!("{:?}", device.nature).to_lowercase(),
            }),
        },
    )
}

fn rows(ruling: &Ruling, scrub: &Scrubber) -> Vec<Value> {
    let rows = ruling.mismatches.iter().flat_map(|mismatch| {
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
        words::counted(runs, "run")
    )
}

//! Makes the files of a report.

use std::error::Error;

use crate::case::{Attachment, Case, Language, Text};
use crate::device::{DeviceInfo, Stage};
use crate::opencl_c::Printable;
use crate::oracle::{Assessment, DecidedBy, Reproducer};
use crate::report::files::Files;
use crate::report::scrubber::Scrubber;
use crate::report::{culprit, describe, diff_svg, images_svg, issue, repro, terminal};
use crate::results::{CASE_FILE, CaseResult, Finding};
use crate::text;
use crate::verdict::Verdict;

/// What the terminal showed, without the colours.
pub const TEXT_FILE: &str = "report.txt";
pub const DIFF_FILE: &str = "diff.svg";
pub const IMAGES_FILE: &str = "images.svg";
pub const ISSUE_FILE: &str = "issue.md";

/// Makes just enough files to run the case again.
pub fn essential_files(
    result: &CaseResult,
    finding: &Finding,
    scrubber: &Scrubber,
) -> Result<Files, String> {
    let mut files = Files::default();
    add_case(&mut files, "", &finding.case)?;
    let report_text = terminal::report_text(result, finding);
    files.add(TEXT_FILE, scrubber.scrub_prose(&report_text));
    Ok(files)
}

/// Makes the whole report.
pub fn all_files(result: &CaseResult, finding: &Finding) -> Result<Files, Box<dyn Error>> {
    let scrubber = Scrubber::for_this_machine();
    let assessment = finding.assessment(&result.assessment);
    let device = match assessment.decided_by {
        DecidedBy::Case => None,
        _ => result.device.as_ref(),
    };

    let mut files = essential_files(result, finding, &scrubber)?;
    if result.assessment.verdict == Verdict::Undefined {
        add_source(&mut files, &finding.case);
        return Ok(files);
    }
    add_case(&mut files, "original/", &finding.original)?;
    // A kernel with undefined behaviour gives nothing that could be filed.
    if result.assessment.verdict == Verdict::Inconclusive {
        return Ok(files);
    }
    if let Some((language, source)) = &finding.source {
        let name = format!("source.{}", language.extension());
        files.add(&name, source.text.as_str());
    }

    let log = build_log(assessment, finding);
    files.add("build.log", scrubber.scrub_prose(&log));
    files.add("versions.txt", scrubber.scrub_prose(&versions(device)));

    let opencl_c = match &finding.reproducer {
        Some(reproducer) => add_reproducer(&mut files, result, finding, reproducer)?,
        None => {
            add_kernel_source(&mut files, &finding.case);
            None
        }
    };
    add_machine_code(&mut files, result, finding);
    culprit::add_files(&mut files, finding, &scrubber);

    if let Some(device) = device {
        let caption = format!("on {}: {}", device.id, describe::device_kind(device));
        if let Some(map) = &finding.map {
            files.add(DIFF_FILE, diff_svg::draw(map, &caption)?);
        }
        let shrunk = finding.minimized.as_ref().map(|it| &it.assessment);
        if let Some(picture) = images_svg::draw(&result.assessment, shrunk, &caption)? {
            files.add(IMAGES_FILE, picture);
        }
    }

    // The issue comes last, because it lists the other files.
    let issue = issue::render(result, finding, opencl_c.as_deref(), &files, &scrubber)?;
    files.add(ISSUE_FILE, issue);
    Ok(files)
}

/// Adds a case file and the files that it refers to, with `prefix` before each name.
pub fn add_case(files: &mut Files, prefix: &str, case: &Case) -> Result<(), String> {
    let written = case
        .write()
        .map_err(|rejection| text::joined(rejection.diagnostics, "\n"))?;
    for Attachment { name, contents } in &written.attachments {
        files.add_shared(&format!("{prefix}{name}"), contents);
    }
    files.add(&format!("{prefix}{CASE_FILE}"), written.toml);
    Ok(())
}

/// Returns the compiler's log if the build succeeded, and otherwise the reasons for its failure.
fn build_log(assessment: &Assessment, finding: &Finding) -> String {
    if assessment.decided_by == DecidedBy::Device(Stage::Run) {
        finding.artifacts.log.clone()
    } else {
        describe::messages(&assessment.diagnostics)
    }
}

/// Lists the versions of zediff and of the device's software.
fn versions(device: Option<&DeviceInfo>) -> String {
    let mut lines = format!("zediff {}\n", env!("CARGO_PKG_VERSION"));
    if let Some(device) = device {
        lines += &format!("{}\n", device.description);
        for (name, version) in &device.versions {
            lines += &format!("{name} {version}\n");
        }
    }
    lines
}

/// Adds `repro.c`, and the kernel as SPIR-V, as assembly and as OpenCL C. Returns the OpenCL C, if
/// the kernel can be printed that way. A source that the driver compiled is added as it is.
fn add_reproducer(
    files: &mut Files,
    result: &CaseResult,
    finding: &Finding,
    reproducer: &Reproducer,
) -> Result<Option<String>, minijinja::Error> {
    if let Some(source) = &reproducer.source {
        files.add("kernel.cl", source.as_str());
        repro::add_files(files, result, finding, reproducer, None)?;
        return Ok(None);
    }

    let module = &reproducer.program.module;
    files.add("kernel.spv", module.binary());
    files.add("kernel.spvasm", module.to_assembly());

    let mut entry_points: Vec<&str> = reproducer
        .calls
        .iter()
        .map(|call| call.entry.as_str())
        .collect();
    entry_points.sort_unstable();
    entry_points.dedup();

    let rendering = Printable::new(module.binary(), &reproducer.spec_constants)
        .and_then(|printable| printable.render(&entry_points));
    let kernel_text = match &rendering {
        Ok(rendering) => rendering.text.clone(),
        Err(error) => format!("// {}\n", text::c_string(&error.to_string())),
    };
    files.add("kernel.cl", kernel_text);

    let rendering = rendering.ok();
    repro::add_files(files, result, finding, reproducer, rendering.as_ref())?;
    Ok(rendering.map(|rendering| rendering.text))
}

/// Adds the kernel in the language that the case gives it in, provided that this is text.
fn add_kernel_source(files: &mut Files, case: &Case) {
    let code = &case.kernel.code;
    if code.language != Language::LlvmBitcode
        && let Ok(source) = code.text.read(&code.span)
    {
        let name = format!("kernel.{}", code.language.extension());
        files.add(&name, source.text.as_str());
    }
}

/// Adds a program's source under the name that messages give it.
fn add_source(files: &mut Files, case: &Case) {
    if let Text::Inline(source) = &case.kernel.code.text
        && case.kernel.code.is_captured
    {
        files.add(&source.name, source.text.as_str());
    }
}

/// Adds the recording that was replayed, or else the machine code that the device built.
fn add_machine_code(files: &mut Files, result: &CaseResult, finding: &Finding) {
    if let Some(recording) = &result.assessment.evidence.recording {
        files.add("machine-code.rec", recording.text());
        return;
    }
    let machine_code = &finding.artifacts.machine_code;
    if machine_code.is_empty() {
        return;
    }
    let name = if finding.case.kernel.recording.is_some() {
        "machine-code.rec"
    } else {
        "machine-code.bin"
    };
    files.add(name, &machine_code[..]);
}

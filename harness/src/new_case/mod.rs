//! `zediff new`, which drafts a first case for a kernel.
//!
//! A kernel's signature does not say how long its buffers are or what its numbers mean. So a few
//! guesses are tried on the reference, and the first that runs is printed. `guess` lists the
//! guesses, `hints` reads what it can from the module, and `writer` turns both into TOML.
//! `constants` adds the specialization constants.

mod constants;
mod guess;
mod hints;
mod writer;

use std::path::{Path, PathBuf};
use std::time::Duration;

use toml_writer::ToTomlValue;
use zediff_reference::{Kernel, Type};

use self::guess::Guess;
use self::hints::Hints;
use crate::case::{self, Case, CaseFile, Strictness, Translator};
use crate::diagnostic::{Diagnostic, Rejection};
use crate::ir::Ir;
use crate::oracle::{Assessment, Oracle, Settings};
use crate::source::SourceFile;
use crate::text;
use crate::verdict::Verdict;

const MAX_LISTED_ENTRY_POINTS: usize = 100;
/// A wrong guess can make a loop very long, so each guess gets only this many steps.
const STEP_LIMIT: u64 = 2_000_000;
/// The most bytes in all the buffers of any guess but the first.
const MAX_BUFFER_BYTES: usize = 256 << 20;

/// The kernel that a case is wanted for, as the command line gives it.
#[derive(clap::Args)]
pub struct Wanted {
    /// SPIR-V, LLVM IR or OpenCL C
    #[arg(value_name = "KERNEL_FILE")]
    file: PathBuf,
    /// Its name, or any unique part of it [default: the first]
    #[arg(long, value_name = "NAME")]
    entry: Option<String>,
    /// A file whose exports meet the kernel's imports; may be repeated
    #[arg(long, value_name = "FILE")]
    link: Vec<PathBuf>,
    /// Where a file is OpenCL C, the options that its host gives
    #[arg(long, value_name = "OPTIONS", allow_hyphen_values = true)]
    compile_options: Option<String>,
    /// The tool that turns LLVM IR into SPIR-V [default: any that is installed and reads the input]
    #[arg(long, value_name = "TOOL")]
    translator: Option<Translator>,
    /// For that tool
    #[arg(long, value_name = "OPTIONS", allow_hyphen_values = true)]
    translator_options: Option<String>,
}

/// Returns the text of a case file for the kernel.
pub fn draft(wanted: &Wanted, timeout: Duration) -> Result<String, Rejection> {
    let entry = &wanted.entry;
    let mut header = kernel_table(wanted)?;
    let oracle = Oracle::new(Settings {
        timeout,
        step_limit: Some(STEP_LIMIT),
        threads: 1,
        trace: None,
    });

    // The front end takes a whole case, so the kernel is compiled as one that has no arguments.
    let wanted_entry = entry.as_deref().map(entry_line).unwrap_or_default();
    let mut placeholder = parse(&format!(
        "{header}{wanted_entry}[launch]\ngroups = 1\ngroup_size = 1"
    ))?;
    let program = oracle.program(&placeholder)?;
    let entry_points = program.module.entry_points();
    if let (None, Some(default)) = (entry, default_entry_point(&entry_points)) {
        placeholder.kernel.entry = Some(placeholder.args.span.of(default.to_owned()));
    }
    // Judging it finds out whether the source must be translated in another way.
    let program = oracle.program(&oracle.judge_on_reference(&placeholder).case)?;

    let entry_points = program.module.entry_points();
    let chosen = placeholder.kernel.entry_point(&program.module)?;
    let kernel = program.kernel(chosen, &[])?;
    if entry.is_some() {
        header += &list_entry_points(&[chosen], chosen);
    } else {
        header += &list_entry_points(&entry_points, chosen);
    }
    header += &entry_line(chosen);

    let ir = Ir::of(&program.module);
    header += &constants::write(&program.module, &ir);
    let mut with_signs = None;
    if kernel.needs().images {
        let literal =
            oracle.program(&placeholder.with_code(|code| code.strictness = Strictness::Literal));
        with_signs = literal.ok().map(|program| Ir::of(&program.module));
    }
    let hints = Hints::of(&ir, with_signs.as_ref().unwrap_or(&ir), chosen);
    Ok(try_guesses(&oracle, &header, &kernel, &hints))
}

/// Returns the first guessed case that passes on the reference. If none does, returns the first of
/// all, below a comment that says how it fails. `header` is the text before the arguments.
fn try_guesses(oracle: &Oracle, header: &str, kernel: &Kernel, hints: &Hints) -> String {
    let mut fallback = None;
    for guess in Guess::all(image_axes(kernel)) {
        let case_text = format!("{header}{}", writer::write(kernel, guess, hints));
        let assessment = match parse(&case_text) {
            Ok(case) if fallback.is_some() && buffer_bytes(&case) > MAX_BUFFER_BYTES => continue,
            Ok(case) => oracle.judge_on_reference(&case).assessment,
            Err(rejection) => rejection.into(),
        };
        if assessment.verdict == Verdict::Pass {
            return case_text;
        }
        if fallback.is_none() {
            fallback = Some(format!("{}\n{case_text}", failure_comment(&assessment)));
        }
    }
    fallback.unwrap_or_default()
}

/// Returns the most axes that one of the kernel's images has, or 0 if it takes no image.
fn image_axes(kernel: &Kernel) -> usize {
    let mut most = 0;
    for parameter in kernel.parameters() {
        if let Type::Image(image) = parameter.ty {
            most = most.max(image.kind.axes());
        }
    }
    most
}

fn failure_comment(assessment: &Assessment) -> String {
    let verdict = assessment.verdict;
    let reason = match assessment.diagnostics.first() {
        Some(diagnostic) => diagnostic.message.as_str(),
        None => "",
    };
    comment(&format!(
        "None of the guessed cases runs on the reference. This one is `{verdict}`:\n{reason}"
    ))
}

/// Writes the start of the `[kernel]` table, which says how to compile the kernel.
fn kernel_table(wanted: &Wanted) -> Result<String, Rejection> {
    let Wanted { file, link, .. } = wanted;
    let mut table = format!("[kernel]\nfile = {}\n", quote_path(file)?);
    if !link.is_empty() {
        let paths = Rejection::gather(link.iter().map(|path| quote_path(path)))?;
        table += &format!("link = [{}]\n", paths.join(", "));
    }
    let compile_options = wanted
        .compile_options
        .as_deref()
        .map(case::with_absolute_folders);
    for (key, value) in [
        ("compile_options", compile_options.as_deref()),
        ("translator", wanted.translator.map(Translator::name)),
        ("translator_options", wanted.translator_options.as_deref()),
    ] {
        if let Some(value) = value {
            table += &format!("{key} = {}\n", value.to_toml_value());
        }
    }
    Ok(table)
}

/// Writes a path as a TOML string. The path is made absolute, since the case may be saved anywhere.
fn quote_path(path: &Path) -> Result<String, Rejection> {
    let absolute = path
        .canonicalize()
        .map_err(|error| Rejection::unreadable(path, &error, None))?;
    let absolute = absolute.to_str().ok_or_else(|| {
        Diagnostic::new("a case cannot hold a path that is not UTF-8").remedy("rename the file")
    })?;
    Ok(absolute.to_toml_value())
}

fn entry_line(name: &str) -> String {
    format!("entry = {}\n", name.to_toml_value())
}

/// Chooses the first entry point, but prefers those whose names are not reserved for the toolchain.
fn default_entry_point<'a>(names: &[&'a str]) -> Option<&'a str> {
    let unreserved = names.iter().find(|name| !name.starts_with("__"));
    unreserved.or(names.first()).copied()
}

/// Writes comments that list the entry points by their names in the source, and mark the chosen
/// one. A single name that is not mangled needs no comment.
fn list_entry_points(names: &[&str], chosen: &str) -> String {
    if names.len() == 1 && text::demangled(chosen) == chosen {
        return String::new();
    }
    let mut listing = String::new();
    if names.len() > 1 {
        listing += "# Guessed: which entry point. --entry takes any unique part of a name.\n";
    }
    for &name in names.iter().take(MAX_LISTED_ENTRY_POINTS) {
        let marker = if name == chosen { "->" } else { "  " };
        listing += &comment(&format!("{marker} {}", text::demangled(name)));
    }
    if names.len() > MAX_LISTED_ENTRY_POINTS {
        let hidden = names.len() - MAX_LISTED_ENTRY_POINTS;
        listing += &comment(&format!("   and {hidden} more"));
    }
    listing
}

/// Turns each line of the text into a TOML comment.
fn comment(text: &str) -> String {
    text::printable(text)
        .lines()
        .map(|line| format!("# {line}\n"))
        .collect()
}

fn parse(case_text: &str) -> Result<Case, Rejection> {
    let source = SourceFile::new("the new case", case_text);
    CaseFile::parse(&source, Path::new(""))?.case
}

fn buffer_bytes(case: &Case) -> usize {
    case.buffers
        .iter()
        .map(|buffer| buffer.len(&case.launch).unwrap_or(0) * buffer.ty.size())
        .sum()
}

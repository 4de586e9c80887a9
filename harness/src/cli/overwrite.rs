//! Refusing an output that would replace an input, before anything is written.
//!
//! In most tools `--json` takes no value, so `zediff --json *.toml` is an easy slip. It makes the
//! first case the output.

use std::ffi::OsString;
use std::fs::File;
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use serde::de::IgnoredAny;

use super::args::Options;
use super::format::{Format, OutputFile, output_files};
use super::outputs;
use crate::case::{self, Language};
use crate::device::DeviceSpec;
use crate::diagnostic::Diagnostic;
use crate::results::Summary;
use crate::suite::{CasePath, Target};

/// The extensions of inputs other than kernels. A user does not give an output one of them on
/// purpose.
const INPUT_EXTENSIONS: [(&str, &str); 6] = [
    ("toml", "a case"),
    ("npy", "a data file"),
    ("bin", "a data file"),
    ("rec", "a recording"),
    ("zebin", "a recording"),
    ("h", "a header"),
];
/// This much of a file is read to tell what kind it is.
const START_BYTES: u64 = 64 << 10;

/// What a command reads, beside its baseline.
#[derive(Default)]
pub struct Inputs<'a> {
    pub cases: &'a [CasePath],
    pub targets: &'a [Target],
    pub summaries: &'a [PathBuf],
    /// The words of the command that `zediff run` runs.
    pub program: &'a [OsString],
}

/// What all the names of one file have in common.
#[derive(PartialEq)]
enum Identity {
    Existing { device: u64, inode: u64 },
    Absent(PathBuf),
}

impl Identity {
    fn of(path: &Path) -> Self {
        if let Ok(file) = path.metadata() {
            return Self::Existing {
                device: file.dev(),
                inode: file.ino(),
            };
        }
        let whole = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
        let folder = whole.parent().and_then(|folder| folder.canonicalize().ok());
        match (folder, path.file_name()) {
            (Some(folder), Some(name)) => Self::Absent(folder.join(name)),
            _ => Self::Absent(whole),
        }
    }
}

/// Returns an error if an output would replace an input, or another output.
pub fn check(options: &Options, inputs: &Inputs) -> Result<(), Diagnostic> {
    if options.out.is_file()
        && let Some(kind) = kind_by_name(&options.out)
    {
        let diagnostic = Diagnostic::new(format!(
            "--out names {}, which is {kind}",
            options.out.display()
        ));
        return Err(diagnostic.remedy("--out takes the folder for reports, as in `--out reports`"));
    }
    let files = output_files(options);
    for (index, &OutputFile { format, path }) in files.iter().enumerate() {
        if files[..index]
            .iter()
            .any(|other| is_same_output(path, other.path))
        {
            let diagnostic = Diagnostic::new(format!("two outputs would go to {}", path.display()));
            return Err(diagnostic.remedy("give each its own file"));
        }
        if outputs::is_stream(path) {
            continue;
        }
        if let Some(what) = what_it_would_replace(format, path, options, inputs) {
            let option = format.option();
            let example = format.example();
            let diagnostic = Diagnostic::new(format!(
                "{option} would replace {}, which is {what}",
                path.display()
            ));
            return Err(diagnostic.remedy(format!(
                "{option} takes the file to write, as in `{option} {example}`"
            )));
        }
    }
    Ok(())
}

fn is_same_output(one: &Path, other: &Path) -> bool {
    if outputs::is_stream(one) || outputs::is_stream(other) {
        return one == other
            || (outputs::is_standard_output(one) && outputs::is_standard_output(other));
    }
    Identity::of(one) == Identity::of(other)
}

/// Some file systems call every file executable, so the contents must agree.
fn is_program(path: &Path, start: &str) -> bool {
    let is_executable = path.metadata().is_ok_and(|file| file.mode() & 0o111 != 0);
    is_executable && (start.starts_with("\x7fELF") || start.starts_with("#!"))
}

/// Describes the input that is at `path`, if there is one.
fn what_it_would_replace(
    format: Format,
    path: &Path,
    options: &Options,
    inputs: &Inputs,
) -> Option<String> {
    let identity = Identity::of(path);
    let is_same_file = |input: &Path| Identity::of(input) == identity;
    let is_recording = |target: &Target| match target {
        Target::Device(DeviceSpec::Replay(Some(file))) => is_same_file(file),
        _ => false,
    };
    if inputs.cases.iter().any(|case| is_same_file(&case.path)) {
        return Some("a case of this run".to_owned());
    }
    if inputs.targets.iter().any(is_recording) {
        return Some("the recording to replay".to_owned());
    }
    if inputs.summaries.iter().any(|summary| is_same_file(summary)) {
        return Some("one of the summaries to merge".to_owned());
    }
    if inputs
        .program
        .iter()
        .any(|word| is_same_file(word.as_ref()))
    {
        return Some("part of the program's command".to_owned());
    }
    // A nightly run keeps its summary in the file that it compares with.
    if format != Format::Json && options.baseline.as_deref().is_some_and(is_same_file) {
        return Some("the baseline".to_owned());
    }

    let start = start_of(path).filter(|start| !start.is_empty())?;
    if Format::ALL.iter().any(|format| format.is_start_of(&start)) {
        if is_missing_shard(path, inputs.summaries) {
            return Some("the summary of a shard".to_owned());
        }
        return None;
    }
    if let Some(kind) = kind_by_name(path).or_else(|| kind_by_name(&path.canonicalize().ok()?)) {
        return Some(kind.to_owned());
    }
    if is_program(path, &start) {
        return Some("a program".to_owned());
    }
    let opens_kernel_table = |line: &str| {
        line.trim_start_matches('\u{feff}')
            .trim()
            .starts_with("[kernel]")
    };
    if start.lines().any(opens_kernel_table) {
        return Some("a case".to_owned());
    }
    for CasePath { path: case, .. } in inputs.cases {
        if case::named_files(case)
            .iter()
            .any(|file| is_same_file(file))
        {
            return Some(format!("read by {}", case.display()));
        }
    }
    None
}

/// Reads the start of a file as text.
fn start_of(path: &Path) -> Option<String> {
    let mut bytes = Vec::new();
    File::open(path)
        .ok()?
        .take(START_BYTES)
        .read_to_end(&mut bytes)
        .ok()?;
    Some(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}

/// Tells by its extension what kind of input a file is.
fn kind_by_name(path: &Path) -> Option<&'static str> {
    if Language::of_file(path).is_some() {
        return Some("a kernel");
    }
    let extension = path.extension()?;
    INPUT_EXTENSIONS
        .iter()
        .find(|(known, _)| extension.eq_ignore_ascii_case(known))
        .map(|(_, kind)| *kind)
}

/// In `zediff merge --json shard-*.json`, the first shard is the output, and the others lack just
/// that one.
fn is_missing_shard(path: &Path, summaries: &[PathBuf]) -> bool {
    let shards = |path: &Path| {
        Summary::<IgnoredAny>::read(path)
            .map(|summary| summary.run.shards)
            .unwrap_or_default()
    };
    let merged: Vec<_> = summaries
        .iter()
        .flat_map(|summary| shards(summary))
        .collect();
    if merged.is_empty() {
        return false;
    }
    match &Vec::from_iter(shards(path))[..] {
        [own] => !merged.contains(own) && merged.iter().any(|other| other.series == own.series),
        _ => false,
    }
}

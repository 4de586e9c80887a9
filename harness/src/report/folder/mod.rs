//! Writes the report on a finding, which is a folder that needs nothing outside it.
//!
//! `names` chooses the name of the folder, `contents` makes its files, and `claim` makes sure that
//! they replace neither another case's report nor a file of the user's.

mod claim;
mod contents;
mod names;

use std::fmt::Display;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};

pub use contents::{DIFF_FILE, IMAGES_FILE, ISSUE_FILE, TEXT_FILE};
pub use names::{Names, name_for_launch};

use self::claim::{Claim, OWNER_FILE};
use super::files::Files;
use super::scrubber::Scrubber;
use crate::case::Case;
use crate::diagnostic::Diagnostic;
use crate::results::{CASE_FILE, CaseResult, Finding};

/// Whether this folder is a report, even one that was copied without its hidden files.
pub fn is_report(folder: &Path) -> bool {
    let has = |name: &str| folder.join(name).is_file();
    has(OWNER_FILE) || (has(CASE_FILE) && has(TEXT_FILE) && has(ISSUE_FILE))
}

/// Writes the report on a finding, and returns its folder. That is `wanted`, unless `wanted` holds
/// something that must not be replaced. `inputs` are the files that the case reads.
pub fn write(
    wanted: &Path,
    result: &CaseResult,
    finding: &Finding,
    inputs: &[PathBuf],
) -> Result<PathBuf, Diagnostic> {
    let files =
        contents::all_files(result, finding).map_err(|error| cannot_write(wanted, &error))?;
    save(wanted, result, &files, inputs).map_err(|error| cannot_save(wanted, &error))
}

/// Writes a preliminary report with only the case and its verdict, in case zediff is killed while
/// it shrinks the case. A report from an earlier run is more useful, so it is not replaced.
///
/// Errors are ignored here. They come again when the whole report is written, and are shown then.
pub fn write_preliminary(wanted: &Path, result: &CaseResult, finding: &Finding) -> Option<PathBuf> {
    if wanted.exists() {
        return None;
    }
    let scrubber = Scrubber::for_this_machine();
    let files = contents::essential_files(result, finding, &scrubber).ok()?;
    save(wanted, result, &files, &[]).ok()
}

/// Writes only the case and its verdict, in place of any earlier report on the same case.
pub fn write_essential(
    wanted: &Path,
    result: &CaseResult,
    finding: &Finding,
) -> Result<PathBuf, Diagnostic> {
    let scrubber = Scrubber::for_this_machine();
    let files = contents::essential_files(result, finding, &scrubber)
        .map_err(|error| cannot_write(wanted, &error))?;
    save(wanted, result, &files, &[]).map_err(|error| cannot_save(wanted, &error))
}

/// Writes a case into a folder, with all the files that it needs.
pub fn write_case(folder: &Path, case: &Case) -> io::Result<()> {
    let mut files = Files::default();
    contents::add_case(&mut files, "", case).map_err(io::Error::other)?;
    files.save(folder)
}

fn cannot_write(folder: &Path, error: &dyn Display) -> Diagnostic {
    let folder = folder.display();
    Diagnostic::new(format!("cannot write the report to {folder}: {error}"))
}

fn cannot_save(folder: &Path, error: &io::Error) -> Diagnostic {
    cannot_write(folder, error).remedy("make room, or give --out another folder")
}

/// Removes what [`write_preliminary`] wrote.
pub fn discard_preliminary(folder: &Path) {
    // A failure does no harm, because what stays behind is still a true report.
    let _ = fs::remove_dir_all(folder);
}

fn save(
    wanted: &Path,
    result: &CaseResult,
    files: &Files,
    inputs: &[PathBuf],
) -> io::Result<PathBuf> {
    let claim = Claim::acquire(wanted, result, files, inputs)?;
    files.save(&claim.folder)?;
    Ok(claim.folder)
}

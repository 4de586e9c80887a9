//! Writes the report on a finding, which is a folder that needs nothing outside it.
//!
//! `names` chooses the name of the folder, `contents` makes its files, and `claim` makes sure that
//! they replace neither another case's report nor a file of the user's.

mod claim;
mod contents;
mod names;

use std::error::Error;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};

pub use contents::{DIFF_FILE, ISSUE_FILE, TEXT_FILE};
pub use names::Names;

use self::claim::{Claim, OWNER_FILE};
use super::files::Files;
use super::scrubber::Scrubber;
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
    let cannot_write = |error: &dyn Error| {
        Diagnostic::new(format!(
            "cannot write the report to {}: {error}",
            wanted.display()
        ))
    };
    let files = contents::all_files(result, finding).map_err(|error| cannot_write(&*error))?;
    save(wanted, result, &files, inputs)
        .map_err(|error| cannot_write(&error).remedy("make room, or give --out another folder"))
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

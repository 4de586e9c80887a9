//! Noticing that temporary files cannot be written.

use std::fmt::Display;
use std::io::{self, Write};
use std::path::Path;
use std::{env, fs};

use rustix::process::{Resource, getrlimit};

use crate::{Shortage, scratch};

/// A folder with less room than this is taken to be full.
const PROBE_BYTES: u64 = 64 << 10;
/// No temporary file of a build is this large, so a limit from here up does no harm.
const AMPLE_FILE_BYTES: u64 = 64 << 20;

/// The shortage behind a failure to make or write a temporary file.
pub fn failure(error: io::Error) -> Shortage {
    // The error's own text may name a file whose name is random.
    match error.kind() {
        io::ErrorKind::NotFound => shortage("it does not exist"),
        kind => shortage(kind),
    }
}

/// A lack of disk, with the error that showed it and the remedy.
pub fn shortage(error: impl Display) -> Shortage {
    if let Some(limit) = file_size_limit()
        && probe(&env::temp_dir(), limit.min(PROBE_BYTES)).is_ok()
    {
        return too_large(limit);
    }
    Shortage(format!(
        "cannot write in the temporary folder {}: {error}; make room there, or set TMPDIR to another folder",
        scratch::parent().display()
    ))
}

/// Checks that what a program has just written to the temporary folder cannot have been cut short.
/// Many programs end well even so. `sizes` are those of the files that it wrote.
pub fn check(sizes: impl IntoIterator<Item = u64>) -> Result<(), Shortage> {
    let limit = file_size_limit().unwrap_or(u64::MAX);
    if sizes.into_iter().any(|size| size >= limit) {
        return Err(too_large(limit));
    }
    probe(&env::temp_dir(), limit.min(PROBE_BYTES)).map_err(failure)
}

/// The size of each file in a folder, for [`check`]. The folder is only read where file sizes are limited.
pub fn sizes_in(folder: &Path) -> Vec<u64> {
    if file_size_limit().is_none() {
        return Vec::new();
    }
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries
        .flat_map(|entry| entry.metadata())
        .filter(fs::Metadata::is_file)
        .map(|file| file.len())
        .collect()
}

/// The shortage that a failed program's log speaks of.
pub fn shortage_in_log(log: &str) -> Option<Shortage> {
    let marks = [
        "No space left on device",
        "Disk quota exceeded",
        "File too large",
        "File size limit exceeded",
    ];
    marks
        .into_iter()
        .find(|mark| log.contains(mark))
        .map(shortage)
}

/// A driver's own tools can pass a low limit on files and remove the evidence, so under one its failures prove nothing.
pub fn low_limit() -> Option<Shortage> {
    let limit = file_size_limit().filter(|&limit| limit < AMPLE_FILE_BYTES)?;
    Some(Shortage(format!(
        "the driver failed while a file may have only {limit} bytes; raise `ulimit -f`"
    )))
}

/// What `ulimit -f` allows, in bytes.
pub fn file_size_limit() -> Option<u64> {
    getrlimit(Resource::Fsize).current
}

fn too_large(limit: u64) -> Shortage {
    Shortage(format!(
        "a file in the temporary folder {} would pass the limit of {limit} bytes for a file; raise `ulimit -f`",
        scratch::parent().display()
    ))
}

/// Really writes, since the free space that a file system states leaves out quotas and reserves.
fn probe(folder: &Path, bytes: u64) -> io::Result<()> {
    tempfile::tempfile_in(folder)?.write_all(&vec![1; bytes as usize])
}

//! Detects that temporary files cannot be written.

use std::fmt::Display;
use std::io::{self, Write};
use std::path::Path;
use std::{env, fs};

use rustix::process::{Resource, getrlimit};

use crate::{Shortage, scratch};

/// A folder with less room than this is taken to be full.
const PROBE_BYTES: u64 = 64 << 10;
/// No temporary file of a build is this large, so a limit of this size or more does no harm.
const AMPLE_FILE_BYTES: u64 = 64 << 20;
/// What the C library and the shell say when a write fails for lack of room.
const OUT_OF_SPACE_MESSAGES: [&str; 4] = [
    "No space left on device",
    "Disk quota exceeded",
    "File too large",
    "File size limit exceeded",
];

/// Describes a failure to create or write a temporary file as a shortage.
pub fn shortage_from_io_error(error: io::Error) -> Shortage {
    // The error's own text may name a file whose name is random.
    match error.kind() {
        io::ErrorKind::NotFound => shortage("it does not exist"),
        kind => shortage(kind),
    }
}

/// Describes a lack of disk, with the error that showed it and the remedy.
pub fn shortage(error: impl Display) -> Shortage {
    // If a small file can still be written, the cause was the limit on the size of a file.
    if let Some(limit) = file_size_limit()
        && probe(&env::temp_dir(), limit.min(PROBE_BYTES)).is_ok()
    {
        return too_large(limit);
    }
    Shortage(format!(
        "cannot write in the temporary folder {}: {error}; make room there, or set \
         TMPDIR to another folder",
        scratch::user_temp_dir().display()
    ))
}

/// Checks that what a program has just written to the temporary folder cannot have been cut short.
/// Many programs exit with status 0 even then. `sizes` are those of the files that it wrote.
pub fn check(sizes: impl IntoIterator<Item = u64>) -> Result<(), Shortage> {
    let limit = file_size_limit().unwrap_or(u64::MAX);
    if sizes.into_iter().any(|size| size >= limit) {
        return Err(too_large(limit));
    }
    probe(&env::temp_dir(), limit.min(PROBE_BYTES)).map_err(shortage_from_io_error)
}

/// Returns the size of each file in a folder, for [`check`]. The folder is only read where file
/// sizes are limited.
pub fn sizes_in(folder: &Path) -> Vec<u64> {
    if file_size_limit().is_none() {
        return Vec::new();
    }
    let Ok(entries) = fs::read_dir(folder) else {
        return Vec::new();
    };
    let mut sizes = Vec::new();
    for entry in entries.flatten() {
        if let Ok(metadata) = entry.metadata()
            && metadata.is_file()
        {
            sizes.push(metadata.len());
        }
    }
    sizes
}

/// Looks for a lack of disk in a failed program's log.
pub fn shortage_in_log(log: &str) -> Option<Shortage> {
    OUT_OF_SPACE_MESSAGES
        .into_iter()
        .find(|message| log.contains(message))
        .map(shortage)
}

/// Returns a shortage if the limit on the size of a file is low. A driver's own tools can exceed
/// such a limit and then remove the evidence, so under one the driver's failures prove nothing.
pub fn low_file_size_limit() -> Option<Shortage> {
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
        "a file in the temporary folder {} would pass the limit of {limit} bytes for a file; \
         raise `ulimit -f`",
        scratch::user_temp_dir().display()
    ))
}

/// Checks for room by writing a file, because the free space that a file system states leaves out
/// quotas and reserves.
fn probe(folder: &Path, bytes: u64) -> io::Result<()> {
    tempfile::tempfile_in(folder)?.write_all(&vec![1; bytes as usize])
}

//! Claims a folder for a report, so that runs which share `--out` do not overwrite each other.
//!
//! A report's folder has a hidden file that names its owner, which is one case on one device. Only
//! that owner may replace the report. Any other moves on to a folder with a longer name.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use crate::atomic_file;
use crate::report::files::Files;
use crate::results::CaseResult;

pub const OWNER_FILE: &str = ".owner";
const OWNER_HASH_BYTES: usize = 4;

/// A folder that no other run gives to another case or device.
pub struct Claim {
    pub folder: PathBuf,
    /// Keeps two runs of the same case from mixing their files in the folder.
    _lock: File,
}

impl Claim {
    /// Claims `wanted`, or else the first free folder whose name is `wanted` with the owner's hash
    /// appended one or more times. `inputs` are the files that the case reads.
    pub fn acquire(
        wanted: &Path,
        result: &CaseResult,
        files: &Files,
        inputs: &[PathBuf],
    ) -> io::Result<Self> {
        let owner = owner_hash(result);
        let mut folder = wanted.to_owned();
        loop {
            fs::create_dir_all(&folder)?;
            if !would_replace_users_file(&folder, files, inputs)? {
                // The first run to create the file owns the folder.
                let owner_file = folder.join(OWNER_FILE);
                atomic_file::create(&owner_file, &owner)?;
                if fs::read_to_string(&owner_file)? == owner {
                    let _lock = lock(&owner_file)?;
                    return Ok(Self { folder, _lock });
                }
            }
            folder.as_mut_os_string().push(format!("-{owner}"));
        }
    }
}

/// Hashes the case's path and the device, to mark a folder as theirs without naming them.
fn owner_hash(result: &CaseResult) -> String {
    let case = result
        .path
        .canonicalize()
        .unwrap_or_else(|_| result.path.clone());
    let hash = Sha256::digest(format!("{case:?} {:?}", result.device_id()));
    hex::encode(&hash[..OWNER_HASH_BYTES])
}

fn lock(path: &Path) -> io::Result<File> {
    let file = File::options().write(true).open(path)?;
    // A file system with no locks is no reason to lose a report.
    let _ = file.lock();
    Ok(file)
}

/// Whether the folder holds an input of the case, or is not a report and yet has a file with the
/// same name as one of `files`.
fn would_replace_users_file(folder: &Path, files: &Files, inputs: &[PathBuf]) -> io::Result<bool> {
    let canonical_folder = folder.canonicalize()?;
    let holds_input = inputs
        .iter()
        .filter_map(|input| input.canonicalize().ok())
        .any(|input| input.starts_with(&canonical_folder));
    let has_name_clash = files.names().any(|name| folder.join(name).exists());
    Ok(holds_input || (has_name_clash && !folder.join(OWNER_FILE).exists()))
}

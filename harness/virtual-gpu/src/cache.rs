//! A disk cache of machine code, keyed by the module, the build options and the compiler.
//!
//! The cache only saves time, so its failures are never reported. Entries appear atomically, so any
//! number of processes can share it. Only builds that succeeded are kept: a crash must recur to
//! count.
//!
//! An entry's file holds a SHA-256 checksum, and then the recording's text, the build log and the
//! zebin.

use std::io::{self, Write};
use std::path::PathBuf;
use std::time::Duration;
use std::{env, fs};

use sha2::{Digest, Sha256};

use crate::compiler::{Compiled, Compiler};
use crate::extension::Mishap;
use crate::recording::{Recording, RecordingError};

/// The first byte of an entry's key chooses one of 256 folders, and each folder keeps this many of
/// its newest entries.
const ENTRIES_PER_FOLDER: usize = 32;

/// This is part of each key, and changes with the contents of an entry.
const ENTRY_FORMAT: u32 = 2;

/// The result of a build in which the compiler neither crashed nor hung.
pub struct Build {
    /// This is `None` if the compiler refused the module.
    pub code: Option<MachineCode>,
    pub log: String,
}

/// What the compiler wrote, and the same as the emulator reads it.
pub struct MachineCode {
    pub zebin: Vec<u8>,
    pub recording: Recording,
}

/// Compiles a module whose specialization constants are set, unless the cache has the result.
pub fn build(
    compiler: &Compiler,
    spirv: &[u8],
    options: &str,
    timeout: Duration,
) -> Result<Build, Mishap> {
    let entry = Entry::locate(compiler, spirv, options);
    if let Some(build) = entry.as_ref().and_then(Entry::read) {
        return Ok(build);
    }

    let Compiled { zebin, log } = compiler.compile(spirv, options, timeout)?;
    let Some(zebin) = zebin else {
        return Ok(Build { code: None, log });
    };
    let mut recording = compiler.record(&zebin).map_err(unusable_output)?;
    recording.spirv = spirv.to_vec();
    recording.build_options = Some(options.to_owned());
    let code = MachineCode { zebin, recording };

    if let Some(entry) = entry {
        // The cache only saves time, so a failure to write it is ignored.
        let _ = entry.write(&code, &log);
    }
    let code = Some(code);
    Ok(Build { code, log })
}

pub fn unusable_output(error: RecordingError) -> Mishap {
    Mishap::Unsupported(format!(
        "the emulator cannot use the compiler's output: {error}"
    ))
}

/// The place of one build in the cache, whether or not it has been written yet.
struct Entry {
    folder: PathBuf,
    name: String,
}

impl Entry {
    /// Returns `None` if the cache is turned off.
    fn locate(compiler: &Compiler, spirv: &[u8], options: &str) -> Option<Self> {
        let root = match env::var_os("ZEDIFF_CACHE") {
            Some(path) if path.is_empty() => return None,
            Some(path) => PathBuf::from(path),
            None => dirs::cache_dir()?.join("zediff"),
        };
        let version = (env!("CARGO_PKG_VERSION"), ENTRY_FORMAT);
        let key = (version, &compiler.fingerprint, options, spirv);
        let name = hex::encode(Sha256::digest(postcard::to_stdvec(&key).ok()?));
        Some(Self {
            folder: root.join("machine-code").join(&name[..2]),
            name,
        })
    }

    /// Returns `None` unless the entry exists and is intact.
    fn read(&self) -> Option<Build> {
        let bytes = fs::read(self.folder.join(&self.name)).ok()?;
        let (checksum, contents) = bytes.split_at_checked(Sha256::output_size())?;
        // Damaged machine code would look like a bug in the compiler.
        if Sha256::digest(contents)[..] != *checksum {
            return None;
        }
        let (text, log, zebin): (_, _, &[u8]) = postcard::from_bytes(contents).ok()?;
        let code = Some(MachineCode {
            zebin: zebin.to_vec(),
            recording: Recording::parse(text).ok()?,
        });
        Some(Build { code, log })
    }

    fn write(&self, code: &MachineCode, log: &str) -> io::Result<()> {
        let text = code.recording.to_text().map_err(io::Error::other)?;
        let contents = postcard::to_stdvec(&(text, log, &code.zebin)).map_err(io::Error::other)?;
        let checksum = Sha256::digest(&contents);

        fs::create_dir_all(&self.folder)?;
        let mut file = tempfile::NamedTempFile::new_in(&self.folder)?;
        file.write_all(&[&checksum[..], &contents].concat())?;
        file.persist(self.folder.join(&self.name))?;

        self.evict_old_entries()
    }

    fn evict_old_entries(&self) -> io::Result<()> {
        // A folder is small, and inserting its entries takes far less code to compile than a sort.
        let mut oldest_first = Vec::new();
        for entry in fs::read_dir(&self.folder)?.flatten() {
            let modified = entry.metadata().and_then(|file| file.modified()).ok();
            let index = oldest_first.partition_point(|(other, _)| *other <= modified);
            oldest_first.insert(index, (modified, entry.path()));
        }
        for (_, path) in oldest_first.iter().rev().skip(ENTRIES_PER_FOLDER) {
            fs::remove_file(path)?;
        }
        Ok(())
    }
}

//! A disk cache of machine code, keyed by the module, the build options and the compiler.
//!
//! The cache only saves time, so its failures are never reported. Entries appear atomically, so any
//! number of processes can share it. Only builds that succeeded are kept: a crash must recur to
//! count.
//!
//! An entry's file holds a SHA-256 checksum, and then the recording's text and the build log.

use std::io::{self, Write};
use std::path::PathBuf;
use std::{env, fs};

use sha2::{Digest, Sha256};

use crate::compiler::Compiler;
use crate::recording::Recording;

/// The first byte of an entry's key chooses one of 256 folders, and each folder keeps this many of
/// its newest entries.
const ENTRIES_PER_FOLDER: usize = 32;

/// The place of one build in the cache, whether or not it has been written yet.
pub struct Entry {
    folder: PathBuf,
    name: String,
}

impl Entry {
    /// Returns `None` if the cache is turned off.
    pub fn locate(compiler: &Compiler, spirv: &[u8], options: &str) -> Option<Self> {
        let root = match env::var_os("ZEDIFF_CACHE") {
            Some(path) if path.is_empty() => return None,
            Some(path) => PathBuf::from(path),
            None => dirs::cache_dir()?.join("zediff"),
        };
        let zediff_version = env!("CARGO_PKG_VERSION");
        let key = (zediff_version, &compiler.fingerprint, options, spirv);
        let name = hex::encode(Sha256::digest(postcard::to_stdvec(&key).ok()?));
        Some(Self {
            folder: root.join("machine-code").join(&name[..2]),
            name,
        })
    }

    /// Returns the machine code and the build log, if the entry exists and is intact.
    pub fn read(&self) -> Option<(Recording, String)> {
        let bytes = fs::read(self.folder.join(&self.name)).ok()?;
        let (checksum, contents) = bytes.split_at_checked(Sha256::output_size())?;
        // Damaged machine code would look like a bug in the compiler.
        if Sha256::digest(contents)[..] != *checksum {
            return None;
        }
        let (text, log) = postcard::from_bytes(contents).ok()?;
        Some((Recording::parse(text).ok()?, log))
    }

    pub fn write(&self, recording: &Recording, log: &str) -> io::Result<()> {
        let text = recording.to_text().map_err(io::Error::other)?;
        let contents = postcard::to_stdvec(&(text, log)).map_err(io::Error::other)?;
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

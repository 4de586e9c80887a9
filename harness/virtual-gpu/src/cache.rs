//! Machine code on disk, by module, options and compiler. It only saves time, so no failure of it is reported.
//!
//! Entries appear whole, so any number of processes can share it. Only builds that succeeded are kept: a crash must
//! recur to count.

use std::io::{self, Write};
use std::path::PathBuf;
use std::{env, fs};

use sha2::{Digest, Sha256};

use crate::compiler::Compiler;
use crate::recording::Recording;

/// There are 256 folders, and each keeps its newest entries.
const ENTRIES_PER_FOLDER: usize = 32;

pub struct Entry {
    folder: PathBuf,
    name: String,
}

impl Entry {
    /// `None` if there is to be no cache.
    pub fn of(compiler: &Compiler, spirv: &[u8], options: &str) -> Option<Self> {
        let root = match env::var_os("ZEDIFF_CACHE") {
            Some(chosen) => {
                Some(PathBuf::from(chosen)).filter(|chosen| !chosen.as_os_str().is_empty())?
            }
            None => dirs::cache_dir()?.join("zediff"),
        };
        let key = postcard::to_stdvec(&(
            env!("CARGO_PKG_VERSION"),
            &compiler.identity,
            options,
            spirv,
        ))
        .ok()?;
        let name = hex::encode(Sha256::digest(key));
        Some(Self {
            folder: root.join("machine-code").join(&name[..2]),
            name,
        })
    }

    /// The code, and what the compiler said.
    pub fn read(&self) -> Option<(Recording, String)> {
        let bytes = fs::read(self.folder.join(&self.name)).ok()?;
        let (digest, contents) = bytes.split_at_checked(Sha256::output_size())?;
        // Damaged machine code would accuse the compiler.
        (Sha256::digest(contents)[..] == *digest).then_some(())?;
        let (text, log) = postcard::from_bytes(contents).ok()?;
        Some((Recording::parse(text).ok()?, log))
    }

    pub fn write(&self, recording: &Recording, log: &str) -> io::Result<()> {
        let contents = postcard::to_stdvec(&(recording.to_text().map_err(io::Error::other)?, log));
        let contents = contents.map_err(io::Error::other)?;
        fs::create_dir_all(&self.folder)?;
        let mut file = tempfile::NamedTempFile::new_in(&self.folder)?;
        file.write_all(&[&Sha256::digest(&contents)[..], &contents].concat())?;
        file.persist(self.folder.join(&self.name))?;

        let mut entries: Vec<_> = fs::read_dir(&self.folder)?.flatten().collect();
        entries.sort_by_cached_key(|entry| entry.metadata().and_then(|file| file.modified()).ok());
        entries
            .iter()
            .rev()
            .skip(ENTRIES_PER_FOLDER)
            .try_for_each(|entry| fs::remove_file(entry.path()))
    }
}

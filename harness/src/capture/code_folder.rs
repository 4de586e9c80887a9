//! The folder that holds a program's code, so that none of it stays in memory.

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;

use sha2::{Digest, Sha256};

use crate::atomic_file;
use crate::case::Language;
use crate::recent::Recent;
use crate::source::SourceFile;

const REMEMBERED_MODULES: usize = 32;

/// Why there is no code to judge, in words for the user.
pub type NoCode = String;

pub struct CodeFolder {
    pub path: PathBuf,
    /// The SPIR-V that the interposer has had questions about, by the name of its file.
    parsed: Recent<String, Option<Arc<zediff_reference::Module>>>,
}

impl CodeFolder {
    pub fn new(path: PathBuf) -> Self {
        Self {
            path,
            parsed: Recent::new(REMEMBERED_MODULES),
        }
    }

    pub fn parse(&self, file: &String) -> Option<Arc<zediff_reference::Module>> {
        self.parsed.get(file).unwrap_or_else(|| {
            let bytes = fs::read(self.path.join(file)).unwrap_or_default();
            let module = zediff_reference::Module::from_binary(&bytes).ok();
            self.parsed.get_or_insert(file, module.map(Arc::new))
        })
    }

    /// Writes a file that is named for its contents, and returns the name.
    pub fn store(&self, language: Language, bytes: &[u8]) -> Result<String, NoCode> {
        let name = format!("{}.{}", hash(bytes), language.extension());
        self.write(&name, bytes)?;
        Ok(name)
    }

    pub fn write(&self, name: &str, bytes: &[u8]) -> Result<(), NoCode> {
        let path = self.path.join(name);
        if path.exists() {
            return Ok(());
        }
        atomic_file::replace(&path, |file| file.write_all(bytes))
            .map_err(|error| format!("the kernel's code could not be kept below TMPDIR: {error}"))
    }

    pub fn read(&self, name: &str) -> Result<String, NoCode> {
        match SourceFile::read(&self.path.join(name)) {
            Ok(source) => Ok(source.text.clone()),
            Err(error) => Err(format!("the kernel's source cannot be read: {error}")),
        }
    }
}

pub fn hash(bytes: &[u8]) -> String {
    hex::encode(&Sha256::digest(bytes)[..16])
}

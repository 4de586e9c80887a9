//! Starts a program with the libraries of one install of IGC.

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::{Unusable, install};

const TUNABLES_VARIABLE: &str = "GLIBC_TUNABLES";
/// With these, glibc grows the heap in large steps of huge pages. That saves a sixth of the time
/// of a small build, most of which goes to page faults otherwise.
const TUNABLES: &str =
    "glibc.malloc.hugetlb=1:glibc.malloc.top_pad=16777216:glibc.malloc.mmap_threshold=33554432";

/// The default starts programs with the system's libraries.
#[derive(Clone, Debug, Default)]
pub struct Launcher {
    /// Packages of a newer distribution, unpacked with their C library, must be started through
    /// that library's dynamic linker.
    dynamic_linker: Option<PathBuf>,
    /// The `LD_LIBRARY_PATH` of an install below a prefix.
    library_path: Option<OsString>,
}

impl Launcher {
    pub(super) fn for_install(prefix: Option<&Path>) -> Result<Self, Unusable> {
        let library_folders = install::library_folders(prefix);
        let library_path = env::join_paths(&library_folders)
            .map_err(|error| format!("the prefix cannot be used: {error}"))?;
        Ok(Self {
            dynamic_linker: install::find_dynamic_linker(&library_folders),
            library_path: prefix.is_some().then_some(library_path),
        })
    }

    /// The file that is executed in order to run `program`.
    pub(super) fn executed_file<'a>(&'a self, program: &'a Path) -> &'a Path {
        self.dynamic_linker.as_deref().unwrap_or(program)
    }

    pub fn command(&self, program: &Path) -> Command {
        let mut command = Command::new(self.executed_file(program));
        if self.dynamic_linker.is_some() {
            command.arg(program);
        }
        if let Some(library_path) = &self.library_path {
            command.env("LD_LIBRARY_PATH", library_path);
        }
        if env::var_os(TUNABLES_VARIABLE).is_none() {
            command.env(TUNABLES_VARIABLE, TUNABLES);
        }
        command
    }
}

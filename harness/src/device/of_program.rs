//! A device that a running program uses, and how a worker opens the same one.

use std::ffi::OsString;
use std::fmt;
use std::path::Path;
use std::process::Command;

use serde::{Deserialize, Serialize};

use super::{Api, Choice, environment};

/// The OpenCL bindings load the loader that this variable names.
const OPENCL_LOADER_VARIABLE: &str = "OPENCL_DYLIB_PATH";

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ProgramDevice {
    pub api: Api,
    pub identity: Identity,
    /// The file of the loader that the program uses, if it is known.
    pub loader: Option<OsString>,
    /// The program's working directory.
    pub directory: OsString,
    /// The program's environment, without what leads to zediff's own library.
    pub environment: Vec<(OsString, OsString)>,
}

/// What tells a device from the others of its loader, in any process.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Identity {
    pub name: String,
    /// Only OpenCL has this as text.
    pub driver_version: Option<String>,
    /// How many devices with the same name and version come before it.
    pub ordinal: usize,
}

impl Identity {
    /// Finds the device in a loader's list of names and versions.
    pub(super) fn find(
        &self,
        devices: impl Iterator<Item = (String, Option<String>)>,
    ) -> Option<usize> {
        let mut same = devices.enumerate().filter(|(_, (name, version))| {
            name.trim() == self.name.trim() && *version == self.driver_version
        });
        same.nth(self.ordinal).map(|(index, _)| index)
    }
}

impl ProgramDevice {
    pub(super) fn choice(&self) -> Choice {
        Choice::Same(self.identity.clone())
    }

    /// Makes a worker find the loader and the drivers that the program found.
    pub(super) fn set_environment(&self, worker: &mut Command) {
        let directory = Path::new(&self.directory);
        let variable = |name: &str| {
            let found = self.environment.iter().find(|(other, _)| other == name);
            found.map(|(_, value)| value.clone())
        };
        worker.env_clear();
        worker.envs(self.environment.iter().cloned());
        let paths = environment::with_paths_from(directory, variable);
        worker.envs(paths.iter().cloned());

        let Some(loader) = &self.loader else {
            return;
        };
        let loader = directory.join(loader);
        if self.api != Api::LevelZero {
            worker.env(OPENCL_LOADER_VARIABLE, loader);
        } else if let Some(folder) = loader.parent() {
            let mut search_path = OsString::from(folder);
            if let Some((_, rest)) = paths.iter().find(|(name, _)| *name == "LD_LIBRARY_PATH") {
                search_path = [rest.clone(), search_path].join(":".as_ref());
            }
            worker.env("LD_LIBRARY_PATH", search_path);
        }
    }
}

impl fmt::Display for ProgramDevice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let api = match self.api {
            Api::LevelZero => "level-zero",
            Api::OpenCl | Api::OpenClC => "opencl",
        };
        write!(f, "{api}:{}", self.identity.name.trim())
    }
}

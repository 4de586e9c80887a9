//! Sets up a run of the command in a temporary folder, and checks its results.

use std::ffi::OsStr;
use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use serde_json::Value;
use tempfile::TempDir;

use super::{conformance_cases, store_seven};

/// A builder for a run of `zediff` in a folder of its own.
pub struct Zediff {
    folder: TempDir,
    command: Command,
}

impl Zediff {
    pub fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let mut command = Command::new(env!("CARGO_BIN_EXE_zediff"));
        command
            .current_dir(&folder)
            .env("ZEDIFF_CACHE", folder.path().join("cache"));
        Self { folder, command }
    }

    /// Prepares to run cases on a device one at a time, with no shrinking, for [`Self::run`].
    pub fn on(device: &str) -> Self {
        Self::new()
            .args(["--device", device, "--no-shrink"])
            .args(["--jobs", "1", "--json", "-"])
    }

    pub fn arg(mut self, arg: impl AsRef<OsStr>) -> Self {
        self.command.arg(arg);
        self
    }

    pub fn args(mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.command.args(args);
        self
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    /// Turns on the validation layer of the Level Zero loader.
    pub fn with_validation(self) -> Self {
        self.env("ZE_ENABLE_VALIDATION_LAYER", "1")
            .env("ZE_ENABLE_PARAMETER_VALIDATION", "1")
    }

    /// Makes the Level Zero loader take this driver and no other, and validate every call.
    pub fn with_driver(self, library: &Path) -> Self {
        self.with_validation().env("ZE_ENABLE_ALT_DRIVERS", library)
    }

    /// Puts a shell script first on the `PATH`, in place of the installed tool with this name.
    pub fn with_wrapper(self, tool: &str, script: &str) -> Self {
        let zediff = self.file(tool, script);
        fs::set_permissions(zediff.path(tool), Permissions::from_mode(0o755)).unwrap();
        let installed = env::var("PATH").unwrap();
        let search_path = format!("{}:{installed}", zediff.folder().display());
        zediff.env("PATH", search_path)
    }

    /// Writes a file in the folder of the run.
    pub fn file(self, name: &str, contents: impl AsRef<[u8]>) -> Self {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
        self
    }

    /// Writes a case, and adds it to the run.
    pub fn case(self, name: &str, text: &str) -> Self {
        self.file(name, text).arg(name)
    }

    /// Adds a case `NAME.toml` for each name, whose kernel has that name and stores 7.
    pub fn kernels(mut self, names: &[&str]) -> Self {
        for name in names {
            self = self.case(&format!("{name}.toml"), &store_seven(name));
        }
        self
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder().join(name)
    }

    /// Returns the folder of a result's report.
    pub fn report_folder(&self, result: &Value) -> PathBuf {
        self.path(result["report"].as_str().unwrap())
    }

    /// Runs the command, and returns what it prints.
    pub fn stdout(mut self) -> String {
        String::from_utf8(self.command.output().unwrap().stdout).unwrap()
    }

    /// Runs the command, which must print a JSON summary. It may be run again in the same folder.
    pub fn run(&mut self) -> Results {
        let output = self.command.output().unwrap();
        let summary: Value = serde_json::from_slice(&output.stdout)
            .unwrap_or_else(|error| panic!("{error}\n{}", String::from_utf8_lossy(&output.stderr)));
        Results {
            status: output.status.code().unwrap(),
            all: summary["results"].as_array().unwrap().clone(),
        }
    }
}

/// The exit status of a run, and the results in its summary.
#[derive(Debug)]
pub struct Results {
    pub status: i32,
    pub all: Vec<Value>,
}

impl Results {
    /// Asserts the verdict of the first case whose path ends with `case`, and that its message
    /// contains `words`. Returns its result.
    #[track_caller]
    pub fn assert_verdict(&self, case: &str, verdict: &str, words: &str) -> &Value {
        let result = self
            .all
            .iter()
            .find(|result| result["case"].as_str().unwrap().ends_with(case))
            .unwrap();
        assert_eq!(result["verdict"], verdict, "{result:#}");
        let message = result["message"].as_str().unwrap_or("");
        assert!(message.contains(words), "no `{words}` in {result:#}");
        result
    }

    /// Asserts that all the [`conformance_cases`] passed, on a device whose description contains
    /// `device`.
    #[track_caller]
    pub fn assert_conformance_on(&self, device: &str) {
        for file in fs::read_dir(conformance_cases()).unwrap() {
            let name = file.unwrap().file_name();
            let result = self.assert_verdict(name.to_str().unwrap(), "pass", "");
            let description = result["device"].as_str().unwrap();
            assert!(description.contains(device), "{result:#}");
        }
    }
}

//! `zediff run` on the C programs in `programs/`, through real loaders and runtimes.

mod images;
mod level_zero;
mod opencl;
mod options;
mod virtual_gpu;

use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::PathBuf;
use std::process::{Command, Output};

use serde_json::Value;
use tempfile::TempDir;

use crate::support::{Results, repository};

/// A folder in which programs are built and run.
struct ProgramFolder {
    temporary: TempDir,
    environment: Vec<(&'static str, OsString)>,
}

/// A run of zediff that has ended.
struct Run {
    results: Results,
    program: Value,
    stdout: String,
    stderr: String,
}

impl ProgramFolder {
    /// Builds `NAME.c` as `NAME`, beside the other files of `programs/`.
    fn building(name: &str, library: &str) -> Self {
        let folder = Self {
            temporary: tempfile::tempdir().unwrap(),
            environment: Vec::new(),
        };
        for file in fs::read_dir(repository("harness/tests/devices/programs")).unwrap() {
            let file = file.unwrap();
            fs::copy(file.path(), folder.temporary.path().join(file.file_name())).unwrap();
        }
        folder.shell(&format!(
            "cc -Wall -Werror -Wno-deprecated-declarations {name}.c -o {name} {library}"
        ));
        folder.shell("spirv-as --target-env spv1.0 constant.spvasm -o constant.spv");
        let cache = folder.path("cache");
        folder
            .env("ZEDIFF_CACHE", &cache)
            .env("POCL_CACHE_DIR", &cache)
    }

    fn env(mut self, name: &'static str, value: impl AsRef<OsStr>) -> Self {
        self.environment.push((name, value.as_ref().to_owned()));
        self
    }

    fn path(&self, name: &str) -> PathBuf {
        self.temporary.path().join(name)
    }

    fn write(&self, name: &str, text: &str) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), text).unwrap();
    }

    fn output(&self, line: &str) -> Output {
        let mut shell = Command::new("sh");
        shell.args(["-c", line]).current_dir(&self.temporary);
        shell.env("ZEDIFF", env!("CARGO_BIN_EXE_zediff"));
        shell
            .envs(self.environment.iter().cloned())
            .output()
            .unwrap()
    }

    /// Runs a command line that must succeed.
    #[track_caller]
    fn shell(&self, line: &str) {
        let output = self.output(line);
        assert!(output.status.success(), "{line}: {output:?}");
    }

    fn zediff(&self, arguments: &str) -> Run {
        let output = self.output(&format!("exec \"$ZEDIFF\" --json summary.json {arguments}"));
        let stderr = String::from_utf8(output.stderr).unwrap();
        let summary = fs::read(self.path("summary.json")).expect(&stderr);
        let summary: Value = serde_json::from_slice(&summary).unwrap();
        Run {
            results: Results {
                status: output.status.code().unwrap_or(-1),
                all: summary["results"].as_array().unwrap().clone(),
            },
            program: summary["program"].clone(),
            stdout: String::from_utf8(output.stdout).unwrap(),
            stderr,
        }
    }

    /// Runs a program with and without zediff, and asserts that it prints and ends alike.
    #[track_caller]
    fn run_both_ways(&self, options: &str, program: &str) -> Run {
        let alone = self.output(program);
        let run = self.zediff(&format!("run {options} -- {program}"));
        assert_eq!(run.stdout.as_bytes(), alone.stdout, "{}", run.stderr);
        assert_eq!(
            run.program["status"],
            alone.status.code().unwrap(),
            "{}",
            run.stderr
        );
        run
    }
}

impl Run {
    fn each(&self, pointer: &str) -> String {
        let show = |result: &Value| match result.pointer(pointer) {
            Some(Value::String(text)) => text.clone(),
            Some(other) => other.to_string(),
            None => "-".to_owned(),
        };
        Vec::from_iter(self.results.all.iter().map(show)).join(" ")
    }

    /// Asserts the verdicts in order, with spaces between them, and zediff's exit status.
    #[track_caller]
    fn assert(&self, verdicts: &str, status: i32) -> &Results {
        let found = (self.each("/verdict"), self.results.status);
        assert_eq!(
            found,
            (verdicts.to_owned(), status),
            "{}{}",
            self.stdout,
            self.stderr
        );
        &self.results
    }
}

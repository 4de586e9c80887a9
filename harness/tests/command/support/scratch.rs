//! A temporary folder in which a test writes files and runs the binary.

use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use serde_json::Value;
use tempfile::TempDir;
use walkdir::WalkDir;

use super::{IDLE, Results, Run, repository};

/// The `TMPDIR` of every run, within the scratch folder.
const TMPDIR: &str = ".tmp";

/// A folder that starts with a copy of `cases/`.
pub struct Scratch {
    folder: TempDir,
    /// The `PATH` of every run, unless it is that of the tests.
    search_path: Option<PathBuf>,
}

/// Setting up.
impl Scratch {
    pub fn new() -> Self {
        let scratch = Self {
            folder: tempfile::tempdir().unwrap(),
            search_path: None,
        };
        for entry in WalkDir::new(repository().join("cases")) {
            let entry = entry.unwrap();
            if entry.file_type().is_file() {
                let name = entry.path().strip_prefix(repository()).unwrap();
                scratch.write(name, fs::read(entry.path()).unwrap());
            }
        }
        fs::create_dir(scratch.path(TMPDIR)).unwrap();
        scratch
    }

    /// Imitates a machine that has no Level Zero driver, and no tools but those that the test puts
    /// in `bin/`.
    pub fn without_tools() -> Self {
        let scratch = Self::new();
        Self {
            search_path: Some(scratch.path("bin")),
            ..scratch
        }
    }

    /// Makes every call of an installed tool run these lines of shell first. In them, `$HERE` is
    /// the scratch folder.
    pub fn intercept_tool(&mut self, tool: &str, lines: &str) {
        let here = self.path("");
        let script =
            format!("#!/bin/sh\nHERE={here:?}\n{lines}\nPATH=${{PATH#*:}} exec {tool} \"$@\"\n");
        let name = format!("bin/{tool}");
        self.write(&name, script);
        fs::set_permissions(self.path(name), Permissions::from_mode(0o755)).unwrap();

        let installed = env::var("PATH").unwrap();
        self.search_path = Some(format!("{}:{installed}", self.path("bin").display()).into());
    }
}

/// Reading and writing files.
impl Scratch {
    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: impl AsRef<Path>, contents: impl AsRef<[u8]>) {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
    }

    pub fn read(&self, name: impl AsRef<Path>) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn read_json(&self, name: &str) -> Value {
        serde_json::from_str(&self.read(name)).unwrap()
    }

    /// Reads the results from a summary that `--json` wrote.
    pub fn read_results(&self, name: &str) -> Vec<Value> {
        self.read_json(name)["results"].as_array().unwrap().clone()
    }

    /// Writes a copy of `cases/early_exit.toml` in which each text is replaced by another, and
    /// returns its path.
    pub fn edit_early_exit(&self, edits: &[(&str, &str)]) -> &'static str {
        const EDITED: &str = "cases/edited.toml";

        let mut case = self.read("cases/early_exit.toml");
        for (old, new) in edits {
            assert!(case.contains(old), "the case has no `{old}`");
            case = case.replace(old, new);
        }
        self.write(EDITED, case);
        EDITED
    }

    /// Writes a case that passes on `replay`.
    pub fn write_passing_case(&self, name: &str) {
        // The recorded bug spares the first work-group.
        self.write_early_exit(name, 1);
    }

    /// Writes a case that diverges on `replay`, and has no `[[known]]` to excuse that.
    pub fn write_diverging_case(&self, name: &str) {
        self.write_early_exit(name, 10);
    }

    /// Writes the early-exit case with absolute paths, so that it works from any folder.
    fn write_early_exit(&self, name: &str, groups: u32) {
        let cases = self.path("cases").display().to_string();
        let case = self
            .read("cases/early_exit.toml")
            .replace("groups = 10", &format!("groups = {groups}"))
            .replace("\"kernels/", &format!("\"{cases}/kernels/"))
            .replace("\"recordings/", &format!("\"{cases}/recordings/"));
        self.write(name, case.split("[[known]]").next().unwrap());
    }

    /// Writes `suite/0.toml`, `suite/1.toml` and so on, each a copy of [`IDLE`].
    pub fn write_idle_suite(&self, cases: usize) {
        for number in 0..cases {
            self.write(format!("suite/{number}.toml"), IDLE);
        }
    }

    /// Makes a named pipe that nobody writes to. Opening it never ends, and cannot be interrupted.
    pub fn make_blocking_file(&self, name: &str) {
        self.run_tool("mkfifo", &[name]);
    }

    /// Lists what the runs so far have left in their `TMPDIR`.
    pub fn temporary_files(&self) -> Vec<String> {
        let entries = fs::read_dir(self.path(TMPDIR)).unwrap();
        entries
            .map(|entry| entry.unwrap().file_name().display().to_string())
            .collect()
    }

    #[track_caller]
    pub fn assert_no_temporary_files(&self) {
        assert_eq!(self.temporary_files(), Vec::<String>::new());
    }
}

/// Running programs.
impl Scratch {
    /// Prepares a run of zediff, for a test that needs to change or to spawn it.
    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = self.isolated_command(env!("CARGO_BIN_EXE_zediff"));
        command.arg0("zediff").args(args);
        command
    }

    pub fn run(&self, args: &[&str]) -> Run {
        Run::of(&mut self.command(args))
    }

    /// Runs zediff with arguments that are separated by spaces.
    pub fn run_line(&self, line: &str) -> Run {
        self.run(&Vec::from_iter(line.split_whitespace()))
    }

    /// Runs a line of shell in which `zediff` is the command under test.
    pub fn shell(&self, line: &str) -> Run {
        let script = format!("zediff() {{ \"$0\" \"$@\"; }}; {line}");
        let mut bash = self.isolated_command("/bin/bash");
        Run::of(bash.args(["-c", &script, env!("CARGO_BIN_EXE_zediff")]))
    }

    /// Runs zediff, and reads the results from its JSON summary.
    pub fn results(&self, args: &[&str]) -> Results {
        let run = self.run(&[args, &["--json", "-"]].concat());
        let summary: Value =
            serde_json::from_str(&run.stdout).unwrap_or_else(|_| panic!("no JSON: {}", run.stderr));
        assert_eq!(summary["format"], 1);
        Results {
            status: run.status,
            all: summary["results"].as_array().unwrap().clone(),
        }
    }

    /// Runs zediff, and returns its only result.
    pub fn result(&self, args: &[&str]) -> Value {
        let [result] = self.results(args).all.try_into().unwrap();
        result
    }

    /// Returns the result of `zediff check` on a case with this text.
    pub fn check(&self, case: impl AsRef<[u8]>) -> Value {
        self.write("case.toml", case);
        self.result(&["check", "case.toml"])
    }

    /// Runs an installed program in this folder, and asserts that it succeeds.
    #[track_caller]
    pub fn run_tool(&self, program: &str, args: &[&str]) {
        let mut command = Command::new(program);
        let status = command.args(args).current_dir(&self.folder).status();
        assert!(status.unwrap().success(), "{command:?} failed");
    }

    /// Prepares a command that keeps its cache and its temporary files within this folder.
    fn isolated_command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command
            .current_dir(&self.folder)
            .env_remove("CLICOLOR_FORCE")
            .env_remove("RUST_BACKTRACE")
            .env("ZEDIFF_CACHE", self.path("cache"))
            .env("TMPDIR", self.path(TMPDIR));
        if let Some(search_path) = &self.search_path {
            command
                .env("PATH", search_path)
                .env("ZE_ENABLE_ALT_DRIVERS", self.path("no-driver.so"));
        }
        command
    }
}

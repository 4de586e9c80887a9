//! Running the binary in a scratch folder.

use std::fs::Permissions;
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use serde_json::Value;
use tempfile::TempDir;

pub const FRONT_ENDS: [&str; 3] = ["clang-15", "llvm-as-15", "llvm-spirv-15"];
pub const NEW_LLVM: [&str; 3] = ["clang-22", "llvm-as-22", "llc-22"];
pub const IGC: [&str; 2] = ["ocloc", "iga64"];

/// A kernel with no parameters that does nothing, and a launch for it.
pub const IDLE: &str = "[kernel]
spirv = '''
OpCapability Addresses
OpCapability Kernel
OpMemoryModel Physical64 OpenCL
OpEntryPoint Kernel %idle \"idle\"
%void = OpTypeVoid
%signature = OpTypeFunction %void
%idle = OpFunction %void None %signature
%start = OpLabel
OpReturn
OpFunctionEnd
'''
[launch]
groups = 2
group_size = 3
";

/// A case that keeps the reference busy for days, and stays within its step limit.
pub const ENDLESS: &str = "[kernel]
spirv = '''
OpCapability Addresses
OpCapability Kernel
OpMemoryModel Physical64 OpenCL
OpEntryPoint Kernel %count \"count\"
%void = OpTypeVoid
%bool = OpTypeBool
%u32 = OpTypeInt 32 0
%zero = OpConstant %u32 0
%one = OpConstant %u32 1
%rounds = OpConstant %u32 5000000
%signature = OpTypeFunction %void
%count = OpFunction %void None %signature
%start = OpLabel
OpBranch %loop
%loop = OpLabel
%i = OpPhi %u32 %zero %start %next %loop
%next = OpIAdd %u32 %i %one
%goes_on = OpULessThan %bool %next %rounds
OpBranchConditional %goes_on %loop %end
%end = OpLabel
OpReturn
OpFunctionEnd
'''
[launch]
groups = 100000000
group_size = 1
";

pub fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..")
}

/// Whether these programs are missing. That is said aloud, and under CI it is a failure.
pub fn lacks(programs: &[&str]) -> bool {
    let path = env::var_os("PATH").unwrap_or_default();
    let is_missing =
        |program: &&&str| !env::split_paths(&path).any(|folder| folder.join(program).is_file());
    let Some(program) = programs.iter().find(is_missing) else {
        return false;
    };
    assert!(
        env::var_os("CI").is_none(),
        "{program} is not installed, and CI may not skip"
    );
    // Unlike `eprintln!`, this gets past the test runner's capture.
    let notice = format!(
        "skipped {}: no {program}\n",
        std::thread::current().name().unwrap_or("a test")
    );
    io::stderr().write_all(notice.as_bytes()).unwrap();
    true
}

/// A folder that holds a copy of `cases/`.
pub struct Scratch {
    folder: TempDir,
    search_path: Option<PathBuf>,
}

pub struct Run {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Scratch {
    pub fn new() -> Self {
        let scratch = Self {
            folder: tempfile::tempdir().unwrap(),
            search_path: None,
        };
        let files = walkdir::WalkDir::new(repository().join("cases"))
            .into_iter()
            .map(Result::unwrap);
        for file in files.filter(|entry| entry.file_type().is_file()) {
            scratch.write(
                file.path().strip_prefix(repository()).unwrap(),
                fs::read(file.path()).unwrap(),
            );
        }
        fs::create_dir(scratch.path(".tmp")).unwrap();
        scratch
    }

    /// As on a machine with no tools but those in its folder `bin`, and no Level Zero driver.
    pub fn bare() -> Self {
        let scratch = Self::new();
        Self {
            search_path: Some(scratch.path("bin")),
            ..scratch
        }
    }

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

    /// Writes `cases/edited.toml`: the early-exit case with each text replaced by another.
    pub fn edit_early_exit(&self, edits: &[(&str, &str)]) -> &'static str {
        let edit = |text: String, (old, new): &(&str, &str)| {
            assert!(text.contains(old), "the case has no `{old}`");
            text.replace(old, new)
        };
        self.write(
            "cases/edited.toml",
            edits.iter().fold(self.read("cases/early_exit.toml"), edit),
        );
        "cases/edited.toml"
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = self.program(env!("CARGO_BIN_EXE_zediff"));
        command.arg0("zediff").args(args);
        command
    }

    /// Runs a line of shell in which `zediff` is the command under test.
    pub fn shell(&self, line: &str) -> Run {
        let script = format!("zediff() {{ \"$0\" \"$@\"; }}; {line}");
        Run::of(
            self.program("/bin/bash")
                .args(["-c", &script, env!("CARGO_BIN_EXE_zediff")]),
        )
    }

    fn program(&self, path: &str) -> Command {
        let mut command = Command::new(path);
        command
            .current_dir(self.folder.path())
            .env_remove("CLICOLOR_FORCE")
            .env_remove("RUST_BACKTRACE");
        command
            .env("ZEDIFF_CACHE", self.path("cache"))
            .env("TMPDIR", self.path(".tmp"));
        if let Some(search_path) = &self.search_path {
            command
                .env("PATH", search_path)
                .env("ZE_ENABLE_ALT_DRIVERS", self.path("no-driver.so"));
        }
        command
    }

    /// What the runs so far have left in their `TMPDIR`.
    pub fn temporary_files(&self) -> Vec<String> {
        let entries = fs::read_dir(self.path(".tmp")).unwrap();
        entries
            .map(|entry| entry.unwrap().file_name().display().to_string())
            .collect()
    }

    /// Puts a script before an installed tool. It runs these lines of shell, and then the tool.
    /// `$HERE` is this folder.
    pub fn intercept(&mut self, tool: &str, lines: &str) {
        let (here, installed) = (self.path(""), env::var("PATH").unwrap());
        let script =
            format!("#!/bin/sh\nHERE={here:?}\n{lines}\nPATH=${{PATH#*:}} exec {tool} \"$@\"\n");
        let name = format!("bin/{tool}");
        self.write(&name, script);
        fs::set_permissions(self.path(name), Permissions::from_mode(0o755)).unwrap();
        self.search_path = Some(format!("{}:{installed}", self.path("bin").display()).into());
    }

    pub fn run(&self, args: &[&str]) -> Run {
        Run::of(&mut self.command(args))
    }

    /// The exit status, and the results of the JSON summary.
    pub fn results(&self, args: &[&str]) -> (i32, Vec<Value>) {
        let run = self.run(&[args, &["--json", "-"]].concat());
        let summary: Value =
            serde_json::from_str(&run.stdout).unwrap_or_else(|_| panic!("no JSON: {}", run.stderr));
        assert_eq!(summary["format"], 1);
        (run.status, summary["results"].as_array().unwrap().clone())
    }

    pub fn summary(&self, name: &str) -> Value {
        serde_json::from_str(&self.read(name)).unwrap()
    }

    /// Runs a command line that has no spaces in its words.
    pub fn line(&self, line: &str) -> Run {
        self.run(&Vec::from_iter(line.split_whitespace()))
    }

    /// Writes a case that passes on `replay`, or with ten groups diverges there, and is not `[[known]]`.
    pub fn replayed(&self, name: &str, groups: u32) {
        let case = self
            .read("cases/early_exit.toml")
            .replace("groups = 10", &format!("groups = {groups}"));
        let cases = format!("\"{}/", self.path("cases").display());
        let case = case
            .replace("\"kernels/", &(cases.clone() + "kernels/"))
            .replace("\"recordings/", &(cases + "recordings/"));
        self.write(name, case.split("[[known]]").next().unwrap());
    }

    /// The only result of the JSON summary.
    pub fn result(&self, args: &[&str]) -> Value {
        let [result] = self.results(args).1.try_into().unwrap();
        result
    }

    /// The result of `zediff check` on a case with this text.
    pub fn check(&self, case: impl AsRef<[u8]>) -> Value {
        self.write("case.toml", case);
        self.result(&["check", "case.toml"])
    }
}

impl Run {
    /// Holds the run to its exit status, and to what it must have printed on either stream.
    #[track_caller]
    pub fn expect(&self, status: i32, mentions: &[&str]) {
        let printed = format!("{}{}", self.stdout, self.stderr);
        assert_eq!(self.status, status, "{printed}");
        for part in mentions {
            assert!(printed.contains(part), "no `{part}` in {printed}");
        }
    }

    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self {
            status: output.status.code().unwrap(),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }
}

/// Holds a result to its verdict, and to what its message must mention.
#[track_caller]
pub fn assert_result(result: &Value, verdict: &str, mentions: &[&str]) {
    assert_eq!(result["verdict"], verdict, "{result:#}");
    for part in mentions {
        assert!(
            result["message"].as_str().unwrap().contains(part),
            "no `{part}` in {result:#}"
        );
    }
}

/// A report's text, less the Linux distribution.
pub fn on_any_machine(text: &str) -> String {
    regex_lite::Regex::new("Distribution\n\n.*")
        .unwrap()
        .replace(text, "Distribution")
        .into_owned()
}

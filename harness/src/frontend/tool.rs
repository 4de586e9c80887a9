//! Finding LLVM's tools, whose names may carry a version, and running them.

use std::cmp::Reverse;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};
use std::sync::LazyLock;
use std::time::Duration;
use std::{env, fs};

use zediff_host::Shortage;
use zediff_host::tool::{Invocation, was_stopped_from_outside};

use crate::case::Translator;
use crate::diagnostic::{Diagnostic, Rejection};
use crate::verdict::Verdict;
use crate::{interrupt, text};

/// The release that zediff is tested with, and that Debian 12 ships.
const SUGGESTED_VERSION: u32 = 15;
/// The first release whose `llc` always has the SPIR-V back end, and the one that zediff is tested with.
const FIRST_LLC: u32 = 20;
const SUGGESTED_LLC: u32 = 22;
const VERSION_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ToolKind {
    Clang,
    Assembler,
    Translator,
    Disassembler,
    Reducer,
    Llc,
}

impl ToolKind {
    const ALL: [Self; 6] = [
        Self::Llc,
        Self::Clang,
        Self::Assembler,
        Self::Translator,
        Self::Disassembler,
        Self::Reducer,
    ];

    fn name(self) -> &'static str {
        match self {
            Self::Clang => "clang",
            Self::Assembler => "llvm-as",
            Self::Translator => "llvm-spirv",
            Self::Disassembler => "llvm-dis",
            Self::Reducer => "llvm-reduce",
            Self::Llc => "llc",
        }
    }

    fn package(self) -> &'static str {
        if matches!(self, Self::Clang | Self::Translator) {
            self.name()
        } else {
            "llvm"
        }
    }
}

#[derive(Debug)]
pub struct Tool {
    kind: ToolKind,
    path: PathBuf,
    /// LLVM's major version.
    pub version: Option<u32>,
}

/// In the order of `PATH`, and within a folder the newest first.
static INSTALLED: LazyLock<Vec<Tool>> = LazyLock::new(|| {
    let in_folder = |folder: PathBuf| {
        let files = fs::read_dir(folder).into_iter().flatten().flatten();
        let mut tools: Vec<Tool> = files
            .filter_map(|file| Tool::recognise(&file.path()))
            .collect();
        tools.sort_by_key(|tool| (Reverse(tool.version), Reverse(tool.path.clone())));
        tools
    };
    env::split_paths(&env::var_os("PATH").unwrap_or_default())
        .flat_map(in_folder)
        .collect()
});

fn installed(kind: ToolKind) -> impl Iterator<Item = &'static Tool> + Clone {
    INSTALLED.iter().filter(move |tool| tool.kind == kind)
}

/// The newest first.
pub fn translators(which: Translator) -> Result<Vec<&'static Tool>, Rejection> {
    let (kind, first, suggested) = match which {
        Translator::LlvmSpirv => (ToolKind::Translator, 0, SUGGESTED_VERSION),
        Translator::Llc => (ToolKind::Llc, FIRST_LLC, SUGGESTED_LLC),
    };
    let mut found: Vec<_> = installed(kind)
        .filter(|tool| tool.version.is_none_or(|version| version >= first))
        .collect();
    found.sort_by_key(|tool| Reverse(tool.version));
    found.dedup_by_key(|tool| tool.version);
    if found.is_empty() {
        Err(missing(&[kind], suggested))
    } else {
        Ok(found)
    }
}

/// A tool that goes with a translator, and that translator: of the same release, or failing that a later one.
pub fn producer_and_translator(
    kind: ToolKind,
    which: Translator,
) -> Result<(&'static Tool, &'static Tool), Rejection> {
    let translators =
        translators(which).map_err(|alone| match (which, installed(kind).next()) {
            (Translator::LlvmSpirv, None) => {
                missing(&[kind, ToolKind::Translator], SUGGESTED_VERSION)
            }
            _ => alone,
        })?;
    let pairs = translators
        .iter()
        .flat_map(|&reader| installed(kind).map(move |writer| (writer, reader)));
    let releases_apart = |(writer, reader): (&Tool, &Tool)| match writer.version.zip(reader.version)
    {
        Some((writer, reader)) => reader.checked_sub(writer),
        None => Some(0),
    };
    let best = pairs
        .filter(|&pair| releases_apart(pair).is_some())
        .min_by_key(|&pair| releases_apart(pair));
    best.ok_or_else(|| missing(&[kind], translators[0].version.unwrap_or(SUGGESTED_VERSION)))
}

pub fn newest(kind: ToolKind) -> Option<&'static Tool> {
    installed(kind).max_by_key(|tool| tool.version)
}

fn missing(kinds: &[ToolKind], version: u32) -> Rejection {
    let names = text::joined(kinds.iter().map(|kind| kind.name()), " and ");
    let packages = text::joined(
        kinds
            .iter()
            .map(|kind| format!("{}-{version}", kind.package())),
        " ",
    );
    Diagnostic::new(format!(
        "this kernel needs {names} from one release of LLVM, which PATH does not have"
    ))
    .remedy(format!(
        "on Debian or Ubuntu, `apt install {packages}`; or give the kernel as SPIR-V"
    ))
    .with_verdict(Verdict::Unsupported)
}

/// A run of a tool that did not succeed.
pub struct Failure {
    pub command: String,
    pub ending: Ending,
    /// What it wrote to standard error.
    pub log: String,
    /// The lack of memory or disk that may explain it.
    pub shortage: Option<Shortage>,
}

pub enum Ending {
    /// It said no, with this exit status.
    Refused(i32),
    Died(ExitStatus),
    /// It was stopped or never started, which says nothing against it.
    Prevented(String),
}

impl Tool {
    fn recognise(path: &Path) -> Option<Self> {
        let name = path.file_name()?.to_str()?;
        let (kind, suffix) = ToolKind::ALL
            .iter()
            .find_map(|&kind| Some((kind, name.strip_prefix(kind.name())?)))?;
        let version = if suffix.is_empty() {
            None
        } else {
            Some(suffix.strip_prefix('-')?.parse().ok()?)
        };
        let tool = Self {
            kind,
            path: std::path::absolute(path)
                .ok()
                .filter(|path| path.is_file())?,
            version,
        };
        Some(Self {
            version: version.or_else(|| tool.stated_version()),
            ..tool
        })
    }

    fn stated_version(&self) -> Option<u32> {
        let output = self
            .run(&["--version"], &[], Path::new(""), VERSION_TIMEOUT)
            .ok()?;
        String::from_utf8_lossy(&output)
            .split_once("version ")?
            .1
            .split('.')
            .next()?
            .parse()
            .ok()
    }

    pub fn name(&self) -> String {
        self.path
            .file_name()
            .unwrap_or_default()
            .display()
            .to_string()
    }

    /// Runs the tool in `folder`, from standard input to standard output.
    pub fn run(
        &self,
        args: &[&str],
        input: &[u8],
        folder: &Path,
        timeout: Duration,
    ) -> Result<Vec<u8>, Failure> {
        let failure = |ending, log| Failure {
            command: text::shell_line([self.name().as_str()].iter().chain(args)),
            ending,
            log,
            shortage: None,
        };
        let mut command = Command::new(&self.path);
        command.args(args).current_dir(Path::new(".").join(folder));
        // Naming the frames of a crash takes longer than all the rest, and they are never shown.
        command.env("LLVM_DISABLE_SYMBOLIZATION", "1");
        let invocation = Invocation {
            input,
            logs_output: false,
            timeout,
            must_stop: &interrupt::must_stop,
        };
        let finished = invocation.run(&mut command).map_err(|error| {
            failure(
                Ending::Prevented(format!("could not be run: {error}")),
                String::new(),
            )
        })?;
        let ending = match finished.status {
            Some(status) if status.success() => return Ok(finished.output),
            Some(status) if status.signal() == Some(libc::SIGKILL) => {
                Ending::Prevented("was killed, perhaps for memory".into())
            }
            Some(status) if was_stopped_from_outside(status) => {
                Ending::Prevented("was stopped from outside".into())
            }
            // A shell script around the tool reports a signal as 128 and its number.
            Some(status) => status
                .code()
                .filter(|&code| code < 128)
                .map_or(Ending::Died(status), Ending::Refused),
            None if interrupt::must_stop() => Ending::Prevented("was interrupted".into()),
            None => Ending::Prevented(format!(
                "did not finish in {timeout:?}; --timeout allows more"
            )),
        };
        Err(Failure {
            shortage: finished.shortage(),
            ..failure(ending, finished.log)
        })
    }
}

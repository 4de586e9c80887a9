//! Finding LLVM's tools, whose names may carry a version, and running them.

use std::cmp::Reverse;
use std::os::unix::process::ExitStatusExt;
use std::path::{self, Path, PathBuf};
use std::process::{Command, ExitStatus};
use std::sync::LazyLock;
use std::time::{Duration, Instant};
use std::{env, fs};

use zediff_host::Shortage;
use zediff_host::tool::{Invocation, was_stopped_from_outside};

use crate::case::Translator;
use crate::diagnostic::{Diagnostic, Rejection};
use crate::verdict::Verdict;
use crate::{interrupt, text};

/// The arguments that make a tool read standard input and write standard output.
pub const STDIN_TO_STDOUT: [&str; 3] = ["-", "-o", "-"];
/// The release that zediff is tested with, and that Debian 12 ships.
const SUGGESTED_VERSION: u32 = 15;
/// The first release whose `llc` always has the SPIR-V back end.
const FIRST_LLC_VERSION: u32 = 20;
/// The release of `llc` that zediff is tested with.
pub const SUGGESTED_LLC_VERSION: u32 = 22;
/// The time allowed for a tool to print its version.
const VERSION_TIMEOUT: Duration = Duration::from_secs(10);
/// A shell script around a tool reports a signal as an exit status of this plus its number.
const SHELL_SIGNAL_BASE: i32 = 128;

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

    /// Returns the Debian package that has the tool, without its version.
    fn package(self) -> &'static str {
        match self {
            Self::Clang | Self::Translator => self.name(),
            _ => "llvm",
        }
    }
}

/// An installed program.
#[derive(Debug)]
pub struct Tool {
    kind: ToolKind,
    path: PathBuf,
    /// LLVM's major version.
    pub version: Option<u32>,
}

/// Every tool on `PATH`, in the order of its folders, and within a folder the newest first.
static INSTALLED: LazyLock<Vec<Tool>> = LazyLock::new(|| {
    let folders = env::var_os("PATH").unwrap_or_default();
    env::split_paths(&folders).flat_map(tools_in).collect()
});

fn tools_in(folder: PathBuf) -> Vec<Tool> {
    let files = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut tools: Vec<Tool> = files
        .filter_map(|file| Tool::recognise(&file.path()))
        .collect();
    tools.sort_by_key(|tool| (Reverse(tool.version), Reverse(tool.path.clone())));
    tools
}

fn installed(kind: ToolKind) -> impl Iterator<Item = &'static Tool> {
    INSTALLED.iter().filter(move |tool| tool.kind == kind)
}

pub fn newest(kind: ToolKind) -> Option<&'static Tool> {
    installed(kind).max_by_key(|tool| tool.version)
}

pub fn newest_translator(translator: Translator) -> Result<&'static Tool, Rejection> {
    Ok(translators(translator)?[0])
}

/// Returns one tool for each installed release of a translator, the newest first. There is at least
/// one.
fn translators(translator: Translator) -> Result<Vec<&'static Tool>, Rejection> {
    let (kind, first_version, suggested_version) = match translator {
        Translator::LlvmSpirv => (ToolKind::Translator, 0, SUGGESTED_VERSION),
        Translator::Llc => (ToolKind::Llc, FIRST_LLC_VERSION, SUGGESTED_LLC_VERSION),
    };
    let mut tools: Vec<_> = installed(kind)
        .filter(|tool| tool.version.is_none_or(|version| version >= first_version))
        .collect();
    if tools.is_empty() {
        return Err(missing_tools(&[kind], suggested_version));
    }
    tools.sort_by_key(|tool| Reverse(tool.version));
    tools.dedup_by_key(|tool| tool.version);
    Ok(tools)
}

/// A tool that writes IR, and a translator that can read what it writes.
#[derive(Clone, Copy)]
pub struct Toolchain {
    pub producer: &'static Tool,
    pub translator: &'static Tool,
}

impl Toolchain {
    /// Finds a pair from the same release, or failing that one whose translator is a later release.
    pub fn find(kind: ToolKind, translator: Translator) -> Result<Self, Rejection> {
        let translators = match translators(translator) {
            Err(_) if translator == Translator::LlvmSpirv && installed(kind).next().is_none() => {
                let both = [kind, ToolKind::Translator];
                return Err(missing_tools(&both, SUGGESTED_VERSION));
            }
            result => result?,
        };

        let mut pairs = Vec::new();
        for &translator in &translators {
            pairs.extend(installed(kind).map(|producer| Self {
                producer,
                translator,
            }));
        }
        pairs.retain(|pair| pair.releases_apart().is_some());
        let closest = pairs.into_iter().min_by_key(Self::releases_apart);
        closest.ok_or_else(|| {
            let version = translators[0].version.unwrap_or(SUGGESTED_VERSION);
            missing_tools(&[kind], version)
        })
    }

    /// Returns `None` if the translator is the older. An unknown version is taken to match.
    fn releases_apart(&self) -> Option<u32> {
        match (self.producer.version, self.translator.version) {
            (Some(producer), Some(translator)) => translator.checked_sub(producer),
            _ => Some(0),
        }
    }
}

fn missing_tools(kinds: &[ToolKind], version: u32) -> Rejection {
    let names = text::joined(kinds.iter().map(|kind| kind.name()), " and ");
    let package = |kind: &ToolKind| format!("{}-{version}", kind.package());
    let packages = text::joined(kinds.iter().map(package), " ");

    let message =
        format!("this kernel needs {names} from one release of LLVM, which PATH does not have");
    let remedy =
        format!("on Debian or Ubuntu, `apt install {packages}`; or give the kernel as SPIR-V");
    Diagnostic::new(message)
        .remedy(remedy)
        .with_verdict(Verdict::Unsupported)
}

/// Reads the major version that follows `prefix`, as in `clang version 15.0.6`.
pub fn major_version_after(text: &str, prefix: &str) -> Option<u32> {
    let (_, version) = text.split_once(prefix)?;
    version.split('.').next()?.parse().ok()
}

/// A run of a tool that did not succeed.
pub struct Failure {
    pub command: String,
    pub ending: Ending,
    /// What the tool wrote to standard error.
    pub log: String,
    /// The lack of memory or disk that may explain the failure.
    pub shortage: Option<Shortage>,
}

impl Failure {
    /// Whether the failure says nothing about the tool or its input.
    pub fn was_prevented(&self) -> bool {
        self.shortage.is_some() || matches!(self.ending, Ending::Prevented(_))
    }
}

#[derive(Debug)]
pub enum Ending {
    /// The tool exited by itself, with this status.
    Refused(i32),
    /// A signal ended the tool.
    Died(ExitStatus),
    /// The tool was stopped or never started, which says nothing against it. The text follows its
    /// name in a message.
    Prevented(String),
}

impl Ending {
    /// `status` is `None` if zediff stopped the tool.
    fn of(status: Option<ExitStatus>, timeout: Duration) -> Self {
        match status {
            Some(status) if status.signal() == Some(libc::SIGKILL) => {
                Self::Prevented("was killed, perhaps for memory".into())
            }
            Some(status) if was_stopped_from_outside(status) => {
                Self::Prevented("was stopped from outside".into())
            }
            Some(status) => match status.code() {
                Some(code) if code < SHELL_SIGNAL_BASE => Self::Refused(code),
                _ => Self::Died(status),
            },
            None if interrupt::must_stop() => Self::Prevented("was interrupted".into()),
            None => Self::Prevented(format!(
                "did not finish in {timeout:?}; --timeout allows more"
            )),
        }
    }
}

impl Tool {
    /// Recognises a file with a name such as `clang` or `clang-15`.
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

        let path = path::absolute(path).ok().filter(|path| path.is_file())?;
        let mut tool = Self {
            kind,
            path,
            version,
        };
        if version.is_none() {
            tool.version = tool.query_version();
        }
        Some(tool)
    }

    fn query_version(&self) -> Option<u32> {
        let output = self.run(&["--version"], &[], Path::new(""), VERSION_TIMEOUT);
        major_version_after(&String::from_utf8_lossy(&output.ok()?), "version ")
    }

    pub fn name(&self) -> String {
        let file_name = self.path.file_name().unwrap_or_default();
        file_name.display().to_string()
    }

    /// Runs an assembler or a disassembler, which needs no options.
    pub fn convert(&self, input: &[u8], timeout: Duration) -> Result<Vec<u8>, Failure> {
        self.run(&STDIN_TO_STDOUT, input, Path::new(""), timeout)
    }

    /// Runs the tool in `folder` with `input` on its standard input, and returns its standard
    /// output.
    pub fn run(
        &self,
        args: &[&str],
        input: &[u8],
        folder: &Path,
        timeout: Duration,
    ) -> Result<Vec<u8>, Failure> {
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

        let started = Instant::now();
        let result = invocation.run(&mut command);
        let elapsed = started.elapsed();

        let command = text::shell_line([self.name().as_str()].iter().chain(args));
        let failure = match result {
            Ok(finished) if finished.status.is_some_and(|status| status.success()) => {
                tracing::debug!(?command, ?elapsed, "a tool succeeded");
                return Ok(finished.output);
            }
            Ok(finished) => Failure {
                command,
                ending: Ending::of(finished.status, timeout),
                shortage: finished.shortage(),
                log: finished.log,
            },
            Err(error) => Failure {
                command,
                ending: Ending::Prevented(format!("could not be run: {error}")),
                shortage: None,
                log: String::new(),
            },
        };
        let Failure {
            command, ending, ..
        } = &failure;
        tracing::debug!(?command, ?ending, ?elapsed, "a tool failed");
        Err(failure)
    }
}

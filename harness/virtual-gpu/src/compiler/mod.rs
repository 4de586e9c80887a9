//! Intel's graphics compiler (IGC), run through `ocloc` in a process of its own.

mod install;
mod launcher;
mod release;
mod sections;

use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, SystemTime};
use std::{env, fmt, fs};

use serde::{Deserialize, Serialize};
use zediff_host::Shortage;
use zediff_host::tool::{Error, Finished};

pub(crate) use self::launcher::Launcher;
pub use self::release::DriverRelease;
pub use self::sections::Sections;
use crate::disassembler::Disassembler;
use crate::extension::Mishap;
use crate::platform::GpuTarget;
use crate::recording::{Recording, RecordingError};
use crate::spirv::Binary;
use crate::tool;
use crate::zebin::{self, Placement};

/// The GPU that is emulated where no other is named, as `ocloc` calls it.
pub const TARGET: &str = "tgllp";

/// The time limit for runs of `ocloc` that compile nothing.
const QUERY_TIMEOUT: Duration = Duration::from_secs(60);
const MODULE_FILE: &str = "module.spv";
const VERSION_QUERY: &str = "OCL_DRIVER_VERSION";
const SOURCE_FILE: &str = "kernel.cl";

/// `ocloc` exits with the low byte of its negative error codes.
const EXIT_BUILD_FAILURE: i32 = -11 & 0xFF;
const EXIT_COMPILATION_CRASH: i32 = -5152 & 0xFF;
/// IGC ends the process itself when its SPIR-V reader gives up, with the number of that reader's
/// error. These lie below the statuses of a program that cannot start, and below those of `ocloc`.
const EXITS_OF_READER: RangeInclusive<i32> = 1..=32;

/// An install of IGC and `ocloc` that has been seen to start.
#[derive(Debug)]
pub struct Compiler {
    ocloc: Ocloc,
    disassembler: Disassembler,
    /// The GPU that it compiles for.
    target: String,
    knows_target: bool,
    /// The versions of IGC and of `ocloc`.
    pub versions: Versions,
    /// A text that changes with everything that can change the compiler's output: its files, its
    /// target and IGC's own environment variables.
    pub(crate) fingerprint: String,
}

/// The versions that identify an install.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Versions {
    /// The version of the compiler.
    pub igc: String,
    /// The version of the program that calls the compiler, which is part of Intel's driver.
    pub ocloc: String,
}

impl fmt::Display for Versions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "IGC {}, ocloc {}", self.igc, self.ocloc)
    }
}

/// Why no compiler can be used.
#[derive(Clone, Debug, thiserror::Error, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Unusable {
    /// A part of the install is missing or broken.
    #[error("{0}")]
    Install(String),
    /// There was too little memory or disk to try the compiler.
    #[error("{0}")]
    Shortage(String),
    /// The compiler or its disassembler is older than the GPU.
    #[error("{0}")]
    TooOld(String),
}

impl From<String> for Unusable {
    fn from(reason: String) -> Self {
        Self::Install(reason)
    }
}

impl From<Error> for Unusable {
    fn from(error: Error) -> Self {
        match error {
            Error::Shortage(shortage) => {
                Self::Shortage(format!("ocloc could not be run: {shortage}"))
            }
            Error::Process(error) => Self::Install(format!("ocloc could not be run: {error}")),
        }
    }
}

/// The result of a build in which the compiler neither crashed nor hung.
pub struct Compiled {
    /// The machine code, or `None` if the compiler refused the module.
    pub zebin: Option<Vec<u8>>,
    /// The build log.
    pub log: String,
}

impl Compiler {
    /// Does as [`Self::open`], but gives the reason for a failure only as text.
    pub fn find(prefix: Option<&Path>, target: &str) -> Result<Self, String> {
        Self::open(prefix, target).map_err(|reason| reason.to_string())
    }

    /// Finds the install below `prefix`, or the system's, and checks that it starts.
    pub fn open(prefix: Option<&Path>, target: &str) -> Result<Self, Unusable> {
        let prefix = prefix.map(canonical_prefix).transpose()?;
        let ocloc = Ocloc::find(prefix.as_deref())?;
        let probe = ocloc.probe(target)?;

        let Some(igc_library) = probe.libraries.iter().find(|path| install::is_igc(path)) else {
            return Err(Unusable::Install(
                "ocloc could not load Intel's compiler, libigc".to_owned(),
            ));
        };
        if let Some(prefix) = &prefix
            && !igc_library.starts_with(prefix)
        {
            return Err(Unusable::Install(format!(
                "ocloc loads {}, and no libigc below {}",
                igc_library.display(),
                prefix.display()
            )));
        }
        let igc_version = install::igc_version(igc_library)
            .unwrap_or_else(|| format!("of unknown version at {}", igc_library.display()));

        Ok(Self {
            fingerprint: fingerprint(
                &probe.libraries,
                ocloc.launcher.executed_file(&ocloc.path),
                target,
            ),
            disassembler: Disassembler::beside(igc_library, ocloc.launcher.clone()),
            ocloc,
            target: target.to_owned(),
            knows_target: probe.knows_target,
            versions: Versions {
                igc: igc_version,
                ocloc: probe.ocloc_version,
            },
        })
    }

    /// Does as [`Self::open`], and checks that the install makes code that the emulator can read.
    pub(crate) fn open_for_emulator(
        prefix: Option<&Path>,
        target: GpuTarget,
    ) -> Result<Self, Unusable> {
        let compiler = Self::open(prefix, target.name())?;
        if target.is_default() {
            return Ok(compiler);
        }

        let versions = &compiler.versions;
        if !compiler.knows_target {
            let product = target.product();
            return Err(Unusable::TooOld(format!(
                "{versions} does not compile for {product}"
            )));
        }
        match compiler.disassembler.run(&[Vec::new()], target) {
            Ok(_) => Ok(compiler),
            Err(error @ RecordingError::Shortage(_)) => Err(Unusable::Shortage(error.to_string())),
            Err(error) => Err(Unusable::TooOld(format!(
                "the code of {versions} cannot be run: {error}"
            ))),
        }
    }

    /// Disassembles a zebin that this compiler has made.
    pub(crate) fn record(&self, zebin: &[u8]) -> Result<Recording, RecordingError> {
        self.record_at(zebin, Placement::Usual)
    }

    /// Does as [`Self::record`], and chooses where the data sections lie.
    pub(crate) fn record_at(
        &self,
        zebin: &[u8],
        placement: Placement,
    ) -> Result<Recording, RecordingError> {
        let origin = self.versions.to_string();
        Recording::disassemble(zebin, origin, &self.disassembler, placement)
    }

    /// Compiles a module whose specialization constants are set.
    pub fn compile(
        &self,
        spirv: &[u8],
        options: &str,
        timeout: Duration,
    ) -> Result<Compiled, Mishap> {
        self.compile_file(MODULE_FILE, spirv, options, timeout)
    }

    /// Compiles OpenCL C, with Intel's own front end.
    pub fn compile_source(
        &self,
        source: &str,
        options: &str,
        timeout: Duration,
    ) -> Result<Compiled, Mishap> {
        self.compile_file(SOURCE_FILE, source.as_bytes(), options, timeout)
    }

    fn compile_file(
        &self,
        name: &str,
        contents: &[u8],
        options: &str,
        timeout: Duration,
    ) -> Result<Compiled, Mishap> {
        let folder = tool::folder_with(name, contents).map_err(tool_mishap)?;
        let mut command = self.ocloc.compile_command(name, &self.target);
        if !options.is_empty() {
            command.args(["-options", options]);
        }
        let finished = tool::run(&mut command, folder.path(), timeout).map_err(tool_mishap)?;
        keep_finalizer_dumps(folder.path());
        let result = read_result(&finished, folder.path(), timeout);

        // After a shortage, only a complete result is trusted.
        if let Some(shortage) = finished.shortage() {
            let is_complete =
                matches!(&result, Ok(compiled) if compiled.has_every_kernel_of(contents));
            if !is_complete {
                return Err(shortage_mishap(&shortage));
            }
        }
        result
    }
}

impl Compiled {
    fn has_every_kernel_of(&self, spirv: &[u8]) -> bool {
        if let Some(zebin) = &self.zebin
            && let Ok(kernels) = zebin::kernel_names(zebin)
            && let Some(module) = Binary::parse(spirv)
        {
            kernels.len() >= module.entry_point_count()
        } else {
            false
        }
    }
}

/// How to start the `ocloc` of one install.
#[derive(Debug)]
struct Ocloc {
    path: PathBuf,
    launcher: Launcher,
}

/// What trial runs of `ocloc` reveal.
struct Probe {
    /// The libraries that `ocloc` really loads, as the dynamic linker reports them.
    libraries: Vec<PathBuf>,
    knows_target: bool,
    ocloc_version: String,
}

impl Ocloc {
    fn find(prefix: Option<&Path>) -> Result<Self, Unusable> {
        let Some(path) = install::find_ocloc(prefix) else {
            return Err(Unusable::Install(
                "ocloc, which runs Intel's compiler, is not on PATH".to_owned(),
            ));
        };
        let launcher = Launcher::for_install(prefix)?;
        Ok(Self { path, launcher })
    }

    fn command(&self) -> Command {
        self.launcher.command(&self.path)
    }

    /// The command must be run in a folder that holds `file`.
    fn compile_command(&self, file: &str, target: &str) -> Command {
        let mut command = self.command();
        command.args(["compile", "-file", file]);
        if file == MODULE_FILE {
            command.arg("-spirv_input");
        }
        command.args(["-device", target, "--format", "zebin"]);
        command.args(["-output", "zebin", "-output_no_suffix"]);
        command
    }

    /// Lists the libraries that a build for `target` loads. Even a build that fails loads the
    /// compiler, unless `ocloc` does not know the target.
    fn loaded_libraries(&self, target: &str) -> Result<Vec<PathBuf>, Error> {
        let folder = tool::folder_with(MODULE_FILE, b"no module")?;
        let mut build = self.compile_command(MODULE_FILE, target);
        build.env("LD_DEBUG", "libs");
        let finished = tool::run(&mut build, folder.path(), QUERY_TIMEOUT)?;

        let mut libraries = Vec::new();
        for line in finished.log.lines() {
            if let Some((_, path)) = line.split_once("calling init: ")
                && let Ok(path) = Path::new(path).canonicalize()
            {
                libraries.push(path);
            }
        }
        if !libraries.iter().any(|path| install::is_igc(path))
            && let Some(shortage) = finished.shortage()
        {
            return Err(shortage.into());
        }
        Ok(libraries)
    }

    fn probe(&self, target: &str) -> Result<Probe, Error> {
        let mut libraries = self.loaded_libraries(target)?;
        let knows_target = libraries.iter().any(|path| install::is_igc(path));
        if !knows_target && target != TARGET {
            libraries = self.loaded_libraries(TARGET)?;
        }

        // `ocloc` writes the answer to a file that is named after the query.
        let folder = tool::folder_with(VERSION_QUERY, b"")?;
        let folder = folder.path();
        let mut query = self.command();
        query.args(["query", VERSION_QUERY]);
        tool::run(&mut query, folder, QUERY_TIMEOUT)?;
        let version = fs::read_to_string(folder.join(VERSION_QUERY)).unwrap_or_default();
        let ocloc_version = match version.trim_matches(['\0', '\n', ' ']) {
            "" => "of unknown version",
            known => known,
        };
        Ok(Probe {
            libraries,
            knows_target,
            ocloc_version: ocloc_version.to_owned(),
        })
    }
}

fn canonical_prefix(prefix: &Path) -> Result<PathBuf, Unusable> {
    prefix
        .canonicalize()
        .map_err(|error| Unusable::Install(format!("{}: {error}", prefix.display())))
}

/// Builds [`Compiler::fingerprint`]. The text is part of the cache's keys, so any change to its
/// form makes every entry miss.
fn fingerprint(libraries: &[PathBuf], program: &Path, target: &str) -> String {
    let mut files: Vec<_> = libraries.iter().map(|path| file_stamp(path)).collect();
    files.push(file_stamp(program));
    let settings: Vec<_> = env::vars_os()
        .filter(|(name, _)| name.as_encoded_bytes().starts_with(b"IGC_"))
        .collect();
    format!("{files:?} {target} {settings:?}")
}

/// A file's path, size and time of modification.
fn file_stamp(path: &Path) -> Option<(&Path, u64, SystemTime)> {
    let metadata = fs::metadata(path).ok()?;
    Some((path, metadata.len(), metadata.modified().ok()?))
}

/// Interprets the exit status, the log and the output of a build that ran in `folder`.
fn read_result(finished: &Finished, folder: &Path, timeout: Duration) -> Result<Compiled, Mishap> {
    let Some(status) = finished.status else {
        return Err(Mishap::CompilerHung(format!(
            "Intel's compiler did not finish in {timeout:?}"
        )));
    };

    // `ocloc` repeats its command line, which names files that are gone.
    let lines: Vec<_> = finished
        .log
        .lines()
        .filter(|line| !line.starts_with("Command was:"))
        .collect();
    let log = lines.join("\n");

    let describe = |summary| format!("{summary} ({status})\n{log}").trim_end().to_owned();
    let died = || Mishap::CompilerDied(describe("Intel's compiler died"));
    match status.code() {
        Some(0) => Ok(Compiled {
            zebin: Some(read_zebin(folder)?),
            log,
        }),
        // IGC catches its own signals, and then fails the build with these words.
        Some(_) if log.contains("Internal Compiler Error") => Err(died()),
        Some(EXIT_BUILD_FAILURE) => Ok(Compiled { zebin: None, log }),
        Some(EXIT_COMPILATION_CRASH) | None => Err(died()),
        Some(code) if EXITS_OF_READER.contains(&code) => Err(died()),
        Some(_) => Err(Mishap::Unsupported(describe("ocloc could not work"))),
    }
}

/// IGC 1 writes the dumps of its finalizer into the working folder, which is about to be removed.
/// So they join IGC's other dumps, if it makes any. A dump that is lost only leaves a pass unnamed.
fn keep_finalizer_dumps(folder: &Path) {
    let Some(dumps) = env::var_os("IGC_DumpToCustomDir") else {
        return;
    };
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        if entry.path().extension().is_some_and(|it| it == "g4") {
            let _ = fs::copy(entry.path(), Path::new(&dumps).join(entry.file_name()));
        }
    }
}

fn read_zebin(folder: &Path) -> Result<Vec<u8>, Mishap> {
    fs::read(folder.join("zebin"))
        .or_else(|_| fs::read(folder.join("zebin.bin")))
        .map_err(|error| {
            Mishap::Unsupported(format!("the output of ocloc cannot be read: {error}"))
        })
}

fn tool_mishap(error: Error) -> Mishap {
    match error {
        Error::Shortage(shortage) => shortage_mishap(&shortage),
        Error::Process(error) => Mishap::Unsupported(format!("ocloc could not be run: {error}")),
    }
}

fn shortage_mishap(shortage: &Shortage) -> Mishap {
    Mishap::Shortage(format!("Intel's compiler could not finish: {shortage}"))
}

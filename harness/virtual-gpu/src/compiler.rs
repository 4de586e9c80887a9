//! Intel's graphics compiler (IGC), run through `ocloc` in a process of its own.

use std::ffi::OsString;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;
use std::{env, fmt, fs};

use flate2::read::GzDecoder;
use serde::{Deserialize, Serialize};
use zediff_host::Shortage;
use zediff_host::tool::{Error, Finished};

use crate::extension::Mishap;
use crate::spirv::Binary;
use crate::{tool, zebin};

/// The GPU that is emulated, as `ocloc` calls it.
pub const TARGET: &str = "tgllp";

/// For runs that compile nothing.
const QUERY_TIMEOUT: Duration = Duration::from_secs(60);
/// Where an install keeps its libraries, below its prefix.
const LIBRARY_FOLDERS: [&str; 7] = [
    "usr/local/lib",
    "usr/lib/x86_64-linux-gnu",
    "usr/lib64",
    "usr/lib",
    "lib/x86_64-linux-gnu",
    "lib64",
    "lib",
];
const MODULE_FILE: &str = "module.spv";
const PROGRAM_FOLDERS: [&str; 3] = ["usr/local/bin", "usr/bin", "bin"];

/// `ocloc` exits with the low byte of its negative error codes.
const BUILD_FAILURE: i32 = -11 & 0xFF;
const COMPILATION_CRASH: i32 = -5152 & 0xFF;
/// IGC ends the process itself where its SPIR-V reader gives up.
const ABANDONED: i32 = 1;

/// An install that has been seen to start.
#[derive(Debug)]
pub struct Compiler {
    /// The program, and any words before its arguments.
    command: (PathBuf, Option<PathBuf>),
    library_path: Option<OsString>,
    /// The GPU that it compiles for.
    target: String,
    /// Of IGC and of `ocloc`.
    pub versions: Versions,
    /// Changes with all that can change its output: its files, its target and IGC's own variables.
    pub(crate) identity: String,
}

/// Which install it is.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Versions {
    /// Of the compiler.
    pub igc: String,
    /// Of the program that calls it, which is part of Intel's driver.
    pub ocloc: String,
}

impl fmt::Display for Versions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "IGC {}, ocloc {}", self.igc, self.ocloc)
    }
}

/// Why no compiler can be used.
#[derive(Clone, Debug, thiserror::Error, Serialize, Deserialize)]
pub enum Unusable {
    /// A part of the install is missing or broken.
    #[error("{0}")]
    Install(String),
    /// There was too little memory or disk to try it.
    #[error("{0}")]
    Shortage(String),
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

/// What a compiler that ended well made of a module.
pub struct Compiled {
    /// `None` if it refused.
    pub zebin: Option<Vec<u8>>,
    /// What it said.
    pub log: String,
}

impl Compiler {
    /// The install below `prefix`, or the system's.
    pub fn find(prefix: Option<&Path>, target: &str) -> Result<Self, Unusable> {
        let prefix = prefix.map(|prefix| {
            prefix
                .canonicalize()
                .map_err(|error| format!("{}: {error}", prefix.display()))
        });
        let prefix = prefix.transpose()?;
        let below = |folders: &[&str]| -> Vec<PathBuf> {
            let paths = prefix
                .iter()
                .flat_map(|prefix| folders.iter().map(|folder| prefix.join(folder)));
            paths.filter(|path| path.is_dir()).collect()
        };
        let libraries = below(&LIBRARY_FOLDERS);
        let on_path: Vec<_> = env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect();
        let ocloc =
            first_file(&below(&PROGRAM_FOLDERS), "ocloc").or_else(|| first_file(&on_path, "ocloc"));
        let ocloc = ocloc.ok_or("ocloc, which runs Intel's compiler, is not on PATH".to_owned())?;
        let library_path = env::join_paths(&libraries)
            .map_err(|error| format!("the prefix cannot be used: {error}"))?;
        let mut compiler = Self {
            // Packages of a newer distribution, unpacked with their C library, need that library's loader.
            command: match first_file(&libraries, "ld-linux-") {
                Some(loader) => (loader, Some(ocloc)),
                None => (ocloc, None),
            },
            library_path: prefix.is_some().then_some(library_path),
            target: target.to_owned(),
            versions: Versions::default(),
            identity: String::new(),
        };

        let (libraries, ocloc) = compiler.identify()?;
        let library = libraries.iter().find(|path| is_igc(path));
        let library = library.ok_or("ocloc could not load Intel's compiler, libigc".to_owned())?;
        if let Some(prefix) = prefix
            .as_ref()
            .filter(|prefix| !library.starts_with(prefix))
        {
            return Err(format!(
                "ocloc loads {}, and no libigc below {}",
                library.display(),
                prefix.display()
            )
            .into());
        }
        let igc = library_version(library)
            .unwrap_or_else(|| format!("of unknown version at {}", library.display()));
        compiler.versions = Versions { igc, ocloc };
        let stamp = |path| {
            fs::metadata(path)
                .and_then(|file| Ok((path, file.len(), file.modified()?)))
                .ok()
        };
        let files: Vec<_> = libraries
            .iter()
            .chain([&compiler.command.0])
            .map(stamp)
            .collect();
        let settings: Vec<_> = env::vars_os()
            .filter(|(name, _)| name.as_encoded_bytes().starts_with(b"IGC_"))
            .collect();
        compiler.identity = format!("{files:?} {target} {settings:?}");
        Ok(compiler)
    }

    fn ocloc(&self) -> Command {
        let mut command = Command::new(&self.command.0);
        command.args(&self.command.1).envs(
            self.library_path
                .iter()
                .map(|path| ("LD_LIBRARY_PATH", path)),
        );
        command
    }

    /// It is to be run in a folder that holds [`MODULE_FILE`].
    fn compile_command(&self, target: &str) -> Command {
        let mut command = self.ocloc();
        command.args([
            "compile",
            "-file",
            MODULE_FILE,
            "-spirv_input",
            "-device",
            target,
            "--format",
            "zebin",
        ]);
        command.args(["-output", "zebin", "-output_no_suffix"]);
        command
    }

    /// The libraries that `ocloc` really loads, as the dynamic linker tells them, and the version of `ocloc`.
    fn identify(&self) -> Result<(Vec<PathBuf>, String), Error> {
        let folder = tool::folder_with(MODULE_FILE, b"no module")?;
        let folder = folder.path();
        let attempt = tool::run(
            self.compile_command(TARGET).env("LD_DEBUG", "libs"),
            folder,
            QUERY_TIMEOUT,
        )?;
        let loaded = attempt
            .log
            .lines()
            .filter_map(|line| Some(Path::new(line.split_once("calling init: ")?.1)));
        let libraries: Vec<PathBuf> = loaded.flat_map(Path::canonicalize).collect();
        if !libraries.iter().any(|path| is_igc(path))
            && let Some(shortage) = attempt.shortage()
        {
            return Err(shortage.into());
        }

        tool::run(
            self.ocloc().args(["query", "OCL_DRIVER_VERSION"]),
            folder,
            QUERY_TIMEOUT,
        )?;
        let version = fs::read_to_string(folder.join("OCL_DRIVER_VERSION"))
            .unwrap_or("of unknown version".to_owned());
        Ok((
            libraries,
            version.trim_matches(['\0', '\n', ' ']).to_owned(),
        ))
    }

    /// Compiles a module whose specialization constants are set.
    pub fn compile(
        &self,
        spirv: &[u8],
        options: &str,
        timeout: Duration,
    ) -> Result<Compiled, Mishap> {
        let prevented = |error: Error| match error {
            Error::Shortage(shortage) => for_lack_of(&shortage),
            Error::Process(error) => {
                Mishap::Unsupported(format!("ocloc could not be run: {error}"))
            }
        };
        let folder = tool::folder_with(MODULE_FILE, spirv).map_err(prevented)?;
        let mut command = self.compile_command(&self.target);
        if !options.is_empty() {
            command.args(["-options", options]);
        }
        let finished = tool::run(&mut command, folder.path(), timeout).map_err(prevented)?;
        let compiled = outcome(&finished, folder.path(), timeout);
        if let Some(shortage) = finished.shortage()
            && !compiled
                .as_ref()
                .is_ok_and(|compiled| compiled.has_every_kernel_of(spirv))
        {
            return Err(for_lack_of(&shortage));
        }
        compiled
    }
}

impl Compiled {
    fn has_every_kernel_of(&self, spirv: &[u8]) -> bool {
        let built = self
            .zebin
            .as_deref()
            .and_then(|zebin| zebin::kernel_names(zebin).ok());
        built
            .zip(Binary::parse(spirv))
            .is_some_and(|(built, module)| built.len() >= module.entry_point_count())
    }
}

/// What a run of `ocloc` in this folder comes to.
fn outcome(finished: &Finished, folder: &Path, timeout: Duration) -> Result<Compiled, Mishap> {
    let Some(status) = finished.status else {
        return Err(Mishap::CompilerHung(format!(
            "Intel's compiler did not finish in {timeout:?}"
        )));
    };
    // ocloc repeats its command line, which names files that are gone.
    let log = finished
        .log
        .lines()
        .filter(|line| !line.starts_with("Command was:"))
        .collect::<Vec<_>>()
        .join("\n");
    let ending = |what| format!("{what} ({status})\n{log}").trim_end().to_owned();
    let died = || Err(Mishap::CompilerDied(ending("Intel's compiler died")));
    match status.code() {
        Some(0) => {
            match fs::read(folder.join("zebin")).or_else(|_| fs::read(folder.join("zebin.bin"))) {
                Ok(zebin) => Ok(Compiled {
                    zebin: Some(zebin),
                    log,
                }),
                Err(error) => Err(Mishap::Unsupported(format!(
                    "the output of ocloc cannot be read: {error}"
                ))),
            }
        }
        // IGC catches its own signals, and then fails the build with these words.
        Some(_) if log.contains("Internal Compiler Error") => died(),
        Some(BUILD_FAILURE) => Ok(Compiled { zebin: None, log }),
        Some(ABANDONED | COMPILATION_CRASH) => died(),
        None => died(),
        _ => Err(Mishap::Unsupported(ending("ocloc could not work"))),
    }
}

fn for_lack_of(shortage: &Shortage) -> Mishap {
    Mishap::Shortage(format!("Intel's compiler could not finish: {shortage}"))
}

fn is_igc(library: &Path) -> bool {
    has_prefix(library, "libigc.so")
}

fn has_prefix(path: &Path, prefix: &str) -> bool {
    path.file_name()
        .is_some_and(|name| name.as_encoded_bytes().starts_with(prefix.as_bytes()))
}

/// In the first folder that has any, the first file whose name starts so.
fn first_file(folders: &[PathBuf], prefix: &str) -> Option<PathBuf> {
    let found = folders.iter().find_map(|folder| {
        let paths = fs::read_dir(folder)
            .ok()?
            .flatten()
            .map(|entry| entry.path());
        paths
            .filter(|path| has_prefix(path, prefix) && path.is_file())
            .min()
    });
    std::path::absolute(found?).ok()
}

/// It is in the file's name, except that Debian calls every release of the first series 1.0.1.
fn library_version(library: &Path) -> Option<String> {
    let before_revision = |version: &str| version.split(['+', '-']).next().map(str::to_owned);
    let in_name = library.file_name()?.to_str()?.strip_prefix("libigc.so.")?;
    if in_name != "1.0.1" {
        return before_revision(in_name);
    }
    let usr = library.ancestors().find(|folder| folder.ends_with("usr"))?;
    let mut changes = String::new();
    let file = fs::File::open(usr.join("share/doc/libigc1/changelog.Debian.gz"));
    let from_changes =
        file.and_then(|file| BufReader::new(GzDecoder::new(file)).read_line(&mut changes));
    if from_changes.is_ok() {
        return before_revision(changes.split_once('(')?.1);
    }
    // Small container images leave out the documentation.
    (usr == Path::new("/usr")).then_some(())?;
    let mut query = Command::new("dpkg-query");
    query.args(["--show", "--showformat=${Version}", "libigc1"]);
    let answer = query
        .output()
        .ok()
        .filter(|answer| answer.status.success())?;
    before_revision(&String::from_utf8_lossy(&answer.stdout))
}

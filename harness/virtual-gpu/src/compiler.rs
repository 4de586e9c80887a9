//! Intel's graphics compiler (IGC), run through `ocloc` in a process of its own.

use std::ffi::OsString;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;
use std::{env, fmt, fs, io};

use flate2::read::GzDecoder;
use serde::{Deserialize, Serialize};

use crate::extension::Mishap;
use crate::tool::{self, Ended};

/// The GPU that is emulated, as `ocloc` calls it.
pub const TARGET: &str = "tgllp";

/// For runs that compile nothing.
const QUERY_TIMEOUT: Duration = Duration::from_secs(60);
/// Where an install keeps its libraries, below its prefix.
const LIBRARY_FOLDERS: [&str; 7] =
    ["usr/local/lib", "usr/lib/x86_64-linux-gnu", "usr/lib64", "usr/lib", "lib/x86_64-linux-gnu", "lib64", "lib"];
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

/// What a compiler that ended well made of a module.
pub struct Compiled {
    /// `None` if it refused.
    pub zebin: Option<Vec<u8>>,
    /// What it said.
    pub log: String,
}

impl Compiler {
    /// The install below `prefix`, or the system's. The error says what is missing.
    pub fn find(prefix: Option<&Path>, target: &str) -> Result<Self, String> {
        let prefix =
            prefix.map(|prefix| prefix.canonicalize().map_err(|error| format!("{}: {error}", prefix.display())));
        let prefix = prefix.transpose()?;
        let below = |folders: &[&str]| -> Vec<PathBuf> {
            let paths = prefix.iter().flat_map(|prefix| folders.iter().map(|folder| prefix.join(folder)));
            paths.filter(|path| path.is_dir()).collect()
        };
        let libraries = below(&LIBRARY_FOLDERS);
        let on_path: Vec<_> = env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect();
        let ocloc = first_file(&below(&PROGRAM_FOLDERS), "ocloc").or_else(|| first_file(&on_path, "ocloc"));
        let ocloc = ocloc.ok_or("ocloc, which runs Intel's compiler, is not on PATH")?;
        let library_path =
            env::join_paths(&libraries).map_err(|error| format!("the prefix cannot be used: {error}"))?;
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

        let (libraries, ocloc) = compiler.identify().map_err(|error| format!("ocloc could not be run: {error}"))?;
        let library = libraries.iter().find(|path| has_prefix(path, "libigc.so"));
        let library = library.ok_or("ocloc could not load Intel's compiler, libigc")?;
        if let Some(prefix) = prefix.as_ref().filter(|prefix| !library.starts_with(prefix)) {
            return Err(format!("ocloc loads {}, and no libigc below {}", library.display(), prefix.display()));
        }
        let igc = library_version(library).unwrap_or_else(|| format!("of unknown version at {}", library.display()));
        compiler.versions = Versions { igc, ocloc };
        let stamp = |path| fs::metadata(path).and_then(|file| Ok((path, file.len(), file.modified()?))).ok();
        let files: Vec<_> = libraries.iter().chain([&compiler.command.0]).map(stamp).collect();
        let settings: Vec<_> =
            env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"IGC_")).collect();
        compiler.identity = format!("{files:?} {target} {settings:?}");
        Ok(compiler)
    }

    fn ocloc(&self) -> Command {
        let mut command = Command::new(&self.command.0);
        command.args(&self.command.1).envs(self.library_path.iter().map(|path| ("LD_LIBRARY_PATH", path)));
        command
    }

    fn compile_command(&self, spirv: &[u8], target: &str, folder: &Path) -> io::Result<Command> {
        fs::write(folder.join("module.spv"), spirv)?;
        let mut command = self.ocloc();
        command.args(["compile", "-file", "module.spv", "-spirv_input", "-device", target, "--format", "zebin"]);
        command.args(["-output", "zebin", "-output_no_suffix"]);
        Ok(command)
    }

    /// The libraries that `ocloc` really loads, as the dynamic linker tells them, and the version of `ocloc`.
    fn identify(&self) -> io::Result<(Vec<PathBuf>, String)> {
        let folder = tempfile::tempdir()?;
        let folder = folder.path();
        let mut attempt = self.compile_command(b"no module", TARGET, folder)?;
        let trace = tool::run(attempt.env("LD_DEBUG", "libs"), folder, QUERY_TIMEOUT)?.output;
        let loaded = trace.lines().filter_map(|line| Some(Path::new(line.split_once("calling init: ")?.1)));
        let libraries = loaded.flat_map(Path::canonicalize).collect();

        tool::run(self.ocloc().args(["query", "OCL_DRIVER_VERSION"]), folder, QUERY_TIMEOUT)?;
        let version = fs::read_to_string(folder.join("OCL_DRIVER_VERSION")).unwrap_or("of unknown version".to_owned());
        Ok((libraries, version.trim_matches(['\0', '\n', ' ']).to_owned()))
    }

    /// Compiles a module whose specialization constants are set.
    pub fn compile(&self, spirv: &[u8], options: &str, timeout: Duration) -> Result<Compiled, Mishap> {
        let prevented = |error: io::Error| Mishap::Unsupported(format!("ocloc could not be run: {error}"));
        let folder = tempfile::tempdir().map_err(prevented)?;
        let mut command = self.compile_command(spirv, &self.target, folder.path()).map_err(prevented)?;
        if !options.is_empty() {
            command.args(["-options", options]);
        }
        let Ended { status, output } = tool::run(&mut command, folder.path(), timeout).map_err(prevented)?;
        let Some(status) = status else {
            return Err(Mishap::CompilerHung(format!("Intel's compiler did not finish in {timeout:?}")));
        };
        // ocloc repeats its command line, which names files that are gone.
        let log = output.lines().filter(|line| !line.starts_with("Command was:")).collect::<Vec<_>>().join("\n");
        let ending = |what| format!("{what} ({status})\n{log}").trim_end().to_owned();
        let died = || Err(Mishap::CompilerDied(ending("Intel's compiler died")));
        match status.code() {
            Some(0) => {
                let read = |name| fs::read(folder.path().join(name));
                Ok(Compiled { zebin: Some(read("zebin").or_else(|_| read("zebin.bin")).map_err(prevented)?), log })
            }
            // IGC catches its own signals, and then fails the build with these words.
            Some(_) if log.contains("Internal Compiler Error") => died(),
            Some(BUILD_FAILURE) => Ok(Compiled { zebin: None, log }),
            Some(ABANDONED | COMPILATION_CRASH) => died(),
            None => died(),
            _ => Err(Mishap::Unsupported(ending("ocloc could not work"))),
        }
    }
}

fn has_prefix(path: &Path, prefix: &str) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(prefix.as_bytes()))
}

/// In the first folder that has any, the first file whose name starts so.
fn first_file(folders: &[PathBuf], prefix: &str) -> Option<PathBuf> {
    let found = folders.iter().find_map(|folder| {
        let paths = fs::read_dir(folder).ok()?.flatten().map(|entry| entry.path());
        paths.filter(|path| has_prefix(path, prefix) && path.is_file()).min()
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
    let from_changes = file.and_then(|file| BufReader::new(GzDecoder::new(file)).read_line(&mut changes));
    if from_changes.is_ok() {
        return before_revision(changes.split_once('(')?.1);
    }
    // Small container images leave out the documentation.
    (usr == Path::new("/usr")).then_some(())?;
    let mut query = Command::new("dpkg-query");
    query.args(["--show", "--showformat=${Version}", "libigc1"]);
    before_revision(&tool::run(&mut query, Path::new("/"), QUERY_TIMEOUT).ok().filter(Ended::succeeded)?.output)
}

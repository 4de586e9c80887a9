//! IGC's disassembler, run in a process of its own so that its crash harms nothing.
//!
//! Every install of IGC has the disassembler as a library, but few have its program, `iga64`. So an
//! executable that has called [`serve_or_offer`] starts itself again to call the library. The
//! virtual GPU as a library of its own has no such executable, and runs `iga64`.

mod library;

use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::sync::OnceLock;
use std::time::Duration;
use std::{env, fs};

use zediff_host::tool::Error as ToolError;

use self::library::Failure;
use crate::compiler::Launcher;
use crate::platform::GpuTarget;
use crate::recording::RecordingError;
use crate::tool;

const PROGRAM: &str = "iga64";
/// The first argument of an executable that is started to call the library.
const ROLE: &str = "disassembler";
/// The variable that names the library for zebins that no compiler of zediff's has made.
const LIBRARY_VARIABLE: &str = "ZEDIFF_DISASSEMBLER";
/// The library's names in IGC's two series, with the newer first.
const SYSTEM_LIBRARIES: [&str; 2] = ["libiga64.so.2", "libiga64.so.1"];

const TIMEOUT: Duration = Duration::from_secs(120);
/// The exit status that says that the library is missing, or does not know the GPU.
const EXIT_UNAVAILABLE: u8 = 3;

static OWN_EXECUTABLE: OnceLock<PathBuf> = OnceLock::new();

/// An executable calls this first of all. If it was started to disassemble, this does that and
/// returns the status to exit with. Otherwise it notes that the executable can be started so.
pub fn serve_or_offer() -> Option<ExitCode> {
    let arguments: Vec<_> = env::args_os().skip(1).collect();
    if let [role, target, libraries @ ..] = &arguments[..]
        && role == ROLE
        && let Some(target) = target.to_str().and_then(GpuTarget::from_name)
    {
        return Some(serve(target, libraries));
    }
    if let Ok(executable) = env::current_exe() {
        OWN_EXECUTABLE.get_or_init(|| executable);
    }
    None
}

#[allow(
    clippy::print_stderr,
    reason = "this process's standard error is its reply"
)]
fn serve(target: GpuTarget, libraries: &[std::ffi::OsString]) -> ExitCode {
    let Err(failure) = disassemble_folder(target, libraries) else {
        return ExitCode::SUCCESS;
    };
    eprintln!("{failure}");
    match failure {
        Failure::NoLibrary(_) | Failure::UnknownGpu(_) => EXIT_UNAVAILABLE.into(),
        Failure::Refused(_) | Failure::File(_) => ExitCode::FAILURE,
    }
}

/// Writes a listing for each kernel in the working folder.
fn disassemble_folder(target: GpuTarget, libraries: &[std::ffi::OsString]) -> Result<(), Failure> {
    let library = library::load_first(libraries)?;
    for number in (0..).take_while(|&number| Path::new(&code_file(number)).exists()) {
        let code = fs::read(code_file(number))?;
        let listing = library::disassemble(&library, target, &code)?;
        fs::write(listing_file(number), listing)?;
    }
    Ok(())
}

/// The disassembler of one install of IGC.
#[derive(Debug)]
pub(crate) struct Disassembler {
    launcher: Launcher,
    /// The paths or names under which the library is looked for.
    libraries: Vec<PathBuf>,
}

impl Disassembler {
    pub fn of_system() -> Self {
        let named = env::var_os(LIBRARY_VARIABLE).and_then(|path| std::path::absolute(path).ok());
        Self {
            launcher: Launcher::default(),
            libraries: match named {
                Some(path) => vec![path],
                None => SYSTEM_LIBRARIES.map(PathBuf::from).into(),
            },
        }
    }

    /// The disassembler that came with this library of IGC's, or failing that the system's.
    pub fn beside(igc_library: &Path, launcher: Launcher) -> Self {
        let own = SYSTEM_LIBRARIES.map(|name| igc_library.with_file_name(name));
        let system = SYSTEM_LIBRARIES.map(PathBuf::from);
        Self {
            launcher,
            libraries: [own, system].concat(),
        }
    }

    /// Returns the assembly text of each kernel. Floats are in hexadecimal, since they would
    /// otherwise be rounded.
    pub fn run(&self, codes: &[Vec<u8>], target: GpuTarget) -> Result<Vec<String>, RecordingError> {
        let names = Vec::from_iter((0..codes.len()).map(code_file));
        let files = names
            .iter()
            .zip(codes)
            .map(|(name, code)| (&name[..], &code[..]));
        let folder = tool::folder_with_all(files).map_err(tool_error)?;
        for mut command in self.commands(codes.len(), target) {
            run_command(&mut command, folder.path())?;
        }
        (0..codes.len())
            .map(|number| read_listing(&folder.path().join(listing_file(number))))
            .collect()
    }

    /// The commands that together disassemble this many kernels.
    fn commands(&self, count: usize, target: GpuTarget) -> Vec<Command> {
        if let (Some(executable), 1..) = (OWN_EXECUTABLE.get(), count) {
            let mut command = self.launcher.command(executable);
            command.args([ROLE, target.name()]).args(&self.libraries);
            return vec![command];
        }
        let platform = format!("-p={}", target.platform().architecture.iga_name);
        let command_for = |number| {
            let mut command = Command::new(PROGRAM);
            command.args(["-d", &platform, "-Xprint-hex-floats"]);
            command.args([&code_file(number), "-o", &listing_file(number)]);
            command
        };
        (0..count).map(command_for).collect()
    }
}

fn code_file(number: usize) -> String {
    format!("kernel{number}.krn")
}

fn listing_file(number: usize) -> String {
    format!("kernel{number}.asm")
}

fn run_command(command: &mut Command, folder: &Path) -> Result<(), RecordingError> {
    let finished = tool::run(command, folder, TIMEOUT).map_err(tool_error)?;
    if finished.succeeded() {
        return Ok(());
    }
    let log = &finished.log;
    Err(match (finished.shortage(), finished.status) {
        (Some(shortage), _) => RecordingError::Shortage(shortage),
        (None, Some(status)) if status.code() == Some(EXIT_UNAVAILABLE.into()) => {
            RecordingError::NoDisassembler(log.clone())
        }
        (None, Some(status)) => {
            RecordingError::Zebin(format!("the disassembler failed on it ({status}): {log}"))
        }
        (None, None) => RecordingError::Zebin("the disassembler did not finish".to_owned()),
    })
}

fn read_listing(path: &Path) -> Result<String, RecordingError> {
    let listing = fs::read_to_string(path).map_err(|error| tool_error(error.into()))?;
    let mut lines: Vec<_> = listing.lines().map(str::trim_end).collect();
    // The padding after the code prints as illegal instructions.
    while let Some("illegal" | "") = lines.last().map(|line| line.trim_start()) {
        lines.pop();
    }
    Ok(lines.join("\n") + "\n")
}

fn tool_error(error: ToolError) -> RecordingError {
    match error {
        ToolError::Shortage(shortage) => RecordingError::Shortage(shortage),
        ToolError::Process(error) if OWN_EXECUTABLE.get().is_some() => {
            RecordingError::NoDisassembler(format!("it could not be run: {error}"))
        }
        ToolError::Process(error) => RecordingError::NoDisassembler(format!(
            "{PROGRAM} (on Debian, `apt install libigc-tools`) could not be run: {error}"
        )),
    }
}

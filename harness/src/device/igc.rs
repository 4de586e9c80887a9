//! What the devices that use Intel's compiler have in common: its versions, and the meaning of its failures.

use std::path::Path;

use zediff_virtual_gpu::compiler::Versions;
use zediff_virtual_gpu::extension::Mishap;
use zediff_virtual_gpu::spirv::Binary;

use super::{DeviceOutcome, Job, Stage, Unavailable};

pub fn unavailable(lack: String, prefix: Option<&Path>) -> Unavailable {
    let remedy = match prefix {
        None => "on Debian, `apt install intel-opencl-icd libigc1 libigc-tools`",
        Some(_) => "name the folder into which Intel's packages were unpacked, with usr/lib or lib below it",
    };
    Unavailable::new(lack, remedy)
}

pub fn listed(versions: &Versions) -> Vec<(String, String)> {
    vec![("IGC".to_owned(), versions.igc.clone()), ("ocloc".to_owned(), versions.ocloc.clone())]
}

pub fn with_log(message: String, log: &str) -> String {
    if log.trim().is_empty() { message } else { format!("{message}; the build log says:\n{}", log.trim()) }
}

/// `more` ends the sentence.
pub fn kernel_missing(entry: &str, names: &[String], more: &str, log: &str) -> DeviceOutcome {
    let listed = if names.is_empty() { "no kernels".to_owned() } else { format!("only {}", names.join(", ")) };
    let message = format!("the driver accepted the module and then had no kernel `{entry}`: it lists {listed}{more}");
    DeviceOutcome::KernelMissing(with_log(message, log))
}

/// No driver promises the functions that a module imports.
pub fn unsupplied_import(job: &Job, is_unlinked: bool, refusal: &str) -> Option<DeviceOutcome> {
    let is_unresolved = is_unlinked || refusal.contains("undefined reference to");
    (is_unresolved && Binary::parse(job.spirv)?.imports_functions()).then(|| {
        DeviceOutcome::Unsupported(format!("the driver does not supply a function that the module imports: {refusal}"))
    })
}

impl From<Mishap> for DeviceOutcome {
    fn from(mishap: Mishap) -> Self {
        match mishap {
            Mishap::CompilerDied(message) => Self::Crashed { during: Stage::Build, message },
            Mishap::CompilerHung(message) => Self::Hung { during: Stage::Build, message },
            Mishap::TooManyInstructions(limit) => Self::Hung {
                during: Stage::Run,
                message: format!(
                    "the emulated machine code had not ended after {limit} instructions, far more than the reference needed"
                ),
            },
            Mishap::OutOfTime(time) => {
                Self::OutOfTime(format!("the emulator had not finished after {time:?}; --timeout allows more"))
            }
            Mishap::Unsupported(message) => Self::Unsupported(message),
            other => Self::Unsupported(format!("{other:?}")),
        }
    }
}

//! What the devices that use Intel's compiler have in common: its versions, and the meaning of its
//! failures and the emulator's.

use std::path::Path;

use zediff_virtual_gpu::compiler::{Unusable, Versions};
use zediff_virtual_gpu::extension::Mishap;

use super::{DeviceOutcome, Stage, Unavailable};

pub const REFUSAL: &str = "Intel's compiler refused the module";

/// Explains why the compiler cannot be used for the device with this id. `prefix` is where the user
/// said that it is installed.
pub fn unavailable(error: Unusable, device_id: &str, prefix: Option<&Path>) -> Unavailable {
    let reason = match error {
        Unusable::Install(reason) => reason,
        Unusable::TooOld(reason) => return Unavailable::new(reason, newer_compiler(device_id)),
        _ => return Unavailable::temporary(error),
    };
    let remedy = match prefix {
        None if ["virtual", "level-zero"].contains(&device_id) => {
            "on Debian, `apt install intel-opencl-icd libigc1`".to_owned()
        }
        None => newer_compiler(device_id),
        Some(_) => "name the folder into which `zediff unpack-igc` or you have unpacked Intel's \
                    packages, with usr/lib or lib below it"
            .to_owned(),
    };
    Unavailable::new(reason, remedy)
}

/// Says how to get a compiler that knows a GPU.
pub fn newer_compiler(device_id: &str) -> String {
    format!("run `zediff unpack-igc DIR`, which needs no root, and use `--device {device_id}@DIR`")
}

/// Returns the versions as [`DeviceInfo`](super::DeviceInfo) holds them.
pub fn list_versions(versions: &Versions) -> Vec<(String, String)> {
    vec![
        ("IGC".to_owned(), versions.igc.clone()),
        ("ocloc".to_owned(), versions.ocloc.clone()),
    ]
}

impl From<Mishap> for DeviceOutcome {
    fn from(mishap: Mishap) -> Self {
        match mishap {
            Mishap::CompilerDied(message) => Self::Crashed {
                during: Stage::Build,
                message,
            },
            Mishap::CompilerHung(message) => Self::Hung {
                during: Stage::Build,
                message,
            },
            Mishap::TooManyInstructions(limit) => Self::Hung {
                during: Stage::Run,
                message: format!(
                    "the emulated machine code had not ended after {limit} instructions, far more \
                     than the reference needed"
                ),
            },
            Mishap::OutOfTime(time) => Self::OutOfTime(format!(
                "the emulator had not finished after {time:?}; --timeout allows more"
            )),
            Mishap::Unsupported(message) | Mishap::Shortage(message) => Self::Unsupported(message),
            other => Self::Unsupported(format!("{other:?}")),
        }
    }
}

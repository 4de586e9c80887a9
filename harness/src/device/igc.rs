//! What the devices that use Intel's compiler have in common: its versions, and the meaning of its failures.

use std::path::Path;

use zediff_virtual_gpu::compiler::{Unusable, Versions};
use zediff_virtual_gpu::extension::Mishap;

use super::{DeviceOutcome, Job, Stage, Unavailable};
use crate::ir::Interface;
use crate::text;

pub fn unavailable(why: Unusable, prefix: Option<&Path>) -> Unavailable {
    let Unusable::Install(lack) = why else {
        return Unavailable::for_now(why);
    };
    let remedy = match prefix {
        None => "on Debian, `apt install intel-opencl-icd libigc1 libigc-tools`",
        Some(_) => {
            "name the folder into which Intel's packages were unpacked, with usr/lib or lib below it"
        }
    };
    Unavailable::new(lack, remedy)
}

pub fn listed(versions: &Versions) -> Vec<(String, String)> {
    vec![
        ("IGC".to_owned(), versions.igc.clone()),
        ("ocloc".to_owned(), versions.ocloc.clone()),
    ]
}

pub fn with_log(message: String, log: &str) -> String {
    if log.trim().is_empty() {
        message
    } else {
        format!("{message}; the build log says:\n{}", log.trim())
    }
}

/// `more` ends the sentence.
pub fn kernel_missing(entry: &str, names: &[String], more: &str, log: &str) -> DeviceOutcome {
    let listed = if names.is_empty() {
        "no kernels".to_owned()
    } else {
        format!("only {}", names.join(", "))
    };
    let message = format!(
        "the driver accepted the module and then had no kernel `{entry}`: it lists {listed}{more}"
    );
    DeviceOutcome::KernelMissing(with_log(message, log))
}

/// No driver promises the functions that a module imports. The refusal must name one of them, unless its error code
/// says that the module `is_unlinked`: a driver may just as well lack a function that its own compiler calls.
pub fn unsupplied_import(job: &Job, is_unlinked: bool, refusal: &str) -> Option<DeviceOutcome> {
    let imports = Interface::of(job.spirv)?.imported_functions;
    let is_to_blame = |import: &String| is_unlinked || mentions_symbol(refusal, import);
    imports.iter().any(is_to_blame).then(|| {
        DeviceOutcome::Unsupported(format!(
            "the driver does not supply a function that the module imports: {refusal}"
        ))
    })
}

/// Whether a log has the symbol as a whole word, mangled or not.
fn mentions_symbol(log: &str, symbol: &str) -> bool {
    let is_in_word = |character: char| character.is_alphanumeric() || character == '_';
    let has_word = |word: &str| {
        log.match_indices(word).any(|(at, _)| {
            !log[..at].ends_with(is_in_word) && !log[at + word.len()..].starts_with(is_in_word)
        })
    };
    has_word(symbol) || has_word(&text::demangled(symbol))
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
                    "the emulated machine code had not ended after {limit} instructions, far more than the reference needed"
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_log_names_a_symbol_only_as_a_whole_word() {
        assert!(mentions_symbol(
            "Cannot find symbol helper in kernel library",
            "helper"
        ));
        assert!(mentions_symbol(
            "undefined reference to `helper(int)'",
            "_Z6helperi"
        ));
        assert!(!mentions_symbol(
            "Cannot find symbol my_helper2 in kernel library",
            "helper"
        ));
    }
}

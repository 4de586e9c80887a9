//! The outcomes of failed builds, worded alike for every back end, with the driver's log.

use super::{DeviceOutcome, Job};
use crate::ir::Interface;
use crate::text;

/// Returns the message followed by the build log, if the log says anything.
pub fn append(message: &str, log: &str) -> String {
    let log = log.trim();
    if log.is_empty() {
        message.to_owned()
    } else {
        format!("{message}; the build log says:\n{log}")
    }
}

/// The outcome for a binary that cannot be split into instructions.
pub fn damaged_module() -> DeviceOutcome {
    DeviceOutcome::Unsupported("the module is truncated or damaged".to_owned())
}

/// The outcome for a module that was built without the kernel `entry`. `names` are the kernels that
/// it has, and `error` is what the driver said when it was asked for this one.
pub fn kernel_missing(
    entry: &str,
    names: &[String],
    error: Option<String>,
    log: &str,
) -> DeviceOutcome {
    let listed = if names.is_empty() {
        "no kernels".to_owned()
    } else {
        format!("only {}", names.join(", "))
    };
    let and_error = error.map_or(String::new(), |error| format!(", and {error}"));
    let message = format!(
        "the driver accepted the module and then had no kernel `{entry}`: it lists \
         {listed}{and_error}"
    );
    DeviceOutcome::KernelMissing(append(&message, log))
}

/// The outcome for a module that the driver refused with this message.
pub fn outcome_of_refusal(job: &Job, message: String) -> DeviceOutcome {
    if names_an_import(job, &message) {
        missing_import(&message)
    } else {
        DeviceOutcome::BuildFailed(message)
    }
}

/// The outcome for a module that imports a function which the driver lacks. No driver promises
/// those functions, so this is no bug.
pub fn missing_import(message: &str) -> DeviceOutcome {
    DeviceOutcome::Unsupported(format!(
        "the driver does not supply a function that the module imports: {message}"
    ))
}

/// Whether a message names a function that the job's module imports. That a function is missing is
/// not enough: a driver may just as well lack one that its own compiler calls, which is a bug.
pub fn names_an_import(job: &Job, message: &str) -> bool {
    let imports = imported_functions(job);
    imports.iter().any(|name| mentions_symbol(message, name))
}

pub fn imported_functions(job: &Job) -> Vec<String> {
    // The driver never sees the module, so its imports excuse nothing.
    if job.source.is_some() {
        return Vec::new();
    }
    let interface = Interface::of(job.spirv).unwrap_or_default();
    interface.imported_functions
}

/// Whether a log has the symbol as a whole word, mangled or not.
fn mentions_symbol(log: &str, symbol: &str) -> bool {
    has_word(log, symbol) || has_word(log, &text::demangled(symbol))
}

fn has_word(log: &str, word: &str) -> bool {
    let is_in_word = |character: char| character.is_alphanumeric() || character == '_';
    log.match_indices(word).any(|(start, _)| {
        let before = &log[..start];
        let after = &log[start + word.len()..];
        !before.ends_with(is_in_word) && !after.starts_with(is_in_word)
    })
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

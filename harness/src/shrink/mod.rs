//! Making a failing case smaller.
//!
//! Shrinking has three phases, for the launch, the kernel and the inputs. Each offers candidates to
//! a [`Search`], which accepts one only if it is valid, is free of undefined behaviour, and fails
//! in the same way as the original. The phases take turns until none of them makes progress.
//!
//! A phase is made of named passes. The log shows the start of each pass and every accepted
//! candidate at debug level, and rejected candidates at trace level.

mod classify;
mod images;
mod inputs;
mod kernel;
mod launch;
mod lines;
mod predicate;
mod search;
mod source;
#[cfg(test)]
mod tests;
mod trees;

pub use self::classify::{signature, trigger};
use self::search::{Phase, Search};
pub use self::search::{ShrinkContext, Shrunk};
pub use self::source::shrink_source;
use crate::case::Case;
use crate::device::Stage;
use crate::oracle::{Assessment, DecidedBy};

/// The phases for a failure at run time. The kernel comes before the inputs, because the smallest
/// values that show a bug leave little room to change the kernel.
const RUN_PHASES: &[Phase] = &[
    Phase {
        name: "launch",
        run: launch::shrink,
    },
    Phase {
        name: "kernel",
        run: shrink_code,
    },
    Phase {
        name: "inputs",
        run: inputs::shrink,
    },
];

/// The phases for a failure in the build.
const BUILD_PHASES: &[Phase] = &[
    Phase {
        name: "launch",
        run: launch::collapse,
    },
    Phase {
        name: "kernel",
        run: shrink_code,
    },
];

fn shrink_code(search: &mut Search) {
    if search.best().is_compiled_by_driver() {
        lines::shrink(search);
    } else {
        kernel::shrink(search);
    }
}

/// Shrinks a case that got `assessment` from a device. Returns `None` if it does not fail again.
pub fn shrink<'a>(
    case: &Case,
    assessment: &'a Assessment,
    context: ShrinkContext<'a>,
) -> Option<Shrunk> {
    let phases = match assessment.decided_by {
        DecidedBy::Device(Stage::Run) => RUN_PHASES,
        DecidedBy::Device(Stage::Build) => BUILD_PHASES,
        _ => return None,
    };

    let mut search = Search::start(case, assessment, context)?;
    loop {
        let accepted_before = search.accepted();
        for phase in phases {
            search.run_phase(phase);
        }
        if search.accepted() == accepted_before {
            break;
        }
    }

    let was_cut_short = search.is_over();
    if search.best().kernel.code.value != case.kernel.code.value && !case.is_compiled_by_driver() {
        kernel::rename_values(&mut search);
    }
    Some(search.finish(was_cut_short))
}

//! Looks for a switch with which the user's own case passes.
//!
//! Few of IGC's switches work in a release build, and fewer help, so only those that could bear on
//! the culprit's stage are tried. The ones that cost a program the least speed come first.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Reopen, Stage};
use crate::case::{Case, DISABLE_OPTIMISER};
use crate::device::{Device, Variables, Vendor};
use crate::ir::{InstructionExt, Op};
use crate::oracle::Oracle;
use crate::verdict::Verdict;
use crate::{interrupt, text};

pub const FINALIZER_VARIABLE: &str = "IGC_VISAOptions";
/// The switches for the finalizer's optional passes, from `VISAOptionsDefs.h`.
pub const FINALIZER_SWITCHES: [&str; 17] = [
    "-noremat",
    "-noflagopt",
    "-nocopyprop",
    "-noinstcombine",
    "-nodefhoist",
    "-noregrenaming",
    "-disablecsel",
    "-nomergescalar",
    "-nomac",
    "-nomacopt",
    "-nolvn",
    "-noifcvt",
    "-noreassoc",
    "-noAccSub",
    "-noschedule",
    "-nopresched",
    "-nolocalra",
];

/// A change with which the case as given has passed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Workaround {
    /// Options to add to the case's own.
    BuildOptions(String),
    Environment(Variables),
}

/// `stage` is the culprit's, if there is one.
pub fn find_workaround(
    oracle: &Oracle,
    case: &Case,
    stage: Option<Stage>,
    device: &mut dyn Device,
    reopen: Reopen,
) -> Option<Workaround> {
    let info = device.info();
    let passes = |case: &Case, device: &mut dyn Device| {
        !interrupt::must_stop() && oracle.evaluate(case, device).verdict == Verdict::Pass
    };
    let cure = |name: &str, value: &str| {
        let variables = Variables::from([(name.to_owned(), value.to_owned())]);
        passes(case, reopen(&variables)?.as_mut()).then_some(Workaround::Environment(variables))
    };

    if info.vendor == Vendor::IntelGpu {
        let is_late = matches!(stage, Some(Stage::Finalizer | Stage::NotPlaced));
        if is_late && let Some(found) = finalizer_switches(&FINALIZER_SWITCHES, &cure) {
            return Some(found);
        }
        // This inlines every function.
        let could_help = stage != Some(Stage::Reader) && has_calls(oracle, case);
        if could_help && let Some(found) = cure("IGC_FunctionControl", "1") {
            return Some(found);
        }
    }

    let options = &case.kernel.build_options;
    let unoptimized = case.without_driver_optimiser();
    let is_cured = !options.contains(DISABLE_OPTIMISER) && passes(&unoptimized, device);
    is_cured.then(|| Workaround::BuildOptions(DISABLE_OPTIMISER.to_owned()))
}

/// Tries the switches together, and then halves them for as long as a half will do.
fn finalizer_switches(
    switches: &[&str],
    cure: &dyn Fn(&str, &str) -> Option<Workaround>,
) -> Option<Workaround> {
    let with_all = cure(FINALIZER_VARIABLE, &switches.join(" "))?;
    let (first, second) = switches.split_at(switches.len() / 2);
    if first.is_empty() {
        return Some(with_all);
    }
    let with_half = finalizer_switches(first, cure).or_else(|| finalizer_switches(second, cure));
    with_half.or(Some(with_all))
}

fn has_calls(oracle: &Oracle, case: &Case) -> bool {
    oracle.program(case).is_ok_and(|program| {
        let mut instructions = program.module.instructions().iter();
        instructions.any(|instruction| instruction.op() == Op::FunctionCall)
    })
}

impl fmt::Display for Workaround {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::BuildOptions(options) => write!(f, "the build option `{options}`"),
            Self::Environment(variables) => {
                let setting = |(name, value)| format!("`{name}={}`", text::shell_line([value]));
                let settings = text::joined(variables.iter().map(setting), " and ");
                write!(f, "{settings} in the environment")
            }
        }
    }
}

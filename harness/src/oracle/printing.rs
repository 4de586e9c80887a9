//! Compares what a kernel prints on a device with what it prints on the reference.

use std::collections::HashMap;

use zediff_reference::{Allowed, Outcome};

use super::assessment::Assessment;
use super::interleaving::{self, Interleaving};
use super::verdicts::after_launch;
use crate::device::Capabilities;
use crate::diagnostic::Rejection;
use crate::verdict::Verdict;

/// A line is quoted up to this many characters.
const MAX_QUOTED_CHARS: usize = 200;

/// Assesses a text that is not the reference's. Returns `None` if it is, in some order.
/// `find_allowed` is slow, so it is called only if all else speaks against the device.
pub fn assess(
    outcome: &Outcome,
    printed: &[u8],
    device: &Capabilities,
    find_allowed: impl FnOnce() -> Result<Allowed, Rejection>,
) -> Result<Option<Assessment>, Rejection> {
    let expected = outcome.printout();
    let printed = String::from_utf8_lossy(printed);
    let found = interleaving::find(&expected.by_work_item(), printed.as_bytes());
    if found == Interleaving::Found {
        return Ok(None);
    }

    let doubt = if let Some(leeway) = expected.leeway() {
        Some(format!(
            "the kernel prints {leeway}, which a device may write in its own way"
        ))
    } else if expected.buffer_bytes() > device.printf_buffer_bytes {
        let bytes = device.printf_buffer_bytes;
        Some(format!(
            "the text may not fit the device's buffer of {bytes} bytes"
        ))
    } else if device.prints_by_itself {
        Some("the driver also prints messages of its own".to_owned())
    } else if found == Interleaving::Undecided {
        Some("it may have mixed the characters of several work-items".to_owned())
    } else {
        let openness = find_allowed()?.open_printing();
        openness.map(|openness| format!("the text depends on {openness}"))
    };

    let difference = describe_difference(outcome.printed(), &printed);
    Ok(Some(match doubt {
        Some(doubt) => after_launch(Verdict::Inconclusive).because(format!(
            "the device prints another text, and may be right, because {doubt}: {difference}"
        )),
        None => Assessment {
            is_misprint: true,
            ..after_launch(Verdict::Diverged)
                .because(format!("the device prints the wrong text: {difference}"))
        },
    }))
}

fn describe_difference(expected: &str, actual: &str) -> String {
    match (
        first_surplus(expected, actual),
        first_surplus(actual, expected),
    ) {
        (Some(missing), Some(extra)) => format!("it has {extra}, and lacks {missing}"),
        (Some(missing), None) => format!("it lacks {missing}"),
        (None, Some(extra)) => format!("it adds {extra}"),
        (None, None) => "its lines come in another order".to_owned(),
    }
}

/// Quotes the first line that `text` has more often than `other`.
fn first_surplus(text: &str, other: &str) -> Option<String> {
    let mut counts: HashMap<&str, isize> = HashMap::new();
    for line in other.split_inclusive('\n') {
        *counts.entry(line).or_default() += 1;
    }
    for line in text.split_inclusive('\n') {
        let count = counts.entry(line).or_default();
        *count -= 1;
        if *count < 0 {
            let start: String = line.chars().take(MAX_QUOTED_CHARS).collect();
            return Some(format!("{start:?}"));
        }
    }
    None
}

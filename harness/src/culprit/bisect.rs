//! Finds the pass of Intel's CPU runtime with which a kernel first fails.
//!
//! The runtime obeys LLVM's `-opt-bisect-limit`, and prints each pass that it runs. The pass that
//! this finds may only expose the fault of another one.

use zediff_dumps::NotPlaced;

use super::{Culprit, Subject, not_placed};
use crate::device::{Attempt, Device, DeviceInfo, Job, Variables};
use crate::verdict::Status;

const OPTIONS_VARIABLE: &str = "CL_CONFIG_LLVM_OPTIONS";
const PASS_LINE: &str = "BISECT: running pass (";

pub fn place(subject: &Subject) -> Result<Culprit, NotPlaced> {
    let (fails, passes) = try_with_limit(subject, i32::MAX as usize)?;
    if passes.is_empty() {
        return not_placed("the runtime lists no passes that could be left out");
    }
    if !fails {
        return not_placed("the runtime does not fail in the same way when it lists its passes");
    }
    if try_with_limit(subject, 0)?.0 {
        return not_placed("it fails with no optional pass at all");
    }

    let (mut passing, mut failing) = (0, passes.len());
    while failing - passing > 1 {
        let middle = passing.midpoint(failing);
        if try_with_limit(subject, middle)?.0 {
            failing = middle;
        } else {
            passing = middle;
        }
    }
    let pass = passes[failing - 1].clone();
    Ok(Culprit::Bisected { pass })
}

/// Returns whether the case fails as the finding did, and the passes that ran.
fn try_with_limit(subject: &Subject, limit: usize) -> Result<(bool, Vec<String>), NotPlaced> {
    let option = format!("-opt-bisect-limit={limit}");
    let variables = Variables::from([(OPTIONS_VARIABLE.to_owned(), option)]);
    let Some(device) = (subject.reopen)(&variables) else {
        return not_placed("the device could not be opened a second time");
    };
    let mut device = Listened {
        device,
        output: String::new(),
    };

    let assessment = subject.oracle.evaluate(subject.case, &mut device);
    let found = subject.assessment;
    // The list of passes is part of the message of a crash, so messages cannot be compared.
    let fails = assessment.verdict == found.verdict && assessment.decided_by == found.decided_by;
    if !fails && assessment.verdict.status() != Status::Clean {
        let verdict = assessment.verdict;
        return not_placed(format_args!(
            "with only its first {limit} passes, the verdict is {verdict}"
        ));
    }
    Ok((fails, device.output.lines().filter_map(pass_in).collect()))
}

/// Reads a line such as `BISECT: running pass (12) LICMPass on loop %3 in function k`.
fn pass_in(line: &str) -> Option<String> {
    let (_, rest) = line.strip_prefix(PASS_LINE)?.split_once(") ")?;
    Some(rest.split(" on ").next()?.to_owned())
}

/// A device, and all that its driver has printed.
struct Listened {
    device: Box<dyn Device>,
    output: String,
}

impl Device for Listened {
    fn info(&self) -> &DeviceInfo {
        self.device.info()
    }

    fn run(&mut self, job: &Job) -> Attempt {
        let attempt = self.device.run(job);
        self.output += &self.device.output();
        attempt
    }
}

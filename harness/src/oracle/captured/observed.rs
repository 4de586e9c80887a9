//! A device that answers with what happened in the program.

use crate::case::{Ending, Recorded};
use crate::device::{
    Api, Attempt, Capabilities, Device, DeviceInfo, DeviceKind, DeviceOutcome, DeviceSpec,
    Execution, INERT_DRIVER, Job, Stage, Vendor,
};
use crate::diagnostic::{Diagnostic, Rejection};
use crate::oracle::Assessment;
use crate::verdict::Verdict;

pub struct Observed<'a, 'd> {
    info: &'a DeviceInfo,
    recorded: &'a Recorded,
    driver: Option<&'a mut (dyn Device + 'd)>,
}

impl<'a, 'd> Observed<'a, 'd> {
    pub fn new(
        info: &'a DeviceInfo,
        recorded: &'a Recorded,
        driver: Option<&'a mut (dyn Device + 'd)>,
    ) -> Self {
        Self {
            info,
            recorded,
            driver,
        }
    }

    /// The program has built the kernel, so only its size of sub-group may be left to find out.
    fn build(&mut self, job: &Job) -> DeviceOutcome {
        let sub_group_size = self.recorded.sub_group_size;
        let mut all_needs = job.calls.iter().map(|call| &call.needs);
        let needs_size = all_needs.any(|needs| needs.sub_groups && needs.sub_group_size.is_none());
        if sub_group_size.is_some() || !needs_size {
            return DeviceOutcome::Built { sub_group_size };
        }
        match self.driver.as_mut().map(|driver| driver.run(job).outcome) {
            Some(outcome @ (DeviceOutcome::Built { .. } | DeviceOutcome::Interrupted)) => outcome,
            _ => DeviceOutcome::Unsupported(
                "the kernel uses sub-groups, and the driver did not tell their size".to_owned(),
            ),
        }
    }

    fn launch(&self, job: &Job) -> DeviceOutcome {
        if self.info.capabilities.executes_nothing {
            let message = format!("the launch is well defined, but did not run: {INERT_DRIVER}");
            return DeviceOutcome::Unsupported(message);
        }
        let during = Stage::Run;
        match self.recorded.ending.clone() {
            Ending::Crashed(message) => DeviceOutcome::Crashed { during, message },
            Ending::Hung(message) => DeviceOutcome::Hung { during, message },
            Ending::Finished => DeviceOutcome::Ran(Box::new(self.execution(job))),
        }
    }

    fn execution(&self, job: &Job) -> Execution {
        let mut execution = Execution::default();
        for (given, seen) in job.buffers.iter().zip(&self.recorded.buffers) {
            let bytes = seen.result.as_deref().map_or(given.bytes, Vec::as_slice);
            execution.buffers.push(bytes.to_vec().into());
        }
        let addresses = self.recorded.buffers.iter().map(|buffer| buffer.address);
        execution.addresses = addresses.collect::<Option<_>>().unwrap_or_default();
        execution
    }
}

impl Device for Observed<'_, '_> {
    fn info(&self) -> &DeviceInfo {
        self.info
    }

    fn run(&mut self, job: &Job) -> Attempt {
        match job.stage {
            Stage::Build => self.build(job).into(),
            Stage::Run => self.launch(job).into(),
        }
    }
}

/// Adds what the verdict alone does not say of the launch in the program.
pub fn add_notes(assessment: &mut Assessment, recorded: &Recorded) {
    let evidence = &mut assessment.evidence;
    let outcome = evidence.reference.as_ref();
    if outcome.is_some_and(|outcome| !outcome.printed().is_empty()) {
        let note = "what the kernel printed went to the program's output, and was not compared";
        evidence.notes.push(note.to_owned());
    }
    if let Ending::Crashed(message) | Ending::Hung(message) = &recorded.ending
        && matches!(
            assessment.verdict,
            Verdict::Undefined | Verdict::Unsupported
        )
    {
        assessment.diagnostics.push(Diagnostic::new(message));
    }
}

/// Describes the device on which a saved launch ran, as `--device recorded`.
pub fn recorded_device(recorded: &Recorded) -> Result<DeviceInfo, Rejection> {
    let ran_on = match &recorded.device_json {
        Some(json) => serde_json::from_slice(json).map_err(|error| {
            Diagnostic::new(format!(
                "the `device_file` of [recorded] is damaged: {error}"
            ))
            .remedy("copy the saved folder again, or remove that key")
        })?,
        None => unopened_device(recorded),
    };
    Ok(DeviceInfo {
        id: DeviceSpec::Recorded.to_string(),
        description: format!("recorded: what was computed on {}", ran_on.description),
        kind: DeviceKind::Recorded,
        emulated: None,
        ..ran_on
    })
}

/// Describes a device of which only the name is known. It is allowed all that some device may do.
fn unopened_device(recorded: &Recorded) -> DeviceInfo {
    DeviceInfo {
        id: String::new(),
        description: format!("{}, which zediff could not open itself", recorded.device),
        name: recorded.device.clone(),
        vendor: Vendor::Other,
        api: Api::OpenCl,
        versions: Vec::new(),
        kind: DeviceKind::Recorded,
        emulated: None,
        capabilities: Capabilities {
            f16: true,
            f64: true,
            int64_atomics: true,
            flushes_f16: true,
            flushes_f32: true,
            ..Capabilities::default()
        },
    }
}

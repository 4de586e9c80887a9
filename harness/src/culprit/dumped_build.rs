//! Has IGC build a shrunk kernel once more, with a dump after each pass, and places the fault.

use std::path::Path;
use std::time::Duration;
use std::{env, fs, io};

use zediff_dumps::{Build, Dumps, Mistranslated, NotPlaced, Placement, Site};
use zediff_host::scratch;
use zediff_virtual_gpu::compiler::Sections;

use super::workaround::{FINALIZER_SWITCHES, FINALIZER_VARIABLE};
use super::{Culprit, Origin, Subject, not_placed, workload};
use crate::device::{Api, Device, Stage, Variables, WithChangedJobs};
use crate::ir;
use crate::oracle::{Assessment, DecidedBy};
use crate::verdict::Verdict;

/// A build that hangs is given this long to reach the pass in which it does.
const TIME_TO_HANG: Duration = Duration::from_secs(4);

pub fn place(subject: &Subject) -> Result<Culprit, NotPlaced> {
    let folder = tempfile::tempdir()?;
    let folder = folder.path();
    let Some(mut worker) = (subject.reopen)(&dump_variables(folder, subject.assessment)?) else {
        return not_placed("the device could not be opened a second time");
    };
    let device = worker.as_mut();

    // Opening a device may build other modules.
    empty(folder)?;
    fail_again(subject, device)?;
    let dumps = Dumps::open(folder)?;
    if !dumps.exist() {
        return not_placed("the driver wrote no dumps");
    }
    let placement = match (subject.assessment.verdict, subject.assessment.decided_by) {
        (Verdict::Hung, DecidedBy::Device(Stage::Build)) => place_hang(&dumps, subject)?,
        (Verdict::Crashed, DecidedBy::Device(Stage::Build)) => zediff_dumps::place_crash(&dumps)?,
        (Verdict::BuildFailed | Verdict::KernelMissing, _) => {
            let entry = subject
                .reproducer
                .calls
                .last()
                .map_or("", |call| &call.entry);
            zediff_dumps::place_missing_code(&dumps, entry)?
        }
        _ => place_in_launch(&dumps, subject, device)?,
    };

    let site = placement.site.as_ref();
    Ok(Culprit::Placed {
        origin: site.and_then(|site| find_origin(subject, site, device, folder)),
        placement: Box::new(placement),
    })
}

fn empty(folder: &Path) -> io::Result<()> {
    scratch::remove(folder);
    fs::create_dir(folder)
}

/// The dumps count only if the build that writes them fails just as the finding's did.
fn fail_again(subject: &Subject, device: &mut dyn Device) -> Result<(), NotPlaced> {
    let found = subject.assessment;
    let mut device = WithChangedJobs {
        device,
        spirv: None,
        build_timeout: (found.verdict == Verdict::Hung).then_some(TIME_TO_HANG),
    };
    let again = subject.oracle.evaluate(subject.case, &mut device);
    // A real device may read other junk each time.
    let has_same_values = again.evidence.wrong_values_hash == found.evidence.wrong_values_hash;
    if again.fails_like(found) && (has_same_values || subject.device.is_real()) {
        Ok(())
    } else {
        not_placed("a build that writes dumps does not fail in the same way")
    }
}

fn place_in_launch(
    dumps: &Dumps,
    subject: &Subject,
    device: &mut dyn Device,
) -> Result<Placement, NotPlaced> {
    let artifacts = subject.oracle.artifacts(subject.case, device);
    let machine_code = artifacts.map(|(it, _)| it.machine_code).unwrap_or_default();
    let Some(sections) = Sections::of(&machine_code) else {
        return not_placed("the driver's machine code is no zebin, so the dumps cannot be run");
    };
    let build = Build::new(&sections.ze_info, sections.constants)?;
    let workload = workload::workload(subject.reproducer, subject.assessment)?;
    let run_machine_code = || workload::trace_recording(subject, &workload, &machine_code);
    let symptom = workload::symptom(subject, &run_machine_code)?;
    let mut placement = zediff_dumps::place_wrong_result(dumps, &build, &workload, &symptom)?;

    if placement.stage == zediff_dumps::Stage::Finalizer
        && subject.device.is_real()
        && !depends_on_finalizer(subject)
    {
        return not_placed(
            "IGC's vISA is right, so its finalizer, the rest of the driver or the hardware is at \
             fault",
        );
    }
    if let Some(mistranslated) = &placement.mistranslated {
        placement.pass = pass_of_finalizer(subject, mistranslated);
    }
    Ok(placement)
}

/// Whether the case passes without the finalizer's optional passes.
fn depends_on_finalizer(subject: &Subject) -> bool {
    let variables =
        Variables::from([(FINALIZER_VARIABLE.to_owned(), FINALIZER_SWITCHES.join(" "))]);
    (subject.reopen)(&variables).is_some_and(|mut device| {
        subject
            .oracle
            .evaluate(subject.case, device.as_mut())
            .verdict
            == Verdict::Pass
    })
}

fn pass_of_finalizer(subject: &Subject, mistranslated: &Mistranslated) -> Option<String> {
    let folder = tempfile::tempdir().ok()?;
    let mut variables = dump_variables(folder.path(), subject.assessment).ok()?;
    let own_options = env::var(FINALIZER_VARIABLE).unwrap_or_default();
    variables.insert(
        FINALIZER_VARIABLE.to_owned(),
        format!("{own_options} -dumpPassesAll"),
    );
    subject
        .oracle
        .artifacts(subject.case, (subject.reopen)(&variables)?.as_mut())?;
    mistranslated
        .pass_in(&Dumps::open(folder.path()).ok()?)
        .ok()?
}

/// Debug information may change the code, so it goes into a build of its own, which is only asked
/// for the line of one instruction.
fn find_origin(
    subject: &Subject,
    site: &Site,
    device: &mut dyn Device,
    folder: &Path,
) -> Option<Origin> {
    let line = || Dumps::open(folder).ok()?.line_of(site);
    if let Some(line) = line() {
        return Some(Origin::SourceLine(line));
    }

    let module = &subject.reproducer.program.module;
    let is_source = subject.reproducer.source.is_some();
    let mut case = subject.case.clone();
    let mut with_lines = None;
    if is_source {
        case.kernel.build_options += " -gline-tables-only";
    } else if subject.device.api != Api::OpenClC {
        with_lines = Some(ir::with_a_line_for_each_instruction(module)?);
    } else {
        return None;
    }

    empty(folder).ok()?;
    let mut device = WithChangedJobs {
        device,
        spirv: with_lines.as_deref(),
        build_timeout: None,
    };
    subject.oracle.artifacts(&case, &mut device)?;
    if is_source {
        line().map(Origin::SourceLine)
    } else {
        Origin::of_instruction(module, (line()? as usize).checked_sub(1)?)
    }
}

/// A build that was still writing dumps when its time was up is only slow.
fn place_hang(dumps: &Dumps, subject: &Subject) -> Result<Placement, NotPlaced> {
    let time_given = TIME_TO_HANG.min(subject.oracle.settings().timeout);
    let idle_time = dumps.last_written().and_then(|time| time.elapsed().ok());
    if idle_time < Some(time_given / 3) {
        return not_placed("the build is slow, and does not stall in one pass");
    }
    zediff_dumps::place_crash(dumps)
}

fn dump_variables(folder: &Path, failure: &Assessment) -> Result<Variables, NotPlaced> {
    let Some(folder) = folder.to_str() else {
        return not_placed("the temporary folder's path is no text");
    };
    let mut variables = vec![
        ("IGC_ShaderDumpEnableAll", "1"),
        ("IGC_DumpToCustomDir", folder),
    ];
    if failure.decided_by == DecidedBy::Device(Stage::Build)
        && matches!(failure.verdict, Verdict::Crashed | Verdict::Hung)
    {
        variables.push(("IGC_PrintBefore", "all"));
    }
    let owned = |(name, value): (&str, &str)| (name.to_owned(), value.to_owned());
    Ok(variables.into_iter().map(owned).collect())
}

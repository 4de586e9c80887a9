//! `zediff run`. `program` starts the program and waits for it, and `launches` gets the verdicts.

mod launches;
mod program;

use std::fs;
use std::thread;

use rustix::process::Rlimit;
use zediff_interposer::protocol::Settings;

use self::launches::Launches;
use self::program::Program;
use super::args::{Options, Run};
use super::console::{Console, Stream};
use super::outputs::Outputs;
use super::overwrite::{self, Inputs};
use super::setup;
use crate::capture::{self, Capture, KernelFilter, Variables, VirtualGpu};
use crate::case::KnownKernel;
use crate::device::DeviceSpec;
use crate::diagnostic::{Diagnostic, Rejection};
use crate::report::terminal;
use crate::results::{ProgramInfo, ResultSpool, RunInfo};
use crate::suite::{Shard, Target};
use crate::verdict::{Status, Verdict};
use crate::{internal_error, interrupt, text};

pub fn run(
    run: &Run,
    mut targets: Vec<Target>,
    options: &Options,
    core_limit: Rlimit,
) -> Result<Status, Rejection> {
    setup::listen_for_signals()?;
    targets.retain(|target| *target != Target::DefaultDevice);
    check_arguments(run, &targets, options)?;
    let known = Rejection::gather(run.known.iter().map(|path| KnownKernel::read_all(path)))?;
    let baseline = setup::baseline(options)?;
    let virtual_gpu = open_virtual_gpu(&targets, options)?;

    let mut plan = setup::plan(options, Vec::new(), setup::DEFAULT_SHRINK_TIME);
    plan.settings.threads = options.cores();
    let executor = setup::executor(plan)?;
    let shard = options.shard.unwrap_or(Shard::WHOLE);
    let info = RunInfo {
        program: Some(ProgramInfo::default()),
        shards: shard.ids(|| series_name(run)),
        baseline_unfinished: baseline.as_ref().is_some_and(|it| it.is_unfinished),
        ..RunInfo::default()
    };
    let outputs = Outputs::reserve(options, info, ResultSpool::new())?;

    let filter = KernelFilter {
        only: run.kernel.clone(),
        skipped: run.skip.clone(),
    };
    let mut settings = capture_settings(run, options, shard);
    settings.virtual_gpu = virtual_gpu.as_ref().map(VirtualGpu::properties);
    let capture = Capture::start(&settings, filter, virtual_gpu)?;
    note_variables();
    let program = Program::start(&run.program, &capture, &outputs, core_limit)?;

    let mut launches = Launches {
        run,
        other_targets: targets,
        known: known.into_iter().flatten().collect(),
        baseline: baseline.as_ref(),
        lists_all: options.verbose,
        executor: &executor,
        outputs: &outputs,
        state: Default::default(),
    };
    let mut gaps = Vec::new();
    outputs.keep_current_during(|| {
        let (status, missed) = follow(program, &capture, &mut launches);
        launches.end_program(status, &capture.counts(), capture.warnings());
        gaps = missed;
        launches.triage();
    });
    Ok(outputs.finish(interrupt::is_asked(), &gaps))
}

/// Judges the launches as they come. Returns the program's status, and what may have been missed.
fn follow(
    program: Program,
    capture: &Capture,
    launches: &mut Launches,
) -> (Option<i32>, Vec<String>) {
    thread::scope(|scope| {
        let waiter = scope.spawn(|| (program.wait(), capture.stop()));
        let mut first_error = None;
        while let Some(submission) = capture.next() {
            // If this loop ended early, the program would wait for ever.
            let judged = internal_error::catch(|| launches.judge(submission, &capture.counts()));
            first_error = first_error.or(judged.err());
        }
        let (status, mut missed) = waiter.join().unwrap_or_default();
        if let Some(error) = first_error {
            missed.push(format!("some results, after {}", error.to_diagnostic()));
        }
        (status, missed)
    })
}

fn check_arguments(run: &Run, targets: &[Target], options: &Options) -> Result<(), Diagnostic> {
    if targets.contains(&Target::Device(DeviceSpec::Recorded)) {
        return Err(
            Diagnostic::new("`--device recorded` is for launches that have been saved")
                .remedy("leave it out: the program's own device is always judged"),
        );
    }
    let inputs = Inputs {
        targets,
        program: &run.program,
        ..Inputs::default()
    };
    overwrite::check(options, &inputs)?;
    if let Some(folder) = &run.save {
        fs::create_dir_all(folder).map_err(|error| {
            Diagnostic::new(format!(
                "cannot make the folder {}: {error}",
                folder.display()
            ))
            .remedy("give --save another folder")
        })?;
    }
    Ok(())
}

/// Opens the virtual GPU, if it is to take the place of the program's own device.
fn open_virtual_gpu(
    targets: &[Target],
    options: &Options,
) -> Result<Option<VirtualGpu>, Rejection> {
    let [
        Target::Device(spec @ DeviceSpec::Virtual { target, igc }),
        ..,
    ] = targets
    else {
        return Ok(None);
    };
    let warn = |text: &str| Console::new(Stream::Error).print(&terminal::note("warning", text));
    match VirtualGpu::open(
        *target,
        igc.as_deref(),
        options.timeout,
        options.cores(),
        Box::new(warn),
    ) {
        Ok(gpu) => Ok(Some(gpu)),
        Err(unavailable) => Err(Diagnostic::new(format!("{spec}: {}", unavailable.reason))
            .remedy(unavailable.remedy)
            .with_verdict(Verdict::Unsupported)),
    }
}

fn capture_settings(run: &Run, options: &Options, shard: Shard) -> Settings {
    let launches = run.launch.clone().unwrap_or(1..=u64::MAX);
    Settings {
        first_launch: *launches.start(),
        last_launch: *launches.end(),
        per_kernel: run.per_kernel.unwrap_or(u64::MAX),
        shards: shard.of,
        shard: shard.part - 1,
        timeout_ms: options.timeout.as_millis().max(1) as u64,
        drivers: capture::level_zero_drivers(),
        virtual_gpu: None,
    }
}

/// Names what the shards of one run have in common.
fn series_name(run: &Run) -> String {
    let words = run.program.iter().map(|word| word.to_string_lossy());
    format!("the launches of `{}`", text::shell_line(words))
}

fn note_variables() {
    let mut note = "the program runs with OPENCL_LAYERS and ZE_ENABLE_ALT_DRIVERS set".to_owned();
    let revealing = Variables::revealing();
    if !revealing.is_empty() {
        let settings = revealing
            .iter()
            .map(|(name, value)| format!("{name}={value}"));
        let settings = text::joined(settings, " ");
        note += &format!(", and with pools and caches turned off by {settings}");
    }
    Console::new(Stream::Error).print(&terminal::note("note", &note));
}

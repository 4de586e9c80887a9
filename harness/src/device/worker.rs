//! The worker process: it holds one driver, and runs what the supervisor sends.

use std::cell::OnceCell;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::process::ExitCode;
use std::sync::mpsc;
use std::{io, panic, thread};

use zediff_virtual_gpu::GpuTarget;

use super::backend::{Announce, Backend};
use super::compile::CompileOnly;
use super::protocol::{Completion, INTERNAL_ERROR_STATUS, Reply, Request};
use super::stdout::Capture;
use super::{Api, DeviceOutcome, DeviceSpec, Job, Stage, Unavailable, level_zero, opencl};
use crate::internal_error::Failpoint;
use crate::ipc;

const USAGE_ERROR_STATUS: u8 = 2;

/// Runs `zediff worker`, which serves the requests that arrive on its standard input.
pub fn worker_main() -> ExitCode {
    let Some(socket) = stdin_as_socket() else {
        eprintln!("error: `zediff worker` is for zediff's own use");
        return ExitCode::from(USAGE_ERROR_STATUS);
    };

    let report_panic = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        report_panic(panic);
        exit_at_once(INTERNAL_ERROR_STATUS)
    }));

    let (sender, frames) = mpsc::channel();
    thread::scope(|scope| {
        // This thread sees the socket close even while the driver hangs, so no worker outlives its
        // supervisor.
        scope.spawn(|| {
            while let Ok(frame) = ipc::receive(&socket) {
                if sender.send(frame).is_err() {
                    break;
                }
            }
            kill_own_group()
        });

        let send = |reply: Reply| ipc::send(&socket, &reply).unwrap_or_else(|_| kill_own_group());
        let announce = |stage, time| send(Reply::Step(stage, time));
        let mut backend = None;
        for frame in frames {
            let Ok(request) = postcard::from_bytes(&frame) else {
                break;
            };
            send(serve(request, &mut backend, &announce));
        }
        exit_at_once(INTERNAL_ERROR_STATUS)
    })
}

/// Returns `None` if standard input is no socket, as when a user runs the command.
fn stdin_as_socket() -> Option<UnixStream> {
    let descriptor = io::stdin().as_fd().try_clone_to_owned().ok()?;
    let socket = UnixStream::from(descriptor);
    socket.local_addr().is_ok().then_some(socket)
}

fn serve(request: Request, backend: &mut Option<Box<dyn Backend>>, announce: Announce) -> Reply {
    match (request, backend.as_mut()) {
        (Request::Count(api), _) => Reply::Count(count_devices(api)),
        (Request::Open(spec), _) => {
            Failpoint::WorkerStart.panic_if_chosen();
            match open(&spec) {
                Ok(opened) => {
                    let info = opened.info().clone();
                    *backend = Some(opened);
                    Reply::Opened(Ok(Box::new(info)))
                }
                Err(unavailable) => Reply::Opened(Err(unavailable)),
            }
        }
        (Request::Run(job), Some(backend)) => {
            // The canary has no reference run, so it is spared and the device still opens.
            if job.reference_steps.is_some() {
                Failpoint::WorkerJob.panic_if_chosen();
            }
            let outcome = run_job(backend.as_mut(), &job, announce);
            Reply::Done(Completion {
                outcome,
                needs_restart: backend.needs_restart(),
            })
        }
        (Request::Run(_), None) => Reply::Done(Completion {
            outcome: DeviceOutcome::NotRun("no device is open".into()),
            needs_restart: true,
        }),
        (Request::BuildArtifacts, backend) => {
            Reply::BuildArtifacts(backend.and_then(|backend| backend.artifacts()))
        }
    }
}

/// Runs a job, and catches what is printed from the end of its build on.
fn run_job(backend: &mut dyn Backend, job: &Job, announce: Announce) -> DeviceOutcome {
    let prints = job.calls.iter().any(|call| call.needs.prints);
    let capture = OnceCell::new();
    let mut outcome = backend.run(job, &|stage, time| {
        if prints && stage == Stage::Run {
            capture.get_or_init(Capture::start);
        }
        announce(stage, time);
    });

    if let (DeviceOutcome::Ran(execution), Some(capture)) = (&mut outcome, capture.into_inner()) {
        match capture.and_then(Capture::finish) {
            Ok(printed) => execution.printed = Some(printed.into()),
            Err(error) => {
                let message = format!("what the kernel prints cannot be kept: {error}");
                return DeviceOutcome::Unsupported(message);
            }
        }
    }
    outcome
}

fn count_devices(api: Api) -> usize {
    match api {
        Api::LevelZero => level_zero::count_devices(),
        Api::OpenCl | Api::OpenClC => opencl::count_devices(),
    }
}

fn open(spec: &DeviceSpec) -> Result<Box<dyn Backend>, Unavailable> {
    Ok(match spec {
        DeviceSpec::LevelZero(choice) => Box::new(level_zero::open_system(choice)?),
        DeviceSpec::Virtual { target, igc } => {
            Box::new(level_zero::open_virtual(*target, igc.as_deref())?)
        }
        DeviceSpec::Replay(_) => Box::new(level_zero::open_replay(GpuTarget::default())?),
        DeviceSpec::ReplayOn(target) => Box::new(level_zero::open_replay(*target)?),
        DeviceSpec::Compile { target, igc } => Box::new(CompileOnly::open(target, igc.as_deref())?),
        DeviceSpec::OpenCl(choice) => Box::new(opencl::open(choice, Api::OpenCl)?),
        DeviceSpec::OpenClC(choice) => Box::new(opencl::open(choice, Api::OpenClC)?),
        DeviceSpec::OfProgram(device) => match device.api {
            Api::LevelZero => Box::new(level_zero::open_system(&device.choice())?),
            api => Box::new(opencl::open(&device.choice(), api)?),
        },
        DeviceSpec::Recorded => {
            let reason = "`recorded` runs nothing, and only judges what `zediff run --save` wrote";
            return Err(Unavailable::new(reason, "choose another device"));
        }
    })
}

/// Ends this worker and any compiler that it has started, which nobody else would do once the
/// supervisor has gone.
fn kill_own_group() -> ! {
    // SAFETY: no memory is involved, and a group with this process's id can only be the one that it
    // leads.
    unsafe { libc::killpg(libc::getpid(), libc::SIGKILL) };
    exit_at_once(INTERNAL_ERROR_STATUS)
}

/// Ends the process without the driver's exit handlers, which may hang.
fn exit_at_once(status: i32) -> ! {
    // SAFETY: `_exit` may be called at any time.
    unsafe { libc::_exit(status) }
}

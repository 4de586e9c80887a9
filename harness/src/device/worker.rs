//! The worker process: it holds one driver, and runs what the harness sends.

use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::process::ExitCode;
use std::sync::mpsc;
use std::{io, panic, thread};

use super::backend::{Announce, Backend};
use super::compile::CompileOnly;
use super::protocol::{OWN_FAULT, Reply, Request};
use super::{Api, DeviceOutcome, DeviceSpec, Unavailable, level_zero, opencl};
use crate::internal_error::Failpoint;
use crate::ipc;

/// The whole of `zediff worker`.
pub fn worker_main() -> ExitCode {
    let socket = io::stdin()
        .as_fd()
        .try_clone_to_owned()
        .map(UnixStream::from);
    let Some(socket) = socket.ok().filter(|socket| socket.local_addr().is_ok()) else {
        eprintln!("error: `zediff worker` is for zediff's own use");
        return ExitCode::from(2);
    };
    let report_panic = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        report_panic(panic);
        leave(OWN_FAULT)
    }));

    let (sender, frames) = mpsc::channel();
    thread::scope(|scope| {
        // This thread sees the harness go even while the driver hangs, so no worker is left behind.
        scope.spawn(|| {
            while ipc::receive(&socket).is_ok_and(|frame| sender.send(frame).is_ok()) {}
            abandon()
        });
        let reply = |reply: Reply| ipc::send(&socket, &reply).unwrap_or_else(|_| abandon());
        let mut backend = None;
        for frame in frames {
            let Ok(request) = postcard::from_bytes(&frame) else {
                break;
            };
            reply(serve(request, &mut backend, &|stage, time| {
                reply(Reply::Step(stage, time))
            }));
        }
        leave(OWN_FAULT)
    })
}

fn serve(request: Request, backend: &mut Option<Box<dyn Backend>>, announce: Announce) -> Reply {
    match (request, backend.as_mut()) {
        (Request::Count(Api::LevelZero), _) => Reply::Count(level_zero::count()),
        (Request::Count(_), _) => Reply::Count(opencl::count()),
        (Request::Open(spec), _) => {
            Failpoint::WorkerStart.panic_if_chosen();
            Reply::Opened(open(&spec).map(|opened| backend.insert(opened).info().clone()))
        }
        (Request::Run(job), Some(backend)) => {
            if job.reference_steps.is_some() {
                Failpoint::WorkerJob.panic_if_chosen();
            }
            Reply::Done {
                outcome: backend.run(&job, announce),
                spent: backend.is_spent(),
            }
        }
        (Request::Run(_), None) => Reply::Done {
            outcome: DeviceOutcome::NotRun("no device is open".into()),
            spent: true,
        },
        (Request::BuildArtifacts, backend) => {
            Reply::BuildArtifacts(backend.and_then(|backend| backend.artifacts()))
        }
    }
}

fn open(spec: &DeviceSpec) -> Result<Box<dyn Backend>, Unavailable> {
    Ok(match spec {
        DeviceSpec::LevelZero(choice) => Box::new(level_zero::open_system(choice)?),
        DeviceSpec::Virtual { igc } => Box::new(level_zero::open_virtual(igc.as_deref())?),
        DeviceSpec::Replay(_) => Box::new(level_zero::open_replay()?),
        DeviceSpec::Compile { target, igc } => Box::new(CompileOnly::open(target, igc.as_deref())?),
        DeviceSpec::OpenCl(choice) => Box::new(opencl::open(choice, Api::OpenCl)?),
        DeviceSpec::OpenClC(choice) => Box::new(opencl::open(choice, Api::OpenClC)?),
    })
}

/// The harness has gone, so nobody else would end a compiler that this worker has started.
fn abandon() -> ! {
    // SAFETY: no memory is involved, and a group with this process's id can only be the one that it leads.
    unsafe { libc::killpg(libc::getpid(), libc::SIGKILL) };
    leave(OWN_FAULT)
}

/// Ends the process without the driver's exit handlers, which may hang.
fn leave(status: i32) -> ! {
    // SAFETY: `_exit` may be called at any time.
    unsafe { libc::_exit(status) }
}

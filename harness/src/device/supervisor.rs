//! A device as the harness sees it: a worker that is replaced when it dies, and the rules on what counts against it.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use zediff_host::memory;

use super::canary::{Canary, Health};
use super::process::{Process, WorkerError, worker_failed};
use super::protocol::{Reply, Request};
use super::{
    Attempt, BuildArtifacts, Device, DeviceInfo, DeviceKind, DeviceOutcome, DeviceSpec, Job, Stage,
    Unavailable, Workers, limits,
};
use crate::interrupt::{self, Limit};

/// Beyond the time that a step was given, so that a worker can report its own timeout.
const GRACE: Duration = Duration::from_secs(2);
/// For a worker that is killed by others, which says nothing of the case that it had.
const TRIES: usize = 12;
const INERT: &str = "the driver accepts launches and executes nothing";

pub struct Supervisor {
    workers: Workers,
    spec: DeviceSpec,
    info: DeviceInfo,
    health: Health,
    state: State,
}

enum State {
    Ready(Process),
    /// The next job starts a worker.
    Vacant,
    /// A fresh worker failed, for this reason.
    Dead(String),
}

impl Supervisor {
    pub fn open(workers: Workers, spec: DeviceSpec) -> Result<Self, Unavailable> {
        let (process, mut info, health) = start(&workers, &spec).map_err(unavailable).flatten()?;
        if health == Health::Inert {
            info.description = format!("{}; {INERT}, so it only builds", info.description);
        }
        Ok(Self {
            workers,
            spec,
            info,
            health,
            state: State::Ready(process),
        })
    }

    /// One try that nobody else cut short.
    fn attempt(&mut self, job: &Job) -> DeviceOutcome {
        match despite_kills(|| self.try_once(job)) {
            Ok(outcome) => outcome,
            Err(WorkerError::Interrupted) => DeviceOutcome::Interrupted,
            // The death of a real driver is an outcome, and any other worker holds no code but zediff's.
            Err(WorkerError::Died(status, words)) => {
                worker_failed(&format!("it keeps dying ({status})\n{words}"))
            }
            Err(silence) => DeviceOutcome::Unsupported(silence.to_string()),
        }
    }

    /// In a fresh worker if the last one is gone.
    fn try_once(&mut self, job: &Job) -> Result<DeviceOutcome, WorkerError> {
        if interrupt::must_stop() {
            return Err(WorkerError::Interrupted);
        }
        if let State::Ready(process) = &mut self.state
            && !process.is_alive()
        {
            self.state = State::Vacant;
        }
        if let State::Vacant = self.state {
            let started = match start(&self.workers, &self.spec) {
                Err(WorkerError::Interrupted) => return Err(WorkerError::Interrupted),
                started => started.map_err(unavailable).flatten(),
            };
            self.state = match started {
                Ok((process, info, health))
                    if (&info.id, health) == (&self.info.id, self.health) =>
                {
                    State::Ready(process)
                }
                Ok(_) => State::Dead("it is no longer the device that it was".to_owned()),
                Err(why) if why.is_temporary => return Ok(DeviceOutcome::Unsupported(why.reason)),
                Err(why) => State::Dead(why.reason),
            };
        }
        let ending = match &mut self.state {
            State::Ready(process) => {
                submit(process, job, self.info.kind, self.workers.startup_time)
            }
            State::Dead(reason) => Ok((
                DeviceOutcome::NotRun(format!("the device has stopped working: {reason}")),
                false,
            )),
            State::Vacant => unreachable!("a worker was just started"),
        };
        if !matches!(ending, Ok((_, false))) {
            self.state = State::Vacant;
        }
        ending.map(|(outcome, _)| outcome)
    }

    /// A crash or a hang counts if it happens again, or if the device does not survive it.
    fn confirmed(&mut self, job: &Job) -> Attempt {
        let mut first = self.attempt(job);
        let Some(message) = failure(&mut first) else {
            return Attempt {
                outcome: first,
                unrepeated_failure: None,
            };
        };
        let mut second = self.attempt(job);
        if let DeviceOutcome::NotRun(reason) = second {
            *message = format!("{message}\nafter that, {reason}");
            return Attempt {
                outcome: first,
                unrepeated_failure: None,
            };
        }
        let was_lone = second != DeviceOutcome::Interrupted && failure(&mut second).is_none();
        Attempt {
            unrepeated_failure: was_lone.then(|| message.clone()),
            outcome: second,
        }
    }

    /// What a failed build comes to, if it may not be the driver's fault.
    fn excuse(&mut self, job: &Job, outcome: &DeviceOutcome) -> Option<DeviceOutcome> {
        use DeviceOutcome::*;
        let message = build_failure(outcome)?;
        if let Some(reason) = limits::beyond_promise(job, &self.info.capabilities) {
            return Some(Unsupported(format!("{reason}: {message}")));
        }
        if !matches!(outcome, BuildFailed(_)) || job.build_options.is_empty() {
            return None;
        }
        let canary = Canary::new();
        let options = job.build_options;
        let trivial = Job {
            build_options: options,
            stage: Stage::Build,
            ..canary.job(self.workers.startup_time)
        };
        match self.attempt(&trivial) {
            BuildFailed(_) => Some(Unsupported(format!(
                "the driver builds nothing with the options `{options}`: {message}"
            ))),
            undecided @ (Interrupted | Unsupported(_)) => Some(undecided),
            _ => None,
        }
    }
}

impl Device for Supervisor {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn run(&mut self, job: &Job) -> Attempt {
        let is_inert = self.health == Health::Inert && job.stage == Stage::Run;
        let building = (is_inert || self.info.kind == DeviceKind::Compiler).then(|| Job {
            stage: Stage::Build,
            buffers: Vec::new(),
            ..job.clone()
        });
        let job = building.as_ref().unwrap_or(job);
        if let Some(lack) = limits::lack(job, &self.info.capabilities) {
            return Attempt {
                outcome: DeviceOutcome::Unsupported(lack),
                unrepeated_failure: None,
            };
        }
        let mut attempt = self.confirmed(job);
        if let Some(excuse) = self.excuse(job, &attempt.outcome) {
            attempt.outcome = excuse;
        } else if is_inert && matches!(attempt.outcome, DeviceOutcome::Built { .. }) {
            attempt.outcome = DeviceOutcome::Unsupported(format!(
                "the kernel was built and did not run: {INERT}"
            ));
        }
        if let DeviceOutcome::Crashed { message, .. } | DeviceOutcome::BuildFailed(message) =
            &mut attempt.outcome
        {
            memory::add_note_on_limit(message);
        }
        attempt
    }

    fn artifacts(&mut self) -> Option<BuildArtifacts> {
        let State::Ready(process) = &mut self.state else {
            return None;
        };
        let Ok(Reply::BuildArtifacts(artifacts)) =
            process.ask(&Request::BuildArtifacts, self.workers.startup_time)
        else {
            self.state = State::Vacant;
            return None;
        };
        artifacts
    }
}

/// The message of a crash or a hang.
fn failure(outcome: &mut DeviceOutcome) -> Option<&mut String> {
    match outcome {
        DeviceOutcome::Crashed { message, .. } | DeviceOutcome::Hung { message, .. } => {
            Some(message)
        }
        _ => None,
    }
}

/// The message of a build that counts against a driver.
fn build_failure(outcome: &DeviceOutcome) -> Option<&String> {
    use DeviceOutcome::*;
    match outcome {
        BuildFailed(message) | KernelMissing(message) => Some(message),
        Crashed {
            during: Stage::Build,
            message,
        }
        | Hung {
            during: Stage::Build,
            message,
        } => Some(message),
        _ => None,
    }
}

fn despite_kills<T>(mut work: impl FnMut() -> Result<T, WorkerError>) -> Result<T, WorkerError> {
    let is_killed = |ending: &Result<T, _>| {
        matches!(ending, Err(WorkerError::Stopped(_) | WorkerError::Died(..)))
    };
    (1..TRIES).fold(
        work(),
        |ending, _| if is_killed(&ending) { work() } else { ending },
    )
}

type Started = Result<(Process, DeviceInfo, Health), Unavailable>;

/// A worker whose device is open and has run the canary.
fn start(workers: &Workers, spec: &DeviceSpec) -> Result<Started, WorkerError> {
    despite_kills(|| start_once(workers, spec))
}

fn unavailable(silence: WorkerError) -> Unavailable {
    match silence {
        WorkerError::Died(..) | WorkerError::TimedOut => {
            broken(format!("while starting, {silence}"))
        }
        _ => Unavailable::for_now(silence),
    }
}

fn start_once(workers: &Workers, spec: &DeviceSpec) -> Result<Started, WorkerError> {
    let (mut process, time) = (workers.start()?, workers.startup_time);
    let info = match process.ask(&Request::Open(spec.clone()), time)? {
        Reply::Opened(Ok(info)) => info,
        Reply::Opened(Err(unavailable)) => return Ok(Err(unavailable)),
        _ => out_of_turn(),
    };
    if matches!(info.kind, DeviceKind::Replayed | DeviceKind::Compiler) {
        return Ok(Ok((process, info, Health::Working)));
    }
    let canary = Canary::new();
    let (outcome, _) = submit(&mut process, &canary.job(time), info.kind, time)?;
    let was_prevented = matches!(outcome, DeviceOutcome::Unsupported(_));
    Ok(canary
        .oracle(outcome)
        .map(|health| (process, info.clone(), health))
        .map_err(|diagnostic| {
            let reason = format!(
                "{} fails on a trivial kernel: {diagnostic}",
                info.description
            );
            if was_prevented {
                Unavailable::for_now(reason)
            } else {
                broken(reason)
            }
        }))
}

fn broken(reason: String) -> Unavailable {
    Unavailable::new(
        reason,
        "check that the driver or compiler is whole, and works for other programs",
    )
}

/// Runs a job in a worker. Also says whether the worker must be replaced. An error says nothing against the driver.
fn submit(
    process: &mut Process,
    job: &Job,
    kind: DeviceKind,
    first_patience: Duration,
) -> Result<(DeviceOutcome, bool), WorkerError> {
    let is_real = kind == DeviceKind::Real;
    let _turn = is_real.then(hardware_turn);
    if interrupt::must_stop() {
        return Err(WorkerError::Interrupted);
    }
    let (mut during, mut allowed) = (Stage::Build, first_patience);
    let mut reply = process.ask(&Request::Run(job.clone()), allowed);
    while let Ok(Reply::Step(stage, time)) = reply {
        (during, allowed) = (stage, time);
        let patience = time.saturating_add(if is_real { GRACE } else { first_patience });
        // A launch that is cut short can leave a GPU busy, so a mere deadline lets it finish.
        let limit = if is_real && stage == Stage::Run {
            Limit::NONE
        } else {
            Limit::current()
        };
        reply = limit.apply(|| process.listen(patience));
    }
    let doing = if during == Stage::Build {
        "building the module"
    } else {
        "running the kernel"
    };
    let (mut outcome, is_spent) = match reply {
        Ok(Reply::Done { outcome, spent }) => (outcome, spent),
        Ok(_) => out_of_turn(),
        Err(WorkerError::TimedOut) if is_real => (
            DeviceOutcome::Hung {
                during,
                message: format!("the driver was still {doing} after {allowed:?}"),
            },
            true,
        ),
        Err(WorkerError::TimedOut) => (
            DeviceOutcome::OutOfTime(format!(
                "the virtual GPU was still {doing} after {allowed:?}"
            )),
            true,
        ),
        Err(died @ WorkerError::Died(..)) if is_real => (
            DeviceOutcome::Crashed {
                during,
                message: format!("while {doing}, {died}"),
            },
            true,
        ),
        Err(silence) => return Err(silence),
    };
    // A compiler that the virtual GPU runs has a fresh process every time, which the virtual GPU itself watches.
    if !is_real {
        return Ok((outcome, is_spent));
    }
    let complaint = failure(&mut outcome).cloned();
    if let Some(shortage) = complaint
        .as_ref()
        .or(build_failure(&outcome))
        .and_then(|log| process.shortage(log))
    {
        return Err(shortage.into());
    }
    Ok((outcome, is_spent || complaint.is_some()))
}

fn out_of_turn() -> ! {
    worker_failed("it answered out of turn")
}

/// A reset after one job's hang would take every other launch with it, so real devices take turns.
fn hardware_turn() -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::new(());
    TURN.lock().unwrap_or_else(PoisonError::into_inner)
}

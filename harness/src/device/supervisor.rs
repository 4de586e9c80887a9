//! A device as the harness sees it: a worker that is replaced when it dies, and the rules on what counts against it.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use super::canary::{Canary, Health};
use super::process::{Process, Silence};
use super::protocol::{Reply, Request};
use super::{
    Attempt, Device, DeviceInfo, DeviceOutcome, DeviceSpec, Job, Nature, Products, Stage, Unavailable, Workers, limits,
};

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
        let (process, mut info, health) = start(&workers, &spec)?;
        if health == Health::Inert {
            info.description = format!("{}; {INERT}, so it only builds", info.description);
        }
        Ok(Self { workers, spec, info, health, state: State::Ready(process) })
    }

    /// One try that nobody else cut short.
    fn attempt(&mut self, job: &Job) -> DeviceOutcome {
        despite_kills(|| self.try_once(job)).unwrap_or_else(|killed| DeviceOutcome::Unsupported(killed.to_string()))
    }

    /// In a fresh worker if the last one is gone.
    fn try_once(&mut self, job: &Job) -> Result<DeviceOutcome, Silence> {
        if let State::Ready(process) = &mut self.state
            && !process.is_alive()
        {
            self.state = State::Vacant;
        }
        if let State::Vacant = self.state {
            self.state = match start(&self.workers, &self.spec) {
                Ok((process, info, health)) if (&info.id, health) == (&self.info.id, self.health) => {
                    State::Ready(process)
                }
                Ok(_) => State::Dead("it is no longer the device that it was".to_owned()),
                Err(unavailable) => State::Dead(unavailable.reason),
            };
        }
        let ending = match &mut self.state {
            State::Ready(process) => submit(process, job, self.info.nature, self.workers.startup_time),
            State::Dead(reason) => {
                Ok((DeviceOutcome::NotRun(format!("the device has stopped working: {reason}")), false))
            }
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
        let Some(message) = failure(&mut first) else { return Attempt { outcome: first, lone_failure: None } };
        let mut second = self.attempt(job);
        if let DeviceOutcome::NotRun(reason) = second {
            *message = format!("{message}\nafter that, {reason}");
            return Attempt { outcome: first, lone_failure: None };
        }
        Attempt { lone_failure: failure(&mut second).is_none().then(|| message.clone()), outcome: second }
    }

    /// Why a failed build is not the driver's fault, if it is not.
    fn excuse(&mut self, job: &Job, outcome: &DeviceOutcome) -> Option<String> {
        use DeviceOutcome::*;
        let (BuildFailed(message)
        | KernelMissing(message)
        | Crashed { during: Stage::Build, message }
        | Hung { during: Stage::Build, message }) = outcome
        else {
            return None;
        };
        let reason = limits::beyond_promise(job, &self.info.capabilities).or_else(|| {
            let suspect = matches!(outcome, BuildFailed(_)) && !job.build_options.is_empty();
            let canary = Canary::new();
            let trivial =
                Job { build_options: job.build_options, stage: Stage::Build, ..canary.job(self.workers.startup_time) };
            (suspect && matches!(self.attempt(&trivial), BuildFailed(_)))
                .then(|| format!("the driver builds nothing with the options `{}`", job.build_options))
        })?;
        Some(format!("{reason}: {message}"))
    }
}

impl Device for Supervisor {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn run(&mut self, job: &Job) -> Attempt {
        let is_inert = self.health == Health::Inert && job.stage == Stage::Run;
        let building = (is_inert || self.info.nature == Nature::Compiler).then(|| Job {
            stage: Stage::Build,
            buffers: Vec::new(),
            ..job.clone()
        });
        let job = building.as_ref().unwrap_or(job);
        if let Some(lack) = limits::lack(job, &self.info.capabilities) {
            return Attempt { outcome: DeviceOutcome::Unsupported(lack), lone_failure: None };
        }
        let mut attempt = self.confirmed(job);
        if let Some(excuse) = self.excuse(job, &attempt.outcome) {
            attempt.outcome = DeviceOutcome::Unsupported(excuse);
        } else if is_inert && matches!(attempt.outcome, DeviceOutcome::Built { .. }) {
            attempt.outcome = DeviceOutcome::Unsupported(format!("the kernel was built and did not run: {INERT}"));
        }
        attempt
    }

    fn products(&mut self) -> Option<Products> {
        let State::Ready(process) = &mut self.state else { return None };
        let Ok(Reply::Products(products)) = process.ask(&Request::Products, self.workers.startup_time) else {
            self.state = State::Vacant;
            return None;
        };
        products
    }
}

/// The message of a crash or a hang.
fn failure(outcome: &mut DeviceOutcome) -> Option<&mut String> {
    match outcome {
        DeviceOutcome::Crashed { message, .. } | DeviceOutcome::Hung { message, .. } => Some(message),
        _ => None,
    }
}

fn despite_kills<T>(mut work: impl FnMut() -> Result<T, Silence>) -> Result<T, Silence> {
    let is_killed = |ending: &Result<T, _>| matches!(ending, Err(Silence::Stopped(_) | Silence::Died(..)));
    (1..TRIES).fold(work(), |ending, _| if is_killed(&ending) { work() } else { ending })
}

type Started = Result<(Process, DeviceInfo, Health), Unavailable>;

/// A worker whose device is open and has run the canary.
fn start(workers: &Workers, spec: &DeviceSpec) -> Started {
    despite_kills(|| start_once(workers, spec))
        .unwrap_or_else(|silence| Err(broken(format!("while starting, {silence}"))))
}

fn start_once(workers: &Workers, spec: &DeviceSpec) -> Result<Started, Silence> {
    let (mut process, time) = (workers.start()?, workers.startup_time);
    let info = match process.ask(&Request::Open(spec.clone()), time)? {
        Reply::Opened(Ok(info)) => info,
        Reply::Opened(Err(unavailable)) => return Ok(Err(unavailable)),
        _ => return Err(out_of_turn()),
    };
    if matches!(info.nature, Nature::Replayed | Nature::Compiler) {
        return Ok(Ok((process, info, Health::Working)));
    }
    let canary = Canary::new();
    Ok(match canary.judge(submit(&mut process, &canary.job(time), info.nature, time)?.0) {
        Ok(health) => Ok((process, info, health)),
        Err(fault) => Err(broken(format!("{} fails on a trivial kernel: {fault}", info.description))),
    })
}

fn broken(reason: String) -> Unavailable {
    Unavailable::new(reason, "check that the driver or compiler is whole, and works for other programs")
}

/// Runs a job in a worker. Also says whether the worker must be replaced. An error is a death that is not the driver's.
fn submit(
    process: &mut Process,
    job: &Job,
    nature: Nature,
    first_patience: Duration,
) -> Result<(DeviceOutcome, bool), Silence> {
    let _turn = (nature == Nature::Real).then(hardware_turn);
    let (mut during, mut allowed) = (Stage::Build, first_patience);
    let mut reply = process.ask(&Request::Run(job.clone()), allowed);
    while let Ok(Reply::Step(stage, time)) = reply {
        (during, allowed) = (stage, time);
        reply = process.listen(time.saturating_add(if nature == Nature::Real { GRACE } else { first_patience }));
    }
    let silence = match reply {
        // A compiler that the virtual GPU runs has a fresh process every time.
        Ok(Reply::Done { mut outcome, spent }) => {
            let spent = spent || nature == Nature::Real && failure(&mut outcome).is_some();
            return Ok((outcome, spent));
        }
        Ok(_) => out_of_turn(),
        Err(silence) => silence,
    };
    let doing = if during == Stage::Build { "building the module" } else { "running the kernel" };
    let outcome = match (silence, nature) {
        (Silence::TimedOut, Nature::Real) => {
            DeviceOutcome::Hung { during, message: format!("the driver was still {doing} after {allowed:?}") }
        }
        (died @ Silence::Died(..), Nature::Real) => {
            DeviceOutcome::Crashed { during, message: format!("while {doing}, {died}") }
        }
        (Silence::TimedOut, _) => {
            DeviceOutcome::OutOfTime(format!("the virtual GPU was still {doing} after {allowed:?}"))
        }
        // The virtual GPU's worker holds no code but zediff's.
        (Silence::Died(status, _) | Silence::Stopped(status), _) => return Err(Silence::Stopped(status)),
        (own @ Silence::Own(_), _) => DeviceOutcome::Unsupported(own.to_string()),
    };
    Ok((outcome, true))
}

fn out_of_turn() -> Silence {
    Silence::Own("it answered out of turn".to_owned())
}

/// A reset after one job's hang would take every other launch with it, so real devices take turns.
fn hardware_turn() -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::new(());
    TURN.lock().unwrap_or_else(PoisonError::into_inner)
}

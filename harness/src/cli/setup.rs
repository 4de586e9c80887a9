//! What every run does before its first case.

use std::env;
use std::path::PathBuf;
use std::time::Duration;

use super::args::Options;
use super::console::{Console, Stream};
use crate::diagnostic::{Diagnostic, Rejection};
use crate::interrupt;
use crate::oracle::Settings;
use crate::report::terminal;
use crate::suite::{self, Baseline, CasePath, Executor, Found, Plan, Shrinking, Target};
use crate::verdict::Verdict;

/// The cases that these paths stand for.
pub fn members(paths: &[PathBuf], options: &Options) -> Result<Vec<CasePath>, Rejection> {
    let Found {
        members,
        earlier_outputs,
    } = suite::find_cases(paths, &options.out)?;
    for folder in earlier_outputs {
        let text = format!(
            "{} holds only reports and is left out; name it to run them",
            folder.display()
        );
        Console::new(Stream::Error).print(&terminal::note("note", &text));
    }
    Ok(members)
}

/// It is read before any output is written, since the summary may replace it.
pub fn baseline(options: &Options) -> Result<Option<Baseline>, Rejection> {
    let Some(path) = &options.baseline else {
        return Ok(None);
    };
    let baseline = Baseline::read(path)?;
    if baseline.is_unfinished {
        let text = format!(
            "the baseline {} is of an unfinished run; a case that it did not reach keeps the result that it had before, \
             or else counts as new",
            path.display()
        );
        Console::new(Stream::Error).print(&terminal::note("warning", &text));
    }
    Ok(Some(baseline))
}

/// A plan in which each case has one thread. `shrink_time` holds unless the user gives another.
pub fn plan(options: &Options, targets: Vec<Target>, shrink_time: Duration) -> Plan {
    let shrinking = Shrinking {
        budget: options.shrink_time.unwrap_or(shrink_time),
        real_hangs: options.shrink_hangs,
    };
    Plan {
        settings: Settings {
            timeout: options.timeout,
            step_limit: options.step_limit,
            threads: 1,
            trace: None,
        },
        targets,
        shrinking: (!options.no_shrink).then_some(shrinking),
        out: options.out.clone(),
        program: env::args_os()
            .next()
            .unwrap_or_else(|| "zediff".into())
            .display()
            .to_string(),
        caches: true,
    }
}

pub fn executor(plan: Plan) -> Result<Executor, Rejection> {
    Ok(Executor::new(executable()?, plan))
}

/// From here on, a signal keeps what is done.
pub fn listen_for_signals() -> Result<(), Rejection> {
    interrupt::listen().map_err(|error| {
        Diagnostic::new(format!("cannot listen for Ctrl-C: {error}"))
            .with_verdict(Verdict::Unsupported)
    })
}

/// The executor and the workers are copies of this program.
pub fn executable() -> Result<PathBuf, Rejection> {
    env::current_exe().map_err(|error| {
        Diagnostic::new(format!("zediff cannot find its own executable: {error}"))
            .with_verdict(Verdict::Unsupported)
    })
}

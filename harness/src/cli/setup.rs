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
use crate::suite::{self, Baseline, CasePath, Executor, Plan, Shrinking, Target};
use crate::verdict::Verdict;

/// The time for shrinking one finding. A campaign has a shorter one.
pub const DEFAULT_SHRINK_TIME: Duration = Duration::from_secs(60);

/// Lists the cases that these paths stand for, and notes the folders that were left out.
pub fn find_cases(paths: &[PathBuf], options: &Options) -> Result<Vec<CasePath>, Rejection> {
    let found = suite::find_cases(paths, &options.out)?;
    for folder in found.earlier_outputs {
        let text = format!(
            "{} holds only reports and is left out; name it to run them",
            folder.display()
        );
        Console::new(Stream::Error).print(&terminal::note("note", &text));
    }
    Ok(found.cases)
}

/// Reads the baseline. That must come before any output is written, since the summary may replace
/// it.
pub fn baseline(options: &Options) -> Result<Option<Baseline>, Rejection> {
    let Some(path) = &options.baseline else {
        return Ok(None);
    };
    let baseline = Baseline::read(path)?;
    if baseline.is_unfinished {
        let text = format!(
            "the baseline {} is of an unfinished run; a case that it did not reach keeps the \
             result that it had before, or else counts as new",
            path.display()
        );
        Console::new(Stream::Error).print(&terminal::note("warning", &text));
    }
    Ok(Some(baseline))
}

/// Makes a plan in which each case has one thread.
pub fn plan(options: &Options, targets: Vec<Target>, default_shrink_time: Duration) -> Plan {
    let shrinking = Shrinking {
        budget: options.shrink_time.unwrap_or(default_shrink_time),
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
        allow: options.allow.clone(),
        shrinking: if options.no_shrink {
            None
        } else {
            Some(shrinking)
        },
        out: options.out.clone(),
        program: env::args_os()
            .next()
            .unwrap_or_else(|| "zediff".into())
            .display()
            .to_string(),
        caches: true,
        builds_in_parallel: false,
    }
}

pub fn executor(plan: Plan) -> Result<Executor, Rejection> {
    Ok(Executor::new(executable()?, plan))
}

/// From here on, a signal stops the run but keeps the results so far.
pub fn listen_for_signals() -> Result<(), Rejection> {
    interrupt::listen().map_err(|error| {
        Diagnostic::new(format!("cannot listen for Ctrl-C: {error}"))
            .with_verdict(Verdict::Unsupported)
    })
}

/// Returns the path of this program, which also serves as the executor and as the workers.
pub fn executable() -> Result<PathBuf, Rejection> {
    env::current_exe().map_err(|error| {
        Diagnostic::new(format!("zediff cannot find its own executable: {error}"))
            .with_verdict(Verdict::Unsupported)
    })
}

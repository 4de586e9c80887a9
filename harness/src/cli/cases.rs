//! `zediff CASE_OR_FOLDER...` and `zediff check`.

use std::env;
use std::path::PathBuf;
use std::time::Duration;

use super::args::Options;
use super::console::Console;
use super::outputs::Outputs;
use crate::case::CaseFile;
use crate::fault::{Fault, Rejection};
use crate::interrupt;
use crate::report::{CaseResult, Summary, SummaryEntry, terminal};
use crate::suite::{self, Examiner, Member, Shrinking, Target};
use crate::verdict::{Judge, Settings, Status, Verdict};

const SHRINK_TIME: Duration = Duration::from_secs(60);

pub fn run(
    paths: &[PathBuf],
    targets: Vec<Target>,
    options: &Options,
    trace: Option<[u64; 3]>,
) -> Result<Status, Rejection> {
    let (members, outputs) = (suite::find_cases(paths)?, Outputs::reserve(options)?);
    let console = Console::with_progress(outputs.stream(), Some(members.len() as u64));
    let cases_at_once = options.cores().min(members.len());
    let show_activity = |activity: &str| console.show_activity(activity);
    let examiner = examiner(options, targets, (options.cores() / cases_at_once, trace), SHRINK_TIME, &show_activity)?;

    let examine = |member: &Member| {
        show_activity(&member.path.display().to_string());
        // A result holds whole buffers, so only its texts wait for their turn.
        let present = |result: CaseResult| (terminal::result(&result, &program()), SummaryEntry::of(&result));
        examiner.examine(member, &CaseFile::read(&member.path), &|_| true).into_iter().map(present).collect::<Vec<_>>()
    };
    let mut summary = Summary::default();
    suite::in_parallel(&members, cases_at_once, examine, |results| {
        for (text, entry) in results {
            console.print(&text);
            summary.results.push(entry);
        }
        console.count_case();
    });
    console.print(&terminal::totals(&summary, examiner.targets.len()));
    drop(examiner);
    drop(console);
    Ok(outputs.write(&summary))
}

/// How the user calls zediff.
pub fn program() -> String {
    env::args_os().next().unwrap_or_else(|| "zediff".into()).display().to_string()
}

/// From here on, Ctrl-C keeps what is done. `threads` are for each case.
pub fn examiner<'a>(
    options: &'a Options,
    targets: Vec<Target>,
    (threads, trace): (usize, Option<[u64; 3]>),
    shrink_time: Duration,
    show_activity: &'a (dyn Fn(&str) + Sync),
) -> Result<Examiner<'a>, Rejection> {
    interrupt::listen()
        .map_err(|error| Fault::new(format!("cannot listen for Ctrl-C: {error}")).is(Verdict::Unsupported))?;
    let shrinking = Shrinking { budget: options.shrink_time.unwrap_or(shrink_time), real_hangs: options.shrink_hangs };
    Ok(Examiner {
        judge: Judge::new(Settings { timeout: options.timeout, step_limit: options.step_limit, threads, trace }),
        devices: suite::Devices::new(super::devices::workers(options)?),
        targets,
        shrinking: (!options.no_shrink).then_some(shrinking),
        out: &options.out,
        show_activity,
    })
}

//! `zediff CASE_OR_FOLDER...` and `zediff check`.

use std::fs::{self, File};
use std::io::{self, Write};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::{env, thread};

use super::args::Options;
use super::console::{Console, Stream};
use crate::fault::{Fault, Rejection};
use crate::interrupt;
use crate::report::{CaseResult, Summary, SummaryEntry, terminal};
use crate::suite::{self, Examiner, Shrinking, Target};
use crate::verdict::{Judge, Settings, Status, Verdict};

pub fn run(
    paths: &[PathBuf],
    targets: Vec<Target>,
    options: &Options,
    trace: Option<[u64; 3]>,
) -> Result<Status, Rejection> {
    interrupt::listen()
        .map_err(|error| Fault::new(format!("cannot listen for Ctrl-C: {error}")).is(Verdict::Unsupported))?;
    let members = suite::find_cases(paths)?;
    let json = options.json.as_deref().map(SummaryFile::reserve).transpose()?;
    let stream = if matches!(json, Some(SummaryFile::StandardOutput)) { Stream::Error } else { Stream::Output };
    let console = Console::with_progress(stream, members.len());

    let cores = options.jobs.or(thread::available_parallelism().ok()).map_or(1, NonZeroUsize::get);
    let cases_at_once = cores.min(members.len());
    let settings =
        Settings { timeout: options.timeout, step_limit: options.step_limit, threads: cores / cases_at_once, trace };
    let shrinking = Shrinking { budget: options.shrink_time, real_hangs: options.shrink_hangs };
    let examiner = Examiner {
        judge: Judge::new(settings),
        devices: suite::Devices::new(super::devices::workers(options)?),
        targets,
        shrinking: (!options.no_shrink).then_some(shrinking),
        out: &options.out,
        show_activity: &|activity| console.show_activity(activity),
    };

    let program = env::args_os().next().unwrap_or_else(|| "zediff".into()).display().to_string();
    // A result holds whole buffers, so only its texts wait for their turn.
    let present = |result: CaseResult| (terminal::result(&result, &program), SummaryEntry::of(&result));
    let mut summary = Summary::default();
    suite::in_parallel(
        &members,
        cases_at_once,
        |member| examiner.examine(member).into_iter().map(present).collect::<Vec<_>>(),
        |results| {
            for (text, entry) in results {
                console.print(&text);
                summary.results.push(entry);
            }
            console.count_case();
        },
    );
    console.print(&terminal::totals(&summary, examiner.targets.len()));
    drop(examiner);
    drop(console);

    if let Some(Err(fault)) = json.map(|file| file.write(&summary)) {
        Console::new(Stream::Error).print(&terminal::error(&fault));
        return Ok(summary.status().max(Status::Faulty));
    }
    Ok(summary.status())
}

enum SummaryFile<'a> {
    StandardOutput,
    Path(&'a Path),
}

impl<'a> SummaryFile<'a> {
    /// A path that cannot be written is better found before a night's run than after it.
    fn reserve(path: &'a Path) -> Result<Self, Fault> {
        if path == Path::new("-") {
            return Ok(Self::StandardOutput);
        }
        let folder = path.parent().map_or(Ok(()), fs::create_dir_all);
        let file = folder.and_then(|()| File::options().append(true).create(true).open(path));
        file.map(|_| Self::Path(path)).map_err(|error| unwritable(path, &error))
    }

    fn write(&self, summary: &Summary) -> Result<(), Fault> {
        let (path, written) = match *self {
            Self::StandardOutput => (Path::new("standard output"), write_json(io::stdout().lock(), summary)),
            Self::Path(path) => (path, File::create(path).and_then(|file| write_json(file, summary))),
        };
        written.map_err(|error| unwritable(path, &error))
    }
}

fn write_json(sink: impl Write, summary: &Summary) -> io::Result<()> {
    let mut sink = io::BufWriter::new(sink);
    serde_json::to_writer_pretty(&mut sink, summary)?;
    writeln!(sink)?;
    sink.flush()
}

fn unwritable(path: &Path, error: &io::Error) -> Fault {
    Fault::new(format!("cannot write the summary to {}: {error}", path.display())).remedy("give --json another file")
}

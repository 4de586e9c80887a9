//! Where the results of a run go. The files keep up with them, so that even SIGKILL loses next to nothing.

use std::cell::LazyCell;
use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::Path;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::args::Options;
use super::console::{Console, Stream};
use crate::diagnostic::Diagnostic;
use crate::internal_error::Failpoint;
use crate::report::{junit, overview, terminal};
use crate::results::{ResultSpool, RunInfo, RunTotals, SummaryEntry, VersionChange, write_json};
use crate::signature::Signature;
use crate::verdict::Status;
use crate::{atomic_file, interrupt};

/// Between two writes of the files: this long, or so many times as long as the last one took.
const MIN_PAUSE: Duration = Duration::from_millis(200);
const PAUSE_FACTOR: u32 = 30;

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Json,
    Junit,
    Html,
    Markdown,
}

pub struct Outputs<'a> {
    files: Vec<(Format, &'a Path)>,
    state: Mutex<State>,
}

struct State {
    run: RunInfo,
    spool: ResultSpool,
    /// The files hold all of it.
    is_saved: bool,
}

/// The outputs that the user has asked for.
pub fn files(options: &Options) -> Vec<(Format, &Path)> {
    let paths = [
        &options.json,
        &options.junit,
        &options.html,
        &options.markdown,
    ];
    Format::ALL
        .into_iter()
        .zip(paths)
        .filter_map(|(format, path)| Some((format, path.as_deref()?)))
        .collect()
}

impl<'a> Outputs<'a> {
    /// A path that cannot be written is better found before a night's run than after it, and what an earlier run left
    /// there must not pass for this one's. So every file is written at once, as that of an unfinished run.
    pub fn reserve(
        options: &'a Options,
        run: RunInfo,
        spool: ResultSpool,
    ) -> Result<Self, Diagnostic> {
        let state = State {
            run: RunInfo {
                unfinished: true,
                ..run
            },
            spool,
            is_saved: true,
        };
        let outputs = Self {
            files: files(options),
            state: Mutex::new(state),
        };
        for (_, path) in outputs.files.iter().filter(|(_, path)| !is_stream(path)) {
            path.parent()
                .map_or(Ok(()), fs::create_dir_all)
                .map_err(|error| unwritable(path, &error))?;
        }
        let diagnostics = outputs.write_files(&outputs.state.lock(), &[]);
        diagnostics.into_iter().next().map_or(Ok(outputs), Err)
    }

    /// For people.
    pub fn stream(&self) -> Stream {
        if self.files.iter().any(|(_, path)| is_standard_output(path)) {
            Stream::Error
        } else {
            Stream::Output
        }
    }

    /// The results of one case, which stands at this place among the others. They replace any that it had.
    pub fn add(&self, place: u64, entries: &[SummaryEntry], changes: Vec<VersionChange>) {
        Failpoint::Outputs.panic_if_chosen();
        let mut state = self.state.lock();
        state.run.version_changes.extend(changes);
        state.spool.add(place, entries);
        state.is_saved = false;
    }

    pub fn add_known_signatures(&self, signatures: impl IntoIterator<Item = Signature>) {
        let mut state = self.state.lock();
        state.run.known_signatures.extend(signatures);
        state.is_saved = false;
    }

    /// Brings the files up to date. The last write tells of any failure.
    pub fn save(&self) {
        let mut state = self.state.lock();
        if !state.is_saved {
            state.is_saved = self.write_files(&state, &[]).is_empty();
        }
    }

    /// Keeps the files current while `work` adds results.
    pub fn follow(&self, work: impl FnOnce()) {
        let (working, ended) = mpsc::channel::<()>();
        let keep_current = move || {
            let mut due = Instant::now();
            while ended.recv_timeout(MIN_PAUSE) == Err(RecvTimeoutError::Timeout) {
                let started = Instant::now();
                // After a signal, the run may be stuck on a reader that takes no more text.
                if started >= due || interrupt::is_overdue() {
                    self.save();
                    due = started + started.elapsed() * PAUSE_FACTOR;
                }
            }
        };
        thread::scope(|scope| {
            let _ = thread::Builder::new().spawn_scoped(scope, keep_current);
            work();
            drop(working);
        });
    }

    /// Writes every file for the last time, and prints the closing lines.
    pub fn finish(self, is_unfinished: bool, gaps: &[String]) -> Status {
        let mut state = self.state.lock();
        state.run.unfinished = is_unfinished;
        let mut diagnostics = self.write_files(&state, gaps);
        for diagnostic in &mut diagnostics {
            diagnostic.message += "\nit holds what fitted earlier, marked as unfinished; the counts and the news are printed above";
        }

        let State { run, spool, .. } = &*state;
        let totals = RunTotals::of(spool, run, gaps);
        Console::new(self.stream()).print(&terminal::closing(spool, &totals, run));
        for &(format, path) in self.files.iter().filter(|(_, path)| is_stream(path)) {
            diagnostics.extend(
                write_stream(path, |sink| format.write(sink, run, spool, || &totals)).err(),
            );
        }
        for diagnostic in &diagnostics {
            Console::new(Stream::Error).print(&terminal::error(diagnostic));
        }
        if diagnostics.is_empty() {
            totals.status
        } else {
            totals.status.max(Status::UserError)
        }
    }

    /// Writes the outputs that are no streams, and gives a fault for each that cannot be written.
    fn write_files(&self, State { run, spool, .. }: &State, gaps: &[String]) -> Vec<Diagnostic> {
        let totals = LazyCell::new(|| RunTotals::of(spool, run, gaps));
        let mut diagnostics = Vec::new();
        for &(format, path) in self.files.iter().filter(|(_, path)| !is_stream(path)) {
            let target = path.canonicalize().unwrap_or_else(|_| path.to_owned());
            if let Err(error) =
                atomic_file::replace(&target, |sink| format.write(sink, run, spool, || &totals))
            {
                diagnostics.push(unwritable(path, &error));
            }
        }
        diagnostics
    }
}

impl Format {
    pub const ALL: [Self; 4] = [Self::Json, Self::Junit, Self::Html, Self::Markdown];

    pub fn option(self) -> &'static str {
        match self {
            Self::Json => "--json",
            Self::Junit => "--junit",
            Self::Html => "--html",
            Self::Markdown => "--markdown",
        }
    }

    /// A name for such a file.
    pub fn example(self) -> &'static str {
        match self {
            Self::Json => "summary.json",
            Self::Junit => "results.xml",
            Self::Html => "results.html",
            Self::Markdown => "news.md",
        }
    }

    /// Whether zediff's files of this format begin as this text does.
    pub fn is_start_of(self, text: &str) -> bool {
        text.starts_with(match self {
            Self::Json => "{\n  \"format\"",
            Self::Junit => "<?xml",
            Self::Html => "<!DOCTYPE html>",
            Self::Markdown => "## zediff",
        })
    }

    /// A digest takes a pass over all results, and the summary needs none.
    fn write<'d>(
        self,
        sink: &mut dyn Write,
        run: &RunInfo,
        spool: &ResultSpool,
        totals: impl FnOnce() -> &'d RunTotals,
    ) -> io::Result<()> {
        match self {
            Self::Json => write_json(sink, run, spool),
            Self::Junit => junit::write(sink, spool, totals()),
            Self::Html => sink.write_all(overview::html(spool, totals(), run)?.as_bytes()),
            Self::Markdown => sink.write_all(overview::markdown(totals(), run)?.as_bytes()),
        }
    }
}

pub fn is_standard_output(path: &Path) -> bool {
    path == Path::new("-") || path == Path::new("/dev/stdout")
}

/// A pipe or a device can be written only once, and must not be replaced.
pub fn is_stream(path: &Path) -> bool {
    is_standard_output(path)
        || path
            .metadata()
            .is_ok_and(|file| !file.is_file() && !file.is_dir())
}

fn write_stream(
    path: &Path,
    write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> Result<(), Diagnostic> {
    let written = || {
        let stream: Box<dyn Write> = if is_standard_output(path) {
            Box::new(io::stdout().lock())
        } else {
            Box::new(File::create(path)?)
        };
        let mut sink = BufWriter::new(stream);
        write(&mut sink)?;
        sink.flush()
    };
    written().map_err(|error| unwritable(path, &error))
}

fn unwritable(path: &Path, error: &io::Error) -> Diagnostic {
    Diagnostic::new(format!("cannot write {}: {error}", path.display()))
        .remedy("make room, or name another file")
}

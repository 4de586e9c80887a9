//! Where the results of a run go. The files are rewritten as results come in, so that even SIGKILL
//! loses next to nothing.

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
use super::format::{OutputFile, output_files};
use crate::diagnostic::Diagnostic;
use crate::internal_error::Failpoint;
use crate::report::terminal;
use crate::results::{
    CampaignCounts, ProgramInfo, ResultSpool, RunInfo, RunTotals, SummaryEntry, VersionChange,
};
use crate::signature::Bug;
use crate::verdict::Status;
use crate::{atomic_file, interrupt};

/// The shortest pause between two writes of the files.
const MIN_PAUSE: Duration = Duration::from_millis(200);
/// The pause also lasts this many times as long as the last write took.
const PAUSE_FACTOR: u32 = 30;

/// The results of a run, and the files that they are written to.
pub struct Outputs<'a> {
    files: Vec<OutputFile<'a>>,
    is_of_program: bool,
    state: Mutex<State>,
}

struct State {
    run: RunInfo,
    spool: ResultSpool,
    /// The files hold everything above.
    is_saved: bool,
}

impl<'a> Outputs<'a> {
    /// A path that cannot be written is better found before a night's run than after it, and what
    /// an earlier run left there must not pass for this one's. So every file is written at once, as
    /// that of an unfinished run.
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
            files: output_files(options),
            is_of_program: state.run.program.is_some(),
            state: Mutex::new(state),
        };
        for file in outputs.regular_files() {
            if let Some(folder) = file.path.parent() {
                fs::create_dir_all(folder).map_err(|error| unwritable(file.path, &error))?;
            }
        }
        let errors = outputs.write_files(&outputs.state.lock(), &[]);
        match errors.into_iter().next() {
            Some(error) => Err(error),
            None => Ok(outputs),
        }
    }

    /// Returns the stream for text that people read, which must not mix with an output file.
    /// A program keeps standard output for itself.
    pub fn stream(&self) -> Stream {
        if self.is_of_program || self.takes_standard_output() {
            Stream::Error
        } else {
            Stream::Output
        }
    }

    pub fn takes_standard_output(&self) -> bool {
        self.files.iter().any(|file| is_standard_output(file.path))
    }

    pub fn set_program(&self, program: ProgramInfo) {
        let mut state = self.state.lock();
        state.run.program = Some(program);
        state.is_saved = false;
    }

    pub fn amend_campaign(&self, change: impl FnOnce(&mut CampaignCounts)) {
        let mut state = self.state.lock();
        change(state.run.campaign.get_or_insert_default());
        state.is_saved = false;
    }

    pub fn campaign(&self) -> CampaignCounts {
        self.state.lock().run.campaign.clone().unwrap_or_default()
    }

    /// Changes the results at this position in the run.
    pub fn amend(&self, position: u64, change: impl FnOnce(&mut Vec<SummaryEntry>)) {
        let mut state = self.state.lock();
        state.spool.amend(position, change);
        state.is_saved = false;
    }

    /// Takes the results of the case at this position in the run, in place of any earlier ones.
    pub fn add(&self, position: u64, entries: &[SummaryEntry], changes: Vec<VersionChange>) {
        Failpoint::Outputs.panic_if_chosen();
        let mut state = self.state.lock();
        state.run.version_changes.extend(changes);
        state.spool.add(position, entries);
        state.is_saved = false;
    }

    pub fn add_known_bugs(&self, bugs: impl IntoIterator<Item = Bug>) {
        let mut state = self.state.lock();
        for bug in bugs {
            state.run.add_known_bug(bug);
        }
        state.is_saved = false;
    }

    /// Brings the files up to date. Only [`Self::finish`] reports a failure to write them.
    pub fn save(&self) {
        let mut state = self.state.lock();
        if !state.is_saved {
            state.is_saved = self.write_files(&state, &[]).is_empty();
        }
    }

    /// Keeps the files current while `work` adds results.
    pub fn keep_current_during(&self, work: impl FnOnce()) {
        if self.files.is_empty() {
            return work();
        }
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
            diagnostic.message += "\nthe file keeps its earlier contents, marked as unfinished; \
                                   the counts and the changes are printed above";
        }

        let State { run, spool, .. } = &*state;
        let totals = RunTotals::of(spool, run, gaps);
        Console::new(self.stream()).print(&terminal::closing(spool, &totals, run));
        for file in self.files.iter().filter(|file| is_stream(file.path)) {
            let write = |sink: &mut dyn Write| file.format.write(sink, run, spool, || &totals);
            if let Err(error) = write_stream(file.path, write) {
                diagnostics.push(unwritable(file.path, &error));
            }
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

    /// Writes the outputs that are not streams, and returns an error for each that fails.
    fn write_files(&self, state: &State, gaps: &[String]) -> Vec<Diagnostic> {
        let State { run, spool, .. } = state;
        let totals = LazyCell::new(|| RunTotals::of(spool, run, gaps));
        let mut diagnostics = Vec::new();
        for &OutputFile { format, path } in self.regular_files() {
            // A symbolic link stays, and the file that it leads to is replaced.
            let target = path.canonicalize().unwrap_or_else(|_| path.to_owned());
            let write = |sink: &mut dyn Write| format.write(sink, run, spool, || &totals);
            if let Err(error) = atomic_file::replace(&target, write) {
                diagnostics.push(unwritable(path, &error));
            }
        }
        diagnostics
    }

    fn regular_files(&self) -> impl Iterator<Item = &OutputFile<'a>> {
        self.files.iter().filter(|file| !is_stream(file.path))
    }
}

pub fn is_standard_output(path: &Path) -> bool {
    path == Path::new("-") || path == Path::new("/dev/stdout")
}

/// Whether the path names a pipe or a device, which can be written only once and not be replaced.
pub fn is_stream(path: &Path) -> bool {
    is_standard_output(path)
        || path
            .metadata()
            .is_ok_and(|file| !file.is_file() && !file.is_dir())
}

fn write_stream(
    path: &Path,
    write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> io::Result<()> {
    let stream: Box<dyn Write> = if is_standard_output(path) {
        Box::new(io::stdout().lock())
    } else {
        Box::new(File::create(path)?)
    };
    let mut sink = BufWriter::new(stream);
    write(&mut sink)?;
    sink.flush()
}

fn unwritable(path: &Path, error: &io::Error) -> Diagnostic {
    Diagnostic::new(format!("cannot write {}: {error}", path.display()))
        .remedy("make room, or name another file")
}

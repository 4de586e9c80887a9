//! Where the results of a run go. The summary on disk keeps up with them, so that even SIGKILL loses next to nothing.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::Path;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::args::Options;
use super::console::{Console, Stream};
use crate::atomic;
use crate::fault::Fault;
use crate::report::{Digest, Ledger, Run, SummaryEntry, VersionChange, junit, overview, terminal, write_json};
use crate::verdict::Status;

/// Between two writes of the summary: this long, or so many times as long as the last one took.
const MIN_PAUSE: Duration = Duration::from_millis(200);
const PAUSE_FACTOR: u32 = 30;

#[derive(Clone, Copy, PartialEq)]
enum Format {
    Json,
    Junit,
    Html,
    Markdown,
}

pub struct Outputs<'a> {
    files: Vec<(Format, &'a Path)>,
    record: Mutex<(Run, Ledger)>,
}

impl<'a> Outputs<'a> {
    /// A path that cannot be written is better found before a night's run than after it, and what an earlier run left
    /// there must not pass for this one's. So every file is written at once, as that of an unfinished run.
    pub fn reserve(options: &'a Options, run: Run) -> Result<Self, Fault> {
        let named = [
            (Format::Json, &options.json),
            (Format::Junit, &options.junit),
            (Format::Html, &options.html),
            (Format::Markdown, &options.markdown),
        ];
        let files: Vec<_> = named.into_iter().filter_map(|(format, path)| Some((format, path.as_deref()?))).collect();
        if let Some((_, path)) = files.iter().find(|(_, path)| files.iter().filter(|it| it.1 == *path).count() > 1) {
            return Err(
                Fault::new(format!("two outputs would go to {}", path.display())).remedy("give each its own file")
            );
        }
        let (run, ledger) = (Run { unfinished: true, ..run }, Ledger::new());
        let digest = Digest::of(&ledger, &run, &[]);
        for &(format, path) in files.iter().filter(|(_, path)| !is_stream(path)) {
            path.parent().map_or(Ok(()), fs::create_dir_all).map_err(|error| unwritable(path, &error))?;
            save(path, |sink| format.write(sink, &run, &ledger, &digest))?;
        }
        Ok(Self { files, record: Mutex::new((run, ledger)) })
    }

    /// For people.
    pub fn stream(&self) -> Stream {
        if self.files.iter().any(|(_, path)| is_standard_output(path)) { Stream::Error } else { Stream::Output }
    }

    /// The results of one case, which stands at this place among the others.
    pub fn add(&self, place: u64, entries: &[SummaryEntry], changes: Vec<VersionChange>) {
        let (run, ledger) = &mut *self.record.lock();
        run.version_changes.extend(changes);
        ledger.add(place, entries);
    }

    /// Keeps the summary current while `work` adds results.
    pub fn follow(&self, work: impl FnOnce()) {
        let Some(&(_, path)) = self.files.iter().find(|(format, path)| *format == Format::Json && !is_stream(path))
        else {
            return work();
        };
        let (working, ended) = mpsc::channel::<()>();
        let keep_current = move || {
            let (mut pause, mut saved) = (MIN_PAUSE, 0);
            while ended.recv_timeout(pause) == Err(RecvTimeoutError::Timeout) {
                let ((run, ledger), started) = (&*self.record.lock(), Instant::now());
                // The last write tells of any failure.
                if ledger.cases() > saved && save(path, |sink| write_json(sink, run, ledger)).is_ok() {
                    saved = ledger.cases();
                }
                pause = MIN_PAUSE.max(started.elapsed() * PAUSE_FACTOR);
            }
        };
        thread::scope(|scope| {
            let _ = thread::Builder::new().spawn_scoped(scope, keep_current);
            work();
            drop(working);
        });
    }

    /// Prints the closing lines, and writes every file for the last time.
    pub fn finish(self, is_unfinished: bool, gaps: &[String]) -> Status {
        let console = Console::new(self.stream());
        let (mut run, ledger) = self.record.into_inner();
        run.unfinished = is_unfinished;
        let digest = Digest::of(&ledger, &run, gaps);
        console.print(&terminal::closing(&ledger, &digest, &run));
        let mut status = digest.status;
        for (format, path) in self.files {
            if let Err(mut fault) = save(path, |sink| format.write(sink, &run, &ledger, &digest)) {
                if !is_stream(path) {
                    fault.message +=
                        "\nit holds what fitted earlier, marked as unfinished; every result is printed above";
                }
                Console::new(Stream::Error).print(&terminal::error(&fault));
                status = status.max(Status::Faulty);
            }
        }
        status
    }
}

impl Format {
    fn write(self, sink: &mut dyn Write, run: &Run, ledger: &Ledger, digest: &Digest) -> io::Result<()> {
        match self {
            Self::Json => write_json(sink, run, ledger),
            Self::Junit => junit::write(sink, ledger, digest),
            Self::Html => sink.write_all(overview::html(ledger, digest, run)?.as_bytes()),
            Self::Markdown => sink.write_all(overview::markdown(digest, run)?.as_bytes()),
        }
    }
}

fn is_standard_output(path: &Path) -> bool {
    path == Path::new("-") || path == Path::new("/dev/stdout")
}

/// A pipe or a device can be written only once, and must not be replaced.
fn is_stream(path: &Path) -> bool {
    is_standard_output(path) || path.metadata().is_ok_and(|file| !file.is_file() && !file.is_dir())
}

fn save(path: &Path, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<(), Fault> {
    if !is_stream(path) {
        let target = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        return atomic::replace(&target, write).map_err(|error| unwritable(path, &error));
    }
    let written = || {
        let stream: Box<dyn Write> =
            if is_standard_output(path) { Box::new(io::stdout().lock()) } else { Box::new(File::create(path)?) };
        let mut sink = BufWriter::new(stream);
        write(&mut sink)?;
        sink.flush()
    };
    written().map_err(|error| unwritable(path, &error))
}

fn unwritable(path: &Path, error: &io::Error) -> Fault {
    Fault::new(format!("cannot write {}: {error}", path.display())).remedy("make room, or name another file")
}

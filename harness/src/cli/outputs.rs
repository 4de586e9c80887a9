//! Where the results of a run go.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use super::args::Options;
use super::console::{Console, Stream};
use crate::fault::Fault;
use crate::report::{Summary, terminal};
use crate::verdict::Status;

pub struct Outputs<'a> {
    json: Option<SummaryFile<'a>>,
}

impl<'a> Outputs<'a> {
    pub fn reserve(options: &'a Options) -> Result<Self, Fault> {
        Ok(Self { json: options.json.as_deref().map(SummaryFile::reserve).transpose()? })
    }

    /// For people.
    pub fn stream(&self) -> Stream {
        if matches!(self.json, Some(SummaryFile::StandardOutput)) { Stream::Error } else { Stream::Output }
    }

    pub fn write(self, summary: &Summary) -> Status {
        if let Some(Err(fault)) = self.json.map(|file| file.write(summary)) {
            Console::new(Stream::Error).print(&terminal::error(&fault));
            return summary.status().max(Status::Faulty);
        }
        summary.status()
    }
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

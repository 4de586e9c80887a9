//! The formats in which the results of a run can be written.

use std::io::{self, Write};
use std::path::Path;

use super::args::Options;
use crate::report::{junit, overview};
use crate::results::{ResultSpool, RunInfo, RunTotals, write_json};

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Json,
    Junit,
    Html,
    Markdown,
}

/// An output that the user has asked for.
#[derive(Clone, Copy)]
pub struct OutputFile<'a> {
    pub format: Format,
    pub path: &'a Path,
}

/// Lists the outputs that the options name.
pub fn output_files(options: &Options) -> Vec<OutputFile<'_>> {
    let mut files = Vec::new();
    for format in Format::ALL {
        if let Some(path) = format.path_in(options) {
            files.push(OutputFile { format, path });
        }
    }
    files
}

impl Format {
    pub const ALL: [Self; 4] = [Self::Json, Self::Junit, Self::Html, Self::Markdown];

    fn path_in(self, options: &Options) -> Option<&Path> {
        match self {
            Self::Json => options.json.as_deref(),
            Self::Junit => options.junit.as_deref(),
            Self::Html => options.html.as_deref(),
            Self::Markdown => options.markdown.as_deref(),
        }
    }

    /// Returns the command-line option that asks for this format.
    pub fn option(self) -> &'static str {
        match self {
            Self::Json => "--json",
            Self::Junit => "--junit",
            Self::Html => "--html",
            Self::Markdown => "--markdown",
        }
    }

    /// Returns a typical name for such a file, for use in messages.
    pub fn example(self) -> &'static str {
        match self {
            Self::Json => "summary.json",
            Self::Junit => "results.xml",
            Self::Html => "results.html",
            Self::Markdown => "changes.md",
        }
    }

    /// Whether zediff's files of this format begin as this text does. Such a file may be replaced.
    pub fn is_start_of(self, text: &str) -> bool {
        text.starts_with(match self {
            Self::Json => "{\n  \"format\"",
            Self::Junit => "<?xml",
            Self::Html => "<!DOCTYPE html>",
            Self::Markdown => "## zediff",
        })
    }

    /// `totals` is called only if the format needs them, since they take a pass over all results.
    pub fn write<'d>(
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

//! Text for people, above a line of progress.

use std::io::{self, ErrorKind, IsTerminal, Write};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::{interrupt, text};

const TICK: Duration = Duration::from_millis(200);

static OUTPUT_ERROR: OnceLock<io::Error> = OnceLock::new();

#[derive(Clone, Copy)]
pub enum Stream {
    Output,
    Error,
}

impl Stream {
    pub fn is_terminal(self) -> bool {
        match self {
            Self::Output => io::stdout().is_terminal(),
            Self::Error => io::stderr().is_terminal(),
        }
    }
}

/// Returns the first reason why some text did not reach standard output.
pub fn output_error() -> Option<&'static io::Error> {
    OUTPUT_ERROR.get()
}

/// Prints to one stream without disturbing the line of progress.
pub struct Console {
    stream: Stream,
    progress: ProgressBar,
    passes: AtomicU64,
}

impl Console {
    pub fn new(stream: Stream) -> Self {
        Self {
            stream,
            progress: ProgressBar::hidden(),
            passes: AtomicU64::new(0),
        }
    }

    /// The progress shows only where standard error is a terminal.
    pub fn with_progress(stream: Stream, cases: Option<u64>) -> Self {
        let bar = if cases > Some(1) {
            "[{bar:24}] {pos}/{len} "
        } else {
            ""
        };
        let style = ProgressStyle::with_template(&format!(
            "{{spinner}} {bar}{{prefix}}{{elapsed}} {{wide_msg}}"
        ));
        let style = style
            .unwrap_or_else(|_| ProgressStyle::default_bar())
            .progress_chars("=> ");
        let progress = ProgressBar::new(cases.unwrap_or(0))
            .with_style(style)
            .with_finish(ProgressFinish::AndClear);
        if !progress.is_hidden() {
            progress.enable_steady_tick(TICK);
        }
        Self {
            progress,
            ..Self::new(stream)
        }
    }

    /// Colour is kept or stripped as the stream and NO_COLOR ask.
    pub fn print(&self, text: &str) {
        if text.is_empty() {
            return;
        }
        self.progress.suspend(|| match self.stream {
            Stream::Output => print_to_output(text),
            // An error here could be reported nowhere.
            Stream::Error => drop(anstream::stderr().lock().write_all(text.as_bytes())),
        });
    }

    pub fn show_activity(&self, activity: &str) {
        self.progress.set_message(text::printable(activity));
    }

    pub fn count_case(&self) {
        self.progress.inc(1);
    }

    pub fn count_pass(&self) {
        let passes = self.passes.fetch_add(1, Relaxed) + 1;
        self.progress.set_prefix(format!("{passes} passed, "));
    }
}

/// A failure to print must not cost the reports and the summary, so it is reported only at the end.
fn print_to_output(text: &str) {
    let mut output = anstream::stdout().lock();
    let Err(error) = output
        .write_all(text.as_bytes())
        .and_then(|()| output.flush())
    else {
        return;
    };
    // The reader has had enough, as in `zediff cases/ | head`, or the terminal has hung up.
    let has_reader_gone = error.kind() == ErrorKind::BrokenPipe
        || (interrupt::is_asked() && error.raw_os_error() == Some(libc::EIO));
    if !has_reader_gone {
        OUTPUT_ERROR.get_or_init(|| error);
    }
}

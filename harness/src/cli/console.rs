//! Text for people, above a line of progress.

use std::io::Write;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::words;

const TICK: Duration = Duration::from_millis(200);

#[derive(Clone, Copy)]
pub enum Stream {
    Output,
    Error,
}

pub struct Console {
    stream: Stream,
    progress: ProgressBar,
}

impl Console {
    pub fn new(stream: Stream) -> Self {
        Self { stream, progress: ProgressBar::hidden() }
    }

    /// The progress shows only where standard error is a terminal.
    pub fn with_progress(stream: Stream, cases: Option<u64>) -> Self {
        let bar = if cases > Some(1) { "[{bar:24}] {pos}/{len} " } else { "" };
        let style = ProgressStyle::with_template(&format!("{{spinner}} {bar}{{elapsed}} {{wide_msg}}"));
        let style = style.unwrap_or_else(|_| ProgressStyle::default_bar()).progress_chars("=> ");
        let progress = ProgressBar::new(cases.unwrap_or(0)).with_style(style).with_finish(ProgressFinish::AndClear);
        if !progress.is_hidden() {
            progress.enable_steady_tick(TICK);
        }
        Self { stream, progress }
    }

    /// Colour is kept or stripped as the stream and NO_COLOR ask.
    pub fn print(&self, text: &str) {
        // A reader that has gone, as in `zediff cases/ | head`, must not cost the reports and the summary.
        let _ = self.progress.suspend(|| match self.stream {
            Stream::Output => anstream::stdout().lock().write_all(text.as_bytes()),
            Stream::Error => anstream::stderr().lock().write_all(text.as_bytes()),
        });
    }

    pub fn show_activity(&self, activity: &str) {
        self.progress.set_message(words::printable(activity));
    }

    pub fn count_case(&self) {
        self.progress.inc(1);
    }
}

//! The log of zediff's own steps, which `ZEDIFF_LOG` turns on.
//!
//! The command and its executor both write to the command's standard error. Workers do not log,
//! because their standard error is kept as the driver's output.

use std::env;
use std::fs::File;
use std::os::fd::OwnedFd;

use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;

use crate::diagnostic::Diagnostic;

const VARIABLE: &str = "ZEDIFF_LOG";

/// Returns what `ZEDIFF_LOG` asks for, or `None` if it is unset or empty.
pub fn filter() -> Result<Option<Targets>, Diagnostic> {
    let value = env::var_os(VARIABLE).unwrap_or_default();
    let value = value.to_string_lossy();
    let value = value.trim();
    if value.is_empty() {
        return Ok(None);
    }
    // The parser takes any unknown word for the name of a module, which would then log nothing.
    if let Ok(filter) = value.parse::<Targets>()
        && filter
            .iter()
            .all(|(module, _)| module.starts_with("zediff"))
    {
        return Ok(Some(filter));
    }
    let diagnostic = Diagnostic::new(format!(
        "{VARIABLE} is `{value}`, which is not a log filter"
    ));
    Err(diagnostic
        .remedy("give `debug`, `trace`, or a level for one module: `zediff::shrink=trace`"))
}

/// Whether the user has asked for a log.
pub fn is_on() -> bool {
    matches!(filter(), Ok(Some(_)))
}

/// Sends this process's log to `destination` from here on.
pub fn start(filter: Targets, destination: OwnedFd) {
    let format = tracing_subscriber::fmt::layer().with_writer(File::from(destination));
    // This fails only in a program that embeds zediff and has a subscriber, which then gets the
    // log.
    let _ = tracing_subscriber::registry()
        .with(format)
        .with(filter)
        .try_init();
}

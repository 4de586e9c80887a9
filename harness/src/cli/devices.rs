//! `zediff devices`.

use std::env;

use super::args::Options;
use super::console::{Console, Stream};
use crate::device::Workers;
use crate::fault::{Fault, Rejection};
use crate::report::terminal;
use crate::verdict::{Status, Verdict};

/// Drivers live in copies of this program.
pub fn workers(options: &Options) -> Result<Workers, Rejection> {
    let lost = |error| Fault::new(format!("zediff cannot find its own executable: {error}")).is(Verdict::Unsupported);
    Ok(Workers::new(env::current_exe().map_err(lost)?, Ok(env::temp_dir()), options.timeout))
}

pub fn list(options: &Options) -> Result<Status, Rejection> {
    let console = Console::new(Stream::Output);
    for (spec, found) in workers(options)?.survey() {
        console.print(&terminal::device(&spec, &found));
    }
    Ok(Status::Clean)
}

//! `zediff devices`.

use std::path::Path;

use zediff_host::scratch::Scratch;

use super::args::Options;
use super::console::{Console, Stream};
use super::setup;
use crate::device::Workers;
use crate::diagnostic::Rejection;
use crate::interrupt;
use crate::report::terminal;
use crate::verdict::Status;

/// `igc` is the prefix of the compiler for the virtual GPUs, if that is not the system's.
pub fn list(igc: Option<&Path>, options: &Options) -> Result<Status, Rejection> {
    setup::listen_for_signals()?;
    let scratch = Scratch::create();
    let folder = scratch
        .as_ref()
        .map(|scratch| scratch.path().to_owned())
        .map_err(Clone::clone);
    let console = Console::new(Stream::Output);
    let workers = Workers::new(setup::executable()?, folder, options.timeout);
    for spec in workers.survey(igc) {
        let found = workers.open(&spec).map(|device| device.info().clone());
        console.print(&terminal::device(&spec, &found));
    }
    Ok(if interrupt::is_asked() {
        Status::Incomplete
    } else {
        Status::Clean
    })
}

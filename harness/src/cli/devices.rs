//! `zediff devices`.

use zediff_host::scratch::Scratch;

use super::args::Options;
use super::console::{Console, Stream};
use super::setup;
use crate::device::Workers;
use crate::diagnostic::Rejection;
use crate::interrupt;
use crate::report::terminal;
use crate::verdict::Status;

pub fn list(options: &Options) -> Result<Status, Rejection> {
    setup::listen_for_signals()?;
    let scratch = Scratch::create();
    let folder = scratch
        .as_ref()
        .map(|scratch| scratch.path().to_owned())
        .map_err(Clone::clone);
    let console = Console::new(Stream::Output);
    let workers = Workers::new(setup::executable()?, folder, options.timeout);
    for (spec, found) in workers.survey() {
        console.print(&terminal::device(&spec, &found));
    }
    Ok(if interrupt::is_asked() {
        Status::Incomplete
    } else {
        Status::Clean
    })
}

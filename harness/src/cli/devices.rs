//! `zediff devices`.

use super::console::{Console, Stream};
use crate::device;
use crate::report::terminal;
use crate::verdict::Status;

pub fn list() -> Status {
    let console = Console::new(Stream::Output);
    for (spec, found) in device::survey() {
        console.print(&terminal::device(&spec, &found));
    }
    Status::Clean
}

//! What the harness and a worker say to each other. Each message is its length and its encoding.

use std::io::{self, Read, Write};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Api, DeviceInfo, DeviceOutcome, DeviceSpec, Job, Products, Stage, Unavailable};

/// A worker's exit status when zediff's own code has failed, which says nothing against a driver.
pub const OWN_FAULT: i32 = 113;

#[derive(Debug, Serialize, Deserialize)]
pub enum Request<'a> {
    /// How many devices has the system's loader for this API?
    Count(Api),
    Open(DeviceSpec),
    Run(#[serde(borrow)] Job<'a>),
    Products,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Reply {
    Count(usize),
    Opened(Result<DeviceInfo, Unavailable>),
    /// A job goes on, and its next step may take this long.
    Step(Stage, Duration),
    /// After a job that leaves the driver in doubt, the worker is `spent`.
    Done {
        outcome: DeviceOutcome,
        spent: bool,
    },
    Products(Option<Products>),
}

pub fn send(mut stream: impl Write, message: &impl Serialize) -> io::Result<()> {
    const PREFIX: usize = size_of::<u64>();
    let mut frame = postcard::to_extend(message, vec![0; PREFIX]).map_err(io::Error::other)?;
    let length = (frame.len() - PREFIX) as u64;
    frame[..PREFIX].copy_from_slice(&length.to_le_bytes());
    stream.write_all(&frame)
}

/// The encoding of the next message.
pub fn receive(mut stream: impl Read) -> io::Result<Vec<u8>> {
    let mut length = [0; size_of::<u64>()];
    stream.read_exact(&mut length)?;
    let (length, mut frame) = (u64::from_le_bytes(length), Vec::new());
    frame.try_reserve_exact(length as usize)?;
    stream.take(length).read_to_end(&mut frame)?;
    if frame.len() as u64 == length { Ok(frame) } else { Err(io::ErrorKind::UnexpectedEof.into()) }
}

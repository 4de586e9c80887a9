//! What the command and its executor say to each other.
//!
//! The control socket carries a [`Setup`], and then single bytes. Each thread has a connection of
//! its own, on which it sends a [`Request`] and gets [`Event`]s until that work has ended.

use std::borrow::Cow;
use std::ffi::OsString;
use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;

use rustix::io::retry_on_intr;
use rustix::net::{
    self, RecvAncillaryBuffer, RecvAncillaryMessage, SendAncillaryBuffer, SendAncillaryMessage,
};
use serde::{Deserialize, Serialize};
use zediff_host::Shortage;

use crate::internal_error::InternalError;
use crate::signature::Bug;
use crate::suite::{Batch, Plan, ResultRecord, Task, Trial};

/// The first message to an executor.
#[derive(Serialize, Deserialize)]
pub struct Setup {
    pub plan: Plan,
    /// The path of zediff's own executable, for starting workers.
    pub executable: OsString,
    /// The run's scratch folder, or why it has none.
    pub scratch: Result<OsString, Shortage>,
}

/// What a thread of the command asks for.
#[derive(Serialize, Deserialize)]
pub enum Request<'a> {
    Task(Cow<'a, Task>),
    Batch(Cow<'a, Batch>),
}

/// The results of a [`Request`] of the same name.
#[derive(Serialize, Deserialize)]
pub enum Answer {
    Task(Vec<ResultRecord>),
    Batch(Vec<(u64, Trial)>),
}

/// What the executor says about a request. `Done` and `Failed` end it. The others each stand for
/// a method of [`Observer`](crate::suite::Observer), and get its result as an answer.
#[derive(Serialize, Deserialize)]
pub enum Event {
    ShowActivity(String),
    MatchBaseline(Vec<ResultRecord>),
    Update(Vec<ResultRecord>),
    Save(Vec<ResultRecord>),
    WantsReport(usize, Bug),
    Done(Answer),
    Failed(InternalError),
}

/// What the command says to the executor as a whole.
pub enum Control {
    /// Serve this connection too.
    Connect(UnixStream),
    /// Write the log of `ZEDIFF_LOG` to this file.
    LogTo(OwnedFd),
    /// A signal has come.
    Interrupt,
    Quit,
}

const CONNECT: u8 = b'c';
const LOG_TO: u8 = b'l';
const INTERRUPT: u8 = b'i';
const QUIT: u8 = b'q';
const ROOM_FOR_A_DESCRIPTOR: usize = rustix::cmsg_space!(ScmRights(1));

impl Control {
    pub fn send(&self, socket: &UnixStream) -> io::Result<()> {
        let (byte, attached) = match self {
            Self::Connect(connection) => (CONNECT, vec![connection.as_fd()]),
            Self::LogTo(file) => (LOG_TO, vec![file.as_fd()]),
            Self::Interrupt => (INTERRUPT, Vec::new()),
            Self::Quit => (QUIT, Vec::new()),
        };
        let mut room = [MaybeUninit::uninit(); ROOM_FOR_A_DESCRIPTOR];
        let mut attachments = SendAncillaryBuffer::new(&mut room);
        if !attached.is_empty() {
            attachments.push(SendAncillaryMessage::ScmRights(&attached));
        }
        retry_on_intr(|| {
            net::sendmsg(
                socket,
                &[IoSlice::new(&[byte])],
                &mut attachments,
                net::SendFlags::NOSIGNAL,
            )
        })?;
        Ok(())
    }

    /// Returns `None` once the other process has gone.
    pub fn receive(socket: &UnixStream) -> Option<Self> {
        let mut byte = [0];
        let mut room = [MaybeUninit::uninit(); ROOM_FOR_A_DESCRIPTOR];
        let mut attachments = RecvAncillaryBuffer::new(&mut room);
        let flags = net::RecvFlags::CMSG_CLOEXEC;
        retry_on_intr(|| {
            net::recvmsg(
                socket,
                &mut [IoSliceMut::new(&mut byte)],
                &mut attachments,
                flags,
            )
        })
        .ok()?;
        match (byte, attachments.drain().next()) {
            ([CONNECT], Some(RecvAncillaryMessage::ScmRights(mut sockets))) => {
                Some(Self::Connect(sockets.next()?.into()))
            }
            ([LOG_TO], Some(RecvAncillaryMessage::ScmRights(mut files))) => {
                Some(Self::LogTo(files.next()?))
            }
            // The descriptor was dropped on its way, since this process has too many open files.
            ([CONNECT | LOG_TO | QUIT], _) => Some(Self::Quit),
            ([INTERRUPT], _) => Some(Self::Interrupt),
            _ => None,
        }
    }
}

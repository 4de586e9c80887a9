//! Messages between zediff's processes. Each is sent as its length, and then its postcard encoding.

use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::net::UnixStream;

use serde::Serialize;
use serde::de::DeserializeOwned;

pub fn send(mut stream: impl Write, message: &impl Serialize) -> io::Result<()> {
    const PREFIX: usize = size_of::<u64>();
    let mut frame = postcard::to_extend(message, vec![0; PREFIX]).map_err(io::Error::other)?;
    let length = (frame.len() - PREFIX) as u64;
    frame[..PREFIX].copy_from_slice(&length.to_le_bytes());
    stream.write_all(&frame)
}

/// Returns the encoding of the next message.
pub fn receive(mut stream: impl Read) -> io::Result<Vec<u8>> {
    let mut length = [0; size_of::<u64>()];
    stream.read_exact(&mut length)?;
    let length = u64::from_le_bytes(length);

    let mut frame = Vec::new();
    frame.try_reserve_exact(length as usize)?;
    stream.take(length).read_to_end(&mut frame)?;
    if frame.len() as u64 == length {
        Ok(frame)
    } else {
        Err(ErrorKind::UnexpectedEof.into())
    }
}

pub fn decode<T: DeserializeOwned>(frame: &[u8]) -> io::Result<T> {
    postcard::from_bytes(frame).map_err(|error| io::Error::new(ErrorKind::InvalidData, error))
}

pub fn receive_value<T: DeserializeOwned>(stream: impl Read) -> io::Result<T> {
    decode(&receive(stream)?)
}

/// Does as [`receive`] on a socket that has a read timeout. Each time that the timeout runs out,
/// `keeps_waiting` decides whether to go on.
pub fn receive_while(
    socket: &UnixStream,
    keeps_waiting: impl FnMut() -> bool,
) -> io::Result<Vec<u8>> {
    receive(Polled {
        socket,
        keeps_waiting,
    })
}

/// A socket whose reads go on past their timeout for as long as `keeps_waiting` holds.
struct Polled<'a, F> {
    socket: &'a UnixStream,
    keeps_waiting: F,
}

impl<F: FnMut() -> bool> Read for Polled<'_, F> {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        loop {
            match self.socket.read(bytes) {
                Err(error)
                    if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) =>
                {
                    if !(self.keeps_waiting)() {
                        return Err(ErrorKind::TimedOut.into());
                    }
                }
                result => return result,
            }
        }
    }
}

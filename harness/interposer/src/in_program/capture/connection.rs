//! One process's socket to zediff.

use std::fs::File;
use std::io::{self, BufReader, BufWriter, Write};
use std::mem::ManuallyDrop;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::UnixStream;
use std::path::Path;

use super::system;
use crate::files;
use crate::protocol::Message;
use crate::wire::Wire;

pub(super) struct Connection {
    /// This is never closed, because the program may have closed the descriptor and reused it.
    socket: ManuallyDrop<File>,
    inode: u64,
    process: u32,
}

impl Connection {
    pub(super) fn open(folder: &Path) -> io::Result<Connection> {
        // The path of a socket has at most 107 bytes, and that of the folder can be longer.
        let folder = File::open(folder)?;
        let path = format!("/proc/self/fd/{}/{}", folder.as_raw_fd(), files::SOCKET);
        let socket = File::from(OwnedFd::from(UnixStream::connect(path)?));
        Ok(Connection {
            inode: socket.metadata()?.ino(),
            socket: ManuallyDrop::new(socket),
            process: std::process::id(),
        })
    }

    /// Whether the socket is still this process's own: a fork shares it, and a program can close it.
    pub(super) fn is_own(&self) -> bool {
        let metadata = self.socket.metadata();
        self.process == std::process::id() && metadata.is_ok_and(|it| it.ino() == self.inode)
    }

    pub(super) fn send(&mut self, message: &Message) -> io::Result<()> {
        let mut buffered = BufWriter::with_capacity(1 << 15, self);
        message.write(&mut buffered)?;
        buffered.flush()
    }

    pub(super) fn ask<Answer: Wire>(&mut self, message: &Message) -> io::Result<Answer> {
        self.send(message)?;
        // zediff sends nothing after an answer, so the buffer cannot swallow any of the next.
        Answer::read(&mut BufReader::new(&*self.socket))
    }
}

impl Write for Connection {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let socket = self.socket.as_raw_fd();
        // Without this flag, SIGPIPE would kill the program when zediff has died.
        let flags = system::MSG_NOSIGNAL;
        // SAFETY: the pointer and the length are those of a slice.
        let sent = unsafe { system::send(socket, bytes.as_ptr().cast(), bytes.len(), flags) };
        usize::try_from(sent).map_err(|_| io::Error::last_os_error())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

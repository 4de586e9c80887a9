//! Catches what a driver writes to standard output while it runs a kernel that prints.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::os::fd::{AsFd, OwnedFd};
use std::ptr;

use rustix::stdio::dup2_stdout;

/// A faulty kernel may print without end. This is far more than the reference keeps.
const MAX_BYTES: u64 = 16 << 20;

/// While this lives, the process's standard output goes to a file of its own.
pub struct Capture {
    file: File,
    original: OwnedFd,
}

impl Capture {
    pub fn start() -> io::Result<Self> {
        flush_c_streams();
        let capture = Self {
            file: tempfile::tempfile()?,
            original: io::stdout().as_fd().try_clone_to_owned()?,
        };
        dup2_stdout(&capture.file)?;
        Ok(capture)
    }

    pub fn finish(mut self) -> io::Result<Vec<u8>> {
        flush_c_streams();
        let mut bytes = Vec::new();
        self.file.rewind()?;
        (&self.file).take(MAX_BYTES).read_to_end(&mut bytes)?;
        // Text that a full disk has cut short would look like a bug in the driver.
        zediff_host::disk::check([bytes.len() as u64]).map_err(io::Error::other)?;
        Ok(bytes)
    }
}

impl Drop for Capture {
    fn drop(&mut self) {
        // If this fails, later messages of the driver are lost, and nothing worse.
        let _ = dup2_stdout(&self.original);
    }
}

fn flush_c_streams() {
    // SAFETY: a null pointer asks for every open stream to be flushed.
    unsafe { libc::fflush(ptr::null_mut()) };
}

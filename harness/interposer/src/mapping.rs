//! Memory that is mapped for reading and writing. The standard library cannot do that.

use std::ffi::{c_int, c_void};
use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::ptr::null_mut;

const PROT_READ_WRITE: c_int = 3;
const MAP_SHARED: c_int = 1;

unsafe extern "C" {
    fn mmap(
        at: *mut c_void,
        len: usize,
        prot: c_int,
        flags: c_int,
        fd: c_int,
        off: i64,
    ) -> *mut c_void;
}

/// Maps the start of a file, and shares it with every process that does the same.
pub(crate) fn of_file(file: &File, size: usize) -> io::Result<*mut c_void> {
    map(size, MAP_SHARED, file.as_raw_fd())
}

fn map(size: usize, flags: c_int, descriptor: c_int) -> io::Result<*mut c_void> {
    // SAFETY: the kernel chooses the address, so no existing mapping is replaced.
    let address = unsafe { mmap(null_mut(), size, PROT_READ_WRITE, flags, descriptor, 0) };
    if address as isize == -1 {
        return Err(io::Error::last_os_error());
    }
    Ok(address)
}

#[cfg(any(in_program, clippy, test))]
pub(crate) mod anonymous {
    use super::*;

    const MAP_PRIVATE_ANONYMOUS: c_int = 0x22;

    unsafe extern "C" {
        fn munmap(start: *mut c_void, len: usize) -> c_int;
    }

    /// Pages of zeros, which are unmapped when this is dropped.
    pub(crate) struct Mapping {
        pub(crate) start: usize,
        size: usize,
    }

    impl Mapping {
        pub(crate) fn new(size: usize) -> io::Result<Mapping> {
            let start = map(size, MAP_PRIVATE_ANONYMOUS, -1)? as usize;
            Ok(Mapping { start, size })
        }
    }

    impl Drop for Mapping {
        fn drop(&mut self) {
            // SAFETY: this is the mapping that `new` made, and its owner has given it up.
            unsafe { munmap(self.start as *mut c_void, self.size) };
        }
    }
}

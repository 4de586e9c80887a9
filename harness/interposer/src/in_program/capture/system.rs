//! The functions of the C library that the standard library does not offer.

use std::ffi::{CStr, OsStr, c_char, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

pub(crate) const MSG_NOSIGNAL: c_int = 0x4000;

#[repr(C)]
struct DlInfo {
    file: *const c_char,
    base: *mut c_void,
    symbol: *const c_char,
    address: *mut c_void,
}

unsafe extern "C" {
    pub(crate) fn send(socket: c_int, bytes: *const c_void, length: usize, flags: c_int) -> isize;
    pub(crate) safe fn atexit(function: extern "C" fn()) -> c_int;
    fn dladdr(address: *const c_void, info: *mut DlInfo) -> c_int;
}

/// The file of the loaded library that `address` lies in.
pub(crate) fn library_at(address: *const c_void) -> Option<PathBuf> {
    let mut info = DlInfo {
        file: std::ptr::null(),
        base: std::ptr::null_mut(),
        symbol: std::ptr::null(),
        address: std::ptr::null_mut(),
    };
    // SAFETY: `dladdr` only compares the address, and `info` has the layout of `Dl_info`.
    let is_found = unsafe { dladdr(address, &mut info) } != 0;
    if !is_found || info.file.is_null() {
        return None;
    }
    // SAFETY: the dynamic linker keeps the name, with its NUL, while the library is loaded.
    let file = unsafe { CStr::from_ptr(info.file) };
    Some(OsStr::from_bytes(file.to_bytes()).into())
}

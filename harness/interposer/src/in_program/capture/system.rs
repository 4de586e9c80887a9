//! The functions of the C library that the standard library does not offer.

use std::ffi::{CStr, CString, OsStr, c_char, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

pub(crate) const MSG_NOSIGNAL: c_int = 0x4000;

const CLOCK_MONOTONIC_RAW: c_int = 4;
const RTLD_LAZY: c_int = 1;
const RTLD_NOLOAD: c_int = 4;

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
    safe fn clock_gettime(clock: c_int, seconds_and_nanoseconds: &mut [i64; 2]) -> c_int;
    fn dladdr(address: *const c_void, info: *mut DlInfo) -> c_int;
    fn dlopen(file: *const c_char, flags: c_int) -> *mut c_void;
    fn dlsym(library: *mut c_void, name: *const c_char) -> *mut c_void;
}

/// Reads the clock that Intel's driver gives as the host's.
pub(crate) fn monotonic_nanoseconds() -> u64 {
    let mut time = [0; 2];
    clock_gettime(CLOCK_MONOTONIC_RAW, &mut time);
    let [seconds, nanoseconds] = time;
    (seconds * 1_000_000_000 + nanoseconds) as u64
}

/// A shared library, which is never unloaded.
#[derive(Clone, Copy)]
pub(crate) struct Library(usize);

impl Library {
    /// Loads a library that the program would have loaded without zediff.
    pub(crate) fn open(file: &OsStr) -> Option<Library> {
        Library::with_flags(&CString::new(file.as_bytes()).ok()?, RTLD_LAZY)
    }

    /// Finds a library that the program has loaded.
    pub(crate) fn loaded(name: &CStr) -> Option<Library> {
        Library::with_flags(name, RTLD_LAZY | RTLD_NOLOAD)
    }

    fn with_flags(file: &CStr, flags: c_int) -> Option<Library> {
        // SAFETY: the name is a C string, and the library's constructors are meant to run here.
        let handle = unsafe { dlopen(file.as_ptr(), flags) };
        (!handle.is_null()).then_some(Library(handle as usize))
    }

    pub(crate) fn symbol(self, name: &CStr) -> Option<*mut c_void> {
        // SAFETY: the handle is one that `dlopen` gave, and the name is a C string.
        let address = unsafe { dlsym(self.0 as *mut c_void, name.as_ptr()) };
        (!address.is_null()).then_some(address)
    }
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

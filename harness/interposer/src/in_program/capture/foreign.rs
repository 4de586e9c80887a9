//! Reads the arrays and strings that a program passes by pointer.

use std::ffi::{CStr, c_char};

/// The array at `start`, or an empty one for a null pointer.
///
/// # Safety
/// `start` is null, or points to `length` values that outlive the result.
pub(crate) unsafe fn array<'a, T>(start: *const T, length: usize) -> &'a [T] {
    if start.is_null() || length == 0 {
        return &[];
    }
    // SAFETY: the caller promises this.
    unsafe { std::slice::from_raw_parts(start, length) }
}

/// The string at `start`, or an empty one for a null pointer.
///
/// # Safety
/// `start` is null, or points to a string that ends with a NUL.
pub(crate) unsafe fn text(start: *const c_char) -> String {
    if start.is_null() {
        return String::new();
    }
    // SAFETY: the caller promises this.
    let text = unsafe { CStr::from_ptr(start) };
    text.to_string_lossy().into_owned()
}

/// The string in `bytes`, up to the first NUL.
pub(crate) fn text_in(bytes: &[u8]) -> String {
    let text = bytes.split(|&byte| byte == 0).next().unwrap_or_default();
    String::from_utf8_lossy(text).into_owned()
}

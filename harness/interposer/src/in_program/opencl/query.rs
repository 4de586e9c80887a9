//! Asks the driver about its objects, and answers such questions.

use std::ptr::null_mut;

use super::api::{CL_INVALID_VALUE, CL_SUCCESS, Pointer, Status};
use crate::in_program::Handle;
use crate::in_program::capture::foreign;

/// One of the `clGet...Info` functions.
pub(super) type Getter = unsafe fn(Handle, u32, usize, Pointer, *mut usize) -> Status;

/// A type for which any bytes are a value.
pub(super) trait Plain: Copy + Default {}
impl Plain for u8 {}
impl Plain for i32 {}
impl Plain for u32 {}
impl Plain for [u32; 2] {}
impl Plain for u64 {}
impl Plain for usize {}
impl Plain for Handle {}

pub(super) fn value<T: Plain>(get: Getter, of: Handle, name: u32) -> Option<T> {
    let mut value = T::default();
    // SAFETY: the handle is valid, and the driver writes no more than the size of `value`.
    let status = unsafe {
        get(
            of,
            name,
            size_of::<T>(),
            (&raw mut value).cast(),
            null_mut(),
        )
    };
    (status == CL_SUCCESS).then_some(value)
}

/// The values of a property that is an array, or none if the driver refuses.
pub(super) fn list<T: Plain>(get: Getter, of: Handle, name: u32) -> Vec<T> {
    let mut size = 0;
    // SAFETY: the handle is valid, and the driver writes only `size`.
    if unsafe { get(of, name, 0, null_mut(), &mut size) } != CL_SUCCESS {
        return Vec::new();
    }
    let mut values = vec![T::default(); size.div_ceil(size_of::<T>())];
    // SAFETY: the handle is valid, and `values` has room for `size` bytes.
    if unsafe { get(of, name, size, values.as_mut_ptr().cast(), null_mut()) } != CL_SUCCESS {
        return Vec::new();
    }
    values
}

pub(super) fn text(get: Getter, of: Handle, name: u32) -> String {
    foreign::text_in(&list::<u8>(get, of, name))
}

/// Answers as one of the `clGet...Info` functions does.
///
/// # Safety
/// `to` is null or has `room` bytes, and `size` is null or valid.
pub(super) unsafe fn answer(value: &[u8], room: usize, to: *mut u8, size: *mut usize) -> Status {
    if !to.is_null() {
        if room < value.len() {
            return CL_INVALID_VALUE;
        }
        // SAFETY: the caller promises this.
        unsafe { to.copy_from(value.as_ptr(), value.len()) };
    }
    if !size.is_null() {
        // SAFETY: the caller promises this.
        unsafe { size.write(value.len()) };
    }
    CL_SUCCESS
}

//! Reads and writes through the pointers that a program passes.

use crate::in_program::capture::foreign;
use crate::in_program::level_zero::api::*;
use crate::in_program::level_zero::virtual_gpu::{ZeResult, require, service};
use crate::protocol::virtual_gpu::{Structure, Violation};

/// # Safety
/// `pointer` is null, or valid for as long as the result is used.
pub(super) unsafe fn given<'a, T>(pointer: *const T) -> ZeResult<&'a T> {
    // SAFETY: the caller promises this.
    unsafe { pointer.as_ref() }.ok_or(ZE_RESULT_ERROR_INVALID_NULL_POINTER)
}

/// # Safety
/// `start` is null, or points to `length` values that outlive the result.
pub(super) unsafe fn given_array<'a, T>(start: *const T, length: usize) -> ZeResult<&'a [T]> {
    require(!start.is_null(), ZE_RESULT_ERROR_INVALID_NULL_POINTER)?;
    // SAFETY: the caller promises this.
    Ok(unsafe { foreign::array(start, length) })
}

/// Does as [`given`] for a structure that should have this `stype`.
///
/// # Safety
/// As for [`given`], and `T` starts with a [`Header`].
pub(super) unsafe fn descriptor<'a, T>(pointer: *const T, stype: u32) -> ZeResult<&'a T> {
    // SAFETY: the caller promises this.
    unsafe {
        let found = given(pointer.cast::<Header>())?.stype;
        if found != stype {
            service::tolerate(Violation::WrongStype, || {
                format!("a structure that has {found:#x} in place of {stype:#x}")
            });
        }
        given(pointer)
    }
}

/// Stores what `make` gives. Nothing is made if there is no place for it.
///
/// # Safety
/// `to` is null, or valid.
pub(super) unsafe fn answer_with<T>(to: *mut T, make: impl FnOnce() -> ZeResult<T>) -> ZeResult {
    require(!to.is_null(), ZE_RESULT_ERROR_INVALID_NULL_POINTER)?;
    // SAFETY: the caller promises this.
    unsafe { to.write(make()?) };
    Ok(())
}

/// # Safety
/// `to` is null, or valid.
pub(super) unsafe fn answer<T>(to: *mut T, value: T) -> ZeResult {
    // SAFETY: the caller promises this.
    unsafe { answer_with(to, || Ok(value)) }
}

/// Stores a value that the program need not ask for.
///
/// # Safety
/// `to` is null, or valid.
pub(super) unsafe fn answer_if_asked<T>(to: *mut T, value: T) {
    // SAFETY: the caller promises this.
    let _ = unsafe { answer(to, value) };
}

/// Gives the size of a text with its NUL, or as much of the text as there is room for.
///
/// # Safety
/// `size` is null or valid, and `to` is null or has room for that many bytes.
pub(super) unsafe fn answer_with_text(text: &str, size: *mut usize, to: *mut u8) -> ZeResult {
    // SAFETY: the caller promises this.
    unsafe {
        let room = *given(size)?;
        if to.is_null() || room == 0 {
            return answer(size, text.len() + 1);
        }
        let length = text.len().min(room - 1);
        to.copy_from(text.as_ptr(), length);
        to.add(length).write(0);
        answer(size, length + 1)
    }
}

/// Fills in a structure of this `stype`, and those that are chained to it. Any that is not among
/// `known` is passed over.
///
/// # Safety
/// `to` is null or is that structure, and each in its chain is what its own `stype` says.
pub(super) unsafe fn fill_in(to: *mut Header, stype: u32, known: &[Structure]) -> ZeResult {
    let fill = |to: *mut Header, stype: u32| {
        if let Some(Structure { fields, .. }) = known.iter().find(|it| it.stype == stype) {
            // SAFETY: the structure is of this type, so it has these bytes after its header.
            unsafe {
                to.add(1)
                    .cast::<u8>()
                    .copy_from(fields.as_ptr(), fields.len())
            };
        }
    };
    // SAFETY: the caller promises this.
    unsafe {
        let mut next = descriptor(to, stype)?.next;
        fill(to, stype);
        while let Some(&header) = next.as_ref() {
            fill(next, header.stype);
            next = header.next;
        }
    }
    Ok(())
}

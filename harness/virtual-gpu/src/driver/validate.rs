//! Checks the arguments of the C functions, and turns their pointers into references.

use std::ffi::{CStr, c_char, c_void};
use std::ops::Deref;
use std::slice;

use zediff_level_zero::Code;
use zediff_level_zero::sys::Tagged;

/// A value, or the `ze_result_t` that the C function is to return.
pub type ZeResult<T = ()> = Result<T, Code>;

pub fn require(condition: bool, otherwise: Code) -> ZeResult {
    if condition { Ok(()) } else { Err(otherwise) }
}

pub fn non_null<T>(pointer: Option<T>) -> ZeResult<T> {
    pointer.ok_or(Code::ERROR_INVALID_NULL_POINTER)
}

/// Checks that a structure is present and has the `stype` of its kind.
pub fn check_stype<T: Tagged, R: Deref<Target = T>>(structure: Option<R>) -> ZeResult<R> {
    let structure = non_null(structure)?;
    require(structure.is_well_tagged(), Code::ERROR_INVALID_ARGUMENT)?;
    Ok(structure)
}

/// Follows a chain of `pNext` pointers to the first structure with this `stype`.
///
/// # Safety
/// Each pointer must be null or lead to a writable structure that starts with `stype` and `pNext`.
/// One with this `stype` must be a `T`.
pub unsafe fn find_in_chain<'a, T: Tagged>(mut next: *mut c_void, stype: u32) -> Option<&'a mut T> {
    #[repr(C)]
    struct Link {
        stype: u32,
        next: *mut c_void,
    }

    // SAFETY: every structure of the chain starts as a `Link` does.
    while let Some(link) = unsafe { next.cast::<Link>().as_ref() } {
        if link.stype == stype {
            // SAFETY: the caller promises that this structure is a `T`.
            return unsafe { next.cast::<T>().as_mut() };
        }
        next = link.next;
    }
    None
}

/// # Safety
/// The pointer must be null or a C string.
pub unsafe fn c_string<'a>(pointer: *const c_char) -> Option<&'a CStr> {
    if pointer.is_null() {
        return None;
    }
    // SAFETY: the pointer is not null, so the caller promises a C string.
    Some(unsafe { CStr::from_ptr(pointer) })
}

/// # Safety
/// The pointer must be null, or lead to `count` entries.
pub unsafe fn c_array<'a, T>(pointer: *const T, count: usize) -> Option<&'a [T]> {
    if pointer.is_null() {
        return None;
    }
    // SAFETY: the pointer is not null, so the caller promises `count` entries.
    Some(unsafe { slice::from_raw_parts(pointer, count) })
}

/// Starts to answer a query for a list of `available` items, and returns the entries to fill in.
///
/// A caller that passes no array or a count of 0 is told the list's length, and has no entries.
/// Any other caller gets as many items as it has room for.
///
/// # Safety
/// `array` must be null, or hold `count` initialised entries.
pub unsafe fn entries_to_fill<'a, T>(
    count: Option<&mut u32>,
    array: *mut T,
    available: usize,
) -> ZeResult<&'a mut [T]> {
    let count = non_null(count)?;
    if *count == 0 || array.is_null() {
        *count = available as u32;
        return Ok(&mut []);
    }
    *count = (*count).min(available as u32);
    // SAFETY: the caller has room for at least this many entries.
    Ok(unsafe { slice::from_raw_parts_mut(array, *count as usize) })
}

/// Answers a query for a list by copying `items`, as [`entries_to_fill`] describes.
///
/// # Safety
/// `array` must be null, or hold `count` initialised entries.
pub unsafe fn return_list<T: Copy>(
    count: Option<&mut u32>,
    array: *mut T,
    items: &[T],
) -> ZeResult {
    // SAFETY: the caller makes the same promise.
    let entries = unsafe { entries_to_fill(count, array, items.len()) }?;
    entries.copy_from_slice(&items[..entries.len()]);
    Ok(())
}

//! Wraps the functions of extensions, which a program asks for by name and calls past the layer.
//!
//! Each platform has its own function for a name. A wrapper is told nothing but the arguments, so
//! there is a copy of it for each of a few platforms.

use std::ffi::CStr;
use std::sync::atomic::{AtomicPtr, Ordering::SeqCst};

use super::api::{self, *};
use super::{kernels, memory, programs, queues};
use crate::in_program::Handle;
use crate::in_program::capture::foreign;
use crate::protocol::{Code, MemoryKind};

/// How many platforms can have a function of one name.
const COPIES: usize = 4;

type Originals = [AtomicPtr<std::ffi::c_void>; COPIES];

pub(super) fn intercept(table: &mut [Pointer]) {
    api::clGetExtensionFunctionAddress::replace(table, find);
    api::clGetExtensionFunctionAddressForPlatform::replace(table, find_for_platform);
}

unsafe extern "C" fn find(name: Text) -> Pointer {
    // SAFETY: the argument is the program's.
    unsafe { wrap(name, clGetExtensionFunctionAddress(name)) }
}

unsafe extern "C" fn find_for_platform(platform: Handle, name: Text) -> Pointer {
    // SAFETY: the arguments are the program's.
    unsafe {
        wrap(
            name,
            clGetExtensionFunctionAddressForPlatform(platform, name),
        )
    }
}

/// The copy of a wrapper that calls `original`, or `original` itself if all copies are taken.
fn copy_for(original: Pointer, originals: &Originals, copies: [Pointer; COPIES]) -> Pointer {
    for (slot, copy) in originals.iter().zip(copies) {
        let taken = slot.compare_exchange(std::ptr::null_mut(), original, SeqCst, SeqCst);
        if taken.is_ok() || taken == Err(original) {
            return copy;
        }
    }
    original
}

/// Defines `wrap`. In each body, the name after `=` calls the platform's own function.
macro_rules! wrappers {
    ($($name:literal($($parameter:ident: $type:ty),*) -> $result:ty = $call:ident $body:block)*) => {
        /// # Safety
        /// `original` is null, or what a platform gave for the string `name`.
        unsafe fn wrap(name: Text, original: Pointer) -> Pointer {
            if original.is_null() {
                return original;
            }
            // SAFETY: the platform has just read the name.
            let name = unsafe { CStr::from_ptr(name) };
            $(if name == $name {
                static ORIGINALS: Originals = [const { AtomicPtr::new(std::ptr::null_mut()) }; COPIES];
                unsafe extern "C" fn wrapper<const COPY: usize>($($parameter: $type),*) -> $result {
                    type Function = unsafe extern "C" fn($($type),*) -> $result;
                    let original = ORIGINALS[COPY].load(SeqCst);
                    // SAFETY: a copy is handed out only once its slot holds the function of this
                    // name, and the arguments are the program's.
                    let $call = || unsafe {
                        std::mem::transmute::<Pointer, Function>(original)($($parameter),*)
                    };
                    $body
                }
                let copies = [wrapper::<0>, wrapper::<1>, wrapper::<2>, wrapper::<3>];
                return copy_for(original, &ORIGINALS, copies.map(|copy| copy as Pointer));
            })*
            original
        }
    };
}

wrappers! {
    c"clHostMemAllocINTEL"(
        context: Handle, properties: Pointer, size: usize, alignment: u32, status: *mut Status
    ) -> Pointer = call {
        let address = call();
        memory::note_allocation(context, MemoryKind::Host, address, size);
        address
    }
    c"clDeviceMemAllocINTEL"(
        context: Handle, device: Handle, properties: Pointer, size: usize, alignment: u32,
        status: *mut Status
    ) -> Pointer = call {
        let address = call();
        memory::note_allocation(context, MemoryKind::Device, address, size);
        address
    }
    c"clSharedMemAllocINTEL"(
        context: Handle, device: Handle, properties: Pointer, size: usize, alignment: u32,
        status: *mut Status
    ) -> Pointer = call {
        let address = call();
        memory::note_allocation(context, MemoryKind::Shared, address, size);
        address
    }
    c"clMemFreeINTEL"(context: Handle, address: Pointer) -> Status = call {
        memory::forget_allocation(address);
        call()
    }
    c"clMemBlockingFreeINTEL"(context: Handle, address: Pointer) -> Status = call {
        memory::forget_allocation(address);
        call()
    }
    c"clSetKernelArgMemPointerINTEL"(kernel: Handle, index: u32, address: Pointer) -> Status = call {
        let status = call();
        if status == CL_SUCCESS {
            kernels::note_address(kernel, index, address);
        }
        status
    }
    c"clSetKernelArgDevicePointerEXT"(kernel: Handle, index: u32, address: Pointer) -> Status = call {
        let status = call();
        if status == CL_SUCCESS {
            kernels::note_address(kernel, index, address);
        }
        status
    }
    c"clCreateBufferWithPropertiesINTEL"(
        context: Handle, properties: Pointer, flags: u64, size: usize, host: Pointer,
        status: *mut Status
    ) -> Handle = call {
        memory::OBJECTS.note(call())
    }
    c"clCreateCommandQueueWithPropertiesKHR"(
        context: Handle, device: Handle, properties: Pointer, status: *mut Status
    ) -> Handle = call {
        queues::note(context, call())
    }
    c"clCreateProgramWithILKHR"(
        context: Handle, bytes: *const u8, length: usize, status: *mut Status
    ) -> Handle = call {
        let program = call();
        if !program.is_null() {
            // SAFETY: the driver has just read these bytes.
            let bytes = unsafe { foreign::array(bytes, length) };
            programs::note(program, Code::Binary(bytes.to_vec()));
        }
        program
    }
}

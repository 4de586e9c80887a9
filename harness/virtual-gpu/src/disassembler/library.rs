//! Calls `libiga64`, as its `iga.h` declares it. The process ends straight afterwards, so nothing
//! is released.

use std::ffi::{CStr, OsString, c_char, c_int, c_void};
use std::{io, ptr};

use libloading::Library;

use crate::platform::GpuTarget;

const SUCCESS: c_int = 0;
const PRINT_HEX_FLOATS: u32 = 0x4;

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error("libiga64 (on Debian, `apt install libigc1`) could not be loaded: {0}")]
    NoLibrary(String),
    #[error("this libiga64 is too old for {}", .0.product())]
    UnknownGpu(GpuTarget),
    #[error("libiga64 gave the status {0}")]
    Refused(c_int),
    #[error(transparent)]
    File(#[from] io::Error),
}

/// `iga_context_options_t`.
#[repr(C)]
struct ContextOptions {
    size: usize,
    generation: u32,
}

/// `iga_disassemble_options_t`.
#[repr(C)]
#[derive(Default)]
struct DisassembleOptions {
    size: u32,
    formatting: u32,
    /// The other options, whose defaults are all zero.
    rest: [u32; 4],
}

type CreateContext = unsafe extern "C" fn(*const ContextOptions, *mut *mut c_void) -> c_int;
type Disassemble = unsafe extern "C" fn(
    context: *mut c_void,
    options: *const DisassembleOptions,
    code: *const u8,
    code_size: u32,
    name_label: *const c_void,
    name_label_context: *mut c_void,
    text: *mut *const c_char,
) -> c_int;

pub fn disassemble(library: &Library, target: GpuTarget, code: &[u8]) -> Result<Vec<u8>, Failure> {
    let no_symbol = |error: libloading::Error| Failure::NoLibrary(error.to_string());
    // SAFETY: this is the function's type in `iga.h`.
    let create =
        unsafe { library.get::<CreateContext>("iga_context_create") }.map_err(no_symbol)?;
    // SAFETY: this is the function's type in `iga.h`.
    let run =
        unsafe { library.get::<Disassemble>("iga_context_disassemble") }.map_err(no_symbol)?;

    let options = ContextOptions {
        size: size_of::<ContextOptions>(),
        generation: target.platform().architecture.iga_generation,
    };
    let mut context = ptr::null_mut();
    // SAFETY: both pointers are to variables of the declared types.
    if unsafe { create(&options, &mut context) } != SUCCESS {
        return Err(Failure::UnknownGpu(target));
    }

    let options = DisassembleOptions {
        size: size_of::<DisassembleOptions>() as u32,
        formatting: PRINT_HEX_FLOATS,
        ..DisassembleOptions::default()
    };
    let code_size = u32::try_from(code.len()).map_err(io::Error::other)?;
    let mut text = ptr::null();
    let (no_function, no_data) = (ptr::null(), ptr::null_mut());
    // SAFETY: the context is live, the code has that size, and labels need no function to name
    // them.
    let status = unsafe {
        run(
            context,
            &options,
            code.as_ptr(),
            code_size,
            no_function,
            no_data,
            &mut text,
        )
    };
    if status != SUCCESS || text.is_null() {
        return Err(Failure::Refused(status));
    }
    // SAFETY: after a success, `text` is a C string that lives as long as the context.
    Ok(unsafe { CStr::from_ptr(text) }.to_bytes().to_vec())
}

/// Loads the first of `libraries` that can be loaded.
pub fn load_first(libraries: &[OsString]) -> Result<Library, Failure> {
    let mut reason = String::new();
    for name in libraries {
        // SAFETY: the library's initialisers only build its own tables.
        match unsafe { Library::new(name) } {
            Ok(library) => return Ok(library),
            Err(error) => {
                reason = std::error::Error::source(&error)
                    .unwrap_or(&error)
                    .to_string()
            }
        }
    }
    Err(Failure::NoLibrary(reason))
}

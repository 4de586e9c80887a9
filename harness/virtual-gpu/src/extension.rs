//! The driver's private extension, for what the standard API cannot say. It is also how a caller learns that a device
//! behind the system's loader is emulated.
//!
//! It is one C function, which takes an encoded request and hands an encoded reply to a callback.

use std::ffi::{CStr, c_void};
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use zediff_level_zero::Driver;

use crate::compiler::{Unusable, Versions};

pub(crate) const FUNCTION_NAME: &CStr = c"zediffVirtualGpuExchange";

pub(crate) type Receive =
    unsafe extern "C" fn(receiver: *mut c_void, reply: *const u8, size: usize);
pub(crate) type Exchange =
    unsafe extern "C" fn(request: *const u8, size: usize, receive: Receive, receiver: *mut c_void);

#[derive(Serialize, Deserialize)]
pub(crate) enum Request {
    ChooseCompiler(Option<PathBuf>),
    SetLimits(Limits),
    TakeNotes,
}

/// When to give up.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Limits {
    /// For one build.
    pub build_time: Duration,
    /// For one launch.
    pub time: Duration,
    /// For all the threads of one launch together.
    pub instructions: u64,
    /// How many of the host's cores one launch may use.
    pub cores: u64,
}

impl Default for Limits {
    fn default() -> Self {
        let day = Duration::from_secs(24 * 60 * 60);
        Self {
            build_time: day,
            time: day,
            instructions: u64::MAX,
            cores: 1,
        }
    }
}

/// What the driver has seen since it was last asked.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Notes {
    /// The real reason behind the last error code.
    pub mishap: Option<Mishap>,
    /// For each launch that stored outside every allocation, the first such address and its instruction.
    pub unmapped_stores: Vec<(u64, String)>,
    /// Rules of the hardware that results rest on, and that are only inferred.
    pub caveats: Vec<String>,
}

/// Why a call failed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Mishap {
    /// The emulator or this machine lacks something. It says nothing against the compiler.
    Unsupported(String),
    /// The compiler's process died.
    CompilerDied(String),
    /// The compiler was stopped when the time was up.
    CompilerHung(String),
    /// A launch ran more than this many instructions.
    TooManyInstructions(u64),
    /// A launch was stopped after this long.
    OutOfTime(Duration),
    /// The compiler had too little memory or disk.
    Shortage(String),
}

/// The caller's end of the extension.
#[derive(Clone, Copy, Debug)]
pub struct Extension(Exchange);

/// The driver answered in a form that this build does not know.
#[derive(Clone, Copy, Debug, thiserror::Error)]
#[error("the virtual GPU's library comes from another release of zediff")]
pub struct Mismatch;

impl Extension {
    /// `None` for any driver but the virtual GPU.
    pub fn of(driver: &Driver) -> Option<Self> {
        let address = driver.extension_function(FUNCTION_NAME)?;
        // SAFETY: only this crate has a function of that name, and this is its type.
        Some(Self(unsafe {
            std::mem::transmute::<*mut c_void, Exchange>(address.as_ptr())
        }))
    }

    /// Uses the IGC below `prefix`, or the system's. The answer is its versions, or what is missing.
    pub fn choose_compiler(
        self,
        prefix: Option<&Path>,
    ) -> Result<Result<Versions, Unusable>, Mismatch> {
        self.ask(&Request::ChooseCompiler(prefix.map(Path::to_owned)))
    }

    /// Sets the limits on later builds and launches.
    pub fn set_limits(self, limits: Limits) -> Result<(), Mismatch> {
        self.ask(&Request::SetLimits(limits))
    }

    /// The notes, which the driver then forgets.
    pub fn take_notes(self) -> Result<Notes, Mismatch> {
        self.ask(&Request::TakeNotes)
    }

    fn ask<T: DeserializeOwned>(self, request: &Request) -> Result<T, Mismatch> {
        unsafe extern "C" fn receive(receiver: *mut c_void, reply: *const u8, size: usize) {
            // SAFETY: `receiver` is the `reply` below, and the driver passes a slice of its own.
            unsafe {
                *receiver.cast::<Option<Vec<u8>>>() =
                    Some(std::slice::from_raw_parts(reply, size).to_vec())
            };
        }
        let request = postcard::to_stdvec(request).map_err(|_| Mismatch)?;
        let mut reply: Option<Vec<u8>> = None;
        // SAFETY: the request and the reply outlive the call, and the driver keeps neither.
        unsafe {
            self.0(
                request.as_ptr(),
                request.len(),
                receive,
                (&raw mut reply).cast(),
            )
        };
        postcard::from_bytes(&reply.ok_or(Mismatch)?).map_err(|_| Mismatch)
    }
}

//! The driver's private extension, for what the standard API cannot say. It is also how a caller
//! learns that a device behind the system's loader is emulated.
//!
//! The extension is one C function, which takes a request and hands a reply to a callback. Both are
//! encoded with postcard, so the order of fields and variants is part of the protocol.

use std::ffi::{CStr, c_void};
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use zediff_level_zero::{Code, Driver};

use crate::compiler::{Unusable, Versions};
use crate::platform::GpuTarget;

pub(crate) const FUNCTION_NAME: &CStr = c"zediffVirtualGpuExchange";

/// The caller's callback, which copies the reply. `receiver` is passed through unchanged.
pub(crate) type Receive =
    unsafe extern "C" fn(receiver: *mut c_void, reply: *const u8, size: usize);
/// The extension's function.
pub(crate) type Exchange =
    unsafe extern "C" fn(request: *const u8, size: usize, receive: Receive, receiver: *mut c_void);

#[derive(Serialize, Deserialize)]
pub(crate) enum Request {
    ChooseCompiler(Option<PathBuf>),
    SetLimits(Limits),
    TakeNotes,
    SetBuildTime(Duration),
    CompileSource { source: String, options: String },
    ChooseTarget(GpuTarget),
}

/// What Intel's compiler made of OpenCL C.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SourceBuild {
    /// A native binary for the driver, or `None` if the compiler refused the source.
    pub native_binary: Option<String>,
    /// The build log.
    pub log: String,
}

/// The limits on builds and launches.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Limits {
    /// The time limit for one launch. It holds for one build too, until
    /// [`Extension::set_build_time`] is called.
    pub time: Duration,
    /// The most instructions that all the threads of one launch may run together.
    pub instructions: u64,
    /// How many of the host's cores one launch may use.
    pub cores: u64,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            time: Duration::from_secs(24 * 60 * 60),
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
    /// For each launch that stored outside every allocation, the first such address and its
    /// instruction.
    pub unmapped_stores: Vec<(u64, String)>,
    /// Rules of the hardware that results rest on, and that are only inferred.
    pub caveats: Vec<String>,
}

/// Why a call failed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Mishap {
    /// The emulator or this machine lacks something. This is no evidence of a bug in the compiler.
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

impl Mishap {
    /// The standard code that a driver returns for this.
    pub(crate) fn nearest_code(&self) -> Code {
        match self {
            Self::Unsupported(_) => Code::ERROR_UNSUPPORTED_FEATURE,
            Self::Shortage(_) => Code::ERROR_OUT_OF_HOST_MEMORY,
            Self::CompilerDied(_) | Self::CompilerHung(_) => Code::ERROR_MODULE_BUILD_FAILURE,
            Self::TooManyInstructions(_) | Self::OutOfTime(_) => Code::ERROR_DEVICE_LOST,
        }
    }

    /// What a driver writes into the log of a build that ended in this.
    pub(crate) fn build_log(&self) -> String {
        match self {
            // Intel's driver begins its log with these words when it catches a crash of IGC.
            Self::CompilerDied(message) => format!("IGC: Internal Compiler Error: {message}"),
            Self::CompilerHung(message) | Self::Unsupported(message) | Self::Shortage(message) => {
                message.clone()
            }
            Self::TooManyInstructions(_) | Self::OutOfTime(_) => String::new(),
        }
    }
}

/// The caller's end of the extension.
#[derive(Clone, Copy, Debug)]
pub struct Extension(Exchange);

/// The driver answered in a form that this build does not know.
#[derive(Clone, Copy, Debug, thiserror::Error)]
#[error("the virtual GPU's library comes from another release of zediff")]
pub struct Mismatch;

impl Extension {
    /// Finds the extension. Returns `None` for any driver but the virtual GPU.
    pub fn of(driver: &Driver) -> Option<Self> {
        let address = driver.extension_function(FUNCTION_NAME)?;
        // SAFETY: only this crate has a function of that name, and this is its type.
        let exchange = unsafe { std::mem::transmute::<*mut c_void, Exchange>(address.as_ptr()) };
        Some(Self(exchange))
    }

    /// Makes the device this GPU. It must be called before a compiler is chosen.
    pub fn choose_target(self, target: GpuTarget) -> Result<(), Mismatch> {
        self.call(&Request::ChooseTarget(target))
    }

    /// Uses the IGC below `prefix`, or the system's. The inner result holds its versions, or says
    /// what is missing.
    pub fn open_compiler(
        self,
        prefix: Option<&Path>,
    ) -> Result<Result<Versions, Unusable>, Mismatch> {
        self.call(&Request::ChooseCompiler(prefix.map(Path::to_owned)))
    }

    /// Does as [`Self::open_compiler`], but gives the reason for a failure only as text.
    pub fn choose_compiler(
        self,
        prefix: Option<&Path>,
    ) -> Result<Result<Versions, String>, Mismatch> {
        let opened = self.open_compiler(prefix)?;
        Ok(opened.map_err(|reason| reason.to_string()))
    }

    /// Sets the limits on later builds and launches.
    pub fn set_limits(self, limits: Limits) -> Result<(), Mismatch> {
        self.call(&Request::SetLimits(limits))
    }

    /// Gives later builds a time limit of their own.
    pub fn set_build_time(self, time: Duration) -> Result<(), Mismatch> {
        self.call(&Request::SetBuildTime(time))
    }

    /// Compiles OpenCL C, which Level Zero itself does not take.
    pub fn compile_source(
        self,
        source: &str,
        options: &str,
    ) -> Result<Result<SourceBuild, Mishap>, Mismatch> {
        self.call(&Request::CompileSource {
            source: source.to_owned(),
            options: options.to_owned(),
        })
    }

    /// Returns the notes, which the driver then forgets.
    pub fn take_notes(self) -> Result<Notes, Mismatch> {
        self.call(&Request::TakeNotes)
    }

    fn call<T: DeserializeOwned>(self, request: &Request) -> Result<T, Mismatch> {
        unsafe extern "C" fn receive(receiver: *mut c_void, reply: *const u8, size: usize) {
            // SAFETY: the driver passes the address and the length of a slice of its own.
            let bytes = unsafe { std::slice::from_raw_parts(reply, size) };
            // SAFETY: `receiver` points to the variable `reply` in `call`, which is still running.
            unsafe { *receiver.cast::<Option<Vec<u8>>>() = Some(bytes.to_vec()) };
        }

        let request = postcard::to_stdvec(request).map_err(|_| Mismatch)?;
        let mut reply: Option<Vec<u8>> = None;
        let receiver = (&raw mut reply).cast();
        // SAFETY: the request and the reply outlive the call, and the driver keeps neither.
        unsafe { self.0(request.as_ptr(), request.len(), receive, receiver) };

        let reply = reply.ok_or(Mismatch)?;
        postcard::from_bytes(&reply).map_err(|_| Mismatch)
    }
}

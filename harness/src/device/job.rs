//! What a device is asked to do, and what comes of it.

use std::borrow::Cow;
use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use zediff_reference::{Argument, Launch, Needs};

use crate::memory_kind::MemoryKind;

/// The timeout is for kernels. Large buffers must not look like a hang.
pub(super) const MIN_TRANSFER_TIME: Duration = Duration::from_secs(120);

/// Whether passing it takes a buffer's address, and not only a handle.
pub fn needs_address(argument: &Argument) -> bool {
    match argument {
        Argument::Pointer(address) => address.offset != 0,
        Argument::Value { addresses, .. } => !addresses.is_empty(),
        _ => false,
    }
}

/// One module to build, and launches to run on it. It borrows in the harness, and crosses to the worker as it is.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Job<'a> {
    /// The module, as a little-endian SPIR-V binary.
    #[serde(with = "serde_bytes")]
    pub spirv: &'a [u8],
    /// For the driver's compiler.
    pub build_options: &'a str,
    /// The bits of each specialization constant, by SpecId.
    pub spec_constants: Vec<(u32, u64)>,
    /// The text of a recording that fits the module. Only `replay` looks at it.
    pub recording: Option<&'a str>,
    /// They run in order, on the same buffers.
    pub calls: Vec<DeviceCall<'a>>,
    /// What the calls' addresses point into.
    pub buffers: Vec<DeviceBuffer<'a>>,
    /// How far to go.
    pub stage: Stage,
    /// For the build.
    pub build_timeout: Duration,
    /// For one launch.
    pub timeout: Duration,
    /// The instructions that the reference needed. Without it, the emulator cannot tell a hang from a long run.
    pub reference_steps: Option<u64>,
    /// How many an emulator may use.
    pub cores: usize,
}

/// One launch of a kernel.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DeviceCall<'a> {
    /// The entry point's exact name.
    pub entry: &'a str,
    /// What the kernel needs of a device.
    pub needs: Cow<'a, Needs>,
    /// Its shape.
    pub launch: Launch,
    /// In the kernel's order.
    pub arguments: Cow<'a, [Argument]>,
}

/// A buffer before the first launch.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct DeviceBuffer<'a> {
    /// Its contents.
    #[serde(with = "serde_bytes")]
    pub bytes: &'a [u8],
    /// Where it lives.
    pub memory: MemoryKind,
}

/// How far a job goes, or how far it had come.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Stage {
    /// Building the module and creating its kernels.
    Build,
    /// Running them as well.
    Run,
}

/// What a device made of a job.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Attempt {
    /// What counts. A crash or a hang here has recurred in a fresh worker, or has left the device dead.
    pub outcome: DeviceOutcome,
    /// A crash or a hang on the first try that a fresh worker did not repeat.
    pub unrepeated_failure: Option<String>,
}

/// How a job ended. Each text is a whole message, for the user.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum DeviceOutcome {
    /// The kernels exist, and [`Stage::Build`] asked for no more.
    Built {
        /// What the device chose for the last call's kernel.
        sub_group_size: Option<u32>,
    },
    /// Every launch finished.
    Ran(Execution),
    /// The driver refused the module.
    BuildFailed(String),
    /// The driver took the module, and then had no such kernel.
    KernelMissing(String),
    /// The driver or its compiler died, or the device was lost.
    Crashed {
        /// What it was doing.
        during: Stage,
        /// How it died, and its last words.
        message: String,
    },
    /// The driver, its compiler or the kernel did not finish.
    Hung {
        /// What it was doing.
        during: Stage,
        /// How long it was given.
        message: String,
    },
    /// The emulator was still at work when the time was up, which proves nothing.
    OutOfTime(String),
    /// The device lacks something that the job needs.
    Unsupported(String),
    /// The device stopped working earlier.
    NotRun(String),
    /// A signal or a deadline ended the job, or came before it.
    Interrupted,
}

/// What the launches of a job left behind.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Execution {
    /// The final contents of each of the job's buffers.
    pub buffers: Vec<serde_bytes::ByteBuf>,
    /// Stores outside the buffers.
    pub stray_writes: Vec<StrayWrite>,
    /// What the device chose for the last call's kernel.
    pub sub_group_size: Option<u32>,
    /// What a finding on this run must add, such as a rule of the hardware that the emulator only infers.
    pub caveats: Vec<String>,
}

/// A store outside every buffer.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum StrayWrite {
    /// Guard bytes beside a buffer changed.
    Guard {
        /// The buffer's index.
        buffer: usize,
        /// Of the first changed byte, from the buffer's start: negative before it.
        offset: i64,
        /// How many changed on that side.
        bytes: usize,
    },
    /// The emulator saw a store to an address in no allocation.
    Unmapped {
        /// Where to.
        address: u64,
        /// The machine instruction.
        instruction: String,
    },
}

impl StrayWrite {
    /// The store in words. `name_of` gives a buffer's name from its index.
    pub fn describe<N: fmt::Display>(&self, name_of: impl Fn(usize) -> N) -> String {
        match self {
            Self::Guard {
                buffer,
                offset,
                bytes,
            } => {
                let side = if *offset < 0 {
                    "before the start"
                } else {
                    "past the end"
                };
                format!(
                    "the device changed {bytes} byte(s) {side} of `{}`, from byte {offset}",
                    name_of(*buffer)
                )
            }
            Self::Unmapped {
                address,
                instruction,
            } => {
                format!(
                    "the machine code stored to {address:#x}, which is in no allocation, at `{instruction}`"
                )
            }
        }
    }
}

/// What a build left besides its kernels.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct BuildArtifacts {
    pub log: String,
    /// In the driver's own container, which for the virtual GPU is a recording. Empty if the driver gives none.
    #[serde(with = "serde_bytes")]
    pub machine_code: Vec<u8>,
}

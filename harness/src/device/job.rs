//! What a device is asked to do, and what comes of it.

use std::borrow::Cow;
use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use zediff_reference::{Argument, Image, Launch, Needs, StoredAddress};

use crate::memory_kind::MemoryKind;

/// The least time allowed for copying buffers. The user's timeout is meant for kernels, and large
/// buffers must not look like a hang.
const MIN_TRANSFER_TIME: Duration = Duration::from_secs(120);

/// Whether passing an argument takes a buffer's address, and not only a handle.
pub fn needs_address(argument: &Argument) -> bool {
    match argument {
        Argument::Pointer(address) => address.offset != 0,
        Argument::Value { addresses, .. } => !addresses.is_empty(),
        _ => false,
    }
}

/// One module to build, and launches to run on it. A job borrows its data from the case, and in the
/// worker from the message that it came in.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Job<'a> {
    /// The module, as a little-endian SPIR-V binary.
    #[serde(with = "serde_bytes")]
    pub spirv: &'a [u8],
    /// The OpenCL C that the driver compiles in place of the module, if it is to.
    pub source: Option<&'a str>,
    /// The options for the driver's compiler.
    pub build_options: &'a str,
    /// The bits of each specialization constant, by SpecId.
    pub spec_constants: Vec<(u32, u64)>,
    /// The text of a recording that fits the module. Only `replay` looks at it.
    pub recording: Option<&'a str>,
    /// The launches, which run in order on the same buffers.
    pub calls: Vec<DeviceCall<'a>>,
    /// What the calls' addresses point into.
    pub buffers: Vec<DeviceBuffer<'a>>,
    /// The addresses that the buffers hold at the start.
    pub stored_addresses: Cow<'a, [StoredAddress]>,
    /// Whether the launches may leave addresses in the buffers, so that the result should say where
    /// the buffers were.
    pub may_store_addresses: bool,
    /// The last stage to carry out.
    pub stage: Stage,
    /// The time allowed for the build.
    pub build_timeout: Duration,
    /// Whether a failure only leads to another job, and so need not be confirmed.
    pub is_trial: bool,
    /// The time allowed for one launch.
    pub timeout: Duration,
    /// How many instructions the reference needed. Without this, the emulator cannot tell a hang
    /// from a long run.
    pub reference_steps: Option<u64>,
    /// How many cores an emulator may use.
    pub cores: usize,
}

impl Job<'_> {
    /// Returns the job that ends after this one's build.
    pub(super) fn without_launches(&self) -> Self {
        Self {
            stage: Stage::Build,
            buffers: Vec::new(),
            stored_addresses: Cow::default(),
            ..self.clone()
        }
    }

    /// Returns the time allowed for copying all the buffers, in one direction.
    pub(super) fn transfer_timeout(&self) -> Duration {
        self.timeout.max(MIN_TRANSFER_TIME)
    }

    /// Returns the arguments of all the calls.
    pub(super) fn arguments(&self) -> impl Iterator<Item = &Argument> {
        self.calls.iter().flat_map(|call| call.arguments.iter())
    }
}

/// One launch of a kernel.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DeviceCall<'a> {
    /// The entry point's exact name.
    pub entry: &'a str,
    /// What the kernel needs of a device.
    pub needs: Cow<'a, Needs>,
    pub launch: Launch,
    /// The arguments, in the kernel's order.
    pub arguments: Cow<'a, [Argument]>,
}

impl DeviceCall<'_> {
    /// Returns the arguments that are images. Those of one buffer differ at most in their access.
    pub(super) fn images(&self) -> impl Iterator<Item = &Image> {
        self.arguments.iter().filter_map(|argument| match argument {
            Argument::Image(image) => Some(image),
            _ => None,
        })
    }

    pub(super) fn sampler_count(&self) -> usize {
        let is_sampler = |argument: &&Argument| matches!(argument, Argument::Sampler(_));
        self.arguments.iter().filter(is_sampler).count()
    }

    /// Whether the kernel takes an image or a sampler.
    pub(super) fn uses_images(&self) -> bool {
        self.images().next().is_some() || self.sampler_count() > 0
    }
}

/// A buffer before the first launch.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct DeviceBuffer<'a> {
    #[serde(with = "serde_bytes")]
    pub bytes: &'a [u8],
    pub memory: MemoryKind,
}

/// How far a job goes, or how far it had come.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Stage {
    /// Building the module and creating its kernels.
    Build,
    /// Launching the kernels.
    Run,
}

/// The result of a job, after any retry.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Attempt {
    /// The outcome that counts. A crash or a hang here has recurred in a fresh worker, or has left
    /// the device dead.
    pub outcome: DeviceOutcome,
    /// A crash or a hang on the first try that a fresh worker did not repeat.
    pub unrepeated_failure: Option<String>,
}

impl From<DeviceOutcome> for Attempt {
    fn from(outcome: DeviceOutcome) -> Self {
        Self {
            outcome,
            unrepeated_failure: None,
        }
    }
}

/// How a job ended. Each text is a whole message, for the user.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum DeviceOutcome {
    /// The kernels exist, and [`Stage::Build`] asked for no more.
    Built {
        /// The size that the device chose for the last call's kernel.
        sub_group_size: Option<u32>,
    },
    /// Every launch finished.
    Ran(Box<Execution>),
    /// The driver refused the module.
    BuildFailed(String),
    /// The driver took the module, and then had no such kernel.
    KernelMissing(String),
    /// The driver or its compiler died, or the device was lost.
    Crashed {
        during: Stage,
        /// How the driver died, and the last that it printed.
        message: String,
    },
    /// The driver, its compiler or the kernel did not finish.
    Hung {
        during: Stage,
        /// What did not finish, and how long it was given.
        message: String,
    },
    /// The emulator's time was up, or a watchdog ended a long launch. Neither proves anything.
    OutOfTime(String),
    /// The device lacks something that the job needs.
    Unsupported(String),
    /// The device stopped working earlier.
    NotRun(String),
    /// A signal or a deadline ended the job, or came before it.
    Interrupted,
}

impl DeviceOutcome {
    /// Returns the message of a crash or a hang.
    pub(super) fn crash_or_hang(&self) -> Option<&str> {
        match self {
            Self::Crashed { message, .. } | Self::Hung { message, .. } => Some(message),
            _ => None,
        }
    }

    /// Returns the message of a failed build that would count against the driver.
    pub(super) fn build_failure(&self) -> Option<&str> {
        match self {
            Self::BuildFailed(message) | Self::KernelMissing(message) => Some(message),
            Self::Crashed { during, message } | Self::Hung { during, message }
                if *during == Stage::Build =>
            {
                Some(message)
            }
            _ => None,
        }
    }

    /// Names the kind of outcome for the log, where its buffers would be far too long.
    pub(super) fn label(&self) -> &'static str {
        match self {
            Self::Built { .. } => "built",
            Self::Ran(_) => "ran",
            Self::BuildFailed(_) => "build-failed",
            Self::KernelMissing(_) => "kernel-missing",
            Self::Crashed { .. } => "crashed",
            Self::Hung { .. } => "hung",
            Self::OutOfTime(_) => "out-of-time",
            Self::Unsupported(_) => "unsupported",
            Self::NotRun(_) => "not-run",
            Self::Interrupted => "interrupted",
        }
    }
}

/// What the launches of a job left behind.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Execution {
    /// The final contents of each of the job's buffers.
    pub buffers: Vec<serde_bytes::ByteBuf>,
    /// The address of each buffer on the device. It is empty if the driver does not tell.
    pub addresses: Vec<u64>,
    /// What the launches wrote to standard output, if some kernel calls printf.
    pub printed: Option<serde_bytes::ByteBuf>,
    /// Stores outside the buffers.
    pub stray_writes: Vec<StrayWrite>,
    /// The size that the device chose for the last call's kernel.
    pub sub_group_size: Option<u32>,
    /// What a finding on this run must add, such as a rule of the hardware that the emulator only
    /// infers.
    pub caveats: Vec<String>,
}

/// A store outside every buffer.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum StrayWrite {
    /// Guard bytes beside a buffer changed.
    Guard {
        /// The buffer's index.
        buffer: usize,
        /// The offset of the first changed byte from the buffer's start, negative if before it.
        offset: i64,
        /// How many bytes changed on that side.
        bytes: usize,
    },
    /// The emulator saw a store to an address in no allocation.
    Unmapped {
        address: u64,
        /// The machine instruction.
        instruction: String,
    },
}

impl StrayWrite {
    /// Describes the store. `name_of` gives a buffer's name from its index.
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
                    "the machine code stored to {address:#x}, which is in no allocation, at \
                     `{instruction}`"
                )
            }
        }
    }
}

/// What a build left besides its kernels.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct BuildArtifacts {
    pub log: String,
    /// The code in the driver's own container, which for the virtual GPU is a recording. It is
    /// empty if the driver gives none.
    #[serde(with = "serde_bytes")]
    pub machine_code: Vec<u8>,
}

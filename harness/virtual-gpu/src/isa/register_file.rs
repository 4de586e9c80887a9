//! The layout of a thread's register files.

use super::error::{DecodeResult, unmodelled};
use crate::platform::{Architecture, Platform};

/// The size of the widest general register.
pub const MAX_REGISTER_BYTES: usize = 64;
/// The distance between the registers of most files, whatever the size of a general register.
const SPECIAL_REGISTER_BYTES: usize = 32;

/// The hardware that one kernel runs on.
#[derive(Clone, Copy, Debug)]
pub struct Hardware {
    pub architecture: &'static Architecture,
    pub has_f64: bool,
    /// How many general registers the kernel's threads have.
    pub register_count: usize,
}

impl Hardware {
    pub fn new(platform: &'static Platform, register_count: usize) -> Self {
        Self {
            architecture: platform.architecture,
            has_f64: platform.has_f64,
            register_count,
        }
    }

    pub fn register_bytes(self) -> usize {
        self.architecture.register_bytes
    }

    /// The size of all the general registers together.
    pub fn general_bytes(self) -> usize {
        self.register_count * self.register_bytes()
    }
}

/// A register file. All the files lie in one array of bytes, so an operand is only an offset. Each
/// has room for the most that any GPU has of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RegisterFile {
    pub start: usize,
    room: usize,
}

impl RegisterFile {
    /// The GRF: r0 and up.
    pub const GENERAL: Self = Self {
        start: 0,
        room: 256 * MAX_REGISTER_BYTES,
    };
    /// acc0 and up.
    pub const ACCUMULATOR: Self = Self::GENERAL.followed_by(8 * MAX_REGISTER_BYTES);
    /// a0.
    pub const ADDRESS: Self = Self::ACCUMULATOR.followed_by(32);
    /// sr0 and sr1.
    pub const STATE: Self = Self::ADDRESS.followed_by(64);
    /// cr0.
    pub const CONTROL: Self = Self::STATE.followed_by(16);
    /// f0 and up, and a dword that a SIMD32 instruction on the last subregister runs into.
    pub const FLAGS: Self = Self::CONTROL.followed_by(24);
    /// ce0.
    pub const CHANNEL_ENABLE: Self = Self::FLAGS.followed_by(4);
    /// s0, which names the registers of a gathered payload.
    pub const SCALAR: Self = Self::CHANNEL_ENABLE.followed_by(64);
    /// msg0 and msg1, from which code reads the hardware's number for its part of the GPU.
    pub const MESSAGE_CONTROL: Self = Self::SCALAR.followed_by(64);

    const fn followed_by(self, room: usize) -> Self {
        Self {
            start: self.room_end(),
            room,
        }
    }

    /// Where the next file starts.
    pub const fn room_end(self) -> usize {
        self.start + self.room
    }

    /// Where the registers end that this hardware has.
    pub fn end(self, hardware: Hardware) -> usize {
        let architecture = hardware.architecture;
        let bytes = match self {
            Self::GENERAL => hardware.general_bytes(),
            Self::ACCUMULATOR => architecture.accumulators * architecture.register_bytes,
            Self::FLAGS => architecture.flag_registers * size_of::<u32>(),
            _ => self.room,
        };
        self.start + bytes
    }

    /// Finds the file whose registers' names start with `prefix`.
    pub(super) fn parse(prefix: &str) -> DecodeResult<Self> {
        Ok(match prefix {
            "r" => Self::GENERAL,
            "acc" => Self::ACCUMULATOR,
            "a" => Self::ADDRESS,
            "sr" => Self::STATE,
            "cr" => Self::CONTROL,
            "f" => Self::FLAGS,
            "ce" => Self::CHANNEL_ENABLE,
            "s" => Self::SCALAR,
            "msg" => Self::MESSAGE_CONTROL,
            _ => return Err(unmodelled(format!("the register {prefix}0"))),
        })
    }

    /// The distance from one of the file's registers to the next.
    pub(super) fn register_bytes(self, hardware: Hardware) -> usize {
        match self {
            Self::GENERAL | Self::ACCUMULATOR => hardware.register_bytes(),
            Self::FLAGS | Self::CHANNEL_ENABLE => size_of::<u32>(),
            _ => SPECIAL_REGISTER_BYTES,
        }
    }
}

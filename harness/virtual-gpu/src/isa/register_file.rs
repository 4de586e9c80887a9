//! The layout of a thread's register files.

use super::error::{DecodeResult, unmodelled};

/// The size of one general register.
pub const REGISTER_BYTES: usize = 32;

/// A register file. All the files lie in one array of bytes, so an operand is only an offset.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RegisterFile {
    pub start: usize,
    pub bytes: usize,
}

impl RegisterFile {
    /// The GRF: r0 to r127.
    pub const GENERAL: Self = Self {
        start: 0,
        bytes: 128 * REGISTER_BYTES,
    };
    /// acc0 and acc1.
    pub const ACCUMULATOR: Self = Self::GENERAL.followed_by(64);
    /// a0.
    pub const ADDRESS: Self = Self::ACCUMULATOR.followed_by(32);
    /// sr0 and sr1.
    pub const STATE: Self = Self::ADDRESS.followed_by(64);
    /// cr0.
    pub const CONTROL: Self = Self::STATE.followed_by(16);
    /// f0 and f1.
    pub const FLAGS: Self = Self::CONTROL.followed_by(8);
    /// ce0.
    pub const CHANNEL_ENABLE: Self = Self::FLAGS.followed_by(4);

    const fn followed_by(self, bytes: usize) -> Self {
        Self {
            start: self.end(),
            bytes,
        }
    }

    pub const fn end(self) -> usize {
        self.start + self.bytes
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
            _ => return Err(unmodelled(format!("the register {prefix}0"))),
        })
    }

    /// The distance from one of the file's registers to the next.
    pub(super) fn register_bytes(self) -> usize {
        match self {
            Self::FLAGS | Self::CHANNEL_ENABLE => 4,
            _ => REGISTER_BYTES,
        }
    }
}

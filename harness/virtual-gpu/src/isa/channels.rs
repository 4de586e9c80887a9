//! The fields of an instruction that decide which channels it runs on.

use super::error::{DecodeResult, malformed, unmodelled};
use super::register_file::{Hardware, RegisterFile};

/// The largest execution size.
pub const MAX_CHANNELS: usize = 32;

/// The flag subregisters, in the order in which they lie in their file.
const FLAG_SUBREGISTERS: [&str; 8] = [
    "f0.0", "f0.1", "f1.0", "f1.1", "f2.0", "f2.1", "f3.0", "f3.1",
];

/// The channels that an instruction covers: `(W&f0.0) op (8|M16)`.
#[derive(Clone, Copy, Debug)]
pub struct Channels {
    /// The execution size: a power of two, up to [`MAX_CHANNELS`].
    pub exec_size: u32,
    /// The channel offset, which shifts the execution mask and the flag bits but not the operands.
    pub offset: u32,
    /// NoMask, written `(W)`: the execution mask does not apply. The predicate still does.
    pub no_mask: bool,
    pub predicate: Option<Predicate>,
}

impl Default for Channels {
    fn default() -> Self {
        Self {
            exec_size: 1,
            offset: 0,
            no_mask: false,
            predicate: None,
        }
    }
}

/// A predicate, such as `~f0.1.any16h`.
#[derive(Clone, Copy, Debug)]
pub struct Predicate {
    /// The offset of the flag subregister.
    pub flag_offset: usize,
    pub inverted: bool,
    pub control: PredicateControl,
}

/// How flag bits turn into the predicate of each channel.
#[derive(Clone, Copy, Debug)]
pub enum PredicateControl {
    /// Each channel takes its own flag bit.
    Sequential,
    /// The channels form groups of this size, and a group passes if any of its bits is set.
    Any(u32),
    /// The channels form groups of this size, and a group passes if all of its bits are set.
    All(u32),
}

impl Predicate {
    pub(super) fn parse(text: &str, exec_size: u32, hardware: Hardware) -> DecodeResult<Self> {
        let inverted = text.starts_with('~');
        let text = text.trim_start_matches('~');
        let (register, suffix) = text.split_at_checked("f0.0".len()).unwrap_or((text, ""));
        let flag_offset = parse_flag_offset(register, hardware)?;

        let control = if suffix.is_empty() {
            PredicateControl::Sequential
        } else if suffix == ".any" {
            PredicateControl::Any(exec_size)
        } else if suffix == ".all" {
            PredicateControl::All(exec_size)
        } else if let Some(size) = group_size(suffix, ".any") {
            PredicateControl::Any(size)
        } else if let Some(size) = group_size(suffix, ".all") {
            PredicateControl::All(size)
        } else {
            return Err(unmodelled(format!("the predicate {suffix}")));
        };
        Ok(Self {
            flag_offset,
            inverted,
            control,
        })
    }
}

/// Reads the group size from a suffix such as `.any16h`, if the suffix starts with `prefix`.
fn group_size(suffix: &str, prefix: &str) -> Option<u32> {
    let digits = suffix.strip_prefix(prefix)?.strip_suffix('h')?;
    let size: u32 = digits.parse().ok()?;
    let is_valid = size.is_power_of_two() && size <= MAX_CHANNELS as u32;
    is_valid.then_some(size)
}

/// Returns the offset of the named flag subregister.
pub(super) fn parse_flag_offset(register: &str, hardware: Hardware) -> DecodeResult<usize> {
    let names = &FLAG_SUBREGISTERS[..2 * hardware.architecture.flag_registers];
    match names.iter().position(|&name| name == register) {
        Some(index) => Ok(RegisterFile::FLAGS.start + size_of::<u16>() * index),
        None => Err(malformed(format!("`{register}` is not a flag register"))),
    }
}

//! The sections of a build that describe its kernels and hold their constants.

use crate::recording::Recording;
use crate::zebin;

const CONSTANTS: &str = ".data.const";

/// What a build holds beside its code.
#[non_exhaustive]
pub struct Sections {
    /// The text of `.ze_info`.
    pub ze_info: String,
    /// The contents of `.data.const`.
    pub constants: Vec<u8>,
}

impl Sections {
    /// Returns `None` unless the machine code is a zebin, or the text of a [`Recording`].
    pub fn of(machine_code: &[u8]) -> Option<Self> {
        if Recording::is_zebin(machine_code) {
            let ze_info = zebin::section(machine_code, ".ze_info")?;
            return Some(Self {
                ze_info: String::from_utf8_lossy(ze_info).into_owned(),
                constants: zebin::section(machine_code, CONSTANTS)
                    .unwrap_or_default()
                    .to_vec(),
            });
        }
        let recording = Recording::parse(str::from_utf8(machine_code).ok()?).ok()?;
        let constants = recording
            .data
            .into_iter()
            .find(|data| data.name == CONSTANTS);
        Some(Self {
            ze_info: recording.ze_info,
            constants: constants.map(|data| data.bytes).unwrap_or_default(),
        })
    }
}

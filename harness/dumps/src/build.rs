//! What the machine code of a build tells about its kernels, and which dumps need in order to run.

use crate::place::NotPlaced;
use crate::ze_info::ZeInfo;

/// The parts of a zebin that the dumps rely on.
pub struct Build {
    pub(crate) ze_info: ZeInfo,
    pub(crate) constants: Vec<u8>,
}

impl Build {
    /// Takes the contents of the sections `.ze_info` and `.data.const`.
    pub fn new(ze_info: &str, constants: Vec<u8>) -> Result<Self, NotPlaced> {
        Ok(Self {
            ze_info: ZeInfo::parse(ze_info)?,
            constants,
        })
    }
}

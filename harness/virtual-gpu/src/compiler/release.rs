//! What Intel's driver reports for a GPU, where that depends on the driver's release.
//!
//! `ocloc` is built from the driver's sources, so its version names the release.

use zediff_level_zero::sys::*;

use super::Versions;
use crate::platform::GpuTarget;

const LOAD_STORE: u32 =
    ZE_DEVICE_FP_ATOMIC_EXT_FLAG_GLOBAL_LOAD_STORE | ZE_DEVICE_FP_ATOMIC_EXT_FLAG_LOCAL_LOAD_STORE;
const ADD: u32 = ZE_DEVICE_FP_ATOMIC_EXT_FLAG_GLOBAL_ADD | ZE_DEVICE_FP_ATOMIC_EXT_FLAG_LOCAL_ADD;
const MIN_MAX: u32 =
    ZE_DEVICE_FP_ATOMIC_EXT_FLAG_GLOBAL_MIN_MAX | ZE_DEVICE_FP_ATOMIC_EXT_FLAG_LOCAL_MIN_MAX;

/// A release of Intel's driver. The default is older than all others, and so promises the least.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct DriverRelease {
    year: u32,
    week: u32,
}

impl DriverRelease {
    const fn new(year: u32, week: u32) -> Self {
        Self { year, week }
    }

    /// Returns the release that a compiler came with, or the default if its version is unknown.
    pub fn of(versions: &Versions) -> Self {
        let mut numbers = versions.ocloc.split('.').map(str::parse);
        match (numbers.next(), numbers.next()) {
            (Some(Ok(year)), Some(Ok(week))) => Self::new(year, week),
            _ => Self::default(),
        }
    }

    /// Returns the newest SPIR-V version that the driver accepts, major and minor.
    pub fn spirv_version(self) -> (u8, u8) {
        if self >= Self::new(25, 27) {
            (1, 5)
        } else if self >= Self::new(24, 13) {
            (1, 3)
        } else {
            (1, 2)
        }
    }

    /// Returns the flags of the driver's atomics on halves and floats.
    pub fn float_atomics(self) -> ze_float_atomic_ext_properties_t {
        let mut atomics = ze_float_atomic_ext_properties_t::default();
        if self >= Self::new(24, 17) {
            atomics.fp16Flags = LOAD_STORE | MIN_MAX;
            atomics.fp32Flags = LOAD_STORE | ADD | MIN_MAX;
        }
        atomics
    }

    /// Does as [`Self::float_atomics`], and adds the flags for doubles if the GPU has those.
    pub fn float_atomics_of(self, target: GpuTarget) -> ze_float_atomic_ext_properties_t {
        let mut atomics = self.float_atomics();
        if target.platform().has_f64 {
            atomics.fp64Flags = atomics.fp32Flags;
        }
        atomics
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn release(ocloc: &str) -> DriverRelease {
        DriverRelease::of(&Versions {
            igc: String::new(),
            ocloc: ocloc.to_owned(),
        })
    }

    #[test]
    fn a_newer_driver_promises_more_and_an_unknown_one_the_least() {
        for (ocloc, version, has_float_atomics) in [
            ("unknown", (1, 2), false),
            ("22.43.24595", (1, 2), false),
            ("24.09.28717", (1, 2), false),
            ("24.35.30872", (1, 3), true),
            ("26.05.037020", (1, 5), true),
        ] {
            assert_eq!(release(ocloc).spirv_version(), version, "{ocloc}");
            let flags = release(ocloc).float_atomics().fp32Flags;
            assert_eq!(flags != 0, has_float_atomics, "{ocloc}");
        }
    }
}

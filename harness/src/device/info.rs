//! What a device is.

use serde::{Deserialize, Serialize};
use zediff_virtual_gpu::GpuTarget;

use super::Capabilities;

/// An open device. Saved launches hold this as JSON, so a field may be added, but never changed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct DeviceInfo {
    /// A name that `--device` accepts, free of versions and install paths.
    pub id: String,
    /// One line with the API, the name, whether the device is real, emulated or replayed, and the
    /// versions.
    pub description: String,
    /// The name of the hardware, whether real or not.
    pub name: String,
    /// The GPU that the emulator stands for, if the device is the emulator.
    #[serde(default)]
    pub emulated: Option<GpuTarget>,
    pub vendor: Vendor,
    pub api: Api,
    /// The name and version of each part of the device's software. The first is the compiler.
    pub versions: Vec<(String, String)>,
    /// What runs the kernels.
    pub kind: DeviceKind,
    /// What kernels may ask for.
    pub capabilities: Capabilities,
}

impl DeviceInfo {
    /// Returns the name and the version of the compiler.
    pub fn compiler(&self) -> Option<String> {
        let (name, version) = self.versions.first()?;
        Some(format!("{name} {version}"))
    }

    /// Whether a driver that is not zediff's own runs the kernels. Its results may vary from run to
    /// run, and a hang may reset the GPU.
    pub fn is_real(&self) -> bool {
        self.kind == DeviceKind::Real
    }

    /// Whether the device is a runtime for this machine's processor.
    pub fn is_cpu(&self) -> bool {
        matches!(self.vendor, Vendor::IntelCpu | Vendor::Pocl)
    }

    /// Whether the device runs a case's recording instead of compiling its kernel.
    pub fn replays(&self) -> bool {
        self.kind == DeviceKind::Replayed
    }

    /// Whether the device builds kernels and runs none.
    pub fn only_compiles(&self) -> bool {
        self.kind == DeviceKind::Compiler
    }

    /// Whether the device can take any module from SPIR-V to results, as the canary needs.
    pub fn compiles_and_runs(&self) -> bool {
        matches!(self.kind, DeviceKind::Real | DeviceKind::Emulated)
    }

    /// Whether the device can be given OpenCL C. The virtual GPU cannot when it stands in for a
    /// device of Level Zero.
    pub fn compiles_source(&self) -> bool {
        self.api != Api::LevelZero || self.only_compiles() || self.id.starts_with("virtual")
    }

    /// Whether the machine code of a build is a recording that `replay` can run.
    pub fn makes_recordings(&self) -> bool {
        self.kind == DeviceKind::Emulated
    }

    /// Whether several workers get through builds faster than one. Replaying builds nothing, and
    /// real hardware takes one launch at a time.
    pub fn runs_in_parallel(&self) -> bool {
        matches!(self.kind, DeviceKind::Emulated | DeviceKind::Compiler)
    }
}

/// How a device is given a kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Api {
    LevelZero,
    OpenCl,
    /// OpenCL, with the module printed as OpenCL C.
    OpenClC,
}

/// Whose software compiles for a device.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Vendor {
    IntelGpu,
    IntelCpu,
    Pocl,
    Nvidia,
    Other,
}

/// What runs a device's kernels.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum DeviceKind {
    /// A driver that is not zediff's own.
    Real,
    /// zediff's emulator, on machine code that is compiled afresh.
    Emulated,
    /// zediff's emulator, on recorded machine code.
    Replayed,
    /// A compiler alone, which runs nothing.
    Compiler,
    /// Nothing: the results are those that a device gave in a program earlier.
    Recorded,
}

/// Why a device cannot be opened.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{reason}; {remedy}")]
pub struct Unavailable {
    /// What is wrong.
    pub reason: String,
    /// What the user can do about it.
    pub remedy: String,
    /// Whether the next try may succeed, as after a lack of memory or disk.
    pub is_temporary: bool,
}

impl Unavailable {
    pub(super) fn new(reason: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self {
            reason: reason.into(),
            remedy: remedy.into(),
            is_temporary: false,
        }
    }

    pub(super) fn temporary(reason: impl ToString) -> Self {
        Self {
            is_temporary: true,
            ..Self::new(reason.to_string(), "run the case again once that is fixed")
        }
    }
}

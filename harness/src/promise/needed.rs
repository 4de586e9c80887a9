//! The optional features of a device that a module relies on. `repro.c` asks its device for them.

use rspirv::spirv::Capability;
use zediff_reference::Module;

use super::declarations::Declarations;
use super::requirements::Version;
use super::{check, opencl};
use crate::device::DeviceInfo;
use crate::ir::Ir;

/// The last version of OpenCL in which no extension of the table is a core feature.
const LAST_VERSION_WITH_ALL_OPTIONAL: Version = (3, 0);

pub struct NeededFeatures {
    pub spirv_version: Version,
    pub f16: bool,
    pub f64: bool,
    pub int64_atomics: bool,
    /// The other extensions of OpenCL without which the module would be beyond the promise.
    pub opencl_extensions: Vec<String>,
}

impl NeededFeatures {
    /// `device` is one whose promise the module is within.
    pub fn of(module: &Module, device: &DeviceInfo) -> Self {
        let ir = Ir::of(module);
        let declared = Declarations::of(&ir);
        let declares = |capability| declared.capabilities.contains(&capability);
        Self {
            spirv_version: declared.version,
            f16: declares(Capability::Float16),
            f64: declares(Capability::Float64),
            int64_atomics: declares(Capability::Int64Atomics),
            opencl_extensions: opencl_extensions(&ir, device),
        }
    }
}

/// Takes each extension away from the device in turn, to see whether the module misses it.
fn opencl_extensions(ir: &Ir, device: &DeviceInfo) -> Vec<String> {
    let mut capabilities = device.capabilities.clone();
    let Some(mut features) = capabilities.opencl.take() else {
        return Vec::new();
    };
    features.version = features.version.min(LAST_VERSION_WITH_ALL_OPTIONAL);
    let count_unpromised = |capabilities: &_| {
        check::find_unpromised(ir, &opencl::environment(capabilities, &features)).len()
    };

    let with_all = count_unpromised(&capabilities);
    let mut needed = Vec::new();
    for extension in &capabilities.extensions {
        let mut without = capabilities.clone();
        without.extensions.retain(|other| other != extension);
        if count_unpromised(&without) > with_all {
            needed.push(extension.clone());
        }
    }
    needed
}

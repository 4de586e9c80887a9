//! What the cases of a run are run on.

use serde::{Deserialize, Serialize};

use crate::device::DeviceSpec;

/// Each case of a run gets one result for each target.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub enum Target {
    /// The reference alone.
    Reference,
    Device(DeviceSpec),
    /// The device on which a program has run the launch. What it computed there is judged.
    InProgram(DeviceSpec),
    /// The first of [`DeviceSpec::DEFAULTS`] that can run the case.
    DefaultDevice,
}

impl Target {
    /// Returns one target for each distinct `--device`, or the default one if none was given.
    pub fn for_devices(specs: Vec<DeviceSpec>) -> Vec<Self> {
        if specs.is_empty() {
            return vec![Self::DefaultDevice];
        }
        let mut targets = Vec::new();
        for target in specs.into_iter().map(Self::Device) {
            if !targets.contains(&target) {
                targets.push(target);
            }
        }
        targets
    }

    /// Returns the id of the device that the target names. An id holds no path.
    pub fn device_id(&self) -> Option<String> {
        Some(self.spec()?.without_path().to_string())
    }

    pub fn spec(&self) -> Option<&DeviceSpec> {
        match self {
            Self::Device(spec) | Self::InProgram(spec) => Some(spec),
            Self::Reference | Self::DefaultDevice => None,
        }
    }
}

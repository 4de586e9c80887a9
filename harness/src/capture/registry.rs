//! The devices and the kernels that the processes of a program have named.

use std::collections::HashMap;

use zediff_interposer::protocol::{self, DeviceId, Kernel, KernelId};

use super::Variables;
use crate::device::{Api, Identity, ProgramDevice};
use crate::text;

/// Chooses kernels by parts of their names.
#[derive(Default)]
pub struct KernelFilter {
    /// If there are any, a name must hold one of them.
    pub only: Vec<String>,
    pub skipped: Vec<String>,
}

impl KernelFilter {
    fn selects(&self, kernel: &KernelName) -> bool {
        let holds_any = |parts: &[String]| parts.iter().any(|part| kernel.holds(part));
        (self.only.is_empty() || holds_any(&self.only)) && !holds_any(&self.skipped)
    }
}

#[derive(Clone, Default, serde::Serialize, serde::Deserialize)]
pub struct KernelName {
    /// The name of the entry point.
    pub mangled: String,
    /// The name as its author wrote it.
    pub plain: String,
}

impl KernelName {
    fn new(mangled: String) -> Self {
        let demangled = text::demangled(&mangled);
        // SYCL names a kernel as C++ names the description of a type.
        let plain = demangled
            .strip_prefix("typeinfo name for ")
            .unwrap_or(&demangled);
        Self {
            plain: plain.to_owned(),
            mangled,
        }
    }

    pub fn holds(&self, part: &str) -> bool {
        self.mangled.contains(part) || self.plain.contains(part)
    }
}

pub struct Registry {
    filter: KernelFilter,
    variables: Variables,
    devices: Vec<ProgramDevice>,
    kernels: Vec<KernelName>,
    kernels_by_name: HashMap<String, Kernel>,
}

impl Registry {
    pub fn new(filter: KernelFilter, variables: Variables) -> Self {
        Self {
            filter,
            variables,
            devices: Vec::new(),
            kernels: Vec::new(),
            kernels_by_name: HashMap::new(),
        }
    }

    /// Gives one id to a device however many processes use it, so that it needs only one worker.
    pub fn add_device(&mut self, device: protocol::Device) -> DeviceId {
        let mut environment = Vec::new();
        for protocol::Variable { name, value } in device.environment {
            if let Some(value) = self.variables.without_interposer(&name, value) {
                environment.push((name, value));
            }
        }
        let device = ProgramDevice {
            api: match device.api {
                protocol::Api::OpenCl => Api::OpenCl,
                protocol::Api::LevelZero => Api::LevelZero,
            },
            identity: Identity {
                name: device.name,
                driver_version: device.driver_version,
                ordinal: device.ordinal as usize,
            },
            loader: device.loader,
            directory: device.directory,
            environment,
        };

        let is_same = |known: &ProgramDevice| {
            (known.api, &known.identity, &known.loader)
                == (device.api, &device.identity, &device.loader)
        };
        let index = self.devices.iter().position(is_same).unwrap_or_else(|| {
            self.devices.push(device);
            self.devices.len() - 1
        });
        DeviceId(index as u32)
    }

    pub fn add_kernel(&mut self, mangled: String) -> Kernel {
        if let Some(kernel) = self.kernels_by_name.get(&mangled) {
            return *kernel;
        }
        let name = KernelName::new(mangled.clone());
        let kernel = Kernel {
            id: KernelId(self.kernels.len() as u32),
            is_selected: self.filter.selects(&name),
        };
        self.kernels.push(name);
        self.kernels_by_name.insert(mangled, kernel);
        kernel
    }

    pub fn device(&self, id: DeviceId) -> Option<&ProgramDevice> {
        self.devices.get(id.0 as usize)
    }

    pub fn kernel(&self, id: KernelId) -> Option<&KernelName> {
        self.kernels.get(id.0 as usize)
    }
}

//! The messages by which a program's calls reach the virtual GPU, which runs in zediff.
//!
//! A structure of Level Zero travels as its bytes after `stype` and `pNext`, and a status is a
//! `ze_result_t`.

use super::{Argument, CodeId, Constant, Region};
use crate::wire::{wire_enum, wire_struct};

/// What the virtual GPU says of itself.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Properties {
    /// Its `ze_driver_properties_t`.
    pub driver: Vec<u8>,
    /// Its `ze_device_properties_t`.
    pub device: Vec<u8>,
    /// Its `ze_device_compute_properties_t`.
    pub compute: Vec<u8>,
    /// Its `ze_device_module_properties_t`.
    pub module: Vec<u8>,
    /// The `ze_command_queue_group_properties_t` of its one group.
    pub queue_group: Vec<u8>,
}
wire_struct!(Properties: driver, device, compute, module, queue_group);

/// A call. The answer is a [`Reply`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Request {
    /// Builds SPIR-V with these options. The reply has the module, and the log as its `bytes`.
    Build(CodeId, String, Vec<Constant>),
    /// Destroys a module.
    Destroy(u64),
    /// Finds a kernel of a module. The reply has its `ze_kernel_properties_t` as its `bytes`.
    Kernel(u64, String),
    /// Runs a kernel. The reply has the changes, and what the kernel printed as its `bytes`.
    Launch(Launch, Vec<Region>),
}
wire_enum!(Request:
    0 Build(code, options, constants), 1 Destroy(module), 2 Kernel(module, name),
    3 Launch(launch, regions)
);

/// A kernel with all that has been set for one launch.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Launch {
    /// The module.
    pub module: u64,
    /// The kernel's name.
    pub name: String,
    /// Its arguments.
    pub arguments: Vec<Argument>,
    /// The number of groups.
    pub groups: [u32; 3],
    /// The size of a group.
    pub group_size: [u32; 3],
    /// The global offset.
    pub offset: [u32; 3],
}
wire_struct!(Launch: module, name, arguments, groups, group_size, offset);

/// The answer to a [`Request`], which says what the fields hold.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Reply {
    /// What the call returns.
    pub status: u32,
    /// A new module.
    pub module: u64,
    /// A text or a structure.
    pub bytes: Vec<u8>,
    /// The new contents of each region, if they changed.
    pub changes: Vec<Option<Vec<u8>>>,
}
wire_struct!(Reply: status, module, bytes, changes);

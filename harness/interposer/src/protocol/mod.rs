//! What the library and zediff say to each other.
//!
//! Each process of the program has one connection, on which it sends [`Message`]s. zediff answers
//! some of them, and otherwise never speaks. The ids in its answers hold for the whole run, so a
//! process that forks can go on using them.

mod build;
mod image;
mod launch;
pub mod virtual_gpu;

use std::ffi::OsString;

pub use build::{Build, BuildEnd, Code, Constant, ConstantSize, Header, Input, Parameter, Step};
pub use image::{Image, ImageFormat, Sampler};
pub use launch::{Argument, End, Geometry, Inputs, Launch, MemoryKind, Region, Unchecked};

use crate::counters::Position;
use crate::wire::{wire_enum, wire_struct};

/// The most bytes of memory that are copied for one launch.
pub const MAX_LAUNCH_BYTES: u64 = 1 << 30;

/// What a process sends to zediff.
#[derive(Clone, Debug, PartialEq)]
pub enum Message {
    /// The program uses a device. The answer is its [`DeviceId`].
    Device(Device),
    /// The program has given code to a driver. The answer is its [`CodeId`].
    Code(Code),
    /// A driver is about to build. The answer is the [`BuildId`].
    Build(Build),
    /// A build is over.
    BuildEnd(BuildId, BuildEnd),
    /// The program has fetched the native binary of a build, and may load it later.
    Binary(BuildId, Vec<u8>),
    /// The program has made a kernel of this name. The answer is a [`Kernel`].
    Kernel(String),
    /// A selected launch is about to be submitted.
    Launch(Launch),
    /// What the launch with this number starts from.
    Inputs(u64, Inputs),
    /// The launch with this number is over.
    End(u64, End),
    /// Asks for the [`ConstantSize`] of each specialization constant in some SPIR-V.
    ConstantSizes(CodeId),
    /// Asks for each [`Parameter`] of a kernel. The list is empty if zediff cannot tell.
    Parameters(BuildId, KernelId),
    /// The program has called the virtual GPU.
    VirtualGpu(virtual_gpu::Request),
    /// The driver has said that a build has no kernel of this name.
    KernelMissing(BuildId, DeviceId, String),
}
wire_enum!(Message:
    0 Device(device), 1 Code(code), 2 Build(build), 3 BuildEnd(build, end), 4 Binary(build, bytes),
    5 Kernel(name), 6 Launch(launch), 7 Inputs(number, inputs), 8 End(number, end),
    9 ConstantSizes(code), 10 Parameters(build, kernel), 11 VirtualGpu(request),
    12 KernelMissing(build, device, name)
);

macro_rules! ids {
    ($($(#[$doc:meta])* $name:ident)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub struct $name(pub u32);
        wire_struct!($name: 0);
    )*};
}
ids! {
    /// Names a [`Device`].
    DeviceId
    /// Names a piece of [`Code`].
    CodeId
    /// Names a [`Build`].
    BuildId
    /// Names all the kernels that have one name.
    KernelId
}

/// An interface through which a program launches kernels.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Api {
    /// OpenCL.
    OpenCl,
    /// Level Zero.
    LevelZero,
}
wire_enum!(Api: 0 OpenCl, 1 LevelZero);

/// A device, and what another process needs to open the same one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Device {
    /// The interface through which the program uses it.
    pub api: Api,
    /// The name that its driver gives it.
    pub name: String,
    /// Its driver's version, where the interface has that as text.
    pub driver_version: Option<String>,
    /// How many devices with the same name its driver lists before it.
    pub ordinal: u32,
    /// The file of the loader that the program uses, if it is known.
    pub loader: Option<OsString>,
    /// The working directory of the process.
    pub directory: OsString,
    /// The environment of the process.
    pub environment: Vec<Variable>,
}
wire_struct!(Device: api, name, driver_version, ordinal, loader, directory, environment);

/// An environment variable.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Variable {
    /// Its name.
    pub name: OsString,
    /// Its value.
    pub value: OsString,
}
wire_struct!(Variable: name, value);

/// What zediff answers to the name of a kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Kernel {
    /// The id of the name.
    pub id: KernelId,
    /// Whether the user has selected kernels of this name.
    pub is_selected: bool,
}
wire_struct!(Kernel: id, is_selected);

/// What the user has asked of the library.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Settings {
    /// The number of the first launch to copy.
    pub first_launch: u64,
    /// The number of the last launch to copy.
    pub last_launch: u64,
    /// How many launches of each kernel to copy.
    pub per_kernel: u64,
    /// Into how many shards the launches are dealt by their numbers.
    pub shards: u64,
    /// Which shard to copy, from 0.
    pub shard: u64,
    /// How long to wait for the device before the program is let go on.
    pub timeout_ms: u64,
    /// The Level Zero drivers, of which one is wrapped.
    pub drivers: Vec<OsString>,
    /// The virtual GPU, if it takes the place of those drivers.
    pub virtual_gpu: Option<virtual_gpu::Properties>,
}
wire_struct!(Settings:
    first_launch, last_launch, per_kernel, shards, shard, timeout_ms, drivers, virtual_gpu
);

impl Settings {
    /// Whether a launch of a selected kernel is to be copied.
    pub fn selects(&self, position: Position) -> bool {
        (self.first_launch..=self.last_launch).contains(&position.number)
            && position.of_kernel <= self.per_kernel
            && (position.number - 1).checked_rem(self.shards) == Some(self.shard)
    }
}

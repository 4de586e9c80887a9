//! The messages about one launch.

use super::{BuildId, DeviceId, Image, KernelId, Sampler};
use crate::counters::Position;
use crate::wire::{wire_enum, wire_struct};

/// What is known of a launch without reading any memory.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Launch {
    /// Its place in the run.
    pub position: Position,
    /// The device that runs it.
    pub device: DeviceId,
    /// The kernel's name.
    pub kernel: KernelId,
    /// The build that the kernel is from, if the library saw it.
    pub build: Option<BuildId>,
    /// Whether the build's program-scope variables still have their initial values.
    pub has_fresh_variables: bool,
}
wire_struct!(Launch: position, device, kernel, build, has_fresh_variables);

/// What a launch starts from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Inputs {
    /// Its work-items.
    pub geometry: Geometry,
    /// Its arguments, in order.
    pub arguments: Vec<Argument>,
    /// The memory that the arguments lead to, directly or through other memory.
    pub regions: Vec<Region>,
}
wire_struct!(Inputs: geometry, arguments, regions);

/// The work-items of a launch. An unused dimension has size 1 and offset 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Geometry {
    /// How many dimensions the program named. Level Zero has no such number.
    pub dimensions: Option<u32>,
    /// The number of work-items.
    pub global: [u64; 3],
    /// The size of a work-group, unless the runtime chooses it and does not say how.
    pub group: Option<[u64; 3]>,
    /// The id of the first work-item.
    pub offset: [u64; 3],
    /// The sub-group size, if the driver tells it.
    pub sub_group_size: Option<u32>,
}
wire_struct!(Geometry: dimensions, global, group, offset, sub_group_size);

impl Geometry {
    /// Makes the geometry of a launch as Level Zero gives it.
    pub fn of_level_zero(
        groups: [u32; 3],
        group_size: [u32; 3],
        offset: [u32; 3],
        sub_group_size: Option<u32>,
    ) -> Geometry {
        let group = group_size.map(u64::from);
        Geometry {
            dimensions: None,
            global: [0, 1, 2].map(|axis| u64::from(groups[axis]) * group[axis]),
            group: Some(group),
            offset: offset.map(u64::from),
            sub_group_size,
        }
    }
}

/// An argument as the program set it. Only the parameter's type tells what it means.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Argument {
    /// The program has not set it in a way that the library sees.
    Unset,
    /// A number, a struct or an address.
    Bytes(Vec<u8>),
    /// An OpenCL buffer, by its index in [`Inputs::regions`].
    Buffer(u32),
    /// A size without a value: local memory, a null pointer or, on Level Zero, a zero.
    Size(u64),
    /// An image, with the index of its pixels in [`Inputs::regions`].
    Image(u32, Image),
    /// A sampler.
    Sampler(Sampler),
}
wire_enum!(Argument:
    0 Unset, 1 Bytes(bytes), 2 Buffer(region), 3 Size(size), 4 Image(region, image),
    5 Sampler(sampler)
);

/// A whole buffer, allocation or image.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Region {
    /// How the program made it.
    pub kind: MemoryKind,
    /// The buffer or image that it is part of, or nothing if it lies in the process's address
    /// space. Two regions can overlap only if they agree in this.
    pub parent: Option<u64>,
    /// Its offset in the parent, or its address.
    pub start: u64,
    /// How many bytes it covers from there. An image may have gaps between its rows.
    pub span: u64,
    /// Its contents.
    pub bytes: Vec<u8>,
}
wire_struct!(Region: kind, parent, start, span, bytes);

/// How a program made a [`Region`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MemoryKind {
    /// An OpenCL buffer.
    Buffer,
    /// An OpenCL sub-buffer.
    SubBuffer,
    /// OpenCL's shared virtual memory.
    Svm,
    /// Unified shared memory on the device.
    Device,
    /// Unified shared memory on the host.
    Host,
    /// Unified shared memory that moves between the two.
    Shared,
    /// An image, whose pixels are copied row after row.
    Image,
}
wire_enum!(MemoryKind: 0 Buffer, 1 SubBuffer, 2 Svm, 3 Device, 4 Host, 5 Shared, 6 Image);

impl MemoryKind {
    /// Whether the host and the kernel know the memory by the same address.
    pub fn has_address(self) -> bool {
        !matches!(
            self,
            MemoryKind::Buffer | MemoryKind::SubBuffer | MemoryKind::Image
        )
    }
}

/// How a launch ended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum End {
    /// The kernel finished. Each region has its new contents here, if they changed.
    Finished(Vec<Option<Vec<u8>>>),
    /// The driver took the launch, and then reported this error code for it.
    Failed(i64),
    /// The kernel had not finished when the timeout ran out.
    TimedOut,
    /// The driver refused the call, so there was no launch.
    Refused,
    /// The launch was submitted, but could not be copied.
    Unchecked(Unchecked),
}
wire_enum!(End: 0 Finished(changes), 1 Failed(code), 2 TimedOut, 3 Refused, 4 Unchecked(reason));

/// Why a launch could not be copied.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unchecked {
    /// It leads to at least this many bytes, which is more than
    /// [`MAX_LAUNCH_BYTES`](super::MAX_LAUNCH_BYTES).
    TooLarge(u64),
    /// The process had no room for the copy.
    OutOfMemory,
    /// A call that the library made to copy the memory gave this error code.
    CopyFailed(i64),
    /// The work before it, or a copy, had not finished when the timeout ran out.
    Blocked,
    /// It waits for an event that the program signals only later.
    WaitsForHost,
    /// It is submitted in a way that leaves no moment at which to copy its memory.
    Inseparable,
}
wire_enum!(Unchecked:
    0 TooLarge(bytes), 1 OutOfMemory, 2 CopyFailed(code), 3 Blocked, 4 WaitsForHost, 5 Inseparable
);

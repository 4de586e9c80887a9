//! The messages by which a program's calls reach the virtual GPU, which runs in zediff.
//!
//! A status is a `ze_result_t`.

use super::{Argument, BuildId, Region};
use crate::wire::{wire_enum, wire_struct};

/// What the virtual GPU says of itself.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Properties {
    /// The properties of the driver and of the device.
    pub structures: Vec<Structure>,
    /// What a launch may ask of the device.
    pub limits: Limits,
    /// Whether the device's memory is the host's.
    pub is_integrated: bool,
}
wire_struct!(Properties: structures, limits, is_integrated);

/// A structure of Level Zero's that starts with `stype` and `pNext`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Structure {
    /// Its `stype`.
    pub stype: u32,
    /// Its bytes after `pNext`.
    pub fields: Vec<u8>,
}
wire_struct!(Structure: stype, fields);

/// What a launch may ask of the virtual GPU.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Limits {
    /// The most work-items in a group.
    pub group_size: u64,
    /// The most local memory of a group.
    pub local_bytes: u64,
    /// The size of the largest allocation.
    pub allocation_bytes: u64,
    /// The most bytes of a kernel's arguments.
    pub argument_bytes: u64,
    /// The sizes that a sub-group can have.
    pub sub_group_sizes: Vec<u64>,
    /// Whether a kernel may use doubles.
    pub has_f64: bool,
}
wire_struct!(Limits:
    group_size, local_bytes, allocation_bytes, argument_bytes, sub_group_sizes, has_f64
);

/// Names a [`Module`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ModuleId(pub u64);
wire_struct!(ModuleId: 0);

/// A call.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Request {
    /// Links and compiles the SPIR-V of a build. The answer is [`Built`].
    Build(BuildId),
    /// Loads a native binary. The answer is [`Built`].
    Load(Vec<u8>),
    /// Asks for the bytes of one native binary that holds these modules.
    Binary(Vec<ModuleId>),
    /// Destroys a module. There is no answer.
    Destroy(ModuleId),
    /// Runs a kernel. The answer is [`Attempt`].
    Launch(Launch),
    /// The program has broken a rule, in the named function or kernel. There is no answer.
    Tolerated(Violation, String),
}
wire_enum!(Request:
    0 Build(build), 1 Load(binary), 2 Binary(modules), 3 Destroy(module), 4 Launch(launch),
    5 Tolerated(violation, place)
);

/// What the specification forbids, and the driver lets pass.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Violation {
    /// A structure has the `stype` of another.
    WrongStype,
    /// An argument's size is not that of its parameter.
    ArgumentSize,
    /// A kernel is launched before all its arguments are set.
    UnsetArgument,
    /// An argument for local memory has a value.
    ValueForLocalMemory,
    /// A copy or a fill runs a little past the end of an allocation.
    PastAllocation,
    /// The two sides of a copy overlap.
    OverlappingCopy,
    /// The size of a fill's pattern is not a power of two.
    PatternSize,
    /// A list is executed before it is closed.
    OpenList,
    /// A kernel follows a pointer to memory that is not resident.
    NotResident,
}
wire_enum!(Violation:
    0 WrongStype, 1 ArgumentSize, 2 UnsetArgument, 3 ValueForLocalMemory, 4 PastAllocation,
    5 OverlappingCopy, 6 PatternSize, 7 OpenList, 8 NotResident
);

/// The result of a build.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Built {
    /// What the call returns.
    pub status: u32,
    /// The build log.
    pub log: String,
    /// If several inputs were linked, there is a module for each that has kernels.
    pub modules: Vec<Module>,
}
wire_struct!(Built: status, log, modules);

/// Machine code that zediff has loaded.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Module {
    /// Its name in later requests.
    pub id: ModuleId,
    /// Its kernels.
    pub kernels: Vec<Kernel>,
    /// The first symbol that it needs from another module.
    pub missing_import: Option<String>,
    /// The memory of its program-scope variables, which the program's process keeps.
    pub sections: Vec<Region>,
    /// The variables that it exports.
    pub variables: Vec<Variable>,
}
wire_struct!(Module: id, kernels, missing_import, sections, variables);

/// A program-scope variable.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Variable {
    /// Its name.
    pub name: String,
    /// Its address.
    pub address: u64,
    /// Its bytes.
    pub size: u64,
}
wire_struct!(Variable: name, address, size);

/// What the compiler says of a kernel.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Kernel {
    /// Its name.
    pub name: String,
    /// What it takes.
    pub parameters: Vec<Parameter>,
    /// The only size of group that it runs with, if it has one.
    pub required_group_size: Option<[u32; 3]>,
    /// The most work-items in a group.
    pub max_group_size: u32,
    /// The work-items in a hardware thread.
    pub sub_group_size: u32,
    /// Its `ze_kernel_properties_t`, and what can be chained to that.
    pub structures: Vec<Structure>,
}
wire_struct!(Kernel:
    name, parameters, required_group_size, max_group_size, sub_group_size, structures
);

/// What machine code takes for one parameter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Parameter {
    /// A number, a struct or an address, with its size if the compiler tells that.
    Value(Option<u64>),
    /// A size of local memory.
    Local,
}
wire_enum!(Parameter: 0 Value(size), 1 Local);

/// A launch that is ready to run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Launch {
    /// Its place in the run, and where its code is from.
    pub origin: super::Launch,
    /// The module.
    pub module: ModuleId,
    /// The kernel's index in [`Module::kernels`].
    pub kernel: u32,
    /// Its arguments.
    pub arguments: Vec<Argument>,
    /// The number of groups.
    pub groups: [u32; 3],
    /// The size of a group.
    pub group_size: [u32; 3],
    /// The global offset.
    pub offset: [u32; 3],
    /// The memory that the arguments lead to, and then any other that the kernel is given.
    pub regions: Vec<Region>,
    /// How many of the regions the arguments lead to.
    pub regions_of_arguments: u64,
    /// The addresses of the regions that the program has not made resident for the kernel.
    pub non_resident: Vec<u64>,
    /// Whether the launch counts even if the kernel misses some memory.
    pub is_last_attempt: bool,
}
wire_struct!(Launch:
    origin, module, kernel, arguments, groups, group_size, offset, regions, regions_of_arguments,
    non_resident, is_last_attempt
);

/// What came of a [`Launch`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Attempt {
    /// The launch is over.
    Over(Launched),
    /// The kernel used these addresses, which no region holds. The launch is to be sent again. The
    /// second value is the first such address that it stored to.
    Missed(Vec<u64>, Option<u64>),
}
wire_enum!(Attempt: 0 Over(launched), 1 Missed(addresses, first_store));

/// The result of a launch.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Launched {
    /// What the call returns.
    pub status: u32,
    /// What the kernel printed.
    pub printed: Vec<u8>,
    /// The messages of the kernel's asserts, if any has failed.
    pub failed_asserts: Option<Vec<u8>>,
    /// What has changed in each region.
    pub changes: Vec<Vec<Change>>,
}
wire_struct!(Launched: status, printed, failed_asserts, changes);

/// A piece of a region in which some bytes have changed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Change {
    /// Where it starts in the region.
    pub offset: u64,
    /// Its new contents.
    pub bytes: Vec<u8>,
}
wire_struct!(Change: offset, bytes);

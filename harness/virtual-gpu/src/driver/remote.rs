//! The virtual GPU for a driver that lives in another process, and keeps the memory there.
//!
//! That driver serves real programs, so this is less strict than the one in this crate: it takes
//! the arguments that Intel's driver takes.

use std::ffi::CString;
use std::mem;
use std::path::Path;

use zediff_interposer::protocol::virtual_gpu::{Launch, Properties, Reply};
use zediff_interposer::protocol::{Argument, Region};
use zediff_level_zero::Code;
use zediff_level_zero::sys::*;

use super::device;
use super::kernel::Kernel;
use super::memory::Heap;
use super::queue::LaunchCommand;
use super::state::State;
use super::validate::ZeResult;
use crate::compiler::{Compiler, Unusable};
use crate::executable::Parameter;
use crate::extension::{Limits, Mishap};
use crate::payload;
use crate::platform::GpuTarget;
use crate::spirv::Binary;

/// The other process keeps its contexts apart itself.
const CONTEXT: ze_context_handle_t = ze_context_handle_t(0);
/// The bytes of `stype` and `pNext`.
const HEADER_BYTES: usize = 16;
const MAX_FILL_PATTERN_BYTES: usize = 128;

/// A compiler, and the modules that it has built.
pub struct Gpu(State);

impl Gpu {
    /// Does as [`Self::open_target`] for the default target.
    pub fn open(prefix: Option<&Path>, limits: Limits) -> Result<Self, Unusable> {
        Self::open_target(GpuTarget::default(), prefix, limits)
    }

    /// Uses the IGC below `prefix`, or the system's.
    pub fn open_target(
        target: GpuTarget,
        prefix: Option<&Path>,
        limits: Limits,
    ) -> Result<Self, Unusable> {
        Ok(Self(State {
            target,
            compiler: Some(Compiler::open_for_emulator(prefix, target)?),
            limits,
            ..State::default()
        }))
    }

    /// What the driver is to say of the device.
    pub fn properties(&mut self) -> Properties {
        let release = self.0.driver_release();
        let target = self.0.target;
        Properties {
            driver: fields_of(device::describe_driver),
            device: fields_of(|properties| device::describe_device(properties, target)),
            compute: fields_of(|properties| device::describe_compute(properties, target)),
            module: fields_of(|properties| device::describe_modules(properties, target, release)),
            queue_group: fields_of(|properties| {
                device::describe_queue_group(properties);
                properties.maxMemoryFillPatternSize = MAX_FILL_PATTERN_BYTES;
            }),
        }
    }

    /// Builds a module. Each constant is a SpecId and its bits.
    pub fn build(&mut self, spirv: &[u8], options: &str, constants: &[(u32, u64)]) -> Reply {
        let mut log = String::new();
        let binary = Binary::parse(spirv).ok_or(Code::ERROR_INVALID_ARGUMENT);
        let built = binary.and_then(|mut binary| {
            binary.specialize_with(constants);
            self.0
                .compile(CONTEXT, &binary.to_bytes(), options, &mut log)
        });
        let reply = reply_of(built.map(|module| Reply {
            module: self.0.modules.add(module) as u64,
            ..Reply::default()
        }));
        Reply {
            bytes: log.into_bytes(),
            ..reply
        }
    }

    /// Forgets a module.
    pub fn destroy(&mut self, module: u64) -> Reply {
        reply_of(
            self.0
                .modules
                .remove(module as usize)
                .map(|()| Reply::default()),
        )
    }

    /// Describes a kernel.
    pub fn kernel(&mut self, module: u64, name: &str) -> Reply {
        reply_of(self.find_kernel(module, name).map(|kernel| Reply {
            bytes: fields_of(|properties| kernel.describe(properties)),
            ..Reply::default()
        }))
    }

    /// Runs a kernel on copies of the regions.
    pub fn launch(&mut self, launch: &Launch, regions: &[Region]) -> Reply {
        let reply = reply_of(self.try_launch(launch, regions));
        self.0.heap = Heap::default();
        reply
    }

    /// Returns the real reason for the last call's error, if Level Zero has no code for it.
    pub fn take_mishap(&mut self) -> Option<Mishap> {
        mem::take(&mut self.0.notes).mishap
    }

    fn find_kernel(&mut self, module: u64, name: &str) -> ZeResult<Kernel> {
        let name = CString::new(name).map_err(|_| Code::ERROR_INVALID_KERNEL_NAME)?;
        self.0.modules.get(module as usize)?.create_kernel(&name)
    }

    fn try_launch(&mut self, launch: &Launch, regions: &[Region]) -> ZeResult<Reply> {
        let mut kernel = self.find_kernel(launch.module, &launch.name)?;
        kernel.set_group_size(launch.group_size)?;
        kernel.global_offset = launch.offset;
        let pairs = kernel.code().parameters.iter().zip(&launch.arguments);
        kernel.arguments = pairs
            .map(|(parameter, given)| fit(*parameter, given))
            .collect();
        for region in regions {
            self.0.heap.mirror(CONTEXT, region.start, &region.bytes)?;
        }

        let printed = self
            .0
            .launch(&LaunchCommand::new(&kernel, launch.groups)?)?;
        let mut changes = Vec::new();
        for region in regions {
            let contents = self.0.heap.contents(CONTEXT, region.start)?;
            changes.push((contents != region.bytes).then(|| contents.to_vec()));
        }
        Ok(Reply {
            bytes: printed,
            changes,
            ..Reply::default()
        })
    }
}

/// Makes an argument fit its parameter. One without a value is a zero, unless it is local memory.
fn fit(parameter: Parameter, given: &Argument) -> Option<payload::Argument> {
    let least_size = match parameter {
        Parameter::Unused => return Some(payload::Argument::Bytes(Vec::new())),
        Parameter::Local => match given {
            Argument::Size(size) => return (*size).try_into().ok().map(payload::Argument::Local),
            _ => return None,
        },
        Parameter::Pointer => size_of::<u64>(),
        Parameter::Value { min_size, .. } => min_size,
    };
    let mut bytes = match given {
        Argument::Bytes(bytes) => bytes.clone(),
        Argument::Size(_) => Vec::new(),
        Argument::Unset | Argument::Buffer(_) => return None,
    };
    bytes.resize(bytes.len().max(least_size), 0);
    Some(payload::Argument::Bytes(bytes))
}

fn reply_of(result: ZeResult<Reply>) -> Reply {
    result.unwrap_or_else(|code| Reply {
        status: code.0,
        ..Reply::default()
    })
}

/// Returns the bytes after the header of a structure that `describe` has filled in.
fn fields_of<T: Tagged>(describe: impl FnOnce(&mut T)) -> Vec<u8> {
    let mut structure = T::default();
    describe(&mut structure);
    let mut bytes = vec![0_u8; size_of::<T>()];
    // SAFETY: the vector has room for the structure. `memcpy` is a foreign function, so it leaves
    // some value in each byte, even where the structure has padding.
    unsafe {
        libc::memcpy(
            bytes.as_mut_ptr().cast(),
            (&raw const structure).cast(),
            bytes.len(),
        )
    };
    bytes.split_off(HEADER_BYTES)
}

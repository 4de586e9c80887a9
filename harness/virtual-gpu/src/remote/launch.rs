//! Runs a program's kernel on copies of its memory, so that the kernel can reach nothing else.

use zediff_interposer::protocol::virtual_gpu::{Launch, Launched};
use zediff_interposer::protocol::{Argument, Region};
use zediff_level_zero::Code;

use super::{Gpu, Module};
use crate::executable::{Executable, Parameter};
use crate::extension::{Mishap, Notes};
use crate::memory::{AddressSpace, Block, Mapping};
use crate::{dispatch, payload};

/// What came of a launch.
#[non_exhaustive]
pub struct Outcome {
    /// What the program is told.
    pub launched: Launched,
    /// What the emulator saw, and why the launch failed if it did.
    pub notes: Notes,
    /// The size of the kernel's sub-groups.
    pub sub_group_size: Option<u32>,
}

impl Gpu {
    /// Runs a kernel. Launches of a module that has variables must not overlap in time.
    pub fn launch(&self, module: &Module, launch: &Launch) -> Outcome {
        let executable = &module.executable;
        let mut notes = Notes::default();
        let launched = self.run(executable, launch, &mut notes);
        let launched = launched.unwrap_or_else(|mishap| {
            let status = notes.mishap.insert(mishap).nearest_code().0;
            Launched {
                status,
                ..Launched::default()
            }
        });
        let kernel = executable.kernels.get(launch.kernel as usize);
        Outcome {
            launched,
            notes,
            sub_group_size: kernel.map(|it| it.info.execution_env.simd_size),
        }
    }

    fn run(
        &self,
        executable: &Executable,
        launch: &Launch,
        notes: &mut Notes,
    ) -> Result<Launched, Mishap> {
        let Some(kernel) = executable.kernels.get(launch.kernel as usize) else {
            return Err(Mishap::Unsupported("the module has no such kernel".into()));
        };
        let pairs = kernel.parameters.iter().zip(&launch.arguments);
        let arguments: Vec<_> = pairs.map(|(it, given)| fit(*it, given)).collect();

        let copies = launch.regions.iter();
        let copies = copies.map(|region| Storage::of(region, executable));
        let copies: Vec<_> = copies.collect::<Result<_, _>>()?;
        let mut memory = AddressSpace::default();
        for (region, copy) in launch.regions.iter().zip(&copies) {
            if let Storage::Allocation(block) = copy {
                memory.map(Mapping::resident(region.start, block));
            }
        }

        let ready = payload::Launch {
            executable,
            kernel,
            arguments: &arguments,
            group_count: launch.groups,
            group_size: launch.group_size,
            global_offset: launch.offset,
        };
        let printed = dispatch::run(&ready, memory, self.limits, notes)?;

        let mut changes = Vec::new();
        for (region, copy) in launch.regions.iter().zip(copies) {
            let contents = copy.block().to_bytes(region.bytes.len());
            changes.push((contents != region.bytes).then_some(contents));
        }
        Ok(Launched {
            status: Code::SUCCESS.0,
            printed,
            changes,
        })
    }
}

/// Where the emulator has the contents of a region.
enum Storage<'a> {
    Allocation(Block),
    /// The region is a data section of the kernel's own module.
    Section(&'a Block),
}

impl<'a> Storage<'a> {
    fn of(region: &Region, executable: &'a Executable) -> Result<Self, Mishap> {
        let mut sections = executable.sections.iter();
        if let Some(section) = sections.find(|it| it.address == region.start) {
            section.block.surface().write(&region.bytes);
            return Ok(Self::Section(&section.block));
        }
        let shortage = || Mishap::Shortage("there is no room for the launch's memory".into());
        let block = Block::holding(&region.bytes).ok_or_else(shortage)?;
        Ok(Self::Allocation(block))
    }

    fn block(&self) -> &Block {
        match self {
            Self::Allocation(block) => block,
            Self::Section(block) => block,
        }
    }
}

/// Makes an argument fit its parameter as Intel's driver does: whatever is missing is zero.
fn fit(parameter: Parameter, given: &Argument) -> payload::Argument {
    let least_size = match (parameter, given) {
        (Parameter::Local, &Argument::Size(size)) => {
            return payload::Argument::Local(size.try_into().unwrap_or(u32::MAX));
        }
        (Parameter::Local, _) => return payload::Argument::Local(0),
        (Parameter::Unused, _) => 0,
        (Parameter::Pointer, _) => size_of::<u64>(),
        (Parameter::Value { min_size, .. }, _) => min_size,
    };
    let mut bytes = match given {
        Argument::Bytes(bytes) => bytes.clone(),
        _ => Vec::new(),
    };
    bytes.resize(bytes.len().max(least_size), 0);
    payload::Argument::Bytes(bytes)
}

//! A module that is ready to run: its kernels are decoded, and its data are in memory.

use crate::isa::{Hardware, Program};
use crate::memory::{Block, Mapping, layout};
use crate::recording::{Data, Recording, RecordingError};
use crate::zeinfo::{
    AddressMode, ArgumentType, HostAccess, KernelInfo, ParameterInfo, SYMBOL_TABLE_KERNEL,
    Signature, ZeInfo,
};

#[derive(Debug)]
pub struct Executable {
    pub kernels: Vec<Kernel>,
    pub sections: Vec<DataSection>,
    pub host_accesses: Vec<HostAccess>,
}

#[derive(Debug)]
pub struct DataSection {
    name: String,
    pub address: u64,
    pub block: Block,
}

#[derive(Debug)]
pub struct Kernel {
    pub info: KernelInfo,
    pub parameters: Vec<Parameter>,
    pub program: Program,
    /// Where the code expects the cross-thread data, in bytes from the address in r0.0.
    pub cross_thread_offset: usize,
    /// A feature that the kernel needs and the emulator lacks, which prevents every launch.
    pub unmodelled: Option<String>,
}

/// What a kernel expects as one of its arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Parameter {
    Pointer,
    /// A pointer to shared local memory.
    Local,
    Value {
        /// The value must be at least this long for the code to find every part that it reads.
        min_size: usize,
        /// The size of the value's type, which the metadata need not give.
        declared_size: Option<usize>,
    },
    /// The code makes no use of the argument.
    Unused,
}

impl Recording {
    /// Checks that the recording's metadata and machine code decode.
    pub fn verify(&self) -> Result<(), RecordingError> {
        Executable::load(self).map(drop)
    }
}

impl Executable {
    pub fn load(recording: &Recording) -> Result<Self, RecordingError> {
        let ze_info = ZeInfo::parse(&recording.ze_info)
            .map_err(|error| RecordingError::Malformed(format!("in ze_info, {error}")))?;

        let mut kernels = Vec::new();
        for info in ze_info.kernels.unwrap_or_default() {
            if info.name != SYMBOL_TABLE_KERNEL {
                kernels.push(Kernel::load(info, &ze_info.kernels_misc_info, recording)?);
            }
        }
        for code in &recording.kernels {
            if !kernels.iter().any(|kernel| kernel.info.name == code.name) {
                return Err(RecordingError::Malformed(format!(
                    "ze_info does not describe the kernel {}",
                    code.name
                )));
            }
        }

        let mut sections = Vec::new();
        let mut first_free_address = layout::DATA;
        for data in &recording.data {
            sections.push(DataSection::load(data, first_free_address)?);
            first_free_address = data.address + data.size;
        }
        Ok(Self {
            kernels,
            sections,
            host_accesses: ze_info.global_host_access_table,
        })
    }

    pub fn section(&self, name: &str) -> Option<&DataSection> {
        self.sections.iter().find(|section| section.name == name)
    }
}

impl DataSection {
    fn load(data: &Data, first_free_address: u64) -> Result<Self, RecordingError> {
        let valid_addresses = first_free_address..layout::PRIVATE - layout::MAX_DATA_BYTES;
        let valid_sizes = data.bytes.len() as u64..=layout::MAX_DATA_BYTES;
        if valid_addresses.contains(&data.address)
            && valid_sizes.contains(&data.size)
            && let Some(block) = Block::zeroed(data.size as usize)
        {
            block.surface().write(&data.bytes);
            return Ok(Self {
                name: data.name.clone(),
                address: data.address,
                block,
            });
        }
        Err(RecordingError::Malformed(format!(
            "there is no room for {} at its address",
            data.name
        )))
    }

    pub fn mapping(&self) -> Mapping<'_> {
        Mapping::resident(self.address, &self.block)
    }
}

impl Kernel {
    /// The most work-items in a group.
    pub fn max_group_size(&self) -> u32 {
        let hardware = self.program.hardware;
        let simd_size = self.info.execution_env.simd_size;
        hardware
            .architecture
            .max_group_size_of_kernel(simd_size, hardware.register_count)
    }

    fn load(
        info: KernelInfo,
        signatures: &[Signature],
        recording: &Recording,
    ) -> Result<Self, RecordingError> {
        let name = &info.name;
        let Some(code) = recording.kernels.iter().find(|code| code.name == *name) else {
            return Err(RecordingError::Malformed(format!(
                "the kernel {name} has no machine code"
            )));
        };
        let platform = recording.target.platform();
        let architecture = platform.architecture;
        let hardware = Hardware::new(platform, info.execution_env.register_count(architecture));
        let program = Program::parse(&code.listing, hardware)
            .map_err(|error| RecordingError::Malformed(format!("in the kernel {name}, {error}")))?;

        let declared = match signatures.iter().find(|signature| signature.name == *name) {
            Some(signature) => &signature.args_info[..],
            None => &[],
        };
        let unmodelled = info
            .unmodelled_feature(architecture)
            .or(code.unmodelled.as_deref());
        Ok(Self {
            parameters: infer_parameters(&info, declared),
            program,
            cross_thread_offset: code.cross_thread_offset.unwrap_or(0).into(),
            unmodelled: unmodelled.map(str::to_owned),
            info,
        })
    }
}

/// Works out each parameter's kind from the payload entries that refer to it. A structure that is
/// passed by value may have several entries, and an unused parameter has none.
fn infer_parameters(info: &KernelInfo, declared: &[ParameterInfo]) -> Vec<Parameter> {
    let entries = &info.payload_arguments;
    let last_used = entries.iter().filter_map(|entry| entry.arg_index).max();
    let last_declared = declared.iter().map(|parameter| parameter.index).max();
    let Some(last_index) = last_used.max(last_declared) else {
        return Vec::new();
    };

    let mut parameters = vec![Parameter::Unused; usize::from(last_index) + 1];
    for entry in entries {
        let Some(index) = entry.arg_index else {
            continue;
        };
        let parameter = &mut parameters[usize::from(index)];
        *parameter = match entry.arg_type {
            ArgumentType::ArgBypointer if entry.addrmode == Some(AddressMode::Slm) => {
                Parameter::Local
            }
            ArgumentType::ArgBypointer => Parameter::Pointer,
            ArgumentType::ArgByvalue => {
                let min_size_so_far = match *parameter {
                    Parameter::Value { min_size, .. } => min_size,
                    _ => 0,
                };
                let declaration = declared.iter().find(|parameter| parameter.index == index);
                Parameter::Value {
                    min_size: min_size_so_far.max(entry.offset_in_argument() + 1),
                    declared_size: declaration.and_then(ParameterInfo::size),
                }
            }
            _ => continue,
        };
    }
    parameters
}

//! A module that is ready to run: its kernels decoded, and its data in memory.

use crate::isa::Program;
use crate::memory::{Block, Mapping, layout};
use crate::recording::{Recording, RecordingError};
use crate::zeinfo::{
    AddressMode, ArgumentType, KernelInfo, SYMBOL_TABLE_KERNEL, Signature, ZeInfo,
};

#[derive(Debug)]
pub struct Image {
    pub kernels: Vec<Kernel>,
    sections: Vec<Section>,
}

#[derive(Debug)]
struct Section {
    name: String,
    address: u64,
    block: Block,
}

#[derive(Debug)]
pub struct Kernel {
    pub info: KernelInfo,
    pub parameters: Vec<Parameter>,
    pub program: Program,
    /// What keeps the emulator from launching it.
    pub obstacle: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Parameter {
    Pointer,
    Local,
    /// The code reads the first `used` bytes. The metadata need not give the size.
    Value {
        used: usize,
        size: Option<usize>,
    },
    /// The code makes no use of it.
    Unused,
}

impl Image {
    pub fn load(recording: &Recording) -> Result<Self, RecordingError> {
        let malformed = RecordingError::Malformed;
        let ZeInfo {
            kernels,
            kernels_misc_info,
        } = ZeInfo::parse(&recording.ze_info)
            .map_err(|error| malformed(format!("in ze_info, {error}")))?;
        let kernels = kernels
            .into_iter()
            .flatten()
            .filter(|info| info.name != SYMBOL_TABLE_KERNEL)
            .map(|info| {
                let code = recording.kernels.iter().find(|code| code.name == info.name);
                let code = code.ok_or_else(|| {
                    malformed(format!("the kernel {} has no machine code", info.name))
                })?;
                let program = Program::parse(&code.listing);
                Ok(Kernel {
                    program: program.map_err(|error| {
                        malformed(format!("in the kernel {}, {error}", info.name))
                    })?,
                    parameters: parameters(
                        &info,
                        kernels_misc_info
                            .iter()
                            .find(|signature| signature.name == info.name),
                    ),
                    obstacle: info.obstacle().or_else(|| code.obstacle.clone()),
                    info,
                })
            });
        let kernels = kernels.collect::<Result<Vec<_>, RecordingError>>()?;
        if let Some(code) = recording
            .kernels
            .iter()
            .find(|code| kernels.iter().all(|kernel| kernel.info.name != code.name))
        {
            return Err(malformed(format!(
                "ze_info does not describe the kernel {}",
                code.name
            )));
        }

        let mut free = layout::DATA;
        let sections = recording.data.iter().map(|data| {
            let fits = (free..layout::PRIVATE - layout::MAX_DATA_BYTES).contains(&data.address)
                && (data.bytes.len() as u64..=layout::MAX_DATA_BYTES).contains(&data.size);
            let block = fits.then(|| Block::zeroed(data.size as usize)).flatten();
            let block = block.ok_or_else(|| {
                malformed(format!("there is no room for {} at its address", data.name))
            })?;
            block.whole().write(&data.bytes);
            free = data.address + data.size;
            Ok(Section {
                name: data.name.clone(),
                address: data.address,
                block,
            })
        });
        Ok(Self {
            kernels,
            sections: sections.collect::<Result<_, RecordingError>>()?,
        })
    }

    /// Each data section, with its name.
    pub fn sections(&self) -> impl Iterator<Item = (&str, Mapping<'_>)> {
        self.sections.iter().map(
            |Section {
                 name,
                 address,
                 block,
             }| {
                (
                    name.as_str(),
                    Mapping {
                        address: *address,
                        surface: block.whole(),
                        resident: true,
                    },
                )
            },
        )
    }
}

fn parameters(info: &KernelInfo, signature: Option<&Signature>) -> Vec<Parameter> {
    let declared = signature.map_or(&[][..], |signature| &signature.args_info);
    let indices = info
        .payload_arguments
        .iter()
        .filter_map(|piece| piece.arg_index);
    let Some(last) = indices
        .chain(declared.iter().map(|parameter| parameter.index))
        .max()
    else {
        return Vec::new();
    };
    let mut parameters = vec![Parameter::Unused; usize::from(last) + 1];
    for piece in &info.payload_arguments {
        let Some(index) = piece.arg_index else {
            continue;
        };
        let parameter = &mut parameters[usize::from(index)];
        *parameter = match piece.arg_type {
            ArgumentType::ArgBypointer if piece.addrmode == Some(AddressMode::Slm) => {
                Parameter::Local
            }
            ArgumentType::ArgBypointer => Parameter::Pointer,
            ArgumentType::ArgByvalue => {
                let end = piece.source_offset.unwrap_or(0).max(0) as usize + 1;
                let used = if let Parameter::Value { used, .. } = *parameter {
                    used.max(end)
                } else {
                    end
                };
                let whole = declared.iter().find(|other| other.index == index);
                Parameter::Value {
                    used,
                    size: whole.and_then(|whole| whole.size()),
                }
            }
            _ => *parameter,
        };
    }
    parameters
}

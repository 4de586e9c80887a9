//! The parts of a zebin's `.ze_info` that say how a kernel gets its arguments.

use serde::Deserialize;

use crate::stop::{OrUnmodelled, Result, Stop};
use crate::workload::Launch;

/// The handle of a bindless surface is its argument's number from 1, shifted by this much.
const HANDLE_SHIFT: u32 = 12;

#[derive(Deserialize)]
pub struct ZeInfo {
    kernels: Vec<Kernel>,
}

#[derive(Deserialize)]
pub struct Kernel {
    name: String,
    pub execution_env: Environment,
    #[serde(default)]
    pub payload_arguments: Vec<PayloadEntry>,
    #[serde(default)]
    pub per_thread_payload_arguments: Vec<PayloadEntry>,
    #[serde(default)]
    binding_table_indices: Vec<Binding>,
}

#[derive(Deserialize)]
pub struct Environment {
    pub simd_size: u32,
    #[serde(default)]
    pub slm_size: u64,
    #[serde(default)]
    pub inline_data_payload_size: usize,
}

#[derive(Deserialize)]
pub struct PayloadEntry {
    pub arg_type: EntryKind,
    pub offset: usize,
    pub size: usize,
    pub arg_index: Option<usize>,
    pub addrmode: Option<AddressMode>,
    pub source_offset: Option<i64>,
    bti_value: Option<i64>,
}

#[derive(PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum EntryKind {
    LocalSize,
    EnqueuedLocalSize,
    GroupCount,
    GlobalSize,
    GlobalIdOffset,
    WorkDimensions,
    PrivateBaseStateless,
    BufferAddress,
    BufferOffset,
    ArgByvalue,
    ArgBypointer,
    ConstBase,
    LocalId,
    #[serde(untagged)]
    Other(String),
}

#[derive(PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AddressMode {
    Bindless,
    #[serde(other)]
    Other,
}

#[derive(Deserialize)]
struct Binding {
    bti_value: u64,
    arg_index: usize,
}

impl ZeInfo {
    pub fn parse(text: &str) -> Result<Self> {
        serde_yaml_ng::from_str(text)
            .map_err(|error| Stop::Unmodelled(format!("this form of `.ze_info` ({error})")))
    }

    pub fn kernel(&self, name: &str) -> Result<&Kernel> {
        let kernel = self.kernels.iter().find(|kernel| kernel.name == name);
        kernel
            .filter(|kernel| (1..=32).contains(&kernel.execution_env.simd_size))
            .or_unmodelled("a kernel that `.ze_info` does not describe")
    }
}

impl Kernel {
    /// Returns the address at which the surface with this binding table index starts.
    pub fn surface(&self, index: u64, launch: &Launch) -> Result<u64> {
        let is_constants = |entry: &PayloadEntry| {
            entry.arg_type == EntryKind::ConstBase && entry.bti_value == Some(index as i64)
        };
        if self.payload_arguments.iter().any(is_constants) {
            return Ok(crate::memory::CONSTANTS);
        }
        let mut bindings = self.binding_table_indices.iter();
        bindings
            .find(|binding| binding.bti_value == index)
            .and_then(|binding| launch.pointer(binding.arg_index))
            .or_unmodelled(format_args!("surface {index}"))
    }
}

pub fn bindless_handle(argument: usize) -> u32 {
    (argument as u32 + 1) << HANDLE_SHIFT
}

/// Returns the address at which the surface with this handle starts.
pub fn bindless_surface(handle: u64, launch: &Launch) -> Result<u64> {
    (handle >> HANDLE_SHIFT)
        .checked_sub(1)
        .and_then(|argument| launch.pointer(argument as usize))
        .or_unmodelled("a bindless surface that is no argument's")
}

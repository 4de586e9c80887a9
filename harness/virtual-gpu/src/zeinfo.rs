//! A zebin's `.ze_info`: what each kernel expects of the driver. The names are those of IGC's `zeinfo.md`.

use serde::Deserialize;

/// A kernel that only holds the module's functions and symbols.
pub const SYMBOL_TABLE_KERNEL: &str = "Intel_Symbol_Table_Void_Program";

#[derive(Debug, Default, Deserialize)]
pub struct ZeInfo {
    pub kernels: Option<Vec<KernelInfo>>,
    #[serde(default)]
    pub kernels_misc_info: Vec<Signature>,
}

#[derive(Debug, Deserialize)]
pub struct KernelInfo {
    pub name: String,
    pub execution_env: Environment,
    #[serde(default)]
    pub payload_arguments: Vec<PayloadArgument>,
    #[serde(default)]
    pub per_thread_payload_arguments: Vec<PayloadArgument>,
    #[serde(default)]
    pub binding_table_indices: Vec<Binding>,
    #[serde(default)]
    pub per_thread_memory_buffers: Vec<ThreadMemory>,
}

#[derive(Debug, Deserialize)]
pub struct Environment {
    pub simd_size: u32,
    #[serde(default)]
    pub slm_size: u32,
    #[serde(default)]
    pub required_sub_group_size: u32,
    #[serde(default)]
    pub required_work_group_size: [u32; 3],
    #[serde(default)]
    pub inline_data_payload_size: u32,
    pub work_group_walk_order_dimensions: Option<[u32; 3]>,
}

#[derive(Debug, Deserialize)]
pub struct PayloadArgument {
    pub arg_type: ArgumentType,
    pub offset: u16,
    pub size: u16,
    pub arg_index: Option<u16>,
    pub addrmode: Option<AddressMode>,
    pub source_offset: Option<i32>,
    pub slm_alignment: Option<u16>,
    pub bti_value: Option<i32>,
}

#[derive(Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ArgumentType {
    LocalId,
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
    GlobalBase,
    PrintfBuffer,
    AssertBuffer,
    ImplicitArgBuffer,
    #[serde(untagged)]
    Other(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AddressMode {
    Stateless,
    Stateful,
    Bindless,
    Slm,
}

#[derive(Debug, Deserialize)]
pub struct Binding {
    pub bti_value: u8,
    pub arg_index: u16,
}

#[derive(Debug, Deserialize)]
pub struct ThreadMemory {
    #[serde(rename = "type")]
    pub place: MemoryPlace,
    pub size: u32,
    /// The size is that of one work-item, not of one thread.
    #[serde(default)]
    pub is_simt_thread: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum MemoryPlace {
    Global,
    Scratch,
    Slm,
}

#[derive(Debug, Deserialize)]
pub struct Signature {
    pub name: String,
    #[serde(default)]
    pub args_info: Vec<ParameterInfo>,
}

#[derive(Debug, Deserialize)]
pub struct ParameterInfo {
    pub index: u16,
    /// The type, a semicolon, and its size in bytes.
    #[serde(default)]
    type_name: String,
}

impl ParameterInfo {
    pub fn size(&self) -> Option<usize> {
        self.type_name.rsplit_once(';')?.1.parse().ok()
    }
}

impl ZeInfo {
    pub fn parse(text: &str) -> Result<Self, serde_yaml_ng::Error> {
        if text.trim().is_empty() {
            Ok(Self::default())
        } else {
            serde_yaml_ng::from_str(text)
        }
    }
}

/// It reads nothing else, since that differs from GPU to GPU.
pub fn kernel_names(text: &str) -> Result<Vec<String>, serde_yaml_ng::Error> {
    #[derive(Deserialize)]
    struct Outline {
        kernels: Option<Vec<Signature>>,
    }
    let kernels =
        serde_yaml_ng::from_str::<Option<Outline>>(text)?.and_then(|outline| outline.kernels);
    Ok(kernels
        .into_iter()
        .flatten()
        .map(|kernel| kernel.name)
        .filter(|name| name != SYMBOL_TABLE_KERNEL)
        .collect())
}

impl KernelInfo {
    /// The bytes that each thread has in this place.
    pub fn thread_memory(&self, place: MemoryPlace) -> u64 {
        let buffers = self
            .per_thread_memory_buffers
            .iter()
            .filter(|buffer| buffer.place == place);
        let copies = |buffer: &ThreadMemory| {
            if buffer.is_simt_thread {
                self.execution_env.simd_size.min(32)
            } else {
                1
            }
        };
        buffers
            .map(|buffer| u64::from(buffer.size) * u64::from(copies(buffer)))
            .sum()
    }

    pub fn takes(&self, wanted: &ArgumentType) -> bool {
        self.payload_arguments
            .iter()
            .any(|argument| argument.arg_type == *wanted)
    }

    /// What it asks for that the dispatcher does not model.
    pub fn obstacle(&self) -> Option<String> {
        let environment = &self.execution_env;
        let per_thread = |argument: &PayloadArgument| {
            argument.arg_type == ArgumentType::LocalId && argument.offset == 0
        };
        let obstacles = [
            (
                ![8, 16, 32].contains(&environment.simd_size),
                "a SIMD width other than 8, 16 or 32",
            ),
            (
                environment.inline_data_payload_size != 0,
                "inline payload data",
            ),
            (
                environment
                    .work_group_walk_order_dimensions
                    .is_some_and(|order| order != [0, 1, 2]),
                "a walk order other than x, y, z",
            ),
            (
                !self.per_thread_payload_arguments.iter().all(per_thread),
                "per-thread data other than local ids",
            ),
            (
                self.thread_memory(MemoryPlace::Slm) != 0,
                "private variables in local memory",
            ),
            (
                self.payload_arguments
                    .iter()
                    .any(|argument| argument.addrmode == Some(AddressMode::Bindless)),
                "bindless surfaces",
            ),
        ];
        obstacles
            .into_iter()
            .find(|(applies, _)| *applies)
            .map(|(_, what)| what.to_owned())
    }
}

//! A zebin's `.ze_info`: what each kernel expects of the driver.
//!
//! The names of the keys are those of IGC's `zeinfo.md`.

use serde::Deserialize;

use crate::platform::Architecture;

/// The name of the dummy kernel that only holds the module's functions and symbols.
pub const SYMBOL_TABLE_KERNEL: &str = "Intel_Symbol_Table_Void_Program";
const MAX_SIMD_SIZE: u32 = 32;
const USUAL_REGISTER_COUNT: usize = 128;
const MIN_REGISTER_COUNT: usize = 32;

#[derive(Debug, Default, Deserialize)]
pub struct ZeInfo {
    pub kernels: Option<Vec<KernelInfo>>,
    #[serde(default)]
    pub kernels_misc_info: Vec<Signature>,
    #[serde(default)]
    pub global_host_access_table: Vec<HostAccess>,
}

/// A second name for a variable, by which SYCL's runtime asks for it.
#[derive(Debug, Deserialize)]
pub struct HostAccess {
    pub device_name: String,
    pub host_name: String,
}

/// One kernel's entry under `kernels`.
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

/// A kernel's `execution_env`.
#[derive(Debug, Deserialize)]
pub struct Environment {
    pub simd_size: u32,
    grf_count: Option<usize>,
    #[serde(default)]
    barrier_count: u32,
    #[serde(default)]
    pub slm_size: u32,
    #[serde(default)]
    slm_alloc_mode: i32,
    #[serde(default)]
    pub required_sub_group_size: u32,
    #[serde(default)]
    pub required_work_group_size: [u32; 3],
    #[serde(default)]
    pub inline_data_payload_size: u32,
    pub work_group_walk_order_dimensions: Option<[u32; 3]>,
}

impl Environment {
    /// Whether the offsets of local arguments must include `slm_size`. If not, the code adds it.
    pub fn driver_adds_slm_size(&self) -> bool {
        const RUNTIME_ADJUSTS: i32 = 1;
        self.slm_alloc_mode == RUNTIME_ADJUSTS
    }

    /// How many general registers each thread has.
    pub fn register_count(&self, architecture: &Architecture) -> usize {
        let count = self.grf_count.unwrap_or(USUAL_REGISTER_COUNT);
        count.clamp(MIN_REGISTER_COUNT, architecture.max_registers)
    }
}

/// One entry of a thread's payload: an implicit argument, or a part of an explicit one.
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

impl PayloadArgument {
    /// The index of the explicit argument that this entry refers to.
    pub fn argument_index(&self) -> Option<usize> {
        self.arg_index.map(usize::from)
    }

    /// Whether the entry takes the handle of a surface.
    pub fn is_bindless(&self) -> bool {
        self.addrmode == Some(AddressMode::Bindless)
    }

    /// Where this entry's bytes start within an argument that is passed by value.
    pub fn offset_in_argument(&self) -> usize {
        self.source_offset.unwrap_or(0).max(0) as usize
    }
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

/// The binding table index of a pointer argument.
#[derive(Debug, Deserialize)]
pub struct Binding {
    pub bti_value: u8,
    pub arg_index: u16,
}

/// Memory that the driver must provide for each hardware thread.
#[derive(Debug, Deserialize)]
pub struct ThreadMemory {
    #[serde(rename = "type")]
    pub place: MemoryPlace,
    pub size: u32,
    /// Whether the size is that of one work-item, rather than of one thread.
    #[serde(default)]
    pub is_simt_thread: bool,
    /// Which part of the scratch space this is.
    #[serde(default)]
    slot: usize,
}

/// Where per-thread memory lies. Private variables are in `Global`, and spills are in `Scratch`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum MemoryPlace {
    Global,
    Scratch,
    Slm,
}

/// One kernel's entry under `kernels_misc_info`, which lists its declared parameters.
#[derive(Debug, Deserialize)]
pub struct Signature {
    pub name: String,
    #[serde(default)]
    pub args_info: Vec<ParameterInfo>,
}

#[derive(Debug, Deserialize)]
pub struct ParameterInfo {
    pub index: u16,
    /// The type's name, a semicolon, and the type's size in bytes.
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

/// Lists the kernels in a `.ze_info`. Only their names are read, because the rest differs from GPU
/// to GPU.
pub fn kernel_names(text: &str) -> Result<Vec<String>, serde_yaml_ng::Error> {
    #[derive(Deserialize)]
    struct Outline {
        kernels: Option<Vec<Signature>>,
    }

    let outline: Option<Outline> = serde_yaml_ng::from_str(text)?;
    let kernels = outline.and_then(|outline| outline.kernels);
    let mut names = Vec::new();
    for kernel in kernels.unwrap_or_default() {
        if kernel.name != SYMBOL_TABLE_KERNEL {
            names.push(kernel.name);
        }
    }
    Ok(names)
}

impl KernelInfo {
    /// How many bytes of this kind of memory each hardware thread needs.
    pub fn thread_memory(&self, place: MemoryPlace) -> u64 {
        self.thread_memory_where(|buffer| buffer.place == place)
    }

    /// How many bytes each hardware thread needs in one slot of its scratch space.
    pub fn scratch_slot_bytes(&self, slot: usize) -> u64 {
        self.thread_memory_where(|buffer| {
            buffer.place == MemoryPlace::Scratch && buffer.slot == slot
        })
    }

    fn thread_memory_where(&self, counts: impl Fn(&ThreadMemory) -> bool) -> u64 {
        let work_items = self.execution_env.simd_size.min(MAX_SIMD_SIZE);
        let mut bytes = 0;
        for buffer in &self.per_thread_memory_buffers {
            if counts(buffer) {
                let copies = if buffer.is_simt_thread { work_items } else { 1 };
                bytes += u64::from(buffer.size) * u64::from(copies);
            }
        }
        bytes
    }

    pub fn has_argument(&self, arg_type: &ArgumentType) -> bool {
        self.payload_arguments
            .iter()
            .any(|entry| entry.arg_type == *arg_type)
    }

    /// Names the first thing that the kernel asks for and the dispatcher does not model.
    pub fn unmodelled_feature(&self, architecture: &Architecture) -> Option<&'static str> {
        const X_Y_Z: [u32; 3] = [0, 1, 2];

        let environment = &self.execution_env;
        let walk_order = environment.work_group_walk_order_dimensions;
        let is_local_ids =
            |entry: &PayloadArgument| entry.arg_type == ArgumentType::LocalId && entry.offset == 0;

        if !matches!(environment.simd_size, 8 | 16 | 32) {
            Some("a SIMD width other than 8, 16 or 32")
        } else if environment.inline_data_payload_size != 0 && !architecture.loads_own_payload {
            Some("inline payload data")
        } else if walk_order.is_some_and(|order| order != X_Y_Z) {
            Some("a walk order other than x, y, z")
        } else if !self.per_thread_payload_arguments.iter().all(is_local_ids) {
            Some("per-thread data other than local ids")
        } else if self.thread_memory(MemoryPlace::Slm) != 0 {
            Some("private variables in local memory")
        } else if environment.barrier_count > 1 {
            Some("named barriers")
        } else {
            None
        }
    }
}

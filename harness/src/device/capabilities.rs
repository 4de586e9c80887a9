//! What a device offers, as its driver reports it.

use serde::{Deserialize, Serialize};
use zediff_level_zero::sys::ze_float_atomic_ext_properties_t;

/// The flags for atomics on local memory lie this many bits above those for global memory.
const LOCAL_FLAG_SHIFT: u32 = 16;

/// A device's features and limits, as its driver reports them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Capabilities {
    /// The newest SPIR-V version, major and minor.
    pub spirv_version: (u8, u8),
    /// Whether there is arithmetic on 16-bit floats.
    pub f16: bool,
    /// Whether there are 64-bit floats.
    pub f64: bool,
    /// Whether there are atomics on 64-bit integers.
    pub int64_atomics: bool,
    /// Whether a kernel with atomics on floats is worth trying.
    pub float_atomics: bool,
    /// Which atomics on floats are promised.
    pub float_atomic_flags: FloatAtomicFlags,
    /// Whether a launch may have a global offset.
    pub global_offset: bool,
    /// Whether 16-bit denormals may be flushed to zero.
    pub flushes_f16: bool,
    /// Whether 32-bit denormals may be flushed to zero.
    pub flushes_f32: bool,
    /// Whether a build option can ask for correctly rounded division and square root.
    pub rounds_divide_correctly: bool,
    /// The most work-items in a group.
    pub max_items_per_group: u32,
    /// The largest group in x, y and z.
    pub max_group_size: [u32; 3],
    /// The most groups in x, y and z.
    pub max_groups: [u32; 3],
    /// The most work-group memory, in bytes.
    pub max_local_bytes: u32,
    /// The largest allocation, in bytes.
    pub max_buffer_bytes: u64,
    /// The most bytes in all the arguments of a kernel.
    pub max_argument_bytes: u32,
    /// The room for the output of printf, in bytes.
    pub printf_buffer_bytes: u64,
    /// The driver writes to standard output even during a launch that prints nothing.
    pub prints_by_itself: bool,
    /// The driver accepts launches, and runs none of them.
    pub executes_nothing: bool,
    /// The sizes of sub-group that a kernel may require.
    pub sub_group_sizes: Vec<u32>,
    /// The names of the API's extensions that the device has.
    pub extensions: Vec<String>,
    /// Whether `extensions` holds OpenCL's names for those of Intel's extensions for matrices that
    /// the device has. Level Zero has no standard way to ask for them.
    pub lists_matrix_extensions: bool,
    /// This is `None` if the device has no images.
    pub images: Option<ImageSupport>,
    /// What only OpenCL makes optional. It is `None` for Level Zero.
    pub opencl: Option<OpenClFeatures>,
}

impl Capabilities {
    pub fn has_extension(&self, name: &str) -> bool {
        self.extensions.iter().any(|extension| extension == name)
    }
}

/// What a device offers of images, besides their formats. Sizes are in pixels.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct ImageSupport {
    pub max_size_1d: u64,
    pub max_size_2d: [u64; 2],
    pub max_size_3d: [u64; 3],
    /// The size of the largest 1-D image that is made from a buffer.
    pub max_buffer_size: u64,
    pub max_layers: u64,
    /// The most arguments of one kernel that are samplers, `read_only` images and other images.
    pub max_samplers: u32,
    pub max_read_images: u32,
    pub max_written_images: u32,
    pub has_read_write: bool,
    pub has_3d_writes: bool,
    pub has_depth: bool,
}

impl ImageSupport {
    /// What Intel's compiler takes for a GPU that has images. The sizes matter only to a launch.
    pub fn of_intel_compiler() -> Self {
        Self {
            max_samplers: 16,
            max_read_images: 128,
            max_written_images: 128,
            has_read_write: true,
            has_3d_writes: true,
            has_depth: true,
            ..Self::default()
        }
    }
}

/// The optional features of OpenCL.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct OpenClFeatures {
    /// The version of OpenCL, major and minor.
    pub version: (u8, u8),
    /// This is `None` for the full profile.
    pub embedded_profile: Option<EmbeddedProfile>,
    /// The macros of the optional features of OpenCL C 3.0 that the device has.
    pub c_features: Vec<String>,
    pub images: bool,
    pub generic_pointers: bool,
    pub sub_groups: bool,
    pub work_group_functions: bool,
    /// Whether an integer dot product takes vectors of four bytes, and not only packed ones.
    pub dot_product_of_vectors: bool,
    /// The bits of `CL_DEVICE_ATOMIC_MEMORY_CAPABILITIES`.
    pub atomic_capabilities: u64,
    /// The bits of `CL_DEVICE_ATOMIC_FENCE_CAPABILITIES`.
    pub fence_capabilities: u64,
}

/// How a device of OpenCL's embedded profile treats 32-bit floats.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct EmbeddedProfile {
    pub rounds_toward_zero: bool,
    pub lacks_infinities: bool,
}

/// The atomics that a device has for each width of float. Level Zero and OpenCL use the same bits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct FloatAtomicFlags {
    pub f16: u32,
    pub f32: u32,
    pub f64: u32,
}

/// A kind of atomic on floats. Its value is its flag for global memory.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FloatAtomic {
    LoadStore = 1,
    Add = 2,
    MinMax = 4,
}

impl FloatAtomicFlags {
    pub fn has_global(self, bits: u32, atomic: FloatAtomic) -> bool {
        self.of_width(bits) & atomic as u32 != 0
    }

    pub fn has_local(self, bits: u32, atomic: FloatAtomic) -> bool {
        (self.of_width(bits) >> LOCAL_FLAG_SHIFT) & atomic as u32 != 0
    }

    fn of_width(self, bits: u32) -> u32 {
        match bits {
            16 => self.f16,
            32 => self.f32,
            64 => self.f64,
            _ => 0,
        }
    }
}

impl From<ze_float_atomic_ext_properties_t> for FloatAtomicFlags {
    fn from(properties: ze_float_atomic_ext_properties_t) -> Self {
        Self {
            f16: properties.fp16Flags,
            f32: properties.fp32Flags,
            f64: properties.fp64Flags,
        }
    }
}

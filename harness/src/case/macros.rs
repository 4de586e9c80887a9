//! The macros that OpenCL C finds defined before its first line. They also decide which extensions
//! and optional features it may use.

use std::collections::BTreeMap;

/// The extensions of OpenCL C that every GPU of Intel's since Tiger Lake has.
pub const INTEL_GPU_EXTENSIONS: [&str; 21] = [
    "cl_intel_required_subgroup_size",
    "cl_intel_split_work_group_barrier",
    "cl_intel_subgroups",
    "cl_intel_subgroups_char",
    "cl_intel_subgroups_long",
    "cl_intel_subgroups_short",
    "cl_khr_3d_image_writes",
    "cl_khr_byte_addressable_store",
    "cl_khr_depth_images",
    "cl_khr_global_int32_base_atomics",
    "cl_khr_global_int32_extended_atomics",
    "cl_khr_local_int32_base_atomics",
    "cl_khr_local_int32_extended_atomics",
    "cl_khr_subgroup_ballot",
    "cl_khr_subgroup_clustered_reduce",
    "cl_khr_subgroup_extended_types",
    "cl_khr_subgroup_non_uniform_arithmetic",
    "cl_khr_subgroup_non_uniform_vote",
    "cl_khr_subgroup_shuffle",
    "cl_khr_subgroup_shuffle_relative",
    "cl_khr_subgroups",
];

/// The optional features of OpenCL C 3.0 that those GPUs have.
pub const INTEL_GPU_FEATURES: [&str; 11] = [
    "__opencl_c_atomic_order_acq_rel",
    "__opencl_c_atomic_order_seq_cst",
    "__opencl_c_atomic_scope_all_devices",
    "__opencl_c_atomic_scope_device",
    "__opencl_c_generic_address_space",
    "__opencl_c_images",
    "__opencl_c_int64",
    "__opencl_c_program_scope_global_variables",
    "__opencl_c_read_write_images",
    "__opencl_c_subgroups",
    "__opencl_c_work_group_collective_functions",
];

/// The extensions that Intel's compiler offers from OpenCL C 2.0 on.
pub const LATER_EXTENSIONS: [&str; 3] = [
    "cl_ext_float_atomics",
    "cl_khr_extended_bit_ops",
    "cl_khr_integer_dot_product",
];

pub const MATRIX_PRODUCTS: &str = "cl_intel_subgroup_matrix_multiply_accumulate";
pub const TF32_MATRIX_PRODUCTS: &str = "cl_intel_subgroup_matrix_multiply_accumulate_tf32";
pub const BLOCKS_2D: &str = "cl_intel_subgroup_2d_block_io";
/// The extensions for matrices, which only some of Intel's GPUs have, and which clang does not know.
pub const MATRIX_EXTENSIONS: [&str; 3] = [MATRIX_PRODUCTS, TF32_MATRIX_PRODUCTS, BLOCKS_2D];

/// The other extensions and features that clang knows, but for those of AMD and of clang itself.
const OTHER_FEATURES: [&str; 12] = [
    "__opencl_c_device_enqueue",
    "__opencl_c_pipes",
    "cl_intel_device_side_avc_motion_estimation",
    "cl_khr_fp16",
    "cl_khr_fp64",
    "cl_khr_gl_msaa_sharing",
    "cl_khr_int64_base_atomics",
    "cl_khr_int64_extended_atomics",
    "cl_khr_mipmap_image",
    "cl_khr_mipmap_image_writes",
    "cl_khr_srgb_image_writes",
    "cl_khr_subgroup_rotate",
];

/// The extensions that OpenCL C 3.0 also names as a feature. Clang needs both names or neither.
pub const EXTENSIONS_WITH_FEATURE: [(&str, &str); 2] = [
    ("cl_khr_fp64", "__opencl_c_fp64"),
    ("cl_khr_3d_image_writes", "__opencl_c_3d_image_writes"),
];

/// The first version of OpenCL C with macros for its features, as `__OPENCL_C_VERSION__` has it.
pub const OPENCL_C_3: u32 = 300;

/// A table of macros by name. An extension or a feature that it does not define is absent. Any other
/// macro that it does not name is as clang has it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Macros(pub BTreeMap<String, Definition>);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Definition {
    Undefined,
    /// The macro is defined, as something that only its own compiler can read.
    Opaque,
    Text(String),
}

impl Macros {
    /// Makes the macros of a device that has these extensions and features, and this version of
    /// OpenCL. `standard` is the version of OpenCL C that the source is compiled as.
    pub fn offering<'a>(
        names: impl IntoIterator<Item = &'a str>,
        (major, minor): (u8, u8),
        standard: u32,
    ) -> Self {
        let mut macros = Self::default();
        for name in names {
            if is_extension(name) || (is_feature(name) && standard >= OPENCL_C_3) {
                macros.define(name, "1");
            }
        }
        let version = 100 * u32::from(major) + 10 * u32::from(minor);
        macros.define("__OPENCL_VERSION__", &version.to_string());
        macros
    }

    /// Makes the macros for a run with no device.
    pub fn with_every_feature(standard: u32) -> Self {
        Self::offering(known_features(), (3, 0), standard)
    }

    pub fn define(&mut self, name: &str, text: &str) {
        self.0.insert(name.into(), Definition::Text(text.into()));
    }

    pub fn is_defined(&self, name: &str) -> bool {
        self.0
            .get(name)
            .is_some_and(|definition| *definition != Definition::Undefined)
    }

    /// Lists the extensions and features that are defined.
    pub fn offered(&self) -> impl Iterator<Item = &str> {
        let names = self.0.keys().map(String::as_str);
        names.filter(|name| (is_extension(name) || is_feature(name)) && self.is_defined(name))
    }

    /// Returns the version of OpenCL C, if the table names one.
    pub fn standard(&self) -> Option<u32> {
        match self.0.get("__OPENCL_C_VERSION__")? {
            Definition::Text(version) => version.parse().ok(),
            Definition::Undefined | Definition::Opaque => None,
        }
    }
}

/// Lists the extensions and features that zediff can offer to a source.
pub fn known_features<'a>() -> impl Iterator<Item = &'a str> {
    let lists = [
        &INTEL_GPU_EXTENSIONS[..],
        &INTEL_GPU_FEATURES,
        &LATER_EXTENSIONS,
        &MATRIX_EXTENSIONS,
        &OTHER_FEATURES,
    ];
    lists.into_iter().flatten().copied()
}

pub fn is_extension(name: &str) -> bool {
    is_identifier(name) && (name.starts_with("cl_") || name.starts_with("cles_"))
}

pub fn is_feature(name: &str) -> bool {
    is_identifier(name) && name.starts_with("__opencl_c_")
}

pub fn is_identifier(name: &str) -> bool {
    let is_word = name
        .bytes()
        .all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    is_word && name.starts_with(|first: char| !first.is_ascii_digit())
}

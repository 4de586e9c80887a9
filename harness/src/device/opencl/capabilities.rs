//! Asking an OpenCL device for its features and limits.

use opencl3::device::{
    CL_DEVICE_ATOMIC_ORDER_RELAXED, CL_DEVICE_ATOMIC_ORDER_SEQ_CST, CL_DEVICE_ATOMIC_SCOPE_DEVICE,
    CL_DEVICE_ATOMIC_SCOPE_WORK_GROUP, CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT, CL_FP_DENORM,
    CL_FP_INF_NAN, CL_FP_ROUND_TO_NEAREST, Device,
};
use opencl3::error_codes::ClError;

use crate::device::{
    Capabilities, EmbeddedProfile, FloatAtomicFlags, ImageSupport, OpenClFeatures, Unavailable,
};

const CL_DEVICE_SUB_GROUP_SIZES_INTEL: u32 = 0x4108;
const CL_DEVICE_SINGLE_FP_ATOMIC_CAPABILITIES_EXT: u32 = 0x4231;
const CL_DEVICE_DOUBLE_FP_ATOMIC_CAPABILITIES_EXT: u32 = 0x4232;
const CL_DEVICE_HALF_FP_ATOMIC_CAPABILITIES_EXT: u32 = 0x4233;
const CL_DEVICE_INTEGER_DOT_PRODUCT_INPUT_4X8BIT: u64 = 2;
/// A module that is printed as OpenCL C may be of any version.
const ANY_SPIRV_VERSION: (u8, u8) = (u8::MAX, 0);

/// `spirv_version` is `None` for a device that is given OpenCL C.
pub fn capabilities(
    device: Device,
    spirv_version: Option<(u8, u8)>,
) -> Result<Capabilities, Unavailable> {
    if device.address_bits()? != 64 || !device.endian_little()? {
        return Err(Unavailable::new(
            "the device is not a little-endian one with 64-bit addresses",
            "choose another",
        ));
    }

    let extensions = device.extensions()?;
    let extensions: Vec<String> = extensions.split_whitespace().map(str::to_owned).collect();
    let f32_config = device.single_fp_config()?;
    let has = |name: &str| extensions.iter().any(|extension| extension == name);
    let mut max_group_size = [1; 3];
    for (limit, side) in max_group_size.iter_mut().zip(device.max_work_item_sizes()?) {
        *limit = saturate(side as u64);
    }
    Ok(Capabilities {
        spirv_version: spirv_version.unwrap_or(ANY_SPIRV_VERSION),
        f16: has("cl_khr_fp16"),
        f64: has("cl_khr_fp64"),
        int64_atomics: has("cl_khr_int64_base_atomics") && has("cl_khr_int64_extended_atomics"),
        // In OpenCL C, an atomic on a float is printed as a loop around one on an integer.
        float_atomics: has("cl_ext_float_atomics") || spirv_version.is_none(),
        float_atomic_flags: float_atomic_flags(device),
        global_offset: true,
        flushes_f16: device.half_fp_config().unwrap_or(0) & CL_FP_DENORM == 0,
        flushes_f32: f32_config & CL_FP_DENORM == 0,
        rounds_divide_correctly: f32_config & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT != 0,
        max_items_per_group: saturate(device.max_work_group_size()? as u64),
        max_group_size,
        max_groups: [u32::MAX; 3],
        max_local_bytes: saturate(device.local_mem_size()?),
        max_buffer_bytes: device.max_mem_alloc_size()?,
        max_argument_bytes: saturate(device.max_parameter_size()? as u64),
        printf_buffer_bytes: device.printf_buffer_size().unwrap_or(0) as u64,
        prints_by_itself: false,
        lists_matrix_extensions: true,
        executes_nothing: false,
        sub_group_sizes: sub_group_sizes(device),
        images: image_support(device, &has)?,
        opencl: Some(features(device)?),
        extensions,
    })
}

fn image_support(
    device: Device,
    has_extension: &dyn Fn(&str) -> bool,
) -> Result<Option<ImageSupport>, ClError> {
    if !device.image_support()? {
        return Ok(None);
    }
    let width = device.image2d_max_width()? as u64;
    let size_3d = [
        device.image3d_max_width()?,
        device.image3d_max_height()?,
        device.image3d_max_depth()?,
    ];
    // Devices of OpenCL 1 refuse the queries that came later.
    Ok(Some(ImageSupport {
        max_size_1d: width,
        max_size_2d: [width, device.image2d_max_height()? as u64],
        max_size_3d: size_3d.map(|side| side as u64),
        max_buffer_size: device.image_max_buffer_size().unwrap_or(0) as u64,
        max_layers: device.image_max_array_size().unwrap_or(0) as u64,
        max_samplers: device.max_device_samples()?,
        max_read_images: device.max_read_image_args()?,
        max_written_images: device.max_write_image_args()?,
        has_read_write: device.max_read_write_image_args().unwrap_or(0) > 0,
        has_3d_writes: has_extension("cl_khr_3d_image_writes"),
        has_depth: has_extension("cl_khr_depth_images"),
    }))
}

fn features(device: Device) -> Result<OpenClFeatures, ClError> {
    let version = parse_version(&device.version()?).unwrap_or_default();
    let dot_products = device.integer_dot_product_capabilities_khr().unwrap_or(0);
    let mut features = OpenClFeatures {
        version,
        embedded_profile: embedded_profile(device)?,
        c_features: c_features(device),
        images: device.image_support()?,
        sub_groups: device.max_num_sub_groups().unwrap_or(0) > 0,
        dot_product_of_vectors: dot_products & CL_DEVICE_INTEGER_DOT_PRODUCT_INPUT_4X8BIT != 0,
        ..OpenClFeatures::default()
    };
    // OpenCL 2 has all of these features, and OpenCL 3 makes them optional.
    if version >= (3, 0) {
        features.generic_pointers = device.generic_address_space_support()?;
        features.work_group_functions = device.work_group_collective_functions_support()?;
        features.atomic_capabilities = device.atomic_memory_capabilities()?;
        features.fence_capabilities = device.atomic_fence_capabilities()?;
    } else if version >= (2, 0) {
        features.generic_pointers = true;
        features.work_group_functions = true;
        features.atomic_capabilities = u64::MAX;
        features.fence_capabilities = u64::MAX;
    } else {
        features.atomic_capabilities =
            CL_DEVICE_ATOMIC_SCOPE_DEVICE | CL_DEVICE_ATOMIC_ORDER_RELAXED;
        features.fence_capabilities =
            CL_DEVICE_ATOMIC_SCOPE_WORK_GROUP | CL_DEVICE_ATOMIC_ORDER_SEQ_CST;
    }
    Ok(features)
}

/// A device before OpenCL 3.0 refuses this query, and has no such features.
fn c_features(device: Device) -> Vec<String> {
    let mut names = Vec::new();
    for feature in device.opencl_c_features().unwrap_or_default() {
        let bytes = feature.name.iter().take_while(|&&byte| byte != 0);
        names.push(bytes.map(|&byte| char::from(byte)).collect());
    }
    names
}

/// Reads the numbers from a text such as `OpenCL 3.0 PoCL`.
fn parse_version(text: &str) -> Option<(u8, u8)> {
    let (major, minor) = text.split_whitespace().nth(1)?.split_once('.')?;
    Some((major.parse().ok()?, minor.parse().ok()?))
}

fn embedded_profile(device: Device) -> Result<Option<EmbeddedProfile>, ClError> {
    if device.profile()? != "EMBEDDED_PROFILE" {
        return Ok(None);
    }
    let config = device.single_fp_config()?;
    Ok(Some(EmbeddedProfile {
        rounds_toward_zero: config & CL_FP_ROUND_TO_NEAREST == 0,
        lacks_infinities: config & CL_FP_INF_NAN == 0,
    }))
}

/// A device without `cl_ext_float_atomics` refuses these queries, and so has no flags.
fn float_atomic_flags(device: Device) -> FloatAtomicFlags {
    let flags = |query| {
        let bytes = device.get_data(query).unwrap_or_default();
        bytes.first_chunk().copied().map_or(0, u32::from_le_bytes)
    };
    FloatAtomicFlags {
        f16: flags(CL_DEVICE_HALF_FP_ATOMIC_CAPABILITIES_EXT),
        f32: flags(CL_DEVICE_SINGLE_FP_ATOMIC_CAPABILITIES_EXT),
        f64: flags(CL_DEVICE_DOUBLE_FP_ATOMIC_CAPABILITIES_EXT),
    }
}

/// Returns the sizes that a kernel may require, which only Intel's extension tells.
fn sub_group_sizes(device: Device) -> Vec<u32> {
    let bytes = device.get_data(CL_DEVICE_SUB_GROUP_SIZES_INTEL);
    let bytes = bytes.unwrap_or_default();
    let (sizes, _) = bytes.as_chunks();
    let sizes = sizes.iter().copied().map(u64::from_le_bytes);
    sizes.map(saturate).collect()
}

fn saturate(value: u64) -> u32 {
    u32::try_from(value).unwrap_or(u32::MAX)
}

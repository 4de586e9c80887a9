//! Choosing a Level Zero device, and learning what it is.

use std::fs;
use std::path::Path;

use zediff_level_zero::sys::*;
use zediff_level_zero::{Context, Device, Error, Loader};
use zediff_virtual_gpu::GpuTarget;
use zediff_virtual_gpu::extension::Extension;

use super::{LevelZero, images};
use crate::case::macros::{BLOCKS_2D, MATRIX_PRODUCTS, TF32_MATRIX_PRODUCTS};
use crate::device::spec::{name_matches, virtual_id};
use crate::device::{
    Api, Capabilities, Choice, DeviceInfo, DeviceKind, FloatAtomicFlags, ImageSupport, Unavailable,
    Vendor, igc,
};
use crate::text;

const INTEL_VENDOR_ID: u32 = 0x8086;

impl From<Error> for Unavailable {
    fn from(error: Error) -> Self {
        let remedy = "check that the driver works for other Level Zero programs";
        Self::new(error.to_string(), remedy)
    }
}

/// Counts the devices of the system's loader.
pub fn count_devices() -> usize {
    system_devices().map_or(0, |devices| devices.len())
}

/// Opens a device of the system's loader, which may itself have loaded the virtual GPU.
pub fn open_system(choice: &Choice) -> Result<LevelZero, Unavailable> {
    let devices = system_devices()?;
    let index = choose(&devices, choice)?;
    let device = devices[index];
    let id = format!("level-zero:{index}");
    if Extension::of(&device.driver()).is_some() {
        open_emulated(device, id, "level-zero", GpuTarget::default(), None)
    } else {
        open_real(device, id)
    }
}

/// Opens the virtual GPU, with the compiler that is installed under `igc` or else the system's.
pub fn open_virtual(target: GpuTarget, igc: Option<&Path>) -> Result<LevelZero, Unavailable> {
    let id = virtual_id(target);
    open_emulated(virtual_gpu(target)?, id.clone(), &id, target, igc)
}

/// Opens the virtual GPU without a compiler.
pub fn open_replay(target: GpuTarget) -> Result<LevelZero, Unavailable> {
    let device = virtual_gpu(target)?;
    let product = target.product();
    let info = DeviceInfo {
        id: "replay".to_owned(),
        description: format!("replay: recorded machine code, on an emulated {product}"),
        name: product.to_owned(),
        emulated: Some(target),
        vendor: Vendor::IntelGpu,
        api: Api::LevelZero,
        versions: Vec::new(),
        kind: DeviceKind::Replayed,
        capabilities: emulated_capabilities(device, target)?,
    };
    open(device, info)
}

/// Gives the virtual GPU its compiler, and opens it. The description starts with `label`.
fn open_emulated(
    device: Device,
    id: String,
    label: &str,
    target: GpuTarget,
    igc: Option<&Path>,
) -> Result<LevelZero, Unavailable> {
    let extension = Extension::of(&device.driver());
    let Some(Ok(chosen)) = extension.map(|extension| extension.open_compiler(igc)) else {
        return Err(other_release());
    };
    let versions = chosen.map_err(|error| igc::unavailable(error, label, igc))?;
    let product = target.product();

    let info = DeviceInfo {
        id,
        description: format!("{label}: an emulated {product}, running the code of {versions}"),
        name: product.to_owned(),
        emulated: Some(target),
        vendor: Vendor::IntelGpu,
        api: Api::LevelZero,
        versions: igc::list_versions(&versions),
        kind: DeviceKind::Emulated,
        capabilities: emulated_capabilities(device, target)?,
    };
    open(device, info)
}

fn open_real(device: Device, id: String) -> Result<LevelZero, Unavailable> {
    let packed_version = device.driver().version()?;
    let (vendor, version) = match device.properties()?.vendorId {
        INTEL_VENDOR_ID => (Vendor::IntelGpu, intel_driver_version(packed_version)),
        _ => (Vendor::Other, format!("{packed_version:#x}")),
    };
    let name = device.name()?;

    let info = DeviceInfo {
        id,
        description: format!("level-zero: {name}, through its real driver, version {version}"),
        name,
        emulated: None,
        vendor,
        api: Api::LevelZero,
        versions: vec![("driver".to_owned(), version)],
        kind: DeviceKind::Real,
        capabilities: capabilities(device)?,
    };
    open(device, info)
}

fn open(device: Device, info: DeviceInfo) -> Result<LevelZero, Unavailable> {
    Ok(LevelZero {
        info,
        context: Context::new(device)?,
        extension: Extension::of(&device.driver()),
        last_build: None,
    })
}

fn intel_driver_version(packed: u32) -> String {
    let major = packed >> 24;
    let minor = (packed >> 16) & 0xFF;
    let build = packed & 0xFFFF;
    format!("{major}.{minor}.{build}")
}

/// Returns the index of the chosen device.
fn choose(devices: &[Device], choice: &Choice) -> Result<usize, Unavailable> {
    let names: Vec<String> = devices.iter().map(Device::name).collect::<Result<_, _>>()?;
    let index = match choice {
        Choice::First => Some(devices.iter().position(is_gpu).unwrap_or(0)),
        Choice::Index(index) => Some(*index),
        Choice::Name(part) => names.iter().position(|name| name_matches(name, part)),
        Choice::Same(identity) => identity.find(names.iter().map(|name| (name.clone(), None))),
    };
    if let Some(index) = index
        && index < devices.len()
    {
        return Ok(index);
    }

    let choices = names.iter().enumerate();
    let choices = choices.map(|(index, name)| format!("level-zero:{index} ({name})"));
    Err(Unavailable::new(
        "Level Zero has no such device",
        format!("choose from {}", text::joined(choices, ", ")),
    ))
}

fn is_gpu(device: &Device) -> bool {
    device
        .properties()
        .is_ok_and(|properties| properties.r#type == ZE_DEVICE_TYPE_GPU)
}

fn devices_of(loader: Loader) -> Result<Vec<Device>, Error> {
    let mut devices = Vec::new();
    for driver in loader.drivers()? {
        devices.extend(driver.devices()?);
    }
    Ok(devices)
}

/// Once it has been asked for its extension, the driver looks for no compiler by itself.
fn virtual_gpu(target: GpuTarget) -> Result<Device, Unavailable> {
    let device = devices_of(zediff_virtual_gpu::loader())?[0];
    match Extension::of(&device.driver()).map(|extension| extension.choose_target(target)) {
        Some(Ok(())) => Ok(device),
        _ => Err(other_release()),
    }
}

fn other_release() -> Unavailable {
    Unavailable::new(
        "the virtual GPU is from another release of zediff",
        "rebuild it",
    )
}

/// Returns the devices of the system's loader, of which there is at least one.
fn system_devices() -> Result<Vec<Device>, Unavailable> {
    let loader = Loader::system().map_err(|error| {
        let remedy = "install the Level Zero loader (on Debian, `apt install libze1`)";
        Unavailable::new(error.to_string(), remedy)
    })?;
    let reason = match devices_of(loader) {
        Ok(devices) if !devices.is_empty() => return Ok(devices),
        Ok(_) => "Level Zero has no GPU".to_owned(),
        Err(error) => format!("Level Zero has no GPU: {error}"),
    };
    Err(Unavailable::new(reason, remedy_for_no_gpu()))
}

fn remedy_for_no_gpu() -> &'static str {
    let entries = fs::read_dir("/dev/dri").into_iter().flatten().flatten();
    let render_nodes: Vec<_> = entries
        .filter(|entry| entry.file_name().as_encoded_bytes().starts_with(b"renderD"))
        .map(|entry| entry.path())
        .collect();
    let can_open = |node| {
        fs::File::options()
            .read(true)
            .write(true)
            .open(node)
            .is_ok()
    };

    if render_nodes.is_empty() {
        "there is no /dev/dri/renderD*: in a container, pass /dev/dri in; with no Intel GPU, use \
         `virtual`"
    } else if !render_nodes.iter().any(can_open) {
        "this user may not open /dev/dri/renderD*: join the group that owns it, usually `render`"
    } else {
        "install a Level Zero driver that knows this GPU (on Debian 12, `apt install \
         intel-opencl-icd`)"
    }
}

fn capabilities(device: Device) -> Result<Capabilities, Error> {
    let compute = device.compute_properties()?;
    let module = device.module_properties()?;
    let extensions = device.driver().extensions()?;
    let has_extension = |name| extensions.iter().any(|extension| extension == name);

    let float_atomics = has_extension(ZE_FLOAT_ATOMICS_EXT_NAME);
    let mut float_atomic_flags = FloatAtomicFlags::default();
    if float_atomics {
        float_atomic_flags = device.float_atomic_properties()?.into();
    }

    let spirv_major = (module.spirvVersionSupported >> 16) as u8;
    let spirv_minor = module.spirvVersionSupported as u8;
    let sub_group_sizes = compute.subGroupSizes.into_iter();
    let sub_group_sizes = sub_group_sizes.take(compute.numSubGroupSizes as usize);

    Ok(Capabilities {
        spirv_version: (spirv_major, spirv_minor),
        f16: module.flags & ZE_DEVICE_MODULE_FLAG_FP16 != 0,
        f64: module.flags & ZE_DEVICE_MODULE_FLAG_FP64 != 0,
        int64_atomics: module.flags & ZE_DEVICE_MODULE_FLAG_INT64_ATOMICS != 0,
        float_atomics,
        float_atomic_flags,
        global_offset: has_extension(ZE_GLOBAL_OFFSET_EXP_NAME),
        flushes_f16: module.fp16flags & ZE_DEVICE_FP_FLAG_DENORM == 0,
        flushes_f32: module.fp32flags & ZE_DEVICE_FP_FLAG_DENORM == 0,
        rounds_divide_correctly: module.fp32flags & ZE_DEVICE_FP_FLAG_ROUNDED_DIVIDE_SQRT != 0,
        max_items_per_group: compute.maxTotalGroupSize,
        max_group_size: [
            compute.maxGroupSizeX,
            compute.maxGroupSizeY,
            compute.maxGroupSizeZ,
        ],
        max_groups: [
            compute.maxGroupCountX,
            compute.maxGroupCountY,
            compute.maxGroupCountZ,
        ],
        max_local_bytes: compute.maxSharedLocalMemory,
        max_buffer_bytes: device.properties()?.maxMemAllocSize,
        max_argument_bytes: module.maxArgumentsSize,
        printf_buffer_bytes: module.printfBufferSize.into(),
        prints_by_itself: false,
        executes_nothing: false,
        sub_group_sizes: sub_group_sizes.collect(),
        extensions,
        lists_matrix_extensions: false,
        images: images::support(device),
        opencl: None,
    })
}

/// Adds what Intel's OpenCL driver and its compiler say of the GPU's matrices to what Level Zero says.
fn emulated_capabilities(device: Device, target: GpuTarget) -> Result<Capabilities, Error> {
    let mut capabilities = capabilities(device)?;
    capabilities.lists_matrix_extensions = true;
    // The emulator has no images, but the compiler does.
    capabilities.images = target.has_images().then(ImageSupport::of_intel_compiler);

    // IGC read the SPIR-V for matrices before Intel's driver took SPIR-V 1.5.
    let takes_spirv = capabilities.spirv_version >= (1, 5) && target.has_matrices_in_spirv();
    let columns = target.matrix_columns();
    for (is_offered, in_opencl, in_spirv) in [
        (
            columns.is_some(),
            MATRIX_PRODUCTS,
            "SPV_INTEL_subgroup_matrix_multiply_accumulate",
        ),
        (
            columns == Some(16),
            TF32_MATRIX_PRODUCTS,
            "SPV_INTEL_tensor_float32_conversion",
        ),
        (target.has_2d_blocks(), BLOCKS_2D, "SPV_INTEL_2d_block_io"),
    ] {
        if is_offered {
            capabilities.extensions.push(in_opencl.to_owned());
        }
        if is_offered && takes_spirv {
            capabilities.extensions.push(in_spirv.to_owned());
        }
    }
    Ok(capabilities)
}

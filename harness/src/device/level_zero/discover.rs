//! Choosing a device, and learning what it is.

use std::fs;
use std::path::Path;

use zediff_level_zero::sys::*;
use zediff_level_zero::{Context, Device, Error, Loader};
use zediff_virtual_gpu::extension::Extension;

use super::LevelZero;
use crate::device::{Api, Capabilities, Choice, DeviceInfo, DeviceKind, Unavailable, Vendor, igc};

const INTEL: u32 = 0x8086;

impl From<Error> for Unavailable {
    fn from(error: Error) -> Self {
        Self::new(
            error.to_string(),
            "check that the driver works for other Level Zero programs",
        )
    }
}

/// How many devices the system's loader has.
pub fn count() -> usize {
    system_devices().map_or(0, |devices| devices.len())
}

pub fn open_system(choice: &Choice) -> Result<LevelZero, Unavailable> {
    let devices = system_devices()?;
    let names = devices
        .iter()
        .map(Device::name)
        .collect::<Result<Vec<_>, _>>()?;
    let is_gpu = |device: &Device| {
        device
            .properties()
            .is_ok_and(|found| found.r#type == ZE_DEVICE_TYPE_GPU)
    };
    let index = match choice {
        Choice::First => Some(devices.iter().position(is_gpu).unwrap_or(0)),
        Choice::Index(index) => Some(*index).filter(|&index| index < devices.len()),
        Choice::Name(part) => names
            .iter()
            .position(|name| name.to_lowercase().contains(&part.to_lowercase())),
    };
    let Some(index) = index else {
        let listed: Vec<_> = names
            .iter()
            .enumerate()
            .map(|(index, name)| format!("level-zero:{index} ({name})"))
            .collect();
        return Err(Unavailable::new(
            "Level Zero has no such device",
            format!("choose from {}", listed.join(", ")),
        ));
    };
    let (device, name, id) = (devices[index], &names[index], format!("level-zero:{index}"));
    if Extension::of(&device.driver()).is_some() {
        return open_emulated(device, id, "level-zero", None);
    }
    let version = device.driver().version()?;
    let version = match device.properties()?.vendorId {
        INTEL => format!(
            "{}.{}.{}",
            version >> 24,
            version >> 16 & 0xFF,
            version & 0xFFFF
        ),
        _ => format!("{version:#x}"),
    };
    let description = format!("level-zero: {name}, through its real driver, version {version}");
    open(
        device,
        id,
        DeviceKind::Real,
        description,
        vec![("driver".to_owned(), version)],
    )
}

pub fn open_virtual(igc: Option<&Path>) -> Result<LevelZero, Unavailable> {
    open_emulated(virtual_gpu()?, "virtual".to_owned(), "virtual", igc)
}

pub fn open_replay() -> Result<LevelZero, Unavailable> {
    let description = "replay: recorded machine code, on an emulated Tiger Lake";
    open(
        virtual_gpu()?,
        "replay".to_owned(),
        DeviceKind::Replayed,
        description.to_owned(),
        Vec::new(),
    )
}

fn devices(loader: Loader) -> Result<Vec<Device>, Error> {
    let lists = loader.drivers()?.into_iter().map(|driver| driver.devices());
    Ok(lists.collect::<Result<Vec<_>, _>>()?.concat())
}

fn virtual_gpu() -> Result<Device, Unavailable> {
    Ok(devices(zediff_virtual_gpu::loader())?[0])
}

/// At least one.
fn system_devices() -> Result<Vec<Device>, Unavailable> {
    let loader = Loader::system().map_err(|error| {
        Unavailable::new(
            error.to_string(),
            "install the Level Zero loader (on Debian, `apt install libze1`)",
        )
    })?;
    match devices(loader) {
        Ok(devices) if !devices.is_empty() => Ok(devices),
        Ok(_) => Err(Unavailable::new(
            "Level Zero has no GPU",
            remedy_for_no_gpu(),
        )),
        Err(error) => Err(Unavailable::new(
            format!("Level Zero has no GPU: {error}"),
            remedy_for_no_gpu(),
        )),
    }
}

fn remedy_for_no_gpu() -> &'static str {
    let entries = fs::read_dir("/dev/dri").into_iter().flatten().flatten();
    let nodes: Vec<_> = entries
        .filter(|entry| entry.file_name().as_encoded_bytes().starts_with(b"renderD"))
        .collect();
    if nodes.is_empty() {
        "there is no /dev/dri/renderD*: in a container, pass /dev/dri in; with no Intel GPU, use `virtual`"
    } else if nodes.iter().all(|node| {
        fs::File::options()
            .read(true)
            .write(true)
            .open(node.path())
            .is_err()
    }) {
        "this user may not open /dev/dri/renderD*: join the group that owns it, usually `render`"
    } else {
        "install a Level Zero driver that knows this GPU (on Debian 12, `apt install intel-opencl-icd`)"
    }
}

/// Gives the virtual GPU its compiler, and opens it.
fn open_emulated(
    device: Device,
    id: String,
    label: &str,
    igc: Option<&Path>,
) -> Result<LevelZero, Unavailable> {
    let chosen =
        Extension::of(&device.driver()).and_then(|extension| extension.choose_compiler(igc).ok());
    let chosen = chosen.ok_or_else(|| {
        Unavailable::new(
            "the virtual GPU is from another release of zediff",
            "rebuild it",
        )
    })?;
    let versions = chosen.map_err(|lack| igc::unavailable(lack, igc))?;
    let description = format!("{label}: an emulated Tiger Lake, running the code of {versions}");
    open(
        device,
        id,
        DeviceKind::Emulated,
        description,
        igc::listed(&versions),
    )
}

fn open(
    device: Device,
    id: String,
    kind: DeviceKind,
    description: String,
    versions: Vec<(String, String)>,
) -> Result<LevelZero, Unavailable> {
    let (name, vendor) = match kind {
        DeviceKind::Real => (
            device.name()?,
            if device.properties()?.vendorId == INTEL {
                Vendor::IntelGpu
            } else {
                Vendor::Other
            },
        ),
        _ => ("Tiger Lake".to_owned(), Vendor::IntelGpu),
    };
    Ok(LevelZero {
        info: DeviceInfo {
            id,
            description,
            name,
            vendor,
            api: Api::LevelZero,
            versions,
            kind,
            capabilities: capabilities(device)?,
        },
        context: Context::new(device)?,
        extension: Extension::of(&device.driver()),
        built: None,
    })
}

fn capabilities(device: Device) -> Result<Capabilities, Error> {
    let (compute, module, extensions) = (
        device.compute_properties()?,
        device.module_properties()?,
        device.driver().extensions()?,
    );
    let has_extension = |name| extensions.iter().any(|extension| extension == name);
    Ok(Capabilities {
        spirv_version: (
            (module.spirvVersionSupported >> 16) as u8,
            module.spirvVersionSupported as u8,
        ),
        f16: module.flags & ZE_DEVICE_MODULE_FLAG_FP16 != 0,
        f64: module.flags & ZE_DEVICE_MODULE_FLAG_FP64 != 0,
        int64_atomics: module.flags & ZE_DEVICE_MODULE_FLAG_INT64_ATOMICS != 0,
        float_atomics: has_extension(ZE_FLOAT_ATOMICS_EXT_NAME),
        global_offset: has_extension(ZE_GLOBAL_OFFSET_EXP_NAME),
        flushes_f16: module.fp16flags & ZE_DEVICE_FP_FLAG_DENORM == 0,
        flushes_f32: module.fp32flags & ZE_DEVICE_FP_FLAG_DENORM == 0,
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
        sub_group_sizes: compute
            .subGroupSizes
            .into_iter()
            .take(compute.numSubGroupSizes as usize)
            .collect(),
    })
}

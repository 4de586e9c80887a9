//! Choosing an OpenCL device, and learning what it is.

use std::path::{Path, PathBuf};
use std::{env, fs};

use opencl3::command_queue::CommandQueue;
use opencl3::context::Context;
use opencl3::device::{CL_DEVICE_TYPE_ALL, CL_DEVICE_TYPE_GPU, CL_FP_DENORM, Device};
use opencl3::error_codes::{ClError, DLOPEN_RUNTIME_LOAD_FAILED};
use opencl3::platform::{Platform, get_platforms};

use super::OpenCl;
use crate::device::{Api, Capabilities, Choice, DeviceInfo, DeviceKind, Unavailable, Vendor};
use crate::text;

const DEVICE_SUB_GROUP_SIZES_INTEL: u32 = 0x4108;

impl From<ClError> for Unavailable {
    fn from(error: ClError) -> Self {
        Self::new(
            format!("the OpenCL runtime returned {error}"),
            "check that it works for other programs, such as clinfo",
        )
    }
}

pub fn count() -> usize {
    devices().map_or(0, |devices| devices.len())
}

fn devices() -> Result<Vec<(Platform, Device)>, Unavailable> {
    let platforms = match get_platforms() {
        Err(ClError(DLOPEN_RUNTIME_LOAD_FAILED)) => {
            return Err(Unavailable::new(
                "there is no libOpenCL.so.1",
                "on Debian, `apt install ocl-icd-libopencl1`",
            ));
        }
        platforms => platforms.unwrap_or_default(),
    };
    let each = platforms.into_iter().flat_map(|platform| {
        platform
            .get_devices(CL_DEVICE_TYPE_ALL)
            .into_iter()
            .flatten()
            .map(move |id| (platform, Device::new(id)))
    });
    Ok(each.collect())
}

/// The loader leaves out in silence a runtime that does not load.
fn unloadable() -> impl Iterator<Item = String> {
    let vendors =
        env::var_os("OCL_ICD_VENDORS").map_or("/etc/OpenCL/vendors".into(), PathBuf::from);
    let listed = fs::read_dir(&vendors)
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path());
    let files: Vec<_> = listed
        .chain([vendors])
        .filter(|path| path.extension().is_some_and(|it| it == "icd"))
        .collect();
    files.into_iter().filter_map(|file| {
        let library = fs::read_to_string(&file).ok()?;
        // SAFETY: the loader has tried to load this very library already.
        let error = unsafe { libloading::Library::new(Path::new(library.trim())) }.err()?;
        let cause =
            std::error::Error::source(&error).map_or(error.to_string(), ToString::to_string);
        Some(format!(
            "; the runtime of {} does not load: {cause}",
            file.display()
        ))
    })
}

/// With [`Api::OpenCl`], the device is given SPIR-V if it takes that.
pub fn open(choice: &Choice, wanted: Api) -> Result<OpenCl, Unavailable> {
    let devices = devices()?;
    let of_platform = |(platform, _): &(Platform, Device)| {
        text::joined(
            [platform.name(), platform.version()].into_iter().flatten(),
            " ",
        )
    };
    let of_device =
        |(_, device): &(Platform, Device)| device.name().unwrap_or_default().trim().to_owned();
    let index = match choice {
        Choice::First => devices
            .iter()
            .position(|(_, device)| {
                device
                    .dev_type()
                    .is_ok_and(|ty| ty & CL_DEVICE_TYPE_GPU != 0)
            })
            .or(Some(0)),
        Choice::Index(index) => Some(*index),
        // A processor's name holds its maker's, whoever's runtime drives it.
        Choice::Name(part) => [of_platform, of_device].into_iter().find_map(|name| {
            devices
                .iter()
                .position(|device| name(device).to_lowercase().contains(&part.to_lowercase()))
        }),
    };
    let Some((index, found)) = index.and_then(|index| Some((index, devices.get(index)?))) else {
        let listed = devices.iter().enumerate().map(|(index, found)| {
            format!(
                "opencl:{index} ({}, {})",
                of_device(found),
                found.0.name().unwrap_or_default()
            )
        });
        let (lack, remedy) = match devices.len() {
            0 => (
                "no device",
                "install a runtime (on Debian, `apt install pocl-opencl-icd`), or name one in OCL_ICD_VENDORS"
                    .to_owned(),
            ),
            _ => ("no such device", format!("choose from {}", text::joined(listed, ", "))),
        };
        return Err(Unavailable::new(
            format!("OpenCL has {lack}{}", unloadable().collect::<String>()),
            remedy,
        ));
    };

    let (&(platform, device), name) = (found, of_device(found));
    let extensions: Vec<String> = device
        .extensions()?
        .split_whitespace()
        .map(str::to_owned)
        .collect();
    let version = |text: &str| {
        text.strip_prefix("SPIR-V_")?
            .split_once('.')
            .and_then(|(major, minor)| major.parse().ok().zip(minor.parse().ok()))
    };
    let spirv = device
        .il_version()
        .unwrap_or_default()
        .split_whitespace()
        .filter_map(version)
        .max()
        .filter(|_| wanted == Api::OpenCl);
    let (platform, driver, is_gpu) = (
        platform.name()?,
        device.driver_version()?,
        device.dev_type()? & CL_DEVICE_TYPE_GPU != 0,
    );
    let vendor = match platform.split([' ', '(']).next() {
        Some("Intel") if is_gpu => Vendor::IntelGpu,
        Some("Intel") => Vendor::IntelCpu,
        Some("Portable") => Vendor::Pocl,
        Some("NVIDIA") => Vendor::Nvidia,
        _ => Vendor::Other,
    };
    let route = if spirv.is_some() {
        ""
    } else {
        ", given the module as OpenCL C"
    };
    let context = Context::from_device(&device)?;
    Ok(OpenCl {
        info: DeviceInfo {
            id: format!(
                "opencl{}:{index}",
                if wanted == Api::OpenClC { "-c" } else { "" }
            ),
            description: format!(
                "opencl: {name}, a real {}, through {platform} {driver}{route}",
                if is_gpu { "GPU" } else { "processor" }
            ),
            name,
            vendor,
            api: if spirv.is_some() {
                Api::OpenCl
            } else {
                Api::OpenClC
            },
            versions: vec![("driver".to_owned(), driver)],
            kind: DeviceKind::Real,
            capabilities: capabilities(device, &extensions, spirv)?,
        },
        queue: CommandQueue::create_default(&context, 0)?,
        version_2: match device.generic_address_space_support() {
            Ok(true) => Some("-cl-std=CL3.0"),
            _ => device
                .opencl_c_version()?
                .starts_with("OpenCL C 2.")
                .then_some("-cl-std=CL2.0"),
        },
        device,
        context,
        extensions,
        built: None,
        is_spent: false,
    })
}

fn capabilities(
    device: Device,
    extensions: &[String],
    spirv: Option<(u8, u8)>,
) -> Result<Capabilities, Unavailable> {
    if device.address_bits()? != 64 || !device.endian_little()? {
        return Err(Unavailable::new(
            "the device is not a little-endian one with 64-bit addresses",
            "choose another",
        ));
    }
    let has = |name: &str| extensions.iter().any(|extension| extension == name);
    let small = |value: u64| u32::try_from(value).unwrap_or(u32::MAX);
    let (sides, sizes) = (
        device.max_work_item_sizes()?,
        device
            .get_data(DEVICE_SUB_GROUP_SIZES_INTEL)
            .unwrap_or_default(),
    );
    Ok(Capabilities {
        spirv_version: spirv.unwrap_or((u8::MAX, 0)),
        f16: has("cl_khr_fp16"),
        f64: has("cl_khr_fp64"),
        int64_atomics: has("cl_khr_int64_base_atomics") && has("cl_khr_int64_extended_atomics"),
        // In C they are loops around an integer's.
        float_atomics: has("cl_ext_float_atomics") || spirv.is_none(),
        global_offset: true,
        flushes_f16: device.half_fp_config().unwrap_or(0) & CL_FP_DENORM == 0,
        flushes_f32: device.single_fp_config()? & CL_FP_DENORM == 0,
        max_items_per_group: small(device.max_work_group_size()? as u64),
        max_group_size: [0, 1, 2].map(|axis| sides.get(axis).map_or(1, |&side| small(side as u64))),
        max_groups: [u32::MAX; 3],
        max_local_bytes: small(device.local_mem_size()?),
        max_buffer_bytes: device.max_mem_alloc_size()?,
        max_argument_bytes: small(device.max_parameter_size()? as u64),
        sub_group_sizes: sizes
            .as_chunks()
            .0
            .iter()
            .map(|&size| small(u64::from_le_bytes(size)))
            .collect(),
    })
}

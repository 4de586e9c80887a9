//! Choosing an OpenCL device, and learning what it is.

use std::cell::Cell;
use std::error::Error;
use std::path::{Path, PathBuf};
use std::{env, fs};

use opencl3::command_queue::CommandQueue;
use opencl3::context::Context;
use opencl3::device::{CL_DEVICE_TYPE_ALL, CL_DEVICE_TYPE_GPU, Device};
use opencl3::error_codes::{ClError, DLOPEN_RUNTIME_LOAD_FAILED};
use opencl3::platform::{Platform, get_platforms};

use super::OpenCl;
use super::capabilities::capabilities;
use crate::device::spec::name_matches;
use crate::device::{Api, Choice, DeviceInfo, DeviceKind, Unavailable, Vendor};
use crate::text;

impl From<ClError> for Unavailable {
    fn from(error: ClError) -> Self {
        Self::new(
            format!("the OpenCL runtime returned {error}"),
            "check that it works for other programs, such as clinfo",
        )
    }
}

/// A device in the loader's list.
#[derive(Clone, Copy)]
struct ListedDevice {
    platform: Platform,
    device: Device,
}

impl ListedDevice {
    fn name(&self) -> String {
        self.device.name().unwrap_or_default().trim().to_owned()
    }

    fn platform_name_and_version(&self) -> String {
        let parts = [self.platform.name(), self.platform.version()];
        text::joined(parts.into_iter().flatten(), " ")
    }

    fn is_gpu(&self) -> Result<bool, ClError> {
        Ok(self.device.dev_type()? & CL_DEVICE_TYPE_GPU != 0)
    }
}

/// Counts the devices of the system's loader.
pub fn count_devices() -> usize {
    list_devices().map_or(0, |devices| devices.len())
}

/// Opens a device. With [`Api::OpenCl`] it is given SPIR-V if it takes that, and otherwise
/// OpenCL C.
pub fn open(choice: &Choice, wanted: Api) -> Result<OpenCl, Unavailable> {
    let devices = list_devices()?;
    let Some(index) = choose(&devices, choice) else {
        return Err(no_such_device(&devices));
    };
    let listed = devices[index];
    let device = listed.device;

    let name = listed.name();
    let platform = listed.platform.name()?;
    let driver = device.driver_version()?;
    let is_gpu = listed.is_gpu()?;
    let context = Context::from_device(&device)?;

    let (suffix, spirv_version) = match wanted {
        Api::OpenClC => ("-c", None),
        _ => ("", newest_spirv_version(device)),
    };
    let (api, input_note) = match spirv_version {
        Some(_) => (Api::OpenCl, ""),
        None => (Api::OpenClC, ", given the module as OpenCL C"),
    };
    let vendor = match platform.split([' ', '(']).next() {
        Some("Intel") if is_gpu => Vendor::IntelGpu,
        Some("Intel") => Vendor::IntelCpu,
        Some("Portable") => Vendor::Pocl,
        Some("NVIDIA") => Vendor::Nvidia,
        _ => Vendor::Other,
    };
    let hardware = if is_gpu { "GPU" } else { "processor" };

    let info = DeviceInfo {
        id: format!("opencl{suffix}:{index}"),
        description: format!(
            "opencl: {name}, a real {hardware}, through {platform} {driver}{input_note}"
        ),
        name,
        vendor,
        api,
        versions: vec![("driver".to_owned(), driver)],
        kind: DeviceKind::Real,
        emulated: None,
        capabilities: capabilities(device, spirv_version)?,
    };
    Ok(OpenCl {
        info,
        queue: CommandQueue::create_default(&context, 0)?,
        version_2_option: version_2_option(device)?,
        device,
        context,
        last_build: None,
        needs_restart: Cell::new(false),
    })
}

fn list_devices() -> Result<Vec<ListedDevice>, Unavailable> {
    let platforms = match get_platforms() {
        Err(ClError(DLOPEN_RUNTIME_LOAD_FAILED)) => {
            return Err(Unavailable::new(
                "there is no libOpenCL.so.1",
                "on Debian, `apt install ocl-icd-libopencl1`",
            ));
        }
        platforms => platforms.unwrap_or_default(),
    };

    let mut devices = Vec::new();
    for platform in platforms {
        for id in platform.get_devices(CL_DEVICE_TYPE_ALL).unwrap_or_default() {
            let device = Device::new(id);
            devices.push(ListedDevice { platform, device });
        }
    }
    Ok(devices)
}

/// Returns the index of the chosen device, if there is one.
fn choose(devices: &[ListedDevice], choice: &Choice) -> Option<usize> {
    let index = match choice {
        Choice::First => {
            let is_gpu = |listed: &ListedDevice| listed.is_gpu().unwrap_or(false);
            devices.iter().position(is_gpu).unwrap_or(0)
        }
        Choice::Index(index) => *index,
        // Platforms are searched first, since a processor is named for its vendor whoever's runtime
        // drives it.
        Choice::Name(part) => {
            let find_by = |name_of: fn(&ListedDevice) -> String| {
                let mut names = devices.iter().map(name_of);
                names.position(|name| name_matches(&name, part))
            };
            find_by(ListedDevice::platform_name_and_version)
                .or_else(|| find_by(ListedDevice::name))?
        }
        Choice::Same(identity) => {
            let describe =
                |listed: &ListedDevice| (listed.name(), listed.device.driver_version().ok());
            identity.find(devices.iter().map(describe))?
        }
    };
    (index < devices.len()).then_some(index)
}

fn no_such_device(devices: &[ListedDevice]) -> Unavailable {
    let (what, remedy) = if devices.is_empty() {
        let remedy = "install a runtime (on Debian, `apt install pocl-opencl-icd`), or name one in \
                      OCL_ICD_VENDORS";
        ("no device", remedy.to_owned())
    } else {
        let choices = devices.iter().enumerate().map(|(index, listed)| {
            let platform = listed.platform.name().unwrap_or_default();
            format!("opencl:{index} ({}, {platform})", listed.name())
        });
        let remedy = format!("choose from {}", text::joined(choices, ", "));
        ("no such device", remedy)
    };
    let load_errors = describe_unloadable_runtimes();
    Unavailable::new(format!("OpenCL has {what}{load_errors}"), remedy)
}

/// Returns a clause for each installed runtime that does not load, which the loader skips silently.
fn describe_unloadable_runtimes() -> String {
    let mut clauses = String::new();
    for file in icd_files() {
        let Ok(library) = fs::read_to_string(&file) else {
            continue;
        };
        // SAFETY: the loader has tried to load this very library already.
        let loaded = unsafe { libloading::Library::new(Path::new(library.trim())) };
        if let Err(error) = loaded {
            let cause = error.source().unwrap_or(&error);
            let file = file.display();
            clauses += &format!("; the runtime of {file} does not load: {cause}");
        }
    }
    clauses
}

/// Lists the files that name the installed runtimes.
fn icd_files() -> Vec<PathBuf> {
    let vendors =
        env::var_os("OCL_ICD_VENDORS").map_or("/etc/OpenCL/vendors".into(), PathBuf::from);
    let entries = fs::read_dir(&vendors).into_iter().flatten().flatten();
    let mut files: Vec<_> = entries.map(|entry| entry.path()).collect();
    // The variable may name one file instead of a folder.
    files.push(vendors);
    files.retain(|path| path.extension().is_some_and(|extension| extension == "icd"));
    files
}

fn newest_spirv_version(device: Device) -> Option<(u8, u8)> {
    let parse = |word: &str| {
        let (major, minor) = word.strip_prefix("SPIR-V_")?.split_once('.')?;
        Some((major.parse().ok()?, minor.parse().ok()?))
    };
    let versions = device.il_version().unwrap_or_default();
    versions.split_whitespace().filter_map(parse).max()
}

/// Returns the build option that enables the features of OpenCL C 2.0, if the device has them.
fn version_2_option(device: Device) -> Result<Option<&'static str>, ClError> {
    if device.generic_address_space_support().unwrap_or(false) {
        Ok(Some("-cl-std=CL3.0"))
    } else if device.opencl_c_version()?.starts_with("OpenCL C 2.") {
        Ok(Some("-cl-std=CL2.0"))
    } else {
        Ok(None)
    }
}

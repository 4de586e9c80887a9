//! The environment variables that zediff sets for a program.

use std::env;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{self, Path, PathBuf};
use std::process::Command;

const OPENCL_LAYERS: &str = "OPENCL_LAYERS";
const LEVEL_ZERO_DRIVERS: &str = "ZE_ENABLE_ALT_DRIVERS";

/// A pool of memory hides an overrun, and a cache of binaries hides a kernel's source.
const REVEALING: [(&str, &str); 4] = [
    ("UR_L0_DISABLE_USM_ALLOCATOR", "1"),
    ("SYCL_PI_LEVEL_ZERO_DISABLE_USM_ALLOCATOR", "1"),
    ("SYCL_CACHE_PERSISTENT", "0"),
    ("PYOPENCL_NO_CACHE", "1"),
];

/// The drivers that the Level Zero loader looks for by itself, with the GPUs' first.
const USUAL_DRIVERS: [&str; 4] = [
    "libze_intel_gpu.so.1",
    "libze_intel_gpu_legacy1.so.1",
    "libze_intel_vpu.so.1",
    "libze_intel_npu.so.1",
];

/// Lists the Level Zero drivers that the program would have got without zediff.
pub fn level_zero_drivers() -> Vec<OsString> {
    let Some(list) = env::var_os(LEVEL_ZERO_DRIVERS).filter(|list| !list.is_empty()) else {
        return USUAL_DRIVERS.map(OsString::from).into();
    };
    let absolute = |file: &OsStr| match path::absolute(file) {
        // A bare name is for the dynamic linker to search for.
        Ok(path) if file.as_bytes().contains(&b'/') => path.into(),
        _ => file.to_owned(),
    };
    items(&list, b',').map(absolute).collect()
}

#[derive(Clone)]
pub struct Variables {
    interposer: PathBuf,
}

impl Variables {
    pub(super) fn new(interposer: &Path) -> Self {
        Self {
            interposer: interposer.to_owned(),
        }
    }

    /// Lists the variables that turn off pools and caches, but for those that the user has set.
    pub fn revealing() -> Vec<(&'static str, &'static str)> {
        let is_unset = |(name, _): &(&str, &str)| env::var_os(name).is_none();
        REVEALING.into_iter().filter(is_unset).collect()
    }

    pub fn set_for(&self, program: &mut Command) {
        let users_layers = env::var_os(OPENCL_LAYERS).unwrap_or_default();
        let mut layers: Vec<_> = items(&users_layers, b':').collect();
        layers.push(self.interposer.as_os_str());
        program.env(OPENCL_LAYERS, layers.join(OsStr::new(":")));
        program.env(LEVEL_ZERO_DRIVERS, &self.interposer);
        program.envs(Self::revealing());
    }

    /// Returns a variable of the program's as a worker needs it, which must not be captured itself.
    pub(super) fn without_interposer(&self, name: &OsStr, value: OsString) -> Option<OsString> {
        if name == OPENCL_LAYERS {
            let others = items(&value, b':').filter(|layer| *layer != self.interposer);
            let others = others.collect::<Vec<_>>().join(OsStr::new(":"));
            return (!others.is_empty()).then_some(others);
        }
        if name == LEVEL_ZERO_DRIVERS && value == self.interposer {
            let is_chosen = env::var_os(LEVEL_ZERO_DRIVERS).is_some_and(|list| !list.is_empty());
            return is_chosen.then(|| level_zero_drivers().join(OsStr::new(",")));
        }
        Some(value)
    }
}

fn items(list: &OsStr, separator: u8) -> impl Iterator<Item = &OsStr> {
    let parts = list.as_bytes().split(move |&byte| byte == separator);
    parts.filter(|part| !part.is_empty()).map(OsStr::from_bytes)
}

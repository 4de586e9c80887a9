//! The variables of a worker, which runs in the scratch folder and not in the user's.

use std::env;
use std::ffi::OsString;
use std::path::{self, Path, PathBuf};

/// Each holds a folder, or several with colons between them.
const FOLDERS: [&str; 12] = [
    "PATH",
    "LD_LIBRARY_PATH",
    "HOME",
    "XDG_CACHE_HOME",
    "ZEDIFF_CACHE",
    "OPENCL_VENDOR_PATH",
    "OPENCL_LAYER_PATH",
    "CUDA_CACHE_PATH",
    "IGC_DumpToCustomDir",
    "NEO_CACHE_DIR",
    "ZEL_LIBRARY_PATH",
    "ZEL_LOADER_LOG_DIR",
];

/// Each holds files, with this separator. A name that is not in the user's folder is for a loader to search for.
const FILES: [(&str, char); 5] = [
    ("ZE_ENABLE_ALT_DRIVERS", ','),
    ("OCL_ICD_VENDORS", ':'),
    ("OCL_ICD_FILENAMES", ':'),
    ("OPENCL_LAYERS", ':'),
    ("LD_PRELOAD", ':'),
];

/// The variables that hold paths, with each path made absolute.
pub fn with_absolute_paths() -> Vec<(&'static str, OsString)> {
    let mut variables = Vec::new();
    for name in FOLDERS {
        if let Some(value) = env::var_os(name).filter(|value| !value.is_empty()) {
            let folders = env::split_paths(&value).map(|folder| absolute(&folder));
            variables.push((name, env::join_paths(folders).unwrap_or(value)));
        }
    }
    for (name, separator) in FILES {
        let Ok(value) = env::var(name) else { continue };
        let mut files = OsString::new();
        for (index, file) in value.split(separator).map(Path::new).enumerate() {
            if index > 0 {
                files.push(separator.to_string());
            }
            files.push(if file.exists() {
                absolute(file)
            } else {
                file.to_owned()
            });
        }
        variables.push((name, files));
    }
    variables
}

/// The dynamic linker's own tokens, such as `$ORIGIN`, are left as they are.
pub fn absolute(path: &Path) -> PathBuf {
    if path.as_os_str().as_encoded_bytes().starts_with(b"$") {
        return path.to_owned();
    }
    path::absolute(Path::new(".").join(path)).unwrap_or_else(|_| path.to_owned())
}

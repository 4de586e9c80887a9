//! The environment of a worker. A worker runs in the scratch folder and not in the user's, so the
//! relative paths in its variables must be made absolute.

use std::env;
use std::ffi::OsString;
use std::path::{self, Path, PathBuf};

/// Variables that hold a folder, or several with colons between them.
const FOLDER_VARIABLES: [&str; 12] = [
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

/// Variables that hold a list of files, each with the separator of its list.
const FILE_VARIABLES: [(&str, char); 5] = [
    ("ZE_ENABLE_ALT_DRIVERS", ','),
    ("OCL_ICD_VENDORS", ':'),
    ("OCL_ICD_FILENAMES", ':'),
    ("OPENCL_LAYERS", ':'),
    ("LD_PRELOAD", ':'),
];

/// Returns the variables that hold paths, with each path made absolute.
pub fn with_absolute_paths() -> Vec<(&'static str, OsString)> {
    with_paths_from(Path::new("."), |name| env::var_os(name))
}

/// Does as [`with_absolute_paths`] for a process with another working directory and environment.
pub fn with_paths_from(
    directory: &Path,
    variable: impl Fn(&str) -> Option<OsString>,
) -> Vec<(&'static str, OsString)> {
    let mut variables = Vec::new();
    for name in FOLDER_VARIABLES {
        if let Some(value) = variable(name).filter(|value| !value.is_empty()) {
            let folders = env::split_paths(&value).map(|folder| absolute_from(directory, &folder));
            variables.push((name, env::join_paths(folders).unwrap_or(value)));
        }
    }
    for (name, separator) in FILE_VARIABLES {
        if let Some(Ok(value)) = variable(name).map(OsString::into_string) {
            variables.push((name, absolute_files(directory, &value, separator)));
        }
    }
    variables
}

fn absolute_files(directory: &Path, list: &str, separator: char) -> OsString {
    let mut files = OsString::new();
    for (index, file) in list.split(separator).map(Path::new).enumerate() {
        if index > 0 {
            files.push(separator.to_string());
        }
        if !file.as_os_str().is_empty() && directory.join(file).exists() {
            files.push(absolute_from(directory, file));
        } else {
            // A name that is not in the user's folder is for a loader to search for.
            files.push(file);
        }
    }
    files
}

/// Makes a path absolute, unless it starts with a token of the dynamic linker's, such as `$ORIGIN`.
pub fn absolute(path: &Path) -> PathBuf {
    absolute_from(Path::new("."), path)
}

fn absolute_from(directory: &Path, path: &Path) -> PathBuf {
    if path.as_os_str().as_encoded_bytes().starts_with(b"$") {
        return path.to_owned();
    }
    path::absolute(directory.join(path)).unwrap_or_else(|_| path.to_owned())
}

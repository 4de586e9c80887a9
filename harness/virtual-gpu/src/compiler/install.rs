//! Finds the files of an install of `ocloc` and IGC, and works out IGC's version.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::Command;

use flate2::read::GzDecoder;

/// Where an install keeps its libraries, below its prefix.
const LIBRARY_FOLDERS: [&str; 7] = [
    "usr/local/lib",
    "usr/lib/x86_64-linux-gnu",
    "usr/lib64",
    "usr/lib",
    "lib/x86_64-linux-gnu",
    "lib64",
    "lib",
];
/// Where an install keeps its programs, below its prefix.
const PROGRAM_FOLDERS: [&str; 3] = ["usr/local/bin", "usr/bin", "bin"];

/// Debian puts this version in the library's name for every release of IGC's first series.
const DEBIAN_FIRST_SERIES: &str = "1.0.1";

/// The folders of libraries that exist below `prefix`. There are none for the system's install.
pub fn library_folders(prefix: Option<&Path>) -> Vec<PathBuf> {
    existing_folders(prefix, &LIBRARY_FOLDERS)
}

/// Looks for `ocloc` below `prefix`, and then on `PATH`.
pub fn find_ocloc(prefix: Option<&Path>) -> Option<PathBuf> {
    let below_prefix = existing_folders(prefix, &PROGRAM_FOLDERS);
    find_file(&below_prefix, "ocloc").or_else(|| {
        let path = std::env::var_os("PATH").unwrap_or_default();
        let on_path: Vec<_> = std::env::split_paths(&path).collect();
        find_file(&on_path, "ocloc")
    })
}

pub fn find_dynamic_linker(library_folders: &[PathBuf]) -> Option<PathBuf> {
    find_file(library_folders, "ld-linux-")
}

pub fn is_igc(library: &Path) -> bool {
    file_name_starts_with(library, "libigc.so")
}

fn existing_folders(prefix: Option<&Path>, candidates: &[&str]) -> Vec<PathBuf> {
    let Some(prefix) = prefix else {
        return Vec::new();
    };
    candidates
        .iter()
        .map(|folder| prefix.join(folder))
        .filter(|path| path.is_dir())
        .collect()
}

/// Searches the folders in order for files whose names start with `name_start`, and returns the
/// absolute path of the one that sorts first in its folder.
fn find_file(folders: &[PathBuf], name_start: &str) -> Option<PathBuf> {
    for folder in folders {
        let Ok(entries) = fs::read_dir(folder) else {
            continue;
        };
        let matches = entries
            .flatten()
            .map(|entry| entry.path())
            .filter(|path| file_name_starts_with(path, name_start) && path.is_file());
        if let Some(path) = matches.min() {
            return std::path::absolute(path).ok();
        }
    }
    None
}

fn file_name_starts_with(path: &Path, start: &str) -> bool {
    path.file_name()
        .is_some_and(|name| name.as_encoded_bytes().starts_with(start.as_bytes()))
}

/// Reads IGC's version from its library's name, or from Debian's package if the name is no help.
pub fn igc_version(library: &Path) -> Option<String> {
    let in_name = library.file_name()?.to_str()?.strip_prefix("libigc.so.")?;
    let version = match in_name {
        DEBIAN_FIRST_SERIES => debian_package_version(library)?,
        _ => in_name.to_owned(),
    };
    let without_revision = version.split(['+', '-']).next()?;
    Some(without_revision.to_owned())
}

/// Returns text that starts with the version of the package that `library` belongs to.
fn debian_package_version(library: &Path) -> Option<String> {
    let usr = library.ancestors().find(|folder| folder.ends_with("usr"))?;
    let changelog = usr.join("share/doc/libigc1/changelog.Debian.gz");
    if let Ok(heading) = first_line_of_gzip(&changelog) {
        let (_package, rest) = heading.split_once('(')?;
        return Some(rest.to_owned());
    }

    // Small container images leave out the documentation. dpkg knows only the system's install.
    if usr != Path::new("/usr") {
        return None;
    }
    let mut query = Command::new("dpkg-query");
    query.args(["--show", "--showformat=${Version}", "libigc1"]);
    let output = query.output().ok()?;
    if !output.status.success() {
        return None;
    }
    Some(String::from_utf8_lossy(&output.stdout).into_owned())
}

fn first_line_of_gzip(path: &Path) -> io::Result<String> {
    let mut line = String::new();
    BufReader::new(GzDecoder::new(File::open(path)?)).read_line(&mut line)?;
    Ok(line)
}

//! A buffer's contents from a file: NumPy's `.npy`, or raw little-endian elements.

mod foreign;
mod npy;

use std::io;
use std::path::Path;

use super::buffer;
use crate::diagnostic::Diagnostic;
use crate::element::ElementType;
use crate::source::read_at_most;

/// How a file's bytes are interpreted.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Format {
    /// The file's first bytes and its name decide.
    Detected,
    /// The bytes are the elements, whatever they look like.
    Raw,
}

pub enum DataFileError {
    Io(io::Error),
    /// The file was read, and does not hold elements of the buffer's type.
    Invalid(Diagnostic),
}

/// Reads a file's elements, and returns them little-endian.
pub fn read(path: &Path, ty: ElementType, format: Format) -> Result<Vec<u8>, DataFileError> {
    let mut bytes = read_at_most(path, buffer::MAX_BYTES).map_err(DataFileError::Io)?;
    if format == Format::Detected && !is_from_report(path) {
        bytes = decode(path, bytes, ty).map_err(DataFileError::Invalid)?;
    }

    let size = bytes.len();
    if size % ty.size() != 0 {
        let message = format!("its {size} bytes are not a whole number of {ty} elements");
        let remedy = "check the buffer's `type`, and that the file is complete";
        let diagnostic = Diagnostic::new(message).remedy(remedy);
        return Err(DataFileError::Invalid(diagnostic));
    }
    Ok(bytes)
}

fn decode(path: &Path, bytes: Vec<u8>, ty: ElementType) -> Result<Vec<u8>, Diagnostic> {
    if bytes.starts_with(npy::MAGIC) {
        return npy::decode(bytes, ty);
    }
    let extension = path.extension().unwrap_or_default().to_string_lossy();
    foreign::check_is_raw(&extension.to_lowercase(), &bytes, ty)?;
    Ok(bytes)
}

/// Reports keep raw elements in `buffer-N.bin`, which may look like any format. The cases in
/// released reports name these files without `format = "raw"`, so the name alone must tell.
fn is_from_report(path: &Path) -> bool {
    let name = path
        .file_name()
        .and_then(|name| name.to_str())
        .unwrap_or_default();
    let number = name
        .strip_prefix("buffer-")
        .and_then(|rest| rest.strip_suffix(".bin"));
    number.is_some_and(|number| number.parse::<usize>().is_ok())
}

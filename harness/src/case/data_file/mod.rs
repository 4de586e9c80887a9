//! A buffer's contents from a file: NumPy's `.npy`, or raw little-endian elements.

mod foreign;
mod npy;

use std::io;
use std::path::Path;

use super::buffer;
use crate::diagnostic::Diagnostic;
use crate::element::ElementType;
use crate::source::read_at_most;

/// How a file's bytes are taken.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Format {
    /// As what its first bytes and its name say.
    Detected,
    /// As elements, whatever it looks like.
    Raw,
}

pub enum DataFileError {
    Io(io::Error),
    /// It was read, and holds no elements of this type.
    Unfit(Diagnostic),
}

/// The file's elements, little-endian.
pub fn read(path: &Path, ty: ElementType, format: Format) -> Result<Vec<u8>, DataFileError> {
    let mut bytes = read_at_most(path, buffer::MAX_BYTES).map_err(DataFileError::Io)?;
    if format == Format::Detected && !is_from_report(path) {
        decode(path, &mut bytes, ty).map_err(DataFileError::Unfit)?;
    }
    if bytes.len() % ty.size() != 0 {
        let diagnostic = Diagnostic::new(format!(
            "its {} bytes are not a whole number of {ty} elements",
            bytes.len()
        ));
        return Err(DataFileError::Unfit(
            diagnostic.remedy("check the buffer's `type`, and that the file is whole"),
        ));
    }
    Ok(bytes)
}

fn decode(path: &Path, bytes: &mut Vec<u8>, ty: ElementType) -> Result<(), Diagnostic> {
    let extension = path
        .extension()
        .unwrap_or_default()
        .to_string_lossy()
        .to_lowercase();
    if bytes.starts_with(npy::MAGIC) {
        return npy::unwrap(bytes, ty);
    }
    foreign::refuse(&extension, bytes, ty)
}

/// Reports keep raw elements in `buffer-N.bin`, which may look like any format. The cases in released reports name
/// these files without `format = "raw"`, so the name must do.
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

//! A buffer's contents from a file: NumPy's `.npy`, or raw little-endian elements.

use std::io;
use std::path::Path;

use npyz::{DType, Endianness, NpyHeader, Order, TypeChar};

use super::{ElementType, Kind, buffer};
use crate::source::read_at_most;

#[derive(Debug, thiserror::Error)]
pub enum DataFileError {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("it holds NumPy's type {found}, and the buffer's type is {ty}")]
    OtherType { found: String, ty: ElementType },
    #[error("its {bytes} bytes are not a whole number of {ty} elements")]
    Ragged { bytes: usize, ty: ElementType },
    #[error("its header promises {promised} elements, and {found} follow")]
    Truncated { promised: u64, found: usize },
    #[error("the array is in Fortran order; save `a.ravel()` for rows first, or `a.ravel('F')` for columns first")]
    FortranOrder,
}

/// The file's elements, little-endian.
pub fn read(path: &Path, ty: ElementType) -> Result<Vec<u8>, DataFileError> {
    let mut bytes = read_at_most(path, buffer::MAX_BYTES)?;
    if path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("npy")) {
        unwrap_npy(&mut bytes, ty)?;
    }
    if bytes.len() % ty.size() == 0 { Ok(bytes) } else { Err(DataFileError::Ragged { bytes: bytes.len(), ty }) }
}

fn unwrap_npy(bytes: &mut Vec<u8>, ty: ElementType) -> Result<(), DataFileError> {
    let mut elements = bytes.as_slice();
    let header = NpyHeader::from_reader(&mut elements)?;
    let stored = match header.dtype() {
        DType::Plain(stored) if stored.num_bytes() == Some(ty.size()) && holds(stored.type_char(), ty.kind()) => stored,
        other => return Err(DataFileError::OtherType { found: other.descr(), ty }),
    };
    let found = elements.len() / ty.size();
    if header.len() != found as u64 {
        return Err(DataFileError::Truncated { promised: header.len(), found });
    }
    bytes.drain(..bytes.len() - elements.len());
    if stored.endianness() == Endianness::Big {
        bytes.chunks_exact_mut(ty.size()).for_each(<[u8]>::reverse);
    }
    if header.order() == Order::Fortran && header.shape().iter().filter(|&&side| side > 1).count() > 1 {
        return Err(DataFileError::FortranOrder);
    }
    Ok(())
}

/// Kernels do not record signedness, so integers of one width are interchangeable.
fn holds(stored: TypeChar, kind: Kind) -> bool {
    match stored {
        TypeChar::Float => kind == Kind::Float,
        TypeChar::Int | TypeChar::Uint | TypeChar::Bool => kind != Kind::Float,
        _ => false,
    }
}

//! NumPy's `.npy`.

use npyz::{DType, Endianness, NpyHeader, Order, TypeChar, TypeStr};

use crate::diagnostic::Diagnostic;
use crate::element::{ElementType, NumberKind};

pub const MAGIC: &[u8] = b"\x93NUMPY";

/// Leaves only the elements, little-endian.
pub fn unwrap(bytes: &mut Vec<u8>, ty: ElementType) -> Result<(), Diagnostic> {
    let mut rest = bytes.as_slice();
    let header = NpyHeader::from_reader(&mut rest).map_err(|error| {
        Diagnostic::new(format!("its NumPy header is unreadable: {error}"))
            .remedy("save an array of numbers with `np.save`")
    })?;
    let stored = match header.dtype() {
        DType::Plain(stored) if holds(&stored, ty) => stored,
        other => {
            let diagnostic = Diagnostic::new(format!(
                "it holds NumPy's type {}, and the buffer's type is {ty}",
                other.descr()
            ));
            return Err(diagnostic.remedy(remedy_for_type(&other, ty)));
        }
    };
    let found = rest.len() / stored.num_bytes().unwrap_or(ty.size());
    if header.len() != found as u64 {
        let diagnostic = Diagnostic::new(format!(
            "its header promises {} elements, and {found} follow",
            header.len()
        ));
        return Err(diagnostic.remedy("save it again, as one array"));
    }
    if header.order() == Order::Fortran
        && header.shape().iter().filter(|&&side| side > 1).count() > 1
    {
        let diagnostic = Diagnostic::new("the array is in Fortran order");
        return Err(diagnostic
            .remedy("save `a.ravel()` for rows first, or `a.ravel('F')` for columns first"));
    }
    bytes.drain(..bytes.len() - rest.len());
    if stored.endianness() == Endianness::Big {
        bytes.chunks_exact_mut(ty.size()).for_each(<[u8]>::reverse);
    }
    Ok(())
}

fn holds(stored: &TypeStr, ty: ElementType) -> bool {
    let has_size = |size| stored.num_bytes() == Some(size);
    match (stored.type_char(), ty) {
        // NumPy has no bfloat16, and keeps its bits in one of these.
        (TypeChar::RawData | TypeChar::Uint, ElementType::BF16) => has_size(2),
        (_, ElementType::BF16) => false,
        (TypeChar::Float, _) => ty.kind() == NumberKind::Float && has_size(ty.size()),
        // The real and imaginary parts take turns, as in a kernel's `float2`.
        (TypeChar::Complex, _) => ty.kind() == NumberKind::Float && has_size(2 * ty.size()),
        // Kernels do not record signedness, so integers of one width are interchangeable.
        (TypeChar::Int | TypeChar::Uint | TypeChar::Bool, _) => {
            ty.kind() != NumberKind::Float && has_size(ty.size())
        }
        _ => false,
    }
}

fn remedy_for_type(found: &DType, ty: ElementType) -> String {
    let DType::Plain(stored) = found else {
        return "for structs, give `type = \"u8\"` and save `a.view(np.uint8)`; or save one field"
            .to_owned();
    };
    let conversion = match ty {
        ElementType::BF16 => {
            "`(a.astype(np.float32).view(np.uint32) >> 16).astype(np.uint16)`".to_owned()
        }
        _ => format!("`a.astype(np.{})`", ty.numpy_name()),
    };
    let is_signed = stored.type_char() == TypeChar::Int;
    let mut fitting = ElementType::all().filter(|&other| holds(stored, other));
    match fitting.find(|other| (other.kind() == NumberKind::Signed) == is_signed) {
        Some(other) => format!("give `type = \"{other}\"`, or save {conversion}"),
        None => format!("save {conversion}"),
    }
}

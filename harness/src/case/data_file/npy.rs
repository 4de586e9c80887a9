//! Reading NumPy's `.npy` files.

use npyz::{DType, Endianness, NpyHeader, Order, TypeChar, TypeStr};

use crate::diagnostic::Diagnostic;
use crate::element::{ElementType, NumberKind};

pub const MAGIC: &[u8] = b"\x93NUMPY";

/// Turns the bytes of a `.npy` file into its elements, little-endian.
pub fn decode(mut bytes: Vec<u8>, ty: ElementType) -> Result<Vec<u8>, Diagnostic> {
    let mut data = bytes.as_slice();
    let header = NpyHeader::from_reader(&mut data).map_err(|error| {
        Diagnostic::new(format!("its NumPy header is unreadable: {error}"))
            .remedy("save an array of numbers with `np.save`")
    })?;

    let stored = match header.dtype() {
        DType::Plain(stored) if can_read_as(&stored, ty) => stored,
        other => {
            let name = other.descr();
            let message = format!("it holds NumPy's type {name}, and the buffer's type is {ty}");
            return Err(Diagnostic::new(message).remedy(remedy_for_type(&other, ty)));
        }
    };

    let promised = header.len();
    let found = data.len() / stored.num_bytes().unwrap_or(ty.size());
    if promised != found as u64 {
        let message = format!("its header promises {promised} elements, and {found} follow");
        return Err(Diagnostic::new(message).remedy("save it again, as one array"));
    }

    // With only one real dimension, the two orders are the same.
    let dimensions = header.shape().iter().filter(|&&side| side > 1).count();
    if header.order() == Order::Fortran && dimensions > 1 {
        let remedy = "save `a.ravel()` for rows first, or `a.ravel('F')` for columns first";
        return Err(Diagnostic::new("the array is in Fortran order").remedy(remedy));
    }

    let header_size = bytes.len() - data.len();
    bytes.drain(..header_size);
    if stored.endianness() == Endianness::Big {
        for element in bytes.chunks_exact_mut(ty.size()) {
            element.reverse();
        }
    }
    Ok(bytes)
}

fn can_read_as(stored: &TypeStr, ty: ElementType) -> bool {
    let has_size = |size| stored.num_bytes() == Some(size);
    match (stored.type_char(), ty) {
        // NumPy has no bfloat16, and keeps its bits in one of these.
        (TypeChar::RawData | TypeChar::Uint, ElementType::BF16) => has_size(2),
        (_, ElementType::BF16) => false,
        (TypeChar::Float, _) => ty.is_float() && has_size(ty.size()),
        // The real and imaginary parts alternate, as in a kernel's `float2`.
        (TypeChar::Complex, _) => ty.is_float() && has_size(2 * ty.size()),
        // Kernels do not record signedness, so integers of one width are interchangeable.
        (TypeChar::Int | TypeChar::Uint | TypeChar::Bool, _) => {
            !ty.is_float() && has_size(ty.size())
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
    let matching_type = ElementType::all()
        .filter(|&other| can_read_as(stored, other))
        .find(|other| (other.kind() == NumberKind::Signed) == is_signed);
    match matching_type {
        Some(other) => format!("give `type = \"{other}\"`, or save {conversion}"),
        None => format!("save {conversion}"),
    }
}

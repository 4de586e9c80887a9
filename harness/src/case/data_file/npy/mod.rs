//! Reading NumPy's `.npy` files.

mod header;

use header::Header;
pub use header::MAGIC;

use crate::diagnostic::Diagnostic;
use crate::element::{ElementType, NumberKind};

/// A NumPy type whose elements a buffer may hold.
#[derive(Clone, Copy)]
struct StoredType {
    kind: StoredKind,
    size: usize,
    is_big_endian: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum StoredKind {
    Bool,
    Signed,
    Unsigned,
    Float,
    Complex,
    RawBytes,
}

/// Turns the bytes of a `.npy` file into its elements, little-endian.
pub fn decode(mut bytes: Vec<u8>, ty: ElementType) -> Result<Vec<u8>, Diagnostic> {
    let header = Header::read(&bytes).map_err(|error| {
        Diagnostic::new(format!("its NumPy header is unreadable: {error}"))
            .remedy("save an array of numbers with `np.save`")
    })?;

    let descr = &header.descr;
    let Some(stored) = StoredType::parse(descr).filter(|stored| stored.can_be_read_as(ty)) else {
        let message = format!("it holds NumPy's type {descr}, and the buffer's type is {ty}");
        return Err(Diagnostic::new(message).remedy(remedy_for_type(descr, ty)));
    };

    bytes.drain(..header.data_offset);
    let promised = header.element_count();
    let found = bytes.len() / stored.size;
    if promised != found as u64 {
        let message = format!("its header promises {promised} elements, and {found} follow");
        return Err(Diagnostic::new(message).remedy("save it again, as one array"));
    }

    // With only one real dimension, the two orders are the same.
    let dimensions = header.shape.iter().filter(|&&side| side > 1).count();
    if header.is_fortran_order && dimensions > 1 {
        let remedy = "save `a.ravel()` for rows first, or `a.ravel('F')` for columns first";
        return Err(Diagnostic::new("the array is in Fortran order").remedy(remedy));
    }

    if stored.is_big_endian {
        for element in bytes.chunks_exact_mut(ty.size()) {
            element.reverse();
        }
    }
    Ok(bytes)
}

impl StoredType {
    /// Parses a name such as `'<f4'`, which is a byte order, a kind and a size in bytes. Returns
    /// `None` for structs, strings, dates and objects.
    fn parse(descr: &str) -> Option<Self> {
        let mut name = descr.trim_matches(['\'', '"']).chars();
        let byte_order = name.next()?;
        let kind = match name.next()? {
            'b' => StoredKind::Bool,
            'i' => StoredKind::Signed,
            'u' => StoredKind::Unsigned,
            'f' => StoredKind::Float,
            'c' => StoredKind::Complex,
            'V' => StoredKind::RawBytes,
            _ => return None,
        };
        let size = name.as_str().parse().ok()?;
        let is_big_endian = match byte_order {
            '<' => false,
            '>' => true,
            '|' if size == 1 || kind == StoredKind::RawBytes => false,
            _ => return None,
        };
        Some(Self {
            kind,
            size,
            is_big_endian,
        })
    }

    fn can_be_read_as(self, ty: ElementType) -> bool {
        use StoredKind::*;
        match (self.kind, ty) {
            // NumPy has no bfloat16, and keeps its bits in one of these.
            (RawBytes | Unsigned, ElementType::BF16) => self.size == 2,
            (_, ElementType::BF16) | (RawBytes, _) => false,
            (Float, _) => ty.is_float() && self.size == ty.size(),
            // The real and imaginary parts alternate, as in a kernel's `float2`.
            (Complex, _) => ty.is_float() && self.size == 2 * ty.size(),
            // Kernels do not record signedness, so integers of one width are interchangeable.
            (Signed | Unsigned | Bool, _) => !ty.is_float() && self.size == ty.size(),
        }
    }

    /// Returns the type that a buffer should have to hold these elements.
    fn matching_type(self) -> Option<ElementType> {
        let is_signed = self.kind == StoredKind::Signed;
        ElementType::all()
            .filter(|&ty| self.can_be_read_as(ty))
            .find(|ty| (ty.kind() == NumberKind::Signed) == is_signed)
    }
}

fn remedy_for_type(descr: &str, ty: ElementType) -> String {
    let is_struct = descr.starts_with('[');
    if is_struct {
        return "for structs, give `type = \"u8\"` and save `a.view(np.uint8)`; or save one field"
            .to_owned();
    }
    let conversion = match ty {
        ElementType::BF16 => {
            "`(a.astype(np.float32).view(np.uint32) >> 16).astype(np.uint16)`".to_owned()
        }
        _ => format!("`a.astype(np.{})`", ty.numpy_name()),
    };
    match StoredType::parse(descr).and_then(StoredType::matching_type) {
        Some(other) => format!("give `type = \"{other}\"`, or save {conversion}"),
        None => format!("save {conversion}"),
    }
}

//! A buffer of a case: its initial contents, and what is expected of its final ones.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use zediff_reference::Launch;

use super::random::Random;
use super::{Expression, Pointer};
use crate::diagnostic::{Diagnostic, Rejection};
use crate::element::ElementType;
use crate::memory_kind::MemoryKind;
use crate::source::Spanned;
use crate::text;
use crate::verdict::Verdict;

/// The size of the largest buffer.
pub const MAX_BYTES: u64 = 1 << 30;

#[derive(Clone, Debug)]
pub struct Buffer {
    pub name: String,
    pub ty: ElementType,
    /// The number of elements, which may follow the launch.
    pub len: Spanned<Expression>,
    pub memory: MemoryKind,
    pub contents: Contents,
    /// The addresses that take the place of some of the contents.
    pub pointers: Vec<Spanned<Pointer>>,
    pub expect: Option<Spanned<Expect>>,
    pub tolerance: Option<Tolerance>,
}

/// A recipe for a buffer of any length, such that a shorter buffer is a prefix of a longer one.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Contents {
    /// The bits of every element.
    Fill(u64),
    /// An arithmetic sequence, in which integers wrap. For a float type both numbers are the bits
    /// of an f64, and each element is rounded from an f64.
    Iota {
        start: u64,
        step: u64,
    },
    Random(Random),
    /// Little-endian elements.
    Data(Arc<Vec<u8>>),
}

impl Contents {
    /// Returns the type of `start` and `step` for an iota of these elements.
    pub(super) fn iota_type(element: ElementType) -> ElementType {
        if element.is_float() {
            ElementType::F64
        } else {
            element
        }
    }
}

/// The final contents according to the user. `None` is an element that may be anything.
#[derive(Clone, Debug)]
pub enum Expect {
    /// One value for every element.
    All(Option<u64>),
    /// A value for each element.
    Each(Arc<[Option<u64>]>),
    /// Little-endian elements, from a file.
    Data(Arc<Vec<u8>>),
    /// Only which elements may be anything; the other values are ignored. This is all that still
    /// holds once the inputs have changed.
    Skipping(Arc<[Option<u64>]>),
}

/// How far a float may be from the expected one.
#[derive(Clone, Copy, Debug)]
pub enum Tolerance {
    /// At most this many units in the last place.
    Ulp(u64),
    /// At most `abs + rel * |expected|`.
    Distance { abs: f64, rel: f64 },
}

impl Buffer {
    /// The values of the key `memory`.
    pub(super) const MEMORY_NAMES: [(&str, MemoryKind); 3] = [
        ("device", MemoryKind::Device),
        ("shared", MemoryKind::Shared),
        ("host", MemoryKind::Host),
    ];

    /// Returns the number of elements under this launch.
    pub fn len(&self, launch: &Launch) -> Result<usize, Rejection> {
        let len = self.len.count(launch, 1, &self.len.span)?;
        if len.saturating_mul(self.ty.size() as u64) > MAX_BYTES {
            let message = format!(
                "{len} elements of {} pass the limit of {} GiB for a buffer",
                self.ty,
                MAX_BYTES >> 30
            );
            return Err(Diagnostic::at(&self.len.span, message)
                .remedy("use a shorter buffer")
                .with_verdict(Verdict::Unsupported));
        }
        Ok(len as usize)
    }

    /// Makes the contents that the buffer has before this launch.
    pub fn initial_bytes(&self, launch: &Launch) -> Result<Arc<Vec<u8>>, Rejection> {
        let ty = self.ty;
        let len = self.len(launch)?;
        let size = len * ty.size();
        let bytes = match self.contents {
            Contents::Fill(0) => vec![0; size],
            Contents::Fill(bits) => bits.to_le_bytes()[..ty.size()].repeat(len),
            Contents::Iota { start, step } => generate_iota(ty, len, start, step),
            Contents::Random(random) => random.generate(ty, len),
            Contents::Data(ref data) if data.len() == size => return Ok(Arc::clone(data)),
            Contents::Data(ref data) if data.len() > size => data[..size].to_vec(),
            Contents::Data(ref data) => {
                let count = data.len() / ty.size();
                return Err(self.length_mismatch("its contents", count, len).into());
            }
        };
        Ok(Arc::new(bytes))
    }

    /// Makes the diagnostic for `what` having `count` elements, when the buffer has `len`.
    pub(super) fn length_mismatch(&self, what: &str, count: usize, len: usize) -> Diagnostic {
        let message = format!(
            "`{}` has {}, but there are {count} in {what}",
            self.name,
            text::counted(len, "element")
        );
        Diagnostic::at(&self.len.span, message).remedy("make the two agree")
    }

    /// Whether the user has said that this element may be anything.
    pub fn skips(&self, index: usize) -> bool {
        match self.expect.as_deref() {
            None | Some(Expect::Data(_)) => false,
            Some(Expect::All(value)) => value.is_none(),
            Some(Expect::Each(values) | Expect::Skipping(values)) => {
                values.get(index) == Some(&None)
            }
        }
    }

    /// Drops the values in `expect`, and keeps only which elements it skips.
    pub fn forget_expected_values(&mut self) {
        let Some(Spanned { value, span }) = self.expect.take() else {
            return;
        };
        let value = match value {
            Expect::All(None) => value,
            Expect::Each(values) | Expect::Skipping(values) if values.contains(&None) => {
                Expect::Skipping(values)
            }
            _ => return,
        };
        self.expect = Some(Spanned { value, span });
    }

    /// Makes the elements that are not skipped expect these final contents. A case file has no way
    /// to skip some elements and be silent on the rest.
    pub fn restore_expected_values(&mut self, contents: &[u8]) {
        let Some(Spanned {
            value: Expect::Skipping(_),
            span,
        }) = &self.expect
        else {
            return;
        };
        let values = (0..contents.len() / self.ty.size()).map(|index| {
            if self.skips(index) {
                None
            } else {
                Some(self.ty.get(contents, index))
            }
        });
        self.expect = Some(span.of(Expect::Each(values.collect())));
    }

    /// Whether `actual` is as good as `expected`: the same, or within the buffer's tolerance.
    #[inline]
    pub fn accepts(&self, expected: u64, actual: u64) -> bool {
        self.ty.same(expected, actual)
            || self
                .tolerance
                .is_some_and(|tolerance| tolerance.covers(self.ty, expected, actual))
    }
}

/// The hash covers only what the shrinker varies.
impl Hash for Buffer {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (&self.len, &self.contents, &self.pointers).hash(state);
    }
}

fn generate_iota(ty: ElementType, len: usize, start: u64, step: u64) -> Vec<u8> {
    if !ty.is_float() {
        return ty.generate(len, |index| {
            start.wrapping_add(step.wrapping_mul(index as u64))
        });
    }
    let start = f64::from_bits(start);
    let step = f64::from_bits(step);
    let mut bytes = if ty == ElementType::F32 {
        // With the type a constant and an index of 32 bits, the loop vectorises.
        const { assert!(MAX_BYTES <= i32::MAX as u64) };
        let value_at = |index: usize| start + step * f64::from(index as i32);
        ElementType::F32.generate(len, |index| ElementType::F32.round(value_at(index)))
    } else {
        ty.generate(len, |index| ty.round(start + step * index as f64))
    };
    // Adding `step * 0` changes a start of -0, and gives NaN for an infinite step.
    if let Some(first) = bytes.get_mut(..ty.size()) {
        first.copy_from_slice(&ty.round(start).to_le_bytes()[..ty.size()]);
    }
    bytes
}

impl Tolerance {
    #[inline]
    fn covers(self, ty: ElementType, expected_bits: u64, actual_bits: u64) -> bool {
        let expected = ty.float(expected_bits);
        let actual = ty.float(actual_bits);
        if !expected.is_finite() || !actual.is_finite() {
            return false;
        }
        match self {
            Self::Ulp(steps) => ty.ulps_between(expected_bits, actual_bits) <= steps,
            Self::Distance { abs, rel } => (actual - expected).abs() <= abs + rel * expected.abs(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::ElementType::F32;
    use super::*;

    #[test]
    fn a_tolerance_ends_where_it_says() {
        let one = F32.round(1.0);
        assert!(Tolerance::Ulp(2).covers(F32, one, one - 2));
        assert!(!Tolerance::Ulp(2).covers(F32, one, one + 3));
        let distance = Tolerance::Distance {
            abs: 0.5,
            rel: 0.25,
        };
        assert!(distance.covers(F32, F32.round(-2.0), F32.round(-3.0)));
        assert!(!distance.covers(F32, F32.round(-2.0), F32.round(-3.0) + 1));
    }

    #[test]
    fn an_infinity_matches_only_itself() {
        assert!(!Tolerance::Ulp(4).covers(
            F32,
            F32.round(f64::INFINITY),
            F32.round(f32::MAX.into())
        ));
    }
}

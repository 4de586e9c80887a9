//! A buffer of a case: its initial contents, and what is expected of its final ones.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use zediff_reference::Launch;

use super::Expression;
use super::random::Random;
use crate::diagnostic::{Diagnostic, Rejection};
use crate::element::ElementType;
use crate::memory_kind::MemoryKind;
use crate::source::Spanned;
use crate::verdict::Verdict;

/// The size of the largest buffer.
pub const MAX_BYTES: u64 = 1 << 30;

#[derive(Clone, Debug)]
pub struct Buffer {
    pub name: String,
    pub ty: ElementType,
    pub len: Spanned<Expression>,
    pub memory: MemoryKind,
    pub contents: Contents,
    pub expect: Option<Spanned<Expect>>,
    pub tolerance: Option<Tolerance>,
}

/// A recipe for a buffer of any length, such that a shorter buffer is a prefix of a longer one.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Contents {
    Fill(u64),
    /// Integers wrap. For a float type both numbers are the bits of an f64, and each element is rounded from one.
    Iota {
        start: u64,
        step: u64,
    },
    Random(Random),
    /// Little-endian elements.
    Data(Arc<Vec<u8>>),
}

/// The final contents according to the user. `None` is an element that may be anything.
#[derive(Clone, Debug)]
pub enum Expect {
    All(Option<u64>),
    Each(Arc<[Option<u64>]>),
    /// Little-endian elements, from a file.
    Data(Arc<Vec<u8>>),
    /// Says no more than which elements may be anything: all that still holds once the inputs have changed.
    Skipping(Arc<[Option<u64>]>),
}

#[derive(Clone, Copy, Debug)]
pub enum Tolerance {
    Ulp(u64),
    Distance { abs: f64, rel: f64 },
}

impl Buffer {
    pub(super) const MEMORIES: [(&str, MemoryKind); 3] = [
        ("device", MemoryKind::Device),
        ("shared", MemoryKind::Shared),
        ("host", MemoryKind::Host),
    ];

    /// The number of elements under this launch.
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

    pub fn initial_bytes(&self, launch: &Launch) -> Result<Arc<Vec<u8>>, Rejection> {
        let (ty, len) = (self.ty, self.len(launch)?);
        let size = len * ty.size();
        Ok(Arc::new(match self.contents {
            Contents::Fill(0) => vec![0; size],
            Contents::Fill(bits) => bits.to_le_bytes()[..ty.size()].repeat(len),
            Contents::Iota { start, step } if ty.is_float() => {
                let (start, step) = (f64::from_bits(start), f64::from_bits(step));
                ty.generate(len, |index| {
                    ty.round(if index == 0 {
                        start
                    } else {
                        start + step * index as f64
                    })
                })
            }
            Contents::Iota { start, step } => ty.generate(len, |index| {
                start.wrapping_add(step.wrapping_mul(index as u64))
            }),
            Contents::Random(random) => random.generate(ty, len),
            Contents::Data(ref data) if data.len() == size => return Ok(Arc::clone(data)),
            Contents::Data(ref data) => data
                .get(..size)
                .ok_or_else(|| self.count_differs("its contents", data.len() / ty.size(), len))?
                .to_vec(),
        }))
    }

    pub(super) fn count_differs(&self, what: &str, count: usize, len: usize) -> Diagnostic {
        let message = format!(
            "`{}` has {}, but there are {count} in {what}",
            self.name,
            crate::text::counted(len, "element")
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

    /// Keeps of `expect` only which elements it skips.
    pub fn forget_expected_values(&mut self) {
        self.expect = self.expect.take().and_then(|Spanned { value, span }| {
            let value = match value {
                Expect::All(None) => value,
                Expect::Each(values) | Expect::Skipping(values) if values.contains(&None) => {
                    Expect::Skipping(values)
                }
                _ => return None,
            };
            Some(Spanned { value, span })
        });
    }

    /// A file has no way to skip some elements and be silent on the rest, so the rest get their final contents.
    pub fn restore_expected_values(&mut self, contents: &[u8]) {
        if let Some(Expect::Skipping(_)) = self.expect.as_deref() {
            let value = |index| (!self.skips(index)).then(|| self.ty.get(contents, index));
            let values = Expect::Each((0..contents.len() / self.ty.size()).map(value).collect());
            self.expect = self.expect.take().map(|expect| Spanned {
                value: values,
                ..expect
            });
        }
    }

    /// Whether `actual` is as good as `expected`: the same, or within the buffer's tolerance.
    pub fn accepts(&self, expected: u64, actual: u64) -> bool {
        self.ty.same(expected, actual)
            || self
                .tolerance
                .is_some_and(|tolerance| tolerance.covers(self.ty, expected, actual))
    }
}

/// Covers what the shrinker varies.
impl Hash for Buffer {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (&self.len, &self.contents).hash(state);
    }
}

impl Tolerance {
    fn covers(self, ty: ElementType, expected_bits: u64, actual_bits: u64) -> bool {
        let (expected, actual) = (ty.float(expected_bits), ty.float(actual_bits));
        expected.is_finite()
            && actual.is_finite()
            && match self {
                Self::Ulp(steps) => ty.ulps_between(expected_bits, actual_bits) <= steps,
                Self::Distance { abs, rel } => {
                    (actual - expected).abs() <= abs + rel * expected.abs()
                }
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

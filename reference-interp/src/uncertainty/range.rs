//! Bounds on an open integer or address, which show that an open index stays inside its buffer.

use super::{Cause, Tracked, Uncertainty};
use crate::integer::{all_ones, signed};

/// The signed integers of `width` bits from `low` to `high`.
///
/// Widening an unsigned integer takes no step, so a range may be read at another width than its
/// own. [`Tracked::bounds`] allows for that.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct IntRange {
    pub low: i64,
    pub high: i64,
    pub width: u32,
}

/// The integers of `width` bits from `low` to `high`. Unlike an [`IntRange`], it has the sign of
/// its image, and a device that leaves it is wrong.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct ChannelRange {
    pub low: i64,
    pub high: i64,
    pub width: u32,
}

impl ChannelRange {
    pub fn contains(self, bits: u64) -> bool {
        let above_low = bits.wrapping_sub(self.low as u64) & all_ones(self.width);
        above_low <= self.high.abs_diff(self.low)
    }
}

/// The addresses from `low` to `high`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct AddressRange {
    pub low: u64,
    pub high: u64,
}

/// The least and the greatest value of an integer, in a type that its arithmetic cannot overflow.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Bounds {
    pub low: i128,
    pub high: i128,
}

impl Bounds {
    pub fn new(low: i128, high: i128) -> Self {
        Self { low, high }
    }

    /// The least bounds that hold both.
    pub fn union(self, other: Self) -> Self {
        Self::new(self.low.min(other.low), self.high.max(other.high))
    }

    /// Whether every value is a signed integer of this width.
    pub fn fits(self, width: u32) -> bool {
        let limit = 1 << (width - 1);
        -limit <= self.low && self.high < limit
    }
}

impl AddressRange {
    /// The addresses within `bounds`, or all addresses if a pointer of this width may wrap.
    pub fn new(bounds: Bounds, width: u32) -> Self {
        let greatest = all_ones(width);
        match (u64::try_from(bounds.low), u64::try_from(bounds.high)) {
            (Ok(low), Ok(high)) if high <= greatest => Self { low, high },
            _ => Self {
                low: 0,
                high: greatest,
            },
        }
    }

    pub fn bounds(self) -> Bounds {
        Bounds::new(self.low.into(), self.high.into())
    }

    /// The bits in which the addresses may differ. There is at least one.
    pub fn varying_bits(self) -> u64 {
        u64::MAX >> ((self.low ^ self.high) | 1).leading_zeros()
    }
}

impl Tracked {
    /// The bounds of the value as a signed integer of this width.
    pub fn bounds(&self, width: u32) -> Bounds {
        let by_bits = self.bounds_of_bits(width);
        let Cause::Ranged(_, range) = self.uncertainty.cause else {
            return by_bits;
        };

        let given = Bounds::new(range.low.into(), range.high.into());
        let means_the_same = range.width == width || (range.low >= 0 && given.fits(width));
        if self.is_certain() || !means_the_same {
            return by_bits;
        }
        Bounds::new(given.low.max(by_bits.low), given.high.min(by_bits.high))
    }

    /// The greatest that the value may be, as an unsigned integer.
    pub fn greatest_unsigned(&self) -> u64 {
        let bounds = self.bounds(u64::BITS);
        if bounds.low < 0 {
            self.bits | self.uncertainty.bits
        } else {
            bounds.high as u64
        }
    }

    /// The bounds that follow from the certain bits alone.
    fn bounds_of_bits(&self, width: u32) -> Bounds {
        // Flipping the sign bit puts signed integers into the order of their bits.
        let sign = 1 << (width - 1);
        let biased = self.bits ^ sign;
        let uncertain = self.uncertainty.bits;
        let low = signed((biased & !uncertain) ^ sign, width);
        let high = signed((biased | uncertain) ^ sign, width);
        Bounds::new(low.into(), high.into())
    }

    /// The addresses that the value may be, as a pointer.
    pub fn addresses(&self) -> AddressRange {
        match self.uncertainty.cause {
            Cause::OpenOffset(_, range) if !self.is_certain() => range,
            _ => self.addresses_of_bits(),
        }
    }

    fn addresses_of_bits(&self) -> AddressRange {
        AddressRange {
            low: self.bits & !self.uncertainty.bits,
            high: self.bits | self.uncertainty.bits,
        }
    }

    /// The uncertainty of an open value that is known to lie within `bounds`.
    pub fn uncertainty_within(&self, bounds: Bounds, width: u32) -> Uncertainty {
        let mut uncertainty = self.uncertainty;
        let by_bits = self.bounds_of_bits(width);
        let is_narrower = bounds.low > by_bits.low || bounds.high < by_bits.high;
        if let Cause::Open(openness) = uncertainty.cause
            && bounds.fits(width)
            && is_narrower
        {
            let range = IntRange {
                low: bounds.low as i64,
                high: bounds.high as i64,
                width,
            };
            uncertainty.cause = Cause::Ranged(openness, range);
        }
        uncertainty
    }

    /// The uncertainty without any bounds but those that follow from its bits.
    pub fn uncertainty_without_range(&self) -> Uncertainty {
        let cause = match self.uncertainty.cause {
            Cause::Ranged(openness, _) => Cause::Open(openness),
            Cause::OpenOffset(openness, _) => Cause::OpenOffset(openness, self.addresses_of_bits()),
            other => other,
        };
        Uncertainty {
            cause,
            ..self.uncertainty
        }
    }
}

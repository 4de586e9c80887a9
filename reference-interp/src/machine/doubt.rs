//! What is not certain of a value, and how that spreads through integer operations.
//!
//! The exact run knows one kind of doubt: undefined bits. The interval run adds what a device may legally do otherwise.

use crate::float::{Format, Interval};
use crate::integer::{IntOp, all_ones, signed};
use crate::outcome::Openness;
use crate::program::UndefReason;
use crate::spirv::Site;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Uncertainty {
    /// The bits that a device may have otherwise. Without any, `cause` means nothing.
    pub bits: u64,
    pub cause: Cause,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Cause {
    Undefined(Origin),
    /// Undefined too, but it may be copied to an output.
    Padding(Origin),
    Open(Openness),
    /// An integer that is an address: its bits are the device's choice, but it names a known place.
    Address,
    /// A pointer to an open place in a known allocation, and within the reach of its bits in doubt.
    Within(Openness),
    Float(Format, Interval),
}

/// Where an undefined value arose.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Origin {
    pub site: Site,
    pub why: UndefReason,
    /// Of the memory that was read, if any was.
    pub address: Option<u64>,
}

/// A value, with its doubt.
pub(crate) type Held = (u64, Uncertainty);

/// What the rules below need to know of the memory.
pub(crate) trait Places {
    fn share_allocation(&self, a: u64, b: u64) -> bool;
    /// What the device, too, must align the address's allocation to.
    fn alignment(&self, address: u64) -> u64;
}

impl Uncertainty {
    pub const NONE: Self = Self {
        bits: 0,
        cause: Cause::Address,
    };

    pub fn undefined(bits: u64, site: Site, why: UndefReason) -> Self {
        Self {
            bits,
            cause: Cause::Undefined(Origin {
                site,
                why,
                address: None,
            }),
        }
    }

    pub fn open(bits: u64, why: Openness) -> Self {
        Self {
            bits,
            cause: Cause::Open(why),
        }
    }

    pub fn is_none(&self) -> bool {
        self.bits == 0
    }

    pub fn origin(&self) -> Option<Origin> {
        match self.cause {
            Cause::Undefined(origin) | Cause::Padding(origin) if self.bits != 0 => Some(origin),
            _ => None,
        }
    }

    pub fn openness(&self) -> Openness {
        match self.cause {
            Cause::Open(why) | Cause::Within(why) => why,
            Cause::Address => Openness::Address,
            Cause::Float(_, interval) if !interval.has_numbers() => Openness::NanBits,
            Cause::Float(..) | Cause::Undefined(_) | Cause::Padding(_) => Openness::UndecidedFloat,
        }
    }

    /// The doubt of a result that these operands have spoilt in `bits`.
    pub fn from_operands<'a>(bits: u64, operands: impl IntoIterator<Item = &'a Self>) -> Self {
        let cause = operands
            .into_iter()
            .filter(|doubt| !doubt.is_none())
            .map(|doubt| match doubt.cause {
                Cause::Undefined(origin) | Cause::Padding(origin) => Cause::Undefined(origin),
                _ => Cause::Open(doubt.openness()),
            });
        cause
            .min_by_key(|cause| matches!(cause, Cause::Undefined(_)))
            .map_or(Self::NONE, |cause| Self { bits, cause })
    }

    /// The doubt of a value that may be either of two, as something open decides.
    pub fn either((a, of_a): Held, (b, of_b): Held, why: Openness, places: &impl Places) -> Self {
        let is_placed = |doubt: Self| doubt.is_none() || matches!(doubt.cause, Cause::Within(_));
        let bits = a ^ b | of_a.bits | of_b.bits;
        if a == b && (of_a == of_b || of_a.is_none() && of_b.is_none()) {
            of_a
        } else if is_placed(of_a) && is_placed(of_b) && places.share_allocation(a, b) {
            Self {
                bits,
                cause: Cause::Within(why),
            }
        } else {
            Self::open(bits, why)
        }
    }

    /// The doubt of `op`'s result.
    pub fn through(op: IntOp, width: u32, operands: [Held; 3], places: &impl Places) -> Self {
        use IntOp::*;
        let [(a, of_a), (b, of_b), (c, of_c)] = operands;
        let (x, y, all) = (
            of_a.bits & all_ones(width),
            of_b.bits,
            all_ones(op.result_bits(width)),
        );
        if let Some(doubt) = Self::through_addresses(op, width, operands, places) {
            return doubt;
        }
        let upward = |bits: u64| bits | bits.wrapping_neg();
        let (moves_bits, bits) = match op {
            Select if of_a.is_none() => return if a != 0 { of_b } else { of_c },
            Select if of_a.origin().is_none() => {
                return Self::either((b, of_b), (c, of_c), of_a.openness(), places);
            }
            Select if b == c && of_b.is_none() && of_c.is_none() => (false, 0),
            And => (true, x & (b | y) | y & (a | x)),
            Or => (true, x & (!b | y) | y & (!a | x)),
            Xor => (false, x | y),
            Shl | Shr | Sar | Rotate if y == 0 => (true, op.scalar(width, [x, b, 0])),
            Reinterpret | Truncate(_) | SignExtend(_) | Reverse => {
                (true, op.scalar(width, [x, 0, 0]))
            }
            Add | Sub | Mul => (false, upward(x | y)),
            Eq | Ne => (false, u64::from((a ^ b) & !(x | y) == 0)),
            ULt | ULe | SLt | SLe => {
                let flip = if matches!(op, SLt | SLe) {
                    1 << (width - 1)
                } else {
                    0
                };
                let ends = |value: u64, doubt: u64| {
                    [
                        (value ^ flip) & !doubt,
                        ((value ^ flip) | doubt) & all_ones(width),
                    ]
                    .map(|end| end ^ flip)
                };
                let ([a_low, a_high], [b_low, b_high]) = (ends(a, x), ends(b, y));
                (
                    false,
                    op.scalar(width, [a_low, b_high, 0]) ^ op.scalar(width, [a_high, b_low, 0]),
                )
            }
            _ => (false, all),
        };
        let is_padding = |doubt: &Self| doubt.is_none() || matches!(doubt.cause, Cause::Padding(_));
        match Self::from_operands(bits & all, [&of_a, &of_b, &of_c]) {
            Self {
                bits,
                cause: Cause::Undefined(origin),
            } if moves_bits && is_padding(&of_a) && is_padding(&of_b) => Self {
                bits,
                cause: Cause::Padding(origin),
            },
            doubt => doubt,
        }
    }

    /// The arithmetic on addresses that means the same wherever the device has put an allocation.
    fn through_addresses(
        op: IntOp,
        width: u32,
        operands: [Held; 3],
        places: &impl Places,
    ) -> Option<Self> {
        use IntOp::*;
        let [(a, of_a), (b, of_b), _] = operands;
        let is_address = |doubt: Self| !doubt.is_none() && doubt.cause == Cause::Address;
        let below = |address| places.alignment(address) - 1;
        Some(match (op, is_address(of_a), is_address(of_b)) {
            (ToInteger, ..) if of_a.is_none() && a != 0 => Self {
                bits: all_ones(width) & !below(a),
                cause: Cause::Address,
            },
            (ToPointer, true, _) => Self::NONE,
            (Offset { scale, index_bits }, false, _)
                if of_a.is_none() || matches!(of_a.cause, Cause::Within(_)) =>
            {
                match Self::from_operands(u64::MAX, [&of_a, &of_b]) {
                    Self {
                        bits: 1..,
                        cause: Cause::Open(why),
                    } => Self {
                        bits: reach((a, of_a.bits), (b, of_b.bits), scale, index_bits),
                        cause: Cause::Within(why),
                    },
                    doubt => doubt,
                }
            }
            (Add | Sub, true, _) if of_b.is_none() => of_a,
            (Add, _, true) if of_a.is_none() => of_b,
            (And, true, _) if of_b.is_none() && b | below(a) == all_ones(width) => of_a,
            (Or, true, _) if of_b.is_none() && b <= below(a) => of_a,
            (Eq | Ne, true, true) => Self::NONE,
            (Eq | Ne, true, _) if of_b.is_none() && b == 0 => Self::NONE,
            (Eq | Ne, _, true) if of_a.is_none() && a == 0 => Self::NONE,
            (Sub | ULt | ULe | SLt | SLe, true, true) if places.share_allocation(a, b) => {
                Self::NONE
            }
            _ => return None,
        })
    }
}

/// The bits in which `base + index * scale` may vary. Each operand comes with its bits in doubt.
fn reach(
    (base, of_base): (u64, u64),
    (index, of_index): (u64, u64),
    scale: u64,
    index_bits: u32,
) -> u64 {
    let end = |base: u64, index| {
        i128::from(base) + i128::from(signed(index, index_bits)) * i128::from(scale)
    };
    let (low, high) = (
        end(base & !of_base, index & !of_index),
        end(base | of_base, index | of_index),
    );
    match (u64::try_from(low), u64::try_from(high)) {
        (Ok(low), Ok(high)) if of_index >> (index_bits - 1) == 0 => {
            u64::MAX >> ((low ^ high) | 1).leading_zeros()
        }
        _ => u64::MAX,
    }
}

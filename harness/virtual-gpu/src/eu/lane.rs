//! The unsigned integers that hold one channel's element while an instruction runs.

use std::ops::{BitAnd, BitOr, BitXor, Not};

use crate::isa::Type;

/// `u32` or `u64`. An element of a narrower type lies in the low bits.
pub trait Lane:
    Copy
    + Default
    + Into<u64>
    + Not<Output = Self>
    + BitAnd<Output = Self>
    + BitOr<Output = Self>
    + BitXor<Output = Self>
{
    const BYTES: usize;

    fn truncate(bits: u64) -> Self;
    /// `bytes` must have the lane's size.
    fn load(bytes: &[u8]) -> Self;
    fn store(self, bytes: &mut [u8]);
    /// Extends an element of a signed type.
    fn sign_extend(self, ty: Type) -> Self;
    fn add(self, other: Self) -> Self;
    fn multiply(self, other: Self) -> Self;
    /// As the hardware does, the shifts use only as many bits of the count as can matter.
    fn shift_left(self, count: Self) -> Self;
    fn shift_right(self, count: Self) -> Self;
    fn shift_right_arithmetic(self, count: Self) -> Self;
}

macro_rules! impl_lane {
    ($unsigned:ty, $signed:ty) => {
        impl Lane for $unsigned {
            const BYTES: usize = size_of::<Self>();

            #[inline(always)]
            fn truncate(bits: u64) -> Self {
                bits as Self
            }

            #[inline(always)]
            fn load(bytes: &[u8]) -> Self {
                let mut array = [0; size_of::<Self>()];
                array.copy_from_slice(bytes);
                Self::from_le_bytes(array)
            }

            #[inline(always)]
            fn store(self, bytes: &mut [u8]) {
                bytes.copy_from_slice(&self.to_le_bytes());
            }

            #[inline(always)]
            fn sign_extend(self, ty: Type) -> Self {
                // This form needs no arithmetic shift, which few hosts have for vectors of qwords.
                let sign: Self = 1 << (ty.bits() - 1);
                (self ^ sign).wrapping_sub(sign)
            }

            #[inline(always)]
            fn add(self, other: Self) -> Self {
                self.wrapping_add(other)
            }

            #[inline(always)]
            fn multiply(self, other: Self) -> Self {
                self.wrapping_mul(other)
            }

            #[inline(always)]
            fn shift_left(self, count: Self) -> Self {
                self.wrapping_shl(count as u32)
            }

            #[inline(always)]
            fn shift_right(self, count: Self) -> Self {
                self.wrapping_shr(count as u32)
            }

            #[inline(always)]
            fn shift_right_arithmetic(self, count: Self) -> Self {
                (self as $signed).wrapping_shr(count as u32) as Self
            }
        }
    };
}

impl_lane!(u32, i32);
impl_lane!(u64, i64);

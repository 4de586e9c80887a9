//! The generator behind `random`. Users' cases depend on its every bit, so it must never change.
//!
//! Element `n` comes from output `n` of SplitMix64, so a shorter buffer is a prefix of a longer
//! one.

use crate::element::ElementType;

/// A recipe for uniformly distributed elements. The bounds are the bits of elements, and both are
/// included.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Random {
    pub seed: u64,
    pub min: u64,
    pub max: u64,
}

impl Random {
    pub fn generate(self, ty: ElementType, len: usize) -> Vec<u8> {
        if ty.is_float() {
            let min = ty.float(self.min);
            let max = ty.float(self.max);
            ty.generate(len, |index| {
                // The top 53 bits give an f64 from 0 up to 1.
                let fraction = (self.split_mix(index) >> 11) as f64 / (1_u64 << 53) as f64;
                let value = min * (1.0 - fraction) + max * fraction;
                ty.round(value.max(min).min(max))
            })
        } else {
            let choices = u128::from(ty.wrap(i128::from(self.max) - i128::from(self.min))) + 1;
            ty.generate(len, |index| {
                let choice = (u128::from(self.split_mix(index)) * choices) >> 64;
                self.min.wrapping_add(choice as u64)
            })
        }
    }

    /// Returns output number `index` of SplitMix64.
    #[inline]
    fn split_mix(self, index: usize) -> u64 {
        let advance = (index as u64 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let state = self.seed.wrapping_add(advance);
        let mixed = (state ^ (state >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ (mixed >> 31)
    }
}

#[cfg(test)]
mod tests {
    use super::ElementType::*;
    use super::*;

    fn shown(ty: ElementType, seed: u64, min: u64, max: u64) -> Vec<String> {
        let bytes = Random { seed, min, max }.generate(ty, 3);
        (0..3).map(|index| ty.show(ty.get(&bytes, index))).collect()
    }

    #[test]
    fn a_seed_gives_the_same_bytes_in_every_release() {
        let split_mix = [
            "6457827717110365317",
            "3203168211198807973",
            "9817491932198370423",
        ];
        assert_eq!(shown(U64, 1_234_567, 0, u64::MAX), split_mix);
        assert_eq!(shown(I8, 1_234_567, I8.wrap(-5), 5), ["-2", "-4", "0"]);
        assert_eq!(
            shown(F32, 1_234_567, F32.round(-1.0), F32.round(1.0)),
            ["-0.29984093", "-0.6527118", "0.064414605"]
        );
    }
}

//! Decides whether an operation that gives a bool or an integer has only one possible result.

use smallvec::SmallVec;

use super::Operation;
use crate::float::{FloatOp, Interval, Maths, Relations};

/// The specification fixes only the low seven bits of the quotient that `remquo` gives.
const MAX_REMQUO_QUOTIENT: f64 = 127.0;

impl Operation<'_> {
    pub(super) fn has_one_result(&self, operands: &[Interval]) -> bool {
        match self.op {
            FloatOp::Compare(relations) => {
                self.comparison_has_one_result(relations, operands[0], operands[1])
            }
            FloatOp::Maths(function, _) if is_implementation_defined(function, operands) => false,
            _ => self.samples_agree(operands),
        }
    }

    fn samples_agree(&self, operands: &[Interval]) -> bool {
        let mut first_result = None;
        let mut agree = true;
        let is_complete = self.for_each_sample(operands, &mut |sample| {
            let mut encoded = SmallVec::<[u64; 4]>::new();
            for &value in sample {
                encoded.push(self.encode_with_sign(value));
            }
            let result = self.op.scalar(self.format, &encoded);
            agree &= *first_result.get_or_insert(result) == result;
        });
        is_complete && agree
    }

    /// Encodes a value, and keeps its sign even if it is a NaN.
    fn encode_with_sign(&self, value: f64) -> u64 {
        let bits = self.format.encode(value);
        if value.is_sign_negative() {
            bits | self.format.sign_bit()
        } else {
            bits
        }
    }

    fn comparison_has_one_result(
        &self,
        relations: Relations,
        mut a: Interval,
        mut b: Interval,
    ) -> bool {
        for operand in [&mut a, &mut b] {
            if self.may_flush(operand) {
                operand.include_zeros();
            }
        }

        let have_numbers = a.has_numbers() && b.has_numbers();
        let possible = Relations {
            less: have_numbers && a.low < b.high,
            equal: have_numbers && a.low <= b.high && b.low <= a.high,
            greater: have_numbers && a.high > b.low,
            unordered: a.nan || b.nan,
        };
        let may_be_true = possible.intersects(relations);
        let may_be_false = possible.intersects(relations.not());
        !(may_be_true && may_be_false)
    }
}

/// Whether the operands may have values for which the result is the implementation's choice.
fn is_implementation_defined(function: Maths, operands: &[Interval]) -> bool {
    let x = operands[0];
    match function {
        // The values for 0 and NaN are the implementation's choice.
        Maths::Ilogb => !x.is_finite() || x.contains_zero(),
        // At a pole, gamma has no sign. Runtimes give that of C's library there.
        Maths::LgammaSign => x.nan || (x.low <= 0.0 && x.low == x.low.floor()),
        Maths::RemquoQuotient => x.magnitude() >= MAX_REMQUO_QUOTIENT * operands[1].magnitude(),
        _ => false,
    }
}

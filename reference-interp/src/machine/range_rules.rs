//! How the bounds of open integers pass through integer operations.

use crate::integer::IntOp;
use crate::uncertainty::Bounds;

/// Bounds on the true result of `op`, before it wraps. Gives `None` if no rule applies.
pub(super) fn result_bounds(op: IntOp, width: u32, a: Bounds, b: Bounds) -> Option<Bounds> {
    use IntOp::*;
    let are_natural = a.low >= 0 && b.low >= 0;
    let is_shift_count = b.low >= 0 && b.high < width.into();

    Some(match op {
        Add | SAddOverflows => Bounds::new(a.low + b.low, a.high + b.high),
        Sub | SSubOverflows => Bounds::new(a.low - b.high, a.high - b.low),
        Mul | SMulOverflows => at_corners(a, b, |a, b| a * b),
        Shl if is_shift_count => at_corners(a, b, |a, b| a << b),
        Sar if is_shift_count => at_corners(a, b, |a, b| a >> b),
        Shr if is_shift_count && a.low >= 0 => at_corners(a, b, |a, b| a >> b),
        SDiv if b.low > 0 => at_corners(a, b, |a, b| a / b),
        UDiv if b.low > 0 && a.low >= 0 => at_corners(a, b, |a, b| a / b),
        URem | SRem if b.low > 0 && a.low >= 0 && a.high < b.low => a,
        URem if b.low > 0 => Bounds::new(0, b.high - 1),
        SRem if b.low > 0 => Bounds::new(a.low.clamp(1 - b.high, 0), a.high.clamp(0, b.high - 1)),
        SMin => at_corners(a, b, i128::min),
        SMax => at_corners(a, b, i128::max),
        UMin if are_natural => at_corners(a, b, i128::min),
        UMax if are_natural => at_corners(a, b, i128::max),
        And if are_natural => Bounds::new(0, a.high.min(b.high)),
        And | UMin if a.low >= 0 => Bounds::new(0, a.high),
        And | UMin if b.low >= 0 => Bounds::new(0, b.high),
        SignExtend(_) | Truncate(_) => a,
        _ => return None,
    })
}

/// Whether `op` is a test that gives the same answer for all operands within these bounds.
pub(super) fn is_decided(op: IntOp, width: u32, a: Bounds, b: Bounds) -> bool {
    use IntOp::*;
    let are_natural = a.low >= 0 && b.low >= 0;

    match op {
        Eq | Ne => a.high < b.low || b.high < a.low,
        ULt | ULe if !are_natural => false,
        SLt | ULt => a.high < b.low || a.low >= b.high,
        SLe | ULe => a.high <= b.low || a.low > b.high,
        SAddOverflows | SSubOverflows | SMulOverflows => {
            result_bounds(op, width, a, b).is_some_and(|bounds| bounds.fits(width))
        }
        _ => false,
    }
}

/// The bounds of a function that is monotone in each operand.
fn at_corners(a: Bounds, b: Bounds, function: fn(i128, i128) -> i128) -> Bounds {
    let first = function(a.low, b.low);
    let mut bounds = Bounds::new(first, first);
    for (a, b) in [(a.low, b.high), (a.high, b.low), (a.high, b.high)] {
        let value = function(a, b);
        bounds = bounds.union(Bounds::new(value, value));
    }
    bounds
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::integer::signed;

    const WIDTH: u32 = 8;

    /// Short ranges near zero and near the ends make every rule apply often.
    fn bounds() -> impl Strategy<Value = Bounds> {
        let low = prop_oneof![-128_i128..128, -4_i128..9];
        (low, 0_i128..7).prop_map(|(low, len)| Bounds::new(low, (low + len).min(127)))
    }

    #[test]
    fn the_rules_hold_for_every_pair_of_operands() {
        use IntOp::*;
        let ops = vec![
            Add,
            Sub,
            Mul,
            Shl,
            Shr,
            Sar,
            SDiv,
            UDiv,
            SRem,
            URem,
            SMin,
            SMax,
            UMin,
            UMax,
            And,
            SignExtend(16),
            Truncate(4),
            Eq,
            Ne,
            ULt,
            ULe,
            SLt,
            SLe,
            SAddOverflows,
            SSubOverflows,
            SMulOverflows,
        ];
        let config = ProptestConfig {
            cases: 20_000,
            rng_seed: prop::test_runner::RngSeed::Fixed(1),
            ..Default::default()
        };

        proptest!(config, |(op in prop::sample::select(ops), a in bounds(), b in bounds())| {
            let width = op.result_bits(WIDTH);
            let bounds = result_bounds(op, WIDTH, a, b).filter(|bounds| bounds.fits(width));
            let result = |a: i128, b: i128| op.scalar(WIDTH, [a as u8, b as u8, 0].map(u64::from));

            for x in a.low..=a.high {
                for y in b.low..=b.high {
                    if is_decided(op, WIDTH, a, b) {
                        prop_assert_eq!(result(x, y), result(a.low, b.low));
                    } else if let Some(Bounds { low, high }) = bounds && width > 1 {
                        prop_assert!((low..=high).contains(&signed(result(x, y), width).into()));
                    }
                }
            }
        });
    }
}

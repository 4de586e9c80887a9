//! The extremes of functions that are not monotone between the points that sampling tries.

use std::f64::consts::PI;

use smallvec::SmallVec;

use crate::float::{Format, Interval, Maths};

type Extremes = SmallVec<[f64; 4]>;

/// The extremes that a function reaches between the samples of wide operands, or `None` if they
/// are not known.
pub(super) fn between_samples(function: Maths, operands: &[Interval]) -> Option<Extremes> {
    use Maths::*;
    match function {
        Sin | Cos | Tan | SinPi | CosPi | TanPi => Some(trigonometric(function, operands[0])),
        Dot => Some(dot_product(operands)),
        Distance => Some(Extremes::from_slice(&[least_distance(operands)])),
        _ if samples_suffice(function, operands) => Some(Extremes::new()),
        _ => None,
    }
}

/// Whether the function has neither a jump nor a turn between the samples.
fn samples_suffice(function: Maths, operands: &[Interval]) -> bool {
    use Maths::*;
    let Interval { low, high, .. } = operands[0];
    let is_constant = |step_function| at(step_function, low) == at(step_function, high);
    match function {
        Pow => !(low < 0.0 && operands[1].is_wide()),
        // Gamma has its only positive minimum near 1.46.
        Tgamma => low >= 1.5 || (low > 0.0 && high <= 1.4),
        Fract => is_constant(Floor),
        ModfFraction => is_constant(Trunc),
        FrexpSignificand => is_constant(Logb) && low.signum() == high.signum(),
        Fmod | Remainder | FlooredMod => {
            // The result grows with the dividend until it falls back by the divisor.
            let divisor = operands[1];
            let remainder = |dividend| function.evaluate(Format::F64, &[dividend, divisor.low]);
            !divisor.is_wide()
                && high - low < divisor.magnitude() / 2.0
                && remainder(low) < remainder(high)
        }
        MaxMag | MinMag | NextAfter => false,
        _ => true,
    }
}

fn trigonometric(function: Maths, Interval { low, high, .. }: Interval) -> Extremes {
    use Maths::*;
    let (sin, cos, half_turn) = match function {
        SinPi | CosPi | TanPi => (SinPi, CosPi, 1.0),
        _ => (Sin, Cos, PI),
    };
    // Within less than half a turn, a sine or cosine has a zero only where its sign changes.
    let is_short = high - low < 0.99 * half_turn;
    let has_zero = |function| at(function, low) * at(function, high) <= 0.0;

    match function {
        Tan | TanPi if is_short && !has_zero(cos) => Extremes::new(),
        Tan | TanPi => Extremes::from_slice(&[f64::NEG_INFINITY, f64::INFINITY]),
        _ if !is_short => Extremes::from_slice(&[-1.0, 1.0]),
        _ => {
            let derivative = if function == sin { cos } else { sin };
            if !has_zero(derivative) {
                return Extremes::new();
            }
            let middle = low / 2.0 + high / 2.0;
            Extremes::from_slice(&[1f64.copysign(at(function, middle))])
        }
    }
}

/// The least and the greatest dot product, and NaN if an operand may be that.
fn dot_product(operands: &[Interval]) -> Extremes {
    let (left, right) = operands.split_at(operands.len() / 2);
    let mut least = 0.0;
    let mut greatest = 0.0;
    for (a, b) in left.iter().zip(right) {
        let products = [
            a.low * b.low,
            a.low * b.high,
            a.high * b.low,
            a.high * b.high,
        ];
        least += products.into_iter().fold(f64::INFINITY, f64::min);
        greatest += products.into_iter().fold(f64::NEG_INFINITY, f64::max);
    }

    let mut extremes = Extremes::from_slice(&[least, greatest]);
    if operands.iter().any(|operand| operand.nan) {
        extremes.push(f64::NAN);
    }
    extremes
}

fn least_distance(operands: &[Interval]) -> f64 {
    let (left, right) = operands.split_at(operands.len() / 2);
    let mut gaps = Vec::new();
    for (a, b) in left.iter().zip(right) {
        gaps.push((a.low - b.high).max(b.low - a.high).max(0.0));
    }
    Maths::Length.evaluate(Format::F64, &gaps)
}

/// Evaluates a function of one operand.
fn at(function: Maths, x: f64) -> f64 {
    function.evaluate(Format::F64, &[x])
}

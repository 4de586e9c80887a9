//! How far a device's result may lie from the true one: the tables of the OpenCL SPIR-V Environment
//! Specification. Level Zero promises those of the full profile.

use std::f64::consts::PI;

use crate::float::{Format, Interval, Maths, Precision};
use crate::options::FloatRules;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Accuracy {
    CorrectlyRounded,
    Ulps(f64),
    Absolute(f64),
    Unbounded,
}

/// The error that the `half_*` functions may have.
const REDUCED_ULPS: f64 = 8192.0;

impl Maths {
    pub(super) fn accuracy(
        self,
        precision: Precision,
        format: Format,
        rules: &FloatRules,
        operands: &[Interval],
    ) -> Accuracy {
        // The tables give the errors of geometric functions in terms of the vectors' length, n.
        let n = match self {
            Self::Distance => (operands.len() / 2) as f64,
            _ => operands.len() as f64,
        };
        match (precision, self) {
            (Precision::Native, _) => Accuracy::Unbounded,
            (Precision::Reduced, Self::Length | Self::Distance | Self::Normalize(_))
                if rules.embedded_profile || !self.squares_fit(format, rules, operands) =>
            {
                Accuracy::Unbounded
            }
            (Precision::Reduced, Self::Length) => Accuracy::Ulps(REDUCED_ULPS - 0.5 + n),
            (Precision::Reduced, Self::Distance) => Accuracy::Ulps(REDUCED_ULPS - 0.5 + 2.0 * n),
            (Precision::Reduced, Self::Normalize(_)) => Accuracy::Ulps(REDUCED_ULPS + n),
            (Precision::Reduced, _) if !rules.unsafe_maths => Accuracy::Ulps(REDUCED_ULPS),
            (Precision::Reduced, _) => match self.relaxed(format, operands) {
                None | Some(Accuracy::Ulps(_)) => Accuracy::Ulps(REDUCED_ULPS),
                Some(looser) => looser,
            },
            (Precision::Full, _) => match self.relaxed(format, operands) {
                Some(relaxed) if rules.unsafe_maths => relaxed,
                _ => self.outside_relaxed_table(format, rules, n, operands),
            },
        }
    }

    fn outside_relaxed_table(
        self,
        format: Format,
        rules: &FloatRules,
        n: f64,
        operands: &[Interval],
    ) -> Accuracy {
        let accuracy = match self.embedded(format) {
            Some(embedded) if rules.embedded_profile => embedded,
            _ => self.full(format, rules, n, operands),
        };
        // The tables keep these bounds, but the API lets `-cl-finite-math-only` break them. Under
        // `-cl-fast-relaxed-math`, Intel's CPU runtime does take a library of half the precision.
        match accuracy {
            Accuracy::Ulps(_) if rules.unsafe_maths && rules.finite_only => {
                Accuracy::Ulps(REDUCED_ULPS)
            }
            _ => accuracy,
        }
    }

    /// The accuracy of a full-precision function, where no build option relaxes it.
    fn full(self, format: Format, rules: &FloatRules, n: f64, operands: &[Interval]) -> Accuracy {
        use Maths::*;
        let ulps = |half, single, double| {
            Accuracy::Ulps(match format {
                Format::F16 => half,
                Format::F32 => single,
                Format::F64 | Format::BF16 => double,
            })
        };
        let largest = largest_magnitude(operands);
        // The specification gives doubles the epsilon of floats.
        let epsilon = if format == Format::F16 {
            Format::F16.ulp(1.0)
        } else {
            f32::EPSILON.into()
        };
        let sum_of_products = |count: f64| match largest * largest * count {
            bound if bound < format.largest() => {
                Accuracy::Absolute(bound * epsilon + count * format.least_normal())
            }
            _ => Accuracy::Unbounded,
        };
        match self {
            Divide | Sqrt
                if format == Format::F64
                    || (format == Format::F32 && rules.correctly_rounded_divide) =>
            {
                Accuracy::CorrectlyRounded
            }
            Divide => ulps(1.0, 2.5, 0.5),
            Sqrt => ulps(1.5, 3.0, 0.5),
            Rsqrt => ulps(1.0, 2.0, 2.0),
            Cbrt | Log1p | Degrees | Radians => Accuracy::Ulps(2.0),
            Exp | Exp2 | Exp10 | Expm1 | Log | Log2 | Log10 => ulps(2.0, 3.0, 3.0),
            Sin | Cos | Sinh | Cosh | SinPi | CosPi | Asin | Acos | Asinh | Acosh | Hypot => {
                ulps(2.0, 4.0, 4.0)
            }
            Atan | Atanh | AtanPi | AsinPi | AcosPi | Tanh => ulps(2.0, 5.0, 5.0),
            Tan => ulps(2.5, 5.0, 5.0),
            Atan2 | Atan2Pi | TanPi => ulps(2.0, 6.0, 6.0),
            Pow | Pown | Powr | Rootn | Erf | Erfc | Tgamma => ulps(4.0, 16.0, 16.0),
            Length => ulps(0.25 + n / 2.0, 2.75 + n / 2.0, 5.5 + n),
            Distance => ulps(2.0 * n, 2.5 + 2.0 * n, 5.5 + 2.0 * n),
            Normalize(_) => ulps(1.0 + n, 2.0 + n, 4.5 + n),
            Dot => sum_of_products(n - 1.0),
            Cross(_) => sum_of_products(3.0),
            // The bound was set for operands near 1; larger ones cannot meet it, as the formula
            // itself rounds.
            Mix if format == Format::F32
                && largest < format.largest() / 2.0
                && operands[2].low >= 0.0
                && operands[2].high <= 1.0 =>
            {
                Accuracy::Absolute((4.0 * format.ulp(largest)).max(1e-3))
            }
            SmoothStep if format == Format::F32 && largest < format.largest() / 2.0 => {
                Accuracy::Absolute(1e-5)
            }
            Mix | SmoothStep | Lgamma => Accuracy::Unbounded,
            // The tables have no row for OpFMod, which is fmod and an addition.
            FlooredMod => Accuracy::Absolute(format.ulp(operands[1].magnitude())),
            Ceil | Floor | Rint | Round | Trunc | Fdim | Fract | Ldexp | Fmax | Fmin | MaxMag
            | MinMag | Fmod | Remainder | RemquoQuotient | FrexpExponent | FrexpSignificand
            | Ilogb | Logb | ModfFraction | NextAfter | Sign | LgammaSign => {
                Accuracy::CorrectlyRounded
            }
        }
    }

    /// The accuracy in the embedded profile, where that differs.
    fn embedded(self, format: Format) -> Option<Accuracy> {
        use Maths::*;
        let (half, wider) = match self {
            Divide => (1.0, 3.0),
            Sqrt => (1.5, 4.0),
            Rsqrt => (1.0, 4.0),
            Cbrt => (2.0, 4.0),
            Exp | Exp2 | Exp10 | Expm1 | Log | Log2 | Log10 | Log1p => (3.0, 4.0),
            Sinh | Cosh | Asin | Acos | Asinh | Acosh | Hypot => (3.0, 4.0),
            Atan | Atanh | AtanPi | AsinPi | AcosPi | Tan | Tanh => (3.0, 5.0),
            Atan2 | Atan2Pi | TanPi => (3.0, 6.0),
            Pow | Pown | Powr | Rootn => (5.0, 16.0),
            Length | Distance | Normalize(_) | Dot | Cross(_) | Mix | SmoothStep => {
                return Some(Accuracy::Unbounded);
            }
            _ => return None,
        };
        Some(Accuracy::Ulps(if format == Format::F16 {
            half
        } else {
            wider
        }))
    }

    /// Whether a `fast_*` function can square and add its vector's components with no overflow, and
    /// with no loss that matters if small squares are flushed.
    fn squares_fit(self, format: Format, rules: &FloatRules, operands: &[Interval]) -> bool {
        let mut components = operands.to_vec();
        if self == Self::Distance {
            let (left, right) = operands.split_at(operands.len() / 2);
            let difference =
                |(a, b): (&Interval, &Interval)| Interval::between(a.low - b.high, a.high - b.low);
            components = left.iter().zip(right).map(difference).collect();
        }

        // A device that flushes may take a component with a denormal square as zero.
        if let Self::Normalize(component) = self
            && rules.flushes(format)
            && let own = components[usize::from(component)]
            && own.magnitude() > 0.0
            && own.least_magnitude() < format.least_normal().sqrt()
        {
            return false;
        }

        let least_magnitudes = components.iter().map(Interval::least_magnitude);
        let least_square = least_magnitudes.fold(0.0, f64::max).powi(2);
        let greatest_square = largest_magnitude(&components).powi(2);
        least_square * format.ulp(1.0) >= format.least_normal()
            && greatest_square < format.largest() / 16.0
    }

    /// The accuracy under `-cl-unsafe-math-optimizations`, where that differs. A function that may
    /// be derived from others by a formula with no stated error is unbounded.
    fn relaxed(self, format: Format, operands: &[Interval]) -> Option<Accuracy> {
        use Maths::*;
        let x = &operands[0];
        let within =
            |operand: &Interval, low: f64, high: f64| low <= operand.low && operand.high <= high;
        let is_moderate = |operand: &Interval| {
            let low = 2f64.powi(-62);
            let high = 2f64.powi(62);
            within(operand, low, high) || within(operand, -high, -low)
        };
        let only_if = |holds, accuracy| if holds { accuracy } else { Accuracy::Unbounded };
        let is_half = format == Format::F16;
        Some(match self {
            Divide => only_if(
                is_moderate(&operands[1]) && (is_moderate(x) || x.magnitude() == 0.0),
                Accuracy::Ulps(2.5),
            ),
            Sin | Cos => only_if(
                within(x, -PI, PI) && !is_half,
                Accuracy::Absolute(2f64.powi(-11)),
            ),
            SinPi | CosPi => only_if(
                within(x, -1.0, 1.0) && !is_half,
                Accuracy::Absolute(2f64.powi(-11)),
            ),
            Exp | Exp2 => Accuracy::Ulps(3.0 + (2.0 * x.magnitude()).floor().min(REDUCED_ULPS)),
            Log | Log2 | Log10 if x.low <= 2.0 && x.high >= 0.5 => {
                let exponent = if within(x, 0.5, 2.0) { -21 } else { -20 };
                let accuracy = Accuracy::Absolute(2f64.powi(exponent));
                only_if(within(x, 0.25, 4.0) && !is_half, accuracy)
            }
            Acos | Asin | Atan => Accuracy::Ulps(REDUCED_ULPS / 2.0),
            // These may be computed as acos, asin or atan times a constant, which can double the
            // error in ULPs, and rounds twice more.
            AcosPi | AsinPi | AtanPi => Accuracy::Ulps(REDUCED_ULPS + 2.0),
            // As exp2(y * log2(x)), a power has y times the logarithm's absolute error.
            Pow | Pown | Powr => only_if(
                x.low > 0.0 && operands[1].magnitude() <= 512.0,
                Accuracy::Ulps(REDUCED_ULPS),
            ),
            Rootn => only_if(x.low > 0.0, Accuracy::Ulps(REDUCED_ULPS)),
            Cosh => only_if(within(x, -88.0, 88.0), Accuracy::Ulps(REDUCED_ULPS)),
            Cbrt | Exp10 => Accuracy::Ulps(REDUCED_ULPS),
            Acosh | Asinh | Atanh | Atan2 | Atan2Pi | Expm1 | Log1p | Sinh | Tanh | Tan | TanPi => {
                Accuracy::Unbounded
            }
            _ => return None,
        })
    }

    /// A bound on the error of the reference's own `f64` result, in ULPs of an `f64`.
    /// `tests/suite/maths.rs` measures it.
    pub(super) fn reference_ulps(self, operand_count: usize) -> f64 {
        match self {
            Self::Tgamma => 2.0,
            Self::Length | Self::Distance | Self::Normalize(_) => 2.0 + operand_count as f64,
            Self::Degrees | Self::Radians | Self::Rootn => 2.0,
            _ => 1.0,
        }
    }

    /// Whether the specification gives this result exactly, as one of its edge cases.
    pub(super) fn is_edge_case(self, operands: &[f64], result: f64) -> bool {
        let is_special = |value: f64| value == 0.0 || !value.is_finite();
        let has_special_operand = operands.iter().copied().any(is_special);
        match self {
            Self::Dot | Self::Cross(_) | Self::Mix | Self::SmoothStep | Self::FlooredMod => false,
            Self::Length | Self::Distance | Self::Normalize(_) | Self::Degrees | Self::Radians => {
                false
            }
            Self::Erfc => operands[0].is_infinite(),
            Self::SinPi | Self::TanPi | Self::CosPi if is_special(result) => {
                (2.0 * operands[0]).fract() == 0.0
            }
            Self::Pow | Self::Powr if operands[0] == 1.0 => true,
            Self::Acos
            | Self::AcosPi
            | Self::Acosh
            | Self::Atanh
            | Self::Log
            | Self::Log2
            | Self::Log10
            | Self::Log1p
                if operands[0].abs() == 1.0 =>
            {
                is_special(result)
            }
            _ => {
                let is_one = result.abs() == 1.0 && self != Self::Hypot;
                has_special_operand && (is_special(result) || is_one)
            }
        }
    }
}

fn largest_magnitude(operands: &[Interval]) -> f64 {
    operands.iter().map(Interval::magnitude).fold(0.0, f64::max)
}

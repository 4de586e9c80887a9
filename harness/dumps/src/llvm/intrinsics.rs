//! The functions without a body that compute a value from their arguments alone.
//!
//! IGC's library calls them as `__builtin_IB_*`, and a later pass turns those into intrinsics, so
//! many have two names.

use std::cmp::Ordering;

use super::Rules;
use super::arithmetic::convert;
use super::instruction::{Cast, Instruction};
use super::types::Type;
use super::value::Value;
use crate::float::{Real, Round, TO_NEAREST};
use crate::integer::{Combination, boolean_function, funnel_shift_left, limits, signed, truncate};

/// Returns `None` if the function is not one of these. `name` has no prefix and no types.
pub fn evaluate(
    name: &str,
    call: &Instruction,
    arguments: &[Value],
    rules: Rules,
) -> Option<Value> {
    let first_type = &call.operands.first()?.ty;
    match name {
        "bitcastfromstruct" | "bitcasttostruct" | "ptr.to.pair" => {
            return Some(arguments[0].reinterpret(first_type, &call.ty));
        }
        "expect" | "launder.invariant.group" => return Some(arguments[0].clone()),
        _ => {}
    }
    conversion(name, call, arguments)
        .or_else(|| float_function(name, call, arguments))
        .or_else(|| pair_function(name, first_type.scalar().width(), arguments))
        .or_else(|| integer_function(name, call, arguments, rules))
}

/// Splits a name such as `fma.rtz` or `itof_rtp` into its function and its rounding mode.
fn with_rounding(name: &str) -> (&str, Round) {
    let mut parts = name.split(['.', '_']);
    let function = parts.next().unwrap_or_default();
    match parts.next() {
        Some("rte") => (function, TO_NEAREST),
        Some("rtz") => (function, Round::TowardZero),
        Some("rtp") => (function, Round::TowardPositive),
        Some("rtn") => (function, Round::TowardNegative),
        _ => (name, TO_NEAREST),
    }
}

fn conversion(name: &str, call: &Instruction, arguments: &[Value]) -> Option<Value> {
    let (function, round) = with_rounding(name);
    let cast = match function {
        "ftof" | "ftoh" | "dtof" | "dtoh" => Cast::FloatToFloat,
        "itof" | "itofp64" => Cast::IntegerToFloat { is_signed: true },
        "uitof" | "uitofp64" => Cast::IntegerToFloat { is_signed: false },
        "fptosi.sat" => Cast::FloatToInteger { is_signed: true },
        "fptoui.sat" => Cast::FloatToInteger { is_signed: false },
        _ => return None,
    };
    let (from, to) = (call.operands[0].ty.scalar(), call.ty.scalar());
    let is_numeric = from.format().is_some() || to.format().is_some();
    is_numeric.then(|| Value::map(arguments, &|x| Some(convert(cast, x[0], from, to, round).0)))
}

fn float_function(name: &str, call: &Instruction, arguments: &[Value]) -> Option<Value> {
    let format = call.ty.format()?;
    let (function, round) = with_rounding(name);
    if let ("copysign", 2) = (function, arguments.len()) {
        let sign = format.sign_bit();
        return Some(Value::map(arguments, &|x| Some(x[0] & !sign | x[1] & sign)));
    }

    let compute = |scalars: &[u128]| {
        let mut operands = Vec::new();
        for (operand, &bits) in call.operands.iter().zip(scalars) {
            operands.push(match operand.ty.scalar() {
                Type::Float(format) => format.decode(bits),
                other => Real::from_integer(signed(bits, other.width())),
            });
        }
        let result = real_function(function, &operands, round)?;
        Some(format.encode(result, round))
    };
    compute(&vec![0; arguments.len()])?;
    Some(Value::map(arguments, &compute))
}

fn real_function(function: &str, operands: &[Real], round: Round) -> Option<Real> {
    let power = |x: Real, y: Real| Real::from_f64(x.to_f64().powf(y.to_f64()));
    let one = Real::from_integer(1);
    Some(match (function, operands) {
        ("fabs", [x]) => x.abs(),
        ("canonicalize", [x]) => *x,
        ("fsat", [x]) => x.saturated(),
        ("floor" | "frnd_ni", [x]) => x.whole(Round::TowardNegative),
        ("ceil" | "frnd_pi", [x]) => x.whole(Round::TowardPositive),
        ("trunc" | "frnd_zi", [x]) => x.whole(Round::TowardZero),
        ("round", [x]) => x.whole(Round::NearestTiesToAway),
        ("ROUNDNE" | "frnd_ne" | "rint" | "nearbyint" | "roundeven", [x]) => x.whole(TO_NEAREST),
        ("frc", [x]) => x.sum(x.whole(Round::TowardNegative).negated(), round),
        ("sqrt" | "IEEE_Sqrt" | "ieee_sqrt" | "native_sqrtf" | "native_sqrth", [x])
        | ("native_sqrtd", [x]) => x.approximately(f64::sqrt),
        ("rsq" | "native_rsqrtf" | "native_rsqrth", [x]) => {
            one.quotient(x.approximately(f64::sqrt))
        }
        ("exp2" | "native_exp2f" | "native_exp2h", [x]) => x.approximately(f64::exp2),
        ("log2" | "native_log2f" | "native_log2h", [x]) => x.approximately(f64::log2),
        ("sin" | "native_sinf" | "native_sinh", [x]) => x.approximately(f64::sin),
        ("cos" | "native_cosf" | "native_cosh", [x]) => x.approximately(f64::cos),
        ("pow" | "powi" | "native_powrf", [x, y]) => power(*x, *y),
        ("IEEE_Divide" | "ieee_divide" | "ieee_divide_f64", [x, y]) => x.quotient(*y),
        ("minnum" | "fmin" | "HMIN" | "dmin", [x, y]) => x.extreme(*y, Ordering::Less),
        ("maxnum" | "fmax" | "HMAX" | "dmax", [x, y]) => x.extreme(*y, Ordering::Greater),
        ("add", [x, y]) => x.sum(*y, round),
        ("mul", [x, y]) => x.product(*y),
        ("fma" | "fmah" | "fmuladd", [x, y, z]) => x.product(*y).sum(*z, round),
        _ => return None,
    })
}

/// Evaluates the functions that have two results.
fn pair_function(name: &str, width: u32, arguments: &[Value]) -> Option<Value> {
    let both = |function: &dyn Fn(&[u128]) -> [u128; 2]| {
        let part = |index: usize| Value::map(arguments, &|x| Some(function(x)[index]));
        Value::Parts(vec![part(0), part(1)])
    };
    if let (Some(operation), 4) = (name.strip_suffix(".pair"), arguments.len()) {
        let combination = arithmetic(operation)?;
        return Some(both(&|x| {
            let result = combination.apply(x[0] | x[1] << 32, x[2] | x[3] << 32, 64);
            [truncate(result, 32), result >> 32]
        }));
    }

    let operation = match name {
        "uaddc" => "uadd",
        "usubb" => "usub",
        _ => name.strip_suffix(".with.overflow")?,
    };
    let exact = ExactOperation::named(operation, width, arguments)?;
    Some(both(&|x| {
        let result = exact.apply(x);
        let overflows = result != exact.clamp(result);
        [truncate(result as u128, width), overflows.into()]
    }))
}

fn arithmetic(operation: &str) -> Option<Combination> {
    match operation {
        "add" => Some(Combination::Add),
        "sub" => Some(Combination::Subtract),
        "mul" => Some(Combination::Multiply),
        _ => None,
    }
}

/// An operation such as `sadd` or `umul`, whose result does not wrap.
struct ExactOperation {
    combination: Combination,
    width: u32,
    is_signed: bool,
}

impl ExactOperation {
    fn named(name: &str, width: u32, arguments: &[Value]) -> Option<Self> {
        let operation = Self {
            combination: arithmetic(name.strip_prefix(['s', 'u'])?)?,
            width,
            is_signed: name.starts_with('s'),
        };
        (width <= 64 && arguments.len() == 2).then_some(operation)
    }

    /// Only the product of two large unsigned numbers wraps, to a number that is out of range too.
    fn apply(&self, operands: &[u128]) -> i128 {
        let extend = |bits: u128| {
            if self.is_signed {
                signed(bits, self.width) as u128
            } else {
                bits
            }
        };
        let (a, b) = (extend(operands[0]), extend(operands[1]));
        self.combination.apply(a, b, u128::BITS) as i128
    }

    fn clamp(&self, result: i128) -> i128 {
        let (least, greatest) = limits(self.width, self.is_signed);
        result.clamp(least, greatest)
    }
}

fn integer_function(
    name: &str,
    call: &Instruction,
    arguments: &[Value],
    rules: Rules,
) -> Option<Value> {
    let width = call.operands[0].ty.scalar().width();
    let result_width = call.ty.scalar().width();
    if width == 0 || call.ty.format().is_some() {
        return None;
    }
    if let Some(operation) = name.strip_suffix(".sat") {
        let exact = ExactOperation::named(operation, width, arguments)?;
        let saturate = |x: &[u128]| Some(truncate(exact.clamp(exact.apply(x)) as u128, width));
        return Some(Value::map(arguments, &saturate));
    }

    bit_function(name, &vec![0; arguments.len()], width)?;
    Some(Value::map(arguments, &|scalars| {
        // The second argument of these says whether their special case is poison.
        let is_poison = match (name, scalars) {
            ("abs", &[x, 1]) => x == 1 << (width - 1),
            ("ctlz" | "cttz", &[x, 1]) => x == 0,
            _ => false,
        };
        let bits = bit_function(name, scalars, width)?;
        rules.result(truncate(bits, result_width), !is_poison)
    }))
}

fn bit_function(name: &str, operands: &[u128], width: u32) -> Option<u128> {
    let unused_bits = u128::BITS - width;
    let value = |bits: u128| signed(bits, width);
    let lowest_bit = |x: u128| x.trailing_zeros().min(width);
    Some(match (name, operands) {
        ("abs", &[x, _]) => value(x).unsigned_abs(),
        ("ctpop" | "popcount_1u32" | "popcount_1u16" | "popcount_1u8", &[x]) => {
            x.count_ones().into()
        }
        ("ctlz" | "firstbitHi", &[x, ..]) => (x.leading_zeros() - unused_bits).into(),
        ("firstbitLo", &[0]) => u128::MAX,
        ("cttz" | "firstbitLo", &[x, ..]) => lowest_bit(x).into(),
        ("bitreverse" | "bfrev", &[x]) => x.reverse_bits() >> unused_bits,
        ("bswap", &[x]) => x.swap_bytes() >> unused_bits,
        ("smin", &[x, y]) => Combination::SignedMinimum.apply(x, y, width),
        ("smax", &[x, y]) => Combination::SignedMaximum.apply(x, y, width),
        ("umin", &[x, y]) => x.min(y),
        ("umax", &[x, y]) => x.max(y),
        ("umulH", &[x, y]) => x.wrapping_mul(y).unbounded_shr(width),
        ("imulH", &[x, y]) => (value(x).wrapping_mul(value(y)) as u128).unbounded_shr(width),
        ("pair.to.ptr", &[low, high]) => low | high << 32,
        ("fshl", &[x, y, count]) => funnel_shift_left(x, y, count, width),
        ("fshr", &[x, y, count]) => match count % u128::from(width) {
            0 => y,
            count => funnel_shift_left(x, y, u128::from(width) - count, width),
        },
        ("bfn" | "bfn_i16" | "bfn_i32", &[a, b, c, table]) => {
            boolean_function(table as u8, [a, b, c])
        }
        _ => return None,
    })
}

//! The functions in which the work-items of a sub-group exchange values.

use std::cmp::Ordering;

use super::Rules;
use super::instruction::Instruction;
use super::value::Value;
use crate::float::{Format, Real, TO_NEAREST};
use crate::integer::Combination;
use crate::stop::{OrUnmodelled, Result};

/// One kind of exchange.
#[derive(Clone, Copy)]
pub enum Exchange {
    /// Each takes the first argument of the lane that its second names.
    Shuffle,
    /// Each takes from the lane so far above it, and past the last lane from the second argument.
    ShuffleDown,
    ShuffleXor,
    Ballot,
    /// They only wait for each other.
    Barrier,
    Reduce(Reduction),
    Scan {
        reduction: Reduction,
        is_inclusive: bool,
    },
}

#[derive(Clone, Copy)]
pub enum Reduction {
    Integer(Combination),
    FloatSum,
    FloatProduct,
    FloatExtreme(Ordering),
}

/// The reductions in the order of IGC's `WaveOps`, with the names that its library gives them.
const REDUCTIONS: [(&str, Reduction); 13] = [
    ("IAdd", Reduction::Integer(Combination::Add)),
    ("IMul", Reduction::Integer(Combination::Multiply)),
    ("UMin", Reduction::Integer(Combination::UnsignedMinimum)),
    ("UMax", Reduction::Integer(Combination::UnsignedMaximum)),
    ("SMin", Reduction::Integer(Combination::SignedMinimum)),
    ("SMax", Reduction::Integer(Combination::SignedMaximum)),
    ("BitwiseOr", Reduction::Integer(Combination::Or)),
    ("BitwiseXor", Reduction::Integer(Combination::Xor)),
    ("BitwiseAnd", Reduction::Integer(Combination::And)),
    ("FAdd", Reduction::FloatSum),
    ("FMul", Reduction::FloatProduct),
    ("FMin", Reduction::FloatExtreme(Ordering::Less)),
    ("FMax", Reduction::FloatExtreme(Ordering::Greater)),
];

impl Exchange {
    /// Returns `None` if the function is no exchange.
    pub fn of(name: &str, arguments: &[Value]) -> Option<Self> {
        let numbered = || Some(REDUCTIONS.get(arguments.get(1)?.bits()? as usize)?.1);
        let named = |prefix| {
            let wanted = name.strip_prefix(prefix)?.split('_').next()?;
            Some(REDUCTIONS.iter().find(|(name, _)| *name == wanted)?.1)
        };
        // The library's functions end in a suffix for their type.
        let is = |function: &str| {
            name.strip_prefix(function)
                .is_some_and(|suffix| suffix.len() <= "_us".len())
        };

        if let Some(reduction) = named("sub_group_reduce_") {
            return Some(Self::Reduce(reduction));
        }
        if let Some(reduction) = named("sub_group_scan_") {
            return Some(Self::Scan {
                reduction,
                is_inclusive: false,
            });
        }
        Some(match (name, arguments.len()) {
            ("WaveAll", _) => Self::Reduce(numbered()?),
            ("WavePrefix", 4..) if arguments[3] == Value::Bits(1) => Self::Scan {
                reduction: numbered()?,
                is_inclusive: arguments[2] == Value::Bits(1),
            },
            ("WaveBallot", 1..) => Self::Ballot,
            ("WaveShuffleIndex" | "WaveBroadcast", 2..) => Self::Shuffle,
            ("simdShuffleXor", 2) => Self::ShuffleXor,
            (_, 2) if is("simd_shuffle") || is("simd_broadcast") => Self::Shuffle,
            (_, 3) if is("simd_shuffle_down") || is("simdShuffleDown") => Self::ShuffleDown,
            _ => return None,
        })
    }

    /// Returns the result for one lane. `lanes` has the arguments of each lane that takes part.
    pub fn result(
        self,
        call: &Instruction,
        lane: usize,
        lanes: &[Option<Vec<Value>>],
        rules: Rules,
    ) -> Result<Value> {
        let argument = |lane: usize, index: usize| match lanes.get(lane) {
            Some(Some(arguments)) => arguments[index].clone(),
            _ => rules.undef(&call.ty),
        };
        let own_number = |index| Ok(argument(lane, index).defined_bits()? as u32 as usize);
        let (reduction, end) = match self {
            Self::Barrier => return Ok(Value::VOID),
            Self::Shuffle => return Ok(argument(own_number(1)?, 0)),
            Self::ShuffleXor => return Ok(argument(lane ^ own_number(1)?, 0)),
            Self::ShuffleDown => {
                let from = (lane + own_number(2)?) % (2 * lanes.len());
                return Ok(argument(from % lanes.len(), from / lanes.len()));
            }
            Self::Ballot => {
                let is_true =
                    |&lane: &usize| lanes[lane].is_some() && argument(lane, 0) != Value::Bits(0);
                let bits = (0..lanes.len()).filter(is_true).map(|lane| 1 << lane);
                return Ok(Value::Bits(bits.sum()));
            }
            Self::Reduce(reduction) => (reduction, lanes.len()),
            Self::Scan {
                reduction,
                is_inclusive,
            } => (reduction, lane + usize::from(is_inclusive)),
        };

        let values = lanes[..end].iter().flatten().map(|it| it[0].clone());
        let values = Vec::from_iter(values);
        if let Reduction::Integer(combination) = reduction {
            let width = call.ty.scalar().width();
            return Ok(Value::map(&values, &|scalars| {
                let join = |total, &next| combination.apply(total, next, width);
                Some(scalars.iter().fold(combination.identity(width), join))
            }));
        }
        let format = call.ty.format().or_unmodelled(&call.text)?;
        Ok(Value::map(&values, &|scalars| {
            Some(reduce_floats(reduction, format, scalars))
        }))
    }
}

fn reduce_floats(reduction: Reduction, format: Format, scalars: &[u128]) -> u128 {
    let join = |total: u128, next: u128| {
        let (a, b) = (format.decode(total), format.decode(next));
        let result = match reduction {
            Reduction::FloatProduct => a.product(b),
            Reduction::FloatExtreme(order) => a.extreme(b, order),
            _ => a.sum(b, TO_NEAREST),
        };
        format.encode(result, TO_NEAREST)
    };
    let identity = match reduction {
        Reduction::FloatProduct => 1.0,
        Reduction::FloatExtreme(Ordering::Less) => f64::INFINITY,
        Reduction::FloatExtreme(_) => f64::NEG_INFINITY,
        _ => 0.0,
    };
    let total = scalars.iter().copied().reduce(join);
    total.unwrap_or(format.encode(Real::from_f64(identity), TO_NEAREST))
}

//! The instructions that compute a value from their operands alone.

use super::instruction::{Cast, Comparison, FloatOp, Instruction, IntegerOp, Op, Promises};
use super::types::Type;
use super::value::Value;
use super::{Rules, address_space};
use crate::float::{Format, Real, Round, TO_NEAREST};
use crate::integer::{all_ones, signed, truncate};
use crate::stop::{OrUnmodelled, Result, unmodelled};

/// The parser has checked that the instruction has all its operands.
pub fn evaluate(instruction: &Instruction, values: &[Value], rules: Rules) -> Result<Value> {
    let ty = &instruction.ty;
    let operand_type = |index: usize| &instruction.operands[index].ty;
    Ok(match &instruction.op {
        Op::Integer(op, promises) => Value::map(values, &|scalars| {
            let width = ty.scalar().width();
            let (bits, is_defined) = integer(*op, *promises, scalars[0], scalars[1], width);
            rules.result(bits, is_defined)
        }),
        Op::Float(op) => {
            let format = ty.format().or_unmodelled(&instruction.text)?;
            Value::map(values, &|scalars| Some(float(*op, format, scalars)))
        }
        Op::Compare(comparison) => Value::map(values, &|scalars| {
            let ty = operand_type(0).scalar();
            Some(compare(*comparison, ty, scalars[0], scalars[1]).into())
        }),
        Op::Cast(Cast::Bitcast, _) => values[0].reinterpret(operand_type(0), ty),
        Op::Cast(..) if instruction.is_invalid_cast() => rules.undef(ty),
        Op::Cast(cast, promises) => Value::map(values, &|scalars| {
            let from = operand_type(0).scalar();
            let (bits, is_defined) = convert(*cast, scalars[0], from, ty.scalar(), TO_NEAREST);
            let is_negative = signed(scalars[0], from.width()) < 0;
            rules.result(
                bits,
                is_defined && !(promises.is_not_negative && is_negative),
            )
        }),
        Op::Select => select(ty, &values[0], &values[1], &values[2]),
        Op::Freeze => freeze(&values[0], ty, rules),
        Op::ExtractElement => {
            let element = index_in(&values[1]).and_then(|index| values[0].parts().get(index));
            element.cloned().unwrap_or_else(|| rules.poison(ty))
        }
        Op::InsertElement => {
            let inserted =
                index_in(&values[2]).and_then(|index| insert(&values[0], &[index], &values[1]));
            inserted.unwrap_or_else(|| rules.poison(ty))
        }
        Op::ShuffleVector => {
            let both = [values[0].parts(), values[1].parts()].concat();
            let choose = |selector| match index_in(selector).and_then(|index| both.get(index)) {
                Some(element) => element.clone(),
                None => rules.undef(ty.scalar()),
            };
            Value::Parts(values[2].parts().iter().map(choose).collect())
        }
        Op::ExtractValue(path) => {
            let mut part = &values[0];
            for &index in path {
                part = part.parts().get(index).or_unmodelled(&instruction.text)?;
            }
            part.clone()
        }
        Op::InsertValue(path) => {
            insert(&values[0], path, &values[1]).or_unmodelled(&instruction.text)?
        }
        Op::ElementPointer(pointee) => element_pointer(instruction, pointee, values)?,
        _ => return unmodelled(format_args!("`{}`", instruction.text)),
    })
}

/// Returns the result as hardware would compute it, and whether LLVM defines it.
fn integer(op: IntegerOp, promises: Promises, a: u128, b: u128, width: u32) -> (u128, bool) {
    use IntegerOp::*;

    let (signed_a, signed_b) = (signed(a, width), signed(b, width));
    let fits = |unsigned: Option<u128>, signed_result: Option<i128>| {
        let fits_unsigned = unsigned.is_some_and(|exact| exact <= all_ones(width));
        let fits_signed = signed_result.is_some_and(|exact| signed(exact as u128, width) == exact);
        (fits_unsigned || !promises.no_unsigned_wrap) && (fits_signed || !promises.no_signed_wrap)
    };
    let count = (b % u128::from(width.max(32))) as u32;
    let is_in_range = b < width.into();
    let is_exact_shift = !promises.is_exact || truncate(a, count) == 0;

    let (bits, is_defined) = match op {
        Add => (
            a.wrapping_add(b),
            fits(a.checked_add(b), signed_a.checked_add(signed_b)),
        ),
        Subtract => (
            a.wrapping_sub(b),
            fits(a.checked_sub(b), signed_a.checked_sub(signed_b)),
        ),
        Multiply => (
            a.wrapping_mul(b),
            fits(a.checked_mul(b), signed_a.checked_mul(signed_b)),
        ),
        UnsignedDivide | SignedDivide | UnsignedRemainder | SignedRemainder if b == 0 => {
            (u128::MAX, false)
        }
        UnsignedDivide => (a / b, !promises.is_exact || a.is_multiple_of(b)),
        SignedDivide => (signed_a.wrapping_div(signed_b) as u128, true),
        UnsignedRemainder => (a % b, true),
        SignedRemainder => (signed_a.wrapping_rem(signed_b) as u128, true),
        ShiftLeft => {
            let keeps_value = fits(a.checked_mul(1 << count), signed_a.checked_mul(1 << count));
            (a << count, is_in_range && keeps_value)
        }
        ShiftRight => (a >> count, is_in_range && is_exact_shift),
        ShiftRightArithmetic => ((signed_a >> count) as u128, is_in_range && is_exact_shift),
        And => (a & b, true),
        Or => (a | b, !promises.is_disjoint || a & b == 0),
        Xor => (a ^ b, true),
    };
    (truncate(bits, width), is_defined)
}

fn float(op: FloatOp, format: Format, operands: &[u128]) -> u128 {
    let operand = |index: usize| format.decode(operands[index]);
    let result = match op {
        FloatOp::Negate => return operands[0] ^ format.sign_bit(),
        FloatOp::Add => operand(0).sum(operand(1), TO_NEAREST),
        FloatOp::Subtract => operand(0).sum(operand(1).negated(), TO_NEAREST),
        FloatOp::Multiply => operand(0).product(operand(1)),
        FloatOp::Divide => operand(0).quotient(operand(1)),
        FloatOp::Remainder => operand(0).remainder(operand(1)),
    };
    format.encode(result, TO_NEAREST)
}

fn compare(comparison: Comparison, ty: &Type, a: u128, b: u128) -> bool {
    let order = match ty {
        Type::Float(format) => format.decode(a).partial_cmp(&format.decode(b)),
        _ if comparison.is_signed => Some(signed(a, ty.width()).cmp(&signed(b, ty.width()))),
        _ => Some(a.cmp(&b)),
    };
    match order {
        Some(order) => comparison.holds_for.contains(&order),
        None => comparison.holds_for_nan,
    }
}

/// Returns the result as hardware would compute it, and whether LLVM defines it.
pub fn convert(cast: Cast, bits: u128, from: &Type, to: &Type, round: Round) -> (u128, bool) {
    let mut is_defined = true;
    let result = match (cast, from, to) {
        (Cast::SignExtend, ..) => signed(bits, from.width()) as u128,
        (Cast::FloatToFloat, Type::Float(from), Type::Float(to)) => {
            to.encode(from.decode(bits), round)
        }
        (Cast::FloatToInteger { is_signed }, Type::Float(from), _) => {
            let whole = from.decode(bits).to_integer(to.width(), is_signed);
            is_defined = whole.is_ok();
            whole.unwrap_or_else(|limit| limit) as u128
        }
        (Cast::IntegerToFloat { is_signed }, _, Type::Float(to)) => {
            let value = if is_signed {
                signed(bits, from.width())
            } else {
                bits as i128
            };
            to.encode(Real::from_integer(value), round)
        }
        (Cast::AddressSpace, Type::Pointer(from), Type::Pointer(to)) => {
            address_space::cast(bits as u64, *from, *to).into()
        }
        _ => bits,
    };
    (truncate(result, to.width()), is_defined)
}

fn select(ty: &Type, condition: &Value, if_true: &Value, if_false: &Value) -> Value {
    match condition {
        Value::Bits(0) => if_false.clone(),
        Value::Bits(_) => if_true.clone(),
        Value::Poison => Value::filled(ty, None),
        Value::Parts(conditions) => {
            let choices = if_true.parts().iter().zip(if_false.parts());
            let elements = conditions.iter().zip(choices);
            let chosen = elements.map(|(condition, (a, b))| select(ty.scalar(), condition, a, b));
            Value::Parts(chosen.collect())
        }
    }
}

fn freeze(value: &Value, ty: &Type, rules: Rules) -> Value {
    let Some(types) = ty.parts() else {
        return value.bits().map_or_else(|| rules.undef(ty), Value::Bits);
    };
    let parts = value.parts().iter().zip(types);
    Value::Parts(
        parts
            .map(|(part, (ty, _))| freeze(part, ty, rules))
            .collect(),
    )
}

fn index_in(value: &Value) -> Option<usize> {
    value.bits()?.try_into().ok()
}

fn insert(aggregate: &Value, path: &[usize], new_part: &Value) -> Option<Value> {
    let Some((&index, rest)) = path.split_first() else {
        return Some(new_part.clone());
    };
    let mut parts = aggregate.parts().to_vec();
    parts[index] = insert(parts.get(index)?, rest, new_part)?;
    Some(Value::Parts(parts))
}

fn element_pointer(instruction: &Instruction, pointee: &Type, values: &[Value]) -> Result<Value> {
    if values.iter().any(Value::has_poison) {
        return Ok(Value::Poison);
    }
    let array = Type::Array(0, pointee.clone().into());
    let mut ty = &array;
    let mut address = values[0].defined_bits()? as u64;
    for (operand, value) in instruction.operands.iter().zip(values).skip(1) {
        let index = signed(value.defined_bits()?, operand.ty.width());
        let (part, offset) = ty.part(index as i64).or_unmodelled(&instruction.text)?;
        address = address.wrapping_add(offset);
        ty = part;
    }
    Ok(Value::Bits(address.into()))
}

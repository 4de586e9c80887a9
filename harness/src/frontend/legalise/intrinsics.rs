//! Intrinsics of LLVM that the translators drop, or get wrong on some operands.

use std::sync::LazyLock;

use regex_lite::Regex;

use super::Writer;
use super::line::{IntegerType, Line, lanes_of, split_at_commas, split_type};
use crate::text::pattern;

/// The translators go on after a trap as if it were not there. A store to null stops the reference.
pub fn rewrite_trap(text: &str, next: &str, writer: &mut Writer) -> Option<()> {
    if !text.contains(" @llvm.trap()") || next.trim_start().starts_with("unreachable") {
        return None;
    }
    writer.add_statement("store volatile i8 0, i8 addrspace(1)* null");
    Some(())
}

/// A call of an intrinsic whose operands all have one type.
struct Call<'a> {
    name: &'a str,
    /// The function, with its `@` and the suffix for its type.
    function: &'a str,
    ty: &'a str,
    operands: Vec<&'a str>,
}

impl<'a> Call<'a> {
    fn parse(line: &Line<'a>) -> Option<Self> {
        static CALL: LazyLock<Regex> = LazyLock::new(|| {
            pattern(r"(@llvm\.(fshl|fshr|maximum|minimum|sadd\.with\.overflow)\.\w+)\((.*)\)")
        });
        let found = CALL.captures(line.operand(0).filter(|text| text.contains("@llvm."))?)?;
        let arguments = split_at_commas(found.get(3)?.as_str());
        let mut operands = Vec::new();
        for argument in &arguments {
            operands.push(split_type(argument)?.1.trim_start_matches("noundef "));
        }
        Some(Self {
            name: found.get(2)?.as_str(),
            function: found.get(1)?.as_str(),
            ty: split_type(arguments.first()?)?.0,
            operands,
        })
    }

    /// The type of a comparison of its operands.
    fn condition(&self) -> IntegerType {
        IntegerType {
            bits: 1,
            lanes: lanes_of(self.ty),
        }
    }
}

/// Rewrites a call whose translation is wrong only on some operands. The rewrite hides the pattern
/// that drivers look for, so it is made only once the plain translation has gone wrong.
pub fn guard(line: &Line, writer: &mut Writer) -> Option<()> {
    let call = Call::parse(line).filter(|_| !line.result.is_empty())?;
    let operation = match (call.name, &call.operands[..]) {
        ("fshl" | "fshr", &[high, low, count]) => funnel_shift(&call, [high, low], count, writer)?,
        ("maximum" | "minimum", &[left, right]) => extremum(&call, left, right, writer),
        (_, &[left, right]) => sum_with_overflow(&call, left, right, writer),
        _ => return None,
    };
    writer.define(line.result, &operation);
    Some(())
}

/// With a count of 0, the translators shift the other operand by its whole width.
fn funnel_shift(
    call: &Call,
    [high, low]: [&str; 2],
    count: &str,
    writer: &mut Writer,
) -> Option<String> {
    let ty = IntegerType::parse(call.ty)?;
    let (function, condition) = (call.function, call.condition());
    let count = writer.add(&format!(
        "urem {ty} {count}, {}",
        ty.constant(ty.bits.into())
    ));
    let is_zero = writer.add(&format!("icmp eq {ty} {count}, zeroinitializer"));
    let one = ty.constant(1);
    let safe = writer.add(&format!(
        "select {condition} {is_zero}, {ty} {one}, {ty} {count}"
    ));
    let shifted = writer.add(&format!(
        "call {ty} {function}({ty} {high}, {ty} {low}, {ty} {safe})"
    ));
    let unshifted = if call.name == "fshl" { high } else { low };
    Some(format!(
        "select {condition} {is_zero}, {ty} {unshifted}, {ty} {shifted}"
    ))
}

/// The translators take `fmax` and `fmin`, which drop a NaN.
fn extremum(call: &Call, left: &str, right: &str, writer: &mut Writer) -> String {
    let (ty, function, condition) = (call.ty, call.function, call.condition());
    let has_nan = writer.add(&format!("fcmp uno {ty} {left}, {right}"));
    let nan = writer.add(&format!("fadd {ty} {left}, {right}"));
    let number = writer.add(&format!("call {ty} {function}({ty} {left}, {ty} {right})"));
    format!("select {condition} {has_nan}, {ty} {nan}, {ty} {number}")
}

/// The function that llvm-spirv links in marks its sum as one that never overflows.
fn sum_with_overflow(call: &Call, left: &str, right: &str, writer: &mut Writer) -> String {
    let (ty, condition) = (call.ty, call.condition());
    let sum = writer.add(&format!("add {ty} {left}, {right}"));
    let has_fallen = writer.add(&format!("icmp slt {ty} {sum}, {left}"));
    let should_fall = writer.add(&format!("icmp slt {ty} {right}, zeroinitializer"));
    let overflows = writer.add(&format!("xor {condition} {has_fallen}, {should_fall}"));
    let pair = format!("{{ {ty}, {condition} }}");
    let first = writer.add(&format!("insertvalue {pair} undef, {ty} {sum}, 0"));
    format!("insertvalue {pair} {first}, {condition} {overflows}, 1")
}

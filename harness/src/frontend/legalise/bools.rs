//! An `i1` is a number to LLVM and a truth value to SPIR-V. The translators get its logic and its
//! extensions right, so all else is done on 32 bits.

use std::sync::LazyLock;

use regex_lite::Regex;

use super::line::{IntegerType, Line, split_type, without_flags};
use super::{Writer, is_arithmetic, is_signed};
use crate::text::pattern;

const WIDE: u32 = 32;

/// Returns `None` if the line needs no change.
pub fn rewrite(line: &Line, writer: &mut Writer) -> Option<()> {
    let opcode = line.opcode;
    match opcode {
        _ if is_arithmetic(opcode) => {
            let (ty, left) = bool_operand(line.operand(0)?)?;
            let left = widen(ty, left, opcode, writer);
            let right = widen(ty, line.operand(1)?, opcode, writer);
            let wide = ty.with_bits(WIDE);
            let value = writer.add(&format!("{opcode} {wide} {left}, {right}"));
            define_as_lowest_bit(line.result, wide, &value, writer);
        }
        "icmp" => {
            let (predicate, first) = without_flags(line.operand(0)?).split_once(' ')?;
            let (ty, left) = bool_operand(first).filter(|_| !matches!(predicate, "eq" | "ne"))?;
            let left = widen(ty, left, predicate, writer);
            let right = widen(ty, line.operand(1)?, predicate, writer);
            let wide = ty.with_bits(WIDE);
            writer.define(
                line.result,
                &format!("icmp {predicate} {wide} {left}, {right}"),
            );
        }
        "sitofp" | "uitofp" | "inttoptr" => {
            let (operand, to) = line.conversion()?;
            let (ty, value) = bool_operand(operand)?;
            let value = widen(ty, value, opcode, writer);
            let wide = ty.with_bits(WIDE);
            writer.define(line.result, &format!("{opcode} {wide} {value} to {to}"));
        }
        "fptosi" | "fptoui" | "ptrtoint" => {
            let (operand, to) = line.conversion()?;
            let wide = bool_type(to)?.with_bits(WIDE);
            let value = writer.add(&format!("{opcode} {operand} to {wide}"));
            define_as_lowest_bit(line.result, wide, &value, writer);
        }
        "trunc" => {
            let (operand, to) = line.conversion()?;
            bool_type(to)?;
            let (from, value) = IntegerType::of_operand(operand)?;
            define_as_lowest_bit(line.result, from, value, writer);
        }
        "switch" => {
            let (ty, value) = bool_operand(line.operand(0)?)?;
            let value = widen(ty, value, opcode, writer);
            writer.add_line(&format!("  switch i{WIDE} {value}, {}", line.operand(1)?));
        }
        // This is a case of such a switch.
        "i1" => {
            let value = u8::from(line.operand(0)? == "true");
            writer.add_line(&format!("    i{WIDE} {value}, {}", line.operand(1)?));
        }
        _ => return None,
    }
    Some(())
}

/// Finds a call of an intrinsic that takes `i1` as a number.
pub fn find_intrinsic(text: &str) -> Option<&str> {
    static CALL: LazyLock<Regex> = LazyLock::new(|| pattern(r"@(llvm\.[\w.]+\.(?:v\d+)?i1)\("));
    const LOGIC: [&str; 5] = [".expect.", ".is.constant.", ".and.", ".or.", ".xor."];

    if !text.contains("i1(") {
        return None;
    }
    let name = CALL.captures(text)?.get(1)?.as_str();
    LOGIC
        .iter()
        .all(|part| !name.contains(part))
        .then_some(name)
}

fn bool_type(text: &str) -> Option<IntegerType> {
    IntegerType::parse(text).filter(|ty| ty.bits == 1)
}

fn bool_operand(operand: &str) -> Option<(IntegerType, &str)> {
    let (ty, value) = split_type(without_flags(operand))?;
    Some((bool_type(ty)?, value))
}

/// Extends a value as this operation reads it.
fn widen(ty: IntegerType, value: &str, operation: &str, writer: &mut Writer) -> String {
    let extension = if is_signed(operation) { "sext" } else { "zext" };
    writer.add(&format!(
        "{extension} {ty} {value} to {}",
        ty.with_bits(WIDE)
    ))
}

pub fn define_as_lowest_bit(result: &str, ty: IntegerType, value: &str, writer: &mut Writer) {
    let bit = writer.add(&format!("and {ty} {value}, {}", ty.constant(1)));
    writer.define(result, &format!("icmp ne {ty} {bit}, zeroinitializer"));
}

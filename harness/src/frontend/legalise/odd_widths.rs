//! SPIR-V has integers of 8, 16, 32 and 64 bits. The optimiser makes others, such as `i2` for
//! `switch (n & 3)` and `i33` for a sum over a loop.
//!
//! A scalar of such a width is kept in 32 or 64 bits, with zeros above its own. That does not work
//! for vectors, in memory or across calls.

use std::sync::LazyLock;

use regex_lite::{Captures, Regex};

use super::line::{IntegerType, Line, without_flags};
use super::{Writer, bools, is_arithmetic, is_signed};
use crate::text::pattern;

/// Returns the width of the first integer type in a line that SPIR-V lacks.
pub fn find(text: &str) -> Option<u32> {
    let unquoted = text.split('"').step_by(2);
    let mut words = unquoted.flat_map(|part| part.split([' ', ',', '(', ')', '[', ']', '>', '*']));
    words.find_map(|word| {
        let bits = word.strip_prefix('i')?.parse().ok()?;
        is_odd(bits).then_some(bits)
    })
}

fn is_odd(bits: u32) -> bool {
    !matches!(bits, 1 | 8 | 16 | 32 | 64)
}

/// A scalar integer of at most 64 bits.
#[derive(Clone, Copy)]
struct Width(u32);

impl Width {
    fn of(ty: IntegerType) -> Option<Self> {
        (ty.lanes.is_none() && (1..=64).contains(&ty.bits)).then_some(Self(ty.bits))
    }

    /// Reads `TYPE VALUE`, and returns the width and the value as it is held.
    fn of_operand(operand: &str) -> Option<(Self, String)> {
        let (ty, value) = IntegerType::of_operand(operand)?;
        let width = Self::of(ty)?;
        Some((width, width.held_value(value)))
    }

    /// The type in which the integer is held.
    fn holder(self) -> IntegerType {
        let bits = match self.0 {
            bits if !is_odd(bits) => bits,
            ..32 => 32,
            _ => 64,
        };
        IntegerType { bits, lanes: None }
    }

    fn mask(self) -> u64 {
        u64::MAX >> (64 - self.0)
    }

    /// LLVM prints a constant with its sign, and it is held without.
    fn held_value(self, value: &str) -> String {
        match value.parse::<i64>() {
            Ok(number) => (number as u64 & self.mask()).to_string(),
            Err(_) => value.to_owned(),
        }
    }

    /// Returns a held value as this operation must see it, which may be with its sign extended.
    fn read_by(self, operation: &str, value: &str, writer: &mut Writer) -> String {
        let holder = self.holder();
        let spare_bits = holder.bits - self.0;
        if !is_signed(operation) || spare_bits == 0 {
            return value.to_owned();
        }
        let at_top = writer.add(&format!("shl {holder} {value}, {spare_bits}"));
        writer.add(&format!("ashr {holder} {at_top}, {spare_bits}"))
    }

    /// Defines a result of this width from a value that may have other bits set above it.
    fn define(self, result: &str, value: &str, writer: &mut Writer) {
        writer.define(
            result,
            &format!("and {} {value}, {}", self.holder(), self.mask()),
        );
    }
}

/// Returns `None` if there is no rule for the line.
pub fn rewrite(line: &Line, writer: &mut Writer) -> Option<()> {
    let opcode = line.opcode;
    match opcode {
        _ if is_arithmetic(opcode) || matches!(opcode, "and" | "or" | "xor") => {
            let (width, operands) = two_operands(opcode, line.operand(0)?, line, writer)?;
            let value = writer.add(&format!("{opcode} {operands}"));
            width.define(line.result, &value, writer);
        }
        "icmp" => {
            let (predicate, first) = without_flags(line.operand(0)?).split_once(' ')?;
            let (_, operands) = two_operands(predicate, first, line, writer)?;
            writer.define(line.result, &format!("icmp {predicate} {operands}"));
        }
        "trunc" | "zext" | "sext" => resize(line, writer)?,
        "sitofp" | "uitofp" => {
            let (operand, to) = line.conversion()?;
            let (width, value) = Width::of_operand(operand)?;
            let value = width.read_by(opcode, &value, writer);
            writer.define(
                line.result,
                &format!("{opcode} {} {value} to {to}", width.holder()),
            );
        }
        "fptosi" | "fptoui" => {
            let (operand, to) = line.conversion()?;
            let width = Width::of(IntegerType::parse(to)?)?;
            let value = writer.add(&format!("{opcode} {operand} to {}", width.holder()));
            width.define(line.result, &value, writer);
        }
        "freeze" => {
            let (width, value) = Width::of_operand(line.operand(0)?)?;
            let is_undefined = matches!(value.as_str(), "undef" | "poison");
            width.define(line.result, if is_undefined { "0" } else { &value }, writer);
        }
        "select" => {
            let (width, chosen) = Width::of_operand(line.operand(1)?)?;
            let (_, other) = Width::of_operand(line.operand(2)?)?;
            let (condition, ty) = (line.operand(0)?, width.holder());
            writer.define(
                line.result,
                &format!("select {condition}, {ty} {chosen}, {ty} {other}"),
            );
        }
        "phi" => rewrite_phi(line, writer)?,
        "switch" => {
            let (width, value) = Width::of_operand(line.operand(0)?)?;
            let default = line.operand(1)?;
            writer.add_line(&format!("  switch {} {value}, {default}", width.holder()));
        }
        // What begins with a type is a case of a switch.
        _ => {
            let width = Width::of(IntegerType::parse(opcode)?)?;
            let value = width.held_value(line.operand(0)?);
            writer.add_line(&format!(
                "    {} {value}, {}",
                width.holder(),
                line.operand(1)?
            ));
        }
    }
    Some(())
}

/// Returns the width of an operation, and its operands as `TYPE LEFT, RIGHT`.
fn two_operands(
    operation: &str,
    first: &str,
    line: &Line,
    writer: &mut Writer,
) -> Option<(Width, String)> {
    let (width, left) = Width::of_operand(first)?;
    let left = width.read_by(operation, &left, writer);
    let right = width.read_by(operation, &width.held_value(line.operand(1)?), writer);
    Some((width, format!("{} {left}, {right}", width.holder())))
}

fn resize(line: &Line, writer: &mut Writer) -> Option<()> {
    let (operand, to) = line.conversion()?;
    let (from, value) = Width::of_operand(operand)?;
    let to = Width::of(IntegerType::parse(to)?)?;
    let mut value = from.read_by(line.opcode, &value, writer);

    let (old, new) = (from.holder(), to.holder());
    if new.bits == 1 {
        bools::define_as_lowest_bit(line.result, old, &value, writer);
        return Some(());
    }
    if new.bits != old.bits {
        let opcode = match line.opcode {
            _ if new.bits < old.bits => "trunc",
            "sext" => "sext",
            _ => "zext",
        };
        value = writer.add(&format!("{opcode} {old} {value} to {new}"));
    }
    to.define(line.result, &value, writer);
    Some(())
}

fn rewrite_phi(line: &Line, writer: &mut Writer) -> Option<()> {
    static CONSTANT: LazyLock<Regex> = LazyLock::new(|| pattern(r"\[ (-\d+),"));

    let operands = line.operands.join(", ");
    let (ty, incoming) = IntegerType::of_operand(&operands)?;
    let width = Width::of(ty)?;
    let held = |found: &Captures| format!("[ {},", width.held_value(&found[1]));
    let incoming = CONSTANT.replace_all(incoming, held);
    writer.define(line.result, &format!("phi {} {incoming}", width.holder()));
    Some(())
}

//! Printing arithmetic, comparisons and conversions.

use rspirv::spirv::{Decoration, FPRoundingMode};

use super::Printed;
use super::printer::{Printer, operand, result};
use super::types::Sign::{self, Signed, Unsigned};
use super::types::{c_type, with_sign};
use crate::ir::{Instruction, InstructionExt, Op, Operand, Scalar};

impl Printer<'_> {
    /// Replaces `$0`, `$1` and so on in a template by the instruction's operands.
    pub fn fill_template(
        &mut self,
        instruction: &Instruction,
        template: &str,
        sign: Sign,
    ) -> Printed {
        let mut text = template.to_owned();
        for (position, id) in instruction.ids().enumerate() {
            let value = match sign {
                Signed => self.signed_value(id)?,
                Unsigned => self.memory_value(id)?,
            };
            text = text.replace(&format!("${position}"), &value);
        }
        Ok(text)
    }

    /// Prints a binary operator whose result has the type of its left operand.
    pub fn infix(&mut self, instruction: &Instruction, operator: &str, sign: Sign) -> Printed {
        let shape = self.result_shape(instruction)?;
        let right_id = operand(instruction, 1)?;
        let mut left = self.value_with_sign(operand(instruction, 0)?, sign)?;
        let mut right = self.value_with_sign(right_id, sign)?;

        // C promotes a narrow scalar to a signed int, which these operators can overflow.
        let is_narrow_scalar = !shape.is_vector() && matches!(shape.scalar, Scalar::Int(8 | 16));
        if sign == Unsigned && is_narrow_scalar && matches!(operator, "*" | "<<") {
            left = format!("(uint){left}");
        }
        // C wants the counts of a vector shift in the type of what is shifted.
        if shape.lanes > 1 && matches!(operator, "<<" | ">>") && self.shape_of(right_id)? != shape {
            right = format!("convert_{}({right})", c_type(shape, sign));
        }

        let expression = format!("{left} {operator} {right}");
        Ok(match sign {
            Signed => with_sign(shape, Unsigned, &expression),
            Unsigned => expression,
        })
    }

    /// Prints an `OpSMod`, which takes the sign of its divisor, whereas `%` takes its dividend's.
    pub fn signed_modulo(&mut self, instruction: &Instruction) -> Printed {
        let shape = self.result_shape(instruction)?;
        // A plain 0 is an int, which no vector of a narrower type can be compared with.
        let zero = format!("({})0", c_type(shape, Signed));
        // On vectors `?:` evaluates both sides, so the sum stays outside it, and cannot overflow.
        let correction = format!("$0 % $1 == {zero} || ($0 ^ $1) >= {zero} ? {zero} : $1");
        let template = format!("$0 % $1 + ({correction})");
        let modulo = self.fill_template(instruction, &template, Signed)?;
        Ok(with_sign(shape, Unsigned, &modulo))
    }

    /// Prints a template whose result is a Boolean, or a vector of them.
    pub fn relation(&mut self, instruction: &Instruction, template: &str, sign: Sign) -> Printed {
        let shape = self.result_shape(instruction)?;
        let relation = self.fill_template(instruction, template, sign)?;
        if shape.is_vector() {
            Ok(format!("convert_char{}({relation})", shape.lanes))
        } else {
            Ok(relation)
        }
    }

    pub fn select(&mut self, instruction: &Instruction) -> Printed {
        let condition = self.operand_value(instruction, 0)?;
        let if_true = self.operand_value(instruction, 1)?;
        let if_false = self.operand_value(instruction, 2)?;
        if !self.shape_of(operand(instruction, 0)?)?.is_vector() {
            return Ok(format!("{condition} ? {if_true} : {if_false}"));
        }

        // C's `select` wants a mask whose lanes are as wide as those of the result.
        let shape = self.result_shape(instruction)?;
        let mask = Scalar::Int(shape.scalar.bits().max(8)).with_lanes(shape.lanes);
        let mask = c_type(mask, Signed);
        Ok(format!(
            "select({if_false}, {if_true}, convert_{mask}({condition}))"
        ))
    }

    /// Prints a conversion between numbers, with its saturation and its rounding mode.
    pub fn conversion(&mut self, instruction: &Instruction) -> Printed {
        let (from_sign, to_sign) = match instruction.op() {
            Op::SConvert | Op::ConvertFToS => (Signed, Signed),
            Op::ConvertSToF | Op::SatConvertSToU => (Signed, Unsigned),
            Op::SatConvertUToS => (Unsigned, Signed),
            _ => (Unsigned, Unsigned),
        };
        let id = result(instruction)?;
        let shape = self.result_shape(instruction)?;

        let mut suffix = String::new();
        let saturation = self.decoration(id, Decoration::SaturatedConversion);
        if saturation.is_some()
            || matches!(instruction.op(), Op::SatConvertSToU | Op::SatConvertUToS)
        {
            suffix += "_sat";
        }
        if let Some(mode) = self.decoration(id, Decoration::FPRoundingMode) {
            suffix += rounding_suffix(&mode[0]);
        }

        let value = self.value_with_sign(operand(instruction, 0)?, from_sign)?;
        let ty = c_type(shape, to_sign);
        let converted = if suffix.is_empty() && !shape.is_vector() {
            format!("({ty}){value}")
        } else {
            format!("convert_{ty}{suffix}({value})")
        };
        Ok(match to_sign {
            Signed => with_sign(shape, Unsigned, &converted),
            Unsigned => converted,
        })
    }

    /// Prints a struct of a sum, a difference or a product, and of its carry, borrow or high part.
    pub fn extended_arithmetic(&mut self, instruction: &Instruction) -> Printed {
        let shape = self.shape_of(operand(instruction, 0)?)?;
        let part_type = c_type(shape, Unsigned);
        // A comparison of vectors gives -1 for true, and the result needs 1.
        let as_number = |comparison: &str| {
            if shape.is_vector() {
                format!("as_{part_type}(-({comparison}))")
            } else {
                comparison.to_owned()
            }
        };
        // C promotes a narrow scalar to a signed int, which a product can overflow.
        let product = if !shape.is_vector() && shape.scalar.bits() < 32 {
            "(uint)$0 * $1"
        } else {
            "$0 * $1"
        };

        let (low_template, high) = match instruction.op() {
            Op::IAddCarry => {
                let carry = as_number(&format!("({part_type})($0 + $1) < $0"));
                (
                    "$0 + $1",
                    self.fill_template(instruction, &carry, Unsigned)?,
                )
            }
            Op::ISubBorrow => {
                let borrow = as_number("$0 < $1");
                (
                    "$0 - $1",
                    self.fill_template(instruction, &borrow, Unsigned)?,
                )
            }
            op => {
                let sign = match op {
                    Op::SMulExtended => Signed,
                    _ => Unsigned,
                };
                let high = self.fill_template(instruction, "mul_hi($0, $1)", sign)?;
                (product, with_sign(shape, Unsigned, &high))
            }
        };
        let ty = self.value_type(result(instruction)?)?;
        let low = self.fill_template(instruction, low_template, Unsigned)?;
        Ok(format!("({ty}){{{low}, {high}}}"))
    }
}

/// Returns the suffix that selects a rounding mode in the name of a conversion or a store.
pub fn rounding_suffix(mode: &Operand) -> &'static str {
    match mode {
        Operand::FPRoundingMode(FPRoundingMode::RTZ) => "_rtz",
        Operand::FPRoundingMode(FPRoundingMode::RTP) => "_rtp",
        Operand::FPRoundingMode(FPRoundingMode::RTN) => "_rtn",
        _ => "_rte",
    }
}

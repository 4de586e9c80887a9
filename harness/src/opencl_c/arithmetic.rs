//! Instructions that compute a value from others.

use rspirv::spirv::{Decoration, FPRoundingMode};

use super::types::Sign::{self, Signed, Unsigned};
use super::types::{native, tight, width, with_sign};
use super::values::postfixed;
use super::{Printed, Printer, unknown};
use crate::ir::{Id, Instruction, InstructionExt, Op, Operand, Scalar};

impl Printer<'_> {
    pub(super) fn expression(&mut self, it: &Instruction) -> Printed {
        use Op::*;
        let (a, b) = (it.id_at(0), it.id_at(1));
        let mut infix = |symbol: &str, sign: Sign| self.infix(it, symbol, sign);
        match it.op() {
            IAdd | FAdd => infix("+", Unsigned),
            ISub | FSub => infix("-", Unsigned),
            IMul | FMul | VectorTimesScalar => infix("*", Unsigned),
            UDiv | FDiv => infix("/", Unsigned),
            SDiv => infix("/", Signed),
            UMod => infix("%", Unsigned),
            SRem => infix("%", Signed),
            BitwiseAnd | LogicalAnd => infix("&", Unsigned),
            BitwiseOr | LogicalOr => infix("|", Unsigned),
            BitwiseXor | LogicalNotEqual => infix("^", Unsigned),
            ShiftLeftLogical => infix("<<", Unsigned),
            ShiftRightLogical => infix(">>", Unsigned),
            ShiftRightArithmetic => infix(">>", Signed),
            IEqual | FOrdEqual | LogicalEqual | PtrEqual => self.relation(it, "$0 == $1", Unsigned),
            INotEqual | FUnordNotEqual | PtrNotEqual => self.relation(it, "$0 != $1", Unsigned),
            ULessThan | FOrdLessThan => self.relation(it, "$0 < $1", Unsigned),
            ULessThanEqual | FOrdLessThanEqual => self.relation(it, "$0 <= $1", Unsigned),
            UGreaterThan | FOrdGreaterThan => self.relation(it, "$0 > $1", Unsigned),
            UGreaterThanEqual | FOrdGreaterThanEqual => self.relation(it, "$0 >= $1", Unsigned),
            SLessThan => self.relation(it, "$0 < $1", Signed),
            SLessThanEqual => self.relation(it, "$0 <= $1", Signed),
            SGreaterThan => self.relation(it, "$0 > $1", Signed),
            SGreaterThanEqual => self.relation(it, "$0 >= $1", Signed),
            FUnordLessThan => self.relation(it, "!($0 >= $1)", Unsigned),
            FUnordLessThanEqual => self.relation(it, "!($0 > $1)", Unsigned),
            FUnordGreaterThan => self.relation(it, "!($0 <= $1)", Unsigned),
            FUnordGreaterThanEqual => self.relation(it, "!($0 < $1)", Unsigned),
            FOrdNotEqual | LessOrGreater => self.relation(it, "islessgreater($0, $1)", Unsigned),
            FUnordEqual => self.relation(it, "!islessgreater($0, $1)", Unsigned),
            Ordered | Unordered => {
                self.relation(it, &format!("is{}($0, $1)", it.class.opname.to_lowercase()), Unsigned)
            }
            IsNan | IsInf | IsFinite | IsNormal => {
                self.relation(it, &format!("{}($0)", it.class.opname.to_lowercase()), Unsigned)
            }
            SignBitSet => self.relation(it, "signbit($0)", Unsigned),
            LogicalNot => self.relation(it, "!$0", Unsigned),
            Any | All => self.fill(it, &format!("{}($0)", it.class.opname.to_lowercase()), Unsigned),
            SNegate | FNegate => self.fill(it, "-$0", Unsigned),
            Not => self.fill(it, "~$0", Unsigned),
            BitCount => {
                self.fill(it, &format!("convert_{}(popcount($0))", native(self.shape(it.ty())?, Unsigned)), Unsigned)
            }
            Dot => self.fill(it, "dot($0, $1)", Unsigned),
            FRem => self.fill(it, "fmod($0, $1)", Unsigned),
            FMod => self.fill(
                it,
                "fmod($0, $1) == 0 || signbit($0) == signbit($1) ? copysign(fmod($0, $1), $1) : fmod($0, $1) + $1",
                Unsigned,
            ),
            SMod => {
                let shape = self.shape(it.ty())?;
                // A plain 0 is an int, which no vector of a narrower type can be compared with.
                let zero = format!("({})0", native(shape, Signed));
                let pattern = format!("$0 % $1 == {zero} || ($0 ^ $1) >= {zero} ? $0 % $1 : $0 % $1 + $1");
                Ok(with_sign(shape, Unsigned, &self.fill(it, &pattern, Signed)?))
            }
            IAddCarry | ISubBorrow | UMulExtended | SMulExtended => self.extended(it),
            CopyObject | ExpectKHR => self.value(a),
            Undef => self.constant(it.id(), false),
            Select => self.select(it),
            UConvert | SConvert | FConvert | ConvertFToU | ConvertFToS | ConvertUToF | ConvertSToF | SatConvertSToU
            | SatConvertUToS => self.conversion(it),
            Bitcast if !self.is_pointer(a) && !self.is_pointer(it.id()) => {
                Ok(format!("as_{}({})", native(self.shape(it.ty())?, Unsigned), self.value(a)?))
            }
            VectorExtractDynamic | VectorInsertDynamic => self.dynamic_lane(it),
            VectorShuffle => {
                let first = u64::from(self.shape_of(a)?.lanes);
                let lanes = (2..it.operands.len()).map(|position| match it.literal_at(position) {
                    0xFFFF_FFFF => self.lane(a, 0),
                    lane if lane < first => self.lane(a, lane),
                    lane => self.lane(b, lane - first),
                });
                let lanes = lanes.collect::<Printed<Vec<_>>>()?;
                Ok(format!("({})({})", self.type_of(it.id())?, lanes.join(", ")))
            }
            CompositeConstruct => {
                let parts =
                    it.ids().map(|part| self.member_value(it.ty(), part)).collect::<Printed<Vec<_>>>()?.join(", ");
                let ty = self.type_of(it.id())?;
                Ok(match self.definition(it.ty())?.op() {
                    TypeVector => format!("({ty})({parts})"),
                    TypeArray => format!("({ty}){{{{{parts}}}}}"),
                    _ => format!("({ty}){{{parts}}}"),
                })
            }
            CompositeExtract => {
                if let Some(which) = self.loaded_built_in(a) {
                    return self.built_in(which, Some(&it.literal_at(1).to_string()), self.shape(it.ty())?);
                }
                let part = postfixed(&self.value(a)?) + &self.path(self.types.of_value(a), it, 1)?.0;
                if self.is_pointer(it.id()) { Ok(format!("({}){part}", self.type_of(it.id())?)) } else { Ok(part) }
            }
            ExtInst => self.library_call(it),
            _ => self.pointer_expression(it),
        }
    }

    /// The selectors for the literal indices from this position on, and the type in which the last one selects.
    pub(super) fn path(&self, mut ty: Id, it: &Instruction, from: usize) -> Printed<(String, Id)> {
        let (mut path, mut outer) = (String::new(), ty);
        for index in (from..it.operands.len()).map(|position| it.literal_at(position)) {
            let definition = self.definition(ty)?;
            let (selector, inner) = match definition.op() {
                Op::TypeVector => (format!(".s{index:x}"), 0),
                Op::TypeArray => (format!(".e[{index}]"), 0),
                _ => (format!(".m{index}"), index as usize),
            };
            (path, outer, ty) = (path + &selector, ty, definition.id_at(inner));
        }
        Ok((path, outer))
    }

    /// A value as a part of a composite of this type holds it.
    pub(super) fn member_value(&mut self, composite: Id, part: Id) -> Printed {
        let is_flag =
            self.types.shape(composite).is_some() && self.shape_of(part)? == Scalar::Bool.times(1);
        Ok(format!(
            "{}{}",
            if is_flag { "(char)-" } else { "" },
            self.storable(part)?
        ))
    }

    /// A pattern with `$0`, `$1` and so on for the operands.
    fn fill(&mut self, it: &Instruction, pattern: &str, sign: Sign) -> Printed {
        it.ids()
            .enumerate()
            .try_fold(pattern.to_owned(), |text, (position, id)| {
                let operand = if sign == Signed {
                    self.signed(id)?
                } else {
                    self.storable(id)?
                };
                Ok(text.replace(&format!("${position}"), &operand))
            })
    }

    fn infix(&mut self, it: &Instruction, symbol: &str, sign: Sign) -> Printed {
        let (shape, a, b) = (self.shape(it.ty())?, it.id_at(0), it.id_at(1));
        let (mut left, mut right) = if sign == Signed {
            (self.signed(a)?, self.signed(b)?)
        } else {
            (self.value(a)?, self.value(b)?)
        };
        // A narrow scalar would become a signed int, which can overflow.
        if sign == Unsigned
            && shape.lanes == 1
            && matches!(shape.scalar, Scalar::Int(8 | 16))
            && ["*", "<<"].contains(&symbol)
        {
            left = format!("(uint){left}");
        }
        if shape.lanes > 1 && ["<<", ">>"].contains(&symbol) && self.shape_of(b)? != shape {
            right = format!("convert_{}({right})", native(shape, sign));
        }
        let result = format!("{left} {symbol} {right}");
        Ok(if sign == Signed {
            with_sign(shape, Unsigned, &result)
        } else {
            result
        })
    }

    fn relation(&mut self, it: &Instruction, pattern: &str, sign: Sign) -> Printed {
        let (shape, holds) = (self.shape(it.ty())?, self.fill(it, pattern, sign)?);
        Ok(if shape.lanes == 1 {
            holds
        } else {
            format!("convert_char{}({holds})", shape.lanes)
        })
    }

    fn select(&mut self, it: &Instruction) -> Printed {
        let [condition, yes, no] = [
            self.value(it.id_at(0))?,
            self.value(it.id_at(1))?,
            self.value(it.id_at(2))?,
        ];
        if self.shape_of(it.id_at(0))?.lanes == 1 {
            return Ok(format!("{condition} ? {yes} : {no}"));
        }
        let shape = self.shape(it.ty())?;
        let mask = Scalar::Int(shape.scalar.bits().max(8)).times(shape.lanes);
        Ok(format!(
            "select({no}, {yes}, convert_{}({condition}))",
            native(mask, Signed)
        ))
    }

    fn conversion(&mut self, it: &Instruction) -> Printed {
        use Op::*;
        let (from, to) = match it.op() {
            SConvert | ConvertFToS => (Signed, Signed),
            ConvertSToF | SatConvertSToU => (Signed, Unsigned),
            SatConvertUToS => (Unsigned, Signed),
            _ => (Unsigned, Unsigned),
        };
        let shape = self.shape(it.ty())?;
        let saturates = matches!(it.op(), SatConvertSToU | SatConvertUToS)
            || self.is_marked(it.id(), Decoration::SaturatedConversion);
        let rounding = self
            .decorations(it.id(), Decoration::FPRoundingMode)
            .next()
            .map_or("", |mode| rounding(&mode[0]));
        let suffix = format!("{}{rounding}", if saturates { "_sat" } else { "" });
        let value = if from == Signed {
            self.signed(it.id_at(0))?
        } else {
            self.value(it.id_at(0))?
        };
        let converted = match suffix.is_empty() && shape.lanes == 1 {
            true => format!("({}){value}", native(shape, to)),
            false => format!("convert_{}{suffix}({value})", native(shape, to)),
        };
        Ok(if to == Signed {
            with_sign(shape, Unsigned, &converted)
        } else {
            converted
        })
    }

    /// A low and a high part.
    fn extended(&mut self, it: &Instruction) -> Printed {
        let shape = self.shape_of(it.id_at(0))?;
        let (ty, wide) = (
            native(shape, Unsigned),
            if shape.lanes == 1 && shape.scalar.bits() < 32 {
                "(uint)"
            } else {
                ""
            },
        );
        let flag = |test: &str| {
            if shape.lanes == 1 {
                test.to_owned()
            } else {
                format!("as_{ty}(-({test}))")
            }
        };
        let (low, high) = match it.op() {
            Op::IAddCarry => (
                "$0 + $1".to_owned(),
                self.fill(it, &flag(&format!("({ty})($0 + $1) < $0")), Unsigned)?,
            ),
            Op::ISubBorrow => (
                "$0 - $1".to_owned(),
                self.fill(it, &flag("$0 < $1"), Unsigned)?,
            ),
            op => {
                let high = self.fill(
                    it,
                    "mul_hi($0, $1)",
                    if op == Op::SMulExtended {
                        Signed
                    } else {
                        Unsigned
                    },
                )?;
                (format!("{wide}$0 * $1"), with_sign(shape, Unsigned, &high))
            }
        };
        Ok(format!(
            "({}){{{}, {high}}}",
            self.type_of(it.id())?,
            self.fill(it, &low, Unsigned)?
        ))
    }

    fn dynamic_lane(&mut self, it: &Instruction) -> Printed {
        let (vector, Some(index)) = (it.id_at(0), it.ids().last()) else {
            return unknown(it);
        };
        let (shape, index) = (self.shape_of(vector)?, self.value(index)?);
        let lanes = 0..u64::from(shape.lanes);
        if it.op() == Op::VectorExtractDynamic {
            let choices = lanes.skip(1).map(|lane| {
                Ok(format!(
                    "{index} == {lane} ? {} : ",
                    self.lane(vector, lane)?
                ))
            });
            return Ok(choices.collect::<Printed>()? + &self.lane(vector, 0)?);
        }
        let new = tight(&self.member_value(it.ty(), it.id_at(1))?);
        let element = native(shape, Unsigned)
            .trim_end_matches(&width(shape))
            .to_owned();
        let lanes = lanes.map(|lane| {
            Ok(format!(
                "({element})({index} == {lane} ? {new} : {})",
                self.lane(vector, lane)?
            ))
        });
        let lanes = lanes.collect::<Printed<Vec<_>>>()?.join(", ");
        Ok(format!("({})({lanes})", self.type_of(it.id())?))
    }
}

pub fn rounding(mode: &Operand) -> &'static str {
    match mode {
        Operand::FPRoundingMode(FPRoundingMode::RTZ) => "_rtz",
        Operand::FPRoundingMode(FPRoundingMode::RTP) => "_rtp",
        Operand::FPRoundingMode(FPRoundingMode::RTN) => "_rtn",
        _ => "_rte",
    }
}

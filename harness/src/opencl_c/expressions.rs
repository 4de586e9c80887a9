//! The table from each opcode that computes a value to its expression in C.

use super::Printed;
use super::printer::{Printer, operand, refuse_opcode, result};
use super::types::Sign::{Signed, Unsigned};
use super::types::c_type;
use super::values::ConstantUse;
use crate::ir::{Instruction, InstructionExt, Op};

/// `OpFMod` takes the sign of its divisor, whereas `fmod` takes that of its dividend.
const FLOAT_MODULO: &str = "fmod($0, $1) == 0 || signbit($0) == signbit($1) \
                            ? copysign(fmod($0, $1), $1) : fmod($0, $1) + $1";

impl Printer<'_> {
    /// Prints the value that an instruction computes. In templates, `$0` and `$1` are its operands.
    pub fn expression(&mut self, instruction: &Instruction) -> Printed {
        use Op::*;
        match instruction.op() {
            IAdd | FAdd => self.infix(instruction, "+", Unsigned),
            ISub | FSub => self.infix(instruction, "-", Unsigned),
            IMul | FMul | VectorTimesScalar => self.infix(instruction, "*", Unsigned),
            UDiv | FDiv => self.infix(instruction, "/", Unsigned),
            SDiv => self.infix(instruction, "/", Signed),
            UMod => self.infix(instruction, "%", Unsigned),
            SRem => self.infix(instruction, "%", Signed),
            SMod => self.signed_modulo(instruction),
            FRem => self.fill_template(instruction, "fmod($0, $1)", Unsigned),
            FMod => self.fill_template(instruction, FLOAT_MODULO, Unsigned),
            SNegate | FNegate => self.fill_template(instruction, "-$0", Unsigned),
            Dot => self.fill_template(instruction, "dot($0, $1)", Unsigned),
            IAddCarry | ISubBorrow | UMulExtended | SMulExtended => {
                self.extended_arithmetic(instruction)
            }

            BitwiseAnd | LogicalAnd => self.infix(instruction, "&", Unsigned),
            BitwiseOr | LogicalOr => self.infix(instruction, "|", Unsigned),
            BitwiseXor | LogicalNotEqual => self.infix(instruction, "^", Unsigned),
            ShiftLeftLogical => self.infix(instruction, "<<", Unsigned),
            ShiftRightLogical => self.infix(instruction, ">>", Unsigned),
            ShiftRightArithmetic => self.infix(instruction, ">>", Signed),
            Not => self.fill_template(instruction, "~$0", Unsigned),
            BitCount => {
                let ty = c_type(self.result_shape(instruction)?, Unsigned);
                let template = format!("convert_{ty}(popcount($0))");
                self.fill_template(instruction, &template, Unsigned)
            }

            IEqual | FOrdEqual | LogicalEqual | PtrEqual => {
                self.relation(instruction, "$0 == $1", Unsigned)
            }
            INotEqual | FUnordNotEqual | PtrNotEqual => {
                self.relation(instruction, "$0 != $1", Unsigned)
            }
            ULessThan | FOrdLessThan => self.relation(instruction, "$0 < $1", Unsigned),
            ULessThanEqual | FOrdLessThanEqual => self.relation(instruction, "$0 <= $1", Unsigned),
            UGreaterThan | FOrdGreaterThan => self.relation(instruction, "$0 > $1", Unsigned),
            UGreaterThanEqual | FOrdGreaterThanEqual => {
                self.relation(instruction, "$0 >= $1", Unsigned)
            }
            SLessThan => self.relation(instruction, "$0 < $1", Signed),
            SLessThanEqual => self.relation(instruction, "$0 <= $1", Signed),
            SGreaterThan => self.relation(instruction, "$0 > $1", Signed),
            SGreaterThanEqual => self.relation(instruction, "$0 >= $1", Signed),
            FUnordLessThan => self.relation(instruction, "!($0 >= $1)", Unsigned),
            FUnordLessThanEqual => self.relation(instruction, "!($0 > $1)", Unsigned),
            FUnordGreaterThan => self.relation(instruction, "!($0 <= $1)", Unsigned),
            FUnordGreaterThanEqual => self.relation(instruction, "!($0 < $1)", Unsigned),
            FOrdNotEqual | LessOrGreater => {
                self.relation(instruction, "islessgreater($0, $1)", Unsigned)
            }
            FUnordEqual => self.relation(instruction, "!islessgreater($0, $1)", Unsigned),
            Ordered => self.relation(instruction, "isordered($0, $1)", Unsigned),
            Unordered => self.relation(instruction, "isunordered($0, $1)", Unsigned),
            IsNan => self.relation(instruction, "isnan($0)", Unsigned),
            IsInf => self.relation(instruction, "isinf($0)", Unsigned),
            IsFinite => self.relation(instruction, "isfinite($0)", Unsigned),
            IsNormal => self.relation(instruction, "isnormal($0)", Unsigned),
            SignBitSet => self.relation(instruction, "signbit($0)", Unsigned),
            LogicalNot => self.relation(instruction, "!$0", Unsigned),
            Any => self.fill_template(instruction, "any($0)", Unsigned),
            All => self.fill_template(instruction, "all($0)", Unsigned),
            Select => self.select(instruction),

            CopyObject | ExpectKHR => self.operand_value(instruction, 0),
            Undef => self.constant(result(instruction)?, ConstantUse::Expression),
            UConvert | SConvert | FConvert | ConvertFToU | ConvertFToS | ConvertUToF
            | ConvertSToF | SatConvertSToU | SatConvertUToS => self.conversion(instruction),
            Bitcast => {
                let source = operand(instruction, 0)?;
                if self.is_pointer(source) || self.is_pointer(result(instruction)?) {
                    return self.pointer_conversion(instruction);
                }
                let ty = c_type(self.result_shape(instruction)?, Unsigned);
                Ok(format!("as_{ty}({})", self.value(source)?))
            }

            VectorExtractDynamic => self.extract_dynamic(instruction),
            VectorInsertDynamic => self.insert_dynamic(instruction),
            VectorShuffle => self.shuffle(instruction),
            CompositeConstruct => self.construct(instruction),
            CompositeExtract => self.extract(instruction),

            Load => self.load(instruction),
            AccessChain | InBoundsAccessChain | PtrAccessChain | InBoundsPtrAccessChain => {
                self.access_chain(instruction)
            }
            PtrCastToGeneric | GenericCastToPtr => self.address_space_cast(instruction),
            GenericCastToPtrExplicit => self.checked_address_space_cast(instruction),
            ConvertPtrToU | ConvertUToPtr => self.pointer_conversion(instruction),
            PtrDiff => {
                let a = self.operand_value(instruction, 0)?;
                let b = self.operand_value(instruction, 1)?;
                Ok(format!("{a} - {b}"))
            }

            ImageRead | ImageSampleExplicitLod => self.read_image(instruction),
            ImageQuerySize | ImageQuerySizeLod => self.image_size(instruction),
            // OpenCL C's constants are in the order of SPIR-V's, which count from 0.
            ImageQueryOrder => self.image_format(instruction, "channel_order", "CLK_R"),
            ImageQueryFormat => {
                self.image_format(instruction, "channel_data_type", "CLK_SNORM_INT8")
            }

            GroupAll => self.group_function(instruction, "all", Unsigned),
            GroupAny => self.group_function(instruction, "any", Unsigned),
            GroupBroadcast => self.group_function(instruction, "broadcast", Unsigned),
            GroupIAdd | GroupFAdd => self.group_function(instruction, "add", Unsigned),
            GroupUMin | GroupFMin => self.group_function(instruction, "min", Unsigned),
            GroupUMax | GroupFMax => self.group_function(instruction, "max", Unsigned),
            GroupSMin => self.group_function(instruction, "min", Signed),
            GroupSMax => self.group_function(instruction, "max", Signed),

            _ => refuse_opcode(instruction),
        }
    }
}

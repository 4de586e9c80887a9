//! Conversions between numbers, bitcasts, and casts between address spaces.

use rspirv::spirv::{Decoration, FPRoundingMode, Op as Opcode};

use super::builder::Signedness::{self, Signed, Unsigned};
use super::{FamilyResult, Inst, LowerError, LowerResult, Lowerer, forbidden_with_remedy, invalid};
use crate::float::{FloatFlags, FloatOp, Format, Integer, Relations, Rounding};
use crate::integer::{IntOp, all_ones};
use crate::program::{Op, Pure, Scalar, Slot, UndefReason};
use crate::signature::AddressSpace;
use crate::spirv::Operand;

/// One side of a saturating conversion between integers.
#[derive(Clone, Copy)]
struct IntRange {
    bits: u32,
    signedness: Signedness,
}

impl IntRange {
    fn new(bits: u32, signedness: Signedness) -> Self {
        Self { bits, signedness }
    }

    /// Returns the least value, sign-extended to 64 bits.
    fn min(self) -> u64 {
        match self.signedness {
            Signed => !self.max(),
            Unsigned => 0,
        }
    }

    fn max(self) -> u64 {
        match self.signedness {
            Signed => all_ones(self.bits) >> 1,
            Unsigned => all_ones(self.bits),
        }
    }
}

impl Lowerer<'_> {
    pub(super) fn lower_conversion(&mut self, inst: &Inst) -> FamilyResult {
        let slots = match inst.op {
            Opcode::Bitcast => self.bitcast(inst)?,
            Opcode::PtrCastToGeneric
            | Opcode::GenericCastToPtr
            | Opcode::GenericCastToPtrExplicit
            | Opcode::PtrCastToCrossWorkgroupALTERA
            | Opcode::CrossWorkgroupCastToPtrALTERA => self.pointer_cast(inst)?,
            // Each of these also has an arm in `convert_scalar`.
            Opcode::ConvertFToU
            | Opcode::ConvertFToS
            | Opcode::ConvertSToF
            | Opcode::ConvertUToF
            | Opcode::UConvert
            | Opcode::SConvert
            | Opcode::FConvert
            | Opcode::QuantizeToF16
            | Opcode::SatConvertSToU
            | Opcode::SatConvertUToS
            | Opcode::ConvertPtrToU
            | Opcode::ConvertUToPtr
            | Opcode::ConvertFToBF16INTEL
            | Opcode::ConvertBF16ToFINTEL => self.convert_components(inst)?,
            Opcode::RoundFToTF32INTEL => self.round_to_tensor_floats(inst, 0)?,
            _ => return Ok(None),
        };
        Ok(Some(slots))
    }

    fn convert_components(&mut self, inst: &Inst) -> LowerResult<Vec<Slot>> {
        let to = inst.ty.shape()?;
        let operand = self.operand_of_len(inst, 0, to.len)?;
        let from = operand.shape;

        let mut results = Vec::new();
        for &value in operand.slots.iter() {
            let Some(result) = self.convert_scalar(inst, value, from.scalar, to.scalar) else {
                return Err(invalid(format!("it does not convert {from} to {to}")));
            };
            results.push(result);
        }
        Ok(results)
    }

    /// Converts one component, or returns `None` if the instruction does not take these types.
    fn convert_scalar(
        &mut self,
        inst: &Inst,
        value: Slot,
        from: Scalar,
        to: Scalar,
    ) -> Option<Slot> {
        use Format::{BF16, F16, F32};
        use Scalar::{Float, Int, Pointer};

        let stated_rounding = inst
            .decorations
            .get(Decoration::FPRoundingMode)
            .and_then(find_rounding_mode);
        let rounding = stated_rounding.unwrap_or(Rounding::Nearest);
        let saturates = inst.decorations.has(Decoration::SaturatedConversion);
        let convert_to = |to| FloatOp::Convert { to, rounding };

        Some(match (inst.op, from, to) {
            (Opcode::ConvertFToU | Opcode::ConvertFToS, Float(format), Int(bits)) => {
                let integer = Integer {
                    bits,
                    signed: inst.op == Opcode::ConvertFToS,
                    rounding: stated_rounding.unwrap_or(Rounding::TowardZero),
                };
                let result = self.float_op(inst, FloatOp::ToInt(integer), format, &[value]);
                let is_undefined = if saturates {
                    self.builder.constant(0)
                } else {
                    self.builder
                        .float(FloatOp::Exceeds(integer), format, &[value])
                };
                self.builder
                    .make_undefined(result, bits, is_undefined, UndefReason::OutOfRange)
            }
            (Opcode::ConvertSToF | Opcode::ConvertUToF, Int(bits), Float(format)) => {
                let integer = Integer {
                    bits,
                    signed: inst.op == Opcode::ConvertSToF,
                    rounding,
                };
                self.float_op(inst, FloatOp::FromInt(integer), format, &[value])
            }

            (Opcode::FConvert, Float(from), Float(to)) => {
                self.needs.f16 |= to == F16;
                self.float_op(inst, convert_to(to), from, &[value])
            }
            (Opcode::QuantizeToF16, Float(F32), Float(F32)) => self.quantize_to_f16(value),
            (Opcode::ConvertFToBF16INTEL, Float(F32), Int(16)) => {
                self.builder.float(convert_to(BF16), F32, &[value])
            }
            (Opcode::ConvertBF16ToFINTEL, Int(16), Float(F32)) => {
                self.builder.float(convert_to(F32), BF16, &[value])
            }

            (Opcode::UConvert, Int(from), Int(to)) if !saturates => {
                self.builder.resize(value, from, to, Unsigned)
            }
            (Opcode::SConvert, Int(from), Int(to)) if !saturates => {
                self.builder.resize(value, from, to, Signed)
            }
            (op, Int(from), Int(to)) => {
                let (from_signedness, to_signedness) = match op {
                    Opcode::UConvert => (Unsigned, Unsigned),
                    Opcode::SConvert => (Signed, Signed),
                    Opcode::SatConvertSToU => (Signed, Unsigned),
                    Opcode::SatConvertUToS => (Unsigned, Signed),
                    _ => return None,
                };
                let from = IntRange::new(from, from_signedness);
                let to = IntRange::new(to, to_signedness);
                self.saturate(value, from, to)
            }

            (Opcode::ConvertPtrToU, Pointer(from), Int(to)) => {
                let address = self.builder.int(IntOp::ToInteger, from, &[value]);
                self.builder.resize(address, from, to, Unsigned)
            }
            (Opcode::ConvertUToPtr, Int(from), Pointer(to)) => {
                let address = self.builder.resize(value, from, to, Unsigned);
                self.builder.int(IntOp::ToPointer, to, &[address])
            }
            _ => return None,
        })
    }

    /// Clamps an integer to the range `to`, and then resizes it.
    fn saturate(&mut self, mut value: Slot, from: IntRange, to: IntRange) -> Slot {
        let builder = &mut self.builder;
        if from.signedness == Signed && (to.signedness == Unsigned || to.bits < from.bits) {
            value = builder.int_imm(IntOp::SMax, from.bits, value, to.min());
        }
        if to.max() < from.max() {
            let min = match from.signedness {
                Signed => IntOp::SMin,
                Unsigned => IntOp::UMin,
            };
            value = builder.int_imm(min, from.bits, value, to.max());
        }
        builder.resize(value, from.bits, to.bits, from.signedness)
    }

    /// Rounds an f32 to an f16's precision. A value that is too small for a normal f16 becomes a
    /// zero of either sign.
    fn quantize_to_f16(&mut self, value: Slot) -> Slot {
        use Format::{F16, F32};

        let convert_to = |to| FloatOp::Convert {
            to,
            rounding: Rounding::Nearest,
        };
        let half = self.builder.float(convert_to(F16), F32, &[value]);
        let rounded = self.builder.float(convert_to(F32), F16, &[half]);
        let magnitude = self.builder.float(FloatOp::Abs, F32, &[rounded]);
        let is_tiny = self.compare_float_imm(Relations::LESS, F32, magnitude, F16.least_normal());

        // Unlike a constant, a product with zero can carry the flag that allows either sign.
        let flags = FloatFlags {
            any_zero: true,
            ..FloatFlags::default()
        };
        let zero = self.builder.constant(0);
        let either_zero = self
            .builder
            .pure(Pure::Float(FloatOp::Mul, F32, flags), &[rounded, zero]);
        self.builder
            .select(F32.bits(), is_tiny, either_zero, rounded)
    }

    fn pointer_cast(&mut self, inst: &Inst) -> LowerResult<Vec<Slot>> {
        use AddressSpace::{Constant, Generic, Global};

        let value = self.operand(inst, 0)?;
        let from = value.ty.address_space()?;
        let to = inst.ty.address_space()?;
        let is_allowed = match inst.op {
            Opcode::PtrCastToGeneric => from != Generic && to == Generic,
            Opcode::GenericCastToPtr | Opcode::GenericCastToPtrExplicit => {
                from == Generic && !matches!(to, Generic | Constant)
            }
            // The two ALTERA casts are between storage classes that are all global memory.
            _ => from == Global && to == Global,
        };
        if !is_allowed {
            return Err(address_space_error(from, to));
        }
        if from == Constant {
            self.diagnostics
                .tolerate("a constant pointer is cast to generic");
        }

        let mut addresses = value.slots.to_vec();
        if inst.op == Opcode::GenericCastToPtrExplicit {
            // The explicit cast gives null for a pointer into another address space.
            let space = to;
            let bits = self.declarations.pointer_bits;
            let null = self.builder.constant(0);
            for slot in &mut addresses {
                let address = *slot;
                let is_in_space = self
                    .builder
                    .define(|to| Op::IsInSpace { to, address, space });
                *slot = self.builder.select(bits, is_in_space, address, null);
            }
        }
        Ok(addresses)
    }

    fn bitcast(&mut self, inst: &Inst) -> LowerResult<Vec<Slot>> {
        let value = self.operand(inst, 0)?;
        if let (Ok(from), Ok(to)) = (value.ty.address_space(), inst.ty.address_space()) {
            if from != to {
                return Err(address_space_error(from, to));
            }
            return Ok(value.slots.to_vec());
        }

        let from = value.ty.shape()?;
        let to = inst.ty.shape()?;
        let from_bits = from.scalar.bits();
        let to_bits = to.scalar.bits();
        if from_bits as usize * from.len != to_bits as usize * to.len {
            return Err(invalid(format!("{from} and {to} differ in size")));
        }
        if from.scalar == Scalar::Bool || to.scalar == Scalar::Bool {
            self.diagnostics
                .tolerate("an OpBitcast takes or gives bools");
        }

        // The machine must see where the bits of an address or of a float become an integer.
        let mut slots = value.slots.to_vec();
        match (from.scalar, to.scalar) {
            (Scalar::Pointer(_), _) => self.reinterpret(&mut slots, IntOp::ToInteger, from_bits),
            (Scalar::Float(_), _) if to.scalar != from.scalar => {
                self.reinterpret(&mut slots, IntOp::Reinterpret, from_bits)
            }
            _ => {}
        }
        let mut slots = self.repack(&slots, from_bits, to_bits);
        if let Scalar::Pointer(_) = to.scalar {
            self.reinterpret(&mut slots, IntOp::ToPointer, to_bits);
        }
        Ok(slots)
    }

    /// Passes each slot through `op`, which changes how its bits are tracked but not the bits.
    fn reinterpret(&mut self, slots: &mut [Slot], op: IntOp, bits: u32) {
        for slot in slots {
            *slot = self.builder.int(op, bits, &[*slot]);
        }
    }
}

/// Returns the rounding mode among `operands`, if there is one.
pub(super) fn find_rounding_mode(operands: &[Operand]) -> Option<Rounding> {
    operands.iter().find_map(|operand| match operand {
        Operand::FPRoundingMode(FPRoundingMode::RTE) => Some(Rounding::Nearest),
        Operand::FPRoundingMode(FPRoundingMode::RTZ) => Some(Rounding::TowardZero),
        Operand::FPRoundingMode(FPRoundingMode::RTP) => Some(Rounding::Up),
        Operand::FPRoundingMode(FPRoundingMode::RTN) => Some(Rounding::Down),
        _ => None,
    })
}

fn address_space_error(from: AddressSpace, to: AddressSpace) -> LowerError {
    forbidden_with_remedy(
        format!(
            "it casts a {from} pointer to a {to} one, and SPIR-V casts only to and from generic, \
             with OpPtrCastToGeneric and OpGenericCastToPtr"
        ),
        "keep the pointer in its own address space, or copy the data across",
    )
}

//! Conversions between numbers, bits and pointers.

use rspirv::spirv::{Decoration, FPRoundingMode, Op as Spv};

use super::{Attempt, Inst, Lowered, Lowerer, Stop, invalid};
use crate::float::{FloatFlags, FloatOp, Format, Integer, Relations, Rounding};
use crate::integer::{IntOp, all_ones};
use crate::program::{Op, Pure, Scalar, Slot, UndefReason};
use crate::signature::AddressSpace;
use crate::spirv::Operand;

pub(super) fn rounding(operands: &[Operand]) -> Option<Rounding> {
    operands.iter().find_map(|operand| match operand {
        Operand::FPRoundingMode(FPRoundingMode::RTE) => Some(Rounding::Nearest),
        Operand::FPRoundingMode(FPRoundingMode::RTZ) => Some(Rounding::TowardZero),
        Operand::FPRoundingMode(FPRoundingMode::RTP) => Some(Rounding::Up),
        Operand::FPRoundingMode(FPRoundingMode::RTN) => Some(Rounding::Down),
        _ => None,
    })
}

impl Lowerer<'_> {
    pub(super) fn conversions(&mut self, inst: &Inst) -> Attempt {
        Ok(Some(match inst.op {
            Spv::Bitcast => self.bitcast(inst)?,
            Spv::PtrCastToGeneric
            | Spv::GenericCastToPtr
            | Spv::GenericCastToPtrExplicit
            | Spv::PtrCastToCrossWorkgroupALTERA
            | Spv::CrossWorkgroupCastToPtrALTERA => self.pointer_cast(inst)?,
            Spv::ConvertFToU
            | Spv::ConvertFToS
            | Spv::ConvertSToF
            | Spv::ConvertUToF
            | Spv::UConvert
            | Spv::SConvert
            | Spv::FConvert
            | Spv::QuantizeToF16
            | Spv::SatConvertSToU
            | Spv::SatConvertUToS
            | Spv::ConvertPtrToU
            | Spv::ConvertUToPtr
            | Spv::ConvertFToBF16INTEL
            | Spv::ConvertBF16ToFINTEL => {
                let to = inst.ty.numeric()?;
                let from = self.with_len(inst, 0, to.len)?;
                let wrong = || invalid(format!("it does not convert {} to {to}", from.shape));
                let each = |&slot| {
                    self.convert(inst, slot, from.shape.scalar, to.scalar)
                        .ok_or_else(wrong)
                };
                from.slots.iter().map(each).collect::<Lowered<_>>()?
            }
            _ => return Ok(None),
        }))
    }

    fn convert(&mut self, inst: &Inst, value: Slot, from: Scalar, to: Scalar) -> Option<Slot> {
        use Scalar::{Float, Int, Pointer};
        let chosen = inst
            .decorations
            .get(Decoration::FPRoundingMode)
            .and_then(rounding);
        let rounding = chosen.unwrap_or(Rounding::Nearest);
        let saturates = inst.decorations.has(Decoration::SaturatedConversion);
        Some(match (inst.op, from, to) {
            (Spv::ConvertFToU | Spv::ConvertFToS, Float(format), Int(bits)) => {
                let integer = Integer {
                    bits,
                    signed: inst.op == Spv::ConvertFToS,
                    rounding: chosen.unwrap_or(Rounding::TowardZero),
                };
                let result = self.float(inst, FloatOp::ToInt(integer), format, &[value]);
                let exceeds = if saturates {
                    self.b.constant(0)
                } else {
                    self.b.float(FloatOp::Exceeds(integer), format, &[value])
                };
                self.b
                    .make_undefined(result, bits, exceeds, UndefReason::OutOfRange)
            }
            (Spv::ConvertSToF | Spv::ConvertUToF, Int(bits), Float(format)) => self.float(
                inst,
                FloatOp::FromInt(Integer {
                    bits,
                    signed: inst.op == Spv::ConvertSToF,
                    rounding,
                }),
                format,
                &[value],
            ),
            (Spv::FConvert, Float(format), Float(to)) => {
                self.needs.f16 |= to == Format::F16;
                self.float(inst, FloatOp::Convert { to, rounding }, format, &[value])
            }
            (Spv::QuantizeToF16, Float(Format::F32), Float(Format::F32)) => self.quantize(value),
            (Spv::ConvertFToBF16INTEL, Float(Format::F32), Int(16)) => self.b.float(
                FloatOp::Convert {
                    to: Format::BF16,
                    rounding,
                },
                Format::F32,
                &[value],
            ),
            (Spv::ConvertBF16ToFINTEL, Int(16), Float(Format::F32)) => self.b.float(
                FloatOp::Convert {
                    to: Format::F32,
                    rounding,
                },
                Format::BF16,
                &[value],
            ),
            (Spv::UConvert | Spv::SConvert, Int(from), Int(to)) if !saturates => {
                self.b.resize(value, from, to, inst.op == Spv::SConvert)
            }
            (Spv::UConvert, Int(from), Int(to)) => self.saturate(value, (from, false), (to, false)),
            (Spv::SConvert, Int(from), Int(to)) => self.saturate(value, (from, true), (to, true)),
            (Spv::SatConvertSToU, Int(from), Int(to)) => {
                self.saturate(value, (from, true), (to, false))
            }
            (Spv::SatConvertUToS, Int(from), Int(to)) => {
                self.saturate(value, (from, false), (to, true))
            }
            (Spv::ConvertPtrToU, Pointer(from), Int(to)) => {
                let address = self.b.int(IntOp::ToInteger, from, &[value]);
                self.b.resize(address, from, to, false)
            }
            (Spv::ConvertUToPtr, Int(from), Pointer(to)) => {
                let address = self.b.resize(value, from, to, false);
                self.b.int(IntOp::ToPointer, to, &[address])
            }
            _ => return None,
        })
    }

    /// Each side is a width, and whether it is signed.
    fn saturate(
        &mut self,
        mut value: Slot,
        (from, from_signed): (u32, bool),
        (to, to_signed): (u32, bool),
    ) -> Slot {
        let most = |bits, signed| all_ones(bits) >> u32::from(signed);
        if from_signed && (!to_signed || to < from) {
            value = self.b.with(
                IntOp::SMax,
                from,
                value,
                if to_signed { !most(to, true) } else { 0 },
            );
        }
        if most(to, to_signed) < most(from, from_signed) {
            value = self.b.with(
                if from_signed {
                    IntOp::SMin
                } else {
                    IntOp::UMin
                },
                from,
                value,
                most(to, to_signed),
            );
        }
        self.b.resize(value, from, to, from_signed)
    }

    /// What is too small for a normal f16 becomes a zero of either sign.
    fn quantize(&mut self, value: Slot) -> Slot {
        let convert = |to| FloatOp::Convert {
            to,
            rounding: Rounding::Nearest,
        };
        let half = self.b.float(convert(Format::F16), Format::F32, &[value]);
        let rounded = self.b.float(convert(Format::F32), Format::F16, &[half]);
        let magnitude = self.b.float(FloatOp::Abs, Format::F32, &[rounded]);
        let is_tiny = self.relate(
            Relations::LESS,
            Format::F32,
            magnitude,
            Format::F16.least_normal(),
        );
        let (zero, either_sign) = (
            self.b.constant(0),
            FloatFlags {
                any_zero: true,
                ..FloatFlags::default()
            },
        );
        let zero = self.b.pure(
            Pure::Float(FloatOp::Mul, Format::F32, either_sign),
            &[rounded, zero],
        );
        self.b.select(32, is_tiny, zero, rounded)
    }

    fn pointer_cast(&mut self, inst: &Inst) -> Lowered<Vec<Slot>> {
        use AddressSpace::{Constant, Generic, Global};
        let value = self.operand(inst, 0)?;
        let (from, to) = (self.space(&value.ty)?, self.space(&inst.ty)?);
        match (inst.op, from, to) {
            (Spv::PtrCastToGeneric, Constant, Generic) => {
                self.findings.warn("a constant pointer is cast to generic")
            }
            (Spv::PtrCastToGeneric, from, Generic) if from != Generic => {}
            (Spv::GenericCastToPtr | Spv::GenericCastToPtrExplicit, Generic, to)
                if !matches!(to, Generic | Constant) => {}
            (
                Spv::PtrCastToCrossWorkgroupALTERA | Spv::CrossWorkgroupCastToPtrALTERA,
                Global,
                Global,
            ) => {}
            _ => return Err(cast_between(from, to)),
        }
        if inst.op != Spv::GenericCastToPtrExplicit {
            return Ok(value.slots.to_vec());
        }
        let null = self.b.constant(0);
        let checked = |&address| {
            let is_in = self.b.define(|slot| Op::IsInSpace {
                to: slot,
                address,
                space: to,
            });
            self.b
                .select(self.declarations.pointer_bits, is_in, address, null)
        };
        Ok(value.slots.iter().map(checked).collect())
    }

    fn bitcast(&mut self, inst: &Inst) -> Lowered<Vec<Slot>> {
        let value = self.operand(inst, 0)?;
        if let (Ok(from), Ok(to)) = (self.space(&value.ty), self.space(&inst.ty)) {
            return if from == to {
                Ok(value.slots.to_vec())
            } else {
                Err(cast_between(from, to))
            };
        }
        let (from, to) = (value.ty.numeric()?, inst.ty.numeric()?);
        let (from_bits, to_bits) = (from.scalar.bits(), to.scalar.bits());
        if from_bits as usize * from.len != to_bits as usize * to.len {
            return Err(invalid(format!("{from} and {to} differ in size")));
        }
        if from_bits == 1 || to_bits == 1 {
            self.findings.warn("an OpBitcast takes or gives bools");
        }
        let leave = |&slot| match (from.scalar, to.scalar) {
            (Scalar::Pointer(bits), _) => self.b.int(IntOp::ToInteger, bits, &[slot]),
            (Scalar::Float(format), Scalar::Int(_)) => {
                self.b.int(IntOp::Reinterpret, format.bits(), &[slot])
            }
            _ => slot,
        };
        let integers: Vec<_> = value.slots.iter().map(leave).collect();
        let integers = self.regroup(&integers, from_bits, to_bits);
        let enter = |slot| match to.scalar {
            Scalar::Pointer(bits) => self.b.int(IntOp::ToPointer, bits, &[slot]),
            _ => slot,
        };
        Ok(integers.into_iter().map(enter).collect())
    }

    /// The same little-endian bits, in pieces of another width.
    pub(super) fn regroup(&mut self, slots: &[Slot], from: u32, to: u32) -> Vec<Slot> {
        if from > to {
            let piece = |(slot, shift): (Slot, u32)| {
                let shifted = self.b.with(IntOp::Shr, from, slot, shift.into());
                self.b.resize(shifted, from, to, false)
            };
            return slots
                .iter()
                .flat_map(|&slot| (0..from / to).map(move |piece| (slot, piece * to)))
                .map(piece)
                .collect();
        }
        let join = |pieces: &[Slot]| {
            (1..)
                .zip(&pieces[1..])
                .fold(pieces[0], |whole, (position, &piece)| {
                    let shifted = self
                        .b
                        .with(IntOp::Shl, to, piece, position * u64::from(from));
                    self.b.int(IntOp::Or, to, &[whole, shifted])
                })
        };
        slots.chunks((to / from) as usize).map(join).collect()
    }
}

fn cast_between(from: AddressSpace, to: AddressSpace) -> Stop {
    Stop::remedy(
        format!(
            "it casts a {from} pointer to a {to} one, and SPIR-V casts only to and from generic, with OpPtrCastToGeneric and OpGenericCastToPtr"
        ),
        "keep the pointer in its own address space, or copy the data across",
    )
}

//! OpenCL.std: the integer functions, and those that choose among components or bits.

use rspirv::spirv::{Decoration, OpenclStd100Op as Std};

use super::builder::Signedness::{self, Signed, Unsigned};
use super::{FamilyResult, Inst, LowerResult, Lowerer, invalid};
use crate::integer::{IntOp, all_ones};
use crate::program::{Scalar, Slot, Trap, UndefReason};

impl Lowerer<'_> {
    pub(super) fn lower_std_integer(&mut self, op: Std, inst: &Inst) -> FamilyResult {
        use IntOp::*;
        use Std::*;

        let slots = match op {
            clz => self.int_instruction::<1>(inst, LeadingZeros)?,
            ctz => self.int_instruction::<1>(inst, TrailingZeros)?,
            popcount => self.int_instruction::<1>(inst, CountOnes)?,
            rotate => self.int_instruction::<2>(inst, Rotate)?,
            s_max => self.int_instruction::<2>(inst, SMax)?,
            u_max => self.int_instruction::<2>(inst, UMax)?,
            s_min => self.int_instruction::<2>(inst, SMin)?,
            u_min => self.int_instruction::<2>(inst, UMin)?,
            s_mul_hi => self.int_instruction::<2>(inst, SMulHigh)?,
            u_mul_hi => self.int_instruction::<2>(inst, UMulHigh)?,
            s_mad_sat => self.int_instruction::<3>(inst, SMadSat)?,
            u_mad_sat => self.int_instruction::<3>(inst, UMadSat)?,

            u_abs => self.map_ints(inst, |_, _, [a]| a)?,
            s_abs => self.map_ints(inst, |this, bits, [a]| {
                let zero = this.builder.constant(0);
                let negated = this.signed_negation(inst, bits, [zero, a]);
                this.builder.int(SMax, bits, &[a, negated])
            })?,
            s_abs_diff => self.abs_diff(inst, SMin, SMax)?,
            u_abs_diff => self.abs_diff(inst, UMin, UMax)?,
            s_add_sat => self.saturating_add(inst, SMadSat)?,
            u_add_sat => self.saturating_add(inst, UMadSat)?,
            s_sub_sat => self.map_ints(inst, |this, bits, [a, b]| {
                let minus_one = this.builder.constant(all_ones(bits));
                this.builder.int(SMadSat, bits, &[b, minus_one, a])
            })?,
            u_sub_sat => self.map_ints(inst, |this, bits, [a, b]| {
                let larger = this.builder.int(UMax, bits, &[a, b]);
                this.builder.int(Sub, bits, &[larger, b])
            })?,
            s_hadd => self.halving_add(inst, Sar, Round::Down)?,
            u_hadd => self.halving_add(inst, Shr, Round::Down)?,
            s_rhadd => self.halving_add(inst, Sar, Round::Up)?,
            u_rhadd => self.halving_add(inst, Shr, Round::Up)?,
            s_clamp => self.clamp(inst, Signed)?,
            u_clamp => self.clamp(inst, Unsigned)?,
            s_mad_hi => self.mad_hi(inst, SMulHigh)?,
            u_mad_hi => self.mad_hi(inst, UMulHigh)?,
            s_mul24 => self.mul24(inst, Signed)?,
            u_mul24 => self.mul24(inst, Unsigned)?,
            s_mad24 => self.mad24(inst, Signed)?,
            u_mad24 => self.mad24(inst, Unsigned)?,
            s_upsample | u_upsample => self.upsample(inst)?,

            bitselect => {
                let shape = inst.ty.shape()?;
                let bits = shape.scalar.bits();
                self.map_components(inst, shape, |this, operands| {
                    this.bit_select(bits, operands)
                })?
            }
            select => self.std_select(inst)?,
            shuffle => self.std_shuffle(inst, 1)?,
            shuffle2 => self.std_shuffle(inst, 2)?,
            _ => return Ok(None),
        };
        Ok(Some(slots))
    }

    /// Emits `0 - a`, with a trap for the least integer if the instruction is marked NoSignedWrap.
    fn signed_negation(&mut self, inst: &Inst, bits: u32, operands: [Slot; 2]) -> Slot {
        if inst.decorations.has(Decoration::NoSignedWrap) {
            let wraps = self.builder.int(IntOp::SSubOverflows, bits, &operands);
            self.builder.trap(wraps, Trap::SignedWrap);
        }
        self.builder.int(IntOp::Sub, bits, &operands)
    }

    fn abs_diff(&mut self, inst: &Inst, min: IntOp, max: IntOp) -> LowerResult<Vec<Slot>> {
        self.map_ints(inst, |this, bits, [a, b]| {
            let larger = this.builder.int(max, bits, &[a, b]);
            let smaller = this.builder.int(min, bits, &[a, b]);
            this.builder.int(IntOp::Sub, bits, &[larger, smaller])
        })
    }

    /// Lowers `add_sat` as the saturating multiply-add `b * 1 + a`.
    fn saturating_add(&mut self, inst: &Inst, mad: IntOp) -> LowerResult<Vec<Slot>> {
        self.map_ints(inst, |this, bits, [a, b]| {
            let one = this.builder.constant(1);
            this.builder.int(mad, bits, &[b, one, a])
        })
    }

    /// Lowers the mean of two integers so that it cannot overflow: rounded down it is
    /// `(a & b) + ((a ^ b) >> 1)`, and rounded up it is `(a | b) - ((a ^ b) >> 1)`.
    fn halving_add(
        &mut self,
        inst: &Inst,
        shift_right: IntOp,
        round: Round,
    ) -> LowerResult<Vec<Slot>> {
        let (bitwise, combine) = match round {
            Round::Down => (IntOp::And, IntOp::Add),
            Round::Up => (IntOp::Or, IntOp::Sub),
        };
        self.map_ints(inst, |this, bits, [a, b]| {
            let base = this.builder.int(bitwise, bits, &[a, b]);
            let differing_bits = this.builder.int(IntOp::Xor, bits, &[a, b]);
            let half = this.builder.int_imm(shift_right, bits, differing_bits, 1);
            this.builder.int(combine, bits, &[base, half])
        })
    }

    /// Lowers `clamp`, which is undefined if its bounds are the wrong way round.
    fn clamp(&mut self, inst: &Inst, signedness: Signedness) -> LowerResult<Vec<Slot>> {
        let (min, max, less) = match signedness {
            Signed => (IntOp::SMin, IntOp::SMax, IntOp::SLt),
            Unsigned => (IntOp::UMin, IntOp::UMax, IntOp::ULt),
        };
        self.map_ints(inst, |this, bits, [x, low, high]| {
            let builder = &mut this.builder;
            let raised = builder.int(max, bits, &[x, low]);
            let clamped = builder.int(min, bits, &[raised, high]);
            let is_reversed = builder.int(less, bits, &[high, low]);
            builder.make_undefined(clamped, bits, is_reversed, UndefReason::BadBounds)
        })
    }

    fn mad_hi(&mut self, inst: &Inst, mul_high: IntOp) -> LowerResult<Vec<Slot>> {
        self.map_ints(inst, |this, bits, [a, b, addend]| {
            let high = this.builder.int(mul_high, bits, &[a, b]);
            this.builder.int(IntOp::Add, bits, &[high, addend])
        })
    }

    fn mul24(&mut self, inst: &Inst, signedness: Signedness) -> LowerResult<Vec<Slot>> {
        self.map_ints(inst, |this, bits, factors| {
            this.product_of_24_bits(bits, factors, signedness)
        })
    }

    fn mad24(&mut self, inst: &Inst, signedness: Signedness) -> LowerResult<Vec<Slot>> {
        self.map_ints(inst, |this, bits, [a, b, addend]| {
            let product = this.product_of_24_bits(bits, [a, b], signedness);
            this.builder.int(IntOp::Add, bits, &[product, addend])
        })
    }

    /// Emits a product that is implementation-defined unless both factors fit 24 bits.
    fn product_of_24_bits(&mut self, bits: u32, [a, b]: [Slot; 2], signedness: Signedness) -> Slot {
        let a_is_too_wide = self.exceeds_24_bits(bits, a, signedness);
        let b_is_too_wide = self.exceeds_24_bits(bits, b, signedness);
        let product = self.builder.int(IntOp::Mul, bits, &[a, b]);
        let is_too_wide = self.builder.or(a_is_too_wide, b_is_too_wide);
        self.builder.make_open(product, bits, is_too_wide)
    }

    fn exceeds_24_bits(&mut self, bits: u32, value: Slot, signedness: Signedness) -> Slot {
        // The bias maps the signed range on to the unsigned one.
        let biased = match signedness {
            Signed => self.builder.int_imm(IntOp::Add, bits, value, 1 << 23),
            Unsigned => value,
        };
        self.builder.at_least(biased, 1 << 24)
    }

    fn upsample(&mut self, inst: &Inst) -> LowerResult<Vec<Slot>> {
        let shape = inst.ty.shape()?;
        let bits = shape.int_bits()?;
        let halves = shape.with_scalar(Scalar::Int(bits / 2));
        self.map_components(inst, halves, |this, [high, low]| {
            this.repack(&[low, high], bits / 2, bits)[0]
        })
    }

    fn std_select(&mut self, inst: &Inst) -> LowerResult<Vec<Slot>> {
        let shape = inst.ty.shape()?;
        let bits = shape.scalar.bits();
        let a = self.operand_of_shape(inst, 0, shape)?;
        let b = self.operand_of_shape(inst, 1, shape)?;
        let conditions = self.operand_of_shape(inst, 2, shape.with_scalar(Scalar::Int(bits)))?;

        // A scalar condition is true if it is not zero, but a vector's component only if its top
        // bit is set.
        let test = if shape.len == 1 {
            IntOp::Ne
        } else {
            IntOp::SLt
        };
        let mut results = Vec::new();
        for i in 0..shape.len {
            let takes_b = self.builder.int_imm(test, bits, conditions[i], 0);
            results.push(self.builder.select(bits, takes_b, b[i], a[i]));
        }
        Ok(results)
    }

    /// Lowers a shuffle of `vector_count` vectors, by the indices in the operand after them.
    fn std_shuffle(&mut self, inst: &Inst, vector_count: usize) -> LowerResult<Vec<Slot>> {
        let result = inst.ty.shape()?;
        let bits = result.scalar.bits();
        let source = self.operand_shape(inst, 0)?.with_scalar(result.scalar);
        if !source.len.is_power_of_two() {
            return Err(invalid("it shuffles vectors of 2, 4, 8 or 16 components"));
        }
        let choices = self.operands_of_shape(inst, vector_count, source)?.concat();
        self.count_scalars(choices.len() * result.len)?;
        let indices =
            self.operand_of_shape(inst, vector_count, result.with_scalar(Scalar::Int(bits)))?;

        // Only as many low bits of an index count as are needed to name a component.
        let index_mask = choices.len() as u64 - 1;
        let mut results = Vec::new();
        for &index in indices.iter() {
            let index = self.builder.int_imm(IntOp::And, bits, index, index_mask);
            results.push(self.index_dynamically(&choices, index, bits));
        }
        Ok(results)
    }
}

/// Which way a halved sum is rounded.
#[derive(Clone, Copy)]
enum Round {
    Down,
    Up,
}

//! OpenCL.std: the integer functions, and those that choose among components or bits.

use rspirv::spirv::OpenclStd100Op as Std;

use super::types::Shape;
use super::{Attempt, Inst, Lowered, Lowerer, invalid};
use crate::integer::IntOp::{self, *};
use crate::program::{Scalar, Slot, UndefReason};

impl Lowerer<'_> {
    pub(super) fn std_integer(&mut self, op: Std, inst: &Inst) -> Attempt {
        use Std::*;
        let signed = matches!(
            op,
            s_abs_diff | s_add_sat | s_hadd | s_rhadd | s_clamp | s_mad_hi | s_mad24 | s_mul24
        );
        let choose = |if_signed, if_unsigned| if signed { if_signed } else { if_unsigned };
        let (least, greatest, less) = (choose(SMin, UMin), choose(SMax, UMax), choose(SLt, ULt));
        Ok(Some(match op {
            clz => self.plain::<1>(inst, LeadingZeros)?,
            ctz => self.plain::<1>(inst, TrailingZeros)?,
            popcount => self.plain::<1>(inst, CountOnes)?,
            rotate => self.plain::<2>(inst, Rotate)?,
            s_max => self.plain::<2>(inst, SMax)?,
            u_max => self.plain::<2>(inst, UMax)?,
            s_min => self.plain::<2>(inst, SMin)?,
            u_min => self.plain::<2>(inst, UMin)?,
            s_mul_hi => self.plain::<2>(inst, SMulHigh)?,
            u_mul_hi => self.plain::<2>(inst, UMulHigh)?,
            s_mad_sat => self.plain::<3>(inst, SMadSat)?,
            u_mad_sat => self.plain::<3>(inst, UMadSat)?,
            u_abs => self.on_integers(inst, |_, _, [a]| a)?,
            s_abs => self.on_integers(inst, |this, bits, [a]| {
                let zero = this.b.constant(0);
                let negated = this.b.int(Sub, bits, &[zero, a]);
                this.b.int(SMax, bits, &[a, negated])
            })?,
            s_abs_diff | u_abs_diff => {
                self.on_integers(inst, |this, bits, operands: [Slot; 2]| {
                    let ends = [greatest, least].map(|end| this.b.int(end, bits, &operands));
                    this.b.int(Sub, bits, &ends)
                })?
            }
            s_add_sat | u_add_sat => self.on_integers(inst, |this, bits, [a, b]| {
                let one = this.b.constant(1);
                this.b.int(choose(SMadSat, UMadSat), bits, &[b, one, a])
            })?,
            s_sub_sat => self.on_integers(inst, |this, bits, [a, b]| {
                let minus_one = this.b.constant(crate::integer::all_ones(bits));
                this.b.int(SMadSat, bits, &[b, minus_one, a])
            })?,
            u_sub_sat => self.on_integers(inst, |this, bits, [a, b]| {
                let larger = this.b.int(UMax, bits, &[a, b]);
                this.b.int(Sub, bits, &[larger, b])
            })?,
            s_hadd | u_hadd | s_rhadd | u_rhadd => {
                self.on_integers(inst, |this, bits, operands: [Slot; 2]| {
                    let (common, combine) = if matches!(op, s_hadd | u_hadd) {
                        (And, Add)
                    } else {
                        (Or, Sub)
                    };
                    let (common, different) = (
                        this.b.int(common, bits, &operands),
                        this.b.int(Xor, bits, &operands),
                    );
                    let half = this.b.with(choose(Sar, Shr), bits, different, 1);
                    this.b.int(combine, bits, &[common, half])
                })?
            }
            s_clamp | u_clamp => self.on_integers(inst, |this, bits, [x, low, high]| {
                let raised = this.b.int(greatest, bits, &[x, low]);
                let (clamped, crossed) = (
                    this.b.int(least, bits, &[raised, high]),
                    this.b.int(less, bits, &[high, low]),
                );
                this.b
                    .make_undefined(clamped, bits, crossed, UndefReason::BadBounds)
            })?,
            s_mad_hi | u_mad_hi => self.on_integers(inst, |this, bits, [a, b, c]| {
                let high = this.b.int(choose(SMulHigh, UMulHigh), bits, &[a, b]);
                this.b.int(Add, bits, &[high, c])
            })?,
            s_mul24 | u_mul24 => self.on_integers(inst, |this, bits, factors| {
                this.mul24(bits, factors, signed)
            })?,
            s_mad24 | u_mad24 => self.on_integers(inst, |this, bits, [a, b, c]| {
                let product = this.mul24(bits, [a, b], signed);
                this.b.int(Add, bits, &[product, c])
            })?,
            s_upsample | u_upsample => {
                let shape = inst.ty.numeric()?;
                let bits = shape.int_bits()?;
                self.zip(
                    inst,
                    shape.of(Scalar::Int(bits / 2)),
                    |this, [high, low]| this.regroup(&[low, high], bits / 2, bits)[0],
                )?
            }
            bitselect => {
                let shape = inst.ty.numeric()?;
                self.zip(inst, shape, |this, operands| {
                    this.blend(shape.scalar.bits(), operands)
                })?
            }
            select => self.std_select(inst)?,
            shuffle => self.std_shuffle(inst, 1)?,
            shuffle2 => self.std_shuffle(inst, 2)?,
            _ => return Ok(None),
        }))
    }

    fn mul24(&mut self, bits: u32, factors: [Slot; 2], signed: bool) -> Slot {
        let [a, b] = factors.map(|factor| {
            let biased = if signed {
                self.b.with(Add, bits, factor, 1 << 23)
            } else {
                factor
            };
            self.b.at_least(biased, 1 << 24)
        });
        let (product, too_wide) = (self.b.int(Mul, bits, &factors), self.b.either(a, b));
        self.b
            .make_undefined(product, bits, too_wide, UndefReason::Beyond24Bits)
    }

    fn std_select(&mut self, inst: &Inst) -> Lowered<Vec<Slot>> {
        let shape = inst.ty.numeric()?;
        let bits = shape.scalar.bits();
        let (a, b, c) = (
            self.shaped(inst, 0, shape)?,
            self.shaped(inst, 1, shape)?,
            self.shaped(inst, 2, shape.of(Scalar::Int(bits)))?,
        );
        // A scalar chooses by its value, a vector's component by its top bit.
        let test: IntOp = if shape.len == 1 { Ne } else { SLt };
        let each = |lane: usize| {
            let takes_b = self.b.with(test, bits, c[lane], 0);
            self.b.select(bits, takes_b, b[lane], a[lane])
        };
        Ok((0..shape.len).map(each).collect())
    }

    fn std_shuffle(&mut self, inst: &Inst, vectors: usize) -> Lowered<Vec<Slot>> {
        let result = inst.ty.numeric()?;
        let bits = result.scalar.bits();
        let source = Shape {
            len: self.lanes(inst, 0)?.shape.len,
            ..result
        };
        if !source.len.is_power_of_two() {
            return Err(invalid("it shuffles vectors of 2, 4, 8 or 16 components"));
        }
        let choices = (0..vectors)
            .map(|position| self.shaped(inst, position, source))
            .collect::<Lowered<Vec<_>>>()?
            .concat();
        self.spend(choices.len() * result.len)?;
        let mask = self.shaped(inst, vectors, result.of(Scalar::Int(bits)))?;
        let each = |&index| {
            let index = self.b.with(And, bits, index, choices.len() as u64 - 1);
            self.pick(&choices, index, bits)
        };
        Ok(mask.iter().map(each).collect())
    }
}

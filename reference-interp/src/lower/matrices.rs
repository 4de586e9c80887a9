//! Matrix products: SPV_INTEL_subgroup_matrix_multiply_accumulate, and the functions of OpenCL C
//! that do the same.
//!
//! The extension leaves it to the client API which types and sizes exist. Those of
//! cl_intel_subgroup_matrix_multiply_accumulate and its TF32 companion are supported.

use rspirv::spirv::MatrixMultiplyAccumulateOperands as Flags;

use super::builder::SLOT_BITS;
use super::types::Shape;
use super::{Inst, LowerResult, Lowerer, invalid, unsupported};
use crate::float::{Class, FloatOp, Format};
use crate::integer::IntOp;
use crate::program::{
    BuiltIn, MatrixElement, MatrixProduct, Op, PackedMatrix, Scalar, Scope, Slot, Trap,
};
use crate::spirv::Operand;

/// A column of B always has this many components, of 32 bits each.
const B_COMPONENTS: usize = 8;
const TF32_COLUMNS: usize = 16;

/// What an instruction's operands, or a function's name, say about the matrices.
#[derive(Clone, Copy)]
pub(super) struct MatrixForm {
    depth: u64,
    a: MatrixElement,
    b: MatrixElement,
    /// Whether 16-bit integers in C, and in the result, hold bfloat16.
    holds_bfloats: [bool; 2],
}

impl MatrixForm {
    /// Reads a name such as `intel_sub_group_i8_u8_matrix_mad_k32`.
    pub fn of_function(name: &str) -> Option<Self> {
        let (types, depth) = name
            .strip_prefix("intel_sub_group_")?
            .split_once("_matrix_mad_k")?;
        let (a, b) = types.split_once('_')?;
        let element = |name| {
            let int = |bits, is_signed| MatrixElement::Int { bits, is_signed };
            Some(match name {
                "i4" => int(4, true),
                "u4" => int(4, false),
                "i8" => int(8, true),
                "u8" => int(8, false),
                "f16" => MatrixElement::Float(Format::F16),
                "bf16" => MatrixElement::Float(Format::BF16),
                "tf32" => MatrixElement::TensorFloat,
                _ => return None,
            })
        };
        Some(Self {
            depth: depth.parse().ok()?,
            a: element(a)?,
            b: element(b)?,
            holds_bfloats: [a == "bf16"; 2],
        })
    }

    fn of_instruction(depth: u64, flags: Flags) -> Option<Self> {
        // Each flag for B is the bit above the same flag for A.
        let element = |flags: Flags| {
            let is_signed = flags.contains(Flags::MATRIX_A_SIGNED_COMPONENTS_INTEL);
            let kinds = [
                (
                    Flags::MATRIX_A_PACKED_INT8_INTEL,
                    MatrixElement::Int { bits: 8, is_signed },
                ),
                (
                    Flags::MATRIX_A_PACKED_INT4_INTEL,
                    MatrixElement::Int { bits: 4, is_signed },
                ),
                (Flags::MATRIX_ATF32INTEL, MatrixElement::TensorFloat),
                (
                    Flags::MATRIX_A_PACKED_FLOAT16_INTEL,
                    MatrixElement::Float(Format::F16),
                ),
                (
                    Flags::MATRIX_A_PACKED_B_FLOAT16_INTEL,
                    MatrixElement::Float(Format::BF16),
                ),
            ];
            let mut stated = kinds.into_iter().filter(|&(flag, _)| flags.contains(flag));
            let (_, element) = stated.next()?;
            stated.next().is_none().then_some(element)
        };
        Some(Self {
            depth,
            a: element(flags)?,
            b: element(Flags::from_bits_retain(flags.bits() >> 1))?,
            holds_bfloats: [
                Flags::MATRIX_CB_FLOAT16_INTEL,
                Flags::MATRIX_RESULT_B_FLOAT16_INTEL,
            ]
            .map(|flag| flags.contains(flag)),
        })
    }

    /// Returns the number of columns, if the factors have types that go together.
    fn columns(self, rows: usize, a: Shape, b: Shape) -> Option<usize> {
        let are_alike = match (self.a, self.b) {
            (MatrixElement::Int { bits, .. }, MatrixElement::Int { bits: other, .. }) => {
                bits == other
            }
            (a, b) => a == b,
        };
        let (columns, a_components, b_scalar) = match (self.a, a.scalar) {
            (MatrixElement::TensorFloat, Scalar::Float(Format::F32)) => {
                (TF32_COLUMNS, rows.div_ceil(2), a.scalar)
            }
            (MatrixElement::TensorFloat, _) => return None,
            (_, Scalar::Int(16)) => (16, rows, Scalar::Int(32)),
            (_, Scalar::Int(32)) => (8, rows, Scalar::Int(32)),
            _ => return None,
        };
        let fits = are_alike
            && self.depth == (32 * B_COMPONENTS) as u64 / u64::from(self.b.bits())
            && matches!(rows, 1 | 2 | 4 | 8)
            && a.len == a_components
            && b == Shape::single(b_scalar).with_len(B_COMPONENTS);
        fits.then_some(columns)
    }

    /// Returns the format of C or of the result, if `scalar` can hold sums of these floats.
    fn sum_format(self, scalar: Scalar, holds_bfloats: bool) -> Option<Format> {
        let format = match scalar {
            Scalar::Int(16) if holds_bfloats => Format::BF16,
            Scalar::Float(format) => format,
            _ => return None,
        };
        (format == Format::F32 || self.a == MatrixElement::Float(format)).then_some(format)
    }
}

impl Lowerer<'_> {
    /// Lowers OpSubgroupMatrixMultiplyAccumulateINTEL.
    pub(super) fn matrix_instruction(&mut self, inst: &Inst) -> LowerResult<Vec<Slot>> {
        let depth = self.constant_operand(inst, 0, "K Dim")?;
        let flags = match inst.operands.get(4) {
            Some(&Operand::MatrixMultiplyAccumulateOperands(flags)) => flags,
            _ => Flags::empty(),
        };
        let Some(form) = MatrixForm::of_instruction(depth, flags) else {
            return Err(unsupported(
                "a product of matrices whose operands do not name one type for each factor",
            ));
        };
        self.matrix_product(inst, form)
    }

    /// Lowers a product whose A, B and C are the operands 1, 2 and 3, as they are in both the
    /// instruction and a call.
    pub(super) fn matrix_product(
        &mut self,
        inst: &Inst,
        form: MatrixForm,
    ) -> LowerResult<Vec<Slot>> {
        let result = inst.ty.shape()?;
        let a = self.components(inst, 1)?;
        let b = self.components(inst, 2)?;
        let c = self.components(inst, 3)?;
        if c.shape.len != result.len {
            return Err(invalid(
                "matrix C must have as many components as the result",
            ));
        }

        let no_such_form = || {
            unsupported(format!(
                "a product of matrices with K = {} on {}, {} and {}, which OpenCL does not list",
                form.depth, a.shape, b.shape, c.shape
            ))
        };
        let columns = form
            .columns(result.len, a.shape, b.shape)
            .ok_or_else(no_such_form)?;
        let scalars = [c.shape.scalar, result.scalar];
        let formats = match (
            form.a,
            [0, 1].map(|i| form.sum_format(scalars[i], form.holds_bfloats[i])),
        ) {
            (MatrixElement::Int { .. }, _) if scalars == [Scalar::Int(32); 2] => None,
            (MatrixElement::Int { .. }, _) => return Err(no_such_form()),
            (_, [Some(of_addend), Some(of_result)]) => Some([of_addend, of_result]),
            _ => return Err(no_such_form()),
        };
        if let Some([of_addend, of_result]) = formats
            && (of_addend != of_result || (columns == 8 && of_result != Format::F32))
        {
            self.note_unlisted_form(format!(
                "a product of matrices that takes {} and gives {result}",
                c.shape
            ));
        }

        self.needs.matrix_columns = Some(columns as u32);
        self.require_full_sub_group(columns as u64);
        let to = self.builder.new_slots(result.len);
        self.builder.push(Op::MatrixProduct(Box::new(MatrixProduct {
            columns,
            depth: form.depth as usize,
            a: PackedMatrix {
                slots: a.slots.to_vec(),
                slot_bits: a.shape.scalar.bits(),
                element: form.a,
            },
            b: PackedMatrix {
                slots: b.slots.to_vec(),
                slot_bits: b.shape.scalar.bits(),
                element: form.b,
            },
            c: c.slots.to_vec(),
            to: to.clone(),
            formats,
        })));
        Ok(to)
    }

    /// Lowers OpRoundFToTF32INTEL, or a call that does the same. The operand is at `position`.
    pub(super) fn round_to_tensor_floats(
        &mut self,
        inst: &Inst,
        position: usize,
    ) -> LowerResult<Vec<Slot>> {
        const DROPPED_BITS: u64 = 13;
        const QUIET_BIT: u64 = 1 << 22;

        let shape = inst.ty.shape()?.with_scalar(Scalar::Float(Format::F32));
        inst.require_result(shape)?;
        let values = self.operand_of_shape(inst, position, shape)?;
        let builder = &mut self.builder;
        let mut results = Vec::new();
        for &value in values.iter() {
            // Half a unit less one, and the last bit that is kept, round a tie to even.
            let kept = builder.int_imm(IntOp::Shr, 32, value, DROPPED_BITS);
            let last_bit = builder.int_imm(IntOp::And, 32, kept, 1);
            let raised = builder.int_imm(IntOp::Add, 32, value, (1 << (DROPPED_BITS - 1)) - 1);
            let raised = builder.int(IntOp::Add, 32, &[raised, last_bit]);
            let rounded = builder.int_imm(IntOp::And, 32, raised, u64::MAX << DROPPED_BITS);

            let is_nan = builder.float(FloatOp::Is(Class::Nan), Format::F32, &[value]);
            let quiet = builder.int_imm(IntOp::Or, 32, value, QUIET_BIT);
            let result = builder.select(32, is_nan, quiet, rounded);

            // Nothing says what becomes of a denormal.
            let exponent = builder.int_imm(IntOp::And, 32, value, Format::F32.infinity_bits());
            let is_tiny = builder.int_imm(IntOp::Eq, 32, exponent, 0);
            let magnitude = builder.int_imm(IntOp::Shl, 32, value, 1);
            let is_nonzero = builder.int_imm(IntOp::Ne, 32, magnitude, 0);
            let is_denormal = builder.and(is_tiny, is_nonzero);
            results.push(builder.make_open(result, 32, is_denormal));
        }
        Ok(results)
    }

    /// Emits the checks that all lanes of a full sub-group of this size run the instruction.
    pub(super) fn require_full_sub_group(&mut self, size: u64) {
        self.needs.sub_groups = true;
        let builder = &mut self.builder;
        builder.push(Op::RequireConvergence(Scope::SubGroup));
        let max_size = builder.built_in(BuiltIn::SubGroupMaxSize);
        let has_other_size = builder.int_imm(IntOp::Ne, SLOT_BITS, max_size, size);
        builder.trap(has_other_size, Trap::SubGroupSize(size));
        let own_size = builder.built_in(BuiltIn::SubGroupSize);
        let is_partial = builder.int_imm(IntOp::Ne, SLOT_BITS, own_size, size);
        builder.trap(is_partial, Trap::PartialSubGroup);
    }

    /// Returns an operand that must be an integer constant. `name` is the specification's for it.
    pub(super) fn constant_operand(
        &mut self,
        inst: &Inst,
        position: usize,
        name: &str,
    ) -> LowerResult<u64> {
        let slot = self.int_operand(inst, position)?.slot;
        self.builder
            .as_constant(slot)
            .ok_or_else(|| invalid(format!("its {name} must be a constant")))
    }

    pub(super) fn note_unlisted_form(&mut self, words: String) {
        if !self.needs.unlisted_forms.contains(&words) {
            self.needs.unlisted_forms.push(words);
        }
    }
}

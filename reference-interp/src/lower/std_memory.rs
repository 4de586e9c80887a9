//! OpenCL.std: vector loads and stores, and printf.

use std::ops::Range;

use rspirv::spirv::OpenclStd100Op as Std;

use super::conversions::find_rounding_mode;
use super::operands::Pointer;
use super::types::{Kind, Shape};
use super::{FamilyResult, Inst, LowerResult, Lowerer, invalid};
use crate::float::{FloatFlags, FloatOp, Format, Rounding};
use crate::program::{Access, Op, PrintedValue, Pure, Scalar, Slot};
use crate::spirv::Operands;

const HALF: Scalar = Scalar::Float(Format::F16);

/// The bytes of a `half3` that a fourth component would take.
const HALF3_PADDING: Range<usize> = 6..8;

/// How the vectors that a load or a store indexes lie in memory.
#[derive(Clone, Copy, PartialEq, Eq)]
enum VectorLayout {
    /// The vectors have the result's or the data's type, and are aligned as their components are.
    Packed,
    /// Like `Packed`, but the components are converted from or to halves.
    PackedHalves,
    /// The vectors are halves aligned to their whole size, and one of 3 takes the room of 4.
    AlignedHalves,
}

impl VectorLayout {
    /// Returns the shape that a value has in memory.
    fn stored_shape(self, value: Shape) -> Shape {
        match self {
            Self::Packed => value,
            Self::PackedHalves | Self::AlignedHalves => value.with_scalar(HALF),
        }
    }
}

impl Lowerer<'_> {
    pub(super) fn lower_std_memory(&mut self, op: Std, inst: &Inst) -> FamilyResult {
        use Std::*;
        use VectorLayout::{AlignedHalves, Packed, PackedHalves};

        let slots = match op {
            vloadn => self.vector_load(inst, Packed)?,
            vload_half | vload_halfn => self.vector_load(inst, PackedHalves)?,
            vloada_halfn => self.vector_load(inst, AlignedHalves)?,
            vstoren => self.vector_store(inst, Packed)?,
            vstore_half | vstore_half_r | vstore_halfn | vstore_halfn_r => {
                self.vector_store(inst, PackedHalves)?
            }
            vstorea_halfn | vstorea_halfn_r => self.vector_store(inst, AlignedHalves)?,
            prefetch => {
                self.pointer_operand(inst, 0)?;
                Vec::new()
            }
            printf => vec![self.printf(inst)?],
            _ => return Ok(None),
        };
        Ok(Some(slots))
    }

    fn vector_load(&mut self, inst: &Inst, layout: VectorLayout) -> LowerResult<Vec<Slot>> {
        let shape = inst.ty.shape()?;
        if inst.operands.literal(2).unwrap_or(1) != shape.len as u64 {
            return Err(invalid("its count is not that of its result's components"));
        }
        let pointer = self.pointer_operand(inst, 1)?;

        let mut values = Vec::new();
        for access in self.vector_accesses(inst, 0, pointer, shape, layout)? {
            values.push(self.builder.load(access));
        }
        if layout != VectorLayout::Packed {
            let format = shape.float_format()?;
            self.convert_halves(&mut values, Format::F16, format, Rounding::Nearest);
        }
        Ok(values)
    }

    /// Lowers a vector store, whose result has no slots.
    fn vector_store(&mut self, inst: &Inst, layout: VectorLayout) -> LowerResult<Vec<Slot>> {
        let data = self.components(inst, 0)?;
        let pointer = self.pointer_operand(inst, 2)?.require_writable()?;
        let mut values = data.slots.to_vec();
        if layout != VectorLayout::Packed {
            let format = data.shape.float_format()?;
            let rounding = find_rounding_mode(inst.operands).unwrap_or(Rounding::Nearest);
            self.convert_halves(&mut values, format, Format::F16, rounding);
        }

        let accesses = self.vector_accesses(inst, 1, pointer, data.shape, layout)?;
        // An aligned store writes a whole `half3`, which has the size of four halves.
        if layout == VectorLayout::AlignedHalves && data.shape.len == 3 {
            self.builder.push(Op::StorePadding {
                address: accesses[0].address,
                bytes: HALF3_PADDING,
            });
            self.builder.push(Op::CheckVectorEnd {
                address: accesses[0].address,
                size: HALF3_PADDING.end as u64,
            });
        }
        for (access, value) in accesses.into_iter().zip(values) {
            self.builder.store(access, value);
        }
        Ok(Vec::new())
    }

    /// Returns the access for each component of a value of the given `shape`. The operand at
    /// `index_position` says how many vectors after `pointer` it lies.
    fn vector_accesses(
        &mut self,
        inst: &Inst,
        index_position: usize,
        mut pointer: Pointer,
        shape: Shape,
        layout: VectorLayout,
    ) -> LowerResult<Vec<Access>> {
        let Shape { scalar, len } = layout.stored_shape(shape);
        let mut pointee = &pointer.pointee;
        while let Kind::Array(element, _) = &pointee.kind {
            // LLVM's back end leaves out the cast from an array to its first element.
            self.diagnostics.tolerate(
                "a vector load or store is given a pointer to an array, \
                 and not to its first element",
            );
            pointee = element;
        }
        let element = Shape::single(scalar);
        if pointee.shape()? != element {
            return Err(invalid(format!("its pointer must point to {element}")));
        }

        let element_size = u64::from(scalar.bytes());
        let len = len as u64;
        let (stride, alignment) = if layout == VectorLayout::AlignedHalves {
            let vector_size = element_size * len.next_power_of_two();
            (vector_size, vector_size)
        } else {
            (element_size * len, element_size)
        };
        let index = self.int_operand(inst, index_position)?.slot;
        pointer.address = self.offset_address_unsigned(pointer.address, index, stride);
        // No device may flush the halves of `vstore_half`, so they are stored as mere bits.
        let scalar = match layout {
            VectorLayout::Packed => scalar,
            _ => Scalar::Int(HALF.bits()),
        };
        let accesses = (0..len).map(|i| pointer.access(i * element_size, scalar, alignment));
        Ok(accesses.collect())
    }

    /// Converts values to or from halves in memory, whose denormals no device may flush.
    fn convert_halves(
        &mut self,
        values: &mut [Slot],
        from: Format,
        to: Format,
        rounding: Rounding,
    ) {
        let flags = FloatFlags {
            keeps_half_denormals: true,
            ..FloatFlags::default()
        };
        let convert = Pure::Float(FloatOp::Convert { to, rounding }, from, flags);
        for value in values {
            *value = self.builder.pure(convert, &[*value]);
        }
    }

    /// Lowers a call of printf, which always returns 0 for success.
    fn printf(&mut self, inst: &Inst) -> LowerResult<Slot> {
        inst.require_result(Shape::I32)?;
        let format = self.pointer_operand(inst, 0)?.address;
        let mut arguments = Vec::new();
        let mut scalar_count = 0;
        for position in 1..inst.operands.len() {
            let argument = self.operand(inst, position)?;
            scalar_count += argument.slots.len();
            arguments.push(PrintedValue::from(&argument));
        }
        self.count_scalars(scalar_count)?;

        self.builder.push(Op::Print { format, arguments });
        self.builder.program.effects.order_is_observable = true;
        self.needs.prints = true;
        Ok(self.builder.constant(0))
    }
}

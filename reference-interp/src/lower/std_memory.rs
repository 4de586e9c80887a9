//! OpenCL.std: vector loads and stores, and printf.

use rspirv::spirv::OpenclStd100Op as Std;

use super::conversions::rounding;
use super::operands::Pointer;
use super::types::{Kind, Shape};
use super::{Attempt, Inst, Lowered, Lowerer, invalid};
use crate::float::{FloatFlags, FloatOp, Format, Rounding};
use crate::program::{Access, Op, PrintedValue, Pure, Scalar, Slot};
use crate::spirv::Operands;

const HALF: Scalar = Scalar::Float(Format::F16);

impl Lowerer<'_> {
    pub(super) fn std_memory(&mut self, op: Std, inst: &Inst) -> Attempt {
        use Std::*;
        let is_aligned = matches!(op, vloada_halfn | vstorea_halfn | vstorea_halfn_r);
        Ok(Some(match op {
            vloadn | vload_half | vload_halfn | vloada_halfn => {
                let shape = inst.ty.numeric()?;
                if inst.operands.literal(2).unwrap_or(1) != shape.len as u64 {
                    return Err(invalid("its count is not that of its result's components"));
                }
                let (pointer, stored) = (
                    self.pointer(inst, 1)?,
                    if op == vloadn { shape } else { shape.of(HALF) },
                );
                let accesses = self.vector_accesses(inst, 0, pointer, stored, is_aligned)?;
                let values = accesses
                    .into_iter()
                    .map(|access| self.b.define(|to| Op::Load { to, access }))
                    .collect();
                if op == vloadn {
                    values
                } else {
                    self.convert_all(values, Format::F16, shape.format()?, Rounding::Nearest)
                }
            }
            vstoren | vstore_half | vstore_half_r | vstore_halfn | vstore_halfn_r
            | vstorea_halfn | vstorea_halfn_r => {
                let (data, pointer) = (self.lanes(inst, 0)?, self.pointer(inst, 2)?.writable()?);
                let rounding = rounding(inst.operands).unwrap_or(Rounding::Nearest);
                let (values, stored) = match op {
                    vstoren => (data.slots.to_vec(), data.shape),
                    _ => (
                        self.convert_all(
                            data.slots.to_vec(),
                            data.shape.format()?,
                            Format::F16,
                            rounding,
                        ),
                        data.shape.of(HALF),
                    ),
                };
                let accesses = self.vector_accesses(inst, 1, pointer, stored, is_aligned)?;
                // What is stored is a whole half3, which has the size of four.
                if is_aligned && stored.len == 3 {
                    self.b.push(Op::StorePadding {
                        address: accesses[0].address,
                        bytes: 6..8,
                    });
                }
                for (access, value) in accesses.into_iter().zip(values) {
                    self.b.push(Op::Store {
                        value,
                        access,
                        fourth_lane: false,
                    });
                }
                Vec::new()
            }
            prefetch => self.pointer(inst, 0).map(|_| Vec::new())?,
            printf => {
                inst.returns(Shape::one(Scalar::Int(32)))?;
                let format = self.pointer(inst, 0)?.address;
                let arguments = (1..inst.operands.len())
                    .map(|position| Ok(PrintedValue::from(&self.operand(inst, position)?)));
                let arguments = arguments.collect::<Lowered<Vec<_>>>()?;
                self.spend(arguments.iter().map(|shown| shown.0.len()).sum())?;
                self.b.push(Op::Print { format, arguments });
                self.b.program.effects.order_is_observable = true;
                vec![self.b.constant(0)]
            }
            _ => return Ok(None),
        }))
    }

    /// The components of the vector whose number, counted from `pointer`, is the operand at `position`.
    fn vector_accesses(
        &mut self,
        inst: &Inst,
        position: usize,
        pointer: Pointer,
        shape: Shape,
        is_aligned: bool,
    ) -> Lowered<Vec<Access>> {
        let mut pointee = &pointer.pointee;
        while let Kind::Array(element, _) = &pointee.kind {
            // LLVM's back end leaves out the cast from an array to its first element.
            self.findings.warn("a vector load or store is given a pointer to an array, and not to its first element");
            pointee = element;
        }
        if pointee.numeric()? != Shape::one(shape.scalar) {
            return Err(invalid(format!(
                "its pointer must point to {}",
                Shape::one(shape.scalar)
            )));
        }
        let size = u64::from(shape.scalar.bytes());
        let stride = size
            * if is_aligned {
                shape.len.next_power_of_two()
            } else {
                shape.len
            } as u64;
        let (index, _) = self.integer(inst, position)?;
        let pointer = Pointer {
            address: self.offset(pointer.address, (index, 64), stride),
            ..pointer
        };
        Ok((0..shape.len as u64)
            .map(|lane| {
                pointer.access(
                    lane * size,
                    shape.scalar,
                    if is_aligned { stride } else { size },
                )
            })
            .collect())
    }

    fn convert_all(
        &mut self,
        values: Vec<Slot>,
        from: Format,
        to: Format,
        rounding: Rounding,
    ) -> Vec<Slot> {
        let op = Pure::Float(
            FloatOp::Convert { to, rounding },
            from,
            FloatFlags {
                keeps_denormals: true,
                ..FloatFlags::default()
            },
        );
        values
            .into_iter()
            .map(|value| self.b.pure(op, &[value]))
            .collect()
    }
}

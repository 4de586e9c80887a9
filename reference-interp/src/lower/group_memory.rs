//! Memory accesses that a whole group makes together: block reads and writes, and async copies.

use super::builder::SLOT_BITS;
use super::operands::Pointer;
use super::types::Shape;
use super::{Inst, LowerResult, Lowerer, invalid};
use crate::integer::IntOp;
use crate::program::{Access, AsyncCopy, BuiltIn, Op, Scalar, Scope, Slot, Trap};
use crate::signature::AddressSpace;

/// The alignment in bytes that the pointer of a block read must have.
const BLOCK_READ_ALIGNMENT: u64 = 4;
/// The alignment in bytes that the pointer of a block write must have.
const BLOCK_WRITE_ALIGNMENT: u64 = 16;

impl Lowerer<'_> {
    pub(super) fn block_read(&mut self, inst: &Inst) -> LowerResult<Vec<Slot>> {
        let pointer = self.pointer_operand(inst, 0)?;
        let accesses = self.block_accesses(pointer, inst.ty.shape()?, BLOCK_READ_ALIGNMENT)?;
        let values = accesses.into_iter().map(|access| self.builder.load(access));
        Ok(values.collect())
    }

    pub(super) fn block_write(&mut self, inst: &Inst) -> LowerResult<()> {
        let pointer = self.pointer_operand(inst, 0)?.require_writable()?;
        let data = self.components(inst, 1)?;
        let accesses = self.block_accesses(pointer, data.shape, BLOCK_WRITE_ALIGNMENT)?;
        for (access, &value) in accesses.into_iter().zip(data.slots.iter()) {
            self.builder.store(access, value);
        }
        Ok(())
    }

    /// Emits the checks on a block's pointer, and returns the access for each component of `shape`.
    /// Component `i` of a lane is the element `i * sub_group_max_size + lane` of the block.
    fn block_accesses(
        &mut self,
        pointer: Pointer,
        shape: Shape,
        alignment: u64,
    ) -> LowerResult<Vec<Access>> {
        self.needs.sub_groups = true;
        if pointer.pointee.shape()?.scalar != shape.scalar {
            let element = Shape::single(shape.scalar);
            return Err(invalid(format!("its pointer must point to {element}")));
        }

        self.builder.push(Op::RequireConvergence(Scope::SubGroup));
        self.require_uniform(Scope::SubGroup, pointer.address);
        let misalignment =
            self.builder
                .int_imm(IntOp::And, SLOT_BITS, pointer.address, alignment - 1);
        self.builder.trap(misalignment, Trap::Misaligned(alignment));

        let own = self.own_lane(Scope::SubGroup);
        let max_size = self.builder.built_in(BuiltIn::SubGroupMaxSize);
        let size = self.builder.built_in(BuiltIn::SubGroupSize);
        let is_partial = self.builder.int(IntOp::Ne, SLOT_BITS, &[size, max_size]);
        self.builder.trap(is_partial, Trap::PartialSubGroup);

        let element_size = u64::from(shape.scalar.bytes());
        let first = self.offset_address_unsigned(pointer.address, own, element_size);
        let mut accesses = Vec::new();
        for i in 0..shape.len as u64 {
            let address = self.offset_address_unsigned(first, max_size, i * element_size);
            accesses.push(Access {
                address,
                ..pointer.access(0, shape.scalar, 1)
            });
        }
        Ok(accesses)
    }

    /// Lowers OpGroupAsyncCopy, and returns its event.
    pub(super) fn async_copy(&mut self, inst: &Inst) -> LowerResult<Slot> {
        let scope = self.begin_group_operation(inst)?;
        let target = self.pointer_operand(inst, 1)?.require_writable()?;
        let source = self.pointer_operand(inst, 2)?;
        if scope != Scope::Group
            || !self
                .declarations
                .same_type(&target.pointee, &source.pointee)
        {
            return Err(invalid(
                "its scope is Workgroup, and its pointers point to one type",
            ));
        }
        target.pointee.check_supported()?;

        let count = self.int_operand(inst, 3)?.slot;
        let stride = self.int_operand(inst, 4)?.slot;
        for operand in [target.address, source.address, count, stride] {
            self.require_uniform(scope, operand);
        }

        let is_zero = self.builder.int_imm(IntOp::Eq, SLOT_BITS, stride, 0);
        self.builder.trap(is_zero, Trap::ZeroStride);

        // Translators have written a null event in several types.
        let event = match self.operand(inst, 5)?.slots[..] {
            [event] => event,
            _ => return Err(invalid("its last operand must be an event")),
        };

        // The stride applies to the side that is not in local memory.
        let element_size = self.builder.constant(target.pointee.size);
        let stride = self
            .builder
            .int(IntOp::Mul, SLOT_BITS, &[stride, element_size]);
        let (target_stride, source_stride) = match target.space {
            AddressSpace::Local => (element_size, stride),
            _ => (stride, element_size),
        };
        Ok(self.builder.define(|to| {
            Op::AsyncCopy(Box::new(AsyncCopy {
                to,
                event,
                target: target.byte_access(target.pointee.alignment),
                source: source.byte_access(source.pointee.alignment),
                element_size: target.pointee.size,
                count,
                target_stride,
                source_stride,
            }))
        }))
    }

    /// Lowers OpGroupWaitEvents, which completes copies and orders no other access.
    pub(super) fn wait_events(&mut self, inst: &Inst) -> LowerResult<()> {
        self.begin_group_operation(inst)?;
        let count = self.int_operand(inst, 1)?.slot;
        let event = Scalar::Int(self.declarations.pointer_bits);
        let events = self.pointer_operand(inst, 2)?.access(0, event, 1);
        self.builder.push(Op::WaitEvents { count, events });
        Ok(())
    }
}

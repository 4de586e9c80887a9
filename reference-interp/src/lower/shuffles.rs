//! Broadcasts and shuffles, in which each lane reads the value of another lane of its group.

use rspirv::spirv::Op as Opcode;

use super::builder::SLOT_BITS;
use super::built_ins::AXES;
use super::{Inst, LowerResult, Lowerer, invalid};
use crate::integer::{IntOp, all_ones};
use crate::program::{BuiltIn, Op, Scope, Slot, Trap};

impl Lowerer<'_> {
    /// Lowers OpGroupBroadcast, which names the source by a local id of up to three components.
    pub(super) fn broadcast(&mut self, inst: &Inst) -> LowerResult<Vec<Slot>> {
        let scope = self.begin_group_operation(inst)?;
        let local_id = self.components(inst, 2)?;
        // The id may be made of integers of any width.
        local_id.shape.int_bits()?;
        let max_components = if scope == Scope::Group { AXES } else { 1 };
        if local_id.shape.len > max_components {
            return Err(invalid("its local id has too many components"));
        }

        // The linear id is `(z * size_y + y) * size_x + x`.
        let mut source = self.builder.constant(0);
        for (axis, &component) in local_id.slots.iter().enumerate().rev() {
            let size = match scope {
                Scope::Group => self.builder.built_in(BuiltIn::GroupSize(axis)),
                _ => self.builder.built_in(BuiltIn::SubGroupSize),
            };
            let is_outside = self.builder.int(IntOp::ULe, SLOT_BITS, &[size, component]);
            self.builder.trap(is_outside, Trap::NoSuchLane);
            self.require_uniform(scope, component);
            let scaled = self.builder.int(IntOp::Mul, SLOT_BITS, &[source, size]);
            source = self
                .builder
                .int(IntOp::Add, SLOT_BITS, &[scaled, component]);
        }
        self.shuffle_operand(inst, 1, scope, source)
    }

    pub(super) fn non_uniform_shuffle(&mut self, inst: &Inst) -> LowerResult<Vec<Slot>> {
        let scope = self.begin_group_operation(inst)?;
        let own = self.own_lane(scope);
        // Depending on the opcode, the operand is a lane, a mask or a distance.
        let operand = match inst.op {
            Opcode::GroupNonUniformBroadcastFirst => self.first_active_lane(scope),
            _ => self.int_operand(inst, 2)?.slot,
        };
        if matches!(
            inst.op,
            Opcode::GroupNonUniformBroadcast | Opcode::GroupNonUniformRotateKHR
        ) {
            self.require_uniform(scope, operand);
        }

        let mut own_with_operand = |op| self.builder.int(op, SLOT_BITS, &[own, operand]);
        let source = match inst.op {
            Opcode::GroupNonUniformShuffleXor => own_with_operand(IntOp::Xor),
            Opcode::GroupNonUniformShuffleUp => own_with_operand(IntOp::Sub),
            Opcode::GroupNonUniformShuffleDown => own_with_operand(IntOp::Add),
            Opcode::GroupNonUniformRotateKHR => self.rotated_lane(inst, own, operand)?,
            _ => operand,
        };
        self.shuffle_operand(inst, 1, scope, source)
    }

    /// Emits the lane that is `delta` after `own`, wrapping within the cluster or the sub-group.
    fn rotated_lane(&mut self, inst: &Inst, own: Slot, delta: Slot) -> LowerResult<Slot> {
        let has_cluster_size = inst.operands.len() != 3;
        let size = if has_cluster_size {
            let size = self.cluster_size(inst, 3)?;
            self.builder.constant(size)
        } else {
            self.builder.built_in(BuiltIn::SubGroupMaxSize)
        };
        let low_bits = self.builder.int_imm(IntOp::Sub, SLOT_BITS, size, 1);
        let moved = self.builder.int(IntOp::Add, SLOT_BITS, &[own, delta]);
        Ok(self.bit_select(SLOT_BITS, [own, moved, low_bits]))
    }

    /// Lowers the shuffles of SPV_INTEL_subgroups, which have no scope operand.
    pub(super) fn intel_shuffle(&mut self, inst: &Inst) -> LowerResult<Vec<Slot>> {
        self.needs.sub_groups = true;
        let scope = Scope::SubGroup;
        let own = self.own_lane(scope);
        let size = self.builder.built_in(BuiltIn::SubGroupMaxSize);
        let operand = self.int_operand(inst, inst.operands.len() - 1)?.slot;

        match inst.op {
            Opcode::SubgroupShuffleINTEL => self.shuffle_operand(inst, 0, scope, operand),
            Opcode::SubgroupShuffleXorINTEL => {
                let source = self.builder.int(IntOp::Xor, SLOT_BITS, &[own, operand]);
                self.shuffle_operand(inst, 0, scope, source)
            }
            Opcode::SubgroupShuffleDownINTEL => {
                let index = self.builder.int(IntOp::Add, SLOT_BITS, &[own, operand]);
                self.shuffle_two_operands(inst, index, size)
            }
            // OpSubgroupShuffleUpINTEL counts back from the lane's own place in the second operand.
            _ => {
                let start = self.builder.int(IntOp::Add, SLOT_BITS, &[own, size]);
                let index = self.builder.int(IntOp::Sub, SLOT_BITS, &[start, operand]);
                self.shuffle_two_operands(inst, index, size)
            }
        }
    }

    /// Reads lane `index` of the first two operands, laid end to end with `size` lanes each.
    fn shuffle_two_operands(
        &mut self,
        inst: &Inst,
        index: Slot,
        size: Slot,
    ) -> LowerResult<Vec<Slot>> {
        let is_in_first = self.builder.int(IntOp::ULt, SLOT_BITS, &[index, size]);
        let index_in_second = self.builder.int(IntOp::Sub, SLOT_BITS, &[index, size]);
        let first = self.shuffle_operand(inst, 0, Scope::SubGroup, index)?;
        let second = self.shuffle_operand(inst, 1, Scope::SubGroup, index_in_second)?;

        let bits = inst.ty.shape()?.scalar.bits();
        let choose = |(a, b)| self.builder.select(bits, is_in_first, a, b);
        Ok(first.into_iter().zip(second).map(choose).collect())
    }

    /// Reads the operand at `position`, which has the result's type, from the lane `source`.
    fn shuffle_operand(
        &mut self,
        inst: &Inst,
        position: usize,
        scope: Scope,
        source: Slot,
    ) -> LowerResult<Vec<Slot>> {
        let shape = inst.ty.shape()?;
        let values = self.operand_of_shape(inst, position, shape)?;
        let read = |&value| self.read_lane(scope, shape.scalar.bits(), value, source);
        Ok(values.iter().map(read).collect())
    }

    /// Emits a read of `value` from the lane `source` of the group.
    pub(super) fn read_lane(&mut self, scope: Scope, bits: u32, value: Slot, source: Slot) -> Slot {
        self.builder.define(|to| Op::Shuffle {
            to,
            value,
            source,
            scope,
            bits: all_ones(bits),
        })
    }
}

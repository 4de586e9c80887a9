//! Ballots, which hold one bit for each lane of a sub-group.
//!
//! SPIR-V gives a ballot four 32-bit words. A sub-group has at most 64 lanes, so the lower two are
//! handled as one mask in a single slot, and the upper two are zero.

use rspirv::spirv::Op as Opcode;

use super::builder::{BOOL_BITS, SLOT_BITS};
use super::groups::MAX_SUB_GROUP_SIZE;
use super::types::Shape;
use super::{Inst, LowerResult, Lowerer};
use crate::integer::IntOp;
use crate::program::{BuiltIn, Scalar, ScanKind, Scope, Slot, UndefReason};

const WORD_BITS: u32 = 32;
const BALLOT: Shape = Shape {
    scalar: Scalar::Int(WORD_BITS),
    len: 4,
};

/// A ballot operand, as a mask.
struct Ballot {
    /// The mask as the kernel gave it.
    given: Slot,
    /// The mask without the bits of lanes that the sub-group does not have.
    trimmed: Slot,
    /// A bool: whether the mask has a bit for a lane that only a full sub-group would have. OpenCL C
    /// counts such bits, and SPIR-V does not.
    has_absent_lanes: Slot,
}

impl Lowerer<'_> {
    pub(super) fn ballot(&mut self, inst: &Inst) -> LowerResult<Vec<Slot>> {
        inst.require_result(BALLOT)?;
        let scope = self.begin_group_operation(inst)?;
        let vote = self.scalar_operand(inst, 1, Scalar::Bool)?;
        let own = self.own_lane(scope);
        let bit = self.builder.int(IntOp::Shl, SLOT_BITS, &[vote, own]);
        let mask = self.reduce_ints(scope, IntOp::Or, SLOT_BITS, bit);
        Ok(self.ballot_from_mask(mask))
    }

    /// Lowers a read of one bit of a ballot: that of a given lane, or else the lane's own.
    pub(super) fn ballot_bit(&mut self, inst: &Inst) -> LowerResult<Slot> {
        let scope = self.begin_group_operation(inst)?;
        let ballot = self.ballot_operand(inst, 1)?;
        inst.require_result(Shape::BOOL)?;
        let lane = match inst.op {
            Opcode::GroupNonUniformInverseBallot => {
                self.require_uniform(scope, ballot.trimmed);
                self.own_lane(scope)
            }
            _ => self.int_operand(inst, 2)?.slot,
        };

        let builder = &mut self.builder;
        let shifted = builder.int(IntOp::Shr, SLOT_BITS, &[ballot.given, lane]);
        let size = builder.built_in(BuiltIn::SubGroupMaxSize);
        let bit = builder.int_imm(IntOp::And, SLOT_BITS, shifted, 1);
        let is_outside = builder.int(IntOp::ULe, SLOT_BITS, &[size, lane]);
        Ok(builder.make_undefined(bit, BOOL_BITS, is_outside, UndefReason::InactiveLane))
    }

    pub(super) fn ballot_bit_count(&mut self, inst: &Inst) -> LowerResult<Slot> {
        self.begin_group_operation(inst)?;
        let ballot = self.ballot_operand(inst, 2)?;
        let mask = ballot.trimmed;
        let bits = inst.ty.shape()?.int_bits()?;

        let own = self.own_lane_mask();
        let below = self.builder.int_imm(IntOp::Sub, SLOT_BITS, own, 1);
        let counted_lanes = match self.scan_kind(inst)? {
            ScanKind::Exclusive => below,
            ScanKind::Inclusive => self.builder.int(IntOp::Or, SLOT_BITS, &[below, own]),
            ScanKind::Reduce | ScanKind::Cluster(_) => {
                let count = self.builder.int(IntOp::CountOnes, SLOT_BITS, &[mask]);
                return Ok(self.builder.make_open(count, bits, ballot.has_absent_lanes));
            }
        };
        let counted = self
            .builder
            .int(IntOp::And, SLOT_BITS, &[mask, counted_lanes]);
        Ok(self.builder.int(IntOp::CountOnes, SLOT_BITS, &[counted]))
    }

    /// Lowers the search for a ballot's lowest or highest set bit, which is undefined if none is.
    pub(super) fn ballot_find_bit(&mut self, inst: &Inst) -> LowerResult<Slot> {
        self.begin_group_operation(inst)?;
        let ballot = self.ballot_operand(inst, 1)?;
        let mask = ballot.trimmed;
        let bits = inst.ty.shape()?.int_bits()?;

        let builder = &mut self.builder;
        let index = if inst.op == Opcode::GroupNonUniformBallotFindLSB {
            builder.int(IntOp::TrailingZeros, SLOT_BITS, &[mask])
        } else {
            // For a count of at most 63, the exclusive or subtracts it from 63.
            let zeros = builder.int(IntOp::LeadingZeros, SLOT_BITS, &[mask]);
            let index = builder.int_imm(IntOp::Xor, SLOT_BITS, zeros, MAX_SUB_GROUP_SIZE - 1);
            builder.make_open(index, bits, ballot.has_absent_lanes)
        };
        let is_empty = builder.int_imm(IntOp::Eq, SLOT_BITS, mask, 0);
        Ok(builder.make_undefined(index, bits, is_empty, UndefReason::NoBitSet))
    }

    fn ballot_operand(&mut self, inst: &Inst, position: usize) -> LowerResult<Ballot> {
        let words = self.operand_of_shape(inst, position, BALLOT)?;
        let given = self.repack(&words[..2], WORD_BITS, SLOT_BITS)[0];
        let own_lanes = self.lanes_mask(BuiltIn::SubGroupSize);
        let all_lanes = self.lanes_mask(BuiltIn::SubGroupMaxSize);

        let trimmed = self.builder.int(IntOp::And, SLOT_BITS, &[given, own_lanes]);
        let in_full = self.builder.int(IntOp::And, SLOT_BITS, &[given, all_lanes]);
        let has_absent_lanes = self.builder.int(IntOp::Ne, SLOT_BITS, &[trimmed, in_full]);
        Ok(Ballot {
            given,
            trimmed,
            has_absent_lanes,
        })
    }

    /// Splits a mask into the four words of a ballot.
    pub(super) fn ballot_from_mask(&mut self, mask: Slot) -> Vec<Slot> {
        let mut words = self.repack(&[mask], SLOT_BITS, WORD_BITS);
        words.resize(BALLOT.len, self.builder.constant(0));
        words
    }

    /// Emits the mask in which only the lane's own bit is set.
    pub(super) fn own_lane_mask(&mut self) -> Slot {
        let one = self.builder.constant(1);
        let own = self.own_lane(Scope::SubGroup);
        self.builder.int(IntOp::Shl, SLOT_BITS, &[one, own])
    }

    /// Emits the mask with one bit for each lane of a sub-group of this size.
    pub(super) fn lanes_mask(&mut self, size: BuiltIn) -> Slot {
        let max_size = self.builder.constant(MAX_SUB_GROUP_SIZE);
        let size = self.builder.built_in(size);
        let ones = self.builder.constant(u64::MAX);
        let absent_lanes = self.builder.int(IntOp::Sub, SLOT_BITS, &[max_size, size]);
        self.builder
            .int(IntOp::Shr, SLOT_BITS, &[ones, absent_lanes])
    }
}

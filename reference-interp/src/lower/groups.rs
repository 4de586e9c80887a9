//! Work-group and sub-group instructions, all built from three steps: requiring convergence,
//! reducing and shuffling.
//!
//! Votes and reductions are lowered here. The other instructions continue in
//! [`shuffles`](super::shuffles), [`ballots`](super::ballots),
//! [`group_memory`](super::group_memory), [`matrices`](super::matrices) and
//! [`blocks_2d`](super::blocks_2d).

use rspirv::spirv::{GroupOperation, Op as Opcode};

use super::builder::{BOOL_BITS, SLOT_BITS};
use super::types::Shape;
use super::{FamilyResult, Inst, LowerResult, Lowerer, invalid};
use crate::float::{Class, FloatFlags, FloatOp, Maths, Precision, Relations};
use crate::integer::{IntOp, all_ones};
use crate::program::{BuiltIn, Op, Pure, Scalar, ScanKind, Scope, Slot, Trap, UndefReason};
use crate::spirv::Operand;

/// The most lanes that a sub-group can have, so that a mask of them fits a slot.
pub(super) const MAX_SUB_GROUP_SIZE: u64 = 64;

/// The operation with which a reduction or a scan combines values.
#[derive(Clone, Copy)]
enum Reduction {
    Int(IntOp),
    Logical(IntOp),
    Float { op: FloatOp, identity: f64 },
}

impl Lowerer<'_> {
    pub(super) fn lower_group(&mut self, inst: &Inst) -> FamilyResult {
        use Opcode::*;

        if let Some(reduction) = reduction_of(inst.op) {
            return self.group_reduction(inst, reduction).map(Some);
        }
        let slots = match inst.op {
            GroupAll | GroupNonUniformAll => vec![self.vote(inst, IntOp::And)?],
            GroupAny | GroupNonUniformAny => vec![self.vote(inst, IntOp::Or)?],
            GroupNonUniformElect => vec![self.elect(inst)?],
            GroupNonUniformAllEqual => vec![self.all_equal(inst)?],

            GroupBroadcast => self.broadcast(inst)?,
            GroupNonUniformBroadcastFirst
            | GroupNonUniformBroadcast
            | GroupNonUniformShuffle
            | GroupNonUniformShuffleXor
            | GroupNonUniformShuffleUp
            | GroupNonUniformShuffleDown
            | GroupNonUniformRotateKHR => self.non_uniform_shuffle(inst)?,
            SubgroupShuffleINTEL
            | SubgroupShuffleXorINTEL
            | SubgroupShuffleUpINTEL
            | SubgroupShuffleDownINTEL => self.intel_shuffle(inst)?,

            GroupNonUniformBallot => self.ballot(inst)?,
            GroupNonUniformInverseBallot | GroupNonUniformBallotBitExtract => {
                vec![self.ballot_bit(inst)?]
            }
            GroupNonUniformBallotBitCount => vec![self.ballot_bit_count(inst)?],
            GroupNonUniformBallotFindLSB | GroupNonUniformBallotFindMSB => {
                vec![self.ballot_find_bit(inst)?]
            }

            SubgroupBlockReadINTEL => self.block_read(inst)?,
            SubgroupBlockWriteINTEL => {
                self.block_write(inst)?;
                Vec::new()
            }
            SubgroupBlockPrefetchINTEL => {
                self.pointer_operand(inst, 0)?;
                Vec::new()
            }
            Subgroup2DBlockLoadINTEL
            | Subgroup2DBlockLoadTransformINTEL
            | Subgroup2DBlockLoadTransposeINTEL
            | Subgroup2DBlockPrefetchINTEL
            | Subgroup2DBlockStoreINTEL => {
                self.block_2d_instruction(inst)?;
                Vec::new()
            }
            SubgroupMatrixMultiplyAccumulateINTEL => self.matrix_instruction(inst)?,
            GroupAsyncCopy => vec![self.async_copy(inst)?],
            GroupWaitEvents => {
                self.wait_events(inst)?;
                Vec::new()
            }
            _ => return Ok(None),
        };
        Ok(Some(slots))
    }

    /// Returns the execution scope of a group instruction. Unless the instruction is one of the
    /// non-uniform ones, this also emits the check that the whole group executes it.
    pub(super) fn begin_group_operation(&mut self, inst: &Inst) -> LowerResult<Scope> {
        let scope = self.execution_scope(inst)?;
        let is_non_uniform = format!("{:?}", inst.op).contains("NonUniform");
        if !is_non_uniform {
            self.builder.push(Op::RequireConvergence(scope));
        } else if scope != Scope::SubGroup {
            return Err(invalid(
                "the scope of a non-uniform instruction is Subgroup",
            ));
        }
        Ok(scope)
    }

    /// Returns each lane's index within its group.
    pub(super) fn own_lane(&mut self, scope: Scope) -> Slot {
        match scope {
            Scope::Group => self.builder.built_in(BuiltIn::LocalLinearId),
            _ => self.builder.built_in(BuiltIn::SubGroupLocalId),
        }
    }

    /// Emits the index of the group's first active lane.
    pub(super) fn first_active_lane(&mut self, scope: Scope) -> Slot {
        let own = self.own_lane(scope);
        self.reduce_ints(scope, IntOp::UMin, SLOT_BITS, own)
    }

    /// Emits the reduction of `value` over the group's active lanes.
    pub(super) fn reduce_ints(&mut self, scope: Scope, op: IntOp, bits: u32, value: Slot) -> Slot {
        self.builder.define(|to| Op::Reduce {
            to,
            value,
            scope,
            combine: Pure::Int(op, bits),
            identity: 0,
            over: ScanKind::Reduce,
        })
    }

    /// Emits a trap for when `value` differs among the group's active lanes.
    pub(super) fn require_uniform(&mut self, scope: Scope, value: Slot) {
        if self.builder.as_constant(value).is_some() {
            return;
        }
        let least = self.reduce_ints(scope, IntOp::UMin, SLOT_BITS, value);
        let differs = self.builder.int(IntOp::Ne, SLOT_BITS, &[value, least]);
        self.builder.trap(differs, Trap::NotUniform);
    }

    fn vote(&mut self, inst: &Inst, op: IntOp) -> LowerResult<Slot> {
        inst.require_result(Shape::BOOL)?;
        let scope = self.begin_group_operation(inst)?;
        let predicate = self.scalar_operand(inst, 1, Scalar::Bool)?;
        Ok(self.reduce_ints(scope, op, BOOL_BITS, predicate))
    }

    fn elect(&mut self, inst: &Inst) -> LowerResult<Slot> {
        inst.require_result(Shape::BOOL)?;
        let scope = self.begin_group_operation(inst)?;
        let own = self.own_lane(scope);
        let first = self.first_active_lane(scope);
        Ok(self.builder.int(IntOp::Eq, SLOT_BITS, &[own, first]))
    }

    /// Lowers OpGroupNonUniformAllEqual, by comparing each lane's value with the first lane's.
    fn all_equal(&mut self, inst: &Inst) -> LowerResult<Slot> {
        inst.require_result(Shape::BOOL)?;
        let scope = self.begin_group_operation(inst)?;
        let operand = self.components(inst, 1)?;
        let first_lane = self.first_active_lane(scope);
        let bits = operand.shape.scalar.bits();

        let mut all_equal = self.builder.constant(1);
        for &value in operand.slots.iter() {
            let first = self.read_lane(scope, bits, value, first_lane);
            let is_equal = match operand.shape.scalar {
                Scalar::Float(format) => {
                    let equal = FloatOp::Compare(Relations::EQUAL);
                    self.builder.float(equal, format, &[value, first])
                }
                _ => self.builder.int(IntOp::Eq, bits, &[value, first]),
            };
            all_equal = self.builder.and(all_equal, is_equal);
        }
        Ok(self.reduce_ints(scope, IntOp::And, BOOL_BITS, all_equal))
    }

    fn group_reduction(&mut self, inst: &Inst, reduction: Reduction) -> LowerResult<Vec<Slot>> {
        let shape = inst.ty.shape()?;
        let (combine, identity) = match reduction {
            Reduction::Logical(op) => {
                inst.require_result(shape.with_scalar(Scalar::Bool))?;
                (Pure::Int(op, BOOL_BITS), int_identity(op, BOOL_BITS))
            }
            Reduction::Int(op) => {
                let bits = shape.int_bits()?;
                (Pure::Int(op, bits), int_identity(op, bits))
            }
            Reduction::Float { op, identity } => {
                // The device may start from the identity, which changes the sign of a zero.
                let flags = FloatFlags {
                    any_zero: true,
                    ..FloatFlags::default()
                };
                let format = shape.float_format()?;
                (Pure::Float(op, format, flags), format.encode(identity))
            }
        };
        let scope = self.begin_group_operation(inst)?;
        let over = self.scan_kind(inst)?;
        let values = self.operand_of_shape(inst, 2, shape)?;

        let builder = &mut self.builder;
        let mut results = Vec::new();
        for &value in values.iter() {
            let mut result = builder.define(|to| Op::Reduce {
                to,
                value,
                scope,
                combine,
                identity,
                over,
            });
            if let Pure::Float(FloatOp::Maths(..), format, _) = combine {
                let is_nan = FloatOp::Is(Class::Nan);
                if matches!(inst.op, Opcode::GroupFMin | Opcode::GroupFMax) {
                    // Nothing says what these two make of a NaN.
                    let own_is_nan = builder.float(is_nan, format, &[value]);
                    let any_is_nan = builder.define(|to| Op::Reduce {
                        to,
                        value: own_is_nan,
                        scope,
                        combine: Pure::Int(IntOp::Or, BOOL_BITS),
                        identity: 0,
                        over,
                    });
                    result = builder.make_open(result, format.bits(), any_is_nan);
                } else {
                    // The others skip NaNs, and are undefined if nothing else is left.
                    let all_are_nan = builder.float(is_nan, format, &[result]);
                    result = builder.make_undefined(
                        result,
                        format.bits(),
                        all_are_nan,
                        UndefReason::BadDomain,
                    );
                }
            }
            results.push(result);
        }
        Ok(results)
    }

    /// Reads an instruction's group operation, which says whose values each lane combines.
    pub(super) fn scan_kind(&mut self, inst: &Inst) -> LowerResult<ScanKind> {
        Ok(match inst.operands.get(1) {
            Some(Operand::GroupOperation(GroupOperation::Reduce)) => ScanKind::Reduce,
            Some(Operand::GroupOperation(GroupOperation::InclusiveScan)) => ScanKind::Inclusive,
            Some(Operand::GroupOperation(GroupOperation::ExclusiveScan)) => ScanKind::Exclusive,
            Some(Operand::GroupOperation(GroupOperation::ClusteredReduce)) => {
                ScanKind::Cluster(self.cluster_size(inst, 3)? as usize)
            }
            _ => return Err(invalid("a kernel cannot use this group operation")),
        })
    }

    /// Reads a cluster size, and emits a trap unless it is a power of two that fits a sub-group.
    pub(super) fn cluster_size(&mut self, inst: &Inst, position: usize) -> LowerResult<u64> {
        let operand = self.int_operand(inst, position)?.slot;
        let Some(size) = self.builder.as_constant(operand) else {
            return Err(invalid("its cluster size must be a constant"));
        };
        let max_size = self.builder.built_in(BuiltIn::SubGroupMaxSize);
        let is_invalid = if size.is_power_of_two() {
            self.builder
                .int(IntOp::ULt, SLOT_BITS, &[max_size, operand])
        } else {
            self.builder.constant(1)
        };
        self.builder.trap(is_invalid, Trap::ClusterSize);
        Ok(size.clamp(1, MAX_SUB_GROUP_SIZE))
    }
}

/// Returns how an instruction combines values, or `None` if it is not a reduction or a scan.
fn reduction_of(op: Opcode) -> Option<Reduction> {
    use Opcode::*;

    let float = |op, identity| Reduction::Float { op, identity };
    let maths = |function| FloatOp::Maths(function, Precision::Full);
    Some(match op {
        GroupIAdd | GroupNonUniformIAdd => Reduction::Int(IntOp::Add),
        GroupIMulKHR | GroupNonUniformIMul => Reduction::Int(IntOp::Mul),
        GroupUMin | GroupNonUniformUMin => Reduction::Int(IntOp::UMin),
        GroupSMin | GroupNonUniformSMin => Reduction::Int(IntOp::SMin),
        GroupUMax | GroupNonUniformUMax => Reduction::Int(IntOp::UMax),
        GroupSMax | GroupNonUniformSMax => Reduction::Int(IntOp::SMax),
        GroupBitwiseAndKHR | GroupNonUniformBitwiseAnd => Reduction::Int(IntOp::And),
        GroupBitwiseOrKHR | GroupNonUniformBitwiseOr => Reduction::Int(IntOp::Or),
        GroupBitwiseXorKHR | GroupNonUniformBitwiseXor => Reduction::Int(IntOp::Xor),
        GroupLogicalAndKHR | GroupNonUniformLogicalAnd => Reduction::Logical(IntOp::And),
        GroupLogicalOrKHR | GroupNonUniformLogicalOr => Reduction::Logical(IntOp::Or),
        GroupLogicalXorKHR | GroupNonUniformLogicalXor => Reduction::Logical(IntOp::Xor),
        GroupFAdd | GroupNonUniformFAdd => float(FloatOp::Add, 0.0),
        GroupFMulKHR | GroupNonUniformFMul => float(FloatOp::Mul, 1.0),
        GroupFMin | GroupNonUniformFMin => float(maths(Maths::Fmin), f64::INFINITY),
        GroupFMax | GroupNonUniformFMax => float(maths(Maths::Fmax), f64::NEG_INFINITY),
        _ => return None,
    })
}

/// Returns the identity of an integer operation, which an exclusive scan gives to its first lane.
fn int_identity(op: IntOp, bits: u32) -> u64 {
    match op {
        IntOp::Mul => 1,
        IntOp::And | IntOp::UMin => all_ones(bits),
        IntOp::SMin => all_ones(bits) >> 1,
        IntOp::SMax => 1 << (bits - 1),
        _ => 0,
    }
}

//! Work-group and sub-group instructions, all built from three steps: converge, reduce and shuffle.

use rspirv::spirv::{GroupOperation, Op as Spv};

use super::operands::Pointer;
use super::types::Shape;
use super::{Attempt, Inst, Lowered, Lowerer, invalid};
use crate::float::{Class, FloatFlags, FloatOp, Maths, Precision, Relations};
use crate::integer::{IntOp, all_ones};
use crate::program::{
    Access, BuiltIn, CopyMemory, Op, Pure, Scalar, ScanKind, Scope, Semantics, Slot, Strided, Trap,
    UndefReason,
};
use crate::spirv::Operand;

const BOOL: Shape = Shape {
    scalar: Scalar::Bool,
    len: 1,
};
const BALLOT: Shape = Shape {
    scalar: Scalar::Int(32),
    len: 4,
};

impl Lowerer<'_> {
    pub(super) fn groups(&mut self, inst: &Inst) -> Attempt {
        use Spv::*;
        let is_uniform = !format!("{:?}", inst.op).contains("NonUniform");
        Ok(Some(match inst.op {
            GroupAll | GroupAny | GroupNonUniformAll | GroupNonUniformAny => {
                inst.returns(BOOL)?;
                let (scope, value) = (
                    self.meet(inst, is_uniform)?,
                    self.scalar(inst, 1, Scalar::Bool)?,
                );
                let op = if matches!(inst.op, GroupAll | GroupNonUniformAll) {
                    IntOp::And
                } else {
                    IntOp::Or
                };
                vec![self.over_all(scope, op, 1, value)]
            }
            GroupNonUniformElect => {
                inst.returns(BOOL)?;
                let scope = self.meet(inst, false)?;
                let lanes = [self.own_lane(scope), self.first_lane(scope)];
                vec![self.b.int(IntOp::Eq, 64, &lanes)]
            }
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
            SubgroupBlockReadINTEL => {
                let pointer = self.pointer(inst, 0)?;
                let accesses = self.block_accesses(pointer, inst.ty.numeric()?, 4)?;
                accesses
                    .into_iter()
                    .map(|access| self.b.define(|to| Op::Load { to, access }))
                    .collect()
            }
            SubgroupBlockWriteINTEL => {
                let (pointer, data) = (self.pointer(inst, 0)?.writable()?, self.lanes(inst, 1)?);
                for (access, &value) in self
                    .block_accesses(pointer, data.shape, 16)?
                    .into_iter()
                    .zip(data.slots.iter())
                {
                    self.b.push(Op::Store {
                        value,
                        access,
                        fourth_lane: false,
                    });
                }
                Vec::new()
            }
            SubgroupBlockPrefetchINTEL => self.pointer(inst, 0).map(|_| Vec::new())?,
            GroupNonUniformBallot => {
                inst.returns(BALLOT)?;
                let (scope, vote) = (self.meet(inst, false)?, self.scalar(inst, 1, Scalar::Bool)?);
                let shift = [vote, self.own_lane(scope)];
                let bit = self.b.int(IntOp::Shl, 64, &shift);
                let mask = self.over_all(scope, IntOp::Or, 64, bit);
                self.ballot_words(mask)
            }
            GroupNonUniformInverseBallot
            | GroupNonUniformBallotBitExtract
            | GroupNonUniformBallotBitCount
            | GroupNonUniformBallotFindLSB
            | GroupNonUniformBallotFindMSB => vec![self.read_ballot(inst)?],
            GroupAsyncCopy => self.async_copy(inst)?,
            GroupWaitEvents => {
                let execution_scope = Some(self.meet(inst, true)?);
                let [scope, semantics] =
                    [2, Semantics::LOCAL | Semantics::GLOBAL].map(|word| self.b.constant(word));
                self.b.push(Op::Fence {
                    execution_scope,
                    scope,
                    semantics,
                });
                Vec::new()
            }
            _ => return self.group_arithmetic(inst, is_uniform),
        }))
    }

    /// The instruction's scope. All of that group must execute a `uniform` instruction.
    fn meet(&mut self, inst: &Inst, uniform: bool) -> Lowered<Scope> {
        let scope = self.execution_scope(inst, 0)?;
        if uniform {
            self.b.push(Op::RequireConvergence(scope));
        } else if scope != Scope::SubGroup {
            return Err(invalid(
                "the scope of a non-uniform instruction is Subgroup",
            ));
        }
        Ok(scope)
    }

    fn own_lane(&mut self, scope: Scope) -> Slot {
        self.b.built_in(if scope == Scope::Group {
            BuiltIn::LocalLinearId
        } else {
            BuiltIn::SubGroupLocalId
        })
    }

    fn first_lane(&mut self, scope: Scope) -> Slot {
        let own = self.own_lane(scope);
        self.over_all(scope, IntOp::UMin, 64, own)
    }

    fn over_all(&mut self, scope: Scope, op: IntOp, bits: u32, value: Slot) -> Slot {
        self.b.define(|to| Op::Reduce {
            to,
            value,
            scope,
            combine: Pure::Int(op, bits),
            identity: 0,
            over: ScanKind::Reduce,
        })
    }

    fn require_uniform(&mut self, scope: Scope, value: Slot) {
        if self.b.known(value).is_none() {
            let least = self.over_all(scope, IntOp::UMin, 64, value);
            let differs = self.b.int(IntOp::Ne, 64, &[value, least]);
            self.b.trap(differs, Trap::NotUniform);
        }
    }

    /// The operand at `position`, as lane `source` has it.
    fn shuffled(
        &mut self,
        inst: &Inst,
        position: usize,
        scope: Scope,
        source: Slot,
    ) -> Lowered<Vec<Slot>> {
        let shape = inst.ty.numeric()?;
        let (values, bits) = (
            self.shaped(inst, position, shape)?,
            all_ones(shape.scalar.bits()),
        );
        Ok(values
            .iter()
            .map(|&value| {
                self.b.define(|to| Op::Shuffle {
                    to,
                    value,
                    source,
                    scope,
                    bits,
                })
            })
            .collect())
    }

    fn all_equal(&mut self, inst: &Inst) -> Lowered<Slot> {
        inst.returns(BOOL)?;
        let (scope, values) = (self.meet(inst, false)?, self.lanes(inst, 1)?);
        let (source, bits) = (self.first_lane(scope), values.shape.scalar.bits());
        let mut all = self.b.constant(1);
        for &value in values.slots.iter() {
            let first = self.b.define(|to| Op::Shuffle {
                to,
                value,
                source,
                scope,
                bits: all_ones(bits),
            });
            let equal = match values.shape.scalar {
                Scalar::Float(format) => {
                    self.b
                        .float(FloatOp::Compare(Relations::EQUAL), format, &[value, first])
                }
                _ => self.b.int(IntOp::Eq, bits, &[value, first]),
            };
            all = self.b.both(all, equal);
        }
        Ok(self.over_all(scope, IntOp::And, 1, all))
    }

    fn broadcast(&mut self, inst: &Inst) -> Lowered<Vec<Slot>> {
        let (scope, id) = (self.meet(inst, true)?, self.lanes(inst, 2)?);
        id.shape.int_bits()?;
        if id.shape.len > if scope == Scope::Group { 3 } else { 1 } {
            return Err(invalid("its local id has too many components"));
        }
        let mut source = self.b.constant(0);
        for (axis, &component) in id.slots.iter().enumerate().rev() {
            let size = self.b.built_in(if scope == Scope::Group {
                BuiltIn::GroupSize(axis)
            } else {
                BuiltIn::SubGroupSize
            });
            let outside = self.b.int(IntOp::ULe, 64, &[size, component]);
            self.b.trap(outside, Trap::NoSuchLane);
            self.require_uniform(scope, component);
            let rows = self.b.int(IntOp::Mul, 64, &[source, size]);
            source = self.b.int(IntOp::Add, 64, &[rows, component]);
        }
        self.shuffled(inst, 1, scope, source)
    }

    fn non_uniform_shuffle(&mut self, inst: &Inst) -> Lowered<Vec<Slot>> {
        let scope = self.meet(inst, false)?;
        let own = self.own_lane(scope);
        let operand = if inst.op == Spv::GroupNonUniformBroadcastFirst {
            self.first_lane(scope)
        } else {
            self.integer(inst, 2)?.0
        };
        if matches!(
            inst.op,
            Spv::GroupNonUniformBroadcast | Spv::GroupNonUniformRotateKHR
        ) {
            self.require_uniform(scope, operand);
        }
        let source = match inst.op {
            Spv::GroupNonUniformShuffleXor => self.b.int(IntOp::Xor, 64, &[own, operand]),
            Spv::GroupNonUniformShuffleUp => self.b.int(IntOp::Sub, 64, &[own, operand]),
            Spv::GroupNonUniformShuffleDown => self.b.int(IntOp::Add, 64, &[own, operand]),
            Spv::GroupNonUniformRotateKHR => {
                let size = match inst.operands.len() {
                    3 => self.b.built_in(BuiltIn::SubGroupMaxSize),
                    _ => self
                        .cluster_size(inst, 3)
                        .map(|size| self.b.constant(size))?,
                };
                let (within, moved) = (
                    self.b.with(IntOp::Sub, 64, size, 1),
                    self.b.int(IntOp::Add, 64, &[own, operand]),
                );
                self.blend(64, [own, moved, within])
            }
            _ => operand,
        };
        self.shuffled(inst, 1, scope, source)
    }

    fn intel_shuffle(&mut self, inst: &Inst) -> Lowered<Vec<Slot>> {
        self.needs.sub_groups = true;
        let scope = Scope::SubGroup;
        let (own, size) = (
            self.own_lane(scope),
            self.b.built_in(BuiltIn::SubGroupMaxSize),
        );
        let (operand, _) = self.integer(inst, inst.operands.len() - 1)?;
        // Up and down index the two operands as if they were one vector.
        let index = match inst.op {
            Spv::SubgroupShuffleINTEL => return self.shuffled(inst, 0, scope, operand),
            Spv::SubgroupShuffleXorINTEL => {
                let source = self.b.int(IntOp::Xor, 64, &[own, operand]);
                return self.shuffled(inst, 0, scope, source);
            }
            Spv::SubgroupShuffleDownINTEL => self.b.int(IntOp::Add, 64, &[own, operand]),
            _ => {
                let own = self.b.int(IntOp::Add, 64, &[own, size]);
                self.b.int(IntOp::Sub, 64, &[own, operand])
            }
        };
        let (in_first, in_second) = (
            self.b.int(IntOp::ULt, 64, &[index, size]),
            self.b.int(IntOp::Sub, 64, &[index, size]),
        );
        let (first, second) = (
            self.shuffled(inst, 0, scope, index)?,
            self.shuffled(inst, 1, scope, in_second)?,
        );
        let bits = inst.ty.numeric()?.scalar.bits();
        Ok(first
            .into_iter()
            .zip(second)
            .map(|(first, second)| self.b.select(bits, in_first, first, second))
            .collect())
    }

    /// Each lane's components lie a sub-group's width apart.
    fn block_accesses(
        &mut self,
        pointer: Pointer,
        shape: Shape,
        alignment: u64,
    ) -> Lowered<Vec<Access>> {
        self.needs.sub_groups = true;
        if pointer.pointee.numeric()?.scalar != shape.scalar {
            return Err(invalid(format!(
                "its pointer must point to {}",
                Shape::one(shape.scalar)
            )));
        }
        self.b.push(Op::RequireConvergence(Scope::SubGroup));
        self.require_uniform(Scope::SubGroup, pointer.address);
        let misaligned = self.b.with(IntOp::And, 64, pointer.address, alignment - 1);
        self.b.trap(misaligned, Trap::Misaligned(alignment));
        let (own, width, size) = (
            self.own_lane(Scope::SubGroup),
            self.b.built_in(BuiltIn::SubGroupMaxSize),
            u64::from(shape.scalar.bytes()),
        );
        let first = self.offset(pointer.address, (own, 64), size);
        let each = |lane| Access {
            address: self.offset(first, (width, 64), lane * size),
            ..pointer.access(0, shape.scalar, 1)
        };
        Ok((0..shape.len as u64).map(each).collect())
    }

    pub(super) fn own_bit(&mut self) -> Slot {
        let operands = [self.b.constant(1), self.own_lane(Scope::SubGroup)];
        self.b.int(IntOp::Shl, 64, &operands)
    }

    /// One bit for each lane that the sub-group has.
    pub(super) fn sub_group_bits(&mut self) -> Slot {
        let operands = [self.b.constant(64), self.b.built_in(BuiltIn::SubGroupSize)];
        let operands = [
            self.b.constant(u64::MAX),
            self.b.int(IntOp::Sub, 64, &operands),
        ];
        self.b.int(IntOp::Shr, 64, &operands)
    }

    /// A sub-group has at most 64 lanes, so the upper two words are zero.
    pub(super) fn ballot_words(&mut self, mask: Slot) -> Vec<Slot> {
        [self.regroup(&[mask], 64, 32), vec![self.b.constant(0); 2]].concat()
    }

    fn read_ballot(&mut self, inst: &Inst) -> Lowered<Slot> {
        let scope = self.meet(inst, false)?;
        let words = self.shaped(
            inst,
            if inst.op == Spv::GroupNonUniformBallotBitCount {
                2
            } else {
                1
            },
            BALLOT,
        )?;
        let operands = [self.regroup(&words[..2], 32, 64)[0], self.sub_group_bits()];
        let mask = self.b.int(IntOp::And, 64, &operands);
        if matches!(
            inst.op,
            Spv::GroupNonUniformInverseBallot | Spv::GroupNonUniformBallotBitExtract
        ) {
            inst.returns(BOOL)?;
            let index = if inst.operands.len() == 2 {
                self.own_lane(scope)
            } else {
                self.integer(inst, 2)?.0
            };
            let (shifted, size) = (
                self.b.int(IntOp::Shr, 64, &[operands[0], index]),
                self.b.built_in(BuiltIn::SubGroupMaxSize),
            );
            let (bit, outside) = (
                self.b.with(IntOp::And, 64, shifted, 1),
                self.b.int(IntOp::ULe, 64, &[size, index]),
            );
            return Ok(self
                .b
                .make_undefined(bit, 1, outside, UndefReason::InactiveLane));
        }
        let bits = inst.ty.numeric()?.int_bits()?;
        let found = match inst.op {
            Spv::GroupNonUniformBallotFindLSB => self.b.int(IntOp::TrailingZeros, 64, &[mask]),
            Spv::GroupNonUniformBallotFindMSB => {
                let zeros = self.b.int(IntOp::LeadingZeros, 64, &[mask]);
                self.b.with(IntOp::Xor, 64, zeros, 63)
            }
            _ => {
                let own = self.own_bit();
                let below = self.b.with(IntOp::Sub, 64, own, 1);
                let counted = match self.span(inst)? {
                    ScanKind::Exclusive => below,
                    ScanKind::Inclusive => self.b.int(IntOp::Or, 64, &[below, own]),
                    ScanKind::Reduce | ScanKind::Cluster(_) => mask,
                };
                let counted = self.b.int(IntOp::And, 64, &[mask, counted]);
                return Ok(self.b.int(IntOp::CountOnes, 64, &[counted]));
            }
        };
        let is_empty = self.b.with(IntOp::Eq, 64, mask, 0);
        Ok(self
            .b
            .make_undefined(found, bits, is_empty, UndefReason::NoBitSet))
    }

    fn cluster_size(&mut self, inst: &Inst, position: usize) -> Lowered<u64> {
        let (slot, _) = self.integer(inst, position)?;
        let size = self
            .b
            .known(slot)
            .ok_or_else(|| invalid("its cluster size must be a constant"))?;
        let most = self.b.built_in(BuiltIn::SubGroupMaxSize);
        let wrong = if size.is_power_of_two() {
            self.b.int(IntOp::ULt, 64, &[most, slot])
        } else {
            self.b.constant(1)
        };
        self.b.trap(wrong, Trap::ClusterSize);
        Ok(size.clamp(1, 64))
    }

    fn span(&mut self, inst: &Inst) -> Lowered<ScanKind> {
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

    fn group_arithmetic(&mut self, inst: &Inst, is_uniform: bool) -> Attempt {
        use Spv::*;
        enum Combine {
            Int(IntOp),
            Logical(IntOp),
            Float(FloatOp, f64),
        }
        let maths = |function| FloatOp::Maths(function, Precision::Full);
        let combine = match inst.op {
            GroupIAdd | GroupNonUniformIAdd => Combine::Int(IntOp::Add),
            GroupIMulKHR | GroupNonUniformIMul => Combine::Int(IntOp::Mul),
            GroupUMin | GroupNonUniformUMin => Combine::Int(IntOp::UMin),
            GroupSMin | GroupNonUniformSMin => Combine::Int(IntOp::SMin),
            GroupUMax | GroupNonUniformUMax => Combine::Int(IntOp::UMax),
            GroupSMax | GroupNonUniformSMax => Combine::Int(IntOp::SMax),
            GroupBitwiseAndKHR | GroupNonUniformBitwiseAnd => Combine::Int(IntOp::And),
            GroupBitwiseOrKHR | GroupNonUniformBitwiseOr => Combine::Int(IntOp::Or),
            GroupBitwiseXorKHR | GroupNonUniformBitwiseXor => Combine::Int(IntOp::Xor),
            GroupLogicalAndKHR | GroupNonUniformLogicalAnd => Combine::Logical(IntOp::And),
            GroupLogicalOrKHR | GroupNonUniformLogicalOr => Combine::Logical(IntOp::Or),
            GroupLogicalXorKHR | GroupNonUniformLogicalXor => Combine::Logical(IntOp::Xor),
            GroupFAdd | GroupNonUniformFAdd => Combine::Float(FloatOp::Add, 0.0),
            GroupFMulKHR | GroupNonUniformFMul => Combine::Float(FloatOp::Mul, 1.0),
            GroupFMin | GroupNonUniformFMin => Combine::Float(maths(Maths::Fmin), f64::INFINITY),
            GroupFMax | GroupNonUniformFMax => {
                Combine::Float(maths(Maths::Fmax), f64::NEG_INFINITY)
            }
            _ => return Ok(None),
        };
        let shape = inst.ty.numeric()?;
        let (combine, identity) = match combine {
            Combine::Logical(op) => inst
                .returns(shape.of(Scalar::Bool))
                .map(|()| (Pure::Int(op, 1), identity(op, 1)))?,
            Combine::Int(op) => shape
                .int_bits()
                .map(|bits| (Pure::Int(op, bits), identity(op, bits)))?,
            Combine::Float(op, identity) => {
                // The device chooses the order, and may start from the identity.
                let any_order = FloatFlags {
                    algebra: !matches!(op, FloatOp::Maths(..)),
                    any_zero: true,
                    ..FloatFlags::default()
                };
                shape
                    .format()
                    .map(|format| (Pure::Float(op, format, any_order), format.encode(identity)))?
            }
        };
        let (scope, over, values) = (
            self.meet(inst, is_uniform)?,
            self.span(inst)?,
            self.shaped(inst, 2, shape)?,
        );
        let each = |&value| {
            let result = self.b.define(|to| Op::Reduce {
                to,
                value,
                scope,
                combine,
                identity,
                over,
            });
            let Pure::Float(FloatOp::Maths(..), format, _) = combine else {
                return result;
            };
            let only_nans = self.b.float(FloatOp::Is(Class::Nan), format, &[result]);
            self.b
                .make_undefined(result, format.bits(), only_nans, UndefReason::BadDomain)
        };
        Ok(Some(values.iter().map(each).collect()))
    }

    /// The copy is made at once. Waiting for it then only orders it before what follows.
    fn async_copy(&mut self, inst: &Inst) -> Lowered<Vec<Slot>> {
        let scope = self.meet(inst, true)?;
        let (target, source) = (self.pointer(inst, 1)?.writable()?, self.pointer(inst, 2)?);
        if scope != Scope::Group || !self.declarations.same(&target.pointee, &source.pointee) {
            return Err(invalid(
                "its scope is Workgroup, and its pointers point to one type",
            ));
        }
        target.pointee.supported()?;
        let (count, stride) = (self.integer(inst, 3)?.0, self.integer(inst, 4)?.0);
        [target.address, source.address, count, stride]
            .into_iter()
            .for_each(|operand| self.require_uniform(scope, operand));
        let bytes = self.b.constant(target.pointee.size);
        let far = self.b.int(IntOp::Mul, 64, &[stride, bytes]);
        let (target_stride, source_stride) =
            if target.space == crate::signature::AddressSpace::Local {
                (bytes, far)
            } else {
                (far, bytes)
            };
        let [target, source] =
            [target, source].map(|side| side.access(0, Scalar::Int(8), side.pointee.alignment));
        let strided = Some(Strided {
            count,
            target_stride,
            source_stride,
        });
        self.b.push(Op::CopyMemory(Box::new(CopyMemory {
            target,
            source,
            bytes,
            strided,
        })));
        Ok(vec![self.b.constant(0)])
    }
}

fn identity(op: IntOp, bits: u32) -> u64 {
    match op {
        IntOp::Mul => 1,
        IntOp::And | IntOp::UMin => all_ones(bits),
        IntOp::SMin => all_ones(bits) >> 1,
        IntOp::SMax => 1 << (bits - 1),
        _ => 0,
    }
}

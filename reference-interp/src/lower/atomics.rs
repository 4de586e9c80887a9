//! Atomics, fences and barriers.

use rspirv::spirv::Op as Spv;

use super::operands::Pointer;
use super::types::Shape;
use super::{Attempt, Inst, Lowered, Lowerer, Stop, invalid};
use crate::float::{FloatFlags, FloatOp, Maths, Precision};
use crate::integer::{IntOp, all_ones};
use crate::program::{Atomic, AtomicKind, Op, Pure, Scalar, Scope, Semantics, Slot};
use crate::signature::AddressSpace;

/// What a kernel's atomics and fences have been so far.
#[derive(Default)]
pub(super) struct Census {
    kind: Option<AtomicKind>,
    has_fence: bool,
}

/// An atomic as an instruction or as a call. `value` is a position among its operands.
#[derive(Clone, Copy)]
pub(super) struct AtomicForm {
    pub op: Spv,
    pub value: usize,
    pub scope: Slot,
    pub semantics: Slot,
}

impl Lowerer<'_> {
    pub(super) fn atomics(&mut self, inst: &Inst) -> Attempt {
        Ok(Some(match inst.op {
            Spv::ControlBarrier => {
                let execution_scope = self.execution_scope(inst, 0)?;
                self.fence(inst, 1, Some(execution_scope))?
            }
            Spv::MemoryBarrier => self.fence(inst, 0, None)?,
            Spv::AtomicLoad
            | Spv::AtomicStore
            | Spv::AtomicExchange
            | Spv::AtomicCompareExchange
            | Spv::AtomicCompareExchangeWeak
            | Spv::AtomicIIncrement
            | Spv::AtomicIDecrement
            | Spv::AtomicIAdd
            | Spv::AtomicISub
            | Spv::AtomicSMin
            | Spv::AtomicUMin
            | Spv::AtomicSMax
            | Spv::AtomicUMax
            | Spv::AtomicAnd
            | Spv::AtomicOr
            | Spv::AtomicXor
            | Spv::AtomicFAddEXT
            | Spv::AtomicFMinEXT
            | Spv::AtomicFMaxEXT
            | Spv::AtomicFlagTestAndSet
            | Spv::AtomicFlagClear => {
                let (scope, semantics) = (self.integer(inst, 1)?.0, self.integer(inst, 2)?.0);
                let compares = matches!(
                    inst.op,
                    Spv::AtomicCompareExchange | Spv::AtomicCompareExchangeWeak
                );
                let value = if compares { 4 } else { 3 };
                let pointer = self.pointer(inst, 0)?;
                self.atomic(
                    inst,
                    pointer,
                    AtomicForm {
                        op: inst.op,
                        value,
                        scope,
                        semantics,
                    },
                )?
            }
            _ => return Ok(None),
        }))
    }

    pub(super) fn execution_scope(&mut self, inst: &Inst, position: usize) -> Lowered<Scope> {
        let (slot, _) = self.integer(inst, position)?;
        match self.b.known(slot).map(Scope::from_word) {
            Some(scope @ (Scope::Group | Scope::SubGroup)) => {
                self.needs.sub_groups |= scope == Scope::SubGroup;
                Ok(scope)
            }
            Some(_) => Err(invalid("an execution scope is Workgroup or Subgroup")),
            None => Err(Stop::Unsupported(
                "an execution scope that is not a constant".into(),
            )),
        }
    }

    fn fence(
        &mut self,
        inst: &Inst,
        first: usize,
        execution_scope: Option<Scope>,
    ) -> Lowered<Vec<Slot>> {
        let (scope, semantics) = (
            self.integer(inst, first)?.0,
            self.integer(inst, first + 1)?.0,
        );
        self.push_fence(execution_scope, scope, semantics);
        Ok(Vec::new())
    }

    /// With a `execution_scope`, a barrier.
    pub(super) fn push_fence(
        &mut self,
        execution_scope: Option<Scope>,
        scope: Slot,
        semantics: Slot,
    ) {
        execution_scope
            .into_iter()
            .for_each(|execution_scope| self.b.push(Op::RequireConvergence(execution_scope)));
        self.b.push(Op::Fence {
            execution_scope,
            scope,
            semantics,
        });
        self.atomics.has_fence = true;
        self.b.program.effects.synchronises |= self.atomics.kind.is_some();
    }

    pub(super) fn atomic(
        &mut self,
        inst: &Inst,
        pointer: Pointer,
        form: AtomicForm,
    ) -> Lowered<Vec<Slot>> {
        let AtomicForm {
            scope, semantics, ..
        } = form;
        let shape = pointer.pointee.numeric()?;
        let scalar = match shape.scalar {
            _ if shape.len > 1 => return Err(Stop::Unsupported("atomics on vectors".into())),
            Scalar::Int(8 | 16) => {
                return Err(Stop::Unsupported(
                    "atomics on integers of 8 or 16 bits".into(),
                ));
            }
            Scalar::Bool => return Err(invalid("atomics work on integers and floats")),
            scalar => scalar,
        };
        if pointer.space == AddressSpace::Constant {
            return Err(invalid("atomics do not work on constant memory"));
        }
        self.needs.int64_atomics |= scalar == Scalar::Int(64);
        let (kind, value) = self.atomic_operation(inst, form, shape)?;
        let access = pointer.access(0, scalar, scalar.bytes().into());
        let old = self.b.define(|to| {
            Op::Atomic(Box::new(Atomic {
                kind,
                to,
                access,
                value,
                scope,
                semantics,
            }))
        });

        let orders = self
            .b
            .known(semantics)
            .map(Semantics)
            .is_none_or(|semantics| semantics.acquires() || semantics.releases());
        let commutes = matches!(kind, AtomicKind::Update(Pure::Int(..)))
            && *self.atomics.kind.get_or_insert(kind) == kind;
        self.atomics.kind.get_or_insert(kind);
        let effects = &mut self.b.program.effects;
        effects.synchronises |= orders || self.atomics.has_fence;
        if let AtomicKind::Update(op) = kind {
            effects.atomic = Some(op);
        }
        effects.order_is_observable |=
            !commutes || inst.id.is_some_and(|id| self.frame.used.contains(&id));
        match form.op {
            Spv::AtomicStore | Spv::AtomicFlagClear => Ok(Vec::new()),
            Spv::AtomicFlagTestAndSet => inst
                .returns(Shape::one(Scalar::Bool))
                .map(|()| vec![self.b.with(IntOp::Ne, 32, old, 0)]),
            _ => inst.returns(shape).map(|()| vec![old]),
        }
    }

    /// What the atomic does, and with which value. Subtractions become additions, with which they commute.
    fn atomic_operation(
        &mut self,
        inst: &Inst,
        form: AtomicForm,
        shape: Shape,
    ) -> Lowered<(AtomicKind, Slot)> {
        let update = |op| Ok::<_, Stop>(AtomicKind::Update(Pure::Int(op, shape.int_bits()?)));
        let float_update = |op| {
            Ok::<_, Stop>(AtomicKind::Update(Pure::Float(
                op,
                shape.format()?,
                FloatFlags::default(),
            )))
        };
        self.needs.float_atomics |= matches!(
            form.op,
            Spv::AtomicFAddEXT | Spv::AtomicFMinEXT | Spv::AtomicFMaxEXT
        );
        let kind = match form.op {
            Spv::AtomicLoad => return Ok((AtomicKind::Load, self.b.constant(0))),
            Spv::AtomicFlagClear => return Ok((AtomicKind::Exchange, self.b.constant(0))),
            Spv::AtomicFlagTestAndSet => return Ok((AtomicKind::Exchange, self.b.constant(1))),
            Spv::AtomicIIncrement => return Ok((update(IntOp::Add)?, self.b.constant(1))),
            Spv::AtomicIDecrement => {
                return Ok((
                    update(IntOp::Add)?,
                    self.b.constant(all_ones(shape.int_bits()?)),
                ));
            }
            Spv::AtomicCompareExchange | Spv::AtomicCompareExchangeWeak => {
                let expected = self.scalar(inst, form.value + 1, shape.scalar)?;
                return Ok((
                    AtomicKind::CompareExchange { expected },
                    self.scalar(inst, form.value, shape.scalar)?,
                ));
            }
            Spv::AtomicISub => {
                let operands = [
                    self.b.constant(0),
                    self.scalar(inst, form.value, shape.scalar)?,
                ];
                return Ok((
                    update(IntOp::Add)?,
                    self.b.int(IntOp::Sub, shape.int_bits()?, &operands),
                ));
            }
            Spv::AtomicIAdd => update(IntOp::Add)?,
            Spv::AtomicSMin => update(IntOp::SMin)?,
            Spv::AtomicUMin => update(IntOp::UMin)?,
            Spv::AtomicSMax => update(IntOp::SMax)?,
            Spv::AtomicUMax => update(IntOp::UMax)?,
            Spv::AtomicAnd => update(IntOp::And)?,
            Spv::AtomicOr => update(IntOp::Or)?,
            Spv::AtomicXor => update(IntOp::Xor)?,
            Spv::AtomicFAddEXT => float_update(FloatOp::Add)?,
            Spv::AtomicFMinEXT => float_update(FloatOp::Maths(Maths::Fmin, Precision::Full))?,
            Spv::AtomicFMaxEXT => float_update(FloatOp::Maths(Maths::Fmax, Precision::Full))?,
            _ => AtomicKind::Exchange,
        };
        Ok((kind, self.scalar(inst, form.value, shape.scalar)?))
    }
}

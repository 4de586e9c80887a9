//! Atomics, fences and barriers.

use rspirv::spirv::Op as Opcode;

use super::operands::Pointer;
use super::types::Shape;
use super::{FamilyResult, Inst, LowerResult, Lowerer, invalid, unsupported};
use crate::float::{FloatFlags, FloatOp, Maths, Precision};
use crate::integer::{IntOp, all_ones};
use crate::program::{Atomic, AtomicKind, Op, Pure, Scalar, Scope, Semantics, Slot};
use crate::signature::AddressSpace;

/// The atomics and fences lowered so far, from which the program's effects are worked out.
#[derive(Default)]
pub(super) struct AtomicUsage {
    first_kind: Option<AtomicKind>,
    has_fence: bool,
}

/// What differs between an atomic instruction and a call to one of OpenCL C's atomic functions.
#[derive(Clone, Copy)]
pub(super) struct AtomicForm {
    pub op: Opcode,
    /// The position of the value among the operands.
    pub value_position: usize,
    pub scope: Slot,
    pub semantics: Slot,
}

impl Lowerer<'_> {
    pub(super) fn lower_atomic(&mut self, inst: &Inst) -> FamilyResult {
        let slots = match inst.op {
            Opcode::ControlBarrier => {
                let execution_scope = self.execution_scope(inst)?;
                let scope = self.int_operand(inst, 1)?.slot;
                let semantics = self.int_operand(inst, 2)?.slot;
                self.fence(Some(execution_scope), scope, semantics);
                Vec::new()
            }
            Opcode::MemoryBarrier => {
                let scope = self.int_operand(inst, 0)?.slot;
                let semantics = self.int_operand(inst, 1)?.slot;
                self.fence(None, scope, semantics);
                Vec::new()
            }
            // `atomic_operation` says what each of these does.
            Opcode::AtomicLoad
            | Opcode::AtomicStore
            | Opcode::AtomicExchange
            | Opcode::AtomicCompareExchange
            | Opcode::AtomicCompareExchangeWeak
            | Opcode::AtomicIIncrement
            | Opcode::AtomicIDecrement
            | Opcode::AtomicIAdd
            | Opcode::AtomicISub
            | Opcode::AtomicSMin
            | Opcode::AtomicUMin
            | Opcode::AtomicSMax
            | Opcode::AtomicUMax
            | Opcode::AtomicAnd
            | Opcode::AtomicOr
            | Opcode::AtomicXor
            | Opcode::AtomicFAddEXT
            | Opcode::AtomicFMinEXT
            | Opcode::AtomicFMaxEXT
            | Opcode::AtomicFlagTestAndSet
            | Opcode::AtomicFlagClear => self.atomic_instruction(inst)?,
            _ => return Ok(None),
        };
        Ok(Some(slots))
    }

    /// Returns the execution scope that is an instruction's first operand.
    pub(super) fn execution_scope(&mut self, inst: &Inst) -> LowerResult<Scope> {
        let operand = self.int_operand(inst, 0)?.slot;
        let Some(word) = self.builder.as_constant(operand) else {
            return Err(unsupported("an execution scope that is not a constant"));
        };
        let scope = Scope::from_word(word);
        match scope {
            Scope::Group => {}
            Scope::SubGroup => self.needs.sub_groups = true,
            _ => return Err(invalid("an execution scope is Workgroup or Subgroup")),
        }
        Ok(scope)
    }

    /// Emits a fence. With an execution scope it is a barrier, which all of that group must reach.
    pub(super) fn fence(&mut self, execution_scope: Option<Scope>, scope: Slot, semantics: Slot) {
        if let Some(execution_scope) = execution_scope {
            self.builder.push(Op::RequireConvergence(execution_scope));
        }
        self.builder.push(Op::Fence {
            execution_scope,
            scope,
            semantics,
        });

        // Together with a fence, even a relaxed atomic can order plain accesses.
        self.atomic_usage.has_fence = true;
        self.builder.program.effects.synchronises |= self.atomic_usage.first_kind.is_some();
    }

    fn atomic_instruction(&mut self, inst: &Inst) -> LowerResult<Vec<Slot>> {
        let value_position = match inst.op {
            // These have a second semantics operand, for when the comparison fails.
            Opcode::AtomicCompareExchange | Opcode::AtomicCompareExchangeWeak => 4,
            _ => 3,
        };
        let form = AtomicForm {
            op: inst.op,
            value_position,
            scope: self.int_operand(inst, 1)?.slot,
            semantics: self.int_operand(inst, 2)?.slot,
        };
        let pointer = self.pointer_operand(inst, 0)?;
        let result = self.atomic(inst, pointer, form)?;

        self.check_read_promise(inst, 0);
        if inst.op != Opcode::AtomicLoad {
            self.check_write_promise(inst, 0);
        }
        Ok(result)
    }

    /// Emits an atomic access through `pointer`, and returns the result of `inst`.
    pub(super) fn atomic(
        &mut self,
        inst: &Inst,
        pointer: Pointer,
        form: AtomicForm,
    ) -> LowerResult<Vec<Slot>> {
        let shape = pointer.pointee.shape()?;
        match shape.scalar {
            _ if shape.len > 1 => return Err(unsupported("atomics on vectors")),
            Scalar::Int(8 | 16) => return Err(unsupported("atomics on integers of 8 or 16 bits")),
            Scalar::Bool => return Err(invalid("atomics work on integers and floats")),
            _ => {}
        }
        if pointer.space == AddressSpace::Constant {
            return Err(invalid("atomics do not work on constant memory"));
        }
        self.needs.int64_atomics |= shape.scalar == Scalar::Int(64);

        let (kind, value) = self.atomic_operation(inst, form, shape)?;
        let access = pointer.access(0, shape.scalar, shape.scalar.bytes().into());
        let old = self.builder.define(|to| {
            Op::Atomic(Box::new(Atomic {
                kind,
                to,
                access,
                value,
                scope: form.scope,
                semantics: form.semantics,
            }))
        });
        self.record_atomic_effects(inst, kind, form.semantics);

        match form.op {
            Opcode::AtomicStore | Opcode::AtomicFlagClear => Ok(Vec::new()),
            Opcode::AtomicFlagTestAndSet => {
                inst.require_result(Shape::BOOL)?;
                Ok(vec![self.builder.int_imm(IntOp::Ne, 32, old, 0)])
            }
            _ => {
                inst.require_result(shape)?;
                Ok(vec![old])
            }
        }
    }

    /// Updates the program's effects for one more atomic. The order of work-groups stays invisible
    /// as long as all atomics are the same integer update and nothing uses their results.
    fn record_atomic_effects(&mut self, inst: &Inst, kind: AtomicKind, semantics: Slot) {
        let may_order_accesses = match self.builder.as_constant(semantics).map(Semantics) {
            Some(semantics) => semantics.acquires() || semantics.releases(),
            None => true,
        };
        let first_kind = *self.atomic_usage.first_kind.get_or_insert(kind);
        let commutes = kind == first_kind && matches!(kind, AtomicKind::Update(Pure::Int(..)));
        let is_result_used = inst.id.is_some_and(|id| self.frame.used_ids.contains(&id));

        let effects = &mut self.builder.program.effects;
        effects.synchronises |= may_order_accesses || self.atomic_usage.has_fence;
        effects.order_is_observable |= !commutes || is_result_used;
        effects.has_compare_exchange |= matches!(kind, AtomicKind::CompareExchange { .. });
        if let AtomicKind::Update(op) = kind {
            effects.atomic = Some(op);
        }
    }

    /// Returns what an atomic does, and with which value. Subtractions become additions, so that a
    /// kernel with both is seen to commute.
    fn atomic_operation(
        &mut self,
        inst: &Inst,
        form: AtomicForm,
        shape: Shape,
    ) -> LowerResult<(AtomicKind, Slot)> {
        if matches!(
            form.op,
            Opcode::AtomicFAddEXT | Opcode::AtomicFMinEXT | Opcode::AtomicFMaxEXT
        ) {
            self.needs.float_atomics = true;
        }
        let position = form.value_position;
        let maths = |function| FloatOp::Maths(function, Precision::Full);

        let kind = match form.op {
            Opcode::AtomicLoad => AtomicKind::Load,
            Opcode::AtomicCompareExchange | Opcode::AtomicCompareExchangeWeak => {
                let expected = self.scalar_operand(inst, position + 1, shape.scalar)?;
                AtomicKind::CompareExchange { expected }
            }
            Opcode::AtomicISub => {
                let zero = self.builder.constant(0);
                let value = self.scalar_operand(inst, position, shape.scalar)?;
                let negated = self
                    .builder
                    .int(IntOp::Sub, shape.int_bits()?, &[zero, value]);
                return Ok((int_update(IntOp::Add, shape)?, negated));
            }
            Opcode::AtomicIAdd | Opcode::AtomicIIncrement | Opcode::AtomicIDecrement => {
                int_update(IntOp::Add, shape)?
            }
            Opcode::AtomicSMin => int_update(IntOp::SMin, shape)?,
            Opcode::AtomicUMin => int_update(IntOp::UMin, shape)?,
            Opcode::AtomicSMax => int_update(IntOp::SMax, shape)?,
            Opcode::AtomicUMax => int_update(IntOp::UMax, shape)?,
            Opcode::AtomicAnd => int_update(IntOp::And, shape)?,
            Opcode::AtomicOr => int_update(IntOp::Or, shape)?,
            Opcode::AtomicXor => int_update(IntOp::Xor, shape)?,
            Opcode::AtomicFAddEXT => float_update(FloatOp::Add, shape)?,
            Opcode::AtomicFMinEXT => float_update(maths(Maths::Fmin), shape)?,
            Opcode::AtomicFMaxEXT => float_update(maths(Maths::Fmax), shape)?,
            // Stores, exchanges and the operations on flags remain.
            _ => AtomicKind::Exchange,
        };
        let value = match form.op {
            Opcode::AtomicLoad | Opcode::AtomicFlagClear => self.builder.constant(0),
            Opcode::AtomicIIncrement | Opcode::AtomicFlagTestAndSet => self.builder.constant(1),
            Opcode::AtomicIDecrement => self.builder.constant(all_ones(shape.int_bits()?)),
            _ => self.scalar_operand(inst, position, shape.scalar)?,
        };
        Ok((kind, value))
    }
}

fn int_update(op: IntOp, shape: Shape) -> LowerResult<AtomicKind> {
    Ok(AtomicKind::Update(Pure::Int(op, shape.int_bits()?)))
}

fn float_update(op: FloatOp, shape: Shape) -> LowerResult<AtomicKind> {
    let update = Pure::Float(op, shape.float_format()?, FloatFlags::default());
    Ok(AtomicKind::Update(update))
}

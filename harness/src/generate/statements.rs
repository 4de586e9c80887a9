//! Branches, loops, calls, memory, and what work-items do together.

use std::mem;

use rspirv::spirv::Op::*;
use rspirv::spirv::{
    BuiltIn, Capability, Decoration, FunctionControl, FunctionParameterAttribute, GroupOperation,
    MemorySemantics, Scope, StorageClass,
};

use super::builder::{Body, Builder, SIZE, Value, WORD};
use super::mix::{MAX_GROUP_SIZE, Production};
use crate::case::{Contents, Expression};
use crate::ir::{Block, Id, InstructionExt, Operand, Scalar, Shape, refs, statement};
use crate::signature::Operation;

pub const CONTROL: [(u32, Production); 4] = [(2, branch), (1, repeat), (1, switch), (1, identity)];
pub const MEMORY: [(u32, Production); 3] = [(1, private_array), (1, call), (1, atomic)];
pub const COLLECTIVE: [(u32, Production); 2] = [(1, exchange), (2, sub_group)];

const MAX_DEPTH: u32 = 2;

impl Builder {
    fn enter(&mut self, label: Id) {
        self.body.blocks.push(Block {
            label,
            body: Vec::new(),
        });
    }

    fn jump(&mut self, target: Id) {
        self.put(statement(Branch, refs([target])));
    }

    fn may_nest(&self, name: &Operation) -> Option<()> {
        (self.body.depth < MAX_DEPTH && !self.is_banned(name)).then_some(())
    }

    /// Some statements whose values end with them, and one value of this shape that comes out.
    fn scope(&mut self, shape: Shape) -> Value {
        let (start, count) = (self.body.pool.len(), self.random.u32(1..6));
        self.body.depth += 1;
        self.statements(count);
        self.body.depth -= 1;
        let mut result = self.operand_or_constant(shape);
        let kept = result.id;
        for value in self
            .close_scope(start)
            .into_iter()
            .filter(|value| value.id != kept)
        {
            if !self.body.is_kernel || self.output(value).is_none() {
                result = self.fold(result, value);
            }
        }
        result
    }

    /// Mixes every lane of an integer into another.
    fn fold(&mut self, into: Value, value: Value) -> Value {
        (0..value.shape.lanes)
            .filter(|_| matches!(value.shape.scalar, Scalar::Int(_)))
            .fold(into, |into, lane| {
                let part = if value.shape.lanes == 1 {
                    value
                } else {
                    self.extract(value.shape.scalar.times(1), value.id, lane)
                };
                let part = self.resized(part, into.shape.scalar);
                let spread = if into.shape.lanes == 1 {
                    part
                } else {
                    self.op(
                        CompositeConstruct,
                        into.shape,
                        &vec![part; into.shape.lanes as usize],
                    )
                };
                self.binary(BitwiseXor, into, spread)
            })
    }

    /// An index below a power of two.
    fn index(&mut self, bound: u64) -> Value {
        let shape = self.integer_shape().scalar.times(1);
        let any = self.operand(shape);
        self.with_constant(BitwiseAnd, any, bound - 1)
    }

    fn variable(&mut self, class: StorageClass, pointee: Id) -> Id {
        let pointer = self.ir.pointer(class, pointee);
        let variable = self.ir.value(Variable, pointer, vec![class.into()]);
        let id = variable.id();
        match class {
            StorageClass::Function => self.body.variables.push(variable),
            _ => self.ir.add_global(variable),
        }
        id
    }

    fn array(&mut self, class: StorageClass, shape: Shape, len: u64) -> Id {
        let parts = refs([self.ir.ty(shape), self.splat(SIZE, len).id]);
        let ty = self.ir.declare(TypeArray, None, parts);
        self.variable(class, ty)
    }

    fn element(&mut self, class: StorageClass, shape: Shape, whole: Id, index: Value) -> Id {
        let zero = self.splat(SIZE, 0);
        self.address(class, shape, &[whole, zero.id, index.id])
    }

    fn store(&mut self, address: Id, value: Value) {
        self.put(statement(Store, refs([address, value.id])));
    }

    fn load(&mut self, address: Id, shape: Shape) -> Option<()> {
        let value = self.with_operands(Load, shape, refs([address]));
        self.keep(value)
    }

    /// Writes the blocks, each of which yields a value, and joins them. `direct` comes straight from the present block.
    fn arms(&mut self, labels: &[Id], join: Id, direct: Option<Value>, shape: Shape) -> Option<()> {
        let mut sources: Vec<Id> = direct
            .iter()
            .flat_map(|value| [value.id, self.label()])
            .collect();
        for &label in labels {
            self.enter(label);
            sources.extend([self.scope(shape).id, self.label()]);
            self.jump(join);
        }
        self.enter(join);
        let value = self.with_operands(Phi, shape, refs(sources));
        self.keep(value)
    }

    fn is_convergent(&self) -> Option<()> {
        (self.body.is_kernel && self.body.depth == 0).then_some(())
    }

    fn scope_id(&mut self, scope: Scope) -> Operand {
        Operand::IdScope(self.splat(WORD, scope as u64).id)
    }
}

fn branch(b: &mut Builder) -> Option<()> {
    b.may_nest(&Operation::BRANCH)?;
    let (shape, condition, [yes, no, join]) = (
        b.integer_shape(),
        b.condition(1),
        [(); 3].map(|()| b.ir.fresh_id()),
    );
    let direct = b.random.bool().then(|| b.operand_or_constant(shape));
    b.put(statement(
        BranchConditional,
        refs([condition.id, yes, if direct.is_some() { join } else { no }]),
    ));
    b.arms(
        &[yes, no][..2 - usize::from(direct.is_some())],
        join,
        direct,
        shape,
    )
}

fn switch(b: &mut Builder) -> Option<()> {
    b.may_nest(&Operation::SWITCH)
        .and(b.may_nest(&Operation::BRANCH))?;
    let (shape, index, labels) = (
        b.integer_shape(),
        b.index(8),
        [(); 4].map(|()| b.ir.fresh_id()),
    );
    let (selector, [arms @ .., join]) = (b.resized(index, WORD.scalar), labels);
    let mut operands = refs([selector.id, arms[0]]);
    for case in 0..b.random.u32(2..7) {
        operands.extend([
            case.into(),
            Operand::IdRef(if case < 2 {
                arms[1 + case as usize]
            } else {
                b.pick(&arms[1..])
            }),
        ]);
    }
    b.put(statement(Switch, operands));
    b.arms(&arms, join, None, shape)
}

/// At most eight trips, with a way out in the middle.
fn repeat(b: &mut Builder) -> Option<()> {
    b.may_nest(&Operation::BRANCH)?;
    let (shape, limit, [head, rest, exit]) = (
        b.integer_shape(),
        b.index(8),
        [(); 3].map(|()| b.ir.fresh_id()),
    );
    let (first, zero, before, start) = (
        b.operand_or_constant(shape),
        b.splat(limit.shape, 0),
        b.label(),
        b.body.pool.len(),
    );
    b.jump(head);
    b.enter(head);
    let block = b.body.blocks.len() - 1;
    let phis =
        [zero, first].map(|value| b.with_operands(Phi, value.shape, refs([value.id, before])));
    b.body.pool.extend(phis);
    let early = b.scope(shape);
    let (early, condition, middle) = (b.binary(IAdd, early, phis[1]), b.condition(1), b.label());
    b.put(statement(
        BranchConditional,
        refs([condition.id, exit, rest]),
    ));
    b.enter(rest);
    b.keep(early);
    let next = b.scope(shape);
    let (count, goes_on, latch) = (
        b.with_constant(IAdd, phis[0], 1),
        b.relate(ULessThan, phis[0], limit),
        b.label(),
    );
    b.put(statement(BranchConditional, refs([goes_on.id, head, exit])));
    for (phi, value) in b.body.blocks[block].body.iter_mut().zip([count, next]) {
        phi.operands.extend(refs([value.id, latch]));
    }
    b.body.pool.truncate(start);
    b.enter(exit);
    let value = b.with_operands(Phi, shape, refs([early.id, middle, next.id, latch]));
    b.keep(value)
}

fn identity(b: &mut Builder) -> Option<()> {
    let which = b.pick(&[
        BuiltIn::GlobalInvocationId,
        BuiltIn::LocalInvocationId,
        BuiltIn::WorkgroupId,
        BuiltIn::GlobalSize,
    ]);
    let (id, scalar) = (b.built_in(which), b.integer_shape().scalar);
    let value = b.resized(id, scalar);
    b.keep(value)
}

fn private_array(b: &mut Builder) -> Option<()> {
    (!b.is_banned(&Operation::VARIABLE)).then_some(())?;
    let (shape, len, class) = (
        b.integer_shape(),
        b.pick(&[2, 4, 8]),
        StorageClass::Function,
    );
    let array = b.array(class, shape, len);
    for step in 0..len + b.random.u64(1..3) {
        let (index, value) = (
            if step < len {
                b.splat(SIZE, step)
            } else {
                b.index(len)
            },
            b.operand_or_constant(shape),
        );
        let address = b.element(class, shape, array, index);
        b.store(address, value);
    }
    let index = b.index(len);
    let address = b.element(class, shape, array, index);
    b.load(address, shape)
}

/// A struct goes in, as a value or behind a `ByVal` pointer, and one comes back, as a value or through a pointer.
fn call(b: &mut Builder) -> Option<()> {
    b.may_nest(&Operation::CALL).filter(|()| b.body.is_kernel)?;
    let class = StorageClass::Function;
    let shapes: Vec<_> = (0..b.random.u32(2..5))
        .map(|_| Scalar::Int(b.pick(&[8, 16, 32, 64])).times(1))
        .collect();
    let members = refs(shapes.iter().map(|&shape| b.ir.ty(shape)));
    let (record, void) = (
        b.ir.declare(TypeStruct, None, members),
        b.ir.declare(TypeVoid, None, Vec::new()),
    );
    let (pointer, in_memory, callee) = (
        b.ir.pointer(class, record),
        b.random.bool() && !b.is_banned(&Operation::VARIABLE),
        b.ir.fresh_id(),
    );
    let pack = |b: &mut Builder, values: &[Value], place: Option<Id>| match place {
        Some(place) => {
            for (member, &value) in (0..).zip(values) {
                let index = b.splat(WORD, member);
                let address = b.element(class, value.shape, place, index);
                b.store(address, value);
            }
            place
        }
        None => (0..).zip(values).fold(
            b.ir.declare(ConstantNull, Some(record), Vec::new()),
            |whole, (member, value): (u32, _)| {
                b.typed(
                    CompositeInsert,
                    record,
                    vec![
                        Operand::IdRef(value.id),
                        Operand::IdRef(whole),
                        member.into(),
                    ],
                )
            },
        ),
    };
    let unpack = |b: &mut Builder, whole: Id| {
        (0..).zip(&shapes).try_for_each(|(member, &shape)| {
            if in_memory {
                let index = b.splat(WORD, member.into());
                let address = b.element(class, shape, whole, index);
                return b.load(address, shape);
            }
            let value = b.extract(shape, whole, member);
            b.keep(value)
        })
    };

    let types = if in_memory {
        vec![pointer; 2]
    } else {
        vec![record]
    };
    let parameters: Vec<_> = types
        .into_iter()
        .map(|ty| b.ir.value(FunctionParameter, ty, Vec::new()))
        .collect();
    if in_memory {
        b.ir.decorate(
            parameters[0].id(),
            Decoration::FuncParamAttr,
            [FunctionParameterAttribute::ByVal.into()],
        );
    }
    let label = b.ir.fresh_id();
    let kernel = mem::replace(&mut b.body, Body::new(label, false));
    unpack(b, parameters[0].id());
    let mut results: Vec<_> = shapes.iter().map(|&shape| b.scope(shape)).collect();
    results[0] = b
        .close_scope(0)
        .into_iter()
        .fold(results[0], |into, value| b.fold(into, value));
    let result = pack(b, &results, parameters.get(1).map(InstructionExt::id));
    b.put(if in_memory {
        statement(Return, Vec::new())
    } else {
        statement(ReturnValue, refs([result]))
    });
    let (body, returned) = (
        mem::replace(&mut b.body, kernel),
        if in_memory { void } else { record },
    );
    let control = b.pick(&[FunctionControl::NONE, FunctionControl::DONT_INLINE]);
    b.function(callee, returned, control, parameters, body);

    let arguments: Vec<_> = shapes.iter().map(|&shape| b.operand(shape)).collect();
    let [given, taken] = [(); 2].map(|()| in_memory.then(|| b.variable(class, record)));
    let given = pack(b, &arguments, given);
    let result = b.typed(
        FunctionCall,
        returned,
        refs([callee, given].into_iter().chain(taken)),
    );
    unpack(b, taken.unwrap_or(result))
}

fn atomic(b: &mut Builder) -> Option<()> {
    b.body.is_kernel.then_some(())?;
    let (totals, index, value) = (
        b.buffer("totals", WORD, Expression::Literal(4), Contents::Fill(5))?,
        b.index(4),
        b.operand(WORD),
    );
    let address = b.address(StorageClass::CrossWorkgroup, WORD, &[totals, index.id]);
    let operands = vec![
        Operand::IdRef(address),
        b.scope_id(Scope::Device),
        Operand::IdMemorySemantics(b.splat(WORD, 0).id),
        Operand::IdRef(value.id),
    ];
    b.with_operands(b.mix.atomic, WORD, operands);
    Some(())
}

/// Each work-item takes another's value, through work-group memory.
fn exchange(b: &mut Builder) -> Option<()> {
    b.is_convergent()?;
    let (shape, class) = (b.integer_shape(), StorageClass::Workgroup);
    let (tile, own, value) = (
        b.array(class, shape, MAX_GROUP_SIZE.into()),
        b.built_in(BuiltIn::LocalInvocationId),
        b.operand(shape),
    );
    let address = b.element(class, shape, tile, own);
    b.store(address, value);
    let semantics = MemorySemantics::SEQUENTIALLY_CONSISTENT | MemorySemantics::WORKGROUP_MEMORY;
    let operands = vec![
        b.scope_id(Scope::Workgroup),
        b.scope_id(Scope::Workgroup),
        Operand::IdMemorySemantics(b.splat(WORD, semantics.bits().into()).id),
    ];
    b.put(statement(ControlBarrier, operands));
    let (distance, size) = (b.random.u64(1..20), b.built_in(BuiltIn::WorkgroupSize));
    let beyond = b.with_constant(IAdd, own, distance);
    let other = b.binary(UMod, beyond, size);
    let address = b.element(class, shape, tile, other);
    b.load(address, shape)
}

fn sub_group(b: &mut Builder) -> Option<()> {
    b.is_convergent()?;
    let (shape, op) = (
        b.pick(&[WORD, WORD, SIZE]),
        b.pick(&[
            GroupIAdd,
            GroupIAdd,
            GroupSMin,
            GroupUMin,
            GroupSMax,
            GroupUMax,
            GroupBroadcast,
        ]),
    );
    let (scope, operand) = (
        b.scope_id(Scope::Subgroup),
        Operand::IdRef(b.operand(shape).id),
    );
    let span = b.pick(&[
        GroupOperation::Reduce,
        GroupOperation::InclusiveScan,
        GroupOperation::ExclusiveScan,
    ]);
    let operands = if op == GroupBroadcast {
        vec![scope, operand, Operand::IdRef(b.splat(WORD, 0).id)]
    } else {
        vec![scope, span.into(), operand]
    };
    b.ir.require(Capability::Groups);
    let value = b.with_operands(op, shape, operands);
    b.keep(value)
}

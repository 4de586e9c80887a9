//! The production that writes a new function and calls it.
//!
//! The function takes a struct of integers and gives one back, which exercises the calling
//! convention. Either both structs are values, or the first is behind a `ByVal` pointer and the
//! second is written through a pointer.

use std::mem;

use rspirv::spirv::{Decoration, FunctionControl, FunctionParameterAttribute, StorageClass};

use super::builder::{Body, Builder, FunctionHeader, Value, WORD};
use super::production::Production;
use crate::ir::{Id, InstructionExt, Op, Scalar, Shape, refs};
use crate::signature::Operation;

pub const STRUCT_CALL: Production = Production::new("struct-call", 1, call);

const CLASS: StorageClass = StorageClass::Function;

#[derive(Clone, Copy, PartialEq)]
enum Passing {
    AsValues,
    InMemory,
}

/// The struct that a function takes and gives back, and how it does so.
struct Convention {
    members: Vec<Shape>,
    struct_type: Id,
    pointer_type: Id,
    return_type: Id,
    passing: Passing,
}

fn call(builder: &mut Builder) -> Option<()> {
    if !builder.may_nest(&Operation::CALL) || !builder.is_in_kernel() {
        return None;
    }
    let convention = Convention::draw(builder);
    let callee = convention.write_callee(builder);
    convention.write_call(builder, callee);
    Some(())
}

impl Convention {
    fn draw(builder: &mut Builder) -> Self {
        let member_count = builder.random.u32(2..5);
        let members: Vec<Shape> = (0..member_count)
            .map(|_| Scalar::Int(builder.pick(&[8, 16, 32, 64])).with_lanes(1))
            .collect();

        let ir = &mut builder.ir;
        let member_types = refs(members.iter().map(|&shape| ir.shape_type(shape)));
        let struct_type = ir.declare(Op::TypeStruct, None, member_types);
        let void = ir.declare(Op::TypeVoid, None, Vec::new());
        let pointer_type = ir.pointer_type(CLASS, struct_type);

        let passing = if builder.random.bool() && !builder.is_banned(&Operation::VARIABLE) {
            Passing::InMemory
        } else {
            Passing::AsValues
        };
        let return_type = match passing {
            Passing::AsValues => struct_type,
            Passing::InMemory => void,
        };
        Self {
            members,
            struct_type,
            pointer_type,
            return_type,
            passing,
        }
    }

    /// Adds a function with random code to the module, and returns its id.
    fn write_callee(&self, builder: &mut Builder) -> Id {
        let id = builder.ir.fresh_id();
        let parameter_types = match self.passing {
            Passing::AsValues => vec![self.struct_type],
            Passing::InMemory => vec![self.pointer_type; 2],
        };
        let parameters: Vec<_> = parameter_types
            .into_iter()
            .map(|ty| builder.ir.new_value(Op::FunctionParameter, ty, Vec::new()))
            .collect();
        let input = parameters[0].expect_id();
        if self.passing == Passing::InMemory {
            let by_value = [FunctionParameterAttribute::ByVal.into()];
            builder
                .ir
                .decorate(input, Decoration::FuncParamAttr, by_value);
        }

        let callee_body = Body::of_callee(&builder.body, builder.ir.fresh_id(), None);
        let caller_body = mem::replace(&mut builder.body, callee_body);
        self.unpack(builder, input);
        let results = self.compute_results(builder);
        match self.passing {
            Passing::AsValues => {
                let result = self.build_struct(builder, &results);
                builder.emit_statement(Op::ReturnValue, refs([result]));
            }
            Passing::InMemory => {
                store_members(builder, parameters[1].expect_id(), &results);
                builder.emit_statement(Op::Return, Vec::new());
            }
        }
        let callee_body = mem::replace(&mut builder.body, caller_body);

        let header = FunctionHeader {
            id,
            return_type: self.return_type,
            control: builder.pick(&[FunctionControl::NONE, FunctionControl::DONT_INLINE]),
            parameters,
        };
        callee_body.add_to(&mut builder.ir, header);
        id
    }

    /// Computes the members of the callee's result. The first takes in every value left unused.
    fn compute_results(&self, builder: &mut Builder) -> Vec<Value> {
        let mut results: Vec<Value> = self
            .members
            .iter()
            .map(|&shape| builder.nested_scope(shape))
            .collect();
        for unused in builder.close_scope(0) {
            results[0] = builder.xor_into(results[0], unused);
        }
        results
    }

    /// Calls the function, and adds the members of its result to the pool.
    fn write_call(&self, builder: &mut Builder, callee: Id) {
        let arguments: Vec<Value> = self
            .members
            .iter()
            .map(|&shape| builder.operand(shape))
            .collect();
        let result = match self.passing {
            Passing::AsValues => {
                let input = self.build_struct(builder, &arguments);
                builder.emit_typed(Op::FunctionCall, self.return_type, refs([callee, input]))
            }
            Passing::InMemory => {
                let input = builder.variable(CLASS, self.struct_type);
                let output = builder.variable(CLASS, self.struct_type);
                store_members(builder, input, &arguments);
                let operands = refs([callee, input, output]);
                builder.emit_typed(Op::FunctionCall, self.return_type, operands);
                output
            }
        };
        self.unpack(builder, result);
    }

    fn build_struct(&self, builder: &mut Builder, members: &[Value]) -> Id {
        let ty = self.struct_type;
        let mut whole = builder.ir.declare(Op::ConstantNull, Some(ty), Vec::new());
        for (index, member) in (0_u32..).zip(members) {
            let operands = vec![member.id.into(), whole.into(), index.into()];
            whole = builder.emit_typed(Op::CompositeInsert, ty, operands);
        }
        whole
    }

    /// Adds each member of a struct to the pool. `source` is the struct, or a pointer to it.
    fn unpack(&self, builder: &mut Builder, source: Id) {
        for (index, &shape) in (0_u32..).zip(&self.members) {
            let member = match self.passing {
                Passing::AsValues => builder.extract(shape, source, index),
                Passing::InMemory => {
                    let address = member_address(builder, source, index, shape);
                    builder.load(address, shape)
                }
            };
            builder.add_to_pool(member);
        }
    }
}

fn store_members(builder: &mut Builder, pointer: Id, members: &[Value]) {
    for (index, &member) in (0..).zip(members) {
        let address = member_address(builder, pointer, index, member.shape);
        builder.store(address, member);
    }
}

fn member_address(builder: &mut Builder, pointer: Id, index: u32, shape: Shape) -> Id {
    let index = builder.splat(WORD, index.into());
    builder.element_address(CLASS, shape, pointer, index)
}

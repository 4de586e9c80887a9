//! Productions for functions with any parameters, which are mostly not inlined, may call one
//! another, and are called from several places.

use std::mem;

use rspirv::spirv::Op::*;
use rspirv::spirv::{Decoration, FunctionControl, FunctionParameterAttribute, StorageClass};

use super::builder::{Body, Builder, Convergence, FunctionHeader, Returns};
use super::data_type::DataType;
use super::knobs::Knob;
use super::places::Place;
use super::production::{Family, Production};
use crate::ir::{Id, Instruction, InstructionExt, refs};
use crate::signature::Operation;

pub const FAMILY: Family = Family {
    knob: Some(Knob::Calls),
    productions: &[
        Production::new("call", 3, call_new_function),
        Production::new("repeated-call", 3, call_again),
    ],
};

const MAX_CALL_DEPTH: u32 = 2;

/// A finished function.
#[derive(Clone)]
pub struct Callee {
    id: Id,
    parameters: Vec<Parameter>,
    /// The result is a struct whose first member is an integer, or is one such integer.
    result: DataType,
    /// The work-items that must call it together.
    convergence: Convergence,
}

#[derive(Clone)]
enum Parameter {
    Value(DataType),
    /// A pointer to a private copy of the argument.
    ByValue(DataType),
    Pointer(StorageClass, DataType),
}

fn call_new_function(builder: &mut Builder) -> Option<()> {
    if !builder.may_nest(&Operation::CALL) || builder.body.call_depth >= MAX_CALL_DEPTH {
        return None;
    }
    // With an integer, the function has something to compute with.
    let mut parameters = vec![Parameter::Value(DataType::Numbers(builder.integer_shape()))];
    for _ in 0..builder.pick(&[0, 1, 2, 2, 3, 4, 9]) {
        parameters.push(draw_parameter(builder));
    }
    builder.random.shuffle(&mut parameters);

    let mut result = DataType::Numbers(builder.integer_shape());
    if builder.chance(40) {
        let second = match builder.random.bool() {
            true => builder.object_type(),
            false => DataType::Numbers(builder.any_shape()),
        };
        result = DataType::Struct([result, second].into());
    }
    let is_convergent = builder.mix.needs_convergence() && builder.random.bool();
    let callee = Callee {
        id: builder.ir.fresh_id(),
        parameters,
        result,
        convergence: if is_convergent {
            builder.body.convergence
        } else {
            Convergence::None
        },
    };
    callee.write_function(builder);
    builder.callees.push(callee.clone());
    callee.write_call(builder)
}

/// A function calls only those that were finished before it, so there is no recursion.
fn call_again(builder: &mut Builder) -> Option<()> {
    let mut callees = builder.callees.clone();
    callees.retain(|callee| callee.convergence <= builder.body.convergence);
    // Otherwise the time of a run could grow with the product of all the loops in the module.
    let is_shallow = builder.is_in_kernel() || builder.body.depth == 0;
    if callees.is_empty() || !is_shallow {
        return None;
    }
    let index = builder.random.u32(..callees.len() as u32);
    callees[index as usize].write_call(builder)
}

fn draw_parameter(builder: &mut Builder) -> Parameter {
    let uses_memory = builder.mix.has(Knob::Aggregates) || builder.mix.has(Knob::Pointers);
    if !uses_memory || builder.chance(40) {
        return Parameter::Value(DataType::Numbers(builder.any_shape()));
    }
    match builder.random.u32(..5) {
        0 => Parameter::Value(builder.object_type()),
        1 => Parameter::ByValue(builder.object_type()),
        _ => {
            let place = builder.writable_place();
            let is_generic = builder.mix.has(Knob::Pointers) && builder.chance(60);
            let class = if is_generic {
                StorageClass::Generic
            } else {
                place.class
            };
            Parameter::Pointer(class, place.ty)
        }
    }
}

impl Parameter {
    fn declare(&self, builder: &mut Builder) -> Instruction {
        let ty = match self {
            Self::Value(ty) => builder.type_id(ty),
            Self::ByValue(ty) => builder.pointer_to(StorageClass::Function, ty),
            Self::Pointer(class, ty) => builder.pointer_to(*class, ty),
        };
        builder.ir.new_value(FunctionParameter, ty, Vec::new())
    }

    /// Puts the parameter with this id into the scope of its function.
    fn receive(&self, builder: &mut Builder, id: Id) {
        match self {
            Self::Value(ty) => builder.decompose(id, ty),
            Self::ByValue(ty) => {
                let by_value = [FunctionParameterAttribute::ByVal.into()];
                builder.ir.decorate(id, Decoration::FuncParamAttr, by_value);
                builder.use_place(Place::new(id, StorageClass::Function, ty.clone()));
            }
            Self::Pointer(class, ty) => builder.use_place(Place::new(id, *class, ty.clone())),
        }
    }

    fn argument(&self, builder: &mut Builder) -> Option<Id> {
        let (class, ty) = match self {
            Self::Value(ty) => return Some(builder.compose(ty)),
            Self::ByValue(ty) => (StorageClass::Function, ty),
            Self::Pointer(class, ty) => (*class, ty),
        };
        if class == StorageClass::Generic {
            let place = builder.writable_place_of(ty, None);
            return Some(builder.make_generic(&place).pointer);
        }
        let place = match builder.find_place(|it| it.class == class && it.ty == *ty) {
            Some(place) => place,
            None if class == StorageClass::Function => builder.add_private_object(ty),
            None => return None,
        };
        Some(place.pointer)
    }
}

impl Callee {
    fn write_function(&self, builder: &mut Builder) {
        let returns = Some(Returns::Value(self.result.clone()));
        let mut body = Body::of_callee(&builder.body, builder.ir.fresh_id(), returns);
        body.convergence = self.convergence;
        let caller_body = mem::replace(&mut builder.body, body);

        let declared: Vec<Instruction> = self
            .parameters
            .iter()
            .map(|it| it.declare(builder))
            .collect();
        // The numbers come first, so that the code for the pointers has operands.
        let mut received = Vec::from_iter(self.parameters.iter().zip(&declared));
        received.sort_by_key(|(parameter, _)| !matches!(parameter, Parameter::Value(_)));
        for (parameter, declaration) in received {
            parameter.receive(builder, declaration.expect_id());
        }
        let count = builder.random.u32(2..8);
        builder.add_statements(count);
        let result = self.compute_result(builder);
        builder.emit_statement(ReturnValue, refs([result]));

        let body = mem::replace(&mut builder.body, caller_body);
        let header = FunctionHeader {
            id: self.id,
            return_type: builder.type_id(&self.result),
            control: match builder.chance_of(Knob::NoInline) {
                true => FunctionControl::DONT_INLINE,
                false => FunctionControl::NONE,
            },
            parameters: declared,
        };
        body.add_to(&mut builder.ir, header);
    }

    /// The result's first integer takes in every value that is left unused.
    fn compute_result(&self, builder: &mut Builder) -> Id {
        let members = self.result.members();
        let DataType::Numbers(shape) = **members.first().unwrap_or(&&self.result) else {
            unreachable!("a result starts with an integer");
        };
        let second = members.get(1).map(|ty| builder.compose(ty));
        let mut first = builder.operand(shape);
        builder.used.extend(second.into_iter().chain([first.id]));
        builder.close_places(0);
        for unused in builder.close_scope(0) {
            first = builder.xor_into(first, unused);
        }
        let Some(second) = second else {
            return first.id;
        };
        let ty = builder.type_id(&self.result);
        let empty = builder.ir.declare(ConstantNull, Some(ty), Vec::new());
        let mut result = empty;
        for (index, member) in (0_u32..).zip([first.id, second]) {
            let operands = vec![member.into(), result.into(), index.into()];
            result = builder.emit_typed(CompositeInsert, ty, operands);
        }
        result
    }

    fn write_call(&self, builder: &mut Builder) -> Option<()> {
        let mut operands = refs([self.id]);
        for parameter in &self.parameters {
            operands.push(parameter.argument(builder)?.into());
        }
        let ty = builder.type_id(&self.result);
        let result = builder.emit_typed(FunctionCall, ty, operands);

        let members = self.result.members();
        if members.is_empty() {
            builder.decompose(result, &self.result);
        }
        for (index, member) in (0_u32..).zip(members) {
            let ty = builder.type_id(member);
            let part = builder.emit_typed(CompositeExtract, ty, vec![result.into(), index.into()]);
            builder.decompose(part, member);
        }
        Some(())
    }
}

//! Productions for pointers whose origin a compiler must work out: generic ones, chosen ones, and
//! those that come from memory or from a struct.

use rspirv::spirv::Op::*;
use rspirv::spirv::{Decoration, FunctionParameterAttribute, StorageClass};

use super::aggregates::{LOAD_MEMBER, STORE_MEMBER};
use super::builder::{Builder, SIZE, WORD};
use super::data_type::DataType;
use super::knobs::Knob;
use super::places::Place;
use super::production::{Family, Production};
use crate::case::{self, Arg, Buffer, Contents, Expression, Pointer};
use crate::element::ElementType;
use crate::ir::{Id, refs};
use crate::source::unplaced;

pub const FAMILY: Family = Family {
    knob: Some(Knob::Pointers),
    productions: &[
        Production::new("generic-pointer", 2, generic_pointer),
        Production::new("choose-pointer", 3, choose_pointer),
        Production::new("pointer-through-integer", 1, pointer_through_integer),
        Production::new("pointers-in-private-struct", 2, pointers_in_private_struct),
        Production::new("pointers-in-buffer", 1, pointers_in_buffer),
        Production::new("pointer-in-argument", 1, pointer_in_argument),
        LOAD_MEMBER,
        STORE_MEMBER,
    ],
};

/// Casts a pointer to a generic one, and at times back again.
fn generic_pointer(builder: &mut Builder) -> Option<()> {
    let named = builder.writable_place();
    let mut place = builder.make_generic(&named);
    if named.class != StorageClass::Generic && builder.chance(30) {
        let ty = builder.pointer_to(named.class, &named.ty);
        let pointer = if builder.random.bool() {
            builder.emit_typed(GenericCastToPtr, ty, refs([place.pointer]))
        } else {
            let operands = vec![place.pointer.into(), named.class.into()];
            builder.emit_typed(GenericCastToPtrExplicit, ty, operands)
        };
        place = Place::new(pointer, named.class, named.ty);
    }
    builder.use_place(place);
    Some(())
}

/// Chooses two pointers of one type. They are generic if their objects lie in different memories.
fn pointer_pair(builder: &mut Builder) -> [Place; 2] {
    let first = builder.writable_place();
    let second = builder.writable_place_of(&first.ty, Some(first.pointer));
    if first.class == second.class {
        return [first, second];
    }
    [builder.make_generic(&first), builder.make_generic(&second)]
}

/// Chooses between two pointers, with a select or a phi.
fn choose_pointer(builder: &mut Builder) -> Option<()> {
    let [first, second] = pointer_pair(builder);
    let ty = builder.pointer_to(first.class, &first.ty);
    let condition = builder.condition(1);
    let pointer = if builder.random.bool() {
        builder.emit_typed(
            Select,
            ty,
            refs([condition.id, first.pointer, second.pointer]),
        )
    } else {
        let [arm, join] = builder.fresh_labels();
        let skipping = builder.label();
        builder.branch(condition, arm, join);
        builder.start_block(arm);
        builder.store_numbers(&second);
        builder.jump(join);
        builder.start_block(join);
        builder.emit_typed(
            Phi,
            ty,
            refs([first.pointer, arm, second.pointer, skipping]),
        )
    };
    builder.use_place(Place::new(pointer, first.class, first.ty));
    Some(())
}

/// Computes the address of an array's element as an integer.
fn pointer_through_integer(builder: &mut Builder) -> Option<()> {
    let array =
        builder.find_place(|it| it.is_writable() && matches!(it.ty, DataType::Array(..)))?;
    let elements = array.ty.members();
    let element = elements[0];
    let start = builder.emit(ConvertPtrToU, SIZE, refs([array.pointer]));
    let index = builder.index_below(elements.len() as u64);
    let index = builder.resize(index, SIZE.scalar);
    let offset = builder.binary_with_constant(IMul, index, element.size());
    let address = builder.binary(IAdd, start, offset);

    let ty = builder.pointer_to(array.class, element);
    let pointer = builder.emit_typed(ConvertUToPtr, ty, refs([address.id]));
    builder.use_place(Place::new(pointer, array.class, element.clone()));
    Some(())
}

/// Emits the address of a member of a private variable. `path` has the indices that lead to it.
fn private_member(builder: &mut Builder, variable: Id, path: &[Id], member_type: Id) -> Id {
    let ty = builder.ir.pointer_type(StorageClass::Function, member_type);
    let mut operands = refs([variable, builder.splat(SIZE, 0).id]);
    operands.extend(refs(path.iter().copied()));
    builder.emit_typed(InBoundsPtrAccessChain, ty, operands)
}

/// Stores two pointers in an array within a struct, and loads one from a computed index.
fn pointers_in_private_struct(builder: &mut Builder) -> Option<()> {
    let pair = pointer_pair(builder);
    let pointer_type = builder.pointer_to(pair[0].class, &pair[0].ty);
    let header_shape = builder.integer_shape_with(1);
    let header = builder.ir.shape_type(header_shape);
    let array = builder.array_type(pointer_type, 2);
    let holder_type = builder.ir.declare(TypeStruct, None, refs([header, array]));
    let holder = builder.variable(StorageClass::Function, holder_type);

    let array_member = builder.splat(WORD, 1).id;
    for (index, place) in (0..).zip(&pair) {
        let index = builder.splat(WORD, index).id;
        let slot = private_member(builder, holder, &[array_member, index], pointer_type);
        builder.emit_statement(Store, refs([slot, place.pointer]));
    }
    let index = builder.index_below(2).id;
    let slot = private_member(builder, holder, &[array_member, index], pointer_type);
    let pointer = builder.emit_typed(Load, pointer_type, refs([slot]));
    builder.use_place(Place::new(pointer, pair[0].class, pair[0].ty.clone()));
    Some(())
}

/// Loads the address of one of two buffers from a third.
fn pointers_in_buffer(builder: &mut Builder) -> Option<()> {
    const CLASS: StorageClass = StorageClass::CrossWorkgroup;
    const SLOTS: u64 = 4;
    let ty = builder.object_type();
    let targets = [
        builder.add_buffer_of_objects(&ty)?,
        builder.add_buffer_of_objects(&ty)?,
    ];
    let len = Expression::Literal(SLOTS.into());
    let mut table = Buffer::new("table".to_owned(), ElementType::U64, len, Contents::Fill(0));
    for slot in 0..SLOTS {
        table.pointers.push(unplaced(Pointer {
            at: 8 * slot,
            buffer: targets[slot as usize % 2],
            offset: Expression::Literal(0),
        }));
    }
    let table = builder.add_unpassed_buffer(table)?;
    let pointer_type = builder.pointer_to(CLASS, &ty);
    let parameter = builder.add_pointer_parameter(table, pointer_type);

    let index = builder.index_below(SLOTS);
    let slot_type = builder.ir.pointer_type(CLASS, pointer_type);
    let slot = builder.emit_typed(
        InBoundsPtrAccessChain,
        slot_type,
        refs([parameter, index.id]),
    );
    let buffer = builder.emit_typed(Load, pointer_type, refs([slot]));
    let place = builder.add_own_element(buffer, &ty);
    builder.store_numbers(&place);
    Some(())
}

/// Passes the kernel a struct of integers and a pointer by value, as SYCL passes a lambda.
fn pointer_in_argument(builder: &mut Builder) -> Option<()> {
    let ty = builder.object_type();
    let buffer = builder.add_buffer_of_objects(&ty)?;
    let pointer_type = builder.pointer_to(StorageClass::CrossWorkgroup, &ty);

    let mut shapes = Vec::new();
    let mut member_types = Vec::new();
    let mut members = Vec::new();
    for _ in 0..builder.random.u32(1..4) {
        let shape = builder.integer_shape_with(1);
        let lanes = vec![case::Scalar::Bits(builder.random_bits(shape.scalar))];
        let ty = shape.scalar.element()?;
        shapes.push(shape);
        member_types.push(builder.ir.shape_type(shape));
        members.push(unplaced(Arg::Numbers { ty, lanes }));
    }
    member_types.push(pointer_type);
    members.push(unplaced(Arg::start_of(buffer)));

    let struct_type = builder
        .ir
        .declare(TypeStruct, None, refs(member_types.clone()));
    let parameter_type = builder.ir.pointer_type(StorageClass::Function, struct_type);
    let parameter = builder.add_parameter(parameter_type, Arg::Struct(members));
    let by_value = [FunctionParameterAttribute::ByVal.into()];
    builder
        .ir
        .decorate(parameter, Decoration::FuncParamAttr, by_value);

    let mut addresses = Vec::new();
    for (index, &member_type) in (0..).zip(&member_types) {
        let index = builder.splat(WORD, index).id;
        addresses.push(private_member(builder, parameter, &[index], member_type));
    }
    for (&address, &shape) in addresses.iter().zip(&shapes) {
        let value = builder.load(address, shape);
        builder.add_to_pool(value);
    }
    let buffer = builder.emit_typed(Load, pointer_type, refs([addresses[shapes.len()]]));
    let place = builder.add_own_element(buffer, &ty);
    builder.store_numbers(&place);
    Some(())
}

//! Productions for nested arrays and structs, in memory and as values.

use rspirv::spirv::Op::{self, *};
use rspirv::spirv::OpenclStd100Op::{vloadn, vstoren};
use rspirv::spirv::{Capability, MemorySemantics, Scope, StorageClass};

use super::builder::{Builder, SIZE, WORD};
use super::data_type::DataType;
use super::knobs::Knob;
use super::places::Place;
use super::production::{Family, Production};
use crate::ir::{Operand, Scalar, refs};

pub const FAMILY: Family = Family {
    knob: Some(Knob::Aggregates),
    productions: &[
        Production::new("object", 2, object),
        Production::new("constant-table", 1, constant_table),
        LOAD_MEMBER,
        STORE_MEMBER,
        Production::new("pointer-to-member", 1, pointer_to_member),
        Production::new("copy-object", 2, copy_object),
        Production::new("aggregate-value", 1, aggregate_value),
        Production::new("narrow-access", 2, narrow_access),
        Production::new("vector-access", 1, vector_access),
        Production::new("uncontended-atomic", 1, uncontended_atomic),
    ],
};

pub const LOAD_MEMBER: Production = Production::new("load-member", 4, load_member);
pub const STORE_MEMBER: Production = Production::new("store-member", 4, store_member);

const ATOMIC_UPDATES: [Op; 10] = [
    AtomicExchange,
    AtomicIAdd,
    AtomicISub,
    AtomicSMin,
    AtomicUMin,
    AtomicSMax,
    AtomicUMax,
    AtomicAnd,
    AtomicOr,
    AtomicXor,
];

fn object(builder: &mut Builder) -> Option<()> {
    let ty = builder.object_type();
    builder.add_object(&ty);
    Some(())
}

fn constant_table(builder: &mut Builder) -> Option<()> {
    let ty = builder.object_type();
    let table = builder.constant_object(&ty);
    builder.use_place(table);
    Some(())
}

fn load_member(builder: &mut Builder) -> Option<()> {
    let place = builder.find_place(|_| true)?;
    let value = builder.load_numbers(&place);
    builder.add_to_pool(value);
    Some(())
}

fn store_member(builder: &mut Builder) -> Option<()> {
    let place = builder.writable_place();
    builder.store_numbers(&place);
    Some(())
}

fn pointer_to_member(builder: &mut Builder) -> Option<()> {
    let place = builder.find_place(|it| !matches!(it.ty, DataType::Numbers(_)))?;
    let part = builder.part_of(&place, 1);
    builder.use_place(part);
    Some(())
}

/// Assigns one object to another that may be the same, or copies one into a new object.
fn copy_object(builder: &mut Builder) -> Option<()> {
    let whole = builder.find_place(|_| true)?;
    let levels = builder.random.u32(..2);
    let source = builder.part_of(&whole, levels);
    if builder.random.bool() {
        let target = builder.writable_place_of(&source.ty, Some(source.pointer));
        let ty = builder.type_id(&source.ty);
        let value = builder.emit_typed(Load, ty, refs([source.pointer]));
        builder.emit_statement(Store, refs([target.pointer, value]));
    } else {
        // An object in a buffer is new only in the first iteration of a loop, but no pointer in
        // scope leads to it.
        let target = builder.add_object(&source.ty);
        builder.copy_bytes(&target, &source);
    }
    Some(())
}

/// Loads a whole aggregate, changes it in one arm of a branch, and takes it apart or stores it.
fn aggregate_value(builder: &mut Builder) -> Option<()> {
    let place = builder.find_place(|it| !matches!(it.ty, DataType::Numbers(_)))?;
    let ty = builder.type_id(&place.ty);
    let loaded = builder.emit_typed(Load, ty, refs([place.pointer]));
    let condition = builder.condition(1);
    let [changing, join] = builder.fresh_labels();
    let skipping = builder.label();
    builder.branch(condition, changing, join);

    builder.start_block(changing);
    let changed = builder.replace_members(loaded, &place.ty);
    builder.jump(join);

    builder.start_block(join);
    let joined = builder.emit_typed(Phi, ty, refs([loaded, skipping, changed, changing]));
    if place.is_writable() && builder.random.bool() {
        builder.emit_statement(Store, refs([place.pointer, joined]));
    } else {
        builder.decompose(joined, &place.ty);
    }
    Some(())
}

/// Reads or writes some bytes of an integer, through a pointer to a narrower one.
fn narrow_access(builder: &mut Builder) -> Option<()> {
    let whole = builder.find_place(|it| it.ty.has_only_integers())?;
    let (pointer, shape) = builder.numbers_in(&whole);
    let width = builder.pick(&[8, 8, 16, 32]);
    let count = shape.scalar.bits() * shape.lanes / width;
    if count < 2 {
        return None;
    }
    let narrow = DataType::Numbers(Scalar::Int(width).with_lanes(1));
    let wide = Place::new(pointer, whole.class, DataType::Numbers(shape));
    let first = builder.reinterpret(&wide, &narrow);
    let index = if builder.random.bool() {
        builder.index_below(count.into())
    } else {
        let fixed = builder.random.u64(..u64::from(count));
        builder.splat(SIZE, fixed)
    };
    let part = builder.access(whole.class, &narrow, &[first.pointer, index.id]);
    builder.use_place(part);
    Some(())
}

/// Calls `vloadn` or `vstoren` somewhere in an array of scalars.
fn vector_access(builder: &mut Builder) -> Option<()> {
    let lanes = builder.pick(&[2, 3, 4, 4, 8]);
    let scalar = builder.any_shape().scalar;
    let element = DataType::Numbers(scalar.with_lanes(1));
    let len = 12;
    let ty = DataType::Array(element.clone().into(), len);
    let array = builder.writable_place_of(&ty, None);

    let zero = builder.splat(SIZE, 0);
    let start = builder.index_below((len - lanes + 1).into());
    let first = builder.access(array.class, &element, &[array.pointer, zero.id, start.id]);
    let shape = scalar.with_lanes(lanes);
    let mut operands = vec![builder.library.into()];
    if builder.random.bool() {
        operands.push(Operand::LiteralExtInstInteger(vloadn as u32));
        operands.extend([zero.id.into(), first.pointer.into(), lanes.into()]);
        let value = builder.emit(ExtInst, shape, operands);
        builder.add_to_pool(value);
    } else {
        let value = builder.operand(shape);
        operands.push(Operand::LiteralExtInstInteger(vstoren as u32));
        operands.extend(refs([value.id, zero.id, first.pointer]));
        let void = builder.ir.declare(TypeVoid, None, Vec::new());
        builder.emit_typed(ExtInst, void, operands);
    }
    Some(())
}

/// Adds an atomic on an integer that no other work-item touches, so its old value can be used.
fn uncontended_atomic(builder: &mut Builder) -> Option<()> {
    let shape = builder.pick(&[WORD, WORD, SIZE]);
    let ty = DataType::Numbers(shape);
    let is_shared = |it: &Place| {
        matches!(
            it.class,
            StorageClass::Workgroup | StorageClass::CrossWorkgroup
        )
    };
    let place = match builder.find_place(|it| it.ty == ty && is_shared(it)) {
        Some(place) => place,
        None if builder.random.bool() => builder.add_local_object(&ty)?,
        None => builder.add_global_object(&ty)?,
    };
    if shape == SIZE {
        builder.ir.require(Capability::Int64Atomics);
    }

    let relaxed = builder.semantics_operand(MemorySemantics::empty());
    let scope = builder.scope_operand(Scope::Workgroup);
    let mut operands = vec![place.pointer.into(), scope, relaxed.clone()];
    let op = match builder.random.u32(..8) {
        0 => builder.pick(&[AtomicIIncrement, AtomicIDecrement]),
        1 | 2 => {
            let desired = builder.operand(shape);
            let expected = builder.operand_or_constant(shape);
            operands.extend([relaxed, desired.id.into(), expected.id.into()]);
            AtomicCompareExchange
        }
        _ => {
            operands.push(builder.operand_or_constant(shape).id.into());
            builder.pick(&ATOMIC_UPDATES)
        }
    };
    let old = builder.emit(op, shape, operands);
    builder.add_to_pool(old);
    Some(())
}

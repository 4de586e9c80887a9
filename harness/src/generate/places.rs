//! Objects in memory, and the pointers to them that are in scope.
//!
//! An object is either read-only or belongs to one work-item, and is initialised when it is
//! declared. So any load or store through any pointer in scope is defined.

use rspirv::spirv::Op::*;
use rspirv::spirv::{Capability, Decoration, StorageClass};

use super::builder::{Builder, SIZE, Value, WORD};
use super::data_type::DataType;
use super::launch::MAX_GROUP_SIZE;
use crate::case::Quantity;
use crate::element::ElementType;
use crate::ir::{Id, InstructionExt, Scalar, Shape, refs};

/// A pointer to an object, or to a part of one.
#[derive(Clone)]
pub struct Place {
    pub pointer: Id,
    pub class: StorageClass,
    pub ty: DataType,
    /// The object ends with this pointer's scope, so some of it must be read before that.
    pub must_be_read: bool,
}

impl Place {
    pub fn new(pointer: Id, class: StorageClass, ty: DataType) -> Self {
        Self {
            pointer,
            class,
            ty,
            must_be_read: false,
        }
    }

    /// Constant memory can neither be written nor be reached through a generic pointer.
    pub fn is_writable(&self) -> bool {
        self.class != StorageClass::UniformConstant
    }
}

/// Declaring objects.
impl Builder {
    pub fn pointer_to(&mut self, class: StorageClass, ty: &DataType) -> Id {
        if class == StorageClass::Generic {
            self.ir.require(Capability::GenericPointer);
        }
        let pointee = self.type_id(ty);
        self.ir.pointer_type(class, pointee)
    }

    /// Declares an object that the work-item may write, in any memory that has room for it.
    pub fn add_object(&mut self, ty: &DataType) -> Place {
        let elsewhere = match self.random.u32(..10) {
            0..2 => self.add_local_object(ty),
            2..5 => self.add_global_object(ty),
            _ => None,
        };
        elsewhere.unwrap_or_else(|| self.add_private_object(ty))
    }

    pub fn add_private_object(&mut self, ty: &DataType) -> Place {
        let pointee = self.type_id(ty);
        let pointer = self.variable(StorageClass::Function, pointee);
        self.initialise(Place::new(pointer, StorageClass::Function, ty.clone()))
    }

    pub fn add_local_object(&mut self, ty: &DataType) -> Option<Place> {
        const CLASS: StorageClass = StorageClass::Workgroup;
        self.reserve_local_memory(ty.size())?;
        let element = self.type_id(ty);
        let array = self.array_type(element, MAX_GROUP_SIZE);
        let variable = self.variable(CLASS, array);
        let zero = self.splat(SIZE, 0);
        let index = self.local_index();
        let place = self.access(CLASS, ty, &[variable, zero.id, index.id]);
        Some(self.initialise(place))
    }

    pub fn add_global_object(&mut self, ty: &DataType) -> Option<Place> {
        let buffer = self.add_buffer_of_objects(ty)?;
        let pointee = self.type_id(ty);
        let parameter = self.add_pointer_parameter(buffer, pointee);
        Some(self.add_own_element(parameter, ty))
    }

    /// Adds a buffer with an object for each work-item, and returns its index. It is compared as
    /// bytes, so it cannot hold floats, whose NaNs may have any bits.
    pub fn add_buffer_of_objects(&mut self, ty: &DataType) -> Option<usize> {
        if !ty.has_only_integers() || !self.has_room_for_arguments() {
            return None;
        }
        let len = Quantity::ITEMS.times(ty.size().into());
        let buffer = self.random_buffer("objects", ElementType::U8, len);
        self.add_unpassed_buffer(buffer)
    }

    /// Puts the work-item's own object in a buffer into scope.
    pub fn add_own_element(&mut self, buffer: Id, ty: &DataType) -> Place {
        let chain = [buffer, self.kernel.global_index.id];
        let place = self.access(StorageClass::CrossWorkgroup, ty, &chain);
        self.body.places.push(place.clone());
        place
    }

    /// Declares a read-only object. It is not put into scope.
    pub fn constant_object(&mut self, ty: &DataType) -> Place {
        const CLASS: StorageClass = StorageClass::UniformConstant;
        let initializer = self.random_constant(ty);
        let pointer = self.pointer_to(CLASS, ty);
        let operands = vec![CLASS.into(), initializer.into()];
        let variable = self.ir.new_value(Variable, pointer, operands);
        let id = variable.expect_id();
        self.ir.add_global(variable);
        self.ir.decorate(id, Decoration::Constant, []);
        Place::new(id, CLASS, ty.clone())
    }

    /// Fills a new object in one of the ways that front ends have, and puts it into scope.
    fn initialise(&mut self, mut place: Place) -> Place {
        match self.random.u32(..4) {
            0 => {
                let table = self.constant_object(&place.ty);
                self.copy_bytes(&place, &table);
            }
            1 => {
                let value = self.compose(&place.ty);
                self.emit_statement(Store, refs([place.pointer, value]));
            }
            _ => self.store_each_member(&place),
        }
        place.must_be_read = true;
        self.body.places.push(place.clone());
        place.must_be_read = false;
        place
    }

    fn store_each_member(&mut self, place: &Place) {
        const MAX_STORES: usize = 5;
        let members = place.ty.members();
        if members.is_empty() || members.len() > MAX_STORES {
            let value = self.compose(&place.ty);
            self.emit_statement(Store, refs([place.pointer, value]));
            return;
        }
        let zero = self.splat(SIZE, 0);
        for (index, member) in (0..).zip(members) {
            let index = self.splat(WORD, index);
            let part = self.access(place.class, member, &[place.pointer, zero.id, index.id]);
            self.store_each_member(&part);
        }
    }

    /// Ends the scope of the pointers from index `start` on, after reading from their objects.
    pub fn close_places(&mut self, start: usize) {
        for place in self.body.places.split_off(start) {
            if place.must_be_read {
                for _ in 0..2 {
                    let value = self.load_numbers(&place);
                    self.add_to_pool(value);
                }
            }
        }
    }
}

/// Using pointers.
impl Builder {
    /// Chooses one of the pointers in scope that suit, if any does.
    pub fn find_place(&mut self, suits: impl Fn(&Place) -> bool) -> Option<Place> {
        let suitable: Vec<&Place> = self.body.places.iter().filter(|it| suits(it)).collect();
        if suitable.is_empty() {
            return None;
        }
        // The latest pointer is often the result of a production that needs a use.
        let count = suitable.len() as u32;
        let index = if self.random.bool() {
            count - 1
        } else {
            self.random.u32(..count)
        };
        let place = suitable[index as usize];
        Some(Place::new(place.pointer, place.class, place.ty.clone()))
    }

    /// Chooses a pointer that may be written through, and declares an object if there is none.
    pub fn writable_place(&mut self) -> Place {
        self.find_place(Place::is_writable).unwrap_or_else(|| {
            let ty = self.object_type();
            self.add_object(&ty)
        })
    }

    /// Chooses a writable pointer to this type, or declares an object for one.
    pub fn writable_place_of(&mut self, ty: &DataType, other_than: Option<Id>) -> Place {
        self.find_place(|it| it.is_writable() && it.ty == *ty && Some(it.pointer) != other_than)
            .unwrap_or_else(|| self.add_object(ty))
    }

    /// Emits an access chain. `chain` is a base, an element's index, and the indices within that.
    pub fn access(&mut self, class: StorageClass, ty: &DataType, chain: &[Id]) -> Place {
        let pointer_type = self.pointer_to(class, ty);
        let op = self.pick(&[
            InBoundsPtrAccessChain,
            InBoundsPtrAccessChain,
            PtrAccessChain,
        ]);
        let pointer = self.emit_typed(op, pointer_type, refs(chain.iter().copied()));
        Place::new(pointer, class, ty.clone())
    }

    /// Returns a pointer to a random part of an object, at most `levels` levels into it.
    pub fn part_of(&mut self, place: &Place, levels: u32) -> Place {
        let mut chain = vec![place.pointer, self.splat(SIZE, 0).id];
        let mut ty = &place.ty;
        for _ in 0..levels {
            let members = ty.members();
            if members.is_empty() {
                break;
            }
            let fixed = self.random.u32(..members.len() as u32);
            let index = if matches!(ty, DataType::Array(..)) && self.chance(60) {
                self.index_below(members.len() as u64)
            } else {
                self.splat(WORD, fixed.into())
            };
            chain.push(index.id);
            ty = members[fixed as usize];
        }
        if *ty == place.ty {
            return Place::new(place.pointer, place.class, ty.clone());
        }
        self.access(place.class, ty, &chain)
    }

    /// Returns a pointer to a random scalar or vector within an object, and its shape.
    pub fn numbers_in(&mut self, place: &Place) -> (Id, Shape) {
        let part = self.part_of(place, u32::MAX);
        let DataType::Numbers(shape) = part.ty else {
            unreachable!("every aggregate ends in numbers");
        };
        (part.pointer, shape)
    }

    pub fn load_numbers(&mut self, place: &Place) -> Value {
        let (pointer, shape) = self.numbers_in(place);
        self.load(pointer, shape)
    }

    /// Overwrites a random scalar or vector within an object, often with a function of what it
    /// held.
    pub fn store_numbers(&mut self, place: &Place) {
        let (pointer, shape) = self.numbers_in(place);
        let mut value = self.operand(shape);
        if shape.scalar.is_integer() && self.random.bool() {
            let op = self.pick(&[IAdd, ISub, BitwiseXor]);
            let old = self.load(pointer, shape);
            value = self.binary(op, old, value);
        }
        self.store(pointer, value);
    }

    /// Copies an object as `memcpy` does. The two must not overlap.
    pub fn copy_bytes(&mut self, target: &Place, source: &Place) {
        let bytes = DataType::Numbers(Scalar::Int(8).with_lanes(1));
        let target_bytes = self.reinterpret(target, &bytes);
        let source_bytes = self.reinterpret(source, &bytes);
        let size = self.splat(SIZE, target.ty.size());
        let operands = refs([target_bytes.pointer, source_bytes.pointer, size.id]);
        self.emit_statement(CopyMemorySized, operands);
    }

    /// Casts a pointer to one with another pointee.
    pub fn reinterpret(&mut self, place: &Place, ty: &DataType) -> Place {
        if place.ty == *ty {
            return place.clone();
        }
        let pointer_type = self.pointer_to(place.class, ty);
        let pointer = self.emit_typed(Bitcast, pointer_type, refs([place.pointer]));
        Place::new(pointer, place.class, ty.clone())
    }

    /// Casts a pointer to writable memory to a generic one.
    pub fn make_generic(&mut self, place: &Place) -> Place {
        if place.class == StorageClass::Generic {
            return place.clone();
        }
        let pointer_type = self.pointer_to(StorageClass::Generic, &place.ty);
        let pointer = self.emit_typed(PtrCastToGeneric, pointer_type, refs([place.pointer]));
        Place::new(pointer, StorageClass::Generic, place.ty.clone())
    }

    /// Puts a pointer into scope, and loads or stores through it so that it has a use.
    pub fn use_place(&mut self, place: Place) {
        if place.is_writable() && self.random.bool() {
            self.store_numbers(&place);
        } else {
            let value = self.load_numbers(&place);
            self.add_to_pool(value);
        }
        self.body.places.push(place);
    }
}

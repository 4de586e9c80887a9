//! The types of objects in memory: numbers, and arrays and structs that are nested at will.

use std::rc::Rc;

use fastrand::Rng;

use super::builder::{Builder, SIZE, Value, pick};
use crate::ir::{Id, Op, Scalar, Shape, refs};

/// No type is larger, so that work-group memory has room for a few in each work-item.
const MAX_BYTES: u64 = 192;
const MAX_NESTING: u32 = 3;
/// How many of an aggregate's numbers are set from, or added to, the values in scope at one time.
const MAX_LIVE_MEMBERS: u32 = 4;

#[derive(Clone, PartialEq)]
pub enum DataType {
    Numbers(Shape),
    Array(Rc<Self>, u32),
    Struct(Rc<[Self]>),
}

impl DataType {
    /// Draws an array or a struct of these scalars, and of vectors with these numbers of lanes.
    pub fn draw(random: &mut Rng, scalars: &[Scalar], lanes: &[u32]) -> Self {
        loop {
            let ty = Self::draw_aggregate(random, scalars, lanes, MAX_NESTING);
            if ty.size() <= MAX_BYTES {
                return ty;
            }
        }
    }

    fn draw_aggregate(random: &mut Rng, scalars: &[Scalar], lanes: &[u32], nesting: u32) -> Self {
        let draw_member = |random: &mut Rng| {
            if nesting > 1 && random.u32(..100) < 40 {
                return Self::draw_aggregate(random, scalars, lanes, nesting - 1);
            }
            Self::Numbers(pick(random, scalars).with_lanes(pick(random, lanes)))
        };
        if random.u32(..100) < 45 {
            let len = pick(random, &[1, 2, 3, 4, 4, 5, 8, 12]);
            return Self::Array(Rc::new(draw_member(random)), len);
        }
        let count = random.u32(1..5);
        Self::Struct((0..count).map(|_| draw_member(random)).collect())
    }

    /// Returns the size in bytes, with the padding that OpenCL gives the type.
    pub fn size(&self) -> u64 {
        match self {
            Self::Numbers(shape) => u64::from(shape.scalar.bits() / 8 * shape.stored_lanes()),
            Self::Array(element, len) => element.size() * u64::from(*len),
            Self::Struct(members) => {
                let mut end = 0_u64;
                for member in members.iter() {
                    end = end.next_multiple_of(member.alignment()) + member.size();
                }
                end.next_multiple_of(self.alignment())
            }
        }
    }

    fn alignment(&self) -> u64 {
        match self {
            Self::Numbers(_) => self.size(),
            Self::Array(element, _) => element.alignment(),
            Self::Struct(members) => members.iter().map(Self::alignment).max().unwrap_or(1),
        }
    }

    pub fn has_only_integers(&self) -> bool {
        match self {
            Self::Numbers(shape) => shape.scalar.is_integer(),
            Self::Array(element, _) => element.has_only_integers(),
            Self::Struct(members) => members.iter().all(Self::has_only_integers),
        }
    }

    /// Lists the types of the elements or the members. Numbers have none.
    pub fn members(&self) -> Vec<&Self> {
        match self {
            Self::Numbers(_) => Vec::new(),
            Self::Array(element, len) => vec![element; *len as usize],
            Self::Struct(members) => members.iter().collect(),
        }
    }

    /// Chooses some numbers within the type, and returns the indices that lead to them.
    fn draw_path(&self, random: &mut Rng) -> (Vec<u32>, Shape) {
        let mut path = Vec::new();
        let mut ty = self;
        loop {
            if let Self::Numbers(shape) = ty {
                return (path, *shape);
            }
            let members = ty.members();
            let index = random.u32(..members.len() as u32);
            path.push(index);
            ty = members[index as usize];
        }
    }
}

/// Declaring these types, and values that have them.
impl Builder {
    pub fn type_id(&mut self, ty: &DataType) -> Id {
        match ty {
            DataType::Numbers(shape) => self.ir.shape_type(*shape),
            DataType::Array(element, len) => {
                let element = self.type_id(element);
                self.array_type(element, *len)
            }
            DataType::Struct(members) => {
                let members = refs(members.iter().map(|member| self.type_id(member)));
                self.ir.declare(Op::TypeStruct, None, members)
            }
        }
    }

    pub fn array_type(&mut self, element: Id, len: u32) -> Id {
        let len = self.splat(SIZE, len.into());
        self.ir
            .declare(Op::TypeArray, None, refs([element, len.id]))
    }

    /// Chooses one of the kernel's types of objects.
    pub fn object_type(&mut self) -> DataType {
        let index = self.random.u32(..self.mix.object_types.len() as u32);
        self.mix.object_types[index as usize].clone()
    }

    pub fn random_constant(&mut self, ty: &DataType) -> Id {
        if let DataType::Numbers(shape) = ty {
            return self.constant(*shape).id;
        }
        let id = self.type_id(ty);
        if self.chance(15) {
            return self.ir.declare(Op::ConstantNull, Some(id), Vec::new());
        }
        let members = ty.members().into_iter();
        let members = refs(members.map(|member| self.random_constant(member)));
        self.ir.declare(Op::ConstantComposite, Some(id), members)
    }

    /// Makes a value of any type, which depends on some of the values in scope.
    pub fn compose(&mut self, ty: &DataType) -> Id {
        if let DataType::Numbers(shape) = ty {
            return self.operand_or_constant(*shape).id;
        }
        let constant = self.random_constant(ty);
        self.replace_members(constant, ty)
    }

    /// Returns a copy of an aggregate, in which a few numbers are replaced by values in scope.
    pub fn replace_members(&mut self, mut aggregate: Id, ty: &DataType) -> Id {
        let id = self.type_id(ty);
        for _ in 0..self.random.u32(1..=MAX_LIVE_MEMBERS) {
            let (path, shape) = ty.draw_path(&mut self.random);
            let mut operands = refs([self.operand(shape).id, aggregate]);
            operands.extend(path.into_iter().map(Into::into));
            aggregate = self.emit_typed(Op::CompositeInsert, id, operands);
        }
        aggregate
    }

    /// Adds a value of any type to the pool, or a few of its numbers if it is an aggregate.
    pub fn decompose(&mut self, id: Id, ty: &DataType) {
        if let DataType::Numbers(shape) = *ty {
            self.add_to_pool(Value { id, shape });
            return;
        }
        for _ in 0..self.random.u32(2..=MAX_LIVE_MEMBERS) {
            let (path, shape) = ty.draw_path(&mut self.random);
            let mut operands = refs([id]);
            operands.extend(path.into_iter().map(Into::into));
            let member = self.emit(Op::CompositeExtract, shape, operands);
            self.add_to_pool(member);
        }
    }
}

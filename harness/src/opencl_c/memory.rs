//! Pointers, loads and stores.

use rspirv::spirv::{BuiltIn, MemoryAccess};

use super::types::Sign::Unsigned;
use super::types::{native, tight};
use super::{Feature, Printed, Printer, refuse};
use crate::ir::{Id, Instruction, InstructionExt, Op, Operand, Scalar, Shape};

impl Printer<'_> {
    pub(super) fn pointer_expression(&mut self, it: &Instruction) -> Printed {
        use Op::*;
        let pointer = it.id_at(0);
        match it.op() {
            Load => self.load(it),
            AccessChain | InBoundsAccessChain | PtrAccessChain | InBoundsPtrAccessChain => {
                self.chain(it)
            }
            PtrCastToGeneric | GenericCastToPtr => Ok(format!(
                "({}){}",
                self.type_of(it.id())?,
                self.value(pointer)?
            )),
            GenericCastToPtrExplicit => {
                self.features.insert(Feature::Version2);
                let ty = self.type_of(it.id())?;
                Ok(format!(
                    "({ty})to_{}({})",
                    ty.split(' ').next().unwrap_or_default(),
                    self.value(pointer)?
                ))
            }
            Bitcast | ConvertPtrToU | ConvertUToPtr => {
                let (ty, value) = (self.type_of(it.id())?, self.value(pointer)?);
                Ok(
                    match (self.is_pointer(pointer), self.is_pointer(it.id()), it.op()) {
                        (true, true, _) if self.class(pointer) == self.class(it.id()) => {
                            format!("({ty}){value}")
                        }
                        (true, false, Bitcast) => format!(
                            "as_{}((ulong){value})",
                            native(self.shape(it.ty())?, Unsigned)
                        ),
                        (false, _, Bitcast) => format!("({ty})as_ulong({value})"),
                        _ => format!("({ty})(ulong){value}"),
                    },
                )
            }
            PtrDiff => Ok(format!(
                "{} - {}",
                self.value(pointer)?,
                self.value(it.id_at(1))?
            )),
            _ => self.collective(it),
        }
    }

    /// The built-in whose whole vector a value is.
    pub(super) fn loaded_built_in(&self, value: Id) -> Option<BuiltIn> {
        let load = self
            .types
            .definition(value)
            .filter(|definition| definition.op() == Op::Load)?;
        self.built_in_at(load.id_at(0))
            .filter(|(_, index)| index.is_none())
            .map(|(which, _)| which)
    }

    fn load(&mut self, it: &Instruction) -> Printed {
        if let Some((which, index)) = self.built_in_at(it.id_at(0)) {
            let axis = index.map(|index| self.value(index)).transpose()?;
            return self.built_in(which, axis.as_deref(), self.shape(it.ty())?);
        }
        Ok(match self.place(it.id_at(0), &it.operands[1..])? {
            Lvalue::Lanes(pointer) => format!("vload3(0, {pointer})"),
            Lvalue::Whole(place) if self.is_pointer(it.id()) => {
                format!("({}){place}", self.type_of(it.id())?)
            }
            Lvalue::Whole(place) => place,
        })
    }

    pub(super) fn store(&mut self, it: &Instruction) -> Printed {
        let value = self.storable(it.id_at(1))?;
        Ok(match self.place(it.id_at(0), &it.operands[2..])? {
            Lvalue::Lanes(pointer) => format!("vstore3({value}, 0, {pointer});"),
            Lvalue::Whole(place) => format!("{place} = {value};"),
        })
    }

    pub(super) fn copy(&mut self, it: &Instruction) -> Printed {
        let size = match it.op() {
            Op::CopyMemory => format!("sizeof({})", self.stored(self.pointee(it.id_at(0))?)?),
            _ => self.value(it.id_at(2))?,
        };
        let mut bytes = |pointer| {
            Ok(format!(
                "(({}){})[i]",
                self.pointer_like(pointer, "uchar")?,
                self.value(pointer)?
            ))
        };
        Ok(format!(
            "for (ulong i = 0; i < {size}; i++) {} = {};",
            bytes(it.id_at(0))?,
            bytes(it.id_at(1))?
        ))
    }

    /// `access` is the instruction's memory operands.
    fn place(&mut self, pointer: Id, access: &[Operand]) -> Printed<Lvalue> {
        let (pointee, value) = (self.pointee(pointer)?, self.value(pointer)?);
        let (flags, alignment) = match *access {
            [
                Operand::MemoryAccess(flags),
                Operand::LiteralBit32(alignment),
                ..,
            ] => (flags, Some(alignment)),
            [Operand::MemoryAccess(flags), ..] => (flags, None),
            _ => (MemoryAccess::NONE, None),
        };
        let (mut ty, shape) = (self.stored(pointee)?, self.types.shape(pointee));
        let natural = match shape {
            Some(shape) => shape.scalar.bits().div_ceil(8) * shape.lanes.next_power_of_two(),
            None if self.types.pointer(pointee).is_some() => 8,
            None => u32::MAX,
        };
        // C reads and writes a 3-vector as four lanes.
        if let Some(Shape {
            scalar: scalar @ (Scalar::Int(_) | Scalar::Float(_)),
            lanes: 3,
        }) = shape
            && alignment.is_none_or(|alignment| alignment >= scalar.bits() / 8)
        {
            return Ok(Lvalue::Lanes(format!(
                "({}){value}",
                self.pointer_like(pointer, &native(scalar.times(1), Unsigned))?
            )));
        }
        let alignment = alignment.filter(|&alignment| alignment < natural);
        if let Some(bytes) = alignment {
            ty = self.declare(format!("{ty}_at{bytes}"), |_, name| {
                Ok(format!(
                    "typedef {ty} __attribute__((aligned({bytes}))) {name};"
                ))
            })?;
        }
        let is_volatile = flags.contains(MemoryAccess::VOLATILE);
        Ok(Lvalue::Whole(match value.strip_prefix('&') {
            _ if is_volatile => format!(
                "*({}){value}",
                self.pointer_like(pointer, &format!("volatile {ty}"))?
            ),
            _ if alignment.is_some() || ty == "f16" => {
                format!("*({}){value}", self.pointer_like(pointer, &ty)?)
            }
            Some(variable) => variable.to_owned(),
            None => format!("*{value}"),
        }))
    }

    fn chain(&mut self, it: &Instruction) -> Printed {
        let (base, mut indices) = (it.id_at(0), it.ids().skip(1).peekable());
        let (mut ty, mut pointer) = (self.pointee(base)?, self.value(base)?);
        let result = self.type_of(it.id())?;
        let steps = matches!(it.op(), Op::PtrAccessChain | Op::InBoundsPtrAccessChain);
        if let Some(step) = indices
            .next_if(|_| steps)
            .filter(|&step| self.types.constant(step) != Some(0))
        {
            pointer = match it.op() {
                // In C, even to make a pointer outside its object is undefined.
                Op::PtrAccessChain => {
                    let ty = self.type_of(base)?;
                    format!(
                        "({ty})((ulong){pointer} + (ulong){} * sizeof *({ty})0)",
                        self.signed(step)?
                    )
                }
                _ => format!("{pointer} + {}", self.signed(step)?),
            };
        }
        if indices.peek().is_none() {
            return Ok(pointer);
        }
        let mut place = match pointer.strip_prefix('&').filter(|name| !name.contains(' ')) {
            Some(variable) => variable.to_owned(),
            None => format!("(*{})", tight(&pointer)),
        };
        for index in indices {
            let (definition, known) = (self.definition(ty)?, self.types.constant(index));
            (place, ty) = match (definition.op(), known) {
                (Op::TypeStruct, Some(member)) => (
                    format!("{place}.m{member}"),
                    definition.id_at(member as usize),
                ),
                (Op::TypeArray, _) => (
                    format!("{place}.e[{}]", self.signed(index)?),
                    definition.id_at(0),
                ),
                (Op::TypeVector, _) => {
                    return Ok(format!("({result})&{place} + {}", self.signed(index)?));
                }
                _ => return refuse("such an access chain"),
            };
        }
        Ok(format!("({result})&{place}"))
    }
}

enum Lvalue {
    /// An lvalue.
    Whole(String),
    /// A pointer to the first of three.
    Lanes(String),
}

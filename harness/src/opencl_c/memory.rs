//! Printing loads, stores, copies and casts of pointers.

use rspirv::spirv::MemoryAccess;

use super::Printed;
use super::printer::{Printer, operand, result};
use super::types::Sign::Unsigned;
use super::types::{as_postfix_operand, c_type};
use crate::ir::{Id, Instruction, InstructionExt, Op, Operand, Scalar};
use crate::text;

const POINTER_BYTES: u32 = 8;

/// How C reaches some memory, always through a `may_alias` type.
pub enum Place {
    Lvalue(String),
    /// An lvalue for each lane of a vector.
    Lanes(Vec<String>),
}

impl Place {
    /// Prints what the place holds, as a value of the type `ty`.
    pub fn read(self, ty: &str) -> String {
        match self {
            Self::Lvalue(lvalue) => lvalue,
            Self::Lanes(lanes) => format!("({ty})({})", lanes.join(", ")),
        }
    }

    /// Prints the statements that put a value in the place.
    pub fn write(self, value: &str) -> String {
        match self {
            Self::Lvalue(lvalue) => format!("{lvalue} = {value};"),
            Self::Lanes(lanes) => {
                let vector = as_postfix_operand(value);
                let assignments = lanes
                    .iter()
                    .enumerate()
                    .map(|(lane, lvalue)| format!("{lvalue} = {vector}.s{lane:x};"));
                text::joined(assignments, " ")
            }
        }
    }
}

/// The memory operands of a load or a store.
#[derive(Clone, Copy, Default)]
pub struct Access {
    is_volatile: bool,
    /// The stated alignment, in bytes.
    alignment: Option<u32>,
}

impl Access {
    fn of(memory_operands: &[Operand]) -> Self {
        let [Operand::MemoryAccess(flags), rest @ ..] = memory_operands else {
            return Self::default();
        };
        let alignment = match rest.first() {
            Some(&Operand::LiteralBit32(bytes)) => Some(bytes),
            _ => None,
        };
        Self {
            is_volatile: flags.contains(MemoryAccess::VOLATILE),
            alignment,
        }
    }
}

impl Printer<'_> {
    pub fn load(&mut self, load: &Instruction) -> Printed {
        let pointer = operand(load, 0)?;
        if let Some(target) = self.built_in_pointer(pointer) {
            let axis = match target.index {
                Some(index) => Some(self.value(index)?),
                None => None,
            };
            return self.built_in(target.built_in, axis.as_deref(), self.result_shape(load)?);
        }

        let id = result(load)?;
        let place = self.place(pointer, Access::of(&load.operands[1..]))?;
        let ty = self.value_type(id)?;
        let value = place.read(&ty);
        if self.is_pointer(id) {
            // Memory holds a pointer as an integer.
            Ok(format!("({ty}){value}"))
        } else {
            Ok(value)
        }
    }

    pub fn store(&mut self, store: &Instruction) -> Printed {
        let value = self.memory_value(operand(store, 1)?)?;
        let access = Access::of(&store.operands[2..]);
        Ok(self.place(operand(store, 0)?, access)?.write(&value))
    }

    pub fn copy_memory(&mut self, copy: &Instruction) -> Printed {
        let target = operand(copy, 0)?;
        let size = match copy.op() {
            Op::CopyMemory => format!("sizeof({})", self.pointee_type(target)?),
            _ => self.operand_value(copy, 2)?,
        };
        let target = self.cast_pointer(target, "uchar")?;
        let source = self.cast_pointer(operand(copy, 1)?, "uchar")?;
        Ok(copy_bytes(&target, &source, &size))
    }

    /// Returns the place that a pointer points to.
    pub fn place(&mut self, pointer: Id, access: Access) -> Printed<Place> {
        let pointee = self.pointee(pointer)?;
        let address = self.value(pointer)?;
        let ty = self.memory_type(pointee)?;

        // Through one lvalue, C would read and write a vector of three as four lanes.
        if let Some(shape) = self.types.shape(pointee)
            && shape.lanes == 3
            && shape.scalar != Scalar::Bool
        {
            let lane_type = self.numeric_type(shape.scalar.with_lanes(1))?;
            let lane_type = self.accessed_type(&lane_type, shape.scalar.bits() / 8, access)?;
            let first = self.cast_pointer(pointer, &lane_type)?;
            let lanes = (0..shape.lanes).map(|lane| format!("({first})[{lane}]"));
            return Ok(Place::Lanes(lanes.collect()));
        }

        let accessed_type = self.accessed_type(&ty, self.natural_alignment(pointee), access)?;
        // A pointer to halves is declared with plain `half`, and not with its `may_alias` name.
        let needs_cast = accessed_type != ty || ty == "f16";
        Ok(Place::Lvalue(if needs_cast {
            format!("*{}", self.cast_pointer(pointer, &accessed_type)?)
        } else if let Some(variable) = address.strip_prefix('&') {
            variable.to_owned()
        } else {
            format!("*{address}")
        }))
    }

    /// Prints the type `ty` with the alignment and the volatility of an access.
    fn accessed_type(&mut self, ty: &str, natural_alignment: u32, access: Access) -> Printed {
        let mut accessed = ty.to_owned();
        // An lvalue has the natural alignment, unless its type says otherwise.
        if let Some(bytes) = access.alignment
            && bytes < natural_alignment
        {
            accessed = self.declare(format!("{ty}_at{bytes}"), |_, name| {
                Ok(format!(
                    "typedef {ty} __attribute__((aligned({bytes}))) {name};"
                ))
            })?;
        }
        if access.is_volatile {
            accessed.insert_str(0, "volatile ");
        }
        Ok(accessed)
    }

    /// Returns the alignment in bytes that C assumes of a type. That of an aggregate is not worked
    /// out, so any stated alignment counts as less.
    fn natural_alignment(&self, ty: Id) -> u32 {
        match self.types.shape(ty) {
            Some(shape) => shape.scalar.bits().div_ceil(8) * shape.stored_lanes(),
            None if self.types.pointer(ty).is_some() => POINTER_BYTES,
            None => u32::MAX,
        }
    }

    /// Prints a cast to or from the generic address space.
    pub fn address_space_cast(&mut self, cast: &Instruction) -> Printed {
        let ty = self.value_type(result(cast)?)?;
        Ok(format!("({ty}){}", self.operand_value(cast, 0)?))
    }

    /// Prints a call such as `to_global`, which gives null for a pointer into another space.
    pub fn checked_address_space_cast(&mut self, cast: &Instruction) -> Printed {
        self.require_version_2();
        let ty = self.value_type(result(cast)?)?;
        let space = ty.split(' ').next().unwrap_or_default();
        let pointer = self.operand_value(cast, 0)?;
        Ok(format!("({ty})to_{space}({pointer})"))
    }

    /// Prints a bitcast or a conversion whose operand or result is a pointer.
    pub fn pointer_conversion(&mut self, cast: &Instruction) -> Printed {
        let source = operand(cast, 0)?;
        let id = result(cast)?;
        let ty = self.value_type(id)?;
        let value = self.value(source)?;

        let from_pointer = self.is_pointer(source);
        let to_pointer = self.is_pointer(id);
        let is_bitcast = cast.op() == Op::Bitcast;
        if from_pointer && to_pointer && self.storage_class(source) == self.storage_class(id) {
            Ok(format!("({ty}){value}"))
        } else if is_bitcast && !from_pointer {
            Ok(format!("({ty})as_ulong({value})"))
        } else if is_bitcast && !to_pointer {
            let number_type = c_type(self.result_shape(cast)?, Unsigned);
            Ok(format!("as_{number_type}((ulong){value})"))
        } else {
            Ok(format!("({ty})(ulong){value}"))
        }
    }
}

/// Prints a loop that copies `size` bytes between two pointers to `uchar`.
pub fn copy_bytes(target: &str, source: &str, size: &str) -> String {
    format!("for (ulong i = 0; i < {size}; i++) ({target})[i] = ({source})[i];")
}

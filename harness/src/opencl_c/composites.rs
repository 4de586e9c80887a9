//! Printing the instructions that build vectors, arrays and structs, or take them apart.

use super::Printed;
use super::printer::{Printer, operand, result, result_type};
use super::types::{Sign, as_operand, as_postfix_operand, c_type};
use crate::ir::{Id, Instruction, InstructionExt, Op, Scalar};

/// The selector of a shuffle that leaves its lane undefined.
const UNDEFINED_LANE: u64 = 0xFFFF_FFFF;

/// The way from a composite to one of its parts.
struct MemberPath {
    /// The selectors in C, such as `.m1.e[2].s0`.
    selectors: String,
    /// The type in which the last selector selects.
    container: Id,
}

impl Printer<'_> {
    pub fn construct(&mut self, instruction: &Instruction) -> Printed {
        let composite = result_type(instruction)?;
        let mut parts = Vec::new();
        for part in instruction.ids() {
            parts.push(self.member_value(composite, part)?);
        }
        let parts = parts.join(", ");

        let ty = self.value_type(result(instruction)?)?;
        Ok(match self.definition(composite)?.op() {
            Op::TypeVector => format!("({ty})({parts})"),
            Op::TypeArray => format!("({ty}){{{{{parts}}}}}"),
            _ => format!("({ty}){{{parts}}}"),
        })
    }

    pub fn extract(&mut self, instruction: &Instruction) -> Printed {
        let composite = operand(instruction, 0)?;
        if let Some(built_in) = self.loaded_built_in(composite) {
            let axis = instruction.literal_at(1).to_string();
            return self.built_in(built_in, Some(&axis), self.result_shape(instruction)?);
        }

        let whole = as_postfix_operand(&self.value(composite)?);
        let path = self.member_path(self.type_id(composite)?, instruction, 1)?;
        let part = whole + &path.selectors;
        let id = result(instruction)?;
        if self.is_pointer(id) {
            // A composite holds a pointer as an integer.
            Ok(format!("({}){part}", self.value_type(id)?))
        } else {
            Ok(part)
        }
    }

    /// Prints an `OpCompositeInsert` as two statements: a copy, and an assignment to its part.
    pub fn insert(&mut self, instruction: &Instruction) -> Printed {
        let id = result(instruction)?;
        let path = self.member_path(result_type(instruction)?, instruction, 2)?;
        let whole = self.operand_value(instruction, 1)?;
        let part = self.member_value(path.container, operand(instruction, 0)?)?;

        let declaration = self.typed_name(id)?;
        let name = self.name(id);
        let selectors = path.selectors;
        Ok(format!(
            "{declaration} = {whole}; {name}{selectors} = {part};"
        ))
    }

    pub fn shuffle(&mut self, instruction: &Instruction) -> Printed {
        let a = operand(instruction, 0)?;
        let b = operand(instruction, 1)?;
        let lanes_of_a = u64::from(self.shape_of(a)?.lanes);

        let mut lanes = Vec::new();
        for position in 2..instruction.operands.len() {
            lanes.push(match instruction.literal_at(position) {
                UNDEFINED_LANE => self.lane(a, 0)?,
                lane if lane < lanes_of_a => self.lane(a, lane)?,
                lane => self.lane(b, lane - lanes_of_a)?,
            });
        }
        let ty = self.value_type(result(instruction)?)?;
        Ok(format!("({ty})({})", lanes.join(", ")))
    }

    /// Prints a chain of conditionals, since C cannot index a vector by a variable.
    pub fn extract_dynamic(&mut self, instruction: &Instruction) -> Printed {
        let vector = operand(instruction, 0)?;
        let shape = self.shape_of(vector)?;
        let index = self.operand_value(instruction, 1)?;

        let mut chain = String::new();
        for lane in 1..u64::from(shape.lanes) {
            chain += &format!("{index} == {lane} ? {} : ", self.lane(vector, lane)?);
        }
        Ok(chain + &self.lane(vector, 0)?)
    }

    /// Prints a vector in which each lane chooses between its old value and the new one.
    pub fn insert_dynamic(&mut self, instruction: &Instruction) -> Printed {
        let vector = operand(instruction, 0)?;
        let shape = self.shape_of(vector)?;
        let index = self.operand_value(instruction, 2)?;
        let new = self.member_value(result_type(instruction)?, operand(instruction, 1)?)?;
        let new = as_operand(&new);
        // The lanes of a Boolean vector are `char`, so the name must come from the vector's.
        let vector_type = c_type(shape, Sign::Unsigned);
        let lane_type = vector_type.trim_end_matches(|character: char| character.is_ascii_digit());

        let mut lanes = Vec::new();
        for lane in 0..u64::from(shape.lanes) {
            let old = self.lane(vector, lane)?;
            lanes.push(format!("({lane_type})({index} == {lane} ? {new} : {old})"));
        }
        let ty = self.value_type(result(instruction)?)?;
        Ok(format!("({ty})({})", lanes.join(", ")))
    }

    /// Follows an instruction's literal indices, from position `first` on, into the type `ty`.
    fn member_path(
        &self,
        mut ty: Id,
        instruction: &Instruction,
        first: usize,
    ) -> Printed<MemberPath> {
        let mut path = MemberPath {
            selectors: String::new(),
            container: ty,
        };
        for position in first..instruction.operands.len() {
            let index = instruction.literal_at(position);
            let container = self.definition(ty)?;
            let (selector, member_type_position) = match container.op() {
                Op::TypeVector => (format!(".s{index:x}"), 0),
                Op::TypeArray => (format!(".e[{index}]"), 0),
                _ => (format!(".m{index}"), index as usize),
            };
            path.selectors += &selector;
            path.container = ty;
            ty = operand(container, member_type_position)?;
        }
        Ok(path)
    }

    /// Prints a value as a composite of the type `container` holds it. A vector holds true as -1.
    fn member_value(&mut self, container: Id, part: Id) -> Printed {
        let is_vector = self.types.shape(container).is_some();
        let is_boolean_lane = is_vector && self.shape_of(part)? == Scalar::Bool.with_lanes(1);
        let prefix = if is_boolean_lane { "(char)-" } else { "" };
        Ok(format!("{prefix}{}", self.memory_value(part)?))
    }
}

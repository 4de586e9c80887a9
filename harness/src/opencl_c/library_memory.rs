//! Printing the functions of OpenCL.std that read or write memory.
//!
//! OpenCL C's library works through plain types, which a compiler may assume not to alias each
//! other. So the library is never given a pointer from the module. It gets a staging variable that
//! belongs to the one call, and `may_alias` lvalues carry the data between that and memory.

use rspirv::spirv::OpenclStd100Op as Std;

use super::Printed;
use super::arithmetic::rounding_suffix;
use super::memory::{Access, Place};
use super::printer::{Printer, operand, refuse_opcode, result};
use super::types::Sign::{Signed, Unsigned};
use super::types::{c_type, lane_suffix, with_sign};
use crate::ir::{Instruction, InstructionExt, Operand, Scalar, Shape};

/// The position of a function's first argument among the operands, after the set and the number.
const FIRST_ARGUMENT: usize = 2;

/// How the vectors that a load or a store indexes lie in memory.
#[derive(Clone, Copy, PartialEq)]
enum Layout {
    Packed,
    /// Each vector is aligned to its size, and one of three takes the room of four.
    Aligned,
}

impl Printer<'_> {
    /// Prints a call to any function of OpenCL.std, as one or more statements.
    pub fn library_statement(&mut self, call: &Instruction) -> Printed {
        use Std::*;
        match self.ir.library_call(call) {
            Some(vloadn) => self.vector_load(call),
            Some(vstoren) => self.vector_store(call),
            Some(vload_half | vload_halfn) => self.half_load(call, Layout::Packed),
            Some(vloada_halfn) => self.half_load(call, Layout::Aligned),
            Some(vstore_half | vstore_half_r | vstore_halfn | vstore_halfn_r) => {
                self.half_store(call, Layout::Packed)
            }
            Some(vstorea_halfn | vstorea_halfn_r) => self.half_store(call, Layout::Aligned),
            Some(fract | frexp | lgamma_r | modf | remquo | sincos) => {
                self.call_with_stored_result(call)
            }
            _ => {
                let expression = self.library_call(call)?;
                self.define_result(call, expression)
            }
        }
    }

    /// Returns the name of the variable that a call reads or writes in place of memory.
    pub fn staging_name(&self, call: &Instruction) -> String {
        self.name(call.expect_id()) + "_staged"
    }

    fn vector_load(&mut self, call: &Instruction) -> Printed {
        let shape = self.result_shape(call)?;
        let place = self.indexed_place(call, FIRST_ARGUMENT, shape, Layout::Packed)?;
        let ty = self.value_type(result(call)?)?;
        self.define_result(call, place.read(&ty))
    }

    fn vector_store(&mut self, call: &Instruction) -> Printed {
        let data = operand(call, FIRST_ARGUMENT)?;
        let shape = self.shape_of(data)?;
        let place = self.indexed_place(call, FIRST_ARGUMENT + 1, shape, Layout::Packed)?;
        Ok(place.write(&self.value(data)?))
    }

    fn half_load(&mut self, call: &Instruction, layout: Layout) -> Printed {
        let shape = self.result_shape(call)?;
        let place = self.indexed_place(call, FIRST_ARGUMENT, bits_of_halves(shape), layout)?;
        let ty = self.numeric_type(bits_of_halves(shape))?;
        let bits = place.read(&ty);

        let staged = self.staging_name(call);
        let function = half_function("vload", shape, layout);
        let load = self.define_result(call, format!("{function}(0, (private half *)&{staged})"))?;
        Ok(format!("{ty} {staged} = {bits}; {load}"))
    }

    fn half_store(&mut self, call: &Instruction, layout: Layout) -> Printed {
        let data = operand(call, FIRST_ARGUMENT)?;
        let shape = self.shape_of(data)?;
        let place = self.indexed_place(call, FIRST_ARGUMENT + 1, bits_of_halves(shape), layout)?;
        let ty = self.numeric_type(bits_of_halves(shape))?;

        let mut function = half_function("vstore", shape, layout);
        if let Some(mode @ Operand::FPRoundingMode(_)) = call.operands.last() {
            function += rounding_suffix(mode);
        }
        let data = self.value(data)?;
        let staged = self.staging_name(call);
        let store = place.write(&staged);
        Ok(format!(
            "{ty} {staged}; {function}({data}, 0, (private half *)&{staged}); {store}"
        ))
    }

    /// Prints a function such as `frexp`, which stores a second result through its last operand.
    fn call_with_stored_result(&mut self, call: &Instruction) -> Printed {
        let Some(pointer) = call.ids().last() else {
            return refuse_opcode(call);
        };
        let shape = self.shape(self.pointee(pointer)?)?;
        // The integers that these functions write are signed.
        let ty = c_type(shape, Signed);
        let staged = self.staging_name(call);

        let expression = self.library_call(call)?;
        let definition = self.define_result(call, expression)?;
        let place = self.place(pointer, Access::default())?;
        let store = place.write(&with_sign(shape, Unsigned, &staged));
        Ok(format!("{ty} {staged}; {definition} {store}"))
    }

    /// Returns the place of a value of this shape. The operand at `index_position` says how many
    /// such values come before it, from the pointer that is the next operand.
    fn indexed_place(
        &mut self,
        call: &Instruction,
        index_position: usize,
        shape: Shape,
        layout: Layout,
    ) -> Printed<Place> {
        let index = self.operand_value(call, index_position)?;
        let lane_type = self.numeric_type(shape.scalar.with_lanes(1))?;
        let first = self.cast_pointer(operand(call, index_position + 1)?, &lane_type)?;
        if !shape.is_vector() {
            return Ok(Place::Lvalue(format!("({first})[{index}]")));
        }

        let stride = match layout {
            Layout::Packed => shape.lanes,
            Layout::Aligned => shape.stored_lanes(),
        };
        let lvalue = |lane| format!("({first})[{index} * {stride}ul + {lane}]");
        Ok(Place::Lanes((0..shape.lanes).map(lvalue).collect()))
    }
}

/// Returns the integers that hold a value as halves. Unlike `half`, they need no extension.
fn bits_of_halves(shape: Shape) -> Shape {
    Scalar::Int(16).with_lanes(shape.lanes)
}

/// Returns a name such as `vloada_half4`. C has no aligned form for a single half.
fn half_function(verb: &str, shape: Shape, layout: Layout) -> String {
    let is_aligned = layout == Layout::Aligned && shape.is_vector();
    let infix = if is_aligned { "a" } else { "" };
    format!("{verb}{infix}_half{}", lane_suffix(shape))
}

//! The types that each function of OpenCL.std takes.

use rspirv::spirv::StorageClass;

use super::instructions::SIZE;
use crate::ir::{Id, Instruction, InstructionExt, Scalar, Shape, Types};

/// The set and the function's number come before the arguments.
const FIRST_ARGUMENT: usize = 2;
const FLOAT: Scalar = Scalar::Float(32);
const HALF: Shape = Scalar::Float(16).with_lanes(1);

/// One call, with its arguments counted from 0.
struct Call<'a> {
    instruction: &'a Instruction,
    types: &'a Types<'a>,
}

pub fn is_valid(function: &str, instruction: &Instruction, types: &Types) -> bool {
    let call = Call { instruction, types };
    let checked = match function {
        "printf" => Some(call.class(0) == Some(StorageClass::UniformConstant)),
        "prefetch" => call.prefetch(),
        _ if function.starts_with("vload") => call.load(function),
        _ if function.starts_with("vstore") => call.store(function),
        _ => call.arithmetic(function),
    };
    checked.unwrap_or(false)
}

/// Each rule gives `None` if an operand is not even the right kind of thing.
impl Call<'_> {
    fn argument(&self, index: usize) -> Option<Id> {
        self.instruction.id_at(FIRST_ARGUMENT + index)
    }

    fn shape(&self, index: usize) -> Option<Shape> {
        self.types
            .operand_shape(self.instruction, FIRST_ARGUMENT + index)
    }

    fn pointee(&self, index: usize) -> Option<Shape> {
        let pointer = self.types.pointer_of(self.argument(index)?)?;
        self.types.shape(pointer.pointee)
    }

    fn class(&self, index: usize) -> Option<StorageClass> {
        Some(self.types.pointer_of(self.argument(index)?)?.class)
    }

    fn prefetch(&self) -> Option<bool> {
        self.pointee(0)?;
        Some(self.class(0)? == StorageClass::CrossWorkgroup && self.shape(1)? == SIZE)
    }

    fn load(&self, function: &str) -> Option<bool> {
        let result = self.types.result_shape(self.instruction)?;
        let fits = if function.contains("half") {
            self.pointee(1)? == HALF && result.scalar == FLOAT
        } else {
            self.pointee(1)? == result.scalar.with_lanes(1)
        };
        let lanes_fit = result.is_vector() == (function != "vload_half");
        Some(fits && lanes_fit && self.shape(0)? == SIZE)
    }

    fn store(&self, function: &str) -> Option<bool> {
        let data = self.shape(0)?;
        let fits = if function.contains("half") {
            self.pointee(2)? == HALF && matches!(data.scalar, Scalar::Float(32 | 64))
        } else {
            self.pointee(2)? == data.scalar.with_lanes(1)
        };
        let lanes_fit = data.is_vector() != matches!(function, "vstore_half" | "vstore_half_r");
        Some(fits && lanes_fit && self.shape(1)? == SIZE)
    }

    fn arithmetic(&self, function: &str) -> Option<bool> {
        let result = self.types.result_shape(self.instruction)?;
        let first = self.shape(0)?;
        let words = Scalar::Int(32).with_lanes(result.lanes);
        let integers = Scalar::Int(result.scalar.bits()).with_lanes(result.lanes);
        let count = self.instruction.operands.len() - FIRST_ARGUMENT;
        let are_like_result = |count| (0..count).all(|index| self.shape(index) == Some(result));

        // The environment gives these an accuracy only for 32-bit floats.
        let is_reduced = ["half_", "native_", "fast_"]
            .iter()
            .any(|start| function.starts_with(start));
        if is_reduced && result.scalar != FLOAT {
            return Some(false);
        }

        Some(match function {
            "fract" | "modf" | "sincos" => are_like_result(1) && self.pointee(1)? == result,
            "frexp" | "lgamma_r" | "remquo" => {
                are_like_result(count - 1) && self.pointee(count - 1)? == words
            }
            "ldexp" | "pown" | "rootn" => are_like_result(1) && self.shape(1)? == words,
            "ilogb" => result == words && first.lanes == result.lanes,
            "nan" => first == integers,
            "select" => are_like_result(2) && self.shape(2)? == integers,
            "u_upsample" | "s_upsample" => {
                let halves = Scalar::Int(result.scalar.bits() / 2).with_lanes(result.lanes);
                first == halves && self.shape(1)? == halves
            }
            "length" | "fast_length" | "distance" | "fast_distance" => {
                first.lanes <= 4
                    && result == first.scalar.with_lanes(1)
                    && self.shape(count - 1)? == first
            }
            "normalize" | "fast_normalize" => are_like_result(1) && result.lanes <= 4,
            "cross" => are_like_result(2) && matches!(result.lanes, 3 | 4),
            "shuffle" | "shuffle2" => {
                let has_even_lanes = |shape: Shape| shape.lanes.is_multiple_of(2);
                has_even_lanes(first)
                    && has_even_lanes(result)
                    && first.scalar == result.scalar
                    && self.shape(count - 2)? == first
                    && self.shape(count - 1)? == integers
            }
            "s_mul24" | "u_mul24" | "s_mad24" | "u_mad24" => {
                are_like_result(count) && result == words
            }
            _ => are_like_result(count),
        })
    }
}

//! Printing calls to OpenCL.std, nearly all of whose functions OpenCL C has under the same names,
//! and calls to the imports that a driver supplies.

use rspirv::spirv::{BuiltIn, OpenclStd100Op as Std};

use super::Printed;
use super::printer::{Printer, refuse};
use super::types::Sign::Unsigned;
use super::types::{c_type, with_sign};
use crate::ir::{Id, Instruction, InstructionExt, Op, Scalar};
use crate::text;

/// An expression that does nothing.
const NO_OPERATION: &str = "(void)0";

impl Printer<'_> {
    pub fn library_call(&mut self, call: &Instruction) -> Printed {
        let Some(function) = self.ir.library_call(call) else {
            return refuse("an instruction set other than OpenCL.std");
        };
        let spirv_name = format!("{function:?}");
        let operands: Vec<Id> = call.ids().skip(1).collect();

        // C overloads by type where SPIR-V has a prefix for the sign.
        let has_signed_prefix = spirv_name.starts_with("s_");
        let name = match function {
            Std::printf => return self.printf(&operands),
            Std::prefetch => return Ok(NO_OPERATION.to_owned()),
            Std::ctz => return self.count_trailing_zeros(call, operands[0]),
            Std::fclamp => "clamp",
            Std::fmax_common => "max",
            Std::fmin_common => "min",
            _ => spirv_name
                .strip_prefix("s_")
                .or(spirv_name.strip_prefix("u_"))
                .unwrap_or(&spirv_name),
        };

        let mut arguments = Vec::new();
        for (position, &operand) in operands.iter().enumerate() {
            let is_signed = match function {
                Std::s_upsample => position == 0,
                Std::ldexp | Std::pown | Std::rootn => true,
                _ => has_signed_prefix,
            };
            arguments.push(if self.is_pointer(operand) {
                // `library_statement` declares this variable, and stores what it receives.
                format!("&{}", self.staging_name(call))
            } else if is_signed {
                self.signed_value(operand)?
            } else {
                self.value(operand)?
            });
        }

        let expression = format!("{name}({})", arguments.join(", "));
        if has_signed_prefix || function == Std::ilogb {
            Ok(with_sign(self.result_shape(call)?, Unsigned, &expression))
        } else {
            Ok(expression)
        }
    }

    /// Counts the ones in a mask of the trailing zeros, since OpenCL C 1.2 has no `ctz`.
    fn count_trailing_zeros(&mut self, call: &Instruction, operand: Id) -> Printed {
        let shape = self.result_shape(call)?;
        let value = self.value(operand)?;
        let one = format!("({})1", c_type(shape, Unsigned));
        let mask = with_sign(shape, Unsigned, &format!("~{value} & ({value} - {one})"));
        Ok(format!("popcount({mask})"))
    }

    /// Prints a call to `printf`. Compilers want its format, and any other string, as a literal.
    fn printf(&mut self, operands: &[Id]) -> Printed {
        let mut arguments = Vec::new();
        for (position, &operand) in operands.iter().enumerate() {
            arguments.push(match self.constant_string(operand) {
                Some(string) => text::c_string(&string),
                None if position == 0 => {
                    return refuse("a format for printf that is not a whole constant");
                }
                None => self.value(operand)?,
            });
        }
        Ok(format!("printf({})", arguments.join(", ")))
    }

    /// Returns the text that a pointer points to, if that is the start of a variable which is
    /// initialised with bytes.
    fn constant_string(&self, pointer: Id) -> Option<String> {
        let variable = self.variable_starting_at(pointer)?;
        let initializer = self.types.definition(variable.ids().next()?)?;

        let mut bytes = Vec::new();
        for element in initializer.ids() {
            let shape = self.types.shape(self.types.of_value(element)?)?;
            if shape != Scalar::Int(8).with_lanes(1) {
                return None;
            }
            bytes.push(self.types.constant(element)? as u8);
        }
        if let Some(end) = bytes.iter().position(|&byte| byte == 0) {
            bytes.truncate(end);
        }
        String::from_utf8(bytes).ok()
    }

    /// Follows a pointer back to its variable, through casts and access chains with zero indices.
    fn variable_starting_at(&self, pointer: Id) -> Option<&Instruction> {
        if !self.is_pointer(pointer) {
            return None;
        }
        let mut definition = self.types.definition(pointer)?;
        while definition.op() != Op::Variable {
            let is_cast_or_chain = matches!(definition.op(), Op::Bitcast | Op::SpecConstantOp)
                || definition.is_access_chain();
            let mut ids = definition.ids();
            let base = ids.next()?;
            if !is_cast_or_chain || ids.any(|index| self.types.constant(index) != Some(0)) {
                return None;
            }
            definition = self.types.definition(base)?;
        }
        Some(definition)
    }

    /// Prints a call to one of the imports that the reference expects a driver to supply. They take
    /// at most one argument that matters.
    pub fn imported_call(&mut self, call: &Instruction, linkage_name: &str) -> Printed {
        let argument = match call.ids().nth(1) {
            Some(argument) => Some(self.value(argument)?),
            None => None,
        };
        let demangled = demangle(linkage_name);
        let name = demangled.unwrap_or(linkage_name);
        if let Some(built_in) = name.strip_prefix("__spirv_BuiltIn")
            && let Ok(built_in) = built_in.parse()
        {
            return self.built_in(built_in, argument.as_deref(), self.result_shape(call)?);
        }

        let function = match name {
            "get_global_linear_id" => {
                return self.built_in(BuiltIn::GlobalLinearId, None, self.result_shape(call)?);
            }
            "get_local_linear_id" => {
                let shape = self.result_shape(call)?;
                return self.built_in(BuiltIn::LocalInvocationIndex, None, shape);
            }
            // A kernel that fails an assertion is never launched.
            "__devicelib_assert_fail" | "__assert_fail" => return Ok(NO_OPERATION.to_owned()),
            "get_enqueued_local_size" => "get_local_size",
            "work_group_barrier" => "barrier",
            _ if demangled.is_some() && is_work_item_function(name) => name,
            _ => return refuse(format!("the import `{linkage_name}`")),
        };
        if function.contains("sub_group") {
            self.require_sub_groups();
        }
        Ok(format!("{function}({})", argument.unwrap_or_default()))
    }
}

/// Returns the plain name of a mangled function that takes an `int`, a `uint` or nothing, such as
/// `get_global_id` for `_Z13get_global_idj`.
fn demangle(mangled: &str) -> Option<&str> {
    let counted_name = mangled.strip_prefix("_Z")?.strip_suffix(['i', 'j', 'v'])?;
    Some(counted_name.trim_start_matches(|character: char| character.is_ascii_digit()))
}

/// Whether a name looks like one of OpenCL C's work-item functions, or is a barrier or a fence.
fn is_work_item_function(name: &str) -> bool {
    let is_identifier = name
        .bytes()
        .all(|byte| byte == b'_' || byte.is_ascii_lowercase());
    is_identifier && (name.starts_with("get_") || matches!(name, "barrier" | "mem_fence"))
}

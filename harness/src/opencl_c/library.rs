//! The functions of OpenCL.std, nearly all of which OpenCL C has under the same names.

use rspirv::spirv::{BuiltIn, OpenclStd100Op as Std};

use super::arithmetic::rounding;
use super::types::Sign::{Signed, Unsigned};
use super::types::{native, width, with_sign};
use super::{Printed, Printer, refuse};
use crate::ir::{Id, Instruction, InstructionExt, Op, Scalar};
use crate::text;

impl Printer<'_> {
    pub(super) fn library_call(&mut self, it: &Instruction) -> Printed {
        let Some(function) = self.ir.library_call(it) else {
            return refuse("an instruction set other than OpenCL.std");
        };
        let (spelled, operands): (_, Vec<Id>) =
            (format!("{function:?}"), it.ids().skip(1).collect());
        if spelled.starts_with("vload") || spelled.starts_with("vstore") {
            return self.vector_access(it, &spelled, &operands);
        }
        let name = match function {
            Std::printf => return self.printf(&operands),
            Std::prefetch => return Ok("(void)0".to_owned()),
            Std::ctz => {
                let (shape, value) = (self.shape(it.ty())?, self.value(operands[0])?);
                let one = format!("({})1", native(shape, Unsigned));
                return Ok(format!(
                    "popcount({})",
                    with_sign(shape, Unsigned, &format!("~{value} & ({value} - {one})"))
                ));
            }
            Std::fclamp => "clamp",
            Std::fmax_common => "max",
            Std::fmin_common => "min",
            _ => spelled
                .strip_prefix("s_")
                .or(spelled.strip_prefix("u_"))
                .unwrap_or(&spelled),
        };
        let mut arguments = Vec::new();
        for (position, &operand) in operands.iter().enumerate() {
            let is_signed = match function {
                Std::s_upsample => position == 0,
                Std::ldexp | Std::pown | Std::rootn => true,
                _ => spelled.starts_with("s_"),
            };
            arguments.push(match self.is_pointer(operand) {
                true => {
                    let pointee = native(self.shape(self.pointee(operand)?)?, Signed);
                    format!(
                        "({}){}",
                        self.pointer_like(operand, &pointee)?,
                        self.value(operand)?
                    )
                }
                false if is_signed => self.signed(operand)?,
                false => self.value(operand)?,
            });
        }
        let call = format!("{name}({})", arguments.join(", "));
        Ok(if spelled.starts_with("s_") || function == Std::ilogb {
            with_sign(self.shape(it.ty())?, Unsigned, &call)
        } else {
            call
        })
    }

    /// One of the functions that the reference takes for supplied by a driver.
    pub(super) fn import(&mut self, call: &Instruction, mangled: &str) -> Printed {
        let argument = call
            .ids()
            .nth(1)
            .map(|argument| self.value(argument))
            .transpose()?;
        let rest = mangled
            .strip_prefix("_Z")
            .and_then(|rest| rest.strip_suffix(['i', 'j', 'v']));
        let name = rest.map_or(mangled, |rest| {
            rest.trim_start_matches(|character: char| character.is_ascii_digit())
        });
        if let Some(which) = name
            .strip_prefix("__spirv_BuiltIn")
            .and_then(|which| which.parse().ok())
        {
            return self.built_in(which, argument.as_deref(), self.shape(call.ty())?);
        }
        let function = match name {
            "get_global_linear_id" => {
                return self.built_in(BuiltIn::GlobalLinearId, None, self.shape(call.ty())?);
            }
            "get_local_linear_id" => {
                return self.built_in(BuiltIn::LocalInvocationIndex, None, self.shape(call.ty())?);
            }
            // A kernel that fails an assertion is never launched.
            "__devicelib_assert_fail" | "__assert_fail" => return Ok("(void)0".to_owned()),
            "get_enqueued_local_size" => "get_local_size",
            "work_group_barrier" => "barrier",
            _ if rest.is_some()
                && (name.starts_with("get_") || ["barrier", "mem_fence"].contains(&name))
                && name
                    .bytes()
                    .all(|byte| byte == b'_' || byte.is_ascii_lowercase()) =>
            {
                name
            }
            _ => return refuse(format!("the import `{mangled}`")),
        };
        if function.contains("sub_group") {
            self.sub_groups();
        }
        Ok(format!("{function}({})", argument.unwrap_or_default()))
    }

    fn vector_access(&mut self, it: &Instruction, spelled: &str, operands: &[Id]) -> Printed {
        let shape = if spelled.starts_with("vload") {
            self.shape(it.ty())?
        } else {
            self.shape_of(operands[0])?
        };
        let (stem, mode) = match (spelled.strip_suffix("_r"), it.operands.last()) {
            (Some(stem), Some(mode)) => (stem, rounding(mode)),
            _ => (spelled, ""),
        };
        // Of one half, there is no aligned form.
        let stem = if shape.lanes == 1 {
            stem.replace("a_half", "_half")
        } else {
            stem.to_owned()
        };
        let arguments = operands
            .iter()
            .map(|&operand| self.value(operand))
            .collect::<Printed<Vec<_>>>()?;
        Ok(format!(
            "{}{}{mode}({})",
            stem.trim_end_matches('n'),
            width(shape),
            arguments.join(", ")
        ))
    }

    /// Compilers want the format as a literal.
    fn printf(&mut self, operands: &[Id]) -> Printed {
        let arguments =
            operands
                .iter()
                .enumerate()
                .map(|(position, &operand)| match self.string_at(operand) {
                    Some(text) => Ok(text::c_string(&text)),
                    None if position == 0 => {
                        refuse("a format for printf that is not a whole constant")
                    }
                    None => self.value(operand),
                });
        Ok(format!(
            "printf({})",
            arguments.collect::<Printed<Vec<_>>>()?.join(", ")
        ))
    }

    fn string_at(&self, mut pointer: Id) -> Option<String> {
        let mut definition = self
            .types
            .definition(pointer)
            .filter(|_| self.is_pointer(pointer))?;
        while definition.op() != Op::Variable {
            let is_cast = matches!(definition.op(), Op::Bitcast | Op::SpecConstantOp)
                || definition.class.opname.ends_with("AccessChain");
            (is_cast
                && definition
                    .ids()
                    .skip(1)
                    .all(|index| self.types.constant(index) == Some(0)))
            .then_some(())?;
            pointer = definition.ids().next()?;
            definition = self.types.definition(pointer)?;
        }
        let characters = self.types.definition(definition.ids().next()?)?.ids();
        let bytes = characters.map(|id| {
            self.types.constant(id).filter(|_| {
                self.types.shape(self.types.of_value(id)) == Some(Scalar::Int(8).times(1))
            })
        });
        let bytes: Vec<u8> = bytes
            .collect::<Option<Vec<_>>>()?
            .into_iter()
            .map(|byte| byte as u8)
            .take_while(|&byte| byte != 0)
            .collect();
        String::from_utf8(bytes).ok()
    }
}

//! Printing operands: values, constants, variables and built-ins.

use rspirv::spirv::{BuiltIn, Decoration, StorageClass};

use super::Printed;
use super::printer::{Printer, operand, refuse, result_type};
use super::types::{Sign, as_operand, as_postfix_operand, c_type, with_sign};
use crate::ir::{Id, Instruction, InstructionExt, Op, Operand, Scalar, Shape};

/// Integers from this one up are printed in hexadecimal.
const MIN_HEXADECIMAL: u64 = 1 << 12;

/// Where a constant stands.
#[derive(Clone, Copy, PartialEq)]
pub enum ConstantUse {
    Expression,
    /// In the initializer of a variable at file scope, which allows no calls and needs no casts.
    Initializer,
}

/// What a pointer into a built-in variable points to.
pub struct BuiltInPointer {
    pub built_in: BuiltIn,
    /// The index of one component, or `None` for the whole variable.
    pub index: Option<Id>,
}

impl Printer<'_> {
    /// Prints a value, as an expression that needs no brackets as an operand.
    pub fn value(&mut self, id: Id) -> Printed {
        let definition = self.definition(id)?;
        match definition.op() {
            _ if self.handles.is_handle(id) => self.handle(id),
            _ if self.handles.points_to_handle(id) => {
                refuse("the address of an image or a sampler")
            }
            // The name of a work-group variable is that of a pointer to it.
            Op::Variable if self.storage_class(id) == Some(StorageClass::Workgroup) => {
                Ok(self.name(id))
            }
            Op::Variable => Ok(format!("&{}", self.variable_name(definition)?)),
            Op::FunctionParameter if self.is_by_value(id) => Ok(format!("&{}", self.name(id))),
            op if op.is_constant() || op == Op::Undef => {
                Ok(as_operand(&self.constant(id, ConstantUse::Expression)?))
            }
            _ => Ok(self.name(id)),
        }
    }

    /// Prints the value at this position among an instruction's operands.
    pub fn operand_value(&mut self, instruction: &Instruction, position: usize) -> Printed {
        self.value(operand(instruction, position)?)
    }

    pub fn signed_value(&mut self, id: Id) -> Printed {
        let shape = self.shape_of(id)?;
        Ok(with_sign(shape, Sign::Signed, &self.value(id)?))
    }

    pub fn value_with_sign(&mut self, id: Id, sign: Sign) -> Printed {
        match sign {
            Sign::Signed => self.signed_value(id),
            Sign::Unsigned => self.value(id),
        }
    }

    /// Prints a value as memory holds it.
    pub fn memory_value(&mut self, id: Id) -> Printed {
        let cast = if self.is_pointer(id) { "(ulong)" } else { "" };
        Ok(format!("{cast}{}", self.value(id)?))
    }

    pub fn lane(&mut self, vector: Id, lane: u64) -> Printed {
        let vector = as_postfix_operand(&self.value(vector)?);
        Ok(format!("{vector}.s{lane:x}"))
    }

    /// Prints a constant. An undefined value is printed as 0.
    pub fn constant(&mut self, id: Id, usage: ConstantUse) -> Printed {
        let constant = self.definition(id)?;
        let is_zero = matches!(constant.op(), Op::ConstantNull | Op::Undef);
        if usage == ConstantUse::Initializer && self.is_pointer(id) && !is_zero {
            return refuse("a variable that starts with an address in it");
        }

        let type_id = result_type(constant)?;
        let ty = match usage {
            ConstantUse::Expression => self.value_type(id)?,
            ConstantUse::Initializer => self.memory_type(type_id)?,
        };
        let aggregate_cast = match usage {
            ConstantUse::Expression => format!("({ty})"),
            ConstantUse::Initializer => String::new(),
        };

        match (constant.op(), self.types.shape(type_id)) {
            (Op::SpecConstantOp, _) => self.spec_constant_operation(constant, &ty),
            (Op::ConstantTrue | Op::SpecConstantTrue, _) => Ok("true".to_owned()),
            (Op::ConstantComposite | Op::SpecConstantComposite, _) => self.nested(|printer| {
                let parts = printer.constant_parts(constant, usage)?;
                Ok(match printer.definition(type_id)?.op() {
                    Op::TypeVector => format!("({ty})({parts})"),
                    Op::TypeArray => format!("{aggregate_cast}{{{{{parts}}}}}"),
                    _ => format!("{aggregate_cast}{{{parts}}}"),
                })
            }),
            (Op::Constant | Op::SpecConstant, Some(Shape { scalar, lanes: 1 })) => {
                literal(scalar, constant.literal_at(0), usage)
            }

            // All the other constants are zeros.
            (_, Some(Shape { scalar, lanes: 1 })) => literal(scalar, 0, usage),
            (_, Some(_)) => Ok(format!("({ty})0")),
            _ if self.is_pointer(id) => Ok("0".to_owned()),
            _ => Ok(format!("{aggregate_cast}{{}}")),
        }
    }

    /// Prints an `OpSpecConstantOp` as the instruction that it wraps, cast to `ty`.
    fn spec_constant_operation(&mut self, constant: &Instruction, ty: &str) -> Printed {
        let [Operand::LiteralSpecConstantOpInteger(op), operands @ ..] = &constant.operands[..]
        else {
            return refuse("OpSpecConstantOp");
        };
        let wrapped = Instruction::new(
            *op,
            constant.result_type,
            constant.result_id,
            operands.to_vec(),
        );
        let expression = self.nested(|printer| printer.expression(&wrapped))?;
        Ok(format!("({ty}){}", as_operand(&expression)))
    }

    /// Prints the constituents of a composite constant, with commas between them.
    fn constant_parts(&mut self, composite: &Instruction, usage: ConstantUse) -> Printed {
        let shape = self.types.result_shape(composite);
        let is_boolean_vector = shape.is_some_and(|shape| shape.scalar == Scalar::Bool);

        let mut parts = Vec::new();
        for part in composite.ids() {
            parts.push(if is_boolean_vector {
                format!("(char)-{}", as_operand(&self.constant(part, usage)?))
            } else if usage == ConstantUse::Initializer {
                self.constant(part, usage)?
            } else {
                self.memory_value(part)?
            });
        }
        Ok(parts.join(", "))
    }

    /// Returns a variable's name. One at file scope is declared when it is first used.
    fn variable_name(&mut self, variable: &Instruction) -> Printed {
        let id = variable.expect_id();
        // Whatever its storage class, only a driver can fill such a variable.
        if self.decoration(id, Decoration::BuiltIn).is_some() {
            return refuse("such a use of a built-in variable's address");
        }
        if let Some(name) = self.import_name(id) {
            return refuse(format!("the import `{name}`"));
        }

        let space = match self.storage_class(id) {
            Some(StorageClass::Function) => return Ok(self.name(id)),
            Some(StorageClass::UniformConstant) => "constant",
            Some(StorageClass::CrossWorkgroup) => {
                self.require_version_2();
                "global"
            }
            _ => return refuse("such a use of a built-in variable's address"),
        };

        self.declare(self.name(id), |printer, name| {
            let initializer = match variable.ids().next() {
                Some(constant) => Some(printer.constant(constant, ConstantUse::Initializer)?),
                None => None,
            };
            let ty = printer.pointee_type(id)?;
            let initializer = initializer.as_deref().unwrap_or(zero_initializer(&ty));
            let alignment = printer.alignment_attribute(id)?;
            Ok(format!("{space} {ty} {name}{alignment} = {initializer};"))
        })
    }

    /// Returns the attribute for a variable's alignment, or nothing if the module states none.
    pub fn alignment_attribute(&self, variable: Id) -> Printed {
        let literal = self.decoration(variable, Decoration::Alignment);
        let constant = self.decoration(variable, Decoration::AlignmentId);
        let bytes = match literal.or(constant) {
            Some(&[Operand::LiteralBit32(bytes)]) => Some(u64::from(bytes)),
            Some([constant]) => Id::in_operand(constant).and_then(|id| self.types.constant(id)),
            _ => return Ok(String::new()),
        };
        match bytes {
            Some(bytes) => Ok(format!(" __attribute__((aligned({bytes})))")),
            None => refuse("a computed alignment"),
        }
    }

    /// Follows a pointer back through copies and access chains, to see if it leads to a built-in.
    pub fn built_in_pointer(&self, mut pointer: Id) -> Option<BuiltInPointer> {
        let mut index = None;
        loop {
            let definition = self.types.definition(pointer)?;
            match (definition.op(), definition.operands.len()) {
                (Op::AccessChain | Op::InBoundsAccessChain, 2)
                | (Op::PtrAccessChain | Op::InBoundsPtrAccessChain, 3) => {
                    index = definition.ids().last();
                }
                (Op::CopyObject, _) => {}
                _ => break,
            }
            pointer = definition.id_at(0)?;
        }
        match self.decoration(pointer, Decoration::BuiltIn)? {
            &[Operand::BuiltIn(built_in)] => Some(BuiltInPointer { built_in, index }),
            _ => None,
        }
    }

    /// Returns the built-in that `value` is, if it is a load of a whole built-in variable.
    pub fn loaded_built_in(&self, value: Id) -> Option<BuiltIn> {
        let load = self.types.definition(value)?;
        if load.op() != Op::Load {
            return None;
        }
        let pointer = self.built_in_pointer(load.id_at(0)?)?;
        match pointer.index {
            None => Some(pointer.built_in),
            Some(_) => None,
        }
    }

    /// Prints a built-in as calls to work-item functions. `axis` selects one component of a vector.
    pub fn built_in(&mut self, built_in: BuiltIn, axis: Option<&str>, shape: Shape) -> Printed {
        use BuiltIn::*;
        let per_axis = |function: &str| match axis {
            Some(axis) => format!("{function}({axis})"),
            None => {
                let ty = c_type(shape, Sign::Unsigned);
                format!("({ty})({function}(0), {function}(1), {function}(2))")
            }
        };
        let mut of_sub_group = |function: &str| {
            self.require_sub_groups();
            format!("{function}()")
        };

        Ok(match built_in {
            GlobalInvocationId => per_axis("get_global_id"),
            LocalInvocationId => per_axis("get_local_id"),
            WorkgroupId => per_axis("get_group_id"),
            GlobalSize => per_axis("get_global_size"),
            WorkgroupSize | EnqueuedWorkgroupSize => per_axis("get_local_size"),
            NumWorkgroups => per_axis("get_num_groups"),
            GlobalOffset => per_axis("get_global_offset"),
            WorkDim => "get_work_dim()".to_owned(),
            GlobalLinearId => linear_id(
                |axis| format!("(get_global_id({axis}) - get_global_offset({axis}))"),
                "get_global_size",
            ),
            LocalInvocationIndex => {
                linear_id(|axis| format!("get_local_id({axis})"), "get_local_size")
            }
            SubgroupSize => of_sub_group("get_sub_group_size"),
            SubgroupMaxSize => of_sub_group("get_max_sub_group_size"),
            NumSubgroups | NumEnqueuedSubgroups => of_sub_group("get_num_sub_groups"),
            SubgroupId => of_sub_group("get_sub_group_id"),
            SubgroupLocalInvocationId => of_sub_group("get_sub_group_local_id"),
            other => return refuse(format!("the built-in {other:?}")),
        })
    }
}

/// Returns the initializer that fills a variable of this type with zeros.
pub fn zero_initializer(ty: &str) -> &'static str {
    let is_aggregate = ty.starts_with("array") || ty.starts_with("struct");
    if is_aggregate { "{}" } else { "0" }
}

/// Prints a linear id, for which OpenCL C 1.2 has no function. `id` prints the id along one axis,
/// and `size` names the function that gives the extent of one.
fn linear_id(id: impl Fn(u32) -> String, size: &str) -> String {
    let [x, y, z] = [0, 1, 2].map(id);
    format!("({z} * {size}(1) + {y}) * {size}(0) + {x}")
}

/// Prints a scalar constant. A Boolean is always `false`, since true has an opcode of its own.
fn literal(scalar: Scalar, bits: u64, usage: ConstantUse) -> Printed {
    let bits = bits & (u64::MAX >> (64 - scalar.bits()));
    let digits = if bits < MIN_HEXADECIMAL {
        bits.to_string()
    } else {
        format!("{bits:#x}")
    };
    let ty = c_type(scalar.with_lanes(1), Sign::Unsigned);
    let width = match scalar {
        Scalar::Bool => return Ok("false".to_owned()),
        Scalar::Int(32) => return Ok(format!("{digits}u")),
        Scalar::Int(64) => return Ok(format!("{digits}ul")),
        Scalar::Int(_) => return Ok(format!("({ty}){digits}")),
        Scalar::Float(width) => width,
    };

    let value = scalar.element().map_or(0.0, |element| element.float(bits));
    if value.is_nan() {
        // Only a reinterpretation keeps the payload, and that is a call.
        if usage == ConstantUse::Initializer {
            return refuse("a variable that starts with a NaN in it");
        }
        let integer = literal(Scalar::Int(width), bits, usage)?;
        return Ok(format!("as_{ty}({integer})"));
    }
    if value.is_infinite() {
        let minus = if value.is_sign_negative() { "-" } else { "" };
        return Ok(format!("({ty}){minus}INFINITY"));
    }
    Ok(match width {
        16 => format!("(half){:?}f", value as f32),
        32 => format!("{:?}f", value as f32),
        _ => format!("{value:?}"),
    })
}

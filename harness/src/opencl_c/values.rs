//! Operands: constants, variables and built-ins.

use rspirv::spirv::{BuiltIn, Decoration, StorageClass};

use super::types::{Sign, native, tight, with_sign};
use super::{Feature, Printed, Printer, refuse};
use crate::ir::{Id, Instruction, InstructionExt, Op, Operand, Scalar, Shape};

impl Printer<'_> {
    /// An expression that needs no brackets as an operand.
    pub(super) fn value(&mut self, id: Id) -> Printed {
        let definition = self.definition(id)?;
        match definition.op() {
            Op::Variable if self.class(id) == Some(StorageClass::Workgroup) => Ok(self.name(id)),
            Op::Variable => self.variable(definition).map(|name| format!("&{name}")),
            Op::FunctionParameter if self.is_by_value(id) => Ok(format!("&{}", self.name(id))),
            op if op.is_constant() || op == Op::Undef => {
                self.constant(id, false).map(|text| tight(&text))
            }
            _ => Ok(self.name(id)),
        }
    }

    pub(super) fn signed(&mut self, id: Id) -> Printed {
        Ok(with_sign(
            self.shape_of(id)?,
            Sign::Signed,
            &self.value(id)?,
        ))
    }

    /// A value as memory holds it.
    pub(super) fn storable(&mut self, id: Id) -> Printed {
        Ok(format!(
            "{}{}",
            if self.is_pointer(id) { "(ulong)" } else { "" },
            self.value(id)?
        ))
    }

    pub(super) fn lane(&mut self, vector: Id, lane: u64) -> Printed {
        Ok(format!("{}.s{lane:x}", postfixed(&self.value(vector)?)))
    }

    /// Whatever is undefined is 0.
    pub(super) fn constant(&mut self, id: Id, is_initializer: bool) -> Printed {
        let constant = self.definition(id)?;
        if is_initializer
            && self.is_pointer(id)
            && !matches!(constant.op(), Op::ConstantNull | Op::Undef)
        {
            return refuse("a variable that starts with an address in it");
        }
        let ty = if is_initializer {
            self.stored(constant.ty())?
        } else {
            self.type_of(id)?
        };
        let cast = if is_initializer {
            String::new()
        } else {
            format!("({ty})")
        };
        match (constant.op(), self.types.shape(constant.ty())) {
            (Op::SpecConstantOp, _) => {
                let Some((&Operand::LiteralSpecConstantOpInteger(op), rest)) =
                    constant.operands.split_first()
                else {
                    return refuse("OpSpecConstantOp");
                };
                let inner =
                    Instruction::new(op, constant.result_type, constant.result_id, rest.to_vec());
                self.deeper(|this| Ok(format!("({ty}){}", tight(&this.expression(&inner)?))))
            }
            (Op::ConstantTrue | Op::SpecConstantTrue, _) => Ok("true".to_owned()),
            (Op::ConstantComposite | Op::SpecConstantComposite, shape) => self.deeper(|this| {
                let parts = constant.ids().map(|part| match shape {
                    Some(Shape {
                        scalar: Scalar::Bool,
                        ..
                    }) => Ok(format!(
                        "(char)-{}",
                        tight(&this.constant(part, is_initializer)?)
                    )),
                    _ if is_initializer => this.constant(part, true),
                    _ => this.storable(part),
                });
                let parts = parts.collect::<Printed<Vec<_>>>()?.join(", ");
                Ok(match this.definition(constant.ty())?.op() {
                    Op::TypeVector => format!("({ty})({parts})"),
                    Op::TypeArray => format!("{cast}{{{{{parts}}}}}"),
                    _ => format!("{cast}{{{parts}}}"),
                })
            }),
            (op, Some(Shape { scalar, lanes: 1 })) => Ok(literal(
                scalar,
                if matches!(op, Op::Constant | Op::SpecConstant) {
                    constant.literal_at(0)
                } else {
                    0
                },
                is_initializer,
            )),
            (_, Some(_)) => Ok(format!("({ty})0")),
            _ if self.is_pointer(id) => Ok("0".to_owned()),
            _ => Ok(format!("{cast}{{}}")),
        }
    }

    /// Its name. One at file scope is declared when it is first used.
    fn variable(&mut self, variable: &Instruction) -> Printed {
        let space = match self.class(variable.id()) {
            Some(StorageClass::Function) => return Ok(self.name(variable.id())),
            Some(StorageClass::UniformConstant) => "constant",
            Some(StorageClass::CrossWorkgroup) => {
                self.features.insert(Feature::Version2);
                "global"
            }
            _ => return refuse("such a use of a built-in variable's address"),
        };
        self.declare(self.name(variable.id()), |this, name| {
            let start = variable
                .ids()
                .next()
                .map(|start| this.constant(start, true))
                .transpose()?;
            let ty = this.stored(this.pointee(variable.id())?)?;
            let zero = if ty.starts_with("array") || ty.starts_with("struct") {
                "{}"
            } else {
                "0"
            };
            Ok(format!(
                "{space} {ty} {name}{} = {};",
                this.alignment(variable.id()),
                start.as_deref().unwrap_or(zero)
            ))
        })
    }

    /// The attribute for a variable.
    pub(super) fn alignment(&self, variable: Id) -> String {
        match self.decorations(variable, Decoration::Alignment).next() {
            Some([Operand::LiteralBit32(bytes)]) => format!(" __attribute__((aligned({bytes})))"),
            _ => String::new(),
        }
    }

    /// The built-in that a pointer leads to, and the index into it if there is one.
    pub(super) fn built_in_at(&self, mut pointer: Id) -> Option<(BuiltIn, Option<Id>)> {
        let mut index = None;
        loop {
            let definition = self.types.definition(pointer)?;
            match (definition.op(), definition.operands.len()) {
                (Op::AccessChain | Op::InBoundsAccessChain, 2)
                | (Op::PtrAccessChain | Op::InBoundsPtrAccessChain, 3) => {
                    index = definition.ids().last()
                }
                (Op::CopyObject, _) => {}
                _ => break,
            }
            pointer = definition.id_at(0);
        }
        match self.decorations(pointer, Decoration::BuiltIn).next()? {
            &[Operand::BuiltIn(which)] => Some((which, index)),
            _ => None,
        }
    }

    /// `axis` is for one component of a vector.
    pub(super) fn built_in(&mut self, which: BuiltIn, axis: Option<&str>, shape: Shape) -> Printed {
        use BuiltIn::*;
        let (function, has_axes) = match which {
            GlobalInvocationId => ("get_global_id", true),
            LocalInvocationId => ("get_local_id", true),
            WorkgroupId => ("get_group_id", true),
            GlobalSize => ("get_global_size", true),
            WorkgroupSize | EnqueuedWorkgroupSize => ("get_local_size", true),
            NumWorkgroups => ("get_num_groups", true),
            GlobalOffset => ("get_global_offset", true),
            WorkDim => ("get_work_dim", false),
            GlobalLinearId => {
                return Ok(linear(
                    |axis| format!("(get_global_id({axis}) - get_global_offset({axis}))"),
                    "get_global_size",
                ));
            }
            LocalInvocationIndex => {
                return Ok(linear(
                    |axis| format!("get_local_id({axis})"),
                    "get_local_size",
                ));
            }
            SubgroupSize => ("get_sub_group_size", false),
            SubgroupMaxSize => ("get_max_sub_group_size", false),
            NumSubgroups | NumEnqueuedSubgroups => ("get_num_sub_groups", false),
            SubgroupId => ("get_sub_group_id", false),
            SubgroupLocalInvocationId => ("get_sub_group_local_id", false),
            other => return refuse(format!("the built-in {other:?}")),
        };
        if function.contains("sub_group") {
            self.sub_groups();
        }
        Ok(match axis {
            _ if !has_axes => format!("{function}()"),
            Some(axis) => format!("{function}({axis})"),
            None => format!(
                "({})({function}(0), {function}(1), {function}(2))",
                native(shape, Sign::Unsigned)
            ),
        })
    }
}

fn linear(id: impl Fn(u32) -> String, size: &str) -> String {
    format!(
        "({} * {size}(1) + {}) * {size}(0) + {}",
        id(2),
        id(1),
        id(0)
    )
}

/// Ready for `.` or `[`.
pub fn postfixed(value: &str) -> String {
    if value.starts_with(['(', '&', '*']) {
        format!("({value})")
    } else {
        value.to_owned()
    }
}

fn literal(scalar: Scalar, bits: u64, is_initializer: bool) -> String {
    let bits = bits & u64::MAX >> (64 - scalar.bits());
    let digits = if bits < 1 << 12 {
        bits.to_string()
    } else {
        format!("{bits:#x}")
    };
    let name = native(scalar.times(1), Sign::Unsigned);
    let value = scalar
        .element()
        .filter(|ty| ty.is_float())
        .map_or(0.0, |ty| ty.float(bits));
    let minus = if value.is_sign_negative() { "-" } else { "" };
    match scalar {
        Scalar::Bool => "false".to_owned(),
        Scalar::Int(32) => format!("{digits}u"),
        Scalar::Int(64) => format!("{digits}ul"),
        Scalar::Int(_) => format!("({name}){digits}"),
        Scalar::Float(width) if value.is_nan() && !is_initializer => {
            format!("as_{name}({})", literal(Scalar::Int(width), bits, false))
        }
        Scalar::Float(_) if !value.is_finite() => {
            format!(
                "({name}){minus}{}",
                if value.is_nan() { "NAN" } else { "INFINITY" }
            )
        }
        Scalar::Float(16) => format!("(half){:?}f", value as f32),
        Scalar::Float(32) => format!("{:?}f", value as f32),
        Scalar::Float(_) => format!("{value:?}"),
    }
}

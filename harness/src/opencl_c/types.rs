//! The names of types, and casts between them.

use rspirv::spirv::{Decoration, StorageClass};

use super::{Feature, Printed, Printer, refuse, unknown};
use crate::ir::{Id, InstructionExt, Op, Scalar, Shape};

#[derive(Clone, Copy, PartialEq)]
pub enum Sign {
    Signed,
    Unsigned,
}

/// OpenCL C's own name. A vector of bools is one of `char`, in which true is -1.
pub fn native(shape: Shape, sign: Sign) -> String {
    let scalar = match shape.scalar {
        Scalar::Bool if shape.lanes == 1 => "bool",
        Scalar::Bool | Scalar::Int(8) => "char",
        Scalar::Int(16) => "short",
        Scalar::Int(32) => "int",
        Scalar::Int(_) => "long",
        Scalar::Float(16) => "half",
        Scalar::Float(32) => "float",
        Scalar::Float(_) => "double",
    };
    let is_unsigned = sign == Sign::Unsigned && matches!(shape.scalar, Scalar::Int(_));
    format!(
        "{}{scalar}{}",
        if is_unsigned { "u" } else { "" },
        width(shape)
    )
}

/// What ends the name of a vector's type or function.
pub fn width(shape: Shape) -> String {
    if shape.lanes == 1 {
        String::new()
    } else {
        shape.lanes.to_string()
    }
}

/// An integer of this shape, with the same bits and this sign.
pub fn with_sign(shape: Shape, sign: Sign, value: &str) -> String {
    match (shape.scalar, shape.lanes) {
        (Scalar::Int(_), 1) => format!("({}){}", native(shape, sign), tight(value)),
        (Scalar::Int(_), _) => format!("as_{}({value})", native(shape, sign)),
        _ => value.to_owned(),
    }
}

/// In brackets, unless it needs none as an operand.
pub fn tight(value: &str) -> String {
    let mut depth = 0;
    let is_loose = value.chars().any(|character| {
        depth += i32::from(matches!(character, '(' | '[' | '{'))
            - i32::from(matches!(character, ')' | ']' | '}'));
        depth == 0 && character == ' '
    });
    if is_loose || value.starts_with('-') {
        format!("({value})")
    } else {
        value.to_owned()
    }
}

impl Printer<'_> {
    pub(super) fn shape(&self, ty: Id) -> Printed<Shape> {
        match self.types.shape(ty) {
            Some(Shape {
                lanes: lanes @ (5..=7 | 9..=15 | 17..),
                ..
            }) => refuse(format!("a vector of {lanes}")),
            Some(Shape {
                scalar: Scalar::Int(bits),
                ..
            }) if ![8, 16, 32, 64].contains(&bits) => refuse(format!("an integer of {bits} bits")),
            Some(shape) => Ok(shape),
            None => refuse(format!(
                "arithmetic on this Op{}",
                self.definition(ty)?.class.opname
            )),
        }
    }

    pub(super) fn shape_of(&self, value: Id) -> Printed<Shape> {
        self.shape(self.types.of_value(value))
    }

    pub(super) fn is_pointer(&self, value: Id) -> bool {
        self.types.pointer(self.types.of_value(value)).is_some()
    }

    pub(super) fn numeric(&mut self, shape: Shape) -> Printed {
        let letter = match shape.scalar {
            Scalar::Bool => return Ok(native(shape, Sign::Signed)),
            Scalar::Int(_) => 'u',
            Scalar::Float(_) => 'f',
        };
        match shape.scalar {
            Scalar::Float(16) => self.extension("cl_khr_fp16"),
            Scalar::Float(64) => self.extension("cl_khr_fp64"),
            _ => {}
        }
        let name = format!(
            "{letter}{}{}{}",
            shape.scalar.bits(),
            if shape.lanes > 1 { "x" } else { "" },
            width(shape)
        );
        self.declare(name, |_, name| {
            Ok(format!(
                "typedef {} __attribute__((may_alias)) {name};",
                native(shape, Sign::Unsigned)
            ))
        })
    }

    /// A type as memory holds it.
    pub(super) fn stored(&mut self, ty: Id) -> Printed {
        let definition = self.definition(ty)?;
        let aggregate = |this: &mut Self, noun: &str, members: &dyn Fn(&mut Self) -> Printed| {
            let packed = if this.is_marked(ty, Decoration::CPacked) {
                ", packed"
            } else {
                ""
            };
            this.declare(format!("{noun}{ty}"), |this, name| {
                Ok(format!(
                    "typedef struct __attribute__((may_alias{packed})) {{{} }} {name};",
                    members(this)?
                ))
            })
        };
        match definition.op() {
            Op::TypeVoid => Ok("void".to_owned()),
            Op::TypeBool | Op::TypeInt | Op::TypeFloat | Op::TypeVector => {
                self.numeric(self.shape(ty)?)
            }
            Op::TypePointer => self.numeric(Scalar::Int(64).times(1)),
            Op::TypeArray => aggregate(self, "array", &|this| {
                let Some(len) = this.types.constant(definition.id_at(1)) else {
                    return refuse("an array of a computed length");
                };
                Ok(format!(" {} e[{len}];", this.stored(definition.id_at(0))?))
            }),
            Op::TypeStruct => aggregate(self, "struct", &|this| {
                definition
                    .ids()
                    .enumerate()
                    .map(|(index, member)| Ok(format!(" {} m{index};", this.stored(member)?)))
                    .collect()
            }),
            _ => unknown(definition),
        }
    }

    pub(super) fn pointee(&self, pointer: Id) -> Printed<Id> {
        self.types
            .pointer(self.types.of_value(pointer))
            .map_or_else(|| refuse("an untyped pointer"), |(_, pointee)| Ok(pointee))
    }

    pub(super) fn class(&self, pointer: Id) -> Option<StorageClass> {
        let inferred = self
            .spaces
            .as_ref()
            .and_then(|spaces| spaces.get(&pointer).copied());
        inferred.or(self
            .types
            .pointer(self.types.of_value(pointer))
            .map(|(class, _)| class))
    }

    /// A pointer to `pointee` in the same space as this one.
    pub(super) fn pointer_like(&mut self, pointer: Id, pointee: &str) -> Printed {
        let space = match self.class(pointer) {
            Some(StorageClass::CrossWorkgroup) => "global",
            Some(StorageClass::Workgroup) => "local",
            Some(StorageClass::UniformConstant) => "constant",
            Some(StorageClass::Function) => "private",
            Some(StorageClass::Generic) => {
                self.features.insert(Feature::Version2);
                "generic"
            }
            _ => return refuse("such a use of a built-in variable's address"),
        };
        Ok(format!("{space} {pointee} *"))
    }

    /// The type of a value, or of what a function returns.
    pub(super) fn type_of(&mut self, value: Id) -> Printed {
        let ty = self.types.of_value(value);
        let Some((_, pointee)) = self.types.pointer(ty) else {
            return self.stored(ty);
        };
        let pointee = match self.definition(pointee)?.op() {
            // One may point to halves where one may not compute with them.
            _ if self.types.shape(pointee) == Some(Scalar::Float(16).times(1)) => "half".to_owned(),
            Op::TypeOpaque => "void".to_owned(),
            _ => self.stored(pointee)?,
        };
        self.pointer_like(value, &pointee)
    }

    /// The start of a value's declaration.
    pub(super) fn typed_name(&mut self, value: Id) -> Printed {
        let ty = self.type_of(value)?;
        Ok(format!(
            "{ty}{}{}",
            if ty.ends_with('*') { "" } else { " " },
            self.name(value)
        ))
    }
}

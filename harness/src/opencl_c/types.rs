//! The names of types in C, and casts between them.

use rspirv::spirv::{Decoration, StorageClass};

use super::Printed;
use super::printer::{Printer, operand, refuse, refuse_opcode, result_type};
use crate::ir::{Id, Instruction, InstructionExt, Op, Scalar, Shape};

/// How an operation reads integers. SPIR-V's types do not say, but C's do.
#[derive(Clone, Copy, PartialEq)]
pub enum Sign {
    Signed,
    Unsigned,
}

/// Returns OpenCL C's own name for a type. A vector of Booleans is one of `char`, with -1 for true.
pub fn c_type(shape: Shape, sign: Sign) -> String {
    let scalar = match shape.scalar {
        Scalar::Bool if !shape.is_vector() => "bool",
        Scalar::Bool | Scalar::Int(8) => "char",
        Scalar::Int(16) => "short",
        Scalar::Int(32) => "int",
        Scalar::Int(_) => "long",
        Scalar::Float(16) => "half",
        Scalar::Float(32) => "float",
        Scalar::Float(_) => "double",
    };
    let is_unsigned = sign == Sign::Unsigned && shape.scalar.is_integer();
    let prefix = if is_unsigned { "u" } else { "" };
    format!("{prefix}{scalar}{}", lane_suffix(shape))
}

/// Returns the number that ends the name of a vector's type or function. A scalar has none.
pub fn lane_suffix(shape: Shape) -> String {
    if shape.is_vector() {
        shape.lanes.to_string()
    } else {
        String::new()
    }
}

/// Casts an integer to the type of this shape and sign, keeping its bits. Other values are returned
/// as they are.
pub fn with_sign(shape: Shape, sign: Sign, value: &str) -> String {
    match (shape.scalar, shape.lanes) {
        (Scalar::Int(_), 1) => format!("({}){}", c_type(shape, sign), as_operand(value)),
        (Scalar::Int(_), _) => format!("as_{}({value})", c_type(shape, sign)),
        _ => value.to_owned(),
    }
}

/// Puts an expression in brackets if it needs them as an operand.
///
/// The printer writes spaces around every binary operator, so a space outside all brackets shows
/// one.
pub fn as_operand(expression: &str) -> String {
    let mut needs_brackets = expression.starts_with('-');
    let mut depth = 0;
    for character in expression.chars() {
        match character {
            '(' | '[' | '{' => depth += 1,
            ')' | ']' | '}' => depth -= 1,
            ' ' if depth == 0 => needs_brackets = true,
            _ => {}
        }
    }
    if needs_brackets {
        format!("({expression})")
    } else {
        expression.to_owned()
    }
}

/// Puts an operand in brackets if it needs them before `.` or `[`.
pub fn as_postfix_operand(operand: &str) -> String {
    if operand.starts_with(['(', '&', '*']) {
        format!("({operand})")
    } else {
        operand.to_owned()
    }
}

impl Printer<'_> {
    /// Describes a type, which must be a scalar or a vector that C has.
    pub fn shape(&self, ty: Id) -> Printed<Shape> {
        let Some(shape) = self.types.shape(ty) else {
            let opname = self.definition(ty)?.class.opname;
            return refuse(format!("arithmetic on this Op{opname}"));
        };
        if matches!(shape.lanes, 5..=7 | 9..=15 | 17..) {
            return refuse(format!("a vector of {}", shape.lanes));
        }
        if let Scalar::Int(bits) = shape.scalar
            && !matches!(bits, 8 | 16 | 32 | 64)
        {
            return refuse(format!("an integer of {bits} bits"));
        }
        Ok(shape)
    }

    /// Returns the id of a value's type, or of a function's return type.
    pub fn type_id(&self, value: Id) -> Printed<Id> {
        result_type(self.definition(value)?)
    }

    pub fn shape_of(&self, value: Id) -> Printed<Shape> {
        self.shape(self.type_id(value)?)
    }

    pub fn result_shape(&self, instruction: &Instruction) -> Printed<Shape> {
        self.shape(result_type(instruction)?)
    }

    pub fn is_pointer(&self, value: Id) -> bool {
        self.types.pointer_of(value).is_some()
    }

    /// Returns the id of the type that a pointer points to.
    pub fn pointee(&self, pointer: Id) -> Printed<Id> {
        match self.types.pointer_of(pointer) {
            Some(pointer) => Ok(pointer.pointee),
            None => refuse("an untyped pointer"),
        }
    }

    /// Returns where a pointer points. For a generic one that is the inferred space, if there is
    /// one.
    pub fn storage_class(&self, pointer: Id) -> Option<StorageClass> {
        if let Some(spaces) = &self.address_spaces
            && let Some(&inferred) = spaces.get(&pointer)
        {
            return Some(inferred);
        }
        Some(self.types.pointer_of(pointer)?.class)
    }

    /// Prints a type as memory holds it.
    pub fn memory_type(&mut self, ty: Id) -> Printed {
        let definition = self.definition(ty)?;
        match definition.op() {
            Op::TypeVoid => Ok("void".to_owned()),
            Op::TypeBool | Op::TypeInt | Op::TypeFloat | Op::TypeVector => {
                self.numeric_type(self.shape(ty)?)
            }
            Op::TypePointer => self.numeric_type(Scalar::Int(64).with_lanes(1)),
            Op::TypeArray => self.aggregate_type(format!("array{ty}"), ty),
            Op::TypeStruct => self.aggregate_type(format!("struct{ty}"), ty),
            _ => refuse_opcode(definition),
        }
    }

    /// Prints the type that a pointer points to, as memory holds it.
    pub fn pointee_type(&mut self, pointer: Id) -> Printed {
        self.memory_type(self.pointee(pointer)?)
    }

    /// Declares a `may_alias` name for a scalar or a vector, such as `u32` or `f16x4`.
    pub fn numeric_type(&mut self, shape: Shape) -> Printed {
        let mut name = match shape.scalar {
            Scalar::Bool => return Ok(c_type(shape, Sign::Signed)),
            Scalar::Int(bits) => format!("u{bits}"),
            Scalar::Float(bits) => format!("f{bits}"),
        };
        if shape.lanes > 1 {
            name += "x";
        }
        name += &lane_suffix(shape);

        match shape.scalar {
            Scalar::Float(16) => self.require_extension("cl_khr_fp16"),
            Scalar::Float(64) => self.require_extension("cl_khr_fp64"),
            _ => {}
        }
        self.declare(name, |_, name| {
            let ty = c_type(shape, Sign::Unsigned);
            Ok(format!("typedef {ty} __attribute__((may_alias)) {name};"))
        })
    }

    /// Declares a struct for a struct or for an array. Wrapped in a struct, an array can be copied.
    fn aggregate_type(&mut self, name: String, ty: Id) -> Printed {
        self.declare(name, |printer, name| {
            let is_packed = printer.decoration(ty, Decoration::CPacked).is_some();
            let packed = if is_packed { ", packed" } else { "" };
            let members = printer.aggregate_members(printer.definition(ty)?)?;
            Ok(format!(
                "typedef struct __attribute__((may_alias{packed})) {{{members} }} {name};"
            ))
        })
    }

    /// Prints the one member `e` of an array's struct, or a struct's members `m0`, `m1` and so on.
    fn aggregate_members(&mut self, aggregate: &Instruction) -> Printed {
        if aggregate.op() == Op::TypeArray {
            let Some(len) = self.types.constant(operand(aggregate, 1)?) else {
                return refuse("an array of a computed length");
            };
            let element = self.memory_type(operand(aggregate, 0)?)?;
            return Ok(format!(" {element} e[{len}];"));
        }
        let mut members = String::new();
        for (index, member) in aggregate.ids().enumerate() {
            members += &format!(" {} m{index};", self.memory_type(member)?);
        }
        Ok(members)
    }

    /// Prints the type of a pointer to `pointee`, in the address space of `pointer`.
    pub fn pointer_type_like(&mut self, pointer: Id, pointee: &str) -> Printed {
        let space = match self.storage_class(pointer) {
            Some(StorageClass::CrossWorkgroup) => "global",
            Some(StorageClass::Workgroup) => "local",
            Some(StorageClass::UniformConstant) => "constant",
            Some(StorageClass::Function) => "private",
            Some(StorageClass::Generic) => {
                self.require_version_2();
                "generic"
            }
            _ => return refuse("such a use of a built-in variable's address"),
        };
        Ok(format!("{space} {pointee} *"))
    }

    /// Prints `pointer`, cast to point to `pointee`.
    pub fn cast_pointer(&mut self, pointer: Id, pointee: &str) -> Printed {
        let ty = self.pointer_type_like(pointer, pointee)?;
        Ok(format!("({ty}){}", self.value(pointer)?))
    }

    /// Prints the type of a value, or of what a function returns.
    pub fn value_type(&mut self, value: Id) -> Printed {
        let ty = self.type_id(value)?;
        if self.handles.is_handle_type(ty) {
            return self.handle_type(value);
        }
        let Some(pointer) = self.types.pointer(ty) else {
            return self.memory_type(ty);
        };
        let half = Scalar::Float(16).with_lanes(1);
        let pointee = if self.definition(pointer.pointee)?.op() == Op::TypeOpaque {
            "void".to_owned()
        } else if self.types.shape(pointer.pointee) == Some(half) {
            // Pointing to halves needs no extension, although computing with them does.
            "half".to_owned()
        } else {
            self.memory_type(pointer.pointee)?
        };
        self.pointer_type_like(value, &pointee)
    }

    /// Prints a value's type and name, as its declaration starts.
    pub fn typed_name(&mut self, value: Id) -> Printed {
        let ty = self.value_type(value)?;
        let space = if ty.ends_with('*') { "" } else { " " };
        Ok(format!("{ty}{space}{}", self.name(value)))
    }
}

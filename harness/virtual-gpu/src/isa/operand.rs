//! Source and destination operands, with their modifiers.

use super::error::{DecodeResult, malformed, unmodelled};
use super::immediate::{self, is_immediate};
use super::line::Line;
use super::region::{Location, RegisterOperand};
use super::register_file::{Hardware, RegisterFile};
use super::types::Type;

/// Where a source's elements come from.
#[derive(Debug)]
pub enum Value {
    Register(Location),
    Immediate(u64),
    Vector(immediate::Vector),
}

#[derive(Debug)]
pub struct Source {
    pub value: Value,
    pub ty: Type,
    /// `-`, or `~` in a logic operation.
    pub negate: bool,
    /// `(abs)`.
    pub absolute: bool,
    /// The `N` of `.mmeN`.
    pub macro_register: Option<u8>,
}

#[derive(Debug)]
pub struct Destination {
    /// `None` for the null register.
    pub location: Option<Location>,
    pub ty: Type,
    /// `(sat)`.
    pub saturate: bool,
    /// Whether these are integers in acc0 or acc1, which keep more bits than their type has.
    /// Otherwise an accumulator is only a temporary.
    pub is_accumulator: bool,
    /// The `N` of `.mmeN`.
    pub macro_register: Option<u8>,
    /// The bytes from one channel's element to the next.
    stride: usize,
}

impl Destination {
    pub(super) fn parse(mut text: &str, line: &Line) -> DecodeResult<Self> {
        let exec_size = line.channels.exec_size as usize;
        let saturate = take_prefix(&mut text, "(sat)");
        let register = RegisterOperand::parse(text)?;
        let location = match register.name {
            // A write to tm0.4 asks for a pause, and time is not modelled.
            "tm0.4" => None,
            name if name.starts_with("null") => None,
            _ => Some(register.locate(exec_size, line.hardware)?),
        };
        Ok(Self {
            location,
            ty: register.ty,
            saturate,
            is_accumulator: !register.ty.is_float()
                && (register.name.starts_with("acc0") || register.name.starts_with("acc1")),
            macro_register: register.macro_register,
            stride: register.element_offset(1),
        })
    }
}

impl Source {
    pub(super) fn parse(
        mut text: &str,
        line: &Line,
        destination: &Destination,
    ) -> DecodeResult<Self> {
        if is_immediate(text) {
            return Self::parse_immediate(text, destination);
        }
        let negate = take_prefix(&mut text, "~") || take_prefix(&mut text, "-");
        let absolute = take_prefix(&mut text, "(abs)");
        let register = RegisterOperand::parse(text)?;
        let exec_size = line.channels.exec_size as usize;
        Ok(Self {
            value: Value::Register(register.locate(exec_size, line.hardware)?),
            ty: register.ty,
            negate,
            absolute,
            macro_register: register.macro_register,
        })
    }

    fn parse_immediate(text: &str, destination: &Destination) -> DecodeResult<Self> {
        let (digits, type_name) = text.split_once(':').unwrap_or((text, "ud"));
        let bits = || immediate::parse_dword(digits);
        let (value, ty) = match type_name {
            "v" => {
                let elements = immediate::unpack_signed_nibbles(bits()?, destination.stride);
                (Value::Vector(elements), Type::I16)
            }
            "uv" => {
                let elements = immediate::unpack_unsigned_nibbles(bits()?, destination.stride);
                (Value::Vector(elements), Type::U16)
            }
            "vf" => {
                let elements = immediate::unpack_restricted_floats(bits()?);
                (Value::Vector(elements), Type::F32)
            }
            _ => {
                let ty = Type::parse(type_name)?;
                if ty.is_float() && !digits.starts_with("0x") {
                    return Err(malformed(format!(
                        "the float `{text}` is not in hexadecimal, so it may have been rounded"
                    )));
                }
                let bits = immediate::parse_bits(digits)?;
                (Value::Immediate(bits & ty.mask()), ty)
            }
        };
        Ok(Self {
            value,
            ty,
            negate: false,
            absolute: false,
            macro_register: None,
        })
    }

    /// Whether the operand has a source modifier.
    pub fn is_modified(&self) -> bool {
        self.negate || self.absolute
    }
}

/// Returns the offset of a register that is named without a region, as in `send` and `call`, or
/// `None` for the null register. The register must be in `file`.
pub fn parse_whole_register(
    text: &str,
    file: RegisterFile,
    hardware: Hardware,
) -> DecodeResult<Option<usize>> {
    let register = RegisterOperand::parse(text)?;
    if register.name == "null" {
        return Ok(None);
    }
    match register.locate(1, hardware)? {
        Location::Scalar(offset) if (file.start..file.room_end()).contains(&offset) => {
            Ok(Some(offset))
        }
        _ => Err(unmodelled(format!(
            "{text} as an operand of this instruction"
        ))),
    }
}

/// Removes `prefix` from the start of `text`, and returns whether it was there.
fn take_prefix(text: &mut &str, prefix: &str) -> bool {
    let Some(rest) = text.strip_prefix(prefix) else {
        return false;
    };
    *text = rest;
    true
}

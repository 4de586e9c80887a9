//! Turns what a kernel left in its printf buffer into text.
//!
//! The buffer begins with the offset of its first free byte. Each call then has the address of its
//! format, and for each argument a type and a value. The layout is that which `print_formatter.cpp`
//! of Intel's driver reads, and as there, the host's C library formats the numbers.

use std::ffi::{CString, c_char, c_int, c_longlong};

use crate::memory::{AddressSpace, Surface, layout};
use crate::payload::{ASSERT_HEADER_BYTES, PRINTF_HEADER_BYTES};

/// This stands in place of a format's address after the last call that fitted.
const END_OF_DATA: u64 = 0xFFFF_FFFF;
/// With this bit, a format's address is its length, and its text follows.
const INLINE_FORMAT: u64 = 1 << 63;
/// The most text that Intel's driver makes of one call, and so of one field or one string.
const MAX_TEXT_BYTES: usize = 16 << 10;
const MAX_VECTOR_LANES: u32 = 16;
const SPECIFIERS: &[u8] = b"diouxXaAeEfFgGscp";

#[derive(Debug, thiserror::Error)]
#[error("the emulator cannot read what the kernel printed: {0}")]
pub struct Unreadable(&'static str);

/// One component of an argument.
#[derive(Clone, Copy)]
enum Value {
    /// The bits of an integer of this many bytes.
    Integer(u64, u32),
    Float(f64),
    Address(u64),
}

/// Returns all that a launch has printed, in the order of the buffer.
pub fn text(memory: &AddressSpace) -> Result<Vec<u8>, Unreadable> {
    match memory.find(layout::PRINTF) {
        Some((mapping, _)) => read_calls(memory, mapping.surface, PRINTF_HEADER_BYTES),
        None => Ok(Vec::new()),
    }
}

/// Returns the messages of the asserts, if any has failed.
pub fn failed_asserts(memory: &AddressSpace) -> Option<Vec<u8>> {
    const FLAGS_OFFSET: u64 = 4;
    let buffer = memory.find(layout::ASSERT)?.0.surface;
    let has_failed = buffer.load(FLAGS_OFFSET, 4) != 0;
    has_failed.then(|| read_calls(memory, buffer, ASSERT_HEADER_BYTES).unwrap_or_default())
}

/// The last dword of the header says where the calls end.
fn read_calls(
    memory: &AddressSpace,
    buffer: Surface,
    header_bytes: u32,
) -> Result<Vec<u8>, Unreadable> {
    let mut text = Vec::new();
    let offset = u64::from(header_bytes);
    let mut reader = Reader {
        memory,
        buffer,
        offset,
        end: buffer.size().min(buffer.load(offset - 4, 4).into()),
    };

    while let Some(address) = reader.qword().filter(|&address| address != END_OF_DATA) {
        // A call that did not fit leaves its room empty.
        if address != 0 {
            let format = reader.format(address)?;
            reader.print_call(&format, &mut text)?;
        }
    }
    Ok(text)
}

fn string_in(surface: Surface, start: u64) -> Vec<u8> {
    let bytes = (start..).map(|offset| surface.load(offset, 1) as u8);
    let bounded = bytes.take(MAX_TEXT_BYTES);
    bounded.take_while(|&byte| byte != 0).collect()
}

struct Reader<'a> {
    memory: &'a AddressSpace<'a>,
    buffer: Surface<'a>,
    offset: u64,
    end: u64,
}

impl Reader<'_> {
    fn dword(&mut self) -> Option<u32> {
        let offset = self.offset;
        self.offset += 4;
        (self.offset <= self.end).then(|| self.buffer.load(offset, 4))
    }

    fn qword(&mut self) -> Option<u64> {
        let low = self.dword()?;
        Some(u64::from(self.dword()?) << 32 | u64::from(low))
    }

    fn format(&mut self, address: u64) -> Result<Vec<u8>, Unreadable> {
        if address & INLINE_FORMAT == 0 {
            return self.string_at(address);
        }
        let format = string_in(self.buffer, self.offset);
        self.offset += u64::from(address as u32).next_multiple_of(4);
        Ok(format)
    }

    fn string_at(&self, address: u64) -> Result<Vec<u8>, Unreadable> {
        let (mapping, start) = self
            .memory
            .find(address)
            .ok_or(Unreadable("a string lies in no allocation"))?;
        Ok(string_in(mapping.surface, start))
    }

    fn print_call(&mut self, mut format: &[u8], text: &mut Vec<u8>) -> Result<(), Unreadable> {
        while let Some(start) = format.iter().position(|&byte| byte == b'%') {
            text.extend(&format[..start]);
            let rest = &format[start + 1..];
            if let Some(after) = rest.strip_prefix(b"%") {
                text.push(b'%');
                format = after;
                continue;
            }

            let length = rest.iter().position(|byte| SPECIFIERS.contains(byte));
            let length = length.ok_or(Unreadable("a format ends within a conversion"))?;
            let conversion = Conversion::parse(&rest[..length], rest[length]);
            let values = self
                .argument()
                .ok_or(Unreadable("an argument is missing"))?;
            for (lane, value) in values.into_iter().enumerate() {
                if lane > 0 {
                    text.push(b',');
                }
                text.extend(conversion.format(value, self)?);
            }
            format = &rest[length + 1..];
        }
        text.extend(format);
        Ok(())
    }

    /// Reads the components of one argument. The numbers are those of Intel's `PrintfDataType`.
    fn argument(&mut self) -> Option<Vec<Value>> {
        let ty = self.dword()?;
        let is_vector = (9..=14).contains(&ty);
        let lanes = if is_vector { self.dword()? } else { 1 };
        if lanes > MAX_VECTOR_LANES {
            return None;
        }

        // Narrow components lie side by side, but each takes the room of a dword.
        let start = self.offset;
        let narrow = |reader: &mut Self, lane: u32, bytes: u32| {
            reader.dword()?;
            let bits = reader
                .buffer
                .load(start + u64::from(lane * bytes), bytes as usize);
            Some(Value::Integer(bits.into(), bytes))
        };
        let component = |lane| match ty {
            1 | 9 => narrow(self, lane, 1),
            2 | 10 => narrow(self, lane, 2),
            3 | 11 => narrow(self, lane, 4),
            6 | 12 => Some(Value::Integer(self.qword()?, 8)),
            4 | 13 => Some(Value::Float(f32::from_bits(self.dword()?).into())),
            8 | 14 => Some(Value::Float(f64::from_bits(self.qword()?))),
            5 | 7 => Some(Value::Address(self.qword()?)),
            _ => None,
        };
        (0..lanes).map(component).collect()
    }
}

/// One conversion of a format.
struct Conversion {
    /// The flags, the width and the precision. They have no `*`, so they take no argument.
    field: String,
    /// The most bytes of an integer that the length modifier lets through.
    bytes: u32,
    specifier: char,
}

impl Conversion {
    /// `modifiers` are the bytes between the `%` and the specifier.
    fn parse(modifiers: &[u8], specifier: u8) -> Self {
        let field = modifiers
            .iter()
            .take_while(|byte| b"-+ #.0123456789".contains(byte));
        let bytes = match modifiers {
            [.., b'h', b'h'] => 1,
            [.., b'h'] => 2,
            _ => 8,
        };
        Self {
            field: field.map(|&byte| char::from(byte)).collect(),
            bytes,
            specifier: specifier.into(),
        }
    }

    fn format(&self, value: Value, reader: &Reader) -> Result<Vec<u8>, Unreadable> {
        let argument = match (self.specifier, value) {
            ('c', Value::Integer(bits, _)) => Argument::Character(c_int::from(bits as u8)),
            ('d' | 'i' | 'o' | 'u' | 'x' | 'X', Value::Integer(bits, bytes)) => {
                let spare_bits = 64 - 8 * bytes.min(self.bytes);
                Argument::Integer(match self.specifier {
                    'd' | 'i' => (bits << spare_bits) as i64 >> spare_bits,
                    _ => (bits << spare_bits >> spare_bits) as i64,
                })
            }
            ('a' | 'A' | 'e' | 'E' | 'f' | 'F' | 'g' | 'G', Value::Float(number)) => {
                Argument::Float(number)
            }
            ('s', Value::Address(address)) => Argument::Text(c_string(reader.string_at(address)?)),
            ('p', Value::Address(bits) | Value::Integer(bits, _)) => {
                return Ok(format!("{bits:#x}").into_bytes());
            }
            _ => {
                return Err(Unreadable(
                    "an argument does not have the type of its conversion",
                ));
            }
        };
        Ok(self.call_snprintf(&argument))
    }

    fn call_snprintf(&self, argument: &Argument) -> Vec<u8> {
        let length = if matches!(argument, Argument::Integer(_)) {
            "ll"
        } else {
            ""
        };
        let format = c_string(format!("%{}{length}{}", self.field, self.specifier).into_bytes());
        let mut text = vec![0_u8; MAX_TEXT_BYTES];
        let (start, room) = (text.as_mut_ptr().cast::<c_char>(), text.len());
        let format = format.as_ptr();

        // SAFETY: the buffer has `room` bytes. The format has one conversion, with neither `*` nor
        // `n`, and `Self::format` has chosen the argument of the type that its specifier takes.
        let written = unsafe {
            match argument {
                Argument::Character(character) => libc::snprintf(start, room, format, *character),
                Argument::Integer(integer) => libc::snprintf(start, room, format, *integer),
                Argument::Float(number) => libc::snprintf(start, room, format, *number),
                Argument::Text(string) => libc::snprintf(start, room, format, string.as_ptr()),
            }
        };
        text.truncate(usize::try_from(written).unwrap_or(0).min(room - 1));
        text
    }
}

/// A value as C's printf takes it.
enum Argument {
    Character(c_int),
    Integer(c_longlong),
    Float(f64),
    Text(CString),
}

/// The bytes have no zero among them.
fn c_string(bytes: Vec<u8>) -> CString {
    CString::new(bytes).unwrap_or_default()
}

//! Operands: types, register files, regions and immediates.

use super::{Decoded, MAX_CHANNELS, malformed, number, unmodelled};

/// The size of one general register.
pub const REGISTER_BYTES: usize = 32;

/// The type of an operand's elements. Gen12LP has none of 64 bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Type {
    I8,
    U8,
    I16,
    U16,
    I32,
    U32,
    F16,
    F32,
}

impl Type {
    fn parse(name: &str) -> Decoded<Self> {
        Ok(match name {
            "b" => Self::I8,
            "ub" => Self::U8,
            "w" => Self::I16,
            "uw" => Self::U16,
            "d" => Self::I32,
            "ud" => Self::U32,
            "hf" => Self::F16,
            "f" => Self::F32,
            _ => return unmodelled(format!("the type :{name}")),
        })
    }

    pub fn bytes(self) -> usize {
        match self {
            Self::I8 | Self::U8 => 1,
            Self::I16 | Self::U16 | Self::F16 => 2,
            Self::I32 | Self::U32 | Self::F32 => 4,
        }
    }

    pub fn bits(self) -> u32 {
        8 * self.bytes() as u32
    }

    /// As many ones as it has bits.
    pub fn mask(self) -> u32 {
        u32::MAX >> (32 - self.bits())
    }

    pub fn is_float(self) -> bool {
        matches!(self, Self::F16 | Self::F32)
    }

    pub fn is_signed(self) -> bool {
        matches!(self, Self::I8 | Self::I16 | Self::I32)
    }

    /// The least and the greatest value of an integer type.
    pub fn range(self) -> (i64, i64) {
        let mask = i64::from(self.mask());
        if self.is_signed() {
            (!(mask >> 1), mask >> 1)
        } else {
            (0, mask)
        }
    }
}

/// A register file. All of them lie in one array of bytes, so an operand is only an offset.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct File {
    pub start: usize,
    pub bytes: usize,
}

impl File {
    pub const GENERAL: Self = Self {
        start: 0,
        bytes: 128 * REGISTER_BYTES,
    };
    pub const ACCUMULATOR: Self = Self::GENERAL.followed_by(64);
    pub const ADDRESS: Self = Self::ACCUMULATOR.followed_by(32);
    pub const STATE: Self = Self::ADDRESS.followed_by(64);
    pub const CONTROL: Self = Self::STATE.followed_by(16);
    pub const FLAGS: Self = Self::CONTROL.followed_by(8);
    pub const CHANNEL_ENABLE: Self = Self::FLAGS.followed_by(4);

    const fn followed_by(self, bytes: usize) -> Self {
        Self {
            start: self.end(),
            bytes,
        }
    }

    pub const fn end(self) -> usize {
        self.start + self.bytes
    }

    /// The file, and the size of each of its registers.
    fn named(name: &str) -> Decoded<(Self, usize)> {
        Ok(match name {
            "r" => (Self::GENERAL, REGISTER_BYTES),
            "acc" => (Self::ACCUMULATOR, REGISTER_BYTES),
            "a" => (Self::ADDRESS, REGISTER_BYTES),
            "sr" => (Self::STATE, REGISTER_BYTES),
            "cr" => (Self::CONTROL, REGISTER_BYTES),
            "f" => (Self::FLAGS, 4),
            "ce" => (Self::CHANNEL_ENABLE, 4),
            _ => return unmodelled(format!("the register {name}0")),
        })
    }
}

/// Where each channel's element lies, in bytes from the start of all registers.
#[derive(Debug)]
pub enum Place {
    /// Every channel has the same element.
    Scalar(usize),
    /// One behind the other.
    Packed(usize),
    Strided(Box<[u16; MAX_CHANNELS]>),
    /// For each channel, the word of a0 that holds an address, and what is added to that.
    Indirect(Box<[(u8, u16); MAX_CHANNELS]>),
}

#[derive(Debug)]
pub enum Value {
    Register(Place),
    Immediate(u32),
    Vector(Box<[u32; MAX_CHANNELS]>),
}

#[derive(Debug)]
pub struct Source {
    pub value: Value,
    pub ty: Type,
    /// `-`, or `~` in a logic operation.
    pub negate: bool,
    pub absolute: bool,
}

#[derive(Debug)]
pub struct Destination {
    /// `None` for the null register.
    pub place: Option<Place>,
    pub ty: Type,
    pub saturate: bool,
    pub is_accumulator: bool,
    /// Bytes from one channel's element to the next.
    stride: usize,
}

/// Element i of `<vertical;width,horizontal>` is `i / width * vertical + i % width * horizontal`.
#[derive(Clone, Copy)]
struct Region {
    /// `None` where each row has an address register of its own.
    vertical: Option<u8>,
    width: u8,
    horizontal: u8,
}

impl Region {
    fn linear(stride: u8) -> Self {
        Self {
            vertical: Some(stride),
            width: 1,
            horizontal: 0,
        }
    }

    fn parse(text: &str) -> Decoded<Self> {
        let numbers = text
            .split([';', ','])
            .map(number)
            .collect::<Decoded<Vec<u8>>>()?;
        let region = match numbers[..] {
            [vertical, width, horizontal] => Self {
                vertical: Some(vertical),
                width,
                horizontal,
            },
            [width, horizontal] if text.contains(',') => Self {
                vertical: None,
                width,
                horizontal,
            },
            // A destination, or a source of an instruction that has three.
            [stride] | [stride, 0] | [_, stride] => Self::linear(stride),
            _ => return malformed(format!("<{text}> is not a region")),
        };
        if region.width == 0 {
            malformed(format!("<{text}> has no width"))
        } else {
            Ok(region)
        }
    }

    fn row(self, channel: usize) -> usize {
        channel / usize::from(self.width)
    }

    fn element(self, channel: usize) -> usize {
        let column = channel % usize::from(self.width);
        self.row(channel) * usize::from(self.vertical.unwrap_or(0))
            + column * usize::from(self.horizontal)
    }
}

/// `NAME<REGION>:TYPE`, where the last two may be missing.
struct Register<'a> {
    name: &'a str,
    region: Region,
    ty: Type,
}

impl<'a> Register<'a> {
    fn parse(text: &'a str) -> Decoded<Self> {
        let (text, ty) = text.split_once(':').unwrap_or((text, "ud"));
        let (name, region) = match text.strip_suffix('>').and_then(|text| text.split_once('<')) {
            Some((name, region)) => (name, Region::parse(region)?),
            None => (text, Region::linear(0)),
        };
        Ok(Self {
            name,
            region,
            ty: Type::parse(ty)?,
        })
    }

    fn place(&self, channels: usize) -> Decoded<Place> {
        if let Some(address) = self
            .name
            .strip_prefix("r[a0.")
            .and_then(|name| name.strip_suffix(']'))
        {
            return self.indirect_place(address, channels);
        }
        let digits = self
            .name
            .find(|c: char| !c.is_ascii_lowercase())
            .unwrap_or(self.name.len());
        let (file, position) = self.name.split_at(digits);
        if file.is_empty() || self.region.vertical.is_none() {
            return malformed(format!(
                "`{}` with this region is not an operand",
                self.name
            ));
        }
        let (file, register_bytes) = File::named(file)?;
        let (register, element) = position.split_once('.').unwrap_or((position, "0"));
        let register = if register.is_empty() {
            0
        } else {
            number::<u8>(register)?.into()
        };
        let size = self.ty.bytes();
        let start =
            file.start + register * register_bytes + usize::from(number::<u8>(element)?) * size;

        let offset = |channel| start + self.region.element(channel) * size;
        if (0..channels).any(|channel| offset(channel) + size > file.end()) {
            return unmodelled(format!(
                "an operand that runs from {} beyond its register file",
                self.name
            ));
        }
        Ok(if (0..channels).all(|channel| offset(channel) == start) {
            Place::Scalar(start)
        } else if (0..channels).all(|channel| offset(channel) == start + channel * size) {
            Place::Packed(start)
        } else {
            Place::Strided(Box::new(std::array::from_fn(|channel| {
                offset(channel % channels) as u16
            })))
        })
    }

    fn indirect_place(&self, address: &str, channels: usize) -> Decoded<Place> {
        let (first, added) = address.split_once(',').unwrap_or((address, "0"));
        let (first, added) = (usize::from(number::<u8>(first)?), number::<i16>(added)?);
        let word = |channel| {
            first
                + if self.region.vertical.is_none() {
                    self.region.row(channel)
                } else {
                    0
                }
        };
        if 2 * word(channels - 1) >= File::ADDRESS.bytes {
            return unmodelled("an indirect operand with more rows than a0 has words");
        }
        Ok(Place::Indirect(Box::new(std::array::from_fn(|channel| {
            let within = (self.region.element(channel) * self.ty.bytes()) as u16;
            (
                word(channel % channels) as u8,
                within.wrapping_add_signed(added),
            )
        }))))
    }
}

impl Destination {
    pub(super) fn parse(text: &str, channels: usize) -> Decoded<Self> {
        let (saturate, text) = strip(text, "(sat)");
        let register = Register::parse(text)?;
        // tm0.4 asks for a pause, and time is not modelled.
        let discarded = matches!(register.name, "null" | "tm0.4");
        Ok(Self {
            place: if discarded {
                None
            } else {
                Some(register.place(channels)?)
            },
            ty: register.ty,
            saturate,
            is_accumulator: register.name.starts_with("acc"),
            stride: register.region.element(1) * register.ty.bytes(),
        })
    }
}

impl Source {
    pub(super) fn parse(text: &str, channels: usize, destination: &Destination) -> Decoded<Self> {
        if is_immediate(text) {
            let (value, ty) = immediate(text, destination)?;
            return Ok(Self {
                value,
                ty,
                negate: false,
                absolute: false,
            });
        }
        let (negate, text) = strip(text, if text.starts_with('~') { "~" } else { "-" });
        let (absolute, text) = strip(text, "(abs)");
        let register = Register::parse(text)?;
        Ok(Self {
            value: Value::Register(register.place(channels)?),
            ty: register.ty,
            negate,
            absolute,
        })
    }

    pub fn is_modified(&self) -> bool {
        self.negate || self.absolute
    }
}

/// The offset of a register that is named without a region, as in `send` and `call`. `None` for the null register.
pub(super) fn whole_register(text: &str, file: File) -> Decoded<Option<usize>> {
    let register = Register::parse(text)?;
    if register.name == "null" {
        return Ok(None);
    }
    match register.place(1)? {
        Place::Scalar(offset) if (file.start..file.end()).contains(&offset) => Ok(Some(offset)),
        _ => unmodelled(format!("{text} as an operand of this instruction")),
    }
}

pub(super) fn is_immediate(text: &str) -> bool {
    text.trim_start_matches('-')
        .starts_with(|c: char| c.is_ascii_digit())
}

pub(super) fn immediate_bits(text: &str) -> Decoded<u32> {
    let (negative, digits) = strip(text, "-");
    let size = match digits.strip_prefix("0x") {
        Some(hex) => u32::from_str_radix(hex, 16)
            .or_else(|_| malformed(format!("`{text}` is not a 32-bit number")))?,
        None => number(digits)?,
    };
    Ok(if negative { size.wrapping_neg() } else { size })
}

fn immediate(text: &str, destination: &Destination) -> Decoded<(Value, Type)> {
    let (digits, ty) = text.split_once(':').unwrap_or((text, "ud"));
    let vector =
        |element: &dyn Fn(usize) -> u32| Value::Vector(Box::new(std::array::from_fn(element)));
    match ty {
        "v" | "uv" => {
            // A nibble belongs to a word of the destination, so a dword destination skips every other one.
            let (nibbles, step) = (immediate_bits(digits)?, (destination.stride / 2).max(1));
            let nibble = |channel: usize| nibbles >> (channel * step % 8 * 4) & 0xF;
            let signed = |channel| {
                if nibble(channel) < 8 {
                    nibble(channel)
                } else {
                    nibble(channel) | 0xFFF0
                }
            };
            Ok(if ty == "v" {
                (vector(&signed), Type::I16)
            } else {
                (vector(&nibble), Type::U16)
            })
        }
        "vf" => {
            let bytes = immediate_bits(digits)?.to_le_bytes();
            Ok((
                vector(&|channel| widen_quarter_float(bytes[channel % 4])),
                Type::F32,
            ))
        }
        _ => {
            let ty = Type::parse(ty)?;
            if ty.is_float() && !digits.starts_with("0x") {
                return malformed(format!(
                    "the float `{text}` is not in hexadecimal, so it may have been rounded"
                ));
            }
            Ok((Value::Immediate(immediate_bits(digits)? & ty.mask()), ty))
        }
    }
}

/// A sign, three bits of exponent with a bias of 3, and four of fraction.
fn widen_quarter_float(bits: u8) -> u32 {
    let (sign, magnitude) = (u32::from(bits >> 7) << 31, u32::from(bits & 0x7F));
    if magnitude == 0 {
        sign
    } else {
        sign | (magnitude + ((127 - 3) << 4)) << 19
    }
}

fn strip<'a>(text: &'a str, prefix: &str) -> (bool, &'a str) {
    text.strip_prefix(prefix)
        .map_or((false, text), |rest| (true, rest))
}

//! Register regions: works out where each channel's element of a register operand lies.

use super::channels::MAX_CHANNELS;
use super::error::{DecodeResult, malformed, parse_number, unmodelled};
use super::register_file::{Hardware, RegisterFile};
use super::types::Type;

/// The number of `mme` registers.
pub const MACRO_REGISTERS: usize = 8;

/// Where each channel's element lies, in bytes from the start of all the register files.
#[derive(Debug)]
pub enum Location {
    /// Every channel has the same element.
    Scalar(usize),
    /// The elements are consecutive.
    Packed(usize),
    /// The offset of each channel's element.
    Strided(Box<[u16; MAX_CHANNELS]>),
    /// Register-indirect addressing: the offsets depend on a0.
    Indirect(Box<[IndirectAddress; MAX_CHANNELS]>),
}

/// How one channel finds its element through the address register.
#[derive(Clone, Copy, Debug)]
pub struct IndirectAddress {
    /// The word of a0 that holds the base address.
    pub subregister: u8,
    /// The bytes that are added to the base address, with wrapping.
    pub offset: u16,
}

/// `<vertical_stride;width,horizontal_stride>`: rows of `width` elements, with strides in elements.
#[derive(Clone, Copy)]
struct Region {
    /// `None` where each row has an address subregister of its own.
    vertical_stride: Option<u8>,
    width: u8,
    horizontal_stride: u8,
}

impl Region {
    fn linear(stride: u8) -> Self {
        Self {
            vertical_stride: Some(stride),
            width: 1,
            horizontal_stride: 0,
        }
    }

    fn parse(text: &str) -> DecodeResult<Self> {
        let mut numbers: Vec<u8> = Vec::new();
        for digits in text.split([';', ',']) {
            numbers.push(parse_number(digits)?);
        }
        let region = match numbers[..] {
            [vertical_stride, width, horizontal_stride] => Self {
                vertical_stride: Some(vertical_stride),
                width,
                horizontal_stride,
            },
            [width, horizontal_stride] if text.contains(',') => Self {
                vertical_stride: None,
                width,
                horizontal_stride,
            },
            // Destinations and the sources of three-source instructions have these short forms.
            [stride] | [stride, 0] | [_, stride] => Self::linear(stride),
            _ => return Err(malformed(format!("<{text}> is not a region"))),
        };
        if region.width == 0 {
            return Err(malformed(format!("<{text}> has no width")));
        }
        Ok(region)
    }

    fn row(self, channel: usize) -> usize {
        channel / usize::from(self.width)
    }

    /// The index of a channel's element, counted from the region's origin.
    fn element(self, channel: usize) -> usize {
        let column = channel % usize::from(self.width);
        self.row(channel) * usize::from(self.vertical_stride.unwrap_or(0))
            + column * usize::from(self.horizontal_stride)
    }
}

/// `NAME<REGION>:TYPE`, where the region and the type may be missing. The operands of a macro are
/// written `NAME.mmeN:TYPE` or `NAME.nomme:TYPE`.
pub struct RegisterOperand<'a> {
    pub name: &'a str,
    /// The `N` of `.mmeN`: the register that holds this operand's further bits.
    pub macro_register: Option<u8>,
    region: Region,
    pub ty: Type,
}

impl<'a> RegisterOperand<'a> {
    pub fn parse(text: &'a str) -> DecodeResult<Self> {
        let (text, ty) = text.split_once(':').unwrap_or((text, "ud"));
        let (mut name, region) = match text.strip_suffix('>').and_then(|text| text.split_once('<'))
        {
            Some((name, region)) => (name, Region::parse(region)?),
            None if text.contains("mme") => (text, Region::linear(1)),
            None => (text, Region::linear(0)),
        };

        let mut macro_register = None;
        if let Some((register, digits)) = name.split_once(".mme") {
            let number = parse_number(digits)?;
            if usize::from(number) >= MACRO_REGISTERS {
                return Err(malformed(format!("there is no register mme{number}")));
            }
            name = register;
            macro_register = Some(number);
        }
        Ok(Self {
            name: name.trim_end_matches(".nomme"),
            macro_register,
            region,
            ty: Type::parse(ty)?,
        })
    }

    /// The bytes from the region's origin to a channel's element.
    pub fn element_offset(&self, channel: usize) -> usize {
        self.region.element(channel) * self.ty.bytes()
    }

    pub fn locate(&self, exec_size: usize, hardware: Hardware) -> DecodeResult<Location> {
        if let Some(rest) = self.name.strip_prefix("r[a0.")
            && let Some(address) = rest.strip_suffix(']')
        {
            self.locate_indirect(address, exec_size, hardware)
        } else {
            self.locate_direct(exec_size, hardware)
        }
    }

    fn locate_direct(&self, exec_size: usize, hardware: Hardware) -> DecodeResult<Location> {
        let letters = self.name.bytes().take_while(u8::is_ascii_lowercase).count();
        let (prefix, numbers) = self.name.split_at(letters);
        if prefix.is_empty() || self.region.vertical_stride.is_none() {
            return Err(malformed(format!(
                "`{}` with this region is not an operand",
                self.name
            )));
        }

        let file = RegisterFile::parse(prefix)?;
        let (register, subregister) = numbers.split_once('.').unwrap_or((numbers, "0"));
        let register = match register {
            "" => 0,
            digits => usize::from(parse_number::<u8>(digits)?),
        };
        let subregister = usize::from(parse_number::<u8>(subregister)?);
        let size = self.ty.bytes();
        let origin = file.start + register * file.register_bytes(hardware) + subregister * size;

        let mut is_scalar = true;
        let mut is_packed = true;
        for channel in 0..exec_size {
            let offset = self.element_offset(channel);
            if origin + offset + size > file.end(hardware) {
                return Err(unmodelled(format!(
                    "an operand that runs from {} beyond its register file",
                    self.name
                )));
            }
            is_scalar &= offset == 0;
            is_packed &= offset == channel * size;
        }

        Ok(if is_scalar {
            Location::Scalar(origin)
        } else if is_packed {
            Location::Packed(origin)
        } else {
            let offset_of = |channel| (origin + self.element_offset(channel % exec_size)) as u16;
            Location::Strided(Box::new(std::array::from_fn(offset_of)))
        })
    }

    /// `address` is the `SUBREGISTER,IMMEDIATE` of `r[a0.SUBREGISTER,IMMEDIATE]`.
    fn locate_indirect(
        &self,
        address: &str,
        exec_size: usize,
        hardware: Hardware,
    ) -> DecodeResult<Location> {
        let (first_subregister, immediate) = address.split_once(',').unwrap_or((address, "0"));
        let first_subregister = usize::from(parse_number::<u8>(first_subregister)?);
        let immediate: i16 = parse_number(immediate)?;

        let subregister_of = |channel| match self.region.vertical_stride {
            Some(_) => first_subregister,
            None => first_subregister + self.region.row(channel),
        };
        let file = RegisterFile::ADDRESS;
        if file.start + size_of::<u16>() * subregister_of(exec_size - 1) >= file.end(hardware) {
            return Err(unmodelled(
                "an indirect operand with more rows than a0 has words",
            ));
        }

        let addresses = std::array::from_fn(|channel| IndirectAddress {
            subregister: subregister_of(channel % exec_size) as u8,
            offset: (self.element_offset(channel) as u16).wrapping_add_signed(immediate),
        });
        Ok(Location::Indirect(Box::new(addresses)))
    }
}

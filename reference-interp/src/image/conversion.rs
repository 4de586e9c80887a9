//! From a stored channel to the value that a kernel reads, and back.
//!
//! Each conversion comes twice: as the one result that the specification prefers, and as all the
//! results that it allows. The second takes and gives an [`Interval`], for integers too.

use std::sync::LazyLock;

use super::{ALPHA, ChannelOrder, ChannelType, ImageFormat};
use crate::float::{Format, Interval, Rounding};
use crate::integer::{all_ones, signed};
use crate::options::FloatRules;

/// How far a normalized channel that is read may be from its exact value.
const READ_ULPS: f64 = 1.5;
const EMBEDDED_READ_ULPS: f64 = 2.0;
/// How far an sRGB channel that is read may be from the stored integer, once it is encoded again.
const SRGB_READ_ERROR: f64 = 0.5;
/// How far a normalized channel that is written may be from the exact product.
const WRITE_ERROR: f64 = 0.6;
/// The embedded profile may round toward zero.
const EMBEDDED_WRITE_ERROR: f64 = 1.0;
/// A linear filter rounds its weights, its products and its sums.
const FILTER_ULPS: f64 = 16.0;

/// The type of the components that an instruction reads or writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum TexelType {
    Float(Format),
    Signed,
    Unsigned,
    /// An integer with the sign of the image's format. SPIR-V before 1.4 has no other.
    Integer,
}

impl TexelType {
    /// The width of a component in bits.
    pub fn width(self) -> u32 {
        match self {
            Self::Float(format) => format.bits(),
            Self::Signed | Self::Unsigned | Self::Integer => 32,
        }
    }
}

/// How some bits stand for a number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Numbers {
    Float(Format),
    Int { width: u32, is_signed: bool },
}

impl Numbers {
    pub fn width(self) -> u32 {
        match self {
            Self::Float(format) => format.bits(),
            Self::Int { width, .. } => width,
        }
    }

    #[inline(always)]
    pub fn decode(self, bits: u64) -> f64 {
        match self {
            Self::Float(format) => format.decode(bits),
            Self::Int { width, is_signed } if is_signed => signed(bits, width) as f64,
            Self::Int { .. } => bits as f64,
        }
    }

    /// Rounds to nearest. An integer saturates.
    #[inline(always)]
    pub fn encode(self, value: f64) -> u64 {
        match self {
            Self::Float(format) => format.encode(value),
            Self::Int { width, .. } => {
                self.saturate(value).round_ties_even() as i64 as u64 & all_ones(width)
            }
        }
    }

    #[inline(always)]
    fn saturate(self, value: f64) -> f64 {
        match self {
            Self::Int {
                is_signed: true, ..
            } => value.clamp(-self.greatest() - 1.0, self.greatest()),
            _ => value.clamp(0.0, self.greatest()),
        }
    }

    #[inline(always)]
    fn greatest(self) -> f64 {
        match self {
            Self::Float(format) => format.largest(),
            Self::Int { width, is_signed } => all_ones(width - u32::from(is_signed)) as f64,
        }
    }
}

/// What a stored number stands for.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Meaning {
    Itself,
    /// A fraction of the greatest integer.
    Normalized,
    /// Such a fraction, which is the sRGB encoding of the value.
    Srgb,
}

/// The conversions of one component.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Conversion {
    pub stored: Numbers,
    pub in_kernel: Numbers,
    meaning: Meaning,
}

impl Conversion {
    /// Returns `None` if an image of this format cannot be accessed as that type.
    pub fn new(format: ImageFormat, component: usize, texel: TexelType) -> Option<Self> {
        use ChannelType::*;
        let channel = format.channel;
        let width = 8 * channel.size() as u32;
        let is_signed = matches!(channel, Snorm8 | Snorm16 | I8 | I16 | I32);
        let stored = match channel {
            F16 | F32 => Numbers::Float(Format::of_width(width)),
            _ => Numbers::Int { width, is_signed },
        };
        let in_kernel = match (channel, texel) {
            (I8 | I16 | I32, TexelType::Signed | TexelType::Integer)
            | (U8 | U16 | U32, TexelType::Unsigned | TexelType::Integer) => Numbers::Int {
                width: 32,
                is_signed,
            },
            // OpenCL C does not define `read_imageh` and `write_imageh` on 32-bit floats.
            (I8 | I16 | I32 | U8 | U16 | U32, _) | (F32, TexelType::Float(Format::F16)) => {
                return None;
            }
            (_, TexelType::Float(format)) => Numbers::Float(format),
            _ => return None,
        };
        let meaning = match channel {
            _ if format.order == ChannelOrder::Srgba && component != ALPHA => Meaning::Srgb,
            Snorm8 | Snorm16 | Unorm8 | Unorm16 => Meaning::Normalized,
            _ => Meaning::Itself,
        };
        Some(Self {
            stored,
            in_kernel,
            meaning,
        })
    }

    /// Whether the kernel's bits are the stored ones.
    pub fn keeps_bits(self) -> bool {
        self.stored == self.in_kernel
    }

    #[inline(always)]
    pub fn read(self, bits: u64) -> u64 {
        if self.keeps_bits() {
            return bits;
        }
        let value = self.value_of(self.stored.decode(bits));
        self.in_kernel.encode(value)
    }

    /// What [`read`](Self::read) gives for each byte, if this is the commonest conversion.
    pub fn table_of_reads(self) -> Option<&'static [u64; 256]> {
        const UNORM_8: Conversion = Conversion {
            stored: Numbers::Int {
                width: 8,
                is_signed: false,
            },
            in_kernel: Numbers::Float(Format::F32),
            meaning: Meaning::Normalized,
        };
        static TABLE: LazyLock<[u64; 256]> =
            LazyLock::new(|| std::array::from_fn(|byte| UNORM_8.read(byte as u64)));
        (self == UNORM_8).then(|| &*TABLE)
    }

    #[inline(always)]
    pub fn write(self, bits: u64) -> u64 {
        if self.keeps_bits() {
            return bits;
        }
        self.stored.encode(self.scaled(self.in_kernel.decode(bits)))
    }

    /// What a stored number stands for.
    #[inline(always)]
    fn value_of(self, stored: f64) -> f64 {
        match self.meaning {
            Meaning::Itself => stored,
            Meaning::Normalized => (stored / self.stored.greatest()).max(-1.0),
            Meaning::Srgb => srgb_to_linear(stored / self.stored.greatest()),
        }
    }

    /// What is stored for a value, before it is rounded and saturated.
    #[inline(always)]
    fn scaled(self, value: f64) -> f64 {
        match self.meaning {
            Meaning::Itself => value,
            Meaning::Normalized => value * self.stored.greatest(),
            Meaning::Srgb => linear_to_srgb(value) * self.stored.greatest(),
        }
    }

    /// All that a device may read from a channel that holds one of these numbers.
    pub fn allowed_reads(self, stored: Interval, rules: &FloatRules) -> Interval {
        let Numbers::Float(format) = self.in_kernel else {
            return stored;
        };
        if self.meaning == Meaning::Itself {
            return match self.stored {
                Numbers::Float(Format::F32) => with_flushed_denormals(stored, Format::F32),
                _ => stored,
            };
        }

        let mut allowed = Interval::EMPTY;
        for end in [stored.low, stored.high] {
            let value = self.value_of(end);
            allowed.include(format.rounded(value, Rounding::Nearest));
            // Zero and the two ends of the range must be exact.
            if value == 0.0 || end.abs() >= self.stored.greatest() {
                continue;
            }
            let (low, high) = match self.meaning {
                Meaning::Srgb => (
                    self.value_of(end - SRGB_READ_ERROR),
                    self.value_of(end + SRGB_READ_ERROR),
                ),
                _ => (value, value),
            };
            let ulps = if rules.embedded_profile {
                EMBEDDED_READ_ULPS
            } else {
                READ_ULPS
            };
            allowed.include(format.rounded(low - ulps * format.ulp(low), Rounding::Up));
            allowed.include(format.rounded(high + ulps * format.ulp(high), Rounding::Down));
        }
        if rules.flushes_f16 {
            allowed = with_flushed_denormals(allowed, format);
        }
        allowed
    }

    /// Widens the values of some pixels by the rounding of a linear filter between them, which a
    /// device may do at the precision of the stored channel.
    pub fn allowed_mixtures(self, pixels: Interval) -> Interval {
        let Numbers::Float(format) = self.in_kernel else {
            return pixels;
        };
        let magnitude = pixels.magnitude();
        let error = match self.stored {
            Numbers::Float(Format::F32) => FILTER_ULPS * Format::F32.ulp(magnitude),
            Numbers::Float(stored) => stored.ulp(magnitude),
            Numbers::Int { .. } => 0.5 / self.stored.greatest(),
        };
        let mixtures = Interval::between(
            format.rounded(pixels.low - error, Rounding::Down),
            format.rounded(pixels.high + error, Rounding::Up),
        );
        match self.stored {
            Numbers::Float(stored) => with_flushed_denormals(mixtures, stored),
            Numbers::Int { .. } => with_flushed_denormals(mixtures, format),
        }
    }

    /// All that a device may store for one of these values. Returns `None` if that is the
    /// implementation's choice.
    pub fn allowed_writes(self, values: Interval, rules: &FloatRules) -> Option<Interval> {
        if let Numbers::Float(format) = self.stored {
            return Some(allowed_floats(values, format));
        }
        if !values.is_finite() {
            return None;
        }

        let error = match self.meaning {
            Meaning::Itself => 0.0,
            _ if rules.embedded_profile => EMBEDDED_WRITE_ERROR,
            _ => WRITE_ERROR,
        };
        let mut allowed = Interval::EMPTY;
        for end in [values.low, values.high] {
            let exact = self.stored.saturate(self.scaled(end));
            let mut error = error;
            if self.meaning != Meaning::Itself {
                // A device rounds the product to a float first.
                error += Format::F32.ulp(exact);
            }
            allowed.include(self.stored.saturate((exact - error).ceil()));
            allowed.include(self.stored.saturate((exact + error).floor()));
        }

        // The two least integers both stand for -1, and devices differ in which one they store.
        let minus_one = -self.stored.greatest();
        if self.meaning == Meaning::Normalized && allowed.low <= minus_one {
            allowed.include(minus_one);
            allowed.include(minus_one - 1.0);
        }
        Some(allowed)
    }
}

/// A float that is narrowed may be rounded to nearest or toward zero.
fn allowed_floats(values: Interval, format: Format) -> Interval {
    let mut allowed = Interval::EMPTY;
    allowed.nan = values.nan;
    if !values.has_numbers() {
        return allowed;
    }
    for end in [values.low, values.high] {
        allowed.include(format.rounded(end, Rounding::Nearest));
        allowed.include(format.rounded(end, Rounding::TowardZero));
    }
    // A number too small for any denormal is flushed too, and may lose its sign.
    if values.has_denormals(format) {
        allowed.include_zeros();
    }
    allowed
}

fn with_flushed_denormals(mut values: Interval, format: Format) -> Interval {
    if values.has_denormals(format) {
        values.include_zeros();
    }
    values
}

fn srgb_to_linear(encoded: f64) -> f64 {
    if encoded <= 0.04045 {
        return encoded / 12.92;
    }
    libm::pow((encoded + 0.055) / 1.055, 2.4)
}

fn linear_to_srgb(linear: f64) -> f64 {
    if linear.is_nan() {
        return 0.0;
    }
    let linear = linear.clamp(0.0, 1.0);
    if linear < 0.003_130_8 {
        return 12.92 * linear;
    }
    1.055 * libm::pow(linear, 1.0 / 2.4) - 0.055
}

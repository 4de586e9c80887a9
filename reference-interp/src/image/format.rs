//! How an image stores a pixel.

use std::fmt;

use rspirv::spirv::{ImageChannelDataType, ImageChannelOrder};
use serde::{Deserialize, Serialize};

/// The channels of a pixel, in the order in which they are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum ChannelOrder {
    /// Red.
    R,
    /// Red and green.
    Rg,
    /// Red, green, blue and alpha.
    Rgba,
    /// Blue, green, red and alpha.
    Bgra,
    /// Red, green and blue in sRGB's encoding, and alpha.
    Srgba,
    /// A depth.
    Depth,
}

impl ChannelOrder {
    /// For each stored channel, its index among red, green, blue and alpha. A depth counts as red.
    pub fn components(self) -> &'static [usize] {
        match self {
            Self::R | Self::Depth => &[0],
            Self::Rg => &[0, 1],
            Self::Rgba | Self::Srgba => &[0, 1, 2, 3],
            Self::Bgra => &[2, 1, 0, 3],
        }
    }

    /// The position of a component among the stored channels, if it is stored.
    pub(crate) fn channel_of(self, component: usize) -> Option<usize> {
        self.components().iter().position(|&it| it == component)
    }

    pub(crate) fn in_spirv(self) -> ImageChannelOrder {
        match self {
            Self::R => ImageChannelOrder::R,
            Self::Rg => ImageChannelOrder::RG,
            Self::Rgba => ImageChannelOrder::RGBA,
            Self::Bgra => ImageChannelOrder::BGRA,
            Self::Srgba => ImageChannelOrder::sRGBA,
            Self::Depth => ImageChannelOrder::Depth,
        }
    }
}

/// The type of every channel of an image.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum ChannelType {
    /// A signed byte that stands for a number from -1 to 1.
    Snorm8,
    /// A signed 16-bit integer that stands for a number from -1 to 1.
    Snorm16,
    /// An unsigned byte that stands for a number from 0 to 1.
    Unorm8,
    /// An unsigned 16-bit integer that stands for a number from 0 to 1.
    Unorm16,
    /// A signed byte.
    I8,
    /// A signed 16-bit integer.
    I16,
    /// A signed 32-bit integer.
    I32,
    /// An unsigned byte.
    U8,
    /// An unsigned 16-bit integer.
    U16,
    /// An unsigned 32-bit integer.
    U32,
    /// A 16-bit float.
    F16,
    /// A 32-bit float.
    F32,
}

impl ChannelType {
    /// The size in bytes.
    pub fn size(self) -> usize {
        match self {
            Self::Snorm8 | Self::Unorm8 | Self::I8 | Self::U8 => 1,
            Self::Snorm16 | Self::Unorm16 | Self::I16 | Self::U16 | Self::F16 => 2,
            Self::I32 | Self::U32 | Self::F32 => 4,
        }
    }

    pub(crate) fn in_spirv(self) -> ImageChannelDataType {
        match self {
            Self::Snorm8 => ImageChannelDataType::SnormInt8,
            Self::Snorm16 => ImageChannelDataType::SnormInt16,
            Self::Unorm8 => ImageChannelDataType::UnormInt8,
            Self::Unorm16 => ImageChannelDataType::UnormInt16,
            Self::I8 => ImageChannelDataType::SignedInt8,
            Self::I16 => ImageChannelDataType::SignedInt16,
            Self::I32 => ImageChannelDataType::SignedInt32,
            Self::U8 => ImageChannelDataType::UnsignedInt8,
            Self::U16 => ImageChannelDataType::UnsignedInt16,
            Self::U32 => ImageChannelDataType::UnsignedInt32,
            Self::F16 => ImageChannelDataType::HalfFloat,
            Self::F32 => ImageChannelDataType::Float,
        }
    }
}

/// A format that OpenCL defines. It is displayed with SPIR-V's names, as in "RGBA UnormInt8".
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ImageFormat {
    /// The channels that a pixel has.
    pub order: ChannelOrder,
    /// The type of each.
    pub channel: ChannelType,
}

impl ImageFormat {
    /// Returns `None` if OpenCL has no such format.
    pub fn new(order: ChannelOrder, channel: ChannelType) -> Option<Self> {
        let exists = match order {
            ChannelOrder::R | ChannelOrder::Rg | ChannelOrder::Rgba => true,
            ChannelOrder::Bgra => channel.size() == 1,
            ChannelOrder::Srgba => channel == ChannelType::Unorm8,
            ChannelOrder::Depth => matches!(channel, ChannelType::Unorm16 | ChannelType::F32),
        };
        exists.then_some(Self { order, channel })
    }

    /// The size of a pixel in bytes.
    pub fn pixel_size(self) -> usize {
        self.order.components().len() * self.channel.size()
    }
}

impl fmt::Display for ImageFormat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let order = self.order.in_spirv();
        write!(f, "{order:?} {:?}", self.channel.in_spirv())
    }
}

//! The numbers by which OpenCL and Level Zero name the kinds and formats of images, and the modes
//! of samplers. The back ends and `repro.c` look up a number, and the capture of a program a
//! meaning.

use opencl3::memory as cl;
use zediff_level_zero::sys as ze;
use zediff_reference::{
    Addressing, ChannelOrder, ChannelType, Filter, Image, ImageFormat, ImageKind,
};

use crate::element::NumberKind;
use crate::image::{self, StoredChannel};

/// A constant of an API's header.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Code {
    pub value: u32,
    pub name: &'static str,
}

/// The constants that stand for the values of one type.
pub struct Codes<T: 'static>(&'static [(T, Code)]);

impl<T: Copy + PartialEq> Codes<T> {
    pub fn code(&self, meaning: T) -> Option<Code> {
        let row = self.0.iter().find(|(other, _)| *other == meaning)?;
        Some(row.1)
    }

    pub fn meaning(&self, value: u32) -> Option<T> {
        let row = self.0.iter().find(|(_, code)| code.value == value)?;
        Some(row.0)
    }
}

macro_rules! code {
    ($api:ident::$name:ident) => {
        Code {
            value: $api::$name,
            name: stringify!($name),
        }
    };
}

macro_rules! codes {
    ($($meaning:expr => $api:ident::$name:ident,)*) => {
        Codes(&[$(($meaning, code!($api::$name))),*])
    };
}

pub const OPENCL_KINDS: Codes<ImageKind> = codes! {
    ImageKind::OneD => cl::CL_MEM_OBJECT_IMAGE1D,
    ImageKind::OneDBuffer => cl::CL_MEM_OBJECT_IMAGE1D_BUFFER,
    ImageKind::OneDArray => cl::CL_MEM_OBJECT_IMAGE1D_ARRAY,
    ImageKind::TwoD => cl::CL_MEM_OBJECT_IMAGE2D,
    ImageKind::TwoDArray => cl::CL_MEM_OBJECT_IMAGE2D_ARRAY,
    ImageKind::ThreeD => cl::CL_MEM_OBJECT_IMAGE3D,
};

pub const OPENCL_ORDERS: Codes<ChannelOrder> = codes! {
    ChannelOrder::R => cl::CL_R,
    ChannelOrder::Rg => cl::CL_RG,
    ChannelOrder::Rgba => cl::CL_RGBA,
    ChannelOrder::Bgra => cl::CL_BGRA,
    ChannelOrder::Srgba => cl::CL_sRGBA,
    ChannelOrder::Depth => cl::CL_DEPTH,
};

pub const OPENCL_CHANNELS: Codes<ChannelType> = codes! {
    ChannelType::Snorm8 => cl::CL_SNORM_INT8,
    ChannelType::Snorm16 => cl::CL_SNORM_INT16,
    ChannelType::Unorm8 => cl::CL_UNORM_INT8,
    ChannelType::Unorm16 => cl::CL_UNORM_INT16,
    ChannelType::I8 => cl::CL_SIGNED_INT8,
    ChannelType::I16 => cl::CL_SIGNED_INT16,
    ChannelType::I32 => cl::CL_SIGNED_INT32,
    ChannelType::U8 => cl::CL_UNSIGNED_INT8,
    ChannelType::U16 => cl::CL_UNSIGNED_INT16,
    ChannelType::U32 => cl::CL_UNSIGNED_INT32,
    ChannelType::F16 => cl::CL_HALF_FLOAT,
    ChannelType::F32 => cl::CL_FLOAT,
};

pub const OPENCL_ADDRESSING: Codes<Addressing> = codes! {
    Addressing::None => cl::CL_ADDRESS_NONE,
    Addressing::ClampToEdge => cl::CL_ADDRESS_CLAMP_TO_EDGE,
    Addressing::Clamp => cl::CL_ADDRESS_CLAMP,
    Addressing::Repeat => cl::CL_ADDRESS_REPEAT,
    Addressing::MirroredRepeat => cl::CL_ADDRESS_MIRRORED_REPEAT,
};

pub const OPENCL_FILTERS: Codes<Filter> = codes! {
    Filter::Nearest => cl::CL_FILTER_NEAREST,
    Filter::Linear => cl::CL_FILTER_LINEAR,
};

/// Level Zero has a type for images in buffers too, but Intel's driver refuses it.
pub const LEVEL_ZERO_KINDS: Codes<ImageKind> = codes! {
    ImageKind::OneD => ze::ZE_IMAGE_TYPE_1D,
    ImageKind::OneDArray => ze::ZE_IMAGE_TYPE_1DARRAY,
    ImageKind::TwoD => ze::ZE_IMAGE_TYPE_2D,
    ImageKind::TwoDArray => ze::ZE_IMAGE_TYPE_2DARRAY,
    ImageKind::ThreeD => ze::ZE_IMAGE_TYPE_3D,
};

/// Level Zero's `CLAMP` is OpenCL's `CLAMP_TO_EDGE`, and its `CLAMP_TO_BORDER` is OpenCL's `CLAMP`.
pub const LEVEL_ZERO_ADDRESSING: Codes<Addressing> = codes! {
    Addressing::None => ze::ZE_SAMPLER_ADDRESS_MODE_NONE,
    Addressing::ClampToEdge => ze::ZE_SAMPLER_ADDRESS_MODE_CLAMP,
    Addressing::Clamp => ze::ZE_SAMPLER_ADDRESS_MODE_CLAMP_TO_BORDER,
    Addressing::Repeat => ze::ZE_SAMPLER_ADDRESS_MODE_REPEAT,
    Addressing::MirroredRepeat => ze::ZE_SAMPLER_ADDRESS_MODE_MIRROR,
};

pub const LEVEL_ZERO_FILTERS: Codes<Filter> = codes! {
    Filter::Nearest => ze::ZE_SAMPLER_FILTER_MODE_NEAREST,
    Filter::Linear => ze::ZE_SAMPLER_FILTER_MODE_LINEAR,
};

/// The layouts, by the number of channels and the bytes in each.
const LEVEL_ZERO_LAYOUTS: Codes<(usize, usize)> = codes! {
    (1, 1) => ze::ZE_IMAGE_FORMAT_LAYOUT_8,
    (1, 2) => ze::ZE_IMAGE_FORMAT_LAYOUT_16,
    (1, 4) => ze::ZE_IMAGE_FORMAT_LAYOUT_32,
    (2, 1) => ze::ZE_IMAGE_FORMAT_LAYOUT_8_8,
    (2, 2) => ze::ZE_IMAGE_FORMAT_LAYOUT_16_16,
    (2, 4) => ze::ZE_IMAGE_FORMAT_LAYOUT_32_32,
    (4, 1) => ze::ZE_IMAGE_FORMAT_LAYOUT_8_8_8_8,
    (4, 2) => ze::ZE_IMAGE_FORMAT_LAYOUT_16_16_16_16,
    (4, 4) => ze::ZE_IMAGE_FORMAT_LAYOUT_32_32_32_32,
};

/// A format as Level Zero gives it.
pub struct LevelZeroFormat {
    pub layout: Code,
    pub ty: Code,
    /// Where red, green, blue and alpha come from.
    pub swizzle: [Code; 4],
    pub is_srgb: bool,
}

impl LevelZeroFormat {
    /// Returns `None` for depths, which only the newest versions of the API can describe.
    pub fn of(format: ImageFormat) -> Option<Self> {
        const R: Code = code!(ze::ZE_IMAGE_FORMAT_SWIZZLE_R);
        const G: Code = code!(ze::ZE_IMAGE_FORMAT_SWIZZLE_G);
        const B: Code = code!(ze::ZE_IMAGE_FORMAT_SWIZZLE_B);
        const A: Code = code!(ze::ZE_IMAGE_FORMAT_SWIZZLE_A);
        const ZERO: Code = code!(ze::ZE_IMAGE_FORMAT_SWIZZLE_0);
        const ONE: Code = code!(ze::ZE_IMAGE_FORMAT_SWIZZLE_1);

        let swizzle = match format.order {
            ChannelOrder::R => [R, ZERO, ZERO, ONE],
            ChannelOrder::Rg => [R, G, ZERO, ONE],
            ChannelOrder::Rgba | ChannelOrder::Srgba => [R, G, B, A],
            ChannelOrder::Bgra => [B, G, R, A],
            _ => return None,
        };
        let stored = StoredChannel::of(format);
        let ty = match (stored.element.kind(), stored.is_normalized) {
            (NumberKind::Unsigned, false) => code!(ze::ZE_IMAGE_FORMAT_TYPE_UINT),
            (NumberKind::Signed, false) => code!(ze::ZE_IMAGE_FORMAT_TYPE_SINT),
            (NumberKind::Unsigned, true) => code!(ze::ZE_IMAGE_FORMAT_TYPE_UNORM),
            (NumberKind::Signed, true) => code!(ze::ZE_IMAGE_FORMAT_TYPE_SNORM),
            (NumberKind::Float, _) => code!(ze::ZE_IMAGE_FORMAT_TYPE_FLOAT),
        };
        Some(Self {
            layout: LEVEL_ZERO_LAYOUTS
                .code((image::channel_count(format), format.channel.size()))?,
            ty,
            swizzle,
            is_srgb: format.order == ChannelOrder::Srgba,
        })
    }

    /// The six numbers of a `ze_image_format_t`, in their order.
    pub fn codes(&self) -> [Code; 6] {
        let [x, y, z, w] = self.swizzle;
        [self.layout, self.ty, x, y, z, w]
    }

    /// Returns the format that has these [codes](Self::codes), if a case can give it.
    pub fn meaning(values: [u32; 6], is_srgb: bool) -> Option<ImageFormat> {
        image::formats().find(|&format| {
            Self::of(format).is_some_and(|known| {
                known.codes().map(|code| code.value) == values && known.is_srgb == is_srgb
            })
        })
    }
}

/// The sizes of an image as both APIs ask for them. One that is no array has 0 layers.
pub struct Sizes {
    pub width: u32,
    pub height: u32,
    pub depth: u32,
    pub layers: u32,
}

impl Sizes {
    pub fn of(image: &Image) -> Self {
        let mut size = image.size;
        let mut layers = 0;
        if image.ty.kind.is_array() {
            layers = std::mem::replace(&mut size[image.ty.kind.axes() - 1], 1);
        }
        let [width, height, depth] = size;
        Self {
            width,
            height,
            depth,
            layers,
        }
    }
}

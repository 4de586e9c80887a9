//! Reads the numbers by which a program's API describes its images and samplers.

use serde::{Deserialize, Serialize};
use zediff_interposer::protocol::{self, Api};
use zediff_reference::{ImageFormat, ImageKind, Sampler};

use crate::device::image_codes::{
    LEVEL_ZERO_ADDRESSING, LEVEL_ZERO_FILTERS, LEVEL_ZERO_KINDS, LevelZeroFormat,
    OPENCL_ADDRESSING, OPENCL_CHANNELS, OPENCL_FILTERS, OPENCL_KINDS, OPENCL_ORDERS,
};

/// An image of a program, apart from its pixels.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct ImageLayout {
    pub kind: ImageKind,
    pub size: [u64; 3],
    pub format: ImageFormat,
}

/// An error says what kind of image this is, if no case can give it.
pub fn layout_of(image: protocol::Image) -> Result<ImageLayout, String> {
    let (kind, format) = match image.format {
        protocol::ImageFormat::OpenCl(order, channel) => {
            let known = OPENCL_ORDERS
                .meaning(order)
                .zip(OPENCL_CHANNELS.meaning(channel));
            let format = known.and_then(|(order, channel)| ImageFormat::new(order, channel));
            let format = format.ok_or_else(|| {
                format!("the channel order {order:#x} and the channel type {channel:#x}")
            });
            (OPENCL_KINDS.meaning(image.kind), format)
        }
        protocol::ImageFormat::LevelZero(members, is_srgb) => {
            let [layout, ty, swizzle @ ..] = members;
            let format = LevelZeroFormat::meaning(members, is_srgb).ok_or_else(|| {
                format!("the layout {layout}, the type {ty} and the swizzle {swizzle:?}")
            });
            (LEVEL_ZERO_KINDS.meaning(image.kind), format)
        }
    };
    Ok(ImageLayout {
        kind: kind.ok_or_else(|| format!("an image of the type {:#x}", image.kind))?,
        size: image.size,
        format: format.map_err(|format| format!("an image with {format}"))?,
    })
}

/// An error says what kind of sampler this is, if no case can give it.
pub fn sampler_of(sampler: protocol::Sampler) -> Result<Sampler, String> {
    let protocol::Sampler {
        api,
        addressing,
        filter,
        is_normalized,
    } = sampler;
    let (addressing_codes, filter_codes) = match api {
        Api::OpenCl => (OPENCL_ADDRESSING, OPENCL_FILTERS),
        Api::LevelZero => (LEVEL_ZERO_ADDRESSING, LEVEL_ZERO_FILTERS),
    };
    match addressing_codes
        .meaning(addressing)
        .zip(filter_codes.meaning(filter))
    {
        Some((addressing, filter)) => Ok(Sampler::new(addressing, filter, is_normalized)),
        None => Err(format!(
            "a sampler with the addressing mode {addressing:#x} and the filter mode {filter:#x}"
        )),
    }
}

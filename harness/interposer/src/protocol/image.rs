//! Images and samplers, in the numbers of the API that made them. zediff knows what those mean.

use super::Api;
use crate::wire::{wire_enum, wire_struct};

/// An image that has one level and one sample in each pixel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Image {
    /// Its `cl_mem_object_type` or `ze_image_type_t`.
    pub kind: u32,
    /// How a pixel is stored.
    pub format: ImageFormat,
    /// Its sizes as a copy takes them: an array's layers come after its last axis, and then ones.
    pub size: [u64; 3],
}
wire_struct!(Image: kind, format, size);

/// How the pixels of an [`Image`] are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ImageFormat {
    /// The order of the channels, and their type.
    OpenCl(u32, u32),
    /// The members of a `ze_image_format_t`, and whether the colours are sRGB.
    LevelZero([u32; 6], bool),
}
wire_enum!(ImageFormat: 0 OpenCl(order, channel), 1 LevelZero(members, is_srgb));

/// A sampler.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sampler {
    /// Whose numbers the modes are.
    pub api: Api,
    /// Its addressing mode.
    pub addressing: u32,
    /// Its filter mode.
    pub filter: u32,
    /// Whether it takes normalized coordinates.
    pub is_normalized: bool,
}
wire_struct!(Sampler: api, addressing, filter, is_normalized);

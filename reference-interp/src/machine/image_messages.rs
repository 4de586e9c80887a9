//! The wording of undefined reads and writes of images.

use super::Messages;
use super::halt::{InvalidPixelAccess, PixelError};
use crate::float::Format;
use crate::image::{Image, TexelType};

impl Messages<'_> {
    /// Returns the heading of the message, and what the work-item does.
    pub(super) fn invalid_pixel_access(&self, access: &InvalidPixelAccess) -> (String, String) {
        let image = &access.image;
        let name = match self.memory.index_of(access.address) {
            Some(index) => &self.memory.allocations[index].name,
            None => "",
        };
        let noun = if access.writes { "write" } else { "read" };
        let pixel = image.name_pixel(access.pixel);
        let action = format!("{noun}s {pixel} of the image `{name}`");

        match access.error {
            PixelError::OutOfRange => (
                format!("out-of-bounds {noun} of an image"),
                format!("{action}, which has {}", describe_size(image)),
            ),
            PixelError::NotFinite(coordinate) => (
                "a coordinate that is not finite".to_owned(),
                format!("{noun}s the image `{name}` at the coordinate {coordinate}"),
            ),
            PixelError::WrongType(texel) => (
                format!("a {noun} of the wrong type"),
                format!(
                    "{action} as {}, and its format is {}",
                    describe_texel(texel),
                    image.format
                ),
            ),
            PixelError::IntegerCoordinates => (
                "integer coordinates with a sampler that is linear or normalized".to_owned(),
                action,
            ),
            PixelError::FilteredIntegers => (
                "a linear filter on integers".to_owned(),
                format!("{action}, whose format is {}", image.format),
            ),
            PixelError::UnnormalizedRepeat => (
                "a sampler that repeats, without normalized coordinates".to_owned(),
                action,
            ),
            PixelError::Unfenced(write) => (
                "a read after a write, with no fence for images between them".to_owned(),
                format!("{action}, which it wrote at {}", self.code.quote(write)),
            ),
        }
    }
}

fn describe_size(image: &Image) -> String {
    let kind = image.ty.kind;
    let (sides, layers) = image.size.split_at(kind.dimensions());
    let sides: Vec<_> = sides.iter().map(u32::to_string).collect();
    let pixels = format!("{} pixels", sides.join(" x "));
    if kind.is_array() {
        return format!("{} layers of {pixels}", layers[0]);
    }
    pixels
}

fn describe_texel(texel: TexelType) -> &'static str {
    match texel {
        TexelType::Float(Format::F16) => "halves",
        TexelType::Float(_) => "floats",
        TexelType::Signed => "signed integers",
        TexelType::Unsigned => "unsigned integers",
        TexelType::Integer => "integers",
    }
}

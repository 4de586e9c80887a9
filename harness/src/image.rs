//! What several folders need to know of images, such as their formats in terms of the element types
//! of their buffers.

use zediff_reference::{Argument, ChannelOrder, ChannelType, Image, ImageAccess, ImageFormat};

use crate::element::{ElementType, NumberKind};

/// The values of an image's key `channels`.
pub const ORDERS: [(&str, ChannelOrder); 6] = [
    ("r", ChannelOrder::R),
    ("rg", ChannelOrder::Rg),
    ("rgba", ChannelOrder::Rgba),
    ("bgra", ChannelOrder::Bgra),
    ("srgba", ChannelOrder::Srgba),
    ("depth", ChannelOrder::Depth),
];

/// How a case gives the type of a channel.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct StoredChannel {
    /// The type of the image's buffer.
    pub element: ElementType,
    /// The integers stand for fractions of their range.
    pub is_normalized: bool,
}

const CHANNELS: [(ChannelType, StoredChannel); 12] = [
    (ChannelType::I8, StoredChannel::plain(ElementType::I8)),
    (ChannelType::U8, StoredChannel::plain(ElementType::U8)),
    (ChannelType::I16, StoredChannel::plain(ElementType::I16)),
    (ChannelType::U16, StoredChannel::plain(ElementType::U16)),
    (ChannelType::I32, StoredChannel::plain(ElementType::I32)),
    (ChannelType::U32, StoredChannel::plain(ElementType::U32)),
    (ChannelType::F16, StoredChannel::plain(ElementType::F16)),
    (ChannelType::F32, StoredChannel::plain(ElementType::F32)),
    (
        ChannelType::Snorm8,
        StoredChannel::normalized(ElementType::I8),
    ),
    (
        ChannelType::Unorm8,
        StoredChannel::normalized(ElementType::U8),
    ),
    (
        ChannelType::Snorm16,
        StoredChannel::normalized(ElementType::I16),
    ),
    (
        ChannelType::Unorm16,
        StoredChannel::normalized(ElementType::U16),
    ),
];

impl StoredChannel {
    const fn plain(element: ElementType) -> Self {
        Self {
            element,
            is_normalized: false,
        }
    }

    const fn normalized(element: ElementType) -> Self {
        Self {
            element,
            is_normalized: true,
        }
    }

    pub fn of(format: ImageFormat) -> Self {
        let row = CHANNELS.iter().find(|(ty, _)| *ty == format.channel);
        row.expect("the table has every type of channel").1
    }

    /// Returns the format with such channels in this order, if there is one.
    pub fn format(self, order: ChannelOrder) -> Option<ImageFormat> {
        let (channel, _) = CHANNELS.iter().find(|(_, stored)| *stored == self)?;
        ImageFormat::new(order, *channel)
    }
}

/// Lists every format that a case can give.
pub fn formats() -> impl Iterator<Item = ImageFormat> {
    ORDERS.into_iter().flat_map(|(_, order)| {
        let channels = CHANNELS.into_iter();
        channels.filter_map(move |(channel, _)| ImageFormat::new(order, channel))
    })
}

/// Returns whether a kernel gets signed or unsigned integers from such pixels, unless it gets
/// floats.
pub fn integer_sign(format: ImageFormat) -> Option<NumberKind> {
    let stored = StoredChannel::of(format);
    let kind = stored.element.kind();
    (kind != NumberKind::Float && !stored.is_normalized).then_some(kind)
}

pub fn channel_count(format: ImageFormat) -> usize {
    format.order.components().len()
}

/// Whether one of a launch's arguments passes this buffer as an image that the kernel may write.
pub fn is_written(arguments: &[Argument], buffer: usize) -> bool {
    arguments.iter().any(|argument| match argument {
        Argument::Image(image) => {
            image.buffer == buffer && image.ty.access != ImageAccess::ReadOnly
        }
        _ => false,
    })
}

/// Names the channel and the pixel of an element of an image's buffer, as in "green of pixel 3".
pub fn name_element(image: &Image, element: usize) -> String {
    const COMPONENTS: [&str; 4] = ["red", "green", "blue", "alpha"];

    let format = image.format;
    let pixel = image.name_pixel(image.pixel_at(element * format.channel.size()));
    match format.order.components() {
        [_] => pixel,
        components => {
            let component = components[element % components.len()];
            format!("{} of {pixel}", COMPONENTS[component])
        }
    }
}

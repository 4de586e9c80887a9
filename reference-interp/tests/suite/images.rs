//! Makes an argument of the setting `image` of a kernel test.

use zediff_reference::{Argument, ChannelOrder, ChannelType, Image, ImageFormat, ImageType};

/// `setting` is such as `3x2 rgba` or `4 r normalized`, and `element` is the type of the buffer.
pub fn argument(buffer: usize, ty: ImageType, element: &str, setting: &str) -> Argument {
    let words: Vec<_> = setting.split(' ').collect();
    let mut size = [1; 3];
    for (side, text) in size.iter_mut().zip(words[0].split('x')) {
        *side = text.parse().unwrap();
    }
    let order = match words[1] {
        "r" => ChannelOrder::R,
        "rg" => ChannelOrder::Rg,
        "rgba" => ChannelOrder::Rgba,
        "bgra" => ChannelOrder::Bgra,
        "srgba" => ChannelOrder::Srgba,
        "depth" => ChannelOrder::Depth,
        other => panic!("`{other}` is no order of channels"),
    };
    let channel = match (element, words.contains(&"normalized")) {
        ("i8", true) => ChannelType::Snorm8,
        ("u8", true) => ChannelType::Unorm8,
        ("i16", true) => ChannelType::Snorm16,
        ("u16", true) => ChannelType::Unorm16,
        ("i8", false) => ChannelType::I8,
        ("u8", false) => ChannelType::U8,
        ("i32", false) => ChannelType::I32,
        ("f16", false) => ChannelType::F16,
        ("f32", false) => ChannelType::F32,
        other => panic!("no test has channels of {other:?}"),
    };
    let format = ImageFormat::new(order, channel).unwrap();
    Argument::Image(Image::new(buffer, ty, size, format))
}

//! Images as a case gives them, and checking them against their buffers and their parameters.

use std::collections::HashMap;

use zediff_reference::{
    Addressing, Argument, ChannelOrder, Filter, Image, ImageFormat, ImageKind, ImageType, Launch,
};

use super::{Arg, Case, Expression};
use crate::diagnostic::{Diagnostic, Rejection};
use crate::image::channel_count;
use crate::source::{Span, Spanned};
use crate::text;

/// The values of a sampler's key `address`.
pub const ADDRESSING_NAMES: [(&str, Addressing); 5] = [
    ("none", Addressing::None),
    ("clamp-to-edge", Addressing::ClampToEdge),
    ("clamp", Addressing::Clamp),
    ("repeat", Addressing::Repeat),
    ("mirrored-repeat", Addressing::MirroredRepeat),
];

/// The values of a sampler's key `filter`.
pub const FILTER_NAMES: [(&str, Filter); 2] =
    [("nearest", Filter::Nearest), ("linear", Filter::Linear)];

/// Looks up the name of a value, in a table that has every value.
pub fn name_in<T: PartialEq>(names: &[(&'static str, T)], value: T) -> &'static str {
    let row = names.iter().find(|(_, other)| *other == value);
    row.expect("the table has every value").0
}

/// An image whose pixels are one of the case's buffers.
#[derive(Clone, Debug, Hash)]
pub struct ImageArg {
    /// The buffer's index.
    pub buffer: usize,
    /// From one to three sizes, which may follow the launch.
    pub size: Vec<Expression>,
    /// The last size counts layers.
    pub is_array: bool,
    /// Its channels have the buffer's type.
    pub format: ImageFormat,
}

impl ImageArg {
    /// Makes the argument for an image of this kind, from the first of these sizes.
    pub fn new(buffer: usize, kind: ImageKind, size: [u64; 3], format: ImageFormat) -> Self {
        let sides = size[..kind.axes()].iter();
        Self {
            buffer,
            size: sides
                .map(|&side| Expression::Literal(side.into()))
                .collect(),
            is_array: kind.is_array(),
            format,
        }
    }

    /// Returns the sizes under this launch, with 1 for those that the image lacks.
    pub fn extent(&self, launch: &Launch, span: &Span) -> Result<[u32; 3], Diagnostic> {
        let mut extent = [1; 3];
        for (side, expression) in extent.iter_mut().zip(&self.size) {
            let value = expression.evaluate(launch);
            let value = value.map_err(|error| Diagnostic::at(span, error))?;
            let Ok(value @ 1..) = u32::try_from(value) else {
                let message = format!("one size of the image is {value}");
                return Err(Diagnostic::at(span, message)
                    .remedy(format!("give sizes from 1 to {}", u32::MAX)));
            };
            *side = value;
        }
        Ok(extent)
    }

    /// Whether the sizes and the channels are those of a parameter of this type.
    pub(super) fn fits(&self, ty: ImageType) -> bool {
        self.size.len() == ty.kind.axes()
            && self.is_array == ty.kind.is_array()
            && (self.format.order == ChannelOrder::Depth) == ty.is_depth
    }

    /// Says what kind of image this is, as in "a 2-D image of colours".
    pub(super) fn describe(&self) -> String {
        let dimensions = self.size.len() - usize::from(self.is_array);
        let contents = match self.format.order {
            ChannelOrder::Depth => "depths",
            _ => "colours",
        };
        if self.is_array {
            format!("an array of {dimensions}-D images of {contents}")
        } else {
            format!("a {dimensions}-D image of {contents}")
        }
    }
}

/// Shows how a case writes an image of this type.
pub(super) fn example(ty: ImageType) -> String {
    let mut sizes = ["W", "H", "D"][..ty.kind.axes()].to_vec();
    let mut array = "";
    if ty.kind.is_array() {
        sizes.pop();
        sizes.push("LAYERS");
        array = ", array = true";
    }
    let channels = if ty.is_depth { "depth" } else { "rgba" };
    let sizes = sizes.join(", ");
    format!("{{ image = \"BUFFER\", size = [{sizes}], channels = \"{channels}\"{array} }}")
}

impl Case {
    /// Binds an image that [fits](ImageArg::fits) the type.
    pub(super) fn bind_image(
        &self,
        image: &ImageArg,
        ty: ImageType,
        span: &Span,
    ) -> Result<Image, Rejection> {
        let extent = image.extent(&self.launch, span)?;
        let channels = channel_count(image.format);
        let pixels: u128 = extent.into_iter().map(u128::from).product();
        let needed = pixels * channels as u128;

        let buffer = &self.buffers[image.buffer];
        let len = buffer.len(&self.launch)?;
        if needed == len as u128 {
            return Ok(Image::new(image.buffer, ty, extent, image.format));
        }
        let message = format!(
            "an image of {} pixels with {} has {}, and `{}` has {len}",
            text::joined(&extent[..image.size.len()], " x "),
            text::counted(channels, "channel"),
            text::counted(needed, "element"),
            buffer.name
        );
        let remedy = format!(
            "give `{}` {}, or change the image's `size` or `channels`",
            buffer.name,
            text::counted(needed, "element")
        );
        Err(Diagnostic::at(span, message).remedy(remedy).into())
    }

    /// A device keeps an image apart from its buffer while a kernel runs. So within one launch, a
    /// buffer can be only one image, and nothing can point into it.
    pub(super) fn check_shared_images(
        &self,
        args: &[Spanned<Arg>],
        arguments: &[Argument],
    ) -> Result<(), Diagnostic> {
        let mut images = HashMap::new();
        for (arg, argument) in args.iter().zip(arguments) {
            let Argument::Image(image) = argument else {
                continue;
            };
            let name = &self.buffers[image.buffer].name;
            let layout = (image.ty.kind, image.size, image.format);
            let problem = if *images.entry(image.buffer).or_insert(layout) != layout {
                "two different images"
            } else if self.points_into(image.buffer, arguments) {
                "both an image and the target of a pointer"
            } else {
                continue;
            };
            let message = format!("in one launch, `{name}` cannot be {problem}");
            return Err(Diagnostic::at(&arg.span, message)
                .remedy("add a second buffer, or use one of the two in an earlier launch"));
        }
        Ok(())
    }

    fn points_into(&self, buffer: usize, arguments: &[Argument]) -> bool {
        let in_argument = |argument: &Argument| match argument {
            Argument::Pointer(address) => address.buffer == buffer,
            Argument::Value { addresses, .. } => addresses
                .iter()
                .any(|(_, address)| address.buffer == buffer),
            _ => false,
        };
        let mut stored = self.buffers.iter().flat_map(|holder| &holder.pointers);
        arguments.iter().any(in_argument) || stored.any(|pointer| pointer.buffer == buffer)
    }

    /// Returns the images among the arguments of all the launches.
    pub fn images(&self) -> impl Iterator<Item = &ImageArg> {
        let earlier = self.before.iter().flat_map(|before| before.args.iter());
        let all = self.args.iter().chain(earlier);
        all.filter_map(|arg| match &arg.value {
            Arg::Image(image) => Some(image),
            _ => None,
        })
    }

    /// Whether some launch gets the buffer with this index as an image.
    pub fn is_image(&self, buffer: usize) -> bool {
        self.images().any(|image| image.buffer == buffer)
    }
}

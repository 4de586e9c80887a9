//! An image as a kernel declares it, and as a launch passes it.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{ChannelOrder, ImageFormat};

/// The dimensions of an image.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum ImageKind {
    /// One row of pixels.
    OneD,
    /// One row of pixels that a host makes from a buffer.
    OneDBuffer,
    /// Layers of one row each.
    OneDArray,
    /// Rows of pixels.
    TwoD,
    /// Layers of rows.
    TwoDArray,
    /// Slices of rows, between which a sampler can filter.
    ThreeD,
}

impl ImageKind {
    /// Whether the last coordinate chooses a layer.
    pub fn is_array(self) -> bool {
        matches!(self, Self::OneDArray | Self::TwoDArray)
    }

    /// The number of coordinates that a pixel has, its layer included.
    pub fn axes(self) -> usize {
        match self {
            Self::OneD | Self::OneDBuffer => 1,
            Self::OneDArray | Self::TwoD => 2,
            Self::TwoDArray | Self::ThreeD => 3,
        }
    }

    /// The number of axes along which a sampler addresses and filters.
    pub(crate) fn dimensions(self) -> usize {
        self.axes() - usize::from(self.is_array())
    }
}

/// What a kernel may do with an image.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum ImageAccess {
    /// It may read, with a sampler or without.
    ReadOnly,
    /// It may write.
    WriteOnly,
    /// It may write, and read without a sampler.
    ReadWrite,
}

impl fmt::Display for ImageAccess {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::ReadOnly => "read_only",
            Self::WriteOnly => "write_only",
            Self::ReadWrite => "read_write",
        })
    }
}

/// The type of an image parameter. It is displayed as OpenCL C writes it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ImageType {
    /// The image's dimensions.
    pub kind: ImageKind,
    /// Whether each pixel is a depth, and not a colour.
    pub is_depth: bool,
    /// What the kernel may do with the image.
    pub access: ImageAccess,
}

impl fmt::Display for ImageType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = match self.kind {
            ImageKind::OneD => "1d",
            ImageKind::OneDBuffer => "1d_buffer",
            ImageKind::OneDArray => "1d_array",
            ImageKind::TwoD => "2d",
            ImageKind::TwoDArray => "2d_array",
            ImageKind::ThreeD => "3d",
        };
        let depth = if self.is_depth { "_depth" } else { "" };
        write!(f, "{} image{kind}{depth}_t", self.access)
    }
}

/// An image whose pixels are the whole of one buffer, row after row.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Image {
    /// The buffer's index.
    pub buffer: usize,
    /// The type of the parameter that the image is passed for.
    pub ty: ImageType,
    /// The number of pixels or layers along each of its [axes](ImageKind::axes), and then 1.
    pub size: [u32; 3],
    /// How a pixel is stored.
    pub format: ImageFormat,
}

impl Image {
    /// Describes the buffer with this index as an image, for a parameter of the type `ty`.
    pub fn new(buffer: usize, ty: ImageType, size: [u32; 3], format: ImageFormat) -> Self {
        Self {
            buffer,
            ty,
            size,
            format,
        }
    }

    /// The coordinates of the pixel that holds this byte of the buffer.
    pub fn pixel_at(&self, offset: usize) -> [i64; 3] {
        let [width, height, _] = self.size.map(|side| i64::from(side.max(1)));
        let index = (offset / self.format.pixel_size()) as i64;
        let row = index / width;
        [index % width, row % height, row / height]
    }

    /// Names a pixel, as in "pixel (3, 0) of layer 2". It need not lie in the image.
    pub fn name_pixel(&self, pixel: [i64; 3]) -> String {
        let [x, y, z] = pixel;
        let dimensions = self.ty.kind.dimensions();
        let name = match dimensions {
            1 => format!("pixel {x}"),
            2 => format!("pixel ({x}, {y})"),
            _ => format!("pixel ({x}, {y}, {z})"),
        };
        if self.ty.kind.is_array() {
            return format!("{name} of layer {}", pixel[dimensions]);
        }
        name
    }

    /// The distance in bytes between neighbours along each axis.
    pub(crate) fn strides(&self) -> [usize; 3] {
        let [width, height, _] = self.size.map(|side| side as usize);
        let pixel = self.format.pixel_size();
        [pixel, pixel * width, pixel * width * height]
    }

    /// The offset in the buffer of a pixel that lies in the image.
    pub(crate) fn offset_of(&self, pixel: [usize; 3]) -> usize {
        let steps = pixel.into_iter().zip(self.strides());
        steps.map(|(index, stride)| index * stride).sum()
    }

    /// Whether the description is consistent, and covers exactly this many bytes.
    pub(crate) fn fits(&self, buffer_size: usize) -> bool {
        let sides = self.size.iter().map(|&side| u128::from(side));
        let size = sides.product::<u128>() * self.format.pixel_size() as u128;
        let unused_sides = &self.size[self.ty.kind.axes()..];
        size == buffer_size as u128
            && size > 0
            && unused_sides.iter().all(|&side| side == 1)
            && self.ty.is_depth == (self.format.order == ChannelOrder::Depth)
    }
}

//! Productions that read and write images.
//!
//! Before version 1.4, SPIR-V does not say whether the integers of a pixel have a sign, and
//! translators assume that they do. So no image here has unsigned integers.

use rspirv::spirv::Op::*;
use rspirv::spirv::{
    AccessQualifier, Capability, Dim, ImageFormat, ImageOperands, SamplerAddressingMode,
    SamplerFilterMode,
};
use zediff_reference::ChannelOrder;

use super::builder::{Builder, Value, WORD};
use super::knobs::Knob;
use super::production::{Family, Production};
use crate::case::{Arg, Buffer, Contents, Expression, ImageArg, Quantity};
use crate::element::ElementType;
use crate::image::StoredChannel;
use crate::ir::{Id, Scalar, Shape, refs};

pub const FAMILY: Family = Family {
    knob: Some(Knob::Images),
    productions: &[
        Production::new("image-read", 5, image_read),
        Production::new("image-write", 2, image_write),
    ],
};

const CHANNELS: u32 = 4;
const INTEGER_PIXEL: Shape = Scalar::Int(32).with_lanes(CHANNELS);
/// A kernel has no more images than this, which every device with images allows.
const MAX_IMAGES: usize = 8;

/// An image among the kernel's parameters.
struct Image {
    id: Id,
    ty: Id,
}

/// Adds a buffer as an image of this size, unless the kernel has enough of them.
fn add_image(
    builder: &mut Builder,
    buffer: Buffer,
    size: Vec<Expression>,
    is_array: bool,
    access: AccessQualifier,
) -> Option<Image> {
    if !builder.has_room_for_arguments() || builder.kernel.image_count >= MAX_IMAGES {
        return None;
    }
    builder.kernel.image_count += 1;
    let channel = StoredChannel {
        element: buffer.ty,
        is_normalized: false,
    };
    let dim = match size.len() - usize::from(is_array) {
        2 => Dim::Dim2D,
        _ => Dim::Dim3D,
    };
    let argument = ImageArg {
        format: channel.format(ChannelOrder::Rgba)?,
        buffer: builder.add_unpassed_buffer(buffer)?,
        size,
        is_array,
    };

    let void = builder.ir.declare(TypeVoid, None, Vec::new());
    let (depth, multisampled, sampled) = (0_u32, 0_u32, 0_u32);
    let operands = vec![
        void.into(),
        dim.into(),
        depth.into(),
        u32::from(is_array).into(),
        multisampled.into(),
        sampled.into(),
        ImageFormat::Unknown.into(),
        access.into(),
    ];
    let ty = builder.ir.declare(TypeImage, None, operands);
    let id = builder.add_parameter(ty, Arg::Image(argument));
    Some(Image { id, ty })
}

/// Joins two or three coordinates into a vector of two or four.
fn coordinate_vector(builder: &mut Builder, mut coordinates: Vec<Value>) -> Value {
    if coordinates.len() == 3 {
        coordinates.push(builder.splat(WORD, 0));
    }
    let shape = WORD.scalar.with_lanes(coordinates.len() as u32);
    builder.op(CompositeConstruct, shape, &coordinates)
}

/// Reads a pixel of integers: within the image, or through a sampler around it too.
fn image_read(builder: &mut Builder) -> Option<()> {
    let (sides, is_array): (&[u32], bool) = builder.pick(&[
        (&[5, 3][..], false),
        (&[8, 2, 3], false),
        (&[3, 4, 2], true),
    ]);
    let ty = builder.pick(&[ElementType::I8, ElementType::I16, ElementType::I32]);
    let len = sides.iter().product::<u32>() * CHANNELS;
    let buffer = builder.random_buffer("image", ty, Expression::Literal(len.into()));
    let size = sides
        .iter()
        .map(|&side| Expression::Literal(side.into()))
        .collect();
    let image = add_image(builder, buffer, size, is_array, AccessQualifier::ReadOnly)?;

    let has_sampler = builder.chance(65);
    let mut coordinates = Vec::new();
    for &side in sides {
        let any = builder.operand(WORD);
        coordinates.push(if has_sampler {
            let near = builder.reduce_below(any, 16);
            builder.binary_with_constant(ISub, near, 4)
        } else {
            builder.reduce_below(any, side.into())
        });
    }
    let coordinate = coordinate_vector(builder, coordinates);

    let pixel = if has_sampler {
        let sampled = sampled_image(builder, &image);
        let level = builder.splat(Scalar::Float(32).with_lanes(1), 0);
        let mut operands = refs([sampled, coordinate.id]);
        operands.extend([ImageOperands::LOD.into(), level.id.into()]);
        builder.emit(ImageSampleExplicitLod, INTEGER_PIXEL, operands)
    } else {
        builder.emit(ImageRead, INTEGER_PIXEL, refs([image.id, coordinate.id]))
    };
    builder.add_to_pool(pixel);
    Some(())
}

fn sampled_image(builder: &mut Builder, image: &Image) -> Id {
    builder.ir.require(Capability::LiteralSampler);
    let addressing = builder.pick(&[
        SamplerAddressingMode::ClampToEdge,
        SamplerAddressingMode::Clamp,
    ]);
    let is_normalized = 0_u32;
    let operands = vec![
        addressing.into(),
        is_normalized.into(),
        SamplerFilterMode::Nearest.into(),
    ];
    let sampler_type = builder.ir.declare(TypeSampler, None, Vec::new());
    let sampler = builder
        .ir
        .declare(ConstantSampler, Some(sampler_type), operands);
    let ty = builder.ir.declare(TypeSampledImage, None, refs([image.ty]));
    builder.emit_typed(SampledImage, ty, refs([image.id, sampler]))
}

/// Writes a pixel in the work-item's own column of an image with two rows.
fn image_write(builder: &mut Builder) -> Option<()> {
    const ROWS: u32 = 2;
    let ty = builder.pick(&[ElementType::I8, ElementType::I16, ElementType::I32]);
    let len = Quantity::ITEMS.times((ROWS * CHANNELS).into());
    let buffer = Buffer::new("image".to_owned(), ty, len, Contents::Fill(0));
    let size = vec![Quantity::ITEMS.times(1), Expression::Literal(ROWS.into())];
    let image = add_image(builder, buffer, size, false, AccessQualifier::WriteOnly)?;

    let column = builder.resize(builder.kernel.global_index, WORD.scalar);
    let any = builder.operand(WORD);
    let row = builder.reduce_below(any, ROWS.into());
    let coordinate = coordinate_vector(builder, vec![column, row]);
    let pixel = builder.operand(INTEGER_PIXEL);
    builder.emit_statement(ImageWrite, refs([image.id, coordinate.id, pixel.id]));
    Some(())
}

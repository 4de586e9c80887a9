//! Describes the images and samplers of a launch to the templates of `repro.c`, by the names of the
//! API's constants.

use minijinja::{Value, context};
use zediff_reference::{Argument, Image, ImageAccess, ImageKind, Sampler};

use crate::device::Api;
use crate::device::image_codes::{
    LEVEL_ZERO_ADDRESSING, LEVEL_ZERO_FILTERS, LEVEL_ZERO_KINDS, LevelZeroFormat,
    OPENCL_ADDRESSING, OPENCL_CHANNELS, OPENCL_FILTERS, OPENCL_KINDS, OPENCL_ORDERS, Sizes,
};

/// Describes one image for each buffer that the arguments pass as one. Returns `None` if the API
/// cannot make some image.
pub fn images(arguments: &[Argument], api: Api) -> Option<Vec<Value>> {
    let mut all = Vec::new();
    for argument in arguments {
        if let Argument::Image(image) = argument {
            all.push(image);
        }
    }
    all.sort_by_key(|image| image.buffer);

    let mut described = Vec::new();
    for uses in all.chunk_by(|a, b| a.buffer == b.buffer) {
        let is_written = uses.iter().any(|it| it.ty.access != ImageAccess::ReadOnly);
        described.push(image(uses[0], is_written, api)?);
    }
    Some(described)
}

fn image(image: &Image, is_written: bool, api: Api) -> Option<Value> {
    let format = image.format;
    let mut is_srgb = false;
    let (kind, codes) = if api == Api::LevelZero {
        let format = LevelZeroFormat::of(format)?;
        is_srgb = format.is_srgb;
        (
            LEVEL_ZERO_KINDS.code(image.ty.kind)?,
            format.codes().to_vec(),
        )
    } else {
        let order = OPENCL_ORDERS.code(format.order)?;
        let channel = OPENCL_CHANNELS.code(format.channel)?;
        (OPENCL_KINDS.code(image.ty.kind)?, vec![order, channel])
    };

    let sizes = Sizes::of(image);
    Some(context! {
        is_written,
        is_srgb,
        buffer => image.buffer,
        kind => kind.name,
        format => codes.iter().map(|code| code.name).collect::<Vec<_>>(),
        is_from_buffer => image.ty.kind == ImageKind::OneDBuffer,
        region => image.size.to_vec(),
        width => sizes.width,
        height => sizes.height,
        depth => sizes.depth,
        layers => sizes.layers,
    })
}

/// Returns `None` if the API cannot make the sampler.
pub fn sampler(sampler: &Sampler, api: Api) -> Option<Value> {
    let (addressing, filters) = match api {
        Api::LevelZero => (LEVEL_ZERO_ADDRESSING, LEVEL_ZERO_FILTERS),
        Api::OpenCl | Api::OpenClC => (OPENCL_ADDRESSING, OPENCL_FILTERS),
    };
    Some(context! {
        form => "sampler",
        addressing => addressing.code(sampler.addressing)?.name,
        filter => filters.code(sampler.filter)?.name,
        is_normalized => u8::from(sampler.is_normalized),
    })
}

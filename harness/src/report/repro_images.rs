//! Describes the images and samplers of a launch to the templates of `repro.c`, by the names of the
//! API's constants.

use std::collections::BTreeMap;

use minijinja::{Value, context};
use zediff_reference::{Argument, Image, ImageKind, Sampler};

use crate::device::Api;
use crate::device::image_codes::{
    LEVEL_ZERO_ADDRESSING, LEVEL_ZERO_FILTERS, LEVEL_ZERO_KINDS, LevelZeroFormat,
    OPENCL_ADDRESSING, OPENCL_CHANNELS, OPENCL_FILTERS, OPENCL_KINDS, OPENCL_ORDERS, Sizes,
};
use crate::image::is_written;

/// Describes one image for each buffer that the arguments pass as one. Returns `None` if the API
/// cannot make some image.
pub fn images(arguments: &[Argument], api: Api) -> Option<Vec<Value>> {
    let mut by_buffer = BTreeMap::new();
    for argument in arguments {
        if let Argument::Image(image) = argument {
            by_buffer.entry(image.buffer).or_insert(image);
        }
    }

    let mut described = Vec::new();
    for (buffer, first_use) in by_buffer {
        described.push(image(first_use, is_written(arguments, buffer), api)?);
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

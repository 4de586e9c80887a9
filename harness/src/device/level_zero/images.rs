//! The images and samplers of one launch on a Level Zero device.
//!
//! An image is filled from its buffer before the launch, and is copied back after it. So a buffer
//! can be an image in one launch and a pointer's target in another.

use std::collections::BTreeMap;

use zediff_level_zero::sys::{
    ZE_IMAGE_FLAG_KERNEL_WRITE, ZE_SRGB_EXT_NAME, ze_image_desc_t, ze_image_format_t,
    ze_sampler_desc_t,
};
use zediff_level_zero::{self as ze, Code, Context, Device};
use zediff_reference::{Argument, Image, Sampler};

use super::JobError;
use crate::device::image_codes::{
    LEVEL_ZERO_ADDRESSING, LEVEL_ZERO_FILTERS, LEVEL_ZERO_KINDS, LevelZeroFormat, Sizes,
};
use crate::device::{DeviceCall, ImageSupport, Stage, limits};
use crate::image::is_written;

/// Before version 1.3 of the API, Intel's driver took each of the two clamping modes for the other.
const FIRST_VERSION_WITH_RIGHT_CLAMPING: u32 = 0x1_0003;

/// Returns `None` if the device has no images, or none that can be trusted.
pub fn support(device: Device) -> Option<ImageSupport> {
    let version = device.driver().api_version().ok()?;
    let limits = device.image_properties().ok()?;
    if limits.maxImageDims2D == 0 || version < FIRST_VERSION_WITH_RIGHT_CLAMPING {
        return None;
    }
    Some(ImageSupport {
        max_size_1d: limits.maxImageDims1D.into(),
        max_size_2d: [limits.maxImageDims2D.into(); 2],
        max_size_3d: [limits.maxImageDims3D.into(); 3],
        max_buffer_size: limits.maxImageBufferSize,
        max_layers: limits.maxImageArraySlices.into(),
        max_samplers: limits.maxSamplers,
        max_read_images: limits.maxReadImageArgs,
        max_written_images: limits.maxWriteImageArgs,
        has_read_write: true,
        has_3d_writes: true,
        has_depth: true,
    })
}

#[derive(Default)]
pub struct LaunchImages {
    /// By the index of the buffer.
    pub images: BTreeMap<usize, ze::Image>,
    /// By the index of the argument.
    pub samplers: BTreeMap<usize, ze::Sampler>,
}

impl LaunchImages {
    /// Makes the call's images, which are not yet filled, and its samplers.
    pub fn new(context: &Context, call: &DeviceCall) -> Result<Self, JobError> {
        let mut created = Self::default();
        for image in call.images() {
            if created.images.contains_key(&image.buffer) {
                continue;
            }
            let is_written = is_written(&call.arguments, image.buffer);
            let on_device = create_image(context, image, is_written)?;
            created.images.insert(image.buffer, on_device);
        }
        for (index, argument) in call.arguments.iter().enumerate() {
            if let Argument::Sampler(sampler) = argument {
                created
                    .samplers
                    .insert(index, create_sampler(context, sampler)?);
            }
        }
        Ok(created)
    }
}

fn create_image(context: &Context, image: &Image, is_written: bool) -> Result<ze::Image, JobError> {
    let lacks_format = || JobError::unsupported(limits::missing_format(image));
    let kind = LEVEL_ZERO_KINDS
        .code(image.ty.kind)
        .ok_or_else(lacks_format)?;
    let format = LevelZeroFormat::of(image.format).ok_or_else(lacks_format)?;
    if format.is_srgb {
        // Nothing promises that a kernel's writes are encoded.
        let extensions = context.device().driver().extensions()?;
        if is_written || !extensions.iter().any(|name| name == ZE_SRGB_EXT_NAME) {
            return Err(lacks_format());
        }
    }

    let sizes = Sizes::of(image);
    let [layout, ty, x, y, z, w] = format.codes().map(|code| code.value);
    let description = ze_image_desc_t {
        flags: if is_written {
            ZE_IMAGE_FLAG_KERNEL_WRITE
        } else {
            0
        },
        r#type: kind.value,
        format: ze_image_format_t {
            layout,
            r#type: ty,
            x,
            y,
            z,
            w,
        },
        width: sizes.width.into(),
        height: sizes.height,
        depth: sizes.depth,
        arraylevels: sizes.layers,
        ..Default::default()
    };
    let created = context.create_image(description, format.is_srgb);
    created.map_err(|error| match error.code {
        Code::ERROR_UNSUPPORTED_IMAGE_FORMAT => lacks_format(),
        _ => JobError::Api(Stage::Run, error),
    })
}

fn create_sampler(context: &Context, sampler: &Sampler) -> Result<ze::Sampler, JobError> {
    let addressing = LEVEL_ZERO_ADDRESSING.code(sampler.addressing);
    let Some((addressing, filter)) = addressing.zip(LEVEL_ZERO_FILTERS.code(sampler.filter)) else {
        return Err(JobError::unsupported(format!(
            "Level Zero has no {sampler:?}"
        )));
    };
    Ok(context.create_sampler(ze_sampler_desc_t {
        addressMode: addressing.value,
        filterMode: filter.value,
        isNormalized: sampler.is_normalized.into(),
        ..Default::default()
    })?)
}

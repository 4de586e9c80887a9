//! Checking a job against what a device offers, so that a job which cannot run is not tried.

use zediff_reference::{Argument, Image, ImageAccess, ImageKind, Needs};

use super::{Capabilities, DeviceCall, ImageSupport, Job, Stage, guard};
use crate::case::macros::{BLOCKS_2D, MATRIX_PRODUCTS};

const POINTER_BYTES: u64 = 8;

/// Fails with the first thing that the job needs and the device lacks. Such a job is not tried.
pub fn check(job: &Job, device: &Capabilities) -> Result<(), String> {
    for call in &job.calls {
        check_kernel(call, device)?;
    }
    if job.stage == Stage::Build {
        return Ok(());
    }

    let buffers = job.buffers.iter();
    let sizes = buffers.map(|buffer| guard::allocation_size(buffer.bytes.len()));
    let largest = sizes.max().unwrap_or(0) as u64;
    check_limit(
        "bytes in one allocation, with its guards",
        largest,
        device.max_buffer_bytes,
    )?;
    for call in &job.calls {
        check_launch(call, device)?;
    }
    Ok(())
}

fn check_kernel(call: &DeviceCall, device: &Capabilities) -> Result<(), String> {
    let needs = &*call.needs;
    if needs.physical32 {
        return Err(
            "the kernel needs 32-bit addresses, which the device does not offer; compile \
             it for `spir64` or `spirv64`"
                .to_owned(),
        );
    }
    if let Some(feature) = missing_feature(needs, device) {
        return Err(format!(
            "the kernel needs {feature}, which the device does not offer"
        ));
    }

    if call.uses_images() {
        check_image_arguments(call, device.images.as_ref())?;
    }

    let required_items = needs.group_size.map_or(0, |size| {
        size.into_iter().map(u64::from).fold(1, u64::saturating_mul)
    });
    check_group(required_items, needs.local_bytes, device)?;

    let argument_sizes = call.arguments.iter().map(|argument| match argument {
        Argument::Value { bytes, .. } => bytes.len() as u64,
        _ => POINTER_BYTES,
    });
    let limit = device.max_argument_bytes.into();
    check_limit("bytes of arguments", argument_sizes.sum(), limit)
}

fn check_image_arguments(call: &DeviceCall, support: Option<&ImageSupport>) -> Result<(), String> {
    let lacks =
        |feature: &str| format!("the kernel needs {feature}, which the device does not offer");
    let support = support.ok_or_else(|| lacks("images"))?;
    let mut read_images = 0;
    let mut written_images = 0;
    for Image { ty, .. } in call.images() {
        let is_written = ty.access != ImageAccess::ReadOnly;
        if (ty.access == ImageAccess::ReadWrite && !support.has_read_write)
            || (ty.kind == ImageKind::ThreeD && is_written && !support.has_3d_writes)
            || (ty.is_depth && !support.has_depth)
        {
            return Err(lacks(&format!("a {ty}")));
        }
        if is_written {
            written_images += 1;
        } else {
            read_images += 1;
        }
    }

    let samplers = call.sampler_count() as u64;
    check_limit("samplers", samplers, support.max_samplers.into())?;
    check_limit(
        "images to read",
        read_images,
        support.max_read_images.into(),
    )?;
    check_limit(
        "images to write",
        written_images,
        support.max_written_images.into(),
    )
}

/// Says that a device lacks an image's format. Only a back end can find that out.
pub fn missing_format(image: &Image) -> String {
    format!(
        "the device does not offer the format {} for a {}",
        image.format, image.ty
    )
}

fn check_image_size(image: &Image, support: &ImageSupport) -> Result<(), String> {
    let [width, height] = support.max_size_2d;
    let limits = match image.ty.kind {
        ImageKind::OneDBuffer => [support.max_buffer_size, 1, 1],
        ImageKind::OneD | ImageKind::OneDArray => [support.max_size_1d, support.max_layers, 1],
        ImageKind::TwoD | ImageKind::TwoDArray => [width, height, support.max_layers],
        _ => support.max_size_3d,
    };
    for (axis, name) in "xyz".chars().enumerate().take(image.ty.kind.axes()) {
        let unit = format!("pixels or layers along {name} in a {}", image.ty);
        check_limit(&unit, image.size[axis].into(), limits[axis])?;
    }
    Ok(())
}

fn missing_feature(needs: &Needs, device: &Capabilities) -> Option<String> {
    let feature = if needs.f16 && !device.f16 {
        "arithmetic on f16"
    } else if needs.f64 && !device.f64 {
        "f64"
    } else if needs.int64_atomics && !device.int64_atomics {
        "64-bit atomics"
    } else if needs.float_atomics && !device.float_atomics {
        "atomics on floats"
    } else if let Some(size) = needs.sub_group_size
        && !device.sub_group_sizes.contains(&size)
    {
        return Some(format!("sub-groups of {size}"));
    } else {
        return missing_matrix_feature(needs, device);
    };
    Some(feature.to_owned())
}

/// A device that does not say whether it has these may try the kernel.
fn missing_matrix_feature(needs: &Needs, device: &Capabilities) -> Option<String> {
    if !device.lists_matrix_extensions {
        return None;
    }
    if needs.blocks_2d && !device.has_extension(BLOCKS_2D) {
        return Some("2-D blocks".to_owned());
    }
    let columns = needs.matrix_columns?;
    if !device.has_extension(MATRIX_PRODUCTS) {
        return Some("products of matrices".to_owned());
    }
    // A device multiplies matrices only in its smallest sub-groups.
    let has_these_columns = device.sub_group_sizes.iter().min() == Some(&columns);
    (!has_these_columns).then(|| format!("products of matrices with {columns} columns"))
}

fn check_launch(call: &DeviceCall, device: &Capabilities) -> Result<(), String> {
    let launch = &call.launch;
    if launch.offset != [0; 3] && !device.global_offset {
        return Err("the launch has a global offset, which the device does not offer".to_owned());
    }

    if let Some(support) = &device.images {
        for image in call.images() {
            check_image_size(image, support)?;
        }
    }

    let mut local_bytes = call.needs.local_bytes;
    for argument in call.arguments.iter() {
        if let Argument::Local { bytes } = argument {
            local_bytes = local_bytes.saturating_add(*bytes);
        }
    }
    check_group(launch.items_per_group(), local_bytes, device)?;

    for (axis, name) in "xyz".chars().enumerate() {
        check_limit(
            &format!("work-items along {name} in a group"),
            launch.group_size[axis].into(),
            device.max_group_size[axis].into(),
        )?;
        check_limit(
            &format!("groups along {name}"),
            launch.groups[axis].into(),
            device.max_groups[axis].into(),
        )?;
    }
    Ok(())
}

fn check_group(items: u64, local_bytes: u64, device: &Capabilities) -> Result<(), String> {
    let max_items = device.max_items_per_group.into();
    check_limit("work-items in a group", items, max_items)?;
    let max_local_bytes = device.max_local_bytes.into();
    check_limit("bytes of work-group memory", local_bytes, max_local_bytes)
}

fn check_limit(unit: &str, needed: u64, limit: u64) -> Result<(), String> {
    if needed > limit {
        return Err(format!(
            "the case needs {needed} {unit}, and the device allows {limit}"
        ));
    }
    Ok(())
}

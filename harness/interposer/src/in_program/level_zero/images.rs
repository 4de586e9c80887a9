//! Follows the program's images and samplers.

use std::collections::BTreeMap;
use std::sync::Mutex;

use super::api::{self, *};
use crate::in_program::capture::run::Run;
use crate::in_program::capture::snapshot::Place;
use crate::in_program::capture::wait;
use crate::in_program::{Handle, lock};
use crate::protocol::{Api, Image, ImageFormat, MemoryKind, Sampler};

/// The images that can be copied.
static IMAGES: Mutex<BTreeMap<Handle, Place>> = Mutex::new(BTreeMap::new());
static SAMPLERS: Mutex<BTreeMap<Handle, Sampler>> = Mutex::new(BTreeMap::new());

pub(super) fn intercept(entries: &Entries) {
    api::zeImageCreate::replace(entries, create_image);
    api::zeImageDestroy::replace(entries, destroy_image);
    api::zeSamplerCreate::replace(entries, create_sampler);
    api::zeSamplerDestroy::replace(entries, destroy_sampler);
}

pub(super) fn find_image(handle: Handle) -> Option<Place> {
    lock(&IMAGES).get(&handle).copied()
}

pub(super) fn find_sampler(handle: Handle) -> Option<Sampler> {
    lock(&SAMPLERS).get(&handle).copied()
}

/// Returns `None` for an image with mipmaps or with an unknown type or layout. It also does for one
/// with any extension but sRGB, since such an image may share its memory.
///
/// # Safety
/// The chain of `desc` is as the specification says.
unsafe fn place_of(handle: Handle, desc: &ze_image_desc_t) -> Option<Place> {
    let mut is_srgb = false;
    // SAFETY: the caller promises this.
    if let Some(next) = unsafe { desc._header.next.as_ref() } {
        if next.stype != ZE_STRUCTURE_TYPE_SRGB_EXT_DESC || !next.next.is_null() {
            return None;
        }
        // SAFETY: the type of the structure says that it is this one.
        is_srgb = unsafe { (*desc._header.next.cast::<ze_srgb_ext_desc_t>()).sRGB != 0 };
    }
    if desc.miplevels > 1 {
        return None;
    }

    let (height, depth) = match desc.r#type {
        ZE_IMAGE_TYPE_1D => (1, 1),
        ZE_IMAGE_TYPE_1DARRAY => (desc.arraylevels, 1),
        ZE_IMAGE_TYPE_2D => (desc.height, 1),
        ZE_IMAGE_TYPE_2DARRAY => (desc.height, desc.arraylevels),
        ZE_IMAGE_TYPE_3D => (desc.height, desc.depth),
        _ => return None,
    };
    let size = [desc.width, height.into(), depth.into()];
    let [layout, ..] = desc.format;
    let bytes = size
        .into_iter()
        .fold(pixel_size(layout)?, u64::saturating_mul);
    Some(Place {
        kind: MemoryKind::Image,
        parent: Some(handle.0 as u64),
        start: 0,
        span: bytes,
        size: bytes,
        object: handle,
        image: Some(Image {
            kind: desc.r#type,
            format: ImageFormat::LevelZero(desc.format, is_srgb),
            size,
        }),
    })
}

fn pixel_size(layout: u32) -> Option<u64> {
    match layout {
        ZE_IMAGE_FORMAT_LAYOUT_8 => Some(1),
        ZE_IMAGE_FORMAT_LAYOUT_16 | ZE_IMAGE_FORMAT_LAYOUT_8_8 => Some(2),
        ZE_IMAGE_FORMAT_LAYOUT_32
        | ZE_IMAGE_FORMAT_LAYOUT_16_16
        | ZE_IMAGE_FORMAT_LAYOUT_8_8_8_8 => Some(4),
        ZE_IMAGE_FORMAT_LAYOUT_32_32 | ZE_IMAGE_FORMAT_LAYOUT_16_16_16_16 => Some(8),
        ZE_IMAGE_FORMAT_LAYOUT_32_32_32_32 => Some(16),
        _ => None,
    }
}

unsafe extern "C" fn create_image(
    context: Handle,
    device: Handle,
    desc: *const ze_image_desc_t,
    handle: *mut Handle,
) -> Status {
    // SAFETY: the arguments are the program's, and a driver that succeeds has used both pointers.
    unsafe {
        let status = zeImageCreate(context, device, desc, handle);
        if status == ZE_RESULT_SUCCESS
            && let Some(place) = place_of(*handle, &*desc)
        {
            lock(&IMAGES).insert(*handle, place);
        }
        status
    }
}

unsafe extern "C" fn destroy_image(handle: Handle) -> Status {
    // A launch that is being copied might still read the image.
    let alone = Run::current().and_then(|run| wait::exclude_others(run.timeout()));
    lock(&IMAGES).remove(&handle);
    drop(alone);
    // SAFETY: the argument is the program's.
    unsafe { zeImageDestroy(handle) }
}

unsafe extern "C" fn create_sampler(
    context: Handle,
    device: Handle,
    desc: *const ze_sampler_desc_t,
    handle: *mut Handle,
) -> Status {
    // SAFETY: the arguments are the program's, and a driver that succeeds has used both pointers.
    unsafe {
        let status = zeSamplerCreate(context, device, desc, handle);
        if status == ZE_RESULT_SUCCESS {
            let sampler = Sampler {
                api: Api::LevelZero,
                addressing: (*desc).addressMode,
                filter: (*desc).filterMode,
                is_normalized: (*desc).isNormalized != 0,
            };
            lock(&SAMPLERS).insert(*handle, sampler);
        }
        status
    }
}

unsafe extern "C" fn destroy_sampler(handle: Handle) -> Status {
    lock(&SAMPLERS).remove(&handle);
    // SAFETY: the argument is the program's.
    unsafe { zeSamplerDestroy(handle) }
}

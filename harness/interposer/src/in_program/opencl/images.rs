//! Asks the driver what an image is like.

use super::api::*;
use super::query;
use crate::in_program::Handle;
use crate::protocol::{Image, ImageFormat};

/// Describes an image of this kind, and counts the bytes of its pixels. Returns `None` if it has
/// mipmaps or several samples in a pixel, or if the driver does not answer.
pub(super) fn describe(image: Handle, kind: u32) -> Option<(Image, u64)> {
    // A driver for OpenCL 1.1 knows neither question, and has no such images.
    let count = |name| query::value::<u32>(clGetImageInfo, image, name).unwrap_or(0);
    if count(CL_IMAGE_NUM_MIP_LEVELS) > 1 || count(CL_IMAGE_NUM_SAMPLES) > 1 {
        return None;
    }

    let number = |name| query::value::<u64>(clGetImageInfo, image, name);
    let (height, depth) = match kind {
        CL_MEM_OBJECT_IMAGE1D_ARRAY => (number(CL_IMAGE_ARRAY_SIZE)?, 1),
        CL_MEM_OBJECT_IMAGE2D => (number(CL_IMAGE_HEIGHT)?, 1),
        CL_MEM_OBJECT_IMAGE2D_ARRAY => (number(CL_IMAGE_HEIGHT)?, number(CL_IMAGE_ARRAY_SIZE)?),
        CL_MEM_OBJECT_IMAGE3D => (number(CL_IMAGE_HEIGHT)?, number(CL_IMAGE_DEPTH)?),
        _ => (1, 1),
    };
    let size = [number(CL_IMAGE_WIDTH)?, height, depth];
    let pixel_size = number(CL_IMAGE_ELEMENT_SIZE)?;
    let bytes = size.into_iter().fold(pixel_size, u64::saturating_mul);

    let [order, channel] = query::value::<[u32; 2]>(clGetImageInfo, image, CL_IMAGE_FORMAT)?;
    let format = ImageFormat::OpenCl(order, channel);
    Some((Image { kind, format, size }, bytes))
}

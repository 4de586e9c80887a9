//! Shrinking a case's images: fewer pixels, and plainer samplers. The values of the pixels are left
//! to the passes over buffers.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use zediff_reference::{Addressing, Filter, Sampler};

use super::search::Search;
use super::trees::NumberTree;
use crate::case::{Arg, Case, Contents, Expect, Expression};
use crate::image::channel_count;

const AXES: usize = 3;

pub fn shrink(search: &mut Search) {
    let buffers: BTreeSet<usize> = search.best().images().map(|image| image.buffer).collect();
    let buffers = Vec::from_iter(buffers);

    search.start_pass("crop-images");
    for axis in 0..AXES {
        // A kernel may rely on its images having one size, so they are first cropped together.
        if buffers.len() > 1 {
            crop_along(search, &buffers, axis);
        }
        for &buffer in &buffers {
            crop_along(search, &[buffer], axis);
        }
    }

    search.start_pass("simplify-samplers");
    let changes: [fn(&mut Sampler); 2] = [
        |sampler| sampler.filter = Filter::Nearest,
        |sampler| sampler.addressing = Addressing::ClampToEdge,
    ];
    for position in 0..search.best().args.len() {
        for change in changes {
            search.offer_change(|case| {
                if let Arg::Sampler(sampler) = &mut case.args.value[position].value {
                    change(sampler);
                }
            });
        }
    }
}

/// Cuts as much as it can from the end of some images along one axis, and then from their start.
fn crop_along(search: &mut Search, buffers: &[usize], axis: usize) {
    let longest = |case: &Case| {
        let sides = buffers
            .iter()
            .filter_map(|&it| Some(extent(case, it)?[axis]));
        sides.max().unwrap_or(1)
    };

    let start = search.best().clone();
    search.descend(NumberTree::new(1, longest(&start).into()), |search, len| {
        let candidate = cropped(&start, buffers, axis, 0..len as u32);
        candidate.is_some_and(|candidate| search.offer_if(candidate, |_| true))
    });

    // Work-items that start at an offset are moved along with their pixels.
    let start = search.best().clone();
    let side = longest(&start);
    search.descend(NumberTree::new(1, side.into()), |search, len| {
        let cut = side - len as u32;
        let Some(mut candidate) = cropped(&start, buffers, axis, cut..side) else {
            return false;
        };
        let offset = &mut candidate.launch.value.offset[axis];
        *offset = offset.saturating_sub(cut.into());
        search.offer_if(candidate, |_| true)
    });
}

/// The size of the image that is made of a buffer.
fn extent(case: &Case, buffer: usize) -> Option<[u32; AXES]> {
    let image = case.images().find(|image| image.buffer == buffer)?;
    image.extent(&case.launch, &case.args.span).ok()
}

/// Returns the case with only the pixels that lie in `kept` along the axis. An image that has none
/// there stays as it is. Returns `None` if all do.
fn cropped(case: &Case, buffers: &[usize], axis: usize, kept: Range<u32>) -> Option<Case> {
    let mut candidate = case.clone();
    let mut has_changed = false;
    for &buffer in buffers {
        let old = extent(case, buffer)?;
        let mut ranges = old.map(|side| 0..side);
        ranges[axis] = kept.start..kept.end.min(old[axis]);
        if !ranges[axis].is_empty() && ranges[axis] != (0..old[axis]) {
            crop(&mut candidate, buffer, old, &ranges)?;
            has_changed = true;
        }
    }
    has_changed.then_some(candidate)
}

fn crop(case: &mut Case, index: usize, old: [u32; AXES], kept: &[Range<u32>; AXES]) -> Option<()> {
    let mut channels = 0;
    for arg in case.leaf_args_mut() {
        if let Arg::Image(image) = arg
            && image.buffer == index
        {
            channels = channel_count(image.format);
            for (side, range) in image.size.iter_mut().zip(kept) {
                *side = Expression::Literal(range.len() as i128);
            }
        }
    }

    let buffer = &mut case.buffers[index];
    let bytes = buffer.initial_bytes(&case.launch).ok()?;
    if !matches!(buffer.contents, Contents::Fill(_)) {
        let pixels = kept_pixels(&bytes, channels * buffer.ty.size(), old, kept)?;
        buffer.contents = Contents::Data(Arc::new(pixels));
    }
    if let Some(expect) = &mut buffer.expect
        && let Expect::Skipping(values) = &mut expect.value
    {
        *values = kept_pixels(values, channels, old, kept)?.into();
    }
    let pixel_count: usize = kept.iter().map(Range::len).product();
    buffer.len.value = Expression::Literal((pixel_count * channels) as i128);
    Some(())
}

/// Copies a box out of an image in which each pixel takes `pixel_len` items.
fn kept_pixels<T: Copy>(
    items: &[T],
    pixel_len: usize,
    [width, height, _]: [u32; AXES],
    [columns, rows, layers]: &[Range<u32>; AXES],
) -> Option<Vec<T>> {
    let mut kept = Vec::new();
    for layer in layers.clone() {
        for row in rows.clone() {
            let row_start = (layer as usize * height as usize + row as usize) * width as usize;
            let start = (row_start + columns.start as usize) * pixel_len;
            kept.extend_from_slice(items.get(start..start + columns.len() * pixel_len)?);
        }
    }
    Some(kept)
}

//! Copies and fills.

use super::heap::Span;
use super::{ZeResult, require, service};
use crate::in_program::level_zero::api::*;
use crate::protocol::virtual_gpu::Violation;

/// One side of a copy of rows.
#[derive(Clone)]
pub(super) struct Rows {
    span: Span,
    row_pitch: usize,
    slice_pitch: usize,
}

#[derive(Clone)]
pub(super) enum Transfer {
    /// The extent is the bytes of a row, the rows of a slice, and the slices.
    Copy {
        to: Rows,
        from: Rows,
        extent: [usize; 3],
    },
    Fill {
        to: Span,
        pattern: Vec<u8>,
        size: usize,
    },
}

/// One side of a copy in two or three dimensions, as the program describes it.
#[derive(Clone, Copy)]
pub(super) struct CopyRegion {
    pub(super) base: Pointer,
    pub(super) region: ze_copy_region_t,
    pub(super) row_pitch: u32,
    pub(super) slice_pitch: u32,
}

impl CopyRegion {
    /// A depth of 0 stands for a region of two dimensions.
    fn extent(&self) -> [usize; 3] {
        let region = &self.region;
        [region.width, region.height, region.depth.max(1)].map(|side| side as usize)
    }

    fn rows(&self) -> ZeResult<Rows> {
        let region = &self.region;
        let slice_pitch = if region.depth == 0 {
            0
        } else {
            self.slice_pitch
        };
        let offset_of = |x: u32, y: u32, z: u32| {
            let in_slice = u64::from(x) + u64::from(y) * u64::from(self.row_pitch);
            in_slice.saturating_add(u64::from(z) * u64::from(slice_pitch))
        };
        let origin = offset_of(region.originX, region.originY, region.originZ);
        let last_row = region.height.saturating_sub(1);
        let size = offset_of(region.width, last_row, region.depth.saturating_sub(1));

        require(!self.base.is_null(), ZE_RESULT_ERROR_INVALID_NULL_POINTER)?;
        let start = (self.base as u64).saturating_add(origin) as Pointer;
        Ok(Rows {
            span: Span::of(start, size as usize, "zeCommandListAppendMemoryCopyRegion")?,
            row_pitch: self.row_pitch as usize,
            slice_pitch: slice_pitch as usize,
        })
    }
}

impl Rows {
    fn single(start: Pointer, size: usize) -> ZeResult<Rows> {
        Ok(Rows {
            span: Span::of(start, size, "zeCommandListAppendMemoryCopy")?,
            row_pitch: 0,
            slice_pitch: 0,
        })
    }

    fn row(&self, y: usize, z: usize) -> *mut u8 {
        let offset = y * self.row_pitch + z * self.slice_pitch;
        self.span.pointer().wrapping_add(offset)
    }
}

impl Transfer {
    pub(super) fn copy(to: Pointer, from: Pointer, size: usize) -> ZeResult<Transfer> {
        let copy = Transfer::Copy {
            to: Rows::single(to, size)?,
            from: Rows::single(from, size)?,
            extent: [size, 1, 1],
        };
        if to.addr().abs_diff(from.addr()) < size {
            service::tolerate(Violation::OverlappingCopy, || {
                "zeCommandListAppendMemoryCopy".to_owned()
            });
        }
        Ok(copy)
    }

    pub(super) fn copy_region(to: CopyRegion, from: CopyRegion) -> ZeResult<Transfer> {
        let extent = from.extent();
        require(extent == to.extent(), ZE_RESULT_ERROR_INVALID_ARGUMENT)?;
        Ok(Transfer::Copy {
            to: to.rows()?,
            from: from.rows()?,
            extent,
        })
    }

    pub(super) fn fill(to: Pointer, pattern: &[u8], size: usize) -> ZeResult<Transfer> {
        const FUNCTION: &str = "zeCommandListAppendMemoryFill";
        let to = Span::of(to, size, FUNCTION)?;
        require(!pattern.is_empty(), ZE_RESULT_ERROR_INVALID_SIZE)?;
        if !pattern.len().is_power_of_two() {
            service::tolerate(Violation::PatternSize, || FUNCTION.to_owned());
        }
        let pattern = pattern.to_vec();
        Ok(Transfer::Fill { to, pattern, size })
    }

    pub(super) fn run(&self) {
        match self {
            Transfer::Copy { to, from, extent } => {
                let [width, height, depth] = *extent;
                for z in 0..depth {
                    for y in 0..height {
                        // SAFETY: each side's span holds all its rows.
                        unsafe { to.row(y, z).copy_from(from.row(y, z), width) };
                    }
                }
            }
            Transfer::Fill { to, pattern, size } => {
                let start = to.pointer();
                let mut filled = pattern.len().min(*size);
                // SAFETY: the span has `size` bytes. Each step doubles the whole patterns in it.
                unsafe {
                    start.copy_from(pattern.as_ptr(), filled);
                    while filled < *size {
                        let step = filled.min(size - filled);
                        start.add(filled).copy_from(start, step);
                        filled += step;
                    }
                }
            }
        }
    }
}

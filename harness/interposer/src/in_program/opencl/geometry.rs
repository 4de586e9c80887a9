//! Finds out how the work-items of an OpenCL launch are grouped.

use std::ptr::{null, null_mut};

use super::api::*;
use super::devices::Device;
use super::limits;
use crate::in_program::Handle;
use crate::protocol::Geometry;

/// The sizes that a program gives for a launch. Each slice has one entry for each dimension, or
/// none if the program left it out.
#[derive(Clone, Copy)]
pub(super) struct Range<'a> {
    pub(super) dimensions: u32,
    pub(super) offset: &'a [usize],
    pub(super) global: &'a [usize],
    pub(super) group: &'a [usize],
}

/// A kernel, and where it is launched.
pub(super) struct Site {
    pub(super) kernel: Handle,
    pub(super) queue: Handle,
    pub(super) device_handle: Handle,
    pub(super) device: Device,
}

impl Site {
    pub(super) fn geometry(&self, range: Range) -> Geometry {
        let group = if range.group.is_empty() {
            self.required_group()
                .or_else(|| self.suggested_group(range).filter(limits::allows_group))
        } else {
            Some(padded(range.group, 1))
        };
        // OpenCL 2.1 takes a null global size for a launch of no work-items.
        let global = if range.global.is_empty() {
            &[0]
        } else {
            range.global
        };
        Geometry {
            dimensions: Some(range.dimensions),
            global: padded(global, 1).map(|size| size as u64),
            group: group.map(|sizes| sizes.map(|size| size as u64)),
            offset: padded(range.offset, 0).map(|size| size as u64),
            sub_group_size: group.and_then(|group| self.sub_group_size(group)),
        }
    }

    fn required_group(&self) -> Option<[usize; 3]> {
        let mut group = [0usize; 3];
        let name = CL_KERNEL_COMPILE_WORK_GROUP_SIZE;
        let (room, to) = (size_of_val(&group), group.as_mut_ptr().cast());
        // SAFETY: the handles are valid, and `group` has the size that is given.
        unsafe {
            clGetKernelWorkGroupInfo(self.kernel, self.device_handle, name, room, to, null_mut())
        };
        Some(group).filter(|group| !group.contains(&0))
    }

    /// What the runtime says that it will choose, under `cl_khr_suggested_local_work_size`.
    fn suggested_group(&self, range: Range) -> Option<[usize; 3]> {
        type Suggest = unsafe extern "C" fn(
            Handle,
            Handle,
            u32,
            *const usize,
            *const usize,
            *mut usize,
        ) -> Status;
        if range.global.is_empty() || range.global.contains(&0) {
            return None;
        }
        let name = c"clGetKernelSuggestedLocalWorkSizeKHR".as_ptr();
        let offset = if range.offset.is_empty() {
            null()
        } else {
            range.offset.as_ptr()
        };
        let mut group = [1; 3];
        // SAFETY: the extension gives the function this type, and each array has an entry for each
        // of at most three dimensions.
        let status = unsafe {
            let suggest = clGetExtensionFunctionAddressForPlatform(self.device.platform, name);
            let suggest = std::mem::transmute::<Pointer, Option<Suggest>>(suggest)?;
            let global = range.global.as_ptr();
            suggest(
                self.queue,
                self.kernel,
                range.dimensions,
                offset,
                global,
                group.as_mut_ptr(),
            )
        };
        let mut sizes = range.global.iter().zip(group);
        let is_uniform = sizes.all(|(global, group)| global.checked_rem(group) == Some(0));
        (status == CL_SUCCESS && is_uniform).then_some(group)
    }

    fn sub_group_size(&self, group: [usize; 3]) -> Option<u32> {
        if !self.device.has_sub_groups {
            return None;
        }
        let mut size = 0usize;
        // SAFETY: the device has the function, and both sizes are those of the values given.
        unsafe {
            clGetKernelSubGroupInfo(
                self.kernel,
                self.device_handle,
                CL_KERNEL_MAX_SUB_GROUP_SIZE_FOR_NDRANGE,
                size_of_val(&group),
                group.as_ptr(),
                size_of_val(&size),
                (&raw mut size).cast(),
                null_mut(),
            )
        };
        u32::try_from(size).ok().filter(|&size| size > 0)
    }
}

fn padded(sizes: &[usize], rest: usize) -> [usize; 3] {
    std::array::from_fn(|dimension| sizes.get(dimension).copied().unwrap_or(rest))
}

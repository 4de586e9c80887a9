//! Shows the program the virtual GPU's limits where they are tighter than its own device's, so that
//! it chooses kernels and sizes that both can run.

use super::api::{self, *};
use super::query;
use crate::in_program::Handle;
use crate::in_program::capture::foreign;
use crate::in_program::capture::run::Run;
use crate::protocol::virtual_gpu::Limits;

/// The extensions and the features of OpenCL C that need doubles have this in their names.
const DOUBLES: &str = "fp64";
/// The size of a `cl_name_version`, whose name follows a version of four bytes.
const NAME_VERSION_BYTES: usize = 68;

pub(super) fn intercept(table: &mut [Pointer]) {
    if of_virtual_gpu().is_some() {
        api::clGetDeviceInfo::replace(table, get_device_info);
        api::clGetKernelWorkGroupInfo::replace(table, get_work_group_info);
    }
}

fn of_virtual_gpu() -> Option<&'static Limits> {
    Some(&Run::started()?.settings.virtual_gpu.as_ref()?.limits)
}

/// Whether the virtual GPU, if there is one, takes a group of this size.
pub(super) fn allows_group(group: &[usize; 3]) -> bool {
    let items = group.iter().product::<usize>() as u64;
    of_virtual_gpu().is_none_or(|limits| items <= limits.group_size)
}

/// Returns the value of a device's property as the program is to see it, if that may differ.
fn limited(limits: &Limits, device: Handle, name: u32) -> Option<Vec<u8>> {
    let own = || Some(query::list::<u8>(clGetDeviceInfo, device, name)).filter(|it| !it.is_empty());
    let numbers = || query::list::<u64>(clGetDeviceInfo, device, name).into_iter();
    let at_most = |limit: u64| {
        own()?;
        Some(
            numbers()
                .flat_map(|it| it.min(limit).to_ne_bytes())
                .collect(),
        )
    };
    match name {
        CL_DEVICE_MAX_WORK_GROUP_SIZE | CL_DEVICE_MAX_WORK_ITEM_SIZES => at_most(limits.group_size),
        CL_DEVICE_LOCAL_MEM_SIZE => at_most(limits.local_bytes),
        CL_DEVICE_MAX_MEM_ALLOC_SIZE => at_most(limits.allocation_bytes),
        CL_DEVICE_MAX_PARAMETER_SIZE => at_most(limits.argument_bytes),
        CL_DEVICE_SUB_GROUP_SIZES_INTEL => {
            own()?;
            let sizes = numbers().filter(|size| limits.sub_group_sizes.contains(size));
            Some(sizes.flat_map(u64::to_ne_bytes).collect())
        }
        _ if limits.has_f64 => None,
        CL_DEVICE_DOUBLE_FP_CONFIG
        | CL_DEVICE_DOUBLE_FP_ATOMIC_CAPABILITIES_EXT
        | CL_DEVICE_PREFERRED_VECTOR_WIDTH_DOUBLE
        | CL_DEVICE_NATIVE_VECTOR_WIDTH_DOUBLE => Some(vec![0; own()?.len()]),
        CL_DEVICE_EXTENSIONS => {
            let all = foreign::text_in(&own()?);
            let kept = all.split_whitespace().filter(|it| !it.contains(DOUBLES));
            Some(format!("{}\0", Vec::from_iter(kept).join(" ")).into_bytes())
        }
        CL_DEVICE_EXTENSIONS_WITH_VERSION | CL_DEVICE_OPENCL_C_FEATURES => {
            let all = own()?;
            let entries = all.chunks_exact(NAME_VERSION_BYTES);
            let kept = entries.filter(|it| !foreign::text_in(&it[4..]).contains(DOUBLES));
            Some(kept.flatten().copied().collect())
        }
        _ => None,
    }
}

unsafe extern "C" fn get_device_info(
    device: Handle,
    name: u32,
    room: usize,
    to: Pointer,
    size: *mut usize,
) -> Status {
    // SAFETY: the arguments are the program's.
    unsafe {
        match of_virtual_gpu().and_then(|limits| limited(limits, device, name)) {
            Some(value) => query::answer(&value, room, to.cast(), size),
            None => clGetDeviceInfo(device, name, room, to, size),
        }
    }
}

unsafe extern "C" fn get_work_group_info(
    kernel: Handle,
    device: Handle,
    name: u32,
    room: usize,
    to: Pointer,
    size: *mut usize,
) -> Status {
    // SAFETY: the arguments are the program's.
    let status = unsafe { clGetKernelWorkGroupInfo(kernel, device, name, room, to, size) };
    if status == CL_SUCCESS
        && name == CL_KERNEL_WORK_GROUP_SIZE
        && !to.is_null()
        && let Some(limits) = of_virtual_gpu()
    {
        let to = to.cast::<u64>();
        // SAFETY: the driver has just written a size there.
        unsafe { to.write_unaligned(to.read_unaligned().min(limits.group_size)) };
    }
    status
}

//! What the program has set on each of its kernels.

use std::collections::BTreeMap;
use std::sync::Mutex;

use super::api::{self, *};
use super::modules::{self, Module};
use crate::in_program::capture::foreign;
use crate::in_program::capture::run::Run;
use crate::in_program::{Handle, lock};
use crate::protocol::{self, Argument, Message, Parameter};

/// A kernel with all that its next launch would take from it.
#[derive(Clone)]
pub(super) struct Kernel {
    pub(super) name: protocol::Kernel,
    pub(super) module: Option<Module>,
    pub(super) arguments: Vec<Argument>,
    pub(super) group_size: [u32; 3],
    pub(super) offset: [u32; 3],
    pub(super) sub_group_size: Option<u32>,
    /// zediff is asked for these only if the program passes arguments without their sizes.
    parameters: Option<Vec<Parameter>>,
}

static KERNELS: Mutex<BTreeMap<Handle, Kernel>> = Mutex::new(BTreeMap::new());

pub(super) fn intercept(entries: &Entries) {
    api::zeKernelCreate::replace(entries, create);
    api::zeKernelDestroy::replace(entries, destroy);
    api::zeKernelSetArgumentValue::replace(entries, set_argument);
    api::zeKernelSetGlobalOffsetExp::replace(entries, set_offset);
    api::zeKernelSetGroupSize::replace(entries, set_group_size);
}

/// The kernel as it is now. Its arguments are left out if no launch of it can be selected.
pub(super) fn find(run: &Run, handle: Handle) -> Option<Kernel> {
    let kernels = lock(&KERNELS);
    let kernel = kernels.get(&handle)?;
    let is_wanted = run.may_select(kernel.name);
    Some(Kernel {
        module: kernel.module.clone(),
        arguments: if is_wanted {
            kernel.arguments.clone()
        } else {
            Vec::new()
        },
        parameters: None,
        ..*kernel
    })
}

fn change(handle: Handle, status: Status, change: impl FnOnce(&mut Kernel)) -> Status {
    if status == ZE_RESULT_SUCCESS
        && let Some(kernel) = lock(&KERNELS).get_mut(&handle)
    {
        change(kernel);
    }
    status
}

unsafe extern "C" fn create(
    module: Handle,
    desc: *const ze_kernel_desc_t,
    handle: *mut Handle,
) -> Status {
    // SAFETY: the arguments are the program's, and a driver that looks at the name has checked them.
    unsafe {
        let status = zeKernelCreate(module, desc, handle);
        if status == ZE_RESULT_ERROR_INVALID_KERNEL_NAME {
            modules::note_missing_kernel(module, foreign::text((*desc).pKernelName));
        }
        if status == ZE_RESULT_SUCCESS
            && let Some(run) = Run::current()
            && let Some(name) = run.kernel(foreign::text((*desc).pKernelName))
        {
            let mut properties: ze_kernel_properties_t = blank(ZE_STRUCTURE_TYPE_KERNEL_PROPERTIES);
            zeKernelGetProperties(*handle, (&raw mut properties).cast());
            lock(&KERNELS).insert(*handle, Kernel::new(name, module, &properties));
        }
        status
    }
}

impl Kernel {
    fn new(name: protocol::Kernel, module: Handle, properties: &ze_kernel_properties_t) -> Kernel {
        Kernel {
            name,
            module: modules::find(module),
            arguments: Vec::new(),
            group_size: properties.first_group_size(),
            offset: [0; 3],
            sub_group_size: Some(properties.maxSubgroupSize).filter(|&size| size > 0),
            parameters: None,
        }
    }
}

unsafe extern "C" fn destroy(handle: Handle) -> Status {
    lock(&KERNELS).remove(&handle);
    // SAFETY: the argument is the program's.
    unsafe { zeKernelDestroy(handle) }
}

/// # Safety
/// `value` is null, or has `size` bytes.
unsafe fn read_argument(size: usize, value: *const u8) -> Argument {
    if value.is_null() {
        return Argument::Size(size as u64);
    }
    // SAFETY: the caller promises this.
    Argument::Bytes(unsafe { foreign::array(value, size) }.to_vec())
}

unsafe extern "C" fn set_argument(
    handle: Handle,
    index: u32,
    size: usize,
    value: *const u8,
) -> Status {
    // SAFETY: the arguments are the program's.
    let status = unsafe { zeKernelSetArgumentValue(handle, index, size, value) };
    change(handle, status, |kernel| {
        let index = index as usize;
        let length = kernel.arguments.len().max(index + 1);
        kernel.arguments.resize(length, Argument::Unset);
        // SAFETY: the program gives `size` bytes.
        kernel.arguments[index] = unsafe { read_argument(size, value) };
    })
}

unsafe extern "C" fn set_group_size(handle: Handle, x: u32, y: u32, z: u32) -> Status {
    // SAFETY: the arguments are the program's.
    let status = unsafe { zeKernelSetGroupSize(handle, x, y, z) };
    change(handle, status, |kernel| kernel.group_size = [x, y, z])
}

unsafe extern "C" fn set_offset(handle: Handle, x: u32, y: u32, z: u32) -> Status {
    // SAFETY: the arguments are the program's.
    let status = unsafe { zeKernelSetGlobalOffsetExp(handle, x, y, z) };
    change(handle, status, |kernel| kernel.offset = [x, y, z])
}

/// Takes the group size and the arguments that come with a launch.
///
/// # Safety
/// `values` is null, or points to the value of each parameter. That of local memory is its size.
pub(super) unsafe fn set_all(run: &Run, handle: Handle, size: [u32; 3], values: *const Pointer) {
    let parameters = parameters_of(run, handle).unwrap_or_default();
    let mut arguments = Vec::new();
    // SAFETY: the caller promises this.
    unsafe {
        for (parameter, &value) in parameters
            .iter()
            .zip(foreign::array(values, parameters.len()))
        {
            arguments.push(match *parameter {
                Parameter::Value(size) => read_argument(size as usize, value.cast()),
                Parameter::Local if value.is_null() => Argument::Unset,
                Parameter::Local => Argument::Size(value.cast::<u64>().read_unaligned()),
            });
        }
    }
    change(handle, ZE_RESULT_SUCCESS, |kernel| {
        kernel.group_size = size;
        kernel.arguments = arguments;
    });
}

fn parameters_of(run: &Run, handle: Handle) -> Option<Vec<Parameter>> {
    let question = {
        let kernels = lock(&KERNELS);
        let kernel = kernels.get(&handle).filter(|it| run.may_select(it.name))?;
        if kernel.parameters.is_some() {
            return kernel.parameters.clone();
        }
        Message::Parameters(kernel.module.as_ref()?.build, kernel.name.id)
    };
    let parameters: Vec<Parameter> = run.ask(&question)?;
    lock(&KERNELS).get_mut(&handle)?.parameters = Some(parameters.clone());
    Some(parameters)
}

//! Modules, their build logs, and kernels.

use std::sync::Arc;

use super::super::api::*;
use super::super::kernels::read_argument;
use super::super::modules::read_input;
use super::{Object, State, ask, create, destroy, fill_in, given, place, state};
use crate::in_program::Handle;
use crate::in_program::capture::foreign;
use crate::in_program::capture::run::Run;
use crate::protocol::Argument;
use crate::protocol::virtual_gpu::{Launch, Request};

/// A module in zediff. It lives as long as any kernel or command that is made of it.
pub(super) struct Module(u64);

impl Drop for Module {
    fn drop(&mut self) {
        let _ = ask(Request::Destroy(self.0));
    }
}

#[derive(Clone)]
pub(super) struct Kernel {
    _module: Arc<Module>,
    /// Its next launch, but for the number of groups.
    pub(super) launch: Launch,
    properties: Vec<u8>,
}

impl State {
    pub(super) fn kernel(&mut self, handle: Handle) -> Result<&mut Kernel, Status> {
        match self.get(handle)? {
            Object::Kernel(kernel) => Ok(kernel),
            _ => Err(ZE_RESULT_ERROR_INVALID_NULL_HANDLE),
        }
    }
}

fn find_kernel(module: Arc<Module>, name: String) -> Result<Kernel, Status> {
    let reply = ask(Request::Kernel(module.0, name.clone()))?;
    check(reply.status)?;
    // SAFETY: the bytes are those of this structure.
    let properties = unsafe {
        let mut properties: ze_kernel_properties_t = blank(ZE_STRUCTURE_TYPE_KERNEL_PROPERTIES);
        fill_in((&raw mut properties).cast(), &reply.bytes)?;
        properties
    };
    Ok(Kernel {
        launch: Launch {
            module: module.0,
            name,
            arguments: vec![Argument::Unset; properties.numKernelArgs as usize],
            groups: [0; 3],
            group_size: properties.first_group_size(),
            offset: [0; 3],
        },
        _module: module,
        properties: reply.bytes,
    })
}

entry_points! {
    fn zeModuleCreate(
        context: Handle,
        _device: Handle,
        desc: *const ze_module_desc_t,
        module: *mut Handle,
        log: *mut Handle,
    ) {
        let run = Run::current().ok_or(ZE_RESULT_ERROR_DEVICE_LOST)?;
        // SAFETY: the pointers are the program's, and the descriptor is as the specification says.
        unsafe {
            let desc = given(desc)?;
            if desc.format != ZE_MODULE_FORMAT_IL_SPIRV {
                return Err(ZE_RESULT_ERROR_INVALID_NATIVE_BINARY);
            }
            let input = read_input(run, desc.pInputModule, desc.inputSize, desc.pConstants);
            let (code, constants) = input.ok_or(ZE_RESULT_ERROR_DEVICE_LOST)?;
            let reply = ask(Request::Build(code, foreign::text(desc.pBuildFlags), constants))?;
            // The program gets the log even if the build has failed.
            if !log.is_null() {
                create(context, Object::BuildLog(reply.bytes), log)?;
            }
            check(reply.status)?;
            create(context, Object::Module(Arc::new(Module(reply.module))), module)
        }
    }

    fn zeModuleDestroy(module: Handle) {
        destroy(module)
    }

    fn zeModuleBuildLogDestroy(log: Handle) {
        destroy(log)
    }

    fn zeModuleBuildLogGetString(log: Handle, size: *mut usize, to: *mut u8) {
        let mut state = state();
        let Object::BuildLog(text) = state.get(log)? else {
            return Err(ZE_RESULT_ERROR_INVALID_NULL_HANDLE);
        };
        // SAFETY: the program gives room for `size` bytes, of which the last is for the NUL.
        unsafe {
            let size = place(size)?;
            if to.is_null() || *size == 0 {
                *size = text.len() + 1;
            } else {
                let length = text.len().min(*size - 1);
                to.copy_from(text.as_ptr(), length);
                to.add(length).write(0);
            }
        }
        Ok(())
    }

    fn zeKernelCreate(handle: Handle, desc: *const ze_kernel_desc_t, kernel: *mut Handle) {
        let module = match state().get(handle)? {
            Object::Module(module) => Arc::clone(module),
            _ => return Err(ZE_RESULT_ERROR_INVALID_NULL_HANDLE),
        };
        // SAFETY: the pointers are the program's, and the name is a C string.
        unsafe {
            let name = foreign::text(given(desc)?.pKernelName);
            create(handle, Object::Kernel(find_kernel(module, name)?), kernel)
        }
    }

    fn zeKernelDestroy(kernel: Handle) {
        destroy(kernel)
    }

    fn zeKernelGetProperties(kernel: Handle, to: *mut Header) {
        // SAFETY: the program gives this structure.
        unsafe { fill_in(to, &state().kernel(kernel)?.properties) }
    }

    fn zeKernelSetGroupSize(kernel: Handle, x: u32, y: u32, z: u32) {
        state().kernel(kernel)?.launch.group_size = [x, y, z];
        Ok(())
    }

    fn zeKernelSetGlobalOffsetExp(kernel: Handle, x: u32, y: u32, z: u32) {
        state().kernel(kernel)?.launch.offset = [x, y, z];
        Ok(())
    }

    fn zeKernelSetArgumentValue(kernel: Handle, index: u32, size: usize, value: *const u8) {
        let mut state = state();
        let argument = state.kernel(kernel)?.launch.arguments.get_mut(index as usize);
        let argument = argument.ok_or(ZE_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_INDEX)?;
        // SAFETY: the program gives `size` bytes, or a null pointer.
        *argument = unsafe { read_argument(size, value) };
        Ok(())
    }

    fn zeKernelSetIndirectAccess(kernel: Handle, _flags: u32) {
        // Every allocation that a launch can reach is resident.
        state().kernel(kernel).map(drop)
    }
}

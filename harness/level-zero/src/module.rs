//! Builds modules, and prepares their kernels for a launch.

use std::ffi::{CStr, c_void};
use std::ptr;
use std::rc::Rc;

use crate::driver::{decode_c_string, query, query_list};
use crate::sys::*;
use crate::{Context, Result};

/// What a module is built from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// A SPIR-V binary.
    Spirv,
    /// Machine code, in the driver's own container.
    Native,
}

/// The result of a build. A log may hold errors even where there is a module.
#[derive(Debug)]
pub struct Build {
    /// The module, or the driver's refusal.
    pub module: Result<Module>,
    /// The build log.
    pub log: String,
}

/// A built module. Clones share it.
#[derive(Clone, Debug)]
pub struct Module(Rc<ModuleHandle>);

#[derive(Debug)]
struct ModuleHandle {
    context: Context,
    handle: ze_module_handle_t,
}

impl Context {
    /// Builds a module. `constants` gives the bits of specialization constants by SpecId.
    pub fn build(
        &self,
        format: Format,
        input: &[u8],
        options: &CStr,
        constants: &[(u32, u64)],
    ) -> Build {
        let ids: Vec<u32> = constants.iter().map(|&(id, _)| id).collect();
        // The driver reads as many bytes as the constant's type has: on a little-endian host, the
        // low ones.
        let values: Vec<*const c_void> = constants
            .iter()
            .map(|(_, bits)| ptr::from_ref(bits).cast())
            .collect();
        let constants = ze_module_constants_t {
            numConstants: ids.len() as u32,
            pConstantIds: ids.as_ptr(),
            pConstantValues: values.as_ptr(),
        };
        let desc = ze_module_desc_t {
            format: match format {
                Format::Spirv => ZE_MODULE_FORMAT_IL_SPIRV,
                Format::Native => ZE_MODULE_FORMAT_NATIVE,
            },
            inputSize: input.len(),
            pInputModule: input.as_ptr(),
            pBuildFlags: options.as_ptr(),
            pConstants: if ids.is_empty() {
                ptr::null()
            } else {
                &constants
            },
            ..Default::default()
        };

        let context = self.handle();
        let device = self.device_handle();
        let mut log = ze_module_build_log_handle_t::default();
        // SAFETY: the handles are valid, and all that `desc` points to outlives the call.
        let handle = query(|out| unsafe {
            self.api()
                .zeModuleCreate(context, device, Some(&desc), out, Some(&mut log))
        });

        let module = handle.map(|handle| {
            let context = self.clone();
            Module(Rc::new(ModuleHandle { context, handle }))
        });
        let log = self
            .take_log(log)
            .unwrap_or_else(|error| format!("(no build log: {error})"));
        Build { module, log }
    }

    /// Reads a build log and destroys it. The handle is null if the driver made no log.
    fn take_log(&self, log: ze_module_build_log_handle_t) -> Result<String> {
        if log == Default::default() {
            return Ok(String::new());
        }
        let api = self.api();
        // SAFETY: the driver gave the handle, which is destroyed once; the buffer has the size that
        // it asked for.
        unsafe {
            let mut size = query(|size| api.zeModuleBuildLogGetString(log, size, ptr::null_mut()))?;
            let mut bytes = vec![0_u8; size + 1];
            api.zeModuleBuildLogGetString(log, Some(&mut size), bytes.as_mut_ptr().cast())?;
            api.zeModuleBuildLogDestroy(log)?;
            Ok(decode_c_string(&bytes))
        }
    }
}

impl Module {
    fn api(&self) -> &'static Api {
        self.0.context.api()
    }

    /// The kernels that the driver found in the module.
    pub fn kernel_names(&self) -> Result<Vec<String>> {
        let handle = self.0.handle;
        // SAFETY: the handle is valid, and `query_list` passes null or room for `count` pointers.
        let pointers = query_list(|count, out| unsafe {
            self.api().zeModuleGetKernelNames(handle, count, out)
        })?;

        let mut names = Vec::new();
        for pointer in pointers {
            if !pointer.is_null() {
                // SAFETY: each name is a C string that lives as long as the module.
                let name = unsafe { CStr::from_ptr(pointer) };
                names.push(name.to_string_lossy().into_owned());
            }
        }
        Ok(names)
    }

    /// The module's machine code, in the driver's own container.
    pub fn native_binary(&self) -> Result<Vec<u8>> {
        let api = self.api();
        let handle = self.0.handle;
        // SAFETY: the handle is valid, and the buffer has the size that the driver asked for.
        unsafe {
            let mut size =
                query(|size| api.zeModuleGetNativeBinary(handle, size, ptr::null_mut()))?;
            let mut bytes = vec![0; size];
            api.zeModuleGetNativeBinary(handle, Some(&mut size), bytes.as_mut_ptr())?;
            Ok(bytes)
        }
    }

    /// Creates a kernel, with no argument set.
    pub fn kernel(&self, name: &CStr) -> Result<Kernel> {
        let desc = ze_kernel_desc_t {
            pKernelName: name.as_ptr(),
            ..Default::default()
        };
        // SAFETY: the handle is valid, and the name outlives the call.
        let handle =
            query(|out| unsafe { self.api().zeKernelCreate(self.0.handle, Some(&desc), out) })?;
        Ok(Kernel {
            module: self.clone(),
            handle,
        })
    }
}

impl Drop for ModuleHandle {
    fn drop(&mut self) {
        // SAFETY: the handle is destroyed once, and every kernel held a reference to it.
        self.context
            .release(|api| unsafe { api.zeModuleDestroy(self.handle) });
    }
}

/// A kernel, with the arguments and the group size of its next launch.
#[derive(Debug)]
pub struct Kernel {
    module: Module,
    pub(crate) handle: ze_kernel_handle_t,
}

impl Kernel {
    fn api(&self) -> &'static Api {
        self.module.api()
    }

    /// The properties of the compiled kernel, such as its sub-group size.
    pub fn properties(&self) -> Result<ze_kernel_properties_t> {
        // SAFETY: the handle is valid.
        query(|out| unsafe { self.api().zeKernelGetProperties(self.handle, out) })
    }

    /// Sets an argument to these bytes. For a pointer, they are the bytes of its address.
    pub fn set_argument(&mut self, index: u32, bytes: &[u8]) -> Result<()> {
        // SAFETY: the handle is valid, and the size is that of the bytes.
        unsafe {
            self.api().zeKernelSetArgumentValue(
                self.handle,
                index,
                bytes.len(),
                bytes.as_ptr().cast(),
            )
        }
    }

    /// Sets an argument that has a size and no value: a null pointer, or a block of work-group
    /// memory.
    pub fn set_empty_argument(&mut self, index: u32, size: usize) -> Result<()> {
        // SAFETY: the handle is valid, and the value may be null.
        unsafe {
            self.api()
                .zeKernelSetArgumentValue(self.handle, index, size, ptr::null())
        }
    }

    /// Sets the size of a work-group.
    pub fn set_group_size(&mut self, [x, y, z]: [u32; 3]) -> Result<()> {
        // SAFETY: the handle is valid.
        unsafe { self.api().zeKernelSetGroupSize(self.handle, x, y, z) }
    }

    /// Sets the global offset. The driver must have [`ZE_GLOBAL_OFFSET_EXP_NAME`].
    pub fn set_global_offset(&mut self, [x, y, z]: [u32; 3]) -> Result<()> {
        // SAFETY: the handle is valid.
        unsafe { self.api().zeKernelSetGlobalOffsetExp(self.handle, x, y, z) }
    }

    /// Makes every allocation resident while the kernel runs, not only those that are pointer
    /// arguments.
    pub fn allow_indirect_access(&mut self) -> Result<()> {
        let all_kinds = ZE_KERNEL_INDIRECT_ACCESS_FLAG_HOST
            | ZE_KERNEL_INDIRECT_ACCESS_FLAG_DEVICE
            | ZE_KERNEL_INDIRECT_ACCESS_FLAG_SHARED;
        // SAFETY: the handle is valid.
        unsafe { self.api().zeKernelSetIndirectAccess(self.handle, all_kinds) }
    }
}

impl Drop for Kernel {
    fn drop(&mut self) {
        let context = &self.module.0.context;
        // SAFETY: the handle is destroyed once.
        context.release(|api| unsafe { api.zeKernelDestroy(self.handle) });
    }
}

//! Finds drivers and their devices, and queries their properties.

use std::ffi::{CStr, c_void};
use std::ptr::{self, NonNull};

use libloading::Library;

use crate::Result;
use crate::sys::*;

const LOADER_LIBRARY: &str = "libze_loader.so.1";

/// The system's loader could not be opened.
#[derive(Debug, thiserror::Error)]
#[error("{LOADER_LIBRARY} could not be loaded")]
pub struct LoadError(#[source] libloading::Error);

/// The entry point to Level Zero: the system's loader, or one driver that is linked in.
#[derive(Clone, Copy, Debug)]
pub struct Loader {
    api: &'static Api,
    image_api: Option<&'static ImageApi>,
}

impl Loader {
    /// Opens the system's loader. It is never unloaded, because drivers leave threads running.
    pub fn system() -> std::result::Result<Self, LoadError> {
        // SAFETY: a library of this name is the Level Zero loader, whose initialisers ask nothing
        // of the caller.
        let library = unsafe { Library::new(LOADER_LIBRARY) }.map_err(LoadError)?;
        let library = Box::leak(Box::new(library));
        // SAFETY: the library is the loader, and it has been leaked, so it stays loaded.
        let (api, image_api) = unsafe { (Api::load(library), ImageApi::load(library)) };
        Ok(Self {
            api: Box::leak(Box::new(api)),
            image_api: Some(Box::leak(Box::new(image_api))),
        })
    }

    /// Uses a driver's functions with no loader in between.
    ///
    /// # Safety
    /// The functions must behave as the Level Zero specification says.
    pub unsafe fn from_api(api: &'static Api) -> Self {
        Self {
            api,
            image_api: None,
        }
    }

    /// Initialises the GPU drivers and lists them.
    pub fn drivers(&self) -> Result<Vec<Driver>> {
        let api = self.api;
        let mut desc = ze_init_driver_type_desc_t {
            flags: ZE_INIT_DRIVER_TYPE_FLAG_GPU,
            ..Default::default()
        };
        // SAFETY: `query_list` passes null, or room for `count` handles.
        let result = query_list(|count, handles| unsafe {
            api.zeInitDrivers(count, handles, Some(&mut desc))
        });
        let mut handles = result.unwrap_or_default();
        if handles.is_empty() {
            // The loader, or every driver behind it, is older than `zeInitDrivers`.
            // SAFETY: the call takes no pointers.
            unsafe { api.zeInit(ZE_INIT_FLAG_GPU_ONLY) }?;
            // SAFETY: `query_list` passes null, or room for `count` handles.
            handles = query_list(|count, handles| unsafe { api.zeDriverGet(count, handles) })?;
        }
        Ok(handles
            .into_iter()
            .map(|handle| Driver {
                api,
                image_api: self.image_api,
                handle,
            })
            .collect())
    }
}

/// A driver. Its handle is valid for the life of the process.
#[derive(Clone, Copy, Debug)]
pub struct Driver {
    pub(crate) api: &'static Api,
    /// This is `None` for a driver that is linked in.
    pub(crate) image_api: Option<&'static ImageApi>,
    pub(crate) handle: ze_driver_handle_t,
}

impl Driver {
    /// The driver's version, in an encoding of the vendor's choice.
    pub fn version(&self) -> Result<u32> {
        // SAFETY: the handle is valid.
        let properties = query(|out| unsafe { self.api.zeDriverGetProperties(self.handle, out) })?;
        Ok(properties.driverVersion)
    }

    /// The version of the API that the driver implements, with the major number in the upper half.
    pub fn api_version(&self) -> Result<u32> {
        // SAFETY: the handle is valid.
        query(|out| unsafe { self.api.zeDriverGetApiVersion(self.handle, out) })
    }

    /// The names of the driver's extensions.
    pub fn extensions(&self) -> Result<Vec<String>> {
        // SAFETY: the handle is valid, and `query_list` passes null or room for `count` entries.
        let extensions = query_list(|count, out| unsafe {
            self.api
                .zeDriverGetExtensionProperties(self.handle, count, out)
        })?;
        Ok(extensions
            .iter()
            .map(|extension| decode_c_string(&extension.name))
            .collect())
    }

    /// The address of a function that belongs to an extension, if the driver has it.
    pub fn extension_function(&self, name: &CStr) -> Option<NonNull<c_void>> {
        // SAFETY: the handle is valid, and the name ends with a zero.
        let address = query(|out| unsafe {
            self.api
                .zeDriverGetExtensionFunctionAddress(self.handle, name.as_ptr(), out)
        });
        address.ok().and_then(NonNull::new)
    }

    /// The driver's devices.
    pub fn devices(&self) -> Result<Vec<Device>> {
        // SAFETY: the handle is valid, and `query_list` passes null or room for `count` handles.
        let handles =
            query_list(|count, out| unsafe { self.api.zeDeviceGet(self.handle, count, out) })?;
        Ok(handles
            .into_iter()
            .map(|handle| Device {
                driver: *self,
                handle,
            })
            .collect())
    }
}

/// A device. Its handle is valid for the life of the process.
#[derive(Clone, Copy, Debug)]
pub struct Device {
    driver: Driver,
    pub(crate) handle: ze_device_handle_t,
}

impl Device {
    fn api(&self) -> &'static Api {
        self.driver.api
    }

    /// The driver that the device belongs to.
    pub fn driver(&self) -> Driver {
        self.driver
    }

    /// The device's name.
    pub fn name(&self) -> Result<String> {
        Ok(decode_c_string(&self.properties()?.name))
    }

    /// The device's identity and its largest allocation.
    pub fn properties(&self) -> Result<ze_device_properties_t> {
        // SAFETY: the handle is valid.
        query(|out| unsafe { self.api().zeDeviceGetProperties(self.handle, out) })
    }

    /// The device's limits on a launch.
    pub fn compute_properties(&self) -> Result<ze_device_compute_properties_t> {
        // SAFETY: the handle is valid.
        query(|out| unsafe { self.api().zeDeviceGetComputeProperties(self.handle, out) })
    }

    /// What the device's modules may use.
    pub fn module_properties(&self) -> Result<ze_device_module_properties_t> {
        // SAFETY: the handle is valid.
        query(|out| unsafe { self.api().zeDeviceGetModuleProperties(self.handle, out) })
    }

    /// The device's atomics on floats. Ask only if the driver has `ZE_extension_float_atomics`.
    pub fn float_atomic_properties(&self) -> Result<ze_float_atomic_ext_properties_t> {
        let mut atomics = ze_float_atomic_ext_properties_t::default();
        let mut module = ze_device_module_properties_t {
            pNext: (&raw mut atomics).cast(),
            ..Default::default()
        };
        // SAFETY: the handle is valid, and the chained structure outlives the call.
        unsafe {
            self.api()
                .zeDeviceGetModuleProperties(self.handle, Some(&mut module))?;
        }
        Ok(atomics)
    }

    pub(crate) fn queue_groups(&self) -> Result<Vec<ze_command_queue_group_properties_t>> {
        // SAFETY: the handle is valid, and `query_list` passes null or room for `count` entries.
        query_list(|count, out| unsafe {
            self.api()
                .zeDeviceGetCommandQueueGroupProperties(self.handle, count, out)
        })
    }
}

/// Calls a function that fills in one value.
pub(crate) fn query<T: Default>(call: impl FnOnce(Option<&mut T>) -> Result<()>) -> Result<T> {
    let mut value = T::default();
    call(Some(&mut value))?;
    Ok(value)
}

/// Calls a function twice: for the length of its list, and then for the list.
pub(crate) fn query_list<T: Default + Clone>(
    mut call: impl FnMut(Option<&mut u32>, *mut T) -> Result<()>,
) -> Result<Vec<T>> {
    let mut count = query(|count| call(count, ptr::null_mut()))?;
    let mut items = vec![T::default(); count as usize];
    if count > 0 {
        call(Some(&mut count), items.as_mut_ptr())?;
    }
    items.truncate(count as usize);
    Ok(items)
}

/// Decodes the C string at the start of `bytes`. It is empty if there is no terminating zero.
pub(crate) fn decode_c_string(bytes: &[u8]) -> String {
    CStr::from_bytes_until_nul(bytes)
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned()
}

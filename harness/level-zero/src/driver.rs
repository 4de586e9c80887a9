//! Finding drivers and their devices, and asking what they are.

use std::ffi::{CStr, c_void};
use std::ptr::{self, NonNull};

use libloading::Library;

use crate::Result;
use crate::sys::*;

const LOADER: &str = "libze_loader.so.1";

/// The system's loader could not be opened.
#[derive(Debug, thiserror::Error)]
#[error("{LOADER} could not be loaded")]
pub struct LoadError(#[source] libloading::Error);

/// The way in to Level Zero.
#[derive(Clone, Copy, Debug)]
pub struct Loader {
    api: &'static Api,
}

impl Loader {
    /// Opens the system's loader. It is never unloaded, because drivers leave threads running.
    pub fn system() -> std::result::Result<Self, LoadError> {
        // SAFETY: a library of this name is the Level Zero loader, whose initialisers ask nothing of the caller.
        let library = Box::leak(Box::new(
            unsafe { Library::new(LOADER) }.map_err(LoadError)?,
        ));
        // SAFETY: it is the loader, and it has been leaked.
        Ok(Self {
            api: Box::leak(Box::new(unsafe { Api::load(library) })),
        })
    }

    /// Uses a driver's functions with no loader in between.
    ///
    /// # Safety
    /// They must behave as the Level Zero specification says.
    pub unsafe fn from_api(api: &'static Api) -> Self {
        Self { api }
    }

    /// Initialises the GPU drivers and lists them.
    pub fn drivers(&self) -> Result<Vec<Driver>> {
        let api = self.api;
        let mut desc = ze_init_driver_type_desc_t {
            flags: ZE_INIT_DRIVER_TYPE_FLAG_GPU,
            ..Default::default()
        };
        // SAFETY: `list` passes null, or room for `count` handles.
        let handles = match list(|count, handles| unsafe {
            api.zeInitDrivers(count, handles, Some(&mut desc))
        }) {
            Ok(handles) if !handles.is_empty() => handles,
            // The loader, or every driver behind it, is older than `zeInitDrivers`.
            // SAFETY: as above.
            _ => unsafe {
                api.zeInit(ZE_INIT_FLAG_GPU_ONLY)?;
                list(|count, handles| api.zeDriverGet(count, handles))?
            },
        };
        Ok(handles
            .into_iter()
            .map(|handle| Driver { api, handle })
            .collect())
    }
}

/// A driver. Its handle is valid for the life of the process.
#[derive(Clone, Copy, Debug)]
pub struct Driver {
    pub(crate) api: &'static Api,
    pub(crate) handle: ze_driver_handle_t,
}

impl Driver {
    /// Its version, in an encoding of the vendor's choice.
    pub fn version(&self) -> Result<u32> {
        // SAFETY: the handle is valid.
        query(|out| unsafe { self.api.zeDriverGetProperties(self.handle, out) })
            .map(|found| found.driverVersion)
    }

    /// The names of its extensions.
    pub fn extensions(&self) -> Result<Vec<String>> {
        // SAFETY: the handle is valid, and `list` passes null or room for `count` entries.
        let found = list(|count, out| unsafe {
            self.api
                .zeDriverGetExtensionProperties(self.handle, count, out)
        })?;
        Ok(found
            .iter()
            .map(|extension| text(&extension.name))
            .collect())
    }

    /// The address of a function that belongs to an extension, if the driver has it.
    pub fn extension_function(&self, name: &CStr) -> Option<NonNull<c_void>> {
        // SAFETY: the handle is valid, and the name ends with a zero.
        let found = query(|out| unsafe {
            self.api
                .zeDriverGetExtensionFunctionAddress(self.handle, name.as_ptr(), out)
        });
        found.ok().and_then(NonNull::new)
    }

    /// Its devices.
    pub fn devices(&self) -> Result<Vec<Device>> {
        // SAFETY: the handle is valid, and `list` passes null or room for `count` handles.
        let handles = list(|count, out| unsafe { self.api.zeDeviceGet(self.handle, count, out) })?;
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
    /// The driver that it belongs to.
    pub fn driver(&self) -> Driver {
        self.driver
    }

    /// Its name.
    pub fn name(&self) -> Result<String> {
        Ok(text(&self.properties()?.name))
    }

    /// Its identity and its largest allocation.
    pub fn properties(&self) -> Result<ze_device_properties_t> {
        // SAFETY: the handle is valid.
        query(|out| unsafe { self.driver.api.zeDeviceGetProperties(self.handle, out) })
    }

    /// Its limits on a launch.
    pub fn compute_properties(&self) -> Result<ze_device_compute_properties_t> {
        // SAFETY: the handle is valid.
        query(|out| unsafe {
            self.driver
                .api
                .zeDeviceGetComputeProperties(self.handle, out)
        })
    }

    /// What its modules may use.
    pub fn module_properties(&self) -> Result<ze_device_module_properties_t> {
        // SAFETY: the handle is valid.
        query(|out| unsafe {
            self.driver
                .api
                .zeDeviceGetModuleProperties(self.handle, out)
        })
    }

    pub(crate) fn queue_groups(&self) -> Result<Vec<ze_command_queue_group_properties_t>> {
        // SAFETY: the handle is valid, and `list` passes null or room for `count` entries.
        list(|count, out| unsafe {
            self.driver
                .api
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
pub(crate) fn list<T: Default + Clone>(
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

pub(crate) fn text(bytes: &[u8]) -> String {
    CStr::from_bytes_until_nul(bytes)
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned()
}

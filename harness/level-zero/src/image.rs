//! Creates images and samplers, and copies pixels between an image and an allocation.

use std::ffi::c_void;
use std::ptr::null_mut;
use std::time::Duration;

use crate::context::NO_EVENT;
use crate::driver::query;
use crate::sys::*;
use crate::{Allocation, Code, Context, Device, Error, Kernel, Result};

/// An image on a device.
#[derive(Debug)]
pub struct Image {
    context: Context,
    api: &'static ImageApi,
    handle: ze_image_handle_t,
    /// All of the image.
    region: ze_image_region_t,
}

/// A sampler on a device.
#[derive(Debug)]
pub struct Sampler {
    context: Context,
    api: &'static ImageApi,
    handle: ze_sampler_handle_t,
}

/// Where an image's pixels lie in memory, row after row.
#[derive(Clone, Copy, Debug)]
pub struct Pixels<'a> {
    /// The memory that holds them.
    pub allocation: &'a Allocation,
    /// The offset of the first, in bytes.
    pub offset: usize,
}

impl Pixels<'_> {
    fn start(self) -> *mut c_void {
        self.allocation.pointer.wrapping_byte_add(self.offset)
    }
}

impl Device {
    /// The device's limits on images, which are zeros if it has none.
    pub fn image_properties(&self) -> Result<ze_device_image_properties_t> {
        let api = self.image_api("zeDeviceGetImageProperties")?;
        // SAFETY: the handle is valid.
        query(|out| unsafe { api.zeDeviceGetImageProperties(self.handle, out) })
    }

    /// An error names `function` as the one that the driver lacks.
    fn image_api(&self, function: &'static str) -> Result<&'static ImageApi> {
        self.driver().image_api.ok_or(Error {
            function,
            code: Code::ERROR_UNSUPPORTED_FEATURE,
        })
    }
}

impl Context {
    /// Creates an image. The `pNext` of `desc` is ignored. For sRGB, the driver must have
    /// [`ZE_SRGB_EXT_NAME`].
    pub fn create_image(&self, mut desc: ze_image_desc_t, is_srgb: bool) -> Result<Image> {
        let api = self.device().image_api("zeImageCreate")?;
        let mut srgb = ze_srgb_ext_desc_t {
            sRGB: 1,
            ..Default::default()
        };
        desc.pNext = if is_srgb {
            (&raw mut srgb).cast()
        } else {
            null_mut()
        };
        // SAFETY: the handles are valid, and the chained structure outlives the call.
        let handle = query(|out| unsafe {
            api.zeImageCreate(self.handle(), self.device_handle(), Some(&desc), out)
        })?;
        Ok(Image {
            context: self.clone(),
            api,
            handle,
            region: whole_region(&desc),
        })
    }

    /// Creates a sampler. The `pNext` of `desc` is ignored.
    pub fn create_sampler(&self, mut desc: ze_sampler_desc_t) -> Result<Sampler> {
        let api = self.device().image_api("zeSamplerCreate")?;
        desc.pNext = null_mut();
        // SAFETY: the handles are valid, and nothing is chained to the structure.
        let handle = query(|out| unsafe {
            api.zeSamplerCreate(self.handle(), self.device_handle(), Some(&desc), out)
        })?;
        Ok(Sampler {
            context: self.clone(),
            api,
            handle,
        })
    }
}

/// A copy counts an array's layers along the axis after the image's last.
fn whole_region(desc: &ze_image_desc_t) -> ze_image_region_t {
    let (height, depth) = match desc.r#type {
        ZE_IMAGE_TYPE_1DARRAY => (desc.arraylevels, 1),
        ZE_IMAGE_TYPE_2D => (desc.height, 1),
        ZE_IMAGE_TYPE_2DARRAY => (desc.height, desc.arraylevels),
        ZE_IMAGE_TYPE_3D => (desc.height, desc.depth),
        _ => (1, 1),
    };
    ze_image_region_t {
        width: desc.width as u32,
        height,
        depth,
        ..Default::default()
    }
}

impl Image {
    /// Fills the image, and waits for that.
    ///
    /// # Safety
    /// The allocation must belong to the image's context, and have room for all its pixels.
    pub unsafe fn copy_from(&self, pixels: Pixels, timeout: Duration) -> Result<()> {
        // SAFETY: the caller answers for the memory, which is borrowed until the wait is over.
        self.context.submit(timeout, |_, list| unsafe {
            self.api.zeCommandListAppendImageCopyFromMemory(
                list,
                self.handle,
                pixels.start(),
                Some(&self.region),
                NO_EVENT,
                0,
                null_mut(),
            )
        })
    }

    /// Copies the image to memory, and waits for that.
    ///
    /// # Safety
    /// The allocation must belong to the image's context, and have room for all its pixels.
    pub unsafe fn copy_to(&self, pixels: Pixels, timeout: Duration) -> Result<()> {
        // SAFETY: the caller answers for the memory, which is borrowed until the wait is over.
        self.context.submit(timeout, |_, list| unsafe {
            self.api.zeCommandListAppendImageCopyToMemory(
                list,
                pixels.start(),
                self.handle,
                Some(&self.region),
                NO_EVENT,
                0,
                null_mut(),
            )
        })
    }
}

impl Kernel {
    /// Sets an argument to an image, which must be alive when the kernel is launched.
    pub fn set_image(&mut self, index: u32, image: &Image) -> Result<()> {
        self.set_argument(index, &image.handle.0.to_ne_bytes())
    }

    /// Sets an argument to a sampler, which must be alive when the kernel is launched.
    pub fn set_sampler(&mut self, index: u32, sampler: &Sampler) -> Result<()> {
        self.set_argument(index, &sampler.handle.0.to_ne_bytes())
    }
}

impl Drop for Image {
    fn drop(&mut self) {
        // SAFETY: the handle is destroyed once.
        self.context
            .release(|_| unsafe { self.api.zeImageDestroy(self.handle) });
    }
}

impl Drop for Sampler {
    fn drop(&mut self) {
        // SAFETY: the handle is destroyed once.
        self.context
            .release(|_| unsafe { self.api.zeSamplerDestroy(self.handle) });
    }
}

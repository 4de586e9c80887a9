//! The images and samplers of one launch on an OpenCL device.
//!
//! An image is filled from its buffer before the launch, and is copied back after it. So a buffer
//! can be an image in one launch and a pointer's target in another.

use std::collections::BTreeMap;
use std::ptr;

use opencl3::memory::{
    self as cl, Buffer, CL_MEM_KERNEL_READ_AND_WRITE, CL_MEM_READ_ONLY, CL_MEM_READ_WRITE,
    CL_MEM_WRITE_ONLY, ClMem, cl_image_desc, cl_image_format, cl_mem,
};
use opencl3::types::{CL_BLOCKING, cl_sampler};
use zediff_reference::{Argument, Image, ImageAccess, ImageKind, Sampler};

use super::buffer::GuardedBuffer;
use super::{JobResult, OpenCl, unsupported_call};
use crate::device::guard::GUARD_BYTES;
use crate::device::image_codes::{
    OPENCL_ADDRESSING, OPENCL_CHANNELS, OPENCL_FILTERS, OPENCL_KINDS, OPENCL_ORDERS, Sizes,
};
use crate::device::{DeviceCall, DeviceOutcome, limits};
use crate::image::is_written;

const ORIGIN: [usize; 3] = [0; 3];

#[derive(Default)]
pub struct LaunchImages {
    /// By the index of the buffer.
    images: BTreeMap<usize, DeviceImage>,
    /// By the index of the argument.
    samplers: BTreeMap<usize, cl::Sampler>,
}

struct DeviceImage {
    object: cl::Image,
    /// What an image of the kind [`ImageKind::OneDBuffer`] is made from.
    _storage: Option<Buffer<u8>>,
    /// The sizes, as a copy takes them.
    region: [usize; 3],
}

impl LaunchImages {
    pub fn image(&self, image: &Image) -> cl_mem {
        self.images[&image.buffer].object.get()
    }

    pub fn sampler(&self, argument: usize) -> cl_sampler {
        self.samplers[&argument].get()
    }
}

impl OpenCl {
    /// Makes the call's images, with the contents of their buffers, and its samplers.
    pub(super) fn create_images(
        &self,
        call: &DeviceCall,
        buffers: &[GuardedBuffer],
    ) -> JobResult<LaunchImages> {
        let mut created = LaunchImages::default();
        for image in call.images() {
            let (kind, format) = self.supported_codes(image)?;
            if created.images.contains_key(&image.buffer) {
                continue;
            }
            let flags = if is_written(&call.arguments, image.buffer) {
                CL_MEM_READ_WRITE
            } else {
                CL_MEM_READ_ONLY
            };
            let mut on_device = self.create_image(image, kind, &format, flags)?;
            self.fill_image(&mut on_device, &buffers[image.buffer])?;
            created.images.insert(image.buffer, on_device);
        }

        for (index, argument) in call.arguments.iter().enumerate() {
            if let Argument::Sampler(sampler) = argument {
                created
                    .samplers
                    .insert(index, self.create_sampler(sampler)?);
            }
        }
        Ok(created)
    }

    /// Copies each image back to its buffer.
    pub(super) fn store_images(
        &self,
        created: &LaunchImages,
        buffers: &mut [GuardedBuffer],
    ) -> JobResult<()> {
        for (&index, image) in &created.images {
            let mut bytes = self.download(&buffers[index])?;
            // SAFETY: the bytes between the guards are as many as the image has, and the copy is
            // over when the call returns.
            let read = unsafe {
                self.queue.enqueue_read_image(
                    &image.object,
                    CL_BLOCKING,
                    ORIGIN.as_ptr(),
                    image.region.as_ptr(),
                    0,
                    0,
                    bytes[GUARD_BYTES..].as_mut_ptr().cast(),
                    &[],
                )
            };
            read.map_err(unsupported_call("clEnqueueReadImage"))?;
            self.overwrite(&mut buffers[index], &bytes)?;
        }
        Ok(())
    }

    /// Returns OpenCL's numbers for an image's kind and format, if the device lists that format for
    /// such a parameter. A driver need not refuse one that it does not list.
    fn supported_codes(&self, image: &Image) -> JobResult<(u32, cl_image_format)> {
        let lacks_format = || DeviceOutcome::Unsupported(limits::missing_format(image));
        let kind = OPENCL_KINDS.code(image.ty.kind).ok_or_else(lacks_format)?;
        let order = OPENCL_ORDERS.code(image.format.order);
        let channel = OPENCL_CHANNELS.code(image.format.channel);
        let (order, channel) = order.zip(channel).ok_or_else(lacks_format)?;

        let flags = match image.ty.access {
            ImageAccess::ReadOnly => CL_MEM_READ_ONLY,
            ImageAccess::WriteOnly => CL_MEM_WRITE_ONLY,
            _ => CL_MEM_KERNEL_READ_AND_WRITE,
        };
        let listed = self.context.get_supported_image_formats(flags, kind.value);
        let listed = listed.map_err(unsupported_call("clGetSupportedImageFormats"))?;
        let format = listed.into_iter().find(|format| {
            format.image_channel_order == order.value
                && format.image_channel_data_type == channel.value
        });
        Ok((kind.value, format.ok_or_else(lacks_format)?))
    }

    fn create_image(
        &self,
        image: &Image,
        kind: u32,
        format: &cl_image_format,
        flags: u64,
    ) -> JobResult<DeviceImage> {
        let sizes = Sizes::of(image);
        let mut storage = None;
        if image.ty.kind == ImageKind::OneDBuffer {
            let size = sizes.width as usize * image.format.pixel_size();
            // SAFETY: no host memory is given.
            let buffer =
                unsafe { Buffer::create(&self.context, CL_MEM_READ_WRITE, size, ptr::null_mut()) };
            storage = Some(buffer.map_err(unsupported_call("clCreateBuffer"))?);
        }

        let description = cl_image_desc {
            image_type: kind,
            image_width: sizes.width as usize,
            image_height: sizes.height as usize,
            image_depth: sizes.depth as usize,
            image_array_size: sizes.layers as usize,
            image_row_pitch: 0,
            image_slice_pitch: 0,
            num_mip_levels: 0,
            num_samples: 0,
            buffer: storage.as_ref().map_or(ptr::null_mut(), ClMem::get),
        };
        // SAFETY: no host memory is given, and the structures outlive the call.
        let object = unsafe {
            cl::Image::create(&self.context, flags, format, &description, ptr::null_mut())
        };
        Ok(DeviceImage {
            object: object.map_err(unsupported_call("clCreateImage"))?,
            _storage: storage,
            region: image.size.map(|side| side as usize),
        })
    }

    fn fill_image(&self, image: &mut DeviceImage, buffer: &GuardedBuffer) -> JobResult<()> {
        let mut bytes = self.download(buffer)?;
        // SAFETY: the bytes between the guards are as many as the image has, and the copy is over
        // when the call returns.
        let written = unsafe {
            self.queue.enqueue_write_image(
                &mut image.object,
                CL_BLOCKING,
                ORIGIN.as_ptr(),
                image.region.as_ptr(),
                0,
                0,
                bytes[GUARD_BYTES..].as_mut_ptr().cast(),
                &[],
            )
        };
        written.map_err(unsupported_call("clEnqueueWriteImage"))?;
        Ok(())
    }

    fn create_sampler(&self, sampler: &Sampler) -> JobResult<cl::Sampler> {
        let addressing = OPENCL_ADDRESSING.code(sampler.addressing);
        let Some((addressing, filter)) = addressing.zip(OPENCL_FILTERS.code(sampler.filter)) else {
            return Err(DeviceOutcome::Unsupported(format!(
                "OpenCL has no {sampler:?}"
            )));
        };
        let is_normalized = sampler.is_normalized.into();
        cl::Sampler::create(&self.context, is_normalized, addressing.value, filter.value)
            .map_err(unsupported_call("clCreateSampler"))
    }
}

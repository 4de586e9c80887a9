//! The functions for images and samplers. They stand apart from [`Api`](super::Api), because a
//! driver that is linked in fills that, and has none of these.

use std::ffi::c_void;

use super::declare::declare_functions;
use super::types::*;
use crate::{Code, Error, Result};

declare_functions! {
    /// The functions of a loader for images. `None` stands for one that it lacks.
    ImageApi:

    Device[9] zeDeviceGetImageProperties(
        device: ze_device_handle_t,
        properties: Option<&mut ze_device_image_properties_t>,
    );

    CommandList[14] zeCommandListAppendImageCopyToMemory(
        list: ze_command_list_handle_t,
        to: *mut c_void,
        from: ze_image_handle_t,
        region: Option<&ze_image_region_t>,
        signal: ze_event_handle_t,
        wait_count: u32,
        waits: *mut ze_event_handle_t,
    );
    CommandList[15] zeCommandListAppendImageCopyFromMemory(
        list: ze_command_list_handle_t,
        to: ze_image_handle_t,
        from: *const c_void,
        region: Option<&ze_image_region_t>,
        signal: ze_event_handle_t,
        wait_count: u32,
        waits: *mut ze_event_handle_t,
    );

    Image[1] zeImageCreate(
        context: ze_context_handle_t,
        device: ze_device_handle_t,
        desc: Option<&ze_image_desc_t>,
        image: Option<&mut ze_image_handle_t>,
    );
    Image[2] zeImageDestroy(image: ze_image_handle_t);

    Sampler[0] zeSamplerCreate(
        context: ze_context_handle_t,
        device: ze_device_handle_t,
        desc: Option<&ze_sampler_desc_t>,
        sampler: Option<&mut ze_sampler_handle_t>,
    );
    Sampler[1] zeSamplerDestroy(sampler: ze_sampler_handle_t);
}

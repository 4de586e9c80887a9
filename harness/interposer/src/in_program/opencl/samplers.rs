//! Follows the program's OpenCL samplers.

use super::api::{self, *};
use super::query;
use super::references::References;
use crate::in_program::Handle;
use crate::protocol::{Api, Sampler};

static SAMPLERS: References = References::new();

pub(super) fn intercept(table: &mut [Pointer]) {
    api::clCreateSampler::replace(table, create);
    api::clCreateSamplerWithProperties::replace(table, create_with_properties);
    api::clRetainSampler::replace(table, retain);
    api::clReleaseSampler::replace(table, release);
}

/// Returns the sampler that has this handle, if there is one.
pub(super) fn find(sampler: Handle) -> Option<Sampler> {
    if !SAMPLERS.is_live(sampler) {
        return None;
    }
    let number = |name| query::value::<u32>(clGetSamplerInfo, sampler, name);
    Some(Sampler {
        api: Api::OpenCl,
        addressing: number(CL_SAMPLER_ADDRESSING_MODE)?,
        filter: number(CL_SAMPLER_FILTER_MODE)?,
        is_normalized: number(CL_SAMPLER_NORMALIZED_COORDS)? != 0,
    })
}

unsafe extern "C" fn create(
    context: Handle,
    is_normalized: u32,
    addressing: u32,
    filter: u32,
    status: *mut Status,
) -> Handle {
    // SAFETY: the arguments are the program's.
    SAMPLERS.note(unsafe { clCreateSampler(context, is_normalized, addressing, filter, status) })
}

unsafe extern "C" fn create_with_properties(
    context: Handle,
    properties: Pointer,
    status: *mut Status,
) -> Handle {
    // SAFETY: the arguments are the program's.
    SAMPLERS.note(unsafe { clCreateSamplerWithProperties(context, properties, status) })
}

unsafe extern "C" fn retain(sampler: Handle) -> Status {
    SAMPLERS.retain(sampler);
    // SAFETY: the argument is the program's.
    unsafe { clRetainSampler(sampler) }
}

unsafe extern "C" fn release(sampler: Handle) -> Status {
    SAMPLERS.release(sampler);
    // SAFETY: the argument is the program's.
    unsafe { clReleaseSampler(sampler) }
}

//! The OpenCL layer.
//!
//! A loader finds it through `OPENCL_LAYERS`, hands it the table of functions below it, and calls
//! the table that it returns. The files here follow the objects of the program: [`devices`],
//! [`programs`], [`kernels`], [`memory`], [`samplers`], [`queues`] and [`events`]. [`launch`] uses
//! what they know. [`limits`] makes the device look no larger than the virtual GPU.
//!
//! Every function that stands in for one of OpenCL's has that function's contract: its arguments
//! are the program's own. No lock on the layer's state is held while a driver may call back.

mod api;
mod deferred;
mod devices;
mod events;
mod extensions;
mod geometry;
#[cfg(test)]
mod header_test;
mod images;
mod kernels;
mod launch;
mod limits;
mod memory;
mod programs;
mod query;
mod queues;
mod reader;
mod references;
mod samplers;

use api::{
    CL_INVALID_VALUE, CL_LAYER_API_VERSION, CL_LAYER_API_VERSION_100, CL_LAYER_NAME, CL_SUCCESS,
    Pointer, SLOTS, Status,
};

use super::capture::foreign;
use super::capture::run::Run;

#[unsafe(no_mangle)]
unsafe extern "C" fn clGetLayerInfo(
    name: u32,
    room: usize,
    to: *mut u8,
    size: *mut usize,
) -> Status {
    let version = CL_LAYER_API_VERSION_100.to_ne_bytes();
    let value = match name {
        CL_LAYER_API_VERSION => &version,
        CL_LAYER_NAME => c"zediff".to_bytes_with_nul(),
        _ => return CL_INVALID_VALUE,
    };
    // SAFETY: the arguments are the loader's.
    unsafe { query::answer(value, room, to, size) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn clInitLayer(
    count: u32,
    next: *const Pointer,
    own_count: *mut u32,
    own: *mut *const Pointer,
) -> Status {
    // SAFETY: the loader gives a table of `count` functions.
    let next = unsafe { foreign::array(next, count as usize) };
    let Some(known) = next.first_chunk::<SLOTS>() else {
        return CL_INVALID_VALUE;
    };
    if own_count.is_null() || own.is_null() {
        return CL_INVALID_VALUE;
    }
    let table = next.to_vec().leak();
    // A layer that is listed twice would otherwise call itself.
    if Run::current().is_some() && !launch::is_intercepted(known) {
        api::pass_calls_to(Box::leak(Box::new(*known)));
        devices::note_loader(known[0]);
        events::intercept(table);
        extensions::intercept(table);
        kernels::intercept(table);
        launch::intercept(table);
        limits::intercept(table);
        memory::intercept(table);
        programs::intercept(table);
        queues::intercept(table);
        samplers::intercept(table);
    }
    // SAFETY: the loader gives places for both, and the table is never freed.
    unsafe {
        own_count.write(count);
        own.write(table.as_ptr());
    }
    CL_SUCCESS
}

/// Khronos's loader passes over a layer that lacks this function.
#[unsafe(no_mangle)]
unsafe extern "C" fn clInitLayerWithProperties(
    count: u32,
    next: *const Pointer,
    own_count: *mut u32,
    own: *mut *const Pointer,
    _properties: Pointer,
) -> Status {
    // SAFETY: both functions have the same contract.
    unsafe { clInitLayer(count, next, own_count, own) }
}

#[unsafe(no_mangle)]
extern "C" fn clDeinitLayer() -> Status {
    CL_SUCCESS
}

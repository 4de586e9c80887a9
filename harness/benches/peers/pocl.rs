//! Times a workload on PoCL, which compiles it to native code.

use std::{array, fs, ptr};

use opencl3::command_queue::CommandQueue;
use opencl3::context::Context;
use opencl3::device::{CL_DEVICE_TYPE_ALL, Device};
use opencl3::kernel::{ExecuteKernel, Kernel};
use opencl3::memory::{Buffer, CL_MEM_READ_WRITE};
use opencl3::program::Program;
use opencl3::types::CL_BLOCKING;
use zediff_reference::Argument;

use crate::cases::case_file;
use crate::measure::least_seconds;
use crate::workload::Workload;

/// Returns the time of one warm launch on one thread, without the compilation.
pub fn launch_seconds(workload: &Workload) -> f64 {
    let context = Context::from_device(&find_device()).unwrap();
    let queue = CommandQueue::create_default(&context, 0).unwrap();
    let source = fs::read_to_string(case_file(&workload.name, "cl")).unwrap();
    let program = Program::create_and_build_from_source(&context, &source, "").unwrap();
    let kernel = Kernel::create(&program, &workload.name).unwrap();
    let buffers: Vec<_> = workload
        .buffers
        .iter()
        .map(|bytes| upload(&context, &queue, bytes))
        .collect();

    let launch = &workload.launch;
    let local_size = launch.group_size.map(|size| size as usize);
    let global_size: [usize; 3] =
        array::from_fn(|axis| local_size[axis] * launch.groups[axis] as usize);

    least_seconds(|| {
        let mut execution = ExecuteKernel::new(&kernel);
        // SAFETY: the arguments fit the kernel, as the reference has found, and the buffers outlive
        // the launch because it is waited for.
        let event = unsafe {
            for argument in &workload.arguments {
                match argument {
                    Argument::Pointer(address) => execution.set_arg(&buffers[address.buffer]),
                    Argument::Local { bytes } => execution.set_arg_local_buffer(*bytes as usize),
                    Argument::Value { bytes, .. } => {
                        execution.set_arg(bytes.first_chunk::<4>().unwrap())
                    }
                    other => panic!("{other:?}"),
                };
            }
            execution
                .set_global_work_sizes(&global_size)
                .set_local_work_sizes(&local_size)
                .enqueue_nd_range(&queue)
        };
        event.unwrap().wait().unwrap();
    })
}

fn find_device() -> Device {
    let platforms = opencl3::platform::get_platforms().unwrap();
    let pocl = platforms
        .iter()
        .find(|platform| platform.name().unwrap().contains("Portable"))
        .expect("no PoCL");
    Device::new(pocl.get_devices(CL_DEVICE_TYPE_ALL).unwrap()[0])
}

/// Makes a buffer on the device that holds these bytes.
fn upload(context: &Context, queue: &CommandQueue, bytes: &[u8]) -> Buffer<u8> {
    // SAFETY: the buffer gets no host pointer, and the write is blocking and exactly fills it.
    unsafe {
        let mut buffer =
            Buffer::create(context, CL_MEM_READ_WRITE, bytes.len(), ptr::null_mut()).unwrap();
        queue
            .enqueue_write_buffer(&mut buffer, CL_BLOCKING, 0, bytes, &[])
            .unwrap();
        buffer
    }
}

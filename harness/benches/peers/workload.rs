//! A case as bytes, to be timed inside this process. It reads only the forms that the six cases use.

use std::time::Instant;
use std::{fs, ptr};

use opencl3::command_queue::CommandQueue;
use opencl3::context::Context;
use opencl3::device::{CL_DEVICE_TYPE_ALL, Device};
use opencl3::kernel::ExecuteKernel;
use opencl3::memory::{self, CL_MEM_READ_WRITE};
use opencl3::program::Program;
use opencl3::types::CL_BLOCKING;
use toml::Value;
use zediff_reference::{
    Address, Argument, Buffer, Call, Diagnosis, Kernel, Launch, Module, Options,
};

use crate::{RUNS, cases};

pub struct Workload {
    name: String,
    kernel: Kernel,
    pub launch: Launch,
    arguments: Vec<Argument>,
    pub buffers: Vec<Vec<u8>>,
}

fn number(value: &Value) -> f64 {
    value
        .as_float()
        .or(value.as_integer().map(|integer| integer as f64))
        .unwrap()
}

fn element(ty: &str, value: f64) -> Vec<u8> {
    match ty {
        "f32" => (value as f32).to_le_bytes().into(),
        _ => (value as u64).to_le_bytes()[..ty[1..].parse::<usize>().unwrap() / 8].into(),
    }
}

/// The least seconds of some runs.
pub fn best_time(mut work: impl FnMut()) -> f64 {
    let each = (0..RUNS).map(|_| {
        let started = Instant::now();
        work();
        started.elapsed().as_secs_f64()
    });
    each.fold(f64::INFINITY, f64::min)
}

impl Workload {
    pub fn read(name: &str) -> Self {
        let case: toml::Table = fs::read_to_string(cases().join(format!("{name}.toml")))
            .unwrap()
            .parse()
            .unwrap();
        let module =
            Module::from_binary(&fs::read(cases().join(format!("{name}.spv"))).unwrap()).unwrap();
        let sides = |key: &str| {
            case["launch"][key]
                .as_array()
                .cloned()
                .unwrap_or(vec![case["launch"][key].clone()])
        };
        let extent = |key| {
            std::array::from_fn(|axis| sides(key).get(axis).map_or(1, |side| number(side) as u32))
        };
        let named = case["buffers"].as_table().unwrap();
        let contents = |buffer: &Value| {
            let iota = buffer
                .get("iota")
                .map(|iota| [&iota["start"], &iota["step"]].map(number));
            let [start, step] = iota.unwrap_or_else(|| [number(&buffer["fill"]), 0.0]);
            let indices = 0..number(&buffer["len"]) as usize;
            indices
                .flat_map(|index| {
                    element(
                        buffer["type"].as_str().unwrap(),
                        start + step * index as f64,
                    )
                })
                .collect()
        };
        let argument = |arg: &Value| match arg {
            Value::String(name) => Argument::Pointer(Address {
                buffer: named.keys().position(|key| key == name).unwrap(),
                offset: 0,
            }),
            _ if arg.get("local").is_some() => Argument::Local {
                bytes: 4 * number(&arg["len"]) as u64,
            },
            _ => {
                let (ty, value) = arg.as_table().unwrap().iter().next().unwrap();
                Argument::Value {
                    bytes: element(ty, number(value)),
                    addresses: Vec::new(),
                }
            }
        };
        Self {
            name: name.to_owned(),
            kernel: module.kernel(name, &[]).unwrap(),
            launch: Launch {
                groups: extent("groups"),
                group_size: extent("group_size"),
                offset: [0; 3],
                dimensions: sides("groups").len() as u32,
            },
            arguments: case["kernel"]["args"]
                .as_array()
                .unwrap()
                .iter()
                .map(argument)
                .collect(),
            buffers: named.values().map(contents).collect(),
        }
    }

    /// `reference` is `run` or `allowed`.
    pub fn through<T>(
        &self,
        reference: impl Fn(&[Call], &[Buffer], &Options) -> Result<T, Diagnosis>,
    ) -> T {
        let buffers: Vec<_> = self
            .buffers
            .iter()
            .map(|bytes| Buffer {
                name: "buffer",
                bytes,
            })
            .collect();
        let call = Call {
            kernel: &self.kernel,
            launch: self.launch,
            arguments: &self.arguments,
        };
        reference(&[call], &buffers, &Options::default()).unwrap()
    }

    /// One warm launch on one thread, without the compilation.
    pub fn seconds_on_pocl(&self) -> f64 {
        let platforms = opencl3::platform::get_platforms().unwrap();
        let pocl = platforms
            .iter()
            .find(|platform| platform.name().unwrap().contains("Portable"))
            .expect("no PoCL");
        let context = Context::from_device(&Device::new(
            pocl.get_devices(CL_DEVICE_TYPE_ALL).unwrap()[0],
        ))
        .unwrap();
        let queue = CommandQueue::create_default(&context, 0).unwrap();
        let source = fs::read_to_string(cases().join(format!("{}.cl", self.name))).unwrap();
        let program = Program::create_and_build_from_source(&context, &source, "").unwrap();
        let kernel = opencl3::kernel::Kernel::create(&program, &self.name).unwrap();
        let local = self.launch.group_size.map(|side| side as usize);
        let global = [0, 1, 2].map(|axis| local[axis] * self.launch.groups[axis] as usize);
        // SAFETY: the arguments fit the kernel, as the reference has found, and every call ends before its memory does.
        unsafe {
            let place = |bytes: &Vec<u8>| {
                let mut buffer = memory::Buffer::<u8>::create(
                    &context,
                    CL_MEM_READ_WRITE,
                    bytes.len(),
                    ptr::null_mut(),
                )
                .unwrap();
                queue
                    .enqueue_write_buffer(&mut buffer, CL_BLOCKING, 0, bytes, &[])
                    .unwrap();
                buffer
            };
            let buffers: Vec<_> = self.buffers.iter().map(place).collect();
            best_time(|| {
                let mut launch = ExecuteKernel::new(&kernel);
                for argument in &self.arguments {
                    match argument {
                        Argument::Pointer(address) => launch.set_arg(&buffers[address.buffer]),
                        Argument::Local { bytes } => launch.set_arg_local_buffer(*bytes as usize),
                        Argument::Value { bytes, .. } => {
                            launch.set_arg(bytes.first_chunk::<4>().unwrap())
                        }
                        other => panic!("{other:?}"),
                    };
                }
                launch
                    .set_global_work_sizes(&global)
                    .set_local_work_sizes(&local)
                    .enqueue_nd_range(&queue)
                    .unwrap()
                    .wait()
                    .unwrap();
            })
        }
    }
}

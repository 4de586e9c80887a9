//! Loads a case into memory, so that it can be timed inside this process. This reads only the parts
//! of the case format that the benchmark kernels use.

use std::fs;

use toml::{Table, Value};
use zediff_reference::{
    Address, Argument, Buffer, Call, Diagnosis, Kernel, Launch, Module, Options,
};

use crate::cases::case_file;

/// The size of an element of local memory, in all the kernels that have some.
const LOCAL_ELEMENT_BYTES: u64 = 4;

pub struct Workload {
    pub name: String,
    kernel: Kernel,
    pub launch: Launch,
    pub arguments: Vec<Argument>,
    /// The initial contents of each buffer.
    pub buffers: Vec<Vec<u8>>,
}

impl Workload {
    pub fn read(name: &str) -> Self {
        let text = fs::read_to_string(case_file(name, "toml")).unwrap();
        let case: Table = text.parse().unwrap();
        let binary = fs::read(case_file(name, "spv")).unwrap();
        let module = Module::from_binary(&binary).unwrap();

        let buffers = case["buffers"].as_table().unwrap();
        let args = case["kernel"]["args"].as_array().unwrap();
        Self {
            name: name.to_owned(),
            kernel: module.kernel(name, &[]).unwrap(),
            launch: read_launch(&case["launch"]),
            arguments: args.iter().map(|arg| read_argument(arg, buffers)).collect(),
            buffers: buffers.values().map(read_contents).collect(),
        }
    }

    /// Passes the workload to a function of the reference, which is `run` or `allowed`.
    pub fn run_with<T>(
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
}

fn read_launch(launch: &Value) -> Launch {
    let groups = &launch["groups"];
    Launch {
        groups: read_extent(groups),
        group_size: read_extent(&launch["group_size"]),
        offset: [0; 3],
        dimensions: groups.as_array().map_or(1, Vec::len) as u32,
    }
}

/// Reads a number, or an array of numbers, as sizes along x, y and z.
fn read_extent(value: &Value) -> [u32; 3] {
    let Some(sizes) = value.as_array() else {
        return [number(value) as u32, 1, 1];
    };
    let mut extent = [1; 3];
    for (axis, size) in sizes.iter().enumerate() {
        extent[axis] = number(size) as u32;
    }
    extent
}

/// Reads the name of a buffer, a `local` array, or a scalar such as `{ u32 = 80 }`.
fn read_argument(arg: &Value, buffers: &Table) -> Argument {
    if let Value::String(name) = arg {
        let buffer = buffers.keys().position(|key| key == name).unwrap();
        return Argument::Pointer(Address { buffer, offset: 0 });
    }
    if arg.get("local").is_some() {
        let bytes = LOCAL_ELEMENT_BYTES * number(&arg["len"]) as u64;
        return Argument::Local { bytes };
    }
    let (ty, value) = arg.as_table().unwrap().iter().next().unwrap();
    Argument::Value {
        bytes: encode(ty, number(value)),
        addresses: Vec::new(),
    }
}

/// Computes the bytes of a buffer that has an `iota` or a `fill`.
fn read_contents(buffer: &Value) -> Vec<u8> {
    let ty = buffer["type"].as_str().unwrap();
    let len = number(&buffer["len"]) as usize;
    let (start, step) = match buffer.get("iota") {
        Some(iota) => (number(&iota["start"]), number(&iota["step"])),
        None => (number(&buffer["fill"]), 0.0),
    };
    (0..len)
        .flat_map(|index| encode(ty, start + step * index as f64))
        .collect()
}

fn number(value: &Value) -> f64 {
    match value {
        Value::Integer(integer) => *integer as f64,
        _ => value.as_float().unwrap(),
    }
}

/// Returns the bytes of a number, as a float or as an integer type such as `u32`.
fn encode(ty: &str, value: f64) -> Vec<u8> {
    if ty == "f64" {
        return value.to_le_bytes().into();
    }
    if ty == "f32" {
        return (value as f32).to_le_bytes().into();
    }
    let bits: usize = ty[1..].parse().unwrap();
    (value as u64).to_le_bytes()[..bits / 8].into()
}

//! A trivial kernel that every fresh worker runs first. It exposes a driver that accepts work and
//! executes nothing, and an install too broken for its failures to mean anything.

use std::borrow::Cow;
use std::fmt;
use std::time::Duration;

use rspirv::binary::Assemble;
use rspirv::dr::{Builder, Error};
use rspirv::spirv::{
    AddressingModel, Capability, ExecutionMode, ExecutionModel, FunctionControl, MemoryModel,
    StorageClass,
};
use zediff_reference::{Address, Argument, Launch, Module, Needs};

use super::{DeviceBuffer, DeviceCall, DeviceOutcome, Job, Stage};
use crate::memory_kind::MemoryKind;

const ENTRY: &str = "canary";
const INPUT: [u8; 4] = 0x1234_5678_u32.to_le_bytes();
const DOUBLED: [u8; 4] = 0x2468_ACF0_u32.to_le_bytes();
const UNTOUCHED: [u8; 4] = [0; 4];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Health {
    Working,
    /// Every call succeeds, and nothing runs.
    Inert,
}

/// The kernel `*output = *input + *input`.
pub struct Canary {
    spirv: Vec<u8>,
}

/// An optional feature that a canary can use, to find out whether a compiler has it.
#[derive(Clone, Copy)]
pub enum Feature {
    F64,
    Images,
    SubGroups(u32),
}

impl fmt::Display for Feature {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::F64 => f.write_str("f64"),
            Self::Images => f.write_str("images"),
            Self::SubGroups(size) => write!(f, "sub-groups of {size}"),
        }
    }
}

impl Canary {
    pub fn new() -> Self {
        Self::build(None)
    }

    pub fn with_feature(feature: Feature) -> Self {
        let Feature::Images = feature else {
            return Self::build(Some(feature));
        };
        let module = Module::from_assembly(include_str!("canary_with_images.spvasm"));
        Self {
            spirv: module.expect("the canary assembles").binary().to_vec(),
        }
    }

    fn build(feature: Option<Feature>) -> Self {
        let words = assemble(feature).expect("the canary's instructions are in order");
        Self {
            spirv: words.into_iter().flat_map(u32::to_le_bytes).collect(),
        }
    }

    pub fn spirv(&self) -> &[u8] {
        &self.spirv
    }

    pub fn job(&self, timeout: Duration) -> Job<'_> {
        let arguments = (0..2)
            .map(|buffer| Argument::Pointer(Address { buffer, offset: 0 }))
            .collect();
        // The canary prints nothing, so all that is caught is the driver's own.
        let mut needs = Needs::default();
        needs.prints = true;
        Job {
            spirv: &self.spirv,
            source: None,
            build_options: "",
            spec_constants: Vec::new(),
            recording: None,
            calls: vec![DeviceCall {
                entry: ENTRY,
                needs: Cow::Owned(needs),
                launch: Launch::linear(1, 1),
                arguments,
            }],
            // The output is in host memory, so it shows even if copies do nothing. The input is in
            // device memory, which tests that they work.
            buffers: vec![
                DeviceBuffer {
                    bytes: &UNTOUCHED,
                    memory: MemoryKind::Host,
                },
                DeviceBuffer {
                    bytes: &INPUT,
                    memory: MemoryKind::Device,
                },
            ],
            stored_addresses: Cow::default(),
            may_store_addresses: false,
            stage: Stage::Run,
            build_timeout: timeout,
            is_trial: false,
            timeout,
            reference_steps: None,
            cores: 1,
        }
    }

    /// Tells a device's health from the outcome of the canary's job, or says what is wrong.
    pub fn health(outcome: DeviceOutcome) -> Result<Health, String> {
        use DeviceOutcome::*;
        match outcome {
            Ran(execution) => match &execution.buffers[..] {
                [output, _] if **output == UNTOUCHED => Ok(Health::Inert),
                [output, input]
                    if **output == DOUBLED
                        && **input == INPUT
                        && execution.stray_writes.is_empty() =>
                {
                    Ok(Health::Working)
                }
                _ => Err("its result is wrong".to_owned()),
            },
            Built { .. } | Interrupted => Err("it was not launched".to_owned()),
            BuildFailed(message)
            | KernelMissing(message)
            | OutOfTime(message)
            | Unsupported(message)
            | NotRun(message) => Err(message),
            Crashed { message, .. } | Hung { message, .. } => Err(message),
        }
    }
}

fn assemble(feature: Option<Feature>) -> Result<Vec<u32>, Error> {
    let mut builder = Builder::new();
    builder.set_version(1, 0);
    builder.capability(Capability::Addresses);
    builder.capability(Capability::Kernel);
    builder.memory_model(AddressingModel::Physical64, MemoryModel::OpenCL);

    let void = builder.type_void();
    let int = builder.type_int(32, 0);
    let is_f64 = matches!(feature, Some(Feature::F64));
    let number = if is_f64 {
        builder.type_float(64, None)
    } else {
        int
    };
    let pointer = builder.type_pointer(None, StorageClass::CrossWorkgroup, number);
    let signature = builder.type_function(void, [pointer, pointer]);

    let kernel = builder.begin_function(void, None, FunctionControl::NONE, signature)?;
    let output = builder.function_parameter(pointer)?;
    let input = builder.function_parameter(pointer)?;
    builder.begin_block(None)?;
    let value = builder.load(number, None, input, None, [])?;
    let doubled = if is_f64 {
        builder.f_add(number, None, value, value)?
    } else {
        builder.i_add(number, None, value, value)?
    };
    builder.store(output, doubled, None, [])?;
    builder.ret()?;
    builder.end_function()?;

    builder.entry_point(ExecutionModel::Kernel, kernel, ENTRY, []);
    match feature {
        Some(Feature::F64) => builder.capability(Capability::Float64),
        Some(Feature::SubGroups(size)) => {
            builder.set_version(1, 1);
            builder.capability(Capability::SubgroupDispatch);
            builder.execution_mode(kernel, ExecutionMode::SubgroupSize, [size]);
        }
        Some(Feature::Images) | None => {}
    }
    Ok(builder.module().assemble())
}

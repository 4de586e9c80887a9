//! Holds small modules against the tables, and checks what a rewrite leaves of them.

mod rewrites;
mod tables;
mod validity;

use zediff_reference::{Launch, Module};

use super::{Failure, Promise, Unpromised};
use crate::device::{Api, Capabilities, DeviceInfo, DeviceKind, OpenClFeatures, Vendor};
use crate::ir::Ir;

/// The parts of a test's module. `%out` points to `%u32`, and `%x` is one.
#[derive(Clone, Copy, Default)]
struct Parts<'a> {
    version: &'a str,
    head: &'a str,
    annotations: &'a str,
    types: &'a str,
    body: &'a str,
}

impl Parts<'_> {
    fn module(self) -> Module {
        let Self {
            head,
            annotations,
            types,
            body,
            ..
        } = self;
        let version = match self.version {
            "" => "1.1",
            version => version,
        };
        let text = format!(
            "; Version: {version}
            OpCapability Addresses
            OpCapability Kernel
            {head}
            OpMemoryModel Physical64 OpenCL
            OpEntryPoint Kernel %main \"main\"
            {annotations}
            %void = OpTypeVoid
            %bool = OpTypeBool
            %u32 = OpTypeInt 32 0
            %u32x2 = OpTypeVector %u32 2
            %pointer = OpTypePointer CrossWorkgroup %u32
            %relaxed = OpConstant %u32 0
            %device = OpConstant %u32 1
            %work_group = OpConstant %u32 2
            %sub_group = OpConstant %u32 3
            %pair = OpConstantNull %u32x2
            {types}
            %signature = OpTypeFunction %void %pointer %u32
            %main = OpFunction %void None %signature
            %out = OpFunctionParameter %pointer
            %x = OpFunctionParameter %u32
            %entry = OpLabel
            {body}
            OpReturn
            OpFunctionEnd"
        );
        Module::from_assembly(&text).unwrap()
    }
}

fn level_zero(extensions: &[&str]) -> DeviceInfo {
    DeviceInfo {
        id: String::new(),
        description: String::new(),
        name: String::new(),
        vendor: Vendor::Other,
        api: Api::LevelZero,
        versions: Vec::new(),
        kind: DeviceKind::Real,
        emulated: None,
        capabilities: Capabilities {
            spirv_version: (1, 3),
            f16: true,
            sub_group_sizes: vec![16, 32],
            extensions: extensions.iter().map(ToString::to_string).collect(),
            ..Capabilities::default()
        },
    }
}

fn opencl(extensions: &[&str]) -> DeviceInfo {
    let mut device = level_zero(extensions);
    device.api = Api::OpenCl;
    device.capabilities.opencl = Some(OpenClFeatures {
        version: (3, 0),
        sub_groups: true,
        // These are the least that OpenCL 3.0 requires: relaxed, on a work-group.
        atomic_capabilities: 0b1_0001,
        fence_capabilities: 0b1_0011,
        ..OpenClFeatures::default()
    });
    device
}

fn find(promise: &Promise, module: &Module, group_size: [u32; 3]) -> Vec<Unpromised> {
    let kernel = module.kernel("main", &[]).unwrap();
    let mut launch = Launch::linear(1, 1);
    launch.group_size = group_size;
    promise.find_unpromised(module, &[(kernel.needs(), launch)])
}

/// Lists what excuses a wrong result of this module.
fn excuses(device: &DeviceInfo, parts: Parts) -> String {
    let promise = Promise::of(device, Failure::InLaunch);
    Unpromised::list(&find(&promise, &parts.module(), [16, 1, 1]))
}

/// Rewrites a module that is beyond the promise, checks that it is now within, and prints it.
fn rewritten(device: &DeviceInfo, failure: Failure, parts: Parts) -> String {
    let promise = Promise::of(device, failure);
    let module = parts.module();
    let unpromised = find(&promise, &module, [16, 1, 1]);
    assert_ne!(unpromised, []);

    let mut ir = Ir::of(&module);
    promise.rewrite(&mut ir, &unpromised);
    let module = Module::from_binary(&ir.to_binary()).unwrap();
    assert_eq!(find(&promise, &module, [16, 1, 1]), []);
    module.to_assembly()
}

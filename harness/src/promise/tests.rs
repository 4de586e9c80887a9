//! Holds small modules against the tables, and checks what a rewrite leaves of them.

use rspirv::spirv::Capability;
use zediff_reference::{Launch, Module};

use super::{Failure, Promise, Unpromised};
use crate::device::{
    Api, Capabilities, DeviceInfo, DeviceKind, FloatAtomicFlags, OpenClFeatures, Vendor,
};
use crate::ir::{Ir, Operand};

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

#[test]
fn every_capability_of_a_table_can_be_declared_within_the_promise() {
    let mut devices = [
        level_zero(&[
            "ZE_extension_subgroups",
            "ZE_extension_bfloat16_conversions",
        ]),
        opencl(
            &super::opencl::EXTENSIONS
                .iter()
                .map(|row| row.0)
                .collect::<Vec<_>>(),
        ),
    ];
    for device in &mut devices {
        device.capabilities.float_atomic_flags = FloatAtomicFlags {
            f16: 7,
            f32: 7,
            f64: 7,
        };
        let environment = Promise::of(device, Failure::InLaunch).environment.unwrap();
        assert!(environment.capabilities.contains(&Capability::Groups));
        for &capability in &environment.capabilities {
            let declaration = Operand::Capability(capability);
            assert!(environment.allows_operand(&declaration), "{capability:?}");
        }
    }
}

#[test]
fn a_capability_is_promised_only_with_its_extension() {
    let elect = Parts {
        version: "1.3",
        head: "OpCapability GroupNonUniform",
        body: "%first = OpGroupNonUniformElect %bool %sub_group",
        ..Parts::default()
    };
    let lacking = "the capability GroupNonUniform";
    assert_eq!(excuses(&level_zero(&[]), elect), lacking);
    assert_eq!(excuses(&level_zero(&["ZE_extension_subgroups"]), elect), "");
    let voting = opencl(&["cl_khr_subgroup_non_uniform_vote"]);
    assert_eq!(excuses(&voting, elect), "");

    // A ballot implies the capability, but does not promise its instruction.
    let implied = Parts {
        head: "OpCapability GroupNonUniformBallot",
        ..elect
    };
    assert_eq!(
        excuses(&opencl(&["cl_khr_subgroup_ballot"]), implied),
        "OpGroupNonUniformElect (which needs GroupNonUniform)"
    );
}

#[test]
fn group_instructions_take_only_the_listed_types_and_scopes() {
    let group = |body| Parts {
        head: "OpCapability Groups\nOpCapability Int8",
        types: "%u8 = OpTypeInt 8 0\n%byte = OpConstant %u8 1",
        body,
        ..Parts::default()
    };
    let word = group("%sum = OpGroupIAdd %u32 %sub_group Reduce %x");
    let byte = group("%sum = OpGroupIAdd %u8 %sub_group Reduce %byte");
    let wide_byte = group("%sum = OpGroupIAdd %u8 %work_group Reduce %byte");
    let vector = group("%sum = OpGroupIAdd %u32x2 %sub_group Reduce %pair");
    let broadcast = group("%one = OpGroupBroadcast %u32x2 %sub_group %pair %relaxed");

    let plain = level_zero(&[]);
    assert_eq!(excuses(&plain, word), "");
    assert_eq!(excuses(&plain, byte), "OpGroupIAdd of i8");
    assert_eq!(
        excuses(&plain, broadcast),
        "OpGroupBroadcast of a vector of 2 i32"
    );

    let extended = level_zero(&["ZE_extension_subgroups"]);
    assert_eq!(excuses(&extended, byte), "");
    assert_eq!(excuses(&extended, broadcast), "");
    assert_eq!(excuses(&extended, wide_byte), "OpGroupIAdd of i8");
    assert_eq!(
        excuses(&extended, vector),
        "OpGroupIAdd of a vector of 2 i32"
    );
    assert_eq!(
        excuses(&opencl(&[]), wide_byte),
        "OpGroupIAdd with the scope Workgroup"
    );
}

#[test]
fn intels_shuffles_have_another_list_in_each_api() {
    let shuffle = Parts {
        head: "OpCapability SubgroupShuffleINTEL\nOpExtension \"SPV_INTEL_subgroups\"",
        types: "%u32x3 = OpTypeVector %u32 3\n%three = OpConstantNull %u32x3",
        body: "%other = OpSubgroupShuffleINTEL %u32x3 %three %relaxed",
        ..Parts::default()
    };
    assert_eq!(excuses(&opencl(&["cl_intel_spirv_subgroups"]), shuffle), "");
    assert_eq!(
        excuses(&level_zero(&[]), shuffle),
        "OpSubgroupShuffleINTEL of a vector of 3 i32"
    );
}

#[test]
fn an_atomic_on_floats_needs_the_flag_for_its_width_operation_and_memory() {
    const GLOBAL_ADD: u32 = 2;
    const LOCAL_ADD: u32 = 2 << 16;
    let add = Parts {
        head: "OpCapability AtomicFloat32AddEXT\nOpExtension \"SPV_EXT_shader_atomic_float_add\"",
        types: "%f32 = OpTypeFloat 32\n%one = OpConstant %f32 1\n\
                %to_float = OpTypePointer CrossWorkgroup %f32",
        body: "%at = OpBitcast %to_float %out\n\
               %old = OpAtomicFAddEXT %f32 %at %device %relaxed %one",
        ..Parts::default()
    };
    let mut device = level_zero(&[]);
    device.capabilities.float_atomic_flags.f32 = GLOBAL_ADD;
    assert_eq!(excuses(&device, add), "");
    device.capabilities.float_atomic_flags.f32 = LOCAL_ADD;
    assert_eq!(
        excuses(&device, add),
        "OpAtomicFAddEXT of f32 in CrossWorkgroup memory"
    );
}

#[test]
fn opencl_promises_only_the_scopes_that_it_reports() {
    let increment = |body| Parts {
        body,
        ..Parts::default()
    };
    let in_group = increment("%old = OpAtomicIIncrement %u32 %out %work_group %relaxed");
    let on_device = increment("%old = OpAtomicIIncrement %u32 %out %device %relaxed");
    assert_eq!(excuses(&opencl(&[]), in_group), "");
    assert_eq!(excuses(&level_zero(&[]), on_device), "");
    assert_eq!(
        excuses(&opencl(&[]), on_device),
        "OpAtomicIIncrement with the scope Device"
    );
}

#[test]
fn a_library_function_takes_only_its_own_widths() {
    let product = |body| Parts {
        head: "OpCapability Int16\n%std = OpExtInstImport \"OpenCL.std\"",
        types: "%u16 = OpTypeInt 16 0\n%short = OpConstant %u16 1",
        body,
        ..Parts::default()
    };
    let device = level_zero(&[]);
    let of_words = product("%product = OpExtInst %u32 %std u_mul24 %x %x");
    let of_shorts = product("%product = OpExtInst %u16 %std u_mul24 %short %short");
    assert_eq!(excuses(&device, of_words), "");
    assert_eq!(excuses(&device, of_shorts), "OpExtInst u_mul24 of i16");
}

#[test]
fn a_bool_in_memory_is_fine_until_its_bytes_are_read() {
    let variable = |body| Parts {
        types: "%to_bool = OpTypePointer Function %bool\n%to_word = OpTypePointer Function %u32",
        body,
        ..Parts::default()
    };
    let device = level_zero(&[]);
    let hidden = variable("%flag = OpVariable %to_bool Function");
    let seen = variable("%flag = OpVariable %to_bool Function\n%at = OpBitcast %to_word %flag");
    assert_eq!(excuses(&device, hidden), "");
    assert_eq!(excuses(&device, seen), Unpromised::BoolLayout.to_string());
}

#[test]
fn only_a_real_launch_of_several_rows_has_an_open_layout() {
    let module = Parts {
        head: "OpCapability Groups",
        body: "%sum = OpGroupIAdd %u32 %sub_group Reduce %x",
        ..Parts::default()
    }
    .module();
    let mut device = level_zero(&[]);
    let launched = Promise::of(&device, Failure::InLaunch);
    assert_eq!(find(&launched, &module, [48, 1, 1]), []);
    assert_eq!(
        find(&launched, &module, [6, 8, 1]),
        [Unpromised::SubGroupLayout]
    );
    let built = Promise::of(&device, Failure::InBuild);
    assert_eq!(find(&built, &module, [6, 8, 1]), []);

    device.kind = DeviceKind::Emulated;
    let emulated = Promise::of(&device, Failure::InLaunch);
    assert_eq!(find(&emulated, &module, [6, 8, 1]), []);
}

#[test]
fn a_required_size_excuses_only_a_refusal() {
    let parts = Parts {
        head: "OpCapability SubgroupDispatch",
        annotations: "OpExecutionMode %main SubgroupSize 32",
        ..Parts::default()
    };
    let device = level_zero(&[]);
    assert_eq!(excuses(&device, parts), "");
    let text = rewritten(&device, Failure::Refusal, parts);
    assert!(!text.contains("SubgroupSize"), "{text}");
}

#[test]
fn hints_go_and_the_work_stays() {
    let parts = Parts {
        version: "1.4",
        head: "OpCapability ExpectAssumeKHR
               OpCapability MemoryAccessAliasingINTEL
               OpCapability FPFastMathModeINTEL
               OpExtension \"SPV_KHR_expect_assume\"
               OpExtension \"SPV_INTEL_memory_access_aliasing\"
               OpExtension \"SPV_INTEL_fp_fast_math_mode\"",
        annotations: "OpDecorate %sum NoSignedWrap
                      OpDecorate %square FPFastMathMode NotNaN|AllowContract",
        types: "%f32 = OpTypeFloat 32
                %one = OpConstant %f32 1
                %domain = OpAliasDomainDeclINTEL
                %scope = OpAliasScopeDeclINTEL %domain
                %list = OpAliasScopeListDeclINTEL %scope",
        body: "%same = OpPtrEqual %bool %out %out
               OpAssumeTrueKHR %same
               %either = OpSelect %u32x2 %same %pair %pair
               %square = OpFMul %f32 %one %one
               %likely = OpExpectKHR %u32 %x %device
               %sum = OpIAdd %u32 %likely %x
               OpStore %out %sum Aligned|AliasScopeINTELMask 4 %list",
    };
    insta::assert_snapshot!(rewritten(&level_zero(&[]), Failure::InBuild, parts));
}

#[test]
fn a_promised_hint_stays_and_gets_its_extension() {
    let parts = Parts {
        version: "1.4",
        annotations: "OpDecorate %sum NoSignedWrap",
        body: "%sum = OpIAdd %u32 %x %x",
        ..Parts::default()
    };
    let device = opencl(&["cl_khr_spirv_no_integer_wrap_decoration"]);
    let text = rewritten(&device, Failure::InLaunch, parts);
    assert!(text.contains("NoSignedWrap"), "{text}");
    assert!(text.contains("SPV_KHR_no_integer_wrap"), "{text}");
}

#[test]
fn a_missing_declaration_is_added_if_the_device_has_the_feature() {
    let parts = Parts {
        body: "%field = OpBitFieldUExtract %u32 %x %device %device",
        ..Parts::default()
    };
    let device = opencl(&["cl_khr_extended_bit_ops"]);
    let text = rewritten(&device, Failure::InBuild, parts);
    assert!(text.contains("OpCapability BitInstructions"), "{text}");
    assert_eq!(
        excuses(&opencl(&[]), parts),
        "OpBitFieldUExtract (which needs Shader or BitInstructions)"
    );
}

#[test]
fn blocks_and_variables_that_are_out_of_order_are_mended() {
    let parts = Parts {
        types: "%to_word = OpTypePointer Function %u32",
        body: "OpBranch %first
               %second = OpLabel
               OpBranch %last
               %first = OpLabel
               %late = OpVariable %to_word Function
               OpBranch %second
               %last = OpLabel",
        ..Parts::default()
    };
    let text = rewritten(&level_zero(&[]), Failure::InBuild, parts);
    assert!(text.contains("OpVariable"), "{text}");
}

#[test]
fn a_built_in_has_its_own_type() {
    let narrow = Parts {
        annotations: "OpDecorate %id BuiltIn GlobalLinearId",
        types: "%input = OpTypePointer Input %u32\n%id = OpVariable %input Input",
        body: "%value = OpLoad %u32 %id",
        ..Parts::default()
    };
    assert_eq!(
        excuses(&level_zero(&[]), narrow),
        "the built-in GlobalLinearId with another type than i64"
    );
}

#[test]
fn a_built_in_in_global_memory_is_moved_for_opencl() {
    let parts = Parts {
        head: "OpCapability Int64",
        annotations: "OpDecorate %ids BuiltIn GlobalInvocationId",
        types: "%u64 = OpTypeInt 64 0
                %u64x3 = OpTypeVector %u64 3
                %to_ids = OpTypePointer CrossWorkgroup %u64x3
                %to_id = OpTypePointer CrossWorkgroup %u64
                %ids = OpVariable %to_ids CrossWorkgroup",
        body: "%first = OpBitcast %to_id %ids\n%id = OpLoad %u64 %first",
        ..Parts::default()
    };
    assert_eq!(excuses(&level_zero(&[]), parts), "");
    let text = rewritten(&opencl(&[]), Failure::InLaunch, parts);
    assert!(text.contains("OpBitcast %input_i64 "), "{text}");
}

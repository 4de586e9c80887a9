//! What each API's table promises.

use rspirv::spirv::Capability;

use super::{Parts, excuses, find, level_zero, opencl};
use crate::device::{DeviceKind, FloatAtomicFlags, Vendor};
use crate::ir::Operand;
use crate::promise::opencl::EXTENSIONS;
use crate::promise::{Failure, Promise, Unpromised};

#[test]
fn every_capability_of_a_table_can_be_declared_within_the_promise() {
    let mut devices = [
        level_zero(&[
            "ZE_extension_subgroups",
            "ZE_extension_bfloat16_conversions",
        ]),
        opencl(&EXTENSIONS.iter().map(|row| row.0).collect::<Vec<_>>()),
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
fn a_cpu_does_not_promise_a_large_stack() {
    let module = Parts {
        types: "%len = OpConstant %u32 65536
                %array = OpTypeArray %u32 %len
                %to_array = OpTypePointer Function %array",
        body: "%table = OpVariable %to_array Function",
        ..Parts::default()
    }
    .module();
    let mut device = opencl(&[]);
    device.vendor = Vendor::Pocl;
    let promise = Promise::of(&device, Failure::InLaunch);
    assert_eq!(find(&promise, &module, [8, 1, 1]), []);
    assert_eq!(
        find(&promise, &module, [64, 1, 1]),
        [Unpromised::Stack(16 << 20)]
    );
}

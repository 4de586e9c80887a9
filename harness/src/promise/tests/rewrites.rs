//! What a rewrite removes, keeps and adds.

use super::{Parts, excuses, level_zero, opencl, rewritten};
use crate::promise::Failure;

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

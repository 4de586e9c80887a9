//! Modules that the reference runs, although a driver need not.

use super::{Parts, excuses, level_zero, rewritten};
use crate::promise::Failure;

const HEAD: &str = "OpCapability Int64
    OpCapability Int16
    OpCapability Linkage
    %std = OpExtInstImport \"OpenCL.std\"";

const TYPES: &str = "%u16 = OpTypeInt 16 0
    %u64 = OpTypeInt 64 0
    %f32 = OpTypeFloat 32
    %f32x2 = OpTypeVector %f32 2
    %short = OpConstant %u16 1
    %long = OpConstant %u64 2
    %floats = OpConstantNull %f32x2
    %acquire = OpConstant %u32 2
    %release = OpConstant %u32 4
    %to_word = OpTypePointer Function %u32
    %to_pointer = OpTypePointer CrossWorkgroup %pointer";

fn parts<'a>(annotations: &'a str, body: &'a str) -> Parts<'a> {
    Parts {
        head: HEAD,
        annotations,
        types: TYPES,
        body,
        ..Parts::default()
    }
}

#[test]
fn an_instruction_with_the_wrong_operands_excuses_a_failure() {
    // Each row has a template, and then a word that is allowed in it and one that is not.
    for (template, valid, invalid) in [
        ("%r = OpUConvert %u32 {}", "%short", "%x"),
        ("%r = OpCompositeConstruct %u32x2 {}", "%x %x", "%pair"),
        ("%r = OpVariable %to_word Function {}", "%device", "%x"),
        ("OpMemoryBarrier {} %acquire", "%work_group", "%long"),
        (
            "%r = OpAtomicLoad %u32 %out %device {}",
            "%acquire",
            "%release",
        ),
        (
            "%r = OpExtInst {}",
            "%u32 %std u_mul24 %x %x",
            "%u16 %std u_mul24 %short %short",
        ),
        ("%r = OpExtInst %f32 %std nan {}", "%x", "%short"),
        ("%r = OpExtInst %f32x2 %std ldexp %floats {}", "%pair", "%x"),
        ("%r = OpExtInst %u32x2 %std vloadn {} %out 2", "%long", "%x"),
    ] {
        let excuses_with =
            |word| excuses(&level_zero(&[]), parts("", &template.replace("{}", word)));
        assert_eq!(excuses_with(valid), "", "{template}");
        assert!(
            excuses_with(invalid).contains("does not allow"),
            "{template}"
        );
    }
}

#[test]
fn a_misplaced_decoration_is_removed() {
    for (annotation, name) in [
        ("OpDecorate %sum SaturatedConversion", "SaturatedConversion"),
        ("OpDecorate %sum FPRoundingMode RTZ", "FPRoundingMode"),
        ("OpDecorate %x Alignment 4", "Alignment"),
        ("OpDecorate %device SpecId 1", "SpecId"),
        ("OpDecorate %out MaxByteOffset 2", "MaxByteOffset"),
        (
            "OpDecorate %main LinkageAttributes \"other\" Export",
            "other",
        ),
        ("OpExecutionMode %main VecTypeHint 9", "VecTypeHint"),
    ] {
        let parts = parts(annotation, "%sum = OpIAdd %u32 %x %x");
        let text = rewritten(&level_zero(&[]), Failure::InBuild, parts);
        assert!(!text.contains(name), "{text}");
    }
}

#[test]
fn no_capture_is_in_doubt_only_if_the_pointer_is_copied_away() {
    let no_capture = "OpDecorate %out FuncParamAttr NoCapture";
    let device = level_zero(&[]);
    let used = "%next = OpPtrAccessChain %pointer %out %long\nOpStore %next %x";
    assert_eq!(excuses(&device, parts(no_capture, used)), "");

    let stored = "%next = OpPtrAccessChain %pointer %out %long
        %slot = OpBitcast %to_pointer %out
        OpStore %slot %next";
    let text = rewritten(&device, Failure::InLaunch, parts(no_capture, stored));
    assert!(!text.contains("NoCapture"), "{text}");
}

#[test]
fn an_enumerant_of_a_newer_extension_is_beyond_the_promise() {
    let parts = Parts {
        head: "OpCapability !9999",
        annotations: "OpDecorate %x !9998 1",
        ..Parts::default()
    };
    let text = rewritten(&level_zero(&[]), Failure::InBuild, parts);
    assert!(!text.contains("999"), "{text}");
}

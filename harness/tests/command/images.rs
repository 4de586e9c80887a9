//! Images and samplers in a case, and in the one that `zediff new` writes.

use crate::support::{FRONT_ENDS, Scratch, assert_result, lacks};

const KERNEL: &str = r#"
    OpCapability Addresses
    OpCapability Kernel
    OpCapability ImageBasic
    OpMemoryModel Physical64 OpenCL
    OpEntryPoint Kernel %kernel "k"
    %void = OpTypeVoid
    %image = OpTypeImage %void 2D 0 0 0 0 Unknown ReadOnly
    %sampler = OpTypeSampler
    %i32 = OpTypeInt 32 0
    %pointer = OpTypePointer CrossWorkgroup %i32
    %signature = OpTypeFunction %void %image %sampler %pointer
    %kernel = OpFunction %void None %signature
    %picture = OpFunctionParameter %image
    %how = OpFunctionParameter %sampler
    %out = OpFunctionParameter %pointer
    %start = OpLabel
    OpReturn
    OpFunctionEnd"#;

const CASE: &str = r#"
launch = { groups = 1, group_size = 2 }
buffers.pixels = { type = "f32", len = 24 }
buffers.out = { type = "i32", len = 1 }

[kernel]
file = "k.spvasm"
args = [
    { image = "pixels", size = [3, "items"], channels = "rgba" },
    { sampler = { address = "clamp", filter = "nearest", normalized = false } },
    "out",
]
"#;

#[test]
fn each_mistake_in_an_image_or_a_sampler_gets_its_remedy() {
    let scratch = Scratch::without_tools();
    scratch.write("k.spvasm", KERNEL);
    assert_result(&scratch.check(CASE), "pass", &[]);

    let image = r#"{ image = "pixels", size = [3, "items"], channels = "rgba" }"#;
    let mut messages = String::new();
    for (right, wrong) in [
        ("len = 24", "len = 6"),
        ("[3, ", "[0, "),
        ("[3, ", "[3, 1, "),
        ("[3, ", "[3, 1, 1, "),
        ("[3, ", "[4294967295, "),
        (r#""rgba""#, r#""rgb""#),
        (r#""rgba""#, r#""bgra""#),
        (r#""rgba""#, r#""depth""#),
        (r#""rgba""#, r#""rgba", normalized = true"#),
        (r#""rgba""#, r#""rgba", array = true"#),
        (r#", channels = "rgba""#, ""),
        (r#""f32""#, r#""f64""#),
        (r#"image = "pixels""#, r#"image = "pixel""#),
        (image, r#""pixels""#),
        (r#""out","#, r#""pixels","#),
        (r#""out","#, &format!("{image},")),
        (r#""clamp""#, r#""clamp_to_edge""#),
        ("filter", "filtering"),
        (
            r#"{ sampler = { address = "clamp", filter = "nearest", normalized = false } }"#,
            "{ u32 = 18 }",
        ),
    ] {
        scratch.write("case.toml", CASE.replace(right, wrong));
        let run = scratch.run(&["check", "case.toml"]);
        assert!(run.stdout.starts_with("invalid-case"), "{}", run.stdout);
        messages += &run.stdout;
    }
    insta::assert_snapshot!(messages);
}

#[test]
fn a_new_case_has_an_image_of_the_type_that_the_kernel_reads_or_writes() {
    if lacks(&FRONT_ENDS) {
        return;
    }
    let scratch = Scratch::new();
    scratch.write(
        "k.cl",
        "kernel void k(write_only image2d_t out, read_only image3d_t in,
                       read_only image1d_array_t rows, sampler_t sampler) {
            int x = get_global_id(0), y = get_global_id(1);
            uint4 count = read_imageui(in, (int4)(x, y, 0, 0));
            float4 colour = read_imagef(rows, sampler, (float2)(x, y));
            write_imagei(out, (int2)(x, y), convert_int4_sat(colour) ^ as_int4(count));
        }",
    );
    let run = scratch.run(&["new", "k.cl"]);
    assert_result(&scratch.check(&run.stdout), "pass", &[]);
    let (_, after_path) = run.stdout.split_once("k.cl\"\n").unwrap();
    insta::assert_snapshot!(after_path);
}

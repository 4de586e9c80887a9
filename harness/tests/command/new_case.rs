//! What `zediff new` reads, and what it tries before it gives up.

use crate::support::{FRONT_ENDS, NEW_LLVM, Scratch, assert_contains, assert_result, lacks};

const WITH_CONSTANTS: &str = r#"
    OpCapability Addresses
    OpCapability Kernel
    OpMemoryModel Physical64 OpenCL
    OpEntryPoint Kernel %kernel "k"
    OpName %size "size"
    OpDecorate %size SpecId 3
    OpDecorate %scale SpecId 4
    OpDecorate %flag SpecId 9
    %void = OpTypeVoid
    %bool = OpTypeBool
    %i32 = OpTypeInt 32 0
    %f32 = OpTypeFloat 32
    %size = OpSpecConstant %i32 42
    %scale = OpSpecConstant %f32 0.5
    %flag = OpSpecConstantTrue %bool
    %signature = OpTypeFunction %void
    %kernel = OpFunction %void None %signature
    %start = OpLabel
    OpReturn
    OpFunctionEnd"#;

/// Returns the case that `new` prints, which must pass.
#[track_caller]
fn passing_case(scratch: &Scratch, args: &[&str]) -> String {
    let run = scratch.run(&[&["new"], args].concat());
    run.assert_exit(0, &[]);
    assert_result(&scratch.check(&run.stdout), "pass", &[]);
    run.stdout
}

#[test]
fn specialization_constants_are_shown_at_their_defaults() {
    let scratch = Scratch::without_tools();
    scratch.write("kernel.spvasm64", WITH_CONSTANTS);
    let case = passing_case(&scratch, &["kernel.spvasm64"]);
    assert_contains(&case, "spec_constants.3 = { i32 = 42 }  # size\n");
    assert_contains(&case, "spec_constants.4 = { f32 = 0.5 }\n");
    assert_contains(&case, "spec_constants.9 = true\n");
}

#[test]
fn a_kernel_that_races_gets_a_single_work_item() {
    if lacks(&FRONT_ENDS) {
        return;
    }
    let scratch = Scratch::new();
    scratch.write("count.cl", "kernel void k(global int *out) { out[0]++; }");
    let case = passing_case(&scratch, &["count.cl"]);
    assert_contains(
        &case,
        "group_size = 1  # guessed; no guess with more work-items",
    );
}

#[test]
fn the_translator_and_its_options_are_written_into_the_case() {
    if lacks(&NEW_LLVM) {
        return;
    }
    let scratch = Scratch::new();
    scratch.write("idle.cl", "kernel void k() {}");
    let args = ["idle.cl", "--translator=llc", "--translator-options", "-O1"];
    let case = passing_case(&scratch, &args);
    assert_contains(
        &case,
        "translator = \"llc\"\ntranslator_options = \"-O1\"\n",
    );
}

#[test]
fn the_translators_numeric_text_is_read_with_its_comments() {
    if lacks(&FRONT_ENDS) || lacks(&["spirv-as"]) {
        return;
    }
    let scratch = Scratch::new();
    scratch.write("kernel.spvasm", WITH_CONSTANTS);
    scratch.run_tool(
        "spirv-as",
        &["--target-env", "spv1.2", "kernel.spvasm", "-o", "k.spv"],
    );
    scratch.run_tool("llvm-spirv-15", &["--to-text", "k.spv", "-o", "k.spt"]);
    let numeric = scratch.read("k.spt");
    scratch.write(
        "k.spt",
        format!("; A comment.\n\n{numeric}\n; RUN: another\n"),
    );
    assert_contains(&passing_case(&scratch, &["k.spt"]), "{ i32 = 42 }");
}

//! No conforming device is accused, and no excuse hides a real bug.
//!
//! Each case in `soundness/` stands for a kind of kernel that is easy to misjudge. It begins
//! with a [`Demand`]. `soundness/alike/` has a well-defined case that looks like each, and must
//! pass.

use std::fs;

use crate::opencl::on;
use crate::support::Need::*;
use crate::support::{Demand, Zediff, assert_contains, lacks, repository};

/// Runs the cases that name this device and their look-alikes, and checks each verdict.
fn assert_demands(device: &str, zediff: Zediff) {
    let folder = repository("harness/tests/devices/soundness");
    let mut demands = Demand::read_all(&folder, device);
    for index in 0..demands.len() {
        let name = demands[index].case.file_name().unwrap();
        demands.push(Demand::to_pass(folder.join("alike").join(name)));
    }
    Demand::assert_all(&demands, zediff);
}

#[test]
fn an_undefined_kernel_does_not_pass_the_reference() {
    if !lacks(&[FrontEnd]) {
        assert_demands("check", Zediff::new().args(["check", "--json=-"]));
    }
}

#[test]
fn the_virtual_gpu_is_not_accused_falsely() {
    if !lacks(&[FrontEnd, Igc]) {
        assert_demands("virtual", Zediff::on("virtual"));
    }
}

#[test]
fn no_cpu_runtime_is_accused_falsely() {
    for (device, runtime) in Demand::RUNTIMES {
        if !lacks(&[FrontEnd, OpenCl(runtime)]) {
            assert_demands(device, on(runtime, "opencl"));
        }
    }
}

/// Makes a case whose kernel does `work`, and then meets IGC's bug in a rotation by a negation.
fn beside_a_real_bug(work: &str, settings: &str) -> String {
    format!(
        "launch = {{ groups = 1, group_size = 1 }}
        buffers.out = {{ type = 'u32', len = 4, fill = 3 }}
        [kernel]
        args = ['out', {{ f32 = 82 }}, {{ f32 = 41 }}]
        {settings}
        opencl = '''
        kernel void k(global uint *out, float a, float b) {{
            {work}
            out[0] = rotate(out[0], -out[1]);
        }}'''"
    )
}

#[test]
fn a_real_bug_is_found_beside_anything_that_is_open() {
    if lacks(&[FrontEnd, Igc]) {
        return;
    }
    let flushing = "build_options = '-cl-denorms-are-zero'";
    let cases = [
        ("value.toml", "out[2] = a / b;", ""),
        ("product.toml", "out[2] = mul24(out[3] << 24, 3u);", ""),
        (
            "index.toml",
            "((global uchar *)out)[8 + (int)(a / b)] = 7;",
            "",
        ),
        (
            "loop.toml",
            "for (float x = 0; x < 4; x += a / b) out[2]++;",
            "",
        ),
        ("flushing.toml", "out[2] = as_uint(a * 1e-42f);", flushing),
    ];
    let mut zediff = Zediff::on("virtual");
    for (name, work, settings) in cases {
        zediff = zediff.case(name, &beside_a_real_bug(work, settings));
    }
    let results = zediff.run();
    for (name, ..) in cases {
        results.assert_verdict(name, "diverged", "1 of 4 elements of `out`: 0");
    }
}

/// Makes a case of SPIR-V 1.4 with a hint, whose kernel does `work` and then meets the same bug.
fn beyond_the_promise(work: &str) -> String {
    format!(
        "launch = {{ groups = 1, group_size = 1 }}
        buffers.out = {{ type = 'u32', len = 2 }}
        [kernel]
        args = ['out', {{ u32 = 3 }}]
        spirv = '''
        ; Version: 1.4
        OpCapability Addresses
        OpCapability Kernel
        OpCapability Int64
        OpCapability GroupNonUniform
        OpCapability ExpectAssumeKHR
        OpExtension \"SPV_KHR_expect_assume\"
        %std = OpExtInstImport \"OpenCL.std\"
        OpMemoryModel Physical64 OpenCL
        OpEntryPoint Kernel %main \"k\"
        %void = OpTypeVoid
        %bool = OpTypeBool
        %u32 = OpTypeInt 32 0
        %pointer = OpTypePointer CrossWorkgroup %u32
        %one = OpConstant %u32 1
        %three = OpConstant %u32 3
        %signature = OpTypeFunction %void %pointer %u32
        %main = OpFunction %void None %signature
        %out = OpFunctionParameter %pointer
        %x = OpFunctionParameter %u32
        %entry = OpLabel
        %is_small = OpULessThanEqual %bool %x %three
        OpAssumeTrueKHR %is_small
        {work}
        %negated = OpSNegate %u32 %x
        %rotated = OpExtInst %u32 %std rotate %three %negated
        OpStore %out %rotated
        OpReturn
        OpFunctionEnd'''"
    )
}

#[test]
fn a_real_bug_counts_once_the_case_is_brought_within_the_promise() {
    if lacks(&[Igc]) {
        return;
    }
    let elect = "%first = OpGroupNonUniformElect %bool %three
        %chosen = OpSelect %u32 %first %one %three
        %next = OpPtrAccessChain %pointer %out %one
        OpStore %next %chosen";
    let mut zediff = Zediff::on("virtual")
        .case("rewritten.toml", &beyond_the_promise(""))
        .case("reduced.toml", &beyond_the_promise(elect));
    let results = zediff.run();

    for name in ["rewritten.toml", "reduced.toml"] {
        let result = results.assert_verdict(name, "diverged", "the device is wrong");
        let warning = result["warnings"][0].as_str().unwrap();
        assert_contains(warning, "did not promise SPIR-V 1.4 (it offers 1.2)");

        let report = zediff.report_folder(result);
        let kernel = fs::read_to_string(report.join("kernel.spvasm")).unwrap();
        assert_contains(&kernel, "; Version: 1.2");
        assert!(!kernel.contains("KHR"), "{kernel}");
        assert!(!kernel.contains("NonUniform"), "{kernel}");
        let original = fs::read_to_string(report.join("original/case.toml")).unwrap();
        assert_contains(&original, "OpAssumeTrueKHR");
    }
}

#[test]
fn what_only_another_kernel_needs_hides_no_bug_and_gives_no_pass() {
    if lacks(&[FrontEnd, Igc]) {
        return;
    }
    let other = "kernel void other(global double *p) { *p *= 3; }\nkernel void k(";
    let settings = "entry = 'k'\nmacros.cl_khr_fp64 = 1";
    let faulty = beside_a_real_bug("", settings).replace("kernel void k(", other);
    let correct = faulty.replace("-out[1]", "out[1]");
    let results = Zediff::on("virtual")
        .case("faulty.toml", &faulty)
        .case("correct.toml", &correct)
        .run();
    results.assert_verdict("faulty.toml", "diverged", "");
    results.assert_verdict("correct.toml", "unsupported", "f64");
}

#[test]
fn a_finding_that_rests_on_flushing_in_a_conversion_says_so() {
    if lacks(&[FrontEnd, Igc]) {
        return;
    }
    let case = "launch = { groups = 1, group_size = 1 }
        buffers.out = { type = 'u16', len = 1 }
        [kernel]
        args = ['out', { f32 = 1e-6 }]
        build_options = '-cl-denorms-are-zero'
        opencl = 'kernel void k(global half *out, float x) { vstore_half(x, 0, out); }'";
    let results = Zediff::on("virtual").case("half.toml", case).run();
    results.assert_verdict("half.toml", "diverged", "only inferred");
}

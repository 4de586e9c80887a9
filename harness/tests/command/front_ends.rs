//! OpenCL C and LLVM IR, and tools that are missing or misbehave.

use std::fs;
use std::os::unix::fs::symlink;
use std::process::Command;

use crate::support::{FRONT_ENDS, IGC, Scratch, assert_result, lacks};

fn opencl_case(source: &str, keys: &str) -> String {
    format!(
        "[kernel]\nopencl = '''\n{source}\n'''\n{keys}\n[launch]\ngroups = 1\ngroup_size = 1\n\
         [buffers.out]\ntype = 'i32'\nlen = 1\nexpect = 42\n"
    )
}

#[test]
fn a_missing_tool_is_named_with_its_package() {
    let (status, results) =
        Scratch::bare().results(&["cases/array_in_struct.toml", "--shrink-time=300"]);
    assert_result(
        &results[0],
        "unsupported",
        &["apt install clang-15 llvm-spirv-15"],
    );
    assert_eq!(status, 3);
}

#[test]
fn a_tool_that_writes_no_module_does_not_pass() {
    let scratch = Scratch::bare();
    fs::create_dir(scratch.path("bin")).unwrap();
    for tool in ["bin/llvm-as-15", "bin/llvm-spirv-15"] {
        symlink("/bin/true", scratch.path(tool)).unwrap();
    }
    let result = scratch.result(&["check", "cases/hand_built_copy_mended.toml"]);
    assert_result(&result, "frontend-crashed", &["no meaning"]);
}

#[test]
fn a_dying_translator_is_reported_and_the_next_case_runs() {
    if lacks(&FRONT_ENDS) {
        return;
    }
    let scratch = Scratch::new();
    let (_, results) = scratch.results(&[
        "check",
        "cases/saturating_sum.toml",
        "cases/array_in_struct.toml",
    ]);
    assert_result(
        &results[0],
        "frontend-crashed",
        &["Assertion", "saturating_sum.cl", "llvm-spirv-15 "],
    );
    assert_result(&results[1], "pass", &[]);
    let reduced = scratch.read("reports/saturating_sum/kernel.ll");
    assert!(
        reduced.contains("sadd.sat") && !reduced.contains("load") && !reduced.contains("store"),
        "{reduced}"
    );
    assert!(
        scratch
            .read("reports/saturating_sum/issue.md")
            .contains("SPIRV-LLVM-Translator/issues")
    );
    assert_result(
        &scratch.result(&["check", "reports/saturating_sum/case.toml"]),
        "frontend-crashed",
        &[],
    );
}

#[test]
fn a_kernel_runs_in_every_form_that_the_tools_give_it() {
    if lacks(&FRONT_ENDS) || lacks(&["spirv-dis"]) {
        return;
    }
    let scratch = Scratch::new();
    let clang = "clang-15 -target spir64 -O2 -emit-llvm -Xclang -no-opaque-pointers cases/kernels/array_in_struct.cl";
    for (file, maker) in [
        ("k.ll", &*format!("{clang} -S")),
        ("k.bc", &format!("{clang} -c")),
        ("k.spv", "llvm-spirv-15 k.bc"),
        ("numeric.spt", "llvm-spirv-15 --to-text k.spv"),
        ("disassembled.spt", "spirv-dis k.spv"),
    ] {
        let words: Vec<&str> = maker.split(' ').chain(["-o", file]).collect();
        assert!(
            Command::new(words[0])
                .args(&words[1..])
                .current_dir(scratch.path(""))
                .status()
                .unwrap()
                .success()
        );
        let case = scratch
            .read("cases/array_in_struct.toml")
            .replace("kernels/array_in_struct.cl", file);
        assert_result(&scratch.check(case), "pass", &[]);
    }
}

#[test]
fn a_syntax_error_points_into_the_case() {
    if lacks(&FRONT_ENDS) {
        return;
    }
    let case = opencl_case(
        "kernel void k(global int *out) {\n  out[0] = answer;\n}",
        "args = ['out']",
    );
    assert_result(
        &Scratch::new().check(case),
        "invalid-kernel",
        &["case.toml:4: ", "'answer'"],
    );
}

#[test]
fn options_and_includes_reach_the_compiler() {
    if lacks(&FRONT_ENDS) {
        return;
    }
    let scratch = Scratch::new();
    scratch.write("forty.h", "#define FORTY 40\n");
    let source = "#include \"forty.h\"\nkernel void k(global int *out) { out[0] = FORTY + N; }";
    assert_result(
        &scratch.check(opencl_case(
            source,
            "args = ['out']\ncompile_options = '-DN=2'",
        )),
        "pass",
        &[],
    );
    let unknown = opencl_case(source, "args = ['out']\ncompile_options = '-DN=2 --fast'");
    assert_result(
        &scratch.check(unknown),
        "invalid-case",
        &["compile_options"],
    );
}

#[test]
fn the_report_on_an_opencl_kernel_needs_neither_its_headers_nor_a_front_end() {
    if lacks(&FRONT_ENDS) || lacks(&IGC) {
        return;
    }
    // IGC loses this negation.
    let scratch = Scratch::new();
    scratch.write("turn.h", "#define TURN(a, n) rotate(a, -n)\n");
    let source = "#include \"turn.h\"\nkernel void k(global uint *out, uint a, uint n) { out[0] = TURN(a, n); }";
    scratch.write(
        "turn.toml",
        opencl_case(source, "args = ['out', { u32 = 336 }, { u32 = 3 }]"),
    );
    assert_result(
        &scratch.result(&["turn.toml", "--device", "virtual"]),
        "diverged",
        &[],
    );

    let reported = scratch.read("reports/turn/case.toml");
    assert_result(
        &Scratch::bare().check(scratch.read("reports/turn/original/case.toml")),
        "pass",
        &[],
    );
    assert!(
        scratch
            .read("reports/turn/source.cl")
            .contains("TURN(a, n)")
    );
    assert_result(&Scratch::bare().check(reported), "pass", &[]);
    assert_result(
        &scratch.result(&["reports/turn/case.toml", "--device", "virtual"]),
        "diverged",
        &[],
    );
}

#[test]
fn every_form_of_argument_arrives() {
    if lacks(&FRONT_ENDS) {
        return;
    }
    let source = "typedef struct { char tag; global int *from; short pair[2]; } Nested;
        kernel void k(global int *out, Nested n, float3 v, local int *scratch, global int *none, global int *last) {
          scratch[1] = n.tag + *n.from + n.pair[1];
          out[0] = scratch[1] + (int)v.z + (none ? 100 : 0) + *last;
        }";
    let keys = "compile_options = '-cl-std=CL2.0'
        args = ['out', { struct = [{ i8 = -1 }, 'in', { i16 = [100, 'items + 2'] }] }, { f32 = [0, 0, 10] },
          { local = 'i32', len = 2 }, { null = true }, { buffer = 'in', offset = 2 }]";
    let case = opencl_case(source, keys) + "[buffers.in]\ntype = 'i32'\ndata = [5, 100, 25]";
    assert_result(&Scratch::new().check(case), "pass", &[]);
}

#[test]
fn a_pasted_fence_or_no_break_space_gets_its_remedy() {
    if lacks(&FRONT_ENDS) {
        return;
    }
    let scratch = Scratch::new();
    let ir = "target triple = \"spir64-unknown-unknown\"\ndefine spir_kernel void @k() {\n  ret void\n}\n";
    let pasted = [
        (
            "fenced.ll",
            format!("```llvm\n{ir}```\n"),
            "remove the Markdown fence",
        ),
        (
            "spaced.ll",
            ir.replace("  ret", "\u{a0}\u{a0}ret"),
            "retype U+00A0",
        ),
        (
            "fenced.cl",
            "```c\nkernel void k() {}\n```\n".to_owned(),
            "remove the Markdown fence",
        ),
    ];
    for (name, text, remedy) in pasted {
        scratch.write(name, text);
        let result = scratch.check(format!(
            "launch = {{ groups = 1, group_size = 1 }}\nkernel.file = '{name}'"
        ));
        assert_result(&result, "invalid-kernel", &[name, remedy]);
    }
}

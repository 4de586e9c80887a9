//! OpenCL C and LLVM IR, and tools that are missing or misbehave.

use std::fs;
use std::os::unix::fs::symlink;

use crate::support::{FRONT_ENDS, Scratch, assert_result, lacks, repository};

fn opencl_case(source: &str, keys: &str) -> String {
    format!(
        "[kernel]\nopencl = '''\n{source}\n'''\n{keys}\n[launch]\ngroups = 1\ngroup_size = 1\n\
         [buffers.out]\ntype = 'i32'\nlen = 1\nexpect = 42\n"
    )
}

#[test]
fn a_missing_tool_is_named_with_its_package() {
    let (status, results) = Scratch::bare().results(&["cases/array_in_struct.toml"]);
    assert_result(&results[0], "unsupported", &["apt install clang-15 llvm-spirv-15"]);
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
    let (_, results) = scratch.results(&["check", "cases/saturating_sum.toml", "cases/array_in_struct.toml"]);
    assert_result(&results[0], "frontend-crashed", &["Assertion", "saturating_sum.cl", "llvm-spirv-15 "]);
    assert_result(&results[1], "pass", &[]);
    assert_result(&scratch.result(&["check", "reports/saturating_sum/case.toml"]), "frontend-crashed", &[]);
}

#[test]
fn a_syntax_error_points_into_the_case() {
    if lacks(&FRONT_ENDS) {
        return;
    }
    let case = opencl_case("kernel void k(global int *out) {\n  out[0] = answer;\n}", "args = ['out']");
    assert_result(&Scratch::new().check(case), "invalid-kernel", &["case.toml:4: ", "'answer'"]);
}

#[test]
fn options_and_includes_reach_the_compiler() {
    if lacks(&FRONT_ENDS) {
        return;
    }
    let scratch = Scratch::new();
    scratch.write("forty.h", "#define FORTY 40\n");
    let source = "#include \"forty.h\"\nkernel void k(global int *out) { out[0] = FORTY + N; }";
    assert_result(&scratch.check(opencl_case(source, "args = ['out']\ncompile_options = '-DN=2'")), "pass", &[]);
    let unknown = opencl_case(source, "args = ['out']\ncompile_options = '-DN=2 --fast'");
    assert_result(&scratch.check(unknown), "invalid-case", &["compile_options"]);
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
fn the_example_in_the_manual_runs() {
    if lacks(&FRONT_ENDS) {
        return;
    }
    let page = fs::read_to_string(repository().join("docs/cases.md")).unwrap();
    let example = page.split("```toml").nth(1).unwrap().split("```").next().unwrap();
    assert_result(&Scratch::new().check(example), "pass", &[]);
}

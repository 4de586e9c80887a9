//! Kernels in OpenCL C and in LLVM IR, and front-end tools that are missing or misbehave.

use std::fs;
use std::os::unix::fs::symlink;

use crate::support::{FRONT_ENDS, IGC, NEW_LLVM, Scratch, assert_contains, assert_result, lacks};

/// Makes a case whose kernel must store 42 in `out`. `keys` are the other keys of `[kernel]`.
fn opencl_case(source: &str, keys: &str) -> String {
    format!(
        "[kernel]\nopencl = '''\n{source}\n'''\n{keys}\n[launch]\ngroups = 1\ngroup_size = 1\n\
         [buffers.out]\ntype = 'i32'\nlen = 1\nexpect = 42\n"
    )
}

#[test]
fn a_missing_tool_is_named_with_its_package() {
    let scratch = Scratch::without_tools();
    let results = scratch.results(&["cases/array_in_struct.toml", "--shrink-time=300"]);
    let remedy = "apt install clang-15 llvm-spirv-15";
    assert_result(&results.all[0], "unsupported", &[remedy]);
    assert_eq!(results.status, 3);
}

#[test]
fn a_tool_that_writes_no_module_does_not_pass() {
    let scratch = Scratch::without_tools();
    fs::create_dir(scratch.path("bin")).unwrap();
    for tool in ["bin/llvm-as-15", "bin/llvm-spirv-15"] {
        symlink("/bin/true", scratch.path(tool)).unwrap();
    }
    let result = scratch.result(&["check", "cases/hand_built_copy_mended.toml"]);
    assert_result(&result, "frontend-crashed", &["meaningless"]);
}

#[test]
fn a_dying_translator_is_reported_and_the_next_case_runs() {
    if lacks(&FRONT_ENDS) {
        return;
    }
    let scratch = Scratch::new();
    let results = scratch.results(&[
        "check",
        "cases/saturating_sum.toml",
        "cases/array_in_struct.toml",
    ]);
    let mentions = ["Assertion", "saturating_sum.ll", "llvm-spirv-15 "];
    assert_result(&results.all[0], "frontend-crashed", &mentions);
    assert_result(&results.all[1], "pass", &[]);

    let reduced = scratch.read("reports/saturating_sum/kernel.ll");
    assert_contains(&reduced, "sadd.sat");
    assert!(!reduced.contains("load"), "{reduced}");
    assert!(!reduced.contains("store"), "{reduced}");

    let issue = scratch.read("reports/saturating_sum/issue.md");
    assert_contains(&issue, "SPIRV-LLVM-Translator/issues");

    let rerun = scratch.result(&["check", "reports/saturating_sum/case.toml"]);
    assert_result(&rerun, "frontend-crashed", &[]);
}

#[test]
fn a_kernel_runs_in_every_form_that_the_tools_give_it() {
    if lacks(&FRONT_ENDS) || lacks(&["spirv-dis"]) {
        return;
    }
    let scratch = Scratch::new();
    let clang = "clang-15 -target spir64 -O2 -emit-llvm -Xclang -no-opaque-pointers \
                 cases/kernels/array_in_struct.cl";
    for (file, command) in [
        ("k.ll", &*format!("{clang} -S")),
        ("k.bc", &format!("{clang} -c")),
        ("k.spv", "llvm-spirv-15 k.bc"),
        ("numeric.spt", "llvm-spirv-15 --to-text k.spv"),
        ("disassembled.spt", "spirv-dis k.spv"),
    ] {
        let words: Vec<&str> = command.split(' ').chain(["-o", file]).collect();
        scratch.run_tool(words[0], &words[1..]);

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
    let result = Scratch::new().check(case);
    assert_result(&result, "invalid-kernel", &["case.toml:4: ", "'answer'"]);
}

#[test]
fn options_and_includes_reach_the_compiler() {
    if lacks(&FRONT_ENDS) {
        return;
    }
    let scratch = Scratch::new();
    scratch.write("forty.h", "#define FORTY 40\n");
    let source = "#include \"forty.h\"\nkernel void k(global int *out) { out[0] = FORTY + N; }";

    let case = opencl_case(source, "args = ['out']\ncompile_options = '-DN=2'");
    assert_result(&scratch.check(case), "pass", &[]);

    let case = opencl_case(source, "args = ['out']\ncompile_options = '-DN=2 --fast'");
    assert_result(&scratch.check(case), "invalid-case", &["compile_options"]);
}

#[test]
fn the_report_on_an_opencl_kernel_needs_neither_its_headers_nor_a_front_end() {
    if lacks(&FRONT_ENDS) || lacks(&IGC) {
        return;
    }
    let scratch = Scratch::new();
    // IGC loses this negation.
    scratch.write("turn.h", "#define TURN(a, n) rotate(a, -n)\n");
    let source = "#include \"turn.h\"\n\
                  kernel void k(global uint *out, uint a, uint n) { out[0] = TURN(a, n); }";
    let case = opencl_case(source, "args = ['out', { u32 = 336 }, { u32 = 3 }]");
    scratch.write("turn.toml", case);
    let result = scratch.result(&["turn.toml", "--device", "virtual"]);
    assert_result(&result, "diverged", &[]);

    assert_contains(&scratch.read("reports/turn/source.cl"), "TURN(a, n)");
    for case in ["reports/turn/original/case.toml", "reports/turn/case.toml"] {
        let result = Scratch::without_tools().check(scratch.read(case));
        assert_result(&result, "pass", &[]);
    }

    let rerun = scratch.result(&["reports/turn/case.toml", "--device", "virtual"]);
    assert_result(&rerun, "diverged", &[]);
}

#[test]
fn every_form_of_argument_arrives() {
    if lacks(&FRONT_ENDS) {
        return;
    }
    let source = "typedef struct { char tag; global int *from; short pair[2]; } Nested;
        kernel void k(global int *out, Nested n, float3 v, local int *scratch,
                      global int *none, global int *last) {
          scratch[1] = n.tag + *n.from + n.pair[1];
          out[0] = scratch[1] + (int)v.z + (none ? 100 : 0) + *last;
        }";
    let keys = "compile_options = '-cl-std=CL2.0'
        args = [
          'out',
          { struct = [{ i8 = -1 }, 'in', { i16 = [100, 'items + 2'] }] },
          { f32 = [0, 0, 10] },
          { local = 'i32', len = 2 },
          { null = true },
          { buffer = 'in', offset = 2 },
        ]";
    let case = opencl_case(source, keys) + "[buffers.in]\ntype = 'i32'\ndata = [5, 100, 25]";
    assert_result(&Scratch::new().check(case), "pass", &[]);
}

#[test]
fn a_pasted_fence_or_no_break_space_gets_its_remedy() {
    if lacks(&FRONT_ENDS) {
        return;
    }
    let scratch = Scratch::new();
    let ir = "target triple = \"spir64-unknown-unknown\"\n\
              define spir_kernel void @k() {\n  ret void\n}\n";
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

#[test]
fn the_hosts_options_find_headers_from_the_cases_folder_in_either_key() {
    if lacks(&FRONT_ENDS) {
        return;
    }
    let scratch = Scratch::new();
    scratch.write("host/my headers/forty.h", "#define FORTY 40\n");
    let source = "#include <forty.h>\nkernel void k(global int *out) { out[0] = FORTY + N; }";
    for key in ["compile_options", "build_options"] {
        let options = "-I \"my headers\" -D N=2 -cl-mad-enable -cl-intel-no-spill -Werror -cl-denorms-are-zero";
        let case = opencl_case(source, &format!("args = ['out']\n{key} = '{options}'"));
        scratch.write("host/case.toml", case);
        assert_result(&scratch.result(&["check", "host/case.toml"]), "pass", &[]);
    }
}

#[test]
fn a_translator_that_changes_the_meaning_is_blamed_only_if_the_other_disagrees() {
    if lacks(&FRONT_ENDS) || lacks(&NEW_LLVM) {
        return;
    }
    let mut scratch = Scratch::new();
    scratch.intercept_tool(
        "llvm-spirv-15",
        "if [ -z \"$INNER\" ] && [ \"$1\" != --version ]; then
            llvm-dis-15 | sed 's/ add / sub /' | llvm-as-15 | INNER=1 \"$0\" \"$@\"
            exit
        fi",
    );
    let source = "kernel void k(global int *out, int a) { out[0] = a + 2; }";
    let right = opencl_case(source, "args = ['out', { i32 = 40 }]");
    let mentions = [
        "llvm-spirv-15 made a module with the wrong result",
        "translator = \"llc\"",
    ];
    assert_result(&scratch.check(right), "frontend-crashed", &mentions);

    let wrong = opencl_case(source, "args = ['out', { i32 = 7 }]");
    assert_result(&scratch.check(wrong), "unexpected", &[]);
}

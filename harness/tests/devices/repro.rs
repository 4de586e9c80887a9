//! `repro.c`, compiled and run through the real loader on the virtual GPU.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::support::Need::*;
use crate::support::{
    Zediff, assert_contains, lacks, repository, shipped_case, virtual_gpu_library,
};

/// How a run of `repro.c` ended.
struct ReproRun {
    status: i32,
    output: String,
}

impl ReproRun {
    /// Asserts that the program checked this many elements, and found exactly one of them wrong.
    #[track_caller]
    fn assert_one_wrong_of(&self, elements: usize) {
        let Self { status, output } = self;
        assert_eq!(*status, 1, "{output}");
        assert_eq!(output.matches("WRONG").count(), 1, "{output}");
        assert_eq!(output.matches("expected").count(), elements, "{output}");
    }
}

/// Builds a report's program, which must give no warning with either compiler, and runs it.
/// `native_binary` is a file of machine code for it to run in place of the SPIR-V.
fn reproduce(report: &Path, native_binary: Option<&str>) -> ReproRun {
    for compiler in ["cc", "clang-15"] {
        let build = Command::new(compiler)
            .args(["-std=c99", "-O2", "-Wall", "-Wextra", "-Werror"])
            .args(["repro.c", "-o", "repro", "-lze_loader"])
            .current_dir(report)
            .output()
            .unwrap();
        let errors = String::from_utf8_lossy(&build.stderr);
        assert!(build.status.success(), "{errors}");
    }

    let output = Command::new(report.join("repro"))
        .args(native_binary)
        .current_dir(report)
        .env("ZE_ENABLE_ALT_DRIVERS", virtual_gpu_library())
        .env("ZEDIFF_CACHE", report.join("cache"))
        .env("ZE_ENABLE_VALIDATION_LAYER", "1")
        .output()
        .unwrap();
    ReproRun {
        status: output.status.code().unwrap(),
        output: String::from_utf8(output.stdout).unwrap(),
    }
}

fn lacks_tools() -> bool {
    lacks(&[CCompiler, Loader, Igc, FrontEnd])
}

#[test]
fn the_program_exits_with_1_on_the_miscompiled_code_and_with_0_on_correct_code() {
    if lacks_tools() {
        return;
    }
    let mut zediff = Zediff::new()
        .arg(shipped_case("early_exit"))
        .args(["--device=replay", "--json=-"]);
    zediff.run();
    let report = zediff.path("reports/early_exit");

    let recorded = reproduce(&report, Some("machine-code.rec"));
    assert_eq!(recorded.status, 1, "{}", recorded.output);
    assert_contains(
        &recorded.output,
        "dest[17]: expected 1, actual 0 (0x0)  WRONG",
    );

    let recompiled = reproduce(&report, None);
    assert_eq!(recompiled.status, 0, "{}", recompiled.output);
}

#[test]
fn the_program_shows_each_kind_of_bug() {
    if lacks_tools() {
        return;
    }
    let cases = [
        "igc/round_negative_zero",
        "igc/crash_vector_select",
        "igc/rotate_negated_buried",
        "struct_parameter",
    ];
    let mut zediff = Zediff::on("virtual").args(cases.map(shipped_case));
    for result in zediff.run().all {
        let report = zediff.report_folder(&result);
        let ReproRun { status, output } = reproduce(&report, None);
        assert_eq!(status, 1, "{result:#}\n{output}");
        assert!(output.contains("expected"), "{result:#}\n{output}");

        // On a slow machine, an alarm would end the program before the bug shows.
        let source = fs::read_to_string(report.join("repro.c")).unwrap();
        assert!(!source.contains("alarm("));
    }
}

/// Only the variable `wrong` meets a compiler bug. Each form of argument must arrive intact, and
/// the inexact sine must be accepted.
#[test]
fn the_program_passes_every_form_of_argument_and_accepts_what_the_specification_allows() {
    if lacks_tools() {
        return;
    }
    let case = r#"
        launch = { groups = 2, group_size = 4, offset = 5 }
        buffers."a\"*/\n??/" = { type = "f32", len = 16, memory = "shared" }
        buffers.in = { type = "u32", len = 1000, iota = { start = 1, step = 3 } }
        [kernel]
        compile_options = "-cl-std=CL2.0"
        args = [
            "a\"*/\n??/",
            { struct = [{ i8 = 2 }, { buffer = "in", offset = 900 }] },
            { local = "u32", len = 4 },
            { null = true },
        ]
        opencl = """
        typedef struct { char n; ulong from; } Nested;
        kernel void k(global float *out, Nested nested, local uint *scratch, global int *none) {
            size_t i = get_global_id(0) - 5;
            global uint *from = (global uint *)nested.from;
            scratch[get_local_id(0)] = from[i] + (none ? 1 : 0);
            barrier(CLK_LOCAL_MEM_FENCE);
            out[i] = sin((float)scratch[3 - get_local_id(0)]);
            uint wrong = rotate(from[i], -from[i + 2]) >> 8;
            out[8 + i] = as_float(wrong | (i == 0 ? 0x3f000000 : 0x7fc00000));
        }"""
    "#;
    let mut zediff = Zediff::on("virtual").case("forms.toml", case);
    zediff
        .run()
        .assert_verdict("forms.toml", "diverged", "1 of 16");

    let report = zediff.path("reports/forms");
    let run = reproduce(&report, None);
    run.assert_one_wrong_of(16);
    assert_contains(&run.output, "a\"*/\n??/[8]: ");
    assert!(report.join("input-1.bin").exists());
}

/// The kernel folds each input into a checksum, which is right only if `repro.c` computes exactly
/// the same input as zediff. One more element meets a compiler bug, so that there is a report.
#[test]
fn the_program_computes_large_recipes_bit_for_bit_and_stores_none() {
    if lacks_tools() {
        return;
    }
    let recipes = [
        ("i8", "random = { seed = 1, min = -5, max = 100 }"),
        ("u64", "random = { seed = 2 }"),
        ("i16", "iota = { start = -7, step = 31 }"),
        ("f16", "random = { seed = 3, min = -0.001, max = 0.001 }"),
        ("f16", "iota = { start = -0.0, step = 1.25 }"),
        ("bf16", "iota = { start = -300, step = 0.5 }"),
        ("f32", "random = { seed = 4, min = -1e30, max = 3 }"),
        ("f32", "iota = { start = 1e-46, step = 1e-42 }"),
        ("f64", "random = { seed = 5, min = -2, max = 0.1 }"),
        ("f64", "iota = { start = 0.1, step = 0.3 }"),
    ];

    let len = 70_000;
    let mut buffers = String::new();
    let mut arguments = String::new();
    let mut parameters = String::new();
    let mut sums = String::new();
    for (index, (ty, recipe)) in recipes.into_iter().enumerate() {
        let bits: usize = ty.trim_start_matches(char::is_alphabetic).parse().unwrap();
        let words = len * bits / 32;
        buffers += &format!("buffers.b{index} = {{ type = '{ty}', len = {len}, {recipe} }}\n");
        arguments += &format!(", 'b{index}'");
        parameters += &format!(", global uint *b{index}");
        sums += &format!(
            "for (int i = 0; i < {words}; i++) out[{index}] = out[{index}] * 31 + b{index}[i];\n"
        );
    }
    let case = format!(
        "launch = {{ groups = 1, group_size = 1 }}
        buffers.out = {{ type = 'u32', len = 12, fill = 1 }}
        {buffers}
        kernel.args = ['out'{arguments}]
        kernel.opencl = '''
        kernel void k(global uint *out{parameters}) {{
            {sums}
            out[10] = rotate(out[10], -out[11]);
        }}'''"
    );

    let mut zediff = Zediff::on("virtual").case("recipes.toml", &case);
    zediff
        .run()
        .assert_verdict("recipes.toml", "diverged", "1 of 12");

    let report = zediff.path("reports/recipes");
    reproduce(&report, None).assert_one_wrong_of(12);
    for file in fs::read_dir(report).unwrap() {
        let name = file.unwrap().file_name().into_string().unwrap();
        assert!(!name.ends_with(".bin"), "{name}");
    }
}

#[test]
fn the_program_stores_addresses_in_buffers_and_checks_printed_text() {
    if lacks_tools() {
        return;
    }
    let rows = "launch = { groups = 1, group_size = 1 }
        buffers.a = { type = 'u32', data = [336, 3] }
        buffers.b = { type = 'u32', data = [0, 336, 3] }
        [buffers.rows]
        type = 'u64'
        len = 4
        pointers = [{ at = 0, buffer = 'a' }, { at = 8, buffer = 'b', offset = 1 }]
        [kernel]
        args = ['rows']
        opencl = '''
        kernel void k(global ulong *rows) {
            global uint *row = (global uint *)rows[get_global_id(0)];
            row[0] = rotate(row[0], -row[1]);
            rows[get_global_id(0) + 2] = (ulong)(row + 1);
        }'''";
    let printing = repository("harness/tests/devices/sources/print_wrong_value.toml");
    for shrinking in ["--no-shrink", "--shrink-time=60"] {
        let mut zediff = Zediff::new()
            .args(["--device=virtual", "--json=-", shrinking])
            .case("rows.toml", rows)
            .arg(&printing);
        let results = zediff.run();
        let run = |case| {
            let result = results.assert_verdict(case, "diverged", "");
            reproduce(&zediff.report_folder(result), None)
        };

        let stores = run("rows.toml");
        assert_eq!(stores.status, 1, "{}", stores.output);
        assert_eq!(
            stores.output.matches("WRONG").count(),
            1,
            "{}",
            stores.output
        );
        let text = run("print_wrong_value.toml");
        assert_eq!(text.status, 1, "{}", text.output);
        assert_contains(&text.output, "actual, which is WRONG:\nturned ");
    }
}

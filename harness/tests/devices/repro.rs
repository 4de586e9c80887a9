//! `repro.c`, compiled and run through the real loader on the virtual GPU.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::support::Need::*;
use crate::support::{Zediff, lacks, repository, virtual_gpu_library};

/// The exit status and the output of the report's program.
fn reproduce(report: &Path, native: Option<&str>) -> (i32, String) {
    for compiler in ["cc", "clang-15"] {
        let options = [
            "-std=c99",
            "-O2",
            "-Wall",
            "-Wextra",
            "-Werror",
            "repro.c",
            "-o",
            "repro",
            "-lze_loader",
        ];
        let built = Command::new(compiler)
            .args(options)
            .current_dir(report)
            .output()
            .unwrap();
        assert!(
            built.status.success(),
            "{}",
            String::from_utf8_lossy(&built.stderr)
        );
    }
    let mut repro = Command::new(report.join("repro"));
    repro
        .args(native)
        .current_dir(report)
        .env("ZE_ENABLE_ALT_DRIVERS", virtual_gpu_library());
    let output = repro
        .env("ZEDIFF_CACHE", report.join("cache"))
        .env("ZE_ENABLE_VALIDATION_LAYER", "1")
        .output()
        .unwrap();
    (
        output.status.code().unwrap(),
        String::from_utf8(output.stdout).unwrap(),
    )
}

fn lacks_tools() -> bool {
    lacks(&[CCompiler, Loader, Igc, FrontEnd])
}

#[test]
fn it_exits_with_1_on_the_faulty_machine_code_and_with_0_on_correct_code() {
    if lacks_tools() {
        return;
    }
    let mut zediff = Zediff::new()
        .args([repository("cases/early_exit.toml")])
        .args(["--device=replay", "--json=-"]);
    zediff.run();
    let report = zediff.folder.path().join("reports/early_exit");
    let (status, output) = reproduce(&report, Some("machine-code.rec"));
    assert!(
        status == 1 && output.contains("dest[17]: expected 1, actual 0 (0x0)  WRONG"),
        "{output}"
    );
    assert_eq!(reproduce(&report, None).0, 0);
}

#[test]
fn it_shows_each_kind_of_fault() {
    if lacks_tools() {
        return;
    }
    let cases = [
        "igc/round_negative_zero",
        "igc/crash_vector_select",
        "igc/rotate_negated_buried",
        "struct_parameter",
    ];
    let mut zediff =
        Zediff::on("virtual").args(cases.map(|name| repository(&format!("cases/{name}.toml"))));
    for result in zediff.run().all {
        let report = zediff
            .folder
            .path()
            .join(result["report"].as_str().unwrap());
        let (status, output) = reproduce(&report, None);
        assert!(
            status == 1 && output.contains("expected"),
            "{result:#}\n{output}"
        );
        // On a slow machine, an alarm would end the program before the fault shows.
        assert!(
            !fs::read_to_string(report.join("repro.c"))
                .unwrap()
                .contains("alarm(")
        );
    }
}

/// Only `wrong` meets a fault. All else must arrive and be accepted: each form of argument, and an inexact sine.
#[test]
fn it_passes_every_form_of_argument_and_accepts_what_the_specification_allows() {
    if lacks_tools() {
        return;
    }
    let case = r#"
        launch = { groups = 2, group_size = 4, offset = 5 }
        buffers."a\"*/\n??/" = { type = "f32", len = 16, memory = "shared" }
        buffers.in = { type = "u32", len = 1000, iota = { start = 1, step = 3 } }
        [kernel]
        compile_options = "-cl-std=CL2.0"
        args = ["a\"*/\n??/", { struct = [{ i8 = 2 }, { buffer = "in", offset = 900 }] }, { local = "u32", len = 4 }, { null = true }]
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
    zediff.run().expect("forms.toml", "diverged", "1 of 16");
    let report = zediff.folder.path().join("reports/forms");
    let (status, output) = reproduce(&report, None);
    assert_eq!(
        (
            status,
            output.matches("WRONG").count(),
            output.matches("expected").count()
        ),
        (1, 1, 16),
        "{output}"
    );
    assert!(output.contains("a\"*/\n??/[8]: ") && fs::exists(report.join("input-1.bin")).unwrap());
}

/// The kernel folds every input into a sum that must arrive exactly, beside one element that meets a fault.
#[test]
fn it_computes_large_recipes_bit_for_bit_and_stores_none() {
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
    let [mut buffers, mut arguments, mut parameters, mut sums]: [String; 4] = Default::default();
    for (index, (ty, recipe)) in recipes.into_iter().enumerate() {
        let words = 70_000
            * ty.trim_start_matches(char::is_alphabetic)
                .parse::<usize>()
                .unwrap()
            / 32;
        buffers += &format!("buffers.b{index} = {{ type = '{ty}', len = 70000, {recipe} }}\n");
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
        kernel void k(global uint *out{parameters}) {{ {sums} out[10] = rotate(out[10], -out[11]); }}'''"
    );
    let mut zediff = Zediff::on("virtual").case("recipes.toml", &case);
    zediff.run().expect("recipes.toml", "diverged", "1 of 12");
    let report = zediff.folder.path().join("reports/recipes");
    let (status, output) = reproduce(&report, None);
    assert_eq!(
        (
            status,
            output.matches("WRONG").count(),
            output.matches("expected").count()
        ),
        (1, 1, 12),
        "{output}"
    );
    assert!(
        fs::read_dir(report).unwrap().all(|file| !file
            .unwrap()
            .path()
            .to_str()
            .unwrap()
            .ends_with(".bin"))
    );
}

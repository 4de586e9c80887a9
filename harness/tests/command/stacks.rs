//! Kernels as real software stacks emit them, which need a recent LLVM, linking or earlier
//! launches, and `zediff new` on such kernels.

use crate::support::{
    FRONT_ENDS, IDLE, IGC, NEW_LLVM, Scratch, assert_contains, assert_result, lacks,
};

fn lacks_front_ends() -> bool {
    lacks(&FRONT_ENDS) || lacks(&NEW_LLVM)
}

/// Returns the result of `zediff check` on a shipped case with one text replaced.
fn check_edited(scratch: &Scratch, stack: &str, (old, new): (&str, &str)) -> serde_json::Value {
    let case = scratch.read(format!("cases/stacks/{stack}.toml"));
    assert!(case.contains(old));
    scratch.write("cases/stacks/edited.toml", case.replace(old, new));
    scratch.result(&["check", "cases/stacks/edited.toml"])
}

#[test]
fn what_new_prints_runs_as_it_is_from_any_folder() {
    if lacks_front_ends() {
        return;
    }
    let scratch = Scratch::new();
    for kernel in [
        "stacks/oneapi_jl.ll",
        "stacks/sycl.ll",
        "stacks/triton.spvasm",
        "kernels/array_in_struct.cl",
    ] {
        let case = scratch.run(&["new", &format!("cases/{kernel}")]).stdout;
        scratch.write("elsewhere/new.toml", &case);
        let result = scratch.result(&["check", "elsewhere/new.toml"]);
        assert_result(&result, "pass", &[]);

        if kernel.contains("oneapi") {
            let folder = scratch.path("").canonicalize().unwrap();
            insta::assert_snapshot!(case.replace(folder.to_str().unwrap(), "..."));
        }
    }
}

#[test]
fn new_lists_the_entry_points_and_takes_part_of_a_name() {
    let scratch = Scratch::without_tools();
    let new = "new cases/kernels/store_through_address.spvasm";

    let run = scratch.run_line(&format!("{new} --entry i64"));
    assert_contains(&run.stdout, "entry = \"by_i64\"");

    let run = scratch.run_line(new);
    run.assert_exit(0, &["# -> by_pointer", "#    by_i64"]);

    let run = scratch.run_line(&format!("{new} --entry absent"));
    run.assert_exit(2, &[]);
    assert_contains(&run.stderr, "by_i32");
}

#[test]
fn new_compiles_the_kernel_and_its_library_with_the_options_given() {
    if lacks(&FRONT_ENDS) {
        return;
    }
    let scratch = Scratch::new();
    scratch.write(
        "k.cl",
        "T width(void); kernel void k(global T *out) { out[get_global_id(0)] = width(); }",
    );
    scratch.write("library.cl", "T width(void) { return sizeof(T); }");
    let case = scratch
        .run(&[
            "new",
            "k.cl",
            "--link",
            "library.cl",
            "--compile-options",
            "-DT=short -O1",
        ])
        .stdout;
    assert_contains(&case, "\"i16\"");
    scratch.write("new.toml", case);
    assert_result(&scratch.result(&["check", "new.toml"]), "pass", &[]);
}

#[test]
fn an_import_may_have_other_types_of_pointer_than_its_definition() {
    if lacks(&FRONT_ENDS) {
        return;
    }
    let scratch = Scratch::new();
    scratch.write(
        "library.cl",
        "global int *second(global int *p) { *p = 0x3f800000; return p + 1; }",
    );
    let result = scratch.check(
        r#"
        [kernel]
        opencl = "global char *second(global float *p); kernel void k(global float *p) { second(p)[3] = 0x40; }"
        link = ["library.cl"]
        args = ["p"]
        [launch]
        groups = 1
        group_size = 1
        [buffers]
        p = { type = "f32", len = 2, expect = [1.0, 2.0] }
        "#,
    );
    assert_result(&result, "pass", &[]);
}

#[test]
fn a_library_and_the_earlier_launches_are_needed_and_used() {
    if lacks_front_ends() {
        return;
    }
    let scratch = Scratch::new();

    let no_library = ("link = ", "# ");
    let result = check_edited(&scratch, "chipstar", no_library);
    assert_result(&result, "invalid-kernel", &["device_library_clamp"]);

    let no_initialization = ("[[before]]\nentry = \"init_bias\"", "");
    let result = check_edited(&scratch, "chipstar", no_initialization);
    assert_result(&result, "unexpected", &[]);

    let no_binding = ("[[before]]\nentry = \"bind_bias\"\nargs = [\"bias\"]", "");
    let result = check_edited(&scratch, "chipstar", no_binding);
    assert_result(&result, "undefined", &["null"]);

    let other_translator = ("entry = \"add", "translator = 'llc'\nentry = \"add");
    let result = check_edited(&scratch, "chipstar", other_translator);
    assert_result(&result, "pass", &[]);
}

#[test]
fn ir_that_is_too_new_for_the_tools_names_a_package() {
    if lacks_front_ends() {
        return;
    }
    let old_translator = ("[kernel]", "[kernel]\ntranslator = 'llvm-spirv'");
    let result = check_edited(&Scratch::new(), "oneapi_jl", old_translator);
    assert_result(&result, "unsupported", &["too new", "llvm-22"]);

    let result = Scratch::without_tools().result(&["check", "cases/stacks/oneapi_jl.toml"]);
    assert_result(&result, "unsupported", &["llvm-22"]);

    let unknown_option = (
        "[kernel]",
        "[kernel]\ntranslator_options = '--no-such-option'",
    );
    let result = check_edited(&Scratch::new(), "oneapi_jl", unknown_option);
    assert_result(&result, "invalid-case", &["translator_options"]);
}

#[test]
fn a_bug_in_a_library_behind_earlier_launches_is_reduced() {
    if lacks_front_ends() || lacks(&IGC) {
        return;
    }
    let scratch = Scratch::new();
    let library =
        "int device_library_clamp(int value, int limit) { return rotate(limit, -value); }";
    scratch.write("cases/stacks/chipstar_library.cl", library);
    let case = scratch.read("cases/stacks/chipstar.toml");
    scratch.write("cases/stacks/bare.toml", case.replace("expect = ", "# "));

    let result = scratch.result(&[
        "cases/stacks/bare.toml",
        "--device=virtual",
        "--shrink-time=900",
    ]);
    assert_contains(result["signature"].as_str().unwrap(), "rotate");

    for case in ["reports/bare/case.toml", "reports/bare/original/case.toml"] {
        let result = Scratch::without_tools().check(scratch.read(case));
        assert_result(&result, "pass", &[]);

        let result = scratch.result(&[case, "--device=virtual", "--no-shrink"]);
        assert_result(&result, "diverged", &[]);
    }
}

#[test]
fn an_export_that_is_no_function_or_variable_is_refused() {
    let scratch = Scratch::without_tools();
    let head = "OpCapability Addresses\nOpCapability Kernel\nOpCapability Linkage\n\
                OpMemoryModel Physical64 OpenCL\n";
    let kernel = "OpEntryPoint Kernel %k \"k\"
        OpDecorate %f LinkageAttributes \"f\" Import
        %void = OpTypeVoid
        %signature = OpTypeFunction %void
        %f = OpFunction %void None %signature
        OpFunctionEnd
        %k = OpFunction %void None %signature
        %start = OpLabel
        %call = OpFunctionCall %void %f
        OpReturn
        OpFunctionEnd";
    // The library exports a label.
    let library = "OpDecorate %start LinkageAttributes \"f\" Export
        %void = OpTypeVoid
        %signature = OpTypeFunction %void
        %g = OpFunction %void None %signature
        %start = OpLabel
        OpReturn
        OpFunctionEnd";
    scratch.write("k.spvasm", format!("{head}{kernel}"));
    scratch.write("library.spvasm", format!("{head}{library}"));
    let run = scratch.run_line("new k.spvasm --link library.spvasm");
    run.assert_exit(
        2,
        &[
            "library.spvasm cannot be linked",
            "`f` is neither a function nor a global variable",
        ],
    );
}

#[test]
fn a_new_case_for_a_large_library_is_short() {
    let scratch = Scratch::without_tools();
    let module = IDLE.split("'''").nth(1).unwrap();
    let entry_points: String = (0..500)
        .map(|number| format!("OpEntryPoint Kernel %idle \"kernel_{number}_\"\n"))
        .collect();
    scratch.write(
        "library.spvasm",
        module.replace("OpEntryPoint Kernel %idle \"idle\"\n", &entry_points),
    );

    let run = scratch.run_line("new library.spvasm --entry kernel_7_");
    run.assert_exit(0, &[]);
    assert_eq!(run.stdout.matches("kernel_").count(), 1, "{}", run.stdout);

    scratch
        .run_line("new library.spvasm")
        .assert_exit(0, &["-> kernel_0_", "and 400 more"]);
    scratch
        .run_line("new library.spvasm --entry absent")
        .assert_exit(2, &["and 450 more"]);
}

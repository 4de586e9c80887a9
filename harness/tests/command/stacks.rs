//! Kernels as real stacks emit them: today's LLVM, linking, earlier launches, and `zediff new`.

use crate::support::{FRONT_ENDS, IDLE, IGC, NEW_LLVM, Scratch, assert_result, lacks};

fn lacks_front_ends() -> bool {
    lacks(&FRONT_ENDS) || lacks(&NEW_LLVM)
}

/// The result of `zediff check` on a shipped case with one text replaced.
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
        assert_result(
            &scratch.result(&["check", "elsewhere/new.toml"]),
            "pass",
            &[],
        );
        if kernel.contains("oneapi") {
            insta::assert_snapshot!(case.replace(
                scratch.path("").canonicalize().unwrap().to_str().unwrap(),
                "..."
            ));
        }
    }
}

#[test]
fn new_lists_the_entry_points_and_takes_part_of_a_name() {
    let scratch = Scratch::bare();
    let case = scratch
        .line("new cases/kernels/store_through_address.spvasm --entry i64")
        .stdout;
    assert!(case.contains("entry = \"by_i64\""), "{case}");
    scratch
        .line("new cases/kernels/store_through_address.spvasm")
        .expect(0, &["# -> by_pointer", "#    by_i64"]);
    let run = scratch.line("new cases/kernels/store_through_address.spvasm --entry absent");
    assert!(
        run.status == 2 && run.stderr.contains("by_i32"),
        "{}",
        run.stderr
    );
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
    assert!(case.contains("\"i16\""), "{case}");
    scratch.write("new.toml", case);
    assert_result(&scratch.result(&["check", "new.toml"]), "pass", &[]);
}

#[test]
fn a_library_and_the_earlier_launches_are_needed_and_used() {
    if lacks_front_ends() {
        return;
    }
    let scratch = Scratch::new();
    assert_result(
        &check_edited(&scratch, "chipstar", ("link = ", "# ")),
        "invalid-kernel",
        &["device_library_clamp"],
    );
    assert_result(
        &check_edited(
            &scratch,
            "chipstar",
            ("[[before]]\nentry = \"init_bias\"", ""),
        ),
        "unexpected",
        &[],
    );
    let unbound = ("[[before]]\nentry = \"bind_bias\"\nargs = [\"bias\"]", "");
    assert_result(
        &check_edited(&scratch, "chipstar", unbound),
        "undefined",
        &["null"],
    );
    assert_result(
        &check_edited(
            &scratch,
            "chipstar",
            ("entry = \"add", "translator = 'llc'\nentry = \"add"),
        ),
        "pass",
        &[],
    );
}

#[test]
fn ir_that_is_too_new_for_the_tools_names_a_package() {
    if lacks_front_ends() {
        return;
    }
    let old_translator = ("[kernel]", "[kernel]\ntranslator = 'llvm-spirv'");
    assert_result(
        &check_edited(&Scratch::new(), "oneapi_jl", old_translator),
        "unsupported",
        &["too new", "llvm-22"],
    );
    assert_result(
        &Scratch::bare().result(&["check", "cases/stacks/oneapi_jl.toml"]),
        "unsupported",
        &["llvm-22"],
    );
    let unknown = (
        "[kernel]",
        "[kernel]\ntranslator_options = '--no-such-option'",
    );
    assert_result(
        &check_edited(&Scratch::new(), "oneapi_jl", unknown),
        "invalid-case",
        &["translator_options"],
    );
}

#[test]
fn a_fault_in_a_library_behind_earlier_launches_is_reduced() {
    if lacks_front_ends() || lacks(&IGC) {
        return;
    }
    let scratch = Scratch::new();
    let library =
        "int device_library_clamp(int value, int limit) { return rotate(limit, -value); }";
    scratch.write("cases/stacks/chipstar_library.cl", library);
    scratch.write(
        "cases/stacks/bare.toml",
        scratch
            .read("cases/stacks/chipstar.toml")
            .replace("expect = ", "# "),
    );
    let result = scratch.result(&[
        "cases/stacks/bare.toml",
        "--device=virtual",
        "--shrink-time=900",
    ]);
    assert!(
        result["signature"].as_str().unwrap().contains("rotate"),
        "{result:#}"
    );
    for case in ["reports/bare/case.toml", "reports/bare/original/case.toml"] {
        assert_result(&Scratch::bare().check(scratch.read(case)), "pass", &[]);
        assert_result(
            &scratch.result(&[case, "--device=virtual", "--no-shrink"]),
            "diverged",
            &[],
        );
    }
}

#[test]
fn an_export_that_is_no_function_or_variable_is_refused() {
    let scratch = Scratch::bare();
    let head = "OpCapability Addresses\nOpCapability Kernel\nOpCapability Linkage\nOpMemoryModel Physical64 OpenCL\n";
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
    let library = "OpDecorate %start LinkageAttributes \"f\" Export
        %void = OpTypeVoid
        %signature = OpTypeFunction %void
        %g = OpFunction %void None %signature
        %start = OpLabel
        OpReturn
        OpFunctionEnd";
    scratch.write("k.spvasm", format!("{head}{kernel}"));
    scratch.write("library.spvasm", format!("{head}{library}"));
    let run = scratch.line("new k.spvasm --link library.spvasm");
    run.expect(
        2,
        &[
            "library.spvasm cannot be linked",
            "`f` is neither a function nor a global variable",
        ],
    );
}

#[test]
fn a_new_case_for_a_large_library_is_short() {
    let scratch = Scratch::bare();
    let module = IDLE.split("'''").nth(1).unwrap();
    let entries: String = (0..500)
        .map(|number| format!("OpEntryPoint Kernel %idle \"kernel_{number}_\"\n"))
        .collect();
    scratch.write(
        "library.spvasm",
        module.replace("OpEntryPoint Kernel %idle \"idle\"\n", &entries),
    );
    let chosen = scratch.line("new library.spvasm --entry kernel_7_");
    assert_eq!(
        (chosen.status, chosen.stdout.matches("kernel_").count()),
        (0, 1),
        "{}",
        chosen.stdout
    );
    scratch
        .line("new library.spvasm")
        .expect(0, &["-> kernel_0_", "and 400 more"]);
    scratch
        .line("new library.spvasm --entry absent")
        .expect(2, &["and 450 more"]);
}

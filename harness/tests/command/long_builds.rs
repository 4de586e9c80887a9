//! A build that takes long because the module is large does not count as a hang.

use crate::support::{FRONT_ENDS, IGC, Scratch, assert_contains, assert_result, lacks};

/// Sets up a compiler that never ends on a module which holds `name`, and `library.toml`. That case
/// has the kernels `wanted`, which it runs and whose body is `statement`, and `other`.
fn with_compiler_stalling_on(name: &str, statement: &str) -> Scratch {
    let mut scratch = Scratch::new();
    scratch.intercept_tool(
        "ocloc",
        &format!("grep -qs {name} module.spv && exec sleep 100000"),
    );
    let case = format!(
        "launch = {{ groups = 1, group_size = 1 }}
        buffers.a = {{ type = 'u32', len = 2, fill = 1 }}
        [kernel]
        entry = 'wanted'
        args = ['a']
        compile_options = '-g'
        opencl = '''
            kernel void wanted(global uint *a) {{ {statement}; }}
            kernel void other(global uint *a) {{ a[0] = popcount(a[1]); }}
        '''"
    );
    scratch.write("library.toml", case);
    scratch
}

#[test]
fn the_kernel_is_tried_alone_before_the_build_counts_as_hung() {
    if lacks(&FRONT_ENDS) || lacks(&IGC) {
        return;
    }
    for (statement, verdict) in [
        ("a[0] = rotate(a[0], -a[1])", "diverged"),
        ("a[0] = 7", "pass"),
    ] {
        let scratch = with_compiler_stalling_on("other", statement);
        let result = scratch.result(&[
            "library.toml",
            "--device=virtual",
            "--timeout=3",
            "--no-shrink",
        ]);
        assert_result(&result, verdict, &[]);
        assert_contains(result["warnings"][0].as_str().unwrap(), "tested alone");
    }
}

#[test]
fn a_hang_on_the_kernel_alone_counts_and_its_rerun_line_gives_it_again() {
    if lacks(&FRONT_ENDS) || lacks(&IGC) {
        return;
    }
    let scratch = with_compiler_stalling_on("wanted", "a[0] = 7");
    // The timeout below could end a front end instead of the build, so the case gets SPIR-V.
    let compile = "echo 'kernel void wanted() {} kernel void other() {}' | \
                   clang-15 -c -x cl -target spir64 -emit-llvm -Xclang -no-opaque-pointers - -o - \
                   | llvm-spirv-15 -o k.spv";
    scratch.shell(compile).assert_exit(0, &[]);
    scratch.write(
        "library.toml",
        "launch = { groups = 1, group_size = 1 }\nkernel = { file = 'k.spv', entry = 'wanted' }",
    );

    let run = scratch
        .run_line("library.toml --device=virtual --timeout=0.5 --step-limit=1000 --no-shrink");
    let rerun = "zediff reports/library/case.toml --device virtual --timeout 0.5 --step-limit 1000";
    run.assert_exit(1, &["hung", rerun]);

    let issue = scratch.read("reports/library/issue.md");
    assert_contains(&issue, "`ocloc` is still running after 1 s");
    assert_contains(&scratch.read("reports/library/repro.c"), "alarm(1);");

    let run = scratch.shell(&format!("{rerun} --no-shrink"));
    run.assert_exit(1, &["hung"]);
}

//! A build that is long because the module is large is no hang.

use crate::support::{FRONT_ENDS, IGC, Scratch, assert_result, lacks};

/// A case for the first of two kernels, on a compiler that never ends for a module that holds this name.
fn stalling_on(name: &str, statement: &str) -> Scratch {
    let mut scratch = Scratch::new();
    scratch.intercept(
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

const RUN: [&str; 4] = [
    "library.toml",
    "--device=virtual",
    "--timeout=3",
    "--no-shrink",
];

#[test]
fn the_kernel_is_tried_alone_before_the_compiler_is_accused() {
    if lacks(&FRONT_ENDS) || lacks(&IGC) {
        return;
    }
    for (statement, verdict) in [
        ("a[0] = rotate(a[0], -a[1])", "diverged"),
        ("a[0] = 7", "pass"),
    ] {
        let result = stalling_on("other", statement).result(&RUN);
        assert_result(&result, verdict, &[]);
        assert!(
            result["warnings"][0]
                .as_str()
                .unwrap()
                .contains("tested alone"),
            "{result:#}"
        );
    }
}

#[test]
fn a_hang_on_the_kernel_alone_counts_and_its_rerun_line_gives_it_again() {
    if lacks(&FRONT_ENDS) || lacks(&IGC) {
        return;
    }
    let scratch = stalling_on("wanted", "a[0] = 7");
    // With a front end, so short a timeout could end that instead.
    let module = "clang-15 -c -x cl -target spir64 -emit-llvm -Xclang -no-opaque-pointers - -o - | llvm-spirv-15 -o k.spv";
    scratch
        .shell(&format!(
            "echo 'kernel void wanted() {{}} kernel void other() {{}}' | {module}"
        ))
        .expect(0, &[]);
    scratch.write(
        "library.toml",
        "launch = { groups = 1, group_size = 1 }\nkernel = { file = 'k.spv', entry = 'wanted' }",
    );
    let run =
        scratch.line("library.toml --device=virtual --timeout=0.5 --step-limit=1000 --no-shrink");
    let rerun = "zediff reports/library/case.toml --device virtual --timeout 0.5 --step-limit 1000";
    run.expect(1, &["hung", rerun]);
    assert!(
        scratch
            .read("reports/library/issue.md")
            .contains("`ocloc` is still running after 1 s")
    );
    assert!(
        scratch
            .read("reports/library/repro.c")
            .contains("alarm(1);")
    );
    scratch
        .shell(&format!("{rerun} --no-shrink"))
        .expect(1, &["hung"]);
}

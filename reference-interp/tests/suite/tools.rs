//! The outside programs that some tests use.

use std::io::Write;
use std::process::{Command, Stdio};

const CLANG: &str = "clang-15";
const TRANSLATOR: &str = "llvm-spirv-15";

/// The tools that [`compile`] needs.
pub const FRONT_END: [&str; 2] = [CLANG, TRANSLATOR];

const CLANG_OPTIONS: &str = "-target spir64 -cl-std=CL2.0 -Xclang -no-opaque-pointers \
    -Xclang -finclude-default-header -c -emit-llvm -x cl - -o -";

/// Whether the tools are installed. If not, the test says that it skipped, or fails under CI.
pub fn are_installed(tools: &[&str]) -> bool {
    for tool in tools {
        if Command::new(tool).arg("--version").output().is_err() {
            report_skip(&format!("{tool} is not installed"));
            return false;
        }
    }
    true
}

fn report_skip(why: &str) {
    assert!(std::env::var_os("CI").is_none(), "{why}");
    // Unlike eprintln, this is not captured by the test harness.
    std::io::stderr()
        .write_all(format!("skipped: {why}\n").as_bytes())
        .unwrap();
}

/// Runs a tool with `input` as its standard input, and returns its standard output.
pub fn pipe(tool: &str, arguments: &[&str], input: &[u8]) -> Result<Vec<u8>, String> {
    let mut child = Command::new(tool)
        .args(arguments)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();

    // The input is written from another thread, since the tool may first fill its output pipe.
    let mut stdin = child.stdin.take().unwrap();
    let output = std::thread::scope(|scope| {
        scope.spawn(move || stdin.write_all(input));
        child.wait_with_output().unwrap()
    });
    if !output.status.success() {
        let message = String::from_utf8_lossy(&output.stderr);
        return Err(format!("{tool}: {message}"));
    }
    Ok(output.stdout)
}

/// Compiles OpenCL C to a SPIR-V binary. `options` are passed to clang.
pub fn compile(source: &str, options: &str) -> Result<Vec<u8>, String> {
    let mut arguments: Vec<_> = CLANG_OPTIONS.split(' ').collect();
    arguments.extend(options.split_whitespace());
    let bitcode = pipe(CLANG, &arguments, source.as_bytes())?;

    let extensions = "--spirv-ext=+SPV_INTEL_subgroups,+SPV_INTEL_optnone";
    pipe(TRANSLATOR, &[extensions, "-", "-o", "-"], &bitcode)
}

//! The outside programs that some tests use.

use std::io::Write;
use std::process::{Command, Stdio};

/// Whether the tools are installed. If not, the test says that it skipped, or fails under CI.
pub fn have(tools: &[&str]) -> bool {
    let missing = tools
        .iter()
        .find(|tool| Command::new(tool).arg("--version").output().is_err());
    missing
        .inspect(|tool| skip(&format!("{tool} is not installed")))
        .is_none()
}

pub fn skip(why: &str) {
    assert!(std::env::var_os("CI").is_none(), "{why}");
    // Unlike eprintln, this is not captured by the test harness.
    std::io::stderr()
        .write_all(format!("skipped: {why}\n").as_bytes())
        .unwrap();
}

pub fn pipe(tool: &str, arguments: &[&str], input: &[u8]) -> Result<Vec<u8>, String> {
    let mut child = Command::new(tool)
        .args(arguments)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let mut stdin = child.stdin.take().unwrap();
    let output = std::thread::scope(|scope| {
        scope.spawn(move || stdin.write_all(input));
        child.wait_with_output().unwrap()
    });
    if output.status.success() {
        Ok(output.stdout)
    } else {
        Err(format!(
            "{tool}: {}",
            String::from_utf8_lossy(&output.stderr)
        ))
    }
}

pub const FRONT_END: [&str; 2] = ["clang-15", "llvm-spirv-15"];

pub fn compile(source: &str, options: &str) -> Result<Vec<u8>, String> {
    let fixed = "-target spir64 -cl-std=CL2.0 -Xclang -no-opaque-pointers -Xclang -finclude-default-header -c -emit-llvm -x cl - -o -";
    let bitcode = pipe(
        FRONT_END[0],
        &fixed
            .split(' ')
            .chain(options.split_whitespace())
            .collect::<Vec<_>>(),
        source.as_bytes(),
    )?;
    pipe(
        FRONT_END[1],
        &[
            "--spirv-ext=+SPV_INTEL_subgroups,+SPV_INTEL_optnone",
            "-",
            "-o",
            "-",
        ],
        &bitcode,
    )
}

//! Helpers that the tests share. `needs` finds what a test needs on this machine, `zediff` runs the
//! command, and `demand` checks cases that state their own verdict.

mod demand;
mod needs;
mod zediff;

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

pub use demand::Demand;
pub use needs::{Need, Runtime, lacks, new_igc, new_loader};
pub use zediff::{Results, Zediff};

/// Makes Intel's driver compile without a GPU, and execute nothing. The values 2 and 4 of
/// `SetCommandStreamReceiver` would open a socket.
pub const INTEL_DRIVER_WITHOUT_GPU: [(&str, &str); 5] = [
    ("NEOReadDebugKeys", "1"),
    ("SetCommandStreamReceiver", "1"),
    ("ProductFamilyOverride", "tgllp"),
    ("AUBDumpSubCaptureMode", "1"),
    ("AUBDumpFilterKernelName", "none"),
];

/// Returns the absolute form of a path that is relative to the root of the repository.
pub fn repository(path: &str) -> PathBuf {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap();
    root.join(path)
}

/// Returns the path of the case with this name under `cases/`.
pub fn shipped_case(name: &str) -> PathBuf {
    repository(&format!("cases/{name}.toml"))
}

/// Returns the folder of cases that must pass. Each tests one thing that a back end or the emulator
/// must get right.
pub fn conformance_cases() -> PathBuf {
    repository("harness/tests/devices/cases")
}

/// Returns the virtual GPU as a Level Zero driver. Cargo builds it beside the tests, as part of a
/// dependency.
pub fn virtual_gpu_library() -> PathBuf {
    let tests = env::current_exe().unwrap();
    tests.with_file_name("libzediff_virtual_gpu.so")
}

/// Builds a C file of the repository as a Level Zero driver that is based on the virtual GPU.
pub fn build_driver(source: &str, libraries: &[&str], output: &Path) {
    let virtual_gpu = virtual_gpu_library();
    let build = Command::new("cc")
        .args(["-shared", "-fPIC", "-Wall", "-Werror"])
        .arg(format!("-DVIRTUAL_GPU={virtual_gpu:?}"))
        .arg(repository(source))
        .arg("-Wl,--no-as-needed")
        .args(libraries)
        .arg(&virtual_gpu)
        .arg("-o")
        .arg(output)
        .status();
    assert!(build.unwrap().success());
}

#[track_caller]
pub fn assert_contains(text: &str, part: &str) {
    assert!(text.contains(part), "no `{part}` in {text}");
}

/// Makes a case whose kernel has this name and stores 7.
pub fn store_seven(entry: &str) -> String {
    format!(
        r#"
        launch = {{ groups = 1, group_size = 1 }}
        buffers.out = {{ type = "i32", len = 1, memory = "shared" }}
        [kernel]
        args = ["out"]
        spirv = """
            OpCapability Addresses
            OpCapability Kernel
            OpMemoryModel Physical64 OpenCL
            OpEntryPoint Kernel %kernel "{entry}"
            %void = OpTypeVoid
            %i32 = OpTypeInt 32 0
            %pointer = OpTypePointer CrossWorkgroup %i32
            %signature = OpTypeFunction %void %pointer
            %seven = OpConstant %i32 7
            %kernel = OpFunction %void None %signature
            %out = OpFunctionParameter %pointer
            %start = OpLabel
            OpStore %out %seven Aligned 4
            OpReturn
            OpFunctionEnd
        """
        "#
    )
}

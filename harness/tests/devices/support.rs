//! Running the command, and finding what a test needs.

use std::ffi::OsStr;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, thread};

use serde_json::Value;
use tempfile::TempDir;

/// Something that only some machines have.
#[derive(Clone, Copy, Debug)]
pub enum Need {
    Igc,
    FrontEnd,
    CCompiler,
    Loader,
    NewLoader,
    IntelDriver,
    NewLlvm,
    OpenClHeaders,
    OpenCl(Runtime),
}

#[derive(Clone, Copy, Debug)]
pub enum Runtime {
    IntelCpu,
    NewPocl,
    /// It takes no SPIR-V.
    DebianPocl,
}

impl Runtime {
    /// For OCL_ICD_VENDORS.
    pub fn vendors(self) -> PathBuf {
        match self {
            Self::IntelCpu => from_conda("intel-opencl-rt").join("etc/OpenCL/vendors"),
            Self::NewPocl => from_conda("pocl-cpu").join("etc/OpenCL/vendors"),
            Self::DebianPocl => "/etc/OpenCL/vendors/pocl.icd".into(),
        }
    }
}

/// Where `scripts/install-from-conda` puts a package.
fn from_conda(package: &str) -> PathBuf {
    env::var_os("ZEDIFF_TOOLS")
        .map_or(repository("target/tools"), PathBuf::from)
        .join(package)
}

impl Need {
    fn is_met(self) -> bool {
        let on_path = |name: &str| {
            env::split_paths(&env::var_os("PATH").unwrap()).any(|folder| folder.join(name).exists())
        };
        let has_library = |name| Path::new("/usr/lib/x86_64-linux-gnu").join(name).exists();
        match self {
            Self::Igc => on_path("ocloc") && on_path("iga64"),
            Self::FrontEnd => on_path("clang-15") && on_path("llvm-spirv-15"),
            Self::CCompiler => {
                on_path("cc") && Path::new("/usr/include/level_zero/ze_ddi.h").exists()
            }
            Self::Loader => {
                has_library("libze_loader.so.1") && has_library("libze_validation_layer.so.1")
            }
            Self::NewLoader => new_loader().is_some(),
            Self::NewLlvm => on_path("llc-22"),
            Self::OpenClHeaders => {
                Path::new("/usr/include/CL/cl.h").exists() && has_library("libOpenCL.so")
            }
            Self::OpenCl(runtime) => has_library("libOpenCL.so.1") && runtime.vendors().exists(),
            // What it does with each module was measured on this release.
            Self::IntelDriver => has_library("libze_intel_gpu.so.1.3.24595"),
        }
    }
}

/// Whether the test must be skipped. Under CI nothing may be.
pub fn lacks(needs: &[Need]) -> bool {
    let missing: Vec<_> = needs.iter().filter(|need| !need.is_met()).collect();
    if !missing.is_empty() {
        assert!(env::var_os("CI").is_none(), "CI lacks {missing:?}");
        // Unlike `eprintln!`, this gets past the test runner's capture.
        let notice = format!(
            "skipped {}: needs {missing:?}\n",
            thread::current().name().unwrap_or("a test")
        );
        io::stderr().write_all(notice.as_bytes()).unwrap();
    }
    !missing.is_empty()
}

/// The folder of a Level Zero loader that has `zeInitDrivers`.
pub fn new_loader() -> Option<PathBuf> {
    Some(from_conda("level-zero").join("lib")).filter(|lib| lib.join("libze_loader.so.1").exists())
}

/// Cargo builds it beside the tests, as part of a dependency.
pub fn virtual_gpu_library() -> PathBuf {
    env::current_exe()
        .unwrap()
        .with_file_name("libzediff_virtual_gpu.so")
}

pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .parent()
        .unwrap()
        .join(path)
}

/// `zediff`, in a folder of its own.
pub struct Zediff {
    pub folder: TempDir,
    command: Command,
}

impl Zediff {
    pub fn new() -> Self {
        let (folder, mut command) = (
            tempfile::tempdir().unwrap(),
            Command::new(env!("CARGO_BIN_EXE_zediff")),
        );
        command
            .current_dir(&folder)
            .env("ZEDIFF_CACHE", folder.path().join("cache"));
        Self { folder, command }
    }

    pub fn on(device: &str) -> Self {
        Self::new().args([
            "--device",
            device,
            "--no-shrink",
            "--jobs",
            "1",
            "--json",
            "-",
        ])
    }

    pub fn args(mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.command.args(args);
        self
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    pub fn validated(self) -> Self {
        self.env("ZE_ENABLE_VALIDATION_LAYER", "1")
            .env("ZE_ENABLE_PARAMETER_VALIDATION", "1")
    }

    /// The loader takes this driver and no other.
    pub fn driver(self, library: &Path) -> Self {
        self.validated().env("ZE_ENABLE_ALT_DRIVERS", library)
    }

    pub fn file(self, name: &str, contents: impl AsRef<[u8]>) -> Self {
        fs::write(self.folder.path().join(name), contents).unwrap();
        self
    }

    pub fn case(self, name: &str, text: &str) -> Self {
        self.file(name, text).args([name])
    }

    pub fn stdout(mut self) -> String {
        String::from_utf8(self.command.output().unwrap().stdout).unwrap()
    }

    /// It may be run again, in the same folder.
    pub fn run(&mut self) -> Results {
        let output = self.command.output().unwrap();
        let summary: Value = serde_json::from_slice(&output.stdout)
            .unwrap_or_else(|error| panic!("{error}\n{}", String::from_utf8_lossy(&output.stderr)));
        Results {
            status: output.status.code().unwrap(),
            all: summary["results"].as_array().unwrap().clone(),
        }
    }
}

#[derive(Debug)]
pub struct Results {
    pub status: i32,
    pub all: Vec<Value>,
}

impl Results {
    /// Asserts a case's verdict and some words of its message, and gives its result.
    #[track_caller]
    pub fn expect(&self, case: &str, verdict: &str, words: &str) -> &Value {
        let result = self
            .all
            .iter()
            .find(|result| result["case"].as_str().unwrap().ends_with(case))
            .unwrap();
        assert!(
            result["verdict"] == verdict
                && result["message"].as_str().unwrap_or("").contains(words),
            "{result:#}"
        );
        result
    }

    /// Every case of `tests/devices/cases` passed, on a device with these words in its description.
    #[track_caller]
    pub fn expect_passes_on(&self, words: &str) {
        for file in fs::read_dir(own_cases()).unwrap() {
            let result = self.expect(file.unwrap().file_name().to_str().unwrap(), "pass", "");
            assert!(
                result["device"].as_str().unwrap().contains(words),
                "{result:#}"
            );
        }
    }
}

/// Cases that must pass, each on one thing that a back end or the emulator must get right.
pub fn own_cases() -> PathBuf {
    repository("harness/tests/devices/cases")
}

/// A case whose kernel, of this name, stores 7.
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

//! Finds the tools and drivers that only some machines have, and skips a test that lacks them.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::{env, thread};

use super::repository;

/// Something that a test needs.
#[derive(Clone, Copy, Debug)]
pub enum Need {
    /// Intel's compiler for GPUs, and its disassembler.
    Igc,
    /// A release of that compiler which knows today's GPUs.
    NewIgc,
    /// The tools that compile OpenCL C to SPIR-V.
    FrontEnd,
    /// The assembler of SPIRV-Tools.
    Assembler,
    /// A C compiler, and the Level Zero headers.
    CCompiler,
    /// The system's Level Zero loader, and its validation layer.
    Loader,
    /// A Level Zero loader that has `zeInitDrivers`.
    NewLoader,
    /// Intel's Level Zero driver for GPUs.
    IntelDriver,
    /// An LLVM that has its own SPIR-V back end.
    NewLlvm,
    /// What it takes to build a program that calls OpenCL.
    OpenClHeaders,
    /// What runs the scripts that write cases.
    Python,
    OpenCl(Runtime),
}

/// An OpenCL runtime for this machine's processor.
#[derive(Clone, Copy, Debug)]
pub enum Runtime {
    IntelCpu,
    NewPocl,
    /// Debian's PoCL, which takes no SPIR-V.
    DebianPocl,
}

impl Runtime {
    /// Returns the value of `OCL_ICD_VENDORS` that selects this runtime alone.
    pub fn icd_vendors(self) -> PathBuf {
        match self {
            Self::IntelCpu => conda_package("intel-opencl-rt").join("etc/OpenCL/vendors"),
            Self::NewPocl => conda_package("pocl-cpu").join("etc/OpenCL/vendors"),
            Self::DebianPocl => "/etc/OpenCL/vendors/pocl.icd".into(),
        }
    }
}

impl Need {
    fn is_met(self) -> bool {
        match self {
            Self::Igc => has_program("ocloc") && has_program("iga64"),
            Self::NewIgc => new_igc().join("usr/lib").exists(),
            Self::FrontEnd => has_program("clang-15") && has_program("llvm-spirv-15"),
            Self::Assembler => has_program("spirv-as"),
            Self::CCompiler => has_program("cc") && has_header("level_zero/ze_ddi.h"),
            Self::Loader => {
                has_library("libze_loader.so.1") && has_library("libze_validation_layer.so.1")
            }
            Self::NewLoader => new_loader().is_some(),
            // The tests expect what this very release of the driver does with each module.
            Self::IntelDriver => has_library("libze_intel_gpu.so.1.3.24595"),
            Self::NewLlvm => has_program("llc-22"),
            Self::Python => has_program("python3"),
            Self::OpenClHeaders => has_header("CL/cl.h") && has_library("libOpenCL.so"),
            Self::OpenCl(runtime) => {
                has_library("libOpenCL.so.1") && runtime.icd_vendors().exists()
            }
        }
    }
}

/// Whether one of the needs is not met. If so, this prints that the test is skipped, or fails the
/// test under CI.
pub fn lacks(needs: &[Need]) -> bool {
    let missing: Vec<_> = needs.iter().filter(|need| !need.is_met()).collect();
    if missing.is_empty() {
        return false;
    }
    assert!(env::var_os("CI").is_none(), "CI lacks {missing:?}");

    let thread = thread::current();
    let test = thread.name().unwrap_or("a test");
    let notice = format!("skipped {test}: needs {missing:?}\n");
    // Unlike `eprintln!`, this gets past the test runner's capture.
    io::stderr().write_all(notice.as_bytes()).unwrap();
    true
}

/// Returns the folder of a Level Zero loader that has `zeInitDrivers`, if one is installed.
pub fn new_loader() -> Option<PathBuf> {
    let folder = conda_package("level-zero").join("lib");
    if !folder.join("libze_loader.so.1").exists() {
        return None;
    }
    Some(folder)
}

/// Returns the folder into which `just newer-igc` unpacks.
pub fn new_igc() -> PathBuf {
    tools_folder().join("newer-igc")
}

/// Returns the folder in which `scripts/install-from-conda` puts a package.
fn conda_package(package: &str) -> PathBuf {
    tools_folder().join(package)
}

fn tools_folder() -> PathBuf {
    env::var_os("ZEDIFF_TOOLS").map_or(repository("target/tools"), PathBuf::from)
}

fn has_program(name: &str) -> bool {
    let path = env::var_os("PATH").unwrap();
    env::split_paths(&path).any(|folder| folder.join(name).exists())
}

fn has_library(name: &str) -> bool {
    Path::new("/usr/lib/x86_64-linux-gnu").join(name).exists()
}

fn has_header(name: &str) -> bool {
    Path::new("/usr/include").join(name).exists()
}

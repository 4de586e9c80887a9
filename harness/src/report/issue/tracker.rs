//! Chooses the issue tracker that a finding belongs in.

use crate::device::Vendor;
use crate::oracle::DecidedBy;
use crate::results::{CaseResult, Finding};
use crate::verdict::{Status, Verdict};

const COMPUTE_RUNTIME: &str =
    "https://github.com/intel/compute-runtime/issues (the form for Linux GPU drivers)";
const IGC: &str = "https://github.com/intel/intel-graphics-compiler/issues";
const INTEL_LLVM: &str = "https://github.com/intel/llvm/issues";
const LLVM: &str = "https://github.com/llvm/llvm-project/issues";
const NVIDIA: &str = "https://developer.nvidia.com/nvidia_bug/add";
const POCL: &str = "https://github.com/pocl/pocl/issues";
const SPIRV_TRANSLATOR: &str = "https://github.com/KhronosGroup/SPIRV-LLVM-Translator/issues";
const UNKNOWN: &str = "the bug tracker of the driver's vendor";

/// Where to file a finding.
pub struct Tracker {
    pub address: &'static str,
    /// Why the finding belongs there.
    pub reason: &'static str,
}

impl Tracker {
    fn new(address: &'static str, reason: &'static str) -> Self {
        Self { address, reason }
    }

    pub fn for_finding(result: &CaseResult, finding: &Finding) -> Self {
        let device = match &result.device {
            Some(device) if result.assessment.decided_by != DecidedBy::Case => device,
            _ => return Self::for_front_end(result),
        };
        match device.vendor {
            Vendor::IntelGpu if device.is_real() => Self::for_intel_gpu_driver(result, finding),
            Vendor::IntelGpu => {
                Self::new(IGC, "the compiler alone shows it, with no driver involved")
            }
            Vendor::IntelCpu => Self::new(INTEL_LLVM, "Intel's CPU runtime is maintained there"),
            Vendor::Pocl => Self::new(POCL, "the runtime is PoCL"),
            Vendor::Nvidia => Self::new(NVIDIA, "the driver is NVIDIA's"),
            Vendor::Other => Self::new(UNKNOWN, "zediff does not know this driver"),
        }
    }

    /// Chooses for a crash in one of the tools that make SPIR-V.
    fn for_front_end(result: &CaseResult) -> Self {
        let mut diagnostics = result.assessment.diagnostics.iter();
        if diagnostics.any(|diagnostic| diagnostic.message.starts_with("llvm-spirv")) {
            Self::new(SPIRV_TRANSLATOR, "the translator fails on valid IR")
        } else {
            Self::new(LLVM, "one of LLVM's own tools fails")
        }
    }

    /// Chooses the compiler's tracker if anything points to the compiler, and otherwise that of
    /// the runtime around it.
    fn for_intel_gpu_driver(result: &CaseResult, finding: &Finding) -> Self {
        let assessment = &result.assessment;
        let passes_unoptimized = finding
            .unoptimized
            .is_some_and(|verdict| verdict.status() == Status::Clean);
        let mentions_igc = assessment
            .diagnostics
            .iter()
            .any(|diagnostic| diagnostic.message.contains("libigc"));

        if passes_unoptimized {
            Self::new(IGC, "it goes away with the optimiser off")
        } else if assessment.verdict == Verdict::BuildFailed || mentions_igc {
            Self::new(IGC, "the compiler fails")
        } else {
            let reason = "nothing shows that the bug is in the compiler alone";
            Self::new(COMPUTE_RUNTIME, reason)
        }
    }
}

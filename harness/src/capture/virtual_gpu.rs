//! Serves the builds and launches of a program whose device is the virtual GPU.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use parking_lot::Mutex;
use zediff_interposer::protocol::virtual_gpu::{
    Attempt, Built, Launch, Launched, ModuleId, Properties, Violation,
};
use zediff_level_zero::Code;
use zediff_virtual_gpu::GpuTarget;
use zediff_virtual_gpu::extension::Limits;
use zediff_virtual_gpu::remote::{self, BuildFailure, Gpu};

use super::code_folder::NoCode;
use super::module::{Module, bits_of};
use crate::case::Ending;
use crate::device::{DeviceOutcome, Unavailable, igc, virtual_id};
use crate::{internal_error, interrupt};

/// Takes a warning for the user.
pub type Warn = Box<dyn Fn(&str) + Send + Sync>;

pub struct VirtualGpu {
    gpu: Gpu,
    modules: Mutex<HashMap<ModuleId, Arc<remote::Module>>>,
    modules_made: AtomicU64,
    /// Each warning is given once, however many processes give cause for it.
    warnings: Mutex<BTreeSet<String>>,
    violations: Mutex<BTreeSet<Violation>>,
    warn: Warn,
}

/// What came of a launch.
pub(super) struct Ran {
    pub answer: Attempt,
    pub ending: Ending,
    pub sub_group_size: Option<u32>,
    pub had_fresh_variables: bool,
}

impl Ran {
    fn failed(status: Code, reason: &str) -> Self {
        Self {
            answer: Attempt::Over(Launched {
                status: status.0,
                ..Launched::default()
            }),
            ending: Ending::Crashed(format!("in the program, the launch failed: {reason}")),
            sub_group_size: None,
            had_fresh_variables: false,
        }
    }
}

/// The modules of a build, and its log.
type Made = Result<(Vec<remote::Module>, String), BuildFailure>;

impl VirtualGpu {
    /// `prefix` is where IGC is installed, and `timeout` is for one build or launch.
    pub fn open(
        target: GpuTarget,
        prefix: Option<&Path>,
        timeout: Duration,
        cores: usize,
        warn: Warn,
    ) -> Result<Self, Unavailable> {
        let limits = Limits {
            time: timeout,
            cores: cores as u64,
            ..Limits::default()
        };
        let gpu = Gpu::open(target, prefix, limits, interrupt::is_asked)
            .map_err(|error| igc::unavailable(error, &virtual_id(target), prefix))?;
        Ok(Self {
            gpu,
            modules: Mutex::default(),
            modules_made: AtomicU64::new(0),
            warnings: Mutex::default(),
            violations: Mutex::default(),
            warn,
        })
    }

    pub fn properties(&self) -> Properties {
        self.gpu.properties()
    }

    pub(super) fn warnings(&self) -> Vec<String> {
        self.warnings.lock().iter().cloned().collect()
    }

    /// Compiles each part of a build, with its libraries linked in.
    pub(super) fn build(&self, parts: Result<Vec<Module>, NoCode>) -> Built {
        self.keep(|| {
            let refuse = |log| BuildFailure::new(Code::ERROR_MODULE_BUILD_FAILURE, log);
            let mut modules = Vec::new();
            let mut whole_log = String::new();
            for part in parts.map_err(refuse)? {
                let spirv = part.files.linked_spirv().map_err(refuse)?;
                let constants = part.constants.iter();
                let constants: Vec<_> = constants.map(|(id, it)| (*id, bits_of(it))).collect();
                let (module, log) = self.gpu.build(&spirv, &part.options, &constants)?;
                modules.push(module);
                whole_log += &log;
            }
            Ok((modules, whole_log))
        })
    }

    pub(super) fn load(&self, binary: &[u8]) -> Built {
        self.keep(|| Ok((self.gpu.load(binary)?, String::new())))
    }

    /// Keeps the modules that `make` gives, and describes them for the program.
    fn keep(&self, make: impl FnOnce() -> Made) -> Built {
        let made = internal_error::catch(make).unwrap_or_else(|error| {
            Err(BuildFailure::new(
                Code::ERROR_UNKNOWN,
                error.to_diagnostic(),
            ))
        });
        let (modules, log) = match made {
            Ok(made) => made,
            Err(BuildFailure { code, log, .. }) => {
                // These need no warning. The compiler's own failure gets a result, and a program
                // may try a native binary first and then fall back on SPIR-V.
                let is_ordinary = [
                    Code::ERROR_MODULE_BUILD_FAILURE,
                    Code::ERROR_INVALID_NATIVE_BINARY,
                ];
                if !is_ordinary.contains(&code) {
                    self.warn_once(format!(
                        "the program gets an error from the virtual GPU: {log}"
                    ));
                }
                return Built {
                    status: code.0,
                    log,
                    modules: Vec::new(),
                };
            }
        };

        let mut built = Built {
            log,
            ..Built::default()
        };
        for module in modules {
            let id = ModuleId(self.modules_made.fetch_add(1, Relaxed));
            built.modules.push(module.describe(id));
            self.modules.lock().insert(id, Arc::new(module));
        }
        built
    }

    pub(super) fn native_binary(&self, ids: &[ModuleId]) -> Vec<u8> {
        let modules = self.modules.lock();
        let found = ids.iter().filter_map(|id| modules.get(id));
        remote::native_binary(&Vec::from_iter(found.map(Arc::as_ref)))
    }

    pub(super) fn destroy(&self, id: ModuleId) {
        self.modules.lock().remove(&id);
    }

    pub(super) fn launch(&self, launch: &Launch) -> Ran {
        let module = self.modules.lock().get(&launch.module).cloned();
        let outcome = match internal_error::catch(|| self.gpu.launch(module.as_ref()?, launch)) {
            Ok(Some(outcome)) => outcome,
            Ok(None) => {
                let reason = "the process that built the kernel has ended";
                return Ran::failed(Code::ERROR_DEVICE_LOST, reason);
            }
            Err(error) => {
                return Ran::failed(Code::ERROR_UNKNOWN, &error.to_diagnostic().to_string());
            }
        };
        if outcome.needed_non_resident {
            self.warn_of_violation(Violation::NotResident, &outcome.kernel);
        }

        let first_store = outcome
            .notes
            .unmapped_stores
            .first()
            .map(|(address, _)| *address);
        let ending = ending_of(&outcome.launched, first_store);
        let answer = if !outcome.missed.is_empty() && !launch.is_last_attempt {
            Attempt::Missed(outcome.missed, first_store)
        } else if let Some(mishap) = outcome.notes.mishap {
            let reason = match mishap.into() {
                DeviceOutcome::Unsupported(reason) | DeviceOutcome::OutOfTime(reason) => reason,
                _ => "the emulator was stopped".to_owned(),
            };
            return Ran {
                had_fresh_variables: outcome.had_fresh_variables,
                ..Ran::failed(Code(outcome.launched.status), &reason)
            };
        } else {
            Attempt::Over(outcome.launched)
        };
        Ran {
            answer,
            ending,
            sub_group_size: Some(outcome.sub_group_size),
            had_fresh_variables: outcome.had_fresh_variables,
        }
    }

    pub(super) fn warn_of_violation(&self, violation: Violation, place: &str) {
        let what = match violation {
            Violation::WrongStype => "it gives the wrong `stype`",
            Violation::ArgumentSize => "the size of an argument is not that of its parameter",
            Violation::UnsetArgument => "it launches a kernel before every argument is set",
            Violation::ValueForLocalMemory => "it gives a value for local memory",
            Violation::PastAllocation => "it names bytes past the end of an allocation",
            Violation::OverlappingCopy => "it copies between regions that overlap",
            Violation::PatternSize => "the size of a pattern is not a power of two",
            Violation::OpenList => "it executes a list that is not closed",
            Violation::NotResident => "a kernel uses memory that is not resident",
        };
        if !self.violations.lock().insert(violation) {
            return;
        }
        self.warn_once(format!(
            "the program breaks the specification of Level Zero, and goes on all the same: \
             {what} (first in {place})"
        ));
    }

    fn warn_once(&self, warning: String) {
        if self.warnings.lock().insert(warning.clone()) {
            (self.warn)(&warning);
        }
    }
}

/// The memory that the program gets back cannot show a store that went elsewhere. So that counts as
/// a failure, which the case must then show again.
fn ending_of(launched: &Launched, unmapped_store: Option<u64>) -> Ending {
    if launched.failed_asserts.is_some() {
        return Ending::Crashed("in the program, an assert of the kernel failed".to_owned());
    }
    match unmapped_store {
        Some(address) => Ending::Crashed(format!(
            "in the program, the kernel stored to {address:#x}, which is outside its memory; the \
             store was dropped"
        )),
        None => Ending::Finished,
    }
}

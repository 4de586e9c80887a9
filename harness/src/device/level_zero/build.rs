//! From a job's module to its kernels. Success from `zeModuleCreate` proves little, so the log and the names are read.

use std::ffi::CString;

use zediff_level_zero::{Build, Code, Error, Format, Kernel, Module};

use super::{LevelZero, Stop};
use crate::device::{BuildArtifacts, DeviceKind, DeviceOutcome, Job, Stage, igc};
use crate::ir::Interface;

/// Intel's driver lists this beside the real kernels.
const SYMBOL_TABLE: &str = "Intel_Symbol_Table_Void_Program";

/// The last module, which shrinking runs many times.
pub struct Built {
    input: Vec<u8>,
    options: String,
    constants: Vec<(u32, u64)>,
    module: Module,
    log: String,
    /// A launch may change its variables.
    pub keeps_state: bool,
}

impl Built {
    pub fn artifacts(&self) -> BuildArtifacts {
        BuildArtifacts {
            log: self.log.clone(),
            machine_code: self.module.native_binary().unwrap_or_default(),
        }
    }
}

impl LevelZero {
    /// A fresh kernel for each of the job's calls.
    pub(super) fn kernels(&mut self, job: &Job) -> Result<Vec<Kernel>, Stop> {
        let (format, input, options, constants) = match (self.info.kind, job.recording) {
            (DeviceKind::Replayed, Some(recording)) => {
                (Format::Native, recording.as_bytes(), "", &[][..])
            }
            (DeviceKind::Replayed, None) => {
                return Err(Stop::unsupported("there is no recording to replay"));
            }
            _ => (
                Format::Spirv,
                job.spirv,
                job.build_options,
                &job.spec_constants[..],
            ),
        };
        let reusable = |built: &Built| {
            (&*built.input, &*built.options, &*built.constants) == (input, options, constants)
        };
        let built = match self.built.take().filter(reusable) {
            Some(built) => built,
            None => {
                let Build { module, log } =
                    self.context
                        .build(format, input, &c_string(options)?, constants);
                Built {
                    module: module.map_err(|error| refusal(job, error, &log))?,
                    input: input.to_vec(),
                    options: options.to_owned(),
                    constants: constants.to_vec(),
                    log,
                    keeps_state: Interface::of(job.spirv)
                        .is_none_or(|module| module.has_global_variables),
                }
            }
        };
        let Built { module, log, .. } = self.built.insert(built);
        let mut names = module
            .kernel_names()
            .map_err(|error| refusal(job, error, log))?;
        names.retain(|name| name != SYMBOL_TABLE);
        let create = |entry: &str| {
            module
                .kernel(&c_string(entry)?)
                .map_err(|error| match error.code {
                    Code::ERROR_INVALID_KERNEL_NAME => Stop::Outcome(igc::kernel_missing(
                        entry,
                        &names,
                        &format!(", and {error}"),
                        log,
                    )),
                    _ => refusal(job, error, log),
                })
        };
        job.calls.iter().map(|call| create(call.entry)).collect()
    }
}

fn refusal(job: &Job, error: Error, log: &str) -> Stop {
    let message = igc::with_log(error.to_string(), log);
    if let Some(excuse) = igc::unsupplied_import(
        job,
        error.code == Code::ERROR_INVALID_MODULE_UNLINKED,
        &message,
    ) {
        return Stop::Outcome(excuse);
    }
    match error.code {
        Code::ERROR_MODULE_BUILD_FAILURE
        | Code::ERROR_MODULE_LINK_FAILURE
        | Code::ERROR_INVALID_MODULE_UNLINKED => Stop::Outcome(DeviceOutcome::BuildFailed(message)),
        Code::ERROR_INVALID_NATIVE_BINARY => Stop::unsupported(message),
        _ => Stop::Call(Stage::Build, error),
    }
}

fn c_string(text: &str) -> Result<CString, Stop> {
    CString::new(text).map_err(|_| {
        Stop::unsupported(format!(
            "{text:?} holds a zero byte, so no driver can be given it"
        ))
    })
}

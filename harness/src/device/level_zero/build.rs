//! From a job's module to its kernels. Success from `zeModuleCreate` proves little, so the log and
//! the kernels' names are read too.

use std::ffi::CString;

use zediff_level_zero::{Build, Code, Error, Format, Kernel, Module};

use super::{JobError, LevelZero};
use crate::device::backend::BuildInput;
use crate::device::{BuildArtifacts, DeviceOutcome, Job, Stage, build_log, igc};
use crate::ir::Interface;

/// Intel's driver lists this beside the real kernels.
const SYMBOL_TABLE: &str = "Intel_Symbol_Table_Void_Program";

/// A module that the driver has built.
pub struct Built {
    input: BuildInput,
    module: Module,
    log: String,
    /// Whether a launch may change the module, so that it cannot be reused.
    pub has_global_variables: bool,
}

impl Built {
    pub fn artifacts(&self) -> BuildArtifacts {
        BuildArtifacts {
            log: self.log.clone(),
            machine_code: self.module.native_binary().unwrap_or_default(),
        }
    }

    fn create_kernels(&self, job: &Job) -> Result<Vec<Kernel>, JobError> {
        let log = &self.log;
        let names = self.module.kernel_names();
        let mut names = names.map_err(|error| build_error(job, error, log))?;
        names.retain(|name| name != SYMBOL_TABLE);

        let mut kernels = Vec::new();
        for call in &job.calls {
            match self.module.kernel(&c_string(call.entry)?) {
                Ok(kernel) => kernels.push(kernel),
                Err(error) if error.code == Code::ERROR_INVALID_KERNEL_NAME => {
                    let error = Some(error.to_string());
                    let outcome = build_log::kernel_missing(call.entry, &names, error, log);
                    return Err(JobError::Outcome(outcome));
                }
                Err(error) => return Err(build_error(job, error, log)),
            }
        }
        Ok(kernels)
    }
}

impl LevelZero {
    /// Builds the job's module, unless it is the last one built, and creates a fresh kernel for
    /// each call.
    pub(super) fn create_kernels(&mut self, job: &Job) -> Result<Vec<Kernel>, JobError> {
        let (format, input) = if self.info.replays() {
            (Format::Native, replay_input(job)?)
        } else {
            (Format::Spirv, BuildInput::of(job))
        };
        let built = match self.last_build.take().filter(|built| built.input == input) {
            Some(built) => built,
            None => match job.source {
                Some(source) => self.build_source(job, source, input)?,
                None => self.build(job, format, input)?,
            },
        };
        self.last_build.insert(built).create_kernels(job)
    }

    /// Has the virtual GPU compile OpenCL C, and loads the machine code.
    fn build_source(&self, job: &Job, source: &str, input: BuildInput) -> Result<Built, JobError> {
        let extension = self
            .extension
            .ok_or_else(|| JobError::unsupported("Level Zero takes no OpenCL C"))?;
        c_string(&input.options)?;
        let build = extension
            .compile_source(source, &input.options)
            .map_err(JobError::unsupported)?
            .map_err(|mishap| JobError::Outcome(mishap.into()))?;
        let Some(native_binary) = build.native_binary else {
            let message = build_log::append(igc::REFUSAL, &build.log);
            return Err(JobError::Outcome(DeviceOutcome::BuildFailed(message)));
        };

        let machine_code = BuildInput {
            code: native_binary.into_bytes(),
            ..BuildInput::default()
        };
        Ok(Built {
            input,
            log: build.log,
            ..self.build(job, Format::Native, machine_code)?
        })
    }

    fn build(&self, job: &Job, format: Format, input: BuildInput) -> Result<Built, JobError> {
        let options = c_string(&input.options)?;
        let Build { module, log } =
            self.context
                .build(format, &input.code, &options, &input.spec_constants);
        let module = module.map_err(|error| build_error(job, error, &log))?;

        let interface = Interface::of(job.spirv);
        Ok(Built {
            input,
            module,
            log,
            has_global_variables: interface.is_none_or(|interface| interface.has_global_variables),
        })
    }
}

/// The options and the specialization constants have already gone into a recording.
fn replay_input(job: &Job) -> Result<BuildInput, JobError> {
    let Some(recording) = job.recording else {
        return Err(JobError::unsupported("there is no recording to replay"));
    };
    Ok(BuildInput {
        code: recording.as_bytes().to_vec(),
        ..BuildInput::default()
    })
}

/// Works out what an error from building a module or creating its kernels means.
fn build_error(job: &Job, error: Error, log: &str) -> JobError {
    let message = build_log::append(&error.to_string(), log);
    let lacks_import = if error.code == Code::ERROR_INVALID_MODULE_UNLINKED {
        // This code says that an import is unresolved, so the log need not name one.
        !build_log::imported_functions(job).is_empty()
    } else {
        build_log::names_an_import(job, &message)
    };
    if lacks_import {
        return JobError::Outcome(build_log::missing_import(&message));
    }

    match error.code {
        Code::ERROR_MODULE_BUILD_FAILURE
        | Code::ERROR_MODULE_LINK_FAILURE
        | Code::ERROR_INVALID_MODULE_UNLINKED => {
            JobError::Outcome(DeviceOutcome::BuildFailed(message))
        }
        Code::ERROR_INVALID_NATIVE_BINARY => JobError::unsupported(message),
        _ => JobError::Api(Stage::Build, error),
    }
}

fn c_string(text: &str) -> Result<CString, JobError> {
    CString::new(text).map_err(|_| {
        JobError::unsupported(format!(
            "{text:?} holds a zero byte, so no driver can be given it"
        ))
    })
}

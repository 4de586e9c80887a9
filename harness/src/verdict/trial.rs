//! A case made concrete: its kernel lowered, its arguments bound, its buffers filled.

use std::borrow::Cow;
use std::sync::Arc;
use std::time::Duration;

use zediff_reference::{
    self as reference, Allowed, Argument, Call, Diagnosis, Kernel, Launch, Options, Outcome,
};

use super::{Settings, Verdict};
use crate::case::{Case, Language, Text};
use crate::device::{self, DeviceBuffer, DeviceCall, Job, Provenance, Recording, Stage};
use crate::fault::{Fault, Rejection};
use crate::frontend::{Program, Programs};
use crate::source::Placed;
use crate::words;

/// A build gets a second more than `--timeout` for so many instructions.
const INSTRUCTIONS_PER_EXTRA_SECOND: u64 = 1000;

/// A case that fits a valid kernel.
pub struct Bound<'a> {
    pub case: &'a Case,
    pub program: Arc<Program>,
    pub spec_constants: Vec<(u32, u64)>,
    /// The case's own launch comes last.
    pub calls: Vec<BoundCall>,
}

pub struct BoundCall {
    pub kernel: Kernel,
    pub launch: Launch,
    pub arguments: Vec<Argument>,
}

/// A case that is ready to run.
pub struct Trial<'a> {
    pub bound: Bound<'a>,
    /// The initial contents of each buffer.
    pub inputs: Vec<Arc<Vec<u8>>>,
}

impl<'a> Bound<'a> {
    pub fn new(
        case: &'a Case,
        programs: &Programs,
        settings: &Settings,
    ) -> Result<Self, Rejection> {
        let program = programs.load(&case.kernel.code, settings.timeout)?;
        let spec_constants = case.kernel.bind_spec_constants(&program.module)?;
        let bind = |entry: &Option<_>, args, launch: &Placed<Launch>| {
            let kernel = program.kernel(
                case.kernel.entry_named(entry.as_ref(), &program.module)?,
                &spec_constants,
            )?;
            Ok::<_, Rejection>(BoundCall {
                arguments: case.bind(&kernel, args, launch)?,
                launch: **launch,
                kernel,
            })
        };
        let own = bind(&case.kernel.entry, &case.args, &case.launch)?;
        let mut calls = Rejection::gather(
            case.before
                .iter()
                .map(|before| bind(&before.entry, &before.args, &before.launch)),
        )?;
        calls.push(own);
        Ok(Self {
            case,
            program,
            spec_constants,
            calls,
        })
    }

    /// Of the case's own launch.
    pub fn kernel(&self) -> &Kernel {
        &self.calls[self.calls.len() - 1].kernel
    }

    /// The entry points that the case launches, each once.
    pub fn entry_points(&self) -> Vec<&str> {
        let mut names: Vec<&str> = self.calls.iter().map(|call| call.kernel.name()).collect();
        names.sort_unstable();
        names.dedup();
        names
    }

    pub fn has_other_entry_points(&self) -> bool {
        self.program.module.entry_points().len() > self.entry_points().len()
    }

    pub fn fill(self) -> Result<Trial<'a>, Rejection> {
        Ok(Trial {
            inputs: self.case.inputs()?,
            bound: self,
        })
    }

    pub fn with_provenance<T>(&self, work: impl FnOnce(&Provenance) -> T) -> T {
        let spec = &self.case.kernel;
        let compile_options = &words::shell_line(&spec.code.compile_options);
        let provenance = Provenance {
            spirv: self.program.module.binary(),
            source: match (spec.code.language, &self.program.source) {
                (Language::OpenClC, Some(source)) => Some(device::Source::OpenCl {
                    text: &source.text,
                    compile_options,
                }),
                (Language::LlvmAssembly, Some(source)) => {
                    Some(device::Source::Llvm { text: &source.text })
                }
                _ => None,
            },
            build_options: &spec.build_options,
            spec_constants: &self.spec_constants,
        };
        work(&provenance)
    }

    /// The case's recording, if it has one. It must have been made from this kernel.
    pub fn recording(&self) -> Result<Option<Recording>, Rejection> {
        let spec = &self.case.kernel;
        let Some(named) = &spec.recording else {
            return Ok(None);
        };
        let recording = match &named.value {
            Text::File(path) => Recording::read(path),
            Text::Inline(source) => Recording::parse(&source.text, &source.name),
        };
        let fitting = recording.and_then(|recording| {
            self.with_provenance(|made| recording.check(made))
                .map(|()| Some(recording))
        });
        fitting.map_err(|error| {
            let verdict = if error.is_missing_tool() {
                Verdict::Unsupported
            } else {
                Verdict::InvalidCase
            };
            Fault::at(&named.place, error).is(verdict)
        })
    }
}

impl Trial<'_> {
    pub fn run(&self, options: &Options) -> Result<Outcome, Diagnosis> {
        reference::run(&self.calls(), &self.buffers(), options)
    }

    pub fn allowed(&self, options: &Options) -> Result<Allowed, Diagnosis> {
        reference::allowed(&self.calls(), &self.buffers(), options)
    }

    /// The final contents of a buffer, according to the reference.
    pub fn output<'o>(&'o self, outcome: &'o Outcome, buffer: usize) -> &'o [u8] {
        outcome.buffer(buffer).unwrap_or(&self.inputs[buffer])
    }

    /// With the reference's outcome, a job that runs. Without one it only builds: an undefined kernel is never launched.
    pub fn job<'j>(
        &'j self,
        settings: &Settings,
        recording: Option<&'j Recording>,
        reference: Option<&Outcome>,
    ) -> Job<'j> {
        let Bound {
            case,
            program,
            spec_constants,
            calls,
        } = &self.bound;
        let buffers = case
            .buffers
            .iter()
            .zip(&self.inputs)
            .filter(|_| reference.is_some());
        Job {
            spirv: program.module.binary(),
            build_options: &case.kernel.build_options,
            spec_constants: spec_constants.clone(),
            recording: recording.map(Recording::text),
            calls: calls
                .iter()
                .map(
                    |BoundCall {
                         kernel,
                         launch,
                         arguments,
                     }| DeviceCall {
                        entry: kernel.name(),
                        needs: Cow::Borrowed(kernel.needs()),
                        launch: *launch,
                        arguments: Cow::Borrowed(arguments),
                    },
                )
                .collect(),
            buffers: buffers
                .map(|(buffer, bytes)| DeviceBuffer {
                    bytes,
                    memory: buffer.memory,
                })
                .collect(),
            stage: if reference.is_some() {
                Stage::Run
            } else {
                Stage::Build
            },
            build_timeout: self.build_timeout(settings),
            timeout: settings.timeout,
            reference_steps: reference.map(Outcome::steps),
            cores: settings.threads,
        }
    }

    /// A build that is merely long is no hang. Where entry points could be left out instead, the module gets no more.
    pub fn build_timeout(&self, settings: &Settings) -> Duration {
        if self.bound.has_other_entry_points() {
            return settings.timeout;
        }
        let instructions = self.bound.program.module.instruction_count() as u64;
        settings.timeout + Duration::from_secs(instructions / INSTRUCTIONS_PER_EXTRA_SECOND)
    }

    fn calls(&self) -> Vec<Call<'_>> {
        self.bound
            .calls
            .iter()
            .map(
                |BoundCall {
                     kernel,
                     launch,
                     arguments,
                 }| Call {
                    kernel,
                    launch: *launch,
                    arguments,
                },
            )
            .collect()
    }

    fn buffers(&self) -> Vec<reference::Buffer<'_>> {
        let buffers = self.bound.case.buffers.iter().zip(&self.inputs);
        buffers
            .map(|(buffer, bytes)| reference::Buffer {
                name: &buffer.name,
                bytes,
            })
            .collect()
    }
}

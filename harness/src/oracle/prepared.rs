//! A case made concrete: its kernel lowered, its arguments bound, its buffers filled.

use std::borrow::Cow;
use std::sync::Arc;
use std::time::Duration;

use zediff_reference::{
    self as reference, Allowed, Argument, Call, Diagnosis, Kernel, Launch, Options, Outcome,
    StoredAddress,
};

use super::Settings;
use crate::case::{Case, Language, Text};
use crate::device::{
    self, DeviceBuffer, DeviceCall, Job, Provenance, Recording, RecordingError, Stage,
};
use crate::diagnostic::{Diagnostic, Rejection};
use crate::frontend::preprocessor::{self, Names};
use crate::frontend::{Program, Programs};
use crate::promise::{Promise, Unpromised};
use crate::source::Spanned;
use crate::text;
use crate::verdict::Verdict;

/// A build gets one second more than `--timeout` for every this many instructions.
const INSTRUCTIONS_PER_EXTRA_SECOND: u64 = 1000;

/// A case whose kernel is valid, and whose arguments match that kernel's parameters.
pub struct BoundCase<'a> {
    pub case: &'a Case,
    pub program: Arc<Program>,
    /// The options for the driver's compiler.
    pub build_options: String,
    pub spec_constants: Vec<(u32, u64)>,
    pub stored_addresses: Vec<StoredAddress>,
    /// The launches in the order in which they run, so the case's main launch is the last.
    pub calls: Vec<BoundCall>,
}

/// One launch of a kernel with its arguments.
pub struct BoundCall {
    pub kernel: Kernel,
    pub launch: Launch,
    pub arguments: Vec<Argument>,
}

/// A case that is ready to run.
pub struct PreparedCase<'a> {
    pub bound: BoundCase<'a>,
    /// The initial contents of each buffer.
    pub inputs: Vec<Arc<Vec<u8>>>,
}

impl<'a> BoundCase<'a> {
    pub fn new(
        case: &'a Case,
        programs: &Programs,
        settings: &Settings,
    ) -> Result<Self, Rejection> {
        let code = case.kernel.code_to_compile();
        let program = programs.load(&code, settings.timeout)?;
        let build_options = match &program.source {
            Some(source) if case.is_compiled_by_driver() => case
                .kernel
                .options_for_source(preprocessor::may_include(&code, source)),
            _ => case.kernel.options_for_module(),
        };
        let spec_constants = case.kernel.bind_spec_constants(&program.module)?;
        let bind = |entry: Option<&Spanned<String>>, args, launch: &Spanned<Launch>| {
            let name = case.kernel.entry_named(entry, &program.module)?;
            let kernel = program.kernel(name, &spec_constants)?;
            Ok::<_, Rejection>(BoundCall {
                arguments: case.bind(&kernel, args, launch)?,
                launch: launch.value,
                kernel,
            })
        };
        let main_call = bind(case.kernel.entry.as_ref(), &case.args, &case.launch)?;
        let earlier_calls = case
            .before
            .iter()
            .map(|before| bind(before.entry.as_ref(), &before.args, &before.launch));
        let mut calls = Rejection::gather(earlier_calls)?;
        calls.push(main_call);
        Ok(Self {
            case,
            program,
            build_options,
            spec_constants,
            stored_addresses: case.stored_addresses()?,
            calls,
        })
    }

    /// Returns the launch that the case's `[launch]` describes.
    pub fn main_call(&self) -> &BoundCall {
        &self.calls[self.calls.len() - 1]
    }

    /// Returns the launches that the case's `[[before]]` describe.
    pub fn earlier_calls(&self) -> &[BoundCall] {
        &self.calls[..self.calls.len() - 1]
    }

    /// Returns the kernel of the main launch.
    pub fn kernel(&self) -> &Kernel {
        &self.main_call().kernel
    }

    /// Returns the entry points that the case launches, each once.
    pub fn entry_points(&self) -> Vec<&str> {
        let mut names: Vec<&str> = self.calls.iter().map(|call| call.kernel.name()).collect();
        names.sort_unstable();
        names.dedup();
        names
    }

    pub fn has_other_entry_points(&self) -> bool {
        self.program.module.entry_points().len() > self.entry_points().len()
    }

    /// Returns the text that devices compile, if they get the source and not the module.
    pub fn source_for_driver(&self) -> Option<&str> {
        let source = self.program.source.as_ref()?;
        self.case.is_compiled_by_driver().then_some(&source.text)
    }

    /// Lists what the case uses beyond a device's promise.
    pub fn find_unpromised(&self, promise: &Promise) -> Vec<Unpromised> {
        let calls = self.calls.iter();
        let launches: Vec<_> = calls
            .map(|call| (call.kernel.needs(), call.launch))
            .collect();
        if self.case.is_compiled_by_driver() {
            return promise.find_unpromised_in_source(&launches);
        }
        promise.find_unpromised(&self.program.module, &launches)
    }

    pub fn fill_buffers(self) -> Result<PreparedCase<'a>, Rejection> {
        Ok(PreparedCase {
            inputs: self.case.inputs()?,
            bound: self,
        })
    }

    /// Calls `work` with all that a recording of this case's kernel is made from.
    pub fn with_provenance<T>(&self, work: impl FnOnce(&Provenance) -> T) -> T {
        let spec = &self.case.kernel;
        let compile_options = &text::shell_line(&spec.code_to_compile().compile_options);
        let provenance = Provenance {
            spirv: self.program.module.binary(),
            source: match (spec.code.language, &self.program.source) {
                (Language::OpenClC, Some(source)) if !depends_on_device(&source.text) => {
                    Some(device::RecordedSource::OpenCl {
                        text: &source.text,
                        compile_options,
                    })
                }
                (Language::LlvmAssembly, Some(source)) => {
                    Some(device::RecordedSource::Llvm { text: &source.text })
                }
                _ => None,
            },
            build_options: &self.build_options,
            spec_constants: &self.spec_constants,
        };
        work(&provenance)
    }

    /// Reads the case's recording, if it has one, and checks that it was made from this kernel.
    pub fn recording(&self) -> Result<Option<Recording>, Rejection> {
        let spec = &self.case.kernel;
        let Some(named) = &spec.recording else {
            return Ok(None);
        };
        let checked = read_recording(&named.value).and_then(|recording| {
            self.with_provenance(|provenance| recording.check(provenance))?;
            Ok(Some(recording))
        });
        checked.map_err(|error| {
            let verdict = if error.is_missing_tool() {
                Verdict::Unsupported
            } else {
                Verdict::InvalidCase
            };
            Diagnostic::at(&named.span, error).with_verdict(verdict)
        })
    }
}

/// Reads the recording that a case names or holds.
pub fn read_recording(text: &Text) -> Result<Recording, RecordingError> {
    match text {
        Text::File(path) => Recording::read(path),
        Text::Inline(source) => Recording::parse(&source.text, &source.name),
    }
}

/// Whether OpenCL C tests a macro that differs from device to device.
fn depends_on_device(source: &str) -> bool {
    let mut names = Names::default();
    names.add_text(source);
    names.depend_on_device()
}

impl BoundCall {
    /// Whether the kernel uses sub-groups without requiring a size.
    pub fn leaves_sub_group_size_to_device(&self) -> bool {
        let needs = self.kernel.needs();
        needs.sub_groups && needs.sub_group_size.is_none()
    }

    fn for_reference(&self) -> Call<'_> {
        Call {
            kernel: &self.kernel,
            launch: self.launch,
            arguments: &self.arguments,
        }
    }

    fn for_device(&self) -> DeviceCall<'_> {
        DeviceCall {
            entry: self.kernel.name(),
            needs: Cow::Borrowed(self.kernel.needs()),
            launch: self.launch,
            arguments: Cow::Borrowed(&self.arguments),
        }
    }
}

impl PreparedCase<'_> {
    pub fn run(&self, options: &Options) -> Result<Outcome, Diagnosis> {
        reference::run(&self.calls(), &self.buffers(), options)
    }

    pub fn allowed(&self, options: &Options) -> Result<Allowed, Diagnosis> {
        reference::allowed(&self.calls(), &self.buffers(), options)
    }

    /// Returns the final contents of a buffer, according to the reference.
    pub fn output<'o>(&'o self, outcome: &'o Outcome, buffer: usize) -> &'o [u8] {
        outcome.buffer(buffer).unwrap_or(&self.inputs[buffer])
    }

    /// Makes the job for a device. Without the reference's outcome the job only builds, so that a
    /// kernel with undefined behaviour is never launched.
    pub fn job<'j>(
        &'j self,
        settings: &Settings,
        recording: Option<&'j Recording>,
        reference: Option<&Outcome>,
    ) -> Job<'j> {
        let bound = &self.bound;
        let mut stage = Stage::Build;
        let mut buffers = Vec::new();
        let mut stored_addresses = &[][..];
        if reference.is_some() {
            stored_addresses = &bound.stored_addresses;
            stage = Stage::Run;
            for (buffer, bytes) in bound.case.buffers.iter().zip(&self.inputs) {
                buffers.push(DeviceBuffer {
                    bytes,
                    memory: buffer.memory,
                });
            }
        }
        Job {
            spirv: bound.program.module.binary(),
            source: bound.source_for_driver(),
            build_options: &bound.build_options,
            spec_constants: bound.spec_constants.clone(),
            recording: recording.map(Recording::text),
            calls: bound.calls.iter().map(BoundCall::for_device).collect(),
            stored_addresses: Cow::Borrowed(stored_addresses),
            may_store_addresses: false,
            buffers,
            stage,
            build_timeout: self.build_timeout(settings),
            is_trial: false,
            timeout: settings.timeout,
            reference_steps: reference.map(Outcome::steps),
            cores: settings.threads,
        }
    }

    /// Gives a large module more time, because a long build is not a hang. A module with unused
    /// entry points gets no more, since those can be left out instead.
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
            .map(BoundCall::for_reference)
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

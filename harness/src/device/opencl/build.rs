//! From a job's module to its kernels, by way of SPIR-V or of OpenCL C, or from its source.

use std::collections::HashMap;

use opencl3::error_codes::{CL_BUILD_PROGRAM_FAILURE, CL_INVALID_KERNEL_NAME, ClError};
use opencl3::kernel::{
    CL_KERNEL_MAX_SUB_GROUP_SIZE_FOR_NDRANGE, Kernel, get_kernel_sub_group_info,
};
use opencl3::program::Program;

use super::{JobResult, OpenCl, describe_error, unsupported_call};
use crate::device::DeviceOutcome::{BuildFailed, Unsupported};
use crate::device::backend::BuildInput;
use crate::device::{Api, BuildArtifacts, Job, build_log};
use crate::ir::{Interface, specialize};
use crate::opencl_c::{Feature, Printable, Rendering, without_source_options};

/// A module with up to this many kernels is printed whole, so that one build serves all its cases.
const MAX_KERNELS_PRINTED_TOGETHER: usize = 64;

/// A job's module, as the driver has built it.
pub struct Built {
    input: BuildInput,
    compiled: Compiled,
    /// Whether a launch may change the program, so that it cannot be reused.
    pub has_global_variables: bool,
}

struct Compiled {
    program: Program,
    log: String,
    /// The name of each kernel by that of its entry point, if the module was given as OpenCL C.
    c_names: Option<HashMap<String, String>>,
}

impl Built {
    pub fn artifacts(&self) -> BuildArtifacts {
        let Compiled { program, log, .. } = &self.compiled;
        BuildArtifacts {
            log: log.clone(),
            machine_code: program.get_binaries().unwrap_or_default().concat(),
        }
    }
}

impl Compiled {
    /// A program from OpenCL C may have only some of the module's kernels.
    fn has_kernels_for(&self, job: &Job) -> bool {
        match &self.c_names {
            Some(names) => job.calls.iter().all(|call| names.contains_key(call.entry)),
            None => true,
        }
    }

    fn create_kernel(&self, entry: &str) -> JobResult<Kernel> {
        let name = self.c_names.as_ref().map_or(entry, |names| &names[entry]);
        let code = match Kernel::create(&self.program, name) {
            Ok(kernel) => return Ok(kernel),
            Err(ClError(code)) => code,
        };

        let message = describe_error("clCreateKernel", code);
        if code != CL_INVALID_KERNEL_NAME || self.c_names.is_some() {
            return Err(Unsupported(message));
        }
        let names = self.program.kernel_names().split_terminator(';');
        let names: Vec<_> = names.map(str::to_owned).collect();
        let outcome = build_log::kernel_missing(entry, &names, Some(message), &self.log);
        Err(outcome)
    }
}

impl OpenCl {
    /// Builds the job's module, unless it is the last one built, and creates a fresh kernel for
    /// each call.
    pub(super) fn create_kernels(&mut self, job: &Job) -> JobResult<Vec<Kernel>> {
        let input = BuildInput::of(job);
        let is_reusable =
            |built: &Built| built.input == input && built.compiled.has_kernels_for(job);
        let built = match self.last_build.take().filter(is_reusable) {
            Some(built) => built,
            None => self.build(job, input)?,
        };

        let compiled = &self.last_build.insert(built).compiled;
        job.calls
            .iter()
            .map(|call| compiled.create_kernel(call.entry))
            .collect()
    }

    fn build(&self, job: &Job, input: BuildInput) -> JobResult<Built> {
        let interface = Interface::of(job.spirv).ok_or_else(build_log::damaged_module)?;
        let compiled = if let Some(source) = job.source {
            let program = Program::create_from_source(&self.context, source)
                .map_err(unsupported_call("clCreateProgramWithSource"))?;
            self.compile(program, job.build_options)?
        } else if self.info.api == Api::OpenCl {
            self.build_spirv(job)?
        } else {
            self.build_c(job)?
        };
        Ok(Built {
            input,
            compiled,
            has_global_variables: interface.has_global_variables,
        })
    }

    fn build_spirv(&self, job: &Job) -> JobResult<Compiled> {
        let spirv =
            specialize(job.spirv, &job.spec_constants).ok_or_else(build_log::damaged_module)?;
        let program = Program::create_from_il(&self.context, &spirv)
            .map_err(unsupported_call("clCreateProgramWithIL"))?;

        match self.compile(program, job.build_options) {
            Err(BuildFailed(message)) => Err(build_log::outcome_of_refusal(job, message)),
            result => result,
        }
    }

    fn build_c(&self, job: &Job) -> JobResult<Compiled> {
        let rendering = self.print_job(job)?;
        let standard = match self.version_2_option {
            Some(option) if rendering.features.contains(&Feature::Version2) => option,
            _ => rendering.standard(),
        };
        let program = Program::create_from_source(&self.context, &rendering.text)
            .map_err(unsupported_call("clCreateProgramWithSource"))?;

        let options = without_source_options(job.build_options);
        match self.compile(program, &format!("{standard} -w {options}")) {
            Ok(compiled) => Ok(Compiled {
                c_names: Some(rendering.kernels),
                ..compiled
            }),
            // The bug might be in zediff's printer, so it does not count against the driver.
            Err(BuildFailed(message)) => Err(Unsupported(format!(
                "the device refused the module as zediff put it into OpenCL C: {message}"
            ))),
            Err(other) => Err(other),
        }
    }

    /// Prints the job's kernels as OpenCL C, together with the module's other kernels if those do
    /// not change how it is built.
    fn print_job(&self, job: &Job) -> JobResult<Rendering> {
        let module = Printable::new(job.spirv, &job.spec_constants)
            .map_err(|error| Unsupported(error.to_string()))?;
        let mut entries: Vec<&str> = job.calls.iter().map(|call| call.entry).collect();
        entries.sort_unstable();
        entries.dedup();
        let wanted = self.print_kernels(&module, &entries)?;

        let all_entries = module.entry_points();
        if (2..=MAX_KERNELS_PRINTED_TOGETHER).contains(&all_entries.len())
            && let Ok(whole) = self.print_kernels(&module, &all_entries)
            && whole.features == wanted.features
            && whole.allows_contraction == wanted.allows_contraction
        {
            return Ok(whole);
        }
        Ok(wanted)
    }

    /// Prints these entry points, and checks that the device has every feature that the text uses.
    fn print_kernels(&self, module: &Printable, entries: &[&str]) -> JobResult<Rendering> {
        let rendering = module
            .render(entries)
            .map_err(|error| Unsupported(error.to_string()))?;
        for feature in &rendering.features {
            let (name, is_offered) = match *feature {
                Feature::Version2 => ("OpenCL C 2.0", self.version_2_option.is_some()),
                Feature::Images => ("images", self.info.capabilities.images.is_some()),
                Feature::Extension(name) => (name, self.info.capabilities.has_extension(name)),
            };
            if !is_offered {
                return Err(Unsupported(format!(
                    "as OpenCL C the kernel needs {name}, which the device does not offer"
                )));
            }
        }
        Ok(rendering)
    }

    fn compile(&self, mut program: Program, options: &str) -> JobResult<Compiled> {
        if options.contains('\0') {
            let message = "the options hold a zero byte, so no driver can be given them";
            return Err(Unsupported(message.into()));
        }

        let result = program.build(&[self.device.id()], options);
        let log = program.get_build_log(self.device.id()).unwrap_or_default();
        if let Err(ClError(code)) = result {
            let message = build_log::append(&describe_error("clBuildProgram", code), &log);
            return Err(match code {
                CL_BUILD_PROGRAM_FAILURE => BuildFailed(message),
                _ => Unsupported(message),
            });
        }
        Ok(Compiled {
            program,
            log,
            c_names: None,
        })
    }

    /// Returns the size that the device chose for the last call that uses sub-groups, if any does.
    pub(super) fn sub_group_size(&self, job: &Job, kernels: &[Kernel]) -> JobResult<Option<u32>> {
        let mut last_size = None;
        for (call, kernel) in job.calls.iter().zip(kernels) {
            if !call.needs.sub_groups {
                continue;
            }
            let group_size = call.launch.group_size.map(|side| side as usize);
            let size = get_kernel_sub_group_info(
                kernel.get(),
                self.device.id(),
                CL_KERNEL_MAX_SUB_GROUP_SIZE_FOR_NDRANGE,
                size_of::<usize>() * call.launch.dimensions as usize,
                group_size.as_ptr().cast(),
            )
            .map_err(unsupported_call("clGetKernelSubGroupInfo"))?
            .to_size();

            // A runtime may or may not let a sub-group run on from one row into the next.
            let [x, y, z] = group_size;
            if size == 0 || (y * z > 1 && x % size != 0) {
                let message =
                    "OpenCL does not say how it cuts a work-group of this shape into sub-groups";
                return Err(Unsupported(message.into()));
            }
            last_size = Some(size as u32);
        }
        Ok(last_size)
    }
}

//! From a job's module to its kernels.

use std::collections::HashMap;

use opencl3::error_codes::{CL_BUILD_PROGRAM_FAILURE, CL_INVALID_KERNEL_NAME};
use opencl3::kernel::{
    CL_KERNEL_MAX_SUB_GROUP_SIZE_FOR_NDRANGE, Kernel, get_kernel_sub_group_info,
};
use opencl3::program::Program;
use rspirv::spirv::Capability;

use super::{OpenCl, Step, declined, said};
use crate::device::DeviceOutcome::{BuildFailed, Unsupported};
use crate::device::{Api, BuildArtifacts, Job, igc};
use crate::ir::{Interface, specialize};
use crate::opencl_c::{Feature, Printable, Rendering};

/// A module's other kernels are printed along with the one that is wanted, so that one build serves all their cases,
/// unless it has more than this.
const MAX_COMPANIONS: usize = 64;

/// For a module that went as C: the name of each kernel, by its entry point's.
type Renamed = Option<HashMap<String, String>>;

/// The last program, which shrinking runs many times.
pub struct Built {
    input: (Vec<u8>, String, Vec<(u32, u64)>),
    program: Program,
    renamed: Renamed,
    log: String,
    /// A launch may change its variables.
    pub keeps_state: bool,
}

impl Built {
    pub fn artifacts(&self) -> BuildArtifacts {
        BuildArtifacts {
            log: self.log.clone(),
            machine_code: self.program.get_binaries().unwrap_or_default().concat(),
        }
    }
}

impl OpenCl {
    /// A fresh kernel for each of the job's calls.
    pub(super) fn kernels(&mut self, job: &Job) -> Step<Vec<Kernel>> {
        let input = (
            job.spirv.to_vec(),
            job.build_options.to_owned(),
            job.spec_constants.clone(),
        );
        let has_calls =
            |names: &HashMap<_, _>| job.calls.iter().all(|call| names.contains_key(call.entry));
        let built =
            match self.built.take().filter(|built| {
                built.input == input && built.renamed.as_ref().is_none_or(has_calls)
            }) {
                Some(built) => built,
                None => {
                    let module = Interface::of(job.spirv)
                        .ok_or_else(|| Unsupported("the module is not whole".into()))?;
                    let (program, log, renamed) = if self.info.api == Api::OpenCl {
                        self.build_spirv(job, &module)?
                    } else {
                        self.build_c(job)?
                    };
                    Built {
                        input,
                        program,
                        renamed,
                        log,
                        keeps_state: module.has_global_variables,
                    }
                }
            };
        let Built {
            program,
            renamed,
            log,
            ..
        } = self.built.insert(built);
        let create = |entry: &str| {
            Kernel::create(
                program,
                renamed.as_ref().map_or(entry, |names| &names[entry]),
            )
            .map_err(|error| {
                if error.0 != CL_INVALID_KERNEL_NAME || renamed.is_some() {
                    return declined("clCreateKernel")(error);
                }
                let names: Vec<_> = program
                    .kernel_names()
                    .split_terminator(';')
                    .map(str::to_owned)
                    .collect();
                igc::kernel_missing(
                    entry,
                    &names,
                    &format!(", and {}", said("clCreateKernel", error)),
                    log,
                )
            })
        };
        job.calls.iter().map(|call| create(call.entry)).collect()
    }

    fn build_spirv(&self, job: &Job, module: &Interface) -> Step<(Program, String, Renamed)> {
        let spirv = specialize(job.spirv, &job.spec_constants)
            .ok_or_else(|| Unsupported("the module is not whole".into()))?;
        let program = Program::create_from_il(&self.context, &spirv)
            .map_err(declined("clCreateProgramWithIL"))?;
        let (program, log) =
            self.build(program, job.build_options)
                .map_err(|failure| match failure {
                    BuildFailed(message) => match self.unoffered(module) {
                        Some(lack) => Unsupported(format!("{lack}: {message}")),
                        None => igc::unsupplied_import(job, false, &message)
                            .unwrap_or(BuildFailed(message)),
                    },
                    other => other,
                })?;
        Ok((program, log, None))
    }

    /// A capability of the module that an OpenCL device has only by an extension which this one lacks.
    fn unoffered(&self, module: &Interface) -> Option<String> {
        use Capability::*;
        let by_extension = [
            // It allows halves only to vload_half and its kin, and modules often do more with them.
            (Float16Buffer, "cl_khr_fp16"),
            (GroupNonUniformVote, "cl_khr_subgroup_non_uniform_vote"),
            (GroupNonUniformBallot, "cl_khr_subgroup_ballot"),
            (
                GroupNonUniformArithmetic,
                "cl_khr_subgroup_non_uniform_arithmetic",
            ),
            (GroupNonUniformShuffle, "cl_khr_subgroup_shuffle"),
            (
                GroupNonUniformShuffleRelative,
                "cl_khr_subgroup_shuffle_relative",
            ),
            (GroupNonUniformClustered, "cl_khr_subgroup_clustered_reduce"),
            (SubgroupShuffleINTEL, "cl_intel_subgroups"),
            (SubgroupBufferBlockIOINTEL, "cl_intel_subgroups"),
        ];
        let (capability, _) = by_extension
            .into_iter()
            .find(|&(capability, name)| module.declares(capability) && !self.has(name))?;
        Some(format!(
            "the module declares the capability {capability:?}, which the device does not offer"
        ))
    }

    fn build_c(&self, job: &Job) -> Step<(Program, String, Renamed)> {
        let module = Printable::new(job.spirv, &job.spec_constants)
            .map_err(|why| Unsupported(why.to_string()))?;
        let render = |entries: &[&str]| {
            self.admit(
                module
                    .render(entries)
                    .map_err(|why| Unsupported(why.to_string()))?,
            )
        };
        let mut entries: Vec<&str> = job.calls.iter().map(|call| call.entry).collect();
        entries.sort_unstable();
        entries.dedup();
        let mut rendering = render(&entries)?;
        if let all @ [_, _, ..] = &module.entry_points()[..]
            && all.len() <= MAX_COMPANIONS
            && let Ok(whole) = render(all)
            && whole.features == rendering.features
            && whole.contracts == rendering.contracts
        {
            rendering = whole;
        }
        let standard = self
            .version_2
            .filter(|_| rendering.features.contains(&Feature::Version2))
            .unwrap_or(rendering.standard());
        let program = Program::create_from_source(&self.context, &rendering.text)
            .map_err(declined("clCreateProgramWithSource"))?;
        // The fault might be the printer's.
        let (program, log) = self
            .build(program, &format!("{standard} -w {}", job.build_options))
            .map_err(|failure| match failure {
                BuildFailed(message) => Unsupported(format!(
                    "the device refused the module as zediff put it into OpenCL C: {message}"
                )),
                other => other,
            })?;
        Ok((program, log, Some(rendering.kernels)))
    }

    fn admit(&self, rendering: Rendering) -> Step<Rendering> {
        let lack = rendering
            .features
            .iter()
            .find_map(|feature| match *feature {
                Feature::Version2 => self.version_2.is_none().then_some("OpenCL C 2.0"),
                Feature::Extension(name) => (!self.has(name)).then_some(name),
            });
        lack.map_or(Ok(rendering), |lack| {
            Err(Unsupported(format!(
                "as OpenCL C the kernel needs {lack}, which the device does not offer"
            )))
        })
    }

    fn has(&self, extension: &str) -> bool {
        self.extensions.iter().any(|name| name == extension)
    }

    fn build(&self, mut program: Program, options: &str) -> Step<(Program, String)> {
        if options.contains('\0') {
            return Err(Unsupported(
                "the options hold a zero byte, so no driver can be given them".into(),
            ));
        }
        let built = program.build(&[self.device.id()], options);
        let log = program.get_build_log(self.device.id()).unwrap_or_default();
        match built {
            Ok(()) => Ok((program, log)),
            Err(error) if error.0 == CL_BUILD_PROGRAM_FAILURE => Err(BuildFailed(igc::with_log(
                said("clBuildProgram", error),
                &log,
            ))),
            Err(error) => Err(Unsupported(igc::with_log(
                said("clBuildProgram", error),
                &log,
            ))),
        }
    }

    /// What the device chose for the last call, if that can show.
    pub(super) fn sub_group_size(&self, job: &Job, kernels: &[Kernel]) -> Step<Option<u32>> {
        let mut chosen = None;
        for (call, kernel) in job
            .calls
            .iter()
            .zip(kernels)
            .filter(|(call, _)| call.needs.sub_groups)
        {
            let sides = call.launch.group_size.map(|side| side as usize);
            let (name, bytes) = (
                CL_KERNEL_MAX_SUB_GROUP_SIZE_FOR_NDRANGE,
                size_of::<usize>() * call.launch.dimensions as usize,
            );
            let size = get_kernel_sub_group_info(
                kernel.get(),
                self.device.id(),
                name,
                bytes,
                sides.as_ptr().cast(),
            );
            let size = size.map_err(declined("clGetKernelSubGroupInfo"))?.to_size();
            if size == 0 || sides[1] * sides[2] > 1 && sides[0] % size != 0 {
                return Err(Unsupported(
                    "OpenCL does not say how it cuts a work-group of this shape into sub-groups"
                        .into(),
                ));
            }
            chosen = Some(size as u32);
        }
        Ok(chosen)
    }
}

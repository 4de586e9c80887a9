//! The back end `compile`: Intel's compiler alone, for any GPU that it knows. Nothing runs.

use std::path::Path;
use std::time::Duration;

use zediff_virtual_gpu::compiler::{Compiled, Compiler, DriverRelease};
use zediff_virtual_gpu::extension::Mishap;

use super::backend::{Announce, Backend, BuildInput};
use super::canary::{Canary, Feature};
use super::{
    Api, BuildArtifacts, Capabilities, DeviceInfo, DeviceKind, DeviceOutcome, ImageSupport, Job,
    Stage, Unavailable, Vendor, build_log, igc,
};
use crate::ir::specialize;

const CANARY_TIMEOUT: Duration = Duration::from_secs(60);

pub struct CompileOnly {
    info: DeviceInfo,
    compiler: Compiler,
    last_build: Option<Built>,
}

struct Built {
    input: BuildInput,
    kernel_names: Vec<String>,
    artifacts: BuildArtifacts,
}

impl CompileOnly {
    /// `prefix` is where the compiler is installed, if it is not the system's.
    pub fn open(target: &str, prefix: Option<&Path>) -> Result<Self, Unavailable> {
        let id = format!("compile:{target}");
        let compiler =
            Compiler::open(prefix, target).map_err(|error| igc::unavailable(error, &id, prefix))?;
        let versions = &compiler.versions;

        match compiler.compile(Canary::new().spirv(), "", CANARY_TIMEOUT) {
            Ok(compiled) if compiled.zebin.is_some() => {}
            Err(Mishap::Shortage(reason)) => return Err(Unavailable::temporary(reason)),
            _ => {
                return Err(Unavailable::new(
                    format!("{versions} does not compile for `{target}`"),
                    format!(
                        "`ocloc compile --help` lists its GPUs; for a newer one, {}",
                        igc::newer_compiler(&id)
                    ),
                ));
            }
        }

        let info = DeviceInfo {
            id,
            description: format!(
                "compile: {versions} for {target}, which builds kernels and runs none"
            ),
            name: target.to_owned(),
            emulated: None,
            vendor: Vendor::IntelGpu,
            api: Api::LevelZero,
            versions: igc::list_versions(versions),
            kind: DeviceKind::Compiler,
            capabilities: assumed_capabilities(DriverRelease::of(versions)),
        };
        let mut device = Self {
            info,
            compiler,
            last_build: None,
        };
        // OpenCL C means something else without doubles, so this must be known before any build.
        device.info.capabilities.f64 = device.supports(Feature::F64);
        Ok(device)
    }

    fn build(&self, job: &Job, input: BuildInput) -> Result<Built, DeviceOutcome> {
        let (options, timeout) = (&input.options, job.build_timeout);
        let Compiled { zebin, log } = match job.source {
            Some(source) => self.compiler.compile_source(source, options, timeout)?,
            None => self.compiler.compile(&input.code, options, timeout)?,
        };
        let Some(zebin) = zebin else {
            let message = build_log::append(igc::REFUSAL, &log);
            return Err(build_log::outcome_of_refusal(job, message));
        };

        let kernel_names = zediff_virtual_gpu::kernel_names(&zebin)
            .map_err(|error| DeviceOutcome::Unsupported(error.to_string()))?;
        Ok(Built {
            input,
            kernel_names,
            artifacts: BuildArtifacts {
                log,
                machine_code: zebin,
            },
        })
    }

    /// Finds a feature that the job needs, and that not even a trivial kernel can have on this GPU.
    fn missing_feature(&self, job: &Job) -> Option<Feature> {
        for call in &job.calls {
            if call.needs.images && !self.supports(Feature::Images) {
                return Some(Feature::Images);
            }
            if let Some(size) = call.needs.sub_group_size
                && !self.supports(Feature::SubGroups(size))
            {
                return Some(Feature::SubGroups(size));
            }
        }
        None
    }

    fn supports(&self, feature: Feature) -> bool {
        self.compiler
            .compile(Canary::with_feature(feature).spirv(), "", CANARY_TIMEOUT)
            .is_ok_and(|compiled| compiled.zebin.is_some())
    }
}

/// There is no driver to ask, so the limits are those that all of Intel's GPUs meet. Features that
/// only some have are assumed, and are tested with the canary when a build fails.
fn assumed_capabilities(release: DriverRelease) -> Capabilities {
    Capabilities {
        spirv_version: release.spirv_version(),
        f16: true,
        int64_atomics: true,
        float_atomics: true,
        float_atomic_flags: release.float_atomics().into(),
        max_items_per_group: 256,
        max_local_bytes: 64 << 10,
        max_argument_bytes: 2048,
        sub_group_sizes: vec![8, 16, 32],
        images: Some(ImageSupport::of_intel_compiler()),
        ..Capabilities::default()
    }
}

impl Backend for CompileOnly {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn run(&mut self, job: &Job, announce: Announce) -> DeviceOutcome {
        announce(Stage::Build, job.build_timeout);
        let mut input = BuildInput::of(job);
        if job.source.is_none() {
            let Some(module) = specialize(job.spirv, &job.spec_constants) else {
                return build_log::damaged_module();
            };
            input.code = module;
        }

        let result = match self.last_build.take().filter(|built| built.input == input) {
            Some(built) => Ok(built),
            None => self.build(job, input),
        };
        let built = match result {
            Ok(built) => self.last_build.insert(built),
            Err(failure) => {
                return match self.missing_feature(job) {
                    Some(feature) => DeviceOutcome::Unsupported(format!(
                        "the kernel needs {feature}, which the device does not offer"
                    )),
                    None => failure,
                };
            }
        };

        let names = &built.kernel_names;
        for call in &job.calls {
            if !names.iter().any(|name| name == call.entry) {
                return build_log::kernel_missing(call.entry, names, None, &built.artifacts.log);
            }
        }
        DeviceOutcome::Built {
            sub_group_size: None,
        }
    }

    fn artifacts(&self) -> Option<BuildArtifacts> {
        let built = self.last_build.as_ref()?;
        Some(built.artifacts.clone())
    }
}

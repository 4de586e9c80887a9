//! Intel's compiler alone, for any GPU that it knows. Nothing runs.

use std::path::Path;
use std::time::Duration;

use zediff_virtual_gpu::compiler::{Compiled, Compiler};
use zediff_virtual_gpu::extension::Mishap;

use super::backend::{Announce, Backend};
use super::canary::{Canary, Feature};
use super::{
    Api, BuildArtifacts, Capabilities, DeviceInfo, DeviceKind, DeviceOutcome, Job, Stage,
    Unavailable, Vendor, igc,
};
use crate::ir::specialize;

const PROBE_TIME: Duration = Duration::from_secs(60);

pub struct CompileOnly {
    info: DeviceInfo,
    compiler: Compiler,
    /// The last module that was built, with its options, and its kernels' names.
    built: Option<(Input, Vec<String>, BuildArtifacts)>,
}

type Input = (Vec<u8>, String);

impl CompileOnly {
    pub fn open(target: &str, prefix: Option<&Path>) -> Result<Self, Unavailable> {
        let compiler =
            Compiler::find(prefix, target).map_err(|lack| igc::unavailable(lack, prefix))?;
        let prepared = compiler.compile(Canary::new().job(PROBE_TIME).spirv, "", PROBE_TIME);
        if let Err(Mishap::Shortage(reason)) = prepared {
            return Err(Unavailable::for_now(reason));
        }
        if !prepared.is_ok_and(|compiled| compiled.zebin.is_some()) {
            let reason = format!("{} does not compile for `{target}`", compiler.versions);
            return Err(Unavailable::new(
                reason,
                "`ocloc compile --help` lists its GPUs; a newer GPU needs a newer one",
            ));
        }
        // What every one of Intel's GPUs has. For the rest, a refusal is checked against a trivial kernel.
        let capabilities = Capabilities {
            spirv_version: (1, 2),
            f16: true,
            f64: true,
            int64_atomics: true,
            float_atomics: true,
            max_items_per_group: 256,
            max_local_bytes: 64 << 10,
            max_argument_bytes: 2048,
            sub_group_sizes: vec![8, 16, 32],
            ..Capabilities::default()
        };
        let info = DeviceInfo {
            id: format!("compile:{target}"),
            description: format!(
                "compile: {} for {target}, which builds kernels and runs none",
                compiler.versions
            ),
            versions: igc::listed(&compiler.versions),
            kind: DeviceKind::Compiler,
            vendor: Vendor::IntelGpu,
            api: Api::LevelZero,
            name: target.to_owned(),
            capabilities,
        };
        Ok(Self {
            info,
            compiler,
            built: None,
        })
    }

    /// The names of the module's kernels, and the rest.
    fn build(
        &self,
        job: &Job,
        spirv: &[u8],
    ) -> Result<(Vec<String>, BuildArtifacts), DeviceOutcome> {
        let Compiled { zebin, log } =
            self.compiler
                .compile(spirv, job.build_options, job.build_timeout)?;
        let Some(zebin) = zebin else {
            let refusal = igc::with_log("Intel's compiler refused the module".to_owned(), &log);
            return Err(igc::unsupplied_import(job, false, &refusal)
                .unwrap_or(DeviceOutcome::BuildFailed(refusal)));
        };
        let names = zediff_virtual_gpu::kernel_names(&zebin);
        Ok((
            names.map_err(|error| DeviceOutcome::Unsupported(error.to_string()))?,
            BuildArtifacts {
                log,
                machine_code: zebin,
            },
        ))
    }

    /// What the job needs that not even a trivial kernel can have on this GPU.
    fn lack(&self, job: &Job) -> Option<DeviceOutcome> {
        let needs = job.calls.iter().map(|call| &call.needs);
        let mut features = needs.flat_map(|needs| {
            [
                needs.f64.then_some(Feature::F64),
                needs.sub_group_size.map(Feature::SubGroups),
            ]
        });
        let feature = features.find(|&feature| {
            feature.is_some() && !builds(&self.compiler, &Canary::with(feature))
        })??;
        Some(DeviceOutcome::Unsupported(format!(
            "the kernel needs {feature}, which the device does not offer"
        )))
    }
}

fn builds(compiler: &Compiler, canary: &Canary) -> bool {
    compiler
        .compile(canary.job(PROBE_TIME).spirv, "", PROBE_TIME)
        .is_ok_and(|compiled| compiled.zebin.is_some())
}

impl Backend for CompileOnly {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn artifacts(&self) -> Option<BuildArtifacts> {
        self.built.as_ref().map(|(.., artifacts)| artifacts.clone())
    }

    fn run(&mut self, job: &Job, announce: Announce) -> DeviceOutcome {
        announce(Stage::Build, job.build_timeout);
        let Some(spirv) = specialize(job.spirv, &job.spec_constants) else {
            return DeviceOutcome::Unsupported("the module is not whole".to_owned());
        };
        let input = (spirv, job.build_options.to_owned());
        let earlier = self
            .built
            .take()
            .filter(|(built, ..)| *built == input)
            .map(|(_, names, artifacts)| Ok((names, artifacts)));
        let (names, artifacts) = match earlier.unwrap_or_else(|| self.build(job, &input.0)) {
            Ok(built) => built,
            Err(failure) => return self.lack(job).unwrap_or(failure),
        };
        let missing = job
            .calls
            .iter()
            .find(|call| !names.iter().any(|name| name == call.entry));
        let outcome =
            missing.map(|call| igc::kernel_missing(call.entry, &names, "", &artifacts.log));
        self.built = Some((input, names, artifacts));
        outcome.unwrap_or(DeviceOutcome::Built {
            sub_group_size: None,
        })
    }
}

//! Gives OpenCL C the macros of the device that will run it.
//!
//! They are derived from what the device reports. Where the driver compiles the source itself, it is
//! also asked for every macro that the source may depend on.

use std::collections::HashMap;
use std::time::Duration;

use parking_lot::Mutex;

use super::assessment::Assessment;
use super::evaluation::Step;
use super::verdicts::assess_without_outputs;
use crate::case::macros::{
    self, Definition, EXTENSIONS_WITH_FEATURE, INTEL_GPU_EXTENSIONS, INTEL_GPU_FEATURES,
    LATER_EXTENSIONS, MATRIX_EXTENSIONS,
};
use crate::case::{Case, Code, Macros};
use crate::device::{Device, DeviceInfo, DeviceOutcome, MacroProbe, Vendor};
use crate::diagnostic::Diagnostic;
use crate::frontend::preprocessor::{self, Names};
use crate::recent::Recent;
use crate::text;
use crate::verdict::Verdict;

/// A short `--timeout` is meant for the user's kernel.
const MIN_PROBE_TIME: Duration = Duration::from_secs(60);
/// The version of OpenCL that Intel's driver reports for every GPU that has Level Zero.
const INTEL_OPENCL_VERSION: (u8, u8) = (3, 0);
const OPENCL_C_2: u32 = 200;
const REMEMBERED_SOURCES: usize = 512;

/// Works out the macros of a device from its features, for this version of OpenCL C.
pub fn derive(device: &DeviceInfo, standard: u32) -> Macros {
    let capabilities = &device.capabilities;
    let mut macros = match &capabilities.opencl {
        Some(opencl) => {
            let names = capabilities.extensions.iter().chain(&opencl.c_features);
            let mut macros = Macros::offering(names.map(String::as_str), opencl.version, standard);
            if !opencl.images {
                macros
                    .0
                    .insert("__IMAGE_SUPPORT__".into(), Definition::Undefined);
            }
            if opencl.embedded_profile.is_some() {
                macros.define("__EMBEDDED_PROFILE__", "1");
            }
            macros
        }
        None => Macros::offering(
            level_zero_features(device, standard),
            INTEL_OPENCL_VERSION,
            standard,
        ),
    };

    if capabilities.opencl.is_none() && capabilities.images.is_none() {
        macros.0.retain(|name, _| !name.contains("image"));
        let undefined = Definition::Undefined;
        macros.0.insert("__IMAGE_SUPPORT__".into(), undefined);
    }
    if device.vendor == Vendor::IntelGpu {
        macros.define("FP_FAST_FMAF", "");
    }
    macros
}

/// Level Zero has no list of OpenCL C's extensions, so they are those of Intel's GPUs.
fn level_zero_features(device: &DeviceInfo, standard: u32) -> Vec<&'static str> {
    let capabilities = &device.capabilities;
    let mut names = [&INTEL_GPU_EXTENSIONS[..], &INTEL_GPU_FEATURES].concat();
    if standard >= OPENCL_C_2 {
        names.extend(LATER_EXTENSIONS);
    }
    names.extend(
        MATRIX_EXTENSIONS
            .into_iter()
            .filter(|name| capabilities.has_extension(name)),
    );
    for (name, is_offered) in [
        ("cl_khr_fp16", capabilities.f16),
        ("cl_khr_fp64", capabilities.f64),
        ("cl_khr_int64_base_atomics", capabilities.int64_atomics),
        ("cl_khr_int64_extended_atomics", capabilities.int64_atomics),
    ] {
        if is_offered {
            names.push(name);
        }
    }
    names
}

/// A case that has been given its device's macros.
pub struct WithMacros {
    pub case: Case,
    /// Why the reference may not see the source as the driver does.
    pub doubt: Option<String>,
}

/// What drivers have said of their macros. Each key starts with the device's description.
pub struct Probes {
    answers: Mutex<HashMap<(String, MacroProbe), Macros>>,
    /// What was adopted for a program's source and build options, which many launches share.
    adopted: Recent<(String, Code, String), Adopted>,
}

#[derive(Clone)]
struct Adopted {
    macros: Macros,
    doubt: Option<String>,
}

impl Default for Probes {
    fn default() -> Self {
        Self {
            answers: Mutex::default(),
            adopted: Recent::new(REMEMBERED_SOURCES),
        }
    }
}

impl Probes {
    /// Gives the case the driver's own macros, but for those that it pins already.
    pub fn adopt_macros(
        &self,
        case: &Case,
        device: &mut dyn Device,
        timeout: Duration,
    ) -> Step<WithMacros> {
        let kernel = &case.kernel;
        let key = (
            device.info().description.clone(),
            kernel.code.value.clone(),
            kernel.build_options.clone(),
        );
        let Adopted { macros, doubt } = match self.adopted.get(&key) {
            Some(adopted) => adopted,
            None if kernel.code.is_captured => {
                let adopted = self.find_macros(case, device, timeout)?;
                self.adopted.get_or_insert(&key, adopted)
            }
            None => self.find_macros(case, device, timeout)?,
        };
        let case = case.with_code(|code| code.macros = Some(macros));
        Ok(WithMacros { case, doubt })
    }

    fn find_macros(
        &self,
        case: &Case,
        device: &mut dyn Device,
        timeout: Duration,
    ) -> Step<Adopted> {
        let mut code = case.kernel.code_to_compile();
        let source = code.text.read(&code.span)?;
        if let Some(start) = source.text.find('\0') {
            let message = "the source has a NUL character, at which a driver would stop reading";
            let diagnostic = Diagnostic::at(&source.at(start..start + 1), message);
            return Err(diagnostic
                .remedy("remove it")
                .with_verdict(Verdict::InvalidKernel)
                .into());
        }

        let pinned = case.kernel.code.macros.clone().unwrap_or_default();
        let mut macros = derive(device.info(), code.standard());
        let mut probe = MacroProbe {
            names: macros::known_features().map(String::from).collect(),
            options: case
                .kernel
                .options_for_source(preprocessor::may_include(&code, &source)),
        };
        probe
            .names
            .extend(EXTENSIONS_WITH_FEATURE.map(|(_, feature)| feature.to_owned()));
        probe.names.insert("__OPENCL_C_VERSION__".to_owned());

        // The macros decide which headers are read, and those may name further macros.
        let mut differing = Vec::new();
        let mut names;
        let mut is_answered = false;
        loop {
            code.value.macros = Some(macros.clone());
            names = Names::in_source(&code, &source, timeout);
            if is_answered && names.macros.is_subset(&probe.names) {
                break;
            }
            probe.names.extend(names.macros);
            let answer = self.ask(&probe, device, timeout)?;
            is_answered = true;
            differing = differences(&pinned, &answer);
            macros.0.extend(answer.0);
            macros.0.extend(pinned.0.clone());
        }

        differing.retain(|name| names.macros.contains(name) || name == "cl_khr_fp64");
        let doubt = if !differing.is_empty() {
            Some(format!(
                "the case pins other macros than the driver has: {}",
                text::quoted(differing)
            ))
        } else if !names.unstable.is_empty() {
            let unstable = text::quoted(names.unstable);
            Some(format!(
                "the driver cannot be asked for its answer to {unstable}"
            ))
        } else {
            None
        };
        Ok(Adopted { macros, doubt })
    }

    fn ask(&self, probe: &MacroProbe, device: &mut dyn Device, timeout: Duration) -> Step<Macros> {
        let key = (device.info().description.clone(), probe.clone());
        if let Some(answer) = self.answers.lock().get(&key) {
            return Ok(answer.clone());
        }
        let answer = probe.ask(device, timeout.max(MIN_PROBE_TIME));
        let answer = answer.map_err(|outcome| assess_failed_probe(outcome, &probe.options))?;
        self.answers.lock().insert(key, answer.clone());
        Ok(answer)
    }
}

/// Lists the pinned macros that a driver defines otherwise.
fn differences(pinned: &Macros, answer: &Macros) -> Vec<String> {
    let mut names = Vec::new();
    for (name, definition) in &pinned.0 {
        if answer.0.get(name).is_some_and(|own| own != definition) {
            names.push(name.clone());
        }
    }
    names
}

/// A driver that cannot build the probe has no front end, or does not know the options.
fn assess_failed_probe(outcome: DeviceOutcome, options: &str) -> Assessment {
    if matches!(
        outcome,
        DeviceOutcome::Interrupted | DeviceOutcome::NotRun(_)
    ) {
        return assess_without_outputs(outcome);
    }
    let reason = text::joined(assess_without_outputs(outcome).diagnostics, "\n");
    assess_without_outputs(DeviceOutcome::Unsupported(format!(
        "the driver's front end does not build a trivial source with the options `{options}`, so \
         it is missing or does not know them: {reason}"
    )))
}

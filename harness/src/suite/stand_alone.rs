//! Puts a finding's case into a form that needs nothing else, and that names none of the user's
//! folders. That is SPIR-V assembly wherever the bug survives it.

use super::device_pool::DeviceHandle;
use crate::case::{Case, FrontEnd, Language};
use crate::frontend::{Program, preprocessor};
use crate::oracle::{Assessment, Oracle};
use crate::results::Finding;
use crate::source::SourceFile;
use crate::verdict::Verdict;
use crate::{interrupt, ir};

pub struct StandAlone<'a> {
    pub oracle: &'a Oracle,
    pub failure: &'a Assessment,
}

impl StandAlone<'_> {
    /// Changes the finding's cases. `substitute` is the one that failed, if that is not the case as
    /// given. Returns `None` if the module cannot be had.
    pub fn prepare(
        &self,
        finding: &mut Finding,
        substitute: Option<Case>,
        device: &mut DeviceHandle,
    ) -> Option<()> {
        let program = interrupt::with_grace(|| self.oracle.program(&finding.case)).ok()?;
        if finding.case.is_compiled_by_driver() {
            self.prepare_source(finding, &program, device);
            return Some(());
        }

        if !program.is_assembled {
            keep_source(finding, &program);
            if substitute.is_none() {
                self.convert_to_assembly(finding, &program, device);
            }
        }
        remove_debug_paths(finding, &program);
        if let Some(substitute) = substitute {
            finding.case = substitute;
        }
        Some(())
    }

    /// Replaces the kernel by its SPIR-V assembly, so that the report needs no front end.
    fn convert_to_assembly(
        &self,
        finding: &mut Finding,
        program: &Program,
        device: &mut DeviceHandle,
    ) {
        let as_assembly = finding
            .case
            .clone()
            .with_assembly(program.module.to_assembly());

        // A recording is tied to its kernel's source. Assembling may also number the ids anew, so
        // it takes a run to know that the bug is still there, and that is too slow for a hang.
        let verdict = self.failure.verdict;
        let can_try = finding.case.kernel.recording.is_none() && verdict != Verdict::Hung;
        if can_try && self.oracle.evaluate(&as_assembly, device).verdict == verdict {
            finding.case = as_assembly;
        }
    }

    /// Prepares a case whose source the driver compiled. It stays OpenCL C unless a module from
    /// clang shows the bug too.
    fn prepare_source(&self, finding: &mut Finding, program: &Program, device: &mut DeviceHandle) {
        finding.source = program
            .source
            .clone()
            .map(|source| (Language::OpenClC, source));
        // Each try of a hang takes the whole timeout, and may reset a GPU.
        let is_hang = self.failure.verdict == Verdict::Hung;
        let mut fails = |case: &Case| self.oracle.evaluate(case, device).fails_like(self.failure);

        if needs_other_files(&finding.case, program)
            && let Some(preprocessed) = self.preprocessed(&finding.case)
            && (is_hang || fails(&preprocessed))
        {
            finding.original = preprocessed.clone();
            finding.case = preprocessed;
        }
        if is_hang {
            return;
        }

        let optimised = finding
            .case
            .with_code(|code| code.front_end = FrontEnd::Clang);
        let unoptimised = optimised.with_code(|code| code.skip_optimiser());
        let mut modules = [optimised, unoptimised]
            .into_iter()
            .filter_map(|case| self.as_assembly(case));
        if let Some(module) = modules.find(|case| fails(case)) {
            finding.case = module;
        }
    }

    fn preprocessed(&self, case: &Case) -> Option<Case> {
        let timeout = self.oracle.settings().timeout;
        let text = preprocessor::preprocess(&case.kernel.code_to_compile(), timeout)?;
        let mut case = case.clone().with_text(Language::OpenClC, text);
        case.kernel.remove_preprocessor_options();
        case.kernel.code.value.headers.clear();
        Some(case)
    }

    fn as_assembly(&self, case: Case) -> Option<Case> {
        let program = self.oracle.program(&case).ok()?;
        let without_paths = ir::without_debug_paths(&program.module);
        let module = without_paths.as_ref().unwrap_or(&program.module);
        Some(case.with_assembly(module.to_assembly()))
    }
}

/// Keeps the kernel's source for the report, and makes the original case stand on its own.
fn keep_source(finding: &mut Finding, program: &Program) {
    let language = finding.original.kernel.code.language;
    finding.source = program.source.clone().map(|source| (language, source));
    if needs_other_files(&finding.original, program) {
        let assembly = program.module.to_assembly();
        finding.original = finding.case.clone().with_assembly(assembly);
    }
}

/// Whether the case's kernel is linked with other files, or may include headers.
fn needs_other_files(case: &Case, program: &Program) -> bool {
    let code = &case.kernel.code_to_compile();
    let may_include = code.language == Language::OpenClC
        && program
            .source
            .as_ref()
            .is_some_and(|source| preprocessor::may_include(code, source));
    may_include || !code.link.is_empty()
}

/// Removes the folders that debug information names, since they give away users and projects. Only
/// strings change, which no code depends on.
fn remove_debug_paths(finding: &mut Finding, program: &Program) {
    if let Some((Language::LlvmAssembly, source)) = &mut finding.source {
        *source = SourceFile::new(&source.name, ir::llvm_without_debug_paths(&source.text));
    }
    let Some(module) = ir::without_debug_paths(&program.module) else {
        return;
    };
    // A recording holds the module that it was made from, with its paths, and fits no other.
    if finding.case.kernel.recording.is_none() {
        finding.case = finding.case.clone().with_assembly(module.to_assembly());
        finding.original = finding.case.clone();
    }
}

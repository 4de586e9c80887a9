//! Loading a case's code as a module, linking it, and validating its kernels.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use parking_lot::Mutex;
use zediff_reference::{Invalid, Kernel, Module};

use super::failure::{invalid_output, unreadable_module};
use super::llvm::{self, Pipeline};
use super::translator::{Translated, Translation};
use crate::case::{Code, KernelFile, Language, Text};
use crate::diagnostic::{Diagnostic, Rejection};
use crate::ir::Ir;
use crate::source::{MAX_FILE_BYTES, SourceFile, Spanned, read_at_most};
use crate::verdict::Verdict;

/// A result that the first thread to ask works out, while any others wait.
pub type Slot<T> = Arc<OnceLock<Result<T, Rejection>>>;

/// A module, and those of its kernels that cases have asked for.
pub struct Program {
    pub module: Module,
    /// The text that the module was made from, if it was made from one text.
    pub source: Option<Arc<SourceFile>>,
    /// Whether `source` is SPIR-V assembly, which the module's diagnostics then point into.
    pub is_assembled: bool,
    /// How the module was made, unless it was given as SPIR-V.
    pub translation: Option<Translation>,
    /// The code that a translator made the whole module from, if one did.
    translated_from: Option<Code>,
    kernels: Mutex<HashMap<KernelKey, Slot<Kernel>>>,
}

#[derive(PartialEq, Eq, Hash)]
struct KernelKey {
    entry: String,
    spec_constants: Vec<(u32, u64)>,
}

impl Program {
    fn new(module: Module) -> Self {
        Self {
            module,
            source: None,
            is_assembled: false,
            translation: None,
            translated_from: None,
            kernels: Mutex::default(),
        }
    }

    fn translated(translated: Translated, code: &Code) -> Self {
        Self {
            translation: Some(translated.translation),
            translated_from: Some(code.clone()),
            ..Self::new(translated.module)
        }
    }

    /// Loads the code and links its libraries in. `timeout` is for each run of a tool.
    pub(super) fn load(code: &Spanned<Code>, timeout: Duration) -> Result<Self, Rejection> {
        let unlinked = Self::load_unlinked(code, timeout)?;
        if code.link.is_empty() {
            return Ok(unlinked);
        }

        let libraries = code
            .link
            .iter()
            .map(|file| load_library(code, file, timeout));
        let libraries = Rejection::gather(libraries)?;

        let mut ir = Ir::of(&unlinked.module);
        if let Err(error) = ir.link(libraries) {
            let name = match error.library {
                Some(index) => code.link[index].path.display().to_string(),
                None => "the kernel".to_owned(),
            };
            let message = format!("{name} cannot be linked: {error}");
            let remedy =
                "remove that LinkageAttributes decoration, or put it on the function or variable";
            return Err(Diagnostic::at(&code.span, message)
                .remedy(remedy)
                .with_verdict(Verdict::InvalidKernel));
        }
        let module = Module::from_binary(&ir.to_binary())
            .map_err(|error| unreadable_module(error, &code.span))?;
        Ok(Self {
            translation: unlinked.translation,
            ..Self::new(module)
        })
    }

    fn load_unlinked(code: &Spanned<Code>, timeout: Duration) -> Result<Self, Rejection> {
        let pipeline = Pipeline { code, timeout };
        if let Language::SpirvBinary | Language::LlvmBitcode = code.language
            && let Text::File(path) = &code.text
        {
            let bytes = read_at_most(path, MAX_FILE_BYTES)
                .map_err(|error| Rejection::unreadable(path, &error, Some(&code.span)))?;
            return Ok(match code.language {
                Language::LlvmBitcode => {
                    Self::translated(pipeline.translate_bitcode(&bytes)?, code)
                }
                _ => Self::new(
                    Module::from_binary(&bytes)
                        .map_err(|error| unreadable_module(error, &code.span))?,
                ),
            });
        }

        let source = code.text.read(&code.span)?;
        let program = match code.language {
            Language::OpenClC => Self::translated(pipeline.compile_opencl(&source)?, code),
            Language::LlvmAssembly => Self::translated(pipeline.assemble_llvm(&source)?, code),
            _ if llvm::is_numeric_spirv(&source.text) => {
                Self::new(pipeline.assemble_numeric_spirv(&source)?)
            }
            _ => {
                let module = Module::from_assembly(&source.text).map_err(|error| {
                    let span = error.span.clone().map(|bytes| source.at(bytes));
                    unreadable_module(error, span.as_ref().unwrap_or(&code.span))
                })?;
                Self {
                    is_assembled: true,
                    ..Self::new(module)
                }
            }
        };
        Ok(Self {
            source: Some(source),
            ..program
        })
    }

    /// Returns a kernel, which is validated and lowered once however many cases run it.
    pub fn kernel(&self, entry: &str, spec_constants: &[(u32, u64)]) -> Result<Kernel, Rejection> {
        let key = KernelKey {
            entry: entry.to_owned(),
            spec_constants: spec_constants.to_vec(),
        };
        let slot = Arc::clone(self.kernels.lock().entry(key).or_default());
        if slot.get().is_some() {
            tracing::trace!(entry, "found a kernel in the cache");
        }

        let lower = || {
            let kernel = self.module.kernel(entry, spec_constants);
            kernel.map_err(|invalid| self.reject(invalid))
        };
        slot.get_or_init(lower).clone()
    }

    fn reject(&self, invalid: Invalid) -> Rejection {
        // The kernel breaks no rule, but uses something that the reference lacks.
        if invalid.violations.is_empty() {
            return Diagnostic::new(invalid).with_verdict(Verdict::Unsupported);
        }

        if let (Some(code), Some(translation)) = (&self.translated_from, &self.translation)
            && !invalid
                .violations
                .iter()
                .any(|found| found.may_come_from_source)
        {
            return invalid_output(code, &translation.tool, &invalid.violations[0]);
        }

        let mut diagnostics = Vec::new();
        for violation in invalid.violations {
            let span = match (&self.source, violation.span) {
                (Some(source), Some(bytes)) if self.is_assembled => Some(source.at(bytes)),
                _ => None,
            };
            diagnostics.push(Diagnostic {
                message: violation.message,
                span,
                remedy: violation.remedy,
            });
        }
        Rejection {
            verdict: Verdict::InvalidKernel,
            diagnostics,
        }
    }
}

/// Loads a file that `code` links to, with the same options as `code` itself.
fn load_library(
    code: &Spanned<Code>,
    file: &KernelFile,
    timeout: Duration,
) -> Result<Ir, Rejection> {
    let library = Code {
        language: file.language,
        text: Text::File(file.path.clone()),
        folder: file.path.parent().unwrap_or(&code.folder).to_owned(),
        ..code.value.clone()
    };
    let program = Program::load_unlinked(&code.span.of(library), timeout)?;
    Ok(Ir::of(&program.module))
}

//! From a case's kernel, in whichever language, to a SPIR-V module.

mod cache;
mod llvm;
mod reduce;
mod release;
mod tool;

use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use parking_lot::Mutex;
use zediff_reference::{Invalid, Kernel, Module, ReadError, ReadErrorKind};

pub use cache::Programs;
pub use reduce::{llvm_reduce, llvm_text, test_candidate};

use crate::case::{Code, Language, Text};
use crate::diagnostic::{Diagnostic, Rejection};
use crate::ir::Ir;
use crate::source::{MAX_FILE_BYTES, SourceFile, Span, Spanned, read_at_most};
use crate::verdict::Verdict;

/// An entry point's name, and the bits of each specialization constant.
type Specialization = (String, Vec<(u32, u64)>);
/// Worked out by the first thread that asks, while any others wait.
type Shared<T> = Arc<OnceLock<Result<T, Rejection>>>;

/// A module, and those of its kernels that cases have asked for.
pub struct Program {
    pub module: Module,
    /// What it was made from, if that was text.
    pub source: Option<Arc<SourceFile>>,
    /// `source` is SPIR-V assembly, which the spans of the module's faults point into.
    pub is_assembled: bool,
    kernels: Mutex<HashMap<Specialization, Shared<Kernel>>>,
}

impl Program {
    /// `timeout` is for each run of a tool.
    fn load(code: &Spanned<Code>, timeout: Duration) -> Result<Self, Rejection> {
        let alone = Self::load_alone(code, timeout)?;
        if code.link.is_empty() {
            return Ok(alone);
        }
        let libraries = code.link.iter().map(|(language, path)| {
            let (text, folder) = (
                Text::File(path.clone()),
                path.parent().unwrap_or(&code.folder).to_owned(),
            );
            Ok(Ir::of(
                &Self::load_alone(
                    &code.span.of(Code {
                        language: *language,
                        text,
                        folder,
                        ..code.value.clone()
                    }),
                    timeout,
                )?
                .module,
            ))
        });
        let mut ir = Ir::of(&alone.module);
        ir.link(Rejection::gather(libraries)?).map_err(|error| {
            let culprit =
                error.library.map_or("the kernel".to_owned(), |index| code.link[index].1.display().to_string());
            Diagnostic::at(&code.span, format!("{culprit} cannot be linked: {error}"))
                .remedy("remove that LinkageAttributes decoration, or put it on the function or variable")
                .with_verdict(Verdict::InvalidKernel)
        })?;
        let module = Module::from_binary(&ir.to_binary())
            .map_err(|error| unreadable_module(error, |_| code.span.clone()))?;
        Ok(Self {
            module,
            source: None,
            is_assembled: false,
            ..alone
        })
    }

    fn load_alone(code: &Spanned<Code>, timeout: Duration) -> Result<Self, Rejection> {
        let tools = llvm::FrontEnd { code, timeout };
        let program = |module, source, is_assembled| Self {
            module,
            source,
            is_assembled,
            kernels: Mutex::default(),
        };
        if let (Language::SpirvBinary | Language::LlvmBitcode, Text::File(path)) =
            (code.language, &code.text)
        {
            let bytes = read_at_most(path, MAX_FILE_BYTES)
                .map_err(|error| Rejection::unreadable(path, &error, Some(&code.span)))?;
            let module = match code.language {
                Language::LlvmBitcode => tools.translate_bitcode(&bytes)?,
                _ => Module::from_binary(&bytes)
                    .map_err(|error| unreadable_module(error, |_| code.span.clone()))?,
            };
            return Ok(program(module, None, false));
        }
        let source = code.text.read(&code.span)?;
        let module = match code.language {
            Language::OpenClC => tools.compile_opencl(&source)?,
            Language::LlvmAssembly => tools.assemble_llvm(&source)?,
            _ if llvm::is_numeric_spirv(&source.text) => tools.assemble_numeric_spirv(&source)?,
            _ => {
                let locate = |range: Option<_>| {
                    range.map_or_else(|| code.span.clone(), |range| source.at(range))
                };
                let module = Module::from_assembly(&source.text)
                    .map_err(|error| unreadable_module(error, locate))?;
                return Ok(program(module, Some(source), true));
            }
        };
        Ok(program(module, Some(source), false))
    }

    /// The kernel, validated and lowered once however many cases run it.
    pub fn kernel(&self, entry: &str, spec_constants: &[(u32, u64)]) -> Result<Kernel, Rejection> {
        let slot = Arc::clone(
            self.kernels
                .lock()
                .entry((entry.to_owned(), spec_constants.to_vec()))
                .or_default(),
        );
        slot.get_or_init(|| {
            self.module
                .kernel(entry, spec_constants)
                .map_err(|invalid| self.reject(invalid))
        })
        .clone()
    }

    fn reject(&self, invalid: Invalid) -> Rejection {
        if invalid.violations.is_empty() {
            return Diagnostic::new(invalid).with_verdict(Verdict::Unsupported);
        }
        let assembly = self.source.as_ref().filter(|_| self.is_assembled);
        let diagnostics = invalid.violations.into_iter().map(|violation| Diagnostic {
            span: assembly
                .zip(violation.span)
                .map(|(source, range)| source.at(range)),
            message: violation.message,
            remedy: violation.remedy,
        });
        Rejection {
            verdict: Verdict::InvalidKernel,
            diagnostics: diagnostics.collect(),
        }
    }
}

fn unreadable_module(
    error: ReadError,
    locate: impl FnOnce(Option<Range<usize>>) -> Span,
) -> Rejection {
    let verdict = if matches!(error.kind, ReadErrorKind::Malformed) {
        Verdict::InvalidKernel
    } else {
        Verdict::Unsupported
    };
    Diagnostic::at(&locate(error.span), error.message).with_verdict(verdict)
}

//! Modules, and the kernels that are taken from them.

use std::fmt;
use std::sync::{Arc, OnceLock};

use crate::error::{Invalid, ReadError, Violation};
use crate::lower::{self, Declarations, Findings, Lowering, Source};
use crate::program::Program;
use crate::signature::{Needs, Parameter, Type};
use crate::spirv::{Code, Index};

/// A SPIR-V module that follows the grammar. [`kernel`](Self::kernel) checks the rest. Clones share it.
#[derive(Clone)]
pub struct Module(Arc<Contents>);

struct Contents {
    code: Code,
    index: Index,
    /// With every specialization constant at its default.
    checked: OnceLock<(Declarations, Findings)>,
}

impl Module {
    /// The largest binary or text that is read.
    pub const MAX_BYTES: usize = 64 << 20;

    /// Reads a binary of either byte order.
    pub fn from_binary(bytes: &[u8]) -> Result<Self, ReadError> {
        Self::read(bytes.len(), || Code::from_binary(bytes))
    }

    /// Reads assembly, as `spirv-dis` writes it.
    pub fn from_assembly(text: &str) -> Result<Self, ReadError> {
        Self::read(text.len(), || Code::from_assembly(text))
    }

    fn read(len: usize, read: impl FnOnce() -> Result<Code, ReadError>) -> Result<Self, ReadError> {
        if len > Self::MAX_BYTES {
            return Err(ReadError::unsupported(format!(
                "the module has {len} bytes; the limit is {}",
                Self::MAX_BYTES
            )));
        }
        let code = read()?;
        Ok(Self(Arc::new(Contents {
            index: Index::new(&code),
            code,
            checked: OnceLock::new(),
        })))
    }

    /// The binary, little-endian.
    pub fn binary(&self) -> &[u8] {
        &self.0.code.binary
    }

    /// Assembly with readable names. Read back, it gives the same module, though its ids may be numbered differently.
    pub fn to_assembly(&self) -> String {
        self.0.code.to_assembly()
    }

    /// For zediff's own tools, and no part of the stable API.
    #[doc(hidden)]
    pub fn instructions(&self) -> &[rspirv::dr::Instruction] {
        &self.0.code.instructions
    }

    /// The names of its kernels.
    pub fn entry_points(&self) -> Vec<&str> {
        self.0
            .index
            .entry_points
            .iter()
            .map(|entry| entry.name.as_str())
            .collect()
    }

    /// The instructions from each OpFunction to its OpFunctionEnd.
    pub fn instruction_count(&self) -> usize {
        self.0
            .index
            .functions
            .iter()
            .map(|function| function.extent.len())
            .sum()
    }

    /// Each SpecId, with the type of its constant.
    pub fn spec_constants(&self) -> Vec<(u32, Type)> {
        lower::spec_constants(self.source(), &self.checked().0)
    }

    /// Validates the module, and prepares the entry point of this name to be run.
    ///
    /// `specialization` holds the bits of specialization constants, by SpecId. An instruction that the reference lacks
    /// does not stop this, so that a device can still be asked to build the kernel; running it fails.
    pub fn kernel(&self, entry: &str, specialization: &[(u32, u64)]) -> Result<Kernel, Invalid> {
        let found = self
            .0
            .index
            .entry_points
            .iter()
            .position(|candidate| candidate.name == entry);
        let mut findings = Findings::default();
        findings.include(&self.checked().1);
        let Some(number) = found else {
            findings.violations.push(Violation::new(format!(
                "the module has no entry point `{entry}`"
            )));
            return Err(Invalid {
                violations: findings.violations,
                unsupported: None,
            });
        };
        if !self.0.index.misplaced.is_empty() {
            return Err(Invalid {
                violations: findings.violations,
                unsupported: None,
            });
        }
        let Lowering {
            program,
            parameters,
            needs,
            findings: own,
        } = self.lower(number, specialization, false);
        findings.include(&own);
        let Findings {
            violations,
            warnings,
            ..
        } = findings;
        match parameters.filter(|_| violations.is_empty()) {
            Some(parameters) => Ok(Kernel(Arc::new(Prepared {
                module: self.clone(),
                number,
                specialization: specialization.to_vec(),
                program: own.unsupported.map_or(Ok(program), Err),
                parameters,
                needs,
                warnings,
            }))),
            None => Err(Invalid {
                unsupported: own
                    .unsupported
                    .filter(|_| violations.is_empty())
                    .map(|what| lacks(&what)),
                violations,
            }),
        }
    }

    fn source(&self) -> Source<'_> {
        Source {
            code: &self.0.code,
            index: &self.0.index,
        }
    }

    fn checked(&self) -> &(Declarations, Findings) {
        self.0.checked.get_or_init(|| {
            let declarations = Declarations::new(self.source(), &[]);
            let findings = lower::check_module(self.source(), &declarations);
            (declarations, findings)
        })
    }

    fn lower(&self, entry: usize, specialization: &[(u32, u64)], tracing: bool) -> Lowering {
        let specialized =
            (!specialization.is_empty()).then(|| Declarations::new(self.source(), specialization));
        let declarations = specialized.as_ref().unwrap_or(&self.checked().0);
        lower::lower_kernel(
            self.source(),
            declarations,
            &self.0.index.entry_points[entry],
            tracing,
        )
    }
}

impl fmt::Debug for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Module")
            .field("entry_points", &self.entry_points())
            .finish_non_exhaustive()
    }
}

fn lacks(what: &str) -> String {
    format!("the reference does not support {what}")
}

/// A valid entry point, ready to run any number of times. Clones share it.
#[derive(Clone)]
pub struct Kernel(Arc<Prepared>);

struct Prepared {
    module: Module,
    /// Among the module's entry points.
    number: usize,
    specialization: Vec<(u32, u64)>,
    /// Or what the reference lacks.
    program: Result<Program, String>,
    parameters: Vec<Parameter>,
    needs: Needs,
    warnings: Vec<String>,
}

impl Kernel {
    /// The entry point's name.
    pub fn name(&self) -> &str {
        &self.0.module.0.index.entry_points[self.0.number].name
    }

    /// Its parameters, in order.
    pub fn parameters(&self) -> &[Parameter] {
        &self.0.parameters
    }

    /// What it needs of a device.
    pub fn needs(&self) -> &Needs {
        &self.0.needs
    }

    /// Rules of form that the module breaks, and that drivers tolerate.
    pub fn warnings(&self) -> &[String] {
        &self.0.warnings
    }

    pub(crate) fn code(&self) -> &Code {
        &self.0.module.0.code
    }

    pub(crate) fn program(&self) -> Result<&Program, String> {
        self.0.program.as_ref().map_err(|what| lacks(what))
    }

    /// The same program, with a step after each instruction that shows its value.
    pub(crate) fn traced_program(&self) -> Program {
        self.0
            .module
            .lower(self.0.number, &self.0.specialization, true)
            .program
    }

    /// Whether the two agree on the addresses and sizes of program-scope variables.
    pub(crate) fn shares_variables_with(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0.module.0, &other.0.module.0)
            && self.0.specialization == other.0.specialization
    }
}

impl fmt::Debug for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Kernel")
            .field("name", &self.name())
            .finish_non_exhaustive()
    }
}

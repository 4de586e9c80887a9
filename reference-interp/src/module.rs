//! Modules, and the kernels that are taken from them.

use std::fmt;
use std::sync::{Arc, OnceLock};

use crate::error::{Invalid, ReadError, Violation};
use crate::lower::{self, Declarations, Diagnostics, LoweredKernel, Purpose};
use crate::program::Program;
use crate::signature::{Needs, Parameter, Type};
use crate::spirv::{Code, Index, IndexedModule};

/// A SPIR-V module that follows the grammar. [`kernel`](Self::kernel) checks the other rules.
/// Cloning a module is cheap, because clones share their contents.
#[derive(Clone)]
pub struct Module(Arc<ModuleData>);

struct ModuleData {
    code: Code,
    index: Index,
    validation: OnceLock<Validation>,
}

/// The result of validating a module, with every specialization constant at its default.
struct Validation {
    declarations: Declarations,
    diagnostics: Diagnostics,
}

impl Module {
    /// The size in bytes of the largest binary or text that can be read.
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
        Ok(Self(Arc::new(ModuleData {
            index: Index::new(&code),
            code,
            validation: OnceLock::new(),
        })))
    }

    /// Returns the module as a little-endian binary.
    pub fn binary(&self) -> &[u8] {
        &self.0.code.binary
    }

    /// Disassembles the module, with readable names. Reading the text back gives the same module,
    /// though its ids may be numbered differently.
    pub fn to_assembly(&self) -> String {
        self.0.code.to_assembly()
    }

    /// Returns the instructions, for zediff's own tools. This is not part of the stable API.
    #[doc(hidden)]
    pub fn instructions(&self) -> &[rspirv::dr::Instruction] {
        &self.0.code.instructions
    }

    /// Returns the names of the module's kernels.
    pub fn entry_points(&self) -> Vec<&str> {
        self.0
            .index
            .entry_points
            .iter()
            .map(|entry| entry.name.as_str())
            .collect()
    }

    /// Counts the instructions from each OpFunction to its OpFunctionEnd.
    pub fn instruction_count(&self) -> usize {
        self.0
            .index
            .functions
            .iter()
            .map(|function| function.extent.len())
            .sum()
    }

    /// Returns each SpecId, with the type of its constant.
    pub fn spec_constants(&self) -> Vec<(u32, Type)> {
        lower::spec_constants(self.indexed(), &self.validation().declarations)
    }

    /// Validates the module, and prepares the entry point of this name to be run.
    ///
    /// `specialization` holds the bits of specialization constants, by SpecId. An instruction that
    /// the reference lacks does not make this fail, so that a device can still be asked to build
    /// the kernel. Running such a kernel on the reference fails instead.
    pub fn kernel(&self, entry: &str, specialization: &[(u32, u64)]) -> Result<Kernel, Invalid> {
        let invalid = |violations| Invalid {
            violations,
            unsupported: None,
        };
        let mut diagnostics = Diagnostics::default();
        diagnostics.merge(&self.validation().diagnostics);

        let entry_points = &self.0.index.entry_points;
        let Some(entry_index) = entry_points
            .iter()
            .position(|candidate| candidate.name == entry)
        else {
            let message = format!("the module has no entry point `{entry}`");
            diagnostics.violations.push(Violation::new(message));
            return Err(invalid(diagnostics.violations));
        };
        // A module whose structure is broken cannot be lowered.
        if !self.0.index.misplaced.is_empty() {
            return Err(invalid(diagnostics.violations));
        }

        let lowered = self.lower(entry_index, specialization, Purpose::Run);
        diagnostics.merge(&lowered.diagnostics);
        if !diagnostics.violations.is_empty() {
            return Err(invalid(diagnostics.violations));
        }

        let unsupported = lowered
            .diagnostics
            .unsupported
            .map(|feature| format!("the reference does not support {feature}"));
        let Some(parameters) = lowered.parameters else {
            return Err(Invalid {
                violations: Vec::new(),
                unsupported,
            });
        };
        let mut needs = lowered.needs;
        needs.irreducible_flow = diagnostics.has_irreducible_flow;
        needs.tolerance = diagnostics.tolerated;
        if let Some(feature) = diagnostics.unsupported {
            let words = format!("code that the reference cannot validate has {feature}");
            needs.tolerance.push(words);
        }

        let program = match unsupported {
            Some(message) => Err(message),
            None => Ok(lowered.program),
        };
        Ok(Kernel(Arc::new(KernelData {
            module: self.clone(),
            entry_index,
            specialization: specialization.to_vec(),
            program,
            parameters,
            needs,
            warnings: diagnostics.warnings,
        })))
    }

    fn indexed(&self) -> IndexedModule<'_> {
        IndexedModule {
            code: &self.0.code,
            index: &self.0.index,
        }
    }

    /// Validates the module on first use, and returns the result.
    fn validation(&self) -> &Validation {
        self.0.validation.get_or_init(|| {
            let declarations = Declarations::new(self.indexed(), &[]);
            let diagnostics = lower::check_module(self.indexed(), &declarations);
            Validation {
                declarations,
                diagnostics,
            }
        })
    }

    fn lower(
        &self,
        entry_index: usize,
        specialization: &[(u32, u64)],
        purpose: Purpose,
    ) -> LoweredKernel {
        let declarations = if specialization.is_empty() {
            &self.validation().declarations
        } else {
            &Declarations::new(self.indexed(), specialization)
        };
        let entry = &self.0.index.entry_points[entry_index];
        lower::lower_kernel(self.indexed(), declarations, entry, purpose)
    }
}

impl fmt::Debug for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Module")
            .field("entry_points", &self.entry_points())
            .finish_non_exhaustive()
    }
}

/// A valid entry point, ready to run any number of times. Cloning a kernel is cheap, because clones
/// share their contents.
#[derive(Clone)]
pub struct Kernel(Arc<KernelData>);

struct KernelData {
    module: Module,
    /// The kernel's index among the module's entry points.
    entry_index: usize,
    specialization: Vec<(u32, u64)>,
    /// The lowered kernel, or the message that says which feature the reference lacks.
    program: Result<Program, String>,
    parameters: Vec<Parameter>,
    needs: Needs,
    warnings: Vec<String>,
}

impl Kernel {
    /// The entry point's name.
    pub fn name(&self) -> &str {
        &self.0.module.0.index.entry_points[self.0.entry_index].name
    }

    /// The kernel's parameters, in order.
    pub fn parameters(&self) -> &[Parameter] {
        &self.0.parameters
    }

    /// What the kernel needs of a device.
    pub fn needs(&self) -> &Needs {
        &self.0.needs
    }

    /// The rules that the module breaks, but that drivers do not enforce.
    pub fn warnings(&self) -> &[String] {
        &self.0.warnings
    }

    pub(crate) fn code(&self) -> &Code {
        &self.0.module.0.code
    }

    pub(crate) fn program(&self) -> Result<&Program, String> {
        self.0.program.as_ref().map_err(String::clone)
    }

    /// Lowers the kernel again, with a step after each instruction that shows its value.
    pub(crate) fn traced_program(&self) -> Program {
        self.0
            .module
            .lower(self.0.entry_index, &self.0.specialization, Purpose::Trace)
            .program
    }

    /// Lowers the kernel again, with the steps that the check of aliasing needs.
    pub(crate) fn program_with_provenance(&self) -> Program {
        let KernelData {
            module,
            entry_index,
            specialization,
            ..
        } = &*self.0;
        lower::track_provenance(
            module
                .lower(*entry_index, specialization, Purpose::Run)
                .program,
        )
    }

    /// Whether two kernels agree on the addresses and sizes of program-scope variables.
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

//! Prints SPIR-V as OpenCL C with the same meaning, for runtimes that take no SPIR-V and for people
//! who would rather not read it.
//!
//! Each instruction becomes one statement, and each block a label. Integers are unsigned, so that
//! they wrap, and are cast where an operation is signed. Every type is `may_alias`, and so is
//! every access to memory but an atomic. A pointer that is kept in memory is a `u64`. What C cannot
//! express exactly is refused by name. The module must be one that the reference has accepted.
//!
//! `functions` prints a function, `statements` the instructions in it, and `expressions` those that
//! compute a value. The last two dispatch on the opcode to the other modules.

mod access_chains;
mod arithmetic;
mod composites;
mod expressions;
mod functions;
mod images;
mod library;
mod library_memory;
mod memory;
mod options;
mod printer;
mod spaces;
mod statements;
mod synchronisation;
#[cfg(test)]
mod tests;
mod types;
mod values;

use std::collections::{BTreeSet, HashMap, HashSet};

use rspirv::spirv::ExecutionMode;
use zediff_reference::Module;

use self::functions::FunctionKind;
pub use self::options::without_source_options;
use self::printer::Printer;
use crate::ir::{Function, Id, InstructionExt, Ir, Op, Types, specialize};

/// Something that a program needs, and that a device of OpenCL 1.2 may lack.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Feature {
    /// The generic address space, global variables, work-group functions or ordered atomics.
    Version2,
    Images,
    Extension(&'static str),
}

/// A program in OpenCL C.
pub struct Rendering {
    pub text: String,
    pub features: BTreeSet<Feature>,
    /// Whether a product may be fused with a sum.
    pub allows_contraction: bool,
    /// The name of each kernel in the text, by the name of its entry point.
    pub kernels: HashMap<String, String>,
}

impl Rendering {
    /// Returns the build option that chooses the program's version of the language.
    pub fn standard(&self) -> &'static str {
        if self.features.contains(&Feature::Version2) {
            "-cl-std=CL2.0"
        } else if self.features.contains(&Feature::Images) {
            // With `-cl-std=CL1.2`, PoCL 7.1 lacks the functions on images.
            // A program without the option is OpenCL C 1.2 as well.
            ""
        } else {
            "-cl-std=CL1.2"
        }
    }
}

/// The module has something that the printer cannot express.
#[derive(Clone, Debug, thiserror::Error)]
#[error("zediff cannot put {0} into OpenCL C")]
pub struct Inexpressible(String);

/// The result of printing, which is a piece of C unless another type is given.
type Printed<T = String> = Result<T, Inexpressible>;

/// A module that is ready to be printed.
pub struct Printable(Ir);

impl Printable {
    /// Reads a binary, and fixes the values of its specialization constants.
    pub fn new(spirv: &[u8], spec_constants: &[(u32, u64)]) -> Printed<Self> {
        let damaged = || Inexpressible("a damaged module".to_owned());
        let binary = specialize(spirv, spec_constants).ok_or_else(damaged)?;
        let module = Module::from_binary(&binary).map_err(|_| damaged())?;

        // C needs each value to be declared before its uses.
        let mut ir = Ir::of(&module);
        for function in &mut ir.functions {
            function.normalise_control_flow();
        }
        Ok(Self(ir))
    }

    pub fn entry_points(&self) -> Vec<&str> {
        self.0
            .globals_with(Op::EntryPoint)
            .filter_map(|entry_point| entry_point.string_at(2))
            .collect()
    }

    /// Prints these entry points, and all that they reach.
    pub fn render(&self, entries: &[&str]) -> Printed<Rendering> {
        let ir = &self.0;
        let types = Types::of(ir);
        let kernels: Vec<Id> = entries
            .iter()
            .filter_map(|entry| ir.entry_point(entry))
            .collect();
        let functions = callees_first(ir, &kernels);

        let mut printer = Printer::new(ir, &types, &functions);
        let mut code = String::new();
        for function in &functions {
            let kind = if kernels.contains(&function.id()) {
                FunctionKind::Kernel
            } else {
                FunctionKind::Helper
            };
            code += &printer.function(function, kind)?;
        }

        let allows_contraction = kernels.iter().all(|&kernel| {
            let mode = printer.execution_mode(kernel, ExecutionMode::ContractionOff);
            mode.is_none()
        });
        let mut text = String::new();
        for feature in &printer.features {
            if let Feature::Extension(name) = feature {
                text += &format!("#pragma OPENCL EXTENSION {name} : enable\n");
            }
        }
        if !allows_contraction {
            text += "#pragma OPENCL FP_CONTRACT OFF\n";
        }
        text += &printer.declarations.concat();
        text += &code;

        let kernels = entries
            .iter()
            .zip(kernels)
            .map(|(entry, id)| (entry.to_string(), printer.name(id)))
            .collect();
        Ok(Rendering {
            text,
            allows_contraction,
            kernels,
            features: printer.features,
        })
    }
}

/// Returns the defined functions that the kernels reach, each after those that it calls.
fn callees_first<'a>(ir: &'a Ir, kernels: &[Id]) -> Vec<&'a Function> {
    enum Visit<'a> {
        Enter(Id),
        Leave(&'a Function),
    }

    let by_id: HashMap<Id, &Function> = ir
        .functions
        .iter()
        .map(|function| (function.id(), function))
        .collect();
    let mut order = Vec::new();
    let mut entered = HashSet::new();
    let mut pending: Vec<Visit> = kernels.iter().rev().copied().map(Visit::Enter).collect();
    while let Some(visit) = pending.pop() {
        match visit {
            Visit::Enter(id) => {
                if let Some(&function) = by_id.get(&id)
                    && function.has_body()
                    && entered.insert(id)
                {
                    let callees = function
                        .instructions()
                        .filter(|instruction| instruction.op() == Op::FunctionCall)
                        .filter_map(|call| call.id_at(0));
                    pending.push(Visit::Leave(function));
                    pending.extend(callees.map(Visit::Enter));
                }
            }
            Visit::Leave(function) => order.push(function),
        }
    }
    order
}

//! SPIR-V as OpenCL C with the same meaning, for runtimes that take no SPIR-V and for people who would rather not read it.
//!
//! Each instruction becomes one statement, and each block a label. Integers are unsigned, so that they wrap, and are cast
//! where an operation is signed. Every type is `may_alias`. A pointer that is kept in memory is a `u64`. What cannot be
//! said exactly is refused by name. The module must be one that the reference has accepted.

mod arithmetic;
mod functions;
mod library;
mod memory;
mod spaces;
mod synchronisation;
#[cfg(test)]
mod tests;
mod types;
mod values;

use std::collections::{BTreeSet, HashMap, HashSet};

use rspirv::spirv::{Decoration, ExecutionMode, StorageClass};
use zediff_reference::Module;

use crate::ir::{Function, Id, Instruction, InstructionExt, Ir, Op, Operand, Types, specialize};
use crate::text;

/// What a program needs beyond OpenCL C 1.2.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Feature {
    /// The generic address space, global variables, work-group functions or ordered atomics.
    Version2,
    Extension(&'static str),
}

pub struct Rendering {
    pub text: String,
    pub features: BTreeSet<Feature>,
    /// Whether a product may be fused with a sum.
    pub contracts: bool,
    /// The name of each kernel, by its entry point's.
    pub kernels: HashMap<String, String>,
}

impl Rendering {
    /// The option that chooses its language.
    pub fn standard(&self) -> &'static str {
        if self.features.contains(&Feature::Version2) {
            "-cl-std=CL2.0"
        } else {
            "-cl-std=CL1.2"
        }
    }
}

#[derive(Clone, Debug, thiserror::Error)]
#[error("zediff cannot put {0} into OpenCL C")]
pub struct Inexpressible(String);

type Printed<T = String> = Result<T, Inexpressible>;

fn refuse<T>(what: impl ToString) -> Printed<T> {
    Err(Inexpressible(what.to_string()))
}

fn unknown<T>(instruction: &Instruction) -> Printed<T> {
    refuse(format!("Op{}", instruction.class.opname))
}

/// A module that is ready to be printed.
pub struct Printable(Ir);

impl Printable {
    pub fn new(spirv: &[u8], spec_constants: &[(u32, u64)]) -> Printed<Self> {
        let damaged = || Inexpressible("a damaged module".to_owned());
        let binary = specialize(spirv, spec_constants).ok_or_else(damaged)?;
        let mut ir = Ir::of(&Module::from_binary(&binary).map_err(|_| damaged())?);
        ir.functions.iter_mut().for_each(Function::mend_flow);
        Ok(Self(ir))
    }

    pub fn entry_points(&self) -> Vec<&str> {
        let entry_points = self
            .0
            .globals
            .iter()
            .filter(|global| global.op() == Op::EntryPoint);
        entry_points
            .filter_map(|entry_point| text_at(entry_point, 2))
            .collect()
    }

    /// These entry points, and all that they reach.
    pub fn render(&self, entries: &[&str]) -> Printed<Rendering> {
        let (ir, types) = (&self.0, &Types::of(&self.0));
        let kernels: Vec<Id> = entries
            .iter()
            .filter_map(|entry| ir.entry_point(entry))
            .collect();
        let functions = callees_first(ir, &kernels);
        let mut printer = Printer::new(ir, types, &functions);
        let mut code = String::new();
        for function in &functions {
            code += &printer.function(function, kernels.contains(&function.head.id()))?;
        }
        let is_off = |&kernel: &Id| {
            printer
                .mode(kernel, ExecutionMode::ContractionOff)
                .is_some()
        };
        let mut text = String::new();
        for feature in &printer.features {
            if let Feature::Extension(name) = feature {
                text += &format!("#pragma OPENCL EXTENSION {name} : enable\n");
            }
        }
        let contracts = !kernels.iter().any(is_off);
        text += if contracts {
            ""
        } else {
            "#pragma OPENCL FP_CONTRACT OFF\n"
        };
        text += &(printer.declarations.concat() + &code);
        let kernels = entries
            .iter()
            .zip(kernels)
            .map(|(entry, id)| (entry.to_string(), printer.name(id)))
            .collect();
        Ok(Rendering {
            text,
            contracts,
            kernels,
            features: printer.features,
        })
    }
}

fn text_at(instruction: &Instruction, position: usize) -> Option<&str> {
    match instruction.operands.get(position)? {
        Operand::LiteralString(text) => Some(text),
        _ => None,
    }
}

fn callees_first<'a>(ir: &'a Ir, kernels: &[Id]) -> Vec<&'a Function> {
    let by_id: HashMap<Id, &Function> = ir
        .functions
        .iter()
        .map(|function| (function.head.id(), function))
        .collect();
    let (mut order, mut seen) = (Vec::new(), HashSet::new());
    let mut pending: Vec<(Id, bool)> = kernels.iter().rev().map(|&id| (id, false)).collect();
    while let Some((id, is_expanded)) = pending.pop() {
        let Some(&function) = by_id
            .get(&id)
            .filter(|function| !function.blocks.is_empty())
        else {
            continue;
        };
        if is_expanded {
            order.push(function);
        } else if seen.insert(id) {
            pending.push((id, true));
            pending.extend(
                function
                    .instructions()
                    .filter(|it| it.op() == Op::FunctionCall)
                    .map(|call| (call.id_at(0), false)),
            );
        }
    }
    order
}

struct Printer<'a> {
    ir: &'a Ir,
    types: &'a Types<'a>,
    names: HashMap<Id, &'a str>,
    decorations: HashMap<Id, Vec<&'a [Operand]>>,
    /// Where each generic pointer points. `None` if that is not plain for all of them.
    spaces: Option<HashMap<Id, StorageClass>>,
    /// The work-group variables that each printed function reaches. Only a kernel may declare one.
    locals: HashMap<Id, BTreeSet<Id>>,
    /// Types and variables, each after those that it needs.
    declarations: Vec<String>,
    declared: HashSet<String>,
    features: BTreeSet<Feature>,
    /// How deep in types or constants the printer is.
    depth: usize,
}

impl<'a> Printer<'a> {
    fn new(ir: &'a Ir, types: &'a Types<'a>, functions: &[&'a Function]) -> Self {
        let (mut names, mut decorations) = (HashMap::new(), HashMap::<_, Vec<_>>::new());
        for global in &ir.globals {
            match global.op() {
                Op::EntryPoint => {
                    names.extend(text_at(global, 2).map(|name| (global.id_at(1), name)))
                }
                Op::Name => drop(
                    names
                        .entry(global.id_at(0))
                        .or_insert(text_at(global, 1).unwrap_or_default()),
                ),
                Op::Decorate => decorations
                    .entry(global.id_at(0))
                    .or_default()
                    .push(&global.operands[1..]),
                _ => {}
            }
        }
        for group in ir
            .globals
            .iter()
            .filter(|global| global.op() == Op::GroupDecorate)
        {
            let shared = decorations
                .get(&group.id_at(0))
                .cloned()
                .unwrap_or_default();
            group
                .ids()
                .skip(1)
                .for_each(|target| decorations.entry(target).or_default().extend(&shared));
        }
        let (locals, declarations, declared, features, depth) = Default::default();
        let spaces = spaces::infer(types, functions);
        Self {
            ir,
            types,
            names,
            decorations,
            spaces,
            locals,
            declarations,
            declared,
            features,
            depth,
        }
    }

    /// The id at its end keeps it apart from every other name, C's own too.
    fn name(&self, id: Id) -> String {
        let given = self.names.get(&id).copied().unwrap_or_default();
        let parts = given
            .split(|character: char| !character.is_ascii_alphanumeric())
            .filter(|part| !part.is_empty());
        let mut stem = text::joined(parts, "_");
        stem.truncate(40);
        if stem.starts_with(|first: char| first.is_ascii_alphabetic()) {
            format!("{stem}_{id}")
        } else {
            format!("v{id}")
        }
    }

    /// The operands of each such decoration.
    fn decorations(
        &self,
        id: Id,
        kind: Decoration,
    ) -> impl Iterator<Item = &'a [Operand]> + use<'a> {
        let all = self.decorations.get(&id).cloned().into_iter().flatten();
        all.filter_map(move |operands| operands.strip_prefix(&[kind.into()]))
    }

    fn is_marked(&self, id: Id, kind: Decoration) -> bool {
        self.decorations(id, kind).next().is_some()
    }

    fn mode(&self, kernel: Id, mode: ExecutionMode) -> Option<&'a Instruction> {
        let is_it = |it: &&Instruction| {
            it.op() == Op::ExecutionMode && it.id_at(0) == kernel && it.operands[1] == mode.into()
        };
        self.ir.globals.iter().find(is_it)
    }

    fn definition(&self, id: Id) -> Printed<&'a Instruction> {
        self.types
            .definition(id)
            .map_or_else(|| refuse(format!("%{id}, which has no definition,")), Ok)
    }

    /// Declares a name at file scope, unless it has been.
    fn declare(&mut self, name: String, text: impl FnOnce(&mut Self, &str) -> Printed) -> Printed {
        if self.declared.insert(name.clone()) {
            let text = self.deeper(|this| text(this, &name))?;
            self.declarations.push(text + "\n");
        }
        Ok(name)
    }

    fn deeper(&mut self, work: impl FnOnce(&mut Self) -> Printed) -> Printed {
        const MAX_DEPTH: usize = 200;
        self.depth += 1;
        let printed = if self.depth > MAX_DEPTH {
            refuse("types or constants that nest so deep")
        } else {
            work(self)
        };
        self.depth -= 1;
        printed
    }

    fn extension(&mut self, name: &'static str) {
        self.features.insert(Feature::Extension(name));
    }
}

//! The printer's state: what it has looked up in the module, and what it has declared so far.

use std::collections::{BTreeSet, HashMap, HashSet};

use rspirv::spirv::{Decoration, ExecutionMode, StorageClass};

use super::{Feature, Inexpressible, Printed, spaces};
use crate::ir::{Function, Handles, Id, Instruction, InstructionExt, Ir, Op, Operand, Types};
use crate::text;

/// The longest part of a name in C that is taken from the module's name for the id.
const MAX_NAME_STEM: usize = 40;
/// How deep types and constants may nest. The printer recurses into them.
const MAX_DEPTH: usize = 200;

/// Prints one program.
///
/// Printing a type or an operand declares it at file scope on first use, so the order of those
/// calls decides the order of the declarations.
pub struct Printer<'a> {
    pub ir: &'a Ir,
    pub types: &'a Types<'a>,
    pub handles: Handles<'a>,
    /// The module's names for its ids.
    names: HashMap<Id, &'a str>,
    /// The decorations of each id, each as its kind followed by its arguments.
    decorations: HashMap<Id, Vec<&'a [Operand]>>,
    /// Where each generic pointer points, or `None` if that is not known for all of them.
    pub address_spaces: Option<HashMap<Id, StorageClass>>,
    /// The work-group variables that each printed function reaches. Only a kernel may declare one,
    /// so other functions get them as extra parameters.
    pub work_group_variables: HashMap<Id, BTreeSet<Id>>,
    /// The types and variables at file scope, each after those that it needs.
    pub declarations: Vec<String>,
    /// The names that `declarations` declares.
    declared: HashSet<String>,
    pub features: BTreeSet<Feature>,
    /// How deep in nested types or constants the printer is.
    depth: usize,
}

/// Fails, with a noun phrase for what cannot be printed.
pub fn refuse<T>(what: impl ToString) -> Printed<T> {
    Err(Inexpressible(what.to_string()))
}

pub fn refuse_opcode<T>(instruction: &Instruction) -> Printed<T> {
    refuse(format!("Op{}", instruction.class.opname))
}

/// Returns the id at this position among an instruction's operands.
pub fn operand(instruction: &Instruction, position: usize) -> Printed<Id> {
    or_refuse(instruction.id_at(position), instruction)
}

/// Returns the id of an instruction's result.
pub fn result(instruction: &Instruction) -> Printed<Id> {
    or_refuse(instruction.id(), instruction)
}

/// Returns the id of the type of an instruction's result.
pub fn result_type(instruction: &Instruction) -> Printed<Id> {
    or_refuse(instruction.ty(), instruction)
}

fn or_refuse(id: Option<Id>, instruction: &Instruction) -> Printed<Id> {
    match id {
        Some(id) => Ok(id),
        None => refuse_opcode(instruction),
    }
}

impl<'a> Printer<'a> {
    /// Prepares to print `functions`.
    pub fn new(ir: &'a Ir, types: &'a Types<'a>, functions: &[&'a Function]) -> Self {
        Self {
            ir,
            types,
            handles: Handles::of(ir, types),
            names: collect_names(ir),
            decorations: collect_decorations(ir),
            address_spaces: spaces::infer(types, functions),
            work_group_variables: HashMap::new(),
            declarations: Vec::new(),
            declared: HashSet::new(),
            features: BTreeSet::new(),
            depth: 0,
        }
    }

    /// Returns the identifier for an id. It ends in the id's number, which keeps it apart from
    /// every other name, including C's own.
    pub fn name(&self, id: Id) -> String {
        let given = self.names.get(&id).copied().unwrap_or_default();
        let words = given
            .split(|character: char| !character.is_ascii_alphanumeric())
            .filter(|word| !word.is_empty());
        let mut stem = text::joined(words, "_");
        stem.truncate(MAX_NAME_STEM);
        if stem.starts_with(|first: char| first.is_ascii_alphabetic()) {
            format!("{stem}_{id}")
        } else {
            format!("v{id}")
        }
    }

    /// Returns the arguments of each decoration of this kind that an id has.
    pub fn decorations(&self, id: Id, kind: Decoration) -> impl Iterator<Item = &'a [Operand]> {
        let all = self.decorations.get(&id).into_iter().flatten().copied();
        all.filter_map(move |operands| operands.strip_prefix(&[kind.into()]))
    }

    /// Returns the arguments of the first decoration of this kind that an id has.
    pub fn decoration(&self, id: Id, kind: Decoration) -> Option<&'a [Operand]> {
        self.decorations(id, kind).next()
    }

    pub fn execution_mode(&self, kernel: Id, mode: ExecutionMode) -> Option<&'a Instruction> {
        self.ir
            .globals_with(Op::ExecutionMode)
            .find(|global| global.id_at(0) == Some(kernel) && global.operands[1] == mode.into())
    }

    pub fn definition(&self, id: Id) -> Printed<&'a Instruction> {
        match self.types.definition(id) {
            Some(definition) => Ok(definition),
            None => refuse(format!("%{id}, which has no definition,")),
        }
    }

    /// Declares a name at file scope unless it has been, and returns it. `print` gets the name and
    /// returns the declaration.
    pub fn declare(
        &mut self,
        name: String,
        print: impl FnOnce(&mut Self, &str) -> Printed,
    ) -> Printed {
        if self.declared.insert(name.clone()) {
            let declaration = self.nested(|printer| print(printer, &name))?;
            self.declarations.push(declaration + "\n");
        }
        Ok(name)
    }

    /// Prints a part of a type or a constant, unless the nesting is too deep for the stack.
    pub fn nested(&mut self, print: impl FnOnce(&mut Self) -> Printed) -> Printed {
        if self.depth >= MAX_DEPTH {
            return refuse("types or constants that nest so deep");
        }
        self.depth += 1;
        let printed = print(self);
        self.depth -= 1;
        printed
    }

    pub fn require_version_2(&mut self) {
        self.features.insert(Feature::Version2);
    }

    pub fn require_extension(&mut self, name: &'static str) {
        self.features.insert(Feature::Extension(name));
    }

    pub fn require_sub_groups(&mut self) {
        self.require_version_2();
        self.require_extension("cl_khr_subgroups");
    }
}

/// An entry point's name wins over an `OpName`, and the first `OpName` wins over later ones.
fn collect_names(ir: &Ir) -> HashMap<Id, &str> {
    let mut names = HashMap::new();
    for global in &ir.globals {
        if global.op() == Op::EntryPoint
            && let Some(function) = global.id_at(1)
            && let Some(name) = global.string_at(2)
        {
            names.insert(function, name);
        } else if global.op() == Op::Name
            && let Some(target) = global.id_at(0)
            && let Some(name) = global.string_at(1)
        {
            names.entry(target).or_insert(name);
        }
    }
    names
}

/// Gathers each id's own decorations, and then those of the groups that it belongs to.
fn collect_decorations(ir: &Ir) -> HashMap<Id, Vec<&[Operand]>> {
    let mut decorations: HashMap<Id, Vec<&[Operand]>> = HashMap::new();
    let with_ids = ir.globals_with(Op::DecorateId);
    for decoration in ir.globals_with(Op::Decorate).chain(with_ids) {
        if let Some(target) = decoration.id_at(0) {
            let kind_and_arguments = &decoration.operands[1..];
            decorations
                .entry(target)
                .or_default()
                .push(kind_and_arguments);
        }
    }
    for group_use in ir.globals_with(Op::GroupDecorate) {
        let shared = group_use.id_at(0).and_then(|group| decorations.get(&group));
        let shared = shared.cloned().unwrap_or_default();
        for target in group_use.ids().skip(1) {
            decorations.entry(target).or_default().extend(&shared);
        }
    }
    decorations
}

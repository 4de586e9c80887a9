//! A linker, which resolves a module's imports against the exports of libraries.
//!
//! Only what the imports reach is copied, under fresh ids. Copied code may have imports of its own,
//! so linking repeats until no library resolves anything more.

use std::collections::{HashMap, HashSet};

use rspirv::spirv::{BuiltIn, Decoration, LinkageType, StorageClass};

use super::{Function, Id, Instruction, InstructionExt, Ir, Op, Operand};

/// The position at which the list of variables starts among an `OpEntryPoint`'s operands.
const ENTRY_POINT_INTERFACE: usize = 3;

/// A module imports or exports something that cannot be linked.
#[derive(Debug, thiserror::Error)]
#[error("its symbol `{symbol}` is neither a function nor a global variable")]
pub struct LinkError {
    /// The module's position among the libraries, or `None` for the one that they are linked into.
    pub library: Option<usize>,
    symbol: String,
}

#[derive(Clone, Copy, PartialEq)]
enum Linkage {
    Import,
    Export,
}

impl Linkage {
    fn of(linkage_type: LinkageType) -> Self {
        match linkage_type {
            LinkageType::Import => Self::Import,
            _ => Self::Export,
        }
    }
}

impl Ir {
    /// Resolves the module's imports. The first library that exports a name supplies it.
    pub fn link(&mut self, libraries: Vec<Ir>) -> Result<(), LinkError> {
        self.check_symbols(None)?;
        for (index, library) in libraries.iter().enumerate() {
            library.check_symbols(Some(index))?;
        }

        let mut libraries: Vec<Library> = libraries.iter().map(Library::new).collect();
        // What one library supplies may import from an earlier one, so each success starts over.
        while libraries.iter_mut().any(|library| library.link_into(self)) {}
        Ok(())
    }

    /// Copies an entry point of another module into this one under a new name, with all that it
    /// uses. The two modules then share their built-ins and their imports.
    pub fn add_entry_point_of(&mut self, other: &Ir, entry_point: Id, name: &str) {
        let mut library = Library::new(other);
        let imports = self.symbols(Linkage::Import);
        for (symbol, id) in other.symbols(Linkage::Import) {
            library
                .linked_ids
                .extend(imports.get(&symbol).map(|&own| (id, own)));
        }
        let built_ins = self.built_in_variables();
        for (built_in, id) in other.built_in_variables() {
            library
                .linked_ids
                .extend(built_ins.get(&built_in).map(|&own| (id, own)));
        }

        let needed = library.missing_dependencies(vec![entry_point]);
        let mut copied = library.copy_globals(&needed, self);
        copied.extend(library.copy_functions(&needed, self));
        library.copy_annotations(&copied, self);
        for global in &other.globals {
            let mut copy = match global.op() {
                Op::EntryPoint if global.id_at(1) == Some(entry_point) => {
                    let mut copy = global.clone();
                    copy.operands.truncate(ENTRY_POINT_INTERFACE - 1);
                    copy.operands.push(name.into());
                    copy
                }
                Op::ExecutionMode if global.id_at(0) == Some(entry_point) => global.clone(),
                _ => continue,
            };
            copy.map_all_ids(|id| library.linked_ids[&id]);
            self.add_global(copy);
        }
        self.adopt_requirements(other);
        self.update_entry_point_interfaces();
        self.functions.sort_by_key(Function::has_body);
    }

    fn built_in_variables(&self) -> HashMap<BuiltIn, Id> {
        let mut variables = HashMap::new();
        for decoration in self.globals_with(Op::Decorate) {
            if let [Operand::IdRef(target), _, Operand::BuiltIn(built_in)] = decoration.operands[..]
            {
                variables.insert(built_in, Id::new(target));
            }
        }
        variables
    }

    fn check_symbols(&self, library: Option<usize>) -> Result<(), LinkError> {
        let variables = self.globals_with(Op::Variable).map(Instruction::expect_id);
        let functions = self.functions.iter().map(Function::id);
        let linkable: HashSet<Id> = variables.chain(functions).collect();

        let imports = self.symbols(Linkage::Import);
        let exports = self.symbols(Linkage::Export);
        // The least name is reported, so that the error does not depend on a hash map's order.
        let unlinkable = imports
            .into_iter()
            .chain(exports)
            .filter(|(_, id)| !linkable.contains(id))
            .min();
        match unlinkable {
            Some((symbol, _)) => Err(LinkError { library, symbol }),
            None => Ok(()),
        }
    }

    /// Takes the export and the name from each function that is exported under a kernel's name.
    ///
    /// `llvm-spirv` writes a kernel as a wrapper around such a function. Drivers know this, and do
    /// not read the wrapper, so they would miss any change to it.
    pub fn stop_exporting_kernel_bodies(&mut self) {
        let mut bodies = self.symbols(Linkage::Export);
        bodies.retain(|name, &mut id| self.entry_point(name).is_some_and(|kernel| kernel != id));
        self.globals.retain(|global| {
            let is_about_body = bodies.values().any(|&id| global.id_at(0) == Some(id));
            let gives_name = is_export(global) || global.op() == Op::Name;
            !(is_about_body && gives_name)
        });
    }

    /// Returns the ids that the module imports or exports, by their linkage names.
    fn symbols(&self, linkage: Linkage) -> HashMap<String, Id> {
        let mut symbols = HashMap::new();
        for global in &self.globals {
            if let [
                Operand::IdRef(target),
                _,
                Operand::LiteralString(name),
                Operand::LinkageType(linkage_type),
            ] = &global.operands[..]
                && Linkage::of(*linkage_type) == linkage
            {
                symbols.insert(name.clone(), Id::new(*target));
            }
        }
        symbols
    }

    fn is_packed(&self, ty: Id) -> bool {
        self.globals_with(Op::Decorate)
            .any(|global| global.operands == [ty.into(), Decoration::CPacked.into()])
    }

    /// Replaces each imported function or variable by its definition.
    fn replace_imports(&mut self, definitions: &HashMap<Id, Id>) {
        self.functions
            .retain(|function| !definitions.contains_key(&function.id()));
        self.remove_replaced_globals(definitions);
        self.substitute(definitions);
        self.cast_pointers_in_calls(&definitions.values().copied().collect());

        // SPIR-V wants the functions that are still imported before all others.
        self.functions.sort_by_key(Function::has_body);
        self.remove_stale_annotations();
    }

    /// Adopts a library's version, extensions and capabilities, but not the capabilities for types
    /// that were not copied.
    fn adopt_requirements(&mut self, library: &Ir) {
        self.version = self.version.max(library.version);

        let unneeded = self.type_capabilities().unneeded;
        for global in &library.globals {
            if !matches!(global.op(), Op::Capability | Op::Extension) {
                continue;
            }
            let is_unneeded = unneeded
                .iter()
                .any(|&capability| global.operands == [capability.into()]);
            if !is_unneeded && !self.globals.contains(global) {
                self.add_global(global.clone());
            }
        }
    }

    /// Makes every entry point list all the variables that the module's version calls for.
    fn update_entry_point_interfaces(&mut self) {
        let is_listed = |variable: &&Instruction| {
            self.lists_all_variables() || variable.operands[0] == StorageClass::Input.into()
        };
        let variables: Vec<Operand> = self
            .globals_with(Op::Variable)
            .filter(is_listed)
            .map(|variable| variable.expect_id().into())
            .collect();
        for entry_point in self.globals_with_mut(Op::EntryPoint) {
            entry_point.operands.truncate(ENTRY_POINT_INTERFACE);
            entry_point.operands.extend_from_slice(&variables);
        }
    }
}

/// A library, and what has been copied out of it so far.
struct Library<'a> {
    ir: &'a Ir,
    /// The id in the linked module for each id of the library that has one.
    linked_ids: HashMap<Id, Id>,
}

impl<'a> Library<'a> {
    fn new(ir: &'a Ir) -> Self {
        Self {
            ir,
            linked_ids: HashMap::new(),
        }
    }

    /// Supplies those imports of `module` that the library exports. Returns whether there were any.
    fn link_into(&mut self, module: &mut Ir) -> bool {
        let exports = self.ir.symbols(Linkage::Export);
        let export_of_import: HashMap<Id, Id> = module
            .symbols(Linkage::Import)
            .iter()
            .filter_map(|(name, &import)| Some((import, *exports.get(name)?)))
            .collect();
        if export_of_import.is_empty() {
            return false;
        }

        let needed = self.missing_dependencies(export_of_import.values().copied().collect());
        let mut copied = self.copy_globals(&needed, module);
        copied.extend(self.copy_functions(&needed, module));
        self.copy_annotations(&copied, module);
        module.adopt_requirements(self.ir);
        module.update_entry_point_interfaces();

        let definitions = export_of_import
            .iter()
            .map(|(&import, export)| (import, self.linked_ids[export]))
            .collect();
        module.replace_imports(&definitions);
        true
    }

    /// Returns `roots` and all that they use, leaving out what the module has already.
    fn missing_dependencies(&self, roots: Vec<Id>) -> HashSet<Id> {
        let globals: HashMap<Id, &Instruction> = self
            .ir
            .globals
            .iter()
            .filter_map(|global| Some((global.id()?, global)))
            .collect();
        let functions: HashMap<Id, &Function> = self
            .ir
            .functions
            .iter()
            .map(|function| (function.id(), function))
            .collect();

        let mut pending = roots;
        let mut reached = HashSet::new();
        while let Some(id) = pending.pop() {
            if self.linked_ids.contains_key(&id) || !reached.insert(id) {
                continue;
            }
            if let Some(global) = globals.get(&id) {
                pending.extend(global.uses());
            }
            if let Some(function) = functions.get(&id) {
                let code = function
                    .instructions()
                    .filter(|instruction| instruction.op() != Op::Line);
                pending.extend(code.flat_map(Instruction::uses));
            }
        }
        reached
    }

    /// Returns the module's id for one of the library's, which is a fresh one the first time.
    fn linked_id(&mut self, id: Id, module: &mut Ir) -> Id {
        *self
            .linked_ids
            .entry(id)
            .or_insert_with(|| module.fresh_id())
    }

    /// Copies the needed globals that have no equal in the module. Returns their ids in the
    /// library.
    fn copy_globals(&mut self, needed: &HashSet<Id>, module: &mut Ir) -> HashSet<Id> {
        let mut copied = HashSet::new();
        for global in &self.ir.globals {
            let subject = match global.op() {
                Op::TypeForwardPointer => global.id_at(0),
                _ => global.id(),
            };
            let Some(id) = subject.filter(|id| needed.contains(id)) else {
                continue;
            };

            // After a forward reference the id is fixed, so no other declaration can stand in.
            let was_referenced = self.linked_ids.contains_key(&id);
            let mut copy = global.clone();
            copy.map_all_ids(|id| self.linked_id(id, module));

            if global.op() == Op::TypeForwardPointer {
                module.add_global(copy);
            } else if !was_referenced && let Some(equal) = self.find_equal(id, &copy, module) {
                self.linked_ids.insert(id, equal);
            } else {
                copied.insert(id);
                module.add_global(copy);
            }
        }
        copied
    }

    /// Finds the module's own declaration of the type, constant or instruction set that is `id` in
    /// the library, and `copy` under the module's ids.
    ///
    /// A module may declare a type only once, and a call must use the very types of its callee.
    fn find_equal(&self, id: Id, copy: &Instruction, module: &Ir) -> Option<Id> {
        let op = copy.op();
        if !op.is_type() && !matches!(op, Op::Constant | Op::ExtInstImport) {
            return None;
        }
        module
            .globals_with(op)
            .filter(|other| other.ty() == copy.ty() && other.operands == copy.operands)
            .filter_map(Instruction::id)
            .find(|&other| op != Op::TypeStruct || module.is_packed(other) == self.ir.is_packed(id))
    }

    /// Copies the needed functions without their line information. Returns the library's ids for
    /// them and for their values.
    fn copy_functions(&mut self, needed: &HashSet<Id>, module: &mut Ir) -> HashSet<Id> {
        let mut copied = HashSet::new();
        for function in &self.ir.functions {
            if !needed.contains(&function.id()) {
                continue;
            }
            copied.extend(function.instructions().filter_map(Instruction::id));

            let mut copy = function.clone();
            for block in &mut copy.blocks {
                block.label = self.linked_id(block.label, module);
                block
                    .body
                    .retain(|instruction| !matches!(instruction.op(), Op::Line | Op::NoLine));
            }
            for instruction in copy.instructions_mut() {
                instruction.map_all_ids(|id| self.linked_id(id, module));
            }
            module.functions.push(copy);
        }
        copied
    }

    /// Copies the names and decorations of what was just copied. The module exports none of it.
    fn copy_annotations(&self, copied: &HashSet<Id>, module: &mut Ir) {
        for global in &self.ir.globals {
            if !global.is_annotation() || global.op() == Op::TypeForwardPointer || is_export(global)
            {
                continue;
            }
            let is_target_copied = global.id_at(0).is_some_and(|id| copied.contains(&id));
            if is_target_copied && global.ids().all(|id| self.linked_ids.contains_key(&id)) {
                let mut copy = global.clone();
                copy.map_all_ids(|id| self.linked_ids[&id]);
                module.add_global(copy);
            }
        }
    }
}

fn is_export(annotation: &Instruction) -> bool {
    match annotation.operands.last() {
        Some(&Operand::LinkageType(linkage_type)) => Linkage::of(linkage_type) == Linkage::Export,
        _ => false,
    }
}

//! Meeting a module's imports with the exports of others. Only what the imports reach is taken.

use std::collections::{HashMap, HashSet};

use rspirv::spirv::{Capability, Decoration, LinkageType, StorageClass};

use super::{Function, Id, Instruction, InstructionExt, Ir, Op, Operand, annotates, ids_mut};

struct Library {
    ir: Ir,
    /// What has been taken, and its id in the module.
    taken: HashMap<Id, Id>,
}

/// A module imports or exports something that cannot be linked.
#[derive(Debug, thiserror::Error)]
#[error("its symbol `{symbol}` is neither a function nor a global variable")]
pub struct LinkError {
    /// Its position among the libraries, unless it is the module that they are linked into.
    pub library: Option<usize>,
    symbol: String,
}

impl Ir {
    /// The first library that exports a name supplies it.
    pub fn link(&mut self, libraries: Vec<Ir>) -> Result<(), LinkError> {
        self.check_symbols(None)?;
        for (index, library) in libraries.iter().enumerate() {
            library.check_symbols(Some(index))?;
        }
        let mut libraries: Vec<_> = libraries
            .into_iter()
            .map(|ir| Library {
                ir,
                taken: HashMap::new(),
            })
            .collect();
        // What one library supplies may import from an earlier one.
        while libraries.iter_mut().any(|library| self.take_from(library)) {}
        Ok(())
    }

    fn check_symbols(&self, library: Option<usize>) -> Result<(), LinkError> {
        let variables = self
            .globals
            .iter()
            .filter(|global| global.op() == Op::Variable);
        let functions = self.functions.iter().map(|function| &function.head);
        let linkable: HashSet<Id> = variables.chain(functions).map(InstructionExt::id).collect();
        let symbols = self.symbols(true).into_iter().chain(self.symbols(false));
        match symbols.filter(|(_, id)| !linkable.contains(id)).min() {
            Some((symbol, _)) => Err(LinkError { library, symbol }),
            None => Ok(()),
        }
    }

    fn symbols(&self, is_import: bool) -> HashMap<String, Id> {
        let symbols = self
            .globals
            .iter()
            .filter_map(|global| match &global.operands[..] {
                [
                    Operand::IdRef(id),
                    _,
                    Operand::LiteralString(name),
                    Operand::LinkageType(kind),
                ] if (*kind == LinkageType::Import) == is_import => Some((name.clone(), *id)),
                _ => None,
            });
        symbols.collect()
    }

    /// Returns whether that met any import.
    fn take_from(&mut self, library: &mut Library) -> bool {
        let exports = library.ir.symbols(false);
        let met: HashMap<Id, Id> = self
            .symbols(true)
            .iter()
            .filter_map(|(name, &import)| Some((import, *exports.get(name)?)))
            .collect();
        if met.is_empty() {
            return false;
        }
        let needed = library.reached_from(met.values().copied().collect());
        let Library { ir: source, taken } = library;
        let mut new = HashSet::new();
        for global in source.globals.iter().filter(|global| {
            needed.contains(&if global.op() == Op::TypeForwardPointer {
                global.id_at(0)
            } else {
                global.id()
            })
        }) {
            let (was_foreseen, mut copy) = (taken.contains_key(&global.id()), global.clone());
            ids_mut(&mut copy)
                .for_each(|id| *id = *taken.entry(*id).or_insert_with(|| self.fresh_id()));
            // A module may declare a type only once, and a call's types must be the very ones of its callee.
            let is_twin = |other: &&Instruction| {
                (other.op(), other.result_type, &other.operands)
                    == (copy.op(), copy.result_type, &copy.operands)
                    && (copy.op() != Op::TypeStruct
                        || self.is_packed(other.id()) == source.is_packed(global.id()))
            };
            let is_shareable = !was_foreseen
                && (copy.op().is_type() || matches!(copy.op(), Op::Constant | Op::ExtInstImport))
                && copy.result_id.is_some();
            match self.globals.iter().filter(|_| is_shareable).find(is_twin) {
                Some(twin) => drop(taken.insert(global.id(), twin.id())),
                None => {
                    new.insert(global.id());
                    self.add_global(copy);
                }
            }
        }
        for mut function in source
            .functions
            .iter()
            .filter(|function| needed.contains(&function.head.id()))
            .cloned()
        {
            new.extend(
                function
                    .instructions()
                    .filter_map(|instruction| instruction.result_id),
            );
            function.blocks.iter_mut().for_each(|block| {
                block
                    .body
                    .retain(|it| !matches!(it.op(), Op::Line | Op::NoLine))
            });
            let mut rename =
                |id: &mut Id| *id = *taken.entry(*id).or_insert_with(|| self.fresh_id());
            function
                .blocks
                .iter_mut()
                .for_each(|block| rename(&mut block.label));
            function
                .instructions_mut()
                .flat_map(ids_mut)
                .for_each(rename);
            self.functions.push(function);
        }
        let is_export = |global: &Instruction| matches!(global.operands.last(), Some(Operand::LinkageType(kind)) if *kind != LinkageType::Import);
        let notes = source.globals.iter().filter(|global| {
            annotates(global) && global.op() != Op::TypeForwardPointer && !is_export(global)
        });
        for mut note in notes
            .filter(|note| {
                new.contains(&note.id_at(0)) && note.ids().all(|id| taken.contains_key(&id))
            })
            .cloned()
        {
            ids_mut(&mut note).for_each(|id| *id = taken[id]);
            self.add_global(note);
        }
        self.adopt_needs(source);

        self.functions
            .retain(|function| !met.contains_key(&function.head.id()));
        self.globals
            .retain(|global| !met.contains_key(&global.id()));
        self.substitute(
            &met.iter()
                .map(|(&import, export)| (import, taken[export]))
                .collect(),
        );
        self.functions
            .sort_by_key(|function| !function.blocks.is_empty());
        self.drop_stale_annotations();
        true
    }

    fn is_packed(&self, ty: Id) -> bool {
        self.globals.iter().any(|global| {
            global.op() == Op::Decorate
                && global.operands == [Operand::IdRef(ty), Decoration::CPacked.into()]
        })
    }

    /// The library's version, extensions and capabilities, and its built-ins for every entry point.
    fn adopt_needs(&mut self, source: &Ir) {
        self.version = self.version.max(source.version);
        let unneeded: Vec<Capability> = self
            .type_capabilities()
            .into_iter()
            .filter(|(_, is_needed)| !is_needed)
            .map(|(it, _)| it)
            .collect();
        for need in source
            .globals
            .iter()
            .filter(|global| matches!(global.op(), Op::Capability | Op::Extension))
        {
            if !self.globals.contains(need)
                && !unneeded.iter().any(|&it| need.operands == [it.into()])
            {
                self.add_global(need.clone());
            }
        }
        let is_listed = |global: &&Instruction| {
            global.op() == Op::Variable
                && (self.version >= 0x1_0400 || global.operands[0] == StorageClass::Input.into())
        };
        let variables: Vec<_> = self
            .globals
            .iter()
            .filter(is_listed)
            .map(|variable| Operand::IdRef(variable.id()))
            .collect();
        for entry_point in self
            .globals
            .iter_mut()
            .filter(|global| global.op() == Op::EntryPoint)
        {
            entry_point.operands.splice(3.., variables.iter().cloned());
        }
    }
}

impl Library {
    /// The globals and functions that these need, and that have not been taken.
    fn reached_from(&self, mut pending: Vec<Id>) -> HashSet<Id> {
        let globals: HashMap<Id, &Instruction> = self
            .ir
            .globals
            .iter()
            .filter_map(|global| Some((global.result_id?, global)))
            .collect();
        let functions: HashMap<Id, &Function> = self
            .ir
            .functions
            .iter()
            .map(|function| (function.head.id(), function))
            .collect();
        let mut reached = HashSet::new();
        while let Some(id) = pending.pop() {
            if !self.taken.contains_key(&id) && reached.insert(id) {
                let code = globals.get(&id).copied().into_iter().chain(
                    functions
                        .get(&id)
                        .into_iter()
                        .flat_map(|function| function.instructions()),
                );
                pending.extend(
                    code.filter(|it| it.op() != Op::Line)
                        .flat_map(|it| it.ids().chain(it.result_type)),
                );
            }
        }
        reached
    }
}

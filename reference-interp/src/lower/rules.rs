//! The rules that hold for a module as a whole, whichever kernel is run.

use petgraph::algo::toposort;
use petgraph::graph::{DiGraph, NodeIndex};
use rspirv::spirv::{
    AddressingModel, Capability, Decoration, ExecutionModel, MemoryModel, Op as Opcode,
    StorageClass,
};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{
    Declarations, Diagnostics, Lowerer, Purpose, forbidden_with_remedy, invalid,
    invalid_with_remedy,
};
use crate::error::Violation;
use crate::spirv::{Function, Id, IndexedModule, Instruction, Operand, Operands};

/// Opcodes from this one on belong to extensions.
const FIRST_EXTENSION_OPCODE: u32 = 4096;

const MEMORY_MODEL_REMEDY: &str =
    "write `OpMemoryModel Physical64 OpenCL`; a shader is not a kernel";

/// Validates a whole module, including the functions that no kernel calls.
pub(crate) fn check_module(module: IndexedModule, declarations: &Declarations) -> Diagnostics {
    let mut diagnostics = declarations.diagnostics.clone();
    for &(site, rule) in &module.index.misplaced {
        diagnostics.record(module, site, invalid(rule));
    }
    check_models(module, &mut diagnostics);
    check_capabilities(module, &mut diagnostics);
    check_recursion(module, &mut diagnostics);

    // If the module's structure is broken, errors in the bodies would only be consequences of that.
    if module.index.misplaced.is_empty() {
        let mut lowerer = Lowerer::new(module, declarations, Purpose::Validate);
        for function in &module.index.functions {
            if function.has_body() {
                lowerer.lower_function(function);
            }
        }
        diagnostics.merge(&lowerer.diagnostics);
    }
    diagnostics
}

/// Checks the addressing and memory models and, if the module states them, its entry points.
fn check_models(module: IndexedModule, diagnostics: &mut Diagnostics) {
    let Some(site) = module.index.memory_model else {
        let violation = Violation::new("the module has no OpMemoryModel");
        diagnostics.add_violation(violation.with_remedy(MEMORY_MODEL_REMEDY));
        return;
    };
    let is_opencl = matches!(
        module.code.at(site).operands[..],
        [
            Operand::AddressingModel(AddressingModel::Physical32 | AddressingModel::Physical64),
            Operand::MemoryModel(MemoryModel::OpenCL)
        ]
    );
    if !is_opencl {
        let error = invalid_with_remedy(
            "a kernel has physical addresses and OpenCL's memory model",
            MEMORY_MODEL_REMEDY,
        );
        diagnostics.record(module, site, error);
    }
    check_entry_points(module, diagnostics);
}

fn check_entry_points(module: IndexedModule, diagnostics: &mut Diagnostics) {
    let mut names = FxHashSet::default();
    for entry in &module.index.entry_points {
        let model = &module.code.at(entry.site).operands[0];
        let function = module.index.function(entry.function);
        let message = if *model != Operand::ExecutionModel(ExecutionModel::Kernel) {
            "the execution model must be Kernel"
        } else if !names.insert(&entry.name) {
            "another entry point has this name"
        } else if !function.is_some_and(Function::has_body) && module.index.misplaced.is_empty() {
            "it names no function with a body"
        } else {
            continue;
        };
        diagnostics.record(module, entry.site, invalid(message));
    }
}

/// Reports each missing capability once, at the first instruction that needs it.
fn check_capabilities(module: IndexedModule, diagnostics: &mut Diagnostics) {
    let mut reported = FxHashSet::default();
    for (site, instruction) in module.code.sites() {
        let any_of = enabling_capabilities(instruction);
        let is_enabled = any_of.is_empty()
            || any_of
                .iter()
                .any(|&capability| module.has_capability(capability));
        if is_enabled || !reported.insert(any_of) {
            continue;
        }

        let wanted = if any_of.contains(&Capability::Kernel) {
            Capability::Kernel
        } else {
            any_of[0]
        };
        let error = invalid_with_remedy(
            format!("it needs the capability {wanted:?}, which the module does not declare"),
            format!("add `OpCapability {wanted:?}` at the top"),
        );
        diagnostics.record(module, site, error);
    }
}

/// Returns the capabilities of which an instruction needs one. The capabilities of extensions are
/// left for the driver to check.
fn enabling_capabilities(instruction: &Instruction) -> &'static [Capability] {
    let operands = &instruction.operands;
    match (instruction.class.opcode, operands.literal(0)) {
        (Opcode::MemoryModel, _) => &[Capability::Addresses],
        (Opcode::EntryPoint, _) => &[Capability::Kernel],
        (Opcode::TypeInt, Some(8)) => &[Capability::Int8],
        (Opcode::TypeInt, Some(16)) => &[Capability::Int16],
        (Opcode::TypeInt, Some(64)) => &[Capability::Int64],
        (Opcode::TypeFloat, Some(16)) if operands.len() == 1 => {
            &[Capability::Float16, Capability::Float16Buffer]
        }
        (Opcode::TypeFloat, Some(64)) => &[Capability::Float64],
        (Opcode::TypeVector, _) if matches!(operands.literal(1), Some(8 | 16)) => {
            &[Capability::Vector16, Capability::VectorAnyINTEL]
        }
        (Opcode::TypePointer, _) if operands[0] == Operand::StorageClass(StorageClass::Generic) => {
            &[Capability::GenericPointer]
        }
        (Opcode::Decorate, _)
            if operands[1] == Operand::Decoration(Decoration::LinkageAttributes) =>
        {
            &[Capability::Linkage]
        }
        // Translators use these instructions under the capabilities that they had in earlier
        // revisions of the specification, or under none.
        (
            Opcode::BitReverse
            | Opcode::BitFieldInsert
            | Opcode::BitFieldSExtract
            | Opcode::BitFieldUExtract
            | Opcode::QuantizeToF16,
            _,
        ) => &[],
        (op, _) if op as u32 >= FIRST_EXTENSION_OPCODE => &[],
        _ => instruction.class.capabilities,
    }
}

fn check_recursion(module: IndexedModule, diagnostics: &mut Diagnostics) {
    let functions = &module.index.functions;
    let mut call_graph = DiGraph::<(), ()>::new();
    let mut nodes: FxHashMap<Id, NodeIndex> = FxHashMap::default();
    for function in functions {
        nodes.insert(function.id, call_graph.add_node(()));
    }
    for function in functions {
        for instruction in module.instructions_of(function) {
            if instruction.class.opcode == Opcode::FunctionCall
                && let Some(&callee) = instruction.operands.id(0).and_then(|id| nodes.get(&id))
            {
                call_graph.add_edge(nodes[&function.id], callee, ());
            }
        }
    }

    if let Err(cycle) = toposort(&call_graph, None) {
        let function = &functions[cycle.node_id().index()];
        let error = forbidden_with_remedy(
            "this function calls itself, directly or through others, which no kernel may",
            "turn the recursion into a loop",
        );
        diagnostics.record(module, function.site(), error);
    }
}

//! The rules that hold for a module as a whole, whichever kernel is run.

use petgraph::algo::toposort;
use petgraph::graph::{DiGraph, NodeIndex};
use rspirv::spirv::{
    AddressingModel, Capability, Decoration, ExecutionModel, MemoryModel, Op, StorageClass,
};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Declarations, Findings, Lowerer, Source, Stop, invalid};
use crate::error::Violation;
use crate::spirv::{Id, Instruction, Operand, Operands, Site};

pub(crate) fn check_module(source: Source, declarations: &Declarations) -> Findings {
    let mut findings = declarations.findings.clone();
    for &(site, rule) in &source.index.misplaced {
        findings.record(source, site, invalid(rule));
    }
    check_models(source, &mut findings);
    check_capabilities(source, &mut findings);
    check_recursion(source, &mut findings);
    // With the structure broken, what the bodies lack would only be an echo of that.
    if source.index.misplaced.is_empty() {
        let mut lowerer = Lowerer::new(source, declarations, false);
        lowerer.checks_only = true;
        for function in source
            .index
            .functions
            .iter()
            .filter(|function| !function.blocks.is_empty())
        {
            lowerer.function(function);
        }
        findings.include(&lowerer.findings);
    }
    findings
}

fn check_models(source: Source, findings: &mut Findings) {
    const REMEDY: &str = "write `OpMemoryModel Physical64 OpenCL`; a shader is no kernel";
    let Some(site) = source.index.memory_model else {
        return findings.violate(Violation::new("the module has no OpMemoryModel").remedy(REMEDY));
    };
    let is_opencl = matches!(
        source.code.at(site).operands[..],
        [
            Operand::AddressingModel(AddressingModel::Physical32 | AddressingModel::Physical64),
            Operand::MemoryModel(MemoryModel::OpenCL)
        ]
    );
    if !is_opencl {
        findings.record(
            source,
            site,
            Stop::remedy(
                "a kernel has physical addresses and OpenCL's memory model",
                REMEDY,
            ),
        );
    }
    let mut names = FxHashMap::default();
    for entry in &source.index.entry_points {
        let stop = match source.index.function(entry.function) {
            _ if source.code.at(entry.site).operands[0]
                != Operand::ExecutionModel(ExecutionModel::Kernel) =>
            {
                invalid("the execution model must be Kernel")
            }
            _ if names.insert(&entry.name, entry.function).is_some() => {
                invalid("another entry point has this name")
            }
            Some(function) if !function.blocks.is_empty() => continue,
            _ if source.index.misplaced.is_empty() => invalid("it names no function with a body"),
            _ => continue,
        };
        findings.record(source, entry.site, stop);
    }
}

fn check_capabilities(source: Source, findings: &mut Findings) {
    let has = |capability: &Capability| source.index.capabilities.contains(capability);
    let mut reported = FxHashSet::default();
    for (site, instruction) in source.code.sites() {
        let any_of = capabilities(instruction);
        if !any_of.is_empty() && !any_of.iter().any(has) && reported.insert(any_of) {
            let wanted = any_of
                .iter()
                .find(|&&capability| capability == Capability::Kernel)
                .unwrap_or(&any_of[0]);
            let message =
                format!("it needs the capability {wanted:?}, which the module does not declare");
            findings.record(
                source,
                site,
                Stop::remedy(message, format!("add `OpCapability {wanted:?}` at the top")),
            );
        }
    }
}

/// Capabilities of which the instruction needs one. Those of extensions are left to the driver.
fn capabilities(instruction: &Instruction) -> &'static [Capability] {
    const FIRST_EXTENSION_OPCODE: u32 = 4096;
    let operands = &instruction.operands;
    match (instruction.class.opcode, operands.literal(0)) {
        (Op::MemoryModel, _) => &[Capability::Addresses],
        (Op::EntryPoint, _) => &[Capability::Kernel],
        (Op::TypeInt, Some(8)) => &[Capability::Int8],
        (Op::TypeInt, Some(16)) => &[Capability::Int16],
        (Op::TypeInt, Some(64)) => &[Capability::Int64],
        (Op::TypeFloat, Some(16)) if operands.len() == 1 => {
            &[Capability::Float16, Capability::Float16Buffer]
        }
        (Op::TypeFloat, Some(64)) => &[Capability::Float64],
        (Op::TypeVector, _) if matches!(operands.literal(1), Some(8 | 16)) => {
            &[Capability::Vector16, Capability::VectorAnyINTEL]
        }
        (Op::TypePointer, _) if operands[0] == Operand::StorageClass(StorageClass::Generic) => {
            &[Capability::GenericPointer]
        }
        (Op::Decorate, _) if operands[1] == Operand::Decoration(Decoration::LinkageAttributes) => {
            &[Capability::Linkage]
        }
        // Translators use these under the capabilities that they had in earlier revisions, or under none.
        (Op::BitReverse | Op::BitFieldInsert | Op::BitFieldSExtract | Op::BitFieldUExtract, _) => {
            &[]
        }
        (Op::QuantizeToF16, _) => &[],
        (op, _) if op as u32 >= FIRST_EXTENSION_OPCODE => &[],
        _ => instruction.class.capabilities,
    }
}

fn check_recursion(source: Source, findings: &mut Findings) {
    let functions = &source.index.functions;
    let mut calls = DiGraph::<(), ()>::new();
    let nodes: FxHashMap<Id, NodeIndex> = functions
        .iter()
        .map(|function| (function.id, calls.add_node(())))
        .collect();
    for function in functions {
        let instructions = function
            .extent
            .clone()
            .map(|site| source.code.at(Site(site)));
        let callees = instructions
            .filter(|call| call.class.opcode == Op::FunctionCall)
            .filter_map(|call| nodes.get(&call.operands.id(0)?));
        calls.extend_with_edges(callees.map(|&callee| (nodes[&function.id], callee)));
    }
    if let Err(cycle) = toposort(&calls, None) {
        let stop = Stop::remedy(
            "this function calls itself, directly or through others, which no kernel may",
            "turn the recursion into a loop",
        );
        findings.record(source, functions[cycle.node_id().index()].site(), stop);
    }
}

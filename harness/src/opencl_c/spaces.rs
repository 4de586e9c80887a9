//! Inferring the address space behind each generic pointer, since OpenCL C 1.2 has no generic one.
//!
//! Pointers form a graph, with an edge from each to the generic pointers that are made from it. The
//! space of every named pointer is propagated along the edges. Inference fails for the whole
//! program if some generic pointer gets two spaces, or none.

use std::collections::HashMap;

use rspirv::spirv::StorageClass;

use crate::ir::{Function, Id, Instruction, InstructionExt, Op, Types};

/// Returns the space of each generic pointer, and of each function that returns one. Returns `None`
/// unless every one of them has exactly one space.
pub fn infer(types: &Types, functions: &[&Function]) -> Option<HashMap<Id, StorageClass>> {
    let graph = PointerGraph::build(types, functions)?;
    let spaces = graph.propagate()?;

    for function in functions {
        for id in function.instructions().filter_map(Instruction::id) {
            if graph.is_generic(id) && !spaces.contains_key(&id) {
                return None;
            }
        }
    }
    Some(spaces)
}

struct PointerGraph<'a> {
    types: &'a Types<'a>,
    /// The generic pointers that are made from each pointer. A function stands for its result.
    edges: HashMap<Id, Vec<Id>>,
}

impl<'a> PointerGraph<'a> {
    /// Returns `None` if some pointer's origin cannot be followed.
    fn build(types: &'a Types<'a>, functions: &[&Function]) -> Option<Self> {
        let by_id: HashMap<Id, &Function> = functions
            .iter()
            .map(|&function| (function.id(), function))
            .collect();
        let mut graph = Self {
            types,
            edges: HashMap::new(),
        };

        for function in functions {
            for instruction in function.instructions() {
                match (instruction.op(), instruction.id()) {
                    (Op::ReturnValue, _) => graph.add_edge(instruction.id_at(0)?, function.id()),
                    (Op::FunctionCall, Some(result)) => {
                        let callee = instruction.id_at(0)?;
                        graph.add_edge(callee, result);
                        if let Some(callee) = by_id.get(&callee) {
                            graph.add_argument_edges(instruction, callee);
                        }
                    }
                    // These make a pointer from bits, whose origin is unknown.
                    (Op::Load | Op::CompositeExtract | Op::ConvertUToPtr, Some(result))
                        if graph.is_generic(result) =>
                    {
                        return None;
                    }
                    // This tests the space at run time, which needs a true generic pointer.
                    (Op::GenericCastToPtrExplicit, _) => return None,
                    (_, Some(result)) => {
                        for operand in instruction.ids() {
                            graph.add_edge(operand, result);
                        }
                    }
                    (_, None) => {}
                }
            }
        }
        Some(graph)
    }

    fn declared_space(&self, id: Id) -> Option<StorageClass> {
        Some(self.types.pointer_of(id)?.class)
    }

    fn is_generic(&self, id: Id) -> bool {
        self.declared_space(id) == Some(StorageClass::Generic)
    }

    /// Adds an edge, if `from` is a pointer and `to` is a generic one.
    fn add_edge(&mut self, from: Id, to: Id) {
        if self.is_generic(to) && self.declared_space(from).is_some() {
            self.edges.entry(from).or_default().push(to);
        }
    }

    fn add_argument_edges(&mut self, call: &Instruction, callee: &Function) {
        for (argument, parameter) in call.ids().skip(1).zip(&callee.parameters) {
            self.add_edge(argument, parameter.expect_id());
        }
    }

    /// Returns the space that reaches each generic pointer, or `None` if two reach the same one.
    fn propagate(&self) -> Option<HashMap<Id, StorageClass>> {
        let mut pending: Vec<(Id, StorageClass)> = self
            .edges
            .keys()
            .filter(|&&id| !self.is_generic(id))
            .filter_map(|&id| Some((id, self.declared_space(id)?)))
            .collect();

        let mut spaces = HashMap::new();
        while let Some((from, space)) = pending.pop() {
            for &to in self.edges.get(&from).into_iter().flatten() {
                match spaces.insert(to, space) {
                    None => pending.push((to, space)),
                    Some(other) if other != space => return None,
                    Some(_) => {}
                }
            }
        }
        Some(spaces)
    }
}

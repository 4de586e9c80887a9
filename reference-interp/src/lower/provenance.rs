//! Makes a program track which `restrict` parameters each of its pointers is based on.
//!
//! Every slot gets a twin that holds its provenance, and every step that moves or offsets a pointer
//! gets a twin that does the same to the provenance. A twin that no step sets holds 0, which means
//! that the pointer is based on no such parameter. `machine/aliasing.rs` makes the checks.

use std::mem;

use super::builder::SLOT_BITS;
use crate::integer::IntOp;
use crate::program::{
    Contents, Edge, Exit, Function, FunctionId, Op, Program, ProvenanceStep, Pure,
    RestrictArgument, RestrictParameter, Slot, SlotCopy, Step, UNKNOWN_PROVENANCE,
};

const PROLOGUE: FunctionId = FunctionId(0);
const ENTRY_POINT: FunctionId = FunctionId(1);

/// Whether some call makes a `restrict` promise that the kernel's own parameters do not make.
pub(crate) fn has_restrict_calls(program: &Program) -> bool {
    let functions = &program.functions;
    if functions
        .iter()
        .all(|function| function.restricts.is_empty())
    {
        return false;
    }

    for (number, caller) in functions.iter().enumerate().skip(ENTRY_POINT.0) {
        for step in caller.blocks.iter().flat_map(|block| &block.steps) {
            let Op::Call {
                function,
                arguments,
                ..
            } = &step.op
            else {
                continue;
            };

            // Translators make each entry point a wrapper that passes its parameters on.
            let restricts = &functions[function.0].restricts;
            let is_wrapper = number == ENTRY_POINT.0
                && *arguments == caller.parameters
                && restricts
                    .iter()
                    .map(|own| own.position)
                    .eq(caller.restricts.iter().map(|own| own.position));
            if !restricts.is_empty() && !is_wrapper {
                return true;
            }
        }
    }
    false
}

pub(crate) fn track_provenance(mut program: Program) -> Program {
    let offset = program.slots;
    let unknown = Slot(2 * offset);
    program.constants.push((unknown, UNKNOWN_PROVENANCE));

    let restricts = program
        .functions
        .iter()
        .map(|function| function.restricts.clone());
    let mut rewriter = Rewriter {
        offset,
        unknown,
        next_slot: unknown.0 + 1,
        restricts: restricts.collect(),
    };
    for (number, function) in program.functions.iter_mut().enumerate() {
        rewriter.rewrite_function(FunctionId(number), function);
    }

    program.slots = rewriter.next_slot;
    program.provenance_offset = Some(offset);
    program
}

struct Rewriter {
    /// What to add to a slot's number to get that of its twin.
    offset: u32,
    /// The slot that holds [`UNKNOWN_PROVENANCE`].
    unknown: Slot,
    next_slot: u32,
    /// The `restrict` parameters of each function.
    restricts: Vec<Vec<RestrictParameter>>,
}

impl Rewriter {
    fn twin(&self, slot: Slot) -> Slot {
        Slot(slot.0 + self.offset)
    }

    fn twin_copy(&self, copy: SlotCopy) -> SlotCopy {
        SlotCopy {
            to: self.twin(copy.to),
            from: self.twin(copy.from),
        }
    }

    fn twins(&self, slots: &[Slot]) -> Vec<Slot> {
        slots.iter().map(|&slot| self.twin(slot)).collect()
    }

    fn rewrite_function(&mut self, id: FunctionId, function: &mut Function) {
        function.parameters.extend(self.twins(&function.parameters));
        function.results.extend(self.twins(&function.results));

        for block in &mut function.blocks {
            for Step { op, site, .. } in mem::take(&mut block.steps) {
                for op in self.rewrite_op(id, op) {
                    block.steps.push(Step::new(op, site));
                }
            }
            self.rewrite_exit(&mut block.exit);
        }
    }

    fn rewrite_exit(&self, exit: &mut Exit) {
        match exit {
            Exit::Jump(edge) | Exit::BackEdge(edge) => self.rewrite_edge(edge),
            Exit::Branch {
                then, otherwise, ..
            } => {
                self.rewrite_edge(then);
                self.rewrite_edge(otherwise);
            }
            Exit::Switch { edges, .. } => {
                for edge in edges {
                    self.rewrite_edge(edge);
                }
            }
            Exit::Return(values) => values.extend(self.twins(values)),
            Exit::Unreachable => {}
        }
    }

    fn rewrite_edge(&self, edge: &mut Edge) {
        for copy in edge.copies.clone() {
            edge.copies.push(self.twin_copy(copy));
        }
    }

    fn rewrite_op(&mut self, caller: FunctionId, op: Op) -> Vec<Op> {
        if let Op::Call {
            function,
            arguments,
            results,
        } = op
        {
            return self.rewrite_call(caller, function, arguments, results);
        }
        match self.twin_op(&op) {
            Some(twin) => vec![op, twin],
            None => vec![op],
        }
    }

    /// Returns the step that moves provenance as `op` moves a pointer, if it can move one.
    fn twin_op(&self, op: &Op) -> Option<Op> {
        let compute = |op, to, from: &[Slot]| Op::Pure {
            op: Pure::Int(op, SLOT_BITS),
            to: self.twin(to),
            from: from.into(),
        };
        let assign = |to, provenance| compute(IntOp::Or, to, &[provenance, provenance]);

        Some(match *op {
            Op::Pure {
                op: Pure::Int(op, _),
                to,
                ref from,
            } => match op {
                IntOp::Offset { .. } => assign(to, self.twin(from[0])),
                IntOp::Select => {
                    compute(op, to, &[from[0], self.twin(from[1]), self.twin(from[2])])
                }
                IntOp::ToPointer => assign(to, self.unknown),
                _ => return None,
            },
            Op::MakeUndefined { to, value, .. } | Op::RequireInBounds { to, value, .. } => {
                assign(to, self.twin(value))
            }
            Op::SaveLiveOut(copy) => Op::SaveLiveOut(self.twin_copy(copy)),
            Op::Atomic(ref atomic) => assign(atomic.to, self.unknown),
            Op::Load { to, access } if access.contents == Contents::Pointer => {
                Op::Provenance(Box::new(ProvenanceStep::Load { to, access }))
            }
            Op::Store { value, access, .. } if access.contents == Contents::Pointer => {
                Op::Provenance(Box::new(ProvenanceStep::Store { value, access }))
            }
            _ => return None,
        })
    }

    fn rewrite_call(
        &mut self,
        caller: FunctionId,
        function: FunctionId,
        mut arguments: Vec<Slot>,
        mut results: Vec<Slot>,
    ) -> Vec<Op> {
        let mut argument_twins = self.twins(&arguments);
        let result_twins = self.twins(&results);

        let mut promised = Vec::new();
        for restrict in &self.restricts[function.0] {
            let provenance = Slot(self.next_slot);
            self.next_slot += 1;
            argument_twins[restrict.position] = provenance;
            promised.push(RestrictArgument {
                parameter: restrict.site,
                pointer: arguments[restrict.position],
                provenance,
            });
        }

        arguments.extend(argument_twins);
        results.extend(&result_twins);
        let call = Op::Call {
            function,
            arguments,
            results,
        };
        let step = |step| Op::Provenance(Box::new(step));

        if promised.is_empty() {
            vec![call]
        } else if caller == PROLOGUE {
            vec![step(ProvenanceStep::BeginLaunch(promised)), call]
        } else {
            let end = ProvenanceStep::EndCall {
                promises: promised.len(),
                results: result_twins,
            };
            vec![step(ProvenanceStep::BeginCall(promised)), call, step(end)]
        }
    }
}

//! Lists which slots of a function are computed from which others.

use crate::program::{Exit, Function, Op, Program, Slot, SlotCopy};

/// Returns a copy from each operand to its result, for all that does not pass through memory.
pub fn copies_in(program: &Program, function: &Function) -> Vec<SlotCopy> {
    let mut copies = Vec::new();
    for block in &function.blocks {
        for step in &block.steps {
            match &step.op {
                Op::Pure { to, from, .. } => {
                    copies.extend(from.iter().map(|&from| SlotCopy { to: *to, from }));
                }
                &Op::SaveLiveOut(copy) => copies.push(copy),
                &Op::MakeUndefined { to, value, .. }
                | &Op::MakeOpen { to, value, .. }
                | &Op::RequireInBounds { to, value, .. } => {
                    copies.push(SlotCopy { to, from: value });
                }
                Op::Call {
                    function,
                    arguments,
                    results,
                } => {
                    let callee = &program.functions[function.0];
                    copies.extend(pairwise(&callee.parameters, arguments));
                    copies.extend(pairwise(results, &callee.results));
                }
                _ => {}
            }
        }

        if let Exit::Return(values) = &block.exit {
            copies.extend(pairwise(&function.results, values));
        }
        for edge in block.exit.edges() {
            copies.extend(&edge.copies);
        }
    }
    copies
}

pub fn pairwise(targets: &[Slot], sources: &[Slot]) -> impl Iterator<Item = SlotCopy> {
    let pairs = targets.iter().zip(sources);
    pairs.map(|(&to, &from)| SlotCopy { to, from })
}

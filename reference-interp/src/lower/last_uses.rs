//! Finds the values that are needed only within their block, and the last step that needs each.
//!
//! The machine then reuses their rows, which keeps a block's work in the processor's fastest cache.

use crate::program::{AtomicKind, Exit, Op, PixelAccess, PrintedValue, Program, Slot};

/// What is known so far about the uses of a slot.
#[derive(Clone, Copy, PartialEq)]
enum Uses {
    Unseen,
    /// This block defines the slot, and only its steps use it, up to the one at `last_step`.
    WithinBlock {
        block: usize,
        last_step: usize,
    },
    Anywhere,
}

/// Fills in the `last_uses` of every step.
pub(super) fn mark_last_uses(program: &mut Program) {
    let functions = program.functions.iter_mut();
    let mut blocks = Vec::from_iter(functions.flat_map(|function| &mut function.blocks));

    let mut uses = vec![Uses::Unseen; program.slots as usize];
    for (number, block) in blocks.iter().enumerate() {
        for (position, step) in block.steps.iter().enumerate() {
            let up_to_here = Uses::WithinBlock {
                block: number,
                last_step: position,
            };
            visit_operands(&step.op, &mut |slot| {
                let known = &mut uses[slot.0 as usize];
                *known = match *known {
                    Uses::WithinBlock { block, .. } if block == number => up_to_here,
                    _ => Uses::Anywhere,
                };
            });
            if let Some(slot) = plain_result(&step.op)
                && uses[slot.0 as usize] == Uses::Unseen
            {
                uses[slot.0 as usize] = up_to_here;
            }
        }
        visit_exit_operands(&block.exit, &mut |slot| {
            uses[slot.0 as usize] = Uses::Anywhere;
        });
    }

    for (slot, known) in (0..).map(Slot).zip(uses) {
        if let Uses::WithinBlock { block, last_step } = known {
            blocks[block].steps[last_step].last_uses.push(slot);
        }
    }
}

/// The result of one of the common steps, none of which keeps anything that its slot held before.
fn plain_result(op: &Op) -> Option<Slot> {
    match *op {
        Op::Pure { to, .. }
        | Op::Load { to, .. }
        | Op::MakeUndefined { to, .. }
        | Op::MakeOpen { to, .. }
        | Op::RequireInBounds { to, .. } => Some(to),
        _ => None,
    }
}

fn visit_exit_operands(exit: &Exit, visit: &mut dyn FnMut(Slot)) {
    match exit {
        Exit::Branch { condition, .. } => visit(*condition),
        Exit::Switch { selector, .. } => visit(*selector),
        Exit::Return(values) => visit_all(values, visit),
        Exit::Jump(_) | Exit::BackEdge(_) | Exit::Unreachable => {}
    }
    for edge in exit.edges() {
        for copy in &edge.copies {
            visit(copy.from);
        }
    }
}

/// Visits every slot that a step reads.
fn visit_operands(op: &Op, visit: &mut dyn FnMut(Slot)) {
    match op {
        Op::Pure { from, .. } => visit_all(from, visit),
        Op::SaveLiveOut(copy) => visit(copy.from),
        Op::Trap { when, .. } => visit(*when),
        Op::MakeUndefined { value, when, .. } | Op::MakeOpen { value, when, .. } => {
            visit_all(&[*value, *when], visit);
        }
        Op::RequireInBounds { value, base, .. } => visit_all(&[*value, *base], visit),
        Op::CheckVectorEnd { address, .. }
        | Op::StorePadding { address, .. }
        | Op::Lifetime { address, .. }
        | Op::IsInSpace { address, .. } => visit(*address),
        Op::Load { access, .. } => visit(access.address),
        Op::Store { value, access, .. } => visit_all(&[*value, access.address], visit),
        Op::CopyMemory(copy) => {
            visit_all(&[copy.target.address, copy.source.address], visit);
            visit(copy.bytes);
        }
        Op::AsyncCopy(copy) => {
            visit_all(&[copy.target.address, copy.source.address], visit);
            visit_all(&[copy.target_stride, copy.source_stride], visit);
            visit_all(&[copy.event, copy.count], visit);
        }
        Op::WaitEvents { count, events } => visit_all(&[*count, events.address], visit),
        Op::Atomic(atomic) => {
            visit_all(&[atomic.access.address, atomic.value], visit);
            visit_all(&[atomic.scope, atomic.semantics], visit);
            if let AtomicKind::CompareExchange { expected } = atomic.kind {
                visit(expected);
            }
        }
        Op::Fence {
            scope, semantics, ..
        } => visit_all(&[*scope, *semantics], visit),
        Op::Reduce { value, .. } => visit(*value),
        Op::Shuffle { value, source, .. } => visit_all(&[*value, *source], visit),
        Op::MatrixProduct(product) => {
            for slots in [&product.a.slots, &product.b.slots, &product.c] {
                visit_all(slots, visit);
            }
        }
        Op::ReadImage(read) => visit_place(read, visit),
        Op::WriteImage(write) => {
            visit_place(write, visit);
            visit_all(&write.components, visit);
        }
        Op::QueryImage { image, .. } => visit(*image),
        Op::Call { arguments, .. } => visit_all(arguments, visit),
        Op::Print { format, arguments } => {
            visit(*format);
            visit_printed(arguments, visit);
        }
        Op::AssertFailed { text, file, line } => visit_all(&[*text, *file, *line], visit),
        Op::Observe(result) => visit_printed(result.as_slice(), visit),
        // The pass that adds the steps of provenance comes later, and drops the last uses.
        Op::Provenance(_) | Op::BeginPureCall(_) | Op::RequireConvergence(_) => {}
    }
}

fn visit_all(slots: &[Slot], visit: &mut dyn FnMut(Slot)) {
    for &slot in slots {
        visit(slot);
    }
}

fn visit_place(access: &PixelAccess, visit: &mut dyn FnMut(Slot)) {
    for slot in access.place() {
        visit(slot);
    }
}

fn visit_printed(values: &[PrintedValue], visit: &mut dyn FnMut(Slot)) {
    for value in values {
        for &(slot, _) in &value.0 {
            visit(slot);
        }
    }
}

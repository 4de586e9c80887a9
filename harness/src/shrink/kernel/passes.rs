//! The reduction passes. Each lists every edit of one kind that a kernel has room for.
//!
//! To add a pass, write a function that returns its edits and put it in [`PASSES`]. A pass need not
//! check that an edit leaves a valid or a smaller kernel, because the reducer does that.

use std::collections::{BTreeSet, HashMap};

use super::draft::Draft;
use super::edit::{Edit, Replacement, ValueSource};
use super::trace::Trace;
use crate::ir::{Id, Instruction, InstructionExt, Op, Scalar, Types, definition, refs};
use crate::signature::Operation;

/// One way of making a kernel smaller.
pub struct Pass {
    /// The name under which the pass appears in the log.
    pub name: &'static str,
    /// Lists the edits that the pass would like to make, in the order in which to try them.
    pub edits: fn(&Draft, &Trace) -> Vec<Edit>,
}

/// The passes in the order in which they run. Those that cut the most come first.
pub const PASSES: [Pass; 15] = [
    REMOVE_INSTRUCTIONS,
    Pass {
        name: "fold-branches-as-taken",
        edits: |draft, trace| fold_branches(draft, trace, Direction::Taken),
    },
    Pass {
        name: "replace-with-arguments",
        edits: |draft, trace| replace_values(draft, trace, ValueSource::Argument),
    },
    INLINE_CALLS,
    Pass {
        name: "forward-first-source",
        edits: |draft, _| forward_sources(draft, 0),
    },
    Pass {
        name: "forward-second-source",
        edits: |draft, _| forward_sources(draft, 1),
    },
    Pass {
        name: "replace-with-constants",
        edits: |draft, trace| replace_values(draft, trace, ValueSource::Constant),
    },
    Pass {
        name: "forward-third-source",
        edits: |draft, _| forward_sources(draft, 2),
    },
    Pass {
        name: "fold-branches-as-not-taken",
        edits: |draft, trace| fold_branches(draft, trace, Direction::NotTaken),
    },
    Pass {
        name: "replace-with-loads",
        edits: |draft, trace| replace_values(draft, trace, ValueSource::Buffer),
    },
    Pass {
        name: "return-early",
        edits: |draft, _| return_early(draft),
    },
    Pass {
        name: "narrow-vectors",
        edits: narrow_vectors,
    },
    Pass {
        name: "replace-with-sums",
        edits: |draft, _| replace_with_sums(draft),
    },
    Pass {
        name: "simplify-constants",
        edits: |draft, _| simplify_constants(draft),
    },
    Pass {
        name: "remove-unused-parameters",
        edits: |draft, _| remove_unused_parameters(draft),
    },
];

/// This pass also runs by itself first if a build hangs, since each step is slow then.
pub const REMOVE_INSTRUCTIONS: Pass = Pass {
    name: "remove-instructions",
    edits: |draft, _| remove_instructions(draft),
};

/// This pass also runs once before slicing, which sees only the entry point's own code.
pub const INLINE_CALLS: Pass = Pass {
    name: "inline-calls",
    edits: |draft, _| inline_calls(draft),
};

/// Removes stores, barriers, calls, and whatever else has no result that is used.
fn remove_instructions(draft: &Draft) -> Vec<Edit> {
    let used = draft.used_ids();
    let mut edits = Vec::new();
    for (location, instruction) in draft.ir.located_instructions() {
        let is_used = instruction.id().is_some_and(|id| used.contains(&id));
        if !is_used && !instruction.is_terminator() {
            edits.push(Edit::Remove(location));
        }
    }
    edits
}

/// Which of its targets a folded branch keeps.
#[derive(Clone, Copy)]
enum Direction {
    /// The one that it last went to in the trace. This leaves a loop after one iteration at most.
    Taken,
    /// Each of the others.
    NotTaken,
}

/// Makes conditional branches and switches unconditional.
fn fold_branches(draft: &Draft, trace: &Trace, direction: Direction) -> Vec<Edit> {
    let mut edits = Vec::new();
    for (location, instruction) in draft.ir.located_instructions() {
        if !matches!(instruction.op(), Op::BranchConditional | Op::Switch) {
            continue;
        }
        // A branch that never ran counts as having taken its first target.
        let label = draft.ir.block_at(location).label;
        let taken = trace
            .successors
            .get(&label)
            .and_then(|it| it.back().copied());
        let taken = taken.or(instruction.id_at(1));

        for target in BTreeSet::from_iter(instruction.ids().skip(1)) {
            let is_wanted = match direction {
                Direction::Taken => Some(target) == taken,
                Direction::NotTaken => Some(target) != taken,
            };
            if is_wanted {
                edits.push(Edit::Jump { location, target });
            }
        }
    }
    edits
}

/// Ends the kernel with one of the entry point's blocks.
fn return_early(draft: &Draft) -> Vec<Edit> {
    let entry = draft.entry_index();
    let mut edits = Vec::new();
    for (location, instruction) in draft.ir.located_instructions() {
        let op = instruction.op();
        let is_branch = matches!(op, Op::Branch | Op::BranchConditional | Op::Switch);
        if is_branch && location.function == entry {
            edits.push(Edit::Return(location));
        }
    }
    edits
}

/// Replaces values by what the reference saw them hold, or by 0 if it did not see them.
fn replace_values(draft: &Draft, trace: &Trace, source: ValueSource) -> Vec<Edit> {
    // A constant can stand anywhere. Arguments and buffers reach only the entry point's code, and
    // cannot hold Booleans.
    let is_constant = source == ValueSource::Constant;
    let entry = draft.entry_index();
    let mut definitions = Vec::new();
    if is_constant {
        definitions.extend(draft.ir.parameters());
    }
    for (location, instruction) in draft.ir.located_instructions() {
        if is_constant || location.function == entry {
            definitions.push(instruction);
        }
    }

    let types = Types::of(&draft.ir);
    let used = draft.used_ids();
    let mut edits = Vec::new();
    for instruction in definitions {
        if let Some(id) = instruction.id()
            && used.contains(&id)
            && let Some(shape) = types.result_shape(instruction)
            && (is_constant || shape.scalar != Scalar::Bool)
        {
            let lanes = match trace.values.get(&id) {
                Some(lanes) => lanes.clone(),
                None => vec![0; shape.lanes as usize],
            };
            edits.push(Edit::Replace(Replacement {
                id,
                shape,
                lanes,
                source,
            }));
        }
    }
    edits
}

/// Replaces each value by the one at index `choice` among its [`sources_of`].
fn forward_sources(draft: &Draft, choice: usize) -> Vec<Edit> {
    let types = Types::of(&draft.ir);
    let mut last_stored = HashMap::new();
    let mut edits = Vec::new();
    for (_, instruction) in draft.ir.located_instructions() {
        if instruction.op() == Op::Store
            && let Some(address) = instruction.id_at(0)
            && let Some(value) = instruction.id_at(1)
        {
            last_stored.insert(address, value);
        }
        if instruction.ty().is_some()
            && let Some(from) = instruction.id()
            && let Some(&to) = sources_of(instruction, &types, &last_stored).get(choice)
        {
            edits.push(Edit::Forward { from, to });
        }
    }
    edits
}

/// Returns the values of an instruction's own type that it was made from, nearest first.
///
/// For a load, the first is the value last stored at its address. Then come the operands, and then
/// the operands of those operands that have another type.
fn sources_of(instruction: &Instruction, types: &Types, last_stored: &HashMap<Id, Id>) -> Vec<Id> {
    let can_stand_in = |id: Id| {
        types.definition(id).is_some_and(|source| {
            source.ty() == instruction.ty()
                && source.id() != instruction.id()
                && !matches!(source.op(), Op::Function | Op::Undef)
        })
    };

    let mut sources = Vec::new();
    if instruction.op() == Op::Load
        && let Some(address) = instruction.id_at(0)
        && let Some(&stored) = last_stored.get(&address)
    {
        sources.push(stored);
    }
    sources.extend(instruction.ids());
    for id in instruction.ids() {
        if !can_stand_in(id)
            && let Some(operand) = types.definition(id)
        {
            sources.extend(operand.ids());
        }
    }
    sources.retain(|&id| can_stand_in(id));
    sources
}

/// Inlines the functions that are called only once.
fn inline_calls(draft: &Draft) -> Vec<Edit> {
    let calls: Vec<&Instruction> = draft
        .ir
        .code()
        .filter(|instruction| instruction.op() == Op::FunctionCall)
        .collect();
    let callee = |call: &Instruction| call.id_at(0);

    let mut call_counts = HashMap::new();
    for call in &calls {
        *call_counts.entry(callee(call)).or_insert(0_usize) += 1;
    }
    calls
        .iter()
        .filter(|call| call_counts[&callee(call)] == 1)
        .map(|call| Edit::Inline(call.expect_id()))
        .collect()
}

/// Cuts all the vectors of one length down to the lane that went wrong, or to their first or last.
fn narrow_vectors(draft: &Draft, trace: &Trace) -> Vec<Edit> {
    let lens: BTreeSet<u32> = draft
        .ir
        .globals_with(Op::TypeVector)
        .map(|vector| vector.literal_at(1) as u32)
        .collect();

    let mut edits = Vec::new();
    for len in lens {
        let first = 0..1;
        let last = len - 1..len;
        let first_two = 0..2;
        let last_two = len.saturating_sub(2)..len;
        let first_half = 0..len / 2;
        let wrong_lane = trace.wrong_element.unwrap_or(0) % len.next_power_of_two();
        let wrong = wrong_lane..wrong_lane + 1;
        let up_to_wrong = wrong_lane.saturating_sub(1)..wrong.end;
        for kept in [
            wrong,
            first,
            last,
            up_to_wrong,
            first_two,
            last_two,
            first_half,
        ] {
            if (1..len as usize).contains(&kept.len()) && kept.end <= len {
                edits.push(Edit::Narrow { len, kept });
            }
        }
    }
    edits
}

/// Replaces each rare operation by the sum of two of its operands. If the bug survives that, it did
/// not need the operation, which only carried a wrong value on.
fn replace_with_sums(draft: &Draft) -> Vec<Edit> {
    let types = Types::of(&draft.ir);
    let mut edits = Vec::new();
    for (location, instruction) in draft.ir.located_instructions() {
        let operation = Operation::in_module(&draft.ir, &types, instruction);
        let is_rare = operation.is_some_and(|it| !it.is_common() && it != Operation::CALL);
        let op = match types.result_shape(instruction).map(|shape| shape.scalar) {
            Some(Scalar::Int(_)) if is_rare => Op::IAdd,
            Some(Scalar::Float(_)) if is_rare => Op::FAdd,
            _ => continue,
        };
        let mut operands = instruction
            .ids()
            .filter(|&id| types.of_value(id) == instruction.ty());
        if let (Some(first), Some(second)) = (operands.next(), operands.last()) {
            let sum = definition(
                op,
                instruction.ty(),
                instruction.expect_id(),
                refs([first, second]),
            );
            edits.push(Edit::Overwrite(location, sum));
        }
    }
    edits
}

/// Replaces the large constants that the kernel computes with by 1.
fn simplify_constants(draft: &Draft) -> Vec<Edit> {
    let types = Types::of(&draft.ir);
    let mut edits = Vec::new();
    for id in draft.large_constants(&types) {
        if let Some(shape) = types.of_value(id).and_then(|ty| types.shape(ty)) {
            edits.push(Edit::Replace(Replacement {
                id,
                shape,
                lanes: vec![1; shape.lanes as usize],
                source: ValueSource::Constant,
            }));
        }
    }
    edits
}

/// Removes the parameters that nothing uses, except those of imported functions.
pub fn remove_unused_parameters(draft: &Draft) -> Vec<Edit> {
    let used = draft.used_ids();
    draft
        .ir
        .functions
        .iter()
        .filter(|function| function.has_body())
        .flat_map(|function| &function.parameters)
        .map(Instruction::expect_id)
        .filter(|id| !used.contains(id))
        .map(Edit::RemoveParameter)
        .collect()
}

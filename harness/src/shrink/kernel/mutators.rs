//! Each mutator lists every edit of one kind that a kernel has room for.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::draft::Draft;
use super::edit::{Edit, Spot, Supply};
use super::trace::Trace;
use crate::ir::{Function, Id, Instruction, InstructionExt, Op, Scalar, Types};

pub type Mutator = fn(&Draft, &Trace) -> Vec<Edit>;

/// Those that cut the most come first.
pub const MUTATORS: [Mutator; 13] = [
    removal,
    |draft, trace| branches(draft, trace, true),
    |draft, trace| fixing(draft, trace, Supply::Argument),
    inlining,
    |draft, _| forwarding(draft, 0),
    |draft, _| forwarding(draft, 1),
    |draft, trace| fixing(draft, trace, Supply::Constant),
    |draft, _| forwarding(draft, 2),
    |draft, trace| branches(draft, trace, false),
    |draft, trace| fixing(draft, trace, Supply::Input),
    returns,
    narrowing,
    unused_parameters,
];

fn spots(draft: &Draft) -> impl Iterator<Item = (Spot, &Instruction)> {
    draft
        .ir
        .functions
        .iter()
        .enumerate()
        .flat_map(|(function, found)| {
            found
                .blocks
                .iter()
                .enumerate()
                .flat_map(move |(block, found)| {
                    found.body.iter().enumerate().map(move |(index, found)| {
                        (
                            Spot {
                                function,
                                block,
                                index,
                            },
                            found,
                        )
                    })
                })
        })
}

fn used_ids(draft: &Draft) -> HashSet<Id> {
    spots(draft)
        .flat_map(|(_, instruction)| instruction.ids())
        .collect()
}

/// Stores, barriers, calls, and whatever else has no result that is used.
fn removal(draft: &Draft, _: &Trace) -> Vec<Edit> {
    let used = used_ids(draft);
    let can_go = |found: &Instruction| {
        !used.contains(&found.id()) && !rspirv::grammar::reflect::is_block_terminator(found.op())
    };
    spots(draft)
        .filter(|(_, instruction)| can_go(instruction))
        .map(|(spot, _)| Edit::Remove(spot))
        .collect()
}

/// Each branch goes the way that it last went, which leaves a loop after one trip at most; or else another way.
fn branches(draft: &Draft, trace: &Trace, as_seen: bool) -> Vec<Edit> {
    let forks = spots(draft)
        .filter(|(_, instruction)| matches!(instruction.op(), Op::BranchConditional | Op::Switch));
    let fold = |(spot, fork): (Spot, &Instruction)| {
        let label = draft.ir.functions[spot.function].blocks[spot.block].label;
        let taken = trace.exits.get(&label).copied().unwrap_or(fork.id_at(1));
        Some(Edit::Jump(
            spot,
            Some(
                fork.ids()
                    .skip(1)
                    .find(|&target| (target == taken) == as_seen)?,
            ),
        ))
    };
    forks.filter_map(fold).collect()
}

/// The kernel ends with this block.
fn returns(draft: &Draft, _: &Trace) -> Vec<Edit> {
    let entry = draft.entry_index();
    let leads_on = |(spot, found): &(Spot, &Instruction)| {
        spot.function == entry
            && matches!(found.op(), Op::Branch | Op::BranchConditional | Op::Switch)
    };
    spots(draft)
        .filter(leads_on)
        .map(|(spot, _)| Edit::Jump(spot, None))
        .collect()
}

/// Values become what the reference saw them hold; those that it did not see, 0.
fn fixing(draft: &Draft, trace: &Trace, supply: Supply) -> Vec<Edit> {
    let (types, used, entry) = (Types::of(&draft.ir), used_ids(draft), draft.entry_index());
    let code = spots(draft)
        .filter(|(spot, _)| supply == Supply::Constant || spot.function == entry)
        .map(|(_, found)| found);
    let parameters = draft
        .ir
        .functions
        .iter()
        .flat_map(|function| &function.parameters)
        .filter(|_| supply == Supply::Constant);
    let fix = |instruction: &Instruction| {
        let shape = types
            .shape(instruction.ty())
            .filter(|shape| supply == Supply::Constant || shape.scalar != Scalar::Bool)?;
        let lanes = trace
            .values
            .get(&instruction.id())
            .cloned()
            .unwrap_or_else(|| vec![0; shape.lanes as usize]);
        Some(Edit::Fix {
            id: instruction.id(),
            shape,
            lanes,
            supply,
        })
    };
    parameters
        .chain(code)
        .filter(|instruction| used.contains(&instruction.id()))
        .filter_map(fix)
        .collect()
}

/// Values become one of the nearest of their own type that they were made from: for a load, what was stored there.
fn forwarding(draft: &Draft, choice: usize) -> Vec<Edit> {
    let types = Types::of(&draft.ir);
    let (mut edits, mut stored) = (Vec::new(), HashMap::new());
    for (_, instruction) in spots(draft) {
        if instruction.op() == Op::Store {
            stored.insert(instruction.id_at(0), instruction.id_at(1));
        }
        let is_alike = |id: &Id| {
            types.definition(*id).is_some_and(|found| {
                found.ty() == instruction.ty()
                    && *id != instruction.id()
                    && !matches!(found.op(), Op::Function | Op::Undef)
            })
        };
        let from_memory = stored
            .get(&instruction.id_at(0))
            .copied()
            .filter(|_| instruction.op() == Op::Load);
        let further = instruction
            .ids()
            .filter(|id| !is_alike(id))
            .filter_map(|id| types.definition(id))
            .flat_map(InstructionExt::ids);
        let mut sources = from_memory
            .into_iter()
            .chain(instruction.ids())
            .chain(further)
            .filter(is_alike);
        edits.extend(
            instruction
                .result_type
                .and(sources.nth(choice))
                .map(|source| Edit::Forward(instruction.id(), source)),
        );
    }
    edits
}

/// Calls to functions that have no other.
pub fn inlining(draft: &Draft, _: &Trace) -> Vec<Edit> {
    let calls = || {
        spots(draft)
            .map(|(_, instruction)| instruction)
            .filter(|found| found.op() == Op::FunctionCall)
    };
    let mut counts: HashMap<Id, usize> = HashMap::new();
    calls().for_each(|call| *counts.entry(call.id_at(0)).or_default() += 1);
    calls()
        .filter(|call| counts[&call.id_at(0)] == 1)
        .map(|call| Edit::Inline(call.id()))
        .collect()
}

fn narrowing(draft: &Draft, _: &Trace) -> Vec<Edit> {
    let vectors = draft
        .ir
        .globals
        .iter()
        .filter(|instruction| instruction.op() == Op::TypeVector);
    let lens: BTreeSet<u32> = vectors.map(|vector| vector.literal_at(1) as u32).collect();
    let choices = |len: u32| {
        [
            0..1,
            len - 1..len,
            0..2,
            len.saturating_sub(2)..len,
            0..len / 2,
        ]
        .map(|kept| (len, kept))
    };
    let narrower = lens
        .into_iter()
        .flat_map(choices)
        .filter(|(len, kept)| (1..*len as usize).contains(&kept.len()));
    narrower
        .map(|(len, kept)| Edit::Narrow(len, kept))
        .collect()
}

pub fn unused_parameters(draft: &Draft, _: &Trace) -> Vec<Edit> {
    let used = used_ids(draft);
    let defined = draft
        .ir
        .functions
        .iter()
        .filter(|function: &&Function| !function.blocks.is_empty());
    let parameters = defined
        .flat_map(|function| &function.parameters)
        .map(InstructionExt::id);
    parameters
        .filter(|id| !used.contains(id))
        .map(Edit::DropParameter)
        .collect()
}

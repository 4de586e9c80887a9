//! Turns a kernel into the one block of code that the traced work-item executed.
//!
//! That unrolls every loop, inlines every call and removes every branch, all at once. The result
//! may be longer than the kernel, but any part of it can then be cut out.

use std::collections::{HashMap, VecDeque};

use super::draft::Draft;
use super::trace::{Lanes, Trace};
use crate::ir::{Block, Function, Id, Instruction, InstructionExt, Ir, Op, refs, statement};

/// A longer path would take the compiler too long to be of use.
const MAX_INSTRUCTIONS: usize = 50_000;

/// A kernel whose entry point is one block.
pub struct Straight {
    pub draft: Draft,
    /// What each of its values held in the traced work-item.
    pub values: HashMap<Id, Lanes>,
}

/// Returns `None` unless the trace covers the whole path of the case's only launch.
pub fn straighten(draft: &Draft, trace: &Trace) -> Option<Straight> {
    if !draft.earlier_entries.is_empty() {
        return None;
    }
    let mut walk = Walk {
        original: &draft.ir,
        ir: draft.ir.clone(),
        history: trace.history.clone(),
        successors: trace.successors.clone(),
        code: Vec::new(),
        values: HashMap::new(),
        copies: Vec::new(),
    };
    let entry = draft.entry_function();
    let parameters = entry.parameters.iter().map(Instruction::expect_id);
    walk.function(entry, parameters.collect())?;
    walk.copy_decorations();

    let Walk {
        mut ir,
        mut code,
        values,
        ..
    } = walk;
    // Variables may stand only at the start of a function.
    code.sort_by_key(|instruction| instruction.op() != Op::Variable);
    code.push(statement(Op::Return, Vec::new()));
    let label = ir.fresh_id();
    ir.functions[draft.entry_index()].blocks = vec![Block { label, body: code }];
    let draft = Draft {
        ir,
        ..draft.clone()
    };
    Some(Straight { draft, values })
}

/// Follows the path of the trace through the original module, and copies each instruction on it.
struct Walk<'a> {
    original: &'a Ir,
    ir: Ir,
    /// What is left of the trace's history and of its successors.
    history: HashMap<Id, VecDeque<Option<Lanes>>>,
    successors: HashMap<Id, VecDeque<Id>>,
    code: Vec<Instruction>,
    values: HashMap<Id, Lanes>,
    /// The id of each copied instruction, and that of its copy.
    copies: Vec<(Id, Id)>,
}

/// The latest copy of each value of one call.
type Renaming = HashMap<Id, Id>;

fn renamed(id: Id, renaming: &Renaming) -> Id {
    renaming.get(&id).copied().unwrap_or(id)
}

impl Walk<'_> {
    /// Returns what the function returns, which is `Some(None)` if that is nothing.
    fn function(&mut self, function: &Function, arguments: Vec<Id>) -> Option<Option<Id>> {
        let parameters = function.parameters.iter().map(Instruction::expect_id);
        let mut renaming: Renaming = parameters.zip(arguments).collect();
        let mut block = function.blocks.first()?;
        loop {
            let (terminator, body) = block.body.split_last()?;
            for instruction in body {
                self.instruction(instruction, &mut renaming)?;
            }
            let next = match terminator.op() {
                Op::Return | Op::ReturnValue => {
                    return Some(terminator.id_at(0).map(|id| renamed(id, &renaming)));
                }
                _ => self.successors.get_mut(&block.label)?.pop_front()?,
            };
            let previous = block.label;
            block = function.blocks.iter().find(|block| block.label == next)?;
            self.take_phis(block, previous, &mut renaming)?;
        }
    }

    /// A constant that a phi takes gets a copy, which marks it as a value that the compiler did not
    /// know in the original.
    fn take_phis(&mut self, block: &Block, previous: Id, renaming: &mut Renaming) -> Option<()> {
        let mut taken = Vec::new();
        for phi in block.body.iter().filter(|it| it.op() == Op::Phi) {
            let parent = phi
                .ids()
                .skip(1)
                .step_by(2)
                .position(|label| label == previous)?;
            let incoming = phi.id_at(2 * parent)?;
            let value = match renaming.get(&incoming) {
                Some(&copy) => {
                    self.history.get_mut(&phi.expect_id())?.pop_front();
                    copy
                }
                None => {
                    let copy = self
                        .ir
                        .new_value(Op::CopyObject, phi.ty()?, refs([incoming]));
                    self.push(phi.expect_id(), copy)?
                }
            };
            taken.push((phi.expect_id(), value));
        }
        renaming.extend(taken);
        Some(())
    }

    fn instruction(&mut self, instruction: &Instruction, renaming: &mut Renaming) -> Option<()> {
        if matches!(
            instruction.op(),
            Op::Phi | Op::LoopMerge | Op::SelectionMerge
        ) {
            return Some(());
        }
        let mut copy = instruction.clone();
        copy.map_operand_ids(|id| renamed(id, renaming));
        let Some(id) = instruction.id() else {
            self.code.push(copy);
            return Some(());
        };

        let callee = copy.id_at(0).filter(|_| copy.op() == Op::FunctionCall);
        let result = match callee.and_then(|id| self.original.function(id)) {
            Some(callee) if callee.has_body() => {
                self.function(callee, copy.ids().skip(1).collect())?
            }
            _ => {
                copy.result_id = Some(self.ir.fresh_id().word());
                self.copies.push((id, copy.expect_id()));
                Some(self.push(id, copy)?)
            }
        };
        renaming.extend(result.map(|result| (id, result)));
        Some(())
    }

    /// Adds the copy of the instruction with this id, and gives it the next value that that held.
    fn push(&mut self, original: Id, copy: Instruction) -> Option<Id> {
        let id = copy.expect_id();
        let history = self.history.get_mut(&original);
        if let Some(lanes) = history.and_then(VecDeque::pop_front).flatten() {
            self.values.insert(id, lanes);
        }
        self.code.push(copy);
        (self.code.len() <= MAX_INSTRUCTIONS).then_some(id)
    }

    /// A decoration such as a rounding mode is part of its instruction's meaning.
    fn copy_decorations(&mut self) {
        let mut decorations: HashMap<Id, Vec<&Instruction>> = HashMap::new();
        for decoration in self.original.globals_with(Op::Decorate) {
            if let Some(target) = decoration.id_at(0) {
                decorations.entry(target).or_default().push(decoration);
            }
        }
        for (original, copy) in &self.copies {
            for &decoration in decorations.get(original).into_iter().flatten() {
                let mut decoration = decoration.clone();
                decoration.operands[0] = (*copy).into();
                self.ir.add_global(decoration);
            }
        }
    }
}

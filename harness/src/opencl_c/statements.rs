//! Printing the blocks of a function, with one statement for each instruction.
//!
//! Branches become `goto`. A phi becomes a variable that is declared at the start of the function,
//! and assigned on each edge into its block.

use std::collections::{HashMap, HashSet};

use super::Printed;
use super::printer::{Printer, operand, refuse_opcode, result, result_type};
use super::types::{Sign, c_type};
use super::values::zero_initializer;
use crate::ir::{Block, Function, Id, Instruction, InstructionExt, Op};

/// What a statement needs to know about its place in its function.
struct Context<'a> {
    blocks: HashMap<Id, &'a Block>,
    /// The values that are used by something other than `OpCompositeExtract`.
    used_whole: HashSet<Id>,
    /// The label of the block that is being printed.
    current_block: Id,
}

impl Printer<'_> {
    /// Prints the statements and labels of a function, without indentation.
    pub fn body(&mut self, function: &Function) -> Printed<Vec<String>> {
        let mut statements = Vec::new();
        for instruction in function.instructions() {
            if instruction.op() == Op::Phi {
                statements.push(self.typed_name(instruction.expect_id())? + ";");
            } else if is_variable_without_initializer(instruction)
                && !self.only_moves_handle(instruction)
            {
                // Wherever it stands, a loop must not set it to zero again.
                statements.push(self.private_variable(instruction)?);
            }
        }

        let blocks = function.blocks.iter().map(|block| (block.label, block));
        let used_whole = function
            .instructions()
            .filter(|instruction| instruction.op() != Op::CompositeExtract)
            .flat_map(Instruction::ids);
        let mut context = Context {
            blocks: blocks.collect(),
            used_whole: used_whole.collect(),
            current_block: function.blocks[0].label,
        };

        for (index, block) in function.blocks.iter().enumerate() {
            context.current_block = block.label;
            // Nothing branches to the first block, so it needs no label.
            if index > 0 {
                statements.push(format!("{}:;", self.name(block.label)));
            }
            for instruction in &block.body {
                if !self.is_omitted(instruction, &context)? {
                    statements.push(self.statement(instruction, &context)?);
                }
            }
        }
        Ok(statements)
    }

    /// Whether an instruction has a result whose type is not `void`.
    fn has_value(&self, instruction: &Instruction) -> Printed<bool> {
        if instruction.id().is_none() {
            return Ok(false);
        }
        Ok(self.definition(result_type(instruction)?)?.op() != Op::TypeVoid)
    }

    /// Whether an instruction gets no statement, because it is a hint or is printed elsewhere.
    fn is_omitted(&self, instruction: &Instruction, context: &Context) -> Printed<bool> {
        use Op::*;
        let has_value = self.has_value(instruction)?;
        Ok(match (instruction.op(), instruction.id()) {
            (Phi | Undef | Nop | Line | NoLine | LifetimeStart | LifetimeStop, _) => true,
            (LoopMerge | SelectionMerge | LoopControlINTEL | AssumeTrueKHR, _) => true,
            _ if self.only_moves_handle(instruction) => true,
            (Variable, _) => is_variable_without_initializer(instruction),
            // This is debug information.
            (ExtInst, _) if !has_value && self.ir.library_call(instruction).is_none() => true,
            // Built-ins have no address in C, and their components are separate calls.
            (_, Some(id)) if self.built_in_pointer(id).is_some() => true,
            (Load, Some(id)) => {
                self.loaded_built_in(id).is_some() && !context.used_whole.contains(&id)
            }
            _ => false,
        })
    }

    fn statement(&mut self, instruction: &Instruction, context: &Context) -> Printed {
        use Op::*;
        match instruction.op() {
            Branch => self.edge(operand(instruction, 0)?, context),
            BranchConditional => {
                let if_true = self.edge(operand(instruction, 1)?, context)?;
                let if_false = self.edge(operand(instruction, 2)?, context)?;
                let condition = self.operand_value(instruction, 0)?;
                Ok(format!("if ({condition}) {if_true} else {if_false}"))
            }
            Switch => self.switch(instruction, context),
            Return => Ok("return;".to_owned()),
            ReturnValue => Ok(format!("return {};", self.operand_value(instruction, 0)?)),
            Unreachable => Ok("__builtin_unreachable();".to_owned()),

            Variable => self.private_variable(instruction),
            Store => self.store(instruction),
            CopyMemory | CopyMemorySized => self.copy_memory(instruction),
            ImageWrite => self.write_image(instruction),
            CompositeInsert => self.insert(instruction),
            ControlBarrier => self.control_barrier(instruction),
            MemoryBarrier => self.memory_barrier(instruction),
            _ if instruction.is_atomic() => self.atomic(instruction),
            ExtInst => self.library_statement(instruction),

            FunctionCall => {
                let call = self.call(instruction)?;
                self.define_result(instruction, call)
            }
            _ if instruction.id().is_some() => {
                let expression = self.expression(instruction)?;
                self.define_result(instruction, expression)
            }
            _ => refuse_opcode(instruction),
        }
    }

    /// Makes a statement of an expression, which declares the instruction's result if it has one.
    pub fn define_result(&mut self, instruction: &Instruction, expression: String) -> Printed {
        if self.has_value(instruction)? {
            let declaration = self.typed_name(result(instruction)?)?;
            Ok(format!("{declaration} = {expression};"))
        } else {
            Ok(expression + ";")
        }
    }

    /// Declares a variable, which starts as zero if it has no initializer. A module may pass on
    /// what was never written, but in C that is undefined.
    fn private_variable(&mut self, variable: &Instruction) -> Printed {
        let id = variable.expect_id();
        let ty = self.pointee_type(id)?;
        let initializer = match variable.ids().next() {
            Some(value) => self.memory_value(value)?,
            None => zero_initializer(&ty).to_owned(),
        };
        let name = self.name(id);
        let alignment = self.alignment_attribute(id)?;
        Ok(format!("{ty} {name}{alignment} = {initializer};"))
    }

    fn switch(&mut self, switch: &Instruction, context: &Context) -> Printed {
        // After the selector and the default come pairs of a literal and a label.
        let mut edges = Vec::new();
        for position in (2..switch.operands.len()).step_by(2) {
            let edge = self.edge(operand(switch, position + 1)?, context)?;
            edges.push((switch.literal_at(position), edge));
        }
        let default = self.edge(operand(switch, 1)?, context)?;

        let selector = operand(switch, 0)?;
        let ty = c_type(self.shape_of(selector)?, Sign::Unsigned);
        let mut cases = String::new();
        for (literal, edge) in edges {
            cases += &format!("    case ({ty}){literal}ul: {edge}\n");
        }
        let selector = self.value(selector)?;
        Ok(format!(
            "switch ({selector}) {{\n{cases}    default: {default}\n    }}"
        ))
    }

    /// Prints the way from the current block to `target`: assignments to its phis, and a `goto`.
    fn edge(&mut self, target: Id, context: &Context) -> Printed {
        let phis: Vec<&Instruction> = context.blocks[&target]
            .body
            .iter()
            .filter(|instruction| instruction.op() == Op::Phi)
            .collect();

        let mut temporaries = String::new();
        let mut assignments = String::new();
        for phi in &phis {
            let Some(source) = incoming_value(phi, context.current_block) else {
                continue;
            };
            let name = self.name(phi.expect_id());
            let mut value = self.value(source)?;
            // Phis take their values all at once, so one that another reads is saved first.
            if phis.iter().any(|other| other.id() == Some(source)) {
                let declaration = self.typed_name(phi.expect_id())?;
                temporaries += &format!("{declaration}_next = {value}; ");
                value = format!("{name}_next");
            }
            assignments += &format!("{name} = {value}; ");
        }

        let jump = format!("goto {};", self.name(target));
        if assignments.is_empty() {
            Ok(jump)
        } else {
            Ok(format!("{{ {temporaries}{assignments}{jump} }}"))
        }
    }
}

fn is_variable_without_initializer(instruction: &Instruction) -> bool {
    instruction.op() == Op::Variable && instruction.ids().next().is_none()
}

/// Returns the value that a phi takes when control comes from the block `parent`.
fn incoming_value(phi: &Instruction, parent: Id) -> Option<Id> {
    let mut pairs = phi.operands.chunks(2);
    let pair = pairs.find(|pair| Id::in_operand(&pair[1]) == Some(parent))?;
    Id::in_operand(&pair[0])
}

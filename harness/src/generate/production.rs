//! Productions, and running one so that its code can be taken back.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::builder::{Builder, Convergence, pick};
use super::knobs::Knob;
use crate::ir::{Instruction, InstructionExt, Op};

/// A way to add some code to a kernel.
#[derive(Clone, Copy)]
pub struct Production {
    pub name: &'static str,
    /// How often it is drawn, compared with the other productions of the kernel.
    pub weight: u32,
    /// Returns `None` if the production does not fit at this point.
    add: fn(&mut Builder) -> Option<()>,
}

impl Production {
    pub const fn new(name: &'static str, weight: u32, add: fn(&mut Builder) -> Option<()>) -> Self {
        Self { name, weight, add }
    }
}

/// Productions that a kernel has or lacks together.
pub struct Family {
    /// The chance that a kernel has the family. Every kernel has a family with no knob.
    pub knob: Option<Knob>,
    pub productions: &'static [Production],
}

/// What went into one kernel, and what was made for it in vain.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Ingredients {
    /// The names of its productions and properties, or of the mutations that made it.
    pub names: BTreeSet<String>,
    pub instructions: usize,
    /// The productions that were taken back, because they would have shown a known bug.
    pub taken_back: u64,
    /// The mutants that were dropped before this one, because the reference did not pass them.
    pub dropped_mutants: u64,
}

/// The state of a builder before a production.
struct Checkpoint {
    blocks: usize,
    instructions_in_block: usize,
    variables: usize,
    pool: usize,
    places: usize,
    convergence: Convergence,
    functions: usize,
    callees: usize,
    productions: usize,
    /// The module's capabilities and extensions.
    requirements: Vec<Instruction>,
}

fn is_requirement(global: &Instruction) -> bool {
    matches!(global.op(), Op::Capability | Op::Extension)
}

impl Builder {
    /// Draws `count` productions, and runs those for which there is room.
    pub fn add_statements(&mut self, count: u32) {
        for _ in 0..count {
            let production = pick(&mut self.random, &self.mix.productions);
            if !self.is_first_version() {
                self.run_production(production);
            } else if self.has_room_for_outputs() {
                self.run_production_of_first_version(production);
            }
        }
    }

    /// Runs a production, and takes its code back if that does not fit or must be avoided.
    pub fn run_production(&mut self, production: Production) {
        let start = self.checkpoint();
        if (production.add)(self).is_none() {
            self.restore(start);
        } else if self.must_avoid(&self.code_since(&start)) {
            self.taken_back += 1;
            self.restore(start);
        } else {
            self.productions.push(production.name);
        }
    }

    /// The first version takes back only straight code. Its other productions check the ban
    /// themselves.
    fn run_production_of_first_version(&mut self, production: Production) {
        let start = self.checkpoint();
        if (production.add)(self).is_none() {
            return;
        }
        if self.body.blocks.len() == start.blocks
            && self.must_avoid(&self.code_in_blocks_since(&start))
        {
            self.taken_back += 1;
            self.truncate_code(&start);
        } else {
            self.productions.push(production.name);
        }
    }

    fn checkpoint(&mut self) -> Checkpoint {
        let globals = self.ir.globals.iter();
        let requirements = globals
            .take_while(|it| is_requirement(it))
            .cloned()
            .collect();
        Checkpoint {
            blocks: self.body.blocks.len(),
            instructions_in_block: self.code().len(),
            variables: self.body.variables.len(),
            pool: self.body.pool.len(),
            places: self.body.places.len(),
            convergence: self.body.convergence,
            functions: self.ir.functions.len(),
            callees: self.callees.len(),
            productions: self.productions.len(),
            requirements,
        }
    }

    fn code_in_blocks_since(&self, start: &Checkpoint) -> Vec<&Instruction> {
        let blocks = self.body.blocks[start.blocks - 1..].iter();
        let code = blocks.flat_map(|block| &block.body);
        code.skip(start.instructions_in_block).collect()
    }

    fn code_since(&self, start: &Checkpoint) -> Vec<&Instruction> {
        let mut code = self.code_in_blocks_since(start);
        code.extend(&self.body.variables[start.variables..]);
        for function in &self.ir.functions[start.functions..] {
            code.extend(function.instructions());
        }
        code
    }

    /// Arguments stay, and so do types and constants until the kernel is finished.
    fn restore(&mut self, start: Checkpoint) {
        self.truncate_code(&start);
        self.body.variables.truncate(start.variables);
        self.body.places.truncate(start.places);
        self.body.convergence = start.convergence;
        self.ir.functions.truncate(start.functions);
        self.callees.truncate(start.callees);
        self.productions.truncate(start.productions);
        self.ir
            .globals
            .retain(|global| !is_requirement(global) || start.requirements.contains(global));
    }

    fn truncate_code(&mut self, start: &Checkpoint) {
        let has_new_code = self.body.blocks.len() > start.blocks
            || self.code().len() > start.instructions_in_block;
        self.body.blocks.truncate(start.blocks);
        self.code().truncate(start.instructions_in_block);
        self.body.pool.truncate(start.pool);
        if has_new_code {
            let code = self.body.blocks.iter().flat_map(|block| &block.body);
            self.used = code.flat_map(Instruction::ids).collect();
        }
    }
}

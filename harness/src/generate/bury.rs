//! Hides a case's kernel in generated code, to measure how well shrinking finds it again.
//!
//! The kernel becomes a function, which a generated kernel calls from inside two loops. If there is
//! only one work-item, what the function has stored feeds the code after the loops.

use fastrand::Rng;
use zediff_reference::Module;

use super::builder::Builder;
use super::mix::Mix;
use super::struct_call::STRUCT_CALL;
use super::{Avoid, Generator, Version, control};
use crate::case::Case;
use crate::ir::{Id, Instruction, InstructionExt, Ir, Op, Types, refs};

/// The least number of generated instructions on each side of the loops.
const INSTRUCTIONS_ON_EACH_SIDE: usize = 250;
const MAX_PRODUCTIONS_ON_EACH_SIDE: usize = 2000;
/// The operands of `OpEntryPoint` before its list of variables.
const INTERFACE_START: usize = 3;

/// Returns `None` if the case is more than one launch in one dimension, or if the generated code
/// runs out of outputs before it is long enough.
pub fn bury(case: &Case, module: &Module, seed: u64, avoid: &Avoid) -> Option<Case> {
    let launch = case.launch.value;
    let is_linear = launch.groups[1..] == [1, 1] && launch.group_size[1..] == [1, 1];
    if !is_linear || !case.before.is_empty() {
        return None;
    }

    let mut ir = Ir::of(module);
    let name = case.kernel.entry_named(case.kernel.entry.as_ref(), module);
    let callee = ir.entry_point(name.ok()?)?;
    let parameters = &ir.function(callee)?.parameters;
    let types: Vec<Id> = parameters.iter().filter_map(Instruction::ty).collect();
    let entry_point = ir.globals_with(Op::EntryPoint).next()?;
    let variables = entry_point.operands[INTERFACE_START..].to_vec();
    ir.remove_debug_instructions();
    ir.globals.retain(|global| {
        !matches!(
            global.op(),
            Op::EntryPoint | Op::ExecutionMode | Op::MemoryModel | Op::Source
        )
    });

    let mut random = Rng::with_seed(seed);
    let mut mix = Mix::new(&mut random, &Generator::new(Version::One, &[]), avoid);
    mix.launch = launch;
    mix.stores_in_scopes = false;
    mix.productions.extend(control::FAMILY.productions);
    mix.productions.push(STRUCT_CALL);

    let mut builder = Builder::in_module(ir, random, mix);
    for entry_point in builder.ir.globals_with_mut(Op::EntryPoint) {
        entry_point.operands.extend(variables.iter().cloned());
    }
    let arguments = builder.add_arguments_of(case, &types);
    builder.add_instructions()?;
    control::add_loop(&mut builder, |builder| {
        control::add_loop(builder, |builder| builder.add_call(callee, &arguments));
    });
    if launch.items() == 1 {
        builder.load_from_buffers(&arguments, &types);
    }
    builder.add_instructions()?;

    let description = format!("A kernel that is buried in generated code, with seed {seed}");
    let mut buried = builder.finish(description).ok()?.case;
    buried.kernel.build_options = case.kernel.build_options.clone();
    Some(buried)
}

impl Builder {
    /// Adds the code for one side of the loops.
    fn add_instructions(&mut self) -> Option<()> {
        let goal = self.instruction_count() + INSTRUCTIONS_ON_EACH_SIDE;
        for _ in 0..MAX_PRODUCTIONS_ON_EACH_SIDE {
            if self.instruction_count() >= goal {
                return Some(());
            }
            self.add_statements(1);
        }
        None
    }

    fn add_call(&mut self, callee: Id, arguments: &[Id]) {
        let void = self.ir.declare(Op::TypeVoid, None, Vec::new());
        let mut operands = refs([callee]);
        operands.extend(refs(arguments.iter().copied()));
        self.emit_typed(Op::FunctionCall, void, operands);
    }

    /// Adds the first element of each buffer of integers to the pool.
    fn load_from_buffers(&mut self, parameters: &[Id], types: &[Id]) {
        for (&parameter, &ty) in parameters.iter().zip(types) {
            let declared = Types::of(&self.ir);
            let shape = declared
                .pointer(ty)
                .and_then(|pointer| declared.shape(pointer.pointee));
            if let Some(shape) = shape.filter(|it| it.scalar.is_integer()) {
                let value = self.load(parameter, shape);
                self.add_to_pool(value);
            }
        }
    }
}

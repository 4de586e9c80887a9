//! Names for a reduced kernel's values, whose own have long ceased to fit.

use super::draft::Draft;
use crate::case::Arg;
use crate::ir::{Id, Instruction, InstructionExt, Op, Types};

impl Draft {
    /// Parameters are named after their buffers, and results after their operations.
    pub fn rename(&mut self) {
        // The entry point's function is left alone: some drivers take its name for the kernel's.
        let mut names: Vec<(Id, String)> = Vec::new();
        for (parameter, arg) in self
            .entry_function()
            .parameters
            .iter()
            .zip(self.case.args.iter())
        {
            let name = if let Arg::Buffer { index, .. } = arg.value {
                &self.case.buffers[index].name
            } else {
                "arg"
            };
            names.push((parameter.id(), name.replace('\0', "")));
        }
        // LLVM's values of type void have no names, and translators to it fail on a call that is given one.
        let types = Types::of(&self.ir);
        let is_value = |it: &&Instruction| {
            it.result_type
                .and_then(|ty| types.definition(ty))
                .is_some_and(|ty| ty.op() != Op::TypeVoid)
        };
        for block in self
            .ir
            .functions
            .iter()
            .flat_map(|function| &function.blocks)
        {
            names.push((block.label, "block".to_owned()));
            let values = block.body.iter().filter(is_value);
            names.extend(values.map(|instruction| (instruction.id(), self.noun(instruction))));
        }
        self.ir.globals.retain(|global| {
            global.op() != Op::Name || names.iter().all(|(id, _)| *id != global.id_at(0))
        });
        for (at, (id, name)) in names.iter().enumerate() {
            let alike =
                |names: &[(Id, String)]| names.iter().filter(|(_, other)| other == name).count();
            let number = if alike(&names) > 1 {
                alike(&names[..=at]).to_string()
            } else {
                String::new()
            };
            self.ir.name(*id, &format!("{name}{number}"));
        }
    }

    fn noun(&self, instruction: &Instruction) -> String {
        match (self.ir.library_call(instruction), instruction.class.opname) {
            (Some(function), _) => format!("{function:?}"),
            (_, name) if name.ends_with("AccessChain") => "address".to_owned(),
            (_, name) => name.to_lowercase(),
        }
    }
}

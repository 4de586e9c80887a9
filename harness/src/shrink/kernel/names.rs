//! Renaming the values of a reduced kernel, whose original names no longer fit.

use super::draft::Draft;
use crate::case::{Arg, ImageArg};
use crate::ir::{Id, Instruction, InstructionExt, Op, Types};

impl Draft {
    /// Names parameters after their buffers, and results after their operations. Names that would
    /// clash are numbered.
    ///
    /// Functions keep their names, because some drivers take the function's for the kernel's.
    pub fn rename_values(&mut self) {
        let mut names = self.parameter_names();
        names.extend(self.block_and_result_names());

        let is_renamed = |target| names.iter().any(|&(id, _)| Some(id) == target);
        self.ir
            .globals
            .retain(|global| global.op() != Op::Name || !is_renamed(global.id_at(0)));

        for (index, (id, name)) in names.iter().enumerate() {
            let count_in =
                |names: &[(Id, String)]| names.iter().filter(|(_, other)| other == name).count();
            if count_in(&names) > 1 {
                let number = count_in(&names[..=index]);
                self.ir.add_name(*id, &format!("{name}{number}"));
            } else {
                self.ir.add_name(*id, name);
            }
        }
    }

    fn parameter_names(&self) -> Vec<(Id, String)> {
        let parameters = &self.entry_function().parameters;
        let mut names = Vec::new();
        for (parameter, arg) in parameters.iter().zip(self.case.args.iter()) {
            let name = match arg.value {
                // A NUL would end the string in the binary.
                Arg::Buffer { index, .. } | Arg::Image(ImageArg { buffer: index, .. }) => {
                    self.case.buffers[index].name.replace('\0', "")
                }
                Arg::Sampler(_) => "sampler".to_owned(),
                _ => "arg".to_owned(),
            };
            names.push((parameter.expect_id(), name));
        }
        names
    }

    fn block_and_result_names(&self) -> Vec<(Id, String)> {
        let types = Types::of(&self.ir);
        let mut names = Vec::new();
        for block in self.ir.blocks() {
            names.push((block.label, "block".to_owned()));
            for instruction in &block.body {
                // LLVM's values of type void have no names, and translators to LLVM fail on a call
                // that is given one.
                let ty = instruction.ty().and_then(|ty| types.definition(ty));
                if ty.is_some_and(|ty| ty.op() != Op::TypeVoid) {
                    names.push((instruction.expect_id(), self.result_name(instruction)));
                }
            }
        }
        names
    }

    fn result_name(&self, instruction: &Instruction) -> String {
        if let Some(function) = self.ir.library_call_name(instruction) {
            function
        } else if instruction.is_access_chain() {
            "address".to_owned()
        } else {
            instruction.class.opname.to_lowercase()
        }
    }
}

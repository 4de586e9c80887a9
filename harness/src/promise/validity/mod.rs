//! The rules of SPIR-V and of OpenCL.std that the reference does not enforce.
//!
//! The reference runs a module wherever its meaning is plain, because translators break many of
//! these rules and most drivers do not mind. But a driver that does mind is not at fault.

mod capture;
mod decorations;
mod instructions;
mod library;
mod structure;

pub use self::decorations::find_misplaced;
use crate::ir::{Ir, Types};

/// Describes each broken rule, other than on decorations, in words that follow "a module in which".
pub fn find_broken_rules(ir: &Ir) -> Vec<String> {
    let types = Types::of(ir);
    let mut found = Vec::new();
    for instruction in ir.instructions() {
        let name = match ir.library_call_name(instruction) {
            Some(name) if library::is_valid(&name, instruction, &types) => continue,
            Some(name) => name,
            None if instructions::is_valid(instruction, &types) => continue,
            None => format!("Op{}", instruction.class.opname),
        };
        found.push(format!(
            "{name} has operands or a type that its specification does not allow"
        ));
    }
    let on_module = structure::find_broken_rules(ir, &types);
    found.extend(on_module.into_iter().map(str::to_owned));
    found
}

//! Holding a whole module against what a device must accept.
//!
//! A driver builds all of a module, so every function counts, whether a case launches it or not.

use super::declarations::Declarations;
use super::environment::Environment;
use super::operands::find_unpromised_operand;
use super::requirements::{Need, requirements};
use super::{Unpromised, built_ins};
use crate::ir::{InstructionExt, Ir, OPENCL_STD, Op, Types};

pub fn find_unpromised(ir: &Ir, environment: &Environment) -> Vec<Unpromised> {
    let declared = Declarations::of(ir);
    let types = Types::of(ir);
    let mut found = find_in_declarations(ir, &declared, environment);
    found.extend(built_ins::find_unpromised(ir, &types, environment));

    for instruction in ir.instructions() {
        for requirement in requirements(instruction, &types) {
            let need = &requirement.need;
            match (declared.meet(need), environment.allows(need), need) {
                (false, true, _) => {
                    found.push(Unpromised::Undeclared(requirement.describe(instruction)))
                }
                (false, false, _) => {
                    found.push(Unpromised::Feature(requirement.describe(instruction)))
                }
                // The module may declare this only by implication, which does not promise it.
                (true, false, Need::Capability(any_of)) => {
                    if !any_of.iter().any(|one| declared.capabilities.contains(one)) {
                        found.push(Unpromised::Feature(requirement.describe(instruction)));
                    }
                }
                // Whatever else the module declares beyond the promise is listed already.
                (true, _, _) => {}
            }
        }
        if let Some(words) = find_unpromised_operand(instruction, &types, environment) {
            found.push(Unpromised::Feature(words));
        }
    }
    found
}

fn find_in_declarations(
    ir: &Ir,
    declared: &Declarations,
    environment: &Environment,
) -> Vec<Unpromised> {
    let mut found = Vec::new();
    if declared.version > environment.spirv_version {
        found.push(Unpromised::Version {
            used: declared.version,
            offered: environment.spirv_version,
        });
    }
    for name in &declared.extensions {
        if !environment.has_extension(name) {
            found.push(Unpromised::Extension(name.clone()));
        }
    }
    for &capability in &declared.capabilities {
        if !environment.capabilities.contains(&capability) {
            found.push(Unpromised::Capability(capability));
        }
    }
    for import in ir.globals_with(Op::ExtInstImport) {
        if let Some(name) = import.string_at(0)
            && name != OPENCL_STD
        {
            found.push(Unpromised::InstructionSet(name.to_owned()));
        }
    }
    found
}

//! What a module declares about itself: its version, its capabilities and its extensions.

use std::collections::HashSet;

use rspirv::spirv::{Capability, StorageClass};

use super::environment::Environment;
use super::requirements::{Need, Version, requirements};
use crate::ir::{Id, InstructionExt, Ir, Op, Operand, Types, refs, statement};

pub struct Declarations {
    pub version: Version,
    pub capabilities: Vec<Capability>,
    pub extensions: Vec<String>,
    /// The declared capabilities, and all those that they imply.
    enabled: HashSet<Capability>,
}

impl Declarations {
    pub fn of(ir: &Ir) -> Self {
        let mut declarations = Self {
            version: ir.spirv_version(),
            capabilities: Vec::new(),
            extensions: Vec::new(),
            enabled: HashSet::new(),
        };
        for global in &ir.globals {
            match (global.op(), &global.operands[..]) {
                (Op::Capability, &[Operand::Capability(capability)]) => {
                    declarations.add_capability(capability);
                }
                (Op::Extension, [Operand::LiteralString(name)]) => {
                    declarations.extensions.push(name.clone());
                }
                _ => {}
            }
        }
        declarations
    }

    fn add_capability(&mut self, capability: Capability) {
        self.capabilities.push(capability);
        let mut pending = vec![capability];
        while let Some(next) = pending.pop() {
            if self.enabled.insert(next) {
                pending.extend(Operand::Capability(next).required_capabilities());
            }
        }
    }

    pub fn meet(&self, need: &Need) -> bool {
        match need {
            Need::Capability(any_of) => any_of.iter().any(|one| self.enabled.contains(one)),
            Need::VersionOrExtension { since, extensions } => {
                since.is_some_and(|since| since <= self.version)
                    || extensions.iter().any(|name| self.has_extension(name))
            }
        }
    }

    fn has_extension(&self, name: &str) -> bool {
        self.extensions.iter().any(|declared| declared == name)
    }
}

/// Makes a module declare what its instructions need, and nothing else that is beyond the promise.
pub fn renew(ir: &mut Ir, environment: &Environment) {
    let before = Declarations::of(ir);
    ir.globals
        .retain(|global| match (global.op(), &global.operands[..]) {
            (Op::Capability, [operand @ Operand::Capability(capability)]) => {
                // A promised capability may still be newer than the promised version.
                environment.capabilities.contains(capability) && environment.allows_operand(operand)
            }
            (Op::Capability, _) => false,
            (Op::Extension, [Operand::LiteralString(name)]) => environment.has_extension(name),
            _ => true,
        });
    ir.set_spirv_version(before.version.min(environment.spirv_version));

    // Capabilities come first, because their declarations need versions and extensions in turn.
    declare_capabilities(ir, environment, &before);
    declare_version_and_extensions(ir, environment, &before);
    renew_interfaces(ir);
}

fn needs_of(ir: &Ir) -> Vec<Need> {
    let types = Types::of(ir);
    let mut needs = Vec::new();
    for instruction in ir.instructions() {
        for requirement in requirements(instruction, &types) {
            needs.push(requirement.need);
        }
    }
    needs
}

fn declare_capabilities(ir: &mut Ir, environment: &Environment, before: &Declarations) {
    let mut needs = needs_of(ir);
    let has_halves = ir
        .globals_with(Op::TypeFloat)
        .any(|ty| ty.operands == [Operand::LiteralBit32(16)]);
    if has_halves {
        let any_of = vec![Capability::Float16Buffer, Capability::Float16];
        needs.push(Need::Capability(any_of));
    }

    let mut declared = Declarations::of(ir);
    for need in needs {
        let Need::Capability(any_of) = &need else {
            continue;
        };
        if declared.meet(&need) {
            continue;
        }
        let promised = any_of
            .iter()
            .find(|one| environment.capabilities.contains(one));
        let earlier = any_of.iter().find(|one| before.enabled.contains(one));
        if let Some(&capability) = promised.or(earlier) {
            ir.require(capability);
            declared.add_capability(capability);
        }
    }
}

fn declare_version_and_extensions(ir: &mut Ir, environment: &Environment, before: &Declarations) {
    let mut declared = Declarations::of(ir);
    for need in needs_of(ir) {
        let Need::VersionOrExtension { since, extensions } = &need else {
            continue;
        };
        if declared.meet(&need) {
            continue;
        }

        let version_up_to = |limit: Version| since.filter(|&since| since <= limit);
        let promised = extensions
            .iter()
            .find(|name| environment.has_extension(name));
        let earlier = extensions.iter().find(|name| before.has_extension(name));
        if let Some(version) = version_up_to(environment.spirv_version) {
            declared.version = version;
        } else if let Some(&name) = promised.or(earlier) {
            ir.add_global(statement(Op::Extension, vec![name.into()]));
            declared.extensions.push(name.to_owned());
        } else if let Some(version) = version_up_to(before.version) {
            declared.version = version;
        }
    }
    ir.set_spirv_version(declared.version);
}

/// Makes each entry point list the variables that the module's version has it list.
fn renew_interfaces(ir: &mut Ir) {
    const OPERANDS_BEFORE_INTERFACE: usize = 3;

    let lists_all = ir.lists_all_variables();
    let mut variables: Vec<Id> = Vec::new();
    for variable in ir.globals_with(Op::Variable) {
        if lists_all || variable.operands[0] == StorageClass::Input.into() {
            variables.push(variable.expect_id());
        }
    }
    for entry_point in ir.globals_with_mut(Op::EntryPoint) {
        entry_point.operands.truncate(OPERANDS_BEFORE_INTERFACE);
        entry_point.operands.extend(refs(variables.clone()));
    }
}

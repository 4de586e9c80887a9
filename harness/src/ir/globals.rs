//! Adding global instructions to a module, each in the section that the specification requires.

use rspirv::spirv::{BuiltIn, Capability, Decoration, ExecutionMode, StorageClass};

use super::{Id, Instruction, InstructionExt, Ir, Op, Operand, definition, statement};

/// The sections before a module's functions, in their order.
#[derive(PartialEq, PartialOrd)]
enum Section {
    Capabilities,
    Extensions,
    Imports,
    MemoryModel,
    EntryPoints,
    ExecutionModes,
    Sources,
    Names,
    Processes,
    Decorations,
    /// Types, constants and variables.
    Declarations,
}

impl Section {
    fn of(op: Op) -> Self {
        match op {
            Op::Capability => Self::Capabilities,
            Op::Extension => Self::Extensions,
            Op::ExtInstImport => Self::Imports,
            Op::MemoryModel => Self::MemoryModel,
            Op::EntryPoint => Self::EntryPoints,
            Op::ExecutionMode | Op::ExecutionModeId => Self::ExecutionModes,
            Op::String | Op::Source | Op::SourceContinued | Op::SourceExtension => Self::Sources,
            Op::Name | Op::MemberName => Self::Names,
            Op::ModuleProcessed => Self::Processes,
            _ if op.is_annotation() => Self::Decorations,
            _ => Self::Declarations,
        }
    }
}

impl Ir {
    /// Returns the module's version of SPIR-V, major and minor.
    pub fn spirv_version(&self) -> (u8, u8) {
        let [_, major, minor, _] = self.version.to_be_bytes();
        (major, minor)
    }

    pub fn set_spirv_version(&mut self, (major, minor): (u8, u8)) {
        self.version = u32::from_be_bytes([0, major, minor, 0]);
    }

    /// Whether an entry point lists every variable that it uses, and not only the built-ins.
    pub fn lists_all_variables(&self) -> bool {
        self.spirv_version() >= (1, 4)
    }

    /// Puts an instruction at the end of the section that it belongs in.
    pub fn add_global(&mut self, instruction: Instruction) {
        let section = Section::of(instruction.op());
        let previous = self
            .globals
            .iter()
            .rposition(|global| Section::of(global.op()) <= section);
        let index = previous.map_or(0, |previous| previous + 1);
        self.globals.insert(index, instruction);
    }

    /// Returns the id of a type, a constant or an import, and declares it if it is new.
    pub fn declare(&mut self, op: Op, ty: Option<Id>, operands: Vec<Operand>) -> Id {
        let existing = self
            .globals_with(op)
            .find(|global| global.ty() == ty && global.operands == operands);
        if let Some(existing) = existing {
            return existing.expect_id();
        }
        let id = self.fresh_id();
        self.add_global(definition(op, ty, id, operands));
        id
    }

    /// Declares a capability, unless the module has it.
    pub fn require(&mut self, capability: Capability) {
        let declaration = statement(Op::Capability, vec![capability.into()]);
        if !self.globals.contains(&declaration) {
            self.add_global(declaration);
        }
    }

    pub fn decorate(
        &mut self,
        target: Id,
        decoration: Decoration,
        arguments: impl IntoIterator<Item = Operand>,
    ) {
        let mut operands = vec![target.into(), decoration.into()];
        operands.extend(arguments);
        self.add_global(statement(Op::Decorate, operands));
    }

    pub fn add_execution_mode(&mut self, kernel: Id, mode: ExecutionMode, literals: &[u32]) {
        let mut operands = vec![kernel.into(), mode.into()];
        operands.extend(literals.iter().map(|&literal| Operand::from(literal)));
        self.add_global(statement(Op::ExecutionMode, operands));
    }

    pub fn add_name(&mut self, target: Id, name: &str) {
        self.add_global(statement(Op::Name, vec![target.into(), name.into()]));
    }

    /// Returns the variable of a built-in. A new one gets the type `ty`, and is added to the
    /// interface of every entry point.
    pub fn built_in(&mut self, built_in: BuiltIn, ty: Id) -> Id {
        let existing = self
            .globals_with(Op::Decorate)
            .find(|decoration| decoration.operands.get(2) == Some(&built_in.into()))
            .and_then(|decoration| decoration.id_at(0));
        if let Some(existing) = existing {
            return existing;
        }

        let pointer = self.pointer_type(StorageClass::Input, ty);
        let variable = self.new_value(Op::Variable, pointer, vec![StorageClass::Input.into()]);
        let id = variable.expect_id();
        self.add_global(variable);
        self.decorate(id, Decoration::BuiltIn, [built_in.into()]);
        for entry_point in self.globals_with_mut(Op::EntryPoint) {
            entry_point.operands.push(id.into());
        }
        id
    }
}

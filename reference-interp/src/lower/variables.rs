//! Adds variables to the program: those of functions, and the program-scope ones that it uses.

use rspirv::spirv::{Decoration, Op as Opcode, StorageClass};

use super::cfg::ENTRY_BLOCK;
use super::constants::{Constant, NullParts};
use super::operands::Pointer;
use super::types::Type;
use super::{Inst, LowerResult, Lowerer, forbidden, invalid, unsupported};
use crate::program::{Initializer, Scalar, Slot, Variable};
use crate::signature::AddressSpace;
use crate::spirv::{Id, Instruction, Operand, Operands};

const MAX_VARIABLE_BYTES: u64 = 1 << 28;

/// How many bytes of an initializer count as one scalar, against the limit on a kernel's size.
const INITIALIZER_BYTES_PER_SCALAR: usize = 64;

impl Lowerer<'_> {
    /// Lowers an OpVariable within a function, and returns its address.
    pub(super) fn function_variable(&mut self, inst: &Inst) -> LowerResult<Slot> {
        if inst.ty.storage_class() != Some(StorageClass::Function)
            || inst.operands.first() != Some(&Operand::StorageClass(StorageClass::Function))
        {
            return Err(forbidden(
                "a variable within a function has the storage class Function, \
                 as does its pointer type",
            ));
        }
        if self.frame.current_block != ENTRY_BLOCK {
            self.diagnostics
                .tolerate("an OpVariable stands outside its function's first block");
        }

        let pointee = self.declarations.pointee(&inst.ty)?;
        let address = self.add_private_variable(inst, &pointee)?;
        let has_initializer = inst.operands.len() > 1;
        if has_initializer {
            let value = self.operand_of_type(inst, 1, &pointee)?;
            let pointer = Pointer {
                address,
                pointee,
                space: AddressSpace::Private,
            };
            self.store(&pointer, &value, 1);
        }
        Ok(address)
    }

    /// Adds to the current function the variable that `inst` points to, and returns its address.
    pub(super) fn add_private_variable(&mut self, inst: &Inst, ty: &Type) -> LowerResult<Slot> {
        let variable = self.new_variable(inst.id.unwrap_or(0), ty, AddressSpace::Private)?;
        self.needs.private_bytes += ty.size;
        let address = variable.address;
        self.frame.function.variables.push(address);
        self.builder.program.variables.push(variable);
        Ok(self.builder.constant(address))
    }

    /// Describes an uninitialized variable that holds a `ty`.
    fn new_variable(&mut self, id: Id, ty: &Type, space: AddressSpace) -> LowerResult<Variable> {
        ty.check_supported()?;
        let address = match self.declarations.addresses.get(&id) {
            Some(&address) if ty.size <= MAX_VARIABLE_BYTES => address,
            _ => {
                return Err(unsupported(format!(
                    "a variable of {} bytes; the limit is {MAX_VARIABLE_BYTES}",
                    ty.size
                )));
            }
        };
        let name = match self.module.index.names.get(&id) {
            Some(name) => name.clone(),
            None => self.module.code.name(id),
        };
        self.count_scalars(ty.cost_of_padding())?;

        Ok(Variable {
            name,
            space,
            address,
            size: ty.size,
            writable: space != AddressSpace::Constant,
            initializer: Initializer::Undefined,
            padding: ty.padding(),
        })
    }

    /// Adds to the program every variable whose address the constant `id` holds, directly or
    /// through initializers.
    pub(super) fn add_reachable_variables(&mut self, id: Id) -> LowerResult<()> {
        // A constant is evaluated while the module is still being declared, and makes no program.
        if self.builder.in_spec_constant {
            return Ok(());
        }

        let mut pending = vec![id];
        while let Some(id) = pending.pop() {
            let Some(definition) = self.module.definition(id) else {
                continue;
            };
            if !self.visited_declarations.insert(id) {
                continue;
            }
            pending.extend(definition.operands.ids());
            match self.declarations.constants.get(&id) {
                Some((_, Constant::Rejected(error))) => return Err(error.clone()),
                Some((pointer, _)) if definition.class.opcode == Opcode::Variable => {
                    self.add_program_scope_variable(id, definition, pointer)?;
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn add_program_scope_variable(
        &mut self,
        id: Id,
        definition: &Instruction,
        pointer: &Type,
    ) -> LowerResult<()> {
        let ty = self.declarations.pointee(pointer)?;
        let mut variable = self.new_variable(id, &ty, pointer.address_space()?)?;
        let name = &variable.name;
        let decorations = self.module.decorations(definition);
        let is_imported =
            decorations.import_name().is_some() || decorations.has(Decoration::BuiltIn);
        let is_built_in = self.built_in_of_variable(id).is_some();
        let initializer = definition.operands.id(1);

        match (pointer.storage_class(), initializer) {
            (Some(StorageClass::Input), _) if is_built_in => self.stored_built_ins.push(id),
            (Some(StorageClass::Input | StorageClass::Function | StorageClass::Generic), _) => {
                return Err(forbidden(format!(
                    "the program-scope variable `{name}` must be global, constant, local \
                     or a built-in"
                )));
            }
            (Some(StorageClass::Workgroup), _) => {
                self.needs.local_bytes += ty.size;
                if initializer.is_some_and(|id| !self.is_undef(id)) {
                    self.diagnostics.warn(format!(
                        "drivers ignore the initializer of the local variable `{name}`, \
                         so it starts undefined"
                    ));
                }
            }
            // Nothing will read this memory, since `load_built_in_component` replaces every load.
            (_, None) if is_built_in && self.is_only_loaded(id) => {}
            (_, None) if is_imported => {
                return Err(unsupported(format!("the imported variable `{name}`")));
            }
            (_, None) => {}
            (_, Some(initializer)) => {
                self.initialize(&mut variable, initializer, &ty)?;
                if decorations.has(Decoration::Constant) {
                    variable.writable = false;
                }
            }
        }
        self.needs.global_variables |=
            variable.space == AddressSpace::Global && variable.writable && !is_built_in;
        self.builder.program.variables.push(variable);
        Ok(())
    }

    fn is_undef(&self, id: Id) -> bool {
        matches!(
            self.declarations.constants.get(&id),
            Some((_, Constant::Undefined))
        )
    }

    /// Gives `variable`, which holds a `ty`, the contents of the constant `initializer`.
    fn initialize(
        &mut self,
        variable: &mut Variable,
        initializer: Id,
        ty: &Type,
    ) -> LowerResult<()> {
        let name = &variable.name;
        let Some((given, constant)) = self.declarations.constants.get(&initializer) else {
            return Err(invalid(format!(
                "the initializer of `{name}` is not a constant"
            )));
        };
        match constant {
            Constant::Rejected(error) => return Err(error.clone()),
            _ if !self.declarations.same_type(given, ty) => {
                return Err(invalid(format!(
                    "the initializer of `{name}` has another type than the variable"
                )));
            }
            Constant::Null => variable.initializer = Initializer::Zero,
            Constant::Undefined => variable.initializer = Initializer::Undefined,
            Constant::Scalars(_) | Constant::Composite(_) => {
                self.count_scalars(ty.size as usize / INITIALIZER_BYTES_PER_SCALAR)?;
                self.initialize_bytes(variable, initializer);
            }
        }
        Ok(())
    }

    fn initialize_bytes(&self, variable: &mut Variable, initializer: Id) {
        let mut bytes = vec![0; variable.size as usize];
        let mut pointers = Vec::new();
        self.declarations
            .visit_scalars(initializer, 0, NullParts::Skip, &mut |leaf, bits| {
                let start = leaf.offset as usize;
                let size = leaf.scalar.bytes() as usize;
                let Some(bits) = bits else {
                    // Front ends spell out padding as undefined members.
                    variable.padding.push(start..start + size);
                    return;
                };
                bytes[start..start + size].copy_from_slice(&bits.to_le_bytes()[..size]);
                if matches!(leaf.scalar, Scalar::Pointer(_)) && bits != 0 {
                    pointers.push(start);
                }
            });
        variable.initializer = Initializer::Bytes { bytes, pointers };
    }
}

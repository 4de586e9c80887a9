//! Variables, and the built-ins that pose as variables.

use rspirv::spirv::{BuiltIn as Spv, Decoration, Op as SpvOp, StorageClass};
use rustc_hash::FxHashSet;

use super::declarations::Constant;
use super::imports::built_in_named;
use super::operands::Pointer;
use super::types::{Shape, Type};
use super::{Inst, Lowered, Lowerer, Stop, invalid};
use crate::integer::IntOp;
use crate::program::{BuiltIn, Initializer, Scalar, Slot, Variable};
use crate::signature::AddressSpace;
use crate::spirv::{Id, Instruction, Operand, Operands};

/// The largest variable, in bytes.
const MAX_VARIABLE: u64 = 1 << 28;

/// Between a built-in and its load.
const MAX_CASTS: usize = 64;

impl Lowerer<'_> {
    /// An OpVariable within a function.
    pub(super) fn function_variable(&mut self, inst: &Inst) -> Lowered<Slot> {
        if inst.ty.class() != Some(StorageClass::Function)
            || inst.operands.first() != Some(&Operand::StorageClass(StorageClass::Function))
        {
            return Err(invalid(
                "a variable within a function has the storage class Function, as does its pointer type",
            ));
        }
        if !self.frame.is_in_first_block() {
            self.findings
                .warn("an OpVariable stands outside its function's first block");
        }
        let pointee = self.declarations.pointee(&inst.ty)?;
        let address = self.private_variable(inst, &pointee)?;
        if inst.operands.len() > 1 {
            let value = self.typed(inst, 1, &pointee)?;
            self.store(
                &Pointer {
                    address,
                    pointee,
                    space: AddressSpace::Private,
                },
                &value,
                1,
            );
        }
        Ok(address)
    }

    pub(super) fn private_variable(&mut self, inst: &Inst, ty: &Type) -> Lowered<Slot> {
        let variable = self.variable(inst.id.unwrap_or(0), ty, AddressSpace::Private)?;
        let address = variable.address;
        self.frame.function.variables.push(address);
        self.b.program.variables.push(variable);
        Ok(self.b.constant(address))
    }

    fn variable(&mut self, id: Id, ty: &Type, space: AddressSpace) -> Lowered<Variable> {
        ty.supported()?;
        let address = self
            .declarations
            .addresses
            .get(&id)
            .filter(|_| ty.size <= MAX_VARIABLE);
        let too_large = || {
            Stop::Unsupported(format!(
                "a variable of {} bytes; the limit is {MAX_VARIABLE}",
                ty.size
            ))
        };
        let address = *address.ok_or_else(too_large)?;
        let name = self
            .source
            .index
            .names
            .get(&id)
            .cloned()
            .unwrap_or_else(|| self.source.code.name(id));
        self.spend(ty.cost_of_padding())?;
        let padding = ty.padding();
        let writable = space != AddressSpace::Constant;
        Ok(Variable {
            name,
            space,
            address,
            size: ty.size,
            writable,
            initializer: Initializer::Undefined,
            padding,
        })
    }

    /// Adds to the program every variable whose address the constant `id` holds, directly or through initializers.
    pub(super) fn reach_variables(&mut self, id: Id) -> Lowered<()> {
        // Folding happens while the module is still being declared, and makes no program.
        let mut pending = if self.b.folds_all {
            Vec::new()
        } else {
            vec![id]
        };
        while let Some(id) = pending.pop() {
            let Some(definition) = self
                .source
                .definition(id)
                .filter(|_| self.reached.insert(id))
            else {
                continue;
            };
            pending.extend(definition.operands.iter().filter_map(Operand::id_ref_any));
            match self.declarations.constants.get(&id) {
                Some((_, Constant::Refused(stop))) => return Err(stop.clone()),
                Some((ty, _)) if definition.class.opcode == SpvOp::Variable => {
                    self.global_variable(id, definition, ty)?
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn global_variable(&mut self, id: Id, definition: &Instruction, pointer: &Type) -> Lowered<()> {
        let (ty, space) = (self.declarations.pointee(pointer)?, self.space(pointer)?);
        let decorations = self.source.decorations(definition);
        let mut variable = self.variable(id, &ty, space)?;
        let name = &variable.name;
        match (definition.operands.id(1), pointer.class()) {
            (_, Some(StorageClass::Input)) if self.built_in_variable(id).is_some() => {
                self.stored_built_ins.push(id)
            }
            (_, Some(StorageClass::Input | StorageClass::Function | StorageClass::Generic)) => {
                return Err(invalid(format!(
                    "the program-scope variable `{name}` must be global, constant, local or a built-in"
                )));
            }
            (initializer, Some(StorageClass::Workgroup)) => {
                self.needs.local_bytes += ty.size;
                let is_undefined = |id| {
                    matches!(
                        self.declarations.constants.get(&id),
                        Some((_, Constant::Undefined))
                    )
                };
                if initializer.is_some_and(|id| !is_undefined(id)) {
                    self.findings.warn(format!(
                        "drivers ignore the initializer of the local variable `{name}`, so it starts undefined"
                    ));
                }
            }
            // Nothing will read this memory: `load_through_built_in` answers for it.
            (None, _) if self.built_in_variable(id).is_some() && self.is_only_loaded(id) => {}
            (None, _) if decorations.import().is_some() || decorations.has(Decoration::BuiltIn) => {
                return Err(Stop::Unsupported(format!("the imported variable `{name}`")));
            }
            (None, _) => {}
            (Some(initializer), _) => {
                self.initialize(&mut variable, initializer, &ty)?;
                variable.writable &= !decorations.has(Decoration::Constant);
            }
        }
        self.b.program.variables.push(variable);
        Ok(())
    }

    fn initialize(&mut self, variable: &mut Variable, initializer: Id, ty: &Type) -> Lowered<()> {
        variable.initializer = match self.declarations.constants.get(&initializer) {
            Some((_, Constant::Refused(stop))) => return Err(stop.clone()),
            Some((given, _)) if !self.declarations.same(given, ty) => {
                return Err(invalid(format!(
                    "the initializer of `{}` has another type than the variable",
                    variable.name
                )));
            }
            None => {
                return Err(invalid(format!(
                    "the initializer of `{}` is no constant",
                    variable.name
                )));
            }
            Some((_, Constant::Null)) => Initializer::Zero,
            Some((_, Constant::Undefined)) => Initializer::Undefined,
            Some(_) => {
                self.spend(ty.size as usize / 64)?;
                let (mut bytes, mut pointers) = (vec![0; ty.size as usize], Vec::new());
                self.declarations
                    .walk(initializer, 0, true, &mut |offset, scalar, bits| {
                        let place = offset as usize..offset as usize + scalar.bytes() as usize;
                        match bits {
                            Some(bits) => bytes[place.clone()]
                                .copy_from_slice(&bits.to_le_bytes()[..place.len()]),
                            // Front ends spell out padding as undefined members.
                            None => variable.padding.push(place.clone()),
                        }
                        pointers.extend(
                            matches!((scalar, bits), (Scalar::Pointer(_), Some(1..)))
                                .then_some(place.start),
                        );
                    });
                Initializer::Bytes { bytes, pointers }
            }
        };
        Ok(())
    }

    pub(super) fn built_in_variable(&self, id: Id) -> Option<Spv> {
        self.source
            .definition(id)
            .filter(|definition| definition.class.opcode == SpvOp::Variable)?;
        let decorations = self.source.index.decorations(self.source.code, id);
        match decorations.get(Decoration::BuiltIn) {
            Some(&[Operand::BuiltIn(built_in)]) => Some(built_in),
            _ => built_in_named(decorations.import()?),
        }
    }

    fn is_only_loaded(&self, variable: Id) -> bool {
        let mut pointers = FxHashSet::from_iter([variable]);
        self.source.code.instructions.iter().all(|instruction| {
            let op = instruction.class.opcode;
            if instruction
                .operands
                .iter()
                .filter_map(Operand::id_ref_any)
                .any(|id| pointers.contains(&id))
            {
                pointers.extend(instruction.result_id.filter(|_| moves_pointer(op)));
                return moves_pointer(op)
                    || op.is_annotation()
                    || matches!(op, SpvOp::Load | SpvOp::Name | SpvOp::EntryPoint);
            }
            true
        })
    }

    /// A load of one component of a built-in, by way of casts and offsets. `None` for a pointer to anything else.
    pub(super) fn load_through_built_in(
        &mut self,
        inst: &Inst,
        address: Slot,
    ) -> Lowered<Option<Vec<Slot>>> {
        let base = |id: &Id| {
            self.source
                .definition(*id)
                .filter(|it| moves_pointer(it.class.opcode))?
                .operands
                .iter()
                .find_map(Operand::id_ref_any)
        };
        let root = std::iter::successors(inst.operand_id(0).ok(), base)
            .take(MAX_CASTS)
            .last()
            .unwrap_or(0);
        let Some(which) = self.built_in_variable(root) else {
            return Ok(None);
        };
        let start = self.value(root)?;
        let (whole, part) = (
            self.declarations.pointee(&start.ty)?.numeric()?,
            inst.ty.numeric()?,
        );
        if part != Shape::one(whole.scalar) {
            return Err(Stop::Unsupported(format!(
                "reading the built-in {which:?} as {part}"
            )));
        }
        let (components, offset) = (
            self.built_in(which, whole)?,
            self.b.int(IntOp::Sub, 64, &[address, start.slots[0]]),
        );
        let index = self
            .b
            .with(IntOp::UDiv, 64, offset, part.scalar.bytes().into());
        Ok(Some(vec![self.pick(
            &components,
            index,
            part.scalar.bits(),
        )]))
    }

    /// A built-in's components, as integers of the width of `shape`.
    pub(super) fn built_in(&mut self, which: Spv, shape: Shape) -> Lowered<Vec<Slot>> {
        let bits = shape.int_bits()?;
        let slots = self.built_in_slots(which)?;
        if slots.len() != shape.len || bits < 32 {
            return Err(invalid(format!(
                "the built-in {which:?} cannot have the type {shape}"
            )));
        }
        Ok(slots
            .into_iter()
            .map(|slot| self.b.resize(slot, 64, bits, false))
            .collect())
    }

    pub(super) fn built_in_call(&mut self, inst: &Inst, which: Spv) -> Lowered<Vec<Slot>> {
        let shape = inst.ty.numeric()?;
        if inst.operands.len() == 1 {
            return self.built_in(which, shape);
        }
        let len = self.built_in_slots(which)?.len();
        let components = self.built_in(which, Shape { len, ..shape })?;
        let (axis, _) = self.integer(inst, 1)?;
        Ok(vec![self.pick(&components, axis, shape.scalar.bits())])
    }

    fn built_in_slots(&mut self, which: Spv) -> Lowered<Vec<Slot>> {
        let axes = |axis: fn(usize) -> BuiltIn| (0..3).map(axis).collect();
        let scalars: Vec<_> = match which {
            Spv::GlobalInvocationId => axes(BuiltIn::GlobalId),
            Spv::LocalInvocationId => axes(BuiltIn::LocalId),
            Spv::WorkgroupId => axes(BuiltIn::GroupId),
            Spv::GlobalSize => axes(BuiltIn::GlobalSize),
            Spv::WorkgroupSize | Spv::EnqueuedWorkgroupSize => axes(BuiltIn::GroupSize),
            Spv::NumWorkgroups => axes(BuiltIn::Groups),
            Spv::GlobalOffset => axes(BuiltIn::Offset),
            Spv::GlobalLinearId => vec![BuiltIn::GlobalLinearId],
            Spv::LocalInvocationIndex => vec![BuiltIn::LocalLinearId],
            Spv::WorkDim => {
                self.needs.work_dim = true;
                vec![BuiltIn::Dimensions]
            }
            _ => return self.sub_group_built_in(which),
        };
        Ok(scalars
            .into_iter()
            .map(|scalar| self.b.built_in(scalar))
            .collect())
    }

    fn sub_group_built_in(&mut self, which: Spv) -> Lowered<Vec<Slot>> {
        self.needs.sub_groups = true;
        let scalar = match which {
            Spv::SubgroupSize => BuiltIn::SubGroupSize,
            Spv::SubgroupMaxSize => BuiltIn::SubGroupMaxSize,
            Spv::NumSubgroups | Spv::NumEnqueuedSubgroups => BuiltIn::SubGroups,
            Spv::SubgroupId => BuiltIn::SubGroupId,
            Spv::SubgroupLocalInvocationId => BuiltIn::SubGroupLocalId,
            _ => {
                let own = self.own_bit();
                let below = self.b.with(IntOp::Sub, 64, own, 1);
                let up_to = self.b.int(IntOp::Or, 64, &[below, own]);
                let all = self.sub_group_bits();
                let mask = match which {
                    Spv::SubgroupEqMask => own,
                    Spv::SubgroupLtMask => below,
                    Spv::SubgroupLeMask => up_to,
                    Spv::SubgroupGeMask => self.b.int(IntOp::Xor, 64, &[all, below]),
                    Spv::SubgroupGtMask => self.b.int(IntOp::Xor, 64, &[all, up_to]),
                    _ => return Err(Stop::Unsupported(format!("the built-in {which:?}"))),
                };
                return Ok(self.ballot_words(mask));
            }
        };
        Ok(vec![self.b.built_in(scalar)])
    }
}

/// Whether the result is its first operand, cast or offset.
fn moves_pointer(op: SpvOp) -> bool {
    use SpvOp::*;
    matches!(
        op,
        Bitcast
            | CopyObject
            | PtrCastToGeneric
            | SpecConstantOp
            | AccessChain
            | InBoundsAccessChain
            | PtrAccessChain
            | InBoundsPtrAccessChain
    )
}

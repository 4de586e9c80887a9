//! Built-ins such as the global id, which a module reads as variables or by calling imports.
//!
//! The machine supplies each built-in in a slot, so a load from a built-in variable normally
//! touches no memory. For a kernel that may do something else with the variable's address, the
//! prologue also stores the value there.

use std::mem;

use rspirv::spirv::{BuiltIn as SpirvBuiltIn, Decoration, Op as Opcode};
use rustc_hash::FxHashSet;

use super::builder::{SLOT_BITS, Signedness};
use super::types::Shape;
use super::{Inst, LowerResult, Lowerer, forbidden, unsupported};
use crate::integer::IntOp;
use crate::program::{Access, BuiltIn, Contents, Slot};
use crate::spirv::{Id, Operand, Operands};

/// The number of components in a built-in that has one for each axis of the launch.
pub(super) const AXES: usize = 3;

/// The longest chain of casts and offsets that is followed back to its start.
const MAX_POINTER_CHAIN: usize = 64;

impl Lowerer<'_> {
    /// Returns a built-in's components, as integers of the given `shape`.
    pub(super) fn built_in(
        &mut self,
        built_in: SpirvBuiltIn,
        shape: Shape,
    ) -> LowerResult<Vec<Slot>> {
        let bits = shape.int_bits()?;
        let mut slots = self.built_in_slots(built_in)?;
        if slots.len() != shape.len || bits < 32 {
            return Err(forbidden(format!(
                "the built-in {built_in:?} cannot have the type {shape}"
            )));
        }
        for slot in &mut slots {
            *slot = self
                .builder
                .resize(*slot, SLOT_BITS, bits, Signedness::Unsigned);
        }
        Ok(slots)
    }

    /// Returns a built-in's components, at the full width of a slot.
    fn built_in_slots(&mut self, built_in: SpirvBuiltIn) -> LowerResult<Vec<Slot>> {
        self.needs.group_shape |= !matches!(
            built_in,
            SpirvBuiltIn::GlobalInvocationId
                | SpirvBuiltIn::GlobalSize
                | SpirvBuiltIn::GlobalOffset
                | SpirvBuiltIn::GlobalLinearId
                | SpirvBuiltIn::WorkDim
        );
        let per_axis = |component: fn(usize) -> BuiltIn| (0..AXES).map(component).collect();
        let components: Vec<_> = match built_in {
            SpirvBuiltIn::GlobalInvocationId => per_axis(BuiltIn::GlobalId),
            SpirvBuiltIn::LocalInvocationId => per_axis(BuiltIn::LocalId),
            SpirvBuiltIn::WorkgroupId => per_axis(BuiltIn::GroupId),
            SpirvBuiltIn::GlobalSize => per_axis(BuiltIn::GlobalSize),
            SpirvBuiltIn::WorkgroupSize | SpirvBuiltIn::EnqueuedWorkgroupSize => {
                per_axis(BuiltIn::GroupSize)
            }
            SpirvBuiltIn::NumWorkgroups => per_axis(BuiltIn::Groups),
            SpirvBuiltIn::GlobalOffset => per_axis(BuiltIn::Offset),
            SpirvBuiltIn::GlobalLinearId => vec![BuiltIn::GlobalLinearId],
            SpirvBuiltIn::LocalInvocationIndex => vec![BuiltIn::LocalLinearId],
            SpirvBuiltIn::WorkDim => {
                self.needs.work_dim = true;
                vec![BuiltIn::Dimensions]
            }
            _ => return self.sub_group_built_in(built_in),
        };
        let slots = components
            .into_iter()
            .map(|component| self.builder.built_in(component));
        Ok(slots.collect())
    }

    fn sub_group_built_in(&mut self, built_in: SpirvBuiltIn) -> LowerResult<Vec<Slot>> {
        self.needs.sub_groups = true;
        let scalar = match built_in {
            SpirvBuiltIn::SubgroupSize => BuiltIn::SubGroupSize,
            SpirvBuiltIn::SubgroupMaxSize => BuiltIn::SubGroupMaxSize,
            SpirvBuiltIn::NumSubgroups | SpirvBuiltIn::NumEnqueuedSubgroups => BuiltIn::SubGroups,
            SpirvBuiltIn::SubgroupId => BuiltIn::SubGroupId,
            SpirvBuiltIn::SubgroupLocalInvocationId => BuiltIn::SubGroupLocalId,
            _ => return self.sub_group_mask_built_in(built_in),
        };
        Ok(vec![self.builder.built_in(scalar)])
    }

    fn sub_group_mask_built_in(&mut self, built_in: SpirvBuiltIn) -> LowerResult<Vec<Slot>> {
        let own = self.own_lane_mask();
        let below = self.builder.int_imm(IntOp::Sub, SLOT_BITS, own, 1);
        let up_to = self.builder.int(IntOp::Or, SLOT_BITS, &[below, own]);
        let all = self.lanes_mask(BuiltIn::SubGroupMaxSize);
        let mask = match built_in {
            SpirvBuiltIn::SubgroupEqMask => own,
            SpirvBuiltIn::SubgroupLtMask => below,
            SpirvBuiltIn::SubgroupLeMask => up_to,
            SpirvBuiltIn::SubgroupGeMask => self.builder.int(IntOp::Xor, SLOT_BITS, &[all, below]),
            SpirvBuiltIn::SubgroupGtMask => self.builder.int(IntOp::Xor, SLOT_BITS, &[all, up_to]),
            _ => return Err(unsupported(format!("the built-in {built_in:?}"))),
        };
        Ok(self.ballot_from_mask(mask))
    }

    /// Lowers a call to an import that returns a built-in or, given an axis, one component of it.
    pub(super) fn call_built_in(
        &mut self,
        inst: &Inst,
        built_in: SpirvBuiltIn,
    ) -> LowerResult<Vec<Slot>> {
        let shape = inst.ty.shape()?;
        let takes_axis = inst.operands.len() > 1;
        if !takes_axis {
            return self.built_in(built_in, shape);
        }
        let len = self.built_in_slots(built_in)?.len();
        let components = self.built_in(built_in, shape.with_len(len))?;
        let axis = self.int_operand(inst, 1)?.slot;
        let component = self.index_dynamically(&components, axis, shape.scalar.bits());
        Ok(vec![component])
    }

    /// Returns the built-in that `id` stands for, if it is a variable with such a decoration or
    /// import name.
    pub(super) fn built_in_of_variable(&self, id: Id) -> Option<SpirvBuiltIn> {
        if self.module.opcode_of(id) != Some(Opcode::Variable) {
            return None;
        }
        let decorations = self.module.decorations_of(id);
        match decorations.get(Decoration::BuiltIn) {
            Some(&[Operand::BuiltIn(built_in)]) => Some(built_in),
            _ => built_in_named(decorations.import_name()?),
        }
    }

    /// Whether the module does nothing with a variable's address but cast it, offset it and load
    /// through it.
    pub(super) fn is_only_loaded(&self, variable: Id) -> bool {
        let mut pointers = FxHashSet::from_iter([variable]);
        for instruction in &self.module.code.instructions {
            if !instruction.operands.ids().any(|id| pointers.contains(&id)) {
                continue;
            }
            match instruction.class.opcode {
                op if derives_pointer(op) => {
                    if let Some(derived) = instruction.result_id {
                        pointers.insert(derived);
                    }
                }
                op if op.is_annotation() => {}
                Opcode::Load | Opcode::Name | Opcode::EntryPoint => {}
                _ => return false,
            }
        }
        true
    }

    /// Lowers an OpLoad from `address` if that is derived from a built-in variable by casts and
    /// offsets. Returns `None` for a pointer to anything else.
    pub(super) fn load_built_in_component(
        &mut self,
        inst: &Inst,
        address: Slot,
    ) -> LowerResult<Option<Slot>> {
        let root = self.root_pointer(inst.operand_id(0)?);
        let Some(built_in) = self.built_in_of_variable(root) else {
            return Ok(None);
        };

        let variable = self.value(root)?;
        let whole = self.declarations.pointee(&variable.ty)?.shape()?;
        let loaded = inst.ty.shape()?;
        if loaded != Shape::single(whole.scalar) {
            return Err(unsupported(format!(
                "reading the built-in {built_in:?} as {loaded}"
            )));
        }

        let components = self.built_in(built_in, whole)?;
        let size = u64::from(loaded.scalar.bytes());
        let offset = self
            .builder
            .int(IntOp::Sub, SLOT_BITS, &[address, variable.slots[0]]);
        let index = self.builder.int_imm(IntOp::UDiv, SLOT_BITS, offset, size);
        let component = self.index_dynamically(&components, index, loaded.scalar.bits());
        Ok(Some(component))
    }

    /// Follows a pointer back through casts and offsets, as far as they go.
    pub(super) fn root_pointer(&self, pointer: Id) -> Id {
        let chain = std::iter::successors(Some(pointer), |&id| self.base_pointer(id));
        chain.take(MAX_POINTER_CHAIN).last().unwrap_or(pointer)
    }

    /// Returns the pointer from which `pointer` is derived by one cast or offset.
    fn base_pointer(&self, pointer: Id) -> Option<Id> {
        let definition = self.module.definition(pointer)?;
        if !derives_pointer(definition.class.opcode) {
            return None;
        }
        definition.operands.ids().next()
    }

    /// Emits the prologue's stores to the built-in variables whose addresses the kernel uses.
    pub(super) fn store_built_ins(&mut self) -> LowerResult<()> {
        for id in mem::take(&mut self.stored_built_ins) {
            let variable = self.value(id)?;
            let Some(built_in) = self.built_in_of_variable(id) else {
                continue;
            };
            let shape = self.declarations.pointee(&variable.ty)?.shape()?;
            let size = shape.scalar.bytes();
            for (i, value) in (0..).zip(self.built_in(built_in, shape)?) {
                let access = Access {
                    address: variable.slots[0],
                    offset: i * size,
                    size,
                    alignment: 1,
                    space: None,
                    contents: Contents::Bits,
                };
                self.builder.store(access, value);
            }
        }
        Ok(())
    }
}

/// Returns the built-in that an import's name stands for. The name is either plain, or mangled as
/// in `_Z33__spirv_BuiltInGlobalInvocationIdi`.
pub(super) fn built_in_named(import: &str) -> Option<SpirvBuiltIn> {
    let (prefix, mut name) = import.split_once("__spirv_BuiltIn")?;
    let is_mangled = !prefix.is_empty();
    if is_mangled {
        // The last letter encodes the parameter: int, unsigned or none.
        name = name.strip_suffix(['i', 'j', 'v'])?;
    }
    name.parse().ok()
}

/// Whether an instruction's result is its first operand, cast or offset.
fn derives_pointer(op: Opcode) -> bool {
    matches!(
        op,
        Opcode::Bitcast
            | Opcode::CopyObject
            | Opcode::PtrCastToGeneric
            | Opcode::SpecConstantOp
            | Opcode::AccessChain
            | Opcode::InBoundsAccessChain
            | Opcode::PtrAccessChain
            | Opcode::InBoundsPtrAccessChain
    )
}

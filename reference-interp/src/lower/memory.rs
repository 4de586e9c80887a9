//! Loads, stores, copies and pointer arithmetic.

use rspirv::spirv::{MemoryAccess, Op as Opcode};

use super::builder::{SLOT_BITS, Signedness};
use super::operands::{IntValue, Pointer};
use super::types::{Kind, Shape, Ty};
use super::{FamilyResult, Inst, LowerResult, Lowerer, forbidden, invalid, invalid_with_remedy};
use crate::integer::IntOp;
use crate::program::{Access, Contents, CopyMemory, Op, Scalar, Semantics, Slot};
use crate::signature::AddressSpace;
use crate::spirv::{Operand, Operands};

impl Lowerer<'_> {
    pub(super) fn lower_memory(&mut self, inst: &Inst) -> FamilyResult {
        let slots = match inst.op {
            Opcode::Variable => vec![self.function_variable(inst)?],
            Opcode::Load => self.load_instruction(inst)?,
            Opcode::Store => {
                self.store_instruction(inst)?;
                Vec::new()
            }
            Opcode::CopyMemory | Opcode::CopyMemorySized => {
                self.copy_memory(inst)?;
                Vec::new()
            }
            Opcode::AccessChain
            | Opcode::InBoundsAccessChain
            | Opcode::PtrAccessChain
            | Opcode::InBoundsPtrAccessChain => vec![self.access_chain(inst)?],
            Opcode::LifetimeStart | Opcode::LifetimeStop => {
                let address = self.pointer_operand(inst, 0)?.address;
                let starts = inst.op == Opcode::LifetimeStart;
                self.builder.push(Op::Lifetime { address, starts });
                Vec::new()
            }
            Opcode::PtrEqual => vec![self.compare_pointers(inst, IntOp::Eq)?],
            Opcode::PtrNotEqual => vec![self.compare_pointers(inst, IntOp::Ne)?],
            Opcode::PtrDiff => vec![self.pointer_difference(inst)?],
            Opcode::SizeOf => {
                inst.require_result(Shape::I32)?;
                let pointee = self.pointer_operand(inst, 0)?.pointee;
                pointee.check_supported()?;
                vec![self.builder.constant(pointee.size & u64::from(u32::MAX))]
            }
            Opcode::GenericPtrMemSemantics => vec![self.generic_pointer_semantics(inst)?],
            _ => return Ok(None),
        };
        Ok(Some(slots))
    }

    fn load_instruction(&mut self, inst: &Inst) -> LowerResult<Vec<Slot>> {
        if let Some(built_in) = self.built_in_of_variable(inst.operand_id(0)?) {
            return self.built_in(built_in, inst.ty.shape()?);
        }
        let pointer = self.pointer_operand(inst, 0)?;
        if !self.declarations.same_type(&pointer.pointee, &inst.ty) {
            return Err(invalid("its result type is not what the pointer points to"));
        }
        if let Some(component) = self.load_built_in_component(inst, pointer.address)? {
            return Ok(vec![component]);
        }
        self.check_read_promise(inst, 0);
        let stated = Alignments::read(&inst.operands[1..])?;
        Ok(self.load(&pointer, stated.first.unwrap_or(inst.ty.alignment)))
    }

    fn store_instruction(&mut self, inst: &Inst) -> LowerResult<()> {
        let pointer = self.pointer_operand(inst, 0)?.require_writable()?;
        let value = self.operand_of_type(inst, 1, &pointer.pointee)?;
        self.count_scalars(value.len())?;
        let stated = Alignments::read(&inst.operands[2..])?;
        let alignment = stated.first.unwrap_or(pointer.pointee.alignment);
        self.store(&pointer, &value, alignment);
        self.check_write_promise(inst, 0);
        Ok(())
    }

    /// Emits one load for each scalar of the pointee.
    pub(super) fn load(&mut self, pointer: &Pointer, alignment: u64) -> Vec<Slot> {
        let mut slots = Vec::new();
        for leaf in pointer.pointee.leaves() {
            let access = pointer.access(leaf.offset, leaf.scalar, alignment);
            let mut value = self.builder.load(access);
            if leaf.scalar == Scalar::Bool {
                // A bool is the lowest bit of a byte.
                value = self.builder.int_imm(IntOp::And, 8, value, 1);
            }
            slots.push(value);
        }

        self.check_vector_end(pointer, alignment);
        slots
    }

    /// Emits one store for each scalar of the pointee, and marks the padding between them.
    pub(super) fn store(&mut self, pointer: &Pointer, slots: &[Slot], alignment: u64) {
        let ty = &pointer.pointee;
        for (i, (leaf, &value)) in ty.leaves().into_iter().zip(slots).enumerate() {
            self.builder.push(Op::Store {
                value,
                access: pointer.access(leaf.offset, leaf.scalar, alignment),
                is_fourth_component: i == 3 && matches!(ty.kind, Kind::Vector(_, 4)),
            });
        }

        // A 3-vector with less than its own alignment lies in a packed array, where the place of
        // its fourth component belongs to the next vector.
        let is_packed_vector = matches!(ty.kind, Kind::Vector(..)) && alignment < ty.alignment;
        if !is_packed_vector {
            let address = pointer.address;
            for bytes in ty.padding() {
                self.builder.push(Op::StorePadding { address, bytes });
            }
        }
        self.check_vector_end(pointer, alignment);
    }

    /// Emits the check on the fourth component of a 3-vector that is not in a packed array.
    fn check_vector_end(&mut self, pointer: &Pointer, alignment: u64) {
        let ty = &pointer.pointee;
        if matches!(ty.kind, Kind::Vector(_, 3)) && alignment >= ty.alignment {
            self.builder.push(Op::CheckVectorEnd {
                address: pointer.address,
                size: ty.size,
            });
        }
    }

    fn copy_memory(&mut self, inst: &Inst) -> LowerResult<()> {
        let target = self.pointer_operand(inst, 0)?.require_writable()?;
        let source = self.pointer_operand(inst, 1)?;

        let bytes;
        let default_alignment;
        if inst.op == Opcode::CopyMemorySized {
            bytes = self.int_operand(inst, 2)?.slot;
            default_alignment = 1;
        } else {
            if !self
                .declarations
                .same_type(&target.pointee, &source.pointee)
            {
                return Err(invalid("its pointers point to different types"));
            }
            target.pointee.check_supported()?;
            bytes = self.builder.constant(target.pointee.size);
            default_alignment = target.pointee.alignment;
        }

        // A single alignment is meant for both sides, but translators write there what they know of
        // the target alone.
        let stated = Alignments::read(&inst.operands[2..])?;
        self.builder.push(Op::CopyMemory(Box::new(CopyMemory {
            target: target.byte_access(stated.first.unwrap_or(default_alignment)),
            source: source.byte_access(stated.second.unwrap_or(1)),
            bytes,
        })));
        self.builder.program.effects.reads_constant_memory |=
            source.space == AddressSpace::Constant;
        self.check_write_promise(inst, 0);
        self.check_read_promise(inst, 1);
        Ok(())
    }

    fn compare_pointers(&mut self, inst: &Inst, op: IntOp) -> LowerResult<Slot> {
        inst.require_result(Shape::BOOL)?;
        let (addresses, _) = self.pointers_as_integers(inst)?;
        let bits = self.declarations.pointer_bits;
        Ok(self.builder.int(op, bits, &addresses))
    }

    fn pointer_difference(&mut self, inst: &Inst) -> LowerResult<Slot> {
        let (addresses, pointee) = self.pointers_as_integers(inst)?;
        let bits = self.declarations.pointer_bits;
        let bytes = self.builder.int(IntOp::Sub, bits, &addresses);
        let elements = self.builder.int_imm(IntOp::SDiv, bits, bytes, pointee.size);
        let result_bits = inst.ty.shape()?.int_bits()?;
        Ok(self
            .builder
            .resize(elements, bits, result_bits, Signedness::Signed))
    }

    /// Returns an instruction's two pointer operands as integers, and the first one's pointee.
    fn pointers_as_integers(&mut self, inst: &Inst) -> LowerResult<([Slot; 2], Ty)> {
        let a = self.pointer_operand(inst, 0)?;
        let b = self.pointer_operand(inst, 1)?;
        if a.space != b.space {
            return Err(invalid("its pointers have different storage classes"));
        }
        let bits = self.declarations.pointer_bits;
        let a_address = self.builder.int(IntOp::ToInteger, bits, &[a.address]);
        let b_address = self.builder.int(IntOp::ToInteger, bits, &[b.address]);
        Ok(([a_address, b_address], a.pointee))
    }

    /// Emits the memory semantics for the address space that a generic pointer points into.
    fn generic_pointer_semantics(&mut self, inst: &Inst) -> LowerResult<Slot> {
        inst.require_result(Shape::I32)?;
        let address = self.pointer_operand(inst, 0)?.address;
        let mut semantics = self.builder.constant(0);
        for (space, bit) in [
            (AddressSpace::Global, Semantics::GLOBAL),
            (AddressSpace::Local, Semantics::LOCAL),
        ] {
            let is_in_space = self
                .builder
                .define(|to| Op::IsInSpace { to, address, space });
            let bit = self.builder.constant(bit);
            semantics = self.builder.select(32, is_in_space, bit, semantics);
        }
        Ok(semantics)
    }

    /// Emits `address + index * scale`, where the index is signed.
    fn offset_address(&mut self, address: Slot, index: IntValue, scale: u64) -> Slot {
        if self.builder.as_constant(index.slot) == Some(0) {
            return address;
        }
        let op = IntOp::Offset {
            scale,
            index_bits: index.bits,
        };
        let bits = self.declarations.pointer_bits;
        self.builder.int(op, bits, &[address, index.slot])
    }

    /// Emits `address + index * scale`, where the index is zero-extended from its own width.
    pub(super) fn offset_address_unsigned(
        &mut self,
        address: Slot,
        index: Slot,
        scale: u64,
    ) -> Slot {
        let index = IntValue {
            slot: index,
            bits: SLOT_BITS,
        };
        self.offset_address(address, index, scale)
    }

    fn access_chain(&mut self, inst: &Inst) -> LowerResult<Slot> {
        let base = self.pointer_operand(inst, 0)?;
        base.pointee.check_supported()?;
        // The first index of an OpPtrAccessChain steps over whole pointees.
        let has_element_index = matches!(
            inst.op,
            Opcode::PtrAccessChain | Opcode::InBoundsPtrAccessChain
        );

        let mut address = base.address;
        let mut ty = base.pointee;
        for position in 1..inst.operands.len() {
            let index = self.int_operand(inst, position)?;
            match &ty.kind {
                _ if has_element_index && position == 1 => {
                    address = self.offset_address(address, index, ty.size);
                }
                Kind::Array(element, _) | Kind::Vector(element, _) => {
                    address = self.offset_address(address, index, element.size);
                    ty = element.clone();
                }
                Kind::Struct { .. } => {
                    let index = self.builder.as_constant(index.slot);
                    let Some(member) = index.and_then(|index| ty.member(index)) else {
                        return Err(invalid(
                            "an index into a struct is a constant, and names a member",
                        ));
                    };
                    let offset = self.builder.constant(member.offset);
                    address = self.offset_address_unsigned(address, offset, 1);
                    ty = member.ty;
                }
                _ => return Err(invalid("it has more indices than its type has levels")),
            }
        }

        if inst.ty.address_space()? != base.space {
            return Err(invalid(
                "its result has another storage class than its base",
            ));
        }
        self.check_access_chain_pointee(inst, &ty)?;

        // A result that is only accessed needs no check of its own, as each access has one.
        let is_used = inst.id.is_some_and(|id| self.frame.used_ids.contains(&id));
        if is_in_bounds_chain(inst.op) && is_used && address != base.address {
            address = self.builder.define(|to| Op::RequireInBounds {
                to,
                value: address,
                base: base.address,
            });
        }
        Ok(address)
    }

    /// Checks that an access chain's result points to the type that its indices have `reached`.
    fn check_access_chain_pointee(&mut self, inst: &Inst, reached: &Ty) -> LowerResult<()> {
        let pointee = self.declarations.pointee(&inst.ty)?;
        if self.declarations.same_type(&pointee, reached) {
            return Ok(());
        }

        // LLVM's own back end indexes by bytes, and gives the result the type that is found there.
        let is_byte_offset = reached.size == 1 && inst.operands.len() == 2;
        if !is_byte_offset {
            let name = self.module.code.name(reached.id);
            return Err(invalid(format!(
                "its indices lead to a {name}, to which its result type does not point"
            )));
        }
        self.diagnostics
            .tolerate("an access chain over bytes gives a pointer to another type");
        Ok(())
    }
}

pub(super) fn is_in_bounds_chain(op: Opcode) -> bool {
    matches!(
        op,
        Opcode::InBoundsAccessChain | Opcode::InBoundsPtrAccessChain
    )
}

impl Pointer {
    /// Describes an access to the scalar at `offset` bytes from the pointer.
    pub fn access(&self, offset: u64, scalar: Scalar, alignment: u64) -> Access {
        let space = match self.space {
            AddressSpace::Generic => None,
            space => Some(space),
        };
        Access {
            address: self.address,
            offset: offset as u32,
            size: scalar.bytes(),
            alignment,
            space,
            contents: match scalar {
                Scalar::Pointer(_) => Contents::Pointer,
                Scalar::Float(format) => Contents::Float(format),
                Scalar::Bool | Scalar::Int(_) => Contents::Bits,
            },
        }
    }

    /// Describes one side of a copy that starts at the pointer.
    pub fn byte_access(&self, alignment: u64) -> Access {
        self.access(0, Scalar::Int(8), alignment)
    }

    pub fn require_writable(self) -> LowerResult<Self> {
        match self.space {
            AddressSpace::Constant => Err(forbidden("constant memory cannot be written")),
            _ => Ok(self),
        }
    }
}

/// The alignments that an instruction states, in up to two sets of memory operands.
struct Alignments {
    first: Option<u64>,
    /// The alignment of the source of a copy.
    second: Option<u64>,
}

impl Alignments {
    fn read(operands: &[Operand]) -> LowerResult<Self> {
        let mut sets =
            operands
                .iter()
                .enumerate()
                .filter_map(|(position, operand)| match operand {
                    Operand::MemoryAccess(mask) if mask.contains(MemoryAccess::ALIGNED) => {
                        Some(operands.literal(position + 1))
                    }
                    Operand::MemoryAccess(_) => Some(None),
                    _ => None,
                });
        Ok(Self {
            first: check_alignment(sets.next().flatten())?,
            second: check_alignment(sets.next().flatten())?,
        })
    }
}

/// Checks a stated alignment. One of 0 counts as none.
fn check_alignment(stated: Option<u64>) -> LowerResult<Option<u64>> {
    match stated {
        None | Some(0) => Ok(None),
        Some(bytes) if bytes.is_power_of_two() => Ok(stated),
        Some(_) => Err(invalid_with_remedy(
            "an alignment is a power of two",
            "correct the number after Aligned",
        )),
    }
}

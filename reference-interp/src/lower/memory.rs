//! Loads, stores, copies and pointer arithmetic.

use rspirv::spirv::{MemoryAccess, Op as Spv};

use super::operands::Pointer;
use super::types::{Kind, Shape, Ty};
use super::{Attempt, Inst, Lowered, Lowerer, Stop, invalid};
use crate::integer::IntOp;
use crate::program::{Access, CopyMemory, Op, Scalar, Semantics, Slot};
use crate::signature::AddressSpace;
use crate::spirv::{Operand, Operands};

impl Pointer {
    pub fn access(&self, offset: u64, scalar: Scalar, alignment: u64) -> Access {
        Access {
            address: self.address,
            offset: offset as u32,
            size: scalar.bytes(),
            alignment,
            space: Some(self.space).filter(|&space| space != AddressSpace::Generic),
            pointer: matches!(scalar, Scalar::Pointer(_)),
        }
    }

    pub fn writable(self) -> Lowered<Self> {
        match self.space {
            AddressSpace::Constant => Err(invalid("constant memory cannot be written")),
            _ => Ok(self),
        }
    }
}

impl Lowerer<'_> {
    pub(super) fn memory(&mut self, inst: &Inst) -> Attempt {
        let bits = self.declarations.pointer_bits;
        Ok(Some(match inst.op {
            Spv::Variable => vec![self.function_variable(inst)?],
            Spv::Load => {
                if let Some(built_in) = self.built_in_variable(inst.operand_id(0)?) {
                    return self.built_in(built_in, inst.ty.numeric()?).map(Some);
                }
                let pointer = self.pointer(inst, 0)?;
                if !self.declarations.same(&pointer.pointee, &inst.ty) {
                    return Err(invalid("its result type is not what the pointer points to"));
                }
                if let Some(component) = self.load_through_built_in(inst, pointer.address)? {
                    return Ok(Some(component));
                }
                self.load(
                    &pointer,
                    alignments(&inst.operands[1..])?[0].unwrap_or(inst.ty.alignment),
                )
            }
            Spv::Store => {
                let pointer = self.pointer(inst, 0)?.writable()?;
                let value = self.typed(inst, 1, &pointer.pointee)?;
                self.spend(value.len())?;
                self.store(
                    &pointer,
                    &value,
                    alignments(&inst.operands[2..])?[0].unwrap_or(pointer.pointee.alignment),
                );
                Vec::new()
            }
            Spv::CopyMemory | Spv::CopyMemorySized => {
                self.copy_memory(inst).map(|()| Vec::new())?
            }
            Spv::AccessChain | Spv::InBoundsAccessChain => vec![self.access_chain(inst, false)?],
            Spv::PtrAccessChain | Spv::InBoundsPtrAccessChain => {
                vec![self.access_chain(inst, true)?]
            }
            Spv::LifetimeStart | Spv::LifetimeStop => {
                let address = self.pointer(inst, 0)?.address;
                self.b.push(Op::Lifetime {
                    address,
                    starts: inst.op == Spv::LifetimeStart,
                });
                Vec::new()
            }
            Spv::PtrEqual | Spv::PtrNotEqual => {
                inst.returns(Shape::one(Scalar::Bool))?;
                let (addresses, _) = self.two_addresses(inst)?;
                vec![self.b.int(
                    if inst.op == Spv::PtrEqual {
                        IntOp::Eq
                    } else {
                        IntOp::Ne
                    },
                    bits,
                    &addresses,
                )]
            }
            Spv::PtrDiff => {
                let (addresses, pointee) = self.two_addresses(inst)?;
                let bytes = self.b.int(IntOp::Sub, bits, &addresses);
                let elements = self.b.with(IntOp::SDiv, bits, bytes, pointee.size);
                vec![
                    self.b
                        .resize(elements, bits, inst.ty.numeric()?.int_bits()?, true),
                ]
            }
            Spv::SizeOf => {
                inst.returns(Shape::one(Scalar::Int(32)))?;
                let pointee = self.pointer(inst, 0)?.pointee;
                pointee.supported()?;
                vec![self.b.constant(pointee.size & u64::from(u32::MAX))]
            }
            Spv::GenericPtrMemSemantics => {
                inst.returns(Shape::one(Scalar::Int(32)))?;
                let address = self.pointer(inst, 0)?.address;
                let mut semantics = self.b.constant(0);
                for (space, bit) in [
                    (AddressSpace::Global, Semantics::GLOBAL),
                    (AddressSpace::Local, Semantics::LOCAL),
                ] {
                    let (is_in, bit) = (
                        self.b.define(|to| Op::IsInSpace { to, address, space }),
                        self.b.constant(bit),
                    );
                    semantics = self.b.select(32, is_in, bit, semantics);
                }
                vec![semantics]
            }
            _ => return Ok(None),
        }))
    }

    pub(super) fn load(&mut self, pointer: &Pointer, alignment: u64) -> Vec<Slot> {
        let accesses = pointer
            .pointee
            .leaves()
            .into_iter()
            .map(|(offset, scalar)| (pointer.access(offset, scalar, alignment), scalar));
        let load = |(access, scalar)| match self.b.define(|to| Op::Load { to, access }) {
            byte if scalar == Scalar::Bool => self.b.with(IntOp::And, 8, byte, 1),
            value => value,
        };
        accesses.map(load).collect()
    }

    pub(super) fn store(&mut self, pointer: &Pointer, value: &[Slot], alignment: u64) {
        let ty = &pointer.pointee;
        for (lane, ((offset, scalar), &value)) in ty.leaves().into_iter().zip(value).enumerate() {
            let fourth_lane = lane == 3 && matches!(ty.kind, Kind::Vector(_, 4));
            self.b.push(Op::Store {
                value,
                access: pointer.access(offset, scalar, alignment),
                fourth_lane,
            });
        }
        // A 3-vector with less than its own alignment lies in a packed array, where the fourth lane is its neighbour's.
        if alignment >= ty.alignment || !matches!(ty.kind, Kind::Vector(..)) {
            ty.padding().into_iter().for_each(|bytes| {
                self.b.push(Op::StorePadding {
                    address: pointer.address,
                    bytes,
                })
            });
        }
    }

    fn copy_memory(&mut self, inst: &Inst) -> Lowered<()> {
        let (target, source) = (self.pointer(inst, 0)?.writable()?, self.pointer(inst, 1)?);
        let (bytes, natural, rest) = if inst.op == Spv::CopyMemorySized {
            (self.integer(inst, 2)?.0, 1, &inst.operands[3..])
        } else if self.declarations.same(&target.pointee, &source.pointee) {
            target.pointee.supported()?;
            (
                self.b.constant(target.pointee.size),
                target.pointee.alignment,
                &inst.operands[2..],
            )
        } else {
            return Err(invalid("its pointers point to different types"));
        };
        let [first, second] = alignments(rest)?;
        // One alignment is meant for both sides, but translators write there what they know of the target alone.
        let (target, source) = (
            target.access(0, Scalar::Int(8), first.unwrap_or(natural)),
            source.access(0, Scalar::Int(8), second.unwrap_or(1)),
        );
        self.b.push(Op::CopyMemory(Box::new(CopyMemory {
            target,
            source,
            bytes,
            strided: None,
        })));
        Ok(())
    }

    fn two_addresses(&mut self, inst: &Inst) -> Lowered<([Slot; 2], Ty)> {
        let (a, b) = (self.pointer(inst, 0)?, self.pointer(inst, 1)?);
        if a.space != b.space {
            return Err(invalid("its pointers have different storage classes"));
        }
        Ok((
            [a.address, b.address].map(|address| {
                self.b
                    .int(IntOp::ToInteger, self.declarations.pointer_bits, &[address])
            }),
            a.pointee,
        ))
    }

    pub(super) fn offset(
        &mut self,
        address: Slot,
        (index, index_bits): (Slot, u32),
        scale: u64,
    ) -> Slot {
        match self.b.known(index) {
            Some(0) => address,
            _ => self.b.int(
                IntOp::Offset { scale, index_bits },
                self.declarations.pointer_bits,
                &[address, index],
            ),
        }
    }

    fn access_chain(&mut self, inst: &Inst, has_element: bool) -> Lowered<Slot> {
        let Pointer {
            mut address,
            pointee: mut ty,
            space,
        } = self.pointer(inst, 0)?;
        ty.supported()?;
        for position in 1..inst.operands.len() {
            let index = self.integer(inst, position)?;
            let (index, scale, inner) = match &ty.kind {
                _ if has_element && position == 1 => (index, ty.size, ty.clone()),
                Kind::Array(element, _) | Kind::Vector(element, _) => {
                    (index, element.size, element.clone())
                }
                Kind::Struct { .. } => {
                    let member = self.b.known(index.0).and_then(|index| ty.part(index));
                    let member = member.ok_or_else(|| {
                        invalid("an index into a struct is a constant, and names a member")
                    })?;
                    ((self.b.constant(member.offset), 64), 1, member.ty)
                }
                _ => return Err(invalid("it has more indices than its type has levels")),
            };
            (address, ty) = (self.offset(address, index, scale), inner);
        }
        if self.space(&inst.ty)? != space {
            return Err(invalid(
                "its result has another storage class than its base",
            ));
        }
        // LLVM's own back end indexes by bytes, and gives the result the type that is found there.
        let is_bytes = ty.size == 1 && inst.operands.len() == 2;
        if !self
            .declarations
            .same(&*self.declarations.pointee(&inst.ty)?, &ty)
        {
            if !is_bytes {
                return Err(invalid(format!(
                    "its indices lead to a {}, to which its result type does not point",
                    self.source.code.name(ty.id)
                )));
            }
            self.findings
                .warn("an access chain over bytes gives a pointer to another type");
        }
        Ok(address)
    }
}

/// The alignment in each of up to two sets of memory operands.
fn alignments(operands: &[Operand]) -> Lowered<[Option<u64>; 2]> {
    let mut masks = operands
        .iter()
        .enumerate()
        .filter_map(|(position, operand)| match operand {
            Operand::MemoryAccess(mask) => Some(
                operands
                    .literal(position + 1)
                    .filter(|_| mask.contains(MemoryAccess::ALIGNED)),
            ),
            _ => None,
        });
    let found = [masks.next().flatten(), masks.next().flatten()]
        .map(|alignment| alignment.filter(|&bytes| bytes != 0));
    match found
        .iter()
        .flatten()
        .all(|alignment| alignment.is_power_of_two())
    {
        true => Ok(found),
        false => Err(Stop::remedy(
            "an alignment is a power of two",
            "correct the number after Aligned",
        )),
    }
}

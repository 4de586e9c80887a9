//! The instructions and the intrinsics with which a work-item reads and writes memory.

use std::ops::Range;

use super::{Effect, WorkItem};
use crate::integer::Combination;
use crate::llvm::address_space;
use crate::llvm::instruction::{Instruction, Op, Operand};
use crate::llvm::run::Run;
use crate::llvm::types::Type;
use crate::llvm::value::Value;
use crate::memory::surface_address;
use crate::stop::{OrUnmodelled, Result, unmodelled};
use crate::ze_info::bindless_surface;

/// A longer copy is not modelled, because every byte of it takes several of the host's.
const MAX_COPIED_BYTES: u64 = 1 << 20;

impl WorkItem {
    pub(super) fn address(&self, pointer: &Operand, value: &Value, run: &Run) -> Result<u64> {
        let space = pointer.ty.address_space();
        let space = space.or_unmodelled("an access through no pointer")?;
        run.resolve(space, value.defined_bits()? as u64, self.position)
    }

    pub(super) fn load_or_store(
        &self,
        instruction: &Instruction,
        values: &[Value],
        run: &mut Run,
    ) -> Result<Effect> {
        let operands = &instruction.operands;
        if let Op::Load = instruction.op {
            let address = self.address(&operands[0], &values[0], run)?;
            return Ok(load(&instruction.ty, address, run));
        }
        let address = self.address(&operands[1], &values[1], run)?;
        Ok(store(&operands[0].ty, &values[0], address, run))
    }

    /// Returns `None` if the function does not access memory.
    pub(super) fn access_by_call(
        &self,
        name: &str,
        call: &Instruction,
        arguments: &[Value],
        run: &mut Run,
    ) -> Result<Option<Effect>> {
        let address = |index: usize| self.address(&call.operands[index], &arguments[index], run);
        let in_bindless_surface = || {
            let surface = bindless_surface(arguments[0].defined_bits()? as u64, run.launch)?;
            Ok(surface_address(
                surface,
                arguments[1].defined_bits()? as u64,
            ))
        };

        Ok(Some(match (name, arguments) {
            ("memcpy" | "memmove", [_, _, len, ..]) => {
                let (ty, to) = (byte_array(len)?, address(0)?);
                let loaded = load(&ty, address(1)?, run);
                let written = store(&ty, &loaded.value, to, run).written;
                Effect { written, ..loaded }
            }
            ("memset", [_, byte, len, ..]) => {
                let ty = byte_array(len)?;
                store(&ty, &Value::filled(&ty, byte.bits()), address(0)?, run)
            }
            ("ldraw.indexed" | "ldrawvector.indexed", [_, _, ..]) => {
                load(&call.ty, in_bindless_surface()?, run)
            }
            ("storeraw.indexed" | "storerawvector.indexed", [_, _, value, ..]) => {
                store(&call.operands[2].ty, value, in_bindless_surface()?, run)
            }
            ("intatomicrawA64" | "intatomicraw", [_, offset, operand, code]) => {
                let pointer = &call.operands[0];
                let address = if pointer.ty.address_space() >= Some(address_space::FIRST_BINDLESS) {
                    in_bindless_surface()?
                } else {
                    self.address(pointer, offset, run)?
                };
                let (combination, fixed_operand) = numbered_atomic(code.defined_bits()?)?;
                let operand = fixed_operand.map_or(operand.clone(), Value::Bits);
                atomic(&call.ty, address, combination, &operand, run)
            }
            (_, [_, rest @ ..]) if name.starts_with("atomic_") => {
                let (combination, fixed_operand) = named_atomic(name)?;
                let operand = fixed_operand.map(Value::Bits).or(rest.first().cloned());
                let operand = operand.or_unmodelled(name)?;
                atomic(&call.ty, address(0)?, combination, &operand, run)
            }
            _ => return Ok(None),
        }))
    }
}

fn bytes_at(address: u64, ty: &Type) -> Range<u64> {
    address..address.saturating_add(ty.size())
}

fn load(ty: &Type, address: u64, run: &Run) -> Effect {
    Effect {
        read: bytes_at(address, ty),
        ..Value::load(ty, run.memory, address).into()
    }
}

fn store(ty: &Type, value: &Value, address: u64, run: &mut Run) -> Effect {
    value.store(ty, run.memory, address);
    Effect {
        written: bytes_at(address, ty),
        ..value.clone().into()
    }
}

fn atomic(ty: &Type, address: u64, with: Combination, operand: &Value, run: &mut Run) -> Effect {
    let old = load(ty, address, run);
    let operands = [old.value.clone(), operand.clone()];
    let new = Value::map(&operands, &|x| Some(with.apply(x[0], x[1], ty.width())));
    let written = store(ty, &new, address, run).written;
    Effect { written, ..old }
}

fn byte_array(len: &Value) -> Result<Type> {
    match len.defined_bits()? as u64 {
        len @ ..=MAX_COPIED_BYTES => Ok(Type::Array(len, Type::Integer(8).into())),
        len => unmodelled(format_args!("a copy of {len} bytes")),
    }
}

/// Reads IGC's `AtomicOp`. The second result is the operand, if the operation implies one.
fn numbered_atomic(code: u128) -> Result<(Combination, Option<u128>)> {
    use Combination::*;
    Ok(match code {
        0 => (Add, None),
        1 => (Subtract, None),
        2 => (Add, Some(1)),
        3 => (Subtract, Some(1)),
        6 => (Exchange, None),
        8 => (And, None),
        9 => (Or, None),
        10 => (Xor, None),
        11 => (SignedMinimum, None),
        12 => (SignedMaximum, None),
        13 => (UnsignedMaximum, None),
        14 => (UnsignedMinimum, None),
        _ => return unmodelled(format_args!("the atomic operation {code}")),
    })
}

/// Reads a name such as `atomic_min_global_u32`.
fn named_atomic(name: &str) -> Result<(Combination, Option<u128>)> {
    use Combination::*;
    let parts: Vec<&str> = name.split('_').collect();
    Ok(match parts[..] {
        [_, _, _, "f16" | "f32" | "f64"] => return unmodelled(name),
        [_, "add", ..] => (Add, None),
        [_, "sub", ..] => (Subtract, None),
        [_, "inc", ..] => (Add, Some(1)),
        [_, "dec", ..] => (Subtract, Some(1)),
        [_, "xchg", ..] => (Exchange, None),
        [_, "and", ..] => (And, None),
        [_, "or", ..] => (Or, None),
        [_, "xor", ..] => (Xor, None),
        [_, "min", _, "u16" | "u32" | "u64"] => (UnsignedMinimum, None),
        [_, "max", _, "u16" | "u32" | "u64"] => (UnsignedMaximum, None),
        [_, "min", ..] => (SignedMinimum, None),
        [_, "max", ..] => (SignedMaximum, None),
        _ => return unmodelled(name),
    })
}

//! The values of LLVM IR.

use super::types::Type;
use crate::integer::truncate;
use crate::memory::Memory;
use crate::stop::{Result, Stop, unmodelled};

#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    /// An integer, a pointer, or the bits of a float.
    Bits(u128),
    /// A scalar that is poison.
    Poison,
    /// A vector, an array or a struct. The result of a `void` call has no parts.
    Parts(Vec<Value>),
}

impl Value {
    pub const VOID: Self = Self::Parts(Vec::new());

    /// Makes a value of any type, each scalar of which has the low bits of `bits`, or is poison.
    pub fn filled(ty: &Type, bits: Option<u128>) -> Self {
        match ty.parts() {
            Some(parts) => {
                let parts = parts.iter().map(|(part, _)| Self::filled(part, bits));
                Self::Parts(parts.collect())
            }
            None => bits.map(|bits| truncate(bits, ty.width())).into(),
        }
    }

    pub fn from_numbers(numbers: impl IntoIterator<Item: Into<u128>>) -> Self {
        let numbers = numbers.into_iter();
        Self::Parts(numbers.map(|number| Self::Bits(number.into())).collect())
    }

    pub fn bits(&self) -> Option<u128> {
        match self {
            Self::Bits(bits) => Some(*bits),
            _ => None,
        }
    }

    /// Returns the bits of a scalar that must not be poison, such as an address or a condition.
    pub fn defined_bits(&self) -> Result<u128> {
        match self {
            Self::Bits(bits) => Ok(*bits),
            Self::Poison => Err(Stop::Undefined),
            Self::Parts(_) => unmodelled("a vector in place of a scalar"),
        }
    }

    pub fn parts(&self) -> &[Self] {
        match self {
            Self::Parts(parts) => parts,
            _ => &[],
        }
    }

    /// Lists every scalar, with `None` for poison.
    pub fn scalars(&self) -> Vec<Option<u128>> {
        match self {
            Self::Parts(parts) => parts.iter().flat_map(Self::scalars).collect(),
            scalar => vec![scalar.bits()],
        }
    }

    pub fn has_poison(&self) -> bool {
        self.scalars().contains(&None)
    }

    /// Applies a function to each element of the operands, of which some may be scalars. Poison in
    /// an operand gives poison, and so does a result of `None`.
    pub fn map(operands: &[Self], function: &dyn Fn(&[u128]) -> Option<u128>) -> Self {
        let len = operands.iter().map(|operand| operand.parts().len()).max();
        if let Some(len @ 1..) = len {
            let element = |index: usize| {
                let column = operands
                    .iter()
                    .map(|operand| operand.parts().get(index).unwrap_or(operand).clone());
                Self::map(&Vec::from_iter(column), function)
            };
            return Self::Parts((0..len).map(element).collect());
        }
        let scalars: Option<Vec<u128>> = operands.iter().map(Self::bits).collect();
        scalars.and_then(|scalars| function(&scalars)).into()
    }

    /// Gives the same bits another type. The members of a struct follow each other with no gaps.
    pub fn reinterpret(&self, from: &Type, to: &Type) -> Self {
        let mut bits = Vec::new();
        self.append_bits(from, &mut bits);
        Self::from_bits(to, &mut bits.into_iter())
    }

    /// Makes a scalar or a vector of little-endian bytes.
    pub fn from_bytes(ty: &Type, bytes: &[u8]) -> Self {
        let bit = |index: usize| Some(bytes[index / 8] >> (index % 8) & 1 == 1);
        Self::from_bits(ty, &mut (0..8 * bytes.len()).map(bit))
    }

    fn append_bits(&self, ty: &Type, bits: &mut Vec<Option<bool>>) {
        match ty.parts() {
            Some(parts) => {
                for (part, (part_type, _)) in self.parts().iter().zip(parts) {
                    part.append_bits(part_type, bits);
                }
            }
            None => {
                let bit = |index| self.bits().map(|all| all >> index & 1 == 1);
                bits.extend((0..ty.width()).map(bit));
            }
        }
    }

    fn from_bits(ty: &Type, bits: &mut dyn Iterator<Item = Option<bool>>) -> Self {
        if let Some(parts) = ty.parts() {
            let parts = parts.iter().map(|(part, _)| Self::from_bits(part, bits));
            return Self::Parts(parts.collect());
        }
        let mut scalar = Some(0);
        for (index, bit) in (0..ty.width()).zip(bits) {
            scalar = scalar
                .zip(bit)
                .map(|(low, bit)| low | u128::from(bit) << index);
        }
        scalar.into()
    }

    pub fn load(ty: &Type, memory: &Memory, address: u64) -> Self {
        let Some(parts) = ty.parts() else {
            let bits = memory.read(address, ty.stored_size());
            return bits.map(|bits| truncate(bits, ty.width())).into();
        };
        let load = |&(part, offset)| Self::load(part, memory, address.wrapping_add(offset));
        Self::Parts(parts.iter().map(load).collect())
    }

    pub fn store(&self, ty: &Type, memory: &mut Memory, address: u64) {
        let Some(parts) = ty.parts() else {
            return memory.write(address, ty.stored_size(), self.bits());
        };
        for (part, (part_type, offset)) in self.parts().iter().zip(parts) {
            part.store(part_type, memory, address.wrapping_add(offset));
        }
    }
}

impl From<Option<u128>> for Value {
    fn from(bits: Option<u128>) -> Self {
        bits.map_or(Self::Poison, Self::Bits)
    }
}

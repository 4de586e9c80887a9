//! The registers of one thread, and how operands reach them.

use std::ops::Range;

use super::operand::{Operand, Type, Variable};
use crate::integer::truncate;
use crate::stop::{Result, Stop, unmodelled};

pub struct Registers(Vec<u8>);

impl Registers {
    pub fn new(size: usize, junk: u8) -> Self {
        Self(vec![junk; size])
    }

    fn range(&self, offset: usize, size: usize) -> Result<Range<usize>> {
        let end = offset.checked_add(size).filter(|&end| end <= self.0.len());
        Ok(offset..end.ok_or(Stop::Undefined)?)
    }

    pub fn read(&self, offset: usize, size: usize) -> Result<u128> {
        let mut bytes = [0; 16];
        bytes[..size].copy_from_slice(&self.0[self.range(offset, size)?]);
        Ok(u128::from_le_bytes(bytes))
    }

    pub fn write(&mut self, offset: usize, size: usize, bits: u128) -> Result<()> {
        self.write_bytes(offset, &bits.to_le_bytes()[..size])
    }

    pub fn write_bytes(&mut self, offset: usize, bytes: &[u8]) -> Result<()> {
        let range = self.range(offset, bytes.len())?;
        self.0[range].copy_from_slice(bytes);
        Ok(())
    }

    pub fn dword(&self, variable: Variable) -> Result<u32> {
        Ok(self.read(variable.start, Type::DWORD.size())? as u32)
    }

    /// Returns the offset of the element that a channel of the instruction takes.
    pub fn locate(&self, operand: &Operand, channel: usize) -> Result<usize> {
        let (Operand::Direct { region, .. } | Operand::Indirect { region, .. }) = operand else {
            return unmodelled("this kind of operand");
        };
        let (row, column) = (channel / region.width, channel % region.width);
        let element = row * region.vertical.unwrap_or(0) + column * region.horizontal;

        let start = match *operand {
            Operand::Indirect {
                addresses, offset, ..
            } => {
                let index = if region.vertical.is_none() { row } else { 0 };
                let size = addresses.ty.size();
                let address = self.read(addresses.start + index * size, size)?;
                (address as usize).wrapping_add_signed(offset)
            }
            Operand::Direct { variable, .. } => variable.start,
            _ => 0,
        };
        Ok(start.wrapping_add(element * operand.ty().size()))
    }

    /// Returns the bits that a channel of the instruction takes from a source.
    pub fn source(&self, operand: &Operand, channel: usize) -> Result<u128> {
        match operand {
            Operand::Immediate(ty, values) => {
                Ok(truncate(values[channel % values.len()], ty.width()))
            }
            Operand::Predicate(variable) => Ok(self.dword(*variable)?.into()),
            Operand::Raw(start) => self.read(*start, Type::DWORD.size()),
            _ => self.read(self.locate(operand, channel)?, operand.ty().size()),
        }
    }
}

//! The surfaces through which a kernel reaches its arguments and its module's data.

use super::{Argument, Launch};
use crate::eu::ExecutionError;
use crate::executable::DataSection;
use crate::memory::{AddressSpace, Surface};
use crate::zeinfo::{ArgumentType, PayloadArgument};

/// The handle of the bindless surface for the payload's entry with this index. A driver may choose
/// any handle that leaves the low bits of an extended descriptor free.
pub fn bindless_handle(entry_index: usize) -> u32 {
    (entry_index as u32 + 1) << 12
}

impl<'a> Launch<'a> {
    /// The data section whose base address the entry asks for, if it asks for one.
    pub(super) fn data_section_for(&self, entry: &PayloadArgument) -> Option<&'a DataSection> {
        let section = |name| self.executable.section(name);
        match entry.arg_type {
            ArgumentType::ConstBase => section(".data.const").or(section(".bss.const")),
            ArgumentType::GlobalBase => section(".data.global").or(section(".bss.global")),
            _ => None,
        }
    }

    /// Returns the surfaces as Intel's driver sets them up, each with its binding table index.
    pub fn binding_table(
        &self,
        flat: &AddressSpace<'a>,
    ) -> Result<Vec<(u8, Surface<'a>)>, ExecutionError> {
        let mut table = Vec::new();
        for binding in &self.kernel.info.binding_table_indices {
            let surface = self.surface_of_pointer(binding.arg_index, flat)?;
            table.push((binding.bti_value, surface));
        }
        for entry in &self.kernel.info.payload_arguments {
            if let Some(index) = entry.bti_value
                && let Ok(index) = u8::try_from(index)
                && let Some(section) = self.data_section_for(entry)
            {
                table.push((index, section.block.surface()));
            }
        }
        Ok(table)
    }

    /// Returns the bindless surfaces, each with its handle.
    pub fn bindless_surfaces(
        &self,
        flat: &AddressSpace<'a>,
    ) -> Result<Vec<(u32, Surface<'a>)>, ExecutionError> {
        let mut surfaces = Vec::new();
        for (index, entry) in self.kernel.info.payload_arguments.iter().enumerate() {
            if !entry.is_bindless() {
                continue;
            }
            let surface = match (entry.arg_index, self.data_section_for(entry)) {
                (Some(arg_index), _) => self.surface_of_pointer(arg_index, flat)?,
                (None, Some(section)) => section.block.surface(),
                (None, None) => Surface::default(),
            };
            surfaces.push((bindless_handle(index), surface));
        }
        Ok(surfaces)
    }

    /// Where the code adds a `buffer_offset`, a pointer's surface is its whole allocation.
    /// Otherwise the surface starts at the pointer.
    fn surface_of_pointer(
        &self,
        arg_index: u16,
        flat: &AddressSpace<'a>,
    ) -> Result<Surface<'a>, ExecutionError> {
        let argument = self.arguments.get(usize::from(arg_index));
        let address = argument.and_then(Argument::address);
        let Some((mapping, offset)) = address.and_then(|address| flat.find(address)) else {
            return Ok(Surface::default());
        };

        let adds_buffer_offset = self.kernel.info.payload_arguments.iter().any(|entry| {
            entry.arg_type == ArgumentType::BufferOffset && entry.arg_index == Some(arg_index)
        });
        if adds_buffer_offset {
            Ok(mapping.surface)
        } else if offset.is_multiple_of(4) {
            Ok(mapping.surface.slice(offset, mapping.surface.size()))
        } else {
            Err(ExecutionError::Unmodelled(format!(
                "a surface that does not start on a dword, as argument {arg_index} needs"
            )))
        }
    }
}

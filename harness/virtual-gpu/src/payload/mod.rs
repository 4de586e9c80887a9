//! The state that a driver prepares for a launch: thread payloads, [`surfaces`], and the buffers
//! behind [`implicit`] arguments.
//!
//! A payload has per-thread data, which are the local ids, and cross-thread data, laid out as the
//! kernel's `payload_arguments` say. Tiger Lake puts both in the registers from r1, in that order.
//! Later GPUs put only the start of the cross-thread data there, and the kernel loads the rest.

mod implicit;
mod surfaces;

use std::ops::Range;

pub use self::implicit::{ASSERT_HEADER_BYTES, PRINTF_BUFFER_BYTES, PRINTF_HEADER_BYTES};
use crate::eu::ExecutionError;
use crate::executable::{Executable, Kernel};
use crate::memory::{AddressSpace, layout};
use crate::zeinfo::{ArgumentType, PayloadArgument};

/// The alignment of a block of shared local memory whose metadata gives none.
const DEFAULT_SLM_ALIGNMENT: u16 = 16;
/// In memory, the cross-thread data are padded to a multiple of this, whatever a register's size.
const CROSS_THREAD_ALIGNMENT: usize = 32;

/// An argument, as the driver was given it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Argument {
    /// A value, or a pointer's address.
    Bytes(Vec<u8>),
    /// The size of a block of shared local memory.
    Local(u32),
}

impl Argument {
    /// The argument as an address, if it has the size of one.
    pub(crate) fn address(&self) -> Option<u64> {
        let Self::Bytes(bytes) = self else {
            return None;
        };
        bytes[..].try_into().ok().map(u64::from_le_bytes)
    }
}

/// One launch of one kernel.
#[derive(Clone, Copy, Debug)]
pub struct Launch<'a> {
    pub executable: &'a Executable,
    pub kernel: &'a Kernel,
    pub arguments: &'a [Argument],
    pub group_count: [u32; 3],
    pub group_size: [u32; 3],
    pub global_offset: [u32; 3],
}

/// What one thread is given.
#[derive(Default)]
pub struct ThreadPayload {
    /// The registers from r1.
    pub registers: Vec<u8>,
    /// What lies at the address in r0.0.
    pub indirect_data: Vec<u8>,
}

/// A work-group's shared local memory: the kernel's own variables, and then the arguments' blocks.
pub struct SlmLayout {
    /// The offset that the kernel is given for each local argument, and 0 for any other.
    argument_offsets: Vec<u64>,
    pub total_bytes: u64,
}

impl<'a> Launch<'a> {
    fn simd_size(&self) -> u32 {
        self.kernel.info.execution_env.simd_size
    }

    fn work_items_per_group(&self) -> u32 {
        self.group_size.iter().product()
    }

    pub fn threads_per_group(&self) -> u32 {
        self.work_items_per_group().div_ceil(self.simd_size())
    }

    /// The work-items that a thread runs, counted within the group with x fastest.
    pub fn work_items_of_thread(&self, thread: u32) -> Range<u32> {
        let first = thread * self.simd_size();
        first..self.work_items_per_group().min(first + self.simd_size())
    }

    fn global_size(&self) -> [u32; 3] {
        [0, 1, 2].map(|axis| self.group_count[axis].wrapping_mul(self.group_size[axis]))
    }

    fn work_dimensions(&self) -> u8 {
        let [_, y, z] = self.global_size();
        if z > 1 {
            3
        } else if y > 1 {
            2
        } else {
            1
        }
    }

    pub fn slm_layout(&self) -> SlmLayout {
        let mut argument_offsets = vec![0; self.arguments.len()];
        let environment = &self.kernel.info.execution_env;
        let own_bytes = u64::from(environment.slm_size);
        let (mut end, added_by_code) = if environment.driver_adds_slm_size() {
            (own_bytes, 0)
        } else {
            (0, own_bytes)
        };
        for (index, argument) in self.arguments.iter().enumerate() {
            if let Argument::Local(bytes) = *argument {
                let start = end.next_multiple_of(self.slm_alignment(index).into());
                argument_offsets[index] = start;
                end = start + u64::from(bytes);
            }
        }
        SlmLayout {
            argument_offsets,
            total_bytes: added_by_code + end,
        }
    }

    fn slm_alignment(&self, argument_index: usize) -> u16 {
        let entries = &self.kernel.info.payload_arguments;
        let entry = entries
            .iter()
            .find(|entry| entry.argument_index() == Some(argument_index));
        match entry.and_then(|entry| entry.slm_alignment) {
            None | Some(0) => DEFAULT_SLM_ALIGNMENT,
            Some(alignment) => alignment,
        }
    }

    /// Builds the payload of the thread with this index in its group.
    pub fn thread_payload(
        &self,
        thread: u32,
        private_base: u64,
        ids_of_group: &[u8],
        flat: &AddressSpace,
    ) -> Result<ThreadPayload, ExecutionError> {
        let hardware = self.kernel.program.hardware;
        let cross_thread = self.cross_thread_data(private_base, flat)?;
        let mut payload = ThreadPayload::default();
        if hardware.architecture.loads_own_payload {
            let inline_bytes = self.kernel.info.execution_env.inline_data_payload_size as usize;
            let (inline, rest) = cross_thread.split_at(inline_bytes.min(cross_thread.len()));
            payload.registers = inline.to_vec();
            payload.indirect_data = self.indirect_data(rest, ids_of_group);
        } else {
            // r1 is reserved even if the kernel asks for no local ids.
            payload.registers = self.per_thread_data(thread);
            let length = payload.registers.len().max(hardware.register_bytes());
            payload.registers.resize(length, 0);
            payload.registers.extend(cross_thread);
        }

        if hardware.register_bytes() + payload.registers.len() > hardware.general_bytes() {
            return Err(ExecutionError::Unmodelled(
                "arguments that do not fit the registers".to_owned(),
            ));
        }
        Ok(payload)
    }

    fn cross_thread_data(
        &self,
        private_base: u64,
        flat: &AddressSpace,
    ) -> Result<Vec<u8>, ExecutionError> {
        let slm = self.slm_layout();
        let mut data = Vec::new();
        for (index, entry) in self.kernel.info.payload_arguments.iter().enumerate() {
            let start = usize::from(entry.offset);
            let size = usize::from(entry.size);
            data.resize(data.len().max(start + size), 0);

            let value = if entry.is_bindless() {
                surfaces::bindless_handle(index).to_le_bytes().to_vec()
            } else {
                self.cross_thread_value(entry, &slm, private_base, flat)?
            };
            let length = size.min(value.len());
            data[start..start + length].copy_from_slice(&value[..length]);
        }
        Ok(data)
    }

    /// Builds what a kernel loads from the address in r0.0, where `cross_thread` is the part of the
    /// cross-thread data that is not inline. `PrologEpilog.cpp` in IGC's finalizer reads it.
    fn indirect_data(&self, cross_thread: &[u8], ids_of_group: &[u8]) -> Vec<u8> {
        let mut data = self.implicit_arguments();
        data.resize(self.kernel.cross_thread_offset, 0);
        data.extend(cross_thread);
        data.resize(data.len().next_multiple_of(CROSS_THREAD_ALIGNMENT), 0);
        data.extend(ids_of_group);
        data
    }

    /// The local ids of all the threads of a group, one thread after another.
    pub fn ids_of_group(&self) -> Vec<u8> {
        let threads = 0..self.threads_per_group();
        threads.flat_map(|it| self.per_thread_data(it)).collect()
    }

    /// The local ids of one thread, in as many dimensions as the kernel asks for.
    fn per_thread_data(&self, thread: u32) -> Vec<u8> {
        let entries = &self.kernel.info.per_thread_payload_arguments;
        let wanted_bytes: usize = entries.iter().map(|entry| usize::from(entry.size)).sum();
        let register_bytes = self.kernel.program.hardware.register_bytes();
        let mut ids = self.local_ids(thread, register_bytes);
        ids.truncate(wanted_bytes);
        ids.resize(wanted_bytes.next_multiple_of(register_bytes), 0);
        ids
    }

    /// All the x ids of one thread as words, then the y ids, then the z ids. Each dimension fills
    /// whole registers of the given size.
    fn local_ids(&self, thread: u32, register_bytes: usize) -> Vec<u8> {
        let dimension_bytes =
            (size_of::<u16>() * self.simd_size() as usize).next_multiple_of(register_bytes);
        let mut ids = Vec::new();
        let mut stride = 1;
        for size in self.group_size {
            for item in self.work_items_of_thread(thread) {
                let id = (item / stride % size) as u16;
                ids.extend_from_slice(&id.to_le_bytes());
            }
            ids.resize(ids.len().next_multiple_of(dimension_bytes), 0);
            stride *= size;
        }
        ids
    }

    /// The bytes of one entry of the cross-thread data. The caller cuts them to the entry's size.
    fn cross_thread_value(
        &self,
        entry: &PayloadArgument,
        slm: &SlmLayout,
        private_base: u64,
        flat: &AddressSpace,
    ) -> Result<Vec<u8>, ExecutionError> {
        use ArgumentType::*;

        let qword = |value: u64| value.to_le_bytes().to_vec();
        let argument = entry
            .argument_index()
            .and_then(|index| Some((index, self.arguments.get(index)?)));
        Ok(match (&entry.arg_type, argument) {
            (LocalSize | EnqueuedLocalSize, _) => as_dwords(self.group_size),
            (GroupCount, _) => as_dwords(self.group_count),
            (GlobalSize, _) => as_dwords(self.global_size()),
            (GlobalIdOffset, _) => as_dwords(self.global_offset),
            (WorkDimensions, _) => qword(self.work_dimensions().into()),
            (PrintfBuffer, _) => qword(layout::PRINTF),
            (AssertBuffer, _) => qword(layout::ASSERT),
            (ImplicitArgBuffer, _) => qword(layout::IMPLICIT_ARGUMENTS),
            (PrivateBaseStateless, _) => qword(private_base),
            (ConstBase | GlobalBase, _) => {
                let section = self.data_section_for(entry);
                qword(section.map_or(0, |section| section.address))
            }
            (ArgBypointer, Some((index, Argument::Local(_)))) => qword(slm.argument_offsets[index]),
            (ArgBypointer | BufferAddress | ArgByvalue, Some((_, Argument::Bytes(bytes)))) => {
                let part = bytes.get(entry.offset_in_argument()..);
                part.unwrap_or_default().to_vec()
            }
            (BufferOffset, Some((_, argument))) => {
                let target = argument.address().and_then(|address| flat.find(address));
                qword(target.map_or(0, |(_, offset)| offset))
            }
            (Other(name), _) => {
                let feature = format!("the implicit argument {name}");
                return Err(ExecutionError::Unmodelled(feature));
            }
            (other, _) => {
                let feature = format!("this form of the argument {other:?}");
                return Err(ExecutionError::Unmodelled(feature));
            }
        })
    }
}

fn as_dwords(values: [u32; 3]) -> Vec<u8> {
    values.map(u32::to_le_bytes).as_flattened().to_vec()
}

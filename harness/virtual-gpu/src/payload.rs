//! The state that a driver prepares for a launch: thread payloads, the binding table, and the
//! buffers behind implicit arguments.
//!
//! A thread's payload starts at r1. First comes the per-thread data, which is the local ids. Then
//! comes the cross-thread data, laid out as the kernel's `payload_arguments` say.

use std::ops::Range;

use crate::eu::ExecutionError;
use crate::executable::{DataSection, Executable, Kernel};
use crate::isa::{REGISTER_BYTES, RegisterFile};
use crate::memory::{AddressSpace, Block, Surface, layout};
use crate::zeinfo::{ArgumentType, PayloadArgument};

/// The alignment of a block of shared local memory whose metadata gives none.
const DEFAULT_SLM_ALIGNMENT: u16 = 16;

/// The code that IGC generates keeps its writes within this size.
pub const PRINTF_BUFFER_BYTES: usize = 4 << 20;
/// The printf buffer's header is one dword: the offset of the first free byte.
pub const PRINTF_HEADER_BYTES: u32 = 4;
const ASSERT_BUFFER_BYTES: usize = 64 << 10;
/// The assert buffer's header is three dwords: its size, flags, and the first free byte's offset.
const ASSERT_HEADER_BYTES: u32 = 12;
const IMPLICIT_ARGUMENTS_BUFFER_BYTES: usize = 128;

/// An argument, as the driver was given it.
#[derive(Clone, Debug)]
pub enum Argument {
    /// A value, or a pointer's address.
    Bytes(Vec<u8>),
    /// The size of a block of shared local memory.
    Local(u32),
}

impl Argument {
    /// The argument as an address, if it has the size of one.
    pub fn address(&self) -> Option<u64> {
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

/// A work-group's shared local memory: the kernel's own variables, and then the arguments' blocks.
pub struct SlmLayout {
    /// Where each argument's block starts. The entry is 0 for an argument of another kind.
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
        let mut end = u64::from(self.kernel.info.execution_env.slm_size);
        for (index, argument) in self.arguments.iter().enumerate() {
            if let Argument::Local(bytes) = *argument {
                let start = end.next_multiple_of(self.slm_alignment(index).into());
                argument_offsets[index] = start;
                end = start + u64::from(bytes);
            }
        }
        SlmLayout {
            argument_offsets,
            total_bytes: end,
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

    /// Builds the registers from r1 for the thread that runs `work_items`.
    pub fn thread_payload(
        &self,
        work_items: Range<u32>,
        private_base: u64,
        flat: &AddressSpace,
    ) -> Result<Vec<u8>, ExecutionError> {
        let mut payload = self.local_ids(work_items);
        let cross_thread_start = payload.len();
        let slm = self.slm_layout();

        for entry in &self.kernel.info.payload_arguments {
            let start = cross_thread_start + usize::from(entry.offset);
            let size = usize::from(entry.size);
            payload.resize(payload.len().max(start + size), 0);

            let value = self.cross_thread_value(entry, &slm, private_base, flat)?;
            let length = size.min(value.len());
            payload[start..start + length].copy_from_slice(&value[..length]);
        }

        if REGISTER_BYTES + payload.len() > RegisterFile::GENERAL.bytes {
            return Err(ExecutionError::Unmodelled(
                "arguments that do not fit the registers".to_owned(),
            ));
        }
        Ok(payload)
    }

    /// Builds the per-thread data: all the x ids as words, then the y ids, then the z ids. Each
    /// dimension fills whole registers.
    fn local_ids(&self, work_items: Range<u32>) -> Vec<u8> {
        let dimension_bytes =
            (size_of::<u16>() * self.simd_size() as usize).next_multiple_of(REGISTER_BYTES);
        let mut ids = Vec::new();
        let mut stride = 1;
        for size in self.group_size {
            for item in work_items.clone() {
                let id = (item / stride % size) as u16;
                ids.extend_from_slice(&id.to_le_bytes());
            }
            ids.resize(ids.len().next_multiple_of(dimension_bytes), 0);
            stride *= size;
        }

        // A kernel may ask for fewer dimensions. r1 is reserved even if it asks for none.
        let entries = &self.kernel.info.per_thread_payload_arguments;
        let wanted_bytes: usize = entries.iter().map(|entry| usize::from(entry.size)).sum();
        ids.truncate(wanted_bytes);
        ids.resize(wanted_bytes.max(1).next_multiple_of(REGISTER_BYTES), 0);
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

    /// Allocates the buffers that the driver adds for this kernel, each with its address.
    pub fn implicit_buffers(&self) -> Vec<(u64, Block)> {
        let mut buffers = Vec::new();
        let mut add_buffer = |address, size, contents: &[u8]| {
            if let Some(block) = Block::zeroed(size) {
                block.surface().write(contents);
                buffers.push((address, block));
            }
        };

        let info = &self.kernel.info;
        if info.has_argument(&ArgumentType::PrintfBuffer) {
            let header = PRINTF_HEADER_BYTES.to_le_bytes();
            add_buffer(layout::PRINTF, PRINTF_BUFFER_BYTES, &header);
        }
        if info.has_argument(&ArgumentType::AssertBuffer) {
            let header = as_dwords([ASSERT_BUFFER_BYTES as u32, 0, ASSERT_HEADER_BYTES]);
            add_buffer(layout::ASSERT, ASSERT_BUFFER_BYTES, &header);
        }
        if info.has_argument(&ArgumentType::ImplicitArgBuffer) {
            add_buffer(
                layout::IMPLICIT_ARGUMENTS,
                IMPLICIT_ARGUMENTS_BUFFER_BYTES,
                &self.implicit_arguments(),
            );
        }
        buffers
    }

    /// Builds `ImplicitArgsV0` of Intel's driver, from which stack-called functions learn about
    /// the launch.
    fn implicit_arguments(&self) -> Vec<u8> {
        const STRUCT_BYTES: u8 = 112;
        const STRUCT_VERSION: u8 = 0;
        // Only later GPUs have a table of local ids.
        const LOCAL_ID_TABLE_POINTER: [u8; 8] = [0; 8];
        const PADDING: [u8; 4] = [0; 4];
        const RAY_TRACING_BUFFER_POINTER: [u8; 8] = [0; 8];

        let fields: &[&[u8]] = &[
            &[STRUCT_BYTES, STRUCT_VERSION],
            &[self.work_dimensions(), self.simd_size() as u8],
            &as_dwords(self.group_size),
            &as_qwords(self.global_size()),
            &layout::PRINTF.to_le_bytes(),
            &as_qwords(self.global_offset),
            &LOCAL_ID_TABLE_POINTER,
            &as_dwords(self.group_count),
            &PADDING,
            &RAY_TRACING_BUFFER_POINTER,
            &layout::ASSERT.to_le_bytes(),
        ];
        fields.concat()
    }

    /// The data section whose base address the entry asks for, if it asks for one.
    fn data_section_for(&self, entry: &PayloadArgument) -> Option<&'a DataSection> {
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

fn as_dwords(values: [u32; 3]) -> Vec<u8> {
    values.map(u32::to_le_bytes).as_flattened().to_vec()
}

fn as_qwords(values: [u32; 3]) -> Vec<u8> {
    let qwords = values.map(|value| u64::from(value).to_le_bytes());
    qwords.as_flattened().to_vec()
}

//! The registers that a thread starts with, laid out as `.input` directives expect them.
//!
//! r0 comes first, then the local ids, and then the cross-thread data that `.ze_info` describes.

use std::ops::Range;

use crate::memory;
use crate::stop::{OrUnmodelled, Result, unmodelled};
use crate::workload::Launch;
use crate::ze_info::{AddressMode, EntryKind, Kernel, PayloadEntry, bindless_handle};

pub struct Payload<'a> {
    pub launch: &'a Launch,
    pub kernel: &'a Kernel,
    pub register_bytes: usize,
}

impl Payload<'_> {
    /// `items` are the indices of the thread's work-items in their group.
    pub fn bytes(&self, [x, y, z]: [u32; 3], thread: u32, items: Range<u32>) -> Result<Vec<u8>> {
        let mut bytes = dwords(&[0, x, thread, 0, 0, 0, y, z]);
        bytes.resize(self.register_bytes, 0);
        bytes.extend(self.local_ids(items));

        // Inline data take a whole register, however short they are.
        let inline_size = self.kernel.execution_env.inline_data_payload_size;
        let gap = inline_size.next_multiple_of(self.register_bytes) - inline_size;
        let cross_thread_start = bytes.len();
        for entry in &self.kernel.payload_arguments {
            let mut value = self.value(entry)?;
            value.resize(entry.size, 0);
            for (offset, byte) in (entry.offset..).zip(value) {
                let index =
                    cross_thread_start + offset + if offset < inline_size { 0 } else { gap };
                bytes.resize(bytes.len().max(index + 1), 0);
                bytes[index] = byte;
            }
        }
        Ok(bytes)
    }

    fn local_ids(&self, items: Range<u32>) -> Vec<u8> {
        let environment = &self.kernel.execution_env;
        let row_bytes = (2 * environment.simd_size as usize).next_multiple_of(self.register_bytes);
        let mut bytes = Vec::new();
        for axis in 0..3 {
            for item in items.clone() {
                bytes.extend((self.launch.local_id(item)[axis] as u16).to_le_bytes());
            }
            bytes.resize((axis + 1) * row_bytes, 0);
        }

        let entries = &self.kernel.per_thread_payload_arguments;
        let wanted: usize = entries.iter().map(|entry| entry.size).sum();
        // Tiger Lake reserves r1 even if the kernel asks for no ids. The only other GPU without
        // inline data is Ponte Vecchio, which has wider registers and reserves nothing.
        let reserves_r1 = environment.inline_data_payload_size == 0 && self.register_bytes == 32;
        let least = usize::from(reserves_r1);
        bytes.resize(wanted.max(least).next_multiple_of(self.register_bytes), 0);
        bytes
    }

    fn value(&self, entry: &PayloadEntry) -> Result<Vec<u8>> {
        let launch = self.launch;
        let index = || entry.arg_index.or_unmodelled("a surface for no argument");
        Ok(match &entry.arg_type {
            _ if entry.addrmode == Some(AddressMode::Bindless) => {
                dwords(&[bindless_handle(index()?)])
            }
            EntryKind::LocalSize | EntryKind::EnqueuedLocalSize => dwords(&launch.group_size),
            EntryKind::GroupCount => dwords(&launch.groups),
            EntryKind::GlobalSize => dwords(&launch.global_size()),
            EntryKind::GlobalIdOffset => dwords(&launch.offset),
            EntryKind::WorkDimensions => dwords(&[launch.dimensions]),
            EntryKind::PrivateBaseStateless => memory::PRIVATE.to_le_bytes().to_vec(),
            EntryKind::ConstBase => memory::CONSTANTS.to_le_bytes().to_vec(),
            EntryKind::BufferOffset | EntryKind::LocalId => Vec::new(),
            EntryKind::ArgBypointer | EntryKind::ArgByvalue | EntryKind::BufferAddress => {
                let bytes = launch.argument_bytes(index()?, self.kernel.execution_env.slm_size);
                let skipped = entry.source_offset.unwrap_or(0).max(0) as usize;
                bytes.into_iter().flatten().skip(skipped).collect()
            }
            EntryKind::Other(name) => {
                return unmodelled(format_args!("the implicit argument {name}"));
            }
        })
    }
}

fn dwords(values: &[u32]) -> Vec<u8> {
    values
        .iter()
        .flat_map(|value| value.to_le_bytes())
        .collect()
}

//! The buffers and the structure that a driver adds to a launch, without being asked.

use super::{Launch, as_dwords};
use crate::memory::{Block, layout};
use crate::zeinfo::ArgumentType;

/// The code that IGC generates keeps its writes within this size.
pub const PRINTF_BUFFER_BYTES: usize = 4 << 20;
/// The printf buffer's header is one dword: the offset of the first free byte.
pub const PRINTF_HEADER_BYTES: u32 = 4;
const ASSERT_BUFFER_BYTES: usize = 64 << 10;
/// The assert buffer's header is three dwords: its size, flags, and the first free byte's offset.
pub const ASSERT_HEADER_BYTES: u32 = 12;
const IMPLICIT_ARGUMENTS_BUFFER_BYTES: usize = 192;
/// The table of local ids is laid out as for registers of this size, on every GPU.
const LOCAL_ID_TABLE_UNIT: usize = 32;

impl Launch<'_> {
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
        if self.kernel.program.hardware.architecture.loads_own_payload {
            let threads = 0..self.threads_per_group();
            let table: Vec<u8> = threads
                .flat_map(|thread| self.local_ids(thread, LOCAL_ID_TABLE_UNIT))
                .collect();
            add_buffer(layout::LOCAL_IDS, table.len(), &table);
        }
        buffers
    }

    /// Builds `ImplicitArgsV0` of Intel's driver, from which stack-called functions learn about
    /// the launch. From Arc on it is `ImplicitArgsV1`, which has further fields after those.
    pub(super) fn implicit_arguments(&self) -> Vec<u8> {
        const VERSION_0_HEADER: [u8; 2] = [112, 0];
        const VERSION_1_HEADER: [u8; 2] = [140, 1];
        const SCRATCH_AND_SYNC_POINTERS: [u8; 16] = [0; 16];
        const PADDING: [u8; 4] = [0; 4];
        const RAY_TRACING_BUFFER_POINTER: [u8; 8] = [0; 8];

        let is_version_1 = self.kernel.program.hardware.architecture.loads_own_payload;
        let (header, local_id_table) = if is_version_1 {
            (VERSION_1_HEADER, layout::LOCAL_IDS)
        } else {
            (VERSION_0_HEADER, 0)
        };
        let fields: &[&[u8]] = &[
            &header,
            &[self.work_dimensions(), self.simd_size() as u8],
            &as_dwords(self.group_size),
            &as_qwords(self.global_size()),
            &layout::PRINTF.to_le_bytes(),
            &as_qwords(self.global_offset),
            &local_id_table.to_le_bytes(),
            &as_dwords(self.group_count),
            &PADDING,
            &RAY_TRACING_BUFFER_POINTER,
            &layout::ASSERT.to_le_bytes(),
        ];
        let mut bytes = fields.concat();
        if is_version_1 {
            bytes.extend(SCRATCH_AND_SYNC_POINTERS);
            bytes.extend(as_dwords(self.group_size));
        }
        bytes
    }
}

fn as_qwords(values: [u32; 3]) -> Vec<u8> {
    let qwords = values.map(|value| u64::from(value).to_le_bytes());
    qwords.as_flattened().to_vec()
}

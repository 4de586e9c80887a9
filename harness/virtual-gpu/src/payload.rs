//! What a driver puts in a thread's registers and binding table before it starts.

use std::ops::Range;

use crate::eu::Fault;
use crate::image::{Image, Kernel};
use crate::isa::{File, REGISTER_BYTES};
use crate::memory::{AddressSpace, Block, Surface, layout};
use crate::zeinfo::{ArgumentType, PayloadArgument};

/// For a block of local memory whose metadata gives no alignment.
const LOCAL_ALIGNMENT: u16 = 16;

/// IGC's code holds its writes to this size.
const PRINTF_BYTES: usize = 4 << 20;
const ASSERT_BYTES: usize = 64 << 10;

/// An argument, as the driver was given it.
#[derive(Clone, Debug)]
pub enum Argument {
    /// A value, or a pointer's address.
    Bytes(Vec<u8>),
    /// The size of a block of local memory.
    Local(u32),
}

impl Argument {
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
    pub image: &'a Image,
    pub kernel: &'a Kernel,
    pub arguments: &'a [Argument],
    pub groups: [u32; 3],
    pub group_size: [u32; 3],
    pub offset: [u32; 3],
}

impl<'a> Launch<'a> {
    /// Where each argument's block of local memory starts, behind the kernel's own, and the size of it all.
    pub fn local_memory(&self) -> (Vec<u64>, u64) {
        let info = &self.kernel.info;
        let mut end = u64::from(info.execution_env.slm_size);
        let starts = self.arguments.iter().enumerate().map(|(index, argument)| {
            let &Argument::Local(bytes) = argument else {
                return 0;
            };
            let piece = info
                .payload_arguments
                .iter()
                .find(|piece| piece.arg_index.map(usize::from) == Some(index));
            let alignment = piece
                .and_then(|piece| piece.slm_alignment)
                .filter(|&alignment| alignment != 0);
            let start = end.next_multiple_of(alignment.unwrap_or(LOCAL_ALIGNMENT).into());
            end = start + u64::from(bytes);
            start
        });
        (starts.collect(), end)
    }

    /// The registers from r1 of the thread whose work-items are `items`, counted within the group with x fastest.
    pub fn registers(
        &self,
        items: Range<u32>,
        private_base: u64,
        flat: &AddressSpace,
    ) -> Result<Vec<u8>, Fault> {
        let mut registers = self.local_ids(items);
        let start = registers.len();
        let (local_starts, _) = self.local_memory();
        for piece in &self.kernel.info.payload_arguments {
            let (offset, size) = (start + usize::from(piece.offset), usize::from(piece.size));
            registers.resize(registers.len().max(offset + size), 0);
            let value = self.value(piece, &local_starts, private_base, flat)?;
            registers[offset..offset + size]
                .iter_mut()
                .zip(value)
                .for_each(|(place, byte)| *place = byte);
        }
        if REGISTER_BYTES + registers.len() > File::GENERAL.bytes {
            return Err(Fault::Unmodelled(
                "arguments that do not fit the registers".to_owned(),
            ));
        }
        Ok(registers)
    }

    /// All the x, then all the y, then all the z, as words; each run fills whole registers. r1 is kept even for none.
    fn local_ids(&self, items: Range<u32>) -> Vec<u8> {
        let (info, [x, y, z]) = (&self.kernel.info, self.group_size);
        let run = (2 * info.execution_env.simd_size as usize).next_multiple_of(REGISTER_BYTES);
        let mut ids = Vec::new();
        for (step, size) in [(1, x), (x, y), (x * y, z)] {
            ids.extend(
                items
                    .clone()
                    .flat_map(|item| ((item / step % size) as u16).to_le_bytes()),
            );
            ids.resize(ids.len().next_multiple_of(run), 0);
        }
        let wanted: usize = info
            .per_thread_payload_arguments
            .iter()
            .map(|piece| usize::from(piece.size))
            .sum();
        ids.resize(wanted, 0);
        ids.resize(wanted.max(1).next_multiple_of(REGISTER_BYTES), 0);
        ids
    }

    fn value(
        &self,
        piece: &PayloadArgument,
        local_starts: &[u64],
        private_base: u64,
        flat: &AddressSpace,
    ) -> Result<Vec<u8>, Fault> {
        let dwords = |values: [u32; 3]| values.into_iter().flat_map(u32::to_le_bytes).collect();
        let qword = |value: u64| value.to_le_bytes().to_vec();
        let argument = piece
            .arg_index
            .map(usize::from)
            .and_then(|index| Some((index, self.arguments.get(index)?)));
        use ArgumentType::*;
        Ok(match (&piece.arg_type, argument) {
            (LocalSize | EnqueuedLocalSize, _) => dwords(self.group_size),
            (GroupCount, _) => dwords(self.groups),
            (GlobalSize, _) => dwords(self.global_size()),
            (GlobalIdOffset, _) => dwords(self.offset),
            (WorkDimensions, _) => qword(self.dimensions().into()),
            (PrintfBuffer, _) => qword(layout::PRINTF),
            (AssertBuffer, _) => qword(layout::ASSERT),
            (ImplicitArgBuffer, _) => qword(layout::IMPLICIT_ARGUMENTS),
            (PrivateBaseStateless, _) => qword(private_base),
            (ConstBase | GlobalBase, _) => {
                qword(self.data_of(piece).map_or(0, |(address, _)| address))
            }
            (ArgBypointer, Some((index, Argument::Local(_)))) => qword(local_starts[index]),
            (ArgBypointer | BufferAddress | ArgByvalue, Some((_, Argument::Bytes(bytes)))) => bytes
                .get(piece.source_offset.unwrap_or(0).max(0) as usize..)
                .unwrap_or_default()
                .to_vec(),
            (BufferOffset, Some((_, argument))) => qword(
                argument
                    .address()
                    .and_then(|address| flat.find(address))
                    .map_or(0, |(_, offset)| offset),
            ),
            (Other(name), _) => {
                return Err(Fault::Unmodelled(format!("the implicit argument {name}")));
            }
            (other, _) => {
                return Err(Fault::Unmodelled(format!(
                    "this form of the argument {other:?}"
                )));
            }
        })
    }

    fn global_size(&self) -> [u32; 3] {
        [0, 1, 2].map(|axis| self.groups[axis].wrapping_mul(self.group_size[axis]))
    }

    fn dimensions(&self) -> u8 {
        self.global_size()
            .iter()
            .rposition(|&size| size > 1)
            .unwrap_or(0) as u8
            + 1
    }

    /// The blocks that the driver adds for this kernel, each with its address. Nobody reads what is printed to them.
    pub fn driver_blocks(&self) -> Vec<(u64, Block)> {
        let assert_header = [ASSERT_BYTES as u32, 0, 12].map(u32::to_le_bytes).concat();
        let blocks = [
            (
                ArgumentType::PrintfBuffer,
                layout::PRINTF,
                PRINTF_BYTES,
                4_u32.to_le_bytes().to_vec(),
            ),
            (
                ArgumentType::AssertBuffer,
                layout::ASSERT,
                ASSERT_BYTES,
                assert_header,
            ),
            (
                ArgumentType::ImplicitArgBuffer,
                layout::IMPLICIT_ARGUMENTS,
                128,
                self.implicit_arguments(),
            ),
        ];
        let wanted = blocks
            .into_iter()
            .filter(|(kind, ..)| self.kernel.info.takes(kind));
        let made = wanted.filter_map(|(_, address, size, start)| {
            Block::zeroed(size)
                .inspect(|block| block.whole().write(&start))
                .map(|block| (address, block))
        });
        made.collect()
    }

    /// What functions that are called on the stack know of the launch: `ImplicitArgsV0` in Intel's driver.
    fn implicit_arguments(&self) -> Vec<u8> {
        const SIZE_AND_VERSION: [u8; 2] = [112, 0];
        let dwords = |values: [u32; 3]| values.map(u32::to_le_bytes).concat();
        let qwords = |values: [u32; 3]| values.map(|value| u64::from(value).to_le_bytes()).concat();
        [
            &SIZE_AND_VERSION[..],
            &[
                self.dimensions(),
                self.kernel.info.execution_env.simd_size as u8,
            ],
            &dwords(self.group_size),
            &qwords(self.global_size()),
            &layout::PRINTF.to_le_bytes(),
            &qwords(self.offset),
            // The table of local ids is for later GPUs.
            &[0; 8],
            &dwords(self.groups),
            // Padding, and a buffer for ray tracing.
            &[0; 12],
            &layout::ASSERT.to_le_bytes(),
        ]
        .concat()
    }

    /// The data section whose base the piece asks for.
    fn data_of(&self, piece: &PayloadArgument) -> Option<(u64, Surface<'a>)> {
        let names = match piece.arg_type {
            ArgumentType::ConstBase => [".data.const", ".bss.const"],
            ArgumentType::GlobalBase => [".data.global", ".bss.global"],
            _ => return None,
        };
        let found = names
            .into_iter()
            .find_map(|wanted| self.image.sections().find(|(name, _)| *name == wanted));
        found.map(|(_, mapping)| (mapping.address, mapping.surface))
    }

    /// The surfaces, as Intel's driver sets them up. Where the code adds a `buffer_offset`, a pointer's surface is its
    /// whole allocation. Otherwise it starts at the pointer.
    pub fn binding_table(&self, flat: &AddressSpace<'a>) -> Result<Vec<(u8, Surface<'a>)>, Fault> {
        let pieces = &self.kernel.info.payload_arguments;
        let pointers = self
            .kernel
            .info
            .binding_table_indices
            .iter()
            .map(|binding| {
                let address = self
                    .arguments
                    .get(usize::from(binding.arg_index))
                    .and_then(Argument::address);
                let adds_offset = |piece: &PayloadArgument| {
                    piece.arg_type == ArgumentType::BufferOffset
                        && piece.arg_index == Some(binding.arg_index)
                };
                let surface = match address.and_then(|address| flat.find(address)) {
                    None => Surface::default(),
                    Some((mapping, _)) if pieces.iter().any(adds_offset) => mapping.surface,
                    Some((mapping, offset)) if offset.is_multiple_of(4) => {
                        mapping.surface.part(offset, mapping.surface.size())
                    }
                    Some(_) => {
                        let what = format!(
                            "a surface that does not start on a dword, as argument {} needs",
                            binding.arg_index
                        );
                        return Err(Fault::Unmodelled(what));
                    }
                };
                Ok((binding.bti_value, surface))
            });
        let data = pieces.iter().filter_map(|piece| {
            Some((u8::try_from(piece.bti_value?).ok()?, self.data_of(piece)?.1))
        });
        pointers.chain(data.map(Ok)).collect()
    }
}

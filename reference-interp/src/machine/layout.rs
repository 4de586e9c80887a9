//! Puts buffers, variables and arguments into memory.

use std::borrow::Cow;
use std::ops::Range;

use super::Mode;
use super::memory::{Allocation, AllocationKind, BUFFER_ALIGNMENT, Memory};
use crate::address_map::AddressMap;
use crate::image::{Image, ImageAccess};
use crate::integer::write_le;
use crate::launch::{Address, Argument, Buffer, StoredAddress};
use crate::outcome::Diagnosis;
use crate::program::{ArgumentBlock, Initializer, Program, Variable};
use crate::race::RaceFilter;
use crate::signature::{AddressSpace, Parameter, Type};
use crate::uncertainty::ByteState;

/// The most private and local memory that a work-group may need, in bytes.
const MAX_BYTES_PER_GROUP: u64 = 1 << 28;

/// The size of a full batch.
#[derive(Clone, Copy)]
pub(crate) struct BatchShape {
    pub groups: usize,
    pub group_size: usize,
}

/// Where a run's buffers lie.
pub(crate) struct Layout {
    pub buffer_addresses: Vec<u64>,
    /// The addresses above the buffers.
    free: AddressMap,
    pointer_size: usize,
    mode: Mode,
}

/// One argument of a launch, with what the kernel says of it.
struct Binding<'a, 'b> {
    /// The argument's position as messages give it, counted from 1.
    number: usize,
    parameter: &'a Parameter,
    argument: &'b Argument,
    block: &'a ArgumentBlock,
}

impl<'a> Binding<'a, '_> {
    fn name(&self) -> Cow<'a, str> {
        match &self.parameter.name {
            Some(name) => Cow::Borrowed(name),
            None => Cow::Owned(format!("#{}", self.number)),
        }
    }
}

impl Layout {
    pub fn new(programs: &[&Program], buffers: &[Buffer], mode: Mode) -> Result<Self, Diagnosis> {
        let pointer_bits = programs.first().map_or(64, |program| program.pointer_bits);
        let mut free = AddressMap::new(pointer_bits);
        for program in programs {
            free.skip_to(program.free_addresses);
        }

        let mut buffer_addresses = Vec::with_capacity(buffers.len());
        for buffer in buffers {
            buffer_addresses.push(reserve(&mut free, buffer.bytes.len() as u64)?);
        }
        Ok(Self {
            buffer_addresses,
            free,
            pointer_size: pointer_bits as usize / 8,
            mode,
        })
    }

    /// The addresses that each buffer takes up, unless addresses are narrower than those of a case.
    pub fn extents(&self, buffers: &[Buffer]) -> Vec<Range<u64>> {
        if self.pointer_size != StoredAddress::SIZE {
            return Vec::new();
        }
        let pairs = self.buffer_addresses.iter().zip(buffers);
        pairs
            .map(|(&start, buffer)| start..start + buffer.bytes.len() as u64)
            .collect()
    }

    /// Memory that holds the buffers with their `stored` addresses, and nothing else yet.
    pub fn initial_memory<'a>(
        &self,
        buffers: &[Buffer<'a>],
        stored: &[StoredAddress],
    ) -> Result<Memory<'a>, Diagnosis> {
        let mut allocations = Vec::with_capacity(buffers.len());
        for (index, buffer) in buffers.iter().enumerate() {
            allocations.push(Allocation::new(
                Cow::Borrowed(buffer.name),
                AllocationKind::Buffer(index),
                AddressSpace::Global,
                self.buffer_addresses[index],
                Cow::Borrowed(buffer.bytes),
            ));
        }
        if !stored.is_empty() && self.pointer_size != StoredAddress::SIZE {
            return Err(Diagnosis::unsupported(
                "a buffer holds addresses of 64 bits, and those of the module have 32".into(),
            ));
        }

        for &StoredAddress { at, target } in stored {
            let offset = at.offset as usize;
            let has_room = |buffer: &&mut Allocation| {
                offset.saturating_add(StoredAddress::SIZE) <= buffer.size
            };
            let Some(buffer) = allocations.get_mut(at.buffer).filter(has_room) else {
                return Err(Diagnosis::invalid_call(format!(
                    "buffer {} has no room for an address at byte {offset}",
                    at.buffer
                )));
            };
            let address = self.resolve(target)?;
            write_le(buffer.bytes.to_mut(), offset, StoredAddress::SIZE, address);
            self.mark_address(buffer, offset, BUFFER_ALIGNMENT);
        }
        Ok(Memory { allocations })
    }

    /// The bytes of private and local memory that one group needs.
    pub fn bytes_per_group(program: &Program, arguments: &[Argument], group_size: u64) -> u64 {
        let mut total: u64 = 0;
        for variable in &program.variables {
            total = total.saturating_add(match variable.space {
                AddressSpace::Private => variable.size * group_size,
                AddressSpace::Local => variable.size,
                _ => 0,
            });
        }
        for argument in arguments {
            if let Argument::Local { bytes } = argument {
                total = total.saturating_add(*bytes);
            }
        }
        total
    }

    /// Replaces what belonged to the last launch with the variables and arguments of this one.
    /// Buffers and program-scope variables keep their contents.
    pub fn prepare_launch<'a>(
        &self,
        memory: &mut Memory<'a>,
        program: &'a Program,
        parameters: &'a [Parameter],
        arguments: &[Argument],
        batch: BatchShape,
    ) -> Result<(), Diagnosis> {
        let needed = Self::bytes_per_group(program, arguments, batch.group_size as u64);
        if needed > MAX_BYTES_PER_GROUP {
            return Err(Diagnosis::unsupported(format!(
                "a work-group needs {needed} bytes of private and local memory; the limit is \
                 {MAX_BYTES_PER_GROUP}"
            )));
        }
        if parameters.len() != arguments.len() {
            return Err(Diagnosis::invalid_call(format!(
                "the kernel takes {} arguments, not {}",
                parameters.len(),
                arguments.len()
            )));
        }

        memory.allocations.retain(|allocation| {
            !allocation.is_instanced() && allocation.kind != AllocationKind::Argument
        });
        for variable in &program.variables {
            if memory.index_of(variable.address).is_none() {
                memory.insert(self.allocate_variable(variable, batch));
            }
        }

        let mut free = self.free.clone();
        for (index, (parameter, block)) in parameters.iter().zip(&program.arguments).enumerate() {
            let binding = Binding {
                number: index + 1,
                parameter,
                argument: &arguments[index],
                block,
            };
            self.bind_argument(memory, &mut free, &binding, batch)?;
        }

        self.set_buffer_permissions(memory, program, arguments);
        for allocation in &mut memory.allocations {
            // Local memory is of no use unless it is written.
            allocation.race_filter = RaceFilter::default();
            allocation.race_filter.is_enabled = allocation.space == AddressSpace::Local;
        }
        Ok(())
    }

    fn allocate_variable<'a>(&self, variable: &'a Variable, batch: BatchShape) -> Allocation<'a> {
        let size = variable.size as usize;
        let instances = match variable.space {
            AddressSpace::Private => batch.groups * batch.group_size,
            AddressSpace::Local => batch.groups,
            _ => 1,
        };
        let bytes = match &variable.initializer {
            Initializer::Bytes { bytes, .. } => Cow::Borrowed(&bytes[..]),
            Initializer::Undefined | Initializer::Zero => Cow::Owned(vec![0; size * instances]),
        };
        let mut allocation = Allocation::new(
            Cow::Borrowed(&variable.name),
            AllocationKind::Variable,
            variable.space,
            variable.address,
            bytes,
        );
        allocation.size = size;
        allocation.writable = variable.writable;
        allocation.padding = &variable.padding;

        match &variable.initializer {
            // An instanced variable becomes uninitialised whenever its lifetime starts.
            Initializer::Undefined if !allocation.is_instanced() => {
                allocation.make_uninitialised(0..1);
            }
            Initializer::Bytes { pointers, .. } => {
                mark_padding(&mut allocation, &variable.padding);
                for &offset in pointers {
                    self.mark_address(&mut allocation, offset, 1);
                }
            }
            Initializer::Undefined | Initializer::Zero => {}
        }
        allocation
    }

    /// Fills the block from which the kernel fetches an argument.
    fn bind_argument<'a>(
        &self,
        memory: &mut Memory<'a>,
        free: &mut AddressMap,
        binding: &Binding<'a, '_>,
        batch: BatchShape,
    ) -> Result<(), Diagnosis> {
        let ty = &binding.parameter.ty;
        let pointer_space = match ty {
            Type::Pointer { space, .. } => Some(*space),
            _ => None,
        };

        let is_handle = matches!(ty, Type::Image(_) | Type::Sampler);

        let mut bytes = vec![0; ty.size() as usize];
        // Each address that the argument holds, after its offset in `bytes`.
        let mut addresses = Vec::new();
        match (binding.argument, pointer_space) {
            (Argument::Null, Some(_)) => {}
            (Argument::Image(image), _) if *ty == Type::Image(image.ty) => {
                self.check_image(memory, image, binding)?;
                bytes.copy_from_slice(&(binding.number as u64).to_le_bytes());
            }
            (Argument::Sampler(sampler), _) if *ty == Type::Sampler => {
                bytes.copy_from_slice(&sampler.handle().to_le_bytes());
            }
            (&Argument::Pointer(address), Some(space)) if space != AddressSpace::Local => {
                check_alignment(address, binding)?;
                addresses.push((0, self.resolve(address)?));
            }
            (&Argument::Local { bytes: size }, Some(AddressSpace::Local)) => {
                let address = reserve(free, size)?;
                memory.insert(allocate_local(binding, address, size as usize, batch));
                addresses.push((0, address));
            }
            (
                Argument::Value {
                    bytes: given_bytes,
                    addresses: given_addresses,
                },
                None,
            ) if given_bytes.len() == bytes.len() && !is_handle => {
                bytes.copy_from_slice(given_bytes);
                for &(offset, address) in given_addresses {
                    addresses.push((offset, self.resolve(address)?));
                }
            }
            _ => {
                return Err(Diagnosis::invalid_call(format!(
                    "argument {} does not fit its parameter, a {ty}",
                    binding.number
                )));
            }
        }

        let mut allocation = Allocation::new(
            binding.name(),
            AllocationKind::Argument,
            AddressSpace::Constant,
            binding.block.address,
            Cow::Owned(bytes),
        );
        for (offset, address) in addresses {
            if offset.saturating_add(self.pointer_size) > allocation.size {
                return Err(Diagnosis::invalid_call(format!(
                    "argument {} has no room for an address at byte {offset}",
                    binding.number
                )));
            }
            write_le(
                allocation.bytes.to_mut(),
                offset,
                self.pointer_size,
                address,
            );
            self.mark_address(&mut allocation, offset, BUFFER_ALIGNMENT);
        }
        mark_padding(&mut allocation, &binding.block.padding);
        memory.insert(allocation);
        Ok(())
    }

    fn check_image(
        &self,
        memory: &Memory,
        image: &Image,
        binding: &Binding,
    ) -> Result<(), Diagnosis> {
        let address = self.buffer_addresses.get(image.buffer);
        let index = address.and_then(|&address| memory.index_of(address));
        if index.is_some_and(|index| image.fits(memory.allocations[index].size)) {
            return Ok(());
        }
        Err(Diagnosis::invalid_call(format!(
            "the size and the format of argument {} do not fit its buffer and its parameter",
            binding.number
        )))
    }

    /// In the interval run, makes the bits of a stored address open, but for those that its
    /// alignment fixes.
    fn mark_address(&self, allocation: &mut Allocation, offset: usize, alignment: u64) {
        if self.mode == Mode::Interval {
            let shadow = allocation.shadow_mut();
            shadow.fill(offset..offset + self.pointer_size, ByteState::Address);
            shadow.bits[offset] = !(alignment - 1) as u8;
        }
    }

    /// The machine's address for a place in a buffer.
    fn resolve(&self, address: Address) -> Result<u64, Diagnosis> {
        match self.buffer_addresses.get(address.buffer) {
            Some(base) => Ok(base.wrapping_add(address.offset)),
            None => Err(Diagnosis::invalid_call(format!(
                "an address names buffer {}, of {}",
                address.buffer,
                self.buffer_addresses.len()
            ))),
        }
    }

    /// Makes read-only each buffer that is passed only to parameters that promise not to write it,
    /// and marks those that are images.
    fn set_buffer_permissions(
        &self,
        memory: &mut Memory,
        program: &Program,
        arguments: &[Argument],
    ) {
        // A buffer that is not passed at all has `None` here.
        let mut writable = vec![None; self.buffer_addresses.len()];
        let mut images = vec![None; self.buffer_addresses.len()];
        for (argument, block) in arguments.iter().zip(&program.arguments) {
            match argument {
                Argument::Pointer(address) => {
                    *writable[address.buffer].get_or_insert(false) |= !block.attributes.unwritten;
                }
                Argument::Value { addresses, .. } => {
                    for (_, address) in addresses {
                        writable[address.buffer] = Some(true);
                    }
                }
                Argument::Image(image) => {
                    let is_written = image.ty.access != ImageAccess::ReadOnly;
                    *writable[image.buffer].get_or_insert(false) |= is_written;
                    images[image.buffer] = Some(*image);
                }
                Argument::Null | Argument::Local { .. } | Argument::Sampler(_) => {}
            }
        }

        for allocation in &mut memory.allocations {
            if let AllocationKind::Buffer(index) = allocation.kind {
                allocation.writable = writable[index].unwrap_or(true);
                allocation.image = images[index];
            }
        }
    }
}

/// The local memory that an argument asks for.
fn allocate_local<'a>(
    binding: &Binding<'a, '_>,
    address: u64,
    size: usize,
    batch: BatchShape,
) -> Allocation<'a> {
    let mut allocation = Allocation::new(
        binding.name(),
        AllocationKind::Argument,
        AddressSpace::Local,
        address,
        Cow::Owned(vec![0; size * batch.groups]),
    );
    allocation.size = size;
    allocation
}

fn mark_padding(allocation: &mut Allocation, padding: &[Range<usize>]) {
    for gap in padding {
        allocation
            .shadow_mut()
            .fill(gap.clone(), ByteState::Padding);
    }
}

fn reserve(free: &mut AddressMap, size: u64) -> Result<u64, Diagnosis> {
    free.reserve(size).ok_or_else(|| {
        Diagnosis::unsupported("the buffers do not fit in the module's address space".into())
    })
}

fn check_alignment(address: Address, binding: &Binding) -> Result<(), Diagnosis> {
    let alignment = binding.block.attributes.alignment;
    if alignment <= 1 || address.offset.is_multiple_of(alignment) {
        return Ok(());
    }
    Err(Diagnosis::undefined(format!(
        "misaligned argument: the parameter `{}` promises an alignment of {alignment} bytes, and \
         is given byte offset {} of its buffer",
        binding.name(),
        address.offset
    )))
}

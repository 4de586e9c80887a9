//! Puts buffers, variables and arguments into memory.

use std::borrow::Cow;

use super::addresses::AddressMap;
use super::memory::{Allocation, BUFFER_ALIGNMENT, Memory, Role, write};
use super::shadow::Note;
use crate::launch::{Address, Argument, Buffer};
use crate::outcome::Diagnosis;
use crate::program::{ArgumentBlock, Initializer, Program, Variable};
use crate::signature::{AddressSpace, Parameter, Type};

/// The most private and local memory of one batch, in bytes.
const MAX_INSTANCED: u64 = 1 << 28;

/// Where a run's buffers lie.
#[derive(Clone)]
pub(crate) struct Layout {
    pub buffers: Vec<u64>,
    /// The addresses above the buffers.
    free: AddressMap,
    /// For the interval run, in which an address's bits are open.
    marks_addresses: bool,
}

impl Layout {
    pub fn new(
        programs: &[&Program],
        buffers: &[Buffer],
        marks_addresses: bool,
    ) -> Result<Self, Diagnosis> {
        let free = AddressMap::new(programs.first().map_or(64, |program| program.pointer_bits));
        let mut free = programs
            .iter()
            .fold(free, |free, program| free.from(program.free_addresses));
        let buffers = buffers
            .iter()
            .map(|buffer| reserve(&mut free, buffer.bytes.len() as u64))
            .collect::<Result<_, _>>()?;
        Ok(Self {
            buffers,
            free,
            marks_addresses,
        })
    }

    pub fn memory<'a>(&self, buffers: &[Buffer<'a>]) -> Memory<'a> {
        let each = |(index, (buffer, &address)): (usize, (&Buffer<'a>, &u64))| {
            Allocation::new(
                buffer.name,
                Role::Buffer(index),
                AddressSpace::Global,
                address,
                Cow::Borrowed(buffer.bytes),
            )
        };
        Memory {
            allocations: buffers
                .iter()
                .zip(&self.buffers)
                .enumerate()
                .map(each)
                .collect(),
        }
    }

    /// The bytes of private and local memory that one group needs.
    pub fn bytes_per_group(program: &Program, arguments: &[Argument], group_size: u64) -> u64 {
        let variables = program
            .variables
            .iter()
            .map(|variable| match variable.space {
                AddressSpace::Private => variable.size * group_size,
                AddressSpace::Local => variable.size,
                _ => 0,
            });
        let locals = arguments.iter().map(|argument| {
            if let Argument::Local { bytes } = argument {
                *bytes
            } else {
                0
            }
        });
        variables.chain(locals).fold(0, u64::saturating_add)
    }

    /// Replaces what belonged to the last launch. Buffers and program-scope variables keep their contents.
    pub fn enter<'a>(
        &self,
        memory: &mut Memory<'a>,
        program: &'a Program,
        parameters: &'a [Parameter],
        arguments: &[Argument],
        (groups, group_size): (usize, usize),
    ) -> Result<(), Diagnosis> {
        let needed = Self::bytes_per_group(program, arguments, group_size as u64);
        if needed > MAX_INSTANCED {
            return Err(Diagnosis::unsupported(format!(
                "a work-group needs {needed} bytes of private and local memory; the limit is {MAX_INSTANCED}"
            )));
        }
        if parameters.len() != arguments.len() {
            return Err(Diagnosis::invalid_call(format!(
                "the kernel takes {} arguments, not {}",
                parameters.len(),
                arguments.len()
            )));
        }
        memory
            .allocations
            .retain(|allocation| !allocation.is_instanced() && allocation.role != Role::Argument);
        for allocation in &mut memory.allocations {
            allocation.screen = Default::default();
            allocation.writable |= matches!(allocation.role, Role::Buffer(_));
        }
        for variable in &program.variables {
            if memory.at(variable.address).is_none() {
                memory.insert(self.variable(variable, program, groups, group_size));
            }
        }
        let mut free = self.free.clone();
        for (number, ((parameter, argument), block)) in parameters
            .iter()
            .zip(arguments)
            .zip(&program.arguments)
            .enumerate()
        {
            let name = || {
                parameter
                    .name
                    .as_deref()
                    .map_or_else(|| Cow::Owned(format!("#{}", number + 1)), Cow::Borrowed)
            };
            let mut bytes = vec![0; parameter.ty.size() as usize];
            let mut addresses = Vec::new();
            match (argument, &parameter.ty) {
                (Argument::Null, Type::Pointer { .. }) => {}
                (Argument::Pointer(address), Type::Pointer { space, .. })
                    if *space != AddressSpace::Local =>
                {
                    check_alignment(*address, block, &name())?;
                    addresses.push((0, self.address(*address)?));
                }
                (
                    &Argument::Local { bytes: size },
                    Type::Pointer {
                        space: AddressSpace::Local,
                        ..
                    },
                ) => {
                    let address = reserve(&mut free, size)?;
                    let local = Allocation::new(
                        name(),
                        Role::Argument,
                        AddressSpace::Local,
                        address,
                        vec![0; size as usize * groups].into(),
                    );
                    memory.insert(Allocation {
                        size: size as usize,
                        ..local
                    });
                    addresses.push((0, address));
                }
                (
                    Argument::Value {
                        bytes: given,
                        addresses: places,
                    },
                    ty,
                ) if given.len() == bytes.len() && !matches!(ty, Type::Pointer { .. }) => {
                    bytes.copy_from_slice(given);
                    addresses = places
                        .iter()
                        .map(|&(offset, address)| Ok((offset, self.address(address)?)))
                        .collect::<Result<_, _>>()?;
                }
                (_, ty) => {
                    return Err(Diagnosis::invalid_call(format!(
                        "argument {} does not fit its parameter, a {ty}",
                        number + 1
                    )));
                }
            }
            let mut allocation = Allocation::new(
                name(),
                Role::Argument,
                AddressSpace::Constant,
                block.address,
                bytes.into(),
            );
            for (offset, address) in addresses {
                let size = program.pointer_bits as usize / 8;
                if offset.saturating_add(size) > allocation.size {
                    return Err(Diagnosis::invalid_call(format!(
                        "argument {} has no room for an address at byte {offset}",
                        number + 1
                    )));
                }
                write(allocation.bytes.to_mut(), offset, size, address);
                self.mark_address(&mut allocation, offset, size, BUFFER_ALIGNMENT);
            }
            block
                .padding
                .iter()
                .for_each(|gap| allocation.shadow_mut().fill(gap.clone(), Note::Padding));
            memory.insert(allocation);
        }
        self.protect(memory, program, arguments);
        memory.allocations.iter_mut().for_each(|allocation| {
            allocation.screen.is_on = allocation.space == AddressSpace::Local
        });
        Ok(())
    }

    fn variable<'a>(
        &self,
        variable: &'a Variable,
        program: &Program,
        groups: usize,
        group_size: usize,
    ) -> Allocation<'a> {
        let size = variable.size as usize;
        let bytes = match (&variable.initializer, variable.space) {
            (Initializer::Bytes { bytes, .. }, _) => Cow::Borrowed(&bytes[..]),
            (_, AddressSpace::Private) => vec![0; size * groups * group_size].into(),
            (_, AddressSpace::Local) => vec![0; size * groups].into(),
            _ => vec![0; size].into(),
        };
        let allocation = Allocation::new(
            &variable.name[..],
            Role::Variable,
            variable.space,
            variable.address,
            bytes,
        );
        let mut allocation = Allocation {
            size,
            writable: variable.writable,
            padding: &variable.padding,
            ..allocation
        };
        match &variable.initializer {
            Initializer::Undefined if !allocation.is_instanced() => allocation.forget(0..1),
            Initializer::Bytes { pointers, .. } => {
                variable
                    .padding
                    .iter()
                    .for_each(|gap| allocation.shadow_mut().fill(gap.clone(), Note::Padding));
                pointers.iter().for_each(|&offset| {
                    self.mark_address(
                        &mut allocation,
                        offset,
                        program.pointer_bits as usize / 8,
                        1,
                    )
                });
            }
            Initializer::Undefined | Initializer::Zero => {}
        }
        allocation
    }

    fn mark_address(
        &self,
        allocation: &mut Allocation,
        offset: usize,
        size: usize,
        alignment: u64,
    ) {
        if self.marks_addresses {
            let shadow = allocation.shadow_mut();
            shadow.fill(offset..offset + size, Note::Address);
            shadow.bits[offset] = !(alignment - 1) as u8;
        }
    }

    fn address(&self, address: Address) -> Result<u64, Diagnosis> {
        let missing = || {
            Diagnosis::invalid_call(format!(
                "an argument names buffer {}, of {}",
                address.buffer,
                self.buffers.len()
            ))
        };
        Ok(self
            .buffers
            .get(address.buffer)
            .ok_or_else(missing)?
            .wrapping_add(address.offset))
    }

    /// Makes read-only each buffer that is passed only to parameters that promise not to write it.
    fn protect(&self, memory: &mut Memory, program: &Program, arguments: &[Argument]) {
        let mut writable = vec![None; self.buffers.len()];
        for (argument, block) in arguments.iter().zip(&program.arguments) {
            match argument {
                Argument::Pointer(address) => {
                    *writable[address.buffer].get_or_insert(false) |= !block.attributes.unwritten
                }
                Argument::Value { addresses, .. } => addresses
                    .iter()
                    .for_each(|(_, address)| writable[address.buffer] = Some(true)),
                _ => {}
            }
        }
        for allocation in &mut memory.allocations {
            if let Role::Buffer(index) = allocation.role {
                allocation.writable = writable[index].unwrap_or(true);
            }
        }
    }
}

fn reserve(free: &mut AddressMap, size: u64) -> Result<u64, Diagnosis> {
    free.reserve(size).ok_or_else(|| {
        Diagnosis::unsupported("the buffers do not fit in the module's address space".into())
    })
}

fn check_alignment(address: Address, block: &ArgumentBlock, name: &str) -> Result<(), Diagnosis> {
    match block.attributes.alignment {
        alignment @ 2.. if !address.offset.is_multiple_of(alignment) => {
            Err(Diagnosis::undefined(format!(
                "misaligned argument: the parameter `{name}` promises an alignment of {alignment} bytes, and is given byte offset {} of its buffer",
                address.offset
            )))
        }
        _ => Ok(()),
    }
}

//! What a work-item is given: its kernel's parameters, and the answers to its queries.
//!
//! IGC adds implicit parameters after the kernel's own, and they are known by their names.

use super::address_space;
use super::instruction::{Function, Parameter};
use super::run::Run;
use super::types::Type;
use super::value::Value;
use crate::memory;
use crate::stop::{OrUnmodelled, Result, unmodelled};
use crate::workload::Position;
use crate::ze_info::bindless_handle;

impl Run<'_, '_> {
    pub(super) fn parameters(&mut self, kernel: &Function, item: Position) -> Result<Vec<Value>> {
        let launch = self.launch;
        let (explicit, implicit) = kernel
            .parameters
            .split_at_checked(launch.arguments.len())
            .or_unmodelled("a kernel that has lost a parameter")?;

        let mut values = Vec::new();
        let mut members = Vec::new();
        let mut pointers = Vec::new();
        for (index, parameter) in explicit.iter().enumerate() {
            let bytes = launch.argument_bytes(index, self.kernel.execution_env.slm_size);
            let bytes = bytes.unwrap_or_default();
            let space = parameter.ty.address_space();
            if matches!(space, Some(address_space::GLOBAL | address_space::CONSTANT)) {
                pointers.push(index);
            }
            values.push(self.explicit_value(parameter, &bytes, &mut members)?);
        }

        let mut members = members.into_iter();
        let mut pointers = pointers.into_iter();
        for parameter in implicit {
            let name = parameter.name[1..].trim_end_matches(|c: char| c.is_ascii_digit());
            let value = if name.starts_with("const_reg_") {
                members.next()
            } else if name == "bindlessOffset" {
                pointers
                    .next()
                    .map(|it| Value::Bits(bindless_handle(it).into()))
            } else {
                self.implicit_value(name, item)
            };
            // Many kernels are given the likes of a buffer for printf, and never use it.
            match value {
                Some(value) => values.push(value),
                None if !kernel.uses(&parameter.name) => values.push(Value::Poison),
                None => return unmodelled(format_args!("the implicit argument {name}")),
            }
        }
        Ok(values)
    }

    /// IGC passes each scalar of a struct as an implicit argument too, so they join `members`.
    fn explicit_value(
        &mut self,
        parameter: &Parameter,
        bytes: &[u8],
        members: &mut Vec<Value>,
    ) -> Result<Value> {
        let ty = parameter.copied_type.as_ref().unwrap_or(&parameter.ty);
        if parameter.copied_type.is_none() && !matches!(ty, Type::Struct { .. } | Type::Array(..)) {
            return Ok(Value::from_bytes(ty, bytes));
        }

        let copy = self.variables.allocate(bytes.len() as u64)?;
        for (address, &byte) in (copy..).zip(bytes) {
            self.memory.set_byte(address, Some(byte));
        }
        let value = Value::load(ty, self.memory, copy);
        members.extend(value.scalars().into_iter().map(Value::from));
        Ok(match parameter.copied_type {
            Some(_) => Value::Bits(copy.into()),
            None => value,
        })
    }

    fn implicit_value(&self, name: &str, item: Position) -> Option<Value> {
        let launch = self.launch;
        let local_id = launch.local_id(item.index);
        let number = |number: u64| Value::Bits(number.into());
        Some(match name {
            "r" => {
                let [x, y, z] = item.group;
                Value::from_numbers([0, x, self.thread_of(item), 0, 0, 0, y, z])
            }
            "payloadHeader" => {
                Value::from_numbers([&launch.offset[..], &launch.group_size, &[0, 0]].concat())
            }
            "globalOffset" => Value::from_numbers(launch.offset),
            "localSize" | "enqueuedLocalSize" => Value::from_numbers(launch.group_size),
            "globalSize" => Value::from_numbers(launch.global_size()),
            "numWorkGroups" => Value::from_numbers(launch.groups),
            "workDim" => number(launch.dimensions.into()),
            "localIdX" => number(local_id[0].into()),
            "localIdY" => number(local_id[1].into()),
            "localIdZ" => number(local_id[2].into()),
            "privateBase" => number(memory::PRIVATE),
            "constBase" => number(memory::CONSTANTS),
            // Each surface starts at its pointer.
            "bufferOffset" => number(0),
            _ => return None,
        })
    }

    /// Answers a call that asks about the work-item or its launch, if it is one.
    pub(super) fn query(&self, name: &str, arguments: &[Value], item: Position) -> Option<u32> {
        let launch = self.launch;
        let local_id = launch.local_id(item.index);
        let along_axis = |values: [u32; 3], beyond: u32| {
            let axis = arguments.first()?.bits()?;
            Some(values.get(axis as usize).copied().unwrap_or(beyond))
        };
        match name {
            "get_group_id" => along_axis(item.group, 0),
            "get_global_offset" => along_axis(launch.offset, 0),
            "get_local_size" | "get_enqueued_local_size" => along_axis(launch.group_size, 1),
            "get_global_size" => along_axis(launch.global_size(), 1),
            "get_num_groups" => along_axis(launch.groups, 1),
            "get_local_id_x" => Some(local_id[0]),
            "get_local_id_y" => Some(local_id[1]),
            "get_local_id_z" => Some(local_id[2]),
            "get_work_dim" => Some(launch.dimensions),
            "get_simd_size" | "simdSize" => Some(self.simd_size()),
            "get_simd_id" | "simdLaneId" | "simdLaneIdReplicate" => {
                Some(item.index % self.simd_size())
            }
            "get_local_thread_id" | "hw_thread_id" | "hw.thread.id" | "hw.thread.id.alloca" => {
                Some(self.thread_of(item))
            }
            _ => None,
        }
    }
}

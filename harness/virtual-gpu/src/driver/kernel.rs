//! Kernel objects, which hold the settings of their next launch.

use std::sync::Arc;

use zediff_level_zero::Code;
use zediff_level_zero::sys::ze_context_handle_t;

use super::memory::Heap;
use super::validate::{ZeResult, require};
use crate::executable::{self, Executable, Parameter};
use crate::payload::Argument;

const NULL_POINTER: [u8; 8] = [0; 8];
/// The required group size of a kernel that requires none.
const ANY_GROUP_SIZE: [u32; 3] = [0; 3];

#[derive(Clone)]
pub struct Kernel {
    pub context: ze_context_handle_t,
    pub executable: Arc<Executable>,
    /// The kernel's index in `executable`.
    index: usize,
    /// Each argument, or `None` until it is set.
    pub arguments: Vec<Option<Argument>>,
    pub group_size: Option<[u32; 3]>,
    pub global_offset: [u32; 3],
    /// The flags that `zeKernelSetIndirectAccess` was given.
    pub indirect_access: u32,
}

impl Kernel {
    pub fn new(context: ze_context_handle_t, executable: Arc<Executable>, index: usize) -> Self {
        let parameter_count = executable.kernels[index].parameters.len();
        Self {
            context,
            executable,
            index,
            arguments: vec![None; parameter_count],
            group_size: None,
            global_offset: [0; 3],
            indirect_access: 0,
        }
    }

    /// The kernel's machine code and metadata.
    pub fn code(&self) -> &executable::Kernel {
        &self.executable.kernels[self.index]
    }

    pub fn set_group_size(&mut self, size: [u32; 3]) -> ZeResult {
        let [x, y, z] = size;
        let work_items = x.saturating_mul(y).saturating_mul(z);
        let suits_device = (1..=self.code().max_group_size()).contains(&work_items);
        let required = self.code().info.execution_env.required_work_group_size;
        let suits_kernel = required == ANY_GROUP_SIZE || required == size;
        require(
            suits_device && suits_kernel,
            Code::ERROR_INVALID_GROUP_SIZE_DIMENSION,
        )?;
        self.group_size = Some(size);
        Ok(())
    }

    /// `value` has `size` bytes, if it is given.
    pub fn set_argument(
        &mut self,
        index: usize,
        size: usize,
        value: Option<&[u8]>,
        heap: &Heap,
    ) -> ZeResult {
        const WRONG_SIZE: Code = Code::ERROR_INVALID_KERNEL_ARGUMENT_SIZE;

        let Some(&parameter) = self.code().parameters.get(index) else {
            return Err(Code::ERROR_INVALID_KERNEL_ARGUMENT_INDEX);
        };
        let argument = match parameter {
            Parameter::Unused => Argument::Bytes(Vec::new()),
            Parameter::Local => {
                require(value.is_none(), Code::ERROR_INVALID_ARGUMENT)?;
                Argument::Local(size.try_into().map_err(|_| WRONG_SIZE)?)
            }
            Parameter::Pointer => {
                require(size == size_of::<u64>(), WRONG_SIZE)?;
                let pointer = Argument::Bytes(value.unwrap_or(&NULL_POINTER).to_vec());
                if let Some(address) = pointer.address()
                    && address != 0
                {
                    heap.check_range(self.context, address, 1)?;
                }
                pointer
            }
            Parameter::Value {
                min_size,
                declared_size,
            } => {
                let bytes = value.ok_or(Code::ERROR_INVALID_ARGUMENT)?;
                let has_declared_size = declared_size.is_none_or(|declared| declared == size);
                require(size >= min_size && has_declared_size, WRONG_SIZE)?;
                Argument::Bytes(bytes.to_vec())
            }
        };
        self.arguments[index] = Some(argument);
        Ok(())
    }
}

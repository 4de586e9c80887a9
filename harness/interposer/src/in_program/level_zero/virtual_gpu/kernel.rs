//! Kernels, and what the program has set for their next launch.

use std::cmp::Reverse;
use std::sync::{Arc, Mutex};

use super::handles::Table;
use super::module::{MODULES, Part};
use super::{ZeResult, require, service};
use crate::in_program::level_zero::api::*;
use crate::in_program::level_zero::modules as tracked;
use crate::in_program::{Handle, lock};
use crate::protocol::virtual_gpu::{self, Parameter, Violation};
use crate::protocol::{self, Argument};

pub(super) static KERNELS: Table<Kernel> = Table::new();

pub(super) struct Kernel {
    pub(super) part: Arc<Part>,
    /// The kernel's place among those of `part`.
    pub(super) index: usize,
    /// How zediff knows its name and its build.
    pub(super) name: protocol::Kernel,
    pub(super) module: tracked::Module,
    pub(super) settings: Mutex<Settings>,
}

#[derive(Clone)]
pub(super) struct Settings {
    pub(super) arguments: Vec<Argument>,
    pub(super) group_size: [u32; 3],
    pub(super) offset: [u32; 3],
    /// The kinds of memory that are all resident for the kernel.
    pub(super) indirect_access: u32,
}

impl Kernel {
    pub(super) fn create(module: Handle, name: String) -> ZeResult<Kernel> {
        let mut parts = MODULES.get(module)?.parts().into_iter();
        let found = parts.find_map(|part| Some((part.position_of(&name)?, part)));
        let Some((index, part)) = found else {
            tracked::note_missing_kernel(module, name);
            return Err(ZE_RESULT_ERROR_INVALID_KERNEL_NAME);
        };
        let is_linked = part.code.missing_import.is_none();
        require(is_linked, ZE_RESULT_ERROR_INVALID_MODULE_UNLINKED)?;

        let code = &part.code.kernels[index];
        let settings = Settings {
            arguments: vec![Argument::Unset; code.parameters.len()],
            group_size: code.required_group_size.unwrap_or([1; 3]),
            offset: [0; 3],
            indirect_access: 0,
        };
        let name = service::run()?.kernel(name);
        Ok(Kernel {
            name: name.ok_or(ZE_RESULT_ERROR_DEVICE_LOST)?,
            module: tracked::find(module).ok_or(ZE_RESULT_ERROR_INVALID_NULL_HANDLE)?,
            settings: Mutex::new(settings),
            part,
            index,
        })
    }

    pub(super) fn code(&self) -> &virtual_gpu::Kernel {
        &self.part.code.kernels[self.index]
    }

    /// Lets a violation pass that concerns one argument.
    pub(super) fn tolerate(&self, violation: Violation, index: usize) {
        service::tolerate(violation, || {
            format!("argument {} of {}", index + 1, self.code().name)
        });
    }

    /// A null value is a zero, as the specification says, or else the size of local memory.
    pub(super) fn set_argument(&self, index: usize, size: usize, value: Option<&[u8]>) -> ZeResult {
        let parameter = self.code().parameters.get(index);
        let parameter = parameter.ok_or(ZE_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_INDEX)?;
        let size = size as u64;
        let argument = match (*parameter, value) {
            (_, None) => Argument::Size(size),
            (Parameter::Local, Some(_)) => {
                self.tolerate(Violation::ValueForLocalMemory, index);
                Argument::Size(size)
            }
            (Parameter::Value(declared), Some(bytes)) => {
                let declared = declared.unwrap_or(size);
                if declared != size {
                    self.tolerate(Violation::ArgumentSize, index);
                }
                let mut bytes = bytes.to_vec();
                bytes.resize(declared.max(size) as usize, 0);
                Argument::Bytes(bytes)
            }
        };
        lock(&self.settings).arguments[index] = argument;
        Ok(())
    }

    pub(super) fn set_group_size(&self, size: [u32; 3]) -> ZeResult {
        let code = self.code();
        let items = size.into_iter().fold(1, u32::saturating_mul);
        let suits_device = (1..=code.max_group_size).contains(&items);
        let suits_kernel = code.required_group_size.is_none_or(|it| it == size);
        require(
            suits_device && suits_kernel,
            ZE_RESULT_ERROR_INVALID_GROUP_SIZE_DIMENSION,
        )?;
        lock(&self.settings).group_size = size;
        Ok(())
    }

    pub(super) fn suggest_group_size(&self, global: [u32; 3]) -> ZeResult<[u32; 3]> {
        require(
            !global.contains(&0),
            ZE_RESULT_ERROR_INVALID_GLOBAL_WIDTH_DIMENSION,
        )?;
        let code = self.code();
        let suggest = || fewest_threads(global, code.max_group_size, code.sub_group_size);
        Ok(code.required_group_size.unwrap_or_else(suggest))
    }
}

/// Chooses, among the groups that divide the work-items evenly, one that needs the fewest hardware
/// threads. Of those it takes the largest, and then the widest.
fn fewest_threads(global: [u32; 3], max_items: u32, sub_group_size: u32) -> [u32; 3] {
    let divisors = |axis: usize, most: u32| {
        let sides = (1..=most.min(global[axis])).rev();
        sides.filter(move |&side| global[axis].is_multiple_of(side))
    };
    let launch_items: u128 = global.into_iter().map(u128::from).product();
    let cost = |group: [u32; 3]| {
        let group_items: u32 = group.iter().product();
        let groups = launch_items / u128::from(group_items);
        let group_threads = group_items.div_ceil(sub_group_size.max(1));
        (groups * u128::from(group_threads), Reverse(group_items))
    };
    let mut best = [1; 3];
    for x in divisors(0, max_items) {
        for y in divisors(1, max_items / x) {
            for z in divisors(2, max_items / (x * y)) {
                if cost([x, y, z]) < cost(best) {
                    best = [x, y, z];
                }
            }
        }
    }
    best
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_suggested_group_divides_the_launch_and_fills_its_threads() {
        for (global, group) in [
            ([1, 1, 1], [1, 1, 1]),
            ([100, 1, 1], [100, 1, 1]),
            ([1 << 20, 1, 1], [512, 1, 1]),
            ([1009, 1, 1], [1, 1, 1]),
            ([4000, 1, 1], [160, 1, 1]),
            ([64, 64, 3], [64, 8, 1]),
        ] {
            assert_eq!(fewest_threads(global, 512, 32), group, "{global:?}");
        }
    }
}

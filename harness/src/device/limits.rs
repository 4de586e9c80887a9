//! Holding a job to what a device offers. A driver is never blamed for what it did not promise.

use rspirv::spirv::Capability;
use zediff_reference::Argument;

use super::{Capabilities, DeviceCall, Job, Stage, guard};
use crate::ir::Interface;

/// SPIR-V extensions that only give hints, or that all of Intel's drivers have.
const COMMON_EXTENSIONS: [&str; 2] = ["SPV_KHR_no_integer_wrap_decoration", "SPV_INTEL_subgroups"];

/// What the job needs and the device lacks. Such a job is not tried.
pub fn lack(job: &Job, device: &Capabilities) -> Option<String> {
    let of_launches = || {
        let largest = job
            .buffers
            .iter()
            .map(|buffer| guard::padded(buffer.bytes.len()) as u64)
            .max();
        let too_large = exceeds(
            "bytes in one allocation, with its guards",
            largest.unwrap_or(0),
            device.max_buffer_bytes,
        );
        too_large.or_else(|| job.calls.iter().find_map(|call| launch_lack(call, device)))
    };
    let of_kernels = job.calls.iter().find_map(|call| kernel_lack(call, device));
    of_kernels.or_else(|| (job.stage == Stage::Run).then(of_launches)?)
}

fn kernel_lack(call: &DeviceCall, device: &Capabilities) -> Option<String> {
    let needs = &*call.needs;
    let sub_groups = needs
        .sub_group_size
        .filter(|size| !device.sub_group_sizes.contains(size));
    let features = [
        (needs.physical32, "32-bit addresses"),
        (needs.f16 && !device.f16, "arithmetic on f16"),
        (needs.f64 && !device.f64, "f64"),
        (
            needs.int64_atomics && !device.int64_atomics,
            "64-bit atomics",
        ),
        (
            needs.float_atomics && !device.float_atomics,
            "atomics on floats",
        ),
        (
            sub_groups.is_some(),
            &format!("sub-groups of {}", sub_groups.unwrap_or(0)),
        ),
    ];
    if let Some((_, feature)) = features.into_iter().find(|(lacking, _)| *lacking) {
        return Some(format!(
            "the kernel needs {feature}, which the device does not offer"
        ));
    }
    let required_items = needs.group_size.map_or(0, |size| {
        size.into_iter().map(u64::from).fold(1, u64::saturating_mul)
    });
    let argument_bytes = call.arguments.iter().map(|argument| match argument {
        Argument::Value { bytes, .. } => bytes.len() as u64,
        _ => size_of::<u64>() as u64,
    });
    exceeds(
        "work-items in a group",
        required_items,
        device.max_items_per_group.into(),
    )
    .or_else(|| {
        exceeds(
            "bytes of work-group memory",
            needs.local_bytes,
            device.max_local_bytes.into(),
        )
    })
    .or_else(|| {
        exceeds(
            "bytes of arguments",
            argument_bytes.sum(),
            device.max_argument_bytes.into(),
        )
    })
}

fn launch_lack(call: &DeviceCall, device: &Capabilities) -> Option<String> {
    let launch = &call.launch;
    if launch.offset != [0; 3] && !device.global_offset {
        return Some("the launch has a global offset, which the device does not offer".to_owned());
    }
    let blocks = call.arguments.iter().map(|argument| {
        if let Argument::Local { bytes } = argument {
            *bytes
        } else {
            0
        }
    });
    let local_bytes = blocks.fold(call.needs.local_bytes, u64::saturating_add);
    let along = |(axis, name): (usize, char)| {
        exceeds(
            &format!("work-items along {name} in a group"),
            launch.group_size[axis].into(),
            device.max_group_size[axis].into(),
        )
        .or_else(|| {
            exceeds(
                &format!("groups along {name}"),
                launch.groups[axis].into(),
                device.max_groups[axis].into(),
            )
        })
    };
    exceeds(
        "work-items in a group",
        launch.items_per_group(),
        device.max_items_per_group.into(),
    )
    .or_else(|| {
        exceeds(
            "bytes of work-group memory",
            local_bytes,
            device.max_local_bytes.into(),
        )
    })
    .or_else(|| "xyz".chars().enumerate().find_map(along))
}

fn exceeds(what: &str, needed: u64, limit: u64) -> Option<String> {
    (needed > limit)
        .then(|| format!("the case needs {needed} {what}, and the device allows {limit}"))
}

/// What the module holds that the device never promised to build. Drivers often do build it, so it is tried.
pub fn beyond_promise(job: &Job, device: &Capabilities) -> Option<String> {
    let needs = &job.calls.first()?.needs;
    if needs.spirv_version > device.spirv_version {
        let ((major, minor), (offered_major, offered_minor)) =
            (needs.spirv_version, device.spirv_version);
        return Some(format!(
            "the module is SPIR-V {major}.{minor}, and the device offers {offered_major}.{offered_minor}"
        ));
    }
    if let Some(extension) = needs
        .extensions
        .iter()
        .find(|name| !COMMON_EXTENSIONS.contains(&name.as_str()))
    {
        return Some(format!(
            "the module uses {extension}, which the device need not offer"
        ));
    }
    // Another kernel of the module may need what this one does not.
    let module = Interface::of(job.spirv)?;
    let optional = [
        (Capability::Float64, device.f64),
        (Capability::Float16, device.f16),
        (Capability::Int64Atomics, device.int64_atomics),
    ];
    let (capability, _) = optional
        .into_iter()
        .find(|&(capability, offered)| !offered && module.declares(capability))?;
    Some(format!(
        "the module declares the capability {capability:?}, which the device does not offer"
    ))
}

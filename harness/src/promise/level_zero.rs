//! What a Level Zero device promises, by that specification's SPIR-V Programming Guide.

use rspirv::spirv::Capability::*;
use rspirv::spirv::Scope;

use super::environment::{Environment, Order, Ordering, shapes};
use crate::device::Capabilities;
use crate::ir::Scalar::{Float, Int};

pub fn environment(device: &Capabilities) -> Environment {
    let mut table = Environment::common(device);
    table.capabilities.extend([Int64, GenericPointer, Groups]);
    // The guide leaves this out, but a kernel cannot require one of the listed sizes without it.
    table.promise_if(!device.sub_group_sizes.is_empty(), SubgroupDispatch);
    table.promise_extension(
        "SPV_INTEL_global_variable_host_access",
        &[GlobalVariableHostAccessINTEL],
    );

    table.group_scopes = vec![Scope::Workgroup, Scope::Subgroup];
    table.barrier_scopes = vec![Scope::Workgroup, Scope::Subgroup];
    table.atomics = every_ordering();
    table.fences = every_ordering();
    add_intel_sub_groups(&mut table);

    if device.has_extension("ZE_extension_subgroups") {
        table.promise_extended_types();
        table.capabilities.extend([
            GroupNonUniform,
            GroupNonUniformVote,
            GroupNonUniformBallot,
            GroupNonUniformArithmetic,
            GroupNonUniformShuffle,
            GroupNonUniformShuffleRelative,
            GroupNonUniformClustered,
        ]);
    }
    if device.has_extension("ZE_extension_linkonce_odr") {
        table.promise_extension("SPV_KHR_linkonce_odr", &[]);
    }
    if device.has_extension("ZE_extension_bfloat16_conversions") {
        table.promise_extension("SPV_INTEL_bfloat16_conversion", &[BFloat16ConversionINTEL]);
    }
    table
}

fn every_ordering() -> Ordering {
    Ordering {
        scopes: vec![
            Scope::CrossDevice,
            Scope::Device,
            Scope::Workgroup,
            Scope::Subgroup,
            Scope::Invocation,
        ],
        orders: vec![
            Order::Relaxed,
            Order::AcquireRelease,
            Order::SequentiallyConsistent,
        ],
    }
}

fn add_intel_sub_groups(table: &mut Environment) {
    table.promise_extension(
        "SPV_INTEL_subgroups",
        &[SubgroupShuffleINTEL, SubgroupBufferBlockIOINTEL],
    );
    for scalar in [Int(8), Int(16), Int(32), Float(32)] {
        table
            .intel_shuffles
            .extend(shapes(scalar, &[1, 2, 4, 8, 16]));
    }
    for scalar in [Int(64), Float(16), Float(64)] {
        table.intel_shuffles.push(scalar.with_lanes(1));
    }
    for scalar in [Int(16), Int(32)] {
        table.intel_blocks.extend(shapes(scalar, &[1, 2, 4, 8]));
    }
}

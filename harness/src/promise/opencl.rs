//! What an OpenCL device promises, by the OpenCL SPIR-V Environment Specification and the
//! specifications of Intel's extensions.
//!
//! The lists of `cl_khr_spirv_queries` are not read. They say what a module may declare, and
//! runtimes list capabilities there whose instructions they lack.

use opencl3::device::{
    CL_DEVICE_ATOMIC_ORDER_ACQ_REL, CL_DEVICE_ATOMIC_ORDER_RELAXED, CL_DEVICE_ATOMIC_ORDER_SEQ_CST,
    CL_DEVICE_ATOMIC_SCOPE_ALL_DEVICES, CL_DEVICE_ATOMIC_SCOPE_DEVICE,
    CL_DEVICE_ATOMIC_SCOPE_WORK_GROUP, CL_DEVICE_ATOMIC_SCOPE_WORK_ITEM,
};
use rspirv::spirv::Capability::{self, *};
use rspirv::spirv::Scope;

use super::environment::{Environment, Order, Ordering, shapes};
use crate::device::{Capabilities, OpenClFeatures};
use crate::ir::Scalar::{Float, Int};

/// What each extension of OpenCL brings: an extension of SPIR-V, if any, and capabilities.
pub const EXTENSIONS: &[(&str, Option<&str>, &[Capability])] = &[
    ("cles_khr_int64", None, &[Int64]),
    (
        "cl_khr_subgroup_non_uniform_vote",
        None,
        &[GroupNonUniform, GroupNonUniformVote],
    ),
    ("cl_khr_subgroup_ballot", None, &[GroupNonUniformBallot]),
    (
        "cl_khr_subgroup_non_uniform_arithmetic",
        None,
        &[GroupNonUniformArithmetic],
    ),
    ("cl_khr_subgroup_shuffle", None, &[GroupNonUniformShuffle]),
    (
        "cl_khr_subgroup_shuffle_relative",
        None,
        &[GroupNonUniformShuffleRelative],
    ),
    (
        "cl_khr_subgroup_clustered_reduce",
        None,
        &[GroupNonUniformClustered],
    ),
    (
        "cl_khr_subgroup_rotate",
        Some("SPV_KHR_subgroup_rotate"),
        &[GroupNonUniformRotateKHR],
    ),
    (
        "cl_khr_work_group_uniform_arithmetic",
        Some("SPV_KHR_uniform_group_instructions"),
        &[GroupUniformArithmeticKHR],
    ),
    (
        "cl_khr_spirv_no_integer_wrap_decoration",
        Some("SPV_KHR_no_integer_wrap_decoration"),
        &[],
    ),
    (
        "cl_khr_spirv_linkonce_odr",
        Some("SPV_KHR_linkonce_odr"),
        &[],
    ),
    (
        "cl_khr_extended_bit_ops",
        Some("SPV_KHR_bit_instructions"),
        &[BitInstructions],
    ),
    (
        "cl_khr_integer_dot_product",
        Some("SPV_KHR_integer_dot_product"),
        &[DotProduct, DotProductInput4x8BitPacked],
    ),
    (
        "cl_khr_expect_assume",
        Some("SPV_KHR_expect_assume"),
        &[ExpectAssumeKHR],
    ),
    (
        "cl_intel_spirv_subgroups",
        Some("SPV_INTEL_subgroups"),
        &[SubgroupShuffleINTEL, SubgroupBufferBlockIOINTEL],
    ),
    (
        "cl_intel_bfloat16_conversions",
        Some("SPV_INTEL_bfloat16_conversion"),
        &[BFloat16ConversionINTEL],
    ),
];

/// OpenCL 3.1 requires what these extensions bring.
const CORE_IN_3_1: [&str; 5] = [
    "cl_khr_subgroup_shuffle",
    "cl_khr_subgroup_shuffle_relative",
    "cl_khr_subgroup_rotate",
    "cl_khr_extended_bit_ops",
    "cl_khr_integer_dot_product",
];

pub fn environment(device: &Capabilities, features: &OpenClFeatures) -> Environment {
    let sub_groups = features.sub_groups
        || device.has_extension("cl_khr_subgroups")
        || device.has_extension("cl_intel_spirv_subgroups");

    let mut table = Environment::common(device);
    table.has_only_input_built_ins = true;
    table.image_write_operands = true;
    table.promise_if(features.embedded_profile.is_none(), Int64);
    table.promise_if(features.generic_pointers, GenericPointer);
    table.promise_if(sub_groups || features.work_group_functions, Groups);
    table.promise_if(sub_groups && features.version >= (2, 2), SubgroupDispatch);
    table.promise_if(features.dot_product_of_vectors, DotProductInput4x8Bit);
    for &(name, spirv_extension, capabilities) in EXTENSIONS {
        let is_core = features.version >= (3, 1) && CORE_IN_3_1.contains(&name);
        if is_core || device.has_extension(name) {
            table.extensions.extend(spirv_extension);
            table.capabilities.extend(capabilities);
        }
    }

    table.barrier_scopes.push(Scope::Workgroup);
    table.atomics = ordering(features.atomic_capabilities);
    table.fences = ordering(features.fence_capabilities);
    table
        .atomics
        .scopes
        .retain(|&scope| scope != Scope::Invocation);
    if features.work_group_functions {
        table.group_scopes.push(Scope::Workgroup);
    }
    if sub_groups {
        table.group_scopes.push(Scope::Subgroup);
        table.barrier_scopes.push(Scope::Subgroup);
        table.fences.scopes.push(Scope::Subgroup);
        if features.version >= (2, 0) {
            table.atomics.scopes.push(Scope::Subgroup);
        }
    }

    if device.has_extension("cl_khr_subgroup_extended_types") {
        table.promise_extended_types();
    }
    if device.has_extension("cl_intel_spirv_subgroups") {
        add_intel_sub_group_types(&mut table, device);
    }
    table
}

/// Reads the bits in which OpenCL reports the scopes and orders of atomics or of fences.
fn ordering(bits: u64) -> Ordering {
    let mut ordering = Ordering::default();
    for (bit, scope) in [
        (CL_DEVICE_ATOMIC_SCOPE_WORK_ITEM, Scope::Invocation),
        (CL_DEVICE_ATOMIC_SCOPE_WORK_GROUP, Scope::Workgroup),
        (CL_DEVICE_ATOMIC_SCOPE_DEVICE, Scope::Device),
        (CL_DEVICE_ATOMIC_SCOPE_ALL_DEVICES, Scope::CrossDevice),
    ] {
        if bits & bit != 0 {
            ordering.scopes.push(scope);
        }
    }
    for (bit, order) in [
        (CL_DEVICE_ATOMIC_ORDER_RELAXED, Order::Relaxed),
        (CL_DEVICE_ATOMIC_ORDER_ACQ_REL, Order::AcquireRelease),
        (
            CL_DEVICE_ATOMIC_ORDER_SEQ_CST,
            Order::SequentiallyConsistent,
        ),
    ] {
        if bits & bit != 0 {
            ordering.orders.push(order);
        }
    }
    ordering
}

fn add_intel_sub_group_types(table: &mut Environment, device: &Capabilities) {
    const SHUFFLE_LANES: &[u32] = &[1, 2, 3, 4, 8, 16];
    const BLOCK_LANES: &[u32] = &[1, 2, 4, 8];

    let shuffles = &mut table.intel_shuffles;
    let blocks = &mut table.intel_blocks;
    shuffles.extend(shapes(Int(32), SHUFFLE_LANES));
    shuffles.extend(shapes(Float(32), SHUFFLE_LANES));
    shuffles.extend([Int(64), Float(16), Float(64)].map(|scalar| scalar.with_lanes(1)));
    blocks.extend(shapes(Int(32), BLOCK_LANES));

    if device.has_extension("cl_intel_subgroups_char") {
        shuffles.extend(shapes(Int(8), SHUFFLE_LANES));
        blocks.extend(shapes(Int(8), &[1, 2, 4, 8, 16]));
        table.more_sub_group_scalars.push(Int(8));
    }
    if device.has_extension("cl_intel_subgroups_short") {
        shuffles.extend(shapes(Int(16), SHUFFLE_LANES));
        blocks.extend(shapes(Int(16), BLOCK_LANES));
    }
    if device.has_extension("cl_intel_subgroups_long") {
        blocks.extend(shapes(Int(64), BLOCK_LANES));
    }
    table.local_blocks = device.has_extension("cl_intel_subgroup_local_block_io");
}

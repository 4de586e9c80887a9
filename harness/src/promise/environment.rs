//! A table of all that one device must accept in a SPIR-V module.

use rspirv::spirv::{Capability, Scope};

use super::requirements::{FLOAT_ATOMICS, Need, Version, needs_of_operand};
use crate::device::{Capabilities, FloatAtomicFlags};
use crate::ir::{Operand, Scalar, Shape};

/// The capabilities that both APIs require of every device.
const COMMON_CAPABILITIES: [Capability; 7] = [
    Capability::Addresses,
    Capability::Float16Buffer,
    Capability::Int16,
    Capability::Int8,
    Capability::Kernel,
    Capability::Linkage,
    Capability::Vector16,
];

/// The capabilities that both APIs require of a device that has images.
const IMAGE_CAPABILITIES: [Capability; 6] = [
    Capability::ImageBasic,
    Capability::LiteralSampler,
    Capability::Sampled1D,
    Capability::Image1D,
    Capability::SampledBuffer,
    Capability::ImageBuffer,
];

/// Intel's extensions for matrices. Its driver lists only the first version of their twins in
/// OpenCL, which promises no SPIR-V, so a device must name these themselves.
const MATRICES: [(&str, &[Capability]); 3] = [
    (
        "SPV_INTEL_subgroup_matrix_multiply_accumulate",
        &[Capability::SubgroupMatrixMultiplyAccumulateINTEL],
    ),
    (
        "SPV_INTEL_tensor_float32_conversion",
        &[Capability::TensorFloat32RoundingINTEL],
    ),
    (
        "SPV_INTEL_2d_block_io",
        &[
            Capability::Subgroup2DBlockIOINTEL,
            Capability::Subgroup2DBlockTransformINTEL,
            Capability::Subgroup2DBlockTransposeINTEL,
        ],
    ),
];

/// What a device must accept. Whatever is not here, it may refuse or get wrong.
#[derive(Default)]
pub struct Environment {
    pub spirv_version: Version,
    pub capabilities: Vec<Capability>,
    pub extensions: Vec<&'static str>,
    /// The execution scopes of the instructions that come with the capability Groups.
    pub group_scopes: Vec<Scope>,
    /// The execution scopes of barriers.
    pub barrier_scopes: Vec<Scope>,
    /// The types of Groups instructions on a sub-group, besides scalars of 32 and 64 bits and half.
    pub more_sub_group_scalars: Vec<Scalar>,
    /// Whether OpGroupBroadcast on a sub-group takes vectors.
    pub vector_broadcasts: bool,
    pub intel_shuffles: Vec<Shape>,
    pub intel_blocks: Vec<Shape>,
    /// Whether Intel's block reads and writes work on local memory too.
    pub local_blocks: bool,
    /// Whether built-in variables must have the storage class Input.
    pub has_only_input_built_ins: bool,
    pub depth_images: bool,
    /// Whether a 3-D image may be written.
    pub written_3d_images: bool,
    /// Whether OpImageWrite may have image operands.
    pub image_write_operands: bool,
    pub float_atomics: FloatAtomicFlags,
    pub atomics: Ordering,
    pub fences: Ordering,
}

/// The memory scopes and orders that atomics or fences may have.
#[derive(Default)]
pub struct Ordering {
    pub scopes: Vec<Scope>,
    pub orders: Vec<Order>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    Relaxed,
    /// Acquire, release or both.
    AcquireRelease,
    SequentiallyConsistent,
}

impl Environment {
    /// Starts a table with what both APIs promise alike.
    pub fn common(device: &Capabilities) -> Self {
        let mut environment = Self {
            spirv_version: device.spirv_version,
            capabilities: COMMON_CAPABILITIES.to_vec(),
            float_atomics: device.float_atomic_flags,
            ..Self::default()
        };
        environment.promise_if(device.f16, Capability::Float16);
        environment.promise_if(device.f64, Capability::Float64);
        environment.promise_if(device.int64_atomics, Capability::Int64Atomics);

        if let Some(images) = &device.images {
            environment.capabilities.extend(IMAGE_CAPABILITIES);
            environment.promise_if(images.has_read_write, Capability::ImageReadWrite);
            environment.depth_images = images.has_depth;
            environment.written_3d_images = images.has_3d_writes;
        }

        let flags = device.float_atomic_flags;
        for (bits, atomic, capability, extension) in FLOAT_ATOMICS {
            if flags.has_global(bits, atomic) || flags.has_local(bits, atomic) {
                environment.promise_extension(extension, &[capability]);
            }
        }

        for (extension, capabilities) in MATRICES {
            if device.has_extension(extension) {
                environment.promise_extension(extension, capabilities);
            }
        }
        environment
    }

    pub fn promise_if(&mut self, is_offered: bool, capability: Capability) {
        if is_offered {
            self.capabilities.push(capability);
        }
    }

    pub fn promise_extension(&mut self, name: &'static str, capabilities: &[Capability]) {
        self.extensions.push(name);
        self.capabilities.extend(capabilities);
    }

    /// Adds the extended types of sub-group instructions, which both APIs define alike.
    pub fn promise_extended_types(&mut self) {
        self.more_sub_group_scalars
            .extend([Scalar::Int(8), Scalar::Int(16)]);
        self.vector_broadcasts = true;
    }

    pub fn has_extension(&self, name: &str) -> bool {
        self.extensions.contains(&name)
    }

    pub fn allows_operand(&self, operand: &Operand) -> bool {
        let needs = needs_of_operand(operand);
        needs.iter().all(|need| self.allows(need))
    }

    /// Whether a module within the promise can meet this need.
    pub fn allows(&self, need: &Need) -> bool {
        match need {
            Need::Capability(any_of) => any_of
                .iter()
                .any(|capability| self.capabilities.contains(capability)),
            Need::VersionOrExtension { since, extensions } => {
                since.is_some_and(|since| since <= self.spirv_version)
                    || extensions.iter().any(|name| self.has_extension(name))
            }
        }
    }
}

/// Lists the types of one scalar with each of these numbers of lanes.
pub fn shapes(scalar: Scalar, lanes: &[u32]) -> impl Iterator<Item = Shape> {
    lanes.iter().map(move |&lanes| scalar.with_lanes(lanes))
}

//! The GPUs that are emulated, and everything in which they differ.
//!
//! The limits are those of Intel's driver, from `hw_info_*.cpp` and `gfx_core_helper_*.cpp` in
//! compute-runtime. The features are those that `ocloc query CL_DEVICE_EXTENSIONS` lists.

use std::fmt;

use serde::{Deserialize, Serialize};

/// A GPU that can be emulated.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum GpuTarget {
    /// Tiger Lake.
    #[default]
    Tgllp,
    /// Arc, of the A series.
    Dg2,
    /// Meteor Lake.
    Mtl,
    /// Arrow Lake H.
    ArlH,
    /// Ponte Vecchio.
    Pvc,
    /// Battlemage.
    Bmg,
    /// Lunar Lake.
    Lnl,
    /// Panther Lake.
    Ptl,
}

impl GpuTarget {
    /// Every target, from the oldest architecture to the newest.
    pub const ALL: &[Self] = &[
        Self::Tgllp,
        Self::Dg2,
        Self::Mtl,
        Self::ArlH,
        Self::Pvc,
        Self::Bmg,
        Self::Lnl,
        Self::Ptl,
    ];

    /// Finds the target that `ocloc` calls by this name.
    pub fn from_name(name: &str) -> Option<Self> {
        let mut targets = Self::ALL.iter().copied();
        targets.find(|target| target.name() == name)
    }

    /// The name that `ocloc` has for the GPU.
    pub fn name(self) -> &'static str {
        self.platform().name
    }

    /// The name that people have for the GPU.
    pub fn product(self) -> &'static str {
        self.platform().product
    }

    /// Whether this is the target that is meant where none is named.
    pub fn is_default(&self) -> bool {
        *self == Self::default()
    }

    /// The sub-group size in which the GPU multiplies matrices, if it can.
    pub fn matrix_columns(self) -> Option<u32> {
        let platform = self.platform();
        let dwords_in_register = platform.architecture.register_bytes as u32 / 4;
        platform.has_systolic_array.then_some(dwords_in_register)
    }

    /// Whether IGC takes SPIR-V's instructions for matrices, and not only the functions of OpenCL C.
    pub fn has_matrices_in_spirv(self) -> bool {
        self.platform().has_systolic_array && self != Self::ArlH
    }

    /// Whether the GPU loads and stores 2-D blocks.
    pub fn has_2d_blocks(self) -> bool {
        self.platform().architecture.has_2d_blocks
    }

    /// Whether the GPU has images. The emulator has none for any GPU.
    pub fn has_images(self) -> bool {
        self != Self::Pvc
    }

    pub(crate) fn from_product_family(family: u32) -> Option<Self> {
        let mut targets = Self::ALL.iter().copied();
        targets.find(|target| target.platform().product_family == family)
    }

    pub(crate) fn platform(self) -> &'static Platform {
        match self {
            Self::Tgllp => &TIGER_LAKE,
            Self::Dg2 => &ARC,
            Self::Mtl => &METEOR_LAKE,
            Self::ArlH => &ARROW_LAKE,
            Self::Pvc => &PONTE_VECCHIO,
            Self::Bmg => &BATTLEMAGE,
            Self::Lnl => &LUNAR_LAKE,
            Self::Ptl => &PANTHER_LAKE,
        }
    }
}

impl fmt::Display for GpuTarget {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// One product.
#[derive(Debug)]
pub struct Platform {
    name: &'static str,
    product: &'static str,
    /// The `PRODUCT_FAMILY` that a zebin's notes hold.
    product_family: u32,
    /// The PCI id of one model of the product.
    pub device_id: u32,
    /// That model's architecture, release and revision, as `ocloc ids` prints them.
    pub ip_version: [u32; 3],
    /// Its slices, the sub-slices of each, the execution units of each, and the threads of each.
    pub topology: [u32; 4],
    pub architecture: &'static Architecture,
    pub is_integrated: bool,
    pub has_f64: bool,
    has_systolic_array: bool,
}

/// What the products of one generation share.
#[derive(Debug)]
pub struct Architecture {
    /// The disassembler's `iga_gen_t`, and the same as its program's `-p` takes it.
    pub iga_generation: u32,
    pub iga_name: &'static str,
    pub register_bytes: usize,
    pub max_registers: usize,
    pub accumulators: usize,
    pub flag_registers: usize,
    pub has_int64: bool,
    pub sub_group_sizes: &'static [u32],
    pub max_group_size: u32,
    /// The most threads in a group, for kernels with more registers than the given number. The
    /// first entry that applies counts.
    thread_limits: &'static [(usize, u32)],
    pub max_slm_bytes: u32,
    /// The bits of an address that count in shared local memory.
    pub slm_address_mask: u64,
    /// Whether a kernel's first instructions load its payload from memory.
    pub loads_own_payload: bool,
    /// Whether there is `{AccWrEn}`. Without it, the mnemonic says if the accumulator is written.
    pub has_accumulator_write_option: bool,
    /// Whether an extended descriptor can hold an offset for a message's addresses.
    pub has_message_offsets: bool,
    has_2d_blocks: bool,
}

impl Architecture {
    /// The most work-items in a group, for a kernel with this SIMD width and this many registers.
    pub fn max_group_size_of_kernel(&self, simd_size: u32, register_count: usize) -> u32 {
        const LARGE_REGISTER_FILE: usize = 256;

        if register_count == LARGE_REGISTER_FILE && simd_size < 32 {
            return self.max_group_size / 2;
        }
        for &(fewer_registers, threads) in self.thread_limits {
            if register_count > fewer_registers && simd_size < 32 {
                return self.max_group_size.min(threads * simd_size);
            }
        }
        self.max_group_size
    }
}

const XE_LP: Architecture = Architecture {
    iga_generation: 0x100_0000,
    iga_name: "12p1",
    register_bytes: 32,
    max_registers: 128,
    accumulators: 2,
    flag_registers: 2,
    has_int64: false,
    sub_group_sizes: &[8, 16, 32],
    max_group_size: 512,
    thread_limits: &[],
    max_slm_bytes: 64 << 10,
    slm_address_mask: 0xFFFF,
    loads_own_payload: false,
    has_accumulator_write_option: true,
    has_message_offsets: false,
    has_2d_blocks: false,
};

const XE_HPG: Architecture = Architecture {
    iga_generation: 0x100_0002,
    iga_name: "12p71",
    max_registers: 256,
    accumulators: 8,
    max_group_size: 1024,
    slm_address_mask: 0xFF_FFFF,
    loads_own_payload: true,
    ..XE_LP
};

const XE_HPC: Architecture = Architecture {
    iga_generation: 0x100_0004,
    iga_name: "12p72",
    register_bytes: 64,
    flag_registers: 4,
    has_int64: true,
    sub_group_sizes: &[16, 32],
    max_slm_bytes: 128 << 10,
    has_accumulator_write_option: false,
    has_2d_blocks: true,
    ..XE_HPG
};

const XE2: Architecture = Architecture {
    iga_generation: 0x200_0000,
    iga_name: "xe2",
    has_message_offsets: true,
    ..XE_HPC
};

const XE3: Architecture = Architecture {
    iga_generation: 0x300_0000,
    iga_name: "xe3",
    thread_limits: &[(160, 40), (128, 48)],
    ..XE2
};

const TIGER_LAKE: Platform = Platform {
    name: "tgllp",
    product: "Tiger Lake",
    product_family: 29,
    device_id: 0x9A49,
    ip_version: [12, 0, 0],
    topology: [1, 6, 16, 7],
    architecture: &XE_LP,
    is_integrated: true,
    has_f64: false,
    has_systolic_array: false,
};

const ARC: Platform = Platform {
    name: "dg2",
    product: "Arc (Alchemist)",
    product_family: 1270,
    device_id: 0x56A0,
    ip_version: [12, 55, 8],
    topology: [8, 4, 16, 8],
    architecture: &XE_HPG,
    is_integrated: false,
    has_f64: false,
    has_systolic_array: true,
};

const METEOR_LAKE: Platform = Platform {
    name: "mtl",
    product: "Meteor Lake",
    product_family: 1272,
    device_id: 0x7D55,
    ip_version: [12, 70, 4],
    topology: [2, 4, 16, 8],
    architecture: &XE_HPG,
    is_integrated: true,
    has_f64: true,
    has_systolic_array: false,
};

const ARROW_LAKE: Platform = Platform {
    name: "arl-h",
    product: "Arrow Lake",
    product_family: 1273,
    device_id: 0x7D51,
    ip_version: [12, 74, 4],
    topology: [2, 4, 16, 8],
    has_systolic_array: true,
    ..METEOR_LAKE
};

const PONTE_VECCHIO: Platform = Platform {
    name: "pvc",
    product: "Ponte Vecchio",
    product_family: 1271,
    device_id: 0x0BD5,
    ip_version: [12, 60, 7],
    topology: [4, 16, 8, 8],
    architecture: &XE_HPC,
    is_integrated: false,
    has_f64: true,
    has_systolic_array: true,
};

const BATTLEMAGE: Platform = Platform {
    name: "bmg",
    product: "Battlemage",
    product_family: 1274,
    device_id: 0xE20B,
    ip_version: [20, 1, 0],
    topology: [5, 4, 8, 8],
    architecture: &XE2,
    ..PONTE_VECCHIO
};

const LUNAR_LAKE: Platform = Platform {
    name: "lnl",
    product: "Lunar Lake",
    product_family: 1275,
    device_id: 0x64A0,
    ip_version: [20, 4, 4],
    topology: [2, 4, 8, 8],
    is_integrated: true,
    ..BATTLEMAGE
};

const PANTHER_LAKE: Platform = Platform {
    name: "ptl",
    product: "Panther Lake",
    product_family: 1300,
    device_id: 0xB080,
    ip_version: [30, 0, 4],
    topology: [2, 6, 8, 10],
    architecture: &XE3,
    ..LUNAR_LAKE
};

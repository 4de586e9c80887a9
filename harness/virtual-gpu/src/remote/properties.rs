//! The properties that a program sees. They add to those of the strict driver, by which the
//! program's launches are judged.

use zediff_interposer::protocol::virtual_gpu::{Kernel, Limits, Parameter, Properties, Structure};
use zediff_level_zero::sys::*;

use crate::compiler::{DriverRelease, Versions};
use crate::executable;
use crate::platform::GpuTarget;
use crate::properties::*;

/// The bytes of `stype` and `pNext`.
const HEADER_BYTES: usize = 16;
/// Intel's driver adds its build number to this, and SYCL chooses its workarounds by the sum.
const DRIVER_VERSION_1_3: u32 = 0x0103_0000;
/// The device's clock counts nanoseconds.
const TICKS_PER_SECOND: u64 = 1_000_000_000;
const TIMESTAMP_BITS: u32 = 60;

// Nothing depends on these in the emulator, but programs divide by them and plan by them.
const CLOCK_MEGAHERTZ: u32 = 1000;
const BUS_BITS: u32 = 64;
const MEMORY_BYTES: u64 = 8 << 30;
const CACHE_BYTES: usize = 4 << 20;

pub fn of_device(target: GpuTarget, versions: &Versions) -> Properties {
    let mut structures = of_driver(versions);
    structures.extend(of_compute(target, DriverRelease::of(versions)));
    structures.extend(of_memory());

    let platform = target.platform();
    let architecture = platform.architecture;
    let sub_group_sizes = architecture.sub_group_sizes.iter();
    Properties {
        structures,
        limits: Limits {
            group_size: architecture.max_group_size.into(),
            local_bytes: architecture.max_slm_bytes.into(),
            allocation_bytes: MAX_ALLOCATION_BYTES as u64,
            argument_bytes: MAX_ARGUMENT_BYTES.into(),
            sub_group_sizes: sub_group_sizes.map(|&size| size.into()).collect(),
            has_f64: platform.has_f64,
        },
        is_integrated: platform.is_integrated,
    }
}

fn of_driver(versions: &Versions) -> Vec<Structure> {
    let build = versions.ocloc.split('.').nth(2);
    let build: u16 = build.and_then(|it| it.parse().ok()).unwrap_or(0);
    let free_policies = ZE_DRIVER_MEMORY_FREE_POLICY_EXT_FLAG_BLOCKING_FREE
        | ZE_DRIVER_MEMORY_FREE_POLICY_EXT_FLAG_DEFER_FREE;
    vec![
        described(|driver| {
            describe_driver(driver);
            driver.driverVersion = DRIVER_VERSION_1_3 + u32::from(build);
        }),
        one_number(ZE_STRUCTURE_TYPE_DRIVER_IPC_PROPERTIES, 0),
        one_number(
            ZE_STRUCTURE_TYPE_DRIVER_MEMORY_FREE_EXT_PROPERTIES,
            free_policies,
        ),
    ]
}

fn of_compute(target: GpuTarget, release: DriverRelease) -> Vec<Structure> {
    let platform = target.platform();
    let [slices, sub_slices, execution_units, threads] = platform.topology;
    let mut device = ze_device_properties_t::default();
    describe_device(&mut device, target);
    device = ze_device_properties_t {
        coreClockRate: CLOCK_MEGAHERTZ,
        maxHardwareContexts: 1 << 16,
        numSlices: slices,
        numSubslicesPerSlice: sub_slices,
        numEUsPerSubslice: execution_units,
        numThreadsPerEU: threads,
        timerResolution: 1,
        timestampValidBits: TIMESTAMP_BITS,
        kernelTimestampValidBits: TIMESTAMP_BITS,
        uuid: zero_padded(&format!("virtual:{target}")),
        ..device
    };
    // Under the newer `stype`, the timer's resolution is a frequency.
    let newer_device = ze_device_properties_t {
        stype: ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES_1_2,
        timerResolution: TICKS_PER_SECOND,
        ..device
    };
    let [architecture, ip_release, revision] = platform.ip_version;
    let ip_version = architecture << 22 | ip_release << 14 | revision;
    let all_execution_units = slices * sub_slices * execution_units;

    vec![
        encode(device),
        encode(newer_device),
        one_number(ZE_STRUCTURE_TYPE_DEVICE_IP_VERSION_EXT, ip_version),
        one_number(ZE_STRUCTURE_TYPE_EU_COUNT_EXT, all_execution_units),
        described(|compute| describe_compute(compute, target)),
        described(|modules| describe_modules(modules, target, release)),
        described(|atomics| describe_float_atomics(atomics, target, release)),
        described(|group| {
            describe_queue_group(group);
            group.flags |= ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COOPERATIVE_KERNELS;
            group.maxMemoryFillPatternSize = usize::MAX;
        }),
        encode(ze_pci_ext_properties_t {
            // All ones mean that the speed is not known.
            maxSpeed: [-1; 2],
            ..Default::default()
        }),
    ]
}

fn of_memory() -> Vec<Structure> {
    // A kernel runs on copies, so the host cannot work on the same memory meanwhile.
    let access = ZE_MEMORY_ACCESS_CAP_FLAG_RW | ZE_MEMORY_ACCESS_CAP_FLAG_ATOMIC;
    let peer_access = ZE_DEVICE_P2P_PROPERTY_FLAG_ACCESS | ZE_DEVICE_P2P_PROPERTY_FLAG_ATOMICS;
    vec![
        encode(ze_device_memory_properties_t {
            maxClockRate: CLOCK_MEGAHERTZ,
            maxBusWidth: BUS_BITS,
            totalSize: MEMORY_BYTES,
            name: zero_padded("DDR"),
            ..Default::default()
        }),
        encode(ze_device_memory_access_properties_t {
            hostAllocCapabilities: access,
            deviceAllocCapabilities: access,
            sharedSingleDeviceAllocCapabilities: access,
            ..Default::default()
        }),
        encode(ze_device_cache_properties_t {
            cacheSize: CACHE_BYTES,
            ..Default::default()
        }),
        encode(ze_device_image_properties_t::default()),
        encode(ze_device_external_memory_properties_t::default()),
        one_number(ZE_STRUCTURE_TYPE_DEVICE_P2P_PROPERTIES, peer_access),
    ]
}

pub fn of_kernel(kernel: &executable::Kernel) -> Kernel {
    let environment = &kernel.info.execution_env;
    let describe = |parameter: &executable::Parameter| match *parameter {
        executable::Parameter::Local => Parameter::Local,
        executable::Parameter::Pointer => Parameter::Value(Some(size_of::<u64>() as u64)),
        executable::Parameter::Value { declared_size, .. } => {
            Parameter::Value(declared_size.map(|size| size as u64))
        }
        executable::Parameter::Unused => Parameter::Value(None),
    };
    let required = environment.required_work_group_size;
    Kernel {
        name: kernel.info.name.clone(),
        parameters: kernel.parameters.iter().map(describe).collect(),
        required_group_size: (!required.contains(&0)).then_some(required),
        max_group_size: kernel.max_group_size(),
        sub_group_size: environment.simd_size,
        structures: vec![
            described(|properties| describe_kernel(properties, kernel)),
            one_number(
                ZE_STRUCTURE_TYPE_KERNEL_PREFERRED_GROUP_SIZE_PROPERTIES,
                environment.simd_size,
            ),
            one_number(
                ZE_STRUCTURE_TYPE_KERNEL_MAX_GROUP_SIZE_EXT_PROPERTIES,
                kernel.max_group_size(),
            ),
        ],
    }
}

/// Makes a structure that has only this one field after its header.
fn one_number(stype: u32, number: u32) -> Structure {
    let fields = number.to_ne_bytes().to_vec();
    Structure { stype, fields }
}

fn described<T: Tagged>(describe: impl FnOnce(&mut T)) -> Structure {
    let mut structure = T::default();
    describe(&mut structure);
    encode(structure)
}

fn encode<T: Tagged>(structure: T) -> Structure {
    let start = &raw const structure;
    let mut bytes = vec![0_u8; size_of::<T>()];
    // SAFETY: the vector has room for the structure. `memcpy` is a foreign function, so it leaves
    // some value in each byte, even where the structure has padding.
    unsafe { libc::memcpy(bytes.as_mut_ptr().cast(), start.cast(), bytes.len()) };
    Structure {
        // SAFETY: a tagged structure starts with its `stype`.
        stype: unsafe { start.cast::<u32>().read() },
        fields: bytes.split_off(HEADER_BYTES),
    }
}

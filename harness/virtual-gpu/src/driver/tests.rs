//! Tests of the driver through its API, on machine code that needs no compiler.

use std::time::Duration;

use zediff_level_zero::sys::*;
use zediff_level_zero::{Allocation, Code, Context, Format, Kernel, MemoryKind};

use super::device::DRIVER;
use super::entry::API;

/// `store(long address)` writes 7 to the address.
const STORE: &str = r#"
format = 1
origin = "written for this test"
spirv = ""
ze_info = """
kernels:
  - name: store
    execution_env: { simd_size: 8 }
    payload_arguments: [{ arg_type: arg_byvalue, offset: 0, size: 8, arg_index: 0 }]
kernels_misc_info:
  - name: store
    args_info: [{ index: 0, type_name: 'long;8' }]
"""

[[kernels]]
name = "store"
listing = """
mov (8|M0) r4.0<1>:d 7:w
send.dc1 (8|M0) null r2 r4 0x40 0x040681FF
(W) send.ts (8|M0) null r127 null 0x0 0x02000010 {EOT}
"""
"#;

fn context() -> Context {
    let driver = super::loader().drivers().unwrap()[0];
    let device = driver.devices().unwrap()[0];
    Context::new(device).unwrap()
}

fn store_kernel(context: &Context) -> Kernel {
    let module = context
        .build(Format::Native, STORE.as_bytes(), c"", &[])
        .module
        .unwrap();
    assert_eq!(
        module.kernel(c"load").unwrap_err().code,
        Code::ERROR_INVALID_KERNEL_NAME
    );
    let mut kernel = module.kernel(c"store").unwrap();
    kernel.set_group_size([1; 3]).unwrap();
    kernel
}

fn launch(context: &Context, kernel: &Kernel) -> Result<(), Code> {
    // SAFETY: the tests keep their allocations, and borrow none across a launch.
    unsafe { context.launch(kernel, [1; 3], Duration::MAX) }.map_err(|error| error.code)
}

#[test]
fn a_structure_with_the_wrong_tag_is_refused() {
    let create = |stype| {
        let desc = ze_context_desc_t {
            stype,
            ..Default::default()
        };
        // SAFETY: the handle is the driver's own.
        unsafe { API.zeContextCreate(DRIVER, Some(&desc), Some(&mut Default::default())) }
            .map_err(|error| error.code)
    };
    assert_eq!(create(ZE_STRUCTURE_TYPE_CONTEXT_DESC), Ok(()));
    assert_eq!(
        create(ZE_STRUCTURE_TYPE_MODULE_DESC),
        Err(Code::ERROR_INVALID_ARGUMENT)
    );
}

#[test]
fn an_argument_must_be_set_and_have_its_size() {
    let context = context();
    let mut kernel = store_kernel(&context);
    assert_eq!(launch(&context, &kernel), Err(Code::ERROR_INVALID_ARGUMENT));
    for size in [4, 16] {
        assert_eq!(
            kernel.set_argument(0, &vec![0; size]).unwrap_err().code,
            Code::ERROR_INVALID_KERNEL_ARGUMENT_SIZE
        );
    }
    assert_eq!(
        kernel.set_argument(1, &[0; 8]).unwrap_err().code,
        Code::ERROR_INVALID_KERNEL_ARGUMENT_INDEX
    );
}

#[test]
fn an_address_in_an_integer_needs_residency() {
    type MakeResident = fn(&mut Kernel, &Allocation) -> zediff_level_zero::Result<()>;
    let ways_to_make_resident: [MakeResident; 2] = [
        |kernel, _| kernel.allow_indirect_access(),
        |_, memory| memory.make_resident(),
    ];
    for make_resident in ways_to_make_resident {
        let context = context();
        let mut kernel = store_kernel(&context);
        let mut memory = context.allocate(MemoryKind::Shared, 4, 128).unwrap();
        assert_eq!(memory.address() % 128, 0);
        kernel
            .set_argument(0, &memory.address().to_le_bytes())
            .unwrap();
        assert_eq!(
            launch(&context, &kernel),
            Err(Code::ERROR_UNSUPPORTED_FEATURE)
        );
        assert_eq!(memory.host_bytes(), [0; 4]);

        make_resident(&mut kernel, &memory).unwrap();
        assert_eq!(launch(&context, &kernel), Ok(()));
        assert_eq!(memory.host_bytes(), [7, 0, 0, 0]);
    }
}

#[test]
fn a_damaged_recording_is_refused_with_the_location_of_the_error() {
    let damages = [
        ("origin", "oregon", "line 3: unknown field `oregon`"),
        ("format = 1", "format = 2", "it has format 2"),
        (
            "simd_size",
            "simd",
            "in ze_info, kernels[0].execution_env: missing field `simd_size`",
        ),
        (
            "7:w",
            "7:w 8:w",
            "in the kernel store, line 1 of the machine code",
        ),
        (
            "name = \"store\"",
            "name = \"other\"",
            "the kernel store has no machine code",
        ),
    ];
    for (original, damaged, expected_log) in damages {
        let recording = STORE.replace(original, damaged);
        let build = context().build(Format::Native, recording.as_bytes(), c"", &[]);
        assert_eq!(
            build.module.unwrap_err().code,
            Code::ERROR_INVALID_NATIVE_BINARY
        );
        assert!(build.log.contains(expected_log), "{}", build.log);
    }
}

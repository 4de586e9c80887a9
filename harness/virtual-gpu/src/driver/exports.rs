//! The symbols through which the system's loader reaches the driver: one `Get...ProcAddrTable`
//! function for each table of `ze_ddi.h`.

use std::ffi::c_void;

use zediff_level_zero::Code;
use zediff_level_zero::sys::{Table, ZE_API_VERSION_1_4};

use super::entry::API;

/// The first version whose global table has room for `zeInitDrivers`.
const ZE_API_VERSION_1_10: u32 = 0x1_000A;
const ZE_API_VERSION_2_0: u32 = 0x2_0000;

/// Writes the driver's functions into one of the loader's tables. `table` is `None` for a table of
/// which the driver has no function.
///
/// # Safety
/// `entries` must be null, or be that table as `version` of the API lays it out.
unsafe fn fill_table(table: Option<Table>, version: u32, entries: *mut *const c_void) -> Code {
    if entries.is_null() {
        return Code::ERROR_INVALID_NULL_POINTER;
    }
    if !(ZE_API_VERSION_1_4..ZE_API_VERSION_2_0).contains(&version) {
        return Code::ERROR_UNSUPPORTED_VERSION;
    }

    let mut api = API;
    if version < ZE_API_VERSION_1_10 {
        api.zeInitDrivers = None;
    }
    for slot in api.slots() {
        if Some(slot.table) == table {
            // SAFETY: this version's table has the slot.
            unsafe { entries.add(slot.index).write(slot.function) };
        }
    }
    Code::SUCCESS
}

/// Exports the function that fills each named table. `ze`, `zet` and `zes` are the prefixes of the
/// core, tools and system management APIs.
macro_rules! export {
    (filled: $($name:ident)*) => { $(export!(ze $name Some(Table::$name));)* };
    (empty $api:ident: $($name:ident)*) => { $(export!($api $name None);)* };
    ($api:ident $name:ident $table:expr) => {
        const _: () = {
            #[unsafe(
                export_name = concat!(stringify!($api), "Get", stringify!($name), "ProcAddrTable")
            )]
            unsafe extern "C" fn get_table(version: u32, entries: *mut *const c_void) -> Code {
                // SAFETY: the loader passes the table that the symbol names.
                unsafe { fill_table($table, version, entries) }
            }
        };
    };
}

export!(filled:
    Global Driver Device Context CommandQueue CommandList Mem Module ModuleBuildLog Kernel KernelExp
);

// Older loaders give up on a driver that lacks any of these tables.
export!(empty ze: Fence EventPool Event Image Sampler PhysicalMem VirtualMem);
export!(empty zet:
    Device Context CommandList Module Kernel MetricGroup Metric MetricStreamer MetricQueryPool
    MetricQuery TracerExp Debug
);
export!(empty zes:
    Driver Device Scheduler PerformanceFactor Power Frequency Engine Standby Firmware Memory
    FabricPort Temperature Psu Fan Led Ras Diagnostics
);

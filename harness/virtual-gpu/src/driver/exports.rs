//! The symbols through which the system's loader reaches the driver: one `Get...ProcAddrTable`
//! function for each table of `ze_ddi.h`.

use std::ffi::c_void;

use zediff_level_zero::Code;
use zediff_level_zero::sys::{Table, ZE_API_VERSION_1_4};

use super::entry::{API, events, queue};

/// The first version that has `zeCommandListHostSynchronize`.
const ZE_API_VERSION_1_6: u32 = 0x1_0006;
const HOST_SYNCHRONIZE_SLOT: usize = 28;
/// The first version whose global table has room for `zeInitDrivers`.
const ZE_API_VERSION_1_10: u32 = 0x1_000A;
const ZE_API_VERSION_2_0: u32 = 0x2_0000;

/// A function that only programs call, and its slot in a table.
type Further = (usize, *const c_void);

/// Writes the driver's functions into one of the loader's tables. `table` is `None` for a table of
/// which zediff itself calls no function.
///
/// # Safety
/// `entries` must be null, or be that table as `version` of the API lays it out.
unsafe fn fill_table(
    table: Option<Table>,
    further: &[Further],
    version: u32,
    entries: *mut *const c_void,
) -> Code {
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
    for &(index, function) in further {
        // SAFETY: every version's table has the slot.
        unsafe { entries.add(index).write(function) };
    }
    if table == Some(Table::CommandList) && version >= ZE_API_VERSION_1_6 {
        let function = events::zeCommandListHostSynchronize as _;
        // SAFETY: this version's table has the slot.
        unsafe { entries.add(HOST_SYNCHRONIZE_SLOT).write(function) };
    }
    Code::SUCCESS
}

/// Exports the function that fills each named table. `ze`, `zet` and `zes` are the prefixes of the
/// core, tools and system management APIs.
macro_rules! export {
    (filled: $($name:ident)*) => { $(export!(ze $name Some(Table::$name), []);)* };
    (empty $api:ident: $($name:ident)*) => { $(export!($api $name None, []);)* };
    ($api:ident $name:ident $table:expr, [$($slot:literal: $function:path),* $(,)?]) => {
        const _: () = {
            #[unsafe(
                export_name = concat!(stringify!($api), "Get", stringify!($name), "ProcAddrTable")
            )]
            unsafe extern "C" fn get_table(version: u32, entries: *mut *const c_void) -> Code {
                let further = [$(($slot, $function as *const c_void)),*];
                // SAFETY: the loader passes the table that the symbol names.
                unsafe { fill_table($table, &further, version, entries) }
            }
        };
    };
}

export!(filled:
    Global Driver Device Context CommandQueue Mem Module ModuleBuildLog Kernel KernelExp
);
export!(ze CommandList Some(Table::CommandList), [
    1: queue::zeCommandListCreateImmediate,
    18: events::zeCommandListAppendSignalEvent,
    19: events::zeCommandListAppendWaitOnEvents,
    20: events::zeCommandListAppendEventReset,
]);
export!(ze EventPool None, [0: events::zeEventPoolCreate, 1: events::zeEventPoolDestroy]);
export!(ze Event None, [
    0: events::zeEventCreate,
    1: events::zeEventDestroy,
    2: events::zeEventHostSignal,
    3: events::zeEventHostSynchronize,
    4: events::zeEventQueryStatus,
    5: events::zeEventHostReset,
]);
export!(ze Fence None, [
    0: events::zeFenceCreate,
    1: events::zeFenceDestroy,
    2: events::zeFenceHostSynchronize,
    3: events::zeFenceQueryStatus,
    4: events::zeFenceReset,
]);

// Older loaders give up on a driver that lacks any of these tables.
export!(empty ze: Image Sampler PhysicalMem VirtualMem);
export!(empty zet:
    Device Context CommandList Module Kernel MetricGroup Metric MetricStreamer MetricQueryPool
    MetricQuery TracerExp Debug
);
export!(empty zes:
    Driver Device Scheduler PerformanceFactor Power Frequency Engine Standby Firmware Memory
    FabricPort Temperature Psu Fan Led Ras Diagnostics
);

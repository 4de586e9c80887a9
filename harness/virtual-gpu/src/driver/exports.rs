//! The symbols through which the system's loader reaches the driver: one for each table of `ze_ddi.h`.

use std::ffi::c_void;

use zediff_level_zero::Code;
use zediff_level_zero::sys::{Api, Table, ZE_API_VERSION_1_4};

use super::entry::API;

/// The first version whose global table has room for `zeInitDrivers`.
const ZE_API_VERSION_1_10: u32 = 0x1_000A;

/// # Safety
/// `room` must be null, or be that table as `version` of the API lays it out.
unsafe fn fill(table: Option<Table>, version: u32, room: *mut *const c_void) -> Code {
    if room.is_null() {
        return Code::ERROR_INVALID_NULL_POINTER;
    }
    if !(ZE_API_VERSION_1_4..0x2_0000).contains(&version) {
        return Code::ERROR_UNSUPPORTED_VERSION;
    }
    let api = Api {
        zeInitDrivers: API.zeInitDrivers.filter(|_| version >= ZE_API_VERSION_1_10),
        ..API
    };
    for slot in api.slots().filter(|slot| Some(slot.table) == table) {
        // SAFETY: this version's table has the slot.
        unsafe { room.add(slot.index).write(slot.function) };
    }
    Code::SUCCESS
}

macro_rules! export {
    (filled: $($name:ident)*) => { $(export!(ze $name Some(Table::$name));)* };
    (empty $api:ident: $($name:ident)*) => { $(export!($api $name None);)* };
    ($api:ident $name:ident $table:expr) => {
        const _: () = {
            #[unsafe(export_name = concat!(stringify!($api), "Get", stringify!($name), "ProcAddrTable"))]
            unsafe extern "C" fn get(version: u32, room: *mut *const c_void) -> Code {
                // SAFETY: the loader passes the table that the symbol names.
                unsafe { fill($table, version, room) }
            }
        };
    };
}

export!(filled: Global Driver Device Context CommandQueue CommandList Mem Module ModuleBuildLog Kernel KernelExp);

// Older loaders give up on a driver that lacks any of these.
export!(empty ze: Fence EventPool Event Image Sampler PhysicalMem VirtualMem);
export!(empty zet:
    Device Context CommandList Module Kernel MetricGroup Metric MetricStreamer MetricQueryPool MetricQuery TracerExp Debug
);
export!(empty zes:
    Driver Device Scheduler PerformanceFactor Power Frequency Engine Standby Firmware Memory FabricPort Temperature Psu
    Fan Led Ras Diagnostics
);

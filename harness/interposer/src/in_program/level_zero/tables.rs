//! The symbols through which a loader reaches a driver: one `Get...ProcAddrTable` for each table.

use std::ffi::CStr;
use std::sync::OnceLock;

use super::api::{self, *};
use super::{
    commands, driver, events, images, kernels, launches, lists, memory, modules, submit,
    virtual_gpu,
};
use crate::in_program::Handle;
use crate::in_program::capture::run::Run;
use crate::in_program::capture::system::Library;

type GetTable = unsafe extern "C" fn(version: u32, entries: *mut Pointer) -> Status;

/// A command of a later version would pass the wrapper by, and land in the wrong part of its list.
const NEWEST_COMMANDS: u32 = 0x1_0011;
/// This version brought `zeDeviceGetRootDevice`, without which SYCL lists no device.
const OLDEST_FOR_SYCL: u32 = 0x1_0007;

/// # Safety
/// `start` is null, or is the table that `symbol` names, as `version` of the API lays it out.
unsafe fn fill(
    symbol: &CStr,
    table: Option<Table>,
    mut version: u32,
    start: *mut Pointer,
) -> Status {
    let Some(run) = Run::started() else {
        return ZE_RESULT_ERROR_UNINITIALIZED;
    };
    if start.is_null() {
        return ZE_RESULT_ERROR_INVALID_NULL_POINTER;
    }
    if table == Some(Table::Device) && version < OLDEST_FOR_SYCL {
        run.counters.note_old_loader();
    }
    if table == Some(Table::CommandList) {
        version = version.min(NEWEST_COMMANDS);
    }
    // SAFETY: the caller promises this, and an older version's table is a part of a newer one's.
    let entries = table.map(|table| unsafe { Entries::new(table, version, start) });

    if run.settings.virtual_gpu.is_some() {
        if version >> 16 != 1 {
            return ZE_RESULT_ERROR_UNSUPPORTED_VERSION;
        }
        if let Some(entries) = &entries {
            virtual_gpu::install(entries);
            api::pass_calls_to(entries);
            driver::intercept(entries);
        }
        return ZE_RESULT_SUCCESS;
    }

    let Some(driver) = real_driver(run) else {
        return ZE_RESULT_ERROR_UNINITIALIZED;
    };
    // Loaders give up on a driver that fails for a table, but not on one that lacks it.
    let Some(get_table) = table_getter(driver, symbol) else {
        return ZE_RESULT_SUCCESS;
    };
    // SAFETY: the arguments are the loader's.
    if let Err(error) = check(unsafe { get_table(version, start) }) {
        return error;
    }

    if let Some(entries) = &entries {
        api::pass_calls_to(entries);
        commands::intercept(entries);
        driver::intercept(entries);
        events::intercept(entries);
        images::intercept(entries);
        kernels::intercept(entries);
        launches::intercept(entries);
        lists::intercept(entries);
        memory::intercept(entries);
        modules::intercept(entries);
        submit::intercept(entries);
    }
    ZE_RESULT_SUCCESS
}

fn table_getter(driver: Library, symbol: &CStr) -> Option<GetTable> {
    let function = driver.symbol(symbol)?;
    // SAFETY: in a Level Zero driver, every symbol of such a name has this type.
    Some(unsafe { std::mem::transmute::<Pointer, GetTable>(function) })
}

/// Loads the driver to wrap. If several are installed, that is the first one that has a device.
fn real_driver(run: &Run) -> Option<Library> {
    static DRIVER: OnceLock<Option<Library>> = OnceLock::new();
    *DRIVER.get_or_init(|| {
        let files = run.settings.drivers.iter();
        let drivers: Vec<_> = files.filter_map(|file| Library::open(file)).collect();
        let (last, others) = drivers.split_last()?;
        Some(*others.iter().find(|&&it| starts(it)).unwrap_or(last))
    })
}

fn starts(driver: Library) -> bool {
    let Some(get_table) = table_getter(driver, c"zeGetGlobalProcAddrTable") else {
        return false;
    };
    // This has room for the global table of any version.
    let mut table = [Handle::NULL; 64];
    // SAFETY: the table has room, and its first slot is null or `zeInit`.
    unsafe {
        get_table(NEWEST_COMMANDS, table.as_mut_ptr().cast());
        let init = table
            .as_ptr()
            .cast::<Option<api::zeInit::Function>>()
            .read();
        init.is_some_and(|init| init(0) == ZE_RESULT_SUCCESS)
    }
}

/// Exports the function that fills each named table. `ze`, `zet`, `zes` and `zer` are the prefixes
/// of the core, tools, system management and runtime APIs.
macro_rules! export {
    (wrapped: $($name:ident)*) => { $(export!(ze $name Some(Table::$name));)* };
    (passed $api:ident: $($name:ident)*) => { $(export!($api $name None);)* };
    ($api:ident $name:ident $table:expr) => {
        const _: () = {
            const SYMBOL: &str =
                concat!(stringify!($api), "Get", stringify!($name), "ProcAddrTable\0");

            #[unsafe(
                export_name = concat!(stringify!($api), "Get", stringify!($name), "ProcAddrTable")
            )]
            unsafe extern "C" fn get_table(version: u32, start: *mut Pointer) -> Status {
                let symbol = CStr::from_bytes_with_nul(SYMBOL.as_bytes()).unwrap_or_default();
                // SAFETY: the loader passes the table that the symbol names.
                unsafe { fill(symbol, $table, version, start) }
            }
        };
    };
}

export!(wrapped:
    Global Driver Device Context CommandQueue CommandList CommandListExp EventPool Event EventExp
    Fence Image Sampler Mem Module ModuleBuildLog Kernel KernelExp
);
export!(passed ze:
    DeviceExp DriverExp ExecutableGraph FabricEdgeExp FabricVertexExp Graph ImageExp
    MemExp PhysicalMem RTASBuilder RTASBuilderExp RTASParallelOperation RTASParallelOperationExp
    VirtualMem
);
export!(passed zet:
    CommandList CommandListExp Context Debug Device DeviceExp Kernel Metric MetricDecoderExp
    MetricExp MetricGroup MetricGroupExp MetricProgrammableExp MetricQuery MetricQueryPool
    MetricStreamer MetricTracerExp Module TracerExp
);
export!(passed zes:
    Device DeviceExp Diagnostics Driver DriverExp Engine FabricPort Fan Firmware FirmwareExp
    Frequency Global Led Memory Overclock PerformanceFactor Power Psu Ras RasExp Scheduler Standby
    Temperature VFManagementExp
);
export!(passed zer: Global);

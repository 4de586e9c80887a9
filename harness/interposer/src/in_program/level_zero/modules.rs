//! Tells zediff how the program's modules are built and linked.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use super::api::{self, *};
use super::driver;
use crate::in_program::capture::foreign;
use crate::in_program::capture::run::{self, Run};
use crate::in_program::{Handle, lock};
use crate::protocol::{
    Build, BuildEnd, BuildId, Code, CodeId, Constant, ConstantSize, DeviceId, Input, Message, Step,
};

#[derive(Clone)]
pub(super) struct Module {
    pub(super) build: BuildId,
    pub(super) device: DeviceId,
    /// Whether its variables may have changed. Modules that are linked share this.
    pub(super) is_used: Arc<AtomicBool>,
}

static MODULES: Mutex<BTreeMap<Handle, Module>> = Mutex::new(BTreeMap::new());

pub(super) fn intercept(entries: &Entries) {
    api::zeModuleCreate::replace(entries, create);
    api::zeModuleDestroy::replace(entries, destroy);
    api::zeModuleDynamicLink::replace(entries, link);
    api::zeModuleGetGlobalPointer::replace(entries, get_variable);
    api::zeModuleGetNativeBinary::replace(entries, get_binary);
}

pub(super) fn find(handle: Handle) -> Option<Module> {
    lock(&MODULES).get(&handle).cloned()
}

unsafe extern "C" fn create(
    context: Handle,
    device: Handle,
    desc: *const ze_module_desc_t,
    handle: *mut Handle,
    log: *mut Handle,
) -> Status {
    // SAFETY: the arguments are the program's, and a driver that succeeds has written the handle.
    unsafe {
        let module = desc.as_ref().and_then(|desc| announce_create(device, desc));
        let status = zeModuleCreate(context, device, desc, handle, log);
        if let Some(module) = module {
            end_create(module, check(status).map(|()| *handle));
        }
        status
    }
}

/// Tells zediff that a driver is about to build. [`end_create`] must follow.
///
/// # Safety
/// The descriptor is as the specification says.
pub(super) unsafe fn announce_create(device: Handle, desc: &ze_module_desc_t) -> Option<Module> {
    let run = Run::current().filter(|_| !device.is_null())?;
    let device = driver::find_device(run, device)?;
    // SAFETY: the caller promises this, and each array of a program has `count` entries or is null.
    unsafe {
        let program = desc._header.find(ZE_STRUCTURE_TYPE_MODULE_PROGRAM_EXP_DESC);
        let Some::<&ze_module_program_exp_desc_t>(program) = program else {
            let (code, constants) =
                read_input(run, desc.pInputModule, desc.inputSize, desc.pConstants)?;
            let inputs = vec![Input::Code(code, constants)];
            let options = foreign::text(desc.pBuildFlags);
            return announce(run, device, Step::Whole, inputs, options);
        };

        let count = program.count as usize;
        let codes = foreign::array(program.pInputModules, count);
        let sizes = foreign::array(program.inputSizes, count);
        let constants = foreign::array(program.pConstants, count);
        let mut inputs = Vec::new();
        for (index, (&code, &size)) in codes.iter().zip(sizes).enumerate() {
            let constants = constants.get(index).copied().unwrap_or(std::ptr::null());
            let (code, constants) = read_input(run, code, size, constants)?;
            inputs.push(Input::Code(code, constants));
        }
        let mut options = vec![foreign::text(desc.pBuildFlags)];
        for &flags in foreign::array(program.pBuildFlags, count) {
            options.push(foreign::text(flags));
        }
        options.dedup();
        announce(run, device, Step::Link, inputs, options.join(" "))
    }
}

pub(super) fn end_create(module: Module, handle: Result<Handle, Status>) {
    end_build(&module, status_of(handle.map(drop)));
    if let Ok(handle) = handle {
        lock(&MODULES).insert(handle, module);
    }
}

/// Gives zediff a module's code, and reads its specialization constants.
///
/// # Safety
/// `code` is null or has `size` bytes, and `constants` is null or as the specification says.
unsafe fn read_input(
    run: &Run,
    code: *const u8,
    size: usize,
    constants: *const ze_module_constants_t,
) -> Option<(CodeId, Vec<Constant>)> {
    // SAFETY: the caller promises this. Each value has the size of its constant in the module.
    unsafe {
        let code = foreign::array(code, size).to_vec();
        let code = run.ask(&Message::Code(Code::Binary(code)))?;
        let Some(given) = constants.as_ref().filter(|it| it.numConstants > 0) else {
            return Some((code, Vec::new()));
        };

        let sizes: Vec<ConstantSize> = run.ask(&Message::ConstantSizes(code))?;
        let ids = foreign::array(given.pConstantIds, given.numConstants as usize);
        let values = foreign::array(given.pConstantValues, given.numConstants as usize);
        let mut constants = Vec::new();
        for (&id, &value) in ids.iter().zip(values) {
            if let Some(declared) = sizes.iter().find(|it| it.id == id) {
                let value = foreign::array(value, declared.size as usize).to_vec();
                constants.push(Constant { id, value });
            }
        }
        Some((code, constants))
    }
}

fn announce(
    run: &Run,
    device: DeviceId,
    step: Step,
    inputs: Vec<Input>,
    options: String,
) -> Option<Module> {
    let build = run.ask(&Message::Build(Build {
        device,
        step,
        inputs,
        headers: Vec::new(),
        options,
        directory: run::directory(),
    }))?;
    Some(Module {
        build,
        device,
        is_used: Arc::default(),
    })
}

fn end_build(module: &Module, status: Status) {
    let end = match status {
        ZE_RESULT_ERROR_MODULE_BUILD_FAILURE | ZE_RESULT_ERROR_MODULE_LINK_FAILURE => {
            BuildEnd::Failed
        }
        _ => BuildEnd::Accepted,
    };
    if let Some(run) = Run::current() {
        run.tell(&Message::BuildEnd(module.build, end));
    }
}

/// The compiler may have dropped a kernel that the driver does not find.
pub(super) fn note_missing_kernel(handle: Handle, name: String) {
    if let Some((run, module)) = Run::current().zip(find(handle)) {
        run.tell(&Message::KernelMissing(module.build, module.device, name));
    }
}

pub(super) fn forget(handle: Handle) {
    lock(&MODULES).remove(&handle);
}

unsafe extern "C" fn destroy(handle: Handle) -> Status {
    forget(handle);
    // SAFETY: the argument is the program's.
    unsafe { zeModuleDestroy(handle) }
}

unsafe extern "C" fn link(count: u32, start: *const Handle, log: *mut Handle) -> Status {
    // SAFETY: the arguments are the program's, which gives `count` modules.
    unsafe {
        let handles = foreign::array(start, count as usize);
        link_with(handles, |_| zeModuleDynamicLink(count, start, log))
    }
}

/// Tells zediff of a dynamic link. `link` makes it, and is given what the modules are to become.
pub(super) fn link_with(
    handles: &[Handle],
    link: impl FnOnce(Option<&Module>) -> Status,
) -> Status {
    let parts: Vec<_> = handles.iter().filter_map(|&handle| find(handle)).collect();
    let linked = Run::current().zip(parts.first()).and_then(|(run, first)| {
        let inputs = parts.iter().map(|part| Input::Built(part.build));
        announce(
            run,
            first.device,
            Step::Link,
            inputs.collect(),
            String::new(),
        )
    });
    let status = link(linked.as_ref());

    if let Some(linked) = linked {
        end_build(&linked, status);
        if status == ZE_RESULT_SUCCESS {
            // Kernels that were made before the link keep their part's flag, so a launch of one
            // would not show in the new flag. Otherwise only `MODULES` and `parts` hold the flag.
            for part in &parts {
                let has_other_users = Arc::strong_count(&part.is_used) > 2;
                let was_used = part.is_used.swap(true, Relaxed);
                linked
                    .is_used
                    .fetch_or(was_used || has_other_users, Relaxed);
            }
            lock(&MODULES).extend(handles.iter().map(|&handle| (handle, linked.clone())));
        }
    }
    status
}

unsafe extern "C" fn get_variable(
    handle: Handle,
    name: Text,
    size: *mut usize,
    start: *mut Pointer,
) -> Status {
    if let Some(module) = find(handle) {
        module.is_used.store(true, Relaxed);
    }
    // SAFETY: the arguments are the program's.
    unsafe { zeModuleGetGlobalPointer(handle, name, size, start) }
}

pub(super) fn note_binary(handle: Handle, binary: &[u8]) {
    if let Some((run, module)) = Run::current().zip(find(handle)) {
        run.tell(&Message::Binary(module.build, binary.to_vec()));
    }
}

unsafe extern "C" fn get_binary(handle: Handle, size: *mut usize, binary: *mut u8) -> Status {
    // SAFETY: the arguments are the program's, and a driver that succeeds has written `size` bytes.
    unsafe {
        let status = zeModuleGetNativeBinary(handle, size, binary);
        if status == ZE_RESULT_SUCCESS && !binary.is_null() {
            note_binary(handle, foreign::array(binary, *size));
        }
        status
    }
}

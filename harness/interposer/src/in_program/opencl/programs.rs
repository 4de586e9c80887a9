//! Follows each OpenCL program from its code through its builds.

use std::collections::BTreeMap;
use std::ffi::CStr;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex};

use super::api::{self, *};
use super::{devices, query};
use crate::in_program::capture::foreign;
use crate::in_program::capture::run::{self, Run};
use crate::in_program::{Handle, lock};
use crate::protocol::{
    Build, BuildEnd, BuildId, Code, CodeId, Constant, DeviceId, Header, Input, Message, Step,
};

/// Only ids are kept, so an entry is small. It stays until its handle is used again, because a
/// program that was released can be had back from its kernels.
#[derive(Clone, Default)]
struct Program {
    /// The code for every device.
    code: Option<CodeId>,
    /// The code for single devices.
    binaries: Vec<(DeviceId, CodeId)>,
    constants: Vec<Constant>,
    executables: Vec<Arc<Executable>>,
}

/// The result of a build for one device.
pub(super) struct Executable {
    pub(super) device: DeviceId,
    pub(super) build: BuildId,
    /// Whether a kernel may have changed the program-scope variables.
    pub(super) has_run: AtomicBool,
}

static PROGRAMS: Mutex<BTreeMap<Handle, Program>> = Mutex::new(BTreeMap::new());

pub(super) fn intercept(table: &mut [Pointer]) {
    api::clCreateProgramWithSource::replace(table, create_with_source);
    api::clCreateProgramWithIL::replace(table, create_with_il);
    api::clCreateProgramWithBinary::replace(table, create_with_binary);
    api::clCreateProgramWithBuiltInKernels::replace(table, create_with_built_in_kernels);
    api::clSetProgramSpecializationConstant::replace(table, set_constant);
    api::clBuildProgram::replace(table, build);
    api::clCompileProgram::replace(table, compile);
    api::clLinkProgram::replace(table, link);
    api::clGetProgramInfo::replace(table, get_info);
}

pub(super) fn executables(program: Handle) -> Vec<Arc<Executable>> {
    find(program).executables
}

fn find(program: Handle) -> Program {
    lock(&PROGRAMS).get(&program).cloned().unwrap_or_default()
}

fn send(code: Code) -> Option<CodeId> {
    Run::current()?.ask(&Message::Code(code))
}

/// Notes a new program whose code is the same for every device.
pub(super) fn note(handle: Handle, code: Code) {
    let program = Program {
        code: send(code),
        ..Program::default()
    };
    lock(&PROGRAMS).insert(handle, program);
}

unsafe extern "C" fn create_with_source(
    context: Handle,
    count: u32,
    parts: *const Text,
    lengths: *const usize,
    status: *mut Status,
) -> Handle {
    // SAFETY: the arguments are the program's. The driver took them, so the arrays are whole, and
    // a part with no length ends with a NUL.
    unsafe {
        let program = clCreateProgramWithSource(context, count, parts, lengths, status);
        if program.is_null() {
            return program;
        }
        let lengths = foreign::array(lengths, count as usize);
        let mut source = Vec::new();
        for (index, &part) in foreign::array(parts, count as usize).iter().enumerate() {
            source.extend(match lengths.get(index) {
                None | Some(0) => CStr::from_ptr(part).to_bytes(),
                Some(&length) => foreign::array(part.cast(), length),
            });
        }
        note(program, Code::Source(source));
        program
    }
}

unsafe extern "C" fn create_with_il(
    context: Handle,
    bytes: *const u8,
    length: usize,
    status: *mut Status,
) -> Handle {
    // SAFETY: the arguments are the program's. If the driver takes them, the bytes are there.
    unsafe {
        let program = clCreateProgramWithIL(context, bytes, length, status);
        if !program.is_null() {
            note(
                program,
                Code::Binary(foreign::array(bytes, length).to_vec()),
            );
        }
        program
    }
}

unsafe extern "C" fn create_with_binary(
    context: Handle,
    count: u32,
    devices: *const Handle,
    lengths: *const usize,
    binaries: *const *const u8,
    statuses: *mut Status,
    status: *mut Status,
) -> Handle {
    // SAFETY: the arguments are the program's.
    let handle = unsafe {
        clCreateProgramWithBinary(context, count, devices, lengths, binaries, statuses, status)
    };
    let Some(run) = Run::current().filter(|_| !handle.is_null()) else {
        return handle;
    };
    let mut program = Program::default();
    for index in 0..count as usize {
        // SAFETY: the driver took the three arrays, so each has `count` valid entries.
        let (device, bytes) = unsafe {
            let bytes = foreign::array(*binaries.add(index), *lengths.add(index));
            (*devices.add(index), bytes)
        };
        let device = devices::find(run, device).map(|device| device.id);
        program
            .binaries
            .extend(device.zip(send(Code::Binary(bytes.to_vec()))));
    }
    lock(&PROGRAMS).insert(handle, program);
    handle
}

unsafe extern "C" fn create_with_built_in_kernels(
    context: Handle,
    count: u32,
    devices: *const Handle,
    names: Text,
    status: *mut Status,
) -> Handle {
    // SAFETY: the arguments are the program's.
    let program =
        unsafe { clCreateProgramWithBuiltInKernels(context, count, devices, names, status) };
    lock(&PROGRAMS).remove(&program);
    program
}

unsafe extern "C" fn set_constant(
    program: Handle,
    id: u32,
    size: usize,
    value: *const u8,
) -> Status {
    // SAFETY: the arguments are the program's.
    let status = unsafe { clSetProgramSpecializationConstant(program, id, size, value) };
    if status == CL_SUCCESS
        && let Some(program) = lock(&PROGRAMS).get_mut(&program)
    {
        // SAFETY: the driver has just read these bytes.
        let value = unsafe { foreign::array(value, size) }.to_vec();
        program.constants.retain(|constant| constant.id != id);
        program.constants.push(Constant { id, value });
    }
    status
}

impl Program {
    fn code_for(&self, device: DeviceId) -> Option<Input> {
        let binary = self.binaries.iter().find(|(owner, _)| *owner == device);
        let code = self.code.or(binary.map(|(_, code)| *code))?;
        Some(Input::Code(code, self.constants.clone()))
    }

    fn build_for(&self, device: DeviceId) -> Option<BuildId> {
        let executable = self.executables.iter().find(|it| it.device == device)?;
        Some(executable.build)
    }
}

/// A call of the compiler or the linker.
struct Request {
    step: Step,
    inputs: Vec<Program>,
    headers: Vec<Header>,
    options: String,
}

impl Request {
    /// Tells zediff of the build before the driver starts it, since the driver may die in it.
    /// `named` are the devices that the program named, and `all` those that it can name.
    fn announce(&self, named: &[Handle], all: Vec<Handle>) -> Vec<Arc<Executable>> {
        let mut executables: Vec<Arc<Executable>> = Vec::new();
        let Some(run) = Run::current() else {
            return executables;
        };
        // A handle that is not among `all` can be anything, so the driver is not asked about it.
        for handle in all {
            if (named.is_empty() || named.contains(&handle))
                && let Some(device) = devices::find(run, handle)
                && !executables.iter().any(|it| it.device == device.id)
            {
                executables.extend(self.announce_for(run, device.id).map(Arc::new));
            }
        }
        executables
    }

    fn announce_for(&self, run: &Run, device: DeviceId) -> Option<Executable> {
        let input = |program: &Program| match program.build_for(device) {
            Some(build) if self.step == Step::Link => Some(Input::Built(build)),
            _ => program.code_for(device),
        };
        let build = run.ask(&Message::Build(Build {
            device,
            step: self.step,
            inputs: self.inputs.iter().map(input).collect::<Option<_>>()?,
            headers: self.headers.clone(),
            options: self.options.clone(),
            directory: run::directory(),
        }))?;
        Some(Executable {
            device,
            build,
            has_run: AtomicBool::new(false),
        })
    }
}

/// Tells zediff how the builds ended, and keeps them if they made `program`.
fn finish(program: Handle, executables: Vec<Arc<Executable>>, status: Status) {
    let failures = [
        CL_BUILD_PROGRAM_FAILURE,
        CL_COMPILE_PROGRAM_FAILURE,
        CL_LINK_PROGRAM_FAILURE,
    ];
    let end = if failures.contains(&status) {
        BuildEnd::Failed
    } else {
        BuildEnd::Accepted
    };
    if let Some(run) = Run::current() {
        for executable in &executables {
            run.tell(&Message::BuildEnd(executable.build, end));
        }
    }
    // After a failure on one device, the program can still be launched on another.
    if status == CL_SUCCESS || end == BuildEnd::Failed {
        keep(program, executables);
    }
}

fn keep(program: Handle, executables: Vec<Arc<Executable>>) {
    if let Some(program) = lock(&PROGRAMS).get_mut(&program) {
        for executable in executables {
            program
                .executables
                .retain(|it| it.device != executable.device);
            program.executables.push(executable);
        }
    }
}

/// Runs `call`, which builds or compiles `program`.
fn build_in_place(
    program: Handle,
    request: &Request,
    devices: &[Handle],
    call: impl FnOnce() -> Status,
) -> Status {
    let all = query::list(clGetProgramInfo, program, CL_PROGRAM_DEVICES);
    let executables = request.announce(devices, all);
    // The program's callback can make kernels before the call returns.
    let earlier = self::executables(program);
    keep(program, executables.clone());
    let status = call();
    if let Some(program) = lock(&PROGRAMS).get_mut(&program) {
        program.executables = earlier;
    }
    finish(program, executables, status);
    status
}

unsafe extern "C" fn build(
    program: Handle,
    count: u32,
    devices: *const Handle,
    options: Text,
    callback: Pointer,
    data: Pointer,
) -> Status {
    // SAFETY: the arguments are the program's, and null pointers are read as empty.
    unsafe {
        let request = Request {
            step: Step::Whole,
            inputs: vec![find(program)],
            headers: Vec::new(),
            options: foreign::text(options),
        };
        let call = || clBuildProgram(program, count, devices, options, callback, data);
        build_in_place(
            program,
            &request,
            foreign::array(devices, count as usize),
            call,
        )
    }
}

unsafe extern "C" fn compile(
    program: Handle,
    count: u32,
    devices: *const Handle,
    options: Text,
    header_count: u32,
    headers: *const Handle,
    header_names: *const Text,
    callback: Pointer,
    data: Pointer,
) -> Status {
    // SAFETY: the arguments are the program's, and null pointers are read as empty.
    unsafe {
        let mut request = Request {
            step: Step::Compile,
            inputs: vec![find(program)],
            headers: Vec::new(),
            options: foreign::text(options),
        };
        let names = foreign::array(header_names, header_count as usize);
        for (&header, &name) in foreign::array(headers, names.len()).iter().zip(names) {
            let name = foreign::text(name);
            request
                .headers
                .extend(find(header).code.map(|code| Header { name, code }));
        }
        let call = || {
            clCompileProgram(
                program,
                count,
                devices,
                options,
                header_count,
                headers,
                header_names,
                callback,
                data,
            )
        };
        build_in_place(
            program,
            &request,
            foreign::array(devices, count as usize),
            call,
        )
    }
}

unsafe extern "C" fn link(
    context: Handle,
    count: u32,
    devices: *const Handle,
    options: Text,
    input_count: u32,
    inputs: *const Handle,
    callback: Pointer,
    data: Pointer,
    status: *mut Status,
) -> Handle {
    // SAFETY: the arguments are the program's, and null pointers are read as empty.
    unsafe {
        let handles = foreign::array(inputs, input_count as usize);
        let request = Request {
            step: Step::Link,
            inputs: handles.iter().copied().map(find).collect(),
            headers: Vec::new(),
            options: foreign::text(options),
        };
        let all = query::list(clGetContextInfo, context, CL_CONTEXT_DEVICES);
        let executables = request.announce(foreign::array(devices, count as usize), all);
        let mut result = CL_SUCCESS;
        let program = clLinkProgram(
            context,
            count,
            devices,
            options,
            input_count,
            inputs,
            callback,
            data,
            &mut result,
        );
        if !program.is_null() {
            lock(&PROGRAMS).insert(program, Program::default());
        }
        finish(program, executables, result);
        if !status.is_null() {
            status.write(result);
        }
        program
    }
}

/// Tells zediff which build a native binary is from, so that it knows the binary when it returns.
unsafe extern "C" fn get_info(
    program: Handle,
    name: u32,
    room: usize,
    to: Pointer,
    size: *mut usize,
) -> Status {
    // SAFETY: the arguments are the program's.
    let status = unsafe { clGetProgramInfo(program, name, room, to, size) };
    let has_binaries = status == CL_SUCCESS && name == CL_PROGRAM_BINARIES;
    let Some(run) = Run::current().filter(|_| has_binaries) else {
        return status;
    };
    let devices = query::list::<Handle>(clGetProgramInfo, program, CL_PROGRAM_DEVICES);
    let sizes = query::list::<usize>(clGetProgramInfo, program, CL_PROGRAM_BINARY_SIZES);
    // SAFETY: for this query, `to` is null or holds `room` bytes of pointers.
    let binaries = unsafe { foreign::array(to.cast::<*const u8>(), room / size_of::<Pointer>()) };
    let program = find(program);
    for ((device, size), &binary) in devices.into_iter().zip(sizes).zip(binaries) {
        // SAFETY: the driver has just written `size` bytes to each pointer that is not null.
        let bytes = unsafe { foreign::array(binary, size) };
        if !bytes.is_empty()
            && let Some(device) = devices::find(run, device)
            && let Some(build) = program.build_for(device.id)
        {
            run.tell(&Message::Binary(build, bytes.to_vec()));
        }
    }
    status
}

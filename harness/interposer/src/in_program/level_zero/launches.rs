//! The commands that launch a kernel. They take its arguments now, and its memory when they run.

use super::api::{self, *};
use super::capture::{Groups, Launch, NumberedLaunch};
use super::lists::{self, Events, Kind};
use super::waiter::Stream;
use super::{events, kernels};
use crate::in_program::capture::foreign;
use crate::in_program::capture::run::Run;
use crate::in_program::{Handle, lock};
use crate::protocol::Unchecked;

pub(super) fn intercept(entries: &Entries) {
    api::zeCommandListAppendLaunchKernel::replace(entries, plain);
    api::zeCommandListAppendLaunchCooperativeKernel::replace(entries, cooperative);
    api::zeCommandListAppendLaunchKernelIndirect::replace(entries, indirect);
    api::zeCommandListAppendLaunchKernelWithParameters::replace(entries, with_parameters);
    api::zeCommandListAppendLaunchKernelWithArguments::replace(entries, with_arguments);
    api::zeCommandListAppendLaunchMultipleKernelsIndirect::replace(entries, multiple);
}

/// Passes the program's call on, for another list or with other events.
type Append<'a> = &'a dyn Fn(Handle, Events) -> Status;

/// Makes an [`Append`] of a function, given its arguments between the list and the events.
macro_rules! pass_on {
    ($function:ident($($argument:expr),*)) => {
        &|list, events: Events| {
            // SAFETY: the arguments are the program's, but for a part of the same list, and for
            // events that the list has waited for already.
            unsafe { $function(list, $($argument,)* events.signal, events.count, events.waits) }
        }
    };
}

/// # Safety
/// `groups` is null, or valid.
unsafe fn direct(groups: *const ze_group_count_t) -> Groups {
    // SAFETY: the caller promises this.
    Groups::Given(unsafe { groups.as_ref() }.map_or([0; 3], |groups| groups.sides()))
}

unsafe extern "C" fn plain(
    list: Handle,
    kernel: Handle,
    groups: *const ze_group_count_t,
    signal: Handle,
    count: u32,
    waits: *const Handle,
) -> Status {
    let pass_on: Append = pass_on!(zeCommandListAppendLaunchKernel(kernel, groups));
    // SAFETY: the pointer is the program's.
    let groups = unsafe { direct(groups) };
    let events = Events::new(signal, count, waits);
    append(list, &[kernel], groups, events, pass_on)
}

unsafe extern "C" fn cooperative(
    list: Handle,
    kernel: Handle,
    groups: *const ze_group_count_t,
    signal: Handle,
    count: u32,
    waits: *const Handle,
) -> Status {
    let pass_on: Append = pass_on!(zeCommandListAppendLaunchCooperativeKernel(kernel, groups));
    // SAFETY: the pointer is the program's.
    let groups = unsafe { direct(groups) };
    let events = Events::new(signal, count, waits);
    append(list, &[kernel], groups, events, pass_on)
}

unsafe extern "C" fn indirect(
    list: Handle,
    kernel: Handle,
    groups: *const ze_group_count_t,
    signal: Handle,
    count: u32,
    waits: *const Handle,
) -> Status {
    let pass_on: Append = pass_on!(zeCommandListAppendLaunchKernelIndirect(kernel, groups));
    let groups = Groups::At(groups as u64);
    let events = Events::new(signal, count, waits);
    append(list, &[kernel], groups, events, pass_on)
}

unsafe extern "C" fn with_parameters(
    list: Handle,
    kernel: Handle,
    groups: *const ze_group_count_t,
    next: Pointer,
    signal: Handle,
    count: u32,
    waits: *const Handle,
) -> Status {
    let pass_on: Append = pass_on!(zeCommandListAppendLaunchKernelWithParameters(
        kernel, groups, next
    ));
    // SAFETY: the pointer is the program's.
    let groups = unsafe { direct(groups) };
    let events = Events::new(signal, count, waits);
    append(list, &[kernel], groups, events, pass_on)
}

unsafe extern "C" fn with_arguments(
    list: Handle,
    kernel: Handle,
    groups: ze_group_count_t,
    size: ze_group_count_t,
    arguments: *const Pointer,
    next: Pointer,
    signal: Handle,
    count: u32,
    waits: *const Handle,
) -> Status {
    let pass_on: Append = pass_on!(zeCommandListAppendLaunchKernelWithArguments(
        kernel, groups, size, arguments, next
    ));
    if let Some(run) = Run::current() {
        // SAFETY: the arguments are the program's.
        unsafe { kernels::set_all(run, kernel, size.sides(), arguments) };
    }
    let groups = Groups::Given(groups.sides());
    let events = Events::new(signal, count, waits);
    append(list, &[kernel], groups, events, pass_on)
}

unsafe extern "C" fn multiple(
    list: Handle,
    most: u32,
    kernels: *const Handle,
    number: Pointer,
    groups: Pointer,
    signal: Handle,
    count: u32,
    waits: *const Handle,
) -> Status {
    let pass_on: Append = pass_on!(zeCommandListAppendLaunchMultipleKernelsIndirect(
        most, kernels, number, groups
    ));
    // SAFETY: the program gives `most` kernels.
    let kernels = unsafe { foreign::array(kernels, most as usize) };
    let events = Events::new(signal, count, waits);
    append(list, kernels, Groups::Unknown, events, pass_on)
}

fn append(
    handle: Handle,
    kernels: &[Handle],
    groups: Groups,
    events: Events,
    pass_on: Append,
) -> Status {
    let as_any_command = || lists::append(handle, events.effects(), |list| pass_on(list, events));
    let Some((run, list)) = Run::current().zip(lists::find(handle)) else {
        return as_any_command();
    };
    let kernels = kernels
        .iter()
        .filter_map(|&kernel| kernels::find(run, kernel));
    let mut launches: Vec<_> = kernels.map(|kernel| Launch { kernel, groups }).collect();
    let can_run_alone = launches.len() == 1 && groups != Groups::Unknown;

    let mut list = lock(&list);
    let site = list.site;
    if let Kind::Regular(regular) = &mut list.kind {
        if can_run_alone && regular.can_be_cut && run.may_select(launches[0].kernel.name) {
            return status_of(regular.append_alone(site, launches.remove(0), events, pass_on));
        }
        let part = regular.last_part();
        let status = pass_on(part.handle, events);
        if status == ZE_RESULT_SUCCESS {
            part.effects.extend(events.effects());
            part.launches.extend(launches);
        }
        return status;
    }
    drop(list);

    let numbered: Vec<_> = launches
        .iter()
        .map(|it| NumberedLaunch::count(run, site, it))
        .collect();
    if let [launch] = &numbered[..]
        && launch.is_selected()
        && can_run_alone
        && !lists::is_recording_graph()
    {
        events::submit(events.only_waits().effects());
        // If the driver refuses the events, it refuses the launch for them too.
        let _ = events.append_waits_to(handle);
        return launch.capture(Stream::Immediate(handle), as_any_command);
    }
    let status = as_any_command();
    for launch in numbered.iter().rev() {
        launch.end_without_copy(status, Unchecked::Inseparable);
    }
    status
}

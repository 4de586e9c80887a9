//! The commands other than launches. Each goes to the right part of its list, and its events are
//! noted.

use super::api::{self, *};
use super::events::Effect;
use super::lists::{self, Events};
use crate::in_program::Handle;

/// Intercepts commands whose first parameter is the list, and whose last three are the events.
macro_rules! commands_with_events {
    ($($name:ident($($parameter:ident: $type:ty),*);)*) => {
        fn intercept_commands_with_events(entries: &Entries) {$({
            unsafe extern "C" fn append(
                list: Handle,
                $($parameter: $type,)*
                signal: Handle,
                count: u32,
                waits: *const Handle,
            ) -> Status {
                // SAFETY: the arguments are the program's, but for a part of the same list.
                let append = |list| unsafe { $name(list, $($parameter,)* signal, count, waits) };
                lists::append(list, Events::new(signal, count, waits).effects(), append)
            }
            api::$name::replace(entries, append);
        })*}
    };
}

commands_with_events! {
    zeCommandListAppendWriteGlobalTimestamp(to: Pointer);
    zeCommandListAppendBarrier();
    zeCommandListAppendMemoryRangesBarrier(ranges: u32, sizes: Pointer, starts: Pointer);
    zeCommandListAppendMemoryCopy(to: Pointer, from: Pointer, size: usize);
    zeCommandListAppendMemoryFill(to: Pointer, pattern: Pointer, pattern_size: usize, size: usize);
    zeCommandListAppendMemoryCopyRegion(
        to: Pointer, to_region: Pointer, to_pitch: u32, to_slice: u32, from: Pointer,
        from_region: Pointer, from_pitch: u32, from_slice: u32
    );
    zeCommandListAppendMemoryCopyFromContext(
        to: Pointer, context: Handle, from: Pointer, size: usize
    );
    zeCommandListAppendImageCopy(to: Handle, from: Handle);
    zeCommandListAppendImageCopyRegion(
        to: Handle, from: Handle, to_region: Pointer, from_region: Pointer
    );
    zeCommandListAppendImageCopyToMemory(to: Pointer, from: Handle, region: Pointer);
    zeCommandListAppendImageCopyFromMemory(to: Handle, from: Pointer, region: Pointer);
    zeCommandListAppendQueryKernelTimestamps(
        length: u32, events: Pointer, to: Pointer, offsets: Pointer
    );
    zeCommandListAppendImageCopyToMemoryExt(
        to: Pointer, from: Handle, region: Pointer, pitch: u32, slice: u32
    );
    zeCommandListAppendImageCopyFromMemoryExt(
        to: Handle, from: Pointer, region: Pointer, pitch: u32, slice: u32
    );
    zeCommandListAppendSignalExternalSemaphoreExt(
        length: u32, semaphores: Pointer, values: Pointer
    );
    zeCommandListAppendWaitExternalSemaphoreExt(length: u32, semaphores: Pointer, values: Pointer);
    zeCommandListAppendMemoryCopyWithParameters(
        to: Pointer, from: Pointer, size: usize, next: Pointer
    );
    zeCommandListAppendMemoryFillWithParameters(
        to: Pointer, pattern: Pointer, pattern_size: usize, size: usize, next: Pointer
    );
    zeCommandListAppendHostFunction(function: Pointer, data: Pointer, next: Pointer);
}

pub(super) fn intercept(entries: &Entries) {
    intercept_commands_with_events(entries);
    api::zeCommandListAppendEventReset::replace(entries, reset_event);
    api::zeCommandListAppendMemAdvise::replace(entries, advise);
    api::zeCommandListAppendMemoryPrefetch::replace(entries, prefetch);
    api::zeCommandListAppendSignalEvent::replace(entries, signal_event);
    api::zeCommandListAppendWaitOnEvents::replace(entries, wait_on_events);
}

unsafe extern "C" fn reset_event(list: Handle, event: Handle) -> Status {
    // SAFETY: the arguments are the program's, but for a part of the same list.
    let append = |list| unsafe { zeCommandListAppendEventReset(list, event) };
    lists::append(list, [Effect::Reset(event)], append)
}

unsafe extern "C" fn signal_event(list: Handle, event: Handle) -> Status {
    // SAFETY: the arguments are the program's, but for a part of the same list.
    let append = |list| unsafe { zeCommandListAppendSignalEvent(list, event) };
    lists::append(list, [Effect::Signal(event)], append)
}

unsafe extern "C" fn wait_on_events(list: Handle, count: u32, waits: *const Handle) -> Status {
    // SAFETY: the arguments are the program's, but for a part of the same list.
    let append = |list| unsafe { zeCommandListAppendWaitOnEvents(list, count, waits) };
    let events = Events::new(Handle::NULL, count, waits);
    lists::append(list, events.effects(), append)
}

unsafe extern "C" fn advise(
    list: Handle,
    device: Handle,
    start: Pointer,
    size: usize,
    advice: u32,
) -> Status {
    // SAFETY: the arguments are the program's, but for a part of the same list.
    let append = |list| unsafe { zeCommandListAppendMemAdvise(list, device, start, size, advice) };
    lists::append(list, [], append)
}

unsafe extern "C" fn prefetch(list: Handle, start: Pointer, size: usize) -> Status {
    // SAFETY: the arguments are the program's, but for a part of the same list.
    let append = |list| unsafe { zeCommandListAppendMemoryPrefetch(list, start, size) };
    lists::append(list, [], append)
}

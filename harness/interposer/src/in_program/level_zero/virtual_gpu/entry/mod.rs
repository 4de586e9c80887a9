//! The C functions, by the tables of the API.
//!
//! Each trusts its pointers as far as the specification obliges programs, and checks the rest. A
//! function that is not here has an empty slot, for which a loader gives the program an error.

/// Defines C functions, and `install` for them all. Each body evaluates to a `ZeResult`.
macro_rules! entry_points {
    ($(fn $name:ident($($parameter:ident: $type:ty),* $(,)?) $body:block)*) => {
        pub(super) fn install(entries: &Entries) {$({
            unsafe extern "C" fn function($($parameter: $type),*) -> Status {
                let body = || $body;
                status_of(body())
            }
            crate::in_program::level_zero::api::$name::install(entries, function);
        })*}
    };
}

mod commands;
mod context;
mod device;
mod driver;
mod event;
mod fence;
mod kernel;
mod list;
mod memory;
mod module;
mod pointers;
mod queue;

use crate::in_program::level_zero::api::Entries;

pub(in crate::in_program::level_zero) fn install(entries: &Entries) {
    commands::install(entries);
    context::install(entries);
    device::install(entries);
    driver::install(entries);
    event::install(entries);
    fence::install(entries);
    kernel::install(entries);
    list::install(entries);
    memory::install(entries);
    module::install(entries);
    queue::install(entries);
}

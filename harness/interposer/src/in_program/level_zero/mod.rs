//! The Level Zero driver that wraps the real one.
//!
//! A loader finds it through `ZE_ENABLE_ALT_DRIVERS`. [`tables`] has the real driver fill each table
//! of functions, and then replaces some of them. The files here follow the objects of the program:
//! [`driver`], [`modules`], [`kernels`], [`memory`], [`images`], [`events`] and [`lists`].
//! [`commands`] and [`launches`] put things into a list, [`submit`] runs a list, and [`capture`]
//! copies one launch. With `--device virtual`, [`virtual_gpu`] fills the tables instead.
//!
//! Every function that stands in for one of Level Zero's has that function's contract: its
//! arguments are the program's own. No handle is wrapped, so every other call needs no help.

mod api;
mod capture;
mod commands;
mod driver;
mod events;
#[cfg(test)]
mod header_test;
mod images;
mod kernels;
mod launches;
mod lists;
mod memory;
mod modules;
mod submit;
mod tables;
mod virtual_gpu;
mod waiter;

//! The C interface. Names are those of `ze_api.h`, which documents them; a test checks every item
//! against that header.
//!
//! A parameter that points to one object is an `Option` of a reference, which has a pointer's
//! layout.

#![allow(non_camel_case_types, non_snake_case, missing_docs)]

mod api;
mod declare;
#[cfg(test)]
mod header_test;
mod image_api;
mod types;

pub use api::{Api, Slot, Table};
pub(crate) use image_api::ImageApi;
pub use types::*;

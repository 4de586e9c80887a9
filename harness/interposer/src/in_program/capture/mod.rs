//! What the OpenCL layer and the Level Zero driver share.

pub(super) mod allocations;
mod connection;
pub(super) mod foreign;
pub(super) mod run;
pub(super) mod snapshot;
pub(super) mod system;
pub(super) mod wait;

//! Receives the launches of a running program.
//!
//! ```text
//! program ─► interposer ═══ socket ═══► connection ─► backlog ─► Submission ─► Case
//! ```
//!
//! - `listener` makes the folder that the interposer lives in, and accepts the program's processes.
//!   `variables` has the environment that leads their loaders there.
//! - `connection` follows one process. `registry` keeps the devices and kernels of them all, and
//!   `builds` their code, in a `code_folder`. `headers` copies what their sources include.
//! - `virtual_gpu` builds and launches for a program that has no other device.
//! - `backlog` holds launches until they can be judged.
//! - `submission` is one launch, and makes a raw case of it. `module` is its code.

mod backlog;
mod builds;
mod code_folder;
mod connection;
mod headers;
mod images;
mod listener;
mod module;
mod registry;
mod submission;
mod variables;
mod virtual_gpu;

pub use listener::{Capture, Counts};
pub use module::Modules;
pub use registry::KernelFilter;
pub use submission::{Subject, Submission};
pub use variables::{Variables, level_zero_drivers};
pub use virtual_gpu::VirtualGpu;

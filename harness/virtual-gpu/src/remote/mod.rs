//! The virtual GPU for a driver that lives in another process, and keeps the memory there.
//!
//! `properties` has what that driver says of the device, `module` builds and loads machine code,
//! and `launch` runs it. Any number of threads may do so at once.

mod launch;
mod module;
mod properties;

use std::path::Path;
use std::sync::atomic::AtomicU64;

use zediff_interposer::protocol::virtual_gpu::Properties;

pub use self::launch::Outcome;
pub use self::module::{BuildFailure, Module, native_binary};
use crate::compiler::{Compiler, Unusable};
use crate::extension::Limits;
use crate::memory::layout;
use crate::platform::GpuTarget;

/// A GPU, and a compiler for it.
pub struct Gpu {
    target: GpuTarget,
    compiler: Compiler,
    limits: Limits,
    must_stop: fn() -> bool,
    /// The first address at which no module has variables.
    next_variables: AtomicU64,
}

impl Gpu {
    /// Uses the IGC below `prefix`, or the system's. A launch is given up once `must_stop` holds.
    pub fn open(
        target: GpuTarget,
        prefix: Option<&Path>,
        limits: Limits,
        must_stop: fn() -> bool,
    ) -> Result<Self, Unusable> {
        Ok(Self {
            target,
            compiler: Compiler::open_for_emulator(prefix, target)?,
            limits,
            must_stop,
            next_variables: AtomicU64::new(layout::VARIABLES),
        })
    }

    /// What the driver is to say of the device.
    pub fn properties(&self) -> Properties {
        properties::of_device(self.target, &self.compiler.versions)
    }
}

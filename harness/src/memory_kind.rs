//! The kinds of memory in which a buffer can be allocated.

use serde::{Deserialize, Serialize};

/// A kind of allocation.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum MemoryKind {
    /// The device's own memory.
    #[default]
    Device,
    /// Memory that migrates between host and device.
    Shared,
    /// The host's memory, which the device can reach.
    Host,
}

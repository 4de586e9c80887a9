//! What was seen of a launch in a running program, beyond its inputs.
//!
//! A case that has this is *raw*: its buffers and arguments are the program's bytes, since only the
//! kernel's module says what they mean, and the machine that saved the case may have no compiler.

use std::sync::Arc;

#[derive(Clone, Debug)]
pub struct Recorded {
    /// The name of the device that ran the launch.
    pub device: String,
    /// That device in full, as JSON, if zediff could open it too.
    pub device_json: Option<Arc<Vec<u8>>>,
    pub sub_group_size: Option<u32>,
    /// The program left the size of a group to the runtime, so the case's is a guess.
    pub has_open_group_size: bool,
    /// The module's variables may no longer have had their initial values.
    pub has_changed_variables: bool,
    pub ending: Ending,
    /// One for each buffer of the case.
    pub buffers: Vec<RecordedBuffer>,
}

/// How a launch ended in its program. Each text is a whole message, for the user.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Ending {
    Finished,
    Crashed(String),
    Hung(String),
}

#[derive(Clone, Debug, Default)]
pub struct RecordedBuffer {
    /// Where the buffer was, if the program knew it by an address.
    pub address: Option<u64>,
    /// Its bytes after the launch, if they changed.
    pub result: Option<Arc<Vec<u8>>>,
    /// It shares memory with another buffer of the case.
    pub overlaps: bool,
}

//! A module's machine code as one TOML text, which can be read, compared and replayed with no tool.

use serde::{Deserialize, Serialize};

use crate::platform::GpuTarget;

/// The version of the text form that this release reads and writes.
const FORMAT: u32 = 1;

/// Machine code for one GPU, with what it was made from.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Recording {
    format: u32,
    /// The GPU that the code is for.
    #[serde(default, skip_serializing_if = "GpuTarget::is_default")]
    pub target: GpuTarget,
    /// One line that says what compiled the code.
    pub origin: String,
    /// Further details of how the code was made.
    pub note: Option<String>,
    /// The options that the compiler was given, if they are known.
    pub build_options: Option<String>,
    /// The module that was compiled, with its specialization constants set. It is empty if the
    /// module is not known.
    #[serde(with = "hex_lines")]
    pub spirv: Vec<u8>,
    /// The YAML text of the zebin's `.ze_info` section.
    pub(crate) ze_info: String,
    /// The source that a front end made the module from.
    pub source: Option<Source>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) data: Vec<Data>,
    #[serde(default)]
    pub(crate) kernels: Vec<Code>,
}

/// The input of a front end.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "language", rename_all = "lowercase", deny_unknown_fields)]
#[non_exhaustive]
pub enum Source {
    /// OpenCL C.
    OpenCl {
        /// The front end's options.
        compile_options: String,
        /// The program.
        text: String,
    },
    /// LLVM assembly.
    Llvm {
        /// The program.
        text: String,
    },
}

/// A data section, at the address that the code expects. Zeros follow `bytes`, up to `size`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Data {
    pub name: String,
    pub address: u64,
    pub size: u64,
    #[serde(with = "hex_lines")]
    pub bytes: Vec<u8>,
}

/// The machine code of one kernel.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Code {
    pub name: String,
    /// Something that the code refers to and the emulator cannot provide.
    #[serde(rename = "obstacle")]
    pub unmodelled: Option<String>,
    /// The room that was left for implicit arguments, before the data that the kernel loads.
    pub cross_thread_offset: Option<u16>,
    /// The assembly text that IGC's disassembler printed.
    pub listing: String,
}

/// Why a recording could not be read or made.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum RecordingError {
    /// The text is damaged, or is something else.
    #[error("it is not a whole recording: {0}")]
    Malformed(String),
    /// The recording comes from another release.
    #[error("it has format {0}, and this zediff reads format {FORMAT}")]
    Format(u32),
    /// The ELF file is damaged, or is for a GPU that is not emulated.
    #[error("it is not a zebin that can be replayed: {0}")]
    Zebin(String),
    /// The disassembler did not start, or does not know the GPU.
    #[error("reading a zebin takes IGC's disassembler, and {0}")]
    NoDisassembler(String),
    /// The disassembler had too little memory or disk.
    #[error("it could not be disassembled: {0}")]
    Shortage(zediff_host::Shortage),
}

impl Recording {
    pub(crate) fn new(target: GpuTarget, origin: String) -> Self {
        Self {
            format: FORMAT,
            target,
            origin,
            note: None,
            build_options: None,
            spirv: Vec::new(),
            ze_info: String::new(),
            source: None,
            data: Vec::new(),
            kernels: Vec::new(),
        }
    }

    /// Reads the text form, whatever its line endings. The metadata and the machine code are not
    /// checked until [`Self::verify`].
    pub fn parse(text: &str) -> Result<Self, RecordingError> {
        let text = text.replace("\r\n", "\n");
        let recording: Self = toml::from_str(&text).map_err(|error| {
            let offset = error.span().map_or(0, |span| span.start);
            let line = line_number(&text, offset);
            RecordingError::Malformed(format!("line {line}: {}", error.message()))
        })?;
        if recording.format == FORMAT {
            Ok(recording)
        } else {
            Err(RecordingError::Format(recording.format))
        }
    }

    /// Checks that the code is for this GPU.
    pub(crate) fn check_target(&self, target: GpuTarget) -> Result<(), RecordingError> {
        if self.target == target {
            return Ok(());
        }
        Err(RecordingError::Zebin(format!(
            "it is for {}, and the device is {}",
            self.target.product(),
            target.product()
        )))
    }

    /// Returns the text form.
    pub fn to_text(&self) -> Result<String, RecordingError> {
        toml::to_string(self).map_err(|error| RecordingError::Malformed(error.to_string()))
    }
}

/// The number of the line that holds the byte at `offset`, counted from 1.
fn line_number(text: &str, offset: usize) -> usize {
    1 + text
        .bytes()
        .take(offset)
        .filter(|&byte| byte == b'\n')
        .count()
}

/// Serializes bytes as lines of hexadecimal digits.
mod hex_lines {
    use serde::de::Error;
    use serde::{Deserialize, Deserializer, Serializer};

    const BYTES_PER_LINE: usize = 48;

    pub fn serialize<S: Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
        let mut text = String::new();
        for line in bytes.chunks(BYTES_PER_LINE) {
            text.push_str(&hex::encode(line));
            text.push('\n');
        }
        serializer.serialize_str(&text)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<u8>, D::Error> {
        let text = String::deserialize(deserializer)?;
        let digits: String = text.split_whitespace().collect();
        hex::decode(digits).map_err(D::Error::custom)
    }
}

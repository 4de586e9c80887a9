//! A module's machine code as one TOML text, which can be read, compared and replayed with no tool.

use serde::{Deserialize, Serialize};

use crate::image::Image;

const FORMAT: u32 = 1;

/// Machine code for Tiger Lake, with what it was made from.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Recording {
    format: u32,
    /// What compiled it, in one line.
    pub origin: String,
    /// More on how it was made.
    pub note: Option<String>,
    /// What the compiler was given, if that is known.
    pub build_options: Option<String>,
    /// The module that was compiled, its specialization constants set. Empty if that is not known.
    #[serde(with = "hex_lines")]
    pub spirv: Vec<u8>,
    pub(crate) ze_info: String,
    /// What a front end made the module from.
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

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Code {
    pub name: String,
    /// What the code refers to that the emulator cannot give it.
    pub obstacle: Option<String>,
    pub listing: String,
}

/// Why there is no recording.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum RecordingError {
    /// The text is damaged, or is something else.
    #[error("it is not a whole recording: {0}")]
    Malformed(String),
    /// It comes from another release.
    #[error("it has format {0}, and this zediff reads format {FORMAT}")]
    Format(u32),
    /// The ELF file is damaged, or is for another GPU.
    #[error("it is not a zebin that can be replayed: {0}")]
    Zebin(String),
    /// `iga64` did not start.
    #[error(
        "reading a zebin takes iga64 (on Debian, `apt install libigc-tools`), which could not be run: {0}"
    )]
    NoDisassembler(String),
    /// `iga64` had too little memory or disk.
    #[error("it could not be disassembled: {0}")]
    Shortage(zediff_host::Shortage),
}

impl Recording {
    pub(crate) fn new(origin: String) -> Self {
        let (spirv, ze_info, data, kernels) = Default::default();
        Self {
            format: FORMAT,
            origin,
            note: None,
            build_options: None,
            spirv,
            ze_info,
            source: None,
            data,
            kernels,
        }
    }

    /// Reads the text form, whatever its line endings. [`Self::verify`] looks inside it.
    pub fn parse(text: &str) -> Result<Self, RecordingError> {
        let text = text.replace("\r\n", "\n");
        let recording: Self = toml::from_str(&text).map_err(|error| {
            let before =
                &text.as_bytes()[..error.span().map_or(0, |span| span.start).min(text.len())];
            let line = 1 + before.iter().filter(|&&byte| byte == b'\n').count();
            RecordingError::Malformed(format!("line {line}: {}", error.message()))
        })?;
        if recording.format == FORMAT {
            Ok(recording)
        } else {
            Err(RecordingError::Format(recording.format))
        }
    }

    /// Checks that its metadata and its machine code decode.
    pub fn verify(&self) -> Result<(), RecordingError> {
        Image::load(self).map(drop)
    }

    /// The text form.
    pub fn to_text(&self) -> Result<String, RecordingError> {
        toml::to_string(self).map_err(|error| RecordingError::Malformed(error.to_string()))
    }
}

mod hex_lines {
    use serde::de::Error;
    use serde::{Deserialize, Deserializer, Serializer};

    const BYTES_PER_LINE: usize = 48;

    pub fn serialize<S: Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(
            &bytes
                .chunks(BYTES_PER_LINE)
                .map(|line| hex::encode(line) + "\n")
                .collect::<String>(),
        )
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<u8>, D::Error> {
        hex::decode(
            String::deserialize(deserializer)?
                .split_whitespace()
                .collect::<String>(),
        )
        .map_err(D::Error::custom)
    }
}

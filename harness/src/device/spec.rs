//! Devices as the user names them: the syntax of `--device`.

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use zediff_virtual_gpu::GpuTarget;

use super::{Identity, ProgramDevice};
use crate::text;

/// A device as the user names it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum DeviceSpec {
    /// A device of the system's Level Zero loader.
    LevelZero(Choice),
    /// A device of the system's OpenCL loader.
    OpenCl(Choice),
    /// A device of the OpenCL loader that is given OpenCL C, even if it takes SPIR-V.
    OpenClC(Choice),
    /// Intel's compiler, and an emulated GPU that runs its machine code.
    Virtual {
        target: GpuTarget,
        /// The prefix of an IGC install other than the system's.
        igc: Option<PathBuf>,
    },
    /// The emulator on recorded machine code: this file's, or else the case's own.
    Replay(Option<PathBuf>),
    /// The emulator that a recording for this GPU is given to. It is named as [`Self::Replay`] is.
    ReplayOn(GpuTarget),
    /// Intel's compiler alone.
    Compile {
        /// A GPU by the name that `ocloc` has for it.
        target: String,
        /// The prefix of an IGC install other than the system's.
        igc: Option<PathBuf>,
    },
    /// What a device computed when the case was saved from a running program.
    Recorded,
    /// The device on which a running program has made a launch. No text names it.
    OfProgram(Box<ProgramDevice>),
}

impl DeviceSpec {
    /// The devices that a case is offered to, in order, when the user names no device.
    pub const DEFAULTS: [Self; 3] = [
        Self::LevelZero(Choice::First),
        Self::Virtual {
            target: GpuTarget::Tgllp,
            igc: None,
        },
        Self::Replay(None),
    ];

    /// Returns the spec with no install and no file, as a device's id has it.
    pub fn without_path(&self) -> Self {
        let mut spec = self.clone();
        if let Self::Virtual { igc: path, .. }
        | Self::Compile { igc: path, .. }
        | Self::Replay(path) = &mut spec
        {
            *path = None;
        }
        spec
    }
}

/// One of a loader's devices.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Choice {
    /// The first GPU, or failing that the first device.
    First,
    /// The device at this position in the loader's list, from 0.
    Index(usize),
    /// The first device with this in its name, in any letter case.
    Name(String),
    /// The device that another process has described so.
    Same(Identity),
}

impl Choice {
    fn parse(text: Option<&str>) -> Self {
        match text {
            None | Some("") => Self::First,
            Some(text) => match text.parse() {
                Ok(index) => Self::Index(index),
                Err(_) => Self::Name(text.to_owned()),
            },
        }
    }
}

/// Whether [`Choice::Name`] with this `part` matches a name.
pub fn name_matches(name: &str, part: &str) -> bool {
    name.to_lowercase().contains(&part.to_lowercase())
}

/// Why a text names no device.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum SpecError {
    /// The text has none of the known forms.
    #[error(
        "`{0}` is not a device; write level-zero[:INDEX_OR_NAME], opencl[:INDEX_OR_NAME], \
         opencl-c[:INDEX_OR_NAME], virtual[:TARGET][@DIR], replay[:FILE], compile:TARGET[@DIR] or \
         recorded"
    )]
    Unknown(String),
    /// `virtual` was asked for another GPU.
    #[error(
        "`{0}` is not emulated; the targets of `virtual` are {targets}, and `compile:{0}` only \
         compiles",
        targets = text::joined(GpuTarget::ALL, ", ")
    )]
    NotEmulated(String),
}

impl FromStr for DeviceSpec {
    type Err = SpecError;

    fn from_str(text: &str) -> Result<Self, SpecError> {
        // A name or a file may hold an `@`, and a prefix may hold a `:`, so the order of the two
        // splits matters.
        match split_at_first(text, ':') {
            ("level-zero", choice) => return Ok(Self::LevelZero(Choice::parse(choice))),
            ("opencl", choice) => return Ok(Self::OpenCl(Choice::parse(choice))),
            ("opencl-c", choice) => return Ok(Self::OpenClC(Choice::parse(choice))),
            ("recorded", None) => return Ok(Self::Recorded),
            ("replay", file) if file != Some("") => {
                return Ok(Self::Replay(file.map(PathBuf::from)));
            }
            _ => {}
        }

        let (device, prefix) = split_at_first(text, '@');
        if prefix == Some("") {
            return Err(SpecError::Unknown(text.to_owned()));
        }
        let igc = prefix.map(PathBuf::from);
        match split_at_first(device, ':') {
            ("virtual", None) => Ok(Self::Virtual {
                target: GpuTarget::default(),
                igc,
            }),
            ("virtual", Some(name)) if !name.is_empty() => match GpuTarget::from_name(name) {
                Some(target) => Ok(Self::Virtual { target, igc }),
                None => Err(SpecError::NotEmulated(name.to_owned())),
            },
            ("compile", Some(target)) if !target.is_empty() => Ok(Self::Compile {
                target: target.to_owned(),
                igc,
            }),
            _ => Err(SpecError::Unknown(text.to_owned())),
        }
    }
}

/// The id of the virtual GPU with this target.
pub fn virtual_id(target: GpuTarget) -> String {
    if target.is_default() {
        "virtual".to_owned()
    } else {
        format!("virtual:{target}")
    }
}

fn split_at_first(text: &str, separator: char) -> (&str, Option<&str>) {
    match text.split_once(separator) {
        Some((head, tail)) => (head, Some(tail)),
        None => (text, None),
    }
}

impl fmt::Display for DeviceSpec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let suffix = |mark: char, path: &Option<PathBuf>| match path {
            Some(path) => format!("{mark}{}", path.display()),
            None => String::new(),
        };
        let chosen = |choice: &Choice| match choice {
            Choice::First => String::new(),
            Choice::Index(index) => format!(":{index}"),
            Choice::Name(name) | Choice::Same(Identity { name, .. }) => format!(":{name}"),
        };
        match self {
            Self::LevelZero(choice) => write!(f, "level-zero{}", chosen(choice)),
            Self::OpenCl(choice) => write!(f, "opencl{}", chosen(choice)),
            Self::OpenClC(choice) => write!(f, "opencl-c{}", chosen(choice)),
            Self::Virtual { target, igc } => {
                write!(f, "{}{}", virtual_id(*target), suffix('@', igc))
            }
            Self::ReplayOn(_) => f.write_str("replay"),
            Self::Replay(file) => write!(f, "replay{}", suffix(':', file)),
            Self::Compile { target, igc } => write!(f, "compile:{target}{}", suffix('@', igc)),
            Self::Recorded => f.write_str("recorded"),
            Self::OfProgram(device) => device.fmt(f),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_form_prints_as_it_was_written() {
        let forms = [
            "level-zero",
            "level-zero:1",
            "level-zero:Arc @ 2GHz",
            "opencl:pocl",
            "opencl-c:1",
            "virtual",
            "virtual@/opt/a:b",
            "virtual:arl-h",
            "virtual:bmg@/opt/a:b",
            "replay",
            "recorded",
            "replay:me@home/k.rec",
            "compile:dg2@/opt/igc",
        ];
        for form in forms {
            assert_eq!(form.parse::<DeviceSpec>().unwrap().to_string(), form);
        }
        assert_eq!("virtual:tgllp".parse(), "virtual".parse::<DeviceSpec>());
        assert_eq!(
            "level-zero:1".parse(),
            Ok(DeviceSpec::LevelZero(Choice::Index(1)))
        );
    }

    #[test]
    fn other_texts_are_refused() {
        for text in [
            "",
            "cuda",
            "compile",
            "compile:",
            "virtual@",
            "replay:",
            "level-zero@/opt",
        ] {
            assert_eq!(
                text.parse::<DeviceSpec>(),
                Err(SpecError::Unknown(text.to_owned()))
            );
        }
        assert_eq!(
            "virtual:skl".parse::<DeviceSpec>(),
            Err(SpecError::NotEmulated("skl".to_owned()))
        );
    }
}

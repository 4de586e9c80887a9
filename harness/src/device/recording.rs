//! Recorded machine code, and the test that it was made from a case's kernel.
//!
//! Replaying another kernel's code would accuse a compiler falsely, so where the test cannot tell, it refuses.

use std::io::Read;
use std::path::Path;
use std::sync::Arc;
use std::{fs, io};

use zediff_virtual_gpu as gpu;
use zediff_virtual_gpu::spirv::Binary;

const MAX_BYTES: u64 = 256 << 20;

/// Machine code that the device `replay` can run. Clones share it.
#[derive(Clone, Debug)]
pub struct Recording(Arc<Contents>);

#[derive(Debug)]
struct Contents {
    name: String,
    text: String,
    parsed: gpu::Recording,
}

/// What a case gives a compiler.
#[derive(Clone, Copy, Debug)]
pub struct Provenance<'a> {
    /// The module, as a little-endian binary.
    pub spirv: &'a [u8],
    /// What a front end made it from.
    pub source: Option<RecordedSource<'a>>,
    /// For the driver's compiler.
    pub build_options: &'a str,
    /// The bits of each specialization constant, by SpecId.
    pub spec_constants: &'a [(u32, u64)],
}

/// The input of a front end.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum RecordedSource<'a> {
    /// OpenCL C.
    OpenCl {
        /// The program.
        text: &'a str,
        /// The front end's options.
        compile_options: &'a str,
    },
    /// LLVM assembly.
    Llvm {
        /// The program.
        text: &'a str,
    },
}

/// Why a recording cannot be replayed.
#[derive(Debug, thiserror::Error)]
#[error("the recording {name} cannot be used: {diagnostic}")]
pub struct RecordingError {
    name: String,
    diagnostic: Problem,
}

#[derive(Debug, thiserror::Error)]
enum Problem {
    #[error("{0}")]
    Unreadable(#[from] io::Error),
    #[error("it is larger than {} MiB", MAX_BYTES >> 20)]
    TooLarge,
    #[error("it is neither a zebin nor text")]
    Unrecognised,
    #[error("{0}")]
    Damaged(#[from] gpu::RecordingError),
    #[error(
        "it does not hold the SPIR-V that it was made from, so nothing shows that it fits; compile it with its IR kept"
    )]
    Anonymous,
    #[error(
        "it was made from another kernel, or with other specialization constants; record this one, or run it on `virtual`"
    )]
    OtherKernel,
    #[error(
        "it was built with the options `{recorded}`, and the case has `{wanted}`; make `build_options` the same"
    )]
    OtherOptions { recorded: String, wanted: String },
}

impl RecordingError {
    /// Whether the machine is at fault, and not the recording.
    pub fn is_missing_tool(&self) -> bool {
        matches!(
            self.diagnostic,
            Problem::Damaged(
                gpu::RecordingError::NoDisassembler(_) | gpu::RecordingError::Shortage(_)
            )
        )
    }
}

impl Recording {
    /// Reads zediff's text form, or a zebin.
    pub fn read(path: &Path) -> Result<Self, RecordingError> {
        let name = path.display().to_string();
        let text = read_text(path).map_err(|diagnostic| RecordingError {
            name: name.clone(),
            diagnostic,
        })?;
        Self::parse(&text, &name)
    }

    /// Reads zediff's text form. Errors call it `name`.
    pub fn parse(text: &str, name: &str) -> Result<Self, RecordingError> {
        match gpu::Recording::parse(text).and_then(|parsed| parsed.verify().map(|()| parsed)) {
            Ok(parsed) => Ok(Self(Arc::new(Contents {
                name: name.to_owned(),
                text: text.to_owned(),
                parsed,
            }))),
            Err(error) => Err(RecordingError {
                name: name.to_owned(),
                diagnostic: error.into(),
            }),
        }
    }

    /// What the virtual GPU recorded, with the source added, if it is of this kernel.
    pub fn of_compilation(text: &str, provenance: &Provenance) -> Option<Self> {
        let mut parsed = gpu::Recording::parse(text)
            .ok()
            .filter(|parsed| fit(parsed, provenance).is_ok())?;
        parsed.source = provenance.whole_source();
        Self::parse(&parsed.to_text().ok()?, "of the last build").ok()
    }

    /// The text form.
    pub fn text(&self) -> &str {
        &self.0.text
    }

    /// What compiled it, in one line.
    pub fn origin(&self) -> &str {
        &self.0.parsed.origin
    }

    /// Checks that it was made from this source or this module, with these options.
    pub fn check(&self, provenance: &Provenance) -> Result<(), RecordingError> {
        fit(&self.0.parsed, provenance).map_err(|diagnostic| RecordingError {
            name: self.0.name.clone(),
            diagnostic,
        })
    }
}

fn read_text(path: &Path) -> Result<String, Problem> {
    // A pipe or a device might never end.
    match fs::metadata(path)? {
        file if !file.is_file() => return Err(io::Error::other("it is not a regular file").into()),
        file if file.len() > MAX_BYTES => return Err(Problem::TooLarge),
        _ => {}
    }
    let mut bytes = Vec::new();
    fs::File::open(path)?
        .take(MAX_BYTES)
        .read_to_end(&mut bytes)?;
    if gpu::Recording::is_zebin(&bytes) {
        let origin = format!(
            "the zebin {}",
            path.file_name().unwrap_or_default().display()
        );
        return Ok(gpu::Recording::from_zebin(&bytes, origin)?.to_text()?);
    }
    String::from_utf8(bytes).map_err(|_| Problem::Unrecognised)
}

fn fit(recording: &gpu::Recording, provenance: &Provenance) -> Result<(), Problem> {
    // A newer front end makes another module from the same source, so the source is enough.
    if recording.source.is_none() || recording.source != provenance.whole_source() {
        let recorded = Binary::parse(&recording.spirv).ok_or(Problem::Anonymous)?;
        let mut wanted = Binary::parse(provenance.spirv).ok_or(Problem::OtherKernel)?;
        wanted.specialize_with(provenance.spec_constants);
        if !recorded.is_same_program(&wanted) {
            return Err(Problem::OtherKernel);
        }
    }
    match &recording.build_options {
        Some(recorded)
            if !recorded
                .split_whitespace()
                .eq(provenance.build_options.split_whitespace()) =>
        {
            Err(Problem::OtherOptions {
                recorded: recorded.clone(),
                wanted: provenance.build_options.to_owned(),
            })
        }
        _ => Ok(()),
    }
}

impl Provenance<'_> {
    /// The source with its line endings made alike, where it alone settles what the kernel does.
    fn whole_source(&self) -> Option<gpu::Source> {
        let unified = |text: &str| text.trim().lines().flat_map(|line| [line, "\n"]).collect();
        match self.source.filter(|_| self.spec_constants.is_empty())? {
            RecordedSource::OpenCl {
                text,
                compile_options,
            } => {
                let directives = text
                    .lines()
                    .filter_map(|line| line.trim_start().strip_prefix('#'));
                let includes = directives
                    .map(str::trim_start)
                    .any(|directive| directive.starts_with("include"))
                    || ["-include", "-imacros"]
                        .iter()
                        .any(|option| compile_options.contains(option));
                (!includes).then(|| gpu::Source::OpenCl {
                    compile_options: compile_options.to_owned(),
                    text: unified(text),
                })
            }
            RecordedSource::Llvm { text } => Some(gpu::Source::Llvm {
                text: unified(text),
            }),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SHIPPED: &str = include_str!("../../../cases/recordings/early_exit.rec");

    #[test]
    fn the_same_source_fits_whatever_the_front_end_made_of_it() {
        let spirv = gpu::Recording::parse(SHIPPED).unwrap().spirv;
        let from = |spirv, text, compile_options| Provenance {
            spirv,
            source: Some(RecordedSource::OpenCl {
                text,
                compile_options,
            }),
            build_options: "",
            spec_constants: &[],
        };
        let record =
            |text| Recording::of_compilation(SHIPPED, &from(&spirv, text, "-DN=1")).unwrap();
        let (recording, newer) = (record("one\ntwo\n"), &spirv[..spirv.len() - 4]);
        assert!(recording.check(&from(newer, "one\r\ntwo", "-DN=1")).is_ok());
        assert!(
            recording
                .check(&from(newer, "one\nthree\n", "-DN=1"))
                .is_err()
        );
        assert!(
            recording
                .check(&from(newer, "one\ntwo\n", "-DN=2"))
                .is_err()
        );
        assert!(
            recording
                .check(&Provenance {
                    build_options: "-g",
                    ..from(newer, "one\ntwo\n", "-DN=1")
                })
                .is_err()
        );
        assert!(Recording::of_compilation(SHIPPED, &from(newer, "one\ntwo\n", "")).is_none());

        let including = "# include \"may_have_changed.h\"";
        assert!(
            record(including)
                .check(&from(&spirv, including, "-DN=1"))
                .is_ok()
        );
        assert!(
            record(including)
                .check(&from(newer, including, "-DN=1"))
                .is_err()
        );
    }
}

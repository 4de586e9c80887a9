//! Recorded machine code, and the test that it was made from a case's kernel.
//!
//! Replaying another kernel's code would accuse a compiler falsely, so where the test cannot tell,
//! it refuses.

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
    /// What a front end made the module from.
    pub source: Option<RecordedSource<'a>>,
    /// The options for the driver's compiler.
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
#[error("the recording {name} cannot be used: {reason}")]
pub struct RecordingError {
    name: String,
    reason: Reason,
}

#[derive(Debug, thiserror::Error)]
enum Reason {
    #[error("{0}")]
    Unreadable(#[from] io::Error),
    #[error("it is larger than {} MiB", MAX_BYTES >> 20)]
    TooLarge,
    #[error("it is neither a zebin nor text")]
    Unrecognised,
    #[error("{0}")]
    Damaged(#[from] gpu::RecordingError),
    #[error(
        "it does not hold the SPIR-V that it was made from, so nothing shows that it fits; compile \
         it with its IR kept"
    )]
    NoSpirv,
    #[error(
        "it was made from another kernel, or with other specialization constants; record this \
         one, or run it on `virtual`"
    )]
    OtherKernel,
    #[error(
        "it was built with the options `{recorded}`, and the case has `{wanted}`; make \
         `build_options` the same"
    )]
    OtherOptions { recorded: String, wanted: String },
}

impl RecordingError {
    fn new(name: &str, reason: impl Into<Reason>) -> Self {
        Self {
            name: name.to_owned(),
            reason: reason.into(),
        }
    }

    /// Whether the machine lacks a tool, memory or disk, and the recording may well be sound.
    pub fn is_missing_tool(&self) -> bool {
        use gpu::RecordingError::{NoDisassembler, Shortage};
        matches!(
            self.reason,
            Reason::Damaged(NoDisassembler(_) | Shortage(_))
        )
    }
}

impl Recording {
    /// Reads zediff's text form, or a zebin.
    pub fn read(path: &Path) -> Result<Self, RecordingError> {
        let name = path.display().to_string();
        let text = read_as_text(path).map_err(|reason| RecordingError::new(&name, reason))?;
        Self::parse(&text, &name)
    }

    /// Reads zediff's text form. Errors call the recording `name`.
    pub fn parse(text: &str, name: &str) -> Result<Self, RecordingError> {
        let damaged = |error: gpu::RecordingError| RecordingError::new(name, error);
        let parsed = gpu::Recording::parse(text).map_err(damaged)?;
        parsed.verify().map_err(damaged)?;
        Ok(Self(Arc::new(Contents {
            name: name.to_owned(),
            text: text.to_owned(),
            parsed,
        })))
    }

    /// Takes what the virtual GPU recorded and adds the source, if the recording is of this kernel.
    pub fn of_compilation(text: &str, provenance: &Provenance) -> Option<Self> {
        let mut parsed = gpu::Recording::parse(text).ok()?;
        check_provenance(&parsed, provenance).ok()?;
        parsed.source = provenance.self_contained_source();
        Self::parse(&parsed.to_text().ok()?, "of the last build").ok()
    }

    /// Returns the text form.
    pub fn text(&self) -> &str {
        &self.0.text
    }

    /// The GPU that the machine code is for.
    pub fn target(&self) -> gpu::GpuTarget {
        self.0.parsed.target
    }

    /// Says in one line what compiled the machine code.
    pub fn origin(&self) -> &str {
        &self.0.parsed.origin
    }

    /// Checks that the recording was made from this source or this module, with these options.
    pub fn check(&self, provenance: &Provenance) -> Result<(), RecordingError> {
        check_provenance(&self.0.parsed, provenance)
            .map_err(|reason| RecordingError::new(&self.0.name, reason))
    }
}

/// Reads a file, and converts it to the text form if it is a zebin.
fn read_as_text(path: &Path) -> Result<String, Reason> {
    let metadata = fs::metadata(path)?;
    // A pipe or a device might never end.
    if !metadata.is_file() {
        return Err(io::Error::other("it is not a regular file").into());
    }
    if metadata.len() > MAX_BYTES {
        return Err(Reason::TooLarge);
    }

    let mut bytes = Vec::new();
    let file = fs::File::open(path)?;
    file.take(MAX_BYTES).read_to_end(&mut bytes)?;

    if gpu::Recording::is_zebin(&bytes) {
        let file_name = path.file_name().unwrap_or_default();
        let origin = format!("the zebin {}", file_name.display());
        return Ok(gpu::Recording::from_zebin(&bytes, origin)?.to_text()?);
    }
    String::from_utf8(bytes).map_err(|_| Reason::Unrecognised)
}

fn check_provenance(recording: &gpu::Recording, provenance: &Provenance) -> Result<(), Reason> {
    // A newer front end makes another module from the same source, so the source is enough.
    let has_same_source =
        recording.source.is_some() && recording.source == provenance.self_contained_source();
    if !has_same_source {
        let recorded = Binary::parse(&recording.spirv).ok_or(Reason::NoSpirv)?;
        let mut wanted = Binary::parse(provenance.spirv).ok_or(Reason::OtherKernel)?;
        wanted.specialize_with(provenance.spec_constants);
        if !recorded.is_same_program(&wanted) {
            return Err(Reason::OtherKernel);
        }
    }

    let wanted = provenance.build_options;
    if let Some(recorded) = &recording.build_options
        && !recorded.split_whitespace().eq(wanted.split_whitespace())
    {
        return Err(Reason::OtherOptions {
            recorded: recorded.clone(),
            wanted: wanted.to_owned(),
        });
    }
    Ok(())
}

impl Provenance<'_> {
    /// Returns the source in a normal form, if the source alone settles what the kernel does.
    fn self_contained_source(&self) -> Option<gpu::Source> {
        if !self.spec_constants.is_empty() {
            return None;
        }
        match self.source? {
            RecordedSource::OpenCl {
                text,
                compile_options,
            } => {
                if includes_files(text, compile_options) {
                    return None;
                }
                Some(gpu::Source::OpenCl {
                    compile_options: compile_options.to_owned(),
                    text: normalise_line_endings(text),
                })
            }
            RecordedSource::Llvm { text } => Some(gpu::Source::Llvm {
                text: normalise_line_endings(text),
            }),
        }
    }
}

fn includes_files(opencl_c: &str, compile_options: &str) -> bool {
    let has_directive = opencl_c
        .lines()
        .filter_map(|line| line.trim_start().strip_prefix('#'))
        .any(|directive| directive.trim_start().starts_with("include"));
    has_directive || compile_options.contains("-include") || compile_options.contains("-imacros")
}

fn normalise_line_endings(text: &str) -> String {
    text.trim().lines().flat_map(|line| [line, "\n"]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    const SHIPPED: &str = include_str!("../../../cases/recordings/early_exit.rec");

    #[test]
    fn the_same_source_fits_whatever_the_front_end_made_of_it() {
        let spirv = gpu::Recording::parse(SHIPPED).unwrap().spirv;
        let other_spirv = &spirv[..spirv.len() - 4];
        let provenance = |spirv, text, compile_options| Provenance {
            spirv,
            source: Some(RecordedSource::OpenCl {
                text,
                compile_options,
            }),
            build_options: "",
            spec_constants: &[],
        };
        let record =
            |text| Recording::of_compilation(SHIPPED, &provenance(&spirv, text, "-DN=1")).unwrap();

        let recording = record("one\ntwo\n");
        let fits = |text, options| {
            recording
                .check(&provenance(other_spirv, text, options))
                .is_ok()
        };
        assert!(fits("one\r\ntwo", "-DN=1"));
        assert!(!fits("one\nthree\n", "-DN=1"));
        assert!(!fits("one\ntwo\n", "-DN=2"));

        let other_build_options = Provenance {
            build_options: "-g",
            ..provenance(other_spirv, "one\ntwo\n", "-DN=1")
        };
        assert!(recording.check(&other_build_options).is_err());

        let other_kernel = provenance(other_spirv, "one\ntwo\n", "");
        assert!(Recording::of_compilation(SHIPPED, &other_kernel).is_none());

        // A source with an `#include` proves nothing, so the modules must be the same.
        let including = "# include \"may_have_changed.h\"";
        let recording = record(including);
        let fits = |spirv| {
            recording
                .check(&provenance(spirv, including, "-DN=1"))
                .is_ok()
        };
        assert!(fits(&spirv));
        assert!(!fits(other_spirv));
    }
}

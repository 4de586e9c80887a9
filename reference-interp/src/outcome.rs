//! What a run gives.

use std::fmt;
use std::ops::Range;

use crate::integer::all_ones;
use crate::launch::{Launch, WorkItem};
use crate::machine::{Cause, Note, Shadow, read};
use crate::spirv::Site;

/// The result of a run without undefined behaviour. Buffers are numbered as they were given.
#[derive(Default)]
pub struct Outcome {
    pub(crate) buffers: Vec<Output>,
    /// The last one.
    pub(crate) launch: Option<Launch>,
    pub(crate) steps: u64,
    pub(crate) warnings: Vec<String>,
    pub(crate) printed: String,
    pub(crate) trace: Vec<String>,
    pub(crate) observations: Vec<Observation>,
}

/// An instruction's index in its module, and the bits of its result's scalars unless one is undefined.
pub(crate) type Observation = (usize, Option<Vec<u64>>);

#[derive(Default)]
pub(crate) struct Output {
    pub bytes: Option<Vec<u8>>,
    pub shadow: Shadow,
    pub writers: Vec<u32>,
}

impl Outcome {
    /// A buffer's final contents; `None` if nothing was written to it.
    pub fn buffer(&self, buffer: usize) -> Option<&[u8]> {
        self.buffers.get(buffer)?.bytes.as_deref()
    }

    /// Whether the byte is padding, or the fourth lane of a 3-vector, in which a device may leave anything.
    pub fn is_padding(&self, buffer: usize, offset: usize) -> bool {
        self.buffers
            .get(buffer)
            .is_some_and(|output| output.shadow.note(offset).is_some())
    }

    /// Which work-item of the last call last wrote the byte. Needs [`Options::record_writers`](crate::Options).
    pub fn writer(&self, buffer: usize, offset: usize) -> Option<WorkItem> {
        let number = self
            .buffers
            .get(buffer)?
            .writers
            .get(offset)?
            .checked_sub(1)?;
        Some(self.launch?.item(number.into()))
    }

    /// The instructions that were executed, summed over all work-items.
    pub fn steps(&self) -> u64 {
        self.steps
    }

    /// What the run did that is defined, but doubtful.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// The output of printf, up to 1 MiB. A device may order it otherwise.
    pub fn printed(&self) -> &str {
        &self.printed
    }

    /// The instructions of the work-item that [`Options::trace`](crate::Options) names, with their values.
    pub fn trace(&self) -> &[String] {
        &self.trace
    }

    /// The trace as data. For zediff's own tools, and no part of the stable API.
    #[doc(hidden)]
    pub fn observations(&self) -> &[Observation] {
        &self.observations
    }
}

impl fmt::Debug for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Outcome")
            .field("steps", &self.steps)
            .field("warnings", &self.warnings)
            .finish_non_exhaustive()
    }
}

/// Why a run has no result.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Diagnosis {
    pub(crate) kind: DiagnosisKind,
    pub(crate) message: String,
    pub(crate) trace: Vec<String>,
}

/// Whose fault a [`Diagnosis`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum DiagnosisKind {
    /// On these inputs the kernel has undefined behaviour, or an undefined value reaches an output.
    Undefined,
    /// The reference lacks something that the kernel needs, or one of its limits was reached.
    Unsupported,
    /// A work-group passed [`Options::step_limit`](crate::Options).
    StepLimit,
    /// The launch, the arguments or the options do not fit the kernel.
    InvalidCall,
    /// [`Options::cancellation`](crate::Options) ended the run.
    Cancelled,
}

impl Diagnosis {
    pub(crate) fn new(kind: DiagnosisKind, message: String) -> Self {
        Self {
            kind,
            message,
            trace: Vec::new(),
        }
    }

    pub(crate) fn undefined(message: String) -> Self {
        Self::new(DiagnosisKind::Undefined, message)
    }

    pub(crate) fn unsupported(message: String) -> Self {
        Self::new(DiagnosisKind::Unsupported, message)
    }

    pub(crate) fn invalid_call(message: String) -> Self {
        Self::new(DiagnosisKind::InvalidCall, message)
    }

    /// Whose fault it is.
    pub fn kind(&self) -> DiagnosisKind {
        self.kind
    }

    /// As [`Outcome::trace`], up to the fault.
    pub fn trace(&self) -> &[String] {
        &self.trace
    }
}

/// Every final content of the buffers that the specification allows a device.
pub struct Allowed {
    pub(crate) buffers: Vec<AllowedBuffer>,
}

pub(crate) struct AllowedBuffer {
    pub bytes: Vec<u8>,
    pub shadow: Shadow,
    /// A store went to an open place in it.
    pub opened: Option<Openness>,
}

/// What the specification says of one element of a device's output.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Judgement {
    /// A conforming device may give it.
    Allowed,
    /// The specification does not settle the element.
    Open(Openness),
    /// No conforming device gives it.
    Wrong {
        /// For a float that may lie in a range, its ends.
        range: Option<(f64, f64)>,
    },
}

/// What an open value depends on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Openness {
    /// The bits of an address.
    Address,
    /// The sign and payload of a NaN.
    NanBits,
    /// The order in which work-items reach an atomic.
    AtomicOrder,
    /// A conversion, comparison or bitcast of a float that may have several values.
    UndecidedFloat,
}

impl fmt::Display for Openness {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Address => "the bits of an address",
            Self::NanBits => "the bits of a NaN",
            Self::AtomicOrder => "the order of atomics",
            Self::UndecidedFloat => "a float that the specification lets a device round otherwise",
        })
    }
}

impl Allowed {
    /// Judges the little-endian element `actual`, of at most 8 bytes, that a device has left at `offset` in a buffer.
    /// An element that the buffer does not have is wrong.
    pub fn judge(&self, buffer: usize, offset: usize, actual: &[u8]) -> Judgement {
        let (size, wrong) = (actual.len(), Judgement::Wrong { range: None });
        let fits = |buffer: &&AllowedBuffer| {
            (1..=8).contains(&size) && offset.saturating_add(size) <= buffer.bytes.len()
        };
        let Some(buffer) = self.buffers.get(buffer).filter(fits) else {
            return wrong;
        };
        let (expected, actual) = (read(&buffer.bytes, offset, size), read(actual, 0, size));
        let doubt = buffer.shadow.read(offset, size, Site::default(), 0);
        match doubt.cause {
            _ if doubt.is_none() && expected == actual => Judgement::Allowed,
            Cause::Float(format, interval) if interval.contains(format.decode(actual)) => {
                Judgement::Allowed
            }
            _ if buffer.opened.is_some() => buffer.opened.map_or(wrong, Judgement::Open),
            _ if doubt.is_none() => wrong,
            Cause::Float(_, interval) => Judgement::Wrong {
                range: interval.is_wide().then_some((interval.low, interval.high)),
            },
            Cause::Padding(_) | Cause::Undefined(_)
                if (expected ^ actual) & !doubt.bits & all_ones(8 * size as u32) == 0 =>
            {
                Judgement::Allowed
            }
            Cause::Padding(_) | Cause::Undefined(_) => wrong,
            _ => Judgement::Open(doubt.openness()),
        }
    }
}

impl Output {
    /// The first byte that is undefined and no padding. `strides` are a start, an element's size and its padding.
    pub fn first_undefined(&self, strides: &[(usize, usize, &[Range<usize>])]) -> Option<usize> {
        let is_padding = |offset: usize| {
            let within = |&(start, size, gaps): &(usize, usize, &[Range<usize>])| {
                let position = (offset as i64 - start as i64).checked_rem_euclid(size as i64);
                position.is_some_and(|position| {
                    gaps.iter().any(|gap| gap.contains(&(position as usize)))
                })
            };
            strides.iter().any(within)
        };
        (0..self.shadow.bits.len()).find(|&offset| {
            self.shadow
                .note(offset)
                .is_some_and(|note| note != Note::Padding)
                && !is_padding(offset)
        })
    }
}

//! The results of runs: an [`Outcome`] or a [`Diagnosis`] from the exact run, and the [`Allowed`]
//! contents of the buffers from the interval run.

use std::fmt;
use std::ops::Range;

use crate::integer::{all_ones, read_le};
use crate::launch::{Address, Launch, StoredAddress, WorkItem};
use crate::machine::Hazard;
use crate::printout::Printout;
use crate::spirv::Site;
pub use crate::uncertainty::Openness;
use crate::uncertainty::{ByteState, Cause, Shadow};

/// The result of a run without undefined behaviour. Buffers are numbered as they were given.
#[derive(Default)]
pub struct Outcome {
    pub(crate) buffers: Vec<Output>,
    /// The launch of the last call.
    pub(crate) launch: Option<Launch>,
    pub(crate) steps: u64,
    pub(crate) warnings: Vec<String>,
    /// A warning was given in place of a diagnosis, as the options asked.
    pub(crate) is_undefined: bool,
    /// The addresses that each buffer takes up. It is empty if addresses have only 32 bits.
    pub(crate) extents: Vec<Range<u64>>,
    pub(crate) printout: Printout,
    pub(crate) trace: Vec<String>,
    pub(crate) observations: Vec<Observation>,
    pub(crate) oddities: Oddities,
}

/// What a run did that does no harm, but that would make its reader doubt the kernel.
#[derive(Clone, Copy, Default)]
pub(crate) struct Oddities {
    pub reads_unwritten_memory: bool,
    /// A 3-vector was accessed whose fourth component lies outside its allocation.
    pub has_short_vector: bool,
    pub puns_private_memory: bool,
    pub puns_shared_memory: bool,
}

impl Oddities {
    pub fn add(&mut self, other: Self) {
        self.reads_unwritten_memory |= other.reads_unwritten_memory;
        self.has_short_vector |= other.has_short_vector;
        self.puns_private_memory |= other.puns_private_memory;
        self.puns_shared_memory |= other.puns_shared_memory;
    }
}

/// An instruction's index in its module, and the bits of its result's scalars unless one is
/// undefined.
pub(crate) type Observation = (usize, Option<Vec<u64>>);

/// One buffer after the exact run.
#[derive(Default)]
pub(crate) struct Output {
    /// The final contents, or `None` if nothing was written.
    pub bytes: Option<Vec<u8>>,
    /// The bytes that are still uncertain, all of which are padding.
    pub shadow: Shadow,
    /// For each byte, 1 more than the number of the work-item that last wrote it, or 0.
    pub writers: Vec<u32>,
}

impl Outcome {
    /// A buffer's final contents; `None` if nothing was written to it.
    pub fn buffer(&self, buffer: usize) -> Option<&[u8]> {
        self.buffers.get(buffer)?.bytes.as_deref()
    }

    /// Whether the byte is padding, or the fourth lane of a 3-vector, in which a device may leave
    /// anything.
    pub fn is_padding(&self, buffer: usize, offset: usize) -> bool {
        self.buffers
            .get(buffer)
            .is_some_and(|output| output.shadow.state(offset).is_some())
    }

    /// Lists the addresses of buffers that a buffer holds at the end, at any offset. An address
    /// may lie just past its buffer's end. An integer that looks like an address is listed too, and
    /// [`Allowed::holds_address`] tells the two apart.
    pub fn addresses_in(&self, buffer: usize) -> Vec<StoredAddress> {
        let mut found = Vec::new();
        let bytes = self.buffer(buffer).unwrap_or_default();
        let (Some(first), Some(last)) = (self.extents.first(), self.extents.last()) else {
            return found;
        };

        let mut offset = 0;
        while offset + StoredAddress::SIZE <= bytes.len() {
            let bits = read_le(bytes, offset, StoredAddress::SIZE);
            if (first.start..=last.end).contains(&bits)
                && let Some(target) = self.place_of(bits)
            {
                let at = Address {
                    buffer,
                    offset: offset as u64,
                };
                found.push(StoredAddress::new(at, target));
                offset += StoredAddress::SIZE;
            } else {
                offset += 1;
            }
        }
        found
    }

    /// The place in a buffer that the reference names by these bits, if there is one.
    pub fn place_of(&self, address: u64) -> Option<Address> {
        let buffer = self.extents.partition_point(|extent| extent.end < address);
        let offset = address.checked_sub(self.extents.get(buffer)?.start)?;
        Some(Address { buffer, offset })
    }

    /// The bits by which the reference names a place in a buffer.
    pub fn address_bits(&self, place: Address) -> Option<u64> {
        let extent = self.extents.get(place.buffer)?;
        Some(extent.start.wrapping_add(place.offset))
    }

    /// Whether the run went on after undefined behaviour that its [`Options`](crate::Options) allow.
    /// A warning then describes that, and a device may give any result.
    pub fn is_undefined(&self) -> bool {
        self.is_undefined
    }

    /// Which work-item of the last call last wrote the byte. This needs
    /// [`Options::record_writers`](crate::Options).
    pub fn writer(&self, buffer: usize, offset: usize) -> Option<WorkItem> {
        let writer = self.buffers.get(buffer)?.writers.get(offset)?;
        let item = writer.checked_sub(1)?;
        Some(self.launch?.item(item.into()))
    }

    /// The number of instructions that were executed, summed over all work-items.
    pub fn steps(&self) -> u64 {
        self.steps
    }

    /// Warnings about behaviour that is defined, but is likely to be a mistake.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// Whether some load read memory that was never written. The value was then not used.
    pub fn reads_unwritten_memory(&self) -> bool {
        self.oddities.reads_unwritten_memory
    }

    /// Whether a launch wrote global or local memory that it accessed as two types, neither of them a
    /// byte. This needs [`Options::finds_type_punning`](crate::Options::finds_type_punning).
    pub fn puns_shared_memory(&self) -> bool {
        self.oddities.puns_shared_memory
    }

    /// The same as [`Self::puns_shared_memory`], for private memory.
    pub fn puns_private_memory(&self) -> bool {
        self.oddities.puns_private_memory
    }

    /// The output of printf, up to 1 MiB. A device may order it otherwise.
    pub fn printed(&self) -> &str {
        &self.printout.text
    }

    /// The output of printf, call by call.
    pub fn printout(&self) -> &Printout {
        &self.printout
    }

    /// The instructions of the work-item that [`Options::trace`](crate::Options) names, with their
    /// values.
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
    pub(crate) remedy: Option<&'static str>,
    pub(crate) rests_on_promise: bool,
    pub(crate) rule: Option<AllowableRule>,
    pub(crate) invalid_access: Option<(u64, Option<u64>)>,
    pub(crate) trace: Vec<String>,
}

/// A rule whose breach [`Options`](crate::Options) can allow.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum AllowableRule {
    /// No two accesses may race.
    Race,
    /// What is written and reached through a `restrict` pointer may not be reached otherwise, and
    /// an image may not be passed with two access qualifiers.
    Restrict,
}

/// The kind of problem that a [`Diagnosis`] reports.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum DiagnosisKind {
    /// On these inputs the kernel has undefined behaviour, or an undefined value reaches an
    /// output.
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
            remedy: None,
            rests_on_promise: false,
            rule: None,
            invalid_access: None,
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

    /// The kind of problem.
    pub fn kind(&self) -> DiagnosisKind {
        self.kind
    }

    /// Advice on how to mend the kernel or its inputs, where the message itself gives none.
    pub fn remedy(&self) -> Option<&str> {
        self.remedy
    }

    /// Whether the behaviour is undefined only by a promise in the module, such as an alignment or
    /// NoSignedWrap, or by a missing order. A correct compiler may drop a promise and add an order,
    /// so another translation of the same source may well be defined.
    pub fn rests_on_promise(&self) -> bool {
        self.rests_on_promise
    }

    /// The rule that was broken, if it is one that a run can be told to allow.
    pub fn allowable_rule(&self) -> Option<AllowableRule> {
        self.rule
    }

    /// The address of an invalid access, and its distance from the allocation that it most likely
    /// came from. For zediff's own tools, and no part of the stable API.
    #[doc(hidden)]
    pub fn invalid_access(&self) -> Option<(u64, Option<u64>)> {
        self.invalid_access
    }

    /// As [`Outcome::trace`], up to the instruction at which the run stopped.
    pub fn trace(&self) -> &[String] {
        &self.trace
    }
}

/// Every final content of the buffers that the specification allows a device.
pub struct Allowed {
    pub(crate) buffers: Vec<AllowedBuffer>,
    pub(crate) hazards: Vec<DescribedHazard>,
    pub(crate) open_printing: Option<Openness>,
}

pub(crate) struct DescribedHazard {
    pub hazard: Hazard,
    pub message: String,
}

/// A way in which a launch on a device can go wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Misbehaviour {
    /// An element is wrong, whichever that is.
    WrongValue,
    /// Memory outside the buffers is written.
    StrayWrite,
    /// Memory outside the buffers is written, and elements are wrong too.
    Corruption,
    /// The launch does not end.
    Hang,
    /// The launch ends the process, or loses the device.
    Crash,
}

/// One buffer after the interval run.
pub(crate) struct AllowedBuffer {
    pub bytes: Vec<u8>,
    pub shadow: Shadow,
    /// Set if a store through an open pointer may have overwritten any of the bytes.
    pub clobbered: Option<Openness>,
}

impl AllowedBuffer {
    /// The bytes of the uncertain float that this byte is part of.
    fn float_at(&self, byte: usize) -> Option<Range<usize>> {
        let starts = (0..=byte).rev().take(size_of::<f64>());
        for start in starts {
            match self.shadow.state(start)? {
                ByteState::FloatTail => {}
                ByteState::Float { format, .. } => {
                    let bytes = start..start + format.bits() as usize / 8;
                    return bytes.contains(&byte).then_some(bytes);
                }
                _ => return None,
            }
        }
        None
    }
}

/// What the specification says of one element of a device's output.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Judgement {
    /// A conforming device may give this value.
    Allowed,
    /// The specification does not settle the element.
    Open(Openness),
    /// No conforming device gives this value.
    Wrong {
        /// The ends of the allowed range, for a float or an image's integer that may lie in one.
        range: Option<(f64, f64)>,
    },
}

impl Allowed {
    /// Says how the kernel itself may cause this on a conforming device, if it may. The exact run
    /// made one choice for each open value, and another may lead to undefined behaviour or to an
    /// endless loop.
    pub fn excuse(&self, misbehaviour: Misbehaviour) -> Option<&str> {
        let explains = |described: &&DescribedHazard| described.hazard.kind.explains(misbehaviour);
        Some(&self.hazards.iter().find(explains)?.message)
    }

    /// What the printed text depends on, if a device may print other values, or at other calls.
    pub fn open_printing(&self) -> Option<Openness> {
        self.open_printing
    }

    /// Whether these eight bytes hold the address of the same place on every device.
    pub fn holds_address(&self, at: Address) -> bool {
        let offset = at.offset as usize;
        let Some(buffer) = self.buffers.get(at.buffer) else {
            return false;
        };
        if offset.saturating_add(StoredAddress::SIZE) > buffer.bytes.len() {
            return false;
        }
        let shadow = &buffer.shadow;
        let uncertainty = shadow.read(offset, StoredAddress::SIZE, Site::default(), 0);
        buffer.clobbered.is_none() && !uncertainty.is_none() && uncertainty.cause == Cause::Address
    }

    /// Does as [`Self::judge`] for these bytes of a device's whole buffer. A float of another size
    /// or position is judged as the float that it is, so the buffer's type need not be known.
    pub fn judge_in(&self, buffer: usize, element: Range<usize>, contents: &[u8]) -> Judgement {
        let judge = |bytes: Range<usize>| {
            let actual = contents.get(bytes.clone()).unwrap_or_default();
            self.judge(buffer, bytes.start, actual)
        };
        let whole = judge(element.clone());
        let (Judgement::Open(_), Some(allowed)) = (whole, self.buffers.get(buffer)) else {
            return whole;
        };
        if element.clone().all(|byte| allowed.float_at(byte).is_none()) {
            return whole;
        }

        let mut judgement = Judgement::Allowed;
        for byte in element {
            match judge(allowed.float_at(byte).unwrap_or(byte..byte + 1)) {
                Judgement::Wrong { .. } => return Judgement::Wrong { range: None },
                open @ Judgement::Open(_) => judgement = open,
                Judgement::Allowed => {}
            }
        }
        judgement
    }

    /// Checks the little-endian element `actual`, of at most 8 bytes, that a device has left at
    /// `offset` in a buffer. An element that the buffer does not have is wrong.
    pub fn judge(&self, buffer: usize, offset: usize, actual: &[u8]) -> Judgement {
        const WRONG: Judgement = Judgement::Wrong { range: None };

        let size = actual.len();
        let Some(buffer) = self.buffers.get(buffer) else {
            return WRONG;
        };
        if !(1..=8).contains(&size) || offset.saturating_add(size) > buffer.bytes.len() {
            return WRONG;
        }

        let expected = read_le(&buffer.bytes, offset, size);
        let actual = read_le(actual, 0, size);
        let uncertainty = buffer.shadow.read(offset, size, Site::default(), 0);
        let is_expected = match uncertainty.cause {
            _ if uncertainty.is_none() => expected == actual,
            Cause::Float(format, interval) => interval.contains(format.decode(actual)),
            Cause::Channel(range) => range.contains(actual),
            _ => false,
        };
        if is_expected {
            return Judgement::Allowed;
        }
        if let Some(openness) = buffer.clobbered {
            return Judgement::Open(openness);
        }

        let certain_bits = !uncertainty.bits & all_ones(8 * size as u32);
        let certain_bits_agree = (expected ^ actual) & certain_bits == 0;
        match uncertainty.cause {
            _ if uncertainty.is_none() => WRONG,
            Cause::Float(_, interval) => Judgement::Wrong {
                range: interval.is_wide().then_some((interval.low, interval.high)),
            },
            Cause::Channel(range) => Judgement::Wrong {
                range: Some((range.low as f64, range.high as f64)),
            },
            Cause::Padding(_) | Cause::Undefined(_) if certain_bits_agree => Judgement::Allowed,
            Cause::Padding(_) | Cause::Undefined(_) => WRONG,
            _ => Judgement::Open(uncertainty.openness()),
        }
    }
}

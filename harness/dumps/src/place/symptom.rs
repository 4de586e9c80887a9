//! What a device got wrong, and whether the run of a dump gets it wrong too.
//!
//! Only what the device got wrong is judged, so that another fault of the same kernel is not
//! blamed.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use super::MachineStep;
use crate::memory::Memory;
use crate::stop::{Result, Stop};

/// What is known about a failed launch.
pub struct Symptom<'a> {
    /// What the device did.
    pub fault: Fault<'a>,
    /// The global id of the work-item that wrote the first wrong element.
    pub work_item: [u32; 3],
    /// The values that the reference saw in that work-item.
    pub observed: Observed,
    /// Runs the machine code and follows that work-item, if there is an emulator for it.
    pub run_machine_code: &'a dyn Fn() -> Option<Vec<MachineStep>>,
}

/// What a device did wrong.
#[non_exhaustive]
pub enum Fault<'a> {
    /// It left wrong values in these elements.
    Values(Vec<WrongElement<'a>>),
    /// It stored outside its buffers.
    StrayStore,
    /// It did not end.
    Endless,
}

/// One element of a buffer.
pub struct WrongElement<'a> {
    /// The addresses of its bytes.
    pub bytes: Range<u64>,
    /// Whether some bits are a value that the specification allows.
    pub is_allowed: Box<dyn Fn(u64) -> bool + 'a>,
    /// Whether some bits are the value that the device gave.
    pub is_actual: Box<dyn Fn(u64) -> bool + 'a>,
}

/// The scalars that the reference saw, by the opcode or the function that gave them, such as
/// `ConvertFToU` or `s_mul_hi`.
pub type Observed = HashMap<String, HashSet<u64>>;

/// What the run of one dump shows.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Verdict {
    /// It does not have the device's fault.
    Right,
    /// It is wrong where the device is.
    Wrong,
    /// It cannot be run, because this is not modelled.
    Unknown(String),
}

impl Symptom<'_> {
    pub(super) fn judge(&self, run: &Result<Memory>) -> Verdict {
        let is_wrong = match (run, &self.fault) {
            (Err(Stop::Unmodelled(what)), _) => return Verdict::Unknown(what.clone()),
            (Err(Stop::Endless), Fault::Values(_) | Fault::StrayStore) => {
                return Verdict::Unknown("a run of this many steps".to_owned());
            }
            (Err(_), _) => true,
            (Ok(memory), Fault::Values(elements)) => elements.iter().any(|element| {
                let value = element.value_in(memory);
                value.is_none_or(|bits| !(element.is_allowed)(bits))
            }),
            (Ok(memory), Fault::StrayStore) => memory.has_stray_store,
            (Ok(_), Fault::Endless) => false,
        };
        if is_wrong {
            Verdict::Wrong
        } else {
            Verdict::Right
        }
    }

    /// Whether two runs with different junk give what the device gave, or depend on that junk. If
    /// neither holds, the dump is wrong in another way than the device, and so explains nothing.
    pub(super) fn is_explained_by(&self, runs: &[Result<Memory>; 2]) -> bool {
        let (Fault::Values(elements), [Ok(first), Ok(second)]) = (&self.fault, runs) else {
            return true;
        };
        elements.iter().any(|element| {
            let value = element.value_in(first);
            value != element.value_in(second) || value.is_none_or(&element.is_actual)
        })
    }

    /// Does as [`Self::is_explained_by`], but does not take a dependence on junk for an explanation.
    pub(super) fn is_repeated_by(&self, runs: &[Result<Memory>; 2]) -> bool {
        let (Fault::Values(elements), [Ok(first), Ok(second)]) = (&self.fault, runs) else {
            return true;
        };
        elements.iter().any(|element| {
            let value = element.value_in(first);
            value == element.value_in(second) && value.is_some_and(&element.is_actual)
        })
    }

    /// Returns the bytes of the first wrong element, which are none if no value is wrong.
    pub(super) fn first_bytes(&self) -> Range<u64> {
        match &self.fault {
            Fault::Values(elements) => elements.first().map_or(0..0, |it| it.bytes.clone()),
            _ => 0..0,
        }
    }
}

impl WrongElement<'_> {
    fn value_in(&self, memory: &Memory) -> Option<u64> {
        let bits = memory.read(self.bytes.start, self.bytes.end - self.bytes.start)?;
        Some(bits as u64)
    }
}

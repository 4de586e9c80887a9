//! What a run has printed, kept call by call, since a device may interleave its work-items.

use std::collections::BTreeMap;
use std::ops::Range;

/// The size of a device's printf buffer in OpenCL's full profile. What does not fit is dropped.
const MAX_BYTES: usize = 1 << 20;
/// No specification says what a call takes of a device's buffer. Beside the text and the format,
/// these amounts are more than any known driver needs.
const OVERHEAD_PER_CALL: u64 = 64;
const OVERHEAD_PER_SCALAR: u64 = 16;

/// The output of every call of printf in a run.
#[derive(Debug, Default)]
pub struct Printout {
    pub(crate) text: String,
    calls: Vec<(Printer, Range<usize>)>,
    buffer_bytes: u64,
    is_cut: bool,
    leeway: Option<&'static str>,
}

/// One work-item of one launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Printer {
    pub call_index: usize,
    pub item: u64,
}

impl Printout {
    /// Adds the text of one call, which had this format and this many scalars as arguments.
    pub(crate) fn add(&mut self, printer: Printer, text: &str, format: &str, scalars: usize) {
        self.buffer_bytes += (text.len() + format.len()) as u64;
        self.buffer_bytes += OVERHEAD_PER_CALL + OVERHEAD_PER_SCALAR * scalars as u64;
        if self.text.len() + text.len() > MAX_BYTES {
            self.is_cut = true;
        } else if !text.is_empty() {
            let start = self.text.len();
            self.text += text;
            self.calls.push((printer, start..self.text.len()));
        }
    }

    pub(crate) fn note_leeway(&mut self, leeway: Option<&'static str>) {
        self.leeway = self.leeway.or(leeway);
    }

    /// For each work-item that printed, the text of each of its calls in their order.
    pub fn by_work_item(&self) -> Vec<Vec<&str>> {
        let mut texts: BTreeMap<Printer, Vec<&str>> = BTreeMap::new();
        for (printer, bytes) in &self.calls {
            let text = &self.text[bytes.clone()];
            texts.entry(*printer).or_default().push(text);
        }
        texts.into_values().collect()
    }

    /// A generous estimate of the room that the calls take in a device's printf buffer.
    pub fn buffer_bytes(&self) -> u64 {
        self.buffer_bytes
    }

    /// Whether some text was dropped, because there was more than 1 MiB.
    pub fn is_cut(&self) -> bool {
        self.is_cut
    }

    /// Names something that was printed, and that a correct device may write differently.
    pub fn leeway(&self) -> Option<&str> {
        self.leeway
    }
}

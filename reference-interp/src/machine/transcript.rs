//! Steps that produce text: printf, failed asserts and the trace.

use super::hazards::HazardKind;
use super::mask::Active;
use super::{InterpResult, Machine, UndefinedBehaviour};
use crate::integer::signed;
use crate::outcome::Observation;
use crate::printf;
use crate::printout::{Printer, Printout};
use crate::program::{PrintedValue, Scalar, Slot};
use crate::signature::AddressSpace;
use crate::spirv::Site;
use crate::uncertainty::{Openness, Tracked};

/// Some drivers cut the text of one call at 1 KiB.
const MAX_PORTABLE_CALL_BYTES: usize = 1000;
const MAX_TRACE_LENGTH: usize = 100_000;

/// The text that a run has produced.
#[derive(Default)]
pub(crate) struct Transcript {
    pub printout: Printout,
    /// In the interval run, the first open value that is printed, or that decides whether to print.
    pub open_printing: Option<Openness>,
    pub trace: Vec<TraceEntry>,
    /// The trace as data.
    pub observations: Vec<Observation>,
    pub trace_is_cut: bool,
}

/// One instruction that the traced work-item has executed.
pub(crate) struct TraceEntry {
    pub site: Site,
    /// The instruction's result as text, if it has one.
    pub value: Option<String>,
}

impl Machine<'_, '_> {
    #[inline(never)]
    pub(super) fn printf(
        &mut self,
        format: Slot,
        arguments: &[PrintedValue],
        active: &Active,
    ) -> InterpResult {
        for lane in active.lanes() {
            let openness = self.openness_of_printing(format, arguments, lane);
            if self.is_interval_run() {
                self.transcript.open_printing = self.transcript.open_printing.or(openness);
                continue;
            }

            let format_text = self.load_string(format, lane)?;
            let values = self.printf_values(&format_text, arguments, lane)?;
            let text = printf::format(&format_text, &values)
                .map_err(|why| self.undefined(lane, UndefinedBehaviour::PrintfMismatch(why)))?;
            let leeway = if openness.is_some() {
                Some("an undefined value")
            } else if !self.has_only_literal_strings(format, arguments, lane) {
                Some("an address, or a string that is no literal")
            } else if text.len() > MAX_PORTABLE_CALL_BYTES {
                Some("a very long text in one call")
            } else {
                printf::leeway(&format_text, &values)
            };

            let printer = Printer {
                call_index: self.task.call_index,
                item: self.geometry.item(lane),
            };
            let scalars = arguments.iter().map(|argument| argument.0.len()).sum();
            let printout = &mut self.transcript.printout;
            printout.add(printer, &text, &format_text, scalars);
            printout.note_leeway(leeway);
        }
        Ok(())
    }

    /// Finds what is uncertain about a call: whether the lane makes it, or one of its arguments.
    fn openness_of_printing(
        &self,
        format: Slot,
        arguments: &[PrintedValue],
        lane: usize,
    ) -> Option<Openness> {
        let scalars = arguments.iter().flat_map(|argument| &argument.0);
        for slot in scalars.map(|&(slot, _)| slot).chain([format]) {
            let uncertainty = self.registers.uncertainty(slot, lane);
            if !uncertainty.is_none() {
                return Some(uncertainty.openness());
            }
        }
        self.forked.openness(lane)
    }

    /// Whether every pointer of a call leads to constant memory. OpenCL prints no other strings.
    fn has_only_literal_strings(
        &self,
        format: Slot,
        arguments: &[PrintedValue],
        lane: usize,
    ) -> bool {
        let scalars = arguments.iter().flat_map(|argument| &argument.0);
        let pointers = scalars.filter(|(_, scalar)| matches!(scalar, Scalar::Pointer(_)));
        pointers.map(|&(slot, _)| slot).chain([format]).all(|slot| {
            let allocation = self.memory.nearest(self.registers.get(slot, lane));
            allocation
                .is_some_and(|index| self.memory.allocations[index].space == AddressSpace::Constant)
        })
    }

    /// Fetches one lane's arguments, and loads the strings among them.
    fn printf_values(
        &mut self,
        format: &str,
        arguments: &[PrintedValue],
        lane: usize,
    ) -> InterpResult<Vec<printf::Value>> {
        let string_arguments = printf::string_arguments(format);
        let mut values = Vec::new();
        for (position, PrintedValue(scalars)) in arguments.iter().enumerate() {
            if let [(slot, Scalar::Pointer(_))] = scalars[..]
                && string_arguments.get(position) == Some(&true)
            {
                values.push(printf::Value::Text(self.load_string(slot, lane)?));
                continue;
            }

            let mut numbers = Vec::new();
            for &(slot, scalar) in scalars {
                numbers.push((self.registers.get(slot, lane), scalar));
            }
            values.push(printf::Value::Numbers(numbers));
        }
        Ok(values)
    }

    /// Halts the exact run with the message of an assert that has failed.
    #[inline(never)]
    pub(super) fn fail_assert(
        &mut self,
        text: Slot,
        file: Slot,
        line: Slot,
        active: &Active,
    ) -> InterpResult {
        let lane = active.span.start;
        if self.is_interval_run() {
            self.note_hazard_of_path(HazardKind::Unreachable, lane);
            return Ok(());
        }

        let text = self.load_string(text, lane).unwrap_or_default();
        let file = self.load_string(file, lane).unwrap_or_default();
        let line = self.registers.get(line, lane);
        let message = format!("`{text}` ({file}:{line})");
        Err(self.undefined(lane, UndefinedBehaviour::FailedAssert(message)))
    }

    /// Adds the current instruction and its result to the trace, if the traced lane is active.
    #[inline(never)]
    pub(super) fn trace(&mut self, result: Option<&PrintedValue>, active: &Active) {
        let Some(lane) = self.traced_lane(active) else {
            return;
        };
        if self.transcript.trace.len() >= MAX_TRACE_LENGTH {
            self.transcript.trace_is_cut = true;
            return;
        }

        let site = self.site;
        let value = result.map(|result| self.format_value(result, lane));
        let bits = match result {
            Some(result) => self.certain_bits(result, lane),
            None => Some(Vec::new()),
        };
        self.transcript.trace.push(TraceEntry { site, value });
        self.transcript.observations.push((site.0 as usize, bits));
    }

    fn traced_lane(&self, active: &Active) -> Option<usize> {
        let first_item = self.geometry.item(0);
        let lane = self.task.traced_item?.checked_sub(first_item)? as usize;
        (lane < self.width && active.mask.contains(lane)).then_some(lane)
    }

    /// The bits of each of a value's scalars, or `None` if any is uncertain.
    fn certain_bits(&self, value: &PrintedValue, lane: usize) -> Option<Vec<u64>> {
        let mut bits = Vec::new();
        for &(slot, _) in &value.0 {
            let scalar = self.registers.tracked(slot, lane);
            if !scalar.is_certain() {
                return None;
            }
            bits.push(scalar.bits);
        }
        Some(bits)
    }

    fn format_value(&self, value: &PrintedValue, lane: usize) -> String {
        let mut scalars = Vec::new();
        for &(slot, scalar) in &value.0 {
            scalars.push(self.format_scalar(scalar, self.registers.tracked(slot, lane)));
        }
        match &scalars[..] {
            [only] => only.clone(),
            _ => format!("({})", scalars.join(", ")),
        }
    }

    fn format_scalar(&self, scalar: Scalar, value: Tracked) -> String {
        if !value.is_certain() {
            return "undefined".into();
        }

        let bits = value.bits;
        match scalar {
            Scalar::Bool => (bits != 0).to_string(),
            Scalar::Int(width) if signed(bits, width) < 0 => {
                format!("{} ({bits:#x})", signed(bits, width))
            }
            Scalar::Int(_) => bits.to_string(),
            Scalar::Float(format) if format.bits() < 64 => {
                format!("{:?}", format.decode(bits) as f32)
            }
            Scalar::Float(format) => format!("{:?}", format.decode(bits)),
            Scalar::Pointer(_) if bits == 0 => "null".into(),
            Scalar::Pointer(_) => match self.memory.place(bits) {
                Some(place) => place.to_string(),
                None => format!("{bits:#x}"),
            },
        }
    }
}

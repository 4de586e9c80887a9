//! The register file: the value and the uncertainty of each slot, for every lane of a batch.
//!
//! Many values are the same in all lanes, and nearly all are certain. A row stores neither lane by
//! lane until it has to. In the interval run, the intervals of floats have a form of their own.

use std::mem;
use std::ops::Range;

use super::mask::Active;
use crate::aligned::Aligned;
use crate::float::{Ends, Format, IntervalRow};
use crate::program::Slot;
use crate::simd::Simd;
use crate::uncertainty::{Tracked, Uncertainty};

pub(super) struct Registers {
    /// One row for each slot.
    rows: Vec<Row>,
    /// Storage that slots have released. The latest is reused first, as it is still in the cache.
    spare_values: Vec<Aligned<u64>>,
    #[allow(clippy::vec_box, reason = "a row holds its intervals in a box")]
    spare_intervals: Vec<Box<IntervalRow>>,
    /// The number of lanes in a row.
    width: usize,
    simd: Simd,
}

#[derive(Default)]
struct Row {
    /// The value of each lane. This is allocated when it is first needed.
    values: Aligned<u64>,
    value_form: ValueForm,
    uncertainties: Vec<Uncertainty>,
    /// This is allocated when it is first needed.
    intervals: Option<Box<IntervalRow>>,
    uncertainty_form: UncertaintyForm,
}

#[derive(Clone, Copy)]
enum ValueForm {
    /// Every lane has this value, and `values` may be stale.
    Uniform(u64),
    /// Every lane has this value, and `values` holds it too.
    Broadcast(u64),
    Varying,
}

impl Default for ValueForm {
    fn default() -> Self {
        Self::Uniform(0)
    }
}

#[derive(Clone, Copy, Default, PartialEq)]
enum UncertaintyForm {
    /// Every lane is certain, and `uncertainties` may be stale.
    #[default]
    Certain,
    /// The first of `uncertainties` holds for every lane.
    Uniform,
    Varying,
    /// Each lane is a float of this format, whose ends are in `intervals`.
    Intervals(Format),
}

impl Registers {
    pub fn new(slots: u32, width: usize, simd: Simd) -> Self {
        Self {
            rows: (0..slots).map(|_| Row::default()).collect(),
            spare_values: Vec::new(),
            spare_intervals: Vec::new(),
            width,
            simd,
        }
    }

    #[inline(always)]
    fn row(&self, slot: Slot) -> &Row {
        &self.rows[slot.0 as usize]
    }

    #[inline(always)]
    fn row_mut(&mut self, slot: Slot) -> &mut Row {
        &mut self.rows[slot.0 as usize]
    }

    /// The slot's value, if that is known to be the same in every lane.
    #[inline(always)]
    pub fn uniform(&self, slot: Slot) -> Option<u64> {
        match self.row(slot).value_form {
            ValueForm::Uniform(value) | ValueForm::Broadcast(value) => Some(value),
            ValueForm::Varying => None,
        }
    }

    #[inline(always)]
    pub fn get(&self, slot: Slot, lane: usize) -> u64 {
        match self.uniform(slot) {
            Some(value) => value,
            None => self.row(slot).values[lane],
        }
    }

    /// Whether some lane may be uncertain.
    #[inline(always)]
    pub fn is_uncertain(&self, slot: Slot) -> bool {
        self.row(slot).uncertainty_form != UncertaintyForm::Certain
    }

    /// Whether every lane has the same value and the same uncertainty.
    pub fn is_wholly_uniform(&self, slot: Slot) -> bool {
        self.uniform(slot).is_some() && self.has_uniform_uncertainty(slot)
    }

    pub fn has_uniform_uncertainty(&self, slot: Slot) -> bool {
        let form = self.row(slot).uncertainty_form;
        matches!(form, UncertaintyForm::Certain | UncertaintyForm::Uniform)
    }

    #[inline(always)]
    pub fn uncertainty(&self, slot: Slot, lane: usize) -> Uncertainty {
        let row = self.row(slot);
        match row.uncertainty_form {
            UncertaintyForm::Certain => Uncertainty::NONE,
            UncertaintyForm::Uniform => row.uncertainties[0],
            UncertaintyForm::Varying => row.uncertainties[lane],
            UncertaintyForm::Intervals(_) => self.uncertainty_of_float(slot, lane),
        }
    }

    #[inline(never)]
    fn uncertainty_of_float(&self, slot: Slot, lane: usize) -> Uncertainty {
        match self.intervals(slot) {
            Some((format, row)) => Uncertainty::of_float(format, row.get(lane)),
            None => Uncertainty::NONE,
        }
    }

    /// The intervals of a slot that holds its uncertainties in that form.
    #[inline(always)]
    pub fn intervals(&self, slot: Slot) -> Option<(Format, &IntervalRow)> {
        let row = self.row(slot);
        match row.uncertainty_form {
            UncertaintyForm::Intervals(format) => Some((format, row.intervals.as_deref()?)),
            _ => None,
        }
    }

    /// Takes room for an interval in each lane, to be overwritten and
    /// [put back](Self::put_intervals).
    pub fn take_intervals(&mut self, slot: Slot) -> Box<IntervalRow> {
        let width = self.width;
        let intervals = self.row_mut(slot).intervals.take();
        let intervals = intervals.or_else(|| self.spare_intervals.pop());
        intervals.unwrap_or_else(|| Box::new(IntervalRow::new(width)))
    }

    /// The ends of each lane that is certain must be its value.
    pub fn put_intervals(&mut self, slot: Slot, format: Format, intervals: Box<IntervalRow>) {
        let row = self.row_mut(slot);
        row.intervals = Some(intervals);
        row.uncertainty_form = UncertaintyForm::Intervals(format);
    }

    /// Puts the intervals of a slot in any form into `out`. What is no interval is left unknown.
    #[inline(never)]
    pub fn write_intervals(
        &self,
        slot: Slot,
        format: Format,
        span: Range<usize>,
        out: &mut IntervalRow,
    ) {
        let ends = |lane| {
            self.tracked(slot, lane)
                .ends(format)
                .unwrap_or(Ends::UNKNOWN)
        };
        if self.is_wholly_uniform(slot) {
            let common = ends(0);
            self.simd.run(
                #[inline(always)]
                || out.fill(span, |_| common),
            );
        } else if self.is_uncertain(slot) {
            for lane in span {
                out.set(lane, ends(lane));
            }
        } else {
            self.simd.run(
                #[inline(always)]
                || out.fill_with_points(span, format, self.values(slot)),
            );
        }
    }

    #[inline(always)]
    pub fn tracked(&self, slot: Slot, lane: usize) -> Tracked {
        Tracked::new(self.get(slot, lane), self.uncertainty(slot, lane))
    }

    /// Writes a uniform value out to every lane, so that [`values`](Self::values) can be used.
    #[inline(always)]
    pub fn broadcast(&mut self, slot: Slot) {
        if let ValueForm::Uniform(value) = self.row(slot).value_form {
            self.fill_lanes(slot, value);
        }
    }

    #[inline(never)]
    fn fill_lanes(&mut self, slot: Slot, value: u64) {
        self.allocate_values(slot);
        let simd = self.simd;
        let row = self.row_mut(slot);
        row.value_form = ValueForm::Broadcast(value);
        let lanes = &mut row.values[..];
        simd.run(
            #[inline(always)]
            || {
                for lane in lanes {
                    *lane = value;
                }
            },
        );
    }

    #[inline(always)]
    fn allocate_values(&mut self, slot: Slot) {
        let values = &mut self.rows[slot.0 as usize].values;
        if values.is_empty() {
            *values = match self.spare_values.pop() {
                Some(spare) => spare,
                None => Aligned::zeroed(self.width),
            };
        }
    }

    /// Lets other slots reuse the storage of one that is not read before it is assigned again.
    #[inline(always)]
    pub fn release(&mut self, slot: Slot) {
        let row = &mut self.rows[slot.0 as usize];
        if let ValueForm::Broadcast(value) = row.value_form {
            row.value_form = ValueForm::Uniform(value);
        }
        row.uncertainty_form = UncertaintyForm::Certain;
        if !row.values.is_empty() {
            self.spare_values.push(mem::take(&mut row.values));
        }
        if let Some(intervals) = row.intervals.take() {
            self.spare_intervals.push(intervals);
        }
    }

    /// The lanes of a slot that is not uniform, or has been [`broadcast`](Self::broadcast).
    #[inline(always)]
    pub fn values(&self, slot: Slot) -> &[u64] {
        &self.row(slot).values
    }

    /// Sets every lane to a certain value.
    #[inline(always)]
    pub fn set_uniform(&mut self, slot: Slot, value: u64) {
        let row = self.row_mut(slot);
        if !matches!(row.value_form, ValueForm::Broadcast(old) if old == value) {
            row.value_form = ValueForm::Uniform(value);
        }
        row.uncertainty_form = UncertaintyForm::Certain;
    }

    /// Takes a slot's storage, to be overwritten and [put back](Self::put_values). The slot's
    /// values and uncertainties are forgotten.
    #[inline(always)]
    pub fn take_values(&mut self, slot: Slot) -> Aligned<u64> {
        self.allocate_values(slot);
        let row = self.row_mut(slot);
        row.value_form = ValueForm::Varying;
        row.uncertainty_form = UncertaintyForm::Certain;
        mem::take(&mut row.values)
    }

    #[inline(always)]
    pub fn put_values(&mut self, slot: Slot, values: Aligned<u64>) {
        self.row_mut(slot).values = values;
    }

    /// Forgets a slot's values and uncertainties, before it is [`set`](Self::set) lane by lane.
    #[inline(never)]
    pub fn clear(&mut self, slot: Slot) {
        let values = self.take_values(slot);
        self.put_values(slot, values);
    }

    /// A slot's lanes, for changing some and keeping the rest.
    #[inline(always)]
    fn values_mut(&mut self, slot: Slot) -> &mut [u64] {
        self.broadcast(slot);
        let row = self.row_mut(slot);
        row.value_form = ValueForm::Varying;
        &mut row.values
    }

    #[inline(never)]
    pub fn set(&mut self, slot: Slot, lane: usize, value: Tracked) {
        self.values_mut(slot)[lane] = value.bits;
        self.set_uncertainty(slot, lane, value.uncertainty);
    }

    #[inline(always)]
    pub fn set_uncertainty(&mut self, slot: Slot, lane: usize, uncertainty: Uncertainty) {
        match self.row(slot).uncertainty_form {
            UncertaintyForm::Varying => self.row_mut(slot).uncertainties[lane] = uncertainty,
            UncertaintyForm::Certain if uncertainty.is_none() => {}
            _ => self.set_uncertainty_in_other_form(slot, lane, uncertainty),
        }
    }

    #[inline(never)]
    fn set_uncertainty_in_other_form(&mut self, slot: Slot, lane: usize, uncertainty: Uncertainty) {
        if let UncertaintyForm::Intervals(format) = self.row(slot).uncertainty_form
            && let Some(ends) = Tracked::new(self.get(slot, lane), uncertainty).ends(format)
            && let Some(intervals) = &mut self.row_mut(slot).intervals
        {
            intervals.set(lane, ends);
            return;
        }

        let common = self
            .has_uniform_uncertainty(slot)
            .then(|| self.uncertainty(slot, 0));
        let mut uncertainties = self.take_uncertainties(slot);
        for (other, old) in uncertainties.iter_mut().enumerate() {
            *old = common.unwrap_or_else(|| self.uncertainty_of_float(slot, other));
        }
        uncertainties[lane] = uncertainty;
        self.put_uncertainties(slot, uncertainties);
    }

    pub fn set_uniform_uncertainty(&mut self, slot: Slot, uncertainty: Uncertainty) {
        if uncertainty.is_none() {
            self.make_certain(slot);
            return;
        }
        let row = self.row_mut(slot);
        row.uncertainty_form = UncertaintyForm::Uniform;
        row.uncertainties.clear();
        row.uncertainties.push(uncertainty);
    }

    pub fn make_certain(&mut self, slot: Slot) {
        self.row_mut(slot).uncertainty_form = UncertaintyForm::Certain;
    }

    /// Takes room for an uncertainty in each lane, to be overwritten and
    /// [put back](Self::put_uncertainties).
    #[inline(never)]
    fn take_uncertainties(&mut self, slot: Slot) -> Vec<Uncertainty> {
        let mut uncertainties = mem::take(&mut self.row_mut(slot).uncertainties);
        uncertainties.resize(self.width, Uncertainty::NONE);
        uncertainties
    }

    fn put_uncertainties(&mut self, slot: Slot, uncertainties: Vec<Uncertainty>) {
        let row = self.row_mut(slot);
        row.uncertainties = uncertainties;
        row.uncertainty_form = UncertaintyForm::Varying;
    }

    /// Copies the active lanes, and may leave anything in the others.
    #[inline(never)]
    pub fn overwrite(&mut self, to: Slot, from: Slot, active: &Active) {
        let span = active.span.clone();
        if let Some(value) = self.uniform(from) {
            self.set_uniform(to, value);
        } else {
            let mut values = self.take_values(to);
            for span in active.spans() {
                values[span.clone()].copy_from_slice(&self.values(from)[span]);
            }
            self.put_values(to, values);
        }

        match self.row(from).uncertainty_form {
            UncertaintyForm::Certain => {}
            UncertaintyForm::Uniform => self.set_uniform_uncertainty(to, self.uncertainty(from, 0)),
            UncertaintyForm::Varying => {
                let mut uncertainties = self.take_uncertainties(to);
                uncertainties[span.clone()].copy_from_slice(&self.row(from).uncertainties[span]);
                self.put_uncertainties(to, uncertainties);
            }
            UncertaintyForm::Intervals(format) => {
                let mut intervals = self.take_intervals(to);
                if let Some((_, source)) = self.intervals(from) {
                    intervals.copy_from(source, span);
                }
                self.put_intervals(to, format, intervals);
            }
        }
    }

    /// Copies the active lanes, and keeps the others.
    #[inline(never)]
    pub fn merge(&mut self, to: Slot, from: Slot, active: &Active) {
        match self.uniform(from) {
            Some(value) if self.uniform(to) == Some(value) => {}
            Some(value) => {
                let values = self.values_mut(to);
                active.for_each(|lane| values[lane] = value);
            }
            None => {
                // The row keeps its old lanes, so a uniform value must be written out first.
                self.values_mut(to);
                let mut values = mem::take(&mut self.row_mut(to).values);
                let source = self.values(from);
                if active.is_contiguous() {
                    values[active.span.clone()].copy_from_slice(&source[active.span.clone()]);
                } else {
                    active.for_each(|lane| values[lane] = source[lane]);
                }
                self.put_values(to, values);
            }
        }

        if self.is_uncertain(from) || self.is_uncertain(to) {
            self.merge_uncertainties(to, from, active);
        }
    }

    /// The values must have been merged already.
    #[inline(never)]
    fn merge_uncertainties(&mut self, to: Slot, from: Slot, active: &Active) {
        use UncertaintyForm::{Certain, Intervals};
        let old_form = self.row(to).uncertainty_form;
        let format = match (old_form, self.row(from).uncertainty_form) {
            (Intervals(format), Certain) | (Certain, Intervals(format)) => format,
            (Intervals(format), Intervals(other)) if format == other => format,
            _ => {
                for lane in active.lanes() {
                    self.set_uncertainty(to, lane, self.uncertainty(from, lane));
                }
                return;
            }
        };

        let mut intervals = self.take_intervals(to);
        if old_form == Certain {
            self.write_intervals(to, format, 0..self.width, &mut intervals);
        }
        match self.intervals(from) {
            Some((_, source)) if active.is_contiguous() => {
                intervals.copy_from(source, active.span.clone());
            }
            Some((_, source)) => active.for_each(|lane| intervals.set(lane, source.get(lane))),
            None => active.for_each(|lane| {
                intervals.set(lane, Ends::point(format.decode(self.get(from, lane))));
            }),
        }
        self.put_intervals(to, format, intervals);
    }

    /// Exchanges two slots, which is the cheapest copy where the source is not needed again.
    #[inline(always)]
    pub fn swap(&mut self, a: Slot, b: Slot) {
        let Ok([a, b]) = self.rows.get_disjoint_mut([a.0 as usize, b.0 as usize]) else {
            return;
        };
        // To copy whole rows, the processor would have to wait for the last writes to their fields.
        mem::swap(&mut a.values, &mut b.values);
        mem::swap(&mut a.value_form, &mut b.value_form);
        let certain = UncertaintyForm::Certain;
        if a.uncertainty_form != certain || b.uncertainty_form != certain {
            mem::swap(&mut a.uncertainties, &mut b.uncertainties);
            mem::swap(&mut a.intervals, &mut b.intervals);
            mem::swap(&mut a.uncertainty_form, &mut b.uncertainty_form);
        }
    }
}

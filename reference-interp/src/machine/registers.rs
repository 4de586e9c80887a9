//! The slots' values, for every lane of a batch.

use std::mem;

use super::doubt::{Held, Uncertainty};
use super::mask::Active;
use crate::program::Slot;

pub(super) struct Registers {
    rows: Vec<Row>,
    width: usize,
}

#[derive(Default)]
struct Row {
    /// Allocated when the lanes first differ.
    values: Vec<u64>,
    form: Form,
    doubts: Vec<Uncertainty>,
    doubted: Doubted,
}

#[derive(Clone, Copy)]
enum Form {
    /// The same in every lane. `values` may be stale.
    Uniform(u64),
    /// The same in every lane, and written out.
    Spread(u64),
    Varying,
}

impl Default for Form {
    fn default() -> Self {
        Self::Uniform(0)
    }
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Doubted {
    #[default]
    Not,
    /// The first doubt holds for every lane.
    Uniformly,
    ByLane,
}

impl Row {
    #[inline(always)]
    fn spread(&mut self, width: usize) {
        if let Form::Uniform(value) = self.form {
            self.values.clear();
            self.values.resize(width, value);
            self.form = Form::Spread(value);
        }
    }
}

impl Registers {
    pub fn new(slots: u32, width: usize) -> Self {
        Self {
            rows: (0..slots).map(|_| Row::default()).collect(),
            width,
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

    #[inline(always)]
    pub fn uniform(&self, slot: Slot) -> Option<u64> {
        match self.row(slot).form {
            Form::Uniform(value) | Form::Spread(value) => Some(value),
            Form::Varying => None,
        }
    }

    #[inline(always)]
    pub fn get(&self, slot: Slot, lane: usize) -> u64 {
        self.uniform(slot)
            .unwrap_or_else(|| self.row(slot).values[lane])
    }

    #[inline(always)]
    pub fn is_doubted(&self, slot: Slot) -> bool {
        self.row(slot).doubted != Doubted::Not
    }

    /// Whether every lane has the same value and the same doubt.
    pub fn is_alike(&self, slot: Slot) -> bool {
        self.uniform(slot).is_some() && self.row(slot).doubted != Doubted::ByLane
    }

    #[inline(always)]
    pub fn doubt(&self, slot: Slot, lane: usize) -> Uncertainty {
        let row = self.row(slot);
        match row.doubted {
            Doubted::Not => Uncertainty::NONE,
            Doubted::Uniformly => row.doubts[0],
            Doubted::ByLane => row.doubts[lane],
        }
    }

    #[inline(always)]
    pub fn held(&self, slot: Slot, lane: usize) -> Held {
        (self.get(slot, lane), self.doubt(slot, lane))
    }

    /// Makes [`values`](Self::values) ready.
    #[inline(always)]
    pub fn spread(&mut self, slot: Slot) {
        let width = self.width;
        self.row_mut(slot).spread(width);
    }

    #[inline(always)]
    pub fn values(&self, slot: Slot) -> &[u64] {
        &self.row(slot).values
    }

    /// Sets every lane, with no doubt.
    #[inline(always)]
    pub fn set_uniform(&mut self, slot: Slot, value: u64) {
        let row = self.row_mut(slot);
        if !matches!(row.form, Form::Spread(old) if old == value) {
            row.form = Form::Uniform(value);
        }
        row.doubted = Doubted::Not;
    }

    /// Takes a slot's storage, to be overwritten and [`put`](Self::put) back. Its lanes and doubts are forgotten.
    #[inline(always)]
    pub fn take(&mut self, slot: Slot) -> Vec<u64> {
        let width = self.width;
        let row = self.row_mut(slot);
        (row.form, row.doubted) = (Form::Varying, Doubted::Not);
        row.values.resize(width, 0);
        mem::take(&mut row.values)
    }

    #[inline(always)]
    pub fn put(&mut self, slot: Slot, values: Vec<u64>) {
        self.row_mut(slot).values = values;
    }

    /// Forgets a slot's lanes and doubts, before it is [`set`](Self::set) lane by lane.
    pub fn clear(&mut self, slot: Slot) {
        let values = self.take(slot);
        self.put(slot, values);
    }

    /// A slot's lanes, to change some and keep the rest.
    #[inline(always)]
    pub fn values_mut(&mut self, slot: Slot) -> &mut [u64] {
        self.spread(slot);
        let row = self.row_mut(slot);
        row.form = Form::Varying;
        &mut row.values
    }

    pub fn set(&mut self, slot: Slot, lane: usize, (value, doubt): Held) {
        self.values_mut(slot)[lane] = value;
        self.set_doubt(slot, lane, doubt);
    }

    #[inline(always)]
    pub fn set_doubt(&mut self, slot: Slot, lane: usize, doubt: Uncertainty) {
        if self.row(slot).doubted != Doubted::ByLane {
            let common = self.doubt(slot, 0);
            if common.is_none() && doubt.is_none() {
                return;
            }
            let width = self.width;
            let row = self.row_mut(slot);
            row.doubts.clear();
            row.doubts.resize(width, common);
            row.doubted = Doubted::ByLane;
        }
        self.row_mut(slot).doubts[lane] = doubt;
    }

    /// Room for a doubt in each lane, to be overwritten and [put back](Self::put_doubts).
    pub fn take_doubts(&mut self, slot: Slot) -> Vec<Uncertainty> {
        let mut doubts = mem::take(&mut self.row_mut(slot).doubts);
        doubts.resize(self.width, Uncertainty::NONE);
        doubts
    }

    pub fn put_doubts(&mut self, slot: Slot, doubts: Vec<Uncertainty>, has_any: bool) {
        let row = self.row_mut(slot);
        (row.doubts, row.doubted) = (
            doubts,
            if has_any {
                Doubted::ByLane
            } else {
                Doubted::Not
            },
        );
    }

    /// After [`spread`](Self::spread). The doubts are one for each lane, one for all, or none.
    pub fn lanes(&self, slot: Slot) -> (&[u64], &[Uncertainty]) {
        let row = self.row(slot);
        let doubts = match row.doubted {
            Doubted::Not => 0,
            Doubted::Uniformly => 1,
            Doubted::ByLane => self.width,
        };
        (&row.values, &row.doubts[..doubts])
    }

    pub fn set_uniform_doubt(&mut self, slot: Slot, doubt: Uncertainty) {
        let row = self.row_mut(slot);
        row.doubted = if doubt.is_none() {
            Doubted::Not
        } else {
            Doubted::Uniformly
        };
        if !doubt.is_none() {
            row.doubts.clear();
            row.doubts.push(doubt);
        }
    }

    /// Copies the active lanes, where the others do not matter.
    #[inline(always)]
    pub fn overwrite(&mut self, to: Slot, from: Slot, active: &Active) {
        if let Some(value) = self.uniform(from) {
            self.set_uniform(to, value);
        } else {
            let mut values = self.take(to);
            values[active.span.clone()].copy_from_slice(&self.values(from)[active.span.clone()]);
            self.put(to, values);
        }
        match self.row(from).doubted {
            Doubted::Not => {}
            Doubted::Uniformly => self.set_uniform_doubt(to, self.doubt(from, 0)),
            Doubted::ByLane => {
                let mut doubts = self.take_doubts(to);
                doubts[active.span.clone()]
                    .copy_from_slice(&self.row(from).doubts[active.span.clone()]);
                self.put_doubts(to, doubts, true);
            }
        }
    }

    /// Copies the active lanes, and keeps the others.
    #[inline(always)]
    pub fn merge(&mut self, to: Slot, from: Slot, active: &Active) {
        match self.uniform(from) {
            Some(value) if self.uniform(to) == Some(value) => {}
            Some(value) => {
                let values = self.values_mut(to);
                active.each(|lane| values[lane] = value);
            }
            None => {
                self.values_mut(to);
                let mut values = mem::take(&mut self.row_mut(to).values);
                let source = self.values(from);
                match active.is_dense() {
                    true => {
                        values[active.span.clone()].copy_from_slice(&source[active.span.clone()])
                    }
                    false => active.each(|lane| values[lane] = source[lane]),
                }
                self.put(to, values);
            }
        }
        if self.is_doubted(from) || self.is_doubted(to) {
            active.each(|lane| self.set_doubt(to, lane, self.doubt(from, lane)));
        }
    }

    /// A move, where the source is not needed again.
    #[inline(always)]
    pub fn swap(&mut self, a: Slot, b: Slot) {
        self.rows.swap(a.0 as usize, b.0 as usize);
    }
}

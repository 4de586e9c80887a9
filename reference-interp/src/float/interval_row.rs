//! The intervals of a whole row of lanes, laid out for vector instructions.

use std::ops::Range;

use super::{Format, Interval, Sum, with_constant_format};
use crate::aligned::Aligned;

/// An [`Interval`] that holds no NaN, and is not part of a sum that may be regrouped. A value that
/// is certain has itself at both ends.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Ends {
    pub low: f64,
    pub high: f64,
    pub fusable: bool,
}

impl Ends {
    /// Stands for a lane that needs the general method. A certain NaN looks the same.
    pub const UNKNOWN: Self = Self::point(f64::NAN);

    #[inline(always)]
    pub const fn between(low: f64, high: f64) -> Self {
        Self {
            low,
            high,
            fusable: false,
        }
    }

    #[inline(always)]
    pub const fn point(value: f64) -> Self {
        Self::between(value, value)
    }

    /// Gives `None` if the ends do not say all about a value that is not certain.
    pub fn of_uncertain(interval: Interval) -> Option<Self> {
        let ends = Self {
            fusable: interval.fusable,
            ..Self::between(interval.low, interval.high)
        };
        let is_plain = !interval.nan && interval.sum == Sum::default();
        (is_plain && !ends.is_certain()).then_some(ends)
    }

    pub fn to_interval(self) -> Interval {
        Interval {
            fusable: self.fusable,
            ..Interval::between(self.low, self.high)
        }
    }

    #[inline(always)]
    pub fn is_wide(self) -> bool {
        self.low.to_bits() != self.high.to_bits()
    }

    #[inline(always)]
    pub fn is_certain(self) -> bool {
        !self.is_wide() & !self.fusable
    }

    #[inline(always)]
    pub fn is_unknown(self) -> bool {
        self.low.is_nan()
    }

    /// Chooses field by field, which needs no branch.
    #[inline(always)]
    pub fn select(condition: bool, then: Self, otherwise: Self) -> Self {
        Self {
            low: if condition { then.low } else { otherwise.low },
            high: if condition { then.high } else { otherwise.high },
            fusable: (condition & then.fusable) | (!condition & otherwise.fusable),
        }
    }

    #[inline(always)]
    pub fn only_if(self, is_known: bool) -> Self {
        Self::select(is_known, self, Self::UNKNOWN)
    }
}

#[derive(Default)]
pub(crate) struct IntervalRow {
    low: Aligned<f64>,
    high: Aligned<f64>,
    fusable: Vec<bool>,
}

/// Some lanes of a row, numbered from 0.
#[derive(Clone, Copy)]
pub(crate) struct IntervalLanes<'a> {
    low: &'a [f64],
    high: &'a [f64],
    fusable: &'a [bool],
}

impl IntervalLanes<'_> {
    #[inline(always)]
    pub fn get(&self, lane: usize) -> Ends {
        Ends {
            low: self.low[lane],
            high: self.high[lane],
            fusable: self.fusable[lane],
        }
    }
}

impl IntervalRow {
    pub fn new(width: usize) -> Self {
        Self {
            low: Aligned::zeroed(width),
            high: Aligned::zeroed(width),
            fusable: vec![false; width],
        }
    }

    #[inline(always)]
    pub fn lanes(&self, span: Range<usize>) -> IntervalLanes<'_> {
        IntervalLanes {
            low: &self.low[span.start..][..span.len()],
            high: &self.high[span.start..][..span.len()],
            fusable: &self.fusable[span.start..][..span.len()],
        }
    }

    #[inline(always)]
    pub fn get(&self, lane: usize) -> Ends {
        self.lanes(lane..lane + 1).get(0)
    }

    #[inline(always)]
    pub fn set(&mut self, lane: usize, ends: Ends) {
        self.low[lane] = ends.low;
        self.high[lane] = ends.high;
        self.fusable[lane] = ends.fusable;
    }

    /// Sets each lane of the span. `ends` is given its position in the span, and what it holds.
    #[inline(always)]
    pub fn update(&mut self, span: Range<usize>, ends: impl Fn(usize, Ends) -> Ends) {
        // As parameters, the slices are known not to overlap what `ends` reads.
        #[inline(always)]
        fn update(
            low: &mut [f64],
            high: &mut [f64],
            fusable: &mut [bool],
            ends: impl Fn(usize, Ends) -> Ends,
        ) {
            for lane in 0..low.len() {
                let old = Ends {
                    fusable: fusable[lane],
                    ..Ends::between(low[lane], high[lane])
                };
                let new = ends(lane, old);
                low[lane] = new.low;
                high[lane] = new.high;
                fusable[lane] = new.fusable;
            }
        }
        let low = &mut self.low[span.start..][..span.len()];
        let high = &mut self.high[span.start..][..span.len()];
        let fusable = &mut self.fusable[span.start..][..span.len()];
        update(low, high, fusable, ends);
    }

    /// Does as [`Self::update`] without a look at the old contents.
    #[inline(always)]
    pub fn fill(&mut self, span: Range<usize>, ends: impl Fn(usize) -> Ends) {
        self.update(
            span,
            #[inline(always)]
            |lane, _| ends(lane),
        );
    }

    /// Makes the lanes of the span certain, with these values.
    #[inline(always)]
    pub fn fill_with_points(&mut self, span: Range<usize>, format: Format, values: &[u64]) {
        let values = &values[span.start..][..span.len()];
        with_constant_format!(format, {
            self.fill(span, |lane| Ends::point(format.decode(values[lane])));
        });
    }

    pub fn copy_from(&mut self, other: &Self, span: Range<usize>) {
        self.low[span.clone()].copy_from_slice(&other.low[span.clone()]);
        self.high[span.clone()].copy_from_slice(&other.high[span.clone()]);
        self.fusable[span.clone()].copy_from_slice(&other.fusable[span]);
    }

    /// Whether some lane of the span is unknown, and whether some lane is uncertain.
    #[inline(always)]
    pub fn has_unknown_or_uncertain(&self, span: Range<usize>) -> (bool, bool) {
        let lanes = self.lanes(span.clone());
        let mut unknown = 0;
        let mut differences = 0;
        for (low, high) in lanes.low.iter().zip(lanes.high) {
            unknown |= u64::from(low.is_nan());
            differences |= low.to_bits() ^ high.to_bits();
        }
        (
            unknown != 0,
            differences != 0 || lanes.fusable.contains(&true),
        )
    }

    /// Whether some lane of the span passes a test that does not branch.
    #[inline(always)]
    pub fn any(&self, span: Range<usize>, test: impl Fn(Ends) -> bool) -> bool {
        let lanes = self.lanes(span.clone());
        let mut found = 0;
        for lane in 0..span.len() {
            found |= u64::from(test(lanes.get(lane)));
        }
        found != 0
    }
}

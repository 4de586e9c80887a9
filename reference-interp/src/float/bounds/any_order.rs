//! Sums and products over a group, whose terms a device may combine in any order.
//!
//! The bounds are those of one order, widened by the most that rounding can move two orders apart.
//! That holds only while no order leaves the normal floats, so otherwise the result is open.

use super::FloatBounds;
use super::widening::widen_by;
use crate::float::{FloatOp, Format, Interval};
use crate::options::FloatRules;

/// What is known of the terms so far.
pub(crate) struct AnyOrder {
    format: Format,
    term_count: u32,
    extremes: Extremes,
}

/// The furthest that any subset of the finite terms can go.
enum Extremes {
    /// The magnitudes of the sum of all positive terms, and of that of all negative terms.
    Sum { positive: f64, negative: f64 },
    /// The products of all magnitudes above 1, and of all between 0 and 1.
    Product { large: f64, small: f64 },
}

impl AnyOrder {
    /// Gives `None` for an operation whose result does not depend on the order.
    pub fn new(op: FloatOp, format: Format) -> Option<Self> {
        let extremes = match op {
            FloatOp::Add => Extremes::Sum {
                positive: 0.0,
                negative: 0.0,
            },
            FloatOp::Mul => Extremes::Product {
                large: 1.0,
                small: 1.0,
            },
            _ => return None,
        };
        Some(Self {
            format,
            term_count: 0,
            extremes,
        })
    }

    pub fn add(&mut self, term: Interval) {
        self.term_count += 1;
        // An infinity or a NaN has the same effect wherever it stands.
        if !term.is_wide() && !term.low.is_finite() {
            return;
        }

        match &mut self.extremes {
            Extremes::Sum { positive, negative } => {
                *positive += term.high.max(0.0);
                *negative += (-term.low).max(0.0);
            }
            Extremes::Product { large, small } if term.magnitude() > 0.0 => {
                *large *= term.magnitude().max(1.0);
                *small *= term.least_magnitude().min(1.0);
            }
            Extremes::Product { .. } => {}
        }
    }

    /// Widens the result of one order to that of all. `Exact` means that they give the same.
    pub fn bounds(&self, mut in_order: Interval, rules: &FloatRules) -> FloatBounds {
        // A device may start a sum from its identity, +0, which turns a -0 into +0.
        let may_lose_sign =
            matches!(self.extremes, Extremes::Sum { .. }) && in_order.contains(-0.0);
        if may_lose_sign {
            in_order.include_zeros();
        }
        // Two terms can only be swapped.
        if self.term_count <= 2 {
            return if may_lose_sign {
                FloatBounds::Within(in_order)
            } else {
                FloatBounds::Exact
            };
        }

        // Each of two orders has this many roundings, of up to one ULP if they are toward zero.
        let format = self.format;
        let roundings = 2.0 * f64::from(self.term_count - 1);
        let growth = 1.0 + roundings * format.ulp(1.0);
        let mut error = match self.extremes {
            Extremes::Sum { positive, negative } => {
                let largest = positive.max(negative) * growth;
                if largest >= format.largest() {
                    return FloatBounds::Open;
                }
                roundings * format.ulp(largest)
            }
            Extremes::Product { large, small } => {
                if large * growth >= format.largest() || small <= format.least_normal() * growth {
                    return FloatBounds::Open;
                }
                2.0 * roundings * format.ulp(in_order.magnitude() * growth)
            }
        };
        if rules.flushes(format) {
            error += roundings * format.least_normal();
        }

        let mut result = in_order;
        if result.has_numbers() {
            widen_by(&mut result, format, error);
        }
        FloatBounds::Within(result)
    }
}

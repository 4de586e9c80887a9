//! Products of matrices that are spread over the lanes of a sub-group.

use std::ops::Range;

use super::Machine;
use super::mask::Active;
use super::propagation::float_interval;
use crate::float::{DotProduct, FloatBounds, Format, Interval};
use crate::integer::{all_ones, signed};
use crate::program::{MatrixElement, MatrixProduct, PackedMatrix, Scope};
use crate::uncertainty::{Cause, Openness, Tracked, Uncertainty};

/// The bits of a float's fraction that a TF32 lacks.
const TF32_UNUSED_BITS: u64 = (1 << 13) - 1;

/// One element of a factor.
#[derive(Clone, Copy)]
struct Element {
    tracked: Tracked,
    /// Every element is exact as a double.
    value: f64,
}

impl Machine<'_, '_> {
    /// The steps before this one have checked that every sub-group is full and wholly active.
    #[inline(never)]
    pub(super) fn multiply_matrices(&mut self, product: &MatrixProduct, active: &Active) {
        for &slot in &product.to {
            self.registers.clear(slot);
        }
        for lanes in self
            .geometry
            .partition(active.span.clone(), Scope::SubGroup)
        {
            if active.mask.count_within(lanes.clone()) > 0 {
                self.multiply_in_sub_group(product, lanes);
            }
        }
    }

    fn multiply_in_sub_group(&mut self, product: &MatrixProduct, lanes: Range<usize>) {
        // The interval run goes on after those checks fail, in lanes that may not run at all.
        let mut openness = self.participation_openness(lanes.clone());
        if lanes.len() != product.columns {
            openness = openness.or(Some(Openness::ImplementationDefined));
        }
        if let Some(openness) = openness {
            let open = Uncertainty::open(result_mask(product), openness);
            for &slot in &product.to {
                for lane in lanes.clone() {
                    self.registers.set(slot, lane, Tracked::new(0, open));
                }
            }
            return;
        }

        let a = self.elements(&product.a, lanes.clone());
        for lane in lanes {
            let column = self.elements(&product.b, lane..lane + 1);
            for (index, row) in a.chunks(product.depth).take(product.to.len()).enumerate() {
                let addend = self.registers.tracked(product.c[index], lane);
                let result = self.dot_product(product, row, &column, addend);
                self.registers.set(product.to[index], lane, result);
            }
        }
    }

    /// The elements that these lanes hold: all those of the first slot, then those of the next.
    fn elements(&self, matrix: &PackedMatrix, lanes: Range<usize>) -> Vec<Element> {
        let bits = matrix.element.bits();
        let mut elements = Vec::new();
        for &slot in &matrix.slots {
            for lane in lanes.clone() {
                let whole = self.registers.tracked(slot, lane);
                for shift in (0..matrix.slot_bits).step_by(bits as usize) {
                    let mut tracked = whole;
                    if bits < matrix.slot_bits {
                        let uncertain_bits = (whole.uncertainty.bits >> shift) & all_ones(bits);
                        let uncertainty =
                            Uncertainty::from_operands(uncertain_bits, [whole.uncertainty]);
                        tracked = Tracked::new((whole.bits >> shift) & all_ones(bits), uncertainty);
                    }
                    let value = value_of(tracked.bits, matrix.element);
                    elements.push(Element { tracked, value });
                }
            }
        }
        elements
    }

    fn dot_product(
        &self,
        product: &MatrixProduct,
        row: &[Element],
        column: &[Element],
        addend: Tracked,
    ) -> Tracked {
        let mask = result_mask(product);
        let mut sum = -0.0;
        for (a, b) in row.iter().zip(column) {
            sum += a.value * b.value;
        }
        let bits = match product.formats {
            Some([of_addend, of_result]) => of_result.encode(sum + of_addend.decode(addend.bits)),
            None => (sum as i64 as u64).wrapping_add(addend.bits) & mask,
        };

        let bounds = match product.formats {
            Some(formats) if self.is_interval_run() => {
                float_bounds(product.a.element, formats, row, column, addend)
            }
            _ => None,
        };
        let uncertainty = match (bounds, product.formats) {
            (Some(FloatBounds::Exact), _) => Uncertainty::NONE,
            (Some(FloatBounds::Within(interval)), Some([_, format])) => Uncertainty {
                bits: mask,
                cause: Cause::Float(format, interval),
            },
            (Some(_), _) => Uncertainty::open(mask, Openness::UndecidedFloat),
            (None, _) => {
                let factors = row
                    .iter()
                    .chain(column)
                    .map(|element| element.tracked.uncertainty);
                Uncertainty::from_operands(mask, factors.chain([addend.uncertainty]))
            }
        };
        Tracked::new(bits, uncertainty)
    }
}

fn result_mask(product: &MatrixProduct) -> u64 {
    all_ones(
        product
            .formats
            .map_or(32, |[_, of_result]| of_result.bits()),
    )
}

fn value_of(bits: u64, element: MatrixElement) -> f64 {
    match element {
        MatrixElement::Int {
            bits: width,
            is_signed: true,
        } => signed(bits, width) as f64,
        MatrixElement::Int { .. } => bits as f64,
        MatrixElement::Float(format) => format.decode(bits),
        MatrixElement::TensorFloat => Format::F32.decode(bits & !TF32_UNUSED_BITS),
    }
}

/// Returns `None` if an operand is undefined, or open in any other way than by its interval.
fn float_bounds(
    element: MatrixElement,
    [of_addend, of_result]: [Format; 2],
    row: &[Element],
    column: &[Element],
    addend: Tracked,
) -> Option<FloatBounds> {
    let format = match element {
        MatrixElement::Float(format) => format,
        _ => Format::F32,
    };
    let interval = |factor: &Element| {
        let interval = float_interval(format, factor.tracked)?;
        Some(match element {
            MatrixElement::TensorFloat => as_tensor_floats(interval),
            _ => interval,
        })
    };

    let mut terms = DotProduct::new();
    terms.add_product(
        [float_interval(of_addend, addend)?, Interval::point(1.0)],
        of_addend,
    );
    for (a, b) in row.iter().zip(column) {
        terms.add_product([interval(a)?, interval(b)?], format);
    }
    let narrower = if of_addend.bits() < of_result.bits() {
        of_addend
    } else {
        of_result
    };
    Some(terms.bounds(narrower, of_result))
}

/// Nothing says whether the bits that a TF32 lacks are dropped or rounded, so both are allowed.
fn as_tensor_floats(mut interval: Interval) -> Interval {
    if !interval.is_finite() {
        return interval;
    }
    for end in [interval.low, interval.high] {
        let bits = Format::F32.encode(end);
        interval.include(Format::F32.decode(bits & !TF32_UNUSED_BITS));
        interval.include(Format::F32.decode((bits + TF32_UNUSED_BITS) & !TF32_UNUSED_BITS));
    }
    interval
}

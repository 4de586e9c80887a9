//! The intervals of a row of floats, in the form that the shadow has them.

use std::array;
use std::ops::Range;

use super::ByteState;
use super::byte_state::FUSABLE_BIT;
use crate::aligned::Aligned;
use crate::float::{Ends, Format, IntervalRow, with_constant_format};
use crate::integer::all_ones;

/// For each lane, what the shadow's arrays hold at the bytes of its float.
#[derive(Default)]
pub(crate) struct FloatWords {
    /// The uncertain bits, the states, the low end and the high end.
    pub planes: [Aligned<u64>; 4],
}

/// The states of the bytes of a float that is not fusable, and cannot be NaN.
#[inline(always)]
fn plain_states(format: Format) -> u64 {
    let mut states = [ByteState::FloatTail.pack(); 8];
    let first = ByteState::Float {
        format,
        nan: false,
        fusable: false,
    };
    states[0] = first.pack();
    u64::from_le_bytes(states) & all_ones(format.bits())
}

impl FloatWords {
    pub fn new(width: usize) -> Self {
        Self {
            planes: array::from_fn(|_| Aligned::zeroed(width)),
        }
    }

    /// Fills a row with the intervals. A lane whose bytes hold something else is left unknown.
    #[inline(always)]
    pub fn decode(
        &self,
        format: Format,
        values: &[u64],
        row: &mut IntervalRow,
        span: Range<usize>,
    ) {
        let [bits, states, low, high] = &self.planes;
        let (bits, states) = (
            &bits[span.start..][..span.len()],
            &states[span.start..][..span.len()],
        );
        let (low, high) = (
            &low[span.start..][..span.len()],
            &high[span.start..][..span.len()],
        );
        let values = &values[span.start..][..span.len()];
        with_constant_format!(format, {
            row.fill(
                span,
                #[inline(always)]
                |lane| {
                    let fusable_bit = u64::from(FUSABLE_BIT);
                    let is_interval = (bits[lane] == all_ones(format.bits()))
                        & (states[lane] & !fusable_bit == plain_states(format));
                    let stored = Ends {
                        low: format.decode(low[lane]),
                        high: format.decode(high[lane]),
                        fusable: states[lane] & fusable_bit != 0,
                    };
                    let certain = Ends::point(format.decode(values[lane]));
                    Ends::select(bits[lane] == 0, certain, stored.only_if(is_interval))
                },
            );
        });
    }

    #[inline(always)]
    pub fn encode(&mut self, format: Format, row: &IntervalRow, span: Range<usize>) {
        let [bits, states, low, high] = &mut self.planes;
        let (bits, states) = (
            &mut bits[span.start..][..span.len()],
            &mut states[span.start..][..span.len()],
        );
        let (low, high) = (
            &mut low[span.start..][..span.len()],
            &mut high[span.start..][..span.len()],
        );
        let row = row.lanes(span.clone());
        with_constant_format!(format, {
            for lane in 0..span.len() {
                let ends = row.get(lane);
                bits[lane] = u64::from(!ends.is_certain()) * all_ones(format.bits());
                states[lane] =
                    plain_states(format) | u64::from(u8::from(ends.fusable) * FUSABLE_BIT);
                low[lane] = format.encode(ends.low);
                high[lane] = format.encode(ends.high);
            }
        });
    }
}

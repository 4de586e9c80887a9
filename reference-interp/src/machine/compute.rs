//! Steps that compute a value from others.

use smallvec::SmallVec;

use super::doubt::{Cause, Held, Uncertainty};
use super::fault::Use;
use super::mask::Active;
use super::{Fault, Machine, Step};
use crate::float::{FloatBounds, FloatOp, Format, Interval, Ordinary};
use crate::integer::{IntOp, all_ones};
use crate::outcome::Openness;
use crate::program::{Pure, Slot, SlotCopy, Trap, UndefReason};

impl Machine<'_, '_> {
    #[inline(always)]
    pub(super) fn pure(&mut self, op: Pure, to: Slot, from: &[Slot], active: &Active) {
        let registers = &mut self.registers;
        if from.iter().all(|&slot| registers.uniform(slot).is_some()) {
            let value = scalar(op, from.iter().map(|&slot| registers.get(slot, 0)));
            registers.set_uniform(to, value);
        } else {
            from.iter().for_each(|&slot| registers.spread(slot));
            let mut out = registers.take(to);
            let span = active.span.clone();
            let row = |position: usize| {
                &registers.values(from[position.min(from.len() - 1)])[span.clone()]
            };
            let rows = [row(0), row(1), row(2)];
            match op {
                Pure::Int(op, bits) => op.apply(bits, &mut out[span], rows),
                Pure::Float(op, format, _) if op.apply(format, &mut out[span], rows) => {}
                _ => active.each(|lane| {
                    out[lane] = scalar(op, from.iter().map(|&slot| registers.values(slot)[lane]))
                }),
            }
            registers.put(to, out);
        }
        let raises_doubt = self.is_interval_run()
            && matches!(op, Pure::Float(..) | Pure::Int(IntOp::ToInteger, _));
        if raises_doubt || from.iter().any(|&slot| self.registers.is_doubted(slot)) {
            self.spread_doubts(op, to, from, active);
        }
    }

    #[inline(never)]
    fn spread_doubts(&mut self, op: Pure, to: Slot, from: &[Slot], active: &Active) {
        let doubt = |this: &Self, lane| {
            this.doubt_of(
                op,
                &from
                    .iter()
                    .map(|&slot| this.registers.held(slot, lane))
                    .collect::<SmallVec<[Held; 3]>>(),
            )
        };
        if from.iter().all(|&slot| self.registers.is_alike(slot)) {
            return self.registers.set_uniform_doubt(to, doubt(self, 0));
        }
        let Some(ordinary) = (match op {
            Pure::Float(op, format, flags) if self.is_interval_run() => {
                Ordinary::of(op, format, flags, &self.task.options.float_rules)
            }
            _ => None,
        }) else {
            return active.each(|lane| self.registers.set_doubt(to, lane, doubt(self, lane)));
        };
        from.iter().for_each(|&slot| self.registers.spread(slot));
        let (mut doubts, mut any) = (self.registers.take_doubts(to), 0);
        let rows =
            [0, 1, 2].map(|position| self.registers.lanes(from[position.min(from.len() - 1)]));
        self.task.simd.run(
            #[inline(always)]
            || {
                active.each(
                    #[inline(always)]
                    |lane| {
                        let leeway = match (
                            single(rows[0], lane),
                            single(rows[1], lane),
                            single(rows[2], lane),
                        ) {
                            (Some(a), Some(b), Some(c)) => ordinary.leeway(a, b, c),
                            _ => None,
                        };
                        doubts[lane] = match leeway {
                            Some(FloatBounds::None) => Uncertainty::NONE,
                            Some(FloatBounds::Within(interval)) => Uncertainty {
                                bits: u32::MAX.into(),
                                cause: Cause::Float(Format::F32, interval),
                            },
                            _ => doubt(self, lane),
                        };
                        any |= doubts[lane].bits;
                    },
                )
            },
        );
        self.registers.put_doubts(to, doubts, any != 0);
    }

    /// One lane's result, with its doubt.
    pub(super) fn combine(&self, op: Pure, a: Held, b: Held) -> Held {
        (op.scalar(&[a.0, b.0]), self.doubt_of(op, &[a, b]))
    }

    fn doubt_of(&self, op: Pure, operands: &[Held]) -> Uncertainty {
        let doubts = || operands.iter().map(|(_, doubt)| doubt);
        let all = all_ones(op.result_bits());
        match op {
            Pure::Int(IntOp::ToInteger, _) if !self.is_interval_run() => operands[0].1,
            Pure::Int(op, _) if op != IntOp::ToInteger && doubts().all(Uncertainty::is_none) => {
                Uncertainty::NONE
            }
            Pure::Int(op, bits) => Uncertainty::through(
                op,
                bits,
                [0, 1, 2].map(|position| {
                    operands
                        .get(position)
                        .copied()
                        .unwrap_or((0, Uncertainty::NONE))
                }),
                self.memory,
            ),
            Pure::Float(..) if !self.is_interval_run() => Uncertainty::from_operands(all, doubts()),
            Pure::Float(op, format, flags) => {
                let intervals = operands
                    .iter()
                    .enumerate()
                    .map(|(position, &held)| interval(op, format, position, held));
                let Some(intervals) = intervals.collect::<Option<SmallVec<[Interval; 4]>>>() else {
                    return Uncertainty::from_operands(
                        all,
                        doubts()
                            .filter(
                                |doubt| !matches!(doubt.cause, Cause::Float(of, _) if of == format),
                            )
                            .chain(doubts()),
                    );
                };
                match op.leeway(format, flags, &self.task.options.float_rules, &intervals) {
                    FloatBounds::None => Uncertainty::NONE,
                    FloatBounds::Within(interval) => Uncertainty {
                        bits: all,
                        cause: Cause::Float(op.result_format(format).unwrap_or(format), interval),
                    },
                    FloatBounds::Open => Uncertainty::open(all, Openness::UndecidedFloat),
                }
            }
        }
    }

    /// The first active lane in which `slot` is not zero.
    #[inline(always)]
    fn first_set(&self, slot: Slot, active: &Active) -> Option<usize> {
        match self.registers.uniform(slot) {
            Some(value) => (value != 0).then_some(active.span.start),
            None => {
                let mut any = 0;
                for value in &self.registers.values(slot)[active.span.clone()] {
                    any |= value;
                }
                (any != 0).then(|| {
                    active
                        .lanes()
                        .find(|&lane| self.registers.get(slot, lane) != 0)
                })?
            }
        }
    }

    #[inline(always)]
    pub(super) fn trap(&mut self, when: Slot, trap: Trap, active: &Active) -> Step {
        if self.is_interval_run()
            || !self.registers.is_doubted(when) && self.first_set(when, active).is_none()
        {
            return Ok(());
        }
        for lane in active.lanes() {
            match self.registers.doubt(when, lane).origin() {
                Some(origin) if trap == Trap::DivisionByZero => {
                    return self.fail(lane, Fault::Use(Use::Divisor, origin));
                }
                None if self.registers.get(when, lane) != 0 => {
                    return self.fail(lane, Fault::Trap(trap));
                }
                // The result is undefined already, which matters only if it is used.
                _ => {}
            }
        }
        Ok(())
    }

    #[inline(always)]
    pub(super) fn make_undefined(
        &mut self,
        copy: SlotCopy,
        when: Slot,
        bits: u64,
        why: UndefReason,
        active: &Active,
    ) {
        self.registers.overwrite(copy.to, copy.from, active);
        if !self.registers.is_doubted(when) && self.first_set(when, active).is_none() {
            return;
        }
        for lane in active.lanes() {
            let doubt = match self.registers.held(when, lane) {
                (_, doubt) if !doubt.is_none() => Uncertainty::from_operands(bits, [&doubt]),
                (0, _) => continue,
                _ => Uncertainty::undefined(bits, self.site, why),
            };
            self.registers.set_doubt(copy.to, lane, doubt);
        }
    }
}

#[inline(never)]
fn scalar(op: Pure, operands: impl Iterator<Item = u64>) -> u64 {
    op.scalar(&operands.collect::<SmallVec<[u64; 4]>>())
}

/// What an operand may be; `None` if it is open.
fn interval(
    op: FloatOp,
    format: Format,
    position: usize,
    (value, doubt): Held,
) -> Option<Interval> {
    match doubt.cause {
        _ if doubt.is_none() && op.takes_float(position) => {
            Some(Interval::point(format.decode(value)))
        }
        _ if doubt.is_none() => Some(Interval::point((value as i32).into())),
        Cause::Float(of, interval) if of == format && op.takes_float(position) => Some(interval),
        _ => None,
    }
}

/// As [`interval`], for one lane of a row of `f32`.
#[inline(always)]
fn single((values, doubts): (&[u64], &[Uncertainty]), lane: usize) -> Option<Interval> {
    match doubts.get(lane).or(doubts.first()) {
        Some(&Uncertainty {
            bits: 1..,
            cause: Cause::Float(Format::F32, interval),
        }) => Some(interval),
        Some(Uncertainty { bits: 1.., .. }) => None,
        _ => {
            let value = f32::from_bits(values[lane] as u32).into();
            Some(Interval::between(value, value))
        }
    }
}

//! Loads and stores of the intervals of floats, for all active lanes at once.

use std::mem;

use super::{BatchLocation, Scalars};
use crate::float::Format;
use crate::machine::{Active, Machine};
use crate::program::{Access, Slot};

impl Machine<'_, '_> {
    /// Loads the uncertainties if they are mostly intervals, and returns whether they are.
    #[inline(never)]
    pub(super) fn try_load_intervals(
        &mut self,
        to: Slot,
        access: &Access,
        location: &BatchLocation,
        active: &Active,
    ) -> bool {
        let format = match location.size {
            4 => Format::F32,
            8 => Format::F64,
            _ => return false,
        };
        let shadow = &self.memory.allocations[location.allocation].shadow;
        let Some(planes) = shadow.float_planes() else {
            return false;
        };
        if !self.is_interval_run() {
            return false;
        }

        let mut words = mem::take(&mut self.scratch_words);
        for (plane, row) in planes.into_iter().zip(&mut words.planes) {
            self.scalars(location, active).gather(plane, row);
        }
        let mut row = self.registers.take_intervals(to);
        let values = self.registers.values(to);
        self.task.simd.run(
            #[inline(always)]
            || words.decode(format, values, &mut row, active.span.clone()),
        );
        self.scratch_words = words;
        self.finish_intervals(to, format, row, active, &|machine, lane| {
            let location = machine.location_in_batch(location, access, lane);
            machine.read(location, access).uncertainty
        });
        true
    }

    /// Stores the uncertainties if they are held as intervals, and returns whether they are.
    #[inline(never)]
    pub(super) fn try_store_intervals(
        &mut self,
        value: Slot,
        location: &BatchLocation,
        active: &Active,
    ) -> bool {
        let Some((format, row)) = self.registers.intervals(value) else {
            return false;
        };
        if format.bits() as usize != 8 * location.size {
            return false;
        }
        let shadow = self.memory.allocations[location.allocation].shadow_mut();
        let Some(planes) = shadow.float_planes_mut() else {
            return false;
        };

        let simd = self.task.simd;
        let words = &mut self.scratch_words;
        simd.run(
            #[inline(always)]
            || words.encode(format, row, active.span.clone()),
        );
        let scalars = Scalars {
            location,
            offsets: &self.offsets,
            active,
            simd,
        };
        for (plane, row) in planes.into_iter().zip(&words.planes) {
            scalars.scatter(plane, row);
        }
        true
    }
}

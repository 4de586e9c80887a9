//! Checks the image, the sampler and the coordinates of one lane's access.

use super::BoundImage;
use crate::image::{Axis, COMPONENTS, Conversion, Filter, Numbers, Sampler, Tap};
use crate::machine::halt::{InvalidPixelAccess, PixelError, Use};
use crate::machine::{Machine, UndefinedBehaviour};
use crate::program::{PixelAccess, Slot};
use crate::uncertainty::Openness;

pub(super) type Checked<T> = Result<T, UndefinedBehaviour>;

/// An image, with all about an access to it that does not depend on the coordinates.
#[derive(Clone, Copy)]
pub(super) struct View {
    pub bound: BoundImage,
    pub sampler: Sampler,
    pub axes: [Axis; 3],
    pub conversions: [Conversion; COMPONENTS],
}

/// One lane's access.
pub(super) struct LaneAccess {
    pub view: View,
    /// Along each axis, the index of the nearest pixel, or of the lower of two that are mixed.
    pub indices: [i64; 3],
    /// Along each axis that is filtered, the weight of the higher index.
    pub weights: [Option<f64>; 3],
}

impl View {
    pub fn new(
        bound: BoundImage,
        sampler: Option<Sampler>,
        access: &PixelAccess,
    ) -> Result<Self, PixelError> {
        let image = &bound.image;
        let conversion = |component| {
            Conversion::new(image.format, component, access.texel)
                .ok_or(PixelError::WrongType(access.texel))
        };
        let view = Self {
            bound,
            sampler: sampler.unwrap_or(Sampler::ABSENT),
            axes: [0, 1, 2].map(|axis| Axis::new(image, axis, sampler)),
            conversions: [
                conversion(0)?,
                conversion(1)?,
                conversion(2)?,
                conversion(3)?,
            ],
        };

        let sampler = view.sampler;
        let has_integers = matches!(view.conversions[0].in_kernel, Numbers::Int { .. });
        if sampler.addressing.repeats() && !sampler.is_normalized {
            Err(PixelError::UnnormalizedRepeat)
        } else if !access.has_float_coordinates && !sampler.is_exact() {
            Err(PixelError::IntegerCoordinates)
        } else if has_integers && sampler.filter == Filter::Linear {
            Err(PixelError::FilteredIntegers)
        } else {
            Ok(view)
        }
    }

    /// The pixel that these indices select, or `None` for the border colour.
    pub fn select(&self, indices: [i64; 3]) -> Result<Option<[usize; 3]>, PixelError> {
        let mut pixel = [0; 3];
        for axis in 0..3 {
            match self.axes[axis].tap(indices[axis]) {
                Tap::Pixel(index) => pixel[axis] = index,
                Tap::Border => return Ok(None),
                Tap::Outside => return Err(PixelError::OutOfRange),
            }
        }
        Ok(Some(pixel))
    }
}

impl BoundImage {
    pub(super) fn invalid_access(
        &self,
        pixel: [i64; 3],
        writes: bool,
        error: PixelError,
    ) -> UndefinedBehaviour {
        UndefinedBehaviour::InvalidPixelAccess(InvalidPixelAccess {
            image: self.image,
            address: self.address,
            pixel,
            writes,
            error,
        })
    }
}

impl Machine<'_, '_> {
    pub(super) fn image_in(&self, slot: Slot, lane: usize) -> Checked<BoundImage> {
        let image = self.images.find(self.handle_in(slot, lane)?);
        image.ok_or(UndefinedBehaviour::InvalidHandle)
    }

    fn handle_in(&self, slot: Slot, lane: usize) -> Checked<u64> {
        let handle = self.defined_bits(slot, lane)?;
        if !self.registers.uncertainty(slot, lane).is_none() {
            return Err(UndefinedBehaviour::InvalidHandle);
        }
        Ok(handle)
    }

    fn defined_bits(&self, slot: Slot, lane: usize) -> Checked<u64> {
        match self.registers.uncertainty(slot, lane).origin() {
            Some(origin) => Err(UndefinedBehaviour::UndefinedUse(Use::Pixel, origin)),
            None => Ok(self.registers.get(slot, lane)),
        }
    }

    /// Checks all but the range of the coordinates. In the interval run they may be open, and are
    /// taken as the reference has computed them.
    pub(super) fn lane_access(
        &self,
        access: &PixelAccess,
        writes: bool,
        lane: usize,
    ) -> Checked<LaneAccess> {
        let bound = self.image_in(access.image, lane)?;
        let mut sampler = None;
        if let Some(slot) = access.sampler {
            let found = Sampler::from_handle(self.handle_in(slot, lane)?);
            sampler = Some(found.ok_or(UndefinedBehaviour::InvalidHandle)?);
        }

        let mut indices = [0; 3];
        let mut weights = [None; 3];
        for (number, &slot) in access.coordinates.iter().enumerate() {
            let bits = self.defined_bits(slot, lane)? as u32;
            if !access.has_float_coordinates {
                indices[number] = (bits as i32).into();
                continue;
            }

            let axis = Axis::new(&bound.image, number, sampler);
            let coordinate = f32::from_bits(bits);
            if !axis.accepts(coordinate) {
                let error = PixelError::NotFinite(coordinate);
                return Err(bound.invalid_access(indices, writes, error));
            }
            if axis.is_linear() {
                let (lower, weight) = axis.between(coordinate);
                indices[number] = lower;
                weights[number] = Some(weight);
            } else {
                indices[number] = axis.nearest(coordinate);
            }
        }

        match View::new(bound, sampler, access) {
            Ok(view) => Ok(LaneAccess {
                view,
                indices,
                weights,
            }),
            Err(error) => Err(bound.invalid_access(indices, writes, error)),
        }
    }

    /// What it depends on, in the interval run, which pixel these operands select.
    pub(super) fn openness_of(
        &self,
        operands: impl IntoIterator<Item = Slot>,
        lane: usize,
    ) -> Openness {
        for slot in operands {
            let uncertainty = self.registers.uncertainty(slot, lane);
            if !uncertainty.is_none() {
                return uncertainty.openness();
            }
        }
        let of_path = self.forked.openness(lane);
        of_path.unwrap_or(Openness::ImageAccuracy)
    }
}

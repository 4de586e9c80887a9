//! Samplers, and the integers by which the machine holds them.

use serde::{Deserialize, Serialize};

/// What a sampler does with a coordinate outside the image.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Addressing {
    /// The kernel promises that there is none.
    None,
    /// It takes the pixel at the edge.
    ClampToEdge,
    /// It takes the border colour.
    Clamp,
    /// It tiles the image.
    Repeat,
    /// It tiles the image, with every other tile mirrored.
    MirroredRepeat,
}

impl Addressing {
    /// The variants, in their order.
    const ALL: [Self; 5] = [
        Self::None,
        Self::ClampToEdge,
        Self::Clamp,
        Self::Repeat,
        Self::MirroredRepeat,
    ];

    pub(crate) fn repeats(self) -> bool {
        matches!(self, Self::Repeat | Self::MirroredRepeat)
    }
}

/// What a sampler does with a coordinate between the centres of pixels.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Filter {
    /// It takes the pixel that the coordinate lies in.
    Nearest,
    /// It interpolates between the pixels on both sides.
    Linear,
}

/// How coordinates select pixels.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Sampler {
    /// What happens outside the image.
    pub addressing: Addressing,
    /// What happens between pixels.
    pub filter: Filter,
    /// Whether the image reaches from 0 to 1, and not from 0 to its size.
    pub is_normalized: bool,
}

const NORMALIZED_BIT: u64 = 1;
const LINEAR_BIT: u64 = 2;
const ADDRESSING_SHIFT: u32 = 2;
/// No handle is 0, so memory that holds zeros holds no sampler.
const FIRST_HANDLE: u64 = 0x100;

impl Sampler {
    /// An access without a sampler behaves as one with this.
    pub(crate) const ABSENT: Self = Self::new(Addressing::None, Filter::Nearest, false);

    /// Makes a sampler. It is the use of one that can be undefined, so any is accepted here.
    pub const fn new(addressing: Addressing, filter: Filter, is_normalized: bool) -> Self {
        Self {
            addressing,
            filter,
            is_normalized,
        }
    }

    /// Whether the specification fixes the pixel that a coordinate selects.
    pub(crate) fn is_exact(self) -> bool {
        self.filter == Filter::Nearest && !self.is_normalized
    }

    pub(crate) fn handle(self) -> u64 {
        let mut handle = FIRST_HANDLE + ((self.addressing as u64) << ADDRESSING_SHIFT);
        if self.filter == Filter::Linear {
            handle |= LINEAR_BIT;
        }
        if self.is_normalized {
            handle |= NORMALIZED_BIT;
        }
        handle
    }

    pub(crate) fn from_handle(handle: u64) -> Option<Self> {
        let index = handle.checked_sub(FIRST_HANDLE)? >> ADDRESSING_SHIFT;
        let addressing = *Addressing::ALL.get(usize::try_from(index).ok()?)?;
        let filter = match handle & LINEAR_BIT {
            0 => Filter::Nearest,
            _ => Filter::Linear,
        };
        Some(Self::new(addressing, filter, handle & NORMALIZED_BIT != 0))
    }
}

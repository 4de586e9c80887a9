//! Why a byte of memory is uncertain, and how that is packed into one byte of the shadow.

use super::Openness;
use crate::float::Format;

/// Why a byte is uncertain. Most variants stand for the [`Cause`](super::Cause) of the same name.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum ByteState {
    NeverWritten,
    Undefined,
    Padding,
    Open(Openness),
    Address,
    OpenOffset(Openness),
    /// A byte of an integer with a range, and a number below 16 for its position.
    Ranged(Openness, u8),
    /// A byte of a channel with a range, and a number below 16 for its position.
    Channel {
        starts_negative: bool,
        position: u8,
    },
    /// The first byte of a float.
    Float {
        format: Format,
        nan: bool,
        fusable: bool,
    },
    /// A later byte of a float.
    FloatTail,
}

// The packed states that have fields. Each field takes the bits below its state's.
const OPEN: u8 = 0x10;
const OPEN_OFFSET: u8 = 0x18;
const FLOAT: u8 = 0x20;
const CHANNEL: u8 = 0x40;
const RANGED: u8 = 0x80;

/// The bit of a packed [`ByteState::Float`] that is set if the float is fusable.
pub(super) const FUSABLE_BIT: u8 = 1;

/// These are in the order of their declarations.
const OPENNESSES: [Openness; 7] = [
    Openness::Address,
    Openness::NanBits,
    Openness::AtomicOrder,
    Openness::UndecidedFloat,
    Openness::ImplementationDefined,
    Openness::PureFunction,
    Openness::ImageAccuracy,
];
const FORMATS: [Format; 4] = [Format::F16, Format::BF16, Format::F32, Format::F64];

impl ByteState {
    pub(super) const fn pack(self) -> u8 {
        match self {
            Self::NeverWritten => 0,
            Self::Undefined => 1,
            Self::Padding => 2,
            Self::Address => 3,
            Self::FloatTail => 4,
            Self::Open(openness) => OPEN | openness as u8,
            Self::OpenOffset(openness) => OPEN_OFFSET | openness as u8,
            Self::Float {
                format,
                nan,
                fusable,
            } => FLOAT | (format as u8) << 2 | (nan as u8) << 1 | fusable as u8,
            Self::Channel {
                starts_negative,
                position,
            } => CHANNEL | (starts_negative as u8) << 4 | position,
            Self::Ranged(openness, position) => RANGED | (openness as u8) << 4 | position,
        }
    }

    pub(super) fn unpack(packed: u8) -> Self {
        let openness = |bits: u8| OPENNESSES[usize::from(bits & 7)];
        match packed {
            0 => Self::NeverWritten,
            1 => Self::Undefined,
            2 => Self::Padding,
            3 => Self::Address,
            4..OPEN => Self::FloatTail,
            OPEN..OPEN_OFFSET => Self::Open(openness(packed)),
            OPEN_OFFSET..FLOAT => Self::OpenOffset(openness(packed)),
            FLOAT..CHANNEL => Self::Float {
                format: FORMATS[usize::from(packed >> 2 & 3)],
                nan: packed & 2 != 0,
                fusable: packed & FUSABLE_BIT != 0,
            },
            CHANNEL..RANGED => Self::Channel {
                starts_negative: packed & 0x10 != 0,
                position: packed & 0xF,
            },
            RANGED.. => Self::Ranged(openness(packed >> 4), packed & 0xF),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::ByteState::*;
    use super::*;

    #[test]
    fn every_state_survives_packing() {
        let mut states = vec![NeverWritten, Undefined, Padding, Address, FloatTail];
        for openness in OPENNESSES {
            states.extend([Open(openness), OpenOffset(openness)]);
            states.extend((0..16).map(|position| Ranged(openness, position)));
        }
        for flag in [false, true] {
            for format in FORMATS {
                states.extend([false, true].map(|nan| Float {
                    format,
                    nan,
                    fusable: flag,
                }));
            }
            states.extend((0..16).map(|position| Channel {
                starts_negative: flag,
                position,
            }));
        }
        for state in states {
            assert_eq!(ByteState::unpack(state.pack()), state);
        }
    }
}

//! How values are written as bytes between the library and zediff.
//!
//! The library is compiled without dependencies, so it cannot use serde. Both ends always come from
//! one build, so the encoding has no version.

use std::ffi::OsString;
use std::io::{self, Read, Write};
use std::os::unix::ffi::{OsStrExt, OsStringExt};

/// A value that can be sent.
pub trait Wire: Sized {
    /// Writes the value.
    fn write(&self, to: &mut impl Write) -> io::Result<()>;
    /// Reads what [`Wire::write`] wrote.
    fn read(from: &mut impl Read) -> io::Result<Self>;
}

macro_rules! wire_integers {
    ($($integer:ty),*) => {$(
        impl Wire for $integer {
            fn write(&self, to: &mut impl Write) -> io::Result<()> {
                to.write_all(&self.to_le_bytes())
            }

            fn read(from: &mut impl Read) -> io::Result<Self> {
                let mut bytes = [0; size_of::<Self>()];
                from.read_exact(&mut bytes)?;
                Ok(Self::from_le_bytes(bytes))
            }
        }
    )*};
}
wire_integers!(u32, u64, i64);

impl Wire for bool {
    fn write(&self, to: &mut impl Write) -> io::Result<()> {
        u32::from(*self).write(to)
    }

    fn read(from: &mut impl Read) -> io::Result<Self> {
        Ok(u32::read(from)? != 0)
    }
}

fn write_bytes(bytes: &[u8], to: &mut impl Write) -> io::Result<()> {
    (bytes.len() as u64).write(to)?;
    to.write_all(bytes)
}

impl Wire for Vec<u8> {
    fn write(&self, to: &mut impl Write) -> io::Result<()> {
        write_bytes(self, to)
    }

    fn read(from: &mut impl Read) -> io::Result<Self> {
        let length = u64::read(from)?;
        let mut bytes = Vec::new();
        bytes.try_reserve_exact(length as usize)?;
        from.take(length).read_to_end(&mut bytes)?;
        if bytes.len() as u64 != length {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        Ok(bytes)
    }
}

impl Wire for String {
    fn write(&self, to: &mut impl Write) -> io::Result<()> {
        write_bytes(self.as_bytes(), to)
    }

    fn read(from: &mut impl Read) -> io::Result<Self> {
        String::from_utf8(Wire::read(from)?).map_err(io::Error::other)
    }
}

impl Wire for OsString {
    fn write(&self, to: &mut impl Write) -> io::Result<()> {
        write_bytes(self.as_bytes(), to)
    }

    fn read(from: &mut impl Read) -> io::Result<Self> {
        Ok(OsString::from_vec(Wire::read(from)?))
    }
}

impl<T: Wire> Wire for Vec<T> {
    fn write(&self, to: &mut impl Write) -> io::Result<()> {
        (self.len() as u64).write(to)?;
        for item in self {
            item.write(to)?;
        }
        Ok(())
    }

    fn read(from: &mut impl Read) -> io::Result<Self> {
        let length = u64::read(from)?;
        (0..length).map(|_| T::read(from)).collect()
    }
}

impl<T: Wire> Wire for Option<T> {
    fn write(&self, to: &mut impl Write) -> io::Result<()> {
        self.is_some().write(to)?;
        self.as_ref().map_or(Ok(()), |value| value.write(to))
    }

    fn read(from: &mut impl Read) -> io::Result<Self> {
        bool::read(from)?.then(|| T::read(from)).transpose()
    }
}

impl<T: Wire, const N: usize> Wire for [T; N] {
    fn write(&self, to: &mut impl Write) -> io::Result<()> {
        for item in self {
            item.write(to)?;
        }
        Ok(())
    }

    fn read(from: &mut impl Read) -> io::Result<Self> {
        let items: io::Result<Vec<T>> = (0..N).map(|_| T::read(from)).collect();
        items?
            .try_into()
            .map_err(|_| io::ErrorKind::InvalidData.into())
    }
}

/// Implements [`Wire`] for a struct, given the names of all its fields.
macro_rules! wire_struct {
    ($name:ident: $($field:tt),*) => {
        impl $crate::wire::Wire for $name {
            fn write(&self, to: &mut impl std::io::Write) -> std::io::Result<()> {
                $($crate::wire::Wire::write(&self.$field, to)?;)*
                Ok(())
            }

            fn read(from: &mut impl std::io::Read) -> std::io::Result<Self> {
                Ok(Self { $($field: $crate::wire::Wire::read(from)?),* })
            }
        }
    };
}
pub(crate) use wire_struct;

/// Implements [`Wire`] for an enum, given a tag for each variant and a name for each of its values.
macro_rules! wire_enum {
    ($name:ident: $($tag:literal $variant:ident $(($($value:ident),*))?),*) => {
        impl $crate::wire::Wire for $name {
            fn write(&self, to: &mut impl std::io::Write) -> std::io::Result<()> {
                match self {
                    $(Self::$variant $(($($value),*))? => {
                        <u32 as $crate::wire::Wire>::write(&$tag, to)?;
                        $($($crate::wire::Wire::write($value, to)?;)*)?
                    })*
                }
                Ok(())
            }

            fn read(from: &mut impl std::io::Read) -> std::io::Result<Self> {
                match <u32 as $crate::wire::Wire>::read(from)? {
                    $($tag => {
                        $($(let $value = $crate::wire::Wire::read(from)?;)*)?
                        Ok(Self::$variant $(($($value),*))?)
                    })*
                    _ => Err(std::io::ErrorKind::InvalidData.into()),
                }
            }
        }
    };
}
pub(crate) use wire_enum;

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;
    use crate::protocol::{Argument, End, Message};

    fn encoded(value: &impl Wire) -> Vec<u8> {
        let mut bytes = Vec::new();
        value.write(&mut bytes).unwrap();
        bytes
    }

    proptest! {
        #![proptest_config(Config {
            rng_seed: RngSeed::Fixed(17),
            failure_persistence: None,
            ..Config::default()
        })]

        #[test]
        fn a_message_is_read_as_it_was_written_and_never_from_a_part(
            number in any::<u64>(),
            changes in any::<Vec<Option<Vec<u8>>>>(),
            cut in any::<prop::sample::Index>(),
        ) {
            let message = Message::End(number, End::Finished(changes));
            let bytes = encoded(&message);
            prop_assert_eq!(Message::read(&mut &bytes[..]).unwrap(), message);
            prop_assert!(Message::read(&mut &bytes[..cut.index(bytes.len())]).is_err());
        }

        #[test]
        fn a_length_that_lies_is_an_error(length in 1..u64::MAX) {
            let mut bytes = encoded(&Argument::Bytes(Vec::new()));
            bytes[4..].copy_from_slice(&length.to_le_bytes());
            prop_assert!(Argument::read(&mut &bytes[..]).is_err());
        }
    }
}

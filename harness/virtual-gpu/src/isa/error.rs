//! The two ways in which a line of assembly can fail to decode.

/// Why a line does not decode.
#[derive(Debug, PartialEq, Eq)]
pub enum DecodeError {
    /// `iga64` would not print this line. The text says what is wrong with it.
    Malformed(String),
    /// The line may well be an instruction, but it uses the named feature, which the emulator
    /// lacks.
    Unmodelled(String),
}

pub type DecodeResult<T> = Result<T, DecodeError>;

pub fn malformed(reason: impl Into<String>) -> DecodeError {
    DecodeError::Malformed(reason.into())
}

pub fn unmodelled(feature: impl Into<String>) -> DecodeError {
    DecodeError::Unmodelled(feature.into())
}

/// Parses a decimal number, which must fit in `T`.
pub fn parse_number<T: std::str::FromStr>(text: &str) -> DecodeResult<T> {
    text.parse()
        .map_err(|_| malformed(format!("`{text}` is not a number that fits here")))
}

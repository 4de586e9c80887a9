//! The header of a `.npy` file, as `numpy.lib.format` defines it: a magic string, a version, a
//! length, and a Python dictionary with the keys `descr`, `fortran_order` and `shape`.
//!
//! The crates that read this format bring a whole parser of Python's literals, which would add a
//! tenth to zediff's build time.

use std::sync::LazyLock;

use regex_lite::Regex;

pub const MAGIC: &[u8] = b"\x93NUMPY";
/// By default, NumPy itself reads no dictionary of more than 10,000 bytes.
const MAX_DICTIONARY_BYTES: usize = 1 << 20;

/// The value is the name of one type, or a list of fields.
static DESCR: LazyLock<Regex> = LazyLock::new(|| entry("descr", r#"'[^']*'|"[^"]*"|\[.*\]"#));
static FORTRAN_ORDER: LazyLock<Regex> = LazyLock::new(|| entry("fortran_order", "True|False"));
static SHAPE: LazyLock<Regex> = LazyLock::new(|| entry("shape", r"\([^)]*\)|\[[^\]]*\]"));

/// Matches one entry of the dictionary, and captures its value.
fn entry(key: &str, value: &str) -> Regex {
    let pattern = format!(r#"(?s)['"]{key}['"]\s*:\s*({value})"#);
    Regex::new(&pattern).expect("the pattern is valid")
}

#[derive(PartialEq, Debug)]
pub struct Header {
    /// The elements' type as the file spells it, such as `'<f4'`.
    pub descr: String,
    pub is_fortran_order: bool,
    pub shape: Vec<u64>,
    /// The position in the file at which the elements start.
    pub data_offset: usize,
}

#[derive(PartialEq, thiserror::Error, Debug)]
pub enum HeaderError {
    #[error("the file ends inside it")]
    Truncated,
    #[error("it has version {0}.{1}, and only 1.0, 2.0 and 3.0 are known")]
    UnknownVersion(u8, u8),
    #[error("it is longer than {MAX_DICTIONARY_BYTES} bytes")]
    TooLong,
    #[error("it has no valid `{0}`")]
    BadEntry(&'static str),
}

impl Header {
    /// Reads the header of a file that starts with [`MAGIC`].
    pub fn read(file: &[u8]) -> Result<Self, HeaderError> {
        let (len, rest) = match &file[MAGIC.len()..] {
            [1, 0, a, b, rest @ ..] => (u16::from_le_bytes([*a, *b]) as usize, rest),
            [2 | 3, 0, a, b, c, d, rest @ ..] => {
                (u32::from_le_bytes([*a, *b, *c, *d]) as usize, rest)
            }
            [1..=3, 0, ..] | [_] | [] => return Err(HeaderError::Truncated),
            [major, minor, ..] => return Err(HeaderError::UnknownVersion(*major, *minor)),
        };
        if len > MAX_DICTIONARY_BYTES {
            return Err(HeaderError::TooLong);
        }
        let dictionary = rest.get(..len).ok_or(HeaderError::Truncated)?;
        let dictionary = String::from_utf8_lossy(dictionary);

        let value_of = |key, entry: &Regex| match entry.captures(&dictionary) {
            Some(found) => Ok(found[1].to_owned()),
            None => Err(HeaderError::BadEntry(key)),
        };
        let shape = parse_shape(&value_of("shape", &SHAPE)?);
        Ok(Self {
            descr: value_of("descr", &DESCR)?,
            is_fortran_order: value_of("fortran_order", &FORTRAN_ORDER)? == "True",
            shape: shape.ok_or(HeaderError::BadEntry("shape"))?,
            data_offset: file.len() - rest.len() + len,
        })
    }

    /// Returns the number of elements, or the largest `u64` if there are more.
    pub fn element_count(&self) -> u64 {
        self.shape
            .iter()
            .fold(1, |count, &side| count.saturating_mul(side))
    }
}

/// Parses a tuple of whole numbers, such as `(3, 4)`, `(3,)` or `()`.
fn parse_shape(tuple: &str) -> Option<Vec<u64>> {
    let inside = tuple[1..tuple.len() - 1].trim();
    inside
        .split_terminator(',')
        .map(|side| side.trim().parse().ok())
        .collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn file_with(version: u8, dictionary: &str) -> Vec<u8> {
        let len = (dictionary.len() as u32).to_le_bytes();
        let len = if version == 1 { &len[..2] } else { &len[..] };
        [MAGIC, &[version, 0], len, dictionary.as_bytes(), b"data"].concat()
    }

    /// Writes the dictionaries that NumPy and other writers of the format do.
    fn dictionaries() -> impl Strategy<Value = String> {
        let descr = prop::sample::select(&["<f4", ">i2", "|u1", "|b1", "<c16", "|V2", "<M8[ns]"]);
        let order = prop::sample::select(&["True", "False"]);
        let shape = prop::collection::vec(0..1000_u64, 0..4);
        let entries = (descr, order, shape).prop_flat_map(|(descr, order, shape)| {
            let sides: String = shape.iter().map(|side| format!("{side}, ")).collect();
            let entries = vec![
                format!("'descr': '{descr}'"),
                format!("'fortran_order': {order}"),
                format!("'shape': ({sides})"),
            ];
            Just(entries).prop_shuffle()
        });
        let quote = prop::sample::select(&["'", "\""]);
        let space = prop::sample::select(&["", " ", "  "]);
        let last_comma = prop::sample::select(&["", ", "]);
        (entries, quote, space, last_comma).prop_map(|(entries, quote, space, last_comma)| {
            let dictionary = format!("{{{}{last_comma}}}\n", entries.join(", "));
            dictionary.replace('\'', quote).replace(' ', space)
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1),
            ..ProptestConfig::default()
        })]

        #[test]
        fn agrees_with_another_reader(version in 1..=3_u8, dictionary in dictionaries()) {
            let file = file_with(version, &dictionary);
            let ours = Header::read(&file).unwrap();
            let theirs = npyz::NpyHeader::from_reader(file.as_slice()).unwrap();
            assert_eq!(ours.descr.replace('"', "'"), theirs.dtype().descr());
            assert_eq!(ours.is_fortran_order, theirs.order() == npyz::Order::Fortran);
            assert_eq!(ours.shape, theirs.shape());
            assert_eq!(ours.element_count(), theirs.len());
            assert_eq!(&file[ours.data_offset..], b"data");
        }

        #[test]
        fn a_file_cut_inside_its_header_is_truncated(
            version in 1..=3_u8,
            dictionary in dictionaries(),
        ) {
            let file = file_with(version, &dictionary);
            for len in MAGIC.len()..file.len() - b"data".len() {
                assert_eq!(Header::read(&file[..len]), Err(HeaderError::Truncated));
            }
        }
    }

    #[test]
    fn a_damaged_header_is_refused_with_its_cause() {
        let error = |version, dictionary: &str| Header::read(&file_with(version, dictionary)).err();
        let with_shape =
            |shape| format!("{{'descr': '<f4', 'fortran_order': False, 'shape': {shape}}}");

        assert_eq!(error(1, &with_shape("(2, 3)")), None);
        for shape in ["(-1,)", "(1.5,)", "(1,,2)", "(99999999999999999999,)", "2"] {
            let expected = HeaderError::BadEntry("shape");
            assert_eq!(error(1, &with_shape(shape)), Some(expected), "{shape}");
        }
        let untyped = "{'fortran_order': False, 'shape': ()}";
        assert_eq!(error(1, untyped), Some(HeaderError::BadEntry("descr")));
        assert_eq!(error(4, untyped), Some(HeaderError::UnknownVersion(4, 0)));
        let long = " ".repeat(MAX_DICTIONARY_BYTES + 1);
        assert_eq!(error(2, &long), Some(HeaderError::TooLong));
    }
}

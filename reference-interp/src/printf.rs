//! Formats the output of OpenCL's printf, which is C's with the addition of vectors.

use crate::integer::{all_ones, signed};
use crate::program::Scalar;

/// The largest width or precision that is honoured.
const MAX_FIELD: usize = 1000;
const DEFAULT_FLOAT_PRECISION: usize = 6;

/// One argument.
pub(crate) enum Value {
    /// The bits and the type of each component of a vector, or of a lone scalar.
    Numbers(Vec<(u64, Scalar)>),
    Text(String),
}

struct FormatString<'a> {
    conversions: Vec<Conversion<'a>>,
    /// The text after the last conversion.
    tail: &'a str,
}

/// A conversion specification: `%[flags][width][.precision][vN][length]specifier`.
struct Conversion<'a> {
    /// The literal text between the previous conversion and this one.
    text_before: &'a str,
    flags: &'a str,
    width: usize,
    precision: Option<usize>,
    /// The number of components, which is 1 for a scalar.
    components: usize,
    length: &'a str,
    /// `None` where the format string ends too soon.
    specifier: Option<char>,
}

/// Whether the `0` flag applies to a field.
#[derive(Clone, Copy, PartialEq, Eq)]
enum ZeroPadding {
    Allowed,
    Ignored,
}

/// Removes the longest prefix whose characters are all in `set`, and returns it.
fn take_any_of<'a>(text: &mut &'a str, set: &str) -> &'a str {
    let rest = text.trim_start_matches(|character| set.contains(character));
    let taken = &text[..text.len() - rest.len()];
    *text = rest;
    taken
}

fn take_number(text: &mut &str) -> usize {
    let digits = take_any_of(text, "0123456789");
    digits.parse().unwrap_or(0).min(MAX_FIELD)
}

/// Removes a number that `marker` introduces, if there is one.
fn take_number_after(text: &mut &str, marker: &str) -> Option<usize> {
    if take_any_of(text, marker).is_empty() {
        return None;
    }
    Some(take_number(text))
}

fn parse(mut format: &str) -> FormatString<'_> {
    let mut conversions = Vec::new();
    while let Some((text_before, mut rest)) = format.split_once('%') {
        let flags = take_any_of(&mut rest, "-+ #0");
        let width = take_number(&mut rest);
        let precision = take_number_after(&mut rest, ".");
        let components = take_number_after(&mut rest, "v").unwrap_or(1);
        let length = take_any_of(&mut rest, "hlzjt");
        let mut characters = rest.chars();
        let specifier = characters.next();

        conversions.push(Conversion {
            text_before,
            flags,
            width,
            precision,
            components,
            length,
            specifier,
        });
        format = characters.as_str();
    }
    FormatString {
        conversions,
        tail: format,
    }
}

/// For each argument that a format string takes, whether it is printed as a string.
pub(crate) fn string_arguments(format: &str) -> Vec<bool> {
    let conversions = parse(format).conversions;
    conversions
        .iter()
        .filter(|conversion| conversion.specifier != Some('%'))
        .map(|conversion| conversion.specifier == Some('s'))
        .collect()
}

/// Gives the text that printf prints. Fails where the arguments are too few or of the wrong kind.
pub(crate) fn format(format: &str, values: &[Value]) -> Result<String, String> {
    let format = parse(format);
    let mut text = String::new();
    let mut numbered_values = (1..).zip(values);
    for conversion in format.conversions {
        text += conversion.text_before;
        let specifier = conversion
            .specifier
            .ok_or("the format ends within a conversion")?;
        if specifier == '%' {
            text.push('%');
            continue;
        }

        let Some((number, value)) = numbered_values.next() else {
            return Err(format!("there is no argument for `%{specifier}`"));
        };
        let Some(field) = conversion.format_value(specifier, value) else {
            return Err(format!(
                "argument {number} is not what `%{specifier}` takes"
            ));
        };
        text += &field;
    }
    Ok(text + format.tail)
}

/// Names something in a call that [`format`] accepts, whose text the specifications leave to the
/// device, or on which drivers are known to differ without being wrong.
pub(crate) fn leeway(format: &str, values: &[Value]) -> Option<&'static str> {
    let conversions = parse(format).conversions;
    let mut with_argument = conversions
        .iter()
        .filter(|conversion| conversion.specifier != Some('%'))
        .zip(values);
    with_argument.find_map(|(conversion, value)| conversion.leeway(value))
}

impl Conversion<'_> {
    fn leeway(&self, value: &Value) -> Option<&'static str> {
        if self.width.max(self.precision.unwrap_or(0)) == MAX_FIELD {
            return Some("a very wide field");
        }
        match value {
            Value::Text(text)
                if !text.is_ascii() && (self.width > 0 || self.precision.is_some()) =>
            {
                Some("a field of text that is not ASCII")
            }
            Value::Text(_) => None,
            Value::Numbers(components) => components
                .iter()
                .find_map(|&(bits, scalar)| self.leeway_of_scalar(bits, scalar)),
        }
    }

    fn leeway_of_scalar(&self, bits: u64, scalar: Scalar) -> Option<&'static str> {
        let specifier = self.specifier?.to_ascii_lowercase();
        match (specifier, scalar) {
            ('p', _) => Some("an address"),
            _ if !self.length_fits(scalar) => Some("a value whose size is not that of its format"),
            ('c', _) if !(1..0x80).contains(&(bits as u8)) => Some("a character that is not ASCII"),
            ('a', _) => Some("a float in hexadecimal"),
            (_, Scalar::Float(format)) => self.leeway_of_float(specifier, format.decode(bits)),
            _ => None,
        }
    }

    /// Whether the length modifier names the type of the argument, after C's promotions.
    fn length_fits(&self, scalar: Scalar) -> bool {
        match (self.components, self.length, scalar) {
            (1, "" | "h" | "hh", Scalar::Int(32)) | (1, "" | "l", Scalar::Float(_)) => {
                scalar.bits() >= 32
            }
            (_, "hh", Scalar::Int(8)) | (_, "h", Scalar::Int(16)) => true,
            (2.., "hl", _) => scalar.bits() == 32,
            (_, "l", _) => scalar.bits() == 64,
            _ => false,
        }
    }

    fn leeway_of_float(&self, specifier: char, value: f64) -> Option<&'static str> {
        if !value.is_finite() {
            return Some("an infinity or a NaN");
        }
        if value != 0.0 && value.abs() < f32::MIN_POSITIVE.into() {
            return Some("a float that may be flushed to zero");
        }
        // C only recommends that the digits be correctly rounded.
        let digits = self.format_float(specifier, value);
        if digits.trim().parse() != Ok(value) {
            return Some("a float whose digits are rounded");
        }
        self.flags
            .contains('#')
            .then_some("a float with the flag `#`")
    }

    /// Gives `None` if the value is not what the conversion takes.
    fn format_value(&self, specifier: char, value: &Value) -> Option<String> {
        match value {
            Value::Text(string) => {
                let limit = self.precision.unwrap_or(usize::MAX);
                let shown: String = string.chars().take(limit).collect();
                Some(self.pad("", &shown, ZeroPadding::Ignored))
            }
            Value::Numbers(components) if components.len() == self.components => {
                let mut fields = Vec::new();
                for &(bits, scalar) in components {
                    fields.push(self.format_scalar(specifier, bits, scalar)?);
                }
                Some(fields.join(","))
            }
            Value::Numbers(_) => None,
        }
    }

    fn format_scalar(&self, specifier: char, bits: u64, scalar: Scalar) -> Option<String> {
        let lowercase = specifier.to_ascii_lowercase();
        let mut field = match (lowercase, scalar) {
            ('c', Scalar::Int(_)) => {
                let character = char::from(bits as u8).to_string();
                return Some(self.pad("", &character, ZeroPadding::Ignored));
            }
            ('p', Scalar::Pointer(_)) => self.pad("0x", &format!("{bits:x}"), ZeroPadding::Allowed),
            ('d' | 'i' | 'u' | 'o' | 'x', Scalar::Int(width)) => {
                self.format_integer(lowercase, bits, width)
            }
            ('f' | 'e' | 'g' | 'a', Scalar::Float(format)) => {
                self.format_float(lowercase, format.decode(bits))
            }
            _ => return None,
        };
        if specifier.is_ascii_uppercase() {
            field.make_ascii_uppercase();
        }
        Some(field)
    }

    fn format_integer(&self, specifier: char, bits: u64, width: u32) -> String {
        let width = match self.length {
            "hh" => width.min(8),
            "h" => width.min(16),
            _ => width.min(64),
        };
        let value = bits & all_ones(width);
        let shows_radix = self.flags.contains('#');
        let (prefix, digits) = match specifier {
            'u' => ("", value.to_string()),
            'o' => ("", format!("{value:o}")),
            'x' if shows_radix && value != 0 => ("0x", format!("{value:x}")),
            'x' => ("", format!("{value:x}")),
            _ => {
                let value = signed(value, width);
                (self.sign(value < 0), value.unsigned_abs().to_string())
            }
        };

        let mut digits = match self.precision {
            Some(0) if value == 0 => String::new(),
            Some(precision) => format!("{digits:0>precision$}"),
            None => digits,
        };
        if specifier == 'o' && shows_radix && !digits.starts_with('0') {
            digits.insert(0, '0');
        }
        match self.precision {
            Some(_) => self.pad(prefix, &digits, ZeroPadding::Ignored),
            None => self.pad(prefix, &digits, ZeroPadding::Allowed),
        }
    }

    fn format_float(&self, specifier: char, value: f64) -> String {
        let sign = self.sign(value.is_sign_negative());
        let magnitude = value.abs();
        if !magnitude.is_finite() {
            let name = magnitude.to_string().to_ascii_lowercase();
            return self.pad(sign, &name, ZeroPadding::Ignored);
        }

        let precision = self.precision.unwrap_or(DEFAULT_FLOAT_PRECISION);
        let digits = match specifier {
            'f' => format!("{magnitude:.precision$}"),
            'e' => {
                let (digits, exponent) = scientific(magnitude, precision);
                format!("{digits}e{exponent:+03}")
            }
            'g' => self.format_general(magnitude, precision.max(1)),
            _ => self.format_hexadecimal(magnitude),
        };
        self.pad(sign, &digits, ZeroPadding::Allowed)
    }

    /// The `%g` conversion, which is fixed or scientific by the size of the exponent.
    fn format_general(&self, magnitude: f64, significant_digits: usize) -> String {
        let (digits, exponent) = scientific(magnitude, significant_digits - 1);
        if (-4..significant_digits as i32).contains(&exponent) {
            let precision = (significant_digits as i32 - 1 - exponent) as usize;
            self.trim_zeros(format!("{magnitude:.precision$}"))
        } else {
            format!("{}e{exponent:+03}", self.trim_zeros(digits))
        }
    }

    /// The `%a` conversion.
    fn format_hexadecimal(&self, magnitude: f64) -> String {
        const FRACTION_BITS: u32 = 52;
        const EXPONENT_BIAS: i32 = 1023;

        let biased_exponent = (magnitude.to_bits() >> FRACTION_BITS) as i32;
        let fraction = magnitude.to_bits() & all_ones(FRACTION_BITS);
        let leading_digit = biased_exponent.min(1);
        let exponent = if magnitude == 0.0 {
            0
        } else {
            biased_exponent.max(1) - EXPONENT_BIAS
        };
        let digits = self.trim_zeros(format!("0x{leading_digit}.{fraction:013x}"));
        format!("{digits}p{exponent:+}")
    }

    /// Removes the zeros at the end of a fraction, unless the `#` flag keeps them.
    fn trim_zeros(&self, digits: String) -> String {
        if !digits.contains('.') || self.flags.contains('#') {
            return digits;
        }
        digits.trim_end_matches('0').trim_end_matches('.').into()
    }

    fn sign(&self, is_negative: bool) -> &'static str {
        if is_negative {
            "-"
        } else if self.flags.contains('+') {
            "+"
        } else if self.flags.contains(' ') {
            " "
        } else {
            ""
        }
    }

    /// Pads a field to the conversion's width. Zeros go between the prefix and the body.
    fn pad(&self, prefix: &str, body: &str, zeros: ZeroPadding) -> String {
        let length = prefix.len() + body.chars().count();
        let missing = self.width.saturating_sub(length);
        if self.flags.contains('-') {
            format!("{prefix}{body}{}", " ".repeat(missing))
        } else if self.flags.contains('0') && zeros == ZeroPadding::Allowed {
            format!("{prefix}{}{body}", "0".repeat(missing))
        } else {
            format!("{}{prefix}{body}", " ".repeat(missing))
        }
    }
}

/// The digits and the decimal exponent of a number in scientific notation.
fn scientific(value: f64, precision: usize) -> (String, i32) {
    let text = format!("{value:.precision$e}");
    let (digits, exponent) = text.split_once('e').unwrap_or((&text, "0"));
    (digits.to_owned(), exponent.parse().unwrap_or(0))
}

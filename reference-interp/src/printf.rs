//! OpenCL's printf: C's, with vectors.

use std::fmt::Write;

use crate::integer::{all_ones, signed};
use crate::program::Scalar;

/// The largest width or precision that is honoured.
const MAX_FIELD: usize = 1000;

pub(crate) enum Value {
    Numbers(Vec<(u64, Scalar)>),
    Text(String),
}

struct Conversion<'a> {
    flags: &'a str,
    width: usize,
    precision: Option<usize>,
    lanes: usize,
    length: &'a str,
    /// `None` where the format ends too soon.
    letter: Option<char>,
}

/// Each conversion with the text before it, and the text after the last.
fn parse(mut format: &str) -> (Vec<(&str, Conversion<'_>)>, &str) {
    fn take<'a>(text: &mut &'a str, set: &str) -> &'a str {
        let (taken, rest) =
            text.split_at(text.len() - text.trim_start_matches(|c| set.contains(c)).len());
        *text = rest;
        taken
    }
    let number = |text: &mut &str| {
        take(text, "0123456789")
            .parse()
            .map_or(0, |number: usize| number.min(MAX_FIELD))
    };
    let mut conversions = Vec::new();
    while let Some((before, mut rest)) = format.split_once('%') {
        let (flags, width) = (take(&mut rest, "-+ #0"), number(&mut rest));
        let precision = (!take(&mut rest, ".").is_empty()).then(|| number(&mut rest));
        let lanes = if take(&mut rest, "v").is_empty() {
            1
        } else {
            number(&mut rest)
        };
        let length = take(&mut rest, "hlzjt");
        let mut after = rest.chars();
        conversions.push((
            before,
            Conversion {
                flags,
                width,
                precision,
                lanes,
                length,
                letter: after.next(),
            },
        ));
        format = after.as_str();
    }
    (conversions, format)
}

/// For each argument, whether it is printed as a string.
pub(crate) fn strings(format: &str) -> Vec<bool> {
    parse(format)
        .0
        .iter()
        .filter(|(_, conversion)| conversion.letter != Some('%'))
        .map(|(_, conversion)| conversion.letter == Some('s'))
        .collect()
}

/// Fails where the arguments are too few or of the wrong kind.
pub(crate) fn format(format: &str, values: &[Value]) -> Result<String, String> {
    let (conversions, tail) = parse(format);
    let (mut text, mut values) = (String::new(), (1..).zip(values));
    for (before, conversion) in conversions {
        text += before;
        let letter = conversion
            .letter
            .ok_or("the format ends within a conversion")?;
        if letter == '%' {
            text.push('%');
            continue;
        }
        let (number, value) = values
            .next()
            .ok_or_else(|| format!("there is no argument for `%{letter}`"))?;
        let fields = match value {
            Value::Text(string) => Some(vec![
                conversion.pad(
                    "",
                    &string
                        .chars()
                        .take(conversion.precision.unwrap_or(usize::MAX))
                        .collect::<String>(),
                    false,
                ),
            ]),
            Value::Numbers(lanes) if lanes.len() == conversion.lanes => lanes
                .iter()
                .map(|&(bits, scalar)| conversion.show(letter, bits, scalar))
                .collect(),
            Value::Numbers(_) => None,
        };
        text += &fields
            .ok_or_else(|| format!("argument {number} is not what `%{letter}` takes"))?
            .join(",");
    }
    Ok(text + tail)
}

impl Conversion<'_> {
    fn show(&self, letter: char, bits: u64, scalar: Scalar) -> Option<String> {
        let sign = |negative| {
            if negative {
                "-"
            } else {
                ["+", " "]
                    .into_iter()
                    .find(|&sign| self.flags.contains(sign))
                    .unwrap_or("")
            }
        };
        let field = match (letter.to_ascii_lowercase(), scalar) {
            ('c', Scalar::Int(_)) => {
                return Some(self.pad("", &char::from(bits as u8).to_string(), false));
            }
            ('p', Scalar::Pointer(_)) => self.pad("0x", &format!("{bits:x}"), true),
            (letter @ ('d' | 'i' | 'u' | 'o' | 'x'), Scalar::Int(width)) => {
                let width = width.min(if self.length == "hh" {
                    8
                } else if self.length == "h" {
                    16
                } else {
                    64
                });
                let (value, marked) = (
                    bits & all_ones(width),
                    self.flags.contains('#') && bits != 0,
                );
                let (prefix, digits) = match letter {
                    'u' => ("", value.to_string()),
                    'o' => (if marked { "0" } else { "" }, format!("{value:o}")),
                    'x' => (if marked { "0x" } else { "" }, format!("{value:x}")),
                    _ => (
                        sign(signed(value, width) < 0),
                        signed(value, width).unsigned_abs().to_string(),
                    ),
                };
                self.pad(
                    prefix,
                    &format!("{digits:0>0$}", self.precision.unwrap_or(0)),
                    self.precision.is_none(),
                )
            }
            (letter @ ('f' | 'e' | 'g' | 'a'), Scalar::Float(format)) => {
                let value = format.decode(bits);
                self.pad(
                    sign(value.is_sign_negative()),
                    &self.float(letter, value.abs()),
                    value.is_finite(),
                )
            }
            _ => return None,
        };
        Some(if letter.is_ascii_uppercase() {
            field.to_ascii_uppercase()
        } else {
            field
        })
    }

    fn float(&self, letter: char, value: f64) -> String {
        let precision = self.precision.unwrap_or(6);
        let scientific = |precision: usize| {
            let text = format!("{value:.precision$e}");
            let (digits, exponent) = text.split_once('e').unwrap_or((&text, "0"));
            (digits.to_owned(), exponent.parse::<i32>().unwrap_or(0))
        };
        let trimmed = |digits: String| match digits.contains('.') && !self.flags.contains('#') {
            true => digits
                .trim_end_matches('0')
                .trim_end_matches('.')
                .to_owned(),
            false => digits,
        };
        match letter {
            _ if !value.is_finite() => value.to_string().to_ascii_lowercase(),
            'f' => format!("{value:.precision$}"),
            'e' => format!(
                "{}e{:+03}",
                scientific(precision).0,
                scientific(precision).1
            ),
            'g' => match scientific(precision.max(1) - 1) {
                (_, exponent) if (-4..precision.max(1) as i32).contains(&exponent) => {
                    trimmed(format!(
                        "{value:.0$}",
                        (precision.max(1) as i32 - 1 - exponent) as usize
                    ))
                }
                (digits, exponent) => format!("{}e{exponent:+03}", trimmed(digits)),
            },
            _ => {
                let (exponent, fraction) = (
                    (value.to_bits() >> 52) as i32,
                    value.to_bits() & all_ones(52),
                );
                let mut text = trimmed(format!("0x{}.{fraction:013x}", exponent.min(1)));
                let _ = write!(
                    text,
                    "p{:+}",
                    if value == 0.0 {
                        0
                    } else {
                        exponent.max(1) - 1023
                    }
                );
                text
            }
        }
    }

    fn pad(&self, prefix: &str, body: &str, takes_zeros: bool) -> String {
        let room = self
            .width
            .saturating_sub(prefix.len() + body.chars().count());
        if self.flags.contains('-') {
            format!("{prefix}{body}{}", " ".repeat(room))
        } else if self.flags.contains('0') && takes_zeros {
            format!("{prefix}{}{body}", "0".repeat(room))
        } else {
            format!("{}{prefix}{body}", " ".repeat(room))
        }
    }
}

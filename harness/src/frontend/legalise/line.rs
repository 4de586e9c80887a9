//! Takes apart one line of LLVM assembly, as LLVM itself prints it.

use std::fmt;

/// One instruction, or one case of a switch.
pub struct Line<'a> {
    /// The name of the result, with its `%`, or nothing.
    pub result: &'a str,
    pub opcode: &'a str,
    /// What follows the opcode, cut at the commas. The metadata is left out.
    pub operands: Vec<&'a str>,
    /// The place in the source, such as `!dbg !7`.
    pub location: Option<&'a str>,
}

impl<'a> Line<'a> {
    pub fn parse(text: &'a str) -> Self {
        let mut operands = split_at_commas(text);
        let location = operands
            .iter()
            .copied()
            .find(|part| part.starts_with("!dbg "));
        operands.retain(|part| !part.starts_with('!'));

        let first = operands.first().copied().unwrap_or_default();
        let (result, operation) = match first.split_once(" = ") {
            Some(parts) if first.starts_with('%') => parts,
            _ => ("", first),
        };
        let (opcode, rest) = operation.split_once(' ').unwrap_or((operation, ""));
        if let Some(first) = operands.first_mut() {
            *first = rest;
        }
        Self {
            result,
            opcode,
            operands,
            location,
        }
    }

    pub fn operand(&self, position: usize) -> Option<&'a str> {
        self.operands.get(position).copied()
    }

    /// Reads the operand of a conversion, `TYPE VALUE to TYPE`, as the two parts around `to`.
    pub fn conversion(&self) -> Option<(&'a str, &'a str)> {
        without_flags(self.operand(0)?).rsplit_once(" to ")
    }
}

/// Cuts a line at the commas that lie outside all brackets and quotes, and drops its comment.
pub fn split_at_commas(text: &str) -> Vec<&str> {
    let mut parts = Vec::new();
    let mut start = 0;
    let mut end = text.len();
    let mut depth = 0;
    let mut is_quoted = false;
    for (index, character) in text.char_indices() {
        match character {
            '"' => is_quoted = !is_quoted,
            _ if is_quoted => {}
            '(' | '[' | '{' | '<' => depth += 1,
            ')' | ']' | '}' | '>' => depth -= 1,
            ',' if depth == 0 => {
                parts.push(text[start..index].trim());
                start = index + 1;
            }
            ';' => {
                end = index;
                break;
            }
            _ => {}
        }
    }
    parts.push(text[start..end].trim());
    parts
}

/// Removes the flags that may come before the first operand of an operation on integers.
pub fn without_flags(mut operand: &str) -> &str {
    const FLAGS: [&str; 6] = ["nuw", "nsw", "exact", "disjoint", "nneg", "samesign"];
    while let Some((word, rest)) = operand.split_once(' ')
        && FLAGS.contains(&word)
    {
        operand = rest;
    }
    operand
}

/// The type of an integer, or of a vector of them.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct IntegerType {
    pub bits: u32,
    pub lanes: Option<u32>,
}

impl IntegerType {
    pub fn parse(text: &str) -> Option<Self> {
        let lanes = lanes_of(text);
        let scalar = match lanes {
            Some(_) => text.strip_suffix('>')?.split_once(" x ")?.1,
            None => text,
        };
        let bits = scalar.strip_prefix('i')?.parse().ok()?;
        Some(Self { bits, lanes })
    }

    /// Reads `TYPE VALUE`, and returns the type and the value.
    pub fn of_operand(operand: &str) -> Option<(Self, &str)> {
        let (ty, value) = split_type(without_flags(operand))?;
        Some((Self::parse(ty)?, value))
    }

    pub fn with_bits(self, bits: u32) -> Self {
        Self { bits, ..self }
    }

    /// Writes a constant that has this value in every lane.
    pub fn constant(self, value: u64) -> String {
        match self.lanes {
            None => value.to_string(),
            Some(lanes) => {
                let lane = format!("i{} {value}", self.bits);
                format!("<{}>", vec![lane; lanes as usize].join(", "))
            }
        }
    }
}

impl fmt::Display for IntegerType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.lanes {
            None => write!(f, "i{}", self.bits),
            Some(lanes) => write!(f, "<{lanes} x i{}>", self.bits),
        }
    }
}

/// Returns the length of a vector type, which SPIR-V limits to 16.
pub fn lanes_of(ty: &str) -> Option<u32> {
    let (lanes, _) = ty.strip_suffix('>')?.strip_prefix('<')?.split_once(" x ")?;
    lanes.parse().ok().filter(|&lanes| lanes <= 16)
}

/// Cuts `TYPE VALUE` in two, where the type is a number or a vector.
pub fn split_type(operand: &str) -> Option<(&str, &str)> {
    let end = if operand.starts_with('<') {
        operand.find('>')? + 1
    } else {
        operand.find(' ')?
    };
    Some((&operand[..end], operand[end..].trim_start()))
}

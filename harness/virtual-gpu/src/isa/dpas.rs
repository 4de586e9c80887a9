//! Decodes `dpas`, the matrix product of the systolic array. IGC's `DPAS.md` describes it.

use super::error::{DecodeResult, malformed, parse_number, unmodelled};
use super::line::Line;
use super::register_file::Hardware;

/// The only depth that the hardware has: a column of B takes this many steps.
const DEPTH: usize = 8;
const MAX_ROWS: usize = 8;

/// `dpas.8xROWS (COLUMNS|M0) D C B A`, which computes `D = C + A * B`.
///
/// A, C and D lie row after row. A column of B is one dword from each of its registers.
#[derive(Debug)]
pub struct Dpas {
    pub rows: usize,
    pub columns: usize,
    /// How many products the hardware adds in one step.
    pub products_per_step: usize,
    pub d: Matrix,
    /// `None` stands for zeros.
    pub c: Option<Matrix>,
    pub b: Matrix,
    pub a: Matrix,
}

#[derive(Clone, Copy, Debug)]
pub struct Matrix {
    /// The offset of the first element.
    pub start: usize,
    pub precision: Precision,
}

/// The type of a matrix's elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Precision {
    Signed {
        bits: usize,
    },
    Unsigned {
        bits: usize,
    },
    F16,
    BF16,
    /// A float of which only the upper 19 bits count.
    TF32,
    F32,
}

impl Precision {
    fn parse(name: &str) -> DecodeResult<Self> {
        Ok(match name {
            "s2" => Self::Signed { bits: 2 },
            "s4" => Self::Signed { bits: 4 },
            "b" => Self::Signed { bits: 8 },
            "d" => Self::Signed { bits: 32 },
            "u2" => Self::Unsigned { bits: 2 },
            "u4" => Self::Unsigned { bits: 4 },
            "ub" => Self::Unsigned { bits: 8 },
            "ud" => Self::Unsigned { bits: 32 },
            "hf" => Self::F16,
            "bf" => Self::BF16,
            "tf32" => Self::TF32,
            "f" => Self::F32,
            _ => return Err(unmodelled(format!("dpas on the type :{name}"))),
        })
    }

    pub fn bits(self) -> usize {
        match self {
            Self::Signed { bits } | Self::Unsigned { bits } => bits,
            Self::F16 | Self::BF16 => 16,
            Self::TF32 | Self::F32 => 32,
        }
    }

    pub fn is_float(self) -> bool {
        !matches!(self, Self::Signed { .. } | Self::Unsigned { .. })
    }
}

impl Dpas {
    /// `shape` is what follows `dpas.` in the mnemonic.
    pub(super) fn decode(line: &Line, shape: &str) -> DecodeResult<Self> {
        let hardware = line.hardware;
        let (Some((depth, rows)), [d, c, b, a]) = (shape.split_once('x'), &line.operands[..])
        else {
            return Err(malformed("dpas takes a shape and four operands"));
        };
        let rows: usize = parse_number(rows)?;
        let columns = line.channels.exec_size as usize;
        let has_known_shape = parse_number::<usize>(depth)? == DEPTH
            && (1..=MAX_ROWS).contains(&rows)
            && 4 * columns == hardware.register_bytes();
        if !has_known_shape || line.channels.predicate.is_some() {
            return Err(unmodelled(format!("this form of dpas.{shape}")));
        }

        let a = Matrix::parse(a, hardware)?;
        let b = Matrix::parse(b, hardware)?;
        let mut dpas = Self {
            rows,
            columns,
            products_per_step: (32 / a.precision.bits().max(b.precision.bits())).min(8),
            d: Matrix::parse(d, hardware)?,
            c: None,
            b,
            a,
        };
        if !c.starts_with("null") {
            dpas.c = Some(Matrix::parse(c, hardware)?);
        }
        dpas.check_operands(hardware)?;
        Ok(dpas)
    }

    /// The number of columns of A, and of rows of B.
    pub fn inner_size(&self) -> usize {
        DEPTH * self.products_per_step
    }

    fn check_operands(&self, hardware: Hardware) -> DecodeResult<()> {
        let operands = [
            (self.d, self.rows * self.columns),
            (self.c.unwrap_or(self.d), self.rows * self.columns),
            (self.b, self.inner_size() * self.columns),
            (self.a, self.rows * self.inner_size()),
        ];
        for (matrix, elements) in operands {
            if matrix.precision.is_float() != self.d.precision.is_float() {
                return Err(unmodelled("dpas on both integers and floats"));
            }
            if matrix.start + elements * matrix.precision.bits() / 8 > hardware.general_bytes() {
                return Err(unmodelled("a matrix that runs beyond the registers"));
            }
        }
        if self.d.precision.bits() < 16 || self.d.precision == Precision::TF32 {
            return Err(unmodelled("dpas with this type of result"));
        }
        Ok(())
    }
}

impl Matrix {
    /// Parses `rN:TYPE` or `rN.SUBREGISTER:TYPE`.
    fn parse(text: &str, hardware: Hardware) -> DecodeResult<Self> {
        let Some((name, precision)) = text.strip_prefix('r').and_then(|rest| rest.split_once(':'))
        else {
            return Err(unmodelled(format!("{text} as an operand of dpas")));
        };
        let precision = Precision::parse(precision)?;
        let (register, subregister) = name.split_once('.').unwrap_or((name, "0"));
        let register = usize::from(parse_number::<u8>(register)?);
        let subregister = usize::from(parse_number::<u8>(subregister)?);
        Ok(Self {
            start: register * hardware.register_bytes() + subregister * precision.bits() / 8,
            precision,
        })
    }
}

//! The types and the operands of vISA.

use crate::float::Format;

#[derive(Clone, Copy, PartialEq)]
pub enum Type {
    Integer { width: u32, is_signed: bool },
    Float(Format),
}

impl Type {
    pub const DWORD: Self = Self::unsigned(32);

    pub const fn unsigned(width: u32) -> Self {
        Self::Integer {
            width,
            is_signed: false,
        }
    }

    pub fn named(name: &str) -> Option<Self> {
        let width = match name {
            "hf" => return Some(Self::Float(Format::Half)),
            "bf" => return Some(Self::Float(Format::Brain)),
            "f" => return Some(Self::Float(Format::Single)),
            "df" => return Some(Self::Float(Format::Double)),
            "b" | "ub" | "bool" => 8,
            "w" | "uw" => 16,
            "d" | "ud" => 32,
            "q" | "uq" => 64,
            _ => return None,
        };
        let is_signed = !name.starts_with('u');
        Some(Self::Integer { width, is_signed })
    }

    pub fn width(self) -> u32 {
        match self {
            Self::Integer { width, .. } => width,
            Self::Float(format) => format.width(),
        }
    }

    pub fn size(self) -> usize {
        self.width() as usize / 8
    }
}

/// A general variable, or an alias of a part of one.
#[derive(Clone, Copy)]
pub struct Variable {
    /// The offset of its first byte in a thread's registers.
    pub start: usize,
    pub ty: Type,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub struct Modifier {
    /// For a logical instruction this inverts the bits.
    pub negates: bool,
    pub takes_abs: bool,
}

/// Which element each channel takes: `<vertical; width, horizontal>`.
#[derive(Clone, Copy)]
pub struct Region {
    /// This is `None` if each row has an address of its own.
    pub vertical: Option<usize>,
    pub width: usize,
    pub horizontal: usize,
}

#[derive(Clone)]
pub enum Operand {
    Direct {
        variable: Variable,
        region: Region,
        modifier: Modifier,
    },
    Indirect {
        /// The variable that holds the addresses.
        addresses: Variable,
        offset: isize,
        ty: Type,
        region: Region,
        modifier: Modifier,
    },
    /// The bits of a value for each channel. The values repeat.
    Immediate(Type, Vec<u128>),
    /// A predicate is a dword with a bit for each channel.
    Predicate(Variable),
    /// The bytes from this offset on, as a message takes them.
    Raw(usize),
    /// `%null`, which takes any value and holds none.
    Null,
}

/// What the operands of one function can name.
pub trait Scope {
    fn variable(&self, name: &str) -> Option<Variable>;
    fn register_bytes(&self) -> usize;
}

impl Operand {
    pub fn parse(word: &str, scope: &dyn Scope) -> Option<Self> {
        if word.starts_with("%null") {
            return Some(Self::Null);
        }
        if let Some(target) = word.strip_prefix('&') {
            let (name, offset) = target.split_once(['+', '[']).unwrap_or((target, "0"));
            let offset: usize = offset.trim_end_matches(']').parse().ok()?;
            let address = scope.variable(name)?.start + offset;
            return Some(Self::Immediate(Type::DWORD, vec![address as u128]));
        }
        if word.starts_with("0x") {
            return immediate(word);
        }
        if let Some((place, region)) = word.split_once('<') {
            return with_region(place, region, scope);
        }
        if let Some((name, offset)) = word.split_once('.') {
            return Some(Self::Raw(
                scope.variable(name)?.start + offset.parse::<usize>().ok()?,
            ));
        }
        if word.ends_with(')') {
            return with_region(word, "1>", scope);
        }
        let variable = scope.variable(word)?;
        Some(if word.starts_with('P') {
            Self::Predicate(variable)
        } else {
            Self::Raw(variable.start)
        })
    }

    pub fn ty(&self) -> Type {
        match self {
            Self::Direct { variable, .. } => variable.ty,
            Self::Indirect { ty, .. } | Self::Immediate(ty, _) => *ty,
            Self::Predicate(_) | Self::Raw(_) | Self::Null => Type::DWORD,
        }
    }

    pub fn modifier(&self) -> Modifier {
        match self {
            Self::Direct { modifier, .. } | Self::Indirect { modifier, .. } => *modifier,
            _ => Modifier::default(),
        }
    }
}

/// The types `v` and `uv` pack eight numbers of four bits each.
fn immediate(word: &str) -> Option<Operand> {
    let (digits, ty) = word[2..].split_once(':')?;
    let bits = u128::from_str_radix(digits, 16).ok()?;
    let nibble = |index: u32| bits >> (4 * index) & 0xf;
    let signed_nibble = |index| crate::integer::signed(nibble(index), 4) as u128;
    Some(match ty {
        "v" => Operand::Immediate(Type::named("w")?, (0..8).map(signed_nibble).collect()),
        "uv" => Operand::Immediate(Type::named("uw")?, (0..8).map(nibble).collect()),
        _ => Operand::Immediate(Type::named(ty)?, vec![bits]),
    })
}

/// Reads an operand such as `(-)V12(1,0)<1;1,0>` or `r[A0(0),4]<1,0>:d`, which was cut at its `<`.
fn with_region(mut place: &str, rest: &str, scope: &dyn Scope) -> Option<Operand> {
    let mut modifier = Modifier::default();
    if let Some((prefix, name)) = place.strip_prefix('(').and_then(|it| it.split_once(')')) {
        modifier.negates = prefix.starts_with(['-', '~']);
        modifier.takes_abs = prefix.ends_with("abs");
        place = name;
    }

    let (strides, type_suffix) = rest.split_once('>')?;
    let region = match numbers(strides, [';', ','])?[..] {
        [stride] => region(Some(stride), 1, 0),
        [width, horizontal] => region(None, width, horizontal),
        [vertical, width, horizontal] => region(Some(vertical), width, horizontal),
        _ => None,
    }?;

    if let Some(inside) = place.strip_prefix("r[") {
        let (address, offset) = inside.strip_suffix(']')?.rsplit_once(',')?;
        return Some(Operand::Indirect {
            addresses: element(address, scope)?,
            offset: offset.parse().ok()?,
            ty: Type::named(type_suffix.strip_prefix(':')?)?,
            region,
            modifier,
        });
    }
    Some(Operand::Direct {
        variable: element(place, scope)?,
        region,
        modifier,
    })
}

fn region(vertical: Option<usize>, width: usize, horizontal: usize) -> Option<Region> {
    (width > 0).then_some(Region {
        vertical,
        width,
        horizontal,
    })
}

/// Reads `NAME(row,column)` or `NAME(column)`, where a row is a register.
fn element(text: &str, scope: &dyn Scope) -> Option<Variable> {
    let (name, position) = text.strip_suffix(')')?.split_once('(')?;
    let mut variable = scope.variable(name)?;
    variable.start += match numbers(position, [',', ','])?[..] {
        [column] => column * variable.ty.size(),
        [row, column] => row * scope.register_bytes() + column * variable.ty.size(),
        _ => return None,
    };
    Some(variable)
}

fn numbers(text: &str, separators: [char; 2]) -> Option<Vec<usize>> {
    text.split(separators).map(|it| it.parse().ok()).collect()
}

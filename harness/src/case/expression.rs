//! Integer expressions over the launch, such as `2 * items + 1`.

use std::fmt;
use std::str::FromStr;

use zediff_reference::Launch;

use super::number;
use crate::diagnostic::Diagnostic;
use crate::source::Span;

/// Bounds the depth of the tree, and so of every recursion over it.
const MAX_TOKENS: usize = 256;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Expression {
    Literal(i128),
    Quantity(Quantity),
    Binary(Box<Self>, Operator, Box<Self>),
}

/// A number that the launch decides, such as `items` or `groups_x`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Quantity {
    measure: Measure,
    /// `None` stands for the product over all three axes.
    axis: Option<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Measure {
    Items,
    GroupSize,
    Groups,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ExpressionError {
    #[error("`{0}` is neither an integer nor a name that an expression may use")]
    UnknownName(String),
    #[error("unexpected `{0}` in an expression")]
    Unexpected(String),
    #[error("the expression ends too soon")]
    Unfinished,
    #[error("an expression may have at most {MAX_TOKENS} parts")]
    TooLong,
    #[error("with this launch, `{0}` divides by zero or overflows")]
    NoValue(Expression),
}

impl ExpressionError {
    /// Makes a diagnostic, with a remedy, for an error in the syntax of an expression.
    pub fn to_diagnostic(&self, span: &Span) -> Diagnostic {
        let diagnostic = Diagnostic::at(span, self);
        match self {
            Self::UnknownName(name) => {
                let names: Vec<_> = Quantity::all()
                    .map(|quantity| quantity.to_string())
                    .collect();
                diagnostic.choose_from(name, names.iter().map(String::as_str))
            }
            _ => diagnostic
                .remedy("use integers, `items`, `groups`, `group_size`, brackets and + - * / %"),
        }
    }
}

impl Quantity {
    pub const ITEMS: Self = Self {
        measure: Measure::Items,
        axis: None,
    };

    /// Returns every quantity. Those that a length most often follows come first.
    pub fn all() -> impl Iterator<Item = Self> {
        let axes = [None, Some(0), Some(1), Some(2)];
        [Measure::Items, Measure::GroupSize, Measure::Groups]
            .into_iter()
            .flat_map(move |measure| axes.map(|axis| Self { measure, axis }))
    }

    /// Returns the value that this quantity has in a launch.
    pub fn of(self, launch: &Launch) -> i128 {
        let along = |axis: usize| {
            let groups = i128::from(launch.groups[axis]);
            let group_size = i128::from(launch.group_size[axis]);
            match self.measure {
                Measure::Items => groups * group_size,
                Measure::GroupSize => group_size,
                Measure::Groups => groups,
            }
        };
        match self.axis {
            Some(axis) => along(axis),
            None => (0..3).map(along).fold(1, i128::saturating_mul),
        }
    }

    pub fn times(self, factor: i128) -> Expression {
        let quantity = Expression::Quantity(self);
        if factor == 1 {
            return quantity;
        }
        Expression::binary(Expression::Literal(factor), Operator::Multiply, quantity)
    }
}

impl Operator {
    const ALL: [Self; 5] = [
        Self::Add,
        Self::Subtract,
        Self::Multiply,
        Self::Divide,
        Self::Remainder,
    ];

    fn symbol(self) -> &'static str {
        match self {
            Self::Add => "+",
            Self::Subtract => "-",
            Self::Multiply => "*",
            Self::Divide => "/",
            Self::Remainder => "%",
        }
    }

    fn from_symbol(symbol: &str) -> Option<Self> {
        Self::ALL
            .into_iter()
            .find(|operator| operator.symbol() == symbol)
    }

    /// A higher precedence binds more tightly. No operator has 0.
    fn precedence(self) -> u8 {
        match self {
            Self::Add | Self::Subtract => 1,
            Self::Multiply | Self::Divide | Self::Remainder => 2,
        }
    }

    fn apply(self, left: i128, right: i128) -> Option<i128> {
        match self {
            Self::Add => left.checked_add(right),
            Self::Subtract => left.checked_sub(right),
            Self::Multiply => left.checked_mul(right),
            Self::Divide => left.checked_div(right),
            Self::Remainder => left.checked_rem(right),
        }
    }
}

impl Expression {
    fn binary(left: Self, operator: Operator, right: Self) -> Self {
        Self::Binary(Box::new(left), operator, Box::new(right))
    }

    pub fn evaluate(&self, launch: &Launch) -> Result<i128, ExpressionError> {
        match self {
            Self::Literal(value) => Ok(*value),
            Self::Quantity(quantity) => Ok(quantity.of(launch)),
            Self::Binary(left, operator, right) => operator
                .apply(left.evaluate(launch)?, right.evaluate(launch)?)
                .ok_or_else(|| ExpressionError::NoValue(self.clone())),
        }
    }

    /// Evaluates the expression as a number of elements, which must be at least `min`.
    pub fn count(&self, launch: &Launch, min: u64, span: &Span) -> Result<u64, Diagnostic> {
        let value = self
            .evaluate(launch)
            .map_err(|error| Diagnostic::at(span, error))?;
        if value < min.into() {
            return Err(Diagnostic::at(span, format!("this is {value} elements"))
                .remedy(format!("give {min} or more")));
        }
        Ok(u64::try_from(value).unwrap_or(u64::MAX))
    }

    /// Writes the expression, in brackets if its operator's precedence is below `min_precedence`.
    fn write(&self, f: &mut fmt::Formatter<'_>, min_precedence: u8) -> fmt::Result {
        match self {
            Self::Literal(value) => write!(f, "{value}"),
            Self::Quantity(quantity) => write!(f, "{quantity}"),
            Self::Binary(_, operator, _) if operator.precedence() < min_precedence => {
                write!(f, "({self})")
            }
            Self::Binary(left, operator, right) => {
                left.write(f, operator.precedence())?;
                write!(f, " {} ", operator.symbol())?;
                right.write(f, operator.precedence() + 1)
            }
        }
    }
}

impl fmt::Display for Expression {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.write(f, 0)
    }
}

impl fmt::Display for Quantity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let measure = match self.measure {
            Measure::Items => "items",
            Measure::GroupSize => "group_size",
            Measure::Groups => "groups",
        };
        let suffix = self.axis.map_or("", |axis| ["_x", "_y", "_z"][axis]);
        write!(f, "{measure}{suffix}")
    }
}

impl FromStr for Expression {
    type Err = ExpressionError;

    fn from_str(text: &str) -> Result<Self, ExpressionError> {
        let mut parser = Parser {
            rest: text,
            tokens_read: 0,
        };
        let expression = parser.parse_operations(0)?;
        match parser.peek() {
            None => Ok(expression),
            Some(extra) => Err(ExpressionError::Unexpected(extra.to_owned())),
        }
    }
}

/// A parser that works by precedence climbing.
struct Parser<'a> {
    rest: &'a str,
    tokens_read: usize,
}

fn is_word_character(character: char) -> bool {
    character.is_alphanumeric() || matches!(character, '_' | '.')
}

impl<'a> Parser<'a> {
    /// Returns the next token, which is a word or else a single character.
    fn peek(&self) -> Option<&'a str> {
        let rest = self.rest.trim_start();
        let first = rest.chars().next()?;
        let len = if is_word_character(first) {
            let end = rest.find(|character| !is_word_character(character));
            end.unwrap_or(rest.len())
        } else {
            first.len_utf8()
        };
        Some(&rest[..len])
    }

    fn next(&mut self) -> Result<&'a str, ExpressionError> {
        let token = self.peek().ok_or(ExpressionError::Unfinished)?;
        self.rest = &self.rest.trim_start()[token.len()..];
        self.tokens_read += 1;
        if self.tokens_read > MAX_TOKENS {
            return Err(ExpressionError::TooLong);
        }
        Ok(token)
    }

    /// Parses operands that are joined by operators which bind more tightly than `precedence`.
    fn parse_operations(&mut self, precedence: u8) -> Result<Expression, ExpressionError> {
        let mut left = self.parse_operand()?;
        while let Some(operator) = self.peek().and_then(Operator::from_symbol)
            && operator.precedence() > precedence
        {
            self.next()?;
            let right = self.parse_operations(operator.precedence())?;
            left = Expression::binary(left, operator, right);
        }
        Ok(left)
    }

    fn parse_operand(&mut self) -> Result<Expression, ExpressionError> {
        match self.next()? {
            "+" => self.parse_operand(),
            "-" => Ok(match self.parse_operand()? {
                Expression::Literal(value) => Expression::Literal(-value),
                other => Expression::binary(Expression::Literal(-1), Operator::Multiply, other),
            }),
            "(" => {
                let inner = self.parse_operations(0)?;
                match self.next()? {
                    ")" => Ok(inner),
                    other => Err(ExpressionError::Unexpected(other.to_owned())),
                }
            }
            word if word.starts_with(is_word_character) => parse_word(word),
            other => Err(ExpressionError::Unexpected(other.to_owned())),
        }
    }
}

/// Parses an integer, or the name of a quantity.
fn parse_word(word: &str) -> Result<Expression, ExpressionError> {
    if let Ok(value) = number::parse_integer(word) {
        return Ok(Expression::Literal(value));
    }
    match Quantity::all().find(|quantity| quantity.to_string() == word) {
        Some(quantity) => Ok(Expression::Quantity(quantity)),
        None => Err(ExpressionError::UnknownName(word.to_owned())),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn value(text: &str) -> Result<i128, ExpressionError> {
        let launch = Launch {
            groups: [2, 3, 1],
            group_size: [4, 5, 1],
            offset: [0; 3],
            dimensions: 2,
        };
        text.parse::<Expression>()?.evaluate(&launch)
    }

    #[test]
    fn names_and_precedence() {
        for (text, expected) in [
            ("items", 120),
            ("items_y + groups * group_size_x", 39),
            ("(items_x + 1) * 2", 18),
            ("10 - 3 - 2", 5),
            ("items / 7 % 5", 2),
            ("-groups_y * 0x10", -48),
        ] {
            assert_eq!(value(text), Ok(expected), "{text}");
        }
    }

    #[test]
    fn errors_are_named() {
        assert_eq!(
            value("item"),
            Err(ExpressionError::UnknownName("item".into()))
        );
        assert_eq!(value("(1 + 2"), Err(ExpressionError::Unfinished));
        assert_eq!(
            value("2 items"),
            Err(ExpressionError::Unexpected("items".into()))
        );
        assert_eq!(value(&"(".repeat(100_000)), Err(ExpressionError::TooLong));
        assert!(matches!(
            value("1 / (groups_z - 1)"),
            Err(ExpressionError::NoValue(_))
        ));
    }

    fn expressions() -> impl Strategy<Value = Expression> {
        let leaves = prop_oneof![
            (-9..9_i128).prop_map(Expression::Literal),
            prop::sample::select(Quantity::all().collect::<Vec<_>>())
                .prop_map(Expression::Quantity),
        ];
        leaves.prop_recursive(4, 16, 2, |inner| {
            let operators = prop::sample::select(Operator::ALL.to_vec());
            (inner.clone(), operators, inner)
                .prop_map(|(left, operator, right)| Expression::binary(left, operator, right))
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: prop::test_runner::RngSeed::Fixed(1),
            ..Default::default()
        })]

        #[test]
        fn what_is_written_reads_back(expression in expressions()) {
            prop_assert_eq!(expression.to_string().parse(), Ok(expression));
        }
    }
}

//! Decodes ALU instructions: moves, comparisons, and arithmetic on integers or floats.

use super::error::{DecodeResult, malformed, unmodelled};
use super::line::{CondModifier, Line};
use super::operand::{Destination, Source};
use super::operation::{Arithmetic, Condition, Operation};

#[derive(Debug)]
pub struct Alu {
    pub operation: Operation,
    pub destination: Destination,
    /// Exactly as many sources as the operation takes.
    pub sources: Vec<Source>,
    /// The conditional modifier, if the instruction writes its result to the flags.
    pub cond_modifier: Option<CondModifier>,
    /// `{AccWrEn}`.
    pub writes_accumulator: bool,
    /// Whether 32-bit arithmetic is enough: the sources are integers without modifiers, and the
    /// instruction writes nothing but the low bits of its result.
    pub is_simple_integer: bool,
}

impl Alu {
    pub(super) fn decode(line: &Line) -> DecodeResult<Self> {
        let mnemonic = line.mnemonic;
        let exec_size = line.channels.exec_size as usize;
        let condition = line.cond_modifier.map(|modifier| modifier.condition);

        // The operands of an unknown instruction may have a syntax of their own, so the mnemonic is
        // checked before they are parsed.
        let on_integers = Operation::from_mnemonic(mnemonic, condition, Arithmetic::Integer);
        let on_floats = Operation::from_mnemonic(mnemonic, condition, Arithmetic::Float);
        if on_integers.is_none() && on_floats.is_none() {
            return Err(unmodelled(format!("the instruction {mnemonic}")));
        }

        let Some((destination_text, source_texts)) = line.operands.split_first() else {
            return Err(malformed(format!("{mnemonic} has no operands")));
        };
        let destination = Destination::parse(destination_text, exec_size)?;
        let mut sources = Vec::new();
        for text in source_texts {
            if !text.starts_with("null") {
                sources.push(Source::parse(text, exec_size, &destination)?);
            }
        }

        let has_float_source = sources.iter().any(|source| source.ty.is_float());
        let (operation, source_kind) = if has_float_source {
            (on_floats, "floats")
        } else {
            (on_integers, "integers")
        };
        let Some(operation) = operation else {
            return Err(unmodelled(format!("{mnemonic} on {source_kind}")));
        };
        if sources.len() != operation.source_count() {
            return Err(malformed(format!(
                "{mnemonic} takes {} source(s), not {}",
                operation.source_count(),
                sources.len()
            )));
        }
        let has_float_operand = has_float_source || destination.ty.is_float();
        if condition == Some(Condition::Overflow) && has_float_operand {
            return Err(unmodelled("the condition (ov) on floats"));
        }

        let cond_modifier = match mnemonic {
            // Here the condition is part of the operation, and no flag is written.
            "sel" | "csel" => None,
            _ => line.cond_modifier,
        };
        let has_side_effects =
            cond_modifier.is_some() || line.writes_accumulator || destination.is_accumulator;
        let has_modifiers = destination.saturate || sources.iter().any(Source::is_modified);
        Ok(Self {
            operation,
            destination,
            sources,
            cond_modifier,
            writes_accumulator: line.writes_accumulator,
            is_simple_integer: !has_float_operand && !has_side_effects && !has_modifiers,
        })
    }

    /// Whether the predicate leaves every channel enabled, because it chooses a source instead.
    pub fn predicate_selects(&self) -> bool {
        self.operation == Operation::Select
    }
}

//! Groups the tokens of assembly text into instructions.
//!
//! Line breaks mean nothing in assembly. An instruction ends where the next opcode, or the next
//! `%name =`, begins.

use std::ops::Range;

use rspirv::grammar::OperandKind;

use super::grammar::{Class, class_named, has_operand};
use super::lex::Token;
use crate::error::ReadError;

/// SPIR-V's magic number in decimal, with which the text form of `llvm-spirv` starts.
const DECIMAL_MAGIC_NUMBER: &str = "119734787";

/// One instruction, whose operands have not been read yet.
pub(super) struct Statement<'a> {
    pub class: Class,
    pub result_type: Option<Token<'a>>,
    pub result_id: Option<Token<'a>>,
    pub operands: &'a [Token<'a>],
    /// The instruction's bytes in the text.
    pub span: Range<usize>,
}

pub(super) fn split_statements<'a>(
    mut tokens: &'a [Token<'a>],
) -> Result<Vec<Statement<'a>>, ReadError> {
    let Some(first) = tokens.first() else {
        return Err(ReadError::malformed("the text holds no instructions"));
    };
    if first.text == DECIMAL_MAGIC_NUMBER {
        return Err(ReadError::unsupported(
            "this is the translator's own numeric text, not assembly; \
             turn it into a binary with `llvm-spirv -to-binary`",
        ));
    }

    let mut statements = Vec::new();
    while !tokens.is_empty() {
        statements.push(take_statement(&mut tokens)?);
    }
    Ok(statements)
}

/// Removes the first instruction from `tokens`, which must not be empty.
fn take_statement<'a>(tokens: &mut &'a [Token<'a>]) -> Result<Statement<'a>, ReadError> {
    let first = tokens[0];
    let mut result_id = None;
    if starts_with_assignment(tokens) {
        result_id = Some(first);
        *tokens = &tokens[2..];
    }

    let Some(&opcode) = tokens.split_off_first() else {
        return Err(ReadError::malformed("the text ends after `=`").at(first.span()));
    };
    let Some(name) = opcode.opcode_name() else {
        return Err(opcode.unexpected("an instruction such as OpLoad"));
    };
    let Some(class) = class_named(name) else {
        return Err(opcode.unexpected("the name of a SPIR-V instruction"));
    };

    let starts_statement =
        |&i: &usize| tokens[i].opcode_name().is_some() || starts_with_assignment(&tokens[i..]);
    let operand_count = (0..tokens.len())
        .find(starts_statement)
        .unwrap_or(tokens.len());
    let (mut operands, rest) = tokens.split_at(operand_count);
    *tokens = rest;

    let span = first.start..operands.last().unwrap_or(&opcode).span().end;
    let error =
        |problem| ReadError::malformed(format!("{} {problem}", opcode.text)).at(span.clone());
    match (has_operand(class, OperandKind::IdResult), result_id) {
        (true, None) => return Err(error("has a result: write `%name =` before it")),
        (false, Some(_)) => return Err(error("has no result: remove the `%name =` before it")),
        _ => {}
    }
    let mut result_type = None;
    if has_operand(class, OperandKind::IdResultType) {
        let Some(&token) = operands.split_off_first() else {
            return Err(error("needs a result type"));
        };
        result_type = Some(token);
    }

    Ok(Statement {
        class,
        result_type,
        result_id,
        operands,
        span,
    })
}

fn starts_with_assignment(tokens: &[Token]) -> bool {
    tokens.get(1).is_some_and(|token| token.text == "=")
}

//! Cuts the lines of a function into its parameters, blocks and instructions.

use std::collections::HashMap;
use std::rc::Rc;

use super::instruction::Function;
use super::module::{Module, is_debug_record, without_metadata};
use super::parser::Parser;
use crate::stop::Result;

/// A line of a function's body.
pub enum Statement<'t> {
    Label(&'t str),
    /// An instruction, and the last of its lines with the comment that belongs to it.
    Instruction {
        text: String,
        last_line: &'t str,
    },
}

pub fn parse<'t>(module: &Module<'t>, lines: &[&'t str]) -> Result<Function> {
    let parameters = Parser::new(module, without_metadata(lines[0])).parameters()?;

    // An entry block with no name takes the number after those of the parameters with none.
    let is_numbered = |name: &str| name[1..].parse::<u32>().is_ok();
    let unnamed = parameters.iter().filter(|it| is_numbered(&it.name)).count();
    let mut blocks = HashMap::from([(format!("%{unnamed}"), 0)]);

    let mut code = Vec::new();
    for statement in statements(&lines[1..]) {
        match statement {
            Statement::Label(label) => {
                blocks.insert(format!("%{label}"), code.len());
            }
            Statement::Instruction { text, .. } => {
                let mut instruction = Parser::new(module, &text).instruction();
                instruction.index = code.len();
                code.push(Rc::new(instruction));
            }
        }
    }
    Ok(Function {
        parameters,
        code,
        blocks,
    })
}

pub fn statements<'t>(body: &[&'t str]) -> Vec<Statement<'t>> {
    let mut statements = Vec::new();
    for &line in body {
        let code = without_metadata(line);
        if code.is_empty() || is_debug_record(line) {
            continue;
        }
        // A `switch` has a line for each of its cases.
        let continues_switch = code.starts_with("    ") || code == "  ]";
        match statements.last_mut() {
            Some(Statement::Instruction { text, last_line }) if continues_switch => {
                *text = format!("{text} {}", code.trim());
                *last_line = line;
            }
            _ if code.starts_with(' ') => statements.push(Statement::Instruction {
                text: code.trim().to_owned(),
                last_line: line,
            }),
            _ => statements.push(Statement::Label(code.trim_end_matches(':'))),
        }
    }
    statements
}

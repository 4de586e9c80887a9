//! Rewrites LLVM IR that the translators are known to refuse or to get wrong.
//!
//! The input is assembly as LLVM prints it, with one instruction on each line. Each rule replaces
//! one line by several that mean the same, of which the last defines the same result. What no rule
//! can mend is refused by name.
//!
//! `line` takes a line apart. `bools` and `odd_widths` have the rules for integers, `built_ins` and
//! `intrinsics` have those for calls, `samplers` orders functions, and this file has the others.

mod bools;
mod built_ins;
mod intrinsics;
mod line;
mod odd_widths;
mod samplers;

use std::collections::BTreeSet;

use self::line::{IntegerType, Line};
use crate::case::Translator;

/// What the translator that will get the IR can do.
#[derive(Clone, Copy)]
pub struct Target {
    pub translator: Translator,
    /// The user has allowed an extension for integers of any width.
    pub takes_any_width: bool,
    /// Intrinsics are to be guarded against the operands on which they are translated wrongly.
    pub is_guarded: bool,
}

pub struct Legalised {
    pub text: String,
    /// The names of what was rewritten.
    pub rewritten: BTreeSet<&'static str>,
}

/// An instruction that no translator can be trusted with.
#[derive(Debug, thiserror::Error)]
#[error("{what}, in `{line}`")]
pub struct Illegal {
    what: String,
    line: String,
}

pub fn legalise(assembly: &str, target: Target) -> Result<Legalised, Illegal> {
    let prepared = match target.translator {
        Translator::LlvmSpirv => {
            &samplers::with_kernels_first(&built_ins::with_known_names(assembly))
        }
        Translator::Llc => assembly,
    };
    let mut writer = Writer::default();
    let mut rewritten = BTreeSet::new();
    let mut lines = prepared.lines().peekable();
    while let Some(text) = lines.next() {
        let is_code = text.starts_with("  ") || text.starts_with("define ");
        if !is_code {
            writer.add_line(&with_known_triple(text, target.translator));
            continue;
        }

        let line = Line::parse(text);
        writer.location = line.location;
        let start = writer.text.len();
        let next = lines.peek().copied().unwrap_or_default();
        match rewrite(&line, text, next, target, &mut writer) {
            Some(name) => {
                rewritten.insert(name);
            }
            None => {
                writer.text.truncate(start);
                writer.add_line(text);
            }
        }

        let mut written = writer.text[start..].lines();
        if let Some(what) = written.find_map(|text| find_illegal(text, target)) {
            let line = text.trim().to_owned();
            return Err(Illegal { what, line });
        }
    }
    Ok(Legalised {
        text: writer.text,
        rewritten,
    })
}

/// Applies the rule that fits a line, if any does, and returns the name of what it rewrote. `next`
/// is the text of the following line.
fn rewrite(
    line: &Line,
    text: &str,
    next: &str,
    target: Target,
    writer: &mut Writer,
) -> Option<&'static str> {
    if intrinsics::rewrite_trap(text, next, writer).is_some() {
        Some("`llvm.trap`")
    } else if !target.takes_any_width && odd_widths::find(text).is_some() {
        odd_widths::rewrite(line, writer)?;
        Some("integers of odd widths")
    } else if line.opcode == "freeze" && target.translator == Translator::LlvmSpirv {
        rewrite_freeze(line, writer)?;
        Some("`freeze`")
    } else if target.is_guarded && intrinsics::guard(line, writer).is_some() {
        Some("intrinsics at the edges of their operands")
    } else if built_ins::rewrite_dimension(line, text, writer).is_some() {
        Some("a dimension that may lie past the third")
    } else {
        bools::rewrite(line, writer)?;
        Some("operations on `i1`")
    }
}

fn find_illegal(text: &str, target: Target) -> Option<String> {
    if let Some(name) = bools::find_intrinsic(text) {
        return Some(format!("`{name}`, which does arithmetic on `i1`"));
    }
    let bits = odd_widths::find(text).filter(|_| !target.takes_any_width)?;
    Some(format!("this use of a {bits}-bit integer"))
}

/// Older releases of llvm-spirv take `spir` and `spir64`, but not `spirv32` and `spirv64`.
fn with_known_triple(text: &str, translator: Translator) -> String {
    match text.strip_prefix("target triple = \"spirv") {
        Some(rest) if translator == Translator::LlvmSpirv => {
            let triple = if rest.starts_with("32") {
                "spir"
            } else {
                "spir64"
            };
            format!("target triple = \"{triple}-unknown-unknown\"")
        }
        _ => text.to_owned(),
    }
}

/// SPIR-V has no poison, so the operand can stand for its frozen self.
fn rewrite_freeze(line: &Line, writer: &mut Writer) -> Option<()> {
    let (ty, value) = line.operand(0)?.rsplit_once(' ')?;
    let value = match value {
        "undef" | "poison" => "zeroinitializer",
        _ => value,
    };
    let condition = IntegerType {
        bits: 1,
        lanes: line::lanes_of(ty),
    };
    let copy = format!("select {condition} zeroinitializer, {ty} {value}, {ty} {value}");
    writer.define(line.result, &copy);
    Some(())
}

/// Writes the new assembly.
#[derive(Default)]
struct Writer<'a> {
    text: String,
    values: usize,
    /// The place in the source of the line that is being rewritten.
    location: Option<&'a str>,
}

impl Writer<'_> {
    fn add_line(&mut self, text: &str) {
        self.text += text;
        self.text.push('\n');
    }

    fn add_statement(&mut self, statement: &str) {
        match self.location {
            Some(location) => self.add_line(&format!("  {statement}, {location}")),
            None => self.add_line(&format!("  {statement}")),
        }
    }

    fn define(&mut self, result: &str, operation: &str) {
        self.add_statement(&format!("{result} = {operation}"));
    }

    /// Adds an instruction, and returns the fresh name of its result.
    fn add(&mut self, operation: &str) -> String {
        self.values += 1;
        let result = format!("%zediff.legal.{}", self.values);
        self.define(&result, operation);
        result
    }
}

/// Whether an operation, or the predicate of a comparison, reads its operands as signed.
fn is_signed(operation: &str) -> bool {
    matches!(
        operation,
        "sdiv" | "srem" | "ashr" | "sext" | "sitofp" | "sgt" | "sge" | "slt" | "sle"
    )
}

fn is_arithmetic(opcode: &str) -> bool {
    matches!(
        opcode,
        "add" | "sub" | "mul" | "udiv" | "sdiv" | "urem" | "srem" | "shl" | "lshr" | "ashr"
    )
}

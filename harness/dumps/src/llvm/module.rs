//! One dump of LLVM IR.
//!
//! A dump may hold all the tables of IGC's maths library. So it is only cut into its definitions at
//! first, and each of them is parsed when a run needs it.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use super::instruction::{Function, Variable};
use super::parser::Parser;
use crate::stop::Result;

pub struct Module<'t> {
    /// The definition of each named type.
    pub(super) types: HashMap<&'t str, &'t str>,
    variables: HashMap<&'t str, &'t str>,
    /// The source line of each `DILocation`, and the one that it was inlined at.
    locations: HashMap<&'t str, (u32, Option<&'t str>)>,
    /// The name and the lines of each function that has a body.
    bodies: Vec<(&'t str, Vec<&'t str>)>,
    /// The functions that are only declared.
    pub declared: Vec<&'t str>,
    parsed: RefCell<HashMap<String, Rc<Function>>>,
}

impl<'t> Module<'t> {
    pub fn new(text: &'t str) -> Self {
        let mut module = Self {
            types: HashMap::new(),
            variables: HashMap::new(),
            locations: HashMap::new(),
            bodies: Vec::new(),
            declared: Vec::new(),
            parsed: RefCell::default(),
        };
        let mut lines = text.lines();
        while let Some(line) = lines.next() {
            if line.starts_with("define ") {
                let mut body = vec![line];
                body.extend(lines.by_ref().take_while(|line| *line != "}"));
                module.bodies.push((function_name(line), body));
            } else if line.starts_with("declare ") {
                module.declared.push(function_name(line));
            } else if let Some((name, definition)) = line.split_once(" = ") {
                module.add_definition(name, definition);
            }
        }
        module
    }

    fn add_definition(&mut self, name: &'t str, definition: &'t str) {
        if let Some(ty) = definition.strip_prefix("type ") {
            self.types.insert(name, ty);
        } else if let Some(name) = name.strip_prefix('@') {
            self.variables.insert(name.trim_matches('"'), definition);
        } else if let Some((_, fields)) = definition.split_once("!DILocation(") {
            let field = |key| fields.split_once(key)?.1.split([',', ')']).next();
            let line = field("line: ").and_then(|line| line.parse().ok());
            self.locations
                .insert(name, (line.unwrap_or(0), field("inlinedAt: ")));
        }
    }

    /// Returns the innermost line that the debug information of an instruction gives.
    pub fn line_of_instruction(&self, function: &str, text: &str) -> Option<u32> {
        let mut lines = self.lines_of(function)?.iter();
        let line = lines.find(|line| without_metadata(line).trim_start() == text)?;
        let mut location = line.split_once("!dbg ")?.1.split([',', ' ']).next()?;
        for _ in 0..self.locations.len() {
            match *self.locations.get(location)? {
                (0, inlined_at) => location = inlined_at?,
                (line, _) => return Some(line),
            }
        }
        None
    }

    pub fn defines(&self, function: &str) -> bool {
        self.lines_of(function).is_some()
    }

    /// Returns the head and the body of a function, as the dump has them.
    pub fn lines_of(&self, function: &str) -> Option<&[&'t str]> {
        let (_, lines) = self.bodies.iter().find(|(name, _)| *name == function)?;
        Some(lines)
    }

    pub fn function_names(&self) -> impl Iterator<Item = &'t str> {
        self.bodies.iter().map(|(name, _)| *name)
    }

    /// Returns `None` if the module has no body for the function.
    pub(super) fn function(&self, name: &str) -> Result<Option<Rc<Function>>> {
        if let Some(function) = self.parsed.borrow().get(name) {
            return Ok(Some(function.clone()));
        }
        let Some(lines) = self.lines_of(name) else {
            return Ok(None);
        };
        let function = Rc::new(super::function::parse(self, lines)?);
        self.parsed
            .borrow_mut()
            .insert(name.to_owned(), function.clone());
        Ok(Some(function))
    }

    pub(super) fn variable(&self, name: &str) -> Result<Option<Variable>> {
        let definition = self.variables.get(name);
        definition
            .map(|text| Parser::new(self, text).variable())
            .transpose()
    }

    /// Returns the code of all the functions, with no metadata and no attributes.
    pub fn listing(&self) -> String {
        let mut listing = String::new();
        for (_, lines) in &self.bodies {
            for line in lines {
                let line = without_metadata(line);
                if !line.is_empty() && !is_debug_record(line) {
                    listing += line;
                    listing += if line.starts_with("define ") {
                        " {\n"
                    } else {
                        "\n"
                    };
                }
            }
            listing += "}\n";
        }
        listing
    }
}

fn function_name(head: &str) -> &str {
    let (_, rest) = head.split_once('@').unwrap_or_default();
    let name = match rest.strip_prefix('"') {
        Some(quoted) => quoted.split('"').next(),
        None => rest.split('(').next(),
    };
    name.unwrap_or_default()
}

pub fn is_debug_record(line: &str) -> bool {
    line.contains("@llvm.dbg.") || line.trim_start().starts_with("#dbg_")
}

/// Cuts a line off before its comment, its metadata or its list of attributes.
pub fn without_metadata(line: &str) -> &str {
    let mut end = line.len();
    for marker in [";", ", !", " !", " #"] {
        end = line[..end].find(marker).unwrap_or(end);
    }
    line[..end].trim_end().trim_end_matches(" {")
}

//! A kernel and its functions, read from `.visaasm` files.
//!
//! Every variable gets bytes of its own in one large register file. No function recurses, so that
//! holds for the variables of functions too.

use std::collections::HashMap;
use std::ops::Range;

use super::operand::{Operand, Scope, Type, Variable};

/// The room for a predefined variable, and the padding after every other.
const PREDEFINED_BYTES: usize = 4096;
const PREDEFINED: [&str; 9] = [
    "%r0", "%cr0", "%hw_id", "%sr0", "%msg0", "%sp", "%fp", "%arg", "%retval",
];

pub struct Program {
    pub(super) code: Vec<Instruction>,
    /// The index of the instruction behind each label and each function.
    pub(super) labels: HashMap<String, usize>,
    pub(super) inputs: Vec<Input>,
    /// The size of one register.
    pub(super) register_bytes: usize,
    /// The offset at which each variable that is no alias starts, and then the end of them all.
    starts: Vec<usize>,
}

/// A variable that starts as a part of the thread's payload.
pub struct Input {
    pub start: usize,
    pub payload_offset: usize,
    pub size: usize,
}

pub struct Instruction {
    pub text: String,
    /// The number by which IR and machine code refer to it. Only the kernel's own have one.
    pub number: Option<u32>,
    pub opcode: String,
    pub(super) suffixes: Vec<String>,
    pub(super) predicate: Option<Predicate>,
    pub(super) channels: Channels,
    /// The words after the channels, each with the operand that it is, if it is one.
    pub(super) words: Vec<(String, Option<Operand>)>,
}

pub struct Predicate {
    pub variable: Variable,
    pub is_inverted: bool,
    pub combination: Option<Quantifier>,
}

#[derive(Clone, Copy)]
pub enum Quantifier {
    Any,
    All,
}

#[derive(Clone, Copy)]
pub struct Channels {
    /// The bit of the execution mask that the first channel has.
    pub first: usize,
    pub count: usize,
    pub ignores_mask: bool,
}

/// The variables of one file.
struct FileScope<'t> {
    variables: HashMap<&'t str, Variable>,
    register_bytes: usize,
}

impl Scope for FileScope<'_> {
    fn variable(&self, name: &str) -> Option<Variable> {
        let predefined = || {
            PREDEFINED.contains(&name).then(|| Variable {
                start: predefined(name),
                ty: Type::DWORD,
            })
        };
        self.variables.get(name).copied().or_else(predefined)
    }

    fn register_bytes(&self) -> usize {
        self.register_bytes
    }
}

/// Returns the offset of a predefined variable.
pub fn predefined(name: &str) -> usize {
    let index = PREDEFINED.iter().position(|known| *known == name);
    index.unwrap_or(0) * PREDEFINED_BYTES
}

impl Program {
    /// The first text is the kernel's, and any others are those of the functions that it calls.
    /// What cannot be read matters only if a run reaches it.
    pub fn parse(texts: &[String], register_bytes: usize) -> Self {
        let mut program = Self {
            code: Vec::new(),
            labels: HashMap::new(),
            inputs: Vec::new(),
            register_bytes,
            starts: (0..=PREDEFINED.len())
                .map(|it| it * PREDEFINED_BYTES)
                .collect(),
        };
        for (index, text) in texts.iter().enumerate() {
            program.add_file(text, index == 0);
        }
        program
    }

    pub fn numbered(&self, numbers: Range<u32>) -> impl Iterator<Item = &Instruction> {
        let code = self.code.iter();
        code.filter(move |it| it.number.is_some_and(|number| numbers.contains(&number)))
    }

    /// Returns the size of a thread's registers.
    pub(super) fn size(&self) -> usize {
        self.starts[self.starts.len() - 1]
    }

    /// Returns a number for the declared variable that holds this byte.
    pub(super) fn variable_at(&self, offset: usize) -> Option<usize> {
        let index = self.starts.partition_point(|&start| start <= offset);
        (index > PREDEFINED.len()).then_some(index)
    }

    fn add_file(&mut self, text: &str, is_kernel: bool) {
        let mut scope = FileScope {
            variables: HashMap::new(),
            register_bytes: self.register_bytes,
        };
        for line in text.lines() {
            let (code, comment) = line.split_once("//").unwrap_or((line, ""));
            match code.split_whitespace().collect::<Vec<_>>()[..] {
                [".decl", name, ..] => {
                    if let Some(variable) = self.declare(code, &scope) {
                        scope.variables.insert(name, variable);
                    }
                }
                [".input", name, ..] if is_kernel => self.inputs.extend(input(code, name, &scope)),
                [".global_function", name] => {
                    let name = name.trim_matches('"').to_owned();
                    self.labels.insert(name, self.code.len());
                }
                [label] if label.ends_with(':') => {
                    let label = label.trim_end_matches(':').to_owned();
                    self.labels.insert(label, self.code.len());
                }
                [first, ..] if !first.starts_with('.') => {
                    let mut instruction = Instruction::parse(code.trim(), &scope);
                    let number = comment.split_once('$').filter(|_| is_kernel);
                    instruction.number = number.and_then(|(_, it)| it.trim().parse().ok());
                    self.code.push(instruction);
                }
                _ => {}
            }
        }
    }

    fn declare(&mut self, line: &str, scope: &FileScope) -> Option<Variable> {
        let count: usize = field(line, " num_elts=")?.parse().ok()?;
        let ty = match field(line, " v_type=")? {
            "G" => Type::named(field(line, " type=")?)?,
            _ => Type::DWORD,
        };
        if let Some((_, alias)) = line.split_once("alias=<") {
            let (name, offset) = alias.split_once('>')?.0.split_once(", ")?;
            let start = scope.variable(name)?.start + offset.parse::<usize>().ok()?;
            return Some(Variable { start, ty });
        }

        // A message or a region may reach past a small variable's end, to no effect.
        let start = self.size();
        let size = (count * ty.size()).next_multiple_of(self.register_bytes);
        self.starts.push(start + size + self.register_bytes);
        Some(Variable { start, ty })
    }
}

fn field<'t>(line: &'t str, key: &str) -> Option<&'t str> {
    line.split_once(key)?.1.split_whitespace().next()
}

fn input(line: &str, name: &str, scope: &FileScope) -> Option<Input> {
    Some(Input {
        start: scope.variable(name)?.start,
        payload_offset: field(line, " offset=")?.parse().ok()?,
        size: field(line, " size=")?.parse().ok()?,
    })
}

impl Instruction {
    /// Reads a line such as `(!P1) cmp.lt (M5_NM, 16) P2 V33(0,0)<1;1,0> 0x0:d`.
    fn parse(text: &str, scope: &FileScope) -> Self {
        let (condition, rest) = in_brackets(text);
        let (name, rest) = rest.split_once(' ').unwrap_or((rest, ""));
        let (channels, rest) = in_brackets(rest);
        let mut suffixes = name.split('.').map(str::to_owned);

        let mut words = Vec::new();
        for word in rest.split_whitespace() {
            words.push((word.to_owned(), operand_in(word, scope)));
        }
        let mut instruction = Self {
            text: Vec::from_iter(text.split_whitespace()).join(" "),
            number: None,
            opcode: suffixes.next().unwrap_or_default(),
            suffixes: suffixes.collect(),
            predicate: condition.and_then(|it| Predicate::parse(it, scope)),
            channels: Channels::ONE,
            words,
        };
        match channels.map_or(Some(Channels::ONE), Channels::parse) {
            Some(channels) if condition.is_some() == instruction.predicate.is_some() => {
                instruction.channels = channels;
            }
            _ => instruction.opcode.clear(),
        }
        if let Some(address) = instruction
            .words
            .iter()
            .find(|(word, _)| word.contains("]:a"))
        {
            let surface = address.0.split(['(', ')']).nth(1).unwrap_or_default();
            let operand = Operand::parse(surface, scope);
            instruction.words.push((surface.to_owned(), operand));
        }
        instruction
    }

    /// Whether some source has `(-)` or `(abs)`.
    pub fn has_modifier(&self) -> bool {
        self.modified_source().is_some()
    }

    /// Returns `None` unless some integer source has a modifier.
    pub fn modified_source_is_signed(&self) -> Option<bool> {
        match self.modified_source()?.ty() {
            Type::Integer { is_signed, .. } => Some(is_signed),
            Type::Float(_) => None,
        }
    }

    fn modified_source(&self) -> Option<&Operand> {
        let mut operands = self.words.iter().flat_map(|(_, operand)| operand);
        operands.find(|operand| operand.modifier() != Default::default())
    }
}

/// Splits off what a text starts with in round brackets.
fn in_brackets(text: &str) -> (Option<&str>, &str) {
    match text
        .strip_prefix('(')
        .and_then(|it| it.split_once(") ").or(it.split_once(')')))
    {
        Some((inside, rest)) => (Some(inside), rest.trim_start()),
        None => (None, text),
    }
}

/// The load/store unit's operands are written as `V12:d32x2` and `flat[V13+0x8]:a64`.
fn operand_in(word: &str, scope: &FileScope) -> Option<Operand> {
    if word.contains("]:a") {
        let (_, address) = word.split_once('[')?;
        return Operand::parse(address.split(['+', '-', ']']).next()?, scope);
    }
    Operand::parse(word, scope).or_else(|| Operand::parse(word.split_once(":d")?.0, scope))
}

impl Predicate {
    fn parse(text: &str, scope: &FileScope) -> Option<Self> {
        let (name, suffix) = text.split_once('.').unwrap_or((text, ""));
        Some(Self {
            variable: scope.variable(name.trim_start_matches('!'))?,
            is_inverted: name.starts_with('!'),
            combination: match suffix {
                "" => None,
                "any" => Some(Quantifier::Any),
                "all" => Some(Quantifier::All),
                _ => return None,
            },
        })
    }
}

impl Channels {
    const ONE: Self = Self {
        first: 0,
        count: 1,
        ignores_mask: true,
    };

    /// Reads `M5_NM, 16`, or a bare count.
    fn parse(text: &str) -> Option<Self> {
        let (mask, count) = text.split_once(", ").unwrap_or(("M1_NM", text));
        let quarter: usize = mask
            .trim_end_matches("_NM")
            .strip_prefix('M')?
            .parse()
            .ok()?;
        let channels = Self {
            first: 4 * quarter.checked_sub(1)?,
            count: count.parse().ok()?,
            ignores_mask: mask.ends_with("_NM"),
        };
        (channels.count > 0 && channels.first + channels.count <= 32).then_some(channels)
    }
}

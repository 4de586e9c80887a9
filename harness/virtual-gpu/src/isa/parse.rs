//! From a listing to a [`Program`]: lines, labels and the parts that all instructions share.

use std::collections::HashMap;

use super::operand::whole_register;
use super::{
    Action, Alu, Branch, Channels, Condition, DecodeError, Decoded, File, Instruction,
    MAX_CHANNELS, Predicate, Program, Reduction, Send, malformed, number, unmodelled,
};

/// Why a text is not a kernel's machine code.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ListingError {
    /// A line is neither a label nor an instruction.
    #[error("line {line} of the machine code, `{text}`: {fault}")]
    Malformed {
        /// Counted from 1.
        line: usize,
        /// The line.
        text: String,
        /// What is wrong with it.
        fault: String,
    },
    /// The code is cut short.
    #[error("the machine code has no instruction that ends a thread")]
    NoEnd,
}

/// The index of the instruction behind each label.
type Labels<'a> = HashMap<&'a str, usize>;

impl Program {
    pub fn parse(listing: &str) -> Result<Self, ListingError> {
        let mut labels = Labels::new();
        let mut lines = Vec::new();
        for (index, line) in listing.lines().enumerate() {
            let line = line.split_once("//").map_or(line, |(code, _)| code).trim();
            if let Some(label) = line.strip_suffix(':') {
                labels.insert(label, lines.len());
            } else if !line.is_empty() {
                lines.push((
                    index + 1,
                    line.split_whitespace()
                        .collect::<Vec<_>>()
                        .join(" ")
                        .replace(", ", ","),
                ));
            }
        }
        let decode_line =
            |(index, (line, text)): (usize, &(usize, String))| match decode(text, index, &labels) {
                Ok(instruction) => Ok(instruction),
                Err(DecodeError::Unmodelled(what)) => Ok(Instruction {
                    channels: Channels::default(),
                    action: Action::Unmodelled(what),
                }),
                Err(DecodeError::Malformed(fault)) => Err(ListingError::Malformed {
                    line: *line,
                    text: text.clone(),
                    fault,
                }),
            };
        let instructions = lines
            .iter()
            .enumerate()
            .map(decode_line)
            .collect::<Result<Vec<_>, _>>()?;
        if !instructions.iter().any(|instruction| {
            matches!(
                instruction.action,
                Action::Send(Send {
                    ends_thread: true,
                    ..
                })
            )
        }) {
            return Err(ListingError::NoEnd);
        }
        Ok(Self {
            instructions,
            texts: lines.into_iter().map(|(_, text)| text).collect(),
        })
    }
}

/// `(PREDICATE) MNEMONIC (COUNT|MFIRST) (CONDITION)FLAG OPERAND... {OPTIONS}`, where all but the mnemonic is optional.
pub(super) struct Line<'a> {
    pub mnemonic: &'a str,
    pub channels: Channels,
    pub condition: Option<(Condition, u32)>,
    pub operands: Vec<&'a str>,
    pub writes_accumulator: bool,
    pub ends_thread: bool,
}

impl<'a> Line<'a> {
    fn parse(text: &'a str) -> Decoded<Self> {
        let (text, options) = text
            .strip_suffix('}')
            .and_then(|text| text.split_once('{'))
            .unwrap_or((text, ""));
        let mut words = text.split_whitespace().peekable();
        let mut channels = Channels::default();
        if let Some(guard) = words.next_if(|word| word.starts_with('(')) {
            for part in guard.trim_matches(['(', ')']).split('&') {
                match part {
                    "W" => channels.ignores_mask = true,
                    _ => channels.predicate = Some(predicate(part)?),
                }
            }
        }
        let Some(mnemonic) = words.next() else {
            return malformed("there is no instruction");
        };
        if let Some((count, first)) = words
            .peek()
            .and_then(|word| word.trim_matches(['(', ')']).split_once("|M"))
        {
            (channels.count, channels.first) =
                (number::<u8>(count)?.into(), number::<u8>(first)?.into());
            if !channels.count.is_power_of_two()
                || channels.first + channels.count > MAX_CHANNELS as u32
            {
                return malformed(format!("a thread has no channels ({count}|M{first})"));
            }
            words.next();
        }
        let mut condition = None;
        let modifier = words
            .peek()
            .and_then(|word| word.strip_prefix('(')?.split_once(')'));
        if let Some((name, register)) =
            modifier.filter(|(name, register)| name.len() == 2 && !register.is_empty())
        {
            condition = Some((Condition::parse(name)?, flag(register)?));
            words.next();
        }

        let operands = words.collect();
        let mut line = Self {
            mnemonic,
            channels,
            condition,
            operands,
            writes_accumulator: false,
            ends_thread: false,
        };
        for option in options.split_terminator(',') {
            match option {
                "AccWrEn" => line.writes_accumulator = true,
                "EOT" => line.ends_thread = true,
                // Encoding, scheduling and the scoreboard.
                "Compacted" | "NoCompact" | "Atomic" | "Switch" | "Serialize" | "NoPreempt" => {}
                _ if option.starts_with(['@', '$']) => {}
                _ => return unmodelled(format!("the instruction option {option}")),
            }
        }
        Ok(line)
    }
}

fn flag(register: &str) -> Decoded<u32> {
    match ["f0.0", "f0.1", "f1.0", "f1.1"]
        .iter()
        .position(|&name| name == register)
    {
        Some(index) => Ok(16 * index as u32),
        None => malformed(format!("`{register}` is not a flag register")),
    }
}

fn predicate(text: &str) -> Decoded<Predicate> {
    let bare = text.trim_start_matches('~');
    let (register, group) = bare.split_at_checked("f0.0".len()).unwrap_or((bare, ""));
    let flag = flag(register)?;
    let width = |kind| {
        let width: u32 = group.strip_prefix(kind)?.strip_suffix('h')?.parse().ok()?;
        (width.is_power_of_two() && width <= MAX_CHANNELS as u32).then_some(width)
    };
    let reduction = match (width(".any"), width(".all")) {
        (Some(width), _) => Reduction::Any(width),
        (_, Some(width)) => Reduction::All(width),
        _ if group.is_empty() => Reduction::None,
        _ => return unmodelled(format!("the predicate {group}")),
    };
    Ok(Predicate {
        flag,
        inverted: bare.len() < text.len(),
        reduction,
    })
}

fn decode(text: &str, index: usize, labels: &Labels) -> Decoded<Instruction> {
    let line = Line::parse(text)?;
    let action = match line.mnemonic.split_once('.').unwrap_or((line.mnemonic, "")) {
        ("nop", "") | ("sync", "nop" | "allrd" | "allwr") => Action::Nothing,
        ("sync", "bar") => Action::AwaitBarrier,
        ("send" | "sendc", unit) => Action::Send(Send::decode(&line, unit)?),
        (
            name @ ("if" | "else" | "endif" | "while" | "break" | "cont" | "join" | "jmpi" | "call"
            | "ret"),
            "",
        )
        | (name @ "goto", "" | "b") => Action::Branch(branch(name, &line.operands, index, labels)?),
        _ => Action::Compute(Alu::decode(&line)?),
    };
    Ok(Instruction {
        channels: line.channels,
        action,
    })
}

fn branch(name: &str, operands: &[&str], index: usize, labels: &Labels) -> Decoded<Branch> {
    let target = |label: &str| match labels.get(label) {
        Some(&target) => Ok(target),
        None if label.starts_with('L') => malformed(format!("there is no label {label}")),
        None => unmodelled(format!("{name} to a computed address")),
    };
    let link = |text| {
        whole_register(text, File::GENERAL)?.map_or_else(|| malformed("the link is null"), Ok)
    };
    Ok(match (name, operands) {
        ("if", [jip, _]) => Branch::If {
            otherwise: target(jip)?,
        },
        ("goto", [_, uip]) if target(uip)? <= index => Branch::Loop { head: target(uip)? },
        ("else" | "cont" | "goto", [jip, uip]) => Branch::Leave {
            skip: target(jip)?,
            resume: target(uip)?,
        },
        // UIP names the loop's `while`, and the channels resume behind it.
        ("break", [jip, uip]) => Branch::Leave {
            skip: target(jip)?,
            resume: target(uip)? + 1,
        },
        ("endif" | "join", [jip]) => Branch::Join { skip: target(jip)? },
        ("while", [jip]) => Branch::Loop { head: target(jip)? },
        ("jmpi", [label]) => Branch::Jump {
            target: target(label)?,
        },
        ("call", [register, label]) => Branch::Call {
            link: link(register)?,
            target: target(label)?,
        },
        ("ret", [register]) => Branch::Return {
            link: link(register)?,
        },
        _ => {
            return malformed(format!(
                "{name} does not take {} operand(s)",
                operands.len()
            ));
        }
    })
}

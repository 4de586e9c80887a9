//! Splits one line of assembly into the fields that all instructions share.

use super::channels::{Channels, MAX_CHANNELS, Predicate, parse_flag_offset};
use super::error::{DecodeResult, malformed, parse_number, unmodelled};
use super::operation::Condition;
use super::register_file::Hardware;

/// `(PREDICATE) MNEMONIC (SIZE|MOFFSET) (CONDITION)FLAG OPERAND... {OPTIONS}`, where everything but
/// the mnemonic is optional.
pub struct Line<'a> {
    pub hardware: Hardware,
    pub mnemonic: &'a str,
    pub channels: Channels,
    pub cond_modifier: Option<CondModifier>,
    pub operands: Vec<&'a str>,
    /// `{AccWrEn}`.
    pub writes_accumulator: bool,
    /// `{EOT}`.
    pub ends_thread: bool,
}

/// A conditional modifier, such as `(lt)f0.0`.
#[derive(Clone, Copy, Debug)]
pub struct CondModifier {
    pub condition: Condition,
    /// The offset of the flag subregister.
    pub flag_offset: usize,
}

impl<'a> Line<'a> {
    pub fn parse(text: &'a str, hardware: Hardware) -> DecodeResult<Self> {
        let (text, options) = text
            .strip_suffix('}')
            .and_then(|text| text.split_once('{'))
            .unwrap_or((text, ""));
        let mut words = text.split_whitespace().peekable();
        let mut channels = Channels::default();

        let mut predicate = None;
        if let Some(word) = words.next_if(|word| word.starts_with('(')) {
            for part in without_parentheses(word).split('&') {
                match part {
                    "W" => channels.no_mask = true,
                    _ => predicate = Some(part),
                }
            }
        }

        let Some(mnemonic) = words.next() else {
            return Err(malformed("there is no instruction"));
        };

        if let Some(word) = words.peek()
            && let Some((size, offset)) = without_parentheses(word).split_once("|M")
        {
            channels.exec_size = parse_number::<u8>(size)?.into();
            channels.offset = parse_number::<u8>(offset)?.into();
            let end = channels.offset + channels.exec_size;
            if !channels.exec_size.is_power_of_two() || end > MAX_CHANNELS as u32 {
                return Err(malformed(format!(
                    "a thread has no channels ({size}|M{offset})"
                )));
            }
            words.next();
        }

        if let Some(text) = predicate {
            channels.predicate = Some(Predicate::parse(text, channels.exec_size, hardware)?);
        }

        let mut cond_modifier = None;
        if let Some(word) = words.peek()
            && let Some((name, register)) = split_cond_modifier(word)
        {
            cond_modifier = Some(CondModifier {
                condition: Condition::parse(name)?,
                flag_offset: parse_flag_offset(register, hardware)?,
            });
            words.next();
        }

        let mut line = Self {
            hardware,
            mnemonic,
            channels,
            cond_modifier,
            operands: words.collect(),
            writes_accumulator: false,
            ends_thread: false,
        };
        for option in options.split_terminator(',') {
            line.apply_option(option)?;
        }
        Ok(line)
    }

    fn apply_option(&mut self, option: &str) -> DecodeResult<()> {
        match option {
            "AccWrEn" => self.writes_accumulator = true,
            "EOT" => self.ends_thread = true,
            // Encoding, scheduling and the software scoreboard do not affect the emulator.
            "Compacted" | "NoCompact" | "Atomic" | "Switch" | "Serialize" | "NoPreempt" => {}
            "NoAccSBSet" | "Fwd" => {}
            _ if option.starts_with('$') || option.contains('@') => {}
            // The whole extended descriptor is a surface's handle, and the line has src1's length.
            "ExBSO" => {}
            _ => return Err(unmodelled(format!("the instruction option {option}"))),
        }
        Ok(())
    }
}

fn without_parentheses(word: &str) -> &str {
    word.trim_matches(['(', ')'])
}

/// Splits `(lt)f0.0` into `lt` and `f0.0`. A condition has two letters, which tells it from the
/// `(sat)` before a destination.
fn split_cond_modifier(word: &str) -> Option<(&str, &str)> {
    let (name, register) = word.strip_prefix('(')?.split_once(')')?;
    if name.len() == 2 && !register.is_empty() {
        Some((name, register))
    } else {
        None
    }
}

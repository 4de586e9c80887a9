//! Small pieces of English that many messages share.

use std::fmt::Display;
use std::ops::RangeInclusive;

use regex_lite::Regex;
use zediff_reference::Launch;

/// Puts a count before a noun, as in "1 group" and "2 groups".
pub fn counted(count: impl Display, noun: &str) -> String {
    let count = count.to_string();
    let ending = if count == "1" {
        ""
    } else if noun.ends_with("ch") || noun.ends_with("ss") {
        "es"
    } else {
        "s"
    };
    format!("{count} {noun}{ending}")
}

/// Joins the items with `separator` between them.
pub fn joined(items: impl IntoIterator<Item: Display>, separator: &str) -> String {
    items
        .into_iter()
        .map(|item| item.to_string())
        .collect::<Vec<_>>()
        .join(separator)
}

/// Lists names in backquotes, as in "`a`, `b`, `c`".
pub fn quoted(names: impl IntoIterator<Item: Display>) -> String {
    joined(names.into_iter().map(|name| format!("`{name}`")), ", ")
}

/// Returns a command line that a shell reads back as these words.
pub fn shell_line(words: impl IntoIterator<Item: AsRef<str>>) -> String {
    let quoter = shlex::Quoter::new().allow_nul(true);
    joined(
        words
            .into_iter()
            .filter_map(|word| quoter.quote(word.as_ref()).map(String::from).ok()),
        " ",
    )
}

/// Describes a range, as in "3" or "3 to 7".
pub fn range(range: &RangeInclusive<usize>) -> String {
    if range.start() == range.end() {
        range.start().to_string()
    } else {
        format!("{} to {}", range.start(), range.end())
    }
}

/// Describes a launch, as in "2 groups of 9" or "4 x 2 groups of 8 x 8".
pub fn launch(launch: &Launch) -> String {
    let sides = |extent: [u32; 3]| joined(&extent[..launch.dimensions as usize], " x ");
    format!(
        "{} of {}",
        counted(sides(launch.groups), "group"),
        sides(launch.group_size)
    )
}

/// Replaces every character that a terminal would act on, except for newlines and tabs.
pub fn printable(text: &str) -> String {
    let shown = |character: char| match character {
        '\r' => None,
        '\n' | '\t' => Some(character),
        _ if character.is_control() => Some(char::REPLACEMENT_CHARACTER),
        _ => Some(character),
    };
    text.chars().filter_map(shown).collect()
}

/// Joins the items with commas, in lines of about this width. There is always at least one line.
pub fn filled(items: impl Iterator<Item = String>, width: usize) -> Vec<String> {
    let mut lines = vec![String::new()];
    for item in items {
        match lines.last_mut() {
            Some(line) if line.is_empty() => *line = item,
            Some(line) if line.len() + item.len() < width => *line += &format!(", {item}"),
            _ => lines.push(item),
        }
    }
    lines
}

/// Writes text as a C string literal. Escapes are octal, because a hexadecimal one would swallow
/// the digits after it. `?` is escaped because it could start a trigraph.
pub fn c_string(text: &str) -> String {
    let escaped = text.bytes().map(|byte| match byte {
        b'\n' => "\\n".to_owned(),
        b'"' | b'\\' | b'?' => format!("\\{}", char::from(byte)),
        b' '..=b'~' => char::from(byte).to_string(),
        _ => format!("\\{byte:03o}"),
    });
    format!("\"{}\"", escaped.collect::<String>())
}

/// Compiles a regular expression that is written in zediff's own source.
pub fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is valid")
}

/// Returns a C++ name as its author wrote it, and any other name unchanged.
pub fn demangled(name: &str) -> String {
    if name.starts_with("_Z")
        && let Ok(symbol) = cpp_demangle::Symbol::new(name)
        && let Ok(demangled) = symbol.demangle()
    {
        return demangled;
    }
    name.to_owned()
}

//! Small pieces of English that many messages share.

use std::fmt::Display;
use std::ops::RangeInclusive;

use zediff_reference::Launch;

/// "1 group", "2 groups".
pub fn counted(count: impl Display, noun: &str) -> String {
    let count = count.to_string();
    format!("{count} {noun}{}", if count == "1" { "" } else { "s" })
}

/// The items with `separator` between them.
pub fn joined(items: impl IntoIterator<Item: Display>, separator: &str) -> String {
    items
        .into_iter()
        .map(|item| item.to_string())
        .collect::<Vec<_>>()
        .join(separator)
}

/// "`a`, `b`, `c`".
pub fn quoted(names: impl IntoIterator<Item: Display>) -> String {
    joined(names.into_iter().map(|name| format!("`{name}`")), ", ")
}

/// A command line that a shell reads back as these words.
pub fn shell_line(words: impl IntoIterator<Item: AsRef<str>>) -> String {
    let quoter = shlex::Quoter::new().allow_nul(true);
    joined(
        words
            .into_iter()
            .filter_map(|word| quoter.quote(word.as_ref()).map(String::from).ok()),
        " ",
    )
}

/// "3", "3 to 7".
pub fn range(run: &RangeInclusive<usize>) -> String {
    if run.start() == run.end() {
        run.start().to_string()
    } else {
        format!("{} to {}", run.start(), run.end())
    }
}

/// "2 groups of 9", "4 x 2 groups of 8 x 8".
pub fn launch(launch: &Launch) -> String {
    let sides = |extent: [u32; 3]| joined(&extent[..launch.dimensions as usize], " x ");
    format!(
        "{} of {}",
        counted(sides(launch.groups), "group"),
        sides(launch.group_size)
    )
}

/// The text with nothing left in it that a terminal would act on, lines and tabs aside.
pub fn printable(text: &str) -> String {
    let shown = |character: char| match character {
        '\r' => None,
        '\n' | '\t' => Some(character),
        _ => Some(if character.is_control() {
            char::REPLACEMENT_CHARACTER
        } else {
            character
        }),
    };
    text.chars().filter_map(shown).collect()
}

/// The items with commas between them, on at least one line, and on as many of about this width as it takes.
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

/// A literal for C. An octal escape, unlike a hexadecimal one, ends by itself. `?` could start a trigraph.
pub fn c_string(text: &str) -> String {
    let escaped = text.bytes().map(|byte| match byte {
        b'\n' => "\\n".to_owned(),
        b'"' | b'\\' | b'?' => format!("\\{}", char::from(byte)),
        b' '..=b'~' => char::from(byte).to_string(),
        _ => format!("\\{byte:03o}"),
    });
    format!("\"{}\"", escaped.collect::<String>())
}

/// A name from C++ as its author wrote it, and any other as it is.
pub fn demangled(name: &str) -> String {
    let symbol = cpp_demangle::Symbol::new(name)
        .ok()
        .filter(|_| name.starts_with("_Z"));
    symbol
        .and_then(|symbol| symbol.demangle().ok())
        .unwrap_or_else(|| name.to_owned())
}

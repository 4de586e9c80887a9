//! Small pieces of English that many messages share.

use std::fmt::Display;

/// "1 group", "2 groups".
pub fn counted(count: impl Display, noun: &str) -> String {
    let count = count.to_string();
    format!("{count} {noun}{}", if count == "1" { "" } else { "s" })
}

/// The items with `separator` between them.
pub fn joined(items: impl IntoIterator<Item: Display>, separator: &str) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(separator)
}

/// "`a`, `b`, `c`".
pub fn quoted(names: impl IntoIterator<Item: Display>) -> String {
    joined(names.into_iter().map(|name| format!("`{name}`")), ", ")
}

/// A command line that a shell reads back as these words.
pub fn shell_line(words: impl IntoIterator<Item: AsRef<str>>) -> String {
    let quoter = shlex::Quoter::new().allow_nul(true);
    joined(words.into_iter().filter_map(|word| quoter.quote(word.as_ref()).map(String::from).ok()), " ")
}

//! The files that a case reads, found without reading any of them.

use std::path::{Path, PathBuf};

use toml::Value;

use crate::source::SourceFile;

/// Lists every file that some string in the case names. This works even if the case has errors.
pub fn named_files(case: &Path) -> Vec<PathBuf> {
    // A pipe can be read only once.
    if !case.is_file() {
        return Vec::new();
    }
    let Ok(source) = SourceFile::read(case) else {
        return Vec::new();
    };
    let Ok(table) = source.text.parse() else {
        return Vec::new();
    };

    let folder = case.parent().unwrap_or(case);
    let mut files = Vec::new();
    let mut pending = vec![Value::Table(table)];
    while let Some(value) = pending.pop() {
        match value {
            Value::Table(table) => pending.extend(table.into_iter().map(|(_, value)| value)),
            Value::Array(values) => pending.extend(values),
            Value::String(name) => files.push(folder.join(name)),
            _ => {}
        }
    }
    files.retain(|file| file.is_file());
    files
}

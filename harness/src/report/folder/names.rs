//! Names the folder of each case's report.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::path::Path;

use crate::results::CASE_FILE;

/// The longest part of a name. Two parts and a number fit in a file name's 255 bytes.
const MAX_PART_BYTES: usize = 100;

/// Hands out folder names that are all different, and safe as one component of a path.
#[derive(Default)]
pub struct Names {
    taken: HashSet<String>,
}

impl Names {
    /// Keeps every report out of the folder with this name.
    pub fn reserve(&mut self, name: &OsStr) {
        self.taken.insert(name.to_string_lossy().into_owned());
    }

    /// Names a report after its case file. If that name is taken, the name of the case's folder is
    /// put before it, and then a number after it.
    pub fn for_case(&mut self, path: &Path) -> String {
        // A report's own case, when it is run again, must not overwrite that report.
        let first_choice = if path.ends_with(CASE_FILE) {
            parent_and_stem(path)
        } else {
            sanitize(path.file_stem())
        };
        if self.taken.insert(first_choice.clone()) {
            return first_choice;
        }

        let second_choice = parent_and_stem(path);
        let mut name = second_choice.clone();
        let mut number = self.taken.len();
        while !self.taken.insert(name.clone()) {
            number += 1;
            name = format!("{second_choice}-{number}");
        }
        name
    }
}

/// Names the folder of a program's launch. Such names sort in the order of the launches.
pub fn name_for_launch(number: u64, kernel: &str) -> String {
    format!("{number:06}-{}", sanitize(Some(kernel.as_ref())))
}

fn parent_and_stem(path: &Path) -> String {
    let absolute = std::path::absolute(path).unwrap_or_default();
    let parent = sanitize(absolute.parent().and_then(Path::file_name));
    let stem = sanitize(path.file_stem());
    format!("{parent}-{stem}")
}

/// Shortens a name, and replaces everything but letters, digits and hyphens with underscores.
fn sanitize(name: Option<&OsStr>) -> String {
    let name = name.map_or("case".into(), OsStr::to_string_lossy);
    let mut sanitized = String::new();
    for (offset, character) in name.char_indices() {
        if offset >= MAX_PART_BYTES {
            break;
        }
        let is_safe = character.is_alphanumeric() || character == '-';
        sanitized.push(if is_safe { character } else { '_' });
    }
    sanitized
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_distinct_and_stay_inside_the_output_folder() {
        let mut names = Names::default();
        let paths = [
            "/a/sum.toml",
            "/b/sum.toml",
            "/c/b/sum.toml",
            "/a/...toml",
            "/a/x `y`\n.toml",
            "/sum/case.toml",
        ];
        let names = paths.map(|path| names.for_case(Path::new(path)));
        assert_eq!(
            names,
            ["sum", "b-sum", "b-sum-3", "__", "x__y__", "sum-case"]
        );
    }
}

//! A finding's folder: a case that needs nothing outside it, and the story in words.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::fs;
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use super::{CaseResult, Finding, terminal};
use crate::fault::Fault;
use crate::words;

pub const CASE_FILE: &str = "case.toml";
const STORY_FILE: &str = "report.txt";
/// Two of these and a number fit in a file name's 255 bytes.
const MAX_NAME_BYTES: usize = 100;

/// Hands out folder names, no two alike, that are safe as one part of a path.
#[derive(Default)]
pub struct Names {
    taken: HashSet<String>,
}

impl Names {
    pub fn for_case(&mut self, path: &Path) -> String {
        let stem = safe(path.file_stem());
        let with_parent = || {
            let whole = std::path::absolute(path).unwrap_or_default();
            format!("{}-{stem}", safe(whole.parent().and_then(Path::file_name)))
        };
        // A report's own case, when it is run again, must not overwrite that report.
        let first = if path.ends_with(CASE_FILE) { with_parent() } else { stem.clone() };
        if self.taken.insert(first.clone()) {
            return first;
        }
        let second = with_parent();
        let numbered = (self.taken.len() + 1..).map(|number| format!("{second}-{number}"));
        std::iter::once(second.clone()).chain(numbered).find(|name| self.taken.insert(name.clone())).unwrap_or(first)
    }
}

fn safe(name: Option<&OsStr>) -> String {
    let name = name.map_or("case".into(), OsStr::to_string_lossy);
    let kept = |character: char| if character.is_alphanumeric() || character == '-' { character } else { '_' };
    let fitting = name.char_indices().take_while(|&(at, _)| at < MAX_NAME_BYTES);
    fitting.map(|(_, character)| kept(character)).collect()
}

/// Writes the report of a result's finding, and gives its folder back.
pub fn write(folder: &Path, result: &CaseResult, finding: &Finding) -> Result<PathBuf, Fault> {
    let failed = |why: String| Fault::new(format!("cannot write the report to {}: {why}", folder.display()));
    let written = finding.case.write().map_err(|rejection| failed(words::joined(rejection.faults, "\n")))?;
    let story = terminal::story(result, finding);

    let source = finding.source.as_ref().map(|(language, source)| (format!("source.{}", language.extension()), source));
    let files = (written.attachments.iter().map(|(name, bytes)| (name.as_str(), bytes.as_slice())))
        .chain(source.iter().map(|(name, source)| (name.as_str(), source.text.as_bytes())))
        .chain([(STORY_FILE, story.as_bytes()), (CASE_FILE, written.toml.as_bytes())]);
    fs::create_dir_all(folder)
        .and_then(|()| files.into_iter().try_for_each(|(name, bytes)| replace(folder, name, bytes)))
        .map_err(|error| failed(error.to_string()).remedy("give --out another folder"))?;
    Ok(folder.to_owned())
}

/// The file appears whole or not at all.
fn replace(folder: &Path, name: &str, bytes: &[u8]) -> io::Result<()> {
    let mut file = tempfile::Builder::new().permissions(fs::Permissions::from_mode(0o666)).tempfile_in(folder)?;
    file.write_all(bytes)?;
    file.persist(folder.join(name))?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_distinct_and_stay_inside_the_output_folder() {
        let mut names = Names::default();
        let paths = ["/a/sum.toml", "/b/sum.toml", "/c/b/sum.toml", "/a/...toml", "/a/x `y`\n.toml", "/sum/case.toml"];
        let names = paths.map(|path| names.for_case(Path::new(path)));
        assert_eq!(names, ["sum", "b-sum", "b-sum-3", "__", "x__y__", "sum-case"]);
    }
}

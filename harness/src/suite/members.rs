//! The case files that a command line stands for.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use crate::fault::{Fault, Rejection};
use crate::report::folder;

/// One case of a run.
pub struct Member {
    pub path: PathBuf,
    /// The user named this file, and not a folder above it.
    pub is_named: bool,
    /// Of its report's folder. No two members share one.
    pub report_name: String,
}

/// Files in the order given, and the cases of each folder in the order of their paths.
pub fn find_cases(paths: &[PathBuf]) -> Result<Vec<Member>, Rejection> {
    let named: HashSet<&PathBuf> = paths.iter().collect();
    let each = paths.iter().map(|path| if path.is_dir() { cases_below(path) } else { Ok(vec![path.clone()]) });
    let (mut seen, mut names) = (HashSet::new(), folder::Names::default());
    let distinct = Rejection::gather(each)?.into_iter().flatten().filter(|path| seen.insert(path.clone()));
    let member = |path: PathBuf| Member { is_named: named.contains(&path), report_name: names.for_case(&path), path };
    Ok(distinct.map(member).collect())
}

fn cases_below(folder: &Path) -> Result<Vec<PathBuf>, Rejection> {
    let is_case = |path: &Path| path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("toml"));
    let mut cases = Vec::new();
    for entry in WalkDir::new(folder).follow_links(true).sort_by_file_name() {
        match entry {
            Ok(entry) if is_case(entry.path()) && entry.file_type().is_file() => cases.push(entry.into_path()),
            Ok(_) => {}
            // What a link back up leads to is listed already.
            Err(error) if error.loop_ancestor().is_some() => {}
            // What cannot be read may hide cases, so it gets a result that says so.
            Err(error) => cases.extend(error.path().filter(|path| is_case(path) || path.is_dir()).map(Path::to_owned)),
        }
    }
    if cases.is_empty() {
        let fault = Fault::new(format!("there are no cases in {}", folder.display()));
        return Err(fault.remedy("a case is a file whose name ends in .toml").into());
    }
    Ok(cases)
}

//! The case files that a command line stands for.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

use super::CasePath;
use crate::diagnostic::{Diagnostic, Rejection};
use crate::report::folder;
use crate::results::CASE_FILE;

pub struct Found {
    pub members: Vec<CasePath>,
    /// The folders of reports that were left out, other than this run's output folder.
    pub earlier_outputs: Vec<PathBuf>,
}

/// Files in the order given, and the cases of each folder in the order of their paths. Reports go to `out`.
pub fn find_cases(paths: &[PathBuf], out: &Path) -> Result<Found, Rejection> {
    let mut search = Search {
        out: out.canonicalize().ok(),
        holds_only_reports: HashMap::new(),
        left_out: Vec::new(),
    };
    let each = paths.iter().map(|path| {
        if path.is_dir() {
            search.cases_below(path)
        } else {
            Ok(vec![path.clone()])
        }
    });
    let mut cases: Vec<PathBuf> = Rejection::gather(each)?.into_iter().flatten().collect();
    let mut seen = HashSet::new();
    cases.retain(|path| seen.insert(path.clone()));

    let mut names = folder::Names::default();
    if let Some(out) = &search.out {
        // No report may replace one whose case is part of this run.
        for case in cases
            .iter()
            .filter(|case| case.ends_with(CASE_FILE))
            .flat_map(fs::canonicalize)
        {
            if let Some(report) = case
                .strip_prefix(out)
                .ok()
                .and_then(|rest| rest.iter().next())
            {
                names.reserve(report);
            }
        }
    }
    let named: HashSet<&PathBuf> = paths.iter().collect();
    let member = |path: PathBuf| CasePath {
        is_named: named.contains(&path),
        report_name: names.for_case(&path),
        path,
    };
    Ok(Found {
        members: cases.into_iter().map(member).collect(),
        earlier_outputs: search.left_out,
    })
}

struct Search {
    /// The output folder, if it exists.
    out: Option<PathBuf>,
    holds_only_reports: HashMap<PathBuf, bool>,
    left_out: Vec<PathBuf>,
}

impl Search {
    fn cases_below(&mut self, folder: &Path) -> Result<Vec<PathBuf>, Rejection> {
        let mut cases = Vec::new();
        let walk = WalkDir::new(folder)
            .follow_links(true)
            .sort_by_file_name()
            .into_iter();
        for entry in walk.filter_entry(|entry| entry.depth() == 0 || !self.is_left_out(entry)) {
            match entry {
                Ok(entry) if is_case(entry.path()) && entry.file_type().is_file() => {
                    cases.push(entry.into_path())
                }
                Ok(_) => {}
                // What a link back up leads to is listed already.
                Err(error) if error.loop_ancestor().is_some() => {}
                // An editor's lock is a hidden link that leads nowhere.
                Err(error) if error.depth() > 0 && error.path().is_some_and(is_hidden) => {}
                // What cannot be read may hide cases, so it gets a result that says so.
                Err(error) => cases.extend(
                    error
                        .path()
                        .filter(|path| is_case(path) || path.is_dir())
                        .map(Path::to_owned),
                ),
            }
        }
        if cases.is_empty() {
            let diagnostic = Diagnostic::new(format!("there are no cases in {}", folder.display()));
            let remedy = "a case is a file whose name ends in .toml; hidden files and reports count only when named";
            return Err(diagnostic.remedy(remedy).into());
        }
        Ok(cases)
    }

    /// A report is left out where a run put it. One that the user has put among other cases is a case.
    fn is_left_out(&mut self, entry: &DirEntry) -> bool {
        if is_hidden(entry.path()) {
            return true;
        }
        if !entry.file_type().is_dir() || !folder::is_report(entry.path()) {
            return false;
        }
        let Some(parent) = entry.path().parent() else {
            return false;
        };
        let is_among_reports = *self
            .holds_only_reports
            .entry(parent.to_owned())
            .or_insert_with(|| holds_only_reports(parent));
        let is_parent_named = entry.depth() == 1;
        if is_among_reports && is_parent_named {
            return false;
        }
        if self.out.is_some() && parent.canonicalize().ok() == self.out {
            return true;
        }
        if is_among_reports && !self.left_out.iter().any(|known| known == parent) {
            self.left_out.push(parent.to_owned());
        }
        is_among_reports
    }
}

/// Files that are no cases, such as summaries, do not count.
fn holds_only_reports(folder: &Path) -> bool {
    let paths = fs::read_dir(folder)
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path());
    let mut visible = paths.filter(|path| !is_hidden(path));
    visible.all(|path| {
        if path.is_dir() {
            folder::is_report(&path)
        } else {
            !is_case(&path)
        }
    })
}

fn is_case(path: &Path) -> bool {
    path.extension()
        .is_some_and(|extension| extension.eq_ignore_ascii_case("toml"))
}

fn is_hidden(path: &Path) -> bool {
    path.file_name()
        .is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
}

//! The case files that a command line stands for.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

use super::CasePath;
use crate::diagnostic::{Diagnostic, Rejection};
use crate::report::folder;
use crate::results::CASE_FILE;

pub struct FoundCases {
    pub cases: Vec<CasePath>,
    /// The folders of reports that were left out, other than this run's output folder.
    pub earlier_outputs: Vec<PathBuf>,
}

/// Lists files in the order given, and the cases of each folder in the order of their paths.
/// `out` is the folder that reports go to.
pub fn find_cases(arguments: &[PathBuf], out: &Path) -> Result<FoundCases, Rejection> {
    let mut search = Search {
        out: out.canonicalize().ok(),
        holds_only_reports: HashMap::new(),
        left_out: Vec::new(),
    };
    let lists = arguments.iter().map(|argument| {
        if argument.is_dir() {
            search.cases_below(argument)
        } else {
            Ok(vec![argument.clone()])
        }
    });
    let mut paths = Rejection::gather(lists)?.concat();
    let mut seen = HashSet::new();
    paths.retain(|path| seen.insert(path.clone()));

    let mut report_names = folder::Names::default();
    if let Some(out) = &search.out {
        // No report may replace one whose case is part of this run.
        for path in &paths {
            if path.ends_with(CASE_FILE)
                && let Ok(path) = path.canonicalize()
                && let Ok(within_out) = path.strip_prefix(out)
                && let Some(report) = within_out.iter().next()
            {
                report_names.reserve(report);
            }
        }
    }

    let named: HashSet<&PathBuf> = arguments.iter().collect();
    let mut cases = Vec::new();
    for path in paths {
        cases.push(CasePath {
            is_named: named.contains(&path),
            report_name: report_names.for_case(&path),
            path,
        });
    }
    Ok(FoundCases {
        cases,
        earlier_outputs: search.left_out,
    })
}

/// A walk through folders that leaves out hidden files and the reports of earlier runs.
struct Search {
    /// The output folder, if it exists.
    out: Option<PathBuf>,
    /// A cache of [`holds_only_reports`].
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
                // A link to a folder above leads to cases that are listed already.
                Err(error) if error.loop_ancestor().is_some() => {}
                // An editor's lock is a hidden link that leads nowhere.
                Err(error) if error.depth() > 0 && error.path().is_some_and(is_hidden) => {}
                // What cannot be read may hide cases, so it gets a result that says so.
                Err(error) => {
                    if let Some(path) = error.path()
                        && (is_case(path) || path.is_dir())
                    {
                        cases.push(path.to_owned());
                    }
                }
            }
        }
        if cases.is_empty() {
            let diagnostic = Diagnostic::new(format!("there are no cases in {}", folder.display()));
            let remedy = "a case is a file whose name ends in .toml; hidden files and reports \
                          count only when named";
            return Err(diagnostic.remedy(remedy).into());
        }
        Ok(cases)
    }

    /// A report is left out where a run put it. One that the user has moved among other cases
    /// counts as a case.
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

/// Whether a folder has no cases outside reports. Other files, such as summaries, do not count.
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

//! A finding's folder, which needs nothing outside it.

use std::collections::{BTreeMap, HashSet};
use std::error::Error;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use sha2::{Digest, Sha256};

use super::machine::Scrubber;
use super::{diff, issue, repro, terminal};
use crate::case::{Case, Language};
use crate::device::Stage;
use crate::diagnostic::Diagnostic;
use crate::opencl_c::Printable;
use crate::oracle::DecidedBy;
use crate::results::CASE_FILE;
use crate::results::{CaseResult, Finding};
use crate::{atomic_file, text};

const LIST_FILE: &str = ".files";
const OWNER_FILE: &str = ".owner";
pub const STORY_FILE: &str = "report.txt";
pub const PICTURE_FILE: &str = "diff.svg";
pub const ISSUE_FILE: &str = "issue.md";
/// Two of these and a number fit in a file name's 255 bytes.
const MAX_NAME_BYTES: usize = 100;

/// Hands out folder names, no two alike, that are safe as one part of a path.
#[derive(Default)]
pub struct Names {
    taken: HashSet<String>,
}

impl Names {
    /// Keeps every report out of the folder with this name.
    pub fn reserve(&mut self, name: &OsStr) {
        self.taken.insert(name.to_string_lossy().into_owned());
    }

    pub fn for_case(&mut self, path: &Path) -> String {
        let stem = safe(path.file_stem());
        let with_parent = || {
            let whole = std::path::absolute(path).unwrap_or_default();
            format!("{}-{stem}", safe(whole.parent().and_then(Path::file_name)))
        };
        // A report's own case, when it is run again, must not overwrite that report.
        let first = if path.ends_with(CASE_FILE) {
            with_parent()
        } else {
            stem.clone()
        };
        if self.taken.insert(first.clone()) {
            return first;
        }
        let second = with_parent();
        let numbered = (self.taken.len() + 1..).map(|number| format!("{second}-{number}"));
        std::iter::once(second.clone())
            .chain(numbered)
            .find(|name| self.taken.insert(name.clone()))
            .unwrap_or(first)
    }
}

fn safe(name: Option<&OsStr>) -> String {
    let name = name.map_or("case".into(), OsStr::to_string_lossy);
    let kept = |character: char| {
        if character.is_alphanumeric() || character == '-' {
            character
        } else {
            '_'
        }
    };
    let fitting = name
        .char_indices()
        .take_while(|&(at, _)| at < MAX_NAME_BYTES);
    fitting.map(|(_, character)| kept(character)).collect()
}

/// The files of a report, by their paths within it.
#[derive(Default)]
pub struct Files(BTreeMap<String, Arc<Vec<u8>>>);

impl Files {
    pub fn add(&mut self, name: &str, contents: impl Into<Vec<u8>>) {
        self.share(name, &Arc::new(contents.into()));
    }

    pub fn share(&mut self, name: &str, contents: &Arc<Vec<u8>>) {
        self.0.insert(name.to_owned(), Arc::clone(contents));
    }

    fn add_case(&mut self, folder: &str, case: &Case) -> Result<(), String> {
        let written = case
            .write()
            .map_err(|rejection| text::joined(rejection.diagnostics, "\n"))?;
        written
            .attachments
            .iter()
            .for_each(|(name, bytes)| self.share(&format!("{folder}{name}"), bytes));
        self.add(&format!("{folder}{CASE_FILE}"), written.toml);
        Ok(())
    }

    /// Enough to run the case again.
    fn essential(result: &CaseResult, finding: &Finding, scrub: &Scrubber) -> Result<Self, String> {
        let mut files = Self::default();
        files.add_case("", &finding.case)?;
        files.add(STORY_FILE, scrub.prose(&terminal::story(result, finding)));
        Ok(files)
    }

    fn of(result: &CaseResult, finding: &Finding) -> Result<Self, Box<dyn Error>> {
        let scrub = Scrubber::for_this_machine();
        let mut files = Self::essential(result, finding, &scrub)?;
        files.add_case("original/", &finding.original)?;
        if let Some((language, source)) = &finding.source {
            files.add(
                &format!("source.{}", language.extension()),
                source.text.as_str(),
            );
        }
        let (assessment, code) = (
            finding.assessment(&result.assessment),
            &finding.case.kernel.code,
        );
        let is_built = assessment.decided_by == DecidedBy::Device(Stage::Run);
        let log = if is_built {
            finding.artifacts.log.clone()
        } else {
            text::joined(
                assessment
                    .diagnostics
                    .iter()
                    .map(|diagnostic| &diagnostic.message),
                "\n",
            )
        };
        files.add("build.log", scrub.prose(&log));
        let device = result
            .device
            .as_ref()
            .filter(|_| assessment.decided_by != DecidedBy::Case);
        let versions = device
            .iter()
            .flat_map(|device| &device.versions)
            .map(|(name, version)| format!("{name} {version}\n"));
        let described = device
            .map(|device| format!("{}\n", device.description))
            .unwrap_or_default();
        files.add(
            "versions.txt",
            scrub.prose(&format!(
                "zediff {}\n{described}{}",
                env!("CARGO_PKG_VERSION"),
                text::joined(versions, "")
            )),
        );

        let mut c_text = None;
        if let Some(reproducer) = &finding.reproducer {
            files.add("kernel.spv", reproducer.program.module.binary());
            files.add("kernel.spvasm", reproducer.program.module.to_assembly());
            let mut entries: Vec<&str> = reproducer
                .calls
                .iter()
                .map(|call| call.entry.as_str())
                .collect();
            entries.sort_unstable();
            entries.dedup();
            let as_c = Printable::new(
                reproducer.program.module.binary(),
                &reproducer.spec_constants,
            )
            .and_then(|it| it.render(&entries));
            files.add(
                "kernel.cl",
                as_c.as_ref().map_or_else(
                    |why| format!("// {}\n", text::c_string(&why.to_string())),
                    |it| it.text.clone(),
                ),
            );
            repro::write(result, finding, reproducer, as_c.as_ref().ok(), &mut files)?;
            c_text = as_c.ok().map(|rendering| rendering.text);
        } else if code.language != Language::LlvmBitcode
            && let Ok(source) = code.text.read(&code.span)
        {
            files.add(
                &format!("kernel.{}", code.language.extension()),
                source.text.as_str(),
            );
        }
        match (
            &result.assessment.evidence.recording,
            &finding.artifacts.machine_code,
        ) {
            (Some(recording), _) => files.add("machine-code.rec", recording.text()),
            (_, code) if code.is_empty() => {}
            (_, code) if finding.case.kernel.recording.is_some() => {
                files.add("machine-code.rec", &code[..])
            }
            (_, code) => files.add("machine-code.bin", &code[..]),
        }
        if let Some((map, device)) = finding.map.as_ref().zip(device) {
            files.add(
                PICTURE_FILE,
                diff::draw(
                    map,
                    &format!("on {}: {}", device.id, terminal::kind(device)),
                )?,
            );
        }
        let names: Vec<_> = files.0.keys().cloned().collect();
        files.add(
            ISSUE_FILE,
            issue::write(result, finding, c_text.as_deref(), &names, &scrub)?,
        );
        Ok(files)
    }

    fn save(&self, folder: &Path) -> io::Result<()> {
        // What an earlier report left would be taken for part of this one. Whatever else is there is the user's.
        let earlier = fs::read_to_string(folder.join(LIST_FILE)).unwrap_or_default();
        let is_inside = |name: &&str| {
            Path::new(name)
                .components()
                .all(|part| matches!(part, Component::Normal(_)))
        };
        for stale in earlier
            .lines()
            .filter(|name| !self.0.contains_key(*name))
            .filter(is_inside)
        {
            let _ = fs::remove_file(folder.join(stale));
        }
        fs::create_dir_all(folder.join("original"))?;
        let save = |name: &str, bytes: &[u8]| {
            atomic_file::replace(&folder.join(name), |file| file.write_all(bytes))
        };
        save(LIST_FILE, text::joined(self.0.keys(), "\n").as_bytes())?;
        self.0
            .iter()
            .try_for_each(|(name, bytes)| save(name, bytes))
    }
}

/// Whether this folder is a report, even one that was copied without its hidden files.
pub fn is_report(folder: &Path) -> bool {
    let has = |name: &str| folder.join(name).is_file();
    has(OWNER_FILE) || has(CASE_FILE) && has(STORY_FILE) && has(ISSUE_FILE)
}

/// Writes the report of a result's finding, and gives its folder: `wanted`, unless that holds what must not be replaced.
/// `inputs` are the files that the case reads.
pub fn write(
    wanted: &Path,
    result: &CaseResult,
    finding: &Finding,
    inputs: &[PathBuf],
) -> Result<PathBuf, Diagnostic> {
    let failed = |why: &dyn Error| {
        Diagnostic::new(format!(
            "cannot write the report to {}: {why}",
            wanted.display()
        ))
    };
    let files = Files::of(result, finding).map_err(|error| failed(&*error))?;
    let claimed = claim(wanted, &owner(result), &files, inputs);
    let saved = claimed.and_then(|(folder, _turn)| files.save(&folder).map(|()| folder));
    saved.map_err(|error| failed(&error).remedy("make room, or give --out another folder"))
}

/// Writes the case alone, in case zediff is killed while it shrinks. An earlier report is better, and stays.
pub fn write_first(wanted: &Path, result: &CaseResult, finding: &Finding) -> Option<PathBuf> {
    if wanted.exists() {
        return None;
    }
    // Any failure comes again with the whole report, which tells of it.
    let files = Files::essential(result, finding, &Scrubber::for_this_machine()).ok()?;
    let (folder, _turn) = claim(wanted, &owner(result), &files, &[]).ok()?;
    files.save(&folder).ok().map(|()| folder)
}

/// Removes what [`write_first`] wrote.
pub fn discard_first(folder: &Path) {
    // What stays is still a true report.
    let _ = fs::remove_dir_all(folder);
}

/// A hash of the case's path and the device, which marks a report's folder as theirs without naming them.
fn owner(result: &CaseResult) -> String {
    let case = result
        .path
        .canonicalize()
        .unwrap_or_else(|_| result.path.clone());
    hex::encode(&Sha256::digest(format!("{case:?} {:?}", result.device_id()))[..4])
}

/// A folder that no other run gives to another case or device, and a lock that keeps two reports from mixing in it.
fn claim(
    wanted: &Path,
    owner: &str,
    files: &Files,
    inputs: &[PathBuf],
) -> io::Result<(PathBuf, File)> {
    let mut folder = wanted.to_owned();
    loop {
        let mark = folder.join(OWNER_FILE);
        fs::create_dir_all(&folder)?;
        if !would_replace_users_file(&folder, files, inputs)? {
            atomic_file::create(&mark, owner)?;
            if fs::read_to_string(&mark)? == owner {
                let turn = File::options().write(true).open(mark)?;
                // A file system with no locks is no reason to lose a report.
                let _ = turn.lock();
                return Ok((folder, turn));
            }
        }
        folder.as_mut_os_string().push(format!("-{owner}"));
    }
}

fn would_replace_users_file(folder: &Path, files: &Files, inputs: &[PathBuf]) -> io::Result<bool> {
    let whole = folder.canonicalize()?;
    let holds_input = inputs
        .iter()
        .flat_map(|input| input.canonicalize())
        .any(|input| input.starts_with(&whole));
    let has_namesake = files.0.keys().any(|name| folder.join(name).exists());
    Ok(holds_input || has_namesake && !folder.join(OWNER_FILE).exists())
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

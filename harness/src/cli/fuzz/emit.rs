//! `zediff fuzz --emit`: writing a campaign's cases into a folder, and running none on a device.

use std::path::Path;
use std::{fs, io};

use super::numbers::KernelNumbers;
use crate::atomic_file;
use crate::case::Case;
use crate::cli::console::{Console, Stream};
use crate::diagnostic::{Diagnostic, Rejection};
use crate::oracle::{Oracle, Settings};
use crate::report::terminal;
use crate::results::CASE_FILE;
use crate::suite::{Campaign, KernelSource};
use crate::text;
use crate::verdict::Status;

pub fn run(
    campaign: &Campaign,
    numbers: &KernelNumbers,
    settings: Settings,
    folder: &Path,
) -> Result<Status, Rejection> {
    let oracle = Oracle::new(settings);
    let mut status = Status::Clean;
    let mut written = 0_u64;
    while let Some(number) = numbers.take() {
        // A case that gives no mutant makes way for the next.
        while let Some(recipe) = campaign.recipe(number) {
            match (recipe.make(number, &oracle), &recipe.source) {
                (Ok(kernel), _) => {
                    let name = recipe.path(number).report_name;
                    for (index, case) in kernel.cases.iter().enumerate() {
                        let suffix = if index == 0 {
                            String::new()
                        } else {
                            format!("-{index}")
                        };
                        write(case, folder, &format!("{name}{suffix}"))?;
                        written += 1;
                    }
                    break;
                }
                (Err(rejection), KernelSource::Parent(parent)) => {
                    campaign.retire(parent);
                    status = status.max(rejection.verdict.status());
                    let reason = text::joined(&rejection.diagnostics, "; ");
                    let note = format!("{} is not mutated: {reason}", parent.display());
                    Console::new(Stream::Error).print(&terminal::note("warning", &note));
                }
                (Err(rejection), KernelSource::Generator(..)) => return Err(rejection),
            }
        }
    }
    Console::new(Stream::Output).print(&format!(
        "wrote {} of seed {} to {}\n",
        text::counted(written, "case"),
        campaign.seed,
        folder.display()
    ));
    // As in a campaign, a case that cannot be mutated is skipped, unless it is wrongly written.
    let is_skipped = status == Status::Incomplete && written > 0;
    Ok(if is_skipped { Status::Clean } else { status })
}

/// Writes a case as one file, or as a folder if it needs more.
fn write(case: &Case, parent: &Path, name: &str) -> Result<(), Rejection> {
    let written = case.write()?;
    let (folder, file_name) = if written.attachments.is_empty() {
        (parent.to_owned(), format!("{name}.toml"))
    } else {
        (parent.join(name), CASE_FILE.to_owned())
    };
    let mut files = vec![(file_name.as_str(), written.toml.as_bytes())];
    files.extend(
        written
            .attachments
            .iter()
            .map(|it| (it.name.as_str(), &it.contents[..])),
    );

    for (name, contents) in files {
        let path = folder.join(name);
        write_file(&path, contents).map_err(|error| {
            Diagnostic::new(format!("cannot write {}: {error}", path.display()))
                .remedy("give --emit another folder")
        })?;
    }
    Ok(())
}

fn write_file(path: &Path, contents: &[u8]) -> io::Result<()> {
    if let Some(folder) = path.parent() {
        fs::create_dir_all(folder)?;
    }
    atomic_file::replace(path, |file| file.write_all(contents))
}

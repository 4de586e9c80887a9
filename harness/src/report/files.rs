//! The files of one report, which are collected in memory and then saved together.

use std::collections::BTreeMap;
use std::fs;
use std::io;
use std::path::{Component, Path};
use std::sync::Arc;

use crate::{atomic_file, text};

/// Lists the files that zediff wrote to a folder, to tell them from those that the user added.
const LIST_FILE: &str = ".files";

/// The contents of each file, by its path within the report.
#[derive(Default)]
pub struct Files(BTreeMap<String, Arc<Vec<u8>>>);

impl Files {
    /// Adds a file, in place of any earlier one with this name.
    pub fn add(&mut self, name: &str, contents: impl Into<Vec<u8>>) {
        self.add_shared(name, &Arc::new(contents.into()));
    }

    /// Adds a file without copying its contents, which may be a large buffer.
    pub fn add_shared(&mut self, name: &str, contents: &Arc<Vec<u8>>) {
        self.0.insert(name.to_owned(), Arc::clone(contents));
    }

    /// Lists the names of the files in alphabetical order.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    /// Writes the files to a folder, in place of the report that it held before.
    pub fn save(&self, folder: &Path) -> io::Result<()> {
        self.remove_stale_files(folder);
        for name in self.names() {
            fs::create_dir_all(folder.join(name).parent().unwrap_or(folder))?;
        }

        let list = text::joined(self.names(), "\n");
        save_file(&folder.join(LIST_FILE), list.as_bytes())?;
        for (name, contents) in &self.0 {
            save_file(&folder.join(name), contents)?;
        }
        Ok(())
    }

    /// Removes the files that only an earlier report had, since a reader would take them for part
    /// of this one. Anything else in the folder belongs to the user, and stays.
    fn remove_stale_files(&self, folder: &Path) {
        let earlier_list = fs::read_to_string(folder.join(LIST_FILE)).unwrap_or_default();
        for name in earlier_list.lines() {
            if !self.0.contains_key(name) && stays_inside_folder(name) {
                let _ = fs::remove_file(folder.join(name));
            }
        }
    }
}

fn stays_inside_folder(name: &str) -> bool {
    Path::new(name)
        .components()
        .all(|component| matches!(component, Component::Normal(_)))
}

fn save_file(path: &Path, contents: &[u8]) -> io::Result<()> {
    atomic_file::replace(path, |file| file.write_all(contents))
}

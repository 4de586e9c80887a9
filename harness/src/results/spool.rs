//! The results of a run. They wait in a temporary file, so that memory does not grow with the
//! suite.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;

use serde::{Serialize, Serializer};

use super::SummaryEntry;

/// Takes the results of cases in any order, and gives them back in the order of their positions.
pub struct ResultSpool {
    file: Option<File>,
    file_len: u64,
    slots: BTreeMap<u64, Slot>,
}

/// Where the results of one case are kept, as JSON.
enum Slot {
    InFile {
        offset: u64,
        len: usize,
    },
    /// A full disk must not cost a result.
    InMemory(Box<str>),
}

impl ResultSpool {
    pub fn new() -> Self {
        Self {
            file: tempfile::tempfile().ok(),
            file_len: 0,
            slots: BTreeMap::new(),
        }
    }

    /// Stores the results of the case at this position in the run, in place of any earlier ones.
    pub fn add(&mut self, position: u64, entries: &[SummaryEntry]) {
        let json = serde_json::to_string(entries).unwrap_or_default();
        let offset = self.file_len;
        let slot = if let Some(file) = &self.file
            && file.write_all_at(json.as_bytes(), offset).is_ok()
        {
            self.file_len += json.len() as u64;
            Slot::InFile {
                offset,
                len: json.len(),
            }
        } else {
            Slot::InMemory(json.into())
        };
        self.slots.insert(position, slot);
    }

    /// Changes the results at this position, if there are any.
    pub fn amend(&mut self, position: u64, change: impl FnOnce(&mut Vec<SummaryEntry>)) {
        if let Some(Ok(mut entries)) = self.slots.get(&position).map(|slot| self.read(slot)) {
            change(&mut entries);
            self.add(position, &entries);
        }
    }

    /// Lists all the results. Those that cannot be read back become one that did not run.
    pub fn entries(&self) -> impl Iterator<Item = SummaryEntry> {
        self.slots.values().flat_map(|slot| match self.read(slot) {
            Ok(entries) => entries,
            Err(error) => {
                let message = format!("a result cannot be read back: {error}");
                vec![SummaryEntry::not_run(Path::new("?"), None, &message)]
            }
        })
    }

    fn read(&self, slot: &Slot) -> io::Result<Vec<SummaryEntry>> {
        match slot {
            Slot::InMemory(json) => Ok(serde_json::from_str(json)?),
            Slot::InFile { offset, len } => {
                let mut bytes = vec![0; *len];
                if let Some(file) = &self.file {
                    file.read_exact_at(&mut bytes, *offset)?;
                }
                let json = str::from_utf8(&bytes).map_err(io::Error::other)?;
                Ok(serde_json::from_str(json)?)
            }
        }
    }
}

impl Serialize for ResultSpool {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.entries())
    }
}

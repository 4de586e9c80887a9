//! The results of a run, in any order of arrival. They wait on disk, so that memory does not grow with the suite.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;

use serde::{Serialize, Serializer};

use super::SummaryEntry;

pub struct Ledger {
    spool: Option<File>,
    spooled: u64,
    slots: BTreeMap<u64, Slot>,
}

/// The results of one case.
enum Slot {
    Spooled {
        at: u64,
        len: usize,
    },
    /// A full disk must not cost a result.
    Held(Box<[u8]>),
}

impl Ledger {
    pub fn new() -> Self {
        Self {
            spool: tempfile::tempfile().ok(),
            spooled: 0,
            slots: BTreeMap::new(),
        }
    }

    /// Cases are listed in the order of their places. The entries replace any that the place had.
    pub fn add(&mut self, place: u64, entries: &[SummaryEntry]) {
        let (bytes, at) = (
            serde_json::to_vec(entries).unwrap_or_default(),
            self.spooled,
        );
        let slot = if self
            .spool
            .as_ref()
            .is_some_and(|spool| spool.write_all_at(&bytes, at).is_ok())
        {
            self.spooled += bytes.len() as u64;
            Slot::Spooled {
                at,
                len: bytes.len(),
            }
        } else {
            Slot::Held(bytes.into())
        };
        self.slots.insert(place, slot);
    }

    pub fn entries(&self) -> impl Iterator<Item = SummaryEntry> {
        let lost = |error| {
            SummaryEntry::not_run(
                Path::new("?"),
                None,
                &format!("a result cannot be read back: {error}"),
            )
        };
        self.slots
            .values()
            .flat_map(move |slot| self.read(slot).unwrap_or_else(|error| vec![lost(error)]))
    }

    fn read(&self, slot: &Slot) -> io::Result<Vec<SummaryEntry>> {
        Ok(match *slot {
            Slot::Held(ref bytes) => serde_json::from_slice(bytes)?,
            Slot::Spooled { at, len } => {
                let mut bytes = vec![0; len];
                self.spool
                    .iter()
                    .try_for_each(|spool| spool.read_exact_at(&mut bytes, at))?;
                serde_json::from_slice(&bytes)?
            }
        })
    }
}

impl Serialize for Ledger {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.entries())
    }
}

//! The results of a run. They wait in a temporary file, so that memory does not grow with the
//! suite.
//!
//! The file holds the results of each case as JSON. A program can launch millions of kernels, so
//! the index is in the file too, as one table for each block of positions. The first block that
//! has results stays in memory, so that a short run needs no file.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;

use serde::{Serialize, Serializer};

use super::SummaryEntry;

const BLOCK_LEN: u64 = 256;

/// A row of a table: the offset and the length of the JSON. An empty row is all zeros.
type Row = [[u8; 8]; 2];
const ROW_BYTES: u64 = size_of::<Row>() as u64;

/// Takes the results of cases in any order, and gives them back in the order of their positions.
pub struct ResultSpool {
    file: Option<File>,
    file_len: u64,
    /// For each block that has results, the offset of its table, if that is in the file.
    tables: BTreeMap<u64, Option<u64>>,
    /// The JSON that is not in the file, by position. A full disk must not cost a result.
    unwritten: BTreeMap<u64, String>,
}

impl ResultSpool {
    pub fn new() -> Self {
        Self {
            file: None,
            file_len: 0,
            tables: BTreeMap::new(),
            unwritten: BTreeMap::new(),
        }
    }

    /// Stores the results of the case at this position in the run, in place of any earlier ones.
    pub fn add(&mut self, position: u64, entries: &[SummaryEntry]) {
        let json = serde_json::to_string(entries).unwrap_or_default();
        if self.write(position, &json).is_some() {
            self.unwritten.remove(&position);
        } else {
            self.unwritten.insert(position, json);
        }
    }

    /// Changes the results at this position, if there are any.
    pub fn amend(&mut self, position: u64, change: impl FnOnce(&mut Vec<SummaryEntry>)) {
        if let Ok(Some(mut entries)) = self.read(position) {
            change(&mut entries);
            self.add(position, &entries);
        }
    }

    /// Lists all the results. Those that cannot be read back become one that did not run.
    pub fn entries(&self) -> impl Iterator<Item = SummaryEntry> {
        let blocks = self.tables.keys();
        let positions = blocks.flat_map(|block| (0..BLOCK_LEN).map(move |i| block * BLOCK_LEN + i));
        positions.flat_map(|position| match self.read(position) {
            Ok(entries) => entries.unwrap_or_default(),
            Err(error) => {
                let message = format!("a result cannot be read back: {error}");
                vec![SummaryEntry::not_run(Path::new("?"), None, &message)]
            }
        })
    }

    fn write(&mut self, position: u64, json: &str) -> Option<()> {
        let block = position / BLOCK_LEN;
        if !self.tables.contains_key(&block) {
            let is_first_block = self.tables.is_empty();
            if self.file.is_none() && !is_first_block {
                self.file = tempfile::tempfile().ok();
            }
            let table = self.append(&[0; (BLOCK_LEN * ROW_BYTES) as usize]);
            self.tables.insert(block, table);
        }
        let row_offset = self.row_offset(position)?;
        let offset = self.append(json.as_bytes())?;
        let row: Row = [offset, json.len() as u64].map(u64::to_le_bytes);
        let file = self.file.as_ref()?;
        file.write_all_at(row.as_flattened(), row_offset).ok()
    }

    /// Returns the offset of the bytes, if they could be written.
    fn append(&mut self, bytes: &[u8]) -> Option<u64> {
        let offset = self.file_len;
        self.file.as_ref()?.write_all_at(bytes, offset).ok()?;
        self.file_len += bytes.len() as u64;
        Some(offset)
    }

    fn row_offset(&self, position: u64) -> Option<u64> {
        let table = self.tables.get(&(position / BLOCK_LEN)).copied()??;
        Some(table + position % BLOCK_LEN * ROW_BYTES)
    }

    fn read(&self, position: u64) -> io::Result<Option<Vec<SummaryEntry>>> {
        if let Some(json) = self.unwritten.get(&position) {
            return Ok(Some(serde_json::from_str(json)?));
        }
        let (Some(file), Some(row_offset)) = (&self.file, self.row_offset(position)) else {
            return Ok(None);
        };
        let mut row = Row::default();
        file.read_exact_at(row.as_flattened_mut(), row_offset)?;
        let [offset, len] = row.map(u64::from_le_bytes);
        if len == 0 {
            return Ok(None);
        }
        let mut bytes = vec![0; len as usize];
        file.read_exact_at(&mut bytes, offset)?;
        let json = str::from_utf8(&bytes).map_err(io::Error::other)?;
        Ok(Some(serde_json::from_str(json)?))
    }
}

impl Serialize for ResultSpool {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.entries())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn add(spool: &mut ResultSpool, position: u64, name: &str) {
        let entry = SummaryEntry::not_run(Path::new(name), None, "");
        spool.add(position, &[entry]);
    }

    fn names(spool: &ResultSpool) -> Vec<String> {
        spool.entries().map(|entry| entry.case).collect()
    }

    #[test]
    fn results_come_back_in_order_whether_or_not_they_were_written() {
        let mut spool = ResultSpool::new();
        add(&mut spool, u64::MAX, "last");
        add(&mut spool, BLOCK_LEN, "replaced");
        add(&mut spool, 0, "first");

        // A second handle that only reads stands for a full disk.
        let writable = spool.file.take().unwrap();
        let descriptor = std::os::fd::AsRawFd::as_raw_fd(&writable);
        spool.file = File::open(format!("/proc/self/fd/{descriptor}")).ok();
        add(&mut spool, BLOCK_LEN, "third");
        add(&mut spool, 5 * BLOCK_LEN, "fourth");
        assert_eq!(spool.unwritten.len(), 3);

        spool.file = Some(writable);
        add(&mut spool, BLOCK_LEN - 1, "second");
        spool.amend(0, |entries| entries[0].case += " again");
        spool.amend(1, |_| panic!("there is nothing to change"));
        let expected = ["first again", "second", "third", "fourth", "last"];
        assert_eq!(names(&spool), expected);
    }
}

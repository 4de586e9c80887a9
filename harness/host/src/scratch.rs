//! The one folder that holds all the temporary files of a run.

use std::fs::{self, File, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, io, thread};

use crate::{Shortage, disk};

const PREFIX: &str = "zediff-run-";
/// This file is created once the folder is locked. A folder that has the file and is not locked has
/// been abandoned.
const MARKER: &str = "in-use";
const REMOVAL_ATTEMPTS: usize = 5;
const REMOVAL_PAUSE: Duration = Duration::from_millis(50);

/// A folder below `TMPDIR`, which is removed when this is dropped.
#[derive(Debug)]
pub struct Scratch {
    path: PathBuf,
    _lock: File,
}

impl Scratch {
    /// Creates the folder. It also removes the folders of runs whose processes were all killed at
    /// once.
    pub fn create() -> Result<Self, Shortage> {
        let parent = user_temp_dir();
        remove_abandoned(&parent);
        Self::create_in(&parent).map_err(disk::shortage_from_io_error)
    }

    fn create_in(parent: &Path) -> io::Result<Self> {
        // The folder will hold the user's kernels, so nobody else may read it.
        let private = Permissions::from_mode(0o700);
        let folder = tempfile::Builder::new()
            .prefix(PREFIX)
            .permissions(private)
            .tempdir_in(parent)?;
        let lock = File::open(&folder)?;
        // Where there are no locks, no other run can tell that the folder is abandoned, so it gets
        // no marker.
        if lock.lock().is_ok() {
            File::create(folder.path().join(MARKER))?;
        }
        Ok(Self {
            path: folder.keep(),
            _lock: lock,
        })
    }

    /// The folder's absolute path.
    pub fn path(&self) -> &Path {
        &self.path
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        remove(&self.path);
    }
}

/// The temporary folder as the user knows it, even in a process whose `TMPDIR` is inside a scratch
/// folder.
pub fn user_temp_dir() -> PathBuf {
    let temp_dir = env::temp_dir();
    let scratch = temp_dir.ancestors().find(|folder| has_scratch_name(folder));
    scratch
        .and_then(Path::parent)
        .unwrap_or(&temp_dir)
        .to_owned()
}

/// Removes a folder in which a process that has just been killed may still make a last file.
pub fn remove(folder: &Path) {
    for _ in 0..REMOVAL_ATTEMPTS {
        if fs::remove_dir_all(folder).is_ok() || !folder.exists() {
            return;
        }
        thread::sleep(REMOVAL_PAUSE);
    }
}

fn has_scratch_name(path: &Path) -> bool {
    path.file_name()
        .is_some_and(|name| name.as_encoded_bytes().starts_with(PREFIX.as_bytes()))
}

fn remove_abandoned(parent: &Path) {
    let Ok(entries) = fs::read_dir(parent) else {
        return;
    };
    for entry in entries.flatten() {
        if is_abandoned(&entry) {
            // The next run tries again to remove whatever stays.
            let _ = fs::remove_dir_all(entry.path());
        }
    }
}

fn is_abandoned(entry: &fs::DirEntry) -> bool {
    let folder = entry.path();
    has_scratch_name(&folder)
        && entry.file_type().is_ok_and(|kind| kind.is_dir())
        && folder.join(MARKER).exists()
        && File::open(&folder).is_ok_and(|lock| lock.try_lock().is_ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_abandoned_folders_are_removed() {
        let parent = tempfile::tempdir().unwrap();
        let live = Scratch::create_in(parent.path()).unwrap();
        let abandoned = parent.path().join(format!("{PREFIX}abandoned"));
        let unmarked = parent.path().join(format!("{PREFIX}of-the-user"));
        fs::create_dir(&abandoned).unwrap();
        fs::create_dir(&unmarked).unwrap();
        fs::write(abandoned.join(MARKER), "").unwrap();

        remove_abandoned(parent.path());
        assert!(live.path().exists());
        assert!(unmarked.exists());
        assert!(!abandoned.exists());
    }
}

//! Files that appear whole or not at all.

use std::fs::{File, Permissions};
use std::io::{self, BufWriter, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use rustix::fs::{AtFlags, CWD, Mode, OFlags};
use tempfile::{Builder, TempPath};

/// The umask is applied to this, as for any new file.
const MODE: u32 = 0o666;

/// Writes the file, in place of any that exists.
pub fn replace(
    path: &Path,
    write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> io::Result<()> {
    Ok(write_temporary(path, write)?.persist(path)?)
}

/// Writes the file, unless it exists already.
pub fn create(path: &Path, contents: &str) -> io::Result<()> {
    match write_temporary(path, |file| file.write_all(contents.as_bytes()))?.persist_noclobber(path)
    {
        Err(failure) if failure.error.kind() != io::ErrorKind::AlreadyExists => Err(failure.error),
        _ => Ok(()),
    }
}

/// Writes a temporary file beside `path`. It has no name until it is complete, so a process that is
/// killed leaves nothing behind.
fn write_temporary(
    path: &Path,
    write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> io::Result<TempPath> {
    let folder = Path::new(".").join(path.parent().unwrap_or(path));
    let flags = OFlags::TMPFILE | OFlags::WRONLY | OFlags::CLOEXEC;
    let Ok(unnamed) = rustix::fs::open(&folder, flags, Mode::from_raw_mode(MODE)).map(File::from)
    else {
        // Some file systems, such as NFS, have no files without names.
        let named = Builder::new()
            .permissions(Permissions::from_mode(MODE))
            .tempfile_in(folder)?;
        fill(named.as_file(), write)?;
        return Ok(named.into_temp_path());
    };
    fill(&unnamed, write)?;
    let handle = format!("/proc/self/fd/{}", unnamed.as_raw_fd());
    let give_name = |name: &Path| {
        Ok(rustix::fs::linkat(
            CWD,
            &handle,
            CWD,
            name,
            AtFlags::SYMLINK_FOLLOW,
        )?)
    };
    Ok(Builder::new().make_in(folder, give_name)?.into_temp_path())
}

fn fill(file: &File, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    let mut sink = BufWriter::new(file);
    write(&mut sink)?;
    sink.flush()
}

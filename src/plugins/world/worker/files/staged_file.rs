//! A file's next content, kept beside it until it is whole.

use std::fs::{File, Permissions};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, CWD, linkat};
use tempfile::{Builder, TempPath};

const PREFIX: &str = ".dsh-";

/// It is removed when dropped. Where it can do without a name, it is removed by a kill too.
pub struct StagedFile<'a> {
    pub file: File,
    folder: &'a Path,
    name: Option<TempPath>,
}

impl<'a> StagedFile<'a> {
    /// The umask narrows `mode`, as it would for any new file.
    pub fn new(folder: &'a Path, mode: u32) -> io::Result<Self> {
        if let Some(file) = nameless(folder, mode) {
            return Ok(Self { file, folder, name: None });
        }
        let mode = Permissions::from_mode(mode);
        let (file, name) =
            Builder::new().prefix(PREFIX).permissions(mode).tempfile_in(folder)?.into_parts();
        Ok(Self { file, folder, name: Some(name) })
    }

    /// A passing name, from which it can be moved into place.
    pub fn into_name(self) -> io::Result<TempPath> {
        if let Some(name) = self.name {
            return Ok(name);
        }
        let from = handle(&self.file);
        let link = |name: &Path| Ok(linkat(CWD, &from, CWD, name, AtFlags::SYMLINK_FOLLOW)?);
        Ok(Builder::new().prefix(PREFIX).make_in(self.folder, link)?.into_temp_path())
    }
}

fn handle(file: &File) -> PathBuf {
    format!("/proc/self/fd/{}", file.as_raw_fd()).into()
}

/// Not every file system has these, and it takes `/proc` to name one later.
#[cfg(target_os = "linux")]
fn nameless(folder: &Path, mode: u32) -> Option<File> {
    use std::os::unix::fs::OpenOptionsExt;
    let file = File::options().write(true).mode(mode).custom_flags(libc::O_TMPFILE).open(folder);
    file.ok().filter(|file| handle(file).exists())
}

#[cfg(not(target_os = "linux"))]
fn nameless(_: &Path, _: u32) -> Option<File> {
    None
}

//! Reaches a path without following a link. The store's worker is not confined, and a command may
//! put a link in any folder's place at any moment.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Component, Path};

use rustix::fs::{self, AtFlags, CWD, Dir, FileType, Mode, OFlags, Stat};
use rustix::io::{Errno, Result};

const FOLDER: OFlags = OFlags::DIRECTORY.union(OFlags::NOFOLLOW).union(OFlags::CLOEXEC);
/// Passing through a folder takes no right to list it.
#[cfg(target_os = "linux")]
const PASSAGE: OFlags = FOLDER.union(OFlags::PATH);
#[cfg(not(target_os = "linux"))]
const PASSAGE: OFlags = FOLDER;

/// A name in a folder that is open.
pub struct Place {
    pub parent: OwnedFd,
    pub name: OsString,
}

impl Place {
    /// `path` is absolute. A link on the way is [`Errno::NOTDIR`] or [`Errno::LOOP`].
    pub fn of(path: &Path) -> Result<Self> {
        let mut parent = fs::openat(CWD, "/", PASSAGE, Mode::empty())?;
        for part in path.parent().unwrap_or(path).components() {
            match part {
                Component::RootDir => {}
                Component::Normal(name) => {
                    parent = fs::openat(&parent, name, PASSAGE, Mode::empty())?
                }
                _ => return Err(Errno::INVAL),
            }
        }
        Ok(Self { parent, name: path.file_name().unwrap_or(".".as_ref()).to_owned() })
    }

    pub fn stat(&self) -> Result<Stat> {
        stat_in(&self.parent, &self.name)
    }

    /// It does not wait for a FIFO that has taken the file's place.
    pub fn open_file(&self) -> Result<File> {
        let flags = OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
        fs::openat(&self.parent, &self.name, flags, Mode::empty()).map(File::from)
    }

    pub fn open_folder(&self) -> Result<OwnedFd> {
        open_folder_in(&self.parent, &self.name)
    }

    pub fn read_link(&self) -> Result<Vec<u8>> {
        Ok(fs::readlinkat(&self.parent, &self.name, Vec::new())?.into_bytes())
    }

    /// Makes a file that only its owner can read.
    pub fn create_file(&self) -> Result<File> {
        let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
        fs::openat(&self.parent, &self.name, flags, Mode::RUSR | Mode::WUSR).map(File::from)
    }

    pub fn create_link(&self, target: Vec<u8>) -> Result<()> {
        fs::symlinkat(OsString::from_vec(target), &self.parent, &self.name)
    }

    pub fn create_folder(&self) -> Result<()> {
        fs::mkdirat(&self.parent, &self.name, Mode::RWXU)
    }

    pub fn remove_file(&self) -> Result<()> {
        fs::unlinkat(&self.parent, &self.name, AtFlags::empty())
    }

    pub fn remove_folder(&self) -> Result<()> {
        fs::unlinkat(&self.parent, &self.name, AtFlags::REMOVEDIR)
    }

    /// Refuses to replace anything.
    pub fn move_to(&self, target: &Self) -> Result<()> {
        if target.stat().is_ok() {
            return Err(Errno::EXIST);
        }
        fs::renameat(&self.parent, &self.name, &target.parent, &target.name)
    }

    pub fn set_folder_mode(&self, bits: u16) -> Result<()> {
        match self.open_folder() {
            Ok(folder) => fs::fchmod(folder, mode(bits)),
            // A closed folder cannot be opened. A link would have given another error.
            Err(Errno::ACCESS) => {
                fs::chmodat(&self.parent, &self.name, mode(bits), AtFlags::empty())
            }
            Err(error) => Err(error),
        }
    }

    /// Where root restores another user's project, the files must stay that user's.
    pub fn give_to_owner_of(&self, model: &Stat) {
        if rustix::process::geteuid().is_root() {
            let user = Some(fs::Uid::from_raw(model.st_uid));
            let group = Some(fs::Gid::from_raw(model.st_gid));
            // Some file systems have no owners.
            let _ = fs::chownat(&self.parent, &self.name, user, group, AtFlags::SYMLINK_NOFOLLOW);
        }
    }
}

/// `None` if nothing is there, or the way there is not all folders.
pub fn stat(path: &Path) -> Result<Option<Stat>> {
    match Place::of(path).and_then(|place| place.stat()) {
        Ok(found) => Ok(Some(found)),
        Err(Errno::NOENT | Errno::NOTDIR | Errno::LOOP) => Ok(None),
        Err(error) => Err(error),
    }
}

pub fn stat_in(folder: impl AsFd, name: &OsStr) -> Result<Stat> {
    fs::statat(folder, name, AtFlags::SYMLINK_NOFOLLOW)
}

pub fn open_folder_in(folder: impl AsFd, name: &OsStr) -> Result<OwnedFd> {
    fs::openat(folder, name, FOLDER, Mode::empty())
}

/// In order. It stops at one more than `most`.
pub fn names_in(folder: impl AsFd, most: usize) -> Result<Vec<OsString>> {
    let mut names = Vec::new();
    for entry in Dir::read_from(folder)? {
        let entry = entry?;
        let name = entry.file_name().to_bytes();
        if name != b"." && name != b".." {
            names.push(OsStr::from_bytes(name).to_owned());
        }
        if names.len() > most {
            break;
        }
    }
    names.sort_unstable();
    Ok(names)
}

pub fn type_of(stat: &Stat) -> FileType {
    FileType::from_raw_mode(stat.st_mode)
}

pub fn bits_of(stat: &Stat) -> u16 {
    (stat.st_mode & 0o7777) as _
}

pub fn mode(bits: u16) -> Mode {
    Mode::from_raw_mode(bits as _)
}

/// All that tells whether a file has changed without reading it. Times are in nanoseconds.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Stamp {
    pub size: u64,
    pub modified: i64,
    pub changed: i64,
    pub inode: u64,
}

const SECOND: i64 = 1_000_000_000;

impl Stamp {
    pub fn of(stat: &Stat) -> Self {
        let nanoseconds = |seconds: i64, rest: i64| seconds.wrapping_mul(SECOND).wrapping_add(rest);
        Self {
            size: stat.st_size as _,
            modified: nanoseconds(stat.st_mtime as _, stat.st_mtime_nsec as _),
            changed: nanoseconds(stat.st_ctime as _, stat.st_ctime_nsec as _),
            inode: stat.st_ino as _,
        }
    }

    /// The stamp to remember for what was read after `since`. A file that changed within the
    /// clock's tick of then could change again with the same times, so its stamp will match none.
    pub fn to_remember(self, since: i64) -> Self {
        let counts_only_seconds = self.changed % SECOND == 0;
        let tick = if counts_only_seconds { 2 * SECOND } else { SECOND / 50 };
        if self.changed + tick > since { Self { changed: 0, ..self } } else { self }
    }

    /// Whether at most its mode, its name or its links differ.
    pub fn has_content_of(self, other: Self) -> bool {
        Self { changed: other.changed, ..self } == other
    }
}

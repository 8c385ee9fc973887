//! The system calls themselves. None follows a link, in any part of its path.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::os::fd::OwnedFd;
use std::os::unix::fs::FileExt;
use std::path::Path;

use rustix::fs::{self, Access, AtFlags, Dir, FileType, Mode, OFlags, Stat, Timespec, Timestamps};
use rustix::io::Errno;
use serde_json::{Value, json};

use super::{FileAction, MOST_BYTES, WriteOptions};

/// On Linux a folder can be passed through without the right to list it.
#[cfg(target_os = "linux")]
const PASSING: OFlags = OFlags::PATH;
#[cfg(not(target_os = "linux"))]
const PASSING: OFlags = OFlags::RDONLY;

/// A name, and the folder that holds it.
struct Entry<'a> {
    folder: OwnedFd,
    name: &'a OsStr,
}

impl<'a> Entry<'a> {
    fn at(path: &'a Path) -> io::Result<Self> {
        let flags = PASSING | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        let mut folder = fs::open("/", flags, Mode::empty())?;
        for name in path.parent().into_iter().flatten().skip(1) {
            folder = fs::openat(&folder, name, flags, Mode::empty())?;
        }
        Ok(Self { folder, name: path.file_name().unwrap_or(".".as_ref()) })
    }

    fn stat(&self) -> io::Result<Stat> {
        Ok(fs::statat(&self.folder, self.name, AtFlags::SYMLINK_NOFOLLOW)?)
    }

    /// For a path whose links have all been followed, so that one which is left is a loop.
    fn stat_target(&self) -> io::Result<Stat> {
        let stat = self.stat()?;
        if kind_of(&stat) == FileType::Symlink { Err(Errno::LOOP.into()) } else { Ok(stat) }
    }

    /// Opening a device can itself do something, and a pipe would never end.
    fn open(&self, flags: OFlags, mode: Mode) -> io::Result<File> {
        let kind = self.stat().map_or(FileType::RegularFile, |stat| kind_of(&stat));
        if !matches!(kind, FileType::RegularFile | FileType::Directory | FileType::Symlink) {
            return Err(Errno::NOTSUP.into());
        }
        let wary = OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
        Ok(fs::openat(&self.folder, self.name, flags | wary, mode)?.into())
    }

    fn read(&self, position: u64, length: usize) -> io::Result<Vec<u8>> {
        let mut file = self.open(OFlags::RDONLY, Mode::empty())?;
        file.seek(SeekFrom::Start(position))?;
        let mut bytes = Vec::new();
        file.take(length.min(MOST_BYTES) as u64).read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    fn write(&self, options: WriteOptions, data: &[u8]) -> io::Result<()> {
        let mut flags = OFlags::WRONLY;
        flags.set(OFlags::CREATE, options.create);
        flags.set(OFlags::EXCL, options.exclusive);
        flags.set(OFlags::TRUNC, options.truncate);
        flags.set(OFlags::APPEND, options.position.is_none());
        let mut file = self.open(flags, mode_of(options.mode))?;
        match options.position {
            Some(position) => file.write_all_at(data, position),
            None => file.write_all(data),
        }
    }

    /// Each name, in order, with the bits of a mode that give its kind.
    fn list(&self) -> io::Result<Value> {
        let folder = self.open(OFlags::RDONLY | OFlags::DIRECTORY, Mode::empty())?;
        let mut names = Vec::new();
        for entry in Dir::read_from(&folder)? {
            let entry = entry?;
            let name = entry.file_name();
            if name == c"." || name == c".." {
                continue;
            }
            let mut kind = entry.file_type();
            if kind == FileType::Unknown {
                kind = kind_of(&fs::statat(&folder, name, AtFlags::SYMLINK_NOFOLLOW)?);
            }
            names.push((name.to_string_lossy().into_owned(), kind.as_raw_mode()));
        }
        names.sort_unstable();
        Ok(json!(names))
    }
}

/// `path`, and any second path of the action, is absolute and has no `..`.
pub fn perform(path: &Path, action: FileAction, data: &[u8]) -> io::Result<(Value, Vec<u8>)> {
    let entry = Entry::at(path)?;
    let Entry { folder, name } = &entry;
    let mut value = Value::Null;
    match action {
        FileAction::Read { position, length } => return Ok((value, entry.read(position, length)?)),
        FileAction::Stat => value = described(&entry.stat_target()?),
        FileAction::StatLink => value = described(&entry.stat()?),
        FileAction::Access(wanted) => {
            let wanted = Access::from_bits_truncate((wanted & 0o7) as _);
            fs::accessat(folder, *name, wanted, AtFlags::empty())?;
        }
        FileAction::RealPath => {
            entry.stat_target()?;
            value = path.to_string_lossy().into();
        }
        FileAction::ReadLink => {
            value = fs::readlinkat(folder, *name, Vec::new())?.to_string_lossy().into();
        }
        FileAction::ReadDir => value = entry.list()?,
        FileAction::Write(options) => entry.write(options, data)?,
        FileAction::Truncate(length) => {
            entry.open(OFlags::WRONLY, Mode::empty())?.set_len(length)?
        }
        FileAction::Sync => entry.open(OFlags::RDONLY, Mode::empty())?.sync_all()?,
        FileAction::MakeDir(mode) => fs::mkdirat(folder, *name, mode_of(mode))?,
        FileAction::Unlink => fs::unlinkat(folder, *name, AtFlags::empty())?,
        FileAction::RemoveDir => fs::unlinkat(folder, *name, AtFlags::REMOVEDIR)?,
        FileAction::Rename(to) => {
            let to = Entry::at(&to)?;
            fs::renameat(folder, *name, &to.folder, to.name)?;
        }
        FileAction::Link(to) => {
            let to = Entry::at(&to)?;
            fs::linkat(folder, *name, &to.folder, to.name, AtFlags::empty())?;
        }
        FileAction::Symlink(target) => fs::symlinkat(&target, folder, *name)?,
        FileAction::Chmod(mode) => {
            let file = entry.open(OFlags::RDONLY, Mode::empty());
            fs::fchmod(
                file.or_else(|_| entry.open(OFlags::WRONLY, Mode::empty()))?,
                mode_of(mode),
            )?;
        }
        FileAction::Times(accessed, changed) => {
            let times =
                Timestamps { last_access: time_of(accessed), last_modification: time_of(changed) };
            fs::utimensat(folder, *name, &times, AtFlags::SYMLINK_NOFOLLOW)?;
        }
        FileAction::Admit { .. } | FileAction::Sql { .. } => return Err(Errno::INVAL.into()),
    }
    Ok((value, Vec::new()))
}

fn kind_of(stat: &Stat) -> FileType {
    FileType::from_raw_mode(stat.st_mode)
}

/// Without the set-id bits, which would let a file run with the user's rights for anyone.
fn mode_of(bits: u32) -> Mode {
    Mode::from_bits_truncate((bits & 0o1777) as _)
}

fn time_of(seconds: f64) -> Timespec {
    let whole = seconds.floor();
    let micros = ((seconds - whole) * 1e6).round().min(999_999.0);
    Timespec { tv_sec: whole as _, tv_nsec: (micros * 1e3) as _ }
}

fn described(stat: &Stat) -> Value {
    let millis = |seconds: f64, nanos: f64| seconds * 1e3 + nanos / 1e6;
    json!({
        "dev": stat.st_dev,
        "mode": stat.st_mode,
        "nlink": stat.st_nlink,
        "uid": stat.st_uid,
        "gid": stat.st_gid,
        "rdev": stat.st_rdev,
        "blksize": stat.st_blksize,
        "ino": stat.st_ino,
        "size": stat.st_size,
        "blocks": stat.st_blocks,
        "atimeMs": millis(stat.st_atime as f64, stat.st_atime_nsec as f64),
        "mtimeMs": millis(stat.st_mtime as f64, stat.st_mtime_nsec as f64),
        "ctimeMs": millis(stat.st_ctime as f64, stat.st_ctime_nsec as f64),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_link_that_appears_after_the_check_is_not_followed() {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap();
        std::fs::create_dir(root.join("closed")).unwrap();
        std::fs::write(root.join("closed/file"), "kept").unwrap();
        std::os::unix::fs::symlink("closed", root.join("folder")).unwrap();
        std::os::unix::fs::symlink("closed/file", root.join("file")).unwrap();
        for checked in ["folder/file", "file"] {
            let write = WriteOptions { create: true, truncate: true, ..WriteOptions::default() };
            let actions = [
                FileAction::Read { position: 0, length: 9 },
                FileAction::Write(write),
                FileAction::Truncate(0),
                FileAction::Chmod(0),
                FileAction::Stat,
            ];
            for action in actions {
                assert!(perform(&root.join(checked), action, b"lost").is_err(), "{checked}");
            }
        }
        assert_eq!(std::fs::read(root.join("closed/file")).unwrap(), b"kept");
    }
}

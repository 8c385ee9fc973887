//! Writes a file so that nothing about it changes but its content.

use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{FileExt, MetadataExt, fchown};
use std::path::Path;
use std::time::Duration;

use parking_lot::RwLock;
use rustix::fs::{XattrFlags, fgetxattr, flistxattr, fsetxattr};

use super::staged_file::StagedFile;
use super::{explain, load, version};
use crate::plugins::world::protocol::{FaultCode, WorkerFault};
use crate::seams::fs::Version;

/// Shared by the writes that are under way.
static WRITING: RwLock<()> = RwLock::new(());
const LAST_WRITE_TIME: Duration = Duration::from_secs(2);

enum Failure {
    Stale,
    Io(io::Error),
    Fault(WorkerFault),
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::Io(error)
    }
}

/// `path` has no links left in it. With no version `expected`, it must not exist.
pub fn store(path: &Path, content: &[u8], expected: Option<Version>) -> Result<(), WorkerFault> {
    let _writing = WRITING.read();
    let stored = match expected {
        Some(expected) => replace(path, content, expected),
        None => create(path, content),
    };
    let shown = path.display();
    stored.map_err(|failure| match failure {
        Failure::Stale => FaultCode::Stale.fault(format!(
            "{shown} was changed by something else just now. Read it again, then redo your change"
        )),
        Failure::Io(error) => explain(path, &error),
        Failure::Fault(fault) => fault,
    })
}

/// Lets the writes that have begun end, and holds back any other, so that the process can exit.
pub fn stop_writing() {
    std::mem::forget(WRITING.try_write_for(LAST_WRITE_TIME));
}

fn create(path: &Path, content: &[u8]) -> Result<(), Failure> {
    fs::create_dir_all(folder_of(path))?;
    let mut staged = StagedFile::new(folder_of(path), 0o666)?;
    staged.file.write_all(content)?;
    staged.file.sync_all()?;
    match staged.into_name()?.persist_noclobber(path) {
        Ok(()) => Ok(()),
        Err(failed) if failed.error.kind() == ErrorKind::AlreadyExists => Err(Failure::Stale),
        Err(failed) => Err(failed.error.into()),
    }
}

fn replace(path: &Path, content: &[u8], expected: Version) -> Result<(), Failure> {
    let unchanged = || {
        let current = load(path).map_err(Failure::Fault)?;
        current.filter(|current| version(current) == expected).ok_or(Failure::Stale)
    };
    // A rename would get round the file's mode, and so would root.
    if fs::metadata(path)?.permissions().readonly() {
        let advice = "if it is meant to change, run `chmod u+w` on it first";
        let message = format!("{} is read-only; {advice}", path.display());
        return Err(Failure::Fault(FaultCode::Denied.fault(message)));
    }
    // With `read`, opening does not wait even if a FIFO has taken the file's place.
    let file = File::options().read(true).write(true).open(path)?;
    let metadata = file.metadata()?;
    if metadata.nlink() == 1
        && let Ok(mut twin) = twin(path, &file, &metadata)
    {
        twin.file.write_all(content)?;
        // Last, since writing clears the set-id bits.
        twin.file.set_permissions(metadata.permissions())?;
        // Or a crash could leave the name on an empty file.
        twin.file.sync_all()?;
        unchanged()?;
        if twin.into_name().is_ok_and(|name| name.persist(path).is_ok()) {
            return Ok(());
        }
    }
    // It has other names, an owner that we cannot give, a closed folder or a mount of its own.
    let before = unchanged()?;
    let put = |content: &[u8]| {
        file.write_all_at(content, 0).and_then(|()| file.set_len(content.len() as u64))
    };
    Ok(put(content).or_else(|error| put(&before).and(Err(error)))?)
}

/// An empty file with the owner and the extended attributes, ACLs among them, of `original`.
fn twin<'a>(path: &'a Path, original: &File, metadata: &Metadata) -> io::Result<StagedFile<'a>> {
    let twin = StagedFile::new(folder_of(path), 0o600)?;
    fchown(&twin.file, Some(metadata.uid()), Some(metadata.gid()))?;
    let (mut names, mut value) = (vec![0; 4096], vec![0; 4096]);
    // A file system that has no attributes says so with an error.
    let listed = flistxattr(original, &mut names[..]).unwrap_or(0);
    for name in names[..listed].split(|byte| *byte == 0).filter(|name| !name.is_empty()) {
        let length = fgetxattr(original, name, &mut value[..])?;
        fsetxattr(&twin.file, name, &value[..length], XattrFlags::empty())?;
    }
    Ok(twin)
}

fn folder_of(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_change_since_loading_is_refused_even_at_the_same_size_and_time() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("file");
        fs::write(&path, "mine").unwrap();
        for expected in [Some(version(b"ours")), None] {
            assert_eq!(store(&path, b"new", expected).unwrap_err().code, FaultCode::Stale);
        }
        assert_eq!(fs::read(&path).unwrap(), b"mine");
        assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
    }
}

//! Tells which worktrees are in use. Each process that works in one holds a lock, so a crash frees it.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rustix::fs::{FlockOperation, flock};
use rustix::io::retry_on_intr;

use crate::support::file::create_folder;

pub struct WorktreeLock {
    file: File,
    path: PathBuf,
}

fn path_of(home: &Path, id: &str) -> PathBuf {
    home.join("worktrees").join(format!("{id}.lock"))
}

impl WorktreeLock {
    /// Blocks while another process has the worktree to itself. Also says whether this one now has.
    pub fn take(home: &Path, id: &str) -> io::Result<(Self, bool)> {
        let path = path_of(home, id);
        path.parent().map(create_folder).transpose()?;
        loop {
            let file = File::options().create(true).append(true).open(&path)?;
            let lock = Self { file, path: path.clone() };
            let is_alone = lock.try_alone()?;
            // Whoever we waited for may have removed the worktree, and this file with it.
            if lock.file.metadata()?.nlink() > 0 {
                return Ok((lock, is_alone));
            }
        }
    }

    /// Keeps others out if there are none, and otherwise goes on sharing. It may block as `take` does.
    pub fn try_alone(&self) -> io::Result<bool> {
        if flock(&self.file, FlockOperation::NonBlockingLockExclusive).is_ok() {
            return Ok(true);
        }
        // A conversion that fails may have given up the shared lock.
        self.share().map(|()| false)
    }

    pub fn share(&self) -> io::Result<()> {
        Ok(retry_on_intr(|| flock(&self.file, FlockOperation::LockShared))?)
    }

    /// For when the worktree has gone.
    pub fn remove(&self) {
        // An empty file that stays does no harm.
        let _ = fs::remove_file(&self.path);
    }

    pub fn is_held(home: &Path, id: &str) -> bool {
        let Ok(file) = File::open(path_of(home, id)) else { return false };
        let is_free = flock(&file, FlockOperation::NonBlockingLockExclusive).is_ok();
        let _ = flock(&file, FlockOperation::Unlock);
        !is_free
    }
}

impl Drop for WorktreeLock {
    /// Closing is not enough: a child that is being started holds a copy of the lock until it has.
    fn drop(&mut self) {
        let _ = flock(&self.file, FlockOperation::Unlock);
    }
}

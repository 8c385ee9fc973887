//! The OS holds rules to files and not to paths. This notices when the two have come apart.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

#[derive(Default)]
pub struct PathWatch(Vec<(PathBuf, CompareBy, Option<Mark>)>);

#[derive(Clone, Copy, PartialEq)]
pub enum CompareBy {
    Identity,
    /// A change to what a folder holds counts too.
    Entries,
}

/// Identifies a file. An inode's number is soon used again, so times are compared as well.
#[derive(PartialEq)]
struct Mark {
    inode: (u64, u64),
    born: Option<SystemTime>,
    changed: Option<(i64, i64)>,
}

impl PathWatch {
    pub fn new(paths: impl IntoIterator<Item = PathBuf>, by: CompareBy) -> Self {
        let look = |path: PathBuf| {
            let mark = path.metadata().ok().map(|found| Mark::of(&found, by));
            (path, by, mark)
        };
        Self(paths.into_iter().map(look).collect())
    }

    pub fn has_changed(&self) -> bool {
        self.changed().next().is_some()
    }

    pub fn changed(&self) -> impl Iterator<Item = &Path> {
        let now = |path: &Path, by| path.metadata().ok().map(|found| Mark::of(&found, by));
        self.0
            .iter()
            .filter(move |(path, by, mark)| now(path, *by) != *mark)
            .map(|(path, ..)| path.as_path())
    }
}

impl Mark {
    fn of(found: &Metadata, by: CompareBy) -> Self {
        let changed = (found.ctime(), found.ctime_nsec());
        Self {
            inode: (found.dev(), found.ino()),
            born: found.created().ok(),
            changed: (by == CompareBy::Entries || found.is_file()).then_some(changed),
        }
    }
}

//! Finds files by name and lines by pattern, with ripgrep's libraries.

mod glob;
mod grep;
mod pattern;
mod walk;

use std::collections::BTreeSet;
use std::path::Path;

use bytes::Bytes;
use parking_lot::RwLock;

pub use self::glob::glob;
pub use self::grep::grep;
use crate::plugins::world::protocol::WorkerFault;
use crate::seams::fs::Found;

/// What was found, and the folder searched if it is outside the workspace.
type Searched<T> = Result<(Found<T>, Bytes), WorkerFault>;

/// The first in order of all that it is given, whichever thread came first. It keeps one over its
/// limit, to tell that there are more.
struct FirstSorted<T> {
    limit: usize,
    kept: RwLock<BTreeSet<T>>,
}

impl<T: Ord> FirstSorted<T> {
    fn new(limit: usize) -> Self {
        Self { limit, kept: RwLock::default() }
    }

    fn add(&self, item: T) {
        let mut kept = self.kept.write();
        kept.insert(item);
        if kept.len() - 1 > self.limit {
            kept.pop_last();
        }
    }

    /// Whether it is full, and its last is such.
    fn ends_at(&self, is_such: impl FnOnce(&T) -> bool) -> bool {
        let kept = self.kept.read();
        kept.len() > self.limit && kept.last().is_some_and(is_such)
    }
}

fn found<T>(all: impl Iterator<Item = T>, limit: usize, skipped: usize) -> Found<T> {
    let mut items = Vec::from_iter(all);
    let more = items.len() > limit;
    items.truncate(limit);
    Found { items, more, skipped }
}

fn shown(cwd: &Path, path: &Path) -> String {
    path.strip_prefix(cwd).unwrap_or(path).to_string_lossy().into_owned()
}

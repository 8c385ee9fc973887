//! Lists a workspace's paths on a thread of its own.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::Sender;

use ignore::DirEntry;

use super::IndexMessage;
use crate::support::walk;

const MAX_PATHS: usize = 300_000;
const BATCH: usize = 2048;
/// Paths down to this depth are listed first, so that they show at once and the cap spares them.
const SHALLOW: usize = 2;

/// Dropping this stops the walk.
pub struct FileWalk {
    _alive: Arc<()>,
}

impl FileWalk {
    pub fn start(root: PathBuf, found: Sender<IndexMessage>) -> Self {
        let alive = Arc::new(());
        let owner = Arc::downgrade(&alive);
        std::thread::spawn(move || {
            let shallow = entries(&root, Some(SHALLOW));
            let deep = entries(&root, None).filter(|entry| entry.depth() > SHALLOW);
            let mut paths = shallow
                .chain(deep)
                .take_while(|_| owner.strong_count() > 0)
                .filter_map(|entry| name(&root, &entry))
                .take(MAX_PATHS)
                .peekable();
            while paths.peek().is_some() {
                // A send fails only once the index is gone, and that ends the walk too.
                found.send(IndexMessage::Found(paths.by_ref().take(BATCH).collect())).ok();
            }
            found.send(IndexMessage::WalkEnded).ok();
        });
        Self { _alive: alive }
    }
}

fn entries(root: &Path, max_depth: Option<usize>) -> impl Iterator<Item = DirEntry> + use<> {
    walk::builder(root).max_depth(max_depth).build().flatten().filter(|entry| entry.depth() > 0)
}

/// `None` for a path that a draft cannot hold.
fn name(root: &Path, entry: &DirEntry) -> Option<String> {
    let path = entry.path().strip_prefix(root).ok()?.to_str()?;
    let slash = if entry.file_type()?.is_dir() { "/" } else { "" };
    (!path.contains(char::is_control)).then(|| [path, slash].concat())
}

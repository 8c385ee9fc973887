//! One operation on one workspace, and the snapshots that it reads and writes.

use std::path::{Path, PathBuf};

use super::database::Store;
use super::git_folder::GitFolder;
use super::tree::{Digest, Snapshot};
use crate::core::session::now;
use crate::plugins::checkpoints::protocol::Workspace;
use crate::seams::checkpoints::{Checkpoint, TreeId};

pub struct Job<'a> {
    pub store: &'a Store,
    pub home: &'a Path,
    pub workspace: &'a Workspace,
    /// The workspace's folder, with no link in its path.
    pub folder: PathBuf,
}

impl Job<'_> {
    /// Where a snapshot's path is on the disk.
    pub fn real(&self, path: &Path) -> PathBuf {
        self.folder.join(path).components().collect()
    }

    /// The outermost folder on the way to `path` that is now a link.
    pub fn link_above<'p>(&self, path: &'p Path) -> Option<&'p Path> {
        path.ancestors().skip(1).filter(|folder| self.real(folder).is_symlink()).last()
    }

    /// Stores a snapshot for as long as the session needs it.
    pub fn keep(&self, snapshot: &Snapshot) -> anyhow::Result<TreeId> {
        self.keep_for(&self.workspace.session.0, snapshot)
    }

    pub fn keep_for(&self, owner: &str, snapshot: &Snapshot) -> anyhow::Result<TreeId> {
        let digest = self.store.put(&snapshot.encode())?;
        let sql = "INSERT OR REPLACE INTO pins VALUES (?, ?, ?)";
        self.store.db().prepare_cached(sql)?.execute((owner, digest.0, now()))?;
        Ok(digest.id())
    }

    pub fn load(&self, id: &TreeId) -> anyhow::Result<Snapshot> {
        match Digest::named_by(id) {
            Some(digest) => Snapshot::decode(&self.store.get(digest)?),
            None => self.convert_git_tree(id),
        }
    }

    /// Stores a snapshot that was taken just now.
    pub fn checkpoint(&self, snapshot: &Snapshot) -> anyhow::Result<Checkpoint> {
        let (commit, branch) =
            GitFolder::holding(&self.folder).map(|it| it.head()).unwrap_or_default();
        Ok(Checkpoint { tree: self.keep(snapshot)?, commit, branch })
    }
}

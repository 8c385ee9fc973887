//! Finds a folder's repository, and reads its HEAD. It runs no git, which would obey a
//! configuration that a command may have written.

use std::fs;
use std::path::{Path, PathBuf};

use crate::seams::checkpoints::TreeId;

pub struct GitFolder {
    /// The top of the work tree.
    pub top: PathBuf,
    /// It holds HEAD and the index.
    own: PathBuf,
    /// It holds the objects and the refs, which linked worktrees share.
    pub common: PathBuf,
}

impl GitFolder {
    pub fn holding(folder: &Path) -> Option<Self> {
        let top = folder.ancestors().find(|above| above.join(".git").exists())?;
        let entry = top.join(".git");
        let own = match read(&entry) {
            Some(pointer) => top.join(pointer.strip_prefix("gitdir:")?.trim()),
            None => entry,
        };
        let own = own.canonicalize().ok()?;
        let common =
            own.join(read(&own.join("commondir")).unwrap_or_default()).canonicalize().ok()?;
        // A command can point `.git` anywhere, and what it points to is copied.
        let is_repository = common.join("HEAD").is_file() && common.join("objects").is_dir();
        is_repository.then(|| Self { top: top.to_owned(), own, common })
    }

    /// The commit and the branch that are checked out.
    pub fn head(&self) -> (Option<TreeId>, Option<String>) {
        let head = read(&self.own.join("HEAD")).unwrap_or_default();
        let Some(branch) = head.strip_prefix("ref: ") else { return (head.try_into().ok(), None) };
        let packed = || {
            let all = read(&self.common.join("packed-refs"))?;
            packed_refs(&all).find(|(name, _)| *name == branch).map(|(_, id)| id.to_owned())
        };
        let commit = read(&self.common.join(branch)).or_else(packed);
        (commit.and_then(|id| id.try_into().ok()), Some(branch.to_owned()))
    }
}

/// Each name, with what it points to.
pub fn packed_refs(text: &str) -> impl Iterator<Item = (&str, &str)> {
    let lines = text.lines().filter(|line| !line.starts_with(['#', '^']));
    lines.filter_map(|line| line.split_once(' ')).map(|(id, name)| (name, id))
}

fn read(path: &Path) -> Option<String> {
    // Reading a FIFO would never end.
    path.is_file().then(|| Some(fs::read_to_string(path).ok()?.trim_end().to_owned()))?
}
